#include "hearing.h"

#include "failure.h"
#include "paddock/base/clock.h"
#include "paddock/base/fd.h"
#include "paddock/base/text.h"
#include "paddock/store/folder.h"
#include "paddock/store/record.h"

#define ECHO_MS 500

/* Anything smaller is no request of a conversation's. */
#define REQUEST_LEAST_BYTES 4096

#define FOCUS_OUT "\033[O"

/* Masked and cut short, for the caller to own. */
static char *keep(const struct hearing *hearing, const char *text, size_t most)
{
	scoped_json json_object *masked = json_object_new_string(text);

	redact_json(&hearing->with->run->redactor, masked);
	text = json_object_get_string(masked);
	return xstrndup(text, utf8_whole_length(text, MIN(strlen(text), most)));
}

static void open_turn(struct hearing *hearing)
{
	hearing->has_replied &= hearing->evidence.is_open;
	hearing->opened_ms = clock_wall_ms();
	evidence_open(&hearing->evidence, clock_awake_ms());
}

static void close_turn(struct hearing *hearing, enum ending ending)
{
	hearing->closed_ms = clock_wall_ms();
	evidence_close(&hearing->evidence, ending);
}

static void fail(struct hearing *hearing, enum failure failure, const char *text, int64_t lifts_ms)
{
	struct agent_status *status = &hearing->with->run->status.agent;
	scoped_free char *tidy = failure_tidy(text);

	lifts_ms = lifts_ms ? lifts_ms : failure_lifts_ms(text, clock_wall_ms());
	status->is_limited |= failure_is_rate_limit(text);
	status->lifts_ms = status->is_limited && lifts_ms ? lifts_ms : status->lifts_ms;
	if (failure < hearing->evidence.failure)
		return;
	free(hearing->failure);
	hearing->failure = keep(hearing, tidy, SPEECH_MAX_BYTES);
	hearing->failed_ms = clock_wall_ms();
	hearing->evidence.failure = failure;
}

static void on_prompted(void *context, const char *text)
{
	struct hearing *hearing = context;
	struct speech *speech = &hearing->with->run->speech;

	if (!speech->task && *text)
		speech->task = keep(hearing, text, SPEECH_MAX_BYTES);
}

static void on_said(void *context, const char *text, int64_t at_ms)
{
	struct hearing *hearing = context;

	if (!*text || (at_ms && at_ms < hearing->said_ms))
		return;
	free(hearing->said);
	hearing->said = keep(hearing, text, PROMPT_MAX_BYTES);
	hearing->has_replied = true;
}

static void on_answered(void *context, int64_t at_ms)
{
	struct hearing *hearing = context;

	if (at_ms > hearing->failed_ms && hearing->evidence.works)
		hearing->evidence.failure = FAILURE_NONE;
}

static void on_turned(void *context, const struct turn_news *news, int64_t at_ms)
{
	static const enum ending endings[] = {
		[TURN_ENDED] = ENDING_BY_TRANSCRIPT,
		[TURN_FAILED] = ENDING_BY_TRANSCRIPT,
		[TURN_INTERRUPTED] = ENDING_INTERRUPTED,
		[TURN_LEFT_TO_HELPERS] = ENDING_WITH_HELPERS,
	};
	struct hearing *hearing = context;
	bool is_fresh = !at_ms || at_ms >= hearing->opened_ms;

	if (news->kind == TURN_BEGUN && at_ms > hearing->closed_ms && !hearing->evidence.is_open) {
		open_turn(hearing);
		hearing->opened_ms = at_ms;
	}
	if (news->kind == TURN_BEGUN || !is_fresh)
		return;
	if (news->kind == TURN_MAY_RETRY) {
		fail(hearing, FAILURE_RETRIED, news->text, news->lifts_ms);
		return;
	}
	if (news->kind == TURN_FAILED)
		fail(hearing, FAILURE_FINAL, news->text, news->lifts_ms);
	close_turn(hearing, endings[news->kind]);
	hearing->closed_ms = at_ms ? at_ms : hearing->closed_ms;
}

static void on_stop_hook(struct hearing *hearing, json_object *body)
{
	const char *said = json_get_string(body, "said", NULL),
		   *failure = json_get_string(body, "failure", NULL);

	if (failure) {
		fail(hearing, FAILURE_FINAL, failure, 0);
	} else if (said) {
		on_said(hearing, said, 0);
		hearing->said_ms = clock_wall_ms();
	}
	close_turn(hearing,
		   json_get_bool(body, "hasHelpers") ? ENDING_WITH_HELPERS : ENDING_BY_HOOK);
}

void hearing_take_hook(struct hearing *hearing, enum moment moment, json_object *body)
{
	struct evidence *evidence = &hearing->evidence;
	bool is_aside = json_get_bool(body, "isAside");

	evidence->alive_ms = clock_awake_ms();
	if (moment == MOMENT_PROMPT && !is_aside)
		on_prompted(hearing, json_get_string(body, "prompt", ""));
	if ((moment == MOMENT_PROMPT || moment == MOMENT_CALL) && !is_aside)
		open_turn(hearing);
	else if (moment == MOMENT_STOP && !is_aside)
		on_stop_hook(hearing, body);
	else if (evidence->is_open)
		evidence->opened_ms = clock_awake_ms();
}

/* An attempt that fails is made again with as much, so a smaller request that gets through is
 * another. */
void hearing_take_status(struct hearing *hearing, json_object *report)
{
	struct evidence *evidence = &hearing->evidence;
	int64_t status = json_get_int(report, "status", 0),
		bytes = json_get_int(report, "requestBytes", 0);
	int64_t wait_ms = CLAMP(json_get_int(report, "retryAfter", 0), 0, 31 * DAY_MS / SECOND_MS) *
			  SECOND_MS;
	scoped_free char *text = failure_of_status(status);

	if (!evidence->works || bytes < REQUEST_LEAST_BYTES)
		return;
	if (text) {
		fail(hearing, FAILURE_RETRIED, text, wait_ms ? clock_wall_ms() + wait_ms : 0);
		hearing->failed_bytes = bytes;
	} else if (status < 300 && evidence->failure == FAILURE_RETRIED &&
		   bytes >= hearing->failed_bytes - hearing->failed_bytes / 16) {
		evidence->failure = FAILURE_NONE;
	}
}

void hearing_take_output(struct hearing *hearing)
{
	struct evidence *evidence = &hearing->evidence;

	evidence->printed_ms = clock_awake_ms();
	if (evidence->printed_ms - hearing->touched_ms >= ECHO_MS || evidence->works)
		evidence->stirred_ms = evidence->printed_ms;
	/* If it has no spinner, all that it prints is a sign of life. */
	if (!evidence->knows_working)
		evidence->alive_ms = evidence->printed_ms;
}

/* A terminal that is asked to says when its window loses the focus. */
void hearing_take_keys(struct hearing *hearing, const char *keys, size_t length)
{
	/* Esc and Ctrl-C, plainly and as kitty has them. */
	static const char *const escapes[] = { "\033", "\003", "\033[27u", "\033[27;1u",
					       "\033[99;5u" };
	bool is_report = length > 2 && keys[0] == '\033' && strchr("cnRIOy\a\\", keys[length - 1]);

	hearing->is_out_of_focus = length == strlen(FOCUS_OUT) &&
				   memcmp(keys, FOCUS_OUT, length) == 0;
	hearing->touched_ms = memchr(keys, '\r', length) ? 0 : clock_awake_ms();
	if (length > 0 && !is_report)
		hearing->evidence.pressed_ms = clock_awake_ms();
	for (size_t i = 0; i < ARRAY_LEN(escapes); i++)
		if (length == strlen(escapes[i]) && memcmp(keys, escapes[i], length) == 0)
			hearing->evidence.escaped_ms = clock_awake_ms();
}

/* What follows the longest start of `lines` with which the `earlier` screen has ended. */
static const char *skip_earlier(const char *lines, const char *earlier)
{
	const char *fresh = lines;

	for (const char *end = lines; earlier && (end = strchr(end, '\n')); end++) {
		size_t length = (size_t)(end - lines);
		const char *tail = earlier + strlen(earlier) - MIN(length, strlen(earlier));

		if (end[1] && strncmp(tail, lines, length) == 0 &&
		    (tail == earlier || tail[-1] == '\n'))
			fresh = end + 1;
	}
	return fresh;
}

const char *hearing_end_turn(struct hearing *hearing)
{
	const struct evidence *evidence = &hearing->evidence;
	const char *lines = evidence->screen.last_lines;

	if (!hearing->has_replied && lines && evidence->hook != HOOK_REPORTED &&
	    evidence->is_unseen)
		on_said(hearing, skip_earlier(lines, hearing->earlier_lines), 0);
	str_replace(&hearing->earlier_lines, lines);

	const char *reply = hearing->has_replied ? hearing->said : NULL;
	hearing->has_replied = false;
	hearing->closed_ms = MAX(hearing->closed_ms, hearing->opened_ms);
	return evidence->failure ? hearing->failure : reply;
}

/* Sets its choices, and returns its text for the caller to own. */
static char *describe_question(const struct hearing *hearing, json_object *asked,
			       struct strv *choices)
{
	const struct screen_reading *screen = &hearing->evidence.screen;
	json_object *option;
	scoped_strv struct strv found = { 0 };
	const char *text = screen->question ?
				   screen->question :
				   json_get_string(asked, "question",
						   screen->last_lines ? screen->last_lines : "");

	/* With the pointer below a menu, all that is read of it is its hints. */
	if (asked && screen->choices.count < 2 && !strchr(text, '\n'))
		text = json_get_string(asked, "question", text);
	strv_extend(&found, &screen->choices);
	json_each(option, (screen->question ? NULL : json_get(asked, "options", json_type_array)))
		if (found.count < 9)
			strv_push(&found,
				  json_get_string(option, "label", json_string(option, "")));
	/* Where several can be ticked, choosing does not move on. */
	if (found.count > 0 && str_after(found.items[found.count - 1], "["))
		strv_push(&found, CHOICE_NEXT);
	strv_each(choice, &found)
		strv_adopt(choices, keep(hearing, choice, SPEECH_MAX_BYTES / 10));
	return keep(hearing, text, SPEECH_MAX_BYTES);
}

char *hearing_last_message(const struct hearing *hearing, enum attention attention,
			   json_object *asked, struct strv *choices)
{
	const struct evidence *evidence = &hearing->evidence;

	if (attention == ATTENTION_QUESTION)
		return describe_question(hearing, asked, choices);
	if (attention == ATTENTION_ERROR && evidence->failure)
		return xstrdup(hearing->failure);
	if (attention == ATTENTION_ERROR && evidence->screen.failure)
		return keep(hearing, evidence->screen.failure, SPEECH_MAX_BYTES);
	if (!hearing->said)
		return NULL;
	return xstrndup(hearing->said,
			utf8_whole_length(hearing->said,
					  MIN(strlen(hearing->said), (size_t)SPEECH_MAX_BYTES)));
}

static void recall(struct hearing *hearing)
{
	const struct part_context *with = hearing->with;
	scoped_fd int dir = with->run->plan.is_continued && with->run->plan.origin ?
				    folder_open(with->state, with->run->plan.origin, IGNORED) :
				    -1;
	scoped_run struct run earlier = { 0 };

	if (dir >= 0)
		record_load_conversation(&earlier, dir);
	if (earlier.status.agent.attention != ATTENTION_ERROR &&
	    earlier.status.agent.attention != ATTENTION_QUESTION)
		hearing->said = TAKE(earlier.speech.last_message);
	hearing->evidence.is_unseen = earlier.status.agent.attention == ATTENTION_DONE;
	struct agent_status *status = &with->run->status.agent;
	status->spent_earlier = earlier.status.agent.spent_earlier;
	spending_add(&status->spent_earlier, &earlier.status.agent.spent, 1);
	status->context_percent = earlier.status.agent.context_percent;
	hearing->evidence.has_finished = earlier.status.agent.has_finished;
	status->is_limited = earlier.status.agent.is_limited;
	status->lifts_ms = earlier.status.agent.lifts_ms;
}

void hearing_open(struct hearing *hearing, const struct part_context *with)
{
	static const struct follower_handlers handlers = { on_prompted, on_said, on_answered,
							   on_turned };

	*hearing =
		(struct hearing){ .accounts.with = with,
				  .follower = { &hearing->accounts, &handlers, .context = hearing },
				  .with = with };
	on_prompted(hearing, with->run->plan.task ? with->run->plan.task : "");
	recall(hearing);
}

void hearing_close(struct hearing *hearing)
{
	evidence_free(&hearing->evidence);
	follower_free(&hearing->follower);
	accounts_free(&hearing->accounts);
	free(hearing->said);
	free(hearing->failure);
	free(hearing->earlier_lines);
}
