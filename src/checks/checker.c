#include "paddock/checks/checker.h"

#include "paddock/base/fd.h"
#include "paddock/base/list.h"
#include "script.h"

/* A client that waits for a check. */
struct asker {
	struct checker *checker;
	struct peer peer;
	bool takes_last; /* if that still holds */
	struct asker *next;
};

enum stage { IDLE, LOOKING, RUNNING, LOOKING_AGAIN };

struct checker {
	const struct part_context *with;
	struct checker_needs needs;
	enum stage stage;
	struct timer next;
	struct asker *askers; /* oldest first */
	struct asker *served; /* by the check in hand; or NULL */
	struct script script;
	struct check_record record;
	bool is_due;	   /* unasked */
	bool follows_turn; /* so a failure may go back to the agent */
	bool is_retry;	   /* the check in hand is of that kind */
	bool was_at_rest;  /* the agent, as it began */
	bool is_second;	   /* the first has ended with other files than it began on */
	bool awaits_mend;  /* the agent's turn began with a failure */
	int64_t turns, retries;
};

static void close_asker(struct asker *asker, json_object *last_word)
{
	struct checker *checker = asker->checker;

	if (last_word)
		peer_send_last(&asker->peer, last_word);
	peer_close(&asker->peer);
	list_remove(&checker->askers, asker);
	checker->served = checker->served == asker ? NULL : checker->served;
	free(asker);
}

/* With a `failure` it has had no outcome. */
static void end_check(struct checker *checker, const struct error *failure)
{
	json_object *last = failure ? message_error(failure) : message_new(MSG_EXITED);

	fields_write(check_record_fields, &checker->record, last);
	if (failure && !checker->served && checker->with->ordered_end == END_EXIT)
		part_notice(checker->with, "its check has not run: %s", failure->text);
	if (checker->served)
		close_asker(checker->served, TAKE(last));
	json_object_put(last);
	script_close(&checker->script);
	check_record_free(&checker->record);
	checker->record = (struct check_record){ 0 };
	checker->stage = IDLE;
	surveyor_show_checking(checker->needs.surveyor, false);
	if (checker->is_retry && !checker->follows_turn)
		conversation_hold(checker->needs.conversation, HOLD_NONE);
	timer_start(&checker->next, 0);
}

static bool has_rested(const struct checker *checker)
{
	return checker->was_at_rest && conversation_is_at_rest(checker->needs.conversation) &&
	       checker->turns == checker->with->run->status.agent.turns;
}

static int run_check(struct checker *checker, struct error *err);

/* A check holds only for the files that it began on, and one with a formatter changes them once. */
static void on_looked_again(void *context, const char *refusal)
{
	struct checker *checker = context;
	struct error err;

	if (!refusal && surveyor_last_check(checker->needs.surveyor) == CHECK_STALE &&
	    has_rested(checker) && !checker->is_second) {
		checker->is_second = true;
		if (checker->served)
			peer_send(&checker->served->peer,
				  message_notice(
					  "files have changed meanwhile, so it runs once more"));
		if (run_check(checker, &err) < 0)
			end_check(checker, &err);
		return;
	}
	if (checker->is_retry && checker->record.exit_code != 0 && has_rested(checker)) {
		scoped_free char *prompt = check_record_prompt(
			&checker->record, checker->with->run->plan.tasking.check);

		checker->retries++;
		checker->awaits_mend = true;
		conversation_say(checker->needs.conversation, prompt);
	}
	end_check(checker, NULL);
}

static void on_ran(void *context)
{
	struct checker *checker = context;
	const struct part_context *with = checker->with;
	struct error err;

	if (script_finish(&checker->script, with, &checker->record, &err) < 0 ||
	    task_file_write(with->dir, TASK_CHECK, check_record_fields, &checker->record, &err) <
		    0) {
		end_check(checker, &err);
		return;
	}
	checker->stage = LOOKING_AGAIN;
	surveyor_refresh(checker->needs.surveyor, on_looked_again, checker);
}

static void on_heard(void *context, const struct message *message)
{
	const struct checker *checker = context;

	if (checker->served && message->type == MSG_NOTICE)
		peer_send(&checker->served->peer, json_object_get(message->body));
	else if (checker->served && message->type == MSG_REQUEST)
		peer_send(&checker->served->peer,
			  message_notice(
				  "the check waits for a request; see \"paddock requests\""));
}

static int run_check(struct checker *checker, struct error *err)
{
	static const struct remote_handlers handlers = { .heard = on_heard, .done = on_ran };
	const struct run *run = checker->with->run;
	scoped_fd int theirs = -1;
	int ours = -1;

	if (checker->served) {
		if (fd_pipe(&theirs, &ours, err) < 0)
			return -1;
		fd_set_nonblocking(ours);
		peer_send_fds(&checker->served->peer, message_new(MSG_STARTED), &theirs, 1);
	}
	str_copy(checker->record.fingerprint, FINGERPRINT_SIZE, run->status.standing.fingerprint);
	checker->stage = RUNNING;
	surveyor_show_checking(checker->needs.surveyor, true);
	return script_start(&checker->script, checker->with, checker->needs.jobs,
			    run->plan.tasking.check, ours, &handlers, checker, err);
}

static void on_looked(void *context, const char *refusal)
{
	struct checker *checker = context;
	enum check_state last = refusal ? CHECK_STALE :
					  surveyor_last_check(checker->needs.surveyor);
	bool holds = last == CHECK_PASSED || last == CHECK_FAILED;
	struct error err;

	if (checker->served ? checker->served->takes_last && holds : last != CHECK_STALE)
		end_check(checker, task_file_read(checker->with->dir, TASK_CHECK,
						  check_record_fields, &checker->record, &err) < 0 ?
					   &err :
					   NULL);
	else if (run_check(checker, &err) < 0)
		end_check(checker, &err);
}

static void begin_next(void *context)
{
	struct checker *checker = context;

	if (checker->stage != IDLE || (!checker->is_due && !checker->askers))
		return;
	checker->served = checker->is_due ? NULL : checker->askers;
	checker->is_retry = checker->follows_turn;
	checker->is_due = checker->follows_turn = checker->is_second = false;
	checker->was_at_rest = conversation_is_at_rest(checker->needs.conversation);
	checker->turns = checker->with->run->status.agent.turns;
	checker->stage = LOOKING;
	surveyor_refresh(checker->needs.surveyor, on_looked, checker);
}

static void abandon(struct checker *checker, const char *reason)
{
	struct error err;

	error_set(&err, "%s", reason);
	surveyor_forget(checker->needs.surveyor, checker);
	end_check(checker, &err);
}

static void on_asker_gone(void *context)
{
	struct asker *asker = context;

	if (asker == asker->checker->served)
		abandon(asker->checker, "it was stopped");
	else
		close_asker(asker, NULL);
}

static void on_asker_spoke(void *asker, struct message *message)
{
	(void)message;
	on_asker_gone(asker);
}

void checker_take(struct checker *checker, int socket, json_object *order)
{
	static const struct peer_handlers handlers = { on_asker_spoke, on_asker_gone };
	struct asker *asker = NEW(struct asker, checker,
				  .takes_last = json_get_bool(order, "takesLast"));
	struct error err;

	list_append(&checker->askers, asker);
	peer_open(&asker->peer, checker->with->loop, socket, &handlers, asker);
	if (!checker->with->run->plan.tasking.check) {
		error_set(&err, "the run has no check");
		close_asker(asker, message_error(&err));
		return;
	}
	peer_send(&asker->peer, message_new(MSG_OK));
	if (checker->stage == RUNNING)
		peer_send(&asker->peer, message_notice("waiting for the check that is under way"));
	timer_start(&checker->next, 0);
}

static bool checks_unasked(const struct checker *checker)
{
	const struct plan *plan = &checker->with->run->plan;

	return plan->tasking.check && plan->workspace && checker->with->ordered_end == END_EXIT &&
	       !checker->with->has_command_ended;
}

void checker_catch_up(struct checker *checker)
{
	if (!checks_unasked(checker) || !plan_runs_agent(&checker->with->run->plan) ||
	    !conversation_is_at_rest(checker->needs.conversation))
		return;
	checker->is_due = true;
	timer_start(&checker->next, 0);
}

static void on_turn_ended(void *context)
{
	struct checker *checker = context;
	const struct plan *plan = &checker->with->run->plan;

	if (!checks_unasked(checker))
		return;
	checker->retries = checker->awaits_mend ? checker->retries : 0;
	checker->awaits_mend = false;
	checker->is_due = true;
	checker->follows_turn = plan->pty && checker->retries < plan->tasking.retries;
	if (checker->follows_turn)
		conversation_hold(checker->needs.conversation, HOLD_FOR_CHECK);
	timer_start(&checker->next, 0);
}

struct checker *checker_open(const struct part_context *with, struct checker_needs needs)
{
	struct checker *checker = NEW(struct checker, with, .needs = needs);

	timer_init(&checker->next, with->loop, begin_next, checker);
	conversation_listen(needs.conversation, on_turn_ended, checker);
	return checker;
}

/* A client that is left without a word has the check done on the ended run. */
static void end(void *part)
{
	struct checker *checker = part;

	timer_stop(&checker->next);
	surveyor_forget(checker->needs.surveyor, checker);
	surveyor_show_checking(checker->needs.surveyor, false);
	script_close(&checker->script);
	while (checker->askers)
		close_asker(checker->askers, NULL);
}

static void close_part(void *part)
{
	struct checker *checker = part;

	timer_stop(&checker->next);
	check_record_free(&checker->record);
	free(checker);
}

const struct part_type checker_part = { .end = end, .close = close_part };
