#include "paddock/base/text.h"

#include <errno.h>
#include <limits.h>
#include <wchar.h>

#define ESCAPE 0x1b
#define SEQUENCE_MAX 64
#define LAST_CHARACTER 0x10ffff
#define UTF8_MAX_BYTES 4
#define DECODED_AT_ONCE 64 /* a call of iconv() costs as much as some ten characters do */
#define CONVERTED_MAX_BYTES ((size_t)65536) /* at a time */

/* What iconv() has made of some bytes. */
struct conversion {
	size_t taken, made;
	int failure; /* an errno, or 0 */
};

static struct conversion convert(iconv_t converter, const void *bytes, size_t length, void *out,
				 size_t room)
{
	char *from = (char *)bytes, *to = out;
	size_t left = length, room_left = room;
	int saved = errno; /* a caller may be spelling out a path for an error */
	int failure = iconv(converter, &from, &left, &to, &room_left) == (size_t)-1 ? errno : 0;

	errno = saved;
	return (struct conversion){ length - left, room - room_left, failure };
}

/* NULL if the C library has none. */
static iconv_t open_converter(const char *to, const char *from)
{
	int saved = errno;
	iconv_t converter = iconv_open(to, from);

	errno = saved;
	return (intptr_t)converter == -1 ? NULL : converter;
}

/*
 * Those between UTF-8 and wchar_t are built into the C library. They need neither a locale nor a
 * file, so they work in a confined process too, and only a lack of memory can keep one closed.
 */
static iconv_t built_in(iconv_t *kept, const char *to, const char *from)
{
	if (!*kept && !(*kept = open_converter(to, from)))
		abort();
	return *kept;
}

static struct conversion from_utf8(const char *bytes, size_t length, uint32_t *out, size_t most)
{
	static _Thread_local iconv_t kept;

	return convert(built_in(&kept, "WCHAR_T", "UTF-8"), bytes, length, out,
		       most * sizeof(*out));
}

size_t utf8_decode_many(const char *bytes, size_t length, uint32_t *characters, size_t *count)
{
	struct conversion done = from_utf8(bytes, length, characters, *count);
	size_t valid = 0;

	/* glibc still takes the numbers beyond Unicode that UTF-8 once had. */
	while (valid < done.made / sizeof(*characters) && characters[valid] <= LAST_CHARACTER)
		valid++;
	*count = MAX(valid, 1U);
	if (valid == 0) {
		*characters = UTF8_STRAY | (unsigned char)*bytes;
		return 1;
	}
	if (valid < done.made / sizeof(*characters))
		done = from_utf8(bytes, length, characters, valid);
	return done.taken;
}

void utf8_append(struct buf *out, uint32_t character)
{
	static _Thread_local iconv_t kept;

	if (character < 0x80) {
		buf_putc(out, (char)character);
		return;
	}

	struct conversion done = convert(built_in(&kept, "UTF-8", "WCHAR_T"), &character,
					 sizeof(character), buf_reserve(out, UTF8_MAX_BYTES),
					 UTF8_MAX_BYTES);
	buf_commit(out, done.made);
	if (done.failure)
		utf8_append(out, REPLACEMENT_CHARACTER);
}

size_t utf8_whole_length(const char *bytes, size_t length)
{
	uint32_t character;

	for (size_t back = 1;
	     back < UTF8_MAX_BYTES && back <= length && (bytes[length - back] & 0x80); back++) {
		struct conversion done = from_utf8(bytes + length - back, back, &character, 1);

		if (done.failure == EINVAL && done.taken == 0)
			return length - back;
	}
	return length;
}

/* Half of a surrogate pair becomes a replacement character. Returns how many bytes it took. */
static size_t convert_utf16(iconv_t converter, const struct buf *bytes, struct buf *out)
{
	size_t at = 0;

	while (at < bytes->length) {
		size_t left = bytes->length - at, room = MIN(2 * left, CONVERTED_MAX_BYTES);
		struct conversion done = convert(converter, bytes->data + at, left,
						 buf_reserve(out, room), room);

		buf_commit(out, done.made);
		at += done.taken;
		if (done.failure == EINVAL)
			break;
		if (done.failure == EILSEQ) {
			utf8_append(out, REPLACEMENT_CHARACTER);
			at += 2;
		}
	}
	return at;
}

int text_decoder_feed(struct text_decoder *decoder, struct buf *bytes, bool is_last,
		      struct buf *out, struct error *err)
{
	if (decoder->encoding == ENCODING_UNKNOWN) {
		bool is_little = str_after(buf_text(bytes), "\xff\xfe");
		bool is_utf16 = is_little || str_after(buf_text(bytes), "\xfe\xff");

		if (bytes->length < 2 && !is_last)
			return 0;
		if (is_utf16 && !(decoder->converter = open_converter(
					  "UTF-8", is_little ? "UTF-16LE" : "UTF-16BE")))
			return error_set(
				err,
				"it is UTF-16, which iconv(3) cannot read here; save it as UTF-8");
		decoder->encoding = is_utf16 ? ENCODING_UTF16 : ENCODING_UTF8;
	}
	if (decoder->encoding == ENCODING_UTF8) {
		buf_append(out, buf_text(bytes), bytes->length);
		buf_truncate(bytes, 0);
		return 0;
	}
	buf_consume(bytes, convert_utf16(decoder->converter, bytes, out));
	return 0;
}

void text_decoder_close(struct text_decoder *decoder)
{
	if (decoder->converter)
		iconv_close(decoder->converter);
	*decoder = (struct text_decoder){ 0 };
}

void text_decode(struct buf *out, const char *bytes, size_t length)
{
	SCOPED(text_decoder_close) struct text_decoder decoder = { 0 };
	scoped_buf struct buf encoded = { 0 };
	scoped_buf struct buf decoded = { 0 };

	buf_append(&encoded, bytes, length);
	if (text_decoder_feed(&decoder, &encoded, true, &decoded, IGNORED) < 0)
		buf_append(&decoded, bytes, length);

	const char *start = text_after_mark(buf_text(&decoded));
	buf_append(out, start, decoded.length - (size_t)(start - buf_text(&decoded)));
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

size_t text_safe_length(const char *bytes, size_t length)
{
	size_t at = 0;

	for (;;) {
		uint32_t characters[DECODED_AT_ONCE];
		size_t count = ARRAY_LEN(characters), safe = 0;

		while (at < length && (unsigned char)(bytes[at] - ' ') < 0x7f - ' ')
			at++;
		if (at == length || !(bytes[at] & 0x80))
			return at;

		size_t span = 1;
		while (span < MIN(length - at, (size_t)2 * DECODED_AT_ONCE) &&
		       (unsigned char)bytes[at + span] >= ' ')
			span++;

		size_t taken = utf8_decode_many(bytes + at, span, characters, &count);
		while (safe < count && !text_is_unsafe(characters[safe]))
			safe++;
		if (safe < count)
			return at +
			       (safe ? utf8_decode_many(bytes + at, span, characters, &safe) : 0);
		at += taken;
	}
}

/* Appends the safe characters at the start, or else spells out one. Returns the bytes taken. */
static size_t append_some(struct buf *out, const char *bytes, size_t length)
{
	size_t taken = text_safe_length(bytes, length);
	uint32_t character;

	if (taken > 0) {
		buf_append(out, bytes, taken);
		return taken;
	}
	taken = utf8_decode(bytes, length, &character);
	text_spell(out, character);
	return taken;
}

void text_append_inert(struct buf *out, const char *bytes, size_t length)
{
	for (size_t at = 0; at < length;)
		at += append_some(out, bytes + at, length - at);
}

char *text_inert(const char *text)
{
	struct buf out = { 0 };

	text_append_inert(&out, text, strlen(text));
	return buf_take(&out);
}

char *text_command(const struct strv *argv)
{
	struct buf out = { 0 };

	for (size_t i = 0; i < argv->count; i++) {
		const char *word = argv->items[i];
		bool is_plain = *word && !strpbrk(word, " \t\n\r'\"\\$`|&;<>()[]{}*?!#~");
		scoped_free char *escaped = is_plain ? NULL : str_substitute(word, "'", "'\\''");

		buf_puts(&out, i > 0 ? " " : "");
		if (is_plain)
			buf_puts(&out, word);
		else
			buf_printf(&out, "'%s'", escaped);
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

	while ((int)at < *columns && text[at] >= ' ' && text[at] <= '~')
		at++;
	*columns -= (int)at;
	while (text[at]) {
		uint32_t character;
		size_t taken = utf8_decode(text + at, strnlen(text + at, UTF8_MAX_BYTES),
					   &character);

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
			at += append_some(out, text + at, end - at);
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

char *text_flatten(const char *text)
{
	scoped_strv struct strv words = { 0 };

	strv_split(&words, text, " \t\r\n");
	return strv_join(&words, " ");
}
