#include "evidence.h"

/* How long a screen must stay as it is before it is believed. */
#define QUESTION_STEADY_MS 150
#define REST_STEADY_MS 400
#define COVER_STEADY_MS 500
#define REST_UNSHOWN_MS 3000 /* in a turn that it has yet to show */

/* A spinner that has stood still for this long is left over from something that has died. */
#define SPINNER_MS 2500

/* After this much quiet, an agent of which nothing better is known has finished. */
#define QUIET_MS 2000

/* A turn that ends this soon after Esc was ended by it. */
#define KEY_MS 2000

void evidence_see(struct evidence *evidence, const struct screen_reading *reading, int64_t now_ms)
{
	bool rests = reading->is_ready && !reading->is_working;
	bool is_covered = evidence->knows_ready && !reading->is_ready && !reading->is_working;

	evidence_free(evidence);
	evidence->screen = *reading;
	evidence->knows_working |= reading->is_working;
	evidence->knows_ready |= reading->is_ready;
	evidence->was_shown |= reading->is_working;
	if (rests != (evidence->resting_ms != 0))
		evidence->resting_ms = rests ? now_ms : 0;
	if (is_covered != (evidence->covered_ms != 0))
		evidence->covered_ms = is_covered ? now_ms : 0;
	if ((reading->question != NULL) != (evidence->asking_ms != 0))
		evidence->asking_ms = reading->question ? now_ms : 0;
}

void evidence_expect(struct evidence *evidence, int64_t now_ms, int64_t patience_ms)
{
	evidence->expected_ms = now_ms + patience_ms;
	evidence->alive_ms = now_ms;
	evidence->failure = FAILURE_NONE;
	evidence->owes_stop = evidence->is_unseen = false;
}

void evidence_open(struct evidence *evidence, int64_t now_ms)
{
	if (!evidence->is_open)
		evidence->was_shown = evidence->screen.is_working;
	evidence->is_open = evidence->is_real = true;
	evidence->opened_ms = evidence->alive_ms = now_ms;
	evidence->expected_ms = 0;
	evidence->failure = FAILURE_NONE;
	evidence->was_interrupted = evidence->owes_stop = evidence->has_finished = false;
	evidence->is_unseen = false;
	evidence->escaped_ms = 0;
}

void evidence_close(struct evidence *evidence, enum ending ending)
{
	/* A turn that was too short for anything else to be heard of is a turn all the same. */
	if (ending == ENDING_BY_HOOK && !evidence->owes_stop)
		evidence->works = evidence->is_real = true;
	if (evidence->is_real)
		evidence->expected_ms = 0;
	evidence->owes_stop = ending != ENDING_BY_HOOK &&
			      (evidence->is_open || evidence->owes_stop);
	evidence->was_interrupted |= ending == ENDING_INTERRUPTED && evidence->works;
	evidence->has_helpers = ending == ENDING_WITH_HELPERS;
	evidence->is_open = false;
}

/* Whatever takes the place of a resting agent's prompt waits for a person, in whichever form. */
static bool shows_question(const struct evidence *evidence, int64_t now_ms)
{
	return (evidence->asking_ms && now_ms - evidence->asking_ms >= QUESTION_STEADY_MS) ||
	       (evidence->covered_ms && !evidence->works &&
		now_ms - evidence->covered_ms >= COVER_STEADY_MS);
}

static bool screen_has_ended_turn(const struct evidence *evidence, int64_t now_ms)
{
	return evidence->knows_working && evidence->resting_ms &&
	       now_ms - MAX(evidence->resting_ms, evidence->opened_ms) >=
		       (evidence->was_shown ? REST_STEADY_MS : REST_UNSHOWN_MS);
}

/* With neither a hook nor a screen to go by, whatever it does counts as work. */
static bool stirs(const struct evidence *evidence, int64_t now_ms)
{
	return evidence->hook != HOOK_REPORTED && !evidence->knows_working &&
	       !(evidence->knows_ready && evidence->hook == HOOK_AWAITED) &&
	       now_ms - evidence->stirred_ms < QUIET_MS;
}

static bool is_shown_working(const struct evidence *evidence, int64_t now_ms)
{
	if (evidence->screen.is_working)
		return now_ms - evidence->printed_ms < SPINNER_MS;
	/* Without a hook to end the turn, a frame between two spinners must not. */
	return evidence->works && evidence->knows_working && evidence->hook != HOOK_REPORTED &&
	       evidence->resting_ms && now_ms - evidence->resting_ms < REST_STEADY_MS;
}

static void end_turn(struct evidence *evidence, int64_t now_ms)
{
	bool was_interrupted = evidence->was_interrupted ||
			       (evidence->escaped_ms && now_ms - evidence->escaped_ms < KEY_MS);

	if (evidence->failure == FAILURE_RETRIED)
		evidence->failure = was_interrupted ? FAILURE_NONE : FAILURE_FINAL;
	if (evidence->is_real) {
		evidence->turns++;
		evidence->is_unseen = evidence->has_finished = !was_interrupted;
	}
	evidence->is_real = evidence->was_interrupted = false;
}

static void follow_turn(struct evidence *evidence, int64_t now_ms)
{
	if (evidence->has_request)
		evidence->opened_ms = now_ms;
	if (evidence->is_open && screen_has_ended_turn(evidence, now_ms)) {
		evidence->is_open = false;
		evidence->owes_stop = true;
	}

	/* Nothing tells of a sub-agent that has died. */
	if (evidence->resting_ms && now_ms - evidence->alive_ms >= evidence->stall_ms)
		evidence->has_helpers = false;

	bool is_active = stirs(evidence, now_ms) || is_shown_working(evidence, now_ms);
	bool works = is_active || evidence->is_open || evidence->has_helpers ||
		     now_ms < evidence->expected_ms;

	if (is_active && (evidence->hook == HOOK_NONE || evidence->hook == HOOK_SILENT)) {
		evidence->is_real = true;
		evidence->is_unseen = false;
		evidence->expected_ms = 0;
	}
	if (works && !evidence->works)
		evidence->alive_ms = now_ms;
	if (evidence->works && !works)
		end_turn(evidence, now_ms);
	evidence->works = works;
}

enum attention evidence_decide(struct evidence *evidence, int64_t now_ms)
{
	follow_turn(evidence, now_ms);

	bool asks = shows_question(evidence, now_ms) ||
		    (evidence->has_question && !evidence->knows_ready);
	bool is_busy = evidence->works || evidence->has_prompt || evidence->is_held;

	evidence->is_unseen &= !evidence->is_in_view;
	if (evidence->has_request || asks || evidence->is_held || !is_busy || !evidence->was_busy)
		evidence->alive_ms = now_ms;
	evidence->was_busy = is_busy;
	if (evidence->has_request)
		return ATTENTION_APPROVAL;
	if (asks)
		return ATTENTION_QUESTION;
	if ((evidence->failure && (evidence->works || !evidence->has_prompt)) ||
	    evidence->screen.failure)
		return ATTENTION_ERROR;
	if (is_busy)
		return now_ms - evidence->alive_ms >= evidence->stall_ms ? ATTENTION_STALLED :
									   ATTENTION_WORKING;
	return evidence->is_unseen ? ATTENTION_DONE : ATTENTION_IDLE;
}

void evidence_free(struct evidence *evidence)
{
	fields_free(screen_reading_fields, &evidence->screen);
}
