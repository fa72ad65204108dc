/* Hunks as things to name and take back, and a patch as the dashboard lays it out. */
#include "paddock/files/hunks.h"

#include "../../src/tui/patch_lines.h"
#include "paddock/files/linediff.h"
#include "unit.h"

static void make_text(struct buf *text, unsigned short seed[3], int lines)
{
	for (int i = 0; i < lines; i++)
		if (nrand48(seed) % 12)
			buf_printf(text, "%ld\n", nrand48(seed) % 12 ? i : nrand48(seed) % 3);
	if (text->length > 0 && nrand48(seed) % 3 == 0)
		buf_truncate(text, text->length - 1);
}

TEST(taking_back_all_hunks_gives_the_old_text_and_one_leaves_the_rest)
{
	unsigned short seed[3] = { 1, 2, 3 };

	for (int round = 0; round < 300; round++) {
		scoped_buf struct buf old = { 0 }, new = { 0 }, patch = { 0 }, none = { 0 },
				      most = { 0 };
		scoped_hunks struct hunks hunks = { 0 };
		scoped_strv struct strv keys = { 0 };

		make_text(&old, seed, round % 60);
		make_text(&new, seed, round % 60);
		linediff(&old, &new, &patch);
		hunks_parse(&hunks, buf_text(&patch));
		for (size_t i = 0; i < hunks.count; i++)
			strv_push(&keys, hunks.items[i].key);
		assert_int_equal(hunks_take_back(&old, &new, &keys, &none), 0);
		assert_string_equal(buf_text(&none), buf_text(&old));
		if (hunks.count > 0)
			assert_int_equal(hunks_take_back(&old, &new,
							 &(struct strv){ keys.items, 1 }, &most),
					 hunks.count - 1);
	}
}

TEST(a_hunks_key_stays_when_it_moves_and_goes_when_it_changes)
{
	scoped_hunks struct hunks hunks = { 0 };

	hunks_parse(&hunks, "@@ -1,2 +1,2 @@\n a\n-b\n+c\n");
	hunks_parse(&hunks, "@@ -9,2 +7,2 @@\n z\n-b\n+c\n");
	hunks_parse(&hunks, "@@ -1,2 +1,2 @@\n a\n-b\n+d\n");
	assert_string_equal(hunks.items[0].key, hunks.items[1].key);
	assert_string_not_equal(hunks.items[0].key, hunks.items[2].key);
}

TEST(lines_are_numbered_and_only_the_words_that_differ_are_marked)
{
	struct patch_lines lines;

	patch_lines_parse(&lines, "--- a/f\n+++ b/f\n@@ -7,3 +9,4 @@\n same\n-f(a, "
				  "b)\n-gone\n+f(a, cc)\n+quite other\n+more\n");
	assert_int_equal(lines.count, 7);
	assert_int_equal(lines.items[3].old, 9);
	assert_int_equal(lines.items[6].new, 12);
	assert_memory_equal(patch_lines_words(&lines, 4), "\0\0\0\0\0\1\1\0", 8);
	assert_memory_equal(patch_lines_words(&lines, 2), "\0\0\0\0\0\1\0", 7);
	assert_memory_equal(patch_lines_words(&lines, 3), "\0\0\0\0", 4);
	assert_null(patch_lines_words(&lines, 6));
	patch_lines_free(&lines);
}
