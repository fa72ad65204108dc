#include "paddock/files/linediff.h"

#include <zlib.h>

/* Myers's greedy search for a shortest edit, among the lines that both texts have. */
#define CONTEXT_LINES 3

/* After so many edits it settles for the path that has got furthest, and searches on from there. */
#define SEARCH_DEPTH 1024

struct line {
	const char *start;
	size_t length; /* with its newline */
	uint32_t hash;
	bool is_changed;
};

struct text {
	struct line *lines;
	int count;
	struct line **open; /* those that the search has still to decide */
	int open_count;
};

static void split(struct text *text, const struct buf *bytes)
{
	const char *end = buf_text(bytes) + bytes->length;
	size_t room = 0;

	for (const char *at = buf_text(bytes); at < end;) {
		const char *newline = memchr(at, '\n', (size_t)(end - at));
		size_t length = (size_t)((newline ? newline + 1 : end) - at);

		if ((size_t)text->count == room)
			text->lines = xreallocarray(text->lines, room = 2 * room + 16,
						    sizeof(struct line));
		text->lines[text->count++] = (struct line){ at, .length = length };
		at += length;
	}
}

static bool are_equal(const struct line *one, const struct line *other)
{
	return one->hash == other->hash && one->length == other->length &&
	       memcmp(one->start, other->start, one->length) == 0;
}

/* Of the lines between the common start and end, one that the other text lacks is a change. */
static void open_middle(struct text texts[2], int head, int tail)
{
	size_t slots = 16 * (size_t)(texts[0].count + texts[1].count - 2 * (head + tail)) + 1;
	scoped_free uint8_t *holders = xcalloc(slots, 1);

	for (int side = 0; side < 2; side++) {
		for (int i = head; i < texts[side].count - tail; i++) {
			struct line *line = &texts[side].lines[i];

			line->hash = (uint32_t)crc32_z(0, (const Bytef *)line->start, line->length);
			holders[line->hash % slots] |= (uint8_t)(1 << side);
		}
	}
	for (struct text *text = texts; text < texts + 2; text++) {
		text->open = xcalloc((size_t)(text->count - head - tail) + 1,
				     sizeof(struct line *));
		for (int i = head; i < text->count - tail; i++) {
			text->lines[i].is_changed = holders[text->lines[i].hash % slots] != 3;
			if (!text->lines[i].is_changed)
				text->open[text->open_count++] = &text->lines[i];
		}
	}
}

/* A stretch of both texts. After d edits, on diagonal k = x - y, the search has reached an x. */
struct search {
	struct line **old, **new;
	int old_count, new_count;
	int *reached;
};

static int *reached(const struct search *search, int d, int k)
{
	return &search->reached[d * (d + 1) / 2 + (k + d) / 2];
}

/* The diagonal from which edit number d comes to k. */
static int came_from(const struct search *search, int d, int k)
{
	if (k == -d || k == d)
		return k == -d ? k + 1 : k - 1;
	return *reached(search, d - 1, k - 1) < *reached(search, d - 1, k + 1) ? k + 1 : k - 1;
}

/* Marks the changes on one path, and returns where it ends. */
static void search_once(const struct search *search, int *end_x, int *end_y)
{
	int best_d = 0, best_k = 0;

	*end_x = *end_y = 0;
	for (int d = 0;
	     d <= SEARCH_DEPTH && (*end_x < search->old_count || *end_y < search->new_count); d++) {
		for (int k = -d; k <= d; k += 2) {
			int from = d == 0 ? 0 : came_from(search, d, k);
			int x = d == 0 ? 0 : *reached(search, d - 1, from) + (from < k);

			while (x < search->old_count && x - k < search->new_count &&
			       are_equal(search->old[x], search->new[x - k]))
				x++;
			*reached(search, d, k) = x;
			if (x <= search->old_count && x - k <= search->new_count &&
			    2 * x - k > *end_x + *end_y)
				*end_x = x, *end_y = x - k, best_d = d, best_k = k;
		}
	}
	for (int d = best_d, k = best_k; d > 0; d--) {
		int from = came_from(search, d, k), x = *reached(search, d - 1, from);

		(from < k ? search->old[x] : search->new[x - from])->is_changed = true;
		k = from;
	}
}

static struct search part_of(const struct search *whole, int x, int y, int end_x, int end_y)
{
	return (struct search){ whole->old + x, whole->new + y, end_x - x, end_y - y,
				whole->reached };
}

static void search_through(struct search rest)
{
	for (int x, y; rest.old_count + rest.new_count > 0;) {
		search_once(&rest, &x, &y);
		rest = part_of(&rest, x, y, rest.old_count, rest.new_count);
	}
}

/* A line that each text has just once. */
struct anchor {
	int x, y;
	int previous; /* in the longest chain that ends here; or -1 */
};

/* Fills `anchors` in the old text's order, and returns their count. A clash of hashes only loses
 * one. */
static int find_anchors(const struct search *search, struct anchor *anchors)
{
	size_t size = 4 * (size_t)(search->old_count + search->new_count);
	scoped_free struct slot {
		int olds, news, y;
	} *slots = xcalloc(size, sizeof(struct slot));
	int count = 0;

	for (int x = 0; x < search->old_count; x++)
		slots[search->old[x]->hash % size].olds++;
	for (int y = 0; y < search->new_count; y++) {
		slots[search->new[y]->hash % size].news++;
		slots[search->new[y]->hash % size].y = y;
	}
	for (int x = 0; x < search->old_count; x++) {
		const struct slot *slot = &slots[search->old[x]->hash % size];

		if (slot->olds == 1 && slot->news == 1 &&
		    are_equal(search->old[x], search->new[slot->y]))
			anchors[count++] = (struct anchor){ x, slot->y, -1 };
	}
	return count;
}

/* Links the longest chain that is in order in both texts, and returns its last; or -1. */
static int chain_anchors(struct anchor *anchors, int count)
{
	scoped_free int *ends = xcalloc((size_t)count + 1,
					sizeof(int)); /* of the best of each length */
	int longest = 0;

	for (int i = 0; i < count; i++) {
		int low = 0;

		for (int high = longest; low < high;) {
			int middle = (low + high) / 2;

			if (anchors[ends[middle]].y < anchors[i].y)
				low = middle + 1;
			else
				high = middle;
		}
		anchors[i].previous = low > 0 ? ends[low - 1] : -1;
		ends[low] = i;
		longest = MAX(longest, low + 1);
	}
	return longest > 0 ? ends[longest - 1] : -1;
}

/* A search that is cut short loses its way after a long block that has moved. Anchors do not. */
static void search_between_anchors(const struct search *whole)
{
	scoped_free struct anchor *anchors = xcalloc((size_t)whole->old_count + 1,
						     sizeof(*anchors));
	int end_x = whole->old_count, end_y = whole->new_count;

	for (int x = 0; x < end_x; x++)
		whole->old[x]->is_changed = false;
	for (int y = 0; y < end_y; y++)
		whole->new[y]->is_changed = false;
	for (int i = chain_anchors(anchors, find_anchors(whole, anchors)); i >= 0;
	     i = anchors[i].previous) {
		search_through(part_of(whole, anchors[i].x + 1, anchors[i].y + 1, end_x, end_y));
		end_x = anchors[i].x;
		end_y = anchors[i].y;
	}
	search_through(part_of(whole, 0, 0, end_x, end_y));
}

/* Says whether they are the fewest. */
static bool mark_changes(struct text texts[2])
{
	const struct line *old = texts[0].lines, *new = texts[1].lines;
	int shorter = MIN(texts[0].count, texts[1].count), head = 0, tail = 0;

	while (head < shorter && are_equal(&old[head], &new[head]))
		head++;
	while (head + tail < shorter &&
	       are_equal(&old[texts[0].count - 1 - tail], &new[texts[1].count - 1 - tail]))
		tail++;
	open_middle(texts, head, tail);

	size_t depth = (size_t)MIN(texts[0].open_count + texts[1].open_count, SEARCH_DEPTH) + 1;
	scoped_free int *table = xreallocarray(NULL, depth * (depth + 1) / 2, sizeof(int));
	struct search whole = { texts[0].open, texts[1].open, texts[0].open_count,
				texts[1].open_count, table };
	int x, y;

	search_once(&whole, &x, &y);
	if (x == whole.old_count && y == whole.new_count)
		return true;
	search_between_anchors(&whole);
	return false;
}

static bool is_changed(const struct text *text, int index)
{
	return index < text->count && text->lines[index].is_changed;
}

static void append_line(struct buf *out, char mark, const struct line *line)
{
	buf_putc(out, mark);
	buf_append(out, line->start, line->length);
	if (line->start[line->length - 1] != '\n')
		buf_puts(out, "\n\\ No newline at end of file\n");
}

static void append_range(struct buf *out, char mark, int start, int count)
{
	if (count == 1)
		buf_printf(out, " %c%d", mark, start + 1);
	else
		buf_printf(out, " %c%d,%d", mark, start + (count > 0), count);
}

/* Appends the hunk whose first change is at those lines, and moves them past it. */
static void append_hunk(struct buf *out, const struct text texts[2], int at[2])
{
	int lead = MIN(at[0], CONTEXT_LINES), x = at[0] - lead, y = at[1] - lead, same = 0;

	while (same <= 2 * CONTEXT_LINES && (at[0] < texts[0].count || at[1] < texts[1].count)) {
		if (is_changed(&texts[0], at[0]))
			at[0]++, same = 0;
		else if (is_changed(&texts[1], at[1]))
			at[1]++, same = 0;
		else
			at[0]++, at[1]++, same++;
	}
	for (int side = 0; side < 2; side++)
		at[side] -= MAX(same - CONTEXT_LINES, 0);
	buf_puts(out, "@@");
	append_range(out, '-', x, at[0] - x);
	append_range(out, '+', y, at[1] - y);
	buf_puts(out, " @@\n");
	while (x < at[0] || y < at[1]) {
		if (is_changed(&texts[0], x))
			append_line(out, '-', &texts[0].lines[x++]);
		else if (is_changed(&texts[1], y))
			append_line(out, '+', &texts[1].lines[y++]);
		else
			append_line(out, ' ', &texts[0].lines[x++]), y++;
	}
}

struct line_counts linediff(const struct buf *old, const struct buf *new, struct buf *hunks)
{
	struct text texts[2] = { 0 };

	split(&texts[0], old);
	split(&texts[1], new);

	bool is_least = mark_changes(texts);
	for (int at[2] = { 0, 0 }; hunks && (at[0] < texts[0].count || at[1] < texts[1].count);) {
		if (is_changed(&texts[0], at[0]) || is_changed(&texts[1], at[1]))
			append_hunk(hunks, texts, at);
		else
			at[0]++, at[1]++;
	}

	int64_t changed[2] = { 0, 0 };

	for (int side = 0; side < 2; side++) {
		for (int i = 0; i < texts[side].count; i++)
			changed[side] += texts[side].lines[i].is_changed;
		free(texts[side].lines);
		free((void *)texts[side].open);
	}
	return (struct line_counts){ .added = changed[1], .removed = changed[0], is_least };
}

int *linediff_origins(const struct buf *old, const struct buf *new, size_t *count)
{
	struct text texts[2] = { 0 };

	split(&texts[0], old);
	split(&texts[1], new);
	mark_changes(texts);
	*count = (size_t)texts[1].count;

	int *origins = xcalloc(*count + 1, sizeof(int));
	for (int x = 0, y = 0; y < texts[1].count; y++) {
		while (is_changed(&texts[0], x))
			x++;
		origins[y] = is_changed(&texts[1], y) ? -1 : x++;
	}
	for (int side = 0; side < 2; side++) {
		free(texts[side].lines);
		free((void *)texts[side].open);
	}
	return origins;
}

int linediff_likeness(const struct buf *old, const struct buf *new)
{
	size_t count, common = 0, longer = MAX(old->length, new->length);
	scoped_free int *origins = linediff_origins(old, new, &count);
	const char *line = buf_text(new), *end = line + new->length;

	for (size_t i = 0; i < count; i++) {
		const char *next = memchr(line, '\n', (size_t)(end - line));

		next = next ? next + 1 : end;
		common += origins[i] >= 0 ? (size_t)(next - line) : 0;
		line = next;
	}
	return 2 * common > longer ? (int)(100 * common / longer) : 0;
}
