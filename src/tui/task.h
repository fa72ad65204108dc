/* Work of a view's that may take long, done in a chore. All zeros is one that is not running. */
#pragma once

#include "frame.h"
#include "paddock/wire/chore.h"

/* Runs in the chore, and fills in `result`. An error becomes its "problem". */
typedef int task_work_fn(const struct client *client, const void *context, json_object *result,
			 struct error *err);

/* `result` is borrowed; it has only a "problem" if the chore has failed. */
typedef void task_done_fn(void *context, json_object *result);

struct task_order {
	task_work_fn *work;
	task_done_fn *done;
	void *context;
	bool changes_files; /* so it is never cut short */
};

struct task {
	struct frame *frame;
	struct task_order order;
	struct chore chore;
};

/* In place of one that is under way. */
void task_start(struct task *task, struct frame *frame, struct task_order order);

/* Ends it, or waits for it if it changes files. Nobody hears of its result. */
void task_settle(struct task *task);

/* The same, but the result of one that changes files is heard of. */
void task_finish(struct task *task);

static inline bool task_is_running(const struct task *task)
{
	return chore_is_running(&task->chore);
}
