#include "unit.h"

#include "paddock/model/event.h"
#include "paddock/store/folder.h"
#include "paddock/store/journal.h"
#include "paddock/store/metrics.h"
#include "paddock/store/record.h"
#include "paddock/store/recording.h"
#include "paddock/store/transcript.h"

#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>

TEST(a_recording_over_its_cap_keeps_the_start_and_the_latest)
{
	scoped_fd int dir = fs_open_folder(AT_FDCWD, ".");
	scoped_playback struct playback playback = PLAYBACK_INIT;
	struct recorder recorder;
	struct error err;
	int64_t kept = 0, gaps = 0, skipped;
	char bytes[100];

	assert_int_equal(recorder_open(&recorder, dir, 1600, &err), 0);
	for (int i = 0; i < 10000; i++)
		recorder_write(&recorder, STREAM_OUT, i, &(char){ (char)(i % 127) }, 1);
	recorder_close(&recorder);

	playback_open(&playback, fd_dup(dir), 0);
	for (ssize_t got; (got = playback_read(&playback, bytes, sizeof(bytes), &skipped)) > 0;) {
		assert_int_equal(bytes[got - 1], (playback.position - 1) % 127);
		assert_true(skipped == 0 || kept == 1200);
		kept += got;
		gaps += skipped > 0;
	}
	assert_int_equal(playback.position, 10000);
	assert_int_equal(kept, 1600);
	assert_int_equal(gaps, 1);
}

TEST(a_journal_line_is_written_whole_or_not_at_all)
{
	scoped_fd int dir = fs_open_folder(AT_FDCWD, ".");
	struct journal journal;
	struct rlimit before;
	struct error err;

	assert_int_equal(journal_create(&journal, dir, "run-20261225-140602-3f2a91", &err), 0);
	assert_int_equal(journal_append(&journal, event_pause(true), &err), 0);

	scoped_free char *first = fs_read(dir, FOLDER_JOURNAL, MIB);
	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &before);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ strlen(first) + 20, before.rlim_max });
	int result = journal_append(&journal, event_pause(false), &err);
	setrlimit(RLIMIT_FSIZE, &before);

	assert_int_equal(result, -1);
	assert_int_equal(journal.seq, 1);
	assert_text(fs_read(dir, FOLDER_JOURNAL, MIB), first);
	journal_close(&journal);
}

TEST(the_last_readings_come_back_with_their_rates)
{
	scoped_fd int dir = fs_open_folder(AT_FDCWD, ".");
	struct usage readings[2];
	struct error err;
	scoped_fd int file = metrics_create(dir, &err);

	for (int64_t i = 1; i <= 5; i++)
		metrics_append(file, &(struct usage){ i * 1000, i * i * 100000, .memory = i }, 1);
	assert_int_equal(metrics_read_last(dir, readings, 2), 2);
	assert_int_equal(readings[0].memory, 4);
	assert_int_equal((int)readings[0].cpu_percent, 70);
}

TEST(a_folder_is_kept_for_as_long_as_its_lock_is_held)
{
	scoped_state struct state own = STATE_INIT;
	char id[RUN_ID_SIZE] = "";
	struct error err;

	assert_int_equal(state_create(&own, &err), 0);

	scoped_fd int lock = folder_create(&own, 0, id, &err);
	assert_true(run_id_is_valid(id));
	assert_int_equal(folder_open(&own, id, &err), -1);
	assert_int_equal(folder_publish(&own, id, &err), 0);

	scoped_fd int dir = folder_open(&own, id, &err);
	assert_true(folder_is_kept(dir));
	fd_close(&lock);
	assert_false(folder_is_kept(dir));
}

TEST(a_record_survives_the_round_trip_and_a_newer_one_is_refused)
{
	struct state own = { .path = "/state" };
	scoped_fd int dir = fs_open_folder(AT_FDCWD, ".");
	scoped_run struct run saved = {
		"run-20261225-140602-3f2a91", xstrdup("/state"), .plan.limits.memory = 5 * GIB,
		.status = { RUN_ENDED, .end_reason = END_OOM, .exit_code = 137 }
	};
	scoped_run struct run loaded = { 0 };
	struct error err;

	strv_split(&saved.plan.command, "make check", " ");
	assert_int_equal(record_save(&saved, dir, &err), 0);
	assert_int_equal(record_load(&loaded, &own, saved.id, dir, &err), 0);
	assert_string_equal(loaded.plan.command.items[1], "check");
	assert_int_equal(loaded.plan.limits.memory, 5 * GIB);
	assert_string_equal(run_state_word(&loaded), "oom");

	unit_write("run.json", "{\"v\": 2}");
	assert_int_equal(record_load(&loaded, &own, saved.id, dir, &err), -1);
	assert_holds(err.text, "newer Paddock");
}

static void note_line(void *heard, const struct transcript_source *source, const char *line,
		      size_t length)
{
	(void)source;
	buf_append(heard, line, length);
	buf_putc(heard, ';');
}

TEST(a_transcript_that_is_replaced_is_read_on_from_the_last_line_that_stays)
{
	static const char *const versions[] = {
		"one\ntwo\na prompt that is taken back\n", "one\ntwo\n", "one\ntwo\nthree\n",
		"one\ntwo\nfour, in the place of three\n",
		"one, now longer\ntwo\nfour, in the place of three\nfive\n"
	};
	scoped_fd int dir = fs_open_folder(AT_FDCWD, ".");
	scoped_buf struct buf heard = { 0 };
	struct run run = { .started_ms = 1 };
	struct transcript_copy copy = { dir, dir, &run, note_line, .context = &heard };

	transcript_add(&copy, "/own.jsonl", false);
	for (size_t i = 0; i < ARRAY_LEN(versions); i++) {
		unit_write("draft", versions[i]);
		assert_int_equal(rename("draft", "own.jsonl"), 0);
		transcript_catch_up(&copy);
	}
	transcript_close(&copy);
	assert_string_equal(
		buf_text(&heard),
		"one;two;a prompt that is taken back;three;four, in the place of three;five;");
}
