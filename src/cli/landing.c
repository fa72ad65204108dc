/* sync, merge and pr: the commands that bring a worktree's work and the user's branch together. */
#include "paddock/client/landing.h"

#include <unistd.h>

#include "operands.h"
#include "paddock/base/editor.h"
#include "print.h"

#define NAMED_MAX 20

static void say_all(const struct strv *notes)
{
	strv_each(note, notes)
		say("%s", note);
}

static void print_as_json(const struct field *fields, const void *result, const struct run *run,
			  int status, const struct error *err)
{
	json_object *object = json_object_new_object();

	json_set_string(object, "id", run->id);
	json_set_bool(object, "ok", status == 0);
	json_set_string(object, "problem", status < 0 ? err->text : NULL);
	fields_write(fields, result, object);
	print_json(object);
}

static int sync_one(struct call *call, const char *word, struct error *err)
{
	scoped_snapshot struct snapshot snapshot = { 0 };
	scoped_sync_result struct sync_result result = { 0 };
	const struct run *run = &snapshot.run;

	if (find_current(call, word, &snapshot, err) < 0 ||
	    task_sync(&call->client, run, detached(NULL), &result, err) < 0)
		return -1;

	scoped_free char *sentence = sync_describe(&result);
	if (call_option(call, "json")) {
		print_as_json(sync_result_fields, &result, run, 0, err);
		return 0;
	}
	print_line("%s%s%s", call->operands.count > 1 ? run->plan.name : "",
		   call->operands.count > 1 ? ": " : "", sentence);
	say_all(&result.notes);
	return 0;
}

const struct command command_sync = {
	.name = "sync",
	.operands = "RUN...",
	.summary = "bring the new commits of your branch into a worktree run",
	.example = "paddock sync form",
	.details = "It waits for a tool call to end. Conflicts stay in the run, and its agent is "
		   "asked to resolve\nthem. \"paddock rewind --undo\" takes a sync back.",
	.options = OPTIONS(OPTION_JSON),
	.needs = "a run",
	.optional = ANY_NUMBER,
	.run_each = sync_one,
};

static void print_some(const char *word, const struct strv *texts)
{
	for (size_t i = 0; i < MIN(texts->count, (size_t)NAMED_MAX); i++)
		print_line("%s %s", word, texts->items[i]);
	if (texts->count > NAMED_MAX)
		print_line("%s and %zu more", word, texts->count - NAMED_MAX);
}

static bool can_ask(const struct call *call)
{
	return isatty(STDIN_FILENO) && isatty(STDERR_FILENO) && !call_option(call, "json");
}

/* Says which files the user's own tools may execute, and has a person who is there agree. */
static int name_risks(const struct call *call, const struct landing *preview, struct error *err)
{
	if (!call_option(call, "json"))
		for (size_t i = 0; i < preview->risky.count; i++)
			say("your own tools may execute %s", preview->risky.items[i]);
	if (preview->risky.count == 0 || !can_ask(call) || call_option(call, "force") ||
	    call_option(call, "dry-run") || is_confirmed("paddock: go on all the same?"))
		return 0;
	return error_set(err, "nothing was changed");
}

static int merge_after_preview(const struct call *call, struct run *run, struct landing *landing,
			       struct error *err)
{
	struct merge_order order = { { call_option(call, "squash"), .is_preview = true,
				       call_option(call, "message") },
				     call_option(call, "force"),
				     call->operands.count > 1 };
	int status = task_merge(&call->client, run, &order, detached(NULL), landing, err);
	char fingerprint[FINGERPRINT_SIZE];

	if (status < 0 && !landing->was_interrupted &&
	    !(order.is_in_row && landing->has_upstream_conflicts))
		return -1;
	if (name_risks(call, landing, err) < 0)
		return -1;
	if (call_option(call, "dry-run"))
		return status;
	str_copy(fingerprint, sizeof(fingerprint), landing->fingerprint);
	order.landing.fingerprint = *fingerprint ? fingerprint : NULL;
	order.landing.is_preview = false;

	scoped_strv struct strv named = { 0 };
	strv_extend(&named, &landing->risky);
	order.landing.named_risks = &named;
	landing_free(landing);
	return task_merge(&call->client, run, &order, detached(NULL), landing, err);
}

static int merge_one(struct call *call, const char *word, struct error *err)
{
	scoped_snapshot struct snapshot snapshot = { 0 };
	scoped_landing struct landing landing = { 0 };
	struct run *run = &snapshot.run;

	if (find_current(call, word, &snapshot, err) < 0)
		return -1;

	int status = merge_after_preview(call, run, &landing, err);
	scoped_free char *sentence = landing_describe(&landing);

	if (call_option(call, "json")) {
		print_as_json(landing_fields, &landing, run, status, err);
	} else if (status < 0) {
		say_conflicts(&landing.conflicts, &landing.reasons);
		say_all(&landing.notes);
	} else {
		print_some("commit", &landing.subjects);
		if (call_option(call, "dry-run"))
			print_some("change", &landing.paths);
		say_all(&landing.notes);
		if (landing.has_acted)
			print_undoable(sentence, "merge", run);
		else if (landing.subjects.count == 0)
			print_line("%s", sentence);
	}
	return status < 0 && call->operands.count > 1 ? error_context(err, "%s", run->plan.name) :
							status;
}

static int undo_one(struct call *call, const char *word, struct error *err)
{
	scoped_outcome struct outcome outcome = { 0 };
	scoped_run struct run run = { 0 };

	if (client_find(&call->client, word, &run, err) < 0)
		return -1;

	int status = call->client.ops->apply(&call->client, &run, NULL, &outcome, err);
	struct landing told = { .paths = outcome.paths,
				.conflicts = outcome.conflicts,
				outcome.reasons,
				.has_acted = outcome.has_acted };
	scoped_free char *sentence = outcome_describe(&outcome, true);

	if (call_option(call, "json"))
		print_as_json(landing_fields, &told, &run, status, err);
	else if (status < 0)
		say_conflicts(&outcome.conflicts, &outcome.reasons);
	else
		print_line("%s", sentence);
	return status;
}

static int run_merge(struct call *call, struct error *err)
{
	struct strv *words = &call->operands;

	if (!call_option(call, "undo"))
		return call_for_each(call, merge_one);
	if (call_option(call, "squash") || call_option(call, "message") ||
	    call_option(call, "dry-run"))
		return call_refuse(
			call, err,
			"--undo takes back the whole of a run's last merge, so it takes only runs");
	/* The last that was merged lies on top. */
	for (size_t i = 0; i < words->count / 2; i++) {
		char *word = words->items[i];

		words->items[i] = words->items[words->count - 1 - i];
		words->items[words->count - 1 - i] = word;
	}
	return call_for_each(call, undo_one);
}

const struct command command_merge = {
	.name = "merge",
	.operands = "[OPTIONS] RUN...",
	.summary = "land a worktree run's work on your branch, as commits of yours",
	.example = "paddock merge form",
	.details = "It lands whole or not at all, and your uncommitted work stays. A run with a "
		   "check is synced and\nchecked first, and each of several is synced.",
	.options = OPTIONS(
		{ "squash", 0, NULL, "as one commit" },
		{ "message", 'm', "TEXT", "of that commit, or of the one for what is loose" },
		{ "force", 'f', NULL, "whatever its check says, and even while it works" },
		{ "dry-run", 'n', NULL, "only list the commits and files" },
		{ "undo", 0, NULL, "take back its last merge" }, OPTION_JSON),
	.needs = "a run",
	.optional = ANY_NUMBER,
	.run = run_merge,
};

static int edit_text(struct landing *preview, struct error *err)
{
	scoped_free char *before = landing_join_text(preview);
	scoped_free char *after = editor_edit_text(before, err);

	return after ? landing_split_text(preview, after, err) : -1;
}

static int publish(const struct call *call, const struct run *run, struct landing *landing,
		   struct error *err)
{
	const struct client *client = &call->client;
	struct landing_order order = {
		call_option(call, "squash"),	     .is_preview = true,
		.title = call_option(call, "title"), call_option(call, "body"),
		call_option(call, "branch"),	     call_option(call, "remote"),
		call_option(call, "base"),	     call_option(call, "forge"),
		call_option(call, "draft")
	};
	scoped_landing struct landing preview = { 0 };

	if (task_check_rest(run, call_option(call, "force"), err) < 0)
		return -1;
	if (client->ops->publish(client, run, &order, &preview, err) < 0 ||
	    call_option(call, "dry-run")) {
		*landing = preview;
		preview = (struct landing){ 0 };
		return landing->title ? 0 : -1;
	}
	if (preview.runs_hooks && name_risks(call, &preview, err) < 0)
		return -1;
	if (call_option(call, "edit") ||
	    (can_ask(call) && !preview.url && !order.title && !call_option(call, "no-edit"))) {
		if (edit_text(&preview, err) < 0)
			return -1;
		order.title = preview.title;
		order.body = preview.body;
	}
	order.is_preview = false;
	order.fingerprint = preview.fingerprint;
	order.named_risks = &preview.risky;
	if (client->ops->publish(client, run, &order, landing, err) == 0)
		return 0;
	if (order.title && order.title == preview.title) {
		say("your title was: %s", order.title);
		say("your text was: %s", order.body);
	}
	return -1;
}

static int run_pr(struct call *call, struct error *err)
{
	scoped_snapshot struct snapshot snapshot = { 0 };
	scoped_landing struct landing landing = { 0 };

	if (find_current(call, call->operands.items[0], &snapshot, err) < 0)
		return -1;

	int status = publish(call, &snapshot.run, &landing, err);
	if (call_option(call, "json")) {
		print_as_json(landing_fields, &landing, &snapshot.run, status, err);
		return status;
	}
	say_conflicts(&landing.conflicts, &landing.reasons);
	say_all(&landing.notes);
	if (status < 0)
		return -1;
	print_some("commit", &landing.subjects);
	if (call_option(call, "dry-run")) {
		print_line("It would push %s to %s, for \"%s\" into %s.", landing.branch,
			   landing.remote, landing.title, landing.base);
		return 0;
	}

	scoped_free char *sentence = landing_describe_pull(&landing);
	print_line("%s", sentence);
	return 0;
}

const struct command command_pr = {
	.name = "pr",
	.operands = "[OPTIONS] RUN",
	.summary = "push a worktree run's work, and open or update a pull request by gh or glab",
	.example = "paddock pr --draft form",
	.details = "Its text is drawn from the task. At a terminal, your editor shows that first.",
	.options = OPTIONS(
		{ "title", 0, "TEXT", "its title" }, { "body", 0, "TEXT", "its description" },
		{ "edit", 'e', NULL, "edit those, even of one that is open" },
		{ "no-edit", 0, NULL, "take them as they are" },
		{ "draft", 0, NULL, "open it as a draft" },
		{ "squash", 0, NULL, "push what is new as one commit" },
		{ "branch", 0, "NAME", "to push to (default: paddock/ and the run's name)" },
		{ "remote", 0, "NAME", "to push to (default: that of your branch)" },
		{ "base", 0, "NAME", "the branch to be merged into (default: yours)" },
		{ "forge", 0, "PROGRAM", "gh or glab (default: by the remote's address)" },
		{ "force", 'f', NULL, "even while its agent works" },
		{ "dry-run", 'n', NULL, "only say what would be pushed" }, OPTION_JSON),
	.needs = "a run",
	.run = run_pr,
};
