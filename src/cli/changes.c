/* diff, apply, discard, checkpoints, rewind and arm: the commands on what a run has changed. */
#include "command.h"
#include "operands.h"
#include "paddock/base/clock.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/text.h"
#include "paddock/base/user.h"
#include "paddock/logview/changefacts.h"
#include "print.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define RISKS_NAMED_MAX 10
#define OTHERS_NAMED_MAX 3
#define CHANGES_NAMED_MAX 10

/* Finds the run that the call names, and the files that it chooses. */
static int selection_from_call(struct selection *selection, struct call *call, struct run *run,
			       struct error *err)
{
	if (client_find(&call->client, call->operands.items[0], run, err) < 0)
		return -1;
	selection->skips_ignored = call_option(call, "no-ignored") != NULL;
	for (size_t i = 1; i < call->operands.count; i++) {
		char *path = path_in_run(run, call->operands.items[i], err);

		if (!path)
			return -1;
		strv_adopt(&selection->paths, path);
	}
	return 0;
}

struct listing {
	bool as_json, as_table;
	struct table table;
	int64_t files, added, removed;
	struct strv risky;
	size_t risky_count;
};

/* Git passes over what comes before a patch. */
static void on_commit(void *context, json_object *commit)
{
	const struct listing *listing = context;
	scoped_free char *remarks = commit_remarks(commit);

	if (listing->as_json)
		print_json(json_object_get(commit));
	else
		print_line("%scommit %.12s %s%s", listing->as_table ? "" : "# ",
			   json_get_string(commit, "commit", ""), remarks,
			   json_get_string(commit, "subject", ""));
}

/* Into a pipe it is exact. */
static void print_patch(const struct buf *patch)
{
	scoped_buf struct buf painted = { 0 };

	if (isatty(STDOUT_FILENO)) {
		patch_paint(buf_text(patch), !user_getenv("NO_COLOR"), &painted);
		patch = &painted;
	}
	fwrite(buf_text(patch), 1, patch->length, stdout);
}

static int on_file(void *context, json_object *file, const struct buf *patch)
{
	struct listing *listing = context;
	const char *risk = json_get_string(file, "risk", NULL);

	listing->files++;
	listing->added += json_get_int(file, "added", 0);
	listing->removed += json_get_int(file, "removed", 0);
	if (risk && listing->risky_count++ < RISKS_NAMED_MAX)
		strv_printf(&listing->risky, "%s (%s)", json_get_string(file, "path", ""), risk);
	if (listing->as_json) {
		print_json(json_object_get(file));
	} else if (listing->as_table) {
		scoped_change_words struct change_words words = change_words_of(file);

		table_add(&listing->table, "%c", words.letter);
		table_add_texts(&listing->table, words.path, words.amount, words.remarks);
	} else {
		print_patch(patch);
	}
	return ferror(stdout) ? -1 : 0;
}

static int run_diff(struct call *call, struct error *err)
{
	struct listing listing = { call_option(call, "json"), call_option(call, "stat"),
				   .table.shape = "llrl" };
	const struct diff_handlers handlers = { say_notice, on_commit, on_file,
						!listing.as_json && !listing.as_table &&
							!isatty(STDOUT_FILENO) };
	scoped_selection struct selection selection = { 0 };
	scoped_run struct run run = { 0 };
	struct span span = { .to = CHECKPOINT_NOW, .is_exact = call_option(call, "exact") };
	bool has_span = span.is_exact || call_option(call, "from") || call_option(call, "to");

	if (checkpoint_option(call, "from", &span.from, err) < 0 ||
	    checkpoint_option(call, "to", &span.to, err) < 0 ||
	    selection_from_call(&selection, call, &run, err) < 0)
		return -1;

	int result = call->client.ops->diff(&call->client, &run, has_span ? &span : NULL,
					    &selection, &handlers, &listing, err);
	scoped_free char *risky = strv_join(&listing.risky, ", ");

	table_print(&listing.table, false);
	strv_free(&listing.risky);
	if (result < 0 || listing.as_json)
		return result;
	if (listing.as_table || (listing.files == 0 && isatty(STDOUT_FILENO)))
		print_line("%lld file%s changed, +%lld -%lld", (long long)listing.files,
			   listing.files == 1 ? "" : "s", (long long)listing.added,
			   (long long)listing.removed);
	fflush(stdout);
	if (*risky && !listing.as_table)
		say("your own tools may execute %s%s", risky,
		    listing.risky_count > RISKS_NAMED_MAX ? ", and more that --stat marks" : "");
	return 0;
}

const struct command command_diff = {
	.name = "diff",
	.operands = "RUN [--from N] [--to N] [PATH...]",
	.summary = "show what a run has changed, as a patch that git apply takes",
	.example = "paddock diff form",
	.details = "It has neither what was there before the launch, nor what you changed after "
		   "the run or\n"
		   "between its tool calls. N is a checkpoint.",
	.options = OPTIONS(
		{ "stat", 0, NULL, "only list the files, marking those that you may execute" },
		{ "from", 0, "N", "only what it did after checkpoint N" },
		{ "to", 0, "N", "only what it did before checkpoint N" },
		{ "exact", 0, NULL, "everybody's changes in that time, yours too" },
		{ "no-ignored", 0, NULL, "leave out the files that git ignores" }, OPTION_JSON),
	.needs = "a run",
	.optional = ANY_NUMBER,
	.run = run_diff,
};

static void print_outcome(const struct run *run, const struct outcome *outcome, bool is_done)
{
	json_object *object = json_object_new_object(), *conflicts = json_object_new_array();

	for (size_t i = 0; i < outcome->conflicts.count; i++) {
		json_object *conflict = json_object_new_object();

		json_set_string(conflict, "path", outcome->conflicts.items[i]);
		json_set_string(conflict, "reason", outcome->reasons.items[i]);
		json_object_array_add(conflicts, conflict);
	}
	json_set_string(object, "id", run->id);
	json_set_bool(object, "ok", is_done);
	json_set_strv(object, "paths", &outcome->paths);
	json_set_strv(object, "merged", is_done ? &outcome->merged : &(struct strv){ 0 });
	json_set_strv(object, "branches", &outcome->branches);
	json_set_strv(object, "repositories", &outcome->repositories);
	json_set(object, "conflicts", conflicts);
	json_set_strv(object, "leftOut", &outcome->skipped);
	print_json(object);
}

static int apply(struct call *call, struct error *err)
{
	bool is_undo = call_option(call, "undo") != NULL;
	scoped_selection struct selection selection = { 0 };
	scoped_outcome struct outcome outcome = { 0 };
	scoped_run struct run run = { 0 };

	if (is_undo && (call->operands.count > 1 || call_option(call, "no-ignored")))
		return call_refuse(
			call, err,
			"--undo takes back the whole of the last apply, so it takes only a run");
	selection.skips_files = call_option(call, "commits") != NULL;
	if (selection.skips_files && (is_undo || call->operands.count > 1))
		return call_refuse(call, err,
				   "--commits brings the commits alone, so it takes only a run");
	if (selection_from_call(&selection, call, &run, err) < 0)
		return -1;

	int result = call->client.ops->apply(&call->client, &run, is_undo ? NULL : &selection,
					     &outcome, err);
	scoped_free char *line = outcome_describe(&outcome, is_undo);

	if (call_option(call, "json") && (result == 0 || outcome.conflicts.count > 0)) {
		print_outcome(&run, &outcome, result == 0);
		return result;
	}
	say_conflicts(&outcome.conflicts, &outcome.reasons);
	for (size_t i = 0; result == 0 && i < outcome.skipped.count; i++)
		say("left out: %s", outcome.skipped.items[i]);
	if (result == 0)
		print_line("%s", line);
	return result;
}

const struct command command_apply = {
	.name = "apply",
	.operands = "RUN [--undo] [PATH...]",
	.summary = "bring the changes of a review or worktree run into your workspace",
	.example = "paddock apply last src/form.js",
	.details = "Files that you have changed too are merged; if one cannot be, nothing is "
		   "changed. With no\n"
		   "path, the run's commits also arrive, as the branch paddock/ID.",
	.options = OPTIONS({ "undo", 0, NULL, "take back the last apply" },
			   { "commits", 0, NULL, "bring only its commits, and no files" },
			   { "no-ignored", 0, NULL, "leave out the files that git ignores" },
			   OPTION_JSON),
	.needs = "a run",
	.optional = ANY_NUMBER,
	.run = apply,
};

static int discard_one(struct call *call, const char *word, struct error *err)
{
	scoped_run struct run run = { 0 };

	if (client_find(&call->client, word, &run, err) < 0 ||
	    call->client.ops->discard(&call->client, &run, err) < 0)
		return -1;
	if (call_option(call, "json"))
		print_json(run_to_json(&run));
	return 0;
}

const struct command command_discard = {
	.name = "discard",
	.operands = "RUN...",
	.summary = "throw away the changes of a review or worktree run",
	.example = "paddock discard form",
	.details = "Its journal, output and outbox stay, and what was applied can still be undone.",
	.options = OPTIONS(OPTION_JSON),
	.needs = "a run",
	.optional = ANY_NUMBER,
	.run_each = discard_one,
};

static int list_checkpoints(struct call *call, struct error *err)
{
	scoped_run struct run run = { 0 };
	scoped_checkpoints struct checkpoints all = { 0 };
	struct table table = { .shape = "rllrll" };
	char time[TIME_TEXT_SIZE];

	if (client_find(&call->client, call->operands.items[0], &run, err) < 0 ||
	    call->client.ops->checkpoints(&call->client, &run, &all, err) < 0)
		return -1;
	for (size_t i = 0; call_option(call, "json") && i < all.count; i++)
		print_json(checkpoint_to_json(&all.items[i]));
	if (call_option(call, "json"))
		return 0;
	table_add_words(&table, "N AT CAUSE CHANGED CALL LABEL");
	for (const struct checkpoint *each = all.items; each < all.items + all.count; each++) {
		table_add(&table, "%" PRId64, each->n);
		table_add(&table, "%s", time_format_local(each->at_ms, "%m-%d %T", time));
		table_add(&table, "%s", cause_names[each->cause]);
		table_add(&table, "%" PRId64, each->changed);
		table_add_texts(&table, each->call ? each->call : "-", each->label);
	}
	table_print(&table, true);
	return 0;
}

const struct command command_checkpoints = {
	.name = "checkpoints",
	.operands = "RUN",
	.summary = "list the states of a run's workspace that it can be rewound to",
	.example = "paddock checkpoints form",
	.details = "Each was taken just before the call in its label. CHANGED counts the files "
		   "that differ\nfrom the checkpoint before.",
	.options = OPTIONS(OPTION_JSON),
	.needs = "a run",
	.run = list_checkpoints,
};

static void print_paths(const char *word, const struct strv *paths, size_t most)
{
	for (size_t i = 0; i < MIN(paths->count, most); i++)
		print_line("%s %s", word, paths->items[i]);
	if (paths->count > most)
		print_line("%s and %zu more", word, paths->count - most);
}

static void say_others(const struct strv *others)
{
	scoped_free char *names = strv_join(
		&(struct strv){ others->items, MIN(others->count, (size_t)OTHERS_NAMED_MAX) },
		", ");

	if (others->count > 0)
		say("changes that were not the run's stay, in %s%s; --exact takes those back too",
		    names, others->count > OTHERS_NAMED_MAX ? " and more" : "");
}

static void print_rewound(const struct run *run, const struct rewind_order *order,
			  const struct rewind_result *result)
{
	scoped_free char *sentence = rewind_describe(order, result);
	scoped_free char *here = fs_resolve(".");
	size_t most = order->is_preview ? SIZE_MAX : CHANGES_NAMED_MAX;

	if (plan_keeps_changes(&run->plan) || !here || !path_within(here, run->plan.workspace))
		print_line("In %s%s:",
			   plan_keeps_changes(&run->plan) ? "the run's own copy of " : "",
			   run->plan.workspace);
	print_paths("restore", &result->restored, most);
	print_paths("remove ", &result->removed, most);
	print_paths("reset  ",
		    result->git_files.count > 0 ? &result->git_files : &result->repositories, most);
	for (size_t i = 0; i < result->left_out.count; i++)
		say("left out: %s", result->left_out.items[i]);
	if (!order->is_undo)
		say_others(&result->others);
	if (result->checkpoint && !order->is_undo)
		print_undoable(sentence, "rewind", run);
	else
		print_line("%s", sentence);
}

static int run_rewind(struct call *call, struct error *err)
{
	struct rewind_order order = { .is_exact = call_option(call, "exact"),
				      .is_undo = call_option(call, "undo"),
				      .is_preview = call_option(call, "dry-run") };
	scoped_selection struct selection selection = { 0 };
	scoped_rewind_result struct rewind_result result = { 0 };
	scoped_run struct run run = { 0 };

	if (order.is_undo &&
	    (call->operands.count > 1 || order.is_exact || call_option(call, "to")))
		return call_refuse(
			call, err,
			"--undo takes back the whole of the last rewind, so it takes only a run");
	if (checkpoint_option(call, "to", &order.to, err) < 0 ||
	    selection_from_call(&selection, call, &run, err) < 0)
		return -1;
	order.paths = selection.paths;

	int outcome = call->client.ops->rewind(&call->client, &run, &order, &result, err);
	if (call_option(call, "json") && (outcome == 0 || result.conflicts.count > 0)) {
		json_object *object = rewind_result_to_json(&result);

		json_set_string(object, "id", run.id);
		json_set_bool(object, "ok", outcome == 0);
		print_json(object);
		return outcome;
	}
	say_conflicts(&result.conflicts, &result.reasons);
	if (outcome == 0)
		print_rewound(&run, &order, &result);
	return outcome;
}

const struct command command_rewind = {
	.name = "rewind",
	.operands = "RUN [--to N] [PATH...]",
	.summary = "take back what a run has done to its workspace",
	.example = "paddock rewind form",
	.details = "Files and git's state go back to checkpoint N, by default the launch. What you "
		   "changed\n"
		   "after the run, or between its tool calls, stays; if that cannot be merged, "
		   "nothing is\n"
		   "changed. A live run is held still meanwhile, and its agent is told.",
	.options = OPTIONS({ "to", 0, "N", "only what it did after checkpoint N" },
			   { "exact", 0, NULL, "take back everybody's changes, yours too" },
			   { "undo", 0, NULL, "take back the last rewind" },
			   { "dry-run", 'n', NULL, "only list what would change" }, OPTION_JSON),
	.needs = "a run",
	.optional = ANY_NUMBER,
	.run = run_rewind,
};

struct disarmed_list {
	const struct call *call;
	const char *word;
	size_t count;
};

static void print_disarmed(void *context, json_object *item, const char *line)
{
	struct disarmed_list *list = context;

	list->count++;
	if (call_option(list->call, "json"))
		print_json(json_object_get(item));
	else
		print_line("%s %s", list->word, line);
}

static int run_arm(struct call *call, struct error *err)
{
	const struct client *client = &call->client;
	struct disarmed_list list = { call,
				      .word = call->operands.count > 1 ? "armed" : "disarmed" };
	scoped_selection struct selection selection = { 0 };
	scoped_run struct run run = { 0 };

	if (selection_from_call(&selection, call, &run, err) < 0)
		return -1;
	if (client->ops->arm(client, &run, &selection.paths, print_disarmed, &list, err) < 0)
		return -1;
	if (selection.paths.count > 0 || call_option(call, "json"))
		return 0;
	if (list.count == 0)
		print_line("Nothing of this run's is disarmed.");
	else
		print_line("Read each file, now named NAME.disarmed; then \"paddock arm %s PATH\" "
			   "puts back all that lies at PATH.",
			   run_short_id(run.id));
	return 0;
}

const struct command command_arm = {
	.name = "arm",
	.operands = "RUN [PATH...]",
	.summary = "list, or allow, the hooks and settings that a run left for git to execute",
	.example = "paddock arm last",
	.details = "They are switched off in the repositories that a run makes. With a path, those "
		   "there are\nswitched on again.",
	.options = OPTIONS(OPTION_JSON),
	.needs = "a run",
	.optional = ANY_NUMBER,
	.run = run_arm,
};
