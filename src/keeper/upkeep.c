/* What has to be seen to while a run goes on: its pins and masks, and room for its journal. */
#include "paddock/keeper/parts.h"

/* Every denial is journalled, so past this allowance the run waits for its answers. */
#define JOURNAL_BURST_BYTES (16 * MIB)
#define JOURNAL_BYTES_PER_MS 16
#define FIRST_LOOK_MS 20

static void check_guards(void *context)
{
	struct keeper *keeper = context;
	scoped_strv struct strv lost = { 0 };
	struct error err;

	if (!keeper->guards.folders)
		guards_watch_folders(&keeper->guards);
	guards_find_lost(&keeper->guards, &lost);
	if (lost.count == 0)
		return;

	/* Not by SIGSTOP where there is no freezer: a shell would take that for job control. */
	bool froze = keeper->run.status.state == RUN_RUNNING && cgroup_freeze(keeper->cgroup, true);
	if (guards_restore(&keeper->guards, &lost, &err) < 0) {
		error_context(&err,
			      "%s was replaced on the host and cannot be guarded again, so the run "
			      "is killed",
			      lost.items[0]);
		life_stop(keeper, END_KILLED);
		journal_note(&keeper->journal, event_repin(&lost, err.text));
		control_notice(keeper, err.text);
		guards_close(&keeper->guards);
		return;
	}
	if (froze)
		cgroup_freeze(keeper->cgroup, false);
	journal_note(&keeper->journal, event_repin(&lost, NULL));
}

/* The kernel tells of a lost mount a moment before it shows the new file, so look twice. */
static void on_mounts_changed(void *context)
{
	struct keeper *keeper = context;

	check_guards(keeper);
	timer_hasten(&keeper->guards_look, 1);
}

void upkeep_begin(struct keeper *keeper, const struct layout *layout)
{
	timer_init(&keeper->guards_look, &keeper->loop, check_guards, keeper);
	guards_open(&keeper->guards, &keeper->loop, &keeper->sandbox, layout, on_mounts_changed,
		    keeper);
	timer_start(&keeper->guards_look, FIRST_LOOK_MS);
}

void upkeep_look(struct keeper *keeper)
{
	if (watch_is_open(&keeper->guards.mount_list))
		check_guards(keeper);
}

void upkeep_look_soon(struct keeper *keeper)
{
	if (watch_is_open(&keeper->guards.mount_list))
		timer_hasten(&keeper->guards_look, 1);
}

void upkeep_pace(struct keeper *keeper)
{
	struct run_status *status = &keeper->run.status;
	bool floods = keeper->journal.size - keeper->inbox.tally.routine_bytes >
		      JOURNAL_BURST_BYTES + life_elapsed_ms(keeper) * JOURNAL_BYTES_PER_MS;

	if (keeper->journal.is_short && !status->lacks_disk && !keeper->life.command_ended &&
	    keeper->life.ordered_end == END_EXIT) {
		static const char reason[] =
			"the disk is full, so the run is paused: make room, then resume it";

		status->lacks_disk = true;
		life_pause(keeper, true);
		journal_note(&keeper->journal, event_limit("disk", 0, reason));
		control_notice(keeper, reason);
	}
	listener_hold(&keeper->listener, floods || status->lacks_disk);
	asks_hold(keeper, floods || status->lacks_disk);
}

int upkeep_before_resume(struct keeper *keeper, struct error *err)
{
	if (keeper->run.status.lacks_disk && !journal_reserve(&keeper->journal))
		return error_set(err, "the disk that holds %s is still full", keeper->state.path);
	return 0;
}

void upkeep_end(struct keeper *keeper)
{
	timer_stop(&keeper->guards_look);
	guards_close(&keeper->guards);
}
