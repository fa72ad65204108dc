#include "paddock/workspace/outbox.h"

#include <errno.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/files/node.h"
#include "paddock/store/folder.h"

#define PATH_SHOWN_MAX 120 /* so that a whole list, escaped, fits in a message */
#define ENTRIES_MAX 20000
#define DRAFT "outbox.draft"

struct listing {
	int outbox;
	json_object *files;
	int64_t hashed_left, more;
	size_t entries_left;
};

static void list_file(struct listing *listing, const struct node *node)
{
	json_object *file = json_object_new_object();
	scoped_fd int content = node->size <= listing->hashed_left ? node_open(node) : -1;
	char hex[DIGEST_TEXT_SIZE];

	json_set_string(file, "path", node->name);
	json_abridge(file, PATH_SHOWN_MAX);
	json_set_int(file, "size", node->size);
	if (content >= 0 && digest_file(content, (size_t)node->size + 1, hex) == 0) {
		json_set_string(file, "sha256", hex);
		listing->hashed_left -= node->size;
	}
	json_object_array_add(listing->files, file);
}

static void list_folder(struct listing *listing, const char *path)
{
	scoped_fd int folder = node_open_folder(listing->outbox, path);
	scoped_strv struct strv names = { 0 };

	if (folder >= 0 && listing->entries_left > 0)
		fs_list_some(folder, ".", listing->entries_left, &names, NULL);
	fd_close(&folder);
	listing->entries_left -= MIN(names.count, listing->entries_left);
	strv_sort(&names);
	strv_each(name, &names) {
		scoped_free char *child = node_path_below(path, name);
		struct node node = node_at(listing->outbox, child);

		if (node.type == NODE_FOLDER)
			list_folder(listing, child);
		else if (node.type == NODE_FILE && json_count(listing->files) < OUTBOX_LISTED_MAX)
			list_file(listing, &node);
		else
			listing->more += node.type == NODE_FILE;
	}
}

json_object *outbox_list(int run_dir, int64_t hashed_bytes)
{
	scoped_fd int outbox = node_open_folder(run_dir, FOLDER_OUTBOX);
	struct listing listing = { outbox, json_object_new_array(), hashed_bytes,
				   .entries_left = ENTRIES_MAX };

	list_folder(&listing, "");
	if (listing.more > 0)
		json_set_int(json_object_array_get_idx(listing.files, OUTBOX_LISTED_MAX - 1),
			     "more", listing.more);
	return listing.files;
}

static int make_draft(int run_dir, int root, const struct strv *within, const char *path,
		      struct error *err)
{
	scoped_fd int file = fs_open_in_root(root, path, O_PATH);
	scoped_free char *again = xasprintf("/proc/self/fd/%d", file);
	struct statfs where;
	struct stat info;

	if (file < 0 || fstat(file, &info) < 0 || fstatfs(file, &where) < 0)
		return error_set(err, "%s", strerror(errno));
	if (!S_ISREG(info.st_mode) || where.f_type == PROC_SUPER_MAGIC ||
	    where.f_type == SYSFS_MAGIC)
		return error_set(err, "it is not a plain file");

	scoped_free char *real = fs_read_link(AT_FDCWD, again);
	if (!real || path_within(real, INSIDE_AGENTS_OWN))
		return error_set(err, "it is the agent's own");
	if (within && !path_within_any(real, within))
		return error_set(err, "it is none of the run's own files");

	scoped_fd int from = open(again, O_RDONLY | O_CLOEXEC);
	scoped_fd int to = openat(run_dir, DRAFT, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);

	if (from < 0 || to < 0 || fd_copy_file(from, to) < 0)
		return error_set(err, "%s", strerror(errno));
	return 0;
}

/* It tells a copy of `path` from a file that the run has put there itself. */
static char *stamp_of(int dir, const char *name, const char *path)
{
	return xasprintf("[%lld %s]", (long long)node_at(dir, name).modified_ns, path);
}

/* The note comes first and fits the old copy too, since a helper may be killed between the two. */
static int place_draft(int run_dir, int outbox, int notes, const char *name, const char *path,
		       struct error *err)
{
	scoped_free char *old = stamp_of(outbox, name, path);
	scoped_free char *new = stamp_of(run_dir, DRAFT, path);
	scoped_free char *note = xasprintf("%s%s", old, new);

	fs_replace(notes, name, note, strlen(note), err);
	if (renameat(run_dir, DRAFT, outbox, name) < 0)
		return error_set(err, "%s", strerror(errno));
	return 0;
}

char *outbox_add(int run_dir, int root, const struct strv *within, const char *path,
		 struct error *err)
{
	scoped_fd int outbox = fs_open_beneath(run_dir, FOLDER_OUTBOX, O_PATH | O_DIRECTORY);
	scoped_fd int notes = fs_make_way(run_dir, FOLDER_ARTIFACTS "/note");
	scoped_free char *name = xstrdup(path_base(path));
	bool has_copy = false;

	flock(notes, LOCK_EX); /* helpers share the draft */
	for (int number = 2; fs_exists(outbox, name); number++) {
		scoped_free char *note = fs_read(notes, name, PATH_MAX * (size_t)4);
		scoped_free char *ours = stamp_of(outbox, name, path);

		if ((has_copy = note && strstr(note, ours)))
			break;
		free(name);
		name = xasprintf("%d-%s", number, path_base(path));
	}
	if (make_draft(run_dir, root, within, path, err) == 0 &&
	    place_draft(run_dir, outbox, notes, name, path, err) == 0)
		return TAKE(name);
	unlinkat(run_dir, DRAFT, 0);
	return has_copy ? TAKE(name) : NULL;
}
