#include "paddock/checkpoint/checkpointer.h"

#include <poll.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include "paddock/base/fd.h"
#include "paddock/base/list.h"
#include "paddock/checkpoint/disarm.h"
#include "paddock/checkpoint/rewind.h"
#include "paddock/checkpoint/take.h"
#include "paddock/files/owners.h"
#include "paddock/inbox/inbox.h"
#include "paddock/sandbox/sandbox.h"

#define LABEL_MAX_BYTES 200
#define UNKEPT_TOLD_MAX 20
#define RUN_ENDED_TEXT "the run has ended"

enum task_stage { TASK_QUEUED, TASK_UNDER_WAY, TASK_ASKING, TASK_AWAITS_MOUNTS, TASK_AWAITS_CALL };

/* A scan or an alteration that somebody wants. */
struct task {
	struct checkpointer *checkpointer;
	enum task_stage stage;
	struct checkpoint wanted; /* it has no label if only the run's acting is to be noted */
	go_on_fn *go_on;
	void *owner;
	struct ticket ticket; /* by which a person is asked to let its call go on without one */
	bool is_waived;
	const struct alteration *alteration; /* or NULL */
	json_object *order;
	int client;
	struct task *next;
};

struct follower {
	struct checkpointer *checkpointer;
	struct watch process;
	struct follower *next;
};

struct checkpointer {
	const struct part_context *with;
	const struct checkpointer_handlers *handlers;
	void *context;
	struct task *tasks; /* oldest first */
	struct follower *followers;
	struct chore chore;
	struct timer start, regular;
	bool is_acting;	       /* as the store has it */
	bool will_act;	       /* as the chore that is under way has it */
	bool acted_unrecorded; /* a call has gone on without its checkpoint */
	bool holds_run, has_last;
	struct strv unkept; /* that the user has been told of */
	char *note;	    /* for the agent */
	enum { OFF, RUNNING, STOPPED, FINISHING, FINISHED } phase;
};

static struct task *add_task(struct checkpointer *checkpointer, go_on_fn *go_on, void *owner)
{
	struct task *task = NEW(struct task, checkpointer, .go_on = go_on, .owner = owner,
				.client = -1);

	task->wanted.journal_bytes = checkpointer->with->journal->last_line;
	list_append(&checkpointer->tasks, task);
	timer_start(&checkpointer->start, 0);
	return task;
}

static void end_task(struct task *task, const char *refusal)
{
	go_on_fn *go_on = task->go_on;
	void *owner = task->owner;

	list_remove(&task->checkpointer->tasks, task);
	checkpoint_free(&task->wanted);
	ticket_free(&task->ticket);
	json_object_put(task->order);
	fd_close(&task->client);
	free(task);
	if (go_on)
		go_on(owner, refusal);
}

static struct task *find_task(const struct checkpointer *checkpointer, enum task_stage stage)
{
	struct task *task = checkpointer->tasks;

	while (task && task->stage != stage)
		task = task->next;
	return task;
}

static void end_tasks(struct checkpointer *checkpointer, enum task_stage stage, const char *refusal)
{
	for (struct task *task; (task = find_task(checkpointer, stage));)
		end_task(task, refusal);
}

static bool is_acting(const struct checkpointer *checkpointer)
{
	return (checkpointer->followers && checkpointer->with->run->status.state != RUN_PAUSED) ||
	       checkpointer->handlers->is_acting(checkpointer->context);
}

static void on_waived(void *context)
{
	struct task *task = context;

	task->is_waived = true;
	task->stage = TASK_QUEUED;
	timer_start(&task->checkpointer->start, 0);
}

static void on_refused(void *context, const char *reason)
{
	struct task *task = context;

	if (task->stage == TASK_QUEUED) { /* to be tried again */
		ticket_free(&task->ticket);
		return;
	}

	scoped_free char *text =
		xasprintf("no checkpoint could be taken first (%s), and %s",
			  json_get_string(task->ticket.request.input, "problem", ""), reason);

	end_task(task, text);
}

static void ask(struct task *task, const char *problem)
{
	static const struct ticket_handlers handlers = { .allowed = on_waived,
							 .denied = on_refused };
	struct request *request = &task->ticket.request;

	task->stage = TASK_ASKING;
	task->ticket = (struct ticket){ { .kind = KIND_CHECKPOINT }, &handlers, .owner = task };
	request->tool_name = xstrdup("no checkpoint");
	request->input = json_object_new_object();
	json_set_string(request->input, "before", task->wanted.label);
	json_set_string(request->input, "problem", problem);
	strv_push(&request->flags, "what this changes may be lost for good");
	inbox_submit(task->checkpointer->with->inbox, &task->ticket);
}

void report_disarmed(const struct part_context *with, const struct strv *lines)
{
	if (lines->count == 0)
		return;
	journal_note(with->journal, event_disarm(lines));
	if (!with->has_command_ended)
		part_notice(with,
			    "switched off what git would execute in a new repository (%s%s); "
			    "\"paddock arm %s\" lists it",
			    lines->items[0], lines->count > 1 ? ", and more" : "",
			    run_short_id(with->run->id));
}

void checkpointer_take_findings(const struct checkpointer *checkpointer, json_object *findings)
{
	scoped_inspection struct inspection found = { 0 };

	inspection_from_json(&found, findings);
	report_disarmed(checkpointer->with, &found.disarmed);
	if (!checkpointer->with->has_command_ended)
		checkpointer->handlers->inspected(checkpointer->context, &found);
}

static void pass_findings_on(struct checkpointer *checkpointer, const struct message *result)
{
	const char *unkept = json_get_string(result->body, "unkept", NULL);
	scoped_json json_object *packed = chore_attachment(result, IGNORED);

	if (unkept) {
		strv_push(&checkpointer->unkept, unkept);
		part_notice(checkpointer->with,
			    "%s is too large for a checkpoint or cannot be read, so it "
			    "cannot be rewound",
			    unkept);
	}
	checkpointer_take_findings(checkpointer, packed);
}

static void on_taken(void *context, struct message *result, const struct error *err)
{
	struct checkpointer *checkpointer = context;
	bool is_told = false;

	if (result) {
		checkpointer->with->run->status.checkpoints = json_get_int(result->body, "count",
									   0);
		checkpointer->is_acting = checkpointer->will_act;
		checkpointer->acted_unrecorded = false;
		pass_findings_on(checkpointer, result);
	}
	for (struct task *task; (task = find_task(checkpointer, TASK_UNDER_WAY));) {
		if (!result && task->wanted.call && task->go_on && !task->is_waived) {
			ask(task, err->text);
			continue;
		}
		if (!result && !is_told && !task->is_waived)
			part_notice(checkpointer->with, "a checkpoint has failed: %s", err->text);
		is_told = true;
		checkpointer->acted_unrecorded |= !result && checkpointer->will_act;
		if (checkpointer->with->is_mounting && checkpointer->phase == RUNNING)
			task->stage = TASK_AWAITS_MOUNTS;
		else
			end_task(task, NULL);
	}
	timer_start(&checkpointer->start, 0);
	if (result)
		checkpointer_update(checkpointer, NULL, NULL);
	part_report_soon(checkpointer->with);
	part_done(checkpointer->with);
}

static int take(const void *subject, struct message *result, struct error *err)
{
	const struct checkpointer *checkpointer = subject;
	struct taking taking = { .is_acting = checkpointer->will_act,
				 .has_acted = checkpointer->acted_unrecorded };

	list_each(task, checkpointer->tasks)
		if (task->stage == TASK_UNDER_WAY && task->wanted.label)
			checkpoints_add(&taking.wanted, task->wanted);
	node_override_modes();
	if (checkpoints_take(checkpointer->with->run, checkpointer->with->dir, &taking, err) < 0)
		return -1;
	json_set_int(result->body, "count", taking.count);
	for (size_t i = 0; i < taking.unkept.count && checkpointer->unkept.count < UNKEPT_TOLD_MAX;
	     i++)
		if (!strv_contains(&checkpointer->unkept, taking.unkept.items[i]))
			json_set_string(result->body, "unkept", taking.unkept.items[i]);
	return chore_attach(result, inspection_to_json(&taking.found), err);
}

static int rewind_now(const struct part_context *with, json_object *asked, json_object *result,
		      struct error *err)
{
	struct rewind_order order = rewind_order_from_json(asked);
	struct rewind_result outcome = { 0 };
	int status = rewind_run(with->run, with->dir, with->sandbox->handles[HANDLE_ROOT], &order,
				&outcome, err);

	json_merge(result, rewind_result_to_json(&outcome));
	return status;
}

static char *note_rewind(void *owner, json_object *asked, json_object *result)
{
	struct checkpointer *checkpointer = owner;
	struct rewind_order order = rewind_order_from_json(asked);
	scoped_rewind_result struct rewind_result outcome = { 0 };

	rewind_result_from_json(&outcome, result);

	scoped_free char *sentence = rewind_describe(&order, &outcome);
	strv_free(&order.paths);
	if (!outcome.checkpoint && !outcome.finished_earlier &&
	    !rewind_result_has_changes(&outcome))
		return NULL;
	journal_note(checkpointer->with->journal,
		     event_alteration("rewind", outcome.checkpoint, sentence));

	scoped_free char *earlier = TAKE(checkpointer->note);
	return rewind_tell_agent(&order, &outcome, earlier != NULL);
}

static int alter_now(const void *subject, struct message *result, struct error *err)
{
	const struct checkpointer *checkpointer = subject;
	const struct part_context *with = checkpointer->with;
	const struct task *task = find_task(checkpointer, TASK_UNDER_WAY);
	json_object *outcome = json_object_new_object();
	scoped_owners pid_t helper = owners_begin();

	node_override_modes();

	bool has_failed = task->alteration->work(with, task->order, outcome, err) < 0;
	json_set_string(result->body, "problem", has_failed ? err->text : NULL);
	json_set_bool(result->body, "isHalfDone",
		      has_failed && rewind_is_interrupted(with->run, with->dir));
	return chore_attach(result, outcome, err);
}

static void note_alteration(struct checkpointer *checkpointer, const struct task *task,
			    json_object *outcome)
{
	struct run_status *status = &checkpointer->with->run->status;
	scoped_free char *note = task->alteration->done(task->owner, task->order, outcome);
	scoped_free char *earlier = note ? TAKE(checkpointer->note) : NULL;

	status->checkpoints = MAX(status->checkpoints, json_get_int(outcome, "checkpoint", 0) + 1);
	if (note)
		checkpointer->note = xasprintf("%.4000s%s%s", earlier ? earlier : "",
					       earlier ? " " : "", note);
}

static void on_altered(void *context, struct message *result, const struct error *err)
{
	struct checkpointer *checkpointer = context;
	struct task *task = find_task(checkpointer, TASK_UNDER_WAY);
	scoped_json json_object *stored = result ? chore_attachment(result, IGNORED) : NULL;
	bool is_half_done = !result || json_get_bool(result->body, "isHalfDone");

	if (result && !json_get_string(result->body, "problem", NULL))
		note_alteration(checkpointer, task, stored);
	if (is_half_done) {
		part_notice(checkpointer->with,
			    "a %s was interrupted, so the run stays paused: \"paddock rewind %s\" "
			    "finishes it",
			    task->alteration->work == rewind_now ? "rewind" : "change to its files",
			    run_short_id(checkpointer->with->run->id));
	} else if (checkpointer->holds_run) {
		checkpointer->holds_run = false;
		checkpointer->handlers->rewound(checkpointer->context);
		part_pause(checkpointer->with, false);
	}
	if (result)
		message_send(task->client, json_object_get(result->body), result->fds,
			     result->fd_count, IGNORED);
	else
		message_post(task->client, message_error(err));
	end_task(task, NULL);
	timer_start(&checkpointer->start, 0);
	part_report_soon(checkpointer->with);
	part_done(checkpointer->with);
}

static void start_chore(struct checkpointer *checkpointer, chore_work_fn *work, chore_done_fn *done)
{
	const struct part_context *with = checkpointer->with;
	int root = with->sandbox->handles[HANDLE_ROOT];
	struct chore_order order = { work, checkpointer, { with->dir, root } };
	struct error err;

	if (chore_start(&checkpointer->chore, with->loop, order, done, checkpointer, &err) < 0)
		done(checkpointer, NULL, &err);
}

/* All the scans that wait, up to the next alteration, are one. */
static void start_next(void *context)
{
	struct checkpointer *checkpointer = context;
	struct task *task = find_task(checkpointer, TASK_QUEUED);

	if (!task || chore_is_running(&checkpointer->chore))
		return;
	if (task->alteration) {
		task->stage = TASK_UNDER_WAY;
		checkpointer->holds_run |= checkpointer->with->run->status.state == RUN_RUNNING;
		part_pause(checkpointer->with, true);
		start_chore(checkpointer, alter_now, on_altered);
		return;
	}
	checkpointer->will_act = is_acting(checkpointer);
	for (; task && !task->alteration; task = task->next) {
		checkpointer->will_act |= task->stage == TASK_QUEUED && task->wanted.call;
		task->stage = task->stage == TASK_QUEUED ? TASK_UNDER_WAY : task->stage;
	}
	start_chore(checkpointer, take, on_taken);
}

bool checkpointer_has_last(const struct checkpointer *checkpointer)
{
	return checkpointer->has_last;
}

bool checkpointer_is_on(const struct checkpointer *checkpointer)
{
	return checkpointer->phase != OFF;
}

static bool is_running(const struct checkpointer *checkpointer)
{
	return checkpointer->phase == RUNNING;
}

static void add_checkpoint(struct checkpointer *checkpointer, enum cause cause, const char *label,
			   const char *call, go_on_fn *go_on, void *owner)
{
	struct task *task = add_task(checkpointer, go_on, owner);

	task->wanted.cause = cause;
	task->wanted.label = part_first_line(checkpointer->with, label, LABEL_MAX_BYTES);
	str_replace(&task->wanted.call, call);
}

void checkpointer_before(struct checkpointer *checkpointer, const struct request *request,
			 go_on_fn *go_on, void *owner)
{
	scoped_free char *label = is_running(checkpointer) ? request_summary(request) : NULL;

	if (label)
		add_checkpoint(checkpointer,
			       request->kind == KIND_EXEC ? CAUSE_DESTRUCTIVE : CAUSE_TOOL, label,
			       request->id, go_on, owner);
	else
		go_on(owner, checkpointer->phase == OFF ? NULL : RUN_ENDED_TEXT);
}

void checkpointer_after_turn(struct checkpointer *checkpointer, go_on_fn *go_on, void *owner)
{
	if (is_running(checkpointer))
		add_checkpoint(checkpointer, CAUSE_TURN, "a turn has ended", NULL, go_on, owner);
	else if (go_on)
		go_on(owner, NULL);
}

/* Of a command whose calls nobody reports, nothing is known. */
static bool is_in_call(const struct checkpointer *checkpointer)
{
	const struct run *run = checkpointer->with->run;

	return (run->plan.key || run->status.hook == HOOK_REPORTED) && is_acting(checkpointer);
}

void checkpointer_catch_up(struct checkpointer *checkpointer, go_on_fn *go_on, void *owner)
{
	if (is_running(checkpointer) && !is_in_call(checkpointer))
		add_checkpoint(checkpointer, CAUSE_TIMER, "files have changed", NULL, go_on, owner);
	else
		go_on(owner, NULL);
}

/* One whose client has given up is dropped. */
static void release_alterations(void *part)
{
	struct checkpointer *checkpointer = part;

	for (struct task *task;
	     (task = find_task(checkpointer, TASK_AWAITS_CALL)) && !is_in_call(checkpointer);) {
		task->stage = TASK_QUEUED;
		if (poll(&(struct pollfd){ .fd = task->client, .events = POLLRDHUP }, 1, 0) != 0)
			end_task(task, NULL);
		timer_start(&checkpointer->start, 0);
	}
}

/* Only in live mode does anybody else write to the run's files. */
void checkpointer_update(struct checkpointer *checkpointer, go_on_fn *go_on, void *owner)
{
	release_alterations(checkpointer);

	bool was_acting = checkpointer->is_acting || checkpointer->acted_unrecorded;
	bool is_noted_acting = find_task(checkpointer, TASK_UNDER_WAY) ? checkpointer->will_act :
									 was_acting;
	bool is_due = is_running(checkpointer) && checkpointer->with->run->plan.mode == MODE_LIVE &&
		      is_acting(checkpointer) != is_noted_acting;

	if (is_due && (go_on || !find_task(checkpointer, TASK_QUEUED)))
		add_task(checkpointer, go_on, owner);
	else if (go_on)
		go_on(owner, NULL);
}

static void on_regular(void *context)
{
	struct checkpointer *checkpointer = context;

	if (!checkpointer->tasks)
		add_checkpoint(checkpointer, CAUSE_TIMER, "files have changed", NULL, NULL, NULL);
	timer_start(&checkpointer->regular, plan_checkpoint_ms(&checkpointer->with->run->plan));
}

static void stop_following(void *context)
{
	struct follower *follower = context;
	struct checkpointer *checkpointer = follower->checkpointer;

	list_remove(&checkpointer->followers, follower);
	watch_close(&follower->process);
	free(follower);
	checkpointer_update(checkpointer, NULL, NULL);
}

void checkpointer_follow(struct checkpointer *checkpointer, pid_t pid)
{
	int process = is_running(checkpointer) ? pidfd_open(pid, 0) : -1;

	if (process < 0)
		return;

	struct follower *follower = NEW(struct follower, checkpointer,
					.next = checkpointer->followers);

	checkpointer->followers = follower;
	watch_input(&follower->process, checkpointer->with->loop, process, stop_following,
		    follower);
}

void checkpointer_forget(struct checkpointer *checkpointer, const void *owner)
{
	list_each_safe(task, checkpointer->tasks) {
		if (!task->go_on || task->owner != owner)
			continue;
		task->go_on = NULL;
		if (task->stage == TASK_ASKING)
			inbox_withdraw(checkpointer->with->inbox, &task->ticket);
	}
}

void checkpointer_retry(struct checkpointer *checkpointer)
{
	for (struct task *task; (task = find_task(checkpointer, TASK_ASKING));) {
		task->stage = TASK_QUEUED;
		inbox_withdraw(checkpointer->with->inbox, &task->ticket);
		timer_start(&checkpointer->start, 0);
	}
}

void checkpointer_alter(struct checkpointer *checkpointer, int socket, json_object *order,
			const struct alteration *alteration, void *owner)
{
	static const struct alteration rewind = { .work = rewind_now, .done = note_rewind };

	if (!is_running(checkpointer)) {
		close(socket);
		return;
	}

	struct task *task = add_task(checkpointer, NULL, alteration ? owner : checkpointer);
	task->alteration = alteration ? alteration : &rewind;
	task->order = json_object_get(order);
	task->client = socket;
	if (task->alteration->awaits_call && is_in_call(checkpointer)) {
		task->stage = TASK_AWAITS_CALL;
		message_post(socket, message_notice("it waits for the run's tool call to end"));
	}
}

bool checkpointer_is_rewinding(const struct checkpointer *checkpointer)
{
	const struct task *task = find_task(checkpointer, TASK_UNDER_WAY);

	return task && task->alteration;
}

char *checkpointer_take_note(struct checkpointer *checkpointer)
{
	return TAKE(checkpointer->note);
}

/* A chore that is under way is left to end. A client whose rewind has not begun does it itself. */
static void end(void *part)
{
	struct checkpointer *checkpointer = part;

	if (!is_running(checkpointer))
		return;
	checkpointer->phase = STOPPED;
	timer_stop(&checkpointer->regular);
	while (checkpointer->followers)
		stop_following(checkpointer->followers);
	for (struct task *task; (task = find_task(checkpointer, TASK_ASKING));)
		inbox_withdraw(checkpointer->with->inbox, &task->ticket);
	end_tasks(checkpointer, TASK_QUEUED, RUN_ENDED_TEXT);
	end_tasks(checkpointer, TASK_AWAITS_MOUNTS, RUN_ENDED_TEXT);
	end_tasks(checkpointer, TASK_AWAITS_CALL, RUN_ENDED_TEXT);
	list_each(task, checkpointer->tasks) {
		go_on_fn *go_on = TAKE(task->go_on);

		if (go_on)
			go_on(task->owner, RUN_ENDED_TEXT);
	}
}

static int take_last(const void *subject, struct message *result, struct error *err)
{
	const struct checkpointer *checkpointer = subject;
	struct run *run = checkpointer->with->run;

	node_override_modes();
	if (checkpoints_end(run, checkpointer->with->dir, checkpointer->acted_unrecorded, err) < 0)
		return -1;
	run_findings_add_json(result->body, run);
	json_set_int(result->body, "count", run->status.checkpoints);
	return 0;
}

static void on_last_taken(void *context, struct message *result, const struct error *err)
{
	struct checkpointer *checkpointer = context;
	struct run *run = checkpointer->with->run;

	checkpointer->phase = FINISHED;
	checkpointer->has_last = result != NULL;
	if (result) {
		run_findings_from_json(run, result->body);
		run->status.checkpoints = json_get_int(result->body, "count", 0);
	} else {
		part_notice(checkpointer->with,
			    "the last checkpoint has failed, so risky changes go unnamed: %s; "
			    "the earlier ones can still be rewound to",
			    err->text);
	}
	part_report_soon(checkpointer->with);
	part_done(checkpointer->with);
}

static bool settle(void *part)
{
	struct checkpointer *checkpointer = part;

	if (checkpointer->phase == STOPPED && !checkpointer->tasks) {
		checkpointer->phase = FINISHING;
		start_chore(checkpointer, take_last, on_last_taken);
	}
	return checkpointer->phase == OFF || checkpointer->phase == FINISHED;
}

struct checkpointer *checkpointer_open(const struct part_context *with, const struct strv *unkept,
				       const struct checkpointer_handlers *handlers, void *context)
{
	struct checkpointer *checkpointer = NEW(struct checkpointer, with, handlers, context,
						.is_acting = !with->run->plan.key);

	strv_extend(&checkpointer->unkept, unkept);
	timer_init(&checkpointer->start, with->loop, start_next, checkpointer);
	timer_init(&checkpointer->regular, with->loop, on_regular, checkpointer);
	return checkpointer;
}

static void start(void *part)
{
	struct checkpointer *checkpointer = part;
	const struct plan *plan = &checkpointer->with->run->plan;

	if (!plan_takes_checkpoints(plan))
		return;
	checkpointer->phase = RUNNING;
	timer_start(&checkpointer->regular, plan_checkpoint_ms(plan));
}

static void go_on_after_mounting(void *part)
{
	struct checkpointer *checkpointer = part;

	if (!checkpointer->with->is_mounting)
		end_tasks(checkpointer, TASK_AWAITS_MOUNTS, NULL);
}

static char *take_note(void *checkpointer)
{
	return checkpointer_take_note(checkpointer);
}

static void close_part(void *part)
{
	struct checkpointer *checkpointer = part;

	end(checkpointer);
	chore_cancel(&checkpointer->chore);
	while (checkpointer->tasks)
		end_task(checkpointer->tasks, NULL);
	timer_stop(&checkpointer->start);
	strv_free(&checkpointer->unkept);
	free(checkpointer->note);
	free(checkpointer);
}

const struct part_type checkpointer_part = {
	.start = start,
	.pause = go_on_after_mounting,
	.look = release_alterations,
	.take_note = take_note,
	.end = end,
	.settle = settle,
	.close = close_part,
};
