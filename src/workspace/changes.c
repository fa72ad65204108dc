#include "paddock/workspace/changes.h"

#include <strings.h>
#include <sys/file.h>

#include "base.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/units.h"
#include "paddock/checkpoint/diff.h"
#include "paddock/files/overlay.h"
#include "paddock/files/steps.h"
#include "paddock/git/config.h"
#include "paddock/git/index.h"
#include "paddock/workspace/commits.h"
#include "repositories.h"

#define PATH_MAX_BYTES 2000
#define CHANGES_MAX 2000000
#define DIFF_OPTIONS "--name-only --no-renames --ignore-submodules -z"
#define PENDING_MAX_BYTES (256 * KIB)

static void skip(struct changes *changes, const char *path, const char *why)
{
	if (changes->skipped.count < SKIPPED_MAX)
		strv_printf(&changes->skipped, "%.300s: %s", path, why);
}

static bool is_a_repository(const struct changes *changes, const char *path)
{
	const struct workspace *workspace = changes->workspace;
	scoped_free char *objects = str_eq(path_base(path), ".git") ? path_join(path, "objects") :
								      NULL;

	return objects && !workspace->is_temporary &&
	       !(workspace->git.common && str_eq(path, ".git")) &&
	       node_at(workspace->tree, objects).type == NODE_FOLDER;
}

static bool is_submodules_pointer(const struct workspace *workspace, const char *path)
{
	strv_each(submodule, &workspace->submodules) {
		const char *below = path_below(path, submodule);

		if (below && str_eq(below, ".git"))
			return true;
	}
	return false;
}

/* Git's folders by any name, and what was shared with the run in the workspace's place. */
static bool is_left_out(struct changes *changes, const char *path)
{
	const struct workspace *workspace = changes->workspace;
	const struct plan *plan = &workspace->run->plan;
	scoped_free char *whole = path_join(plan->workspace, path);

	if (strlen(path) > PATH_MAX_BYTES)
		skip(changes, path, "its path is too long");
	else if (is_a_repository(changes, path))
		strv_push_unique(&changes->git_folders, path);
	else if (str_eq(path_base(path), STEP_DRAFT))
		skip(changes, path, "Paddock needs that name");
	else if (is_submodules_pointer(workspace, path))
		return true;
	else if (strcasecmp(path_base(path), ".git") == 0 && !str_eq(path, ".git"))
		skip(changes, path, "git's folders are never copied");
	else if (!str_eq(path, ".git") &&
		 !(workspace->git.common && str_eq(whole, workspace->git.common)))
		return plan->mode == MODE_WORKTREE &&
		       (strv_contains(&plan->read, whole) || strv_contains(&plan->write, whole));
	return true;
}

static void drop_special(struct changes *changes, struct change *change)
{
	if (change->after.type != NODE_SPECIAL)
		return;
	skip(changes, change->path, "it is a FIFO, a socket or a device");
	change->after.type = NODE_ABSENT;
}

static void sort_unique(struct strv *paths)
{
	size_t kept = 0;

	if (paths->count == 0)
		return;
	qsort(paths->items, paths->count, sizeof(char *), node_path_order);
	for (size_t i = 0; i < paths->count; i++)
		if (kept > 0 && str_eq(paths->items[i], paths->items[kept - 1]))
			free(paths->items[i]);
		else
			paths->items[kept++] = paths->items[i];
	paths->items[paths->count = kept] = NULL;
}

static bool may_have_been_a_folder(const struct changes *changes, const char *path)
{
	enum node_type type = changes->history ? history_base(changes->history, path).type :
						 NODE_UNKNOWN;

	return type == NODE_FOLDER || type == NODE_UNKNOWN;
}

/* `hides` says that nothing of the real folder shows here: the run has removed or replaced it. */
static void walk_overlay(struct changes *changes, const char *path, bool hides)
{
	const struct workspace *workspace = changes->workspace;
	scoped_fd int upper = node_open_folder(workspace->tree, path);
	scoped_strv struct strv names = { 0 };

	hides |= upper < 0 || overlay_is_opaque(upper);
	fs_list(upper, ".", &names);
	if (hides) {
		node_list(workspace->host, path, &names);
		node_list(workspace->base, path, &names);
	}
	if (hides && changes->history)
		history_base_list(changes->history, path, &names);
	sort_unique(&names);
	for (size_t i = 0; i < names.count && changes->count < CHANGES_MAX; i++) {
		scoped_free char *child = node_path_below(path, names.items[i]);
		struct stat info;
		bool is_there = fstatat(upper, names.items[i], &info, AT_SYMLINK_NOFOLLOW) == 0;

		if (is_left_out(changes, child))
			continue;

		struct change *change = changes_add(changes, child);
		if (is_there && !overlay_is_whiteout(&info))
			change->after = node_of_stat(workspace->tree, change->path, &info);
		change->is_implied = !is_there;
		drop_special(changes, change);
		if (change->after.type == NODE_FOLDER || may_have_been_a_folder(changes, child))
			walk_overlay(changes, child, hides);
	}
}

static int ask_git(const struct workspace *workspace, const char *words, const char *commit,
		   struct strv *paths, struct error *err)
{
	scoped_tool struct tool git = { 0 };
	scoped_buf struct buf output = { 0 };

	workspace_git(workspace, workspace->tree_path, words, &git);
	if (commit)
		strv_push(&git.argv, commit);
	if (tool_run(&git, 0, &output, err) < 0)
		return -1;
	tool_split(&output, paths);
	return 0;
}

static void add_all_below(struct changes *changes, const char *path, struct strv *paths)
{
	scoped_strv struct strv names = { 0 };

	node_list(changes->workspace->tree, path, &names);
	for (size_t i = 0; i < names.count && paths->count < CHANGES_MAX; i++) {
		scoped_free char *child = node_path_below(path, names.items[i]);

		if (is_left_out(changes, child))
			continue;
		strv_push(paths, child);
		add_all_below(changes, child, paths);
	}
}

/* Git lists no folders, and names a repository within only by its top. */
static void complete(struct changes *changes, struct strv *paths)
{
	for (size_t i = 0, count = paths->count; i < count; i++) {
		char *path = paths->items[i];

		if (str_ends_in(path, "/")) {
			path[strlen(path) - 1] = '\0';
			if (changes->workspace->run->plan.mode == MODE_WORKTREE)
				add_all_below(changes, path, paths);
		}
		for (const char *end = path; (end = strchr(end + 1, '/'));)
			strv_adopt(paths, xstrndup(path, (size_t)(end - path)));
	}
	sort_unique(paths);
}

static int compare_live(const struct workspace *workspace, struct strv *paths, struct error *err)
{
	if (ask_git(workspace, "diff-index " DIFF_OPTIONS, workspace->commit, paths, err) < 0)
		return -1;
	return ask_git(workspace, "ls-files --others --exclude-standard -z", NULL, paths, err);
}

struct tracked_folders {
	struct changes *changes;
	char *last; /* the path before, whose folders have been looked at */
};

static void look_for_repository(void *context, const struct git_index_entry *entry)
{
	struct tracked_folders *folders = context;

	for (const char *end = entry->path; *end && (end = strchr(end + 1, '/'));) {
		int length = (int)(end - entry->path) + 1;

		if (folders->last && strncmp(folders->last, entry->path, (size_t)length) == 0)
			continue;

		scoped_free char *path = xasprintf("%.*s.git", length, entry->path);
		if (node_at(folders->changes->workspace->tree, path).type != NODE_ABSENT)
			is_left_out(folders->changes, path);
	}
	str_replace(&folders->last, entry->path);
}

/* Git says nothing of a repository that has been made in a folder with tracked files. */
static void find_repositories(struct changes *changes)
{
	struct node file = node_at(changes->workspace->dir, "git/index");
	struct tracked_folders folders = { changes, NULL };
	scoped_buf struct buf index = { 0 };

	if (node_read(&file, &index, GIT_INDEX_MAX_BYTES) == 0)
		git_index_parse(&index, look_for_repository, &folders);
	free(folders.last);
}

/* A sparse index has one entry, ending in a slash, for a whole folder. */
static void note_outside_cone(void *paths, const struct git_index_entry *entry)
{
	if (entry->is_skipped && *entry->path)
		strv_adopt(paths, xstrndup(entry->path,
					   strlen(entry->path) - str_ends_in(entry->path, "/")));
}

static bool is_sparse(const struct workspace *workspace)
{
	scoped_free char *shared = path_join(workspace->git.common, "config");
	scoped_free char *own = path_join(workspace->git.own, "config.worktree");
	scoped_git_config struct git_config config = { 0 };

	git_config_load(&config, shared);
	git_config_load(&config, own);

	const char *value = git_config_get(&config, "core", "sparsecheckout");
	return value && str_eq(value, "true");
}

static bool is_outside(const struct strv *outside, const char *path)
{
	scoped_free char *part = xstrdup(path);

	for (char *end = part + strlen(part); outside->count > 0 && end; end = strrchr(part, '/')) {
		*end = '\0';
		if (bsearch((void *)&part, (void *)outside->items, outside->count, sizeof(char *),
			    node_path_order))
			return true;
	}
	return false;
}

/* What a sparse checkout leaves out has not been removed. */
static void drop_outside_cone(const struct workspace *workspace, struct strv *paths)
{
	scoped_strv struct strv outside = { 0 };
	scoped_strv struct strv all = *paths;

	*paths = (struct strv){ 0 };
	git_index_visit(workspace->run->plan.workspace, note_outside_cone, &outside);
	sort_unique(&outside);
	strv_each(each, &all)
		if (!is_outside(&outside, each) || fs_exists(workspace->tree, each))
			strv_push(paths, each);
}

/*
 * A live run's index has the files that were added in spite of being ignored, but could be made to
 * hide others. So the tree is compared a second time, with a fresh one.
 */
static int find_in_live_tree(const struct workspace *workspace, struct strv *paths,
			     struct error *err)
{
	static const char refresh[] = "update-index -q --ignore-submodules --refresh";
	scoped_strv struct strv said = { 0 };

	if (compare_live(workspace, paths, err) < 0 ||
	    ask_git(workspace, "read-tree", workspace->commit, &said, err) < 0 ||
	    ask_git(workspace, refresh, NULL, &said, err) < 0 ||
	    compare_live(workspace, paths, err) < 0)
		return -1;
	if (is_sparse(workspace))
		drop_outside_cone(workspace, paths);
	return 0;
}

/* A worktree's index is the one that it was checked out with, so no object is needed. */
static int find_in_worktree(struct changes *changes, struct strv *paths, struct error *err)
{
	const struct workspace *workspace = changes->workspace;
	scoped_strv struct strv entries = { 0 };

	if (ask_git(workspace, "diff-files " DIFF_OPTIONS, NULL, paths, err) < 0 ||
	    ask_git(workspace, "ls-files --others -z", NULL, paths, err) < 0 ||
	    (fs_exists(workspace->tree, ".gitmodules") &&
	     ask_git(workspace, "ls-files --stage -z", NULL, &entries, err) < 0))
		return -1;
	/* Git does not look at what has been put in the folders of submodules. */
	strv_each(entry, &entries)
		if (str_after(entry, "160000 ") && strchr(entry, '\t'))
			add_all_below(changes, strchr(entry, '\t') + 1, paths);
	find_repositories(changes);
	return 0;
}

/* As walk_overlay(), but it only names files, and `layers` are all Paddock's own. */
static void find_in_layers(struct changes *changes, const int layers[3], const char *path,
			   bool hides, struct strv *paths)
{
	scoped_fd int upper = node_open_folder(layers[0], path);
	scoped_strv struct strv names = { 0 };

	hides |= upper < 0 || overlay_is_opaque(upper);
	for (size_t i = 0; i < (hides ? 3 : 1); i++)
		node_list(layers[i], path, &names);
	fd_close(&upper);
	sort_unique(&names);
	for (size_t i = 0; i < names.count && paths->count < CHANGES_MAX; i++) {
		scoped_free char *child = node_path_below(path, names.items[i]);
		const struct node nodes[] = { overlay_find(layers, 1, child),
					      overlay_find(layers + 1, 2, child) };

		if (is_left_out(changes, child) ||
		    strv_contains(&changes->workspace->viewed, child))
			continue;
		if (node_has_content(&nodes[0]) ||
		    (node_has_content(&nodes[1]) &&
		     !strv_contains(&changes->workspace->brought, child)))
			strv_push(paths, child);
		if (nodes[0].type == NODE_FOLDER || nodes[1].type == NODE_FOLDER)
			find_in_layers(changes, layers, child, hides, paths);
	}
}

/* In a view of the user's folder, what the run has removed stays the user's. */
static int find_in_checkout(struct changes *changes, struct strv *paths, struct error *err)
{
	const struct workspace *workspace = changes->workspace;

	strv_each(view, &workspace->viewed)
		find_in_layers(changes, (int[]){ workspace->views, -1, -1 }, view, false, paths);
	if (workspace->shared < 0)
		return find_in_worktree(changes, paths, err);
	find_in_layers(changes, (int[]){ workspace->tree, workspace->between, workspace->shared },
		       "", false, paths);
	return 0;
}

static void add_keys(json_object *object, struct strv *keys)
{
	json_object_iter each;

	if (object)
		json_object_object_foreachC(object, each)
			strv_push(keys, each.key);
}

/* With those that have been applied or synced, where the run may since have gone back. */
static void add_paths(struct changes *changes, struct strv *paths)
{
	const char *left_out = NULL;

	add_keys(changes->ledger.latest, paths);
	add_keys(changes->upstream.types, paths);
	complete(changes, paths);
	strv_each(path, paths) {
		if (left_out && path_within(path, left_out))
			continue;
		if (is_left_out(changes, path)) {
			left_out = path;
			continue;
		}

		struct change *change = changes_add(changes, path);
		change->after = changes->is_of_checkpoint && changes->history ?
					history_latest(changes->history, change->path) :
					(struct node){ .type = NODE_UNKNOWN };
		if (change->after.type == NODE_UNKNOWN ||
		    path_within_any(path, &changes->workspace->viewed))
			change->after = workspace_find(changes->workspace, change->path);
		drop_special(changes, change);
	}
}

static int walk_checkout(struct changes *changes, struct error *err)
{
	const struct workspace *workspace = changes->workspace;
	scoped_strv struct strv paths = { 0 };

	if ((workspace->is_temporary ? find_in_live_tree(workspace, &paths, err) :
				       find_in_checkout(changes, &paths, err)) < 0)
		return error_advise(err, "the run's files are in %s", workspace->tree_path);
	add_paths(changes, &paths);
	return 0;
}

/* Adds the paths that the run may have changed, with the folders on the way, in path order. */
static int walk_changes(struct changes *changes, struct error *err)
{
	if (changes->workspace->run->plan.mode != MODE_REVIEW)
		return walk_checkout(changes, err);
	walk_overlay(changes, "", false);
	if (changes->count >= CHANGES_MAX)
		return error_set(err, "the run has changed more files than can be reviewed");
	return 0;
}

/* What no checkpoint looks into, such as node_modules, is taken as it is now. */
static int turn_to_checkpoint(struct changes *changes, struct error *err)
{
	scoped_strv struct strv paths = { 0 };

	if (!changes->history)
		return error_set(err, "the run's checkpoints cannot be read");
	history_list_changed(changes->history, &paths);
	for (struct change *change = changes->items; change < changes->items + changes->count;
	     change++) {
		if (history_latest(changes->history, change->path).type == NODE_UNKNOWN ||
		    path_within_any(change->path, &changes->workspace->viewed))
			strv_push(&paths, change->path);
		free(change->path);
	}
	free(TAKE(changes->items));
	changes->count = 0;
	strv_free(&changes->skipped);
	add_paths(changes, &paths);
	return 0;
}

/* A checkout's modes are git's, which knows only whether a file can be executed. */
static bool differs(const struct changes *changes, const struct node *one, const struct node *other)
{
	bool has_all_modes = changes->is_span || changes->workspace->run->plan.mode == MODE_REVIEW;
	mode_t in_git = one->type == NODE_FILE ? 0100 : 0, known = has_all_modes ? 0777 : in_git;

	return !node_is_like(one, other) || ((one->type == NODE_FILE || one->type == NODE_FOLDER) &&
					     ((one->mode ^ other->mode) & known));
}

/* Opening a file for writing copies it up even if nothing is written. */
static void drop_unchanged(struct changes *changes)
{
	const char *merged_from = changes->ledger.merged.base;
	bool is_past_merge = merged_from && !str_eq(merged_from, changes_base(changes));
	size_t kept = 0;

	for (size_t i = 0; i < changes->count; i++) {
		struct change *change = &changes->items[i];
		/* What was merged has come back with a later sync. */
		bool was_applied = !(is_past_merge && json_get(changes->upstream.types,
							       change->path, json_type_int)) &&
				   ledger_find(&changes->ledger, change->path, &change->last);

		change->differs = differs(changes, &change->before, &change->after);
		change->last = was_applied ? change->last : change->before;
		change->is_pending = was_applied ? differs(changes, &change->last, &change->after) :
						   change->differs;
		change->is_chosen = true;
		if (change->differs || change->is_pending)
			changes->items[kept++] = *change;
		else
			free(change->path);
	}
	changes->count = kept;
	for (size_t i = 0; i < changes->count; i++) {
		struct change *parent = changes_parent(changes, &changes->items[i]);

		if (parent)
			parent->has_changes_below = true;
	}
}

/* Sets `is_ignored` on the changes that git prints, and says whether any of them was there before.
 */
static bool mark_printed(struct changes *changes, const char *words, const struct buf *input,
			 bool is_ignored)
{
	const struct workspace *workspace = changes->workspace;
	scoped_tool struct tool git = { .input = input };
	scoped_buf struct buf output = { 0 };
	scoped_strv struct strv paths = { 0 };
	bool has_old = false;

	workspace_git(workspace, workspace->run->plan.workspace, words, &git);
	tool_run(&git, 1, &output, IGNORED);
	tool_split(&output, &paths);
	for (size_t i = 0; i < paths.count; i++) {
		char *path = paths.items[i] + (input ? strlen("./") : 0);

		path[strlen(path) - str_ends_in(path, "/")] = '\0';

		struct change *change = changes_find(changes, path);
		if (change)
			change->is_ignored = is_ignored;
		has_old |= change && change->before.type != NODE_ABSENT;
	}
	return has_old;
}

/* The index, which is as long as the tree, is read only if a file could be tracked all the same. */
static void mark_ignored(struct changes *changes)
{
	const struct workspace *workspace = changes->workspace;
	scoped_buf struct buf paths = { 0 };

	for (size_t i = 0; i < changes->count; i++) {
		const struct change *change = &changes->items[i];
		struct node hosts = node_at(workspace->host, change->path);

		if (hosts.is_cut_off)
			continue;
		buf_printf(&paths, "./%s%s", change->path,
			   change->after.type == NODE_FOLDER && hosts.type == NODE_ABSENT ? "/" :
											    "");
		buf_putc(&paths, '\0');
	}
	if (paths.length > 0 && workspace->git.common && workspace->host >= 0 &&
	    (changes->is_span || !workspace->is_temporary) &&
	    mark_printed(changes, "check-ignore --no-index --stdin -z", &paths, true))
		mark_printed(changes, "ls-files -z", NULL, false);
}

int changes_load(struct changes *changes, const struct workspace *workspace, bool keeps_all,
		 struct error *err)
{
	/* The keeper and clients all add to base/. */
	scoped_fd int turn = fs_open_folder(workspace->base, ".");

	flock(turn, LOCK_EX);
	changes->workspace = workspace;
	if (workspace->is_temporary) {
		str_replace(&changes->from_commit, workspace->commit);
		changes->to_commit = git_head_commit(workspace->run->plan.workspace);
	} else {
		changes->history = history_open(workspace->run, workspace->run_dir, IGNORED);
	}
	if (ledger_open(&changes->ledger, workspace->dir, err) < 0 ||
	    upstream_load(&changes->upstream, workspace, err) < 0 ||
	    walk_changes(changes, err) < 0 ||
	    (changes->is_of_checkpoint && turn_to_checkpoint(changes, err) < 0) ||
	    base_resolve(changes, keeps_all, err) < 0)
		return -1;
	drop_unchanged(changes);
	mark_ignored(changes);
	return 0;
}

static void add_stored(void *changes, const char *path, const struct node *before,
		       const struct node *after)
{
	struct change *change = changes_add(changes, path);

	change->before = *before;
	change->after = *after;
}

int changes_load_span(struct changes *changes, const struct workspace *workspace, struct span span,
		      struct error *err)
{
	struct history_diff diff = { add_stored, .context = changes };

	*changes = (struct changes){ workspace, .is_span = true };
	changes->history = history_open_diff(workspace->run, workspace->run_dir, span, &diff, err);
	changes->notes = diff.notes;
	changes->from_commit = diff.from_commit;
	changes->to_commit = diff.to_commit;
	if (!changes->history)
		return -1;
	drop_unchanged(changes);
	mark_ignored(changes);
	return 0;
}

void changes_list_left_out(const struct changes *changes, struct strv *lines)
{
	scoped_repositories struct repositories brought = { 0 };

	strv_extend(lines, &changes->skipped);
	if (changes->is_span || changes->workspace->is_temporary)
		return;
	repositories_find(&brought, changes, IGNORED);
	strv_extend(lines, &brought.unreadable);
	if (brought.unreadable.count > 0)
		return;
	for (size_t i = 0; i < changes->git_folders.count && lines->count < SKIPPED_MAX; i++) {
		const char *path = changes->git_folders.items[i];
		bool goes_without_saying = fs_exists(changes->workspace->host, path);

		for (size_t j = 0; j < brought.count; j++) {
			scoped_free char *folder = node_path_below(brought.items[j].path, ".git");

			goes_without_saying |= str_eq(folder, path);
		}
		if (!goes_without_saying)
			strv_printf(lines,
				    "%.300s: git's folders are never copied, and "
				    "this holds no commit of the run's",
				    path);
	}
}

/* By another way than an apply, such as a merge of the run's branch. */
static bool has_arrived(const struct changes *changes, const struct change *change)
{
	const struct workspace *workspace = changes->workspace;
	struct node hosts = node_at(workspace->host, change->path);

	return workspace->host >= 0 && !differs(changes, &hosts, &change->after);
}

int64_t changes_note_pending(const struct changes *changes)
{
	const struct workspace *workspace = changes->workspace;
	const char *repository = workspace->git.common ? workspace->git.common :
							 workspace->run->plan.workspace;
	int64_t count = commits_count_pending(changes);
	scoped_buf struct buf text = { 0 };

	buf_append(&text, repository, strlen(repository) + 1);
	for (const struct change *change = changes->items; change < changes->items + changes->count;
	     change++) {
		bool is_file = node_has_content(&change->after) || node_has_content(&change->last);

		/* A merge leaves behind what git ignores. */
		if (!change->is_pending || has_arrived(changes, change) ||
		    (change->is_ignored && changes->ledger.merged.to))
			continue;
		count += is_file || !change->has_changes_below;
		if (is_file && !change->is_ignored && text.length < PENDING_MAX_BYTES)
			buf_append(&text, change->path, strlen(change->path) + 1);
	}
	fs_replace(workspace->dir, CHANGES_PENDING, text.data, text.length, IGNORED);
	return count;
}

void changes_keep_uncommitted(const struct workspace *workspace)
{
	scoped_tool struct tool git = { 0 };
	scoped_buf struct buf output = { 0 };
	scoped_strv struct strv paths = { 0 };

	if (!workspace->git.common || workspace->run->plan.mode != MODE_REVIEW ||
	    workspace->run->status.checkpoints > 0)
		return;
	workspace_git(workspace, workspace->run->plan.workspace,
		      "diff-files --name-only --ignore-submodules -z", &git);
	tool_run(&git, 0, &output, IGNORED);
	tool_split(&output, &paths);
	base_keep(workspace, &paths);
}
