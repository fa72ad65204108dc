#include "paddock/checkpoint/inspection.h"

#include <stdio.h>
#include <unistd.h>

#include "moments.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/units.h"
#include "paddock/checkpoint/disarm.h"
#include "paddock/files/steps.h"
#include "paddock/git/index.h"
#include "paddock/git/tree.h"
#include "paddock/secrets/secrets.h"
#include "paddock/store/worktree.h"
#include "walk.h"

/* A folder with fewer names than this is looked through every time. */
#define STAMPED_LEAST_NAMES 2000
#define DEPTH_MAX 100
#define WORK_TREES_MAX 256

/* By how much a lost run may have outlived the last sign of it. */
#define LAST_SIGN_SLACK_MS (15 * SECOND_MS)

/* The places in a workspace that a scan has marked, by their whole paths. */
struct inventory {
	struct strv secrets, shared, git_folders, git_entries, packages;
};

#define scoped_inventory SCOPED(inventory_free)

/* Next.js copies dotenv files into its build, which is not otherwise looked into. */
static void note_built_copies(struct inventory *inventory, const char *path)
{
	scoped_free char *folder = path_join(path, "standalone");
	scoped_strv struct strv names = { 0 };

	fs_list(AT_FDCWD, folder, &names);
	strv_each(name, &names)
		if (secrets_are_likely_in(name))
			strv_adopt(&inventory->secrets, path_join(folder, name));
}

static void note(struct inventory *inventory, const char *path, uint8_t marks)
{
	if (marks & MARK_SECRET)
		strv_push(&inventory->secrets, path);
	if (marks & MARK_SHARED)
		strv_push(&inventory->shared, path);
	if (marks & MARK_GIT_FOLDER)
		strv_push(&inventory->git_folders, path);
	if (marks & MARK_GIT_ENTRY)
		strv_push(&inventory->git_entries, path);
	if (marks & MARK_PACKAGES)
		strv_push(&inventory->packages, path);
	if ((marks & MARK_PACKAGES) && str_ends_in(path, "/.next"))
		note_built_copies(inventory, path);
}

static void note_tree(struct inventory *inventory, struct database *db, const char *path,
		      const struct entry *entry)
{
	scoped_listing struct listing listing = { 0 };

	note(inventory, path, entry->marks);
	if (entry->marks & MARK_BELOW)
		listing_load(&listing, db, entry);
	for (const struct entry *each = listing.items; each && each < listing.items + listing.count;
	     each++) {
		scoped_free char *below = each->marks ? path_join(path, each->name) : NULL;

		if (below)
			note_tree(inventory, db, below, each);
	}
}

/* To save reading them. One that is named like a secret is left for a closer look. */
static void note_tracked(void *tracked, const struct git_index_entry *entry)
{
	if (secrets_may_be_in(entry->path) && !secrets_are_likely_in(entry->path))
		json_set_bool(tracked, entry->path, true);
}

static void note_files(struct inventory *inventory, const struct folder *folder, const char *top,
		       int root, json_object *tracked)
{
	for (size_t i = 0; folder->entry->keeping == KEPT_COPY && i < folder->listing.count; i++) {
		struct entry *entry = &folder->listing.items[i];

		if (!entry_has_content(entry) || (!tracked && !entry->marks))
			continue;

		scoped_free char *path = node_path_below(folder->path, entry->name);
		if (tracked && !json_get_bool(tracked, path) &&
		    walk_holds_secrets(root, folder->part, path, entry))
			entry->marks |= MARK_SECRET;

		scoped_free char *whole = entry->marks ? path_join(top, path) : NULL;
		note(inventory, whole, entry->marks);
	}
}

/* For a run with no checkpoints: looks at every name. Says whether an overlay could not change one.
 */
static bool inventory_from_disk(struct inventory *inventory, const struct run *run,
				bool wants_secrets)
{
	const char *workspace = run->plan.workspace;
	SCOPED(git_folders_free) struct git_folders git = git_folders_find(workspace);
	bool is_git_outside = git.common && !path_within(git.common, workspace);
	const char *tops[PART_COUNT] = { workspace, is_git_outside ? git.common : NULL };
	scoped_json json_object *tracked = wants_secrets ? json_object_new_object() : NULL;
	scoped_free char *state = state_path();
	SCOPED(walk_free) struct walk walk = { 0 };
	struct walk_options options = { .top = workspace,
					.seeks_only_repositories = !wants_secrets };

	stat(state, &options.state);
	for (enum part part = 0; part < PART_COUNT; part++)
		options.roots[part] = tops[part] ?
					      fs_open_exact(tops[part], O_RDONLY | O_DIRECTORY) :
					      -1;
	walk_tree(&walk, NULL, &options);
	if (tracked)
		git_index_visit(workspace, note_tracked, tracked);
	for (size_t i = 0; i < walk.count; i++) {
		const struct folder *folder = walk.folders[i];
		scoped_free char *whole = path_join(tops[folder->part], folder->path);

		note_files(inventory, folder, tops[folder->part], options.roots[folder->part],
			   tracked);
		walk_mark_folder(folder, &options);
		note(inventory, whole, folder->entry->marks);
	}
	for (enum part part = 0; part < PART_COUNT; part++)
		fd_close(&options.roots[part]);
	return walk.has_foreign;
}

static bool has_changed_since(const struct folder *folder, const struct entry *entry,
			      int64_t since_ns)
{
	return entry->changed_ns >= since_ns ||
	       (folder && folder->parent &&
		has_changed_since(folder->parent, folder->entry, since_ns));
}

/* Of the user's files a worktree has only those that it was brought, and later sees only the views.
 */
static void inventory_of_brought(struct inventory *inventory, const struct inspecting *inspecting)
{
	const char *workspace = inspecting->run->plan.workspace;
	scoped_strv struct strv paths = { 0 };
	SCOPED(walk_free) struct walk walk = { 0 };

	(inspecting->is_launch ? worktree_list_brought : worktree_list_views)(inspecting->run_dir,
									      &paths);
	if (paths.count == 0 || !(inspecting->is_launch || inspecting->run->has_way_out))
		return;

	scoped_fd int root = fs_open_exact(workspace, O_RDONLY | O_DIRECTORY);
	walk_tree(&walk, NULL, &(struct walk_options){ .roots = { root, -1 }, .only = &paths });
	for (size_t i = 0; i < walk.count; i++) {
		const struct folder *folder = walk.folders[i];
		scoped_free char *whole = path_join(workspace, folder->path);

		if (str_ends_in(whole, "/.next"))
			note_built_copies(inventory, whole);
		for (size_t j = 0; folder->entry->keeping == KEPT_COPY && j < folder->listing.count;
		     j++) {
			const struct entry *entry = &folder->listing.items[j];
			scoped_free char *path = node_path_below(folder->path, entry->name);

			if (entry_has_content(entry) &&
			    has_changed_since(folder, entry, inspecting->since_ns) &&
			    walk_holds_secrets(root, PART_FILES, path, entry))
				strv_adopt(&inventory->secrets, path_join(workspace, path));
		}
	}
}

static void inventory_free(struct inventory *inventory)
{
	strv_free(&inventory->secrets);
	strv_free(&inventory->shared);
	strv_free(&inventory->git_folders);
	strv_free(&inventory->git_entries);
	strv_free(&inventory->packages);
}

struct link {
	char *path;
	struct stat info;
};

struct links {
	struct link *items;
	size_t count;
	size_t names; /* that have been looked at */
};

static void add_if_shared(struct links *links, const char *folder, const char *name,
			  const struct stat *info)
{
	if (!S_ISREG(info->st_mode) || info->st_nlink < 2)
		return;
	links->items = xgrow(links->items, links->count, sizeof(struct link));
	links->items[links->count++] = (struct link){ path_join(folder, name), *info };
}

static void add_below(struct links *links, const char *path, int depth)
{
	scoped_fd int dir = depth < DEPTH_MAX ? fs_open_exact(path, O_RDONLY | O_DIRECTORY) : -1;
	scoped_strv struct strv names = { 0 };
	scoped_strv struct strv folders = { 0 };
	struct stat info;

	fs_list(dir, ".", &names);
	links->names += names.count;
	strv_each(name, &names) {
		if (fstatat(dir, name, &info, AT_SYMLINK_NOFOLLOW) < 0)
			continue;
		add_if_shared(links, path, name, &info);
		if (S_ISDIR(info.st_mode))
			strv_adopt(&folders, path_join(path, name));
	}
	fd_close(&dir);
	strv_each(folder, &folders)
		add_below(links, folder, depth + 1);
}

/* An install changes the folder of its package, which lies at the top, or in lib/python3.N. */
static int64_t stamp_of(const char *path)
{
	scoped_fd int dir = fs_open_exact(path, O_RDONLY | O_DIRECTORY);
	scoped_strv struct strv names = { 0 };
	int64_t latest = node_at(dir, "").changed_ns;
	struct stat info;

	fs_list(dir, ".", &names);
	strv_each(name, &names) {
		if (!str_eq(name, ".cache") && !str_after(name, ".vite") &&
		    fstatat(dir, name, &info, AT_SYMLINK_NOFOLLOW) == 0)
			latest = MAX(latest, time_ns(info.st_ctim));
		if (str_eq(name, "lib") || str_after(name, "python")) {
			scoped_free char *below = path_join(path, name);
			int64_t within = stamp_of(below);

			latest = MAX(latest, within);
		}
	}
	return latest;
}

/* A file that is written meanwhile stays as it is. */
static bool replace_by_copy(const struct link *link)
{
	const struct stat *info = &link->info;
	const char *name = path_base(link->path);
	scoped_free char *folder = path_parent(link->path);
	scoped_fd int dir = fs_open_exact(folder, O_RDONLY | O_DIRECTORY);
	scoped_fd int from = fs_open_beneath(dir, name, O_RDONLY | O_NONBLOCK);

	unlinkat(dir, STEP_DRAFT, 0);

	if (from < 0 || info->st_size > node_free_bytes(dir, 0) / 4)
		return false;

	scoped_fd int to = openat(dir, STEP_DRAFT, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	bool is_done = to >= 0 && fd_copy_file(from, to) == 0 &&
		       (geteuid() != 0 || fchown(to, info->st_uid, info->st_gid) == 0) &&
		       fchmod(to, info->st_mode & 0777) == 0 &&
		       futimens(to, (struct timespec[]){ info->st_atim, info->st_mtim }) == 0 &&
		       node_at(dir, name).modified_ns == time_ns(info->st_mtim) &&
		       renameat(dir, STEP_DRAFT, dir, name) == 0;

	if (!is_done)
		unlinkat(dir, STEP_DRAFT, 0);
	return is_done;
}

static int by_file(const void *one, const void *other)
{
	const struct stat *first = &((const struct link *)one)->info,
			  *second = &((const struct link *)other)->info;

	if (first->st_dev != second->st_dev)
		return first->st_dev < second->st_dev ? -1 : 1;
	return (first->st_ino > second->st_ino) - (first->st_ino < second->st_ino);
}

static bool is_linked_by_store(int large, const struct stat *info)
{
	struct entry entry = { 0 };
	struct stat kept;

	entry_set_stat(&entry, info);

	scoped_free char *name = entry_large_name(&entry);
	return fstatat(large, name, &kept, 0) == 0 && kept.st_ino == info->st_ino;
}

/* A review run has a link to that, which is no news to the user. */
static bool is_gits_index(const char *path)
{
	return strstr(path, ".git/") &&
	       (str_ends_in(path, "/index") || strstr(path, "/sharedindex."));
}

/* A file whose names all lie in the workspace stays as it is. */
static void copy_those_shared(struct links *links, int large, struct inspection *found)
{

	if (links->count > 1)
		qsort(links->items, links->count, sizeof(struct link), by_file);
	for (size_t first = 0, end = 0; first < links->count; first = end) {
		const struct stat *info = &links->items[first].info;

		while (end < links->count && by_file(&links->items[first], &links->items[end]) == 0)
			end++;
		if (end - first + is_linked_by_store(large, info) >= info->st_nlink)
			continue;
		for (size_t i = first; i < end; i++)
			if (replace_by_copy(&links->items[i]))
				found->copies += !is_gits_index(links->items[i].path);
			else
				strv_push(&found->still_shared, links->items[i].path);
	}
}

/*
 * Gives the workspace its own copies of the files that it shares with the outside. Links from the
 * store's folder `large` do not count. `stamps` has, by path, when each big folder of packages had
 * last changed; with NULL all such folders are passed over.
 */
static void unshare_links(struct inspection *found, const struct inventory *inventory, int large,
			  json_object *stamps)
{
	scoped_strv struct strv stamped = { 0 };
	size_t failures = found->still_shared.count;
	struct links links = { 0 };
	struct stat info;

	for (size_t i = 0; i < inventory->shared.count; i++)
		if (lstat(inventory->shared.items[i], &info) == 0)
			add_if_shared(&links, inventory->shared.items[i], "", &info);
	for (size_t i = 0; stamps && i < inventory->packages.count; i++) {
		const char *path = inventory->packages.items[i];
		int64_t stamp = json_get_int(stamps, path, 0);

		links.names = 0;
		if (!stamp || stamp != stamp_of(path))
			add_below(&links, path, 0);
		if (links.names >= STAMPED_LEAST_NAMES)
			strv_push(&stamped, path);
	}
	copy_those_shared(&links, large, found);
	for (size_t i = 0; i < stamped.count && found->still_shared.count == failures; i++)
		json_set_int(stamps, stamped.items[i], stamp_of(stamped.items[i]));
	for (size_t i = 0; i < links.count; i++)
		free(links.items[i].path);
	free(links.items);
}

/* What is remembered of a workspace from one run to the next. */
struct cache {
	char *path, *text; /* as it was read */
	json_object *root;
};

static struct cache cache_open(const char *workspace)
{
	scoped_free char *state = state_path();
	scoped_free char *key = state_workspace_key(workspace);
	struct cache cache = { .path = xasprintf("%s/workspaces/%s.json", state, key) };

	cache.text = fs_read(AT_FDCWD, cache.path, 16 * MIB);
	if (cache.text)
		cache.root = json_parse_own(cache.text, strlen(cache.text), IGNORED);
	if (!json_get(cache.root, "secrets", json_type_object) ||
	    !json_get(cache.root, "packages", json_type_object)) {
		json_release(&cache.root);
		cache.root = json_object_new_object();
		json_set(cache.root, "secrets", json_object_new_object());
		json_set(cache.root, "packages", json_object_new_object());
		str_replace(&cache.text, json_exact(cache.root, NULL));
	}
	return cache;
}

static void cache_close(struct cache *cache)
{
	const char *text = json_exact(cache->root, NULL);
	scoped_free char *folder = path_parent(cache->path);

	if (!str_eq(text, cache->text) && fs_make_folders(folder, IGNORED) == 0) {
		scoped_fd int dir = fs_open_folder(AT_FDCWD, folder);

		fs_replace(dir, path_base(cache->path), text, strlen(text), IGNORED);
	}
	json_object_put(cache->root);
	free(cache->path);
	free(cache->text);
}

struct filter {
	const char *top;
	json_object *files;	 /* by whole path, the name to read each by */
	json_object *remembered; /* those that runs have had stand-ins for */
	struct buf path;
};

/* A run can add a stand-in to the index. That must not pass for the user's tracking the file. */
static void drop_if_tracked(void *context, const struct git_index_entry *entry)
{
	struct filter *filter = context;
	struct stat info;

	buf_truncate(&filter->path, strlen(filter->top) + 1);
	buf_puts(&filter->path, entry->path);

	const char *path = filter->path.data;
	if (!json_object_object_get(filter->files, path) ||
	    (json_get_bool(filter->remembered, path) && stat(path, &info) == 0 &&
	     (entry->size != (uint32_t)info.st_size ||
	      entry->modified_s != (uint32_t)info.st_mtim.tv_sec ||
	      (entry->modified_ns && entry->modified_ns != (uint32_t)info.st_mtim.tv_nsec))))
		return;
	json_object_object_del(filter->files, path);
	json_object_object_del(filter->remembered, path);
}

/* A folder that is moved changes, and the files in it do not. */
static bool is_recent(const char *path, const struct inspecting *inspecting)
{
	struct stat info;

	if (stat(path, &info) == 0 && time_ns(info.st_ctim) >= inspecting->since_ns)
		return true;

	scoped_free char *folder = path_parent(path);
	const char *below = path_below(folder, inspecting->run->plan.workspace);
	return below && *below && is_recent(folder, inspecting);
}

/* A link stands for the file that it leads to, if that is in the workspace too. */
static void gather_secrets(const struct strv *marked, const struct inspecting *inspecting,
			   json_object *files, struct strv *tops)
{
	struct stat info;

	strv_each(path, marked) {
		if (stat(path, &info) < 0 || !S_ISREG(info.st_mode) || !is_recent(path, inspecting))
			continue;

		scoped_free char *real = fs_resolve(path);
		scoped_free char *folder = path_parent(real);
		scoped_free char *top = strstr(real, "/.git/") ? NULL : git_tree_top(folder);
		const char *below = path_below(path, inspecting->run->plan.workspace);

		if (!str_eq(real, path) && !path_within(real, inspecting->run->plan.workspace))
			continue;
		if (!str_eq(real, path) || !json_get_string(files, real, NULL))
			json_set_string(files, real, below ? below : ".git/config");
		if (top)
			strv_push_unique(tops, top);
	}
}

static void find_secrets(struct inspection *found, const struct strv *marked,
			 const struct inspecting *inspecting, json_object *remembered)
{
	scoped_json json_object *files = json_object_new_object();
	scoped_strv struct strv tops = { 0 };
	json_object_iter each;

	gather_secrets(marked, inspecting, files, &tops);
	strv_each(top, &tops) {
		struct filter filter = { top, files, .remembered = remembered };

		buf_printf(&filter.path, "%s/", filter.top);
		git_index_visit(filter.top, drop_if_tracked, &filter);
		buf_free(&filter.path);
	}
	found->are_secrets_users = inspecting->is_launch || !inspecting->has_acted;
	json_object_object_foreachC(files, each) {
		strv_push(&found->secrets, each.key);
		strv_push(&found->secret_names, json_object_get_string(each.val));
		if (found->are_secrets_users)
			json_set_bool(remembered, each.key, true);
	}
}

bool inspection_is_for(const struct plan *plan)
{
	return plan->workspace != NULL;
}

bool inspection_guards(const struct plan *plan)
{
	return plan->mode == MODE_LIVE && plan_promises(plan)->files;
}

static void list_work_trees(struct inspection *found, const struct inventory *inventory,
			    const char *workspace)
{
	for (size_t i = 0;
	     i < inventory->git_entries.count && found->work_trees.count < WORK_TREES_MAX; i++) {
		scoped_free char *top = path_parent(inventory->git_entries.items[i]);

		if (!str_eq(top, workspace))
			strv_push(&found->work_trees, top);
	}
}

static bool inspect(struct inspection *found, const struct inventory *inventory,
		    const struct inspecting *inspecting)
{
	const struct plan *plan = &inspecting->run->plan;
	const struct disarming disarming = { inspecting->run, inspecting->run_dir,
					     &inventory->git_folders, &inventory->git_entries,
					     inspecting->until_ns };

	if (inspection_guards(plan) && inspecting->is_launch) {
		list_work_trees(found, inventory, plan->workspace);
		disarm_begin(&disarming);
	} else if (inspection_guards(plan)) {
		disarm(&disarming, &found->disarmed);
	}
	if (inspecting->is_over ||
	    inventory->secrets.count + inventory->shared.count + inventory->packages.count == 0)
		return found->disarmed.count > 0;

	SCOPED(cache_close) struct cache cache = cache_open(plan->workspace);
	json_object *stamps = json_get(cache.root, "packages", json_type_object);

	/* A run cannot link to a file outside, so what it installs itself needs no look. */
	if (inspection_guards(plan))
		unshare_links(found, inventory, inspecting->large,
			      inspecting->has_acted ? NULL : stamps);
	find_secrets(found, &inventory->secrets, inspecting,
		     json_get(cache.root, "secrets", json_type_object));
	return found->disarmed.count > 0 || found->copies > 0;
}

bool inspection_of_tree(struct inspection *found, struct history *history, int64_t tree,
			struct inspecting inspecting)
{
	scoped_inventory struct inventory inventory = { 0 };

	/* Only the folders that lead to a mark are read. */
	for (enum part part = 0; part < PART_COUNT; part++) {
		struct entry top = tree_part(&history->db, tree, part);
		scoped_free char *path = history_path(history, part, "");

		note_tree(&inventory, &history->db, path, &top);
	}
	inspecting.run = history->run;
	inspecting.run_dir = history->run_dir;
	inspecting.large = history->db.large;
	if (history->run->plan.mode == MODE_WORKTREE && !inspecting.is_over)
		inventory_of_brought(&inventory, &inspecting);
	return inspect(found, &inventory, &inspecting);
}

void inspection_at_launch(struct inspection *found, const struct run *run, int run_dir)
{
	scoped_inventory struct inventory inventory = { 0 };
	const struct inspecting inspecting = { run, run_dir, -1, .is_launch = true };

	if (run->plan.mode == MODE_WORKTREE)
		inventory_of_brought(&inventory, &inspecting);
	else
		found->has_foreign = inventory_from_disk(&inventory, run, true);
	inspect(found, &inventory, &inspecting);
}

void inspection_disarm(struct inspection *found, const struct run *run, int run_dir)
{
	int64_t last_ms = run->started_ms + run->status.duration_ms + LAST_SIGN_SLACK_MS;
	int64_t until_ns = run->status.end_reason == END_LOST ? last_ms * 1000000 : 0;
	scoped_inventory struct inventory inventory = { 0 };

	if (!inspection_guards(&run->plan))
		return;
	inventory_from_disk(&inventory, run, false);
	inspect(found, &inventory,
		&(struct inspecting){ run, run_dir, -1, .until_ns = until_ns, .is_over = true });
}

static bool has_secrets(const void *found)
{
	return ((const struct inspection *)found)->secrets.count > 0;
}

static const struct field inspection_fields[] = {
	FIELD(struct inspection, secrets, "secrets", .omit_empty = true),
	FIELD(struct inspection, secret_names, "secretNames", .omit_empty = true),
	FIELD(struct inspection, work_trees, "workTrees", .omit_empty = true),
	FIELD(struct inspection, still_shared, "stillShared", .omit_empty = true),
	FIELD(struct inspection, disarmed, "disarmed", .omit_empty = true),
	FIELD(struct inspection, copies, "copies", .omit_empty = true),
	FIELD(struct inspection, are_secrets_users, "areSecretsUsers", .when = has_secrets),
	FIELDS_END,
};

json_object *inspection_to_json(const struct inspection *found)
{
	return fields_to_json(inspection_fields, found);
}

void inspection_from_json(struct inspection *found, json_object *object)
{
	fields_read(inspection_fields, found, object);
}

void inspection_free(struct inspection *found)
{
	fields_free(inspection_fields, found);
}
