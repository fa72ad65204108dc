#include "paddock/logview/needle.h"

#include "paddock/logview/loggers.h"

#define CASE_BIT 0x20
#define SAMPLE_BYTES 8192
#define BLOCK_BYTES 64

typedef uint8_t lanes __attribute__((vector_size(16)));
typedef uint64_t halves __attribute__((vector_size(16)));

/* These have other escapes too; and a space may be the join between two arguments. */
static bool can_be_sought(char byte, bool is_unicode)
{
	/* Unicode has other forms of k and s that match them. */
	return byte > ' ' && byte < 0x7f && !strchr("\"\\/", byte) &&
	       !(is_unicode && strchr("kKsS", byte));
}

struct needle needle_of(const char *value)
{
	struct needle best = { 0 };
	bool is_unicode = false;

	for (const char *at = value; *at; at++)
		is_unicode |= (unsigned char)*at > 0x7f;
	for (const char *at = value; *at; at++) {
		size_t length = 0;

		while (length < sizeof(best.text) - 1 && can_be_sought(at[length], is_unicode))
			length++;
		if (length <= best.length)
			continue;
		best = (struct needle){ .length = length };
		memcpy(best.text, at, length);
	}
	return best;
}

static void choose_rarest(struct needle *needle, const char *start, const char *end)
{
	int counts[256] = { 0 };

	for (const char *at = start; at < end && at < start + SAMPLE_BYTES; at++)
		counts[(uint8_t)*at | CASE_BIT]++;
	needle->rare[1] = needle->length - 1;
	for (size_t which = 0; which < 2; which++)
		for (size_t i = 0; i < needle->length; i++)
			if (i != needle->rare[!which] &&
			    counts[needle->text[i] | CASE_BIT] <
				    counts[needle->text[needle->rare[which]] | CASE_BIT])
				needle->rare[which] = i;
}

static bool is_quote(char byte)
{
	return byte == '"' || byte == '\'';
}

static char lower(char byte)
{
	return (char)(byte >= 'A' && byte <= 'Z' ? byte | CASE_BIT : byte);
}

static bool escapes_a_letter(const struct needle *needle, const char *at, const char *end)
{
	if (end - at < 6 || memcmp(at, "\\u00", 4) != 0)
		return false;

	char letter = lower((char)strtol((char[]){ at[4], at[5], '\0' }, NULL, 16));
	for (size_t i = 0; i <= needle->length; i++)
		if (lower(needle->text[i]) == letter)
			return true;
	/* In a line that another wraps, this may start an escape in its turn. */
	return letter == '\\';
}

static bool stands_at(const struct needle *needle, const char *start, const char *at,
		      const char *end)
{
	size_t same = 0;

	if (*at == '\\')
		return escapes_a_letter(needle, at, end);
	while (same < needle->length && at + same < end &&
	       lower(at[same]) == lower(needle->text[same]))
		same++;
	return same == needle->length &&
	       (!needle->starts_string || (at > start && is_quote(at[-1]))) &&
	       (!needle->ends_string || (at + same < end && is_quote(at[same])));
}

static lanes load(const char *at)
{
	lanes loaded;

	memcpy(&loaded, at, sizeof(loaded));
	return loaded;
}

static bool has_any(lanes marked)
{
	return (((halves)marked)[0] | ((halves)marked)[1]) != 0;
}

#ifdef __x86_64__
#include <immintrin.h>

/* Passes over the blocks in which nothing would be marked, with lanes twice as wide. */
__attribute__((target("avx2"))) static const char *skip_blocks(const struct needle *needle,
							       const char *at, const char *end)
{
	typedef char wide __attribute__((vector_size(32), aligned(1), may_alias));
	const size_t one = needle->rare[0], other = needle->rare[1];
	const char first = (char)(needle->text[one] | CASE_BIT),
		   second = (char)(needle->text[other] | CASE_BIT);

	for (; end - at > BLOCK_BYTES + (ptrdiff_t)(needle->length + sizeof(wide));
	     at += sizeof(wide)) {
		wide marked = (((*(const wide *)(at + one) | CASE_BIT) == first) &
			       ((*(const wide *)(at + other) | CASE_BIT) == second)) |
			      ((*(const wide *)at == '\\') & (*(const wide *)(at + 1) == 'u'));

		if (_mm256_movemask_epi8((__m256i)marked))
			break;
	}
	return at;
}
#endif

const char *needle_find(struct needle *needle, const char *start, const char *end)
{
	const char *at = start;

	if (needle->length > 1 && needle->rare[0] == needle->rare[1])
		choose_rarest(needle, start, end);

	const size_t one = needle->rare[0], other = needle->rare[1];
	const uint8_t first = (uint8_t)needle->text[one] | CASE_BIT;
	const uint8_t second = (uint8_t)needle->text[other] | CASE_BIT;
	for (; end - at > BLOCK_BYTES + (ptrdiff_t)needle->length; at += BLOCK_BYTES) {
		lanes marked[BLOCK_BYTES / sizeof(lanes)];

#ifdef __x86_64__
		if (__builtin_cpu_supports("avx2"))
			at = skip_blocks(needle, at, end);
#endif
#pragma GCC unroll 4
		for (size_t i = 0; i < ARRAY_LEN(marked); i++) {
			const char *part = at + i * sizeof(lanes);

			marked[i] = (lanes)((((load(part + one) | CASE_BIT) == first) &
					     ((load(part + other) | CASE_BIT) == second)) |
					    ((load(part) == '\\') & (load(part + 1) == 'u')));
		}
		if (!has_any(marked[0] | marked[1] | marked[2] | marked[3]))
			continue;
		for (size_t i = 0; i < ARRAY_LEN(marked); i++)
			for (size_t lane = 0; lane < sizeof(lanes) && has_any(marked[i]); lane++)
				if (marked[i][lane] &&
				    stands_at(needle, start, at + i * sizeof(lanes) + lane, end))
					return at + i * sizeof(lanes) + lane;
	}
	while (at < end && !stands_at(needle, start, at, end))
		at++;
	return at;
}

static bool names_its_event(const char *line, const char *end)
{
	static const struct json_name name = { "event", 5, .rare = 1 };
	const char *value = json_peek_member(line, end, &name);

	return value && *value == '"';
}

static bool looks_whole(const char *line, const char *end)
{
	return *line == '{' && end[-1] == '}';
}

/* The journal writes a text that is not printable as a list of bytes, in which no needle is. */
bool needle_excuses(const struct needle *needle, const char *line, const char *end)
{
	return looks_whole(line, end) && (!needle->is_implied || names_its_event(line, end)) &&
	       !(journald_may_have_written(line) && json_may_have_list(line, end));
}

bool needle_rules_out_level(const struct needle *needle, const char *line, const char *end)
{
	enum level level = looks_whole(line, end) ? line_level(line, end) : LEVEL_NONE;

	return level && (needle->other_levels & 1U << level);
}
