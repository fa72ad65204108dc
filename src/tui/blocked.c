#include "paddock/base/clock.h"
#include "paddock/logview/entry.h"
#include "paddock/tui/parts.h"
#include "paddock/tui/sheet.h"

#include <inttypes.h>

static int selected_index(const struct tui *tui)
{
	const struct denials *denials = &tui->board.denials;

	for (size_t i = 0; i < denials->count; i++)
		if (denials->items[i].serial == tui->denial)
			return (int)i;
	return (int)denials->count - 1;
}

static void move(struct tui *tui, int rows)
{
	const struct denials *denials = &tui->board.denials;
	int index = MAX(selected_index(tui) + rows, 0);

	tui->denial = index < (int)denials->count - 1 ? denials->items[index].serial : 0;
}

static void fill_details(struct sheet *sheet, json_object *event)
{
	static const char *const fields[][2] = {
		{ "run", "run" }, { "id", "toolCallId" }, { "kind", "kind" },
		{ "by", "by" },	  { "reason", "reason" },
	};
	scoped_log_entry struct log_entry entry = log_entry_of(event);
	char time[TIME_TEXT_SIZE];

	sheet->label_width = 7;
	sheet_add(sheet, NULL, ROLE_STRONG, "%s", entry.subject);
	sheet_add(sheet, "at", ROLE_TEXT, "%s", time_format_local(entry.at_ms, "%F %T", time));
	for (size_t i = 0; i < ARRAY_LEN(fields); i++)
		sheet_add(sheet, fields[i][0], ROLE_TEXT, "%s",
			  json_get_string(event, fields[i][1], ""));
	sheet_add(sheet, "input", ROLE_TEXT, "%s",
		  json_exact(json_get(event, "input", json_type_object), NULL));
}

static void open_selected(struct tui *tui)
{
	if (tui->board.denials.count > 0)
		page_open(tui, "Blocked call", fill_details,
			  tui->board.denials.items[selected_index(tui)].event);
}

static void draw_denial(const struct tui *tui, struct rect area, const struct denial *denial,
			bool is_selected)
{
	scoped_log_entry struct log_entry entry = log_entry_of(denial->event);
	struct pen first = pen_at(&tui->canvas, area, 0), second = pen_at(&tui->canvas, area, 1);
	scoped_free char *kind = denial->count > 1 ?
					 xasprintf(" %s x%" PRId64, entry.kind, denial->count) :
					 xasprintf(" %s", entry.kind);
	char time[TIME_TEXT_SIZE];

	if (is_selected) {
		pen_select(&first);
		pen_select(&second);
	}
	pen_text(&first, ROLE_DIM, time_format_local(denial->at_ms, "%T ", time));
	pen_right(&first, ROLE_BAD, kind);
	pen_text(&first, ROLE_STRONG, denial->name);
	pen_printf(&second, ROLE_TEXT, "%s %s", is_selected ? ">" : " ", entry.subject);
	pen_printf(&second, ROLE_DIM, ": %s", entry.outcome);
}

static void draw(struct tui *tui, struct rect area, enum role border)
{
	const struct denials *denials = &tui->board.denials;
	int64_t total = 0;

	for (size_t i = 0; i < tui->board.count; i++)
		total += run_of(tui->board.runs[i])->status.blocked;

	scoped_free char *title = total ? xasprintf("4 Blocked (%" PRId64 ")", total) :
					  xstrdup("4 Blocked");
	struct rect inside = canvas_box(&tui->canvas, area, title, NULL, border);
	int selected = selected_index(tui), visible = inside.height / 2;
	int top = tui->tops[PANE_BLOCKED] = scroll_to_show(tui->tops[PANE_BLOCKED], selected,
							   visible, (int)denials->count);
	struct pen pen = pen_at(&tui->canvas, inside, 0);

	if (denials->count == 0)
		pen_text(&pen, ROLE_DIM,
			 total ? "See \"paddock audit --blocked\"." : "No blocked calls.");
	for (int i = top; i < MIN(top + visible, (int)denials->count); i++)
		draw_denial(tui,
			    (struct rect){ inside.x, inside.y + 2 * (i - top), inside.width, 2 },
			    &denials->items[i], border == ROLE_FOCUS && i == selected);
}

const struct pane pane_blocked = { draw, move, open_selected };
