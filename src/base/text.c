#include "paddock/base/text.h"

#include <limits.h>
#include <wchar.h>

#define ESCAPE 0x1b
#define SEQUENCE_MAX 64

static size_t encoded_length(unsigned char lead)
{
	if (lead < 0x80)
		return 1;
	if (lead < 0xc2 || lead > 0xf4)
		return 0;
	return lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
}

size_t utf8_decode(const char *bytes, size_t length, uint32_t *character)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const unsigned char *at = (const unsigned char *)bytes;
	size_t needed = encoded_length(at[0]);

	*character = needed == 1 ? at[0] : UTF8_STRAY | at[0];
	if (needed < 2 || needed > length)
		return 1;

	uint32_t value = at[0] & (0x7fU >> needed);
	for (size_t i = 1; i < needed; i++) {
		if ((at[i] & 0xc0) != 0x80)
			return 1;
		value = value << 6 | (at[i] & 0x3fU);
	}
	if (value < smallest[needed] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
		return 1;
	*character = value;
	return needed;
}

void utf8_append(struct buf *out, uint32_t character)
{
	static const unsigned leads[] = { 0, 0xc0, 0xe0, 0xf0 };
	int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);

	buf_putc(out, (char)(leads[more] | character >> (6 * more)));
	while (more-- > 0)
		buf_putc(out, (char)(0x80 | (character >> (6 * more) & 0x3f)));
}

size_t utf8_whole_length(const char *bytes, size_t length)
{
	for (size_t back = 1; back <= 3 && back <= length; back++) {
		unsigned char byte = (unsigned char)bytes[length - back];

		if ((byte & 0xc0) != 0x80)
			return encoded_length(byte) > back ? length - back : length;
	}
	return length;
}

static uint32_t utf16_unit(const char *bytes, bool is_big_endian)
{
	return (uint32_t)(unsigned char)bytes[!is_big_endian] << 8 |
	       (unsigned char)bytes[is_big_endian];
}

void text_decode(struct buf *out, const char *bytes, size_t length)
{
	bool is_big_endian = length >= 2 && utf16_unit(bytes, true) == 0xfeff;
	size_t mark = length >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;

	if (length < 2 || utf16_unit(bytes, is_big_endian) != 0xfeff) {
		buf_append(out, bytes + mark, length - mark);
		return;
	}
	for (size_t at = 2; at + 2 <= length; at += 2) {
		uint32_t unit = utf16_unit(bytes + at, is_big_endian);
		uint32_t next = at + 4 <= length ? utf16_unit(bytes + at + 2, is_big_endian) : 0;
		bool is_pair = unit >> 10 == 0x36 && next >> 10 == 0x37;

		utf8_append(out, is_pair ? 0x10000 + ((unit & 0x3ff) << 10 | (next & 0x3ff)) :
				 unit >> 11 == 0x1b ? 0xfffd :
						      unit);
		at += is_pair ? 2 : 0;
	}
}

bool text_is_unsafe(uint32_t character)
{
	/* Controls, line separators, and Unicode's default-ignorable code points. */
	static const uint32_t ranges[][2] = {
		{ 0x00, 0x1f },	      { 0x7f, 0x9f },
		{ 0xad, 0xad },	      { 0x34f, 0x34f },
		{ 0x61c, 0x61c },     { 0x115f, 0x1160 },
		{ 0x17b4, 0x17b5 },   { 0x180b, 0x180f },
		{ 0x200b, 0x200f },   { 0x2028, 0x202e },
		{ 0x2060, 0x206f },   { 0x3164, 0x3164 },
		{ 0xfe00, 0xfe0f },   { 0xfeff, 0xfeff },
		{ 0xffa0, 0xffa0 },   { 0xfff0, 0xfffb },
		{ 0x1bca0, 0x1bca3 }, { 0x1d173, 0x1d17a },
		{ 0xe0000, 0xe0fff }, { UTF8_STRAY, UINT32_MAX },
	};

	for (size_t i = 0; i < ARRAY_LEN(ranges) && character >= ranges[i][0]; i++)
		if (character <= ranges[i][1])
			return true;
	return false;
}

void text_spell(struct buf *out, uint32_t character)
{
	static const char letters[] = { ['\t'] = 't', ['\n'] = 'n', ['\r'] = 'r', [ESCAPE] = 'e' };

	if (character < sizeof(letters) && letters[character])
		buf_printf(out, "\\%c", letters[character]);
	else if (character < 0x80 || character & UTF8_STRAY)
		buf_printf(out, "\\x%02x", character & 0xff);
	else if (character <= 0xffff)
		buf_printf(out, "\\u%04x", character);
	else
		buf_printf(out, "\\U%08x", character);
}

static size_t append_character(struct buf *out, const char *bytes, size_t length)
{
	uint32_t character;
	size_t taken = utf8_decode(bytes, length, &character);

	if (text_is_unsafe(character))
		text_spell(out, character);
	else
		buf_append(out, bytes, taken);
	return taken;
}

void text_append_inert(struct buf *out, const char *bytes, size_t length)
{
	for (size_t at = 0; at < length;)
		at += append_character(out, bytes + at, length - at);
}

char *text_inert(const char *text)
{
	struct buf out = { 0 };

	text_append_inert(&out, text, strlen(text));
	return buf_take(&out);
}

static void append_quoted(struct buf *out, const char *word)
{
	if (*word && !strpbrk(word, " \t\n\r'\"\\$`|&;<>()[]{}*?!#~")) {
		buf_puts(out, word);
		return;
	}
	buf_putc(out, '\'');
	for (; *word; word++) {
		if (*word == '\'')
			buf_puts(out, "'\\''");
		else
			buf_putc(out, *word);
	}
	buf_putc(out, '\'');
}

char *text_command(const struct strv *argv)
{
	struct buf out = { 0 };

	for (size_t i = 0; i < argv->count; i++) {
		if (i > 0)
			buf_putc(&out, ' ');
		append_quoted(&out, argv->items[i]);
	}
	return buf_take(&out);
}

static int text_character_width(uint32_t character)
{
	int columns = character & UTF8_STRAY ? 1 : wcwidth((wchar_t)character);

	return columns < 0 ? 1 : columns;
}

/* Takes characters while they fit in `*columns`, lessens that by theirs, and returns the bytes. */
static size_t spend_columns(const char *text, int *columns)
{
	size_t at = 0;

	while (text[at]) {
		uint32_t character;
		size_t taken = utf8_decode(text + at, strnlen(text + at, 4), &character);

		if (text_character_width(character) > *columns)
			break;
		*columns -= text_character_width(character);
		at += taken;
	}
	return at;
}

int text_width(const char *text)
{
	int left = INT_MAX;

	spend_columns(text, &left);
	return INT_MAX - left;
}

size_t text_fit(const char *text, int columns)
{
	return spend_columns(text, &columns);
}

enum { INCOMPLETE = -1, NOT_A_SEQUENCE = 0 };

/* The length of the control sequence (ESC [ ... letter) that starts `bytes`. */
static int sequence_length(const char *bytes, size_t length)
{
	if (length > 1 && bytes[1] != '[')
		return NOT_A_SEQUENCE;
	for (size_t i = 2; i < length; i++) {
		unsigned char byte = (unsigned char)bytes[i];

		if (byte < 0x20 || byte > 0x7e || i == SEQUENCE_MAX)
			return NOT_A_SEQUENCE;
		if (byte >= 0x40)
			return (int)i + 1;
	}
	return INCOMPLETE;
}

void text_filter_feed(struct text_filter *filter, const char *bytes, size_t length, struct buf *out)
{
	buf_append(&filter->held, bytes, length);

	const char *text = buf_text(&filter->held);
	size_t end = utf8_whole_length(text, filter->held.length);
	size_t at = 0;

	while (at < end) {
		int sequence = text[at] == ESCAPE ? sequence_length(text + at, end - at) : 0;

		if (sequence == INCOMPLETE || (text[at] == '\r' && at + 1 == end))
			break;
		if (sequence > 0) {
			at += (size_t)sequence;
		} else if (text[at] == '\r') {
			/* Alone it would overwrite the line, so it starts a new one. */
			if (text[++at] != '\n' && text[at] != '\r')
				buf_putc(out, '\n');
		} else if (text[at] == '\n' || text[at] == '\t') {
			buf_putc(out, text[at++]);
		} else {
			at += append_character(out, text + at, end - at);
		}
	}
	buf_consume(&filter->held, at);
}

void text_filter_finish(struct text_filter *filter, struct buf *out)
{
	if (str_eq(buf_text(&filter->held), "\r"))
		buf_putc(out, '\n');
	else
		text_append_inert(out, filter->held.data, filter->held.length);
	buf_free(&filter->held);
}
