#include "paddock/limits/disks.h"

#include <sys/stat.h>
#include <sys/statvfs.h>

#include "paddock/base/units.h"
#include "paddock/limits/meter.h"
#include "paddock/model/event.h"
#include "paddock/store/journal.h"
#include "paddock/store/state.h"

#define RESERVE_BYTES (2 * GIB)
/* Less is gone between any two looks, and the journal has a reserve of its own. */
#define RESERVE_LEAST_BYTES MIB

/* It looks again before the fastest writer could have used up half of the reserve. */
#define FASTEST_BYTES_PER_MS (4 * MIB)
#define LOOK_LEAST_MS 5
#define LOOK_MOST_MS (30 * SECOND_MS)

struct watched_disk {
	char *path;
	dev_t device;
	int64_t free_bytes, reserve;
};

struct disks {
	const struct part_context *with;
	struct timer look;
	struct watched_disk *items;
	size_t count;
	size_t shares; /* of those with the live run, how many it knows */
};

static void pause_run(const struct part_context *with, const char *reason)
{
	with->run->status.lacks_disk = true;
	part_pause(with, true);
	journal_note(with->journal, event_limit("disk", 0, reason));
	part_notice(with, "%s", reason);
}

void disks_check_journal(const struct disks *disks)
{
	const struct part_context *with = disks->with;

	if (with->journal->is_short && !with->run->status.lacks_disk && !with->has_command_ended &&
	    with->ordered_end == END_EXIT)
		pause_run(with,
			  "the disk is full, so the run is paused: make room, then resume it");
}

/* A run that has used no CPU is not the one that writes. */
static void on_low(const struct part_context *with, const struct watched_disk *disk)
{
	int64_t cpu_us = with->run->status.usage.cpu_us;
	char size[UNIT_TEXT_SIZE];

	if (with->run->status.state != RUN_RUNNING || with->ordered_end != END_EXIT)
		return;
	meter_read(with);
	if (with->run->status.usage.cpu_us == cpu_us)
		return;

	scoped_free char *reason =
		xasprintf("the disk of %s is filling up, with %s left, so the run is paused: stop "
			  "it, or \"paddock resume %s\" lets it use half of that",
			  disk->path, size_format(disk->free_bytes, size),
			  run_short_id(with->run->id));
	pause_run(with, reason);
}

static void look(void *context)
{
	struct disks *disks = context;
	int64_t delay_ms = LOOK_MOST_MS;

	for (struct watched_disk *disk = disks->items; disk < disks->items + disks->count; disk++) {
		int64_t before = disk->free_bytes;
		struct statvfs info;

		if (statvfs(disk->path, &info) < 0 || info.f_blocks == 0)
			continue;
		disk->free_bytes = (int64_t)(info.f_bavail * info.f_frsize);
		disk->reserve = MAX(disk->reserve, MIN(disk->free_bytes / 2, RESERVE_BYTES));
		if (disk->reserve >= RESERVE_LEAST_BYTES &&
		    disk->free_bytes < MIN(disk->reserve, before))
			on_low(disks->with, disk);
		delay_ms = MIN(delay_ms, disk->reserve < RESERVE_LEAST_BYTES ?
						 SECOND_MS :
						 (disk->free_bytes - disk->reserve / 2) /
							 FASTEST_BYTES_PER_MS);
	}
	timer_start(&disks->look, MAX(delay_ms, LOOK_LEAST_MS));
}

static bool is_watched(const struct disks *disks, dev_t device)
{
	for (size_t i = 0; i < disks->count; i++)
		if (disks->items[i].device == device)
			return true;
	return false;
}

static void watch(struct disks *disks, const char *path)
{
	struct stat info;

	if (stat(path, &info) < 0 || is_watched(disks, info.st_dev))
		return;
	disks->items = xgrow(disks->items, disks->count, sizeof(*disks->items));
	disks->items[disks->count++] = (struct watched_disk){ xstrdup(path),
							      .device = info.st_dev };
}

static void start(void *part)
{
	struct disks *disks = part;
	const struct plan *plan = &disks->with->run->plan;

	if (plan->mode == MODE_LIVE)
		watch(disks, plan->workspace);
	watch(disks, disks->with->state->path);
	strv_each(path, &plan->write)
		watch(disks, path);
	look(disks);
}

static void watch_shares(void *part)
{
	struct disks *disks = part;
	const struct strv *shares = &disks->with->run->given_to_write;

	while (disks->count > 0 && disks->shares < shares->count) {
		watch(disks, shares->items[disks->shares++]);
		look(disks);
	}
}

int disks_renew(struct disks *disks, struct error *err)
{
	const struct part_context *with = disks->with;

	if (with->run->status.lacks_disk && !journal_reserve(with->journal))
		return error_set(err, "the disk that holds %s is still full", with->state->path);
	for (size_t i = 0; i < disks->count; i++)
		disks->items[i].reserve = disks->items[i].free_bytes = 0;
	if (disks->count > 0)
		look(disks);
	return 0;
}

struct disks *disks_open(const struct part_context *with)
{
	struct disks *disks = NEW(struct disks, .with = with);

	timer_init(&disks->look, with->loop, look, disks);
	return disks;
}

static void end(void *part)
{
	struct disks *disks = part;

	timer_stop(&disks->look);
	while (disks->count > 0)
		free(disks->items[--disks->count].path);
	free(TAKE(disks->items));
}

static void close_part(void *disks)
{
	end(disks);
	free(disks);
}

const struct part_type disks_part = {
	.start = start, .look = watch_shares, .end = end, .close = close_part
};
