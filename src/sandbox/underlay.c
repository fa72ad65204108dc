#include "paddock/sandbox/underlay.h"

#include <sched.h>
#include <sys/mount.h>

#include "mounts.h"
#include "paddock/base/fs.h"
#include "paddock/base/mounttree.h"
#include "paddock/base/path.h"
#include "paddock/sandbox/sandbox.h"

static bool is_systems(const struct mount_op *op)
{
	return op->kind == MOUNT_SHARE && op->reason == REASON_SYSTEM;
}

/* The folder of `files` that belongs at `path`, for the caller to own; or NULL. */
static char *find_added(const char *files, const char *path, const char *source)
{
	scoped_free char *added = xasprintf("%s%s", files, path);
	scoped_fd int folder = fs_open_exact(added, O_PATH | O_DIRECTORY);
	scoped_fd int own = folder < 0 ? -1 : fs_open_exact(source, O_PATH | O_DIRECTORY);

	return own >= 0 ? TAKE(added) : NULL;
}

void underlay_list_folders(const struct layout *layout, struct layout *folders)
{
	for (size_t i = 0; i < layout->count; i++)
		if (is_systems(&layout->ops[i]))
			layout_add(folders, layout->ops[i]);
}

void underlay_at_launch(struct layout *layout, const char *files)
{
	for (struct mount_op *op = layout->ops; op < layout->ops + layout->count; op++) {
		scoped_free char *added = is_systems(op) ? find_added(files, op->path, op->source) :
							   NULL;

		if (added)
			op->lower = layout_keep(layout, added);
	}
}

/*
 * A program that is in such a folder stays in the mount that it entered. A copy in the place of
 * that would get all later guards, and could not be taken back.
 */
static bool cannot_be_copied(enum mount_reason reason)
{
	return reason == REASON_WORKSPACE || reason == REASON_WRITE || reason == REASON_HOME ||
	       reason == REASON_REPOSITORY || reason == REASON_GIVEN ||
	       reason == REASON_GIVEN_TO_WRITE;
}

/* Appends the largest folders at or below `path` that can be covered by new mounts. */
static void plan_covers(const struct run *run, const char *files, const char *path,
			const char *source, struct layout *covers)
{
	scoped_free char *added = find_added(files, path, source);
	scoped_strv struct strv names = { 0 };
	bool must_split = false;

	if (!added)
		return;
	strv_each(note, &run->mounts) {
		enum mount_reason reason;
		const char *held = mount_note_parse(note, &reason);

		if (reason != REASON_SYSTEM && str_eq(held, path))
			return;
		must_split |= path_within(held, path) && cannot_be_copied(reason);
	}
	if (!must_split) {
		layout_add(covers, (struct mount_op){ MOUNT_SHARE, path, source, .creates = true,
						      .lower = added });
		return;
	}
	fs_list_folders(AT_FDCWD, added, &names);
	strv_each(name, &names) {
		scoped_free char *deeper = path_join(path, name);
		scoped_free char *its_source = path_join(source, name);

		plan_covers(run, files, deeper, its_source, covers);
	}
}

/* The run's mounts, and those in which a cover is put together out of its sight. */
struct sides {
	const struct part_context *with;
	int workshop;
	struct mounts made;
};

/* Copies what the run has mounted at `path`, if anything, to the same place in the cover. */
static int carry_over(struct sides *sides, const char *path)
{
	const int *handles = sides->with->sandbox->handles;
	scoped_fd int present = fs_open_beneath(handles[HANDLE_ROOT], path + 1,
						O_PATH | O_NOFOLLOW);
	struct statx info;

	if (present < 0 || statx(present, "", AT_EMPTY_PATH, 0, &info) < 0 ||
	    !(info.stx_attributes & STATX_ATTR_MOUNT_ROOT))
		return 0;

	scoped_fd int copy = setns(handles[HANDLE_MOUNTS], CLONE_NEWNS) < 0 ?
				     -1 :
				     tree_clone(present, "", MOUNT_ATTR_NOSUID);
	if (copy < 0 || setns(sides->workshop, CLONE_NEWNS) < 0)
		return -1;

	scoped_fd int point = fs_open_beneath(sides->made.root, path + 1, O_PATH | O_NOFOLLOW);
	return tree_attach(copy, point, "");
}

/* It appears whole, with every mask that the folder had. */
static int cover(struct sides *sides, const char *path)
{
	const int *handles = sides->with->sandbox->handles;

	strv_each(note, &sides->with->run->mounts) {
		enum mount_reason reason;
		const char *held = mount_note_parse(note, &reason);

		if (path_within(held, path) && reason != REASON_SYSTEM && reason != REASON_LINK &&
		    carry_over(sides, held) < 0)
			return -1;
	}

	scoped_fd int top = fs_open_beneath(sides->made.root, path + 1, O_PATH | O_NOFOLLOW);
	scoped_fd int tree = tree_clone(top, "", MOUNT_ATTR_NOSUID);
	scoped_fd int point = fs_open_beneath(handles[HANDLE_ROOT], path + 1, O_PATH | O_NOFOLLOW);

	if (tree < 0 || setns(handles[HANDLE_MOUNTS], CLONE_NEWNS) < 0 ||
	    tree_attach(tree, point, "") < 0)
		return -1;
	return setns(sides->workshop, CLONE_NEWNS);
}

int underlay_live(const struct part_context *with, const struct layout *folders, const char *files,
		  struct error *err)
{
	scoped_layout struct layout covers = { 0 };
	struct sides sides = { .with = with };

	for (size_t i = 0; i < folders->count; i++)
		plan_covers(with->run, files, folders->ops[i].path, folders->ops[i].source,
			    &covers);
	if (setns(with->sandbox->handles[HANDLE_USERS], CLONE_NEWUSER) < 0 ||
	    unshare(CLONE_NEWNS) < 0)
		return error_errno(err, "cannot enter the sandbox");

	scoped_fd int workshop = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
	sides.workshop = workshop;
	if (mounts_begin(&sides.made, err) < 0)
		return -1;
	for (size_t i = 0; i < covers.count; i++)
		if (mounts_apply(&sides.made, &covers.ops[i], err) < 0)
			return -1;
	for (size_t i = 0; i < covers.count; i++)
		if (cover(&sides, covers.ops[i].path) < 0)
			return error_errno(err, "cannot mount the packages on %s",
					   covers.ops[i].path);
	return 0;
}
