/* The pane that lists blocked calls, the latest last. */
#include "learning.h"
#include "paddock/base/clock.h"
#include "paddock/base/path.h"
#include "paddock/base/units.h"
#include "paddock/logview/entry.h"
#include "pane.h"
#include "share_dialog.h"

#include <inttypes.h>

struct blocked_pane {
	struct pane base;
	int64_t denial; /* the serial of the selected one; 0 follows the latest */
};

/* Those that pass the filter. */
struct shown {
	const struct denial *items[DENIALS_MAX];
	int count, selected;
};

static struct shown list_shown(const struct blocked_pane *pane)
{
	const struct filter *filter = &pane->base.filter;
	const struct denials *denials = &pane->base.board->denials;
	struct shown shown = { .selected = -1 };

	for (size_t i = 0; i < denials->count; i++) {
		if (!query_matches(&filter->query, denials->items[i].event))
			continue;
		if (denials->items[i].serial == pane->denial)
			shown.selected = shown.count;
		shown.items[shown.count++] = &denials->items[i];
	}
	shown.selected = shown.selected < 0 ? shown.count - 1 : shown.selected;
	return shown;
}

static void move(void *state, int rows)
{
	struct blocked_pane *pane = state;
	struct shown shown = list_shown(pane);
	int index = MAX(shown.selected + rows, 0);

	pane->denial = index < shown.count - 1 ? shown.items[index]->serial : 0;
}

static const struct denial *selected_denial(const struct blocked_pane *pane)
{
	struct shown shown = list_shown(pane);

	return shown.count > 0 ? shown.items[shown.selected] : NULL;
}

static const char *source(void *state)
{
	const struct blocked_pane *pane = state;
	const struct denial *denial = selected_denial(pane);

	if (denial && *denial->run)
		return denial->run;
	for (size_t i = 0; denial && i < pane->base.board->log_count; i++) {
		const char *path = pane->base.board->logs[i].reader.path;

		if (path && str_eq(path_base(path), denial->name))
			return path;
	}
	return NULL;
}

static void open_selected(void *state)
{
	struct blocked_pane *pane = state;

	if (selected_denial(pane))
		page_open(pane->base.frame, "Blocked call", sheet_add_event,
			  selected_denial(pane)->event);
}

static char *copy(void *state)
{
	struct blocked_pane *pane = state;
	struct buf text = { 0 };

	if (selected_denial(pane))
		json_append(&text, selected_denial(pane)->event);
	return buf_take(&text);
}

/* The reason gets a line of its own if it needs one. */
static int height_of(const struct denial *denial, int width)
{
	scoped_log_entry struct log_entry entry = log_entry_of(denial->event);

	return 2 + (*entry.outcome &&
		    text_width(entry.subject) + text_width(entry.outcome) + 4 > width);
}

static void draw_denial(const struct blocked_pane *pane, struct rect area,
			const struct denial *denial, bool is_selected)
{
	scoped_log_entry struct log_entry entry = log_entry_of(denial->event);
	scoped_free char *kind = denial->count > 1 ?
					 xasprintf(" %s x%" PRId64, entry.kind, denial->count) :
					 xasprintf(" %s", entry.kind);
	char time[TIME_TEXT_SIZE];
	struct pen pens[3];
	bool is_recent = frame_wall_ms(pane->base.frame) - denial->at_ms < DAY_MS;

	for (int i = 0; i < 3; i++)
		pens[i] = pen_at_item(area, i, is_selected);
	pen_text(&pens[0], ROLE_DIM,
		 time_format_local(denial->at_ms, is_recent ? "%T " : "%F ", time));
	pen_right(&pens[0], ROLE_BAD, kind);
	pen_text(&pens[0], ROLE_STRONG, denial->name);
	pen_printf(&pens[1], ROLE_TEXT, "%s %s", is_selected ? ">" : " ", entry.subject);
	if (*entry.outcome)
		pen_printf(&pens[area.height > 2 ? 2 : 1], ROLE_DIM, "%s %s",
			   area.height > 2 ? " " : ":", entry.outcome);
}

/* Moved no more than it takes to show the selection, and to leave no room unused. */
static int settle_top(const struct shown *shown, int top, struct rect inside)
{
	int bounds[] = { shown->selected, shown->count - 1 };

	for (size_t i = 0; i < ARRAY_LEN(bounds); i++) {
		int room = inside.height - height_of(shown->items[bounds[i]], inside.width);

		while (bounds[i] > 0 &&
		       (room -= height_of(shown->items[bounds[i] - 1], inside.width)) >= 0)
			bounds[i]--;
	}
	return CLAMP(top, bounds[0], MIN(shown->selected, bounds[1]));
}

static void draw(void *state, struct rect area, enum role border)
{
	struct blocked_pane *pane = state;
	struct shown shown = list_shown(pane);
	const char *filter = pane->base.filter.text;
	int64_t total = pane->base.board->blocked_in_logs;

	for (size_t i = 0; i < pane->base.board->count; i++)
		total += run_of(pane->base.board->runs[i])->status.blocked;

	scoped_free char *title = total ? xasprintf("4 Blocked (%" PRId64 ")", total) :
					  xstrdup("4 Blocked");
	scoped_free char *note = filter ? xasprintf("/%s", filter) : NULL;
	struct rect inside = canvas_box(area, title, note, border);

	if (shown.count == 0) {
		const char *none = total ? "See \"paddock audit --blocked\"." : "No blocked calls.";

		canvas_text(inside, 0, ROLE_DIM, filter ? "None matches." : none);
		return;
	}
	pane->base.top = settle_top(&shown, pane->base.top, inside);
	for (int i = pane->base.top; i < shown.count && inside.height >= 2; i++) {
		int height = MIN(height_of(shown.items[i], inside.width), inside.height);

		draw_denial(pane, rect_take_top(&inside, height), shown.items[i],
			    border == ROLE_FOCUS && i == shown.selected);
	}
}

static void click(void *state, int row)
{
	struct blocked_pane *pane = state;
	struct shown shown = list_shown(pane);
	int index = pane->base.top;

	while (index < shown.count - 1 &&
	       (row -= height_of(shown.items[index], pane->base.area.width)) >= 0)
		index++;
	move(pane, index - shown.selected);
}

static int filter(void *state, const char *text, struct error *err)
{
	struct blocked_pane *pane = state;

	return filter_set(&pane->base.filter, text, err);
}

static void on_key(void *state, uint32_t code)
{
	struct blocked_pane *pane = state;
	const struct denial *denial = selected_denial(pane);

	if (code == 'f')
		pane->denial = 0;
	if (code != 'Y')
		return;
	if (!denial || !*denial->run)
		frame_say(pane->base.frame, ROLE_TEXT, "Select a blocked call of a run's first.");
	else if (!share_dialog_open(pane->base.frame, denial->run, denial->event))
		learning_open_for_blocked(pane->base.frame, denial->run, denial->event);
}

const struct pane_kind blocked_pane = {
	.size = sizeof(struct blocked_pane),
	.draw = draw,
	.move = move,
	.key = on_key,
	.copy = copy,
	.enter = open_selected,
	.click = click,
	.source = source,
	.filter = filter,
	.filter_hint = FILTER_HINT,
};
