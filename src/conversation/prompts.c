#include "prompts.h"

#include <stdio.h>
#include <strings.h>

#include "paddock/base/clock.h"
#include "paddock/base/fd.h"
#include "paddock/base/list.h"
#include "paddock/base/text.h"
#include "paddock/model/event.h"
#include "paddock/store/journal.h"
#include "paddock/wire/peer.h"

#define PASTE_START "\033[200~"
#define PASTE_END "\033[201~"
#define PROMPTS_MAX 32
#define LINE_MAX_BYTES 4095 /* that the kernel keeps for a program that reads lines */

/* Agents take an Enter that follows text too closely for a part of the paste. */
#define ENTER_AFTER_MS 150
#define ENTER_AGAIN_MS 1000
#define ENTERS_MAX 3
#define START_PATIENCE_MS 4000
#define PERSON_MS 3000 /* after their last key */
#define STEADY_MS 150
#define RESUMING_MS (20 * SECOND_MS)
#define UNKNOWN_STEADY_MS 2000
#define CLEARING_KEYS_MAX 400
#define ARROWS_MAX 12
#define PASTES_MAX 3
#define ANSWER_AGAIN_MS 1500

/* While a rate limit names no time. */
#define RETRY_MS (5 * MINUTE_MS)
#define RETRIES_MAX 288

enum stage { WAITING, FINISHING, CHOSEN, PASTED, ENTERED };

struct prompt {
	char *text;
	struct peer sender; /* closed unless it waits for the reply */
	bool awaits_lift;
	int64_t not_before_ms; /* by the wall clock */
	int retries, pastes;

	/* Of an answer, which has no text if a choice is all. */
	int64_t question;
	char *asked; /* that question's text; NULL for a prompt */
	char choice_keys[3];
	const char *tick_key; /* that must follow those; borrowed, or NULL */
	bool is_next;	      /* it is CHOICE_NEXT */

	enum stage stage;
	int64_t typed_ms;
	bool has_explained; /* to its sender, that the agent now waits for a person */
	int keys;	    /* that it has typed to clear a draft, or to enter its text */
	struct prompt *next;
};

struct prompts {
	const struct part_context *with;
	struct streams *streams;
	struct evidence *evidence;
	struct prompt *list; /* answers first; of the rest only the first may be past waiting */
	int64_t answered, answered_ms; /* the last question that has been */
	int64_t probed_ms;	       /* when no more of a draft was found */
	size_t probe_keys;	       /* that have been typed to find some */
	bool has_noted_draft;
};

static void type(const struct prompts *prompts, const char *keys)
{
	streams_type(prompts->streams, keys, strlen(keys));
}

static void close_prompt(struct prompts *prompts, struct prompt *prompt, json_object *last_word)
{
	if (peer_is_open(&prompt->sender) && last_word)
		peer_send_last(&prompt->sender, last_word);
	else
		json_object_put(last_word);
	peer_close(&prompt->sender);
	list_remove(&prompts->list, prompt);
	free(prompt->text);
	free(prompt->asked);
	free(prompt);
}

/* The journal keeps the text, so that it is not lost. */
static void give_up(struct prompts *prompts, struct prompt *prompt, const char *reason)
{
	struct error err;

	error_set(&err, "the text was not sent: %s", reason);
	journal_note(prompts->with->journal,
		     event_typing("unsent", prompt->text ? prompt->text : "a choice", reason));
	close_prompt(prompts, prompt, message_error(&err));
}

static bool is_due(const struct prompt *prompt)
{
	return prompt->not_before_ms <= clock_wall_ms();
}

static void count(const struct prompts *prompts)
{
	struct agent_status *status = &prompts->with->run->status.agent;

	status->unsent = 0;
	list_each(prompt, prompts->list)
		status->unsent += prompt->stage < ENTERED && !prompt->asked;
	prompts->evidence->has_prompt = prompts->list && prompts->list->stage < ENTERED &&
					is_due(prompts->list);
}

static void paste(struct prompts *prompts, struct prompt *prompt, int64_t now_ms)
{
	bool takes_pastes = prompts->evidence->screen.takes_pastes;
	/* Without the brackets, each line would be a prompt, and a tab a key. */
	scoped_free char *text = takes_pastes ?
					 xasprintf(PASTE_START "%s" PASTE_END, prompt->text) :
					 text_flatten(prompt->text);

	if (strlen(text) > LINE_MAX_BYTES && streams_take_lines(prompts->streams)) {
		give_up(prompts, prompt, "the agent reads lines, which hold at most 4,095 bytes");
		return;
	}
	type(prompts, text);
	prompt->stage = PASTED;
	prompt->pastes++;
	prompt->typed_ms = now_ms;
	prompt->keys = 0;
}

/* An agent may show its prompt before it has its conversation back, and would start another on it.
 */
static bool may_be_resuming(const struct prompts *prompts, int64_t now_ms)
{
	const struct evidence *evidence = prompts->evidence;

	return prompts->with->run->plan.is_continued && evidence->turns == 0 &&
	       now_ms - MAX(evidence->stirred_ms, evidence->printed_ms) < UNKNOWN_STEADY_MS &&
	       now_ms - evidence->resting_ms < RESUMING_MS;
}

/* Where no pattern has ever fitted its screen, it has to have been still for a while. */
static bool is_ready(const struct prompts *prompts, int64_t now_ms)
{
	const struct evidence *evidence = prompts->evidence;
	json_object *signs = json_get(prompts->with->run->plan.profile, "screen", json_type_object);
	bool may_be_starting = evidence->turns == 0 && json_get_string(signs, "ready", NULL);

	if (evidence->has_request || evidence->has_question || evidence->screen.question ||
	    evidence->works || (evidence->pressed_ms && now_ms - evidence->pressed_ms < PERSON_MS))
		return false;
	if (may_be_resuming(prompts, now_ms))
		return false;
	/* Since it does not work, that sign is left over, as Gemini's title is by an early Esc. */
	if (evidence->screen.is_ready && evidence->screen.is_working)
		return true;
	if (evidence->knows_ready)
		return evidence->resting_ms && now_ms - evidence->resting_ms >= STEADY_MS;
	return may_be_starting ? now_ms - evidence->stirred_ms >= UNKNOWN_STEADY_MS :
				 now_ms - evidence->printed_ms >= STEADY_MS;
}

static bool has_person(const struct prompts *prompts)
{
	return prompts->evidence->is_in_view && streams_have_person(prompts->streams);
}

/* By Ctrl-U, and by Backspace where a line has begun. */
static void clear_draft(struct prompts *prompts, struct prompt *prompt)
{
	if (has_person(prompts))
		return;
	if (!prompts->has_noted_draft)
		journal_note(prompts->with->journal,
			     event_typing("unsent", prompts->evidence->screen.draft,
					  "a draft was cleared away for a prompt"));
	prompts->has_noted_draft = true;
	prompts->probed_ms = -1;
	prompts->probe_keys = 0;
	if (prompt->keys == CLEARING_KEYS_MAX)
		give_up(prompts, prompt, "the agent's input holds a draft that cannot be cleared");
	else
		type(prompts, prompt->keys++ % 2 ? "\x7f" : "\x15");
}

/*
 * After the cursor, a draft looks like a hint of the agent's. So once a person has typed, Ctrl-E
 * goes to the line's end, and Ctrl-K there joins the next. Says whether that is still going on.
 */
static bool probe_for_draft(struct prompts *prompts, struct prompt *prompt, int64_t now_ms)
{
	const char *keys = has_person(prompts) ? "\x05" : "\x05\x0b\x05\x0b\x05";

	prompts->has_noted_draft = false;
	if (prompts->probed_ms >= prompts->evidence->pressed_ms ||
	    !prompts->evidence->knows_ready || streams_take_lines(prompts->streams))
		return false;
	if (now_ms - prompt->typed_ms < STEADY_MS)
		return true;
	if (prompts->probe_keys < strlen(keys)) {
		streams_type(prompts->streams, keys + prompts->probe_keys++, 1);
		prompt->typed_ms = now_ms;
		return true;
	}
	prompts->probe_keys = 0;
	prompts->probed_ms = now_ms;
	return false;
}

static void enter(struct prompts *prompts, struct prompt *prompt, int64_t now_ms)
{
	type(prompts, "\r");
	prompt->stage = ENTERED;
	prompt->typed_ms = now_ms;
	prompt->keys++;
	if (prompt->asked)
		close_prompt(prompts, prompt, NULL);
	else
		evidence_expect(prompts->evidence, now_ms, START_PATIENCE_MS);
}

/* One that is still starting may show its prompt, and then drop what is typed there. */
static void paste_again(struct prompts *prompts, struct prompt *prompt)
{
	if (prompt->pastes < PASTES_MAX)
		prompt->stage = WAITING;
	else
		give_up(prompts, prompt, "the agent has dropped what was pasted");
}

/* An agent that is slow to draw shows the rest of a person's draft only after the probe. A long
 * paste shows as a label in brackets. */
static bool starts_with_draft(const struct prompts *prompts, const struct prompt *prompt)
{
	const char *shown = prompts->evidence->screen.draft;

	if (!shown || prompt->asked || prompt->pastes > 1 || !prompts->evidence->pressed_ms)
		return false;
	shown += strspn(shown, " \n");

	scoped_free char *word = xstrndup(shown, strcspn(shown, " \n"));
	return *word != '[' && !strstr(prompt->text, word);
}

static void step_prompt(struct prompts *prompts, struct prompt *prompt, int64_t now_ms)
{
	const struct evidence *evidence = prompts->evidence;
	int64_t waited_ms = now_ms - prompt->typed_ms;
	bool shows_text = evidence->screen.is_ready && evidence->screen.draft;

	if (prompt->stage == WAITING && is_due(prompt) && is_ready(prompts, now_ms)) {
		if (evidence->screen.draft)
			clear_draft(prompts, prompt);
		else if (!probe_for_draft(prompts, prompt, now_ms))
			paste(prompts, prompt, now_ms);
	} else if (prompt->stage == PASTED && waited_ms >= ENTER_AFTER_MS) {
		if (evidence->knows_ready ? shows_text && !starts_with_draft(prompts, prompt) :
					    !evidence->screen.question)
			enter(prompts, prompt, now_ms);
		else if (waited_ms >= START_PATIENCE_MS && is_ready(prompts, now_ms))
			paste_again(prompts, prompt);
	} else if (prompt->stage == ENTERED && waited_ms >= ENTER_AGAIN_MS && shows_text &&
		   !evidence->is_real && evidence->resting_ms && prompt->keys < ENTERS_MAX &&
		   evidence->pressed_ms < prompt->typed_ms) {
		/* The last may only have completed a file's name. */
		enter(prompts, prompt, now_ms);
	}
}

/* What has been typed of it may show as a part of the question. */
static bool is_still_asked(const struct run *run, const struct prompt *answer)
{
	if (run->status.agent.attention != ATTENTION_QUESTION)
		return false;
	if (answer->stage == WAITING && !answer->is_next)
		return run->status.agent.question == answer->question;
	return (answer->stage != WAITING && answer->stage != CHOSEN) ||
	       str_eq(run->speech.last_message, answer->asked);
}

/* The item that ends such a list has no number. The pointer is taken round to it, or where that has
 * no effect, down. */
static void finish_ticking(struct prompts *prompts, struct prompt *answer, int64_t now_ms)
{
	bool has_moved = answer->stage == WAITING ||
			 prompts->evidence->printed_ms >= answer->typed_ms;

	if (prompts->evidence->screen.is_on_finish) {
		enter(prompts, answer, now_ms);
	} else if (answer->keys >= 2 * ARROWS_MAX) {
		give_up(prompts, answer, "its list has no item that ends it");
	} else if (has_moved || now_ms - answer->typed_ms >= ENTER_AGAIN_MS) {
		answer->keys = MAX(answer->keys + 1, has_moved ? 0 : ARROWS_MAX);
		type(prompts, answer->keys < ARROWS_MAX ? "\033[A" : "\033[B");
		answer->stage = FINISHING;
		answer->typed_ms = now_ms;
	}
}

static void step_answer(struct prompts *prompts, struct prompt *answer, int64_t now_ms)
{
	if (answer->stage != WAITING && now_ms - answer->typed_ms < ENTER_AFTER_MS)
		return;
	if (!is_still_asked(prompts->with->run, answer)) {
		give_up(prompts, answer, "the question has gone");
	} else if (answer->is_next) {
		finish_ticking(prompts, answer, now_ms);
	} else if (answer->stage == WAITING) {
		type(prompts, answer->choice_keys);
		answer->stage = CHOSEN;
		answer->typed_ms = now_ms;
		if (!answer->text && !answer->tick_key)
			close_prompt(prompts, answer, NULL);
	} else if (answer->tick_key) {
		type(prompts, answer->tick_key);
		close_prompt(prompts, answer, NULL);
	} else {
		(answer->stage == CHOSEN ? paste : enter)(prompts, answer, now_ms);
	}
}

static void explain_wait(const struct prompts *prompts, struct prompt *prompt)
{
	const struct run *run = prompts->with->run;
	enum attention attention = run->status.agent.attention;
	bool waits = attention == ATTENTION_QUESTION || attention == ATTENTION_APPROVAL;

	if (waits && !prompt->has_explained && prompt->stage == ENTERED &&
	    peer_is_open(&prompt->sender)) {
		json_object *notice = message_new(MSG_NOTICE);
		scoped_free char *question =
			text_flatten(run->speech.last_message ? run->speech.last_message : "");
		scoped_free char *text =
			attention == ATTENTION_QUESTION ?
				xasprintf("it asks, and waits for \"paddock send --answer\": %s",
					  question) :
				xstrdup("it waits for a request; see \"paddock requests\"");

		json_set_string(notice, "text", text);
		peer_send(&prompt->sender, notice);
	}
	prompt->has_explained = waits;
}

bool prompts_step(struct prompts *prompts, int64_t now_ms)
{
	struct prompt *first = prompts->list;
	bool can_type = first && prompts->with->run->status.state == RUN_RUNNING &&
			prompts->with->ordered_end == END_EXIT &&
			streams_screen_is_current(prompts->streams);

	if (first)
		explain_wait(prompts, first);
	if (can_type)
		(first->asked ? step_answer : step_prompt)(prompts, first, now_ms);
	count(prompts);
	return prompts->list && is_due(prompts->list);
}

static void await_lift(const struct prompts *prompts, struct prompt *prompt, int64_t otherwise_ms)
{
	int64_t lifts_ms = prompts->with->run->status.agent.lifts_ms;

	prompt->stage = WAITING;
	prompt->keys = prompt->pastes = 0;
	prompt->not_before_ms = lifts_ms > clock_wall_ms() ? lifts_ms :
							     clock_wall_ms() + otherwise_ms;
}

void prompts_end_turn(struct prompts *prompts, const char *reply, bool has_failed)
{
	struct prompt *prompt = prompts->list;

	while (prompt && prompt->asked)
		prompt = prompt->next;
	if (!prompt || prompt->stage != ENTERED)
		return;
	if (has_failed && prompt->awaits_lift && prompts->with->run->status.agent.is_limited &&
	    prompt->retries++ < RETRIES_MAX) {
		await_lift(prompts, prompt, RETRY_MS);
		return;
	}

	json_object *end = message_new(MSG_EXITED);
	json_set_string(end, "text", reply);
	json_set_bool(end, "failed", has_failed);
	close_prompt(prompts, prompt, end);
}

static bool asks_for_own_words(const char *choice)
{
	static const char *const marks[] = { "Type something", "Type something else",
					     "Type your own answer", "Enter a custom value" };

	for (size_t i = 0; i < ARRAY_LEN(marks); i++)
		if (str_after(choice, marks[i]) && strchr(".:", choice[strlen(marks[i])]))
			return true;
	return false;
}

/* By its number or by its label, counting from 1; or 0. */
static size_t find_choice(const struct strv *choices, const char *text)
{
	char *end;
	unsigned long number = strtoul(text, &end, 10);

	if (!*end)
		return number <= choices->count ? number : 0;
	for (size_t i = 0; i < choices->count; i++) {
		const char *label = choices->items[i];

		label += *label == '[' && strstr(label, "] ") ? strstr(label, "] ") + 2 - label : 0;
		if (strncasecmp(label, text, strlen(text)) == 0 && strchr(":", label[strlen(text)]))
			return i + 1;
	}
	return 0;
}

static bool is_confirmation(const struct strv *choices)
{
	return choices->count == 1 && str_eq(choices->items[0], CHOICE_CONFIRM);
}

static int spell_choice(const struct prompts *prompts, size_t number, char keys[3],
			struct error *err)
{
	if (number > 9)
		return error_set(err, "no key stands for that choice; attach, and choose it there");
	if (is_confirmation(&prompts->with->run->speech.choices))
		keys[0] = '\r';
	else
		snprintf(keys, 3, "%c%s", (int)('0' + number),
			 streams_take_lines(prompts->streams) ? "\r" : "");
	return 0;
}

static int answer(struct prompts *prompts, const char *text, int64_t question, struct error *err)
{
	const struct run *run = prompts->with->run;
	const struct strv *choices = &run->speech.choices;
	size_t chosen = find_choice(choices, text), own = 0;
	bool is_repeated = question == prompts->answered &&
			   clock_awake_ms() - prompts->answered_ms < ANSWER_AGAIN_MS;
	bool has_menu = choices->count > 0 && !is_confirmation(choices);
	bool is_next = chosen && chosen == choices->count &&
		       str_eq(choices->items[chosen - 1], CHOICE_NEXT);
	char keys[3] = "";

	if (run->status.agent.attention != ATTENTION_QUESTION || run->status.state != RUN_RUNNING)
		return error_set(err, "%s asks nothing now", run->plan.name);
	if (question != run->status.agent.question || is_repeated)
		return error_set(err,
				 "that question has been answered, or has changed; look again");
	for (size_t i = 0; i < choices->count; i++)
		own = asks_for_own_words(choices->items[i]) ? i + 1 : own;
	if (chosen && chosen == own)
		return error_set(err, "that choice stands for your own words; give those");
	if (!chosen && has_menu && (!own || !text[strspn(text, "0123456789")]))
		return error_set(err, "that is none of its choices; give one number from 1 to %zu",
				 choices->count);
	if ((chosen || has_menu) && !is_next &&
	    spell_choice(prompts, chosen ? chosen : own, keys, err) < 0)
		return -1;

	json_object *habits = json_get(run->plan.profile, "prompt", json_type_object);
	if (is_next)
		keys[0] = *json_get_string(habits, "finishKey", "");
	prompts->list = NEW(struct prompt, chosen ? NULL : xstrdup(text), .question = question,
			    .tick_key = chosen && *choices->items[chosen - 1] == '[' ?
						json_get_string(habits, "tickKey", NULL) :
						NULL,
			    .asked = xstrdup(run->speech.last_message),
			    .choice_keys = { keys[0], keys[1] }, .is_next = is_next && !keys[0],
			    .next = prompts->list);
	prompts->answered_ms = clock_awake_ms();
	prompts->answered = question;
	journal_note(prompts->with->journal,
		     event_typing("answer", chosen ? choices->items[chosen - 1] : text, NULL));
	return 0;
}

static void on_sender_spoke(void *prompt, struct message *message)
{
	(void)prompt, (void)message;
}

static struct prompt *add(struct prompts *prompts, const char *text, bool awaits_lift,
			  struct error *err)
{
	const struct agent_status *status = &prompts->with->run->status.agent;

	if (status->unsent >= PROMPTS_MAX) {
		error_set(err, "%d prompts wait for it already", PROMPTS_MAX);
		return NULL;
	}

	struct prompt *prompt = NEW(struct prompt, xstrdup(text), .awaits_lift = awaits_lift);
	if (awaits_lift)
		await_lift(prompts, prompt, 0);
	/* Whoever sends another has stopped waiting for the limit. */
	list_each(other, prompts->list)
		other->not_before_ms = MIN(other->not_before_ms, prompt->not_before_ms);
	list_append(&prompts->list, prompt);
	journal_note(prompts->with->journal, event_typing("send", text, NULL));
	return prompt;
}

void prompts_take(struct prompts *prompts, int socket, json_object *order)
{
	static const struct peer_handlers handlers = { .received = on_sender_spoke };
	const struct run *run = prompts->with->run;
	scoped_fd int sender = socket;
	struct error err;
	scoped_free char *text = prompt_clean(json_get_string(order, "text", ""), &err);
	int64_t question = json_get_int(order, "question", -1);
	struct prompt *prompt = NULL;
	bool is_taken = false;

	if (!run->plan.pty)
		error_set(&err, "%s has no terminal to type at; \"paddock new\" gives an agent one",
			  run->plan.name);
	else if (text && question >= 0)
		is_taken = answer(prompts, text, question, &err) == 0;
	else if (text)
		is_taken = (prompt = add(prompts, text, json_get_bool(order, "whenLifted"),
					 &err)) != NULL;
	count(prompts);
	message_post(sender, is_taken ? message_new(MSG_OK) : message_error(&err));
	if (prompt && json_get_bool(order, "wait"))
		peer_open(&prompt->sender, prompts->with->loop, fd_take(&sender), &handlers,
			  prompt);
}

struct prompts *prompts_open(const struct part_context *with, struct streams *streams,
			     struct evidence *evidence)
{
	return NEW(struct prompts, with, streams, .evidence = evidence);
}

void prompts_close(struct prompts *prompts)
{
	if (!prompts)
		return;
	list_each_safe(prompt, prompts->list)
		if (prompt->stage < ENTERED)
			give_up(prompts, prompt, "the run ended first");
		else
			close_prompt(prompts, prompt, NULL);
	count(prompts);
	free(prompts);
}
