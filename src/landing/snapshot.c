/* Makes one tree of a worktree's files: the commit that it builds on, with its changes. */
#include "work.h"

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/git/index.h"
#include "paddock/workspace/leftout.h"

struct sorting {
	struct work *work;
	struct strv repositories; /* the work trees within it */
	struct strv moved;	  /* submodules that its commits put at another commit */
	json_object *tracked;	  /* by its index, of the paths that have changed */
	json_object *ignored;	  /* by its own patterns */
	struct buf entries;	  /* for the index, as they are */
	struct buf files;	  /* whose contents are to be read */
	struct buf partial;	  /* likewise, from copies that lack the hunks which are left out */
	char *copies;
};

static void sorting_free(struct sorting *sorting)
{
	strv_free(&sorting->repositories);
	strv_free(&sorting->moved);
	json_object_put(sorting->tracked);
	json_object_put(sorting->ignored);
	buf_free(&sorting->entries);
	buf_free(&sorting->files);
	buf_free(&sorting->partial);
	free(sorting->copies);
}

static void note_tracked(void *context, const struct git_index_entry *entry)
{
	struct sorting *sorting = context;

	if (entry->mode == GIT_MODE_SUBMODULE)
		strv_push(&sorting->repositories, entry->path);
	else if (changes_find(&sorting->work->changes, entry->path))
		json_set_bool(sorting->tracked, entry->path, true);
}

static void remove_entry(struct sorting *sorting, const char *path)
{
	buf_printf(&sorting->entries, "0 %s\t%s%c", sorting->work->head, path, '\0');
}

static int add_submodules(struct sorting *sorting, struct error *err)
{
	const struct work *work = sorting->work;
	const char *base = changes_base(&work->changes);
	scoped_free char *fork = str_eq(base, work->head) ?
					 NULL :
					 plumbing_ask(&work->plumbing, "merge-base",
						      WORDS(base, work->head), IGNORED);
	scoped_tree_changes struct tree_changes committed = { 0 };

	if (fork && plumbing_compare(&work->plumbing, fork, work->head, &committed, err) < 0)
		return -1;
	for (size_t i = 0; i < committed.count; i++) {
		const struct tree_change *change = &committed.items[i];

		if (change->modes[1] == GIT_MODE_SUBMODULE)
			buf_printf(&sorting->entries, "160000 %s\t%s%c", change->id, change->path,
				   '\0');
		else if (change->modes[0] == GIT_MODE_SUBMODULE)
			remove_entry(sorting, change->path);
		else
			continue;
		strv_push(&sorting->moved, change->path);
	}
	return 0;
}

/* The run may have added to .gitignore what it has built. */
static int find_ignored(struct sorting *sorting, struct error *err)
{
	const struct changes *changes = &sorting->work->changes;
	scoped_buf struct buf paths = { 0 };
	scoped_tool struct tool git = { .input = &paths };
	scoped_buf struct buf output = { 0 };
	scoped_strv struct strv ignored = { 0 };

	for (const struct change *change = changes->items; change < changes->items + changes->count;
	     change++)
		if (!change->is_ignored && node_has_content(&change->after) &&
		    change->before.type == NODE_ABSENT)
			buf_printf(&paths, "./%s%c", change->path, '\0');
	if (paths.length == 0)
		return 0;
	plumbing_tool(&sorting->work->plumbing, sorting->work->workspace.tree_path,
		      "check-ignore --no-index --stdin -z", NULL, &git);
	if (tool_run(&git, 1, &output, err) < 0)
		return -1;
	tool_split(&output, &ignored);
	strv_each(path, &ignored)
		json_set_bool(sorting->ignored, path + strlen("./"), true);
	return 0;
}

/* A sync has changed it, and the run has the version of its launch from a lower layer all the same.
 */
static int add_as_launched(struct sorting *sorting, const char *path, struct error *err)
{
	const struct work *work = sorting->work;
	scoped_free char *entry = plumbing_ask(&work->plumbing, "--literal-pathspecs ls-tree -z",
					       WORDS(work->workspace.commit, "--", path), err);

	if (entry && *entry)
		buf_append(&sorting->entries, entry, strlen(entry) + 1);
	return entry ? 0 : -1;
}

static int add_copy(struct sorting *sorting, const struct change *change, struct error *err)
{
	scoped_fd int copies = fs_make_folders(sorting->copies, err) < 0 ?
				       -1 :
				       fs_open_folder(AT_FDCWD, sorting->copies);
	scoped_fd int parent = fs_open_making(copies, change->path, NULL);

	if (node_copy(&change->after, parent, path_base(change->path)) < 0)
		return error_errno(err, "cannot write in %s", sorting->copies);
	buf_append(&sorting->partial, change->path, strlen(change->path) + 1);
	return 0;
}

static int sort_change(struct sorting *sorting, const struct change *change, struct error *err)
{
	const struct workspace *workspace = &sorting->work->workspace;
	const char *path = change->path;
	bool is_ignored = change->is_ignored || json_get_bool(sorting->ignored, path);

	if (!change->differs ||
	    !(node_has_content(&change->before) || node_has_content(&change->after)) ||
	    path_within_any(path, &workspace->brought) ||
	    (is_ignored && !json_get_bool(sorting->tracked, path) &&
	     node_has_content(&change->after)))
		return 0;
	strv_each(repository, &sorting->repositories) {
		if (!path_within(path, repository))
			continue;

		bool is_submodule = strv_contains(&workspace->submodules, repository) ||
				    changes_find(&sorting->work->changes, ".gitmodules");
		if (!is_ignored)
			strv_push_unique(is_submodule && path_within_any(path, &sorting->moved) ?
						 &sorting->work->moved :
						 &sorting->work->left_out,
					 repository);
		return 0;
	}
	if (!node_has_content(&change->after))
		remove_entry(sorting, path);
	else if (change->after.bytes)
		return add_copy(sorting, change, err);
	else if (change->after.root != workspace->tree)
		return add_as_launched(sorting, path, err);
	else
		buf_append(&sorting->files, path, strlen(path) + 1);
	return 0;
}

static int sort_changes(struct sorting *sorting, struct error *err)
{
	const struct work *work = sorting->work;

	git_index_visit_folder(work->plumbing.runs.own, note_tracked, sorting);
	strv_extend(&sorting->repositories, &work->workspace.submodules);
	strv_each(folder, &work->changes.git_folders)
		strv_adopt(&sorting->repositories,
			   xstrndup(folder, strlen(folder) - strlen("/.git")));
	if (add_submodules(sorting, err) < 0 || find_ignored(sorting, err) < 0)
		return -1;
	for (size_t i = 0; i < work->changes.count; i++)
		if (sort_change(sorting, &work->changes.items[i], err) < 0)
			return -1;
	return 0;
}

static int add_files(const struct plumbing *plumbing, const char *tree, const struct buf *paths,
		     struct error *err)
{
	scoped_tool struct tool git = { .input = paths };

	plumbing_tool(plumbing, tree, "update-index --add --remove --replace -z --stdin", NULL,
		      &git);
	return paths->length > 0 ? tool_run(&git, 0, NULL, err) : 0;
}

int work_snapshot(struct work *work, struct error *err)
{
	const struct plumbing *plumbing = &work->plumbing;
	SCOPED(sorting_free)
	struct sorting sorting = { work, .tracked = json_object_new_object(),
				   .ignored = json_object_new_object(),
				   .copies = path_join(plumbing->stub.path, "copies") };

	if (sort_changes(&sorting, err) < 0 ||
	    plumbing_do(plumbing, "read-tree", WORDS(changes_base(&work->changes)), err) < 0)
		return error_context(err, "cannot read the run's work");

	scoped_free char *said = plumbing_feed(plumbing, "update-index -z --index-info",
					       &sorting.entries, err);

	if (!said || add_files(plumbing, work->workspace.tree_path, &sorting.files, err) < 0 ||
	    add_files(plumbing, sorting.copies, &sorting.partial, err) < 0 ||
	    !(work->tree = plumbing_ask(plumbing, "write-tree", NULL, err)))
		return error_context(err, "cannot read the run's work");
	return 0;
}

int work_load(struct work *work, const struct run *run, int run_dir, struct landing *landing,
	      struct error *err)
{
	if (work_open(work, run, run_dir, true, err) < 0 || work_read_git(work, err) < 0)
		return -1;
	work_take_fingerprint(work);

	int left_out = landing ? changes_leave_out(&work->changes, err) : 0;
	if (left_out > 0)
		strv_printf(&landing->notes, "%d hunk%s left out, as you marked in the diff%s",
			    left_out, left_out == 1 ? " is" : "s are",
			    run->plan.tasking.check ? "; no check has seen the work that way" : "");
	work->is_partial = left_out > 0;
	if (left_out < 0 || work_snapshot(work, err) < 0)
		return -1;
	for (size_t i = 0; landing && i < work->moved.count; i++)
		strv_printf(&landing->notes,
			    "of the submodule %s, only what the run has committed there lands",
			    work->moved.items[i]);
	if (landing && work->target.is_stand_in)
		strv_printf(
			&landing->notes,
			"the run was started from no branch that you still have, so it goes to %s",
			target_name(&work->target));
	return 0;
}
