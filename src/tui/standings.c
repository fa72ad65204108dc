#include "standings.h"

#include "paddock/base/units.h"

#define SURVEY_MS (3 * SECOND_MS)
#define FOLLOW_MS MINUTE_MS
#define RUNS_MAX 30

typedef bool run_filter_fn(const struct run *run);

static bool has_ended_with_work(const struct run *run)
{
	return !run_is_live(run) &&
	       (standing_is_known(&run->status.standing) || run->status.changed > 0);
}

static bool has_open_pull(const struct run *run)
{
	const struct pull_status *pull = &run->status.standing.pull;

	return pull->number > 0 && (str_eq(pull->state, "open") || str_eq(pull->state, "draft"));
}

static size_t list(const struct standings *standings, run_filter_fn *is_wanted, struct strv *ids)
{
	const struct board *board = frame_board(standings->frame);

	for (size_t i = 0; i < board->count && ids->count < RUNS_MAX; i++)
		if (is_wanted(run_of(board->runs[i])))
			strv_push(ids, run_of(board->runs[i])->id);
	return ids->count;
}

static int survey(const struct client *client, const void *standings, json_object *result,
		  struct error *err)
{
	scoped_strv struct strv ids = { 0 };

	list(standings, has_ended_with_work, &ids);
	strv_each(id, &ids) {
		scoped_run struct run run = { 0 };
		json_object *status = json_object_new_object();

		if (client->ops->load(client, id, &run, err) == 0 &&
		    client->ops->is_survey_due(client, &run))
			client->ops->survey(client, &run, err);
		run_status_add_json(status, &run.status);
		json_set(result, id, status);
	}
	return 0;
}

static void on_surveyed(void *context, json_object *result)
{
	const struct standings *standings = context;
	json_object_iter each;

	json_object_object_foreachC(result, each) {
		struct run_status status = run_status_from_json(each.val);

		stream_amend(frame_board(standings->frame)->stream, each.key, &status);
	}
}

static int64_t count_comments(const struct client *client, const struct run *run)
{
	scoped_review struct review review = { 0 };

	client->ops->review(client, run, &(struct review_order){ 0 }, &review, IGNORED);
	return (int64_t)review.imported.count;
}

static int follow(const struct client *client, const void *standings, json_object *result,
		  struct error *err)
{
	scoped_strv struct strv ids = { 0 };

	list(standings, has_open_pull, &ids);
	strv_each(id, &ids) {
		scoped_run struct run run = { 0 };
		int64_t before = client->ops->load(client, id, &run, err) < 0 ?
					 -1 :
					 count_comments(client, &run);

		if (before >= 0 && client->ops->follow_pull(client, &run, err) == 0 &&
		    count_comments(client, &run) > before)
			json_set_string(result, "commented", run.plan.name);
	}
	return 0;
}

static void on_followed(void *context, json_object *result)
{
	struct standings *standings = context;
	const char *name = json_get_string(result, "commented", NULL);

	standings->surveyed_ms = 0;
	if (!name)
		return;
	board_look_again(frame_board(standings->frame));
	frame_say(standings->frame, ROLE_WAITING,
		  "The pull request of %s has new comments; d shows them.", name);
}

static void start(struct standings *standings, struct task *task, int64_t *last_ms,
		  int64_t every_ms, run_filter_fn *is_wanted, struct task_order order)
{
	int64_t now_ms = frame_awake_ms(standings->frame);
	scoped_strv struct strv ids = { 0 };

	if (task_is_running(task) || (*last_ms && now_ms - *last_ms < every_ms) ||
	    list(standings, is_wanted, &ids) == 0)
		return;
	*last_ms = now_ms;
	task_start(task, standings->frame, order);
}

void standings_look(struct standings *standings)
{
	int64_t deeds = frame_board(standings->frame)->deeds;

	standings->surveyed_ms = deeds == standings->deeds ? standings->surveyed_ms : 0;
	standings->deeds = deeds;
	start(standings, &standings->surveying, &standings->surveyed_ms, SURVEY_MS,
	      has_ended_with_work,
	      (struct task_order){ survey, on_surveyed, .context = standings });
	start(standings, &standings->following, &standings->followed_ms, FOLLOW_MS, has_open_pull,
	      (struct task_order){ follow, on_followed, .context = standings });
}

void standings_close(struct standings *standings)
{
	task_settle(&standings->surveying);
	task_settle(&standings->following);
}
