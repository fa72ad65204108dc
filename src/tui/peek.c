#include "peek.h"

#include <stdio.h>

#include "background.h"
#include "input.h"
#include "paddock/base/clock.h"
#include "paddock/base/fd.h"
#include "paddock/base/text.h"
#include "paddock/client/tasks.h"
#include "sheet.h"
#include "tally.h"

#define PEEK_WIDTH 100
#define REPLY_ROWS_MOST 5
#define NO_QUESTION (-1)

struct peek {
	struct frame *frame;
	char run[RUN_ID_SIZE];
	char draft[RUN_ID_SIZE + sizeof("reply ")]; /* its name among the frame's */
	int viewing; /* the socket by which its keeper knows that it is looked at */
	loop_fn *next;
	void *context;

	/* The one that was on the screen when the reply was begun. A later one gets no answer from
	 * it. */
	int64_t question;
	size_t choice; /* from 1; or 0 */
	struct text_input reply;
	struct error problem;
	int top, page;
};

static int64_t question_of(const struct run *run)
{
	bool asks = run_is_live(run) && run->status.agent.attention == ATTENTION_QUESTION;

	return asks ? run->status.agent.question : NO_QUESTION;
}

static void follow_question(struct peek *peek, const struct run *run)
{
	if (peek->question == question_of(run))
		return;
	peek->choice = 0;
	if (peek->reply.text.length == 0)
		peek->question = question_of(run);
}

/* Returns the line of the selected choice, or -1. */
static int fill(const struct peek *peek, const struct run *run, struct sheet *sheet)
{
	const struct speech *speech = &run->speech;
	const struct agent_status *agent = &run->status.agent;
	scoped_free char *task = text_flatten(speech->task ? speech->task : "");
	char time[TIME_TEXT_SIZE];
	int chosen = -1;

	if (*task)
		sheet_add_line(sheet, ROLE_DIM, "Task: %s", task);
	sheet_add_lines(sheet, agent->attention == ATTENTION_ERROR ? ROLE_BAD : ROLE_TEXT,
			speech->last_message ? speech->last_message : "It has said nothing yet.");
	for (size_t i = 0; i < speech->choices.count; i++) {
		chosen = peek->choice == i + 1 ? sheet->count : chosen;
		sheet_add(sheet, NULL, peek->choice == i + 1 ? ROLE_KEY : ROLE_STRONG, "%c %zu. %s",
			  peek->choice == i + 1 ? '>' : ' ', i + 1, speech->choices.items[i]);
	}
	if (agent->is_in_turn && run_is_busy(run) && *run->status.activity)
		sheet_add_line(sheet, ROLE_DIM, "Now: %s", run->status.activity);
	if (agent->lifts_ms)
		sheet_add(sheet, NULL, ROLE_WAITING, "Its limit lifts at %s.",
			  time_format_local(agent->lifts_ms, "%a %R", time));
	if (agent->unsent)
		sheet_add(sheet, NULL, ROLE_WAITING,
			  "%d of your prompts will be typed when it is ready.", (int)agent->unsent);
	return chosen;
}

static const char *reply_hint(const struct peek *peek, const struct run *run)
{
	if (peek->question != NO_QUESTION)
		return run->speech.choices.count ? "a number, or your own words" : "your answer";
	if (!run_is_live(run))
		return "a prompt to continue it with";
	return run->status.agent.is_in_turn ? "a prompt for after its turn" : "your reply";
}

static void draw_keys(const struct peek *peek, const struct run *run, struct pen pen, bool has_more)
{
	bool is_answer = peek->question != NO_QUESTION;

	pen_hint(&pen, "Enter", is_answer ? "answer" : "send",
		 peek->choice || peek->reply.text.length > 0);
	pen_hint(&pen, "Esc", "close", true);
	if (has_more)
		pen_hint(&pen, peek->top > 0 ? "PgUp" : "PgDn", "more", true);
	if (is_answer && run->speech.choices.count > 0)
		pen_hint(&pen, "Up Down", "choose", true);
	pen_hint(&pen, "Ctrl-\\", "next", peek->reply.text.length == 0);
	pen_hint(&pen, "Ctrl-J", "new line", true);
}

static void draw(void *dialog, struct rect screen)
{
	struct peek *peek = dialog;
	const struct board_run *entry = board_find(frame_board(peek->frame), peek->run);
	const struct run *run = entry ? run_of(entry) : &(struct run){ .status.state = RUN_ENDED };
	int width = MIN(PEEK_WIDTH, screen.width);
	scoped_sheet struct sheet said = { .width = width - 4 };
	scoped_sheet struct sheet problem = { .width = width - 4 };

	follow_question(peek, run);
	sheet_add(&problem, NULL, ROLE_BAD, "%s", peek->problem.text);

	int chosen = fill(peek, run, &said);
	int reply_rows = MIN(text_input_rows(&peek->reply, width - 6),
			     MIN(REPLY_ROWS_MOST, screen.height / 4));
	int foot_rows = problem.count + reply_rows + 1;
	struct rect inside = canvas_box(rect_centered(screen, width, said.count + foot_rows + 2),
					entry ? run->plan.name : "It has been removed",
					run_state_word(run),
					run_need(run) ? attention_role(run_need(run)) : ROLE_FOCUS);

	peek->page = MAX(inside.height - foot_rows, 1);
	peek->top = chosen < 0 ? CLAMP(peek->top, 0, said.count - peek->page) :
				 scroll_to_show(peek->top, chosen, peek->page, said.count);
	sheet_draw(&said, rect_take_top(&inside, peek->page), peek->top);
	sheet_draw(&problem,
		   rect_take_top(&inside, MIN(problem.count, inside.height - reply_rows - 1)), 0);

	struct rect reply = rect_take_top(&inside, reply_rows);
	canvas_text(rect_take_left(&reply, 2), 0, ROLE_KEY, ">");
	text_input_draw_lines(&peek->reply, reply, reply_hint(peek, run), true);
	draw_keys(peek, run, pen_at(inside, 0), peek->page < said.count);
}

static int deliver(const struct client *client, const struct run *run, struct launch launch,
		   json_object *reply, struct error *err)
{
	int64_t question = json_get_int(reply, "question", NO_QUESTION);
	struct sending sending = { json_get_string(reply, "text", ""),
				   .question = question == NO_QUESTION ? NULL : &question };
	char id[RUN_ID_SIZE];

	if (!run_is_live(run) && !sending.question)
		return task_continue(client, run, sending.text, launch, id, err) < 0 ?
			       -1 :
			       background_say(reply, "%s goes on.", run->plan.name);

	scoped_fd int socket = task_send(client, run, sending, err);
	if (socket < 0)
		return -1;
	if (!sending.question && json_get_bool(reply, "isInTurn"))
		return background_say(reply, "%s gets it after its turn.", run->plan.name);
	return background_say(reply, "%s %s.", sending.question ? "Answered" : "Sent to",
			      run->plan.name);
}

static int send_reply(struct peek *peek, const struct run *run)
{
	scoped_free char *number = xasprintf("%zu", peek->choice);
	bool is_typed = peek->reply.text.length > 0;
	json_object *reply = json_object_new_object();

	json_set_string(reply, "text", is_typed ? peek->reply.text.data : number);
	json_set_string(reply, "draft", is_typed ? peek->draft : NULL);
	json_set_int(reply, "question", peek->question);
	json_set_bool(reply, "isInTurn", run->status.agent.is_in_turn);
	return background_do(peek->frame, run, (struct quick_work){ deliver, .asked = reply },
			     &peek->problem);
}

static bool on_key(void *dialog, struct keystroke key)
{
	struct peek *peek = dialog;
	const struct board_run *entry = board_find(frame_board(peek->frame), peek->run);
	uint32_t pressed = key.is_pasted ? PRESS_OTHER : key.code;
	bool is_empty = peek->reply.text.length == 0,
	     is_arrow = pressed == PRESS_UP || pressed == PRESS_DOWN;
	size_t choices = entry && peek->question != NO_QUESTION ?
				 run_of(entry)->speech.choices.count :
				 0;

	peek->problem.text[0] = '\0';
	if (pressed == PRESS_NEXT && is_empty)
		peek->next(peek->context);
	if (!entry || pressed == PRESS_ESCAPE || (pressed == PRESS_NEXT && is_empty))
		return false;
	if (is_arrow && is_empty && choices > 0) {
		peek->choice = pressed == PRESS_DOWN ? MIN(peek->choice + 1, choices) :
						       MAX(peek->choice, (size_t)2) - 1;
	} else if ((is_arrow && is_empty) || pressed == PRESS_PAGE_UP ||
		   pressed == PRESS_PAGE_DOWN || pressed == PRESS_WHEEL_UP ||
		   pressed == PRESS_WHEEL_DOWN) {
		peek->choice = 0;
		peek->top = CLAMP(peek->top + keystroke_movement(key, peek->page), 0, MOVE_ALL);
	} else if (text_input_edit_lines(&peek->reply, key)) {
		return (is_empty && !peek->choice) || send_reply(peek, run_of(entry)) < 0;
	} else {
		peek->choice = 0;
	}
	return true;
}

static void free_peek(void *dialog)
{
	struct peek *peek = dialog;

	fd_close(&peek->viewing);
	buf_free(&peek->reply.text);
	free(peek);
}

void peek_open(struct frame *frame, const char *run, loop_fn *next, void *context)
{
	static const struct dialog_kind kind = { draw, on_key, .free = free_peek };
	const struct board_run *entry = board_find(frame_board(frame), run);

	if (!entry || !run_of(entry)->status.agent.attention) {
		frame_say(frame, ROLE_TEXT,
			  entry && run_has_not_started(run_of(entry)) ?
				  "It has not started." :
				  "Select an agent to hear from.");
		return;
	}

	struct peek *peek = NEW(struct peek, frame,
				.viewing = task_view(frame_client(frame), run_of(entry)),
				.next = next, .context = context, .question = NO_QUESTION,
				.top = MOVE_ALL /* since a reply ends in what it wants of you */);
	str_copy(peek->run, sizeof(peek->run), run);
	follow_question(peek, run_of(entry));
	snprintf(peek->draft, sizeof(peek->draft), "reply %s", peek->run);
	text_input_set(&peek->reply, json_get_string(frame_drafts(frame), peek->draft, ""));
	json_object_object_del(frame_drafts(frame), peek->draft);
	frame_open_dialog(frame, &kind, peek);
}
