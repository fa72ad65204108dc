#include "paddock/checks/surveyor.h"

#include "paddock/base/clock.h"
#include "paddock/base/list.h"
#include "paddock/landing/survey.h"
#include "paddock/store/journal.h"
#include "paddock/wire/chore.h"
#include "paddock/workspace/changes.h"

#define FIRST_LOOK_MS 100
#define LOOK_MS SECOND_MS
#define RESTING_LOOKS 3 /* an agent at rest is looked at only every so many times */
#define REST_FACTOR 10

struct wait {
	go_on_fn *go_on;
	void *owner;
	bool is_under_way;
	struct wait *next;
};

struct surveyor {
	const struct part_context *with;
	struct chore chore;
	struct timer next;
	struct wait *waits;
	int64_t started_ms, journalled, skipped;
	enum check_state last_check;
	bool has_looked, is_checking, is_last;
};

static bool is_on(const struct surveyor *surveyor)
{
	const struct plan *plan = &surveyor->with->run->plan;

	return plan_is_surveyed(plan) && !plan->remove;
}

static int take(const void *subject, struct message *result, struct error *err)
{
	const struct surveyor *surveyor = subject;
	const struct part_context *with = surveyor->with;
	scoped_workspace struct workspace workspace = WORKSPACE_INIT;
	struct survey survey = { 0 };

	node_override_modes();
	if (!surveyor->has_looked && !surveyor->is_last && plan_keeps_changes(&with->run->plan) &&
	    !with->run->plan.origin && workspace_open(&workspace, with->run, with->dir, err) == 0)
		changes_keep_uncommitted(&workspace);
	if (survey_take(with->run, with->dir, &survey, err) < 0)
		return -1;
	json_set_int(result->body, "changed", survey.unapplied);
	fields_write(standing_fields, &survey.standing, result->body);
	return 0;
}

static void end_waits(struct surveyor *surveyor, const char *refusal)
{
	while (surveyor->waits && surveyor->waits->is_under_way) {
		scoped_free struct wait *wait = surveyor->waits;

		surveyor->waits = wait->next;
		if (wait->go_on)
			wait->go_on(wait->owner, refusal);
	}
}

static void show(struct surveyor *surveyor, struct standing standing)
{
	struct standing *shown = &surveyor->with->run->status.standing;
	scoped_json json_object *before = fields_to_json(standing_fields, shown);

	*shown = standing;
	shown->check = surveyor->is_checking ? CHECK_RUNNING : surveyor->last_check;

	scoped_json json_object *now = fields_to_json(standing_fields, shown);
	if (!json_object_equal(before, now) && !surveyor->is_last)
		part_report(surveyor->with);
}

static void on_taken(void *context, struct message *result, const struct error *err)
{
	struct surveyor *surveyor = context;
	struct standing standing = { 0 };

	surveyor->has_looked = true;
	if (result) {
		fields_read(standing_fields, &standing, result->body);
		surveyor->with->run->status.changed = json_get_int(result->body, "changed", 0);
		surveyor->last_check = standing.check;
		show(surveyor, standing);
	}
	end_waits(surveyor, result ? NULL : err->text);
	if (surveyor->is_last)
		part_done(surveyor->with);
	else
		timer_start(&surveyor->next,
			    surveyor->waits ? 0 :
					      MAX(LOOK_MS, REST_FACTOR * (clock_awake_ms() -
									  surveyor->started_ms)));
}

static void begin(struct surveyor *surveyor)
{
	const struct part_context *with = surveyor->with;
	struct chore_order order = { take, surveyor, { with->dir } };
	struct error err;

	list_each(wait, surveyor->waits)
		wait->is_under_way = true;
	surveyor->started_ms = clock_awake_ms();
	surveyor->journalled = with->journal->seq;
	surveyor->skipped = 0;
	if (chore_start(&surveyor->chore, with->loop, order, on_taken, surveyor, &err) < 0)
		on_taken(surveyor, NULL, &err);
}

static void on_due(void *context)
{
	struct surveyor *surveyor = context;
	const struct part_context *with = surveyor->with;
	bool rests = with->run->status.agent.attention && !with->run->status.agent.is_in_turn &&
		     with->journal->seq == surveyor->journalled;

	if (rests && !surveyor->waits && ++surveyor->skipped < RESTING_LOOKS)
		timer_start(&surveyor->next, LOOK_MS);
	else
		begin(surveyor);
}

void surveyor_refresh(struct surveyor *surveyor, go_on_fn *go_on, void *owner)
{
	if (!is_on(surveyor) || surveyor->with->has_command_ended) {
		if (go_on)
			go_on(owner, "the run keeps no account of its changes now");
		return;
	}

	struct wait *wait = NEW(struct wait, go_on, .owner = owner);
	list_append(&surveyor->waits, wait);
	if (!chore_is_running(&surveyor->chore))
		timer_start(&surveyor->next, 0);
}

void surveyor_forget(struct surveyor *surveyor, const void *owner)
{
	list_each(wait, surveyor->waits)
		if (wait->owner == owner)
			wait->go_on = NULL;
}

void surveyor_show_checking(struct surveyor *surveyor, bool is_checking)
{
	surveyor->is_checking = is_checking;
	show(surveyor, surveyor->with->run->status.standing);
}

enum check_state surveyor_last_check(const struct surveyor *surveyor)
{
	return surveyor->last_check;
}

struct surveyor *surveyor_open(const struct part_context *with)
{
	struct surveyor *surveyor = NEW(struct surveyor, .with = with);

	timer_init(&surveyor->next, with->loop, on_due, surveyor);
	return surveyor;
}

static void start(void *part)
{
	struct surveyor *surveyor = part;

	if (is_on(surveyor))
		timer_start(&surveyor->next, FIRST_LOOK_MS);
}

static void end(void *part)
{
	struct surveyor *surveyor = part;

	timer_stop(&surveyor->next);
	chore_cancel(&surveyor->chore);
	list_each(wait, surveyor->waits)
		wait->is_under_way = true;
	end_waits(surveyor, "the run has ended");
}

static bool settle(void *part)
{
	struct surveyor *surveyor = part;

	if (!surveyor->is_last && is_on(surveyor)) {
		end(surveyor);
		surveyor->is_last = true;
		begin(surveyor);
	}
	return !chore_is_running(&surveyor->chore);
}

static void close_part(void *surveyor)
{
	end(surveyor);
	free(surveyor);
}

const struct part_type surveyor_part = {
	.start = start, .end = end, .settle = settle, .close = close_part
};
