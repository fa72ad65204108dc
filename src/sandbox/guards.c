#include "paddock/sandbox/guards.h"

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/sandbox/mounts.h"
#include "paddock/wire/message.h"
#include "paddock/wire/socket.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

/* The keeper waits for its helper, so a file system that hangs must not hang it too. */
#define HELPER_PATIENCE_MS 10000

void guards_open(struct guards *guards, struct loop *loop, const struct sandbox *sandbox,
		 const struct layout *layout, loop_fn *on_change, void *context)
{
	*guards = (struct guards){ .sandbox = sandbox };
	for (size_t i = 0; i < layout->count; i++) {
		const struct mount_op *op = &layout->ops[i];

		if (op->kind == MOUNT_MASK || op->kind == MOUNT_PIN)
			layout_add(&guards->wanted, *op);
		else if (op->kind == MOUNT_SHARE && !op->creates && !op->writable)
			layout_add(&guards->wanted,
				   (struct mount_op){ MOUNT_PIN, .path = op->path });
	}
	if (guards->wanted.count == 0)
		return;
	watch_open(&guards->mount_list, loop, fd_dup(sandbox->handles[HANDLE_MOUNT_LIST]),
		   on_change, context);
	watch_want(&guards->mount_list, EPOLLPRI);
}

/* Not inotify: a user has only 128 instances of that, and editors want them. */
void guards_watch_folders(struct guards *guards)
{
	scoped_strv struct strv folders = { 0 };

	for (size_t i = 0; i < guards->wanted.count; i++) {
		scoped_free char *folder = path_parent(guards->wanted.ops[i].path);

		if (guards->wanted.ops[i].kind == MOUNT_MASK)
			strv_push_unique(&folders, folder);
	}
	guards->folders = xcalloc(folders.count + 1, sizeof(int));
	for (size_t i = 0; i < folders.count; i++) {
		scoped_fd int folder = fs_open_exact(folders.items[i], O_RDONLY | O_DIRECTORY);

		if (folder >= 0 && fcntl(folder, F_NOTIFY, DN_CREATE | DN_MULTISHOT) == 0)
			guards->folders[guards->folder_count++] = fd_take(&folder);
	}
}

static bool is_lost(int root, const struct mount_op *op)
{
	scoped_fd int target = fs_open_beneath(root, op->path + 1, O_PATH | O_NOFOLLOW);
	struct statx info;

	return target >= 0 &&
	       statx(target, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &info) == 0 &&
	       !(info.stx_attributes & STATX_ATTR_MOUNT_ROOT);
}

void guards_find_lost(const struct guards *guards, struct strv *paths)
{
	for (size_t i = 0; i < guards->wanted.count; i++)
		if (is_lost(guards->sandbox->handles[HANDLE_ROOT], &guards->wanted.ops[i]))
			strv_push_unique(paths, guards->wanted.ops[i].path);
}

static int mount_again(const struct guards *guards, struct error *err)
{
	const int *handles = guards->sandbox->handles;
	struct mounts mounts = { .root = handles[HANDLE_ROOT] };
	scoped_strv struct strv lost = { 0 };

	if (setns(handles[HANDLE_USERS], CLONE_NEWUSER) < 0 ||
	    setns(handles[HANDLE_MOUNTS], CLONE_NEWNS) < 0)
		return error_errno(err, "cannot enter the sandbox");
	guards_find_lost(guards, &lost);
	for (size_t i = 0; i < guards->wanted.count; i++)
		if (strv_contains(&lost, guards->wanted.ops[i].path) &&
		    mounts_apply(&mounts, &guards->wanted.ops[i], err) < 0)
			return -1;
	return mounts_seal(&mounts, err);
}

int guards_restore(const struct guards *guards, struct error *err)
{
	scoped_message struct message answer = { 0 };
	scoped_fd int ours = -1;
	scoped_fd int helpers = -1;

	if (socket_pair(&ours, &helpers, err) < 0)
		return -1;

	pid_t helper = fork();
	if (helper == 0) {
		message_post(helpers, mount_again(guards, err) < 0 ? message_error(err) :
								     message_new(MSG_OK));
		_exit(0);
	}
	if (helper < 0)
		return error_errno(err, "cannot start a helper");
	fd_close(&helpers);
	socket_set_patience(ours, HELPER_PATIENCE_MS);
	if (message_expect(ours, MSG_OK, &answer, err) == 0)
		return 0;
	if (err->code != EAGAIN)
		return -1;
	kill(helper, SIGKILL);
	return error_set(err, "mounting did not finish in time");
}

void guards_close(struct guards *guards)
{
	while (guards->folder_count > 0)
		fd_close(&guards->folders[--guards->folder_count]);
	free(TAKE(guards->folders));
	watch_close(&guards->mount_list);
	layout_free(&guards->wanted);
}
