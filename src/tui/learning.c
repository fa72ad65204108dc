#include "learning.h"

#include "dialogs.h"
#include "paddock/client/history.h"
#include "paddock/client/suggestion.h"
#include "paddock/client/trial.h"
#include "task.h"

#define OFFER_FROM 3
#define RUNS_MAX 20
#define LOOKED_AT_MAX 500

/* A later task takes the place of an earlier one. */
static struct learner {
	struct task counting, suggesting;
	const struct request *request; /* only while a count is being started */
	json_object *blocked;	       /* likewise, for the rule that would allow it */
	char run[RUN_ID_SIZE];
} learner;

static int count_approvals(const struct client *client, const void *context, json_object *result,
			   struct error *err)
{
	const struct request *request = ((const struct learner *)context)->request;
	SCOPED(history_free) struct history history = { 0 };
	scoped_run struct run run = { 0 };

	if (client->ops->load(client, request->run, &run, err) < 0)
		return -1;

	scoped_free char *workspace = run_workspace(&run);
	scoped_free char *summary = request_summary(request);

	history_load(&history, client, request->kind);
	json_set_int(result, "count", history_count_allowed(&history, request, workspace));
	json_set_string(result, "summary", summary);
	return 0;
}

static void on_counted(void *context, json_object *result)
{
	int count = (int)json_get_int(result, "count", 0);

	if (count >= OFFER_FROM)
		frame_say(((struct learner *)context)->counting.frame, ROLE_GOOD,
			  "Allowed %d times now; Y suggests a policy that would not ask: %s", count,
			  json_get_string(result, "summary", ""));
}

void learning_note_approval(struct frame *frame, const struct request *request)
{
	if (request->kind >= RULED_KINDS || request->flags.count > 0)
		return;
	learner.request = request;
	task_start(&learner.counting, frame,
		   (struct task_order){ count_approvals, on_counted, .context = &learner });
	learner.request = NULL;
}

static int read_runs(const struct client *client, const char *id, struct decisions *decisions,
		     struct error *err)
{
	scoped_strv struct strv ids = { 0 };
	scoped_run struct run run = { 0 };

	if (client->ops->load(client, id, &run, err) < 0)
		return -1;
	if (run.plan.machine)
		return error_set(err, "its policy is on %s: \"paddock --on %s policy suggest %s\"",
				 run.plan.machine, run.plan.machine, run_short_id(id));
	if (decisions_add(decisions, client, id, err) < 0)
		return -1;

	scoped_free char *workspace = run_workspace(&run);
	client->ops->list(client, true, &ids);
	for (size_t i = ids.count;
	     i-- > 0 && ids.count - i <= LOOKED_AT_MAX && decisions->run_count < RUNS_MAX;) {
		scoped_run struct run other = { 0 };
		scoped_free char *its =
			client->ops->load(client, ids.items[i], &other, IGNORED) < 0 ||
					run_has_not_started(&other) || other.plan.machine ?
				NULL :
				run_workspace(&other);

		if (its && str_eq(its, workspace) &&
		    decisions_add(decisions, client, other.id, err) < 0)
			return -1;
	}
	return 0;
}

static int suggest(const struct client *client, const void *context, json_object *result,
		   struct error *err)
{
	scoped_decisions struct decisions decisions = { 0 };
	scoped_suggestion struct suggestion suggestion = { 0 };
	scoped_strv struct strv lines = { 0 };
	scoped_strv struct strv runs = { 0 };

	if (read_runs(client, ((const struct learner *)context)->run, &decisions, err) < 0)
		return -1;
	suggestion_make(&suggestion, &decisions);
	if (suggestion.book.count + suggestion.left_out.count == 0)
		return error_set(
			err,
			"Nothing has been asked and allowed in the latest runs of its workspace.");
	suggestion_write(&suggestion, &lines);
	for (size_t i = 0; i < decisions.run_count; i++)
		strv_push(&runs, run_short_id(decisions.runs[i].id));
	json_set_strv(result, "lines", &lines);
	json_set_strv(result, "runs", &runs);
	json_set(result, "changes",
		 trial_run(&decisions, &(struct policy){ .book = suggestion.book }, NULL));
	return 0;
}

static void add_policy(struct sheet *sheet, json_object *result)
{
	scoped_strv struct strv lines = { 0 };

	json_get_strv(result, "lines", &lines);
	strv_each(line, &lines)
		sheet_add(sheet, NULL,
			  str_after(line + strspn(line, " "), "//") ? ROLE_DIM : ROLE_TEXT, "%s",
			  line);
}

static void fill(struct sheet *sheet, json_object *result)
{
	scoped_strv struct strv runs = { 0 };
	json_object *each;

	json_get_strv(result, "runs", &runs);

	scoped_free char *named = strv_join(&runs, " ");
	sheet_add(sheet, NULL, ROLE_TEXT,
		  "Nothing is changed until you put what this prints in "
		  "~/.config/paddock/policy.json:");
	sheet_add(sheet, NULL, ROLE_STRONG, "paddock policy suggest %s", named);
	add_policy(sheet, result);

	sheet_add_heading(sheet, "What they would have changed");
	sheet_add(sheet, NULL, ROLE_STRONG, "paddock policy test FILE %s", named);
	json_each(each, json_get(result, "changes", json_type_array)) {
		scoped_free char *line = trial_describe(each);

		sheet_add(sheet, NULL, ROLE_TEXT, "%s", line);
	}
}

static void show(const struct learner *asked, const char *title, page_fill_fn *page,
		 json_object *result)
{
	const char *problem = json_get_string(result, "problem", NULL);

	if (problem)
		frame_say(asked->suggesting.frame, ROLE_TEXT, "%s", problem);
	else
		page_open_later(asked->suggesting.frame, title, page, result);
}

static void on_suggested(void *context, json_object *result)
{
	show(context, "A policy from your answers", fill, result);
}

void learning_open(struct frame *frame, const char *run)
{
	if (!*run) {
		frame_say(frame, ROLE_TEXT, "Select a run first.");
		return;
	}
	str_copy(learner.run, sizeof(learner.run), run);
	task_start(&learner.suggesting, frame,
		   (struct task_order){ suggest, on_suggested, .context = &learner });
}

static int find_rule(const struct client *client, const void *context, json_object *result,
		     struct error *err)
{
	const struct learner *asked = context;
	scoped_decisions struct decisions decisions = { 0 };
	scoped_suggestion struct suggestion suggestion = { 0 };
	scoped_strv struct strv lines = { 0 };

	if ((client->ops->await_records &&
	     client->ops->await_records(client, asked->run, err) < 0) ||
	    decisions_add(&decisions, client, asked->run, err) < 0)
		return -1;
	if (!suggestion_make_for_blocked(&suggestion, &decisions, asked->blocked))
		return error_set(err, "No rule has a say in that; Enter shows why it was blocked.");
	suggestion_write(&suggestion, &lines);
	json_set_strv(result, "lines", &lines);
	return 0;
}

static void fill_rule(struct sheet *sheet, json_object *result)
{
	sheet_add(sheet, NULL, ROLE_TEXT,
		  "A rule holds for later runs, once you have put it in your policy.");
	add_policy(sheet, result);
}

static void on_rule_found(void *context, json_object *result)
{
	show(context, "What would allow it", fill_rule, result);
}

void learning_open_for_blocked(struct frame *frame, const char *run, json_object *event)
{
	str_copy(learner.run, sizeof(learner.run), run);
	learner.blocked = event;
	task_start(&learner.suggesting, frame,
		   (struct task_order){ find_rule, on_rule_found, .context = &learner });
	learner.blocked = NULL;
}

void learning_settle(void)
{
	task_settle(&learner.counting);
	task_settle(&learner.suggesting);
}
