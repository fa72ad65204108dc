#include "life.h"

#include <sys/wait.h>

#include "paddock/base/clock.h"
#include "paddock/base/fd.h"
#include "paddock/base/proc.h"
#include "paddock/inbox/inbox.h"

#define STOP_GRACE_MS (5 * SECOND_MS)
#define TIMEOUT_GRACE_MS (2 * SECOND_MS)
#define STOP_LOOK_MS 100
#define STOP_LOOKS 20
#define BUSY_CPU_PERCENT 2

/* Every denial is journalled, so past this allowance the run waits for its answers. */
#define JOURNAL_BURST_BYTES (16 * MIB)
#define JOURNAL_BYTES_PER_MS 16

struct life {
	struct part_context *with;
	struct sandbox *sandbox;
	const struct part_row *rows;
	size_t count;
	const struct life_handlers *handlers;
	void *context;

	struct watch init;
	struct countdown timeout;
	struct timer grace, settling;
	struct timer stopping; /* after a Ctrl-Z */
	int stop_looks;	       /* that are left */
	bool is_frozen;	       /* paused by its cgroup, and not by SIGSTOP */
	bool has_stopped;      /* its command, by itself */
	bool is_frozen_for_repair, awaits_thaw;
	int64_t active_ms; /* when it last had something to do */
	int64_t progress;  /* what it had printed and journalled at the last look */
	enum end_reason end_reason;
	bool is_cut_off;
	int64_t duration_ms;
	struct usage usage; /* at its end */
};

static void *part_of(const struct part_row *row)
{
	void *part;

	memcpy(&part, row->slot, sizeof(part));
	return part;
}

/* Sets `row` to each whose part is open, and has that member. */
#define each_part(life, member)                                                                    \
	for (const struct part_row *row = (life)->rows; row < (life)->rows + (life)->count; row++) \
		if (row->type->member && part_of(row))

static void tell_of_pause(const struct life *life)
{
	each_part(life, pause)
		row->type->pause(part_of(row));
}

void life_update_hold(struct life *life)
{
	struct part_context *with = life->with;
	bool floods = with->journal->size - with->inbox->tally.routine_bytes >
		      JOURNAL_BURST_BYTES + part_elapsed_ms(with) * JOURNAL_BYTES_PER_MS;
	bool was_held = with->is_held;

	with->is_held = floods || with->run->status.lacks_disk || with->is_mounting;
	if (with->is_held != was_held)
		tell_of_pause(life);
}

/* A run that was paused again meanwhile stays still. */
static void thaw(void *context, const char *refusal)
{
	struct life *life = context;

	(void)refusal;
	life->awaits_thaw = life->with->is_mounting;
	if (life->with->run->status.state == RUN_PAUSED || life->awaits_thaw)
		return;
	cgroup_freeze(life->with->cgroup, false);
	if (!life->is_frozen || life->has_stopped)
		sandbox_signal(life->sandbox, SIGCONT, !life->is_frozen);
	life->has_stopped = false;
}

void life_pause(struct life *life, bool paused)
{
	const struct part_context *with = life->with;
	struct run_status *status = &with->run->status;

	if (with->has_command_ended || paused == (status->state == RUN_PAUSED))
		return;
	if (paused)
		life->is_frozen = cgroup_freeze(with->cgroup, true);
	if (paused && !life->is_frozen)
		sandbox_signal(life->sandbox, SIGSTOP, true);
	countdown_hold(&life->timeout, 1, paused);
	status->state = paused ? RUN_PAUSED : RUN_RUNNING;
	life->handlers->note_pause(life->context, paused ? NULL : thaw, life);
	status->lacks_disk &= paused;
	status->is_suspended &= paused;
	journal_note(with->journal, event_pause(paused));
	life_update_hold(life);
	tell_of_pause(life);
	part_report(with);
}

/* Not by SIGSTOP where there is no freezer: a shell would take that for job control. */
void life_follow_guards(struct life *life, enum guards_work work)
{
	struct part_context *with = life->with;
	bool is_running = with->run->status.state == RUN_RUNNING;

	with->is_mounting = work != GUARDS_IDLE;
	inbox_hold(with->inbox, with->is_mounting);
	if (work == GUARDS_REPAIRING && is_running)
		life->is_frozen_for_repair = cgroup_freeze(with->cgroup, true);
	if (work == GUARDS_IDLE && life->awaits_thaw)
		thaw(life, NULL);
	else if (work == GUARDS_IDLE && life->is_frozen_for_repair && is_running)
		cgroup_freeze(with->cgroup, false);
	life->is_frozen_for_repair &= with->is_mounting;
	life_update_hold(life);
	tell_of_pause(life);
}

static void kill_all(void *life)
{
	sandbox_signal(((struct life *)life)->sandbox, SIGKILL, true);
}

void life_stop(struct life *life, enum end_reason reason)
{
	struct part_context *with = life->with;

	if (with->has_command_ended) {
		/* The last look at its files can still find that it has died of its limit. */
		life->end_reason = reason == END_DISK ? reason : life->end_reason;
	} else if (reason == END_KILLED || reason == END_DISK || reason == END_SETUP) {
		with->ordered_end = reason;
		kill_all(life);
	} else if (with->ordered_end == END_EXIT) {
		with->ordered_end = reason;
		sandbox_signal(life->sandbox, SIGTERM, true);
		sandbox_signal(life->sandbox, SIGCONT, true);
		timer_start(&life->grace, reason != END_STOPPED ? TIMEOUT_GRACE_MS : STOP_GRACE_MS);
		life_pause(life, false);
	}
}

void life_cut_off(struct life *life)
{
	life->is_cut_off |= life->with->ordered_end == END_EXIT &&
			    (!life->with->has_command_ended || life->with->exit_code != 0);
	life_stop(life, END_STOPPED);
}

static void on_timeout(void *context)
{
	struct life *life = context;
	int64_t limit = life->with->run->limits.timeout_ms;
	char text[UNIT_TEXT_SIZE];

	if (life->with->ordered_end != END_EXIT)
		return;

	scoped_free char *reason = xasprintf("its time of %s ran out",
					     duration_format(limit, text));
	life_stop(life, END_TIMEOUT);
	journal_note(life->with->journal, event_limit("timeout", limit, reason));
}

/* What goes on in the background of a sandbox that stays does not count: that is what idleness
 * ends. */
static void end_if_idle(struct life *life)
{
	const struct run *run = life->with->run;
	const struct run_status *status = &run->status;
	int64_t limit = run->plan.key ? limits_for_jobs(&run->limits).idle_ms : run->limits.idle_ms;
	int64_t progress = status->output_bytes + life->with->journal->seq;
	char text[UNIT_TEXT_SIZE];

	if (!limit || life->with->ordered_end != END_EXIT)
		return;
	if (status->state == RUN_PAUSED || status->pending > 0 ||
	    (!run->plan.key &&
	     (progress != life->progress || status->usage.cpu_percent >= BUSY_CPU_PERCENT)))
		life->active_ms = clock_awake_ms();
	life->progress = progress;
	each_part(life, active_ms)
		life->active_ms = MAX(life->active_ms, row->type->active_ms(part_of(row)));
	if (clock_awake_ms() - life->active_ms < limit)
		return;

	scoped_free char *reason = xasprintf("it has had nothing to do for %s",
					     duration_format(limit, text));
	journal_note(life->with->journal, event_limit("idle", limit, reason));
	life_stop(life, END_IDLE);
}

void life_look(struct life *life)
{
	life_measure(life);
	each_part(life, look)
		row->type->look(part_of(row));
	end_if_idle(life);
	life_update_hold(life);
}

void life_measure(const struct life *life)
{
	each_part(life, measure)
		row->type->measure(part_of(row));
}

void life_tell(const struct life *life, const struct request *request, json_object *message)
{
	each_part(life, tell)
		row->type->tell(part_of(row), request, message);
}

char *life_take_notes(const struct life *life)
{
	scoped_strv struct strv notes = { 0 };

	each_part(life, take_note) {
		char *note = row->type->take_note(part_of(row));

		if (note)
			strv_adopt(&notes, note);
	}
	return notes.count > 0 ? strv_join(&notes, "\n\n") : NULL;
}

bool life_may_write(const struct life *life)
{
	const struct run *run = life->with->run;
	bool is_paused = run->status.state == RUN_PAUSED;
	/* A command whose calls nobody reports may be writing at any time. */
	bool may_write = !is_paused && !run->plan.key && run->status.hook != HOOK_REPORTED;

	each_part(life, may_write)
		may_write |= (!is_paused || row->type->writes_while_paused) &&
			     row->type->may_write(part_of(row));
	return may_write;
}

/* The gate holds each exec, so Ctrl-Z often catches a child of vfork() before it. */
static void on_stop_overdue(void *context)
{
	struct life *life = context;

	if (life->with->run->status.state != RUN_RUNNING || life->with->has_command_ended)
		return;
	proc_continue_vforks(life->sandbox->init);
	if (--life->stop_looks > 0)
		timer_start(&life->stopping, STOP_LOOK_MS);
}

void life_follow_ctrl_z(struct life *life)
{
	life->stop_looks = STOP_LOOKS;
	timer_hasten(&life->stopping, STOP_LOOK_MS);
}

/* Whoever is attached gets their shell back. With nobody there, nobody would continue it. */
static void suspend(struct life *life)
{
	struct run_status *status = &life->with->run->status;

	if (status->state == RUN_PAUSED) {
		life->has_stopped = true;
	} else if (life->with->ordered_end == END_EXIT &&
		   life->handlers->is_attended(life->context)) {
		life->has_stopped = status->is_suspended = true;
		life_pause(life, true);
	} else {
		sandbox_signal(life->sandbox, SIGCONT, false);
	}
}

static void note_outcome(struct life *life, json_object *report)
{
	struct part_context *with = life->with;
	struct usage *usage = &with->run->status.usage;
	int status = (int)json_get_int(report, "status", SIGKILL);

	/* A shell that has lost a child to the OOM killer passes on its status, so that counts too.
	 */
	with->exit_code = proc_exit_status(status);
	if (life->handlers->last_sample(life->context,
					with->exit_code == STATUS_SIGNAL_BASE + SIGKILL))
		life->end_reason = END_OOM;
	else
		life->end_reason = WIFSIGNALED(status) ? END_SIGNAL : END_EXIT;
	if (with->ordered_end != END_EXIT)
		life->end_reason = with->ordered_end;
	life->duration_ms = part_elapsed_ms(with);
	/* For a sandbox that stays, idleness is the end that is meant. */
	if (life->end_reason == END_IDLE && with->run->plan.key)
		with->exit_code = 0;
	else if (life->end_reason == END_TIMEOUT || life->end_reason == END_IDLE)
		with->exit_code = STATUS_TIMED_OUT;
	else if (life->end_reason == END_SETUP)
		with->exit_code = STATUS_PADDOCK_FAILED;
	life->usage = (struct usage){ .cpu_us = usage->cpu_us,
				      .memory_peak = usage->memory_peak,
				      .throttled_ms = usage->throttled_ms };
	/* Polling misses what came and went between two looks; wait() does not. */
	if (!cgroup_does(with->cgroup, DUTY_CPU_TIME))
		life->usage.cpu_us = MAX(usage->cpu_us, json_get_int(report, "cpuUs", 0));
	if (!cgroup_does(with->cgroup, DUTY_MEMORY))
		life->usage.memory_peak = MAX(usage->memory_peak,
					      json_get_int(report, "largest", 0));
}

static void settle(void *context)
{
	struct life *life = context;
	bool is_settled = true;

	each_part(life, is_busy)
		if (row->type->is_busy(part_of(row)))
			return;
	each_part(life, settle)
		is_settled &= row->type->settle(part_of(row));
	if (is_settled)
		loop_stop(life->with->loop);
}

void life_settle_soon(struct life *life)
{
	if (life->with->has_command_ended && run_is_live(life->with->run))
		timer_start(&life->settling, 0);
}

static void end_parts(struct life *life)
{
	watch_close(&life->init);
	countdown_stop(&life->timeout);
	timer_stop(&life->grace);
	timer_stop(&life->stopping);
	each_part(life, end)
		row->type->end(part_of(row));
}

static bool is_from_outside(int signal_number)
{
	return signal_number == SIGHUP || signal_number == SIGTERM || signal_number == SIGKILL;
}

static void on_init_ready(void *context)
{
	struct life *life = context;
	struct part_context *with = life->with;
	scoped_message struct message report = { 0 };
	bool is_heard = message_receive(life->init.fd, &report, IGNORED) == 0;
	sigset_t waiting;

	if (is_heard && report.type == MSG_SUSPENDED) {
		suspend(life);
		return;
	}
	if (!is_heard || report.type != MSG_EXITED) {
		life->is_cut_off |= with->ordered_end == END_EXIT;
		with->ordered_end = END_KILLED;
		message_free(&report);
		sandbox_kill(life->sandbox);
	}
	/* At a logout the command gets TERM just as we do, and may be the quicker. */
	if (with->ordered_end == END_EXIT && sigpending(&waiting) == 0 &&
	    sigismember(&waiting, SIGTERM)) {
		with->ordered_end = END_STOPPED;
		life->is_cut_off = true;
	}
	end_parts(life);
	note_outcome(life, report.body);
	with->has_command_ended = true;
	settle(life);
}

struct life *life_open(struct part_context *with, struct sandbox *sandbox,
		       const struct part_row *rows, size_t count,
		       const struct life_handlers *handlers, void *context)
{
	struct life *life = NEW(struct life, with, sandbox, rows, count, handlers,
				.context = context);

	timer_init(&life->timeout.timer, with->loop, on_timeout, life);
	timer_init(&life->grace, with->loop, kill_all, life);
	timer_init(&life->stopping, with->loop, on_stop_overdue, life);
	timer_init(&life->settling, with->loop, settle, life);
	return life;
}

void life_start(struct life *life)
{
	each_part(life, start)
		row->type->start(part_of(row));
	life->active_ms = clock_awake_ms();
	if (life->with->run->limits.timeout_ms)
		countdown_start(&life->timeout, life->with->run->limits.timeout_ms);
	watch_input(&life->init, life->with->loop, fd_dup(life->sandbox->socket), on_init_ready,
		    life);
}

void life_conclude(struct life *life)
{
	struct run_status *status = &life->with->run->status;

	timer_stop(&life->settling);
	status->state = RUN_ENDED;
	status->end_reason = life->end_reason;
	status->is_cut_off = plan_runs_agent(&life->with->run->plan) &&
			     (life->is_cut_off || life->end_reason == END_OOM ||
			      (life->end_reason == END_SIGNAL &&
			       is_from_outside(life->with->exit_code - STATUS_SIGNAL_BASE)));
	status->exit_code = life->with->exit_code;
	status->duration_ms = life->duration_ms;
	status->usage = life->usage;
	status->pending = status->prompts = 0;
	status->lacks_disk = status->is_suspended = false;
}

void life_close(struct life *life)
{
	/* The loop has failed while the command ran. */
	if (watch_is_open(&life->init))
		end_parts(life);
	each_part(life, close)
		row->type->close(part_of(row));
	timer_stop(&life->settling);
	free(life);
}
