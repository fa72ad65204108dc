#include "background.h"

#include "paddock/base/list.h"

#define AGENT_COLUMNS 100
#define AGENT_ROWS 30

struct background {
	struct frame *frame;
	char run[RUN_ID_SIZE];
	background_fn *work; /* or NULL, for the order */
	struct order order;  /* these two are borrowed, and only the chore uses them */
	const char *line;
	struct task task;
	struct background *next;
};

static struct background *under_way;

static void note(void *result, const char *text)
{
	if (!json_get(result, "notes", json_type_array))
		json_set(result, "notes", json_object_new_array());
	json_object_array_add(json_get(result, "notes", json_type_array),
			      json_object_new_string(text));
}

struct launch launch_noting(json_object *result)
{
	return (struct launch){ NULL,
				LAUNCH_DETACHED,
				{ AGENT_COLUMNS, AGENT_ROWS },
				.notice = note,
				.context = result };
}

static int work(const struct client *client, const void *context, json_object *result,
		struct error *err)
{
	const struct background *background = context;
	scoped_snapshot struct snapshot now = { 0 };

	if (client->ops->load(client, background->run, &now.run, err) < 0)
		return -1;
	json_set_string(result, "line", background->line);
	if (!background->work)
		return order_send(client, &now.run, background->order, err);
	if (snapshot_refresh(&now, client, err) < 0)
		return -1;
	return background->work(client, &now.run, launch_noting(result), result, err);
}

static void on_done(void *context, json_object *result)
{
	scoped_free struct background *background = context;
	const char *problem = json_get_string(result, "problem", NULL);

	list_remove(&under_way, background);
	board_look_again(frame_board(background->frame));
	frame_say(background->frame,
		  problem || json_get_bool(result, "isBad") ? ROLE_BAD : ROLE_GOOD, "%s",
		  problem ? problem : json_get_string(result, "line", ""));
}

void background_start(struct frame *frame, const char *run, background_fn *act, const char *doing,
		      bool is_brief)
{
	const struct board_run *entry = board_find(frame_board(frame), run);

	if (!entry) {
		frame_say(frame, ROLE_TEXT, "Select a run first.");
		return;
	}
	frame_say(frame, ROLE_TEXT, "%s %s...", doing, run_of(entry)->plan.name);
	list_each(other, under_way)
		if (other->work == act && str_eq(other->run, run))
			return;

	struct background *background = under_way = NEW(struct background, frame, .work = act,
							.next = under_way);
	str_copy(background->run, sizeof(background->run), run);
	task_start(&background->task, frame,
		   (struct task_order){ work, on_done, background, is_brief });
}

void background_order(struct frame *frame, const struct run *run, struct order order,
		      const char *line)
{
	struct error err;

	if (run->plan.machine) {
		under_way = NEW(struct background, frame, .order = order, line, .next = under_way);
		str_copy(under_way->run, sizeof(under_way->run), run->id);
		frame_say(frame, ROLE_TEXT, "Telling %s...", run->plan.machine);
		task_start(&under_way->task, frame,
			   (struct task_order){ work, on_done, under_way, true });
	} else if (order_send(frame_client(frame), run, order, &err) < 0) {
		frame_say(frame, ROLE_BAD, "%s", err.text);
	} else if (*line) {
		frame_say(frame, ROLE_TEXT, "%s", line);
	}
}

void background_settle(void)
{
	list_each_safe(background, under_way) {
		task_settle(&background->task);
		free(background);
	}
	under_way = NULL;
}
