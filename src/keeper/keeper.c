#include "paddock/keeper/keeper.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include "launch.h"
#include "orders.h"
#include "paddock/base/fd.h"
#include "paddock/base/proc.h"
#include "paddock/checkpoint/take.h"
#include "paddock/store/folder.h"
#include "paddock/store/keys.h"
#include "paddock/store/record.h"

static void on_notice(void *keeper, const char *text)
{
	control_notice(((struct keeper *)keeper)->control, text);
}

static void on_changed(void *context, bool is_urgent)
{
	struct keeper *keeper = context;

	if (is_urgent)
		control_report(keeper->control);
	else
		control_report_soon(keeper->control);
	if (keeper->collector)
		collector_notice_artifacts(keeper->collector);
	notices_follow(keeper->notices);
}

/* After the run's end, all that is left to wait for is those who read its output. */
static void on_done(void *context)
{
	struct keeper *keeper = context;

	life_settle_soon(keeper->life);
	if (!run_is_live(&keeper->run) && streams_are_flushed(keeper->streams))
		loop_stop(&keeper->loop);
}

static void on_stop(void *keeper, enum end_reason reason)
{
	life_stop(((struct keeper *)keeper)->life, reason);
}

static void on_pause(void *keeper, bool paused)
{
	life_pause(((struct keeper *)keeper)->life, paused);
}

static char *take_notes(void *keeper)
{
	return life_take_notes(((struct keeper *)keeper)->life);
}

static void on_mention(void *keeper, const char *path, bool writes)
{
	withheld_take(((struct keeper *)keeper)->withheld, path, writes);
}

static const struct part_news news = { on_notice, on_changed, on_done,	 on_stop,
				       on_pause,  take_notes, on_mention };

static void on_request_opened(void *context, const struct request *request)
{
	struct keeper *keeper = context;
	json_object *message = control_describe_request(keeper->control, request);

	if (request->state == REQUEST_PENDING)
		life_tell(keeper->life, request, message);
	control_tell(keeper->control, message);
}

static void on_request_settled(void *keeper, const struct request *request, const char *refusal)
{
	control_request_settled(((struct keeper *)keeper)->control, request, refusal);
}

static void on_inbox_changed(void *context, bool is_urgent)
{
	struct keeper *keeper = context;

	on_changed(keeper, is_urgent);
	if (is_urgent)
		conversation_look_soon(keeper->conversation);
	disks_check_journal(keeper->disks);
	life_update_hold(keeper->life);
}

static const struct inbox_handlers inbox_handlers = { on_request_opened, on_request_settled,
						      on_inbox_changed };

static bool is_attended(void *keeper)
{
	return streams_catch_up_person(((struct keeper *)keeper)->streams);
}

static void note_pause(void *keeper, go_on_fn *go_on, void *life)
{
	checkpointer_update(((struct keeper *)keeper)->checkpointer, go_on, life);
}

static bool last_sample(void *keeper, bool was_killed)
{
	return meter_finish(((struct keeper *)keeper)->meter, was_killed);
}

static const struct life_handlers life_handlers = { is_attended, note_pause, last_sample };

static void on_signal(void *context, int number)
{
	struct keeper *keeper = context;

	if (number == SIGCHLD) {
		for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG)) > 0;)
			if (pid == keeper->sandbox.init)
				keeper->sandbox.init = 0;
	} else if (number == GUARDS_SIGNAL) {
		claim_guard_git(keeper->claim);
		guards_look_soon(keeper->guards);
	} else {
		life_cut_off(keeper->life);
	}
}

static int start(struct keeper *keeper, int launcher, struct error *err)
{
	static const int handled[] = { SIGTERM, SIGINT, SIGHUP, SIGCHLD, GUARDS_SIGNAL, 0 };
	scoped_message struct message order = { 0 };

	signal(SIGCHLD, SIG_DFL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	prctl(PR_SET_NAME, "paddock-keeper");
	proc_raise_fd_limit();
	if (loop_open(&keeper->loop, err) < 0 ||
	    signals_open(&keeper->signals, &keeper->loop, handled, on_signal, keeper, err) < 0 ||
	    message_expect(launcher, MSG_LAUNCH, &order, err) < 0 ||
	    launch_run(keeper, launcher, &order, err) < 0)
		return -1;
	life_start(keeper->life);

	json_object *started = message_new(MSG_STARTED);
	json_set_string(started, "id", keeper->run.id);
	message_post(launcher, started);
	control_start(keeper->control, launcher, keeper->is_bound, &keeper_orders, keeper);
	return 0;
}

static int keep_record(struct keeper *keeper, struct error *err)
{
	struct run *run = &keeper->run;

	interior_discard(keeper->with.dir);
	if (journal_append(&keeper->journal, event_run_end(run), err) == 0) {
		run->journal_seq = keeper->journal.seq;
		str_copy(run->journal_hash, sizeof(run->journal_hash), keeper->journal.hash);
	}

	int result = record_save(run, keeper->with.dir, err);
	journal_close(&keeper->journal);
	fd_close_trimmed(&keeper->outcome_reserve);
	return result;
}

/*
 * This blocks, so it is done outside the loop, when nothing of the run is left to wait for it. All
 * is cleared away first, so that whoever hears of the end finds the run's folder final.
 */
static void finish(struct keeper *keeper)
{
	struct run *run = &keeper->run;
	struct error err;

	life_conclude(keeper->life);
	inbox_finish(&keeper->inbox);
	claim_release(keeper->claim, checkpointer_has_last(keeper->checkpointer));
	cgroup_destroy(TAKE(keeper->with.cgroup));
	/*
	 * Init is still listing the risky changes. It must finish before the run's /tmp is removed,
	 * which would take away a workspace that is mounted below it.
	 */
	sandbox_await_findings(&keeper->sandbox, &run->risky_changes);
	if (run->plan.remove && run->plan.key && run->status.end_reason == END_IDLE)
		key_note_idle(&keeper->state, run->plan.key, run->id);
	if ((run->plan.remove ? folder_remove(&keeper->state, run->id, &err) :
				keep_record(keeper, &err)) < 0)
		control_notice(keeper->control, err.text);
	control_stop_listening(keeper->control);
	fd_close(&keeper->with.dir);
	control_report(keeper->control);
}

static int serve(struct keeper *keeper, struct error *err)
{
	if (loop_run(&keeper->loop, err) < 0)
		return -1;
	finish(keeper);
	return streams_are_flushed(keeper->streams) ? 0 : loop_run(&keeper->loop, err);
}

static void release(struct keeper *keeper)
{
	sandbox_kill(&keeper->sandbox);
	life_close(keeper->life);
	inbox_close(&keeper->inbox);
	sandbox_close(&keeper->sandbox);
	cgroup_destroy(TAKE(keeper->with.cgroup));
	control_close(keeper->control);
	cgroup_parents_close(&keeper->parents);
	journal_close(&keeper->journal);
	fd_close(&keeper->outcome_reserve);
}

int keeper_main(struct plan *plan, int launcher)
{
	struct keeper keeper = {
		.with = { &keeper.loop, &keeper.run, &keeper.state, &keeper.journal, &keeper.inbox,
			  &keeper.sandbox, .dir = -1, .news = &news, .keeper = &keeper },
		.inbox = { &keeper.loop, &keeper.run, &keeper.journal, &keeper.state,
			   &inbox_handlers, .context = &keeper },
		.state = STATE_INIT,
		.run.plan = *plan,
		.journal.fd = -1,
		.sandbox = SANDBOX_INIT,
		.outcome_reserve = -1,
	};
	/* In the order in which they start, end and close. */
	const struct part_row parts[] = {
		{ &guards_part, &keeper.guards },
		{ &disks_part, &keeper.disks },
		{ &gate_part, &keeper.gate },
		{ &checkpointer_part, &keeper.checkpointer },
		{ &setup_part, &keeper.setup },
		{ &installer_part, &keeper.installer },
		{ &browser_part, &keeper.browser },
		{ &checker_part, &keeper.checker },
		{ &jobs_part, &keeper.jobs },
		{ &hooks_part, &keeper.hooks },
		{ &secrecy_part, &keeper.secrecy },
		{ &sharing_part, &keeper.sharing },
		{ &network_part, &keeper.network },
		{ &claim_part, &keeper.claim },
		{ &agent_session_part, &keeper.agent },
		{ &conversation_part, &keeper.conversation },
		{ &notices_part, &keeper.notices },
		{ &surveyor_part, &keeper.surveyor },
		{ &collector_part, &keeper.collector },
		{ &streams_part, &keeper.streams },
		{ &points_part, &keeper.points },
		{ &withheld_part, &keeper.withheld },
		{ &host_requests_part, &keeper.host },
		{ &meter_part, &keeper.meter },
	};
	struct error err;

	*plan = (struct plan){ 0 };
	keeper.life = life_open(&keeper.with, &keeper.sandbox, parts, ARRAY_LEN(parts),
				&life_handlers, &keeper);

	bool started = start(&keeper, launcher, &err) == 0;
	bool served = started && serve(&keeper, &err) == 0;

	release(&keeper);
	if (!started && keeper.with.dir >= 0)
		folder_remove(&keeper.state, keeper.run.id, IGNORED);
	if (!started && keeper.with.dir >= 0 && plan_takes_checkpoints(&keeper.run.plan))
		checkpoints_sweep(keeper.state.path, keeper.run.plan.workspace, IGNORED);
	if (!started)
		message_post(launcher, message_error(&err));
	run_free(&keeper.run);
	state_close(&keeper.state);
	return served ? 0 : STATUS_PADDOCK_FAILED;
}
