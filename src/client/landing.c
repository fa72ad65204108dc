#include "paddock/client/landing.h"

#include "paddock/client/tasks.h"

static struct progress progress_of(struct launch launch)
{
	return (struct progress){ launch.notice, launch.context };
}

int task_sync(const struct client *client, const struct run *run, struct launch launch,
	      struct sync_result *result, struct error *err)
{
	scoped_run struct run now = { 0 };
	struct error untold;

	if (client->ops->sync(client, run, progress_of(launch), result, err) < 0)
		return -1;
	if (result->conflicts.count == 0 || client->ops->load(client, run->id, &now, &untold) < 0)
		return 0;

	scoped_free char *text = sync_tell_agent(result);
	if (!plan_runs_agent(&now.plan) || (run_is_live(&now) && !now.plan.pty))
		strv_push(&result->notes, "resolve them in the run, or take the sync back with "
					  "\"paddock rewind --undo\"");
	else if (run_is_live(&now) || task_tell(client, &now, text, launch, &untold) >= 0)
		strv_push(&result->notes, "its agent is asked to resolve them");
	else
		strv_printf(&result->notes, "its agent could not be asked to resolve them: %s",
			    untold.text);
	return 0;
}

int task_send_failure(const struct client *client, const struct run *run, struct launch launch,
		      struct error *err)
{
	SCOPED(check_record_free) struct check_record last = { 0 };

	if (!run->plan.tasking.check || !client->ops->last_check(client, run, &last) ||
	    last.exit_code == 0)
		return error_set(err, "%s has no failed check", run->plan.name);

	scoped_free char *prompt = check_record_prompt(&last, run->plan.tasking.check);
	return task_tell(client, run, prompt, launch, err);
}

/* A run that is continued takes its review along. */
static int remove_sent(const struct client *client, const struct run *run,
		       const struct review *sent, struct error *err)
{
	struct review_order order = { REVIEW_REMOVE, sent->comments, .count = sent->comment_count };
	scoped_free char *successor = run_is_live(run) ? NULL :
							 client->ops->successor(client, run->id);
	scoped_review struct review rest = { 0 };
	scoped_run struct run next = { 0 };

	if (successor && client->ops->load(client, successor, &next, err) < 0)
		return -1;
	return client->ops->review(client, successor ? &next : run, &order, &rest, err);
}

int task_send_comments(const struct client *client, const struct run *run, struct launch launch,
		       struct error *err)
{
	scoped_review struct review review = { 0 };

	if (client->ops->review(client, run, &(struct review_order){ 0 }, &review, err) < 0)
		return -1;
	if (review.comment_count == 0)
		return error_set(err, "%s has no comments to send", run->plan.name);

	/* What does not fit in one prompt waits for the next. */
	struct review sent = review;
	scoped_free char *prompt = review_prompt(&sent);
	while (strlen(prompt) > PROMPT_MAX_BYTES && sent.comment_count > 1) {
		sent.comment_count--;
		free(prompt);
		prompt = review_prompt(&sent);
	}
	if (task_tell(client, run, prompt, launch, err) < 0)
		return -1;
	if (sent.comment_count < review.comment_count)
		progress_tell(progress_of(launch), "%zu more did not fit in the prompt; send again",
			      review.comment_count - sent.comment_count);
	return remove_sent(client, run, &sent, err) < 0 ?
		       error_context(err, "they were sent, but are still listed") :
		       (int)sent.comment_count;
}

int task_check_rest(const struct run *run, bool forces, struct error *err)
{
	if (forces || !run_is_live(run) || !run->status.agent.is_in_turn)
		return 0;
	return error_set(err,
			 "%s is still at work; wait until it is done, or use --force to take its "
			 "work as it is",
			 run->plan.name);
}

static int sync_first(const struct client *client, const struct run *run, struct launch launch,
		      struct landing *landing, struct error *err)
{
	scoped_sync_result struct sync_result synced = { 0 };

	progress_tell(progress_of(launch), "syncing %s", run->plan.name);
	if (task_sync(client, run, launch, &synced, err) < 0)
		return -1;
	strv_extend(&landing->notes, &synced.notes);
	strv_each(path, &synced.conflicts) {
		strv_push(&landing->conflicts, path);
		strv_printf(&landing->reasons, "it conflicts with %s", synced.branch);
	}
	return synced.conflicts.count == 0 ?
		       0 :
		       error_set(err, "it is not merged: the conflicts are in the run now");
}

/* Afterwards the run's standing is that of the changes which have passed. */
static int check_first(const struct client *client, struct run *run, struct launch launch,
		       struct error *err)
{
	struct check_order order = { true, -1, .progress = progress_of(launch) };
	SCOPED(check_record_free) struct check_record record = { 0 };

	if (client->ops->survey(client, run, err) == 0 && run->status.standing.check == CHECK_STALE)
		progress_tell(order.progress, "checking %s", run->plan.name);
	if (client->ops->check(client, run, &order, &record, err) < 0 ||
	    client->ops->survey(client, run, err) < 0)
		return -1;
	if (record.exit_code != 0)
		return error_set(err,
				 "it is not merged: its check fails with status %d; \"paddock "
				 "check %s\" shows why, and --force merges all the same",
				 record.exit_code, run_short_id(run->id));
	if (run->status.standing.check != CHECK_PASSED)
		return error_set(err,
				 "it is not merged: its files changed during the check; try again, "
				 "and have git ignore any that the check itself writes");
	return 0;
}

int task_merge(const struct client *client, struct run *run, const struct merge_order *order,
	       struct launch launch, struct landing *landing, struct error *err)
{
	struct landing_order last = order->landing, first = order->landing;
	bool checks = run->plan.tasking.check && !order->forces;
	scoped_landing struct landing preview = { 0 };

	if (task_check_rest(run, order->forces, err) < 0)
		return -1;
	first.is_preview = true;
	if (!last.is_preview && (checks || order->is_in_row)) {
		bool can_land = client->ops->merge(client, run, &first, &preview, err) == 0;
		bool has_work = can_land && preview.subjects.count > 0;

		if ((has_work && preview.behind > 0) ||
		    (order->is_in_row && preview.has_upstream_conflicts)) {
			if (sync_first(client, run, launch, landing, err) < 0)
				return -1;
			last.fingerprint = NULL;
			has_work = true;
		}
		if (has_work && checks) {
			if (check_first(client, run, launch, err) < 0)
				return -1;
			last.fingerprint = run->status.standing.fingerprint;
		} else if (checks && !preview.was_interrupted) {
			/* Nothing may land unchecked, whatever has changed since. */
			*landing = preview;
			preview = (struct landing){ 0 };
			return can_land ? 0 : -1;
		}
	}
	return client->ops->merge(client, run, &last, landing, err);
}
