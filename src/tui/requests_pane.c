/* The pane that lists the requests that wait for a person. Enter opens the selected one's card. */
#include "card.h"
#include "paddock/base/units.h"
#include "paddock/kinds/kinds.h"
#include "pane.h"

struct requests_pane {
	struct pane base;
	char request[REQUEST_ID_SIZE]; /* the selected one */
};

static void move(void *state, int rows)
{
	struct requests_pane *pane = state;
	size_t count;
	scoped_free struct board_request *list = board_pending(pane->base.board, &count);
	int selected = board_request_index(list, count, pane->request);

	if (count > 0)
		str_copy(pane->request, sizeof(pane->request),
			 list[CLAMP(selected + rows, 0, (int)count - 1)].request->id);
}

static void open_selected(void *state)
{
	struct requests_pane *pane = state;

	card_open(pane->base.frame, pane->request);
}

static void draw_request(const struct requests_pane *pane, struct rect area,
			 struct board_request pending, bool is_selected)
{
	const struct request *request = pending.request;
	scoped_free char *summary = request_summary(request);
	struct pen first = pen_at_item(area, 0, is_selected),
		   second = pen_at_item(area, 1, is_selected);
	char left[UNIT_TEXT_SIZE];

	pen_right(&first, ROLE_DIM, " left");
	pen_right(&first, ROLE_DIM,
		  countdown_format(request->expires_ms - frame_wall_ms(pane->base.frame), left));
	first.right--;
	if (pending.run->plan.machine)
		pen_printf(&first, ROLE_TEXT, "%s: ", pending.run->plan.machine);
	pen_text(&first, ROLE_STRONG, pending.run->plan.name);
	if (request->askers > 1)
		pen_printf(&first, ROLE_DIM, " x%d", (int)request->askers);
	pen_printf(&second, ROLE_WAITING, "%s %s  ", is_selected ? ">" : " ",
		   request_kind_names[request->kind]);
	pen_text(&second, ROLE_TEXT, summary);
}

static void draw(void *state, struct rect area, enum role border)
{
	struct requests_pane *pane = state;
	size_t count;
	scoped_free struct board_request *list = board_pending(pane->base.board, &count);
	scoped_free char *title = count ? xasprintf("3 Requests (%zu)", count) :
					  xstrdup("3 Requests");
	bool has_focus = border == ROLE_FOCUS;
	struct rect inside = canvas_box(area, title, NULL,
					count > 0 && !has_focus ? ROLE_WAITING : border);
	int selected = has_focus ? board_request_index(list, count, pane->request) : 0;
	int visible = inside.height / 2;
	int top = pane->base.top = scroll_to_show(pane->base.top, selected, visible, (int)count);

	if (count == 0)
		canvas_text(inside, 0, ROLE_DIM, "Nothing is waiting.");
	for (int i = top; i < MIN(top + visible, (int)count); i++)
		draw_request(pane, rect_rows(inside, 2 * (i - top), 2), list[i],
			     has_focus && i == selected);
}

static char *copy(void *state)
{
	struct requests_pane *pane = state;
	size_t count;
	scoped_free struct board_request *list = board_pending(pane->base.board, &count);
	const struct request *request =
		count ? list[board_request_index(list, count, pane->request)].request : NULL;
	scoped_free char *summary = request ? request_summary(request) : xstrdup("");

	return text_inert(summary);
}

static void click(void *state, int row)
{
	struct requests_pane *pane = state;

	move(pane, -MOVE_ALL);
	move(pane, pane->base.top + row / 2);
}

const struct pane_kind requests_pane = {
	.size = sizeof(struct requests_pane),
	.draw = draw,
	.move = move,
	.copy = copy,
	.enter = open_selected,
	.click = click,
};
