#include "series.h"

#include "paddock/base/path.h"
#include "paddock/base/units.h"
#include "paddock/files/risk.h"
#include "paddock/git/object.h"

#define COMMITS_MAX 1000
#define SEARCHED_MAX_BYTES (16 * MIB)

struct drafting {
	const struct work *work;
	const struct series_plan *plan;
	struct landing *landing;
	char *tip, *tree;
	bool holds_all; /* from here on */
	struct redactor redactor;
	struct strv held; /* the messages of those that wait for a later commit */
};

static void drafting_free(struct drafting *drafting)
{
	free(drafting->tip);
	free(drafting->tree);
	strv_free(&drafting->held);
	redactor_free(&drafting->redactor);
}

static void note_risk(struct landing *landing, const char *path, const char *risk)
{
	scoped_free char *line = risk ? xasprintf("%s (%s)", path, risk) : NULL;

	if (line)
		strv_push_unique(&landing->risky, line);
}

static bool holds_secret(const struct drafting *drafting, const struct node *file)
{
	scoped_buf struct buf bytes = { 0 };

	if (drafting->work->workspace.run->plan.secrets.count == 0 ||
	    node_read(file, &bytes, SEARCHED_MAX_BYTES) < 0)
		return false;

	scoped_json json_object *text = json_object_new_string(buf_text(&bytes));
	redact_json(&drafting->redactor, text);
	return !str_eq(json_object_get_string(text), buf_text(&bytes));
}

/* A file that a later commit takes away again is still there for the hooks of this one. */
static int note_risks(struct drafting *drafting, const char *tree, struct error *err)
{
	scoped_tree_changes struct tree_changes changes = { 0 };

	if (plumbing_compare(&drafting->work->plumbing, drafting->tree, tree, &changes, err) < 0)
		return -1;
	for (size_t i = 0; i < changes.count; i++) {
		const struct tree_change *each = &changes.items[i];
		const struct change *change = changes_find(&drafting->work->changes, each->path);
		const char *risk = change ? change_risk(change) : NULL;

		if (change && holds_secret(drafting, &change->after))
			risk = "it holds one of the run's secrets";
		if (each->modes[1] == GIT_MODE_SUBMODULE)
			note_risk(drafting->landing, each->path, "submodule");
		else if (git_mode_has_content(each->modes[1]))
			note_risk(drafting->landing, each->path,
				  risk ? risk : risk_of_path(each->path));
	}
	return 0;
}

/* Several that become one keep the first's subject, and the others' messages below it. */
static int add(struct drafting *drafting, const char *tree, const char *other, const char *date,
	       struct error *err)
{
	scoped_free char *message = strv_join(&drafting->held, "\n\n");
	scoped_free char *parent = drafting->tip;

	strv_free(&drafting->held);
	strv_adopt(&drafting->landing->subjects,
		   xstrndup(message, MIN(strcspn(message, "\n"), 500U)));
	drafting->tip = plumbing_commit(&drafting->work->plumbing, tree, WORDS(parent, other),
					message, date, err);
	if (!drafting->tip || (!other && note_risks(drafting, tree, err) < 0))
		return -1;
	str_replace(&drafting->tree, tree);
	return 0;
}

static void hold(struct drafting *drafting, const char *message)
{
	size_t length = strlen(message);

	while (length > 0 && message[length - 1] == '\n')
		length--;

	scoped_json json_object *text = length > 0 ?
						json_object_new_string_len(message, (int)length) :
						json_object_new_string("(no message)");
	redact_json(&drafting->redactor, text);
	strv_push_unique(&drafting->held, json_object_get_string(text));
}

/* The user's ignored settings are in no commit, even if the run has forced them into one. */
static bool has_brought(const struct drafting *drafting, const char *tree)
{
	const struct work *work = drafting->work;
	scoped_tree_changes struct tree_changes changes = { 0 };

	if (work->workspace.brought.count > 0 &&
	    plumbing_compare(&work->plumbing, drafting->tree, tree, &changes, IGNORED) < 0)
		return true;
	for (size_t i = 0; i < changes.count; i++)
		if (path_within_any(changes.items[i].path, &work->workspace.brought))
			return true;
	return false;
}

/* `line` is a commit, its parent if it has one, its date and its message, on lines of their own. */
static int replay(struct drafting *drafting, char *line, struct error *err)
{
	const char *commit = strsep(&line, "\n"), *parent = strsep(&line, "\n"),
		   *date = strsep(&line, "\n");
	scoped_merged struct merged merged = { 0 };

	if (!line)
		return error_set(err, "cannot read the run's commits");
	/* A commit that holds a hunk which is left out must not land even for a moment. */
	if (drafting->holds_all || !*parent) {
		hold(drafting, line);
		return 0;
	}
	if (plumbing_merge(&drafting->work->plumbing, parent, commit, drafting->tip, &merged, err) <
	    0)
		return -1;
	if (merged.conflicts.count == 0 && str_eq(merged.tree, drafting->tree))
		return 0;
	hold(drafting, line);
	drafting->holds_all = has_brought(drafting, merged.tree);
	return merged.conflicts.count > 0 || drafting->holds_all ?
		       0 :
		       add(drafting, merged.tree, NULL, date, err);
}

static int list_commits(const struct drafting *drafting, struct strv *lines, struct error *err)
{
	const struct work *work = drafting->work;
	scoped_buf struct buf synced = { 0 };
	scoped_tool struct tool git = { .input = &synced };
	scoped_buf struct buf output = { 0 };
	scoped_strv struct strv tips = { 0 };

	/* What a sync has brought is not the run's, even if the user has dropped it since. */
	upstream_list_tips(&work->workspace, &tips);
	strv_each(tip, &tips)
		if (git_is_object_id(tip))
			buf_printf(&synced, "^%s\n", tip);
	plumbing_tool(
		&work->plumbing, NULL,
		"log --reverse --topo-order --no-merges --ignore-missing --stdin -z --date=raw "
		"--format=%H%n%P%n%ad%n%B",
		WORDS(work->head, "--not", work->workspace.commit, changes_base(&work->changes),
		      work->target.tip, drafting->plan->landed),
		&git);
	if (tool_run(&git, 0, &output, err) < 0)
		return error_context(err, "cannot read the run's commits");
	tool_split(&output, lines);
	if (lines->count > COMMITS_MAX && !drafting->plan->order->squashes)
		return error_set(err,
				 "the run has made over %d commits; --squash lands them as one",
				 COMMITS_MAX);
	return 0;
}

static int add_rest(struct drafting *drafting, struct error *err)
{
	const struct landing_order *order = drafting->plan->order;
	scoped_free char *first = work_message(drafting->work->workspace.run);
	scoped_free char *drawn = drafting->plan->landed ?
					  xasprintf("Follow-up: %.*s", (int)strcspn(first, "\n"),
						    first) :
					  TAKE(first);
	scoped_strv struct strv held = drafting->held;

	drafting->held = (struct strv){ 0 };
	if (str_eq(drafting->tree, drafting->plan->tree)) {
		if (order->message)
			strv_push(&drafting->landing->notes,
				  "nothing is loose, so the commits keep their own messages; a "
				  "squash would take yours");
		return 0;
	}
	if (order->message || held.count == 0 || (order->squashes && held.count > 1))
		hold(drafting, order->message ? order->message : drawn);
	for (size_t i = 0; i < MIN(held.count, (size_t)COMMITS_MAX) && !order->message; i++)
		hold(drafting, held.items[i]);
	return add(drafting, drafting->plan->tree, NULL, NULL, err);
}

static int list_paths(const struct drafting *drafting, struct error *err)
{
	scoped_tree_changes struct tree_changes changes = { 0 };

	if (plumbing_compare(&drafting->work->plumbing, drafting->plan->onto, drafting->tree,
			     &changes, err) < 0)
		return -1;
	for (size_t i = 0; i < changes.count; i++)
		if ((changes.items[i].modes[0] | changes.items[i].modes[1]) != GIT_MODE_FOLDER)
			strv_push(&drafting->landing->paths, changes.items[i].path);
	return 0;
}

int series_draft(const struct work *work, const struct series_plan *plan, struct landing *landing,
		 struct error *err)
{
	SCOPED(drafting_free)
	struct drafting drafting = { work, plan, landing, xstrdup(plan->onto),
				     .tree = plumbing_tree_of(&work->plumbing, plan->onto, err) };
	scoped_free char *joining = xasprintf("Merge branch '%s'", target_name(&work->target));
	scoped_strv struct strv commits = { 0 };
	struct run secrets = { .plan = work->workspace.run->plan };

	run_learn_secrets(&secrets);
	drafting.redactor = secrets.redactor;
	drafting.holds_all = plan->order->squashes || work->is_partial;
	if (!drafting.tree)
		return -1;
	if (!plan->joined && str_eq(drafting.tree, plan->tree))
		return 0;
	if (plan->joined)
		hold(&drafting, joining);
	if ((plan->joined && add(&drafting, plan->joined_tree, plan->joined, NULL, err) < 0) ||
	    list_commits(&drafting, &commits, err) < 0)
		return -1;
	strv_each(commit, &commits)
		if (replay(&drafting, commit, err) < 0)
			return -1;
	if (add_rest(&drafting, err) < 0 || list_paths(&drafting, err) < 0)
		return -1;
	strv_each(risk, &landing->risky)
		if (plan->order->named_risks && !strv_contains(plan->order->named_risks, risk))
			return error_set(
				err,
				"the run has changed %s meanwhile, so nothing was done; look again",
				risk);
	str_replace(&landing->commit, drafting.tip);
	return 0;
}

/* The tree of the run's files is kept too, since a later merge or push goes on from it. */
int series_send(const struct work *work, const char *onto, const struct landing *landing,
		struct error *err)
{
	const char *base = changes_base(&work->changes);
	scoped_free char *landed = xasprintf("%s/" CHANGES_LANDED, work->workspace.path);
	scoped_free char *snapshot = plumbing_commit(&work->plumbing, work->tree, WORDS(base),
						     "landed", NULL, err);

	if (!snapshot)
		return -1;

	scoped_free char *kept = xasprintf("%s\n^%s\n", snapshot, base);
	scoped_free char *drafts = xasprintf("%s\n^%s\n^%s\n", landing->commit, onto, base);

	mkdir(landed, 0700);
	if (plumbing_send(&work->plumbing, kept, landed, err) < 0)
		return -1;
	return plumbing_send(&work->plumbing, drafts, work->workspace.git.common, err);
}
