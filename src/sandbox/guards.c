#include "paddock/sandbox/guards.h"

#include <errno.h>
#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include "mounts.h"
#include "paddock/base/fs.h"
#include "paddock/base/list.h"
#include "paddock/base/path.h"
#include "paddock/model/event.h"
#include "paddock/sandbox/sandbox.h"
#include "paddock/store/journal.h"
#include "paddock/wire/chore.h"

#define FIRST_LOOK_MS 20
#define PATIENCE_MS (10 * SECOND_MS)

/* One chore's work, on `count` of the wanted guards from `first` on. */
struct change {
	enum { REPAIR, ADD, UNCOVER } kind;
	size_t first, count;
	guards_done_fn *done;
	void *owner;
	struct change *next;
};

struct guards {
	const struct part_context *with;
	guards_work_fn *working;
	void *context;
	struct layout wanted;
	struct watch mount_list;
	int *folders; /* of the masks, watched for files that appear */
	size_t folder_count;
	struct timer look, patience;
	struct change *changes; /* oldest first, which the chore is doing */
	struct chore chore;
	struct strv lost; /* for which a repair was started */
	bool must_look;	  /* once the changes are done */
};

static void stop_watching_folders(struct guards *guards)
{
	while (guards->folder_count > 0)
		fd_close(&guards->folders[--guards->folder_count]);
	free(TAKE(guards->folders));
}

/*
 * A file that is moved away takes its mask along and changes no mount, so new files are watched
 * for. Not by inotify: a user has only 128 instances of that, and editors want them.
 */
static void watch_folders(struct guards *guards)
{
	scoped_strv struct strv folders = { 0 };

	stop_watching_folders(guards);
	for (size_t i = 0; i < guards->wanted.count; i++) {
		scoped_free char *folder = path_parent(guards->wanted.ops[i].path);

		if (guards->wanted.ops[i].kind == MOUNT_MASK ||
		    guards->wanted.ops[i].kind == MOUNT_STAND_IN)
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
	struct statx info;

	/* Nearly always all is well, which one call can tell. */
	if (statx(root, op->path + 1, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC,
		  STATX_TYPE, &info) < 0 ||
	    (info.stx_attributes & STATX_ATTR_MOUNT_ROOT) ||
	    (op->kind == MOUNT_STAND_IN && !S_ISREG(info.stx_mode)))
		return false;

	scoped_fd int target = fs_open_beneath(root, op->path + 1, O_PATH | O_NOFOLLOW);
	if (target < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOMEM))
		return true;
	return target >= 0 &&
	       statx(target, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &info) == 0 &&
	       !(info.stx_attributes & STATX_ATTR_MOUNT_ROOT);
}

/* Appends the paths that exist and have no guard. */
static void find_lost(const struct guards *guards, struct strv *paths)
{
	for (size_t i = 0; i < guards->wanted.count; i++)
		if (is_lost(guards->with->sandbox->handles[HANDLE_ROOT], &guards->wanted.ops[i]))
			strv_push_unique(paths, guards->wanted.ops[i].path);
}

static int unmount(int root, const char *path, struct error *err)
{
	scoped_free char *folder = path_parent(path);
	scoped_fd int dir = fs_open_beneath(root, folder + 1, O_PATH | O_DIRECTORY);

	if (fchdir(dir) < 0 || umount2(path_base(path), MNT_DETACH | UMOUNT_NOFOLLOW) < 0)
		return error_errno(err, "cannot uncover %s", path);
	return 0;
}

static int change_mounts(const void *subject, struct message *result, struct error *err)
{
	const struct guards *guards = subject;
	const struct change *change = guards->changes;
	const int *handles = guards->with->sandbox->handles;
	struct mounts mounts = { .root = handles[HANDLE_ROOT] };
	scoped_strv struct strv lost = { 0 };

	if (setns(handles[HANDLE_USERS], CLONE_NEWUSER) < 0 ||
	    setns(handles[HANDLE_MOUNTS], CLONE_NEWNS) < 0)
		return error_errno(err, "cannot enter the sandbox");
	if (change->kind == REPAIR)
		find_lost(guards, &lost);
	for (size_t i = change->first; i < change->first + change->count; i++) {
		struct mount_op op = guards->wanted.ops[i];

		if ((change->kind == REPAIR && !strv_contains(&lost, op.path)) ||
		    (change->kind == UNCOVER && op.kind != MOUNT_STAND_IN))
			continue;
		if (change->kind == UNCOVER) {
			if (unmount(mounts.root, op.path, err) < 0)
				return -1;
			op = (struct mount_op){ MOUNT_PIN, .path = op.path };
		}
		if (mounts_apply(&mounts, &op, err) < 0)
			return -1;
	}
	json_set_strv(result->body, "paths", &lost);
	return change->kind == REPAIR ? mounts_seal(&mounts, err) : 0;
}

static void remove_change(struct guards *guards, const struct error *failure)
{
	scoped_free struct change *change = guards->changes;

	guards->changes = change->next;
	if (change->done)
		change->done(change->owner, failure);
}

static void end(void *part)
{
	struct guards *guards = part;
	struct error err;

	timer_stop(&guards->look);
	timer_stop(&guards->patience);
	chore_cancel(&guards->chore);
	stop_watching_folders(guards);
	watch_close(&guards->mount_list);
	if (guards->lost.count > 0)
		journal_note(guards->with->journal,
			     event_repin(&guards->lost, "the run ended first"));
	strv_free(&guards->lost);
	error_set(&err, "the run has ended");
	while (guards->changes)
		remove_change(guards, &err);
}

/* The run's calls go on waiting until it is dead. */
static void give_up(struct guards *guards, struct error err)
{
	part_stop(guards->with, END_KILLED);
	if (guards->changes->kind == REPAIR) {
		error_context(&err,
			      "%s was replaced on the host and cannot be guarded again, so the run "
			      "is killed",
			      guards->lost.items[0]);
		journal_note(guards->with->journal, event_repin(&guards->lost, err.text));
		strv_free(&guards->lost);
	} else {
		error_context(&err, "the run is killed, as secrets cannot be kept from it");
	}
	part_notice(guards->with, "%s", err.text);
	end(guards);
}

static void start_change(struct guards *guards);

static void on_changed(void *context, struct message *result, const struct error *err)
{
	struct guards *guards = context;
	const struct change *change = guards->changes;
	scoped_strv struct strv restored = { 0 };

	timer_stop(&guards->patience);
	if (!result && change->kind != UNCOVER) {
		give_up(guards, *err);
		return;
	}
	if (change->kind == REPAIR) {
		json_get_strv(result->body, "paths", &restored);
		for (size_t i = 0; i < restored.count; i++)
			strv_push_unique(&guards->lost, restored.items[i]);
		journal_note(guards->with->journal, event_repin(&guards->lost, NULL));
		strv_free(&guards->lost);
	} else if (change->kind == UNCOVER && result) {
		struct mount_op *op = &guards->wanted.ops[change->first];

		*op = (struct mount_op){ MOUNT_PIN, .path = op->path };
	}
	remove_change(guards, result ? NULL : err);
	if (guards->changes)
		start_change(guards);
	else if (guards->must_look)
		guards_look(guards);
	if (!guards->changes && watch_is_open(&guards->mount_list))
		guards->working(guards->context, GUARDS_IDLE);
}

static void on_impatience(void *context)
{
	struct guards *guards = context;
	struct error err;

	chore_cancel(&guards->chore);
	error_set(&err, "a helper did not finish in time");
	on_changed(guards, NULL, &err);
}

static void start_change(struct guards *guards)
{
	const int *handles = guards->with->sandbox->handles;
	struct chore_order order = { change_mounts,
				     guards,
				     { handles[HANDLE_USERS], handles[HANDLE_MOUNTS],
				       handles[HANDLE_ROOT] } };
	struct error err;

	guards->working(guards->context,
			guards->changes->kind == REPAIR ? GUARDS_REPAIRING : GUARDS_MOUNTING);
	timer_start(&guards->patience, PATIENCE_MS);
	if (chore_start(&guards->chore, guards->with->loop, order, on_changed, guards, &err) < 0)
		on_changed(guards, NULL, &err);
}

static void add_change(struct guards *guards, struct change wanted)
{
	struct change *change = xcalloc(1, sizeof(*change));

	*change = wanted;
	list_append(&guards->changes, change);
	if (!watch_is_open(&guards->mount_list))
		end(guards);
	else if (change == guards->changes)
		start_change(guards);
}

void guards_look(struct guards *guards)
{
	guards->must_look = guards->changes != NULL;
	if (guards->must_look || !watch_is_open(&guards->mount_list))
		return;
	if (!guards->folders)
		watch_folders(guards);
	find_lost(guards, &guards->lost);
	if (guards->lost.count > 0)
		add_change(guards, (struct change){ REPAIR, .count = guards->wanted.count });
}

static void look(void *guards)
{
	guards_look(guards);
}

void guards_look_soon(struct guards *guards)
{
	if (watch_is_open(&guards->mount_list))
		timer_hasten(&guards->look, 1);
}

/* The kernel tells of a lost mount a moment before it shows the new file, so look twice. */
static void on_mounts_changed(void *guards)
{
	guards_look(guards);
	guards_look_soon(guards);
}

void guards_add(struct guards *guards, const struct layout *more)
{
	size_t first = guards->wanted.count;

	guards_adopt(guards, more);
	add_change(guards, (struct change){ ADD, first, .count = guards->wanted.count - first });
}

bool guards_has_fixed(const struct guards *guards, const char *folder, const char *name)
{
	scoped_free char *path = path_join(folder, name);
	scoped_fd int entry = fs_open_beneath(guards->with->sandbox->handles[HANDLE_ROOT], path + 1,
					      O_PATH | O_NOFOLLOW);
	struct statx info;

	if (entry < 0 || statx(entry, "", AT_EMPTY_PATH, STATX_TYPE, &info) < 0 ||
	    !(info.stx_attributes & STATX_ATTR_MOUNT_ROOT) || S_ISLNK(info.stx_mode))
		return false;

	scoped_free char *above = strchr(name, '/') ? path_parent(name) : NULL;
	return !above || guards_has_fixed(guards, folder, above);
}

void guards_fix(struct guards *guards, const char *folder, const char *name, guards_done_fn *done,
		void *owner)
{
	size_t first = guards->wanted.count;

	for (const char *end = name; *end; end += *end == '/') {
		end += strcspn(end, "/");

		scoped_free char *part = xstrndup(name, (size_t)(end - name));
		scoped_free char *path = path_join(folder, part);
		if (!guards_has_fixed(guards, folder, part))
			layout_add(&guards->wanted,
				   (struct mount_op){ MOUNT_PIN, path, .writable = *end != 0 });
	}
	add_change(guards, (struct change){ ADD, first, guards->wanted.count - first, done,
					    .owner = owner });
}

void guards_forget(struct guards *guards, const void *owner)
{
	list_each(change, guards->changes)
		if (change->owner == owner)
			change->done = NULL;
}

void guards_adopt(struct guards *guards, const struct layout *more)
{
	for (size_t i = 0; i < more->count; i++)
		layout_add(&guards->wanted, more->ops[i]);
	watch_folders(guards);
}

/* Changes refer to guards by their numbers, so none leaves the list. */
void guards_drop(struct guards *guards, const struct layout *gone)
{
	for (size_t i = 0; i < gone->count; i++) {
		size_t at = guards->wanted.count;

		while (at > 0 && !str_eq(guards->wanted.ops[at - 1].path, gone->ops[i].path))
			at--;
		if (at > 0)
			guards->wanted.ops[at - 1].path = INSIDE_TAKEN;
	}
}

void guards_follow(struct guards *guards, const char *from, const char *to)
{
	for (size_t i = 0; i < guards->wanted.count; i++)
		if (str_eq(guards->wanted.ops[i].path, from))
			guards->wanted.ops[i].path = layout_keep(&guards->wanted, to);
	watch_folders(guards);
}

void guards_uncover(struct guards *guards, const char *path, guards_done_fn *done, void *owner)
{
	for (size_t i = 0; i < guards->wanted.count; i++) {
		if (guards->wanted.ops[i].kind == MOUNT_STAND_IN &&
		    str_eq(guards->wanted.ops[i].path, path)) {
			add_change(guards, (struct change){ UNCOVER, i, 1, done, .owner = owner });
			return;
		}
	}
	done(owner, NULL);
}

void guards_watch(struct guards *guards, const struct layout *layout)
{
	int mount_list = guards->with->sandbox->handles[HANDLE_MOUNT_LIST];

	for (size_t i = 0; i < layout->count; i++) {
		const struct mount_op *op = &layout->ops[i];

		if (mount_op_guards(op))
			layout_add(&guards->wanted, *op);
		else if (op->kind == MOUNT_SHARE && !op->creates && !op->writable)
			layout_put(&guards->wanted, MOUNT_PIN, op->path, NULL);
	}
	if (mount_list < 0)
		return;
	watch_open(&guards->mount_list, guards->with->loop, fd_dup(mount_list), on_mounts_changed,
		   guards);
	watch_want(&guards->mount_list, EPOLLPRI);
	timer_start(&guards->look, FIRST_LOOK_MS);
}

struct guards *guards_open(const struct part_context *with, guards_work_fn *working, void *context)
{
	struct guards *guards = NEW(struct guards, with, working, .context = context);

	timer_init(&guards->look, with->loop, look, guards);
	timer_init(&guards->patience, with->loop, on_impatience, guards);
	return guards;
}

static void close_part(void *part)
{
	struct guards *guards = part;

	end(guards);
	layout_free(&guards->wanted);
	free(guards);
}

const struct part_type guards_part = { .look = look, .end = end, .close = close_part };
