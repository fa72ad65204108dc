#include "paddock/conversation/notices.h"

#include "paddock/base/clock.h"
#include "paddock/base/list.h"
#include "paddock/base/text.h"
#include "paddock/inbox/inbox.h"
#include "paddock/kinds/kinds.h"
#include "paddock/policy/notice.h"

/* A turn that has failed is often first heard of as one that has ended. */
#define SETTLE_MS 300

/* What a notice is about. There is one for each change of this. */
struct occasion {
	enum attention need;
	int64_t serial; /* tells two of one kind apart */
};

struct notices {
	const struct part_context *with;
	char *terminal;
	const struct notices_handlers *handlers;
	void *context;

	struct occasion last;
	int64_t failed_turn; /* the last, from 1, in which an error was told of */
	bool has_rung, is_due;
	struct timer settling;
	struct notice_pace pace;
};

static int64_t number_of(const struct request *request)
{
	return request ? strtoll(request->id + RUN_SHORT_ID_LENGTH + 1, NULL, 10) : 0;
}

static const struct request *newest_pending(const struct inbox *inbox)
{
	const struct request *newest = NULL;

	list_each(ticket, inbox->tickets)
		if (ticket->request.state == REQUEST_PENDING && ticket_is_shown(ticket) &&
		    number_of(&ticket->request) > number_of(newest))
			newest = &ticket->request;
	return newest;
}

static char *describe(const struct notices *notices, enum attention need)
{
	static const char *const verbs[ATTENTION_COUNT] = {
		[ATTENTION_NONE] = "has rung the bell", [ATTENTION_QUESTION] = "asks",
		[ATTENTION_ERROR] = "has an error",	[ATTENTION_STALLED] = "has stalled",
		[ATTENTION_DONE] = "is done",
	};
	const struct run *run = notices->with->run;
	const struct request *request = newest_pending(notices->with->inbox);
	const char *message = need == ATTENTION_STALLED ? run->status.activity :
							  run->speech.last_message;

	if (need == ATTENTION_APPROVAL && !request)
		return xasprintf("%s has a host command that needs input", run->plan.name);
	if (need == ATTENTION_APPROVAL) {
		scoped_free char *summary = request_summary(request);

		return xasprintf("%s asks: %s", run->plan.name, summary);
	}

	scoped_free char *line = text_flatten(message && need ? message : "");
	return xasprintf("%s %s%s%s", run->plan.name, verbs[need], *line ? ": " : "", line);
}

static void send_notice(struct notices *notices, enum attention need)
{
	scoped_free char *whole = describe(notices, need);
	scoped_free char *text = part_first_line(notices->with, whole, SPEECH_MAX_BYTES);
	const struct notice notice = {
		notices->with->run, need ? attention_names[need] : "bell", text,
		need == ATTENTION_APPROVAL ? newest_pending(notices->with->inbox) : NULL
	};
	scoped_settings struct settings settings = { 0 };
	struct error err;

	notice_count(&notices->pace);
	settings_load(&settings, IGNORED);
	if (notice_run_command(&settings, &notice, &err) < 0)
		part_notice(notices->with, "noticeCommand: %s", err.text);
	if (!notices->handlers->alert(notices->context, text))
		notice_ring(&settings, notices->terminal, text);
}

/* A request is told of even to whoever is attached, since its card is not on the run's screen. */
static void on_settled(void *context)
{
	struct notices *notices = context;
	const struct agent_status *agent = &notices->with->run->status.agent;
	enum attention need = notices->last.need;
	int64_t turn = agent->turns + agent->is_in_turn;

	notices->is_due = false;
	if (need == ATTENTION_ERROR && turn && notices->failed_turn == turn)
		return;
	notices->failed_turn = need == ATTENTION_ERROR ? turn : notices->failed_turn;
	if (need == ATTENTION_APPROVAL || !notices->handlers->is_in_view(notices->context))
		send_notice(notices, need);
}

void notices_follow(struct notices *notices)
{
	if (!notices)
		return;

	const struct run *run = notices->with->run;
	const struct run_status *status = &run->status;
	struct occasion now = { run_need(run), 0 };

	if (now.need == ATTENTION_DONE)
		now.serial = status->agent.turns;
	else if (now.need == ATTENTION_QUESTION)
		now.serial = status->agent.question;
	else if (now.need == ATTENTION_APPROVAL)
		now.serial = number_of(newest_pending(notices->with->inbox));
	/* An agent's own bell says what its attention says. */
	if (status->bells > 0 && !notices->has_rung && !status->agent.attention &&
	    notice_rest_ms(&notices->pace) <= 0)
		send_notice(notices, ATTENTION_NONE);
	notices->has_rung = status->bells > 0;
	if (now.need == notices->last.need && now.serial <= notices->last.serial)
		return;
	notices->last = now;
	notices->is_due = now.need && notices->with->ordered_end == END_EXIT;
	timer_stop(&notices->settling);
	if (notices->is_due)
		timer_start(&notices->settling, MAX(now.need == ATTENTION_APPROVAL ? 0 : SETTLE_MS,
						    notice_rest_ms(&notices->pace)));
}

struct notices *notices_open(const struct part_context *with, const char *terminal,
			     const struct notices_handlers *handlers, void *context)
{
	struct notices *notices = NEW(struct notices, with, terminal ? xstrdup(terminal) : NULL,
				      handlers, .context = context);

	timer_init(&notices->settling, with->loop, on_settled, notices);
	return notices;
}

/* What an agent was left with before it was restored has been told of already. */
static void start(void *part)
{
	struct notices *notices = part;

	notices_follow(notices);
	notices->is_due &= notices->last.need != ATTENTION_DONE;
	if (!notices->is_due)
		timer_stop(&notices->settling);
}

static bool settle(void *part)
{
	struct notices *notices = part;

	timer_stop(&notices->settling);
	if (notices->is_due)
		on_settled(notices);
	return true;
}

static void close_part(void *part)
{
	struct notices *notices = part;

	timer_stop(&notices->settling);
	free(notices->terminal);
	free(notices);
}

const struct part_type notices_part = { .start = start, .settle = settle, .close = close_part };
