/* The dialogs that any view may open: a page of text, and the line on which a filter is typed. */
#include "dialogs.h"

#include "input.h"
#include "paddock/base/clock.h"

#define PAGE_WIDTH 100

struct page {
	char *title;
	page_fill_fn *fill;
	json_object *subject;
	int top, height;
	struct sheet sheet;
};

static void draw_page(void *dialog, struct rect screen)
{
	struct page *page = dialog;
	int width = MIN(PAGE_WIDTH, screen.width);
	struct sheet *sheet = &page->sheet;

	if (sheet->width != width - 4) {
		sheet_free(sheet);
		*sheet = (struct sheet){ .width = width - 4 };
		page->fill(sheet, page->subject);
	}

	struct rect area = rect_centered(screen, width, sheet->count + 2);
	const char *note = sheet->count > area.height - 2 ? "j k scroll, Esc closes" : "Esc closes";
	page->height = area.height - 2;
	page->top = CLAMP(page->top, 0, sheet->count - page->height);
	sheet_draw(sheet, canvas_box(area, page->title, note, ROLE_FOCUS), page->top);
}

static bool on_page_key(void *dialog, struct keystroke key)
{
	struct page *page = dialog;

	if (key.is_pasted)
		return true;
	page->top = CLAMP(page->top + keystroke_movement(key, page->height), 0, MOVE_ALL);
	return key.code != PRESS_ESCAPE && key.code != PRESS_ENTER && key.code != 'q' &&
	       key.code != '?';
}

static void free_page(void *dialog)
{
	struct page *page = dialog;

	json_object_put(page->subject);
	sheet_free(&page->sheet);
	free(page->title);
	free(page);
}

static const struct dialog_kind page_kind = { draw_page, on_page_key, .free = free_page };

static struct page *page_new(const char *title, page_fill_fn *fill, json_object *subject)
{
	return NEW(struct page, xstrdup(title), fill, json_object_get(subject), .height = 1);
}

void page_open(struct frame *frame, const char *title, page_fill_fn *fill, json_object *subject)
{
	frame_open_dialog(frame, &page_kind, page_new(title, fill, subject));
}

void page_open_later(struct frame *frame, const char *title, page_fill_fn *fill,
		     json_object *subject)
{
	frame_open_dialog_later(frame, &page_kind, page_new(title, fill, subject));
}

struct filter_line {
	const char *hint;
	filter_fn *apply;
	void *context;
	struct text_input field;
	struct error problem;
};

int filter_set(struct filter *filter, const char *text, struct error *err)
{
	scoped_query struct query query = { 0 };

	if (query_parse(&query, text, clock_wall_ms(), err) < 0)
		return -1;
	filter_clear(filter);
	str_replace(&filter->text, query.count > 0 ? text : NULL);
	filter->query = query;
	query = (struct query){ 0 };
	return 0;
}

void filter_clear(struct filter *filter)
{
	query_free(&filter->query);
	free(TAKE(filter->text));
}

char *filter_title(const struct filter *filter, const char *name, const char *detail)
{
	return xasprintf("%s%s%s%s", name, detail, filter->text ? "  /" : "",
			 filter->text ? filter->text : "");
}

static void draw_line(void *dialog, struct rect screen)
{
	const struct filter_line *line = dialog;
	struct pen pen = pen_at(rect_rows(rect_inset(screen), screen.height, 1), 0);
	struct pen aside = pen;

	aside.x = MAX(pen.right / 3, (int)line->field.text.length + 5);
	if (line->field.text.length > 0 && aside.right - aside.x >= 22)
		pen_right(&aside, *line->problem.text ? ROLE_BAD : ROLE_DIM,
			  *line->problem.text ? line->problem.text : "Enter keeps, Esc drops");
	pen.right = aside.right;
	pen_text(&pen, ROLE_KEY, "/");
	text_input_draw(&line->field, &pen, line->hint, true);
}

static bool on_line_key(void *dialog, struct keystroke key)
{
	struct filter_line *line = dialog;
	scoped_free char *before = xstrdup(buf_text(&line->field.text));

	if (key.code == PRESS_ENTER && !key.is_pasted)
		return *line->problem.text != '\0';
	if (key.code == PRESS_ESCAPE && !key.is_pasted) {
		line->apply(line->context, "", &line->problem);
		return false;
	}
	text_input_edit(&line->field, key);
	if (!str_eq(before, buf_text(&line->field.text)) &&
	    line->apply(line->context, buf_text(&line->field.text), &line->problem) == 0)
		line->problem.text[0] = '\0';
	return true;
}

static void free_line(void *dialog)
{
	struct filter_line *line = dialog;

	buf_free(&line->field.text);
	free(line);
}

void filter_line_open(struct frame *frame, const char *text, const char *hint, filter_fn *apply,
		      void *context)
{
	static const struct dialog_kind kind = { draw_line, on_line_key, free_line,
						 .is_a_line = true };
	struct filter_line *line = NEW(struct filter_line, .hint = hint, .apply = apply,
				       .context = context);

	text_input_set(&line->field, text ? text : "");
	frame_open_dialog(frame, &kind, line);
}
