/* The back end "full": namespaces of the run's own, its mounts, and Landlock behind those. */

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "mounts.h"
#include "paddock/base/fd.h"
#include "paddock/base/landlock.h"
#include "paddock/sandbox/backend.h"
#include "paddock/sandbox/interior.h"
#include "paddock/sandbox/namespaces.h"
#include "paddock/wire/socket.h"

static int explain(struct error *err)
{
	errno = err->code;
	if (errno == EAGAIN || errno == ENOMEM)
		return -1;
	error_errno(err, "cannot create a user namespace");
	return namespaces_explain(err);
}

/* An operation travels to init as an array, which is several times quicker to read than an object.
 */
static json_object *op_to_json(const struct mount_op *op)
{
	json_object *array = json_object_new_array_ext(6);

	json_object_array_add(array, json_object_new_int((int)op->kind));
	json_object_array_add(array, json_object_new_string(op->path));
	json_object_array_add(array, json_object_new_string(op->source ? op->source : ""));
	json_object_array_add(array, json_object_new_int64(op->size));
	json_object_array_add(array, json_object_new_boolean(op->writable));
	json_object_array_add(array, json_object_new_boolean(op->creates));
	if (op->lower || op->kind == MOUNT_OVERLAY)
		json_object_array_add(array,
				      json_object_new_string(op->lower ? op->lower : op->path));
	if (op->kind != MOUNT_OVERLAY)
		return array;
	json_object_array_add(array, json_object_new_string(op->scratch));
	json_object_array_add(array, op->between ? json_object_new_string(op->between) : NULL);
	return array;
}

/* The strings are borrowed from `array`. */
static struct mount_op op_from_json(json_object *array)
{
	return (struct mount_op){
		.kind = (enum mount_kind)json_object_get_int(json_object_array_get_idx(array, 0)),
		.path = json_object_get_string(json_object_array_get_idx(array, 1)),
		.source = json_object_get_string(json_object_array_get_idx(array, 2)),
		.size = json_object_get_int64(json_object_array_get_idx(array, 3)),
		.writable = json_object_get_boolean(json_object_array_get_idx(array, 4)),
		.creates = json_object_get_boolean(json_object_array_get_idx(array, 5)),
		.lower = json_object_get_string(json_object_array_get_idx(array, 6)),
		.scratch = json_object_get_string(json_object_array_get_idx(array, 7)),
		.between = json_object_get_string(json_object_array_get_idx(array, 8)),
	};
}

/* If init has failed, sending does too; its reason is waiting for the keeper. */
static int share(int init_socket, const struct layout *layout, size_t first, struct error *err)
{
	json_object *batch = json_object_new_object();
	json_object *ops = json_object_new_array();

	for (size_t i = first; i < layout->count; i++)
		json_object_array_add(ops, op_to_json(&layout->ops[i]));
	json_set(batch, "ops", ops);

	scoped_fd int packed = message_pack(batch, err);
	if (packed < 0)
		return -1;
	if (message_send(init_socket, message_new(MSG_MOUNT), &packed, 1, err) < 0)
		return err->code == EPIPE ? 0 : -1;
	return 0;
}

static int take_charge(const struct init_input *input, struct error *err)
{
	if (namespaces_complete(input->uid, input->gid, input->net == NET_HOST, err) < 0)
		return -1;
	/* Our memory holds the user's whole environment; the run must not be able to read it. */
	if (prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return error_errno(err, "cannot protect the run's init");
	return 0;
}

/* With these the keeper can see, and mend, the run's mounts. It could not open them itself. */
static int open_handles(int handles[HANDLE_COUNT], struct error *err)
{
	static const char *const paths[HANDLE_COUNT] = {
		[HANDLE_USERS] = "/proc/self/ns/user",	      [HANDLE_MOUNTS] = "/proc/self/ns/mnt",
		[HANDLE_NETWORK] = "/proc/self/ns/net",	      [HANDLE_ROOT] = "/",
		[HANDLE_MOUNT_LIST] = "/proc/self/mountinfo",
	};

	for (size_t i = 0; i < HANDLE_COUNT; i++)
		if (paths[i] && (handles[i] = open(paths[i], O_RDONLY | O_CLOEXEC)) < 0)
			return error_errno(err, "cannot open %s", paths[i]);
	return 0;
}

static int apply_batch(struct mounts *mounts, const struct message *message, struct strv *writable,
		       struct error *err)
{
	scoped_json json_object *batch = message_unpack(message->fds[0], err);
	json_object *written;

	json_each(written, json_get(batch, "ops", json_type_array)) {
		struct mount_op op = op_from_json(written);

		if (mounts_apply(mounts, &op, err) < 0)
			return -1;
		if (mount_op_opens_landlock(&op))
			strv_push(writable, op.path);
	}
	return batch ? 0 : -1;
}

static int build(int keeper, struct message *message, int handles[HANDLE_COUNT], struct error *err)
{
	scoped_strv struct strv writable = { 0 };
	struct mounts mounts;

	if (mounts_begin(&mounts, err) < 0)
		return err->code == EPERM || err->code == EACCES ? namespaces_explain(err) : -1;
	do {
		if (message_receive(keeper, message, err) < 0 ||
		    (message->type != MSG_SEAL &&
		     apply_batch(&mounts, message, &writable, err) < 0))
			return -1;
	} while (message->type != MSG_SEAL);
	handles[HANDLE_GATE] = socket_listen(mounts.root, &INSIDE_GATE[1], err);
	if (handles[HANDLE_GATE] < 0 || mounts_enter(&mounts, err) < 0 ||
	    open_handles(handles, err) < 0)
		return -1;
	strv_push(&writable, INSIDE_SHARED);
	return landlock_confine(&writable, err);
}

static void signal_all(int number)
{
	kill(-1, number);
}

static void kill_all(void)
{
	kill(-1, SIGKILL);
	while (waitpid(-1, NULL, __WALL) > 0)
		;
}

static int enter(bool is_steward, struct error *err)
{
	/* A steward that starts later does without: init has no capabilities left by then. */
	if (unshare(CLONE_NEWCGROUP) < 0 && !is_steward)
		return error_errno(err, "cannot create a cgroup namespace");
	return namespaces_drop_privileges(err);
}

const struct backend full_backend = {
	.namespaces = CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNS,
	.explain = explain,
	.lay_out = interior_lay_out_mounts,
	.share = share,
	.take_charge = take_charge,
	.build = build,
	.step_down = namespaces_drop_privileges,
	.signal_all = signal_all,
	.kill_all = kill_all,
	.enter = enter,
};
