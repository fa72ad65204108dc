#include "reconcile.h"

#include <stdio.h>

#include "bring.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/files/merge.h"
#include "paddock/workspace/commits.h"

static const char *const conflict_words[MERGE_RESULT_COUNT] = {
	[MERGE_YOU_REMOVED] = "you have removed it, and the run changed it",
	[MERGE_CHANGE_REMOVES] = "you have changed it, and the run removed or moved it",
	[MERGE_BOTH_ADDED] = "you have one too, and it differs",
	[MERGE_NO_BASE] =
		("you have changed it too, and neither a checkpoint nor git holds what it "
		 "was at the launch"),
	[MERGE_NOT_TEXT] = "you have changed it too, and only text can be merged",
	[MERGE_SAME_LINES] = "you have changed the same lines",
	[MERGE_FAILED] = "you have changed it too, and diff3 has failed or is missing",
};

/* An entry that is being drawn up, in the draft of the changes' ledger. */
struct reconciling {
	struct changes *changes;
	struct outcome *outcome;
	json_object *folders;	  /* the paths at which a step makes one */
	size_t ignored_conflicts; /* counts those that git ignores */
	struct strv added;	  /* files, to the user's repositories */
};

static bool is_removed(const struct changes *changes, const char *path);

static bool will_be_empty(const struct changes *changes, const char *path)
{
	scoped_strv struct strv names = { 0 };
	bool is_empty = node_list(changes->workspace->host, path, &names) == 0;

	for (size_t i = 0; is_empty && i < names.count; i++) {
		scoped_free char *child = path_join(path, names.items[i]);

		is_empty = is_removed(changes, child);
	}
	return is_empty;
}

static bool is_removed(const struct changes *changes, const char *path)
{
	const struct change *change = changes_find(changes, path);

	return change && change->is_chosen && change->is_pending &&
	       change->after.type == NODE_ABSENT &&
	       (node_at(changes->workspace->host, path).type != NODE_FOLDER ||
		will_be_empty(changes, path));
}

/* Returns why the run's node cannot take the user's place, or NULL. `new` starts as the run's. */
static const char *decide(const struct changes *changes, const struct change *change,
			  const struct node *hosts, struct node *new, struct buf *merged,
			  bool *is_merged)
{
	const struct node *last = &change->last, *after = &change->after;

	if (hosts->type >= NODE_SPECIAL || after->type >= NODE_SPECIAL)
		return "it cannot be read, or is no file, link or folder";
	/* A mode that the run left alone stays the user's. */
	if (hosts->type == after->type &&
	    (last->type == after->type ? last->mode == after->mode : after->type == NODE_FOLDER))
		new->mode = hosts->mode;
	else if (hosts->type == NODE_FILE && after->type == NODE_FILE &&
		 changes->workspace->run->plan.mode == MODE_WORKTREE)
		new->mode = (hosts->mode & 0666) |
			    (after->mode & 0100 ? (hosts->mode & 0444) >> 2 : 0);
	if (hosts->type == NODE_FOLDER && last->type == NODE_FOLDER && after->type != NODE_FOLDER &&
	    !will_be_empty(changes, change->path)) {
		*new = *hosts;
		return after->type == NODE_ABSENT ?
			       NULL :
			       "the run replaced this folder, in which other files remain";
	}
	if (node_is_like(hosts, after) || node_is_like(hosts, last) ||
	    (hosts->type == NODE_ABSENT &&
	     (after->type == NODE_FOLDER || last->type == NODE_FOLDER)))
		return NULL;
	if (hosts->type == NODE_FILE && node_is_like(last, after)) {
		mode_t mode = new->mode;

		*new = *hosts;
		new->mode = mode;
		return NULL;
	}

	const char *conflict = conflict_words[merge_nodes(hosts, last, after, merged)];
	*is_merged = !conflict;
	return conflict;
}

static void add_conflict(const struct reconciling *state, const char *path, const char *reason)
{
	strv_push(&state->outcome->conflicts, path);
	strv_push(&state->outcome->reasons, reason);
}

static int add_step(struct reconciling *state, const char *path, struct ledger_step step,
		    const struct buf *merged, struct error *err)
{
	if (step.sides[STEP_NEW].type == NODE_FOLDER)
		json_set_bool(state->folders, path, true);
	if (state->outcome->conflicts.count > 0)
		return 0;
	return ledger_add_step(&state->changes->ledger, path, step, merged, err);
}

/* One that makes something which is none of the run's changes. */
static int add_helping_step(struct reconciling *state, const char *path, struct node made,
			    struct error *err)
{
	struct ledger_step step = { .sides = { { 0 }, made, made }, .is_on_the_way = true };

	return add_step(state, path, step, NULL, err);
}

/* Returns 1 if something that is no folder, such as a link, stands in the way. */
static int make_way(struct reconciling *state, const char *path, struct error *err)
{
	for (const char *end = path; (end = strchr(end + 1, '/'));) {
		scoped_free char *above = xstrndup(path, (size_t)(end - path));
		struct node hosts = node_at(state->changes->workspace->host, above);

		if (hosts.type == NODE_FOLDER || json_get_bool(state->folders, above))
			continue;
		if (hosts.type != NODE_ABSENT)
			return 1;

		mode_t mode = workspace_find(state->changes->workspace, above).mode;
		struct node folder = { NODE_FOLDER, .mode = mode ? mode : 0755 };

		if (add_helping_step(state, above, folder, err) < 0)
			return -1;
	}
	return 0;
}

static int take(struct reconciling *state, const struct change *change, struct error *err)
{
	struct node hosts = node_at(state->changes->workspace->host, change->path),
		    new = change->after;
	int is_blocked = change->after.type == NODE_ABSENT ? 0 : make_way(state, change->path, err);
	scoped_buf struct buf merged = { 0 };
	bool is_merged = false;

	if (is_blocked < 0)
		return -1;

	const char *conflict = is_blocked ? IN_THE_WAY :
					    decide(state->changes, change, &hosts, &new, &merged,
						   &is_merged);
	if (conflict) {
		add_conflict(state, change->path, conflict);
		state->ignored_conflicts += change->is_ignored;
		return 0;
	}
	if (is_merged)
		strv_push(&state->outcome->merged, change->path);

	struct ledger_step step = { .sides = { hosts, new,
					       change->runs ? *change->runs : change->after } };

	if (new.type == NODE_FILE && (is_merged || !node_is_like(&hosts, &new))) {
		step.written_ns = is_merged ? INT64_MAX : change->after.modified_ns;
		/* Its exact time suits what was newly built. */
		step.keeps_time = change->is_ignored && !is_merged && hosts.type == NODE_ABSENT;
	}
	return add_step(state, change->path, step, is_merged ? &merged : NULL, err);
}

static int add_copy(struct reconciling *state, const char *path, int source, const char *name,
		    struct error *err)
{
	struct node made = node_at(source, name);
	scoped_strv struct strv names = { 0 };

	made.mode |= made.type == NODE_FOLDER ? 0755 : 0044;
	if (add_helping_step(state, path, made, err) < 0)
		return -1;
	if (made.type == NODE_FOLDER)
		fs_list(source, *name ? name : ".", &names);
	for (size_t i = 0; i < names.count; i++) {
		scoped_free char *to = path_join(path, names.items[i]);
		scoped_free char *from = node_path_below(name, names.items[i]);

		if (add_copy(state, to, source, from, err) < 0)
			return -1;
	}
	return 0;
}

/* Adds the steps that put a copy of the folder at `source` as .git into the folder at `path`. */
static int add_git_folder(struct reconciling *state, const char *path, const char *source,
			  struct error *err)
{
	scoped_free char *folder = node_path_below(path, ".git");
	scoped_fd int dir = fs_open_folder(AT_FDCWD, source);
	int is_blocked = make_way(state, folder, err);

	if (is_blocked < 0)
		return -1;
	if (!is_blocked && node_at(state->changes->workspace->host, folder).type == NODE_ABSENT)
		return add_copy(state, folder, dir, "", err);
	add_conflict(state, folder,
		     is_blocked ? IN_THE_WAY :
				  "you have one too, which is no repository of the workspace's");
	return 0;
}

static int refuse(const struct reconciling *state, struct error *err)
{
	const struct workspace *workspace = state->changes->workspace;

	error_set(err, "nothing was changed");
	if (state->changes->ledger.draft.merge.to)
		return error_advise(err, "commit or stash your changes to those files first");
	if (state->ignored_conflicts == state->outcome->conflicts.count)
		return error_advise(
			err, "git ignores these files, and --no-ignored leaves all such out");
	if (!workspace->git.common)
		return error_advise(err, "name only the other paths, or move yours aside");
	return error_advise(
		err,
		"name only the other paths; or merge by hand, with \"git add -u; paddock "
		"diff %s | git apply --3way\"%s",
		run_short_id(workspace->run->id),
		commits_count_pending(state->changes) > 0 ?
			" or from the branch that --commits brings" :
			"");
}

/* A new one goes with its folder, which --no-ignored may have left out. */
static bool is_passed_over(const struct changes *changes, const struct repository *repository)
{
	const struct change *folder = changes_find(changes, repository->path);

	return !repository->users.common && folder && !folder->is_chosen;
}

static int draft_repository(struct reconciling *state, const struct repository *repository,
			    struct error *err)
{
	scoped_json json_object *branches = commits_pending(&state->changes->ledger,
							    repository->branches);
	scoped_git_stub struct git_stub stub = { 0 };
	struct ledger_entry *draft = &state->changes->ledger.draft;
	struct ledger_repository *record = &draft->own;
	json_object_iter each;

	if (json_object_object_length(branches) == 0 ||
	    is_passed_over(state->changes, repository) ||
	    (draft->merge.to && (!*repository->path || !repository->users.common)))
		return 0;
	if (!repository->users.common && bring_repository(repository, &stub, err) < 0) {
		repositories_leave_out(&state->outcome->skipped, repository->path, err);
		return 0;
	}
	if (*repository->path || !repository->users.common) {
		draft->nested = xgrow(draft->nested, draft->nested_count, sizeof(*record));
		record = &draft->nested[draft->nested_count++];
		*record = (struct ledger_repository){ .path = xstrdup(repository->path) };
	}
	str_replace(&record->common, repository->users.common);
	record->branches = json_object_get(branches);
	if (!repository->users.common)
		return add_git_folder(state, repository->path, stub.path, err);
	json_object_object_foreachC(branches, each)
		if (bring_check_branch(repository->users.common, each.key, NULL,
				       json_object_get_string(each.val), err) < 0)
			return -1;
	return bring_objects(repository, branches, &state->added, err);
}

static int draft_commits(struct reconciling *state, struct error *err)
{
	scoped_repositories struct repositories all = { 0 };
	int result = repositories_find(&all, state->changes, err);

	for (size_t i = 0; i < all.count && result == 0; i++)
		result = draft_repository(state, &all.items[i], err);
	if (result == 0)
		return 0;
	error_context(err, "cannot bring the run's commits, so nothing was changed");
	return error_advise(err, "naming a path, even \".\", applies the files alone");
}

/* Returns 1 if there is anything to do. */
static int fill_draft(struct reconciling *state, bool brings_commits, struct error *err)
{
	struct changes *changes = state->changes;
	const struct ledger_entry *draft = &changes->ledger.draft;
	const struct strv *conflicts = &state->outcome->conflicts;

	for (size_t i = 0; i < changes->count; i++)
		if (changes->items[i].is_chosen && changes->items[i].is_pending &&
		    take(state, &changes->items[i], err) < 0)
			return -1;
	if (brings_commits && conflicts->count == 0 && draft_commits(state, err) < 0)
		return -1;
	if (conflicts->count > 0)
		return refuse(state, err);
	if (draft->step_count == 0 && draft->nested_count == 0 && !draft->own.branches &&
	    !draft->merge.to)
		return 0;
	return ledger_commit(&changes->ledger, err) < 0 ? -1 : 1;
}

int reconcile(struct changes *changes, bool brings_commits, struct outcome *outcome,
	      struct error *err)
{
	scoped_json json_object *folders = json_object_new_object();
	struct reconciling state = { changes, outcome, .folders = folders };
	int result = ledger_begin_draft(&changes->ledger, err);

	if (result == 0)
		result = fill_draft(&state, brings_commits, err);
	for (size_t i = state.added.count; result < 0 && i-- > 0;)
		remove(state.added.items[i]);
	if (result <= 0)
		ledger_drop_draft(&changes->ledger);
	strv_free(&state.added);
	return result;
}
