/* The quick ways through a log, beside parsing all of it. */
#include "unit.h"

#include "paddock/logview/timeline.h"
#include "paddock/model/event.h"

#define LINES 3000

/* As any writer of JSON might: some letters escaped, and in either case. */
static void add_word(struct buf *line, const char *word)
{
	for (; *word; word++) {
		if (*word == '/' && unit_random(2))
			buf_puts(line, "\\/");
		else if (*word > 0 && unit_random(60) == 0)
			buf_printf(line, unit_random(2) ? "\\u%04x" : "\\u%04X", *word);
		else
			buf_putc(line, *word);
	}
}

static void write_log(const char *path, int first_ms)
{
	static const char *const words[] = { "git",  "Git",  "push", "a/b",    "café",
					     "CAFÉ", "deny", "tool", "rarity", "x" };
	static const char *const starts[] = { "",
					      "",
					      "\"event\":\"decision\",\"action\":\"allow\",",
					      "\"event\":\"decision\",\"action\":\"d\\u0065ny\",",
					      "\"extra\":{\"event\":\"x\"},",
					      "\"event\":7," };
	scoped_buf struct buf text = { 0 };

	for (int i = 0; i < LINES; i++) {
		buf_printf(&text, "{%s\"ts\":%lld,\"toolName\":\"",
			   starts[unit_random(ARRAY_LEN(starts))],
			   1798200000000LL + first_ms + 2LL * i);
		add_word(&text, words[unit_random(ARRAY_LEN(words))]);
		buf_printf(&text, "\",\"pad\":\"%*s\",\"input\":{\"argv\":[\"",
			   (int)unit_random(200), "");
		add_word(&text, words[unit_random(ARRAY_LEN(words))]);
		buf_puts(&text, "\",\"");
		add_word(&text, words[unit_random(ARRAY_LEN(words))]);
		buf_puts(&text, i % 500 == 7 ? "\n\n" : i % 3 ? "\"]}}\n" : "\"]}}\r\n");
	}
	unit_write(path, text.data);
}

/* The numbers of the lines that match, or are blocked calls if there is no query. */
static size_t parse_all(const struct query *query, int64_t *lines)
{
	scoped_log_reader struct log_reader reader = LOG_READER_INIT;
	scoped_json json_object *event = NULL;
	struct error err;
	size_t count = 0;

	log_reader_open(&reader, open("one", O_RDONLY | O_CLOEXEC));
	while (log_read(&reader, false, &event, &err) != LOG_END)
		if (event && (query ? query_matches(query, event) : event_is_blocked(event)))
			lines[count++] = reader.line;
	return count;
}

TEST(a_filter_finds_just_what_a_full_parse_finds)
{
	static const char *const queries[] = { "rarity",	 "GIT",
					       "\"git push\"",	 "a/b",
					       "café",		 "tool:git",
					       "tool:a/b",	 "action:deny",
					       "kind:tool push", "event:decision",
					       "!git x",	 "/ri+ty$/" };
	static int64_t lines[LINES];

	write_log("one", 0);

	scoped_fd int file = open("one", O_RDONLY | O_CLOEXEC);
	const struct log_source source = { "one", .fd = file };
	SCOPED(timeline_close) struct timeline timeline;

	timeline_open(&timeline, &source, 1);
	for (size_t i = 0; i < ARRAY_LEN(queries); i++) {
		struct query query = { 0 };
		struct error err;

		assert_int_equal(query_parse(&query, queries[i], 0, &err), 0);

		size_t count = parse_all(&query, lines);
		timeline_filter(&timeline, &query);
		while (timeline_work(&timeline, 0))
			;
		if (count == 0 || timeline.count != (int64_t)count)
			fail_msg("%s: %d rows for %zu", queries[i], (int)timeline.count, count);
		for (size_t row = 0; row < count; row += 1 + unit_random(5))
			assert_int_equal(timeline_row(&timeline, (int64_t)row)->place.line,
					 lines[row]);
	}
}

static int64_t seek(struct timeline *timeline, int64_t from, int step)
{
	timeline_seek_denial(timeline, from, step);
	while (timeline->seeking != SEEK_NOTHING)
		timeline_work(timeline, 0);
	return timeline->found;
}

TEST(seeking_meets_every_denial_both_ways)
{
	static int64_t lines[LINES];

	write_log("one", 0);

	scoped_fd int file = open("one", O_RDONLY | O_CLOEXEC);
	const struct log_source source = { "one", .fd = file };
	SCOPED(timeline_close) struct timeline timeline;
	size_t count = parse_all(NULL, lines), met = 0;

	timeline_open(&timeline, &source, 1);
	for (int64_t row = -1; (row = seek(&timeline, row, 1)) >= 0;)
		assert_int_equal(timeline_row(&timeline, row)->place.line, lines[met++]);
	assert_int_equal(met, count);
	for (int64_t row = timeline.count;
	     met > count - 400 && (row = seek(&timeline, row, -1)) >= 0;)
		assert_int_equal(timeline_row(&timeline, row)->place.line, lines[--met]);
	assert_int_equal(met, count - 400);
}

TEST(logs_merge_by_time_under_a_sparse_index)
{
	write_log("one", 0);
	write_log("other", 1);

	scoped_fd int one = open("one", O_RDONLY | O_CLOEXEC);
	scoped_fd int other = open("other", O_RDONLY | O_CLOEXEC);
	const struct log_source sources[] = { { "one", .fd = one }, { "other", .fd = other } };
	SCOPED(timeline_close) struct timeline timeline;
	int64_t before_ms = 0, broken = 0;

	timeline_open(&timeline, sources, 2);
	timeline_work(&timeline, INT64_MAX);
	assert_int_equal(timeline.count, 2 * LINES);
	assert_true(timeline.mark_count > 5 && timeline.mark_count < 50);
	for (int64_t i = 0; i < timeline.count; i++) {
		const struct timeline_row *row = timeline_row(&timeline, i);

		broken += row->at_ms == 0;
		assert_true(row->at_ms == 0 || row->at_ms > before_ms);
		before_ms = MAX(before_ms, row->at_ms);
	}
	assert_int_equal(broken, 2 * LINES / 500);
}
