#include "watch.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "paddock/base/clock.h"
#include "paddock/base/fd.h"
#include "paddock/client/stream.h"
#include "paddock/model/setting.h"
#include "print.h"

#define ALL_ENDED                                                                                  \
	20 /* that are followed at first, so that none that starts and ends at once is missed */

struct watching {
	const struct call *call;
	struct loop loop;
	struct watch reader;
	json_object *printed; /* what was last printed of each run, by id */
	bool has_listed;
};

/* Its usage changes all the time, and is no news. */
static char *describe_news(const struct run *run, bool is_json)
{
	const struct run_status *status = &run->status;
	scoped_json json_object *agent = fields_to_json(agent_status_fields, &status->agent);
	scoped_free char *doing = run_doing(run, true);

	fields_write(speech_fields, &run->speech, agent);
	if (!is_json)
		return xasprintf("%s  %-8s  %s  %s", run_short_id(run->id), run_state_word(run),
				 run->plan.name, doing);
	return xasprintf("%d %lld %lld %lld %s %s", status->state, (long long)status->pending,
			 (long long)status->prompts, (long long)status->blocked, status->activity,
			 json_exact(agent, NULL));
}

static void on_update(void *context, const struct update *update)
{
	struct watching *watching = context;
	const struct run *run = update->snapshot ? &update->snapshot->run : NULL;
	bool is_json = call_option(watching->call, "json") != NULL;
	char time[TIME_TEXT_SIZE];

	watching->has_listed |= update->kind == UPDATE_LISTED;
	if (!run)
		return;
	if (update->kind == UPDATE_RUN_GONE)
		json_object_object_del(watching->printed, run->id);
	/* Of a run that has a keeper, the record is out of date. */
	if (update->kind != UPDATE_RUN_CHANGED &&
	    !(update->kind == UPDATE_RUN_APPEARED &&
	      (run->status.state == RUN_QUEUED ||
	       (!run_is_live(run) &&
		(watching->has_listed || call_option(watching->call, "all"))))))
		return;

	scoped_free char *news = describe_news(run, is_json);
	if (str_eq(news, json_get_string(watching->printed, run->id, "")))
		return;
	json_set_string(watching->printed, run->id, news);
	if (is_json)
		print_json(run_to_json(run));
	else
		print_line("%s  %s", time_format_local(clock_wall_ms(), "%T", time), news);
	if (fflush(stdout) != 0)
		loop_stop(&watching->loop);
}

static void on_reader_gone(void *watching)
{
	loop_stop(&((struct watching *)watching)->loop);
}

int watch_runs(struct call *call, struct error *err)
{
	struct watching watching = { call, .printed = json_object_new_object() };
	struct stream_wants wants = { call_option(call, "all") ? SIZE_MAX : ALL_ENDED,
				      .routine = true };
	struct stat output;

	if (loop_open(&watching.loop, err) < 0)
		return -1;
	if (fstat(STDOUT_FILENO, &output) == 0 && S_ISFIFO(output.st_mode)) {
		watch_open(&watching.reader, &watching.loop, fd_dup(STDOUT_FILENO), on_reader_gone,
			   &watching);
		watch_want(&watching.reader, EPOLLERR);
	}

	struct run_stream *stream = stream_open(&call->client, &watching.loop, wants, on_update,
						&watching);
	int result = loop_run(&watching.loop, err);

	stream_close(stream);
	watch_close(&watching.reader);
	loop_close(&watching.loop);
	json_object_put(watching.printed);
	return result;
}

/* Whoever has looked at a finished turn must not keep a script waiting for it. */
static bool is_wanted(const bool *wanted, const struct run *run)
{
	return wanted[run->status.agent.attention] ||
	       (wanted[ATTENTION_DONE] && run_is_done(run)) ||
	       (wanted[ATTENTION_APPROVAL] && run_need(run) == ATTENTION_APPROVAL);
}

struct waiting {
	const struct run *run;
	const bool *wanted;
	enum attention *told;
};

/* Meanwhile it says when the agent cannot get there without a person. */
static bool has_come(const void *context, const struct snapshot *snapshot)
{
	const struct waiting *waiting = context;
	const char *name = waiting->run->plan.name, *id = run_short_id(waiting->run->id);
	enum attention need = run_need(&snapshot->run);

	if (is_wanted(waiting->wanted, &snapshot->run))
		return true;
	if (need != *waiting->told && need == ATTENTION_APPROVAL)
		say("%s waits for your approval; \"paddock requests\" shows for what", name);
	else if (need != *waiting->told && (need == ATTENTION_QUESTION || need == ATTENTION_ERROR))
		say("%s has %s; \"paddock show %s\" says more", name,
		    need == ATTENTION_ERROR ? "an error" : "a question", id);
	*waiting->told = need;
	return false;
}

int wait_until(struct call *call, struct run *run, const char *words, struct error *err)
{
	bool wanted[ATTENTION_COUNT] = { false };
	enum attention told = ATTENTION_NONE;
	scoped_strv struct strv given = { 0 };

	strv_split(&given, words, ", |");
	for (size_t i = 0; i < MAX(given.count, (size_t)1); i++) {
		scoped_free char *word = word_choose(ATTENTION_WORDS,
						     given.count ? given.items[i] : "", err);

		if (!word) {
			error_context(err, "--until");
			return call_misused(call, err);
		}
		wanted[MAX(STR_INDEX(attention_names, word), 0)] = true;
	}
	if (await_change(&call->client, run, has_come, &(struct waiting){ run, wanted, &told },
			 err) < 0)
		return -1;

	bool has_reached = is_wanted(wanted, run);
	if (call_option(call, "json"))
		print_json(run_to_json(run));
	else if (has_reached && given.count > 1)
		print_line("%s", wanted[ATTENTION_DONE] && run_is_done(run) ? "done" :
									      run_state_word(run));
	if (!has_reached)
		say("%s has ended (%s), and was never %s", run->plan.name, run_state_word(run),
		    words);
	return has_reached ? 0 : STATUS_FAILED;
}
