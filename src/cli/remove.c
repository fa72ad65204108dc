/* rm and prune: the commands that remove ended runs. */
#include "command.h"
#include "paddock/base/clock.h"
#include "paddock/base/fd.h"
#include "paddock/base/units.h"
#include "paddock/client/records.h"
#include "print.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* To its user a key is one sandbox, however often it has been rebuilt. */
static void remove_earlier(const struct client *client, const struct run *run)
{
	scoped_free char *id = run->plan.key && run->plan.origin ? xstrdup(run->plan.origin) : NULL;
	scoped_run struct run earlier = { 0 };
	struct error gone;

	while (id && client->ops->load(client, id, &earlier, &gone) == 0 && earlier.plan.key &&
	       client->ops->remove(client, &earlier, &gone) == 0)
		str_replace(&id, earlier.plan.origin);
}

static int remove_one(struct call *call, const char *word, struct error *err)
{
	const struct client *client = &call->client;
	scoped_run struct run run = { 0 };

	if (client_find(client, word, &run, err) < 0) {
		/* Its record may be past reading, which is a good reason to want it gone. */
		bool is_gone = run_id_is_valid(word) && client->ops->remove_damaged(client, word);
		return is_gone ? 0 : -1;
	}
	if ((!call_option(call, "force") &&
	     call->client.ops->check_removal(&call->client, &run, err) < 0) ||
	    call->client.ops->remove(&call->client, &run, err) < 0)
		return -1;
	if (run.plan.key && str_eq(word, run.plan.key))
		remove_earlier(&call->client, &run);
	if (call_option(call, "json"))
		print_json(run_to_json(&run));
	return 0;
}

static int run_rm(struct call *call, struct error *err)
{
	int status = call_for_each(call, remove_one);

	return call->client.ops->sweep(&call->client, err) < 0 ? -1 : status;
}

const struct command command_rm = {
	.name = "rm",
	.operands = "RUN...",
	.summary = "remove an ended run's folder",
	.example = "paddock rm form",
	.details = "Its journal, output, outbox, scratch folder and checkpoints go, so it can no "
		   "longer be\n"
		   "rewound. A live workspace is not touched.",
	.options = OPTIONS({ "force", 'f', NULL, "even if it has changes that were not applied" },
			   { "json", 0, NULL, "print each run that was removed" }),
	.needs = "a run",
	.optional = ANY_NUMBER,
	.run = run_rm,
};

/* A run's duration leaves out the time for which the machine slept, and its journal's age does not.
 */
static int64_t end_of(const struct client *client, const struct run *run)
{
	struct error gone;
	scoped_fd int journal = journal_of_run(client, run->id, &gone);
	struct stat info = { 0 };

	fstat(journal, &info);
	return MAX(run->started_ms + run->status.duration_ms, info.st_mtime * SECOND_MS);
}

/* One at a time, since there may be many thousands. */
static void find_old(const struct client *client, int64_t ended_by_ms, struct strv *old)
{
	scoped_strv struct strv ids = { 0 };

	client->ops->list(client, true, &ids);
	strv_each(id, &ids) {
		scoped_run struct run run = { 0 };
		struct error err;

		if (client->ops->load(client, id, &run, &err) < 0) {
			if (err.code != ENOENT)
				say("%s; \"paddock rm %s\" removes it", err.text, id);
		} else if (!run_is_live(&run) && end_of(client, &run) <= ended_by_ms) {
			strv_push(old, run.id);
		}
	}
}

static bool may_remove_all(size_t count)
{
	scoped_free char *question = xasprintf("paddock: remove all %zu ended runs, with their "
					       "checkpoints, outboxes and scratch folders?",
					       count);

	return is_confirmed(question);
}

/* Fails, saying why, if the run holds something that only --force gives up. */
static int check_pruning(const struct client *client, const struct run *run, struct error *err)
{
	scoped_checkpoints struct checkpoints list = { 0 };

	if (client->ops->check_removal(client, run, err) < 0)
		return -1;
	if (client->ops->keeps_files(client, run))
		return error_set(err,
				 "%s has the files of its key, and is rebuilt on them at its next "
				 "use; \"paddock rm\" removes it",
				 run->plan.name);
	if (run->status.is_cut_off)
		return error_set(err,
				 "%s was cut off; \"paddock restore\" takes it up, and \"paddock "
				 "rm\" gives it up",
				 run->plan.name);
	if (run->destroyed.count == 0)
		return 0;
	/* Its checkpoints may hold the only copy. */
	client->ops->checkpoints(client, run, &list, err);
	if (list.count > 0 && list.items[list.count - 1].cause == CAUSE_REWIND)
		return 0;
	return error_set(err,
			 "%s destroyed uncommitted work; \"paddock rewind %s\" brings it back, and "
			 "\"paddock rm\" gives it up",
			 run->plan.name, run_short_id(run->id));
}

static int prune_one(struct call *call, const char *id, struct error *err)
{
	const struct client *client = &call->client;
	scoped_run struct run run = { 0 };
	bool is_dry = call_option(call, "dry-run") != NULL;

	if (client->ops->load(client, id, &run, err) < 0)
		return err->code == ENOENT ? 0 : -1;
	if (!call_option(call, "force") && check_pruning(client, &run, err) < 0) {
		say("kept: %s", err->text);
		return 0;
	}
	if (!is_dry && client->ops->remove(client, &run, err) < 0)
		return -1;
	if (call_option(call, "json"))
		print_json(run_to_json(&run));
	else
		print_line("%s %s  %s", is_dry ? "would remove" : "removed", run.id, run.plan.name);
	return 0;
}

static void keep_awaited(const struct client *client, struct strv *old)
{
	scoped_strv struct strv live = { 0 };

	client->ops->list(client, false, &live);
	strv_each(id, &live) {
		scoped_run struct run task = { 0 };

		if (client->ops->load(client, id, &task, IGNORED) < 0 ||
		    task.status.state != RUN_QUEUED || !task.plan.after ||
		    !strv_contains(old, task.plan.after))
			continue;
		say("kept: %s, from which %s is to start", run_short_id(task.plan.after),
		    task.plan.name);
		strv_remove(old, task.plan.after);
	}
}

static int prune_images(struct call *call, int64_t before_ms, struct error *err)
{
	bool is_dry = call_option(call, "dry-run") != NULL;
	scoped_strv struct strv names = { 0 };
	int result = call->client.ops->prune_images(&call->client, before_ms, is_dry, &names, err);

	strv_each(name, &names)
		(call_option(call, "json") ? say : print_line)("%s the image %s",
							       is_dry ? "would remove" : "removed",
							       name);
	return result;
}

static int run_prune(struct call *call, struct error *err)
{
	const char *age = call_option(call, "older-than");
	int64_t age_ms = 0;

	if (age && !str_eq(age, "0") && !age[strspn(age, "0123456789.")])
		return call_refuse(call, err, "--older-than needs a unit, as %sd or %sh", age, age);
	if (age && !str_eq(age, "0") && !str_eq(age, "0s") &&
	    duration_parse(age, &age_ms, err) < 0) {
		error_context(err, "--older-than");
		return call_misused(call, err);
	}

	int64_t before_ms = age_ms ? clock_wall_ms() - age_ms : INT64_MAX;
	find_old(&call->client, before_ms, &call->operands);
	keep_awaited(&call->client, &call->operands);
	if (call->operands.count == 0 && isatty(STDOUT_FILENO) && !call_option(call, "json"))
		print_line("No run %s.", age ? "ended so long ago" : "has ended");
	if (call->operands.count > 0 && !age && !call_option(call, "dry-run") &&
	    isatty(STDIN_FILENO) && !may_remove_all(call->operands.count))
		return error_set(err, "nothing was removed");
	int status = call_for_each(call, prune_one);

	if (!call_option(call, "dry-run") && call->client.ops->sweep(&call->client, err) < 0)
		return -1;
	return prune_images(call, before_ms, err) < 0 ? -1 : status;
}

const struct command command_prune = {
	.name = "prune",
	.summary = "remove the folders of ended runs, and unused images",
	.example = "paddock prune --older-than 30d",
	.details = "Does what rm does. With no age it takes all that have ended, and on a terminal "
		   "asks first.",
	.options = OPTIONS({ "older-than", 0, "AGE", "only those that ended so long ago, as 7d" },
			   { "force", 'f', NULL, "those with unapplied or destroyed work too" },
			   { "dry-run", 'n', NULL, "only list them" }, OPTION_JSON),
	.run = run_prune,
};
