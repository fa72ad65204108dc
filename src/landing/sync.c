#include "paddock/landing/sync.h"

#include <unistd.h>

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/checkpoint/rewind.h"
#include "paddock/git/refs.h"
#include "paddock/git/user.h"
#include "work.h"

struct syncing {
	struct work work;
	struct sync_result *result;
	struct merged merged; /* the run's files and the user's branch */
	char *head;	      /* the commit that the run is to have checked out */
	char *staged;	      /* and the tree of its index */
	struct tree_changes changes;
	int files, stub;
	struct amendments amendments;
	struct strv texts; /* that those borrow */
};

static void syncing_free(struct syncing *syncing)
{
	merged_free(&syncing->merged);
	free(syncing->head);
	free(syncing->staged);
	tree_changes_free(&syncing->changes);
	fd_close(&syncing->files);
	fd_close(&syncing->stub);
	free(syncing->amendments.items);
	strv_free(&syncing->texts);
	work_close(&syncing->work);
}

/* `other` is a second parent, or NULL. */
static int commit(struct syncing *syncing, const char *tree, const char *other, struct error *err)
{
	const struct work *work = &syncing->work;
	scoped_free char *message = other ? xasprintf("Merge branch '%s'\n",
						      target_name(&work->target)) :
					    work_message(work->workspace.run);
	scoped_free char *parent = syncing->head;

	syncing->head = plumbing_commit(&work->plumbing, tree, WORDS(parent, other), message, NULL,
					err);
	return syncing->head ? 0 : -1;
}

static int commit_loose(struct syncing *syncing, struct error *err)
{
	scoped_free char *committed = plumbing_tree_of(&syncing->work.plumbing, syncing->head, err);

	if (!committed)
		return -1;
	return str_eq(committed, syncing->work.tree) ?
		       0 :
		       commit(syncing, syncing->work.tree, NULL, err);
}

/* An agent may resolve the conflicts of a sync, and leave the commit to us. */
static int conclude_last(struct syncing *syncing, struct error *err)
{
	const struct work *work = &syncing->work;
	scoped_free char *merging = upstream_being_merged(&work->plumbing);
	const char *busy = git_work_under_way(work->plumbing.runs.own);

	if (fs_has(work->plumbing.runs.own, "index.lock"))
		return error_set(err, "git is at work in the run; try again");
	if (merging && str_eq(merging, changes_base(&work->changes)))
		return commit(syncing, work->tree, merging, err);
	return busy ? error_set(err, "the run is in the middle of %s; have it finish that first",
				busy) :
		      0;
}

/* What is loose stays so, unless there are conflicts, whose merge the agent might abort. */
static int choose_head(struct syncing *syncing, struct error *err)
{
	const struct work *work = &syncing->work;
	const char *tip = work->target.tip, *merged_head = work->changes.ledger.merged.head;
	scoped_merged struct merged committed = { 0 };

	if (syncing->merged.conflicts.count > 0) {
		syncing->staged = xstrdup(syncing->merged.tree);
		return commit_loose(syncing, err);
	}
	if (str_eq(syncing->head, changes_base(&work->changes)) ||
	    (work->builds_on_merge && str_eq(syncing->head, merged_head)) ||
	    plumbing_is_ancestor(&work->plumbing, syncing->head, tip)) {
		str_replace(&syncing->head, tip);
		syncing->staged = xstrdup(tip);
		return 0;
	}
	if (plumbing_merge(&work->plumbing, work_anchor(work), syncing->head, tip, &committed,
			   err) < 0 ||
	    (committed.conflicts.count > 0 && commit_loose(syncing, err) < 0))
		return -1;
	syncing->staged = xstrdup(committed.conflicts.count > 0 ? syncing->merged.tree :
								  committed.tree);
	return commit(syncing, syncing->staged, tip, err);
}

static int amend_files(struct syncing *syncing, struct error *err)
{
	const struct plumbing *plumbing = &syncing->work.plumbing;
	scoped_free char *place = path_join(plumbing->stub.path, "files");
	struct tree_changes *changes = &syncing->changes;

	if (plumbing_compare(plumbing, syncing->work.tree, syncing->merged.tree, changes, err) <
		    0 ||
	    (syncing->files = plumbing_write_files(plumbing, syncing->merged.tree, changes, place,
						   err)) < 0)
		return -1;
	for (size_t i = 0; i < changes->count; i++) {
		const struct tree_change *change = &changes->items[i];
		struct node node = git_mode_has_content(change->modes[1]) ?
					   node_at(syncing->files, change->path) :
					   (struct node){ .type = change->modes[1] ? NODE_FOLDER :
										     NODE_ABSENT };

		if (change->modes[1] == GIT_MODE_SUBMODULE)
			strv_printf(&syncing->result->notes,
				    "the submodule %s is not updated in the run; \"git submodule "
				    "update\" there does that",
				    change->path);
		syncing->result->files += git_mode_has_content(change->modes[0]) ||
					  node_has_content(&node);
		amendments_add(&syncing->amendments,
			       (struct amendment){ change->path, .node = node });
	}
	return 0;
}

/* With no `line` the file goes. */
static void amend_git_file(struct syncing *syncing, const char *path, const char *line)
{
	struct node node = { 0 };

	if (line) {
		strv_printf(&syncing->texts, "%s\n", line);
		node = node_in_memory(&(struct node){ NODE_FILE, .mode = 0644 },
				      syncing->texts.items[syncing->texts.count - 1],
				      strlen(line) + 1);
	}
	amendments_add(&syncing->amendments, (struct amendment){ path, node, true });
}

/* It starts from the run's own, whose times spare git from reading every file again. */
static int amend_index(struct syncing *syncing, struct error *err)
{
	const struct plumbing *plumbing = &syncing->work.plumbing;
	scoped_fd int repo = fs_open_folder(AT_FDCWD, plumbing->runs.own);
	struct node runs = node_at(repo, "index");

	unlinkat(syncing->stub, "index", 0);
	if (runs.type != NODE_FILE || node_copy(&runs, syncing->stub, "index") < 0 ||
	    plumbing_do(plumbing, "read-tree --reset -i", WORDS(syncing->staged), err) < 0) {
		unlinkat(syncing->stub, "index", 0);
		if (plumbing_do(plumbing, "read-tree", WORDS(syncing->staged), err) < 0)
			return -1;
	}

	scoped_free char *said = plumbing_feed(plumbing, "update-index -z --index-info",
					       &syncing->merged.stages, err);
	amendments_add(&syncing->amendments,
		       (struct amendment){ "index", node_at(syncing->stub, "index"), true });
	return said ? 0 : -1;
}

static int amend_refs(struct syncing *syncing, struct error *err)
{
	const struct work *work = &syncing->work;
	const char *own = work->head_branch, *users = work->target.branch;
	bool has_conflicts = syncing->merged.conflicts.count > 0;
	scoped_free char *message = xasprintf("Merge branch '%s'", target_name(&work->target));
	scoped_free char *copy = git_ref_read(work->plumbing.runs.common, users);

	if (git_has_reftable(work->plumbing.runs.common) ||
	    (own && (!str_after(own, GIT_BRANCHES) || strstr(own, "/.") || strstr(own, "//") ||
		     str_ends_in(own, "/"))))
		return error_set(err, "the run has changed how its repository keeps its branches");
	amend_git_file(syncing, own ? own : "HEAD", syncing->head);
	amend_git_file(syncing, "MERGE_HEAD", has_conflicts ? work->target.tip : NULL);
	amend_git_file(syncing, "MERGE_MSG", has_conflicts ? message : NULL);
	if (!(own && str_eq(own, users)) && copy && str_eq(copy, changes_base(&work->changes)))
		amend_git_file(syncing, users, work->target.tip);
	return 0;
}

/* All of this is harmless without the rest. */
static int prepare_run(const struct syncing *syncing, struct error *err)
{
	const struct work *work = &syncing->work;
	scoped_json json_object *written = json_object_new_object();
	scoped_buf struct buf range = { 0 };
	scoped_strv struct strv stages = { 0 };
	char hex[DIGEST_TEXT_SIZE];

	buf_printf(&range, "%s\n%s\n^%s\n^%s\n", syncing->head, syncing->staged, work->head,
		   work->target.tip);
	tool_split(&syncing->merged.stages, &stages);
	strv_each(stage, &stages)
		if (!str_after(stage, "0 ") && !str_after(stage, "160000 "))
			buf_printf(&range, "%.*s\n", (int)strlen(work->head),
				   strchr(stage, ' ') + 1);
	strv_each(path, &syncing->merged.conflicts) {
		struct node file = node_at(syncing->files, path);

		file = node_has_content(&file) ? file : workspace_find(&work->workspace, path);
		node_digest(&file, hex);
		json_set_string(written, path, hex);
	}
	if (plumbing_send(&work->plumbing, range.data, work->plumbing.runs.common, err) < 0 ||
	    upstream_add_tip(&work->workspace, work->target.tip, err) < 0)
		return -1;

	scoped_fd int synced = node_open_parent(work->workspace.dir, CHANGES_CONFLICTS);
	const char *text = json_exact(written, NULL);
	return fs_replace(synced, path_base(CHANGES_CONFLICTS), text, strlen(text), err);
}

static int work_out(struct syncing *syncing, struct error *err)
{
	const struct work *work = &syncing->work;

	syncing->head = xstrdup(work->head);
	syncing->stub = fs_open_folder(AT_FDCWD, work->plumbing.stub.path);
	if (conclude_last(syncing, err) < 0 ||
	    plumbing_merge(&work->plumbing, work_anchor(work), work->tree, work->target.tip,
			   &syncing->merged, err) < 0 ||
	    choose_head(syncing, err) < 0 || amend_files(syncing, err) < 0 ||
	    amend_index(syncing, err) < 0 || amend_refs(syncing, err) < 0 ||
	    prepare_run(syncing, err) < 0)
		return error_context(err, "nothing was changed");
	return 0;
}

static int finish_earlier(const struct run *run, int run_dir, int root, struct sync_result *result,
			  struct error *err)
{
	scoped_rewind_result struct rewind_result finished = { 0 };

	if (!rewind_is_interrupted(run, run_dir))
		return 0;
	strv_push(&result->notes,
		  "an earlier change to its files had been interrupted, and is finished now");
	return rewind_run(run, run_dir, root, &(struct rewind_order){ 0 }, &finished, err);
}

int sync_run(const struct run *run, int run_dir, int root, struct sync_result *result,
	     struct error *err)
{
	SCOPED(syncing_free) struct syncing syncing = { .result = result, .files = -1, .stub = -1 };
	struct work *work = &syncing.work;

	if (finish_earlier(run, run_dir, root, result, err) < 0 ||
	    work_load(work, run, run_dir, NULL, err) < 0)
		return -1;
	result->branch = xstrdup(target_name(&work->target));
	work_list_unresolved(work, &result->conflicts);
	if (result->conflicts.count > 0 || str_eq(changes_base(&work->changes), work->target.tip))
		return 0;
	result->commits = work_count_behind(work);
	if (work_out(&syncing, err) < 0)
		return -1;

	scoped_free char *label = xasprintf("the sync with %s", result->branch);
	history_close(&work->changes.history);
	syncing.amendments.cause = CAUSE_SYNC;
	syncing.amendments.label = label;
	result->checkpoint = rewind_amend(run, run_dir, root, &syncing.amendments, err);
	strv_extend(&result->conflicts, &syncing.merged.conflicts);
	return result->checkpoint < 0 ? -1 : 0;
}
