#include "scan.h"

#include <errno.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "objects.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/units.h"
#include "paddock/checkpoint/unrecorded.h"
#include "paddock/git/refs.h"
#include "paddock/store/folder.h"
#include "paddock/store/worktree.h"
#include "walk.h"

/* The second half of a scan: keeps the files that the walk has found, and then their folders. */
#define LARGE_DRAFT "draft"
#define ALWAYS_SPARED_BYTES MIB

struct scan {
	struct walk_options walk;
	struct scan_options options;
	struct history *history;
	int64_t budget;		  /* for copies */
	int64_t room;		  /* in the budget */
	int64_t room_for_changes; /* never quite used up, so that edits are always copied */
	int64_t room_on_disk;
	bool has_linked;
};

struct pending {
	const struct folder *folder;
	struct entry *entry;
};

static bool clone_file(int file, int large, const char *name, const struct stat *info)
{
	scoped_fd int clone = openat(large, LARGE_DRAFT, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC,
				     0600);

	return clone >= 0 && ioctl(clone, FICLONE, file) == 0 &&
	       futimens(clone, (struct timespec[]){ info->st_atim, info->st_mtim }) == 0 &&
	       fsync(clone) == 0 && renameat(large, LARGE_DRAFT, large, name) == 0;
}

static bool keep_large(struct scan *scan, int file, struct entry *entry)
{
	int large = scan->history->db.large;
	scoped_free char *name = entry_large_name(entry);
	scoped_free char *opened = xasprintf("/proc/self/fd/%d", file);
	struct stat info;

	if (!fs_exists(large, name)) {
		if (fstat(file, &info) < 0 ||
		    (!clone_file(file, large, name, &info) &&
		     linkat(AT_FDCWD, opened, large, name, AT_SYMLINK_FOLLOW) < 0))
			return false;
		scan->has_linked = true;
	}
	entry->keeping = KEPT_LARGE;
	/* A new link is a change to the file's own times. */
	if (fstat(file, &info) == 0)
		entry->changed_ns = time_ns(info.st_ctim);
	return true;
}

static void keep_file(struct scan *scan, int file, struct entry *entry)
{
	bool is_changed = entry->keeping == KEPT_COPY;
	bool fits = entry->size <= (is_changed ? scan->room_for_changes : scan->room);

	entry->keeping = KEPT_NOT;
	if ((!fits || entry->size > scan->room_on_disk) && keep_large(scan, file, entry))
		return;
	if (!fits)
		return;
	scan->room -= entry->size;
	scan->room_for_changes -= entry->size;
	scan->room_on_disk -= entry->size;

	int64_t number = objects_put_file(&scan->history->db, file, &entry->size);
	entry->number = MAX(number, 0);
	entry->keeping = number < 0 ? KEPT_NOT : KEPT_COPY;
}

/* What has gone or changed its type meanwhile has changed its folder's time, for the next scan. */
static void keep(struct scan *scan, struct pending pending)
{
	struct entry *entry = pending.entry;
	scoped_free char *path = node_path_below(pending.folder->path, entry->name);
	int root = scan->walk.roots[pending.folder->part];
	int flags = S_ISLNK(entry->mode) ? O_PATH | O_NOFOLLOW : O_RDONLY | O_NONBLOCK | O_NOCTTY;
	scoped_fd int file = fs_open_beneath(root, path, flags);
	struct stat info;

	entry->number = 0;
	if (file < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOMEM)) {
		database_fail(&scan->history->db, "cannot open a file");
	} else if (file < 0 && errno != ENOENT && errno != ELOOP && errno != ENOTDIR) {
		entry->keeping = KEPT_NOT;
	} else if (file < 0 || fstat(file, &info) < 0 || ((info.st_mode ^ entry->mode) & S_IFMT)) {
		entry->mode = 0;
	} else if (S_ISLNK(entry->mode)) {
		scoped_free char *target = fs_read_link(file, "");

		entry->number = target ? objects_put(&scan->history->db, target, strlen(target)) :
					 0;
		entry->keeping = target ? KEPT_COPY : KEPT_NOT;
	} else {
		entry_set_stat(entry, &info);
		keep_file(scan, file, entry);
	}
	scan->history->db.has_new_files = true;
	if (scan->walk.top && entry->mode &&
	    walk_holds_secrets(root, pending.folder->part, path, entry))
		entry->marks |= MARK_SECRET;
}

static int smallest_first(const void *one, const void *other)
{
	int64_t first = ((const struct pending *)one)->entry->size,
		second = ((const struct pending *)other)->entry->size;

	return (first > second) - (first < second);
}

/* Opening a file costs about as much as copying so many bytes. */
static int64_t effort_of(const struct scan *scan, const struct entry *entry)
{
	return 16 * KIB + (entry->size <= scan->budget ? entry->size : 0);
}

static void keep_files(struct scan *scan, const struct walk *walk)
{
	const struct scan_progress *progress = &scan->options.progress;
	scoped_free struct pending *all = NULL;
	int64_t bytes = 0, effort = 0, done = 0;
	size_t count = 0;

	scan->room = scan->budget;
	for (size_t i = 0; i < walk->count; i++) {
		const struct folder *folder = walk->folders[i];

		scan->room -= folder->copied_bytes;
		for (size_t j = 0; folder->has_pending && j < folder->listing.count; j++) {
			struct entry *entry = &folder->listing.items[j];

			if (entry->number != NUMBER_PENDING || !entry_has_content(entry))
				continue;
			all = xgrow(all, count, sizeof(*all));
			all[count++] = (struct pending){ folder, entry };
			bytes += MIN(entry->size, scan->budget + 1);
			effort += effort_of(scan, entry);
		}
	}
	scan->room_for_changes = MAX(scan->room, scan->budget / 8);
	scan->room_on_disk = INT64_MAX;
	if (count > 0 && scan->options.spares_disk)
		scan->room_on_disk = MAX(node_free_bytes(scan->history->db.dir, INT64_MAX) / 4,
					 ALWAYS_SPARED_BYTES);
	if (count > 0 && bytes > MIN(scan->room, scan->room_on_disk))
		qsort(all, count, sizeof(*all), smallest_first);
	for (size_t i = 0; i < count && !scan->history->db.has_failed; i++) {
		if (progress->report &&
		    !progress->report(progress->context, (int)(done / (effort / 100 + 1)), count)) {
			errno = ECANCELED;
			database_fail(&scan->history->db, "nobody waits for it");
		}
		done += effort_of(scan, all[i].entry);
		keep(scan, all[i]);
	}
}

static void note_unkept(const struct scan *scan, const struct folder *folder, const char *name)
{
	scoped_free char *path = history_path(scan->history, folder->part, folder->path);

	if (scan->options.unkept && scan->history->run->plan.mode == MODE_LIVE)
		strv_adopt(scan->options.unkept, path_join(path, name));
}

static void keep_folder(const struct scan *scan, const struct folder *folder)
{
	const struct listing *listing = &folder->listing;
	struct entry *entry = folder->entry;
	bool is_stored = entry->keeping == KEPT_COPY && folder->differs;

	walk_mark_folder(folder, &scan->walk);
	if (is_stored)
		entry->number = listing_store(listing, &scan->history->db);
	else
		entry->number = entry->keeping == KEPT_COPY ? folder->previous.number : 0;
	if (folder->parent)
		folder->parent->differs |= entry->number != folder->previous.number ||
					   entry->keeping != folder->previous.keeping;
	if (entry->keeping == KEPT_NOT)
		note_unkept(scan, folder, "");
	for (size_t i = 0; is_stored && i < listing->count; i++)
		if (listing->items[i].keeping == KEPT_NOT && entry_has_content(&listing->items[i]))
			note_unkept(scan, folder, listing->items[i].name);
}

/* The tree of a place's last scan; or 0. */
static int64_t find_scan(struct database *db, const char *place, int64_t *started_ns)
{
	sqlite3_stmt *last = database_query(db,
					    "SELECT tree, started_ns FROM scans WHERE place = ?",
					    VALUES(TEXT(place)));
	int64_t tree = 0;

	while (database_next(db, last)) {
		tree = sqlite3_column_int64(last, 0);
		*started_ns = sqlite3_column_int64(last, 1);
	}
	return tree;
}

/*
 * Goes on from the last scan of the same place, whichever run made it. Takes over the walk's roots,
 * and returns when it started. A failure is the database's.
 */
static int64_t scan_roots(struct history *history, const char *place, struct scan *scan,
			  int64_t *tree)
{
	struct database *db = &history->db;
	SCOPED(walk_free) struct walk walk = { 0 };
	struct timespec now;

	scan->walk.previous = find_scan(db, place, &scan->walk.previous_ns);
	scan->history = history;
	scan->budget = plan_checkpoint_bytes(&history->run->plan);
	stat(history->state.path, &scan->walk.state);
	clock_gettime(CLOCK_REALTIME_COARSE, &now); /* the clock that files go by */
	walk_tree(&walk, &history->db, &scan->walk);
	history->has_foreign |= walk.has_foreign;
	keep_files(scan, &walk);
	if (scan->has_linked && fsync(db->large) < 0)
		database_fail(db, "cannot sync the links to large files");
	for (size_t i = walk.count; i-- > 0;)
		keep_folder(scan, walk.folders[i]);
	*tree = tree_store(&history->db, walk.tops);
	database_do(db, "REPLACE INTO scans VALUES (?, ?, ?)",
		    VALUES(TEXT(place), NUMBER(*tree), NUMBER(time_ns(now))));
	for (enum part part = 0; part < PART_COUNT; part++)
		fd_close(&scan->walk.roots[part]);
	return time_ns(now);
}

static int64_t scan_place(struct history *history, enum run_mode mode, struct scan *scan,
			  int64_t *tree)
{
	scan->walk.is_overlay[PART_FILES] = history_is_on_overlay(history, mode, PART_FILES);
	scan->walk.is_overlay[PART_GIT] = history_is_on_overlay(history, mode, PART_GIT);
	scan->walk.lower = history->base;
	scan->walk.top = mode == MODE_LIVE ? history->run->plan.workspace : NULL;
	for (enum part part = 0; part < PART_COUNT; part++)
		scan->walk.roots[part] = history_open_part(history, mode, part);
	return scan_roots(history, mode == MODE_LIVE ? PLACE_LIVE : history->place, scan, tree);
}

/* The tree of the layers below a worktree's own. A shared checkout never changes, and is read once.
 */
static int64_t scan_layers(struct history *history, struct scan model)
{
	struct database *db = &history->db;
	scoped_free char *shared = worktree_shared_path(history->run_dir);
	scoped_free char *place = xasprintf(PLACE_SHARED "%s", shared);
	int64_t tree = find_scan(db, place, &(int64_t){ 0 });
	struct scan scan = model;

	if (!tree) {
		database_do(db, "DELETE FROM scans WHERE place LIKE '" PLACE_SHARED "%'", NULL);
		scan.walk.roots[PART_FILES] = fs_open_folder(AT_FDCWD, shared);
		scan.walk.roots[PART_GIT] = -1;
		scan_roots(history, place, &scan, &tree);
	}
	scan = model;
	scan.walk.roots[PART_FILES] = fs_open_folder(history->run_dir, FOLDER_BETWEEN);
	scan.walk.roots[PART_GIT] = -1;
	scan.walk.is_overlay[PART_FILES] = true;
	scan.walk.lower = tree;
	scan_roots(history, history->place, &scan, &tree);
	database_do(db, "DELETE FROM scans WHERE place = ?", VALUES(TEXT(history->place)));
	return tree;
}

void scan_base(struct history *history, bool has_inherited, struct scan_progress progress)
{
	const struct plan *plan = &history->run->plan;
	SCOPED(git_folders_free) struct git_folders folders = git_folders_find(plan->workspace);

	if (folders.common && plan->mode != MODE_WORKTREE &&
	    !path_within(folders.common, plan->workspace))
		history->git_folder = xstrdup(folders.common);
	if (plan->fork.run && !plan->origin)
		history->base =
			database_do(&history->db,
				    "SELECT base FROM runs WHERE run = ? AND NOT is_base_late",
				    VALUES(TEXT(history->run->id)));
	/* A run that has taken over changes goes on from the base that they were made to. */
	if (has_inherited && history->base == 0)
		history->base =
			database_do(&history->db,
				    "SELECT base FROM runs WHERE run = ? AND NOT is_base_late",
				    VALUES(TEXT(plan_earlier(plan))));
	history->is_base_late = has_inherited && history->base == 0;
	if (plan->mode == MODE_LIVE || history->base != 0)
		return;

	struct scan scan = { .walk.keeps_all = plan->mode == MODE_WORKTREE,
			     .options = { .spares_disk = true, .progress = progress } };
	if (worktree_is_layered(history->run_dir))
		history->base = scan_layers(history, scan);
	else
		scan_place(history, plan->mode == MODE_REVIEW ? MODE_LIVE : plan->mode, &scan,
			   &history->base);
}

int64_t scan_users_files(struct history *history)
{
	int64_t tree;

	scan_place(history, MODE_LIVE, &(struct scan){ .options.spares_disk = true }, &tree);
	return tree;
}

struct moment scan_run(struct history *history, struct scan_options options)
{
	const struct plan *plan = &history->run->plan;
	struct scan scan = { .walk.guides = { options.guide, history->base }, .options = options };
	struct moment moment = { .is_own = true, .shown.n = NO_NUMBER };

	str_copy(moment.run, sizeof(moment.run), history->run->id);
	moment.shown.at_ms = scan_place(history, plan->mode, &scan, &moment.tree) / 1000000;
	if (plan->mode != MODE_LIVE)
		return moment;
	moment.head = git_head_commit(plan->workspace);

	int64_t last_ms =
		database_do(&history->db,
			    "SELECT at_ms FROM moments WHERE place = ? ORDER BY id DESC LIMIT 1",
			    VALUES(TEXT(PLACE_LIVE)));

	moment.is_shared = unrecorded_seen(&history->state, plan->workspace, last_ms);
	return moment;
}
