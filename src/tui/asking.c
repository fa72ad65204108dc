#include "asking.h"

#include "editor.h"
#include "input.h"
#include "sheet.h"

#define DIALOG_WIDTH 84
#define TEXT_ROWS_LEAST 3

struct question {
	struct frame *frame;
	struct asking asking; /* with copies of its texts */
	struct strv texts;
	bool takes_text;
	struct text_input input;
	struct error problem;
};

static void draw(void *dialog, struct rect screen)
{
	const struct question *question = dialog;
	int width = MIN(DIALOG_WIDTH, screen.width);
	int text_rows = question->takes_text ? CLAMP(text_input_rows(&question->input, width - 6),
						     TEXT_ROWS_LEAST, screen.height / 2) :
					       0;
	scoped_sheet struct sheet about = { .width = width - 4 };
	scoped_sheet struct sheet problem = { .width = width - 4 };

	sheet_add_lines(&about, question->takes_text ? ROLE_DIM : ROLE_TEXT,
			question->asking.about);
	sheet_add(&problem, NULL, ROLE_BAD, "%s", question->problem.text);

	int other_rows = text_rows + problem.count + 1;
	struct rect inside = canvas_box(rect_centered(screen, width, about.count + other_rows + 2),
					question->asking.title, NULL, ROLE_FOCUS);
	struct pen keys = pen_at(inside, inside.height - 1);

	sheet_draw(&about, rect_take_top(&inside, MAX(inside.height - other_rows, 0)), 0);

	struct rect text = rect_take_top(&inside, text_rows);
	sheet_draw(&problem, rect_rows(inside, 0, inside.height - 1), 0);
	pen_hint(&keys, question->takes_text ? "Enter" : "y", question->asking.verb, true);
	pen_hint(&keys, "Esc", question->takes_text ? "later" : "no", true);
	if (!question->takes_text)
		return;
	canvas_text(rect_take_left(&text, 2), 0, ROLE_KEY, ">");
	text_input_draw_lines(&question->input, text, question->asking.hint, true);
	pen_hint(&keys, "Ctrl-J", "new line", true);
	pen_hint(&keys, "Ctrl-G", "$EDITOR", true);
}

static bool on_key(void *dialog, struct keystroke key)
{
	struct question *question = dialog;
	const struct asking *asking = &question->asking;
	uint32_t pressed = key.is_pasted ? PRESS_OTHER : key.code;

	question->problem.text[0] = '\0';
	if (!question->takes_text)
		return pressed == 'y' ?
			       asking->take(asking->context, NULL, &question->problem) < 0 :
			       key.is_pasted;
	if (pressed == CONTROL('G')) {
		scoped_free char *edited = editor_edit(question->frame,
						       buf_text(&question->input.text),
						       &question->problem);

		if (edited)
			text_input_set(&question->input, edited);
	} else if (pressed != PRESS_ESCAPE && text_input_edit_lines(&question->input, key)) {
		if (asking->take(asking->context, buf_text(&question->input.text),
				 &question->problem) < 0)
			return true;
		text_input_set(&question->input, "");
		return false;
	}
	return pressed != PRESS_ESCAPE;
}

static void free_question(void *dialog)
{
	struct question *question = dialog;

	if (question->takes_text)
		frame_keep_draft(question->frame, question->asking.draft,
				 buf_text(&question->input.text));
	buf_free(&question->input.text);
	strv_free(&question->texts);
	free(question);
}

static void open_question(struct frame *frame, struct asking asking, bool takes_text)
{
	static const struct dialog_kind kind = { draw, on_key, .free = free_question };
	struct question *question = NEW(struct question, frame, asking, .takes_text = takes_text);
	const char **texts[] = { &question->asking.title, &question->asking.about,
				 &question->asking.hint, &question->asking.verb,
				 &question->asking.draft };

	for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
		strv_push(&question->texts, *texts[i] ? *texts[i] : "");
		*texts[i] = question->texts.items[i];
	}
	text_input_set(&question->input,
		       json_get_string(frame_drafts(frame), question->asking.draft, ""));
	json_object_object_del(frame_drafts(frame), question->asking.draft);
	frame_open_dialog(frame, &kind, question);
}

void asking_for_text(struct frame *frame, struct asking asking)
{
	open_question(frame, asking, true);
}

void asking_for_yes(struct frame *frame, struct asking asking)
{
	open_question(frame, asking, false);
}
