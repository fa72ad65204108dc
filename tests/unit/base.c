#include "unit.h"

#include "paddock/base/clock.h"
#include "paddock/base/digest.h"
#include "paddock/base/jsonshapes.h"
#include "paddock/base/loop.h"
#include "paddock/base/path.h"
#include "paddock/base/suggest.h"
#include "paddock/base/text.h"
#include "paddock/base/tree.h"
#include "paddock/base/units.h"

#include <errno.h>

#include <sys/stat.h>
#include <unistd.h>

TEST(sizes_are_read_in_any_spelling)
{
	static const char *const same[] = { "1536M", "1.5g", "1.5 GiB", " 1.5GB ", "1610612736" };
	static const char *const bad[] = { "", "G", "-1", "1e3", "0x10", "1.5.1G", "4 GG", "inf" };
	struct error err;
	int64_t bytes;

	for (size_t i = 0; i < ARRAY_LEN(same); i++) {
		assert_int_equal(size_parse(same[i], &bytes, &err), 0);
		assert_int_equal(bytes, 1536 * MIB);
	}
	for (size_t i = 0; i < ARRAY_LEN(bad); i++)
		assert_int_equal(size_parse(bad[i], &bytes, &err), -1);
}

TEST(durations_add_up_their_parts)
{
	struct error err;
	int64_t ms;

	assert_int_equal(duration_parse("1h30m", &ms, &err), 0);
	assert_int_equal(ms, 90 * MINUTE_MS);
	assert_int_equal(duration_parse("2.5", &ms, &err), 0);
	assert_int_equal(ms, 2500);
	assert_int_equal(duration_parse("5 parsecs", &ms, &err), -1);
}

TEST(figures_are_written_in_a_few_columns)
{
	char text[UNIT_TEXT_SIZE];

	assert_string_equal(size_format(412 * MIB, text), "412M");
	assert_string_equal(size_format(1023 * MIB, text), "1G");
	assert_string_equal(size_format(4300 * MIB, text), "4.2G");
	assert_string_equal(duration_format(252000, text), "4m12s");
	assert_string_equal(duration_format(0, text), "0s");
	assert_string_equal(countdown_format(257001, text), "4:18");
	assert_string_equal(countdown_format(-5, text), "0:00");
}

TEST(times_survive_the_round_trip_and_take_offsets)
{
	char text[TIME_TEXT_SIZE];
	int64_t ms;

	assert_true(time_parse("2026-12-25T15:06:02.113+01:00", &ms));
	assert_string_equal(time_format(ms, text), "2026-12-25T14:06:02.113Z");
	assert_false(time_parse("2026-13-01", &ms));
	assert_false(time_parse("yesterday", &ms));
}

TEST(unsafe_text_is_spelled_out)
{
	assert_text(text_inert("a\033[2J\r\n\x7f"), "a\\e[2J\\r\\n\\x7f");
	assert_text(text_inert("\xe2\x80\x8b\xc2\x9b\xf3\xa0\x81\x81"),
		    "\\u200b\\u009b\\U000e0041");
	assert_text(text_inert("\xff\xc0\x9b\xed\xa0\x80"), "\\xff\\xc0\\x9b\\xed\\xa0\\x80");
	assert_text(text_inert("é漢🙂"), "é漢🙂");
}

TEST(a_filtered_stream_is_the_same_however_it_is_cut)
{
	static const char input[] = "é\033[1;31mred\033[m\r\n50%\r99%\033]0;x\a漢";

	for (size_t size = 1; size < sizeof(input); size++) {
		struct text_filter filter = { 0 };
		struct buf out = { 0 };

		for (size_t at = 0; at < strlen(input); at += size)
			text_filter_feed(&filter, input + at, MIN(size, strlen(input) - at), &out);
		text_filter_finish(&filter, &out);
		assert_text(buf_take(&out), "éred\n50%\n99%\\e]0;x\\x07漢");
	}
}

TEST(text_is_fitted_by_columns)
{
	assert_int_equal(text_width("a漢é"), 4);
	assert_int_equal(text_fit("a漢é", 2), 1);
	assert_int_equal(text_fit("a漢é", 3), 4);
}

/* {"":[ITEM,...]}, whose frame counts as 13 values. */
static struct buf list_of(const char *start, const char *item, size_t count)
{
	struct buf text = { 0 };

	buf_printf(&text, "{%s\"\":[%s", start, item);
	while (--count > 0)
		buf_printf(&text, ",%s", item);
	buf_puts(&text, "]}");
	return text;
}

TEST(json_has_a_million_values_at_most)
{
	static const struct {
		const char *item;
		size_t weight;
	} items[] = { { "{}", 10 },
		      { "[ ]", 2 },
		      { "-1.5e3", 1 },
		      { "\"{},\\\"[/'\"", 1 },
		      { "{\"a\": null}", 12 } };
	struct error err;

	for (size_t i = 0; i < ARRAY_LEN(items); i++) {
		size_t most = (1000000 - 13) / items[i].weight;
		scoped_buf struct buf full = list_of("", items[i].item, most);
		scoped_buf struct buf over = list_of("", items[i].item, most + 1);
		json_object *value;

		assert_int_equal(json_check_size(full.data, full.length, &err), 0);
		assert_null(json_parse(over.data, over.length, &err));
		assert_holds(err.text, "too many values");
		assert_int_equal(json_parse_value(over.data, over.length, &value, &err), -1);
		assert_int_equal(err.code, EFBIG);
	}
}

TEST(a_quote_that_starts_no_string_hides_no_values)
{
	static const char *const starts[] = { "/* \" */", "// \"\n", "'\"':1,", "/* **/ \" */" };
	struct error err;

	for (size_t i = 0; i < ARRAY_LEN(starts); i++) {
		scoped_buf struct buf text = list_of(starts[i], "{}", 100000);

		assert_int_equal(json_check_size(text.data, text.length, &err), -1);
	}
}

TEST(what_paddock_stored_is_read_at_any_size)
{
	scoped_buf struct buf text = list_of("", "0", 1000000);
	scoped_json json_object *whole = json_parse_own(text.data, text.length, IGNORED);

	assert_int_equal(json_count(json_get(whole, "", json_type_array)), 1000000);
}

TEST(lines_of_one_shape_share_an_object_and_read_as_they_would_alone)
{
	static const char *const lines[] = {
		"{\"a\":\"first\",\"b\":[1,true]}", "{\"a\":\"\",\"b\":[20,false]}",
		"{\"a\":\"\\u00e9\\\"\",\"b\":[-0.50,null]}",
		"{\"a\":99999999999999999999,\"b\":[\"x\",\"a longer one\"]}"
	};
	static const char torn[] = "{\"a\":\"x\\q\",\"b\":[1,true]}";
	struct json_shapes shapes = { 0 };
	json_object *first = json_shapes_parse(&shapes, lines[0], strlen(lines[0]), IGNORED);

	for (size_t i = 0; i < ARRAY_LEN(lines); i++) {
		scoped_json json_object *alone = json_parse(lines[i], strlen(lines[i]), IGNORED);

		assert_ptr_equal(json_shapes_parse(&shapes, lines[i], strlen(lines[i]), IGNORED),
				 first);
		assert_string_equal(json_exact(first, NULL), json_exact(alone, NULL));
	}
	assert_null(json_shapes_parse(&shapes, torn, strlen(torn), IGNORED));
	json_shapes_free(&shapes);
}

TEST(times_in_one_minute_are_each_their_own)
{
	static const struct {
		const char *text;
		int64_t ms;
	} times[] = { { "2026-12-25T12:00:01.5Z", 1500 },
		      { "2026-12-25T12:00:59Z", 59000 },
		      { "2026-12-25T12:00:02+00:01", -58000 },
		      { "2026-12-25T12:01:00.007Z", 60007 },
		      { "2026-12-25T12:00:00Z", 0 } };
	int64_t ms;

	for (size_t i = 0; i < ARRAY_LEN(times); i++) {
		assert_true(time_parse(times[i].text, &ms));
		assert_int_equal(ms, 1798200000000 + times[i].ms);
	}
	assert_false(time_parse("2026-12-25T12:00:0xZ", &ms));
}

TEST(json_that_is_too_deep_is_called_so)
{
	scoped_buf struct buf text = { 0 };
	struct error err;

	for (int i = 0; i < 2 * 70; i++)
		buf_puts(&text, i < 70 ? "{\"a\":[" : "]}");
	assert_null(json_parse(text.data, text.length, &err));
	assert_string_equal(err.text, "nested more than 64 deep");
	assert_int_equal(json_check(text.data, text.length, &err), -1);
	assert_string_equal(err.text, "nested more than 60 deep (line 1)");
	assert_int_equal(json_check("[[1,]]", 6, &err), -1);
	assert_string_equal(err.text, "not JSON at \"]]\" (line 1)");
}

TEST(strict_json_is_the_standards_and_no_more)
{
	static const char *const good[] = { "0", " -0.5E+10 ", "null", "[[],{}]",
					    "\"\\u00e9\\/\"" };
	static const char *const bad[][2] = {
		{ "", "ends too soon" },	{ "[\"a", "ends too soon" },
		{ "[01]", "at \"01]\"" },	{ "[1.]", "at \"1.]\"" },
		{ "[NaN]", "at \"NaN]\"" },	{ "{'a':1}", "at \"'a':1}\"" },
		{ "\"a\\x\"", "at \"x\"\"" },	{ "\"\\u12g4\"", "at \"g4\"\"" },
		{ "\"a\tb\"", "at \"\tb\"\"" }, { "1\n// a", "at \"// a\" (line 2)" },
	};
	struct error err;

	for (size_t i = 0; i < ARRAY_LEN(good); i++)
		assert_int_equal(json_check(good[i], strlen(good[i]), &err), 0);
	for (size_t i = 0; i < ARRAY_LEN(bad); i++) {
		assert_int_equal(json_check(bad[i][0], strlen(bad[i][0]), &err), -1);
		assert_holds(err.text, bad[i][1]);
	}
}

TEST(a_peek_gives_up_where_json_c_might_differ)
{
	static const struct json_name name = { "level", 5, .rare = 2 };
	static const char *const cases[][2] = {
		{ "{\"a\":1,\"level\": 30}", "30}" }, { "{\"sublevel\":1,\"a\":2}", NULL },
		{ "{\"a\":{\"level\":1}}", NULL },    { "{/* \"level\":1 */}", NULL },
		{ "{\"a\\\"level\":1}", NULL },	      { "{\"level\":1,\"le\\u0076el\":2}", NULL },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		const char *value = json_peek_member(cases[i][0], strchr(cases[i][0], '\0'), &name);

		if (value && json_may_have_name(value, strchr(value, '\0'), &name))
			value = NULL;
		assert_string_equal(value ? value : "", cases[i][1] ? cases[i][1] : "");
	}
}

TEST(bytes_that_are_no_utf8_are_spelled_out)
{
	assert_text(text_inert("é\xc0\xaf\xed\xa0\x80😀\xf4\x90\x80\x80\xe2\x94"),
		    "é\\xc0\\xaf\\xed\\xa0\\x80😀\\xf4\\x90\\x80\\x80\\xe2\\x94");
	assert_int_equal(utf8_whole_length("a😀", 4), 1);
	assert_int_equal(utf8_whole_length("a😀", 5), 5);
	assert_int_equal(utf8_whole_length("é\x80", 3), 3);
}

TEST(a_file_is_decoded_by_its_mark_however_it_is_cut)
{
	static const struct {
		const char *bytes;
		size_t length;
		const char *text;
	} files[] = {
		{ "\xef\xbb\xbf"
		  "a😀",
		  8, "a😀" },
		{ "\xff\xfe"
		  "a\0\x3d\xd8\x00\xde",
		  8, "a😀" },
		{ "\xfe\xff\0a\xd8\x3d\xde\x00", 8, "a😀" },
		{ "\xff\xfe\x3d\xd8"
		  "a\0\x00\xde",
		  8, "\ufffda\ufffd" },
		{ "a", 1, "a" },
	};

	for (size_t i = 0; i < ARRAY_LEN(files); i++) {
		SCOPED(text_decoder_close) struct text_decoder decoder = { 0 };
		scoped_buf struct buf held = { 0 };
		scoped_buf struct buf pieces = { 0 };
		struct buf whole = { 0 };

		text_decode(&whole, files[i].bytes, files[i].length);
		assert_text(buf_take(&whole), files[i].text);
		for (size_t at = 0; at < files[i].length; at++) {
			buf_putc(&held, files[i].bytes[at]);
			assert_int_equal(text_decoder_feed(&decoder, &held,
							   at + 1 == files[i].length, &pieces,
							   IGNORED),
					 0);
		}
		assert_string_equal(text_after_mark(buf_text(&pieces)), files[i].text);
	}
}

TEST(json_for_others_is_valid_and_inert)
{
	scoped_json json_object *object = json_object_new_object();
	struct buf out = { 0 };

	json_set_string(object, "a", "é/\xff\xc2\x9b\033");
	json_append(&out, object);
	assert_text(buf_take(&out), "{\"a\":\"é/\\ufffd\\u009b\\u001b\"}");
}

TEST(paths_are_compared_by_whole_names)
{
	assert_text(path_absolute("/a/b", "../../../c/./d//"), "/c/d");
	assert_string_equal(path_below("/a/b/c", "/a"), "b/c");
	assert_null(path_below("/ab", "/a"));
	assert_true(path_within("/a", "/"));
}

TEST(opening_beneath_cannot_lead_outside)
{
	unit_write("root/file", "");
	unit_write("secret", "");
	assert_int_equal(symlink("../secret", "root/link"), 0);

	scoped_fd int root = fs_open_folder(AT_FDCWD, "root");
	scoped_fd int file = fs_open_beneath(root, "file", O_RDONLY);
	assert_true(file >= 0);
	assert_int_equal(fs_open_beneath(root, "link", O_RDONLY), -1);
	assert_int_equal(fs_open_beneath(root, "../secret", O_RDONLY), -1);
}

TEST(every_link_on_the_way_is_traced)
{
	scoped_strv struct strv links = { 0 };
	scoped_free char *path = path_join(unit_folder(), "a/../c");

	unit_write("deep/er/file", "");
	assert_int_equal(symlink("deep/er", "a") | symlink("er/file", "deep/c"), 0);
	fs_trace_links(path, &links);
	assert_int_equal(links.count, 2);
	assert_string_equal(path_below(links.items[1], unit_folder()), "deep/c");
}

TEST(a_deep_locked_tree_is_removed_and_its_links_are_not_followed)
{
	scoped_free char *kept = path_join(unit_folder(), "kept");
	struct error err;

	unit_write("kept/file", "");
	for (int depth = 0; depth < 3000; depth++)
		assert_int_equal(mkdir("d", 0700) | chdir("d"), 0);
	assert_int_equal(symlink(kept, "link") | chmod(".", 0) | chdir(unit_folder()), 0);
	assert_int_equal(tree_remove(AT_FDCWD, "d", &err), 0);
	assert_false(fs_exists(AT_FDCWD, "d"));
	assert_true(fs_exists(AT_FDCWD, "kept/file"));
}

TEST(the_digest_is_sha256)
{
	char hex[DIGEST_TEXT_SIZE];

	digest_bytes("abc", 3, hex);
	assert_string_equal(hex,
			    "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

TEST(parts_are_hashed_as_one)
{
	char a[] = "a", bc[] = "bc";
	struct iovec parts[] = { { a, 1 }, { bc, 2 } };
	uint8_t digest[DIGEST_MAX_BYTES];

	assert_int_equal(digest_parts(DIGEST_SHA1, parts, 2, digest), 20);
	assert_memory_equal(digest + 16, "\x9c\xd0\xd8\x9d", 4);
	assert_int_equal(digest_parts(DIGEST_SHA256, parts, 2, digest), 32);
	assert_memory_equal(digest + 28, "\xf2\x00\x15\xad", 4);
}

TEST(only_near_words_are_suggested)
{
	scoped_strv struct strv words = { 0 };
	struct error err = { 0 };

	strv_split(&words, "approve attach audit", " ");
	assert_false(suggest_nearest(&err, "zebra", &words));
	assert_true(suggest_nearest(&err, "aprove", &words));
	assert_holds(err.text, "did you mean \"approve\"?");
}

struct race {
	struct loop loop;
	struct timer early, late, cancelled;
	struct buf order;
};

static void note_early(void *context)
{
	struct race *race = context;

	buf_putc(&race->order, 'e');
	timer_stop(&race->cancelled);
}

static void note_late(void *context)
{
	struct race *race = context;

	buf_putc(&race->order, 'l');
	loop_stop(&race->loop);
}

TEST(timers_fire_in_order_and_can_be_stopped)
{
	struct race race = { 0 };
	struct error err;

	assert_int_equal(loop_open(&race.loop, &err), 0);
	timer_init(&race.early, &race.loop, note_early, &race);
	timer_init(&race.cancelled, &race.loop, note_early, &race);
	timer_init(&race.late, &race.loop, note_late, &race);
	timer_start(&race.early, HOUR_MS);
	timer_hasten(&race.early, 1);
	timer_hasten(&race.early, HOUR_MS);
	timer_start(&race.cancelled, 2);
	timer_start(&race.late, 3);
	assert_int_equal(loop_run(&race.loop, &err), 0);
	assert_text(buf_take(&race.order), "el");
	loop_close(&race.loop);
}
