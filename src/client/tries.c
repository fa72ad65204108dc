#include "paddock/client/tries.h"

#include <errno.h>

#include "paddock/base/fd.h"
#include "paddock/client/planning.h"
#include "paddock/client/tasks.h"

#define TRIES_MAX 16

int tries_fork(const struct client *client, const struct run *run, int64_t from, const char *prompt,
	       const char *name, struct launch launch, char id[RUN_ID_SIZE], struct error *err)
{
	scoped_free char *clean = prompt ? prompt_clean(prompt, err) : NULL;
	scoped_free char *usual = xasprintf("%.40s-fork", run->plan.name);
	scoped_plan struct plan plan = { 0 };

	if ((prompt && !clean) || client->ops->plan_fork(client, run, from, clean, &plan, err) < 0)
		return -1;
	if (!name)
		task_name_apart(client, &plan, usual);
	else if (option_apply(&plan, "name", name, err) < 0)
		return error_context(err, "--name");
	launch.plan = &plan;

	scoped_fd int socket = client->ops->launch(client, &launch, id, err);
	return socket < 0 ? -1 : 0;
}

struct plans {
	struct plan items[TRIES_MAX];
};

static void plans_free(struct plans *plans)
{
	for (size_t i = 0; i < TRIES_MAX; i++)
		plan_free(&plans->items[i]);
}

int tries_start(const struct client *client, const struct tries_order *order, struct launch launch,
		struct strv *ids, struct error *err)
{
	const struct strv *agents = order->agents;
	size_t count = MAX(agents->count, (size_t)1);
	SCOPED(plans_free) struct plans plans = { 0 };
	char id[RUN_ID_SIZE];

	if (count > TRIES_MAX)
		return error_set(err, "a task can go to at most %d agents", TRIES_MAX);
	for (size_t i = 0; i < count; i++) {
		struct plan *plan = &plans.items[i];

		if (order->choose(order->chooser, plan, err) < 0 ||
		    (agents->count > 0 && plan_set(plan, "agent", agents->items[i], err) < 0) ||
		    task_plan(client, plan, order->prompt, order->after, err) < 0)
			return -1;
		if (count > 1 && plan->mode == MODE_LIVE)
			return error_set(err, "several agents would write over each other in live "
					      "mode; make a first commit, or use review mode");
	}
	for (size_t i = 0; i < count; i++) {
		struct plan *plan = &plans.items[i];
		scoped_free char *name = xasprintf("%.40s-%.20s", plan->name, plan->agent);

		if (count > 1)
			task_name_apart(client, plan, name);
		str_replace(&plan->group, i > 0 ? ids->items[0] : NULL);
		launch.plan = plan;
		if (client->ops->start_task(client, &launch, id, err) < 0)
			return count > 1 ? error_context(err, "%s", plan->agent) : -1;
		strv_push(ids, id);
	}
	return 0;
}

void tries_list(const struct client *client, const struct run *run, struct strv *ids)
{
	scoped_strv struct strv all = { 0 };

	client->ops->list(client, true, &all);
	strv_each(id, &all) {
		scoped_run struct run other = { 0 };

		/* An id starts with its time, and the first of a group gives that its id. */
		if (strncmp(id, run_group(run), RUN_ID_SIZE - 1 - RUN_SHORT_ID_LENGTH) < 0 ||
		    client->ops->load(client, id, &other, IGNORED) < 0 ||
		    !str_eq(run_group(&other), run_group(run)))
			continue;

		scoped_free char *successor = client->ops->successor(client, id);
		if (!successor)
			strv_push(ids, id);
	}
	client_order_by_start(client, ids);
}

static int end_try(const struct client *client, const struct run *run, struct error *err)
{
	int has_left = run->status.state == RUN_QUEUED ? client->ops->cancel(client, run, err) :
							 run_is_live(run);

	if (has_left <= 0)
		return has_left;
	return order_send(client, run, (struct order){ .type = MSG_STOP }, err) < 0 &&
			       err->code != ESRCH ?
		       -1 :
		       0;
}

int tries_pick(const struct client *client, const struct run *run, struct strv *others,
	       struct error *err)
{
	scoped_strv struct strv ids = { 0 };

	tries_list(client, run, &ids);
	if (ids.count < 2 || !strv_contains(&ids, run->id))
		return error_set(err, "%s is the only try at its task", run->plan.name);
	if (client->ops->put_away(client, run, false, err) < 0)
		return -1;
	strv_each(id, &ids) {
		scoped_run struct run other = { 0 };

		if (str_eq(id, run->id))
			continue;
		if (client->ops->load(client, id, &other, err) < 0 ||
		    end_try(client, &other, err) < 0 ||
		    client->ops->put_away(client, &other, true, err) < 0)
			return -1;
		strv_push(others, other.plan.name);
	}
	return 0;
}
