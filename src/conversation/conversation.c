#include "paddock/conversation/conversation.h"

#include "budget.h"
#include "hearing.h"
#include "paddock/base/clock.h"
#include "paddock/base/fd.h"
#include "paddock/base/list.h"
#include "paddock/policy/settings.h"
#include "paddock/store/record.h"
#include "paddock/wire/peer.h"
#include "prompts.h"

/* It looks this often while anything goes on, and for so long afterwards. */
#define TICK_MS 100
#define AFTERMATH_MS 3000

#define START_PATIENCE_MS MINUTE_MS /* for the prompt that it is launched with */
#define BUSY_CPU_PERCENT 10

struct viewer {
	struct conversation *conversation;
	struct peer peer;
	struct viewer *next;
};

struct conversation {
	const struct part_context *with;
	struct conversation_needs needs;
	bool is_active;
	struct timer tick;
	int64_t heard_ms;

	struct hearing hearing;
	struct prompts *prompts;
	struct budget_guard *budget;
	int64_t told_unsent;
	int64_t carried, tools_cpu_us, journalled; /* at the last look for signs of life */
	struct viewer *viewers;
	enum hold hold;
	loop_fn *turn_ended; /* or NULL */
	void *listening;
};

static void wake(struct conversation *conversation)
{
	conversation->heard_ms = clock_awake_ms();
	if (conversation->prompts)
		timer_hasten(&conversation->tick, 0);
}

bool conversation_is_in_view(const struct conversation *conversation)
{
	return conversation->viewers || (!conversation->hearing.is_out_of_focus &&
					 streams_have_person(conversation->needs.streams));
}

/* What is heard of it. */

static void on_line(void *context, const struct transcript_source *source, const char *line,
		    size_t length)
{
	struct conversation *conversation = context;

	conversation->hearing.evidence.alive_ms = clock_awake_ms();
	follower_read(&conversation->hearing.follower, source, line, length);
	wake(conversation);
}

static void activate(struct conversation *conversation);

static void on_hook(void *context, enum moment moment, json_object *body)
{
	struct conversation *conversation = context;

	activate(conversation);
	agent_session_catch_up(conversation->needs.agent);
	hearing_take_hook(&conversation->hearing, moment, body);
	wake(conversation);
}

static bool holds_call(void *context)
{
	struct conversation *conversation = context;

	return budget_holds(conversation->budget);
}

/* During a call, the request may be a tool's. */
void conversation_take_status(struct conversation *conversation, json_object *report)
{
	if (hooks_have_call(conversation->needs.hooks))
		return;
	hearing_take_status(&conversation->hearing, report);
	wake(conversation);
}

static void on_screen(void *context, json_object *told)
{
	struct conversation *conversation = context;
	struct screen_reading reading = { 0 };

	fields_read(screen_reading_fields, &reading, told);
	evidence_see(&conversation->hearing.evidence, &reading, clock_awake_ms());
	conversation->heard_ms = clock_awake_ms();
	timer_hasten(&conversation->tick, TICK_MS);
}

static void on_printed(void *context)
{
	struct conversation *conversation = context;

	hearing_take_output(&conversation->hearing);
	conversation->heard_ms = clock_awake_ms();
	if (conversation->prompts)
		timer_hasten(&conversation->tick, TICK_MS);
}

static void on_touched(void *context, const char *keys, size_t length)
{
	struct conversation *conversation = context;

	hearing_take_keys(&conversation->hearing, keys, length);
	wake(conversation);
}

/* What follows from it. */

/* Once a second, since it reads /proc. */
static void look_for_life(struct conversation *conversation, int64_t now_ms)
{
	const struct part_context *with = conversation->with;
	struct evidence *evidence = &conversation->hearing.evidence;
	bool has_call = hooks_have_call(conversation->needs.hooks);
	int64_t tools_cpu_us = evidence->works && has_call ?
				       agent_session_tools_cpu_us(conversation->needs.agent) :
				       0;

	if (tools_cpu_us != conversation->tools_cpu_us ||
	    (has_call && with->journal->seq != conversation->journalled) ||
	    (with->inbox->tickets && with->run->status.pending == 0) ||
	    with->run->status.state == RUN_PAUSED)
		evidence->alive_ms = now_ms;
	if (with->run->status.usage.cpu_percent >= BUSY_CPU_PERCENT &&
	    now_ms - conversation->hearing.touched_ms > 2 * SECOND_MS) {
		evidence->stirred_ms = MAX(evidence->stirred_ms, now_ms - TICK_MS);
		evidence->alive_ms = evidence->hook == HOOK_REPORTED || evidence->knows_working ?
					     evidence->alive_ms :
					     now_ms;
	}
	conversation->tools_cpu_us = tools_cpu_us;
	conversation->journalled = with->journal->seq;
}

static void gather(struct conversation *conversation, int64_t now_ms)
{
	const struct run_status *status = &conversation->with->run->status;
	struct evidence *evidence = &conversation->hearing.evidence;
	struct network_load load = network_load(conversation->needs.network);

	if (load.carried != conversation->carried)
		evidence->alive_ms = now_ms;
	/* What it sends while it is at rest, such as statistics, starts no turn. */
	if (evidence->works && (load.carried != conversation->carried || load.awaits_answer))
		evidence->stirred_ms = now_ms;
	conversation->carried = load.carried;
	if (conversation->hold == HOLD_FOR_SETUP)
		evidence_expect(evidence, now_ms, START_PATIENCE_MS);
	evidence->hook = status->hook;
	evidence->has_request = status->pending + status->prompts > 0;
	evidence->has_question = hooks_question(conversation->needs.hooks) != NULL;
	evidence->is_in_view = conversation_is_in_view(conversation);
}

/* Says whether it has changed. */
static bool set_speech(struct conversation *conversation, enum attention attention)
{
	struct speech *speech = &conversation->with->run->speech;
	scoped_strv struct strv choices = { 0 };
	scoped_free char *message = hearing_last_message(&conversation->hearing, attention,
							 hooks_question(conversation->needs.hooks),
							 &choices);
	scoped_free char *before = strv_join(&speech->choices, "\n");
	scoped_free char *now = strv_join(&choices, "\n");

	if (str_eq(before, now) &&
	    str_eq(message ? message : "", speech->last_message ? speech->last_message : ""))
		return false;
	str_replace(&speech->last_message, message);
	strv_free(&speech->choices);
	strv_extend(&speech->choices, &choices);
	return true;
}

static void publish(struct conversation *conversation, enum attention attention)
{
	const struct part_context *with = conversation->with;
	const struct evidence *evidence = &conversation->hearing.evidence;
	struct agent_status *status = &with->run->status.agent;
	bool is_in_turn = evidence->works || evidence->has_prompt || evidence->is_held;
	bool has_moved = attention != status->attention || evidence->turns != status->turns ||
			 is_in_turn != status->is_in_turn ||
			 status->unsent != conversation->told_unsent;
	bool has_spoken = set_speech(conversation, attention);

	if (attention != status->attention)
		status->since_ms = clock_wall_ms();
	status->question += attention == ATTENTION_QUESTION &&
			    (has_spoken || status->attention != attention);
	if (attention != ATTENTION_ERROR && !evidence->failure) {
		status->is_limited = false;
		status->lifts_ms = 0;
	}
	if (evidence->turns != status->turns)
		status->finished_ms = clock_wall_ms();
	status->attention = attention;
	status->turns = evidence->turns;
	status->has_finished = evidence->has_finished && !is_in_turn && !evidence->failure;
	status->is_in_turn = is_in_turn;
	conversation->told_unsent = status->unsent;
	if (!has_moved && !has_spoken)
		return;
	record_save_conversation(with->run, with->dir, IGNORED);
	part_report(with);
}

static void on_tick(void *context)
{
	struct conversation *conversation = context;
	struct evidence *evidence = &conversation->hearing.evidence;
	bool has_more = agent_session_catch_up(conversation->needs.agent);
	int64_t now_ms = clock_awake_ms(), turns = evidence->turns;
	bool did_work = evidence->works;

	/* A run that is being stopped shows and says all sorts of things. */
	if (conversation->with->ordered_end != END_EXIT)
		return;
	if (conversation->with->run->status.state == RUN_PAUSED)
		evidence->printed_ms = evidence->opened_ms = evidence->alive_ms = now_ms;
	budget_look(conversation->budget);
	gather(conversation, now_ms);
	evidence_decide(evidence, now_ms);
	if ((did_work && !evidence->works) || turns != evidence->turns) {
		prompts_end_turn(conversation->prompts, hearing_end_turn(&conversation->hearing),
				 evidence->failure != FAILURE_NONE);
		hooks_end_turn(conversation->needs.hooks);
	}
	if (turns != evidence->turns && evidence->has_finished && !evidence->failure &&
	    conversation->turn_ended)
		conversation->turn_ended(conversation->listening);

	bool is_typing = prompts_step(conversation->prompts, now_ms);
	publish(conversation, evidence_decide(evidence, now_ms));
	if (has_more || is_typing || evidence->works ||
	    now_ms - conversation->heard_ms < AFTERMATH_MS)
		timer_start(&conversation->tick, has_more ? 1 : TICK_MS);
}

static void look(void *part)
{
	struct conversation *conversation = part;
	const struct part_context *with = conversation->with;

	if (!conversation->prompts)
		return;
	look_for_life(conversation, clock_awake_ms());
	if (accounts_record(&conversation->hearing.accounts))
		record_save_conversation(with->run, with->dir, IGNORED);
	if (with->run->status.agent.unsent ||
	    conversation->hearing.evidence.stirred_ms > conversation->heard_ms)
		wake(conversation);
}

/* The people who look at it, and talk to it. */

static void close_viewer(void *context)
{
	struct viewer *viewer = context;

	list_remove(&viewer->conversation->viewers, viewer);
	peer_close(&viewer->peer);
	free(viewer);
}

static void on_viewer_spoke(void *viewer, struct message *message)
{
	(void)message;
	close_viewer(viewer);
}

static void add_viewer(struct conversation *conversation, int socket)
{
	static const struct peer_handlers handlers = { on_viewer_spoke, close_viewer };
	struct viewer *viewer = NEW(struct viewer, conversation, .next = conversation->viewers);

	conversation->viewers = viewer;
	conversation->hearing.evidence.is_unseen = false;
	peer_open(&viewer->peer, conversation->with->loop, socket, &handlers, viewer);
}

void conversation_take(struct conversation *conversation, int socket, const struct message *order)
{
	struct error err;

	if (!conversation->prompts) {
		error_set(&err, "%s runs no agent; \"paddock attach\" types at any run",
			  conversation->with->run->plan.name);
		message_post(socket, message_error(&err));
		fd_close(&socket);
		return;
	}
	if (order->type == MSG_VIEW)
		add_viewer(conversation, socket);
	else
		prompts_take(conversation->prompts, socket, order->body);
	/* At once, so that whoever is answered now finds it at work. */
	wake(conversation);
	on_tick(conversation);
}

/* What the keeper's other parts have to do with it. */

bool conversation_say(struct conversation *conversation, const char *text)
{
	scoped_json json_object *order = message_new(MSG_SEND);

	if (!conversation->prompts || !conversation->with->run->plan.pty)
		return false;
	json_set_string(order, "text", text);
	prompts_take(conversation->prompts, -1, order);
	wake(conversation);
	on_tick(conversation);
	return true;
}

void conversation_listen(struct conversation *conversation, loop_fn *turn_ended, void *context)
{
	conversation->turn_ended = turn_ended;
	conversation->listening = context;
}

void conversation_hold(struct conversation *conversation, enum hold hold)
{
	const struct plan *plan = &conversation->with->run->plan;
	struct evidence *evidence = &conversation->hearing.evidence;

	/* Only a prompt on its command line gives it work at once. */
	if (conversation->hold == HOLD_FOR_SETUP &&
	    (!plan->task || plan->to_type || plan->is_continued))
		evidence->expected_ms = 0;
	conversation->hold = hold;
	evidence->is_held = hold == HOLD_FOR_CHECK;
	wake(conversation);
}

void conversation_fail(struct conversation *conversation, const char *text)
{
	conversation->hold = HOLD_NONE;
	conversation->hearing.evidence.failure = FAILURE_FINAL;
	str_replace(&conversation->hearing.failure, text);
}

bool conversation_is_at_rest(const struct conversation *conversation)
{
	const struct evidence *evidence = &conversation->hearing.evidence;

	return conversation->prompts && !evidence->works && !evidence->has_prompt &&
	       !evidence->is_open;
}

/* Its life. */

static void activate(struct conversation *conversation)
{
	static const struct streams_listener listener = { on_screen, on_printed, on_touched };
	const struct part_context *with = conversation->with;
	struct evidence *evidence = &conversation->hearing.evidence;
	scoped_settings struct settings settings = { 0 };

	if (conversation->is_active)
		return;
	/* What is wrong with them is for a front end to say. */
	settings_load(&settings, IGNORED);
	conversation->is_active = true;
	conversation->prompts = prompts_open(with, conversation->needs.streams, evidence);
	evidence->stall_ms = settings.quiet_after_ms;
	evidence->stirred_ms = evidence->alive_ms = clock_awake_ms();
	streams_listen(conversation->needs.streams,
		       json_get(with->run->plan.profile, "screen", json_type_object), &listener,
		       conversation);
}

static void start(void *part)
{
	struct conversation *conversation = part;
	struct run *run = conversation->with->run;
	scoped_json json_object *order = message_new(MSG_SEND);

	if (!plan_runs_agent(&run->plan))
		return;
	activate(conversation);
	json_set_string(order, "text", run->plan.to_type);
	json_set_bool(order, "whenLifted", run->status.agent.is_limited);
	if (run->plan.to_type)
		prompts_take(conversation->prompts, -1, order);
	else if (run->plan.task && !run->plan.is_continued)
		evidence_expect(&conversation->hearing.evidence, clock_awake_ms(),
				START_PATIENCE_MS);
	wake(conversation);
	on_tick(conversation);
}

struct conversation *conversation_open(const struct part_context *with,
				       struct conversation_needs needs)
{
	static const struct hooks_listener to_hooks = { on_hook, holds_call };
	struct conversation *conversation = NEW(struct conversation, with, .needs = needs);

	hearing_open(&conversation->hearing, with);
	conversation->budget = budget_open(&conversation->hearing.accounts, needs.hooks);
	timer_init(&conversation->tick, with->loop, on_tick, conversation);
	hooks_listen(needs.hooks, &to_hooks, conversation);
	agent_session_listen(needs.agent, on_line, conversation);
	return conversation;
}

static void follow_pause(void *conversation)
{
	wake(conversation);
}

void conversation_look_soon(struct conversation *conversation)
{
	if (conversation)
		wake(conversation);
}

static void end(void *part)
{
	struct conversation *conversation = part;
	const struct evidence *evidence = &conversation->hearing.evidence;

	budget_look(conversation->budget);
	timer_stop(&conversation->tick);
	if (conversation->prompts && !evidence->is_open)
		prompts_end_turn(conversation->prompts, hearing_end_turn(&conversation->hearing),
				 evidence->failure != FAILURE_NONE);
	prompts_close(TAKE(conversation->prompts));
	list_each_safe(viewer, conversation->viewers)
		close_viewer(viewer);
}

/* How it has ended is the last word on it, once all its transcript has been read. */
static bool settle(void *part)
{
	struct conversation *conversation = part;
	const struct part_context *with = conversation->with;
	struct evidence *evidence = &conversation->hearing.evidence;
	bool is_by_itself = with->ordered_end == END_EXIT;
	bool was_working = evidence->works || evidence->is_real || evidence->turns == 0;
	enum attention last = evidence->is_unseen || (was_working && is_by_itself) ?
				      ATTENTION_DONE :
				      ATTENTION_IDLE;

	if (!conversation->is_active)
		return true;
	if (evidence->failure || (is_by_itself && with->exit_code != 0))
		last = ATTENTION_ERROR;
	evidence->turns += was_working && last == ATTENTION_DONE;
	evidence->is_unseen = last == ATTENTION_DONE;
	evidence->has_finished = evidence->is_unseen || (evidence->has_finished && !was_working);
	evidence->has_prompt = evidence->is_real = evidence->works = evidence->is_held = false;
	free(TAKE(evidence->screen.failure));
	accounts_record(&conversation->hearing.accounts);
	publish(conversation, last);
	return true;
}

static void close_part(void *part)
{
	struct conversation *conversation = part;

	timer_stop(&conversation->tick);
	prompts_close(conversation->prompts);
	budget_close(conversation->budget);
	hearing_close(&conversation->hearing);
	free(conversation);
}

const struct part_type conversation_part = {
	.start = start,
	.pause = follow_pause,
	.look = look,

	.end = end,
	.settle = settle,
	.close = close_part,
};
