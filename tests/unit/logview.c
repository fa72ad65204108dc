#include "unit.h"

#include "paddock/base/units.h"
#include "paddock/logview/query.h"
#include "paddock/logview/reader.h"

#define NOON_MS INT64_C(1798200000000) /* 2026-12-25T12:00:00Z */

TEST(queries_select_what_they_say)
{
	static const char *const hits[] = {
		"",
		"PUSH",
		"\"git push\"",
		"/^origin$/",
		"tool:GIT kind:host",
		"!action:allow",
		"CAFÉ",
		"run:3f2a91",
		"since:2h until:2026-12-25T11:00:01",
		"/home/dev",
		"42",
		"seq:42",
	};
	static const char *const misses[] = {
		"pull",	 "push pull", "/^Origin/", "tool:gi",
		"!push", "since:30m", "toolName",  "abc123",
	};
	scoped_json json_object *event = unit_json(
		"{'ts':'2026-12-25T11:00:00Z','run':'run-20261225-110000-3f2a91','seq':42,'kind':'"
		"host',"
		"'action':'deny','toolName':'git','reason':'caf\\u00e9','prev':'abc123"
		"0000000000000000000000000000000000000000000000000000000000',"
		"'input':{'argv':['git','push','origin'],'cwd':'\\/home\\/dev'}}");

	for (size_t i = 0; i < ARRAY_LEN(hits) + ARRAY_LEN(misses); i++) {
		const char *text = i < ARRAY_LEN(hits) ? hits[i] : misses[i - ARRAY_LEN(hits)];
		scoped_query struct query query = { 0 };
		struct error err;

		assert_int_equal(query_parse(&query, text, NOON_MS, &err), 0);
		if (query_matches(&query, event) != (i < ARRAY_LEN(hits)))
			fail_msg("the query %s gives the wrong answer", text);
	}
}

/* One letter for each result, up to the end: the event's "n", or ! for a bad line. */
static char *read_to_end(struct log_reader *reader, bool may_grow)
{
	scoped_json json_object *event = NULL;
	struct buf seen = { 0 };
	struct error err;

	for (enum log_result result;
	     (result = log_read(reader, may_grow, &event, &err)) != LOG_END;)
		buf_puts(&seen, result == LOG_EVENT ? json_get_string(event, "n", "?") : "!");
	return buf_take(&seen);
}

TEST(a_line_that_is_still_being_written_waits)
{
	scoped_log_reader struct log_reader reader = LOG_READER_INIT;

	unit_write("log", "\xef\xbb\xbf{\"n\":\"a\"}\r\n\n[1]\n{\"n\":");
	log_reader_open(&reader, open("log", O_RDONLY | O_CLOEXEC));
	assert_text(read_to_end(&reader, true), "a!");

	scoped_fd int log = open("log", O_WRONLY | O_APPEND | O_CLOEXEC);
	assert_int_equal(fd_write_all(log, "\"b\"}", 4), 0);
	assert_text(read_to_end(&reader, false), "b");
	assert_int_equal(reader.line, 4);
}

TEST(a_line_that_is_too_long_is_skipped_in_bounded_memory)
{
	scoped_log_reader struct log_reader reader = LOG_READER_INIT;
	scoped_free char *text = xasprintf("%*s\n{\"n\":\"a\"}\n", (int)(80 * MIB), "x");
	scoped_json json_object *event = NULL;
	struct error err;

	unit_write("log", text);
	log_reader_open(&reader, open("log", O_RDONLY | O_CLOEXEC));
	assert_int_equal(log_read(&reader, false, &event, &err), LOG_BAD_LINE);
	assert_int_equal(log_read(&reader, false, &event, &err), LOG_EVENT);
	assert_true(reader.held.capacity < 40 * MIB);
}

TEST(a_tail_starts_at_a_whole_line)
{
	for (int64_t bytes = 10; bytes < 20; bytes++) {
		scoped_log_reader struct log_reader reader = LOG_READER_INIT;

		unit_write("log", "{\"n\":\"a\"}\n{\"n\":\"b\"}\n");
		log_reader_open(&reader, open("log", O_RDONLY | O_CLOEXEC));
		log_reader_keep_tail(&reader, bytes);
		assert_text(read_to_end(&reader, false), "b");
	}
}
