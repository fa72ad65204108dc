#include "paddock/files/hunks.h"

#include <stdio.h>

#include "paddock/base/digest.h"
#include "paddock/base/json.h"
#include "paddock/files/linediff.h"

static const char *next_line(const char *line)
{
	return line + strcspn(line, "\n") + (line[strcspn(line, "\n")] != '\0');
}

/* "START" or "START,COUNT". An empty range names the line before it. */
static long read_start(const char *range)
{
	char *end;
	long start = strtol(range, &end, 10);

	return start + (str_after(end, ",0 ") != NULL);
}

/* Of several that are alike, each has its place among them. */
static void make_key(struct hunk *hunk, json_object *counts)
{
	scoped_buf struct buf changed = { 0 };
	char hex[DIGEST_TEXT_SIZE];

	for (const char *line = hunk->start; line < hunk->end; line = next_line(line))
		if (*line != ' ')
			buf_append(&changed, line, (size_t)(next_line(line) - line));
	digest_bytes(buf_text(&changed), changed.length, hex);

	int place = (int)json_get_int(counts, hex, 0);
	json_set_int(counts, hex, place + 1);
	snprintf(hunk->key, sizeof(hunk->key), "%.12s.%d", hex, place);
}

void hunks_parse(struct hunks *hunks, const char *patch)
{
	scoped_json json_object *counts = json_object_new_object();

	for (const char *line = patch; *line;) {
		const char *old = str_after(line, "@@ -"), *new = old ? strchr(old, '+') : NULL;

		line = next_line(line);
		if (!new)
			continue;

		struct hunk hunk = { line, .old_line = read_start(old),
				     .new_line = read_start(new + 1) };
		while (*line && strchr(" +-\\", *line))
			line = next_line(line);
		hunk.end = line;
		make_key(&hunk, counts);
		hunks->items = xgrow(hunks->items, hunks->count, sizeof(hunk));
		hunks->items[hunks->count++] = hunk;
	}
}

void hunks_free(struct hunks *hunks)
{
	free(hunks->items);
	*hunks = (struct hunks){ 0 };
}

/* Appends its old side, and returns how many lines its new side has. */
static long append_old(const struct hunk *hunk, struct buf *out)
{
	long count = 0;

	for (const char *line = hunk->start; line < hunk->end; line = next_line(line)) {
		const char *next = next_line(line);

		count += *line == ' ' || *line == '+';
		if (*line == ' ' || *line == '-')
			buf_append(out, line + 1,
				   (size_t)(next - line - 1) - (next < hunk->end && *next == '\\'));
	}
	return count;
}

int hunks_take_back(const struct buf *old, const struct buf *new, const struct strv *keys,
		    struct buf *out)
{
	scoped_buf struct buf patch = { 0 };
	scoped_hunks struct hunks hunks = { 0 };
	const char *line = buf_text(new);
	size_t taken = 0;
	long number = 1;

	if (strlen(buf_text(old)) < old->length || strlen(line) < new->length)
		return -1;
	linediff(old, new, &patch);
	hunks_parse(&hunks, buf_text(&patch));
	for (const struct hunk *hunk = hunks.items; hunk && hunk < hunks.items + hunks.count;
	     hunk++) {
		if (!strv_contains(keys, hunk->key))
			continue;
		for (; number < hunk->new_line; number++, line = next_line(line))
			buf_append(out, line, (size_t)(next_line(line) - line));
		for (long end = number + append_old(hunk, out); number < end; number++)
			line = next_line(line);
		taken++;
	}
	buf_puts(out, line);
	return taken == keys->count ? (int)(hunks.count - taken) : -1;
}
