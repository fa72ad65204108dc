#include "paddock/logview/unfold.h"

#include <string.h>

#define BLANKS " \t\r"

enum log_shape log_shape_of(const char *start)
{
	const char *first = start + strspn(start, BLANKS "\n");

	if (*first != '[' && *first != '{')
		return *first ? SHAPE_LINES : SHAPE_UNKNOWN;

	const char *next = first + 1 + strspn(first + 1, BLANKS "\n");
	if (!*next)
		return SHAPE_UNKNOWN;
	if (*first == '[')
		return *next == '{' || *next == ']' ? SHAPE_PRETTY : SHAPE_LINES;

	/* Where its first line is only torn, the next starts another object. */
	const char *end = strchr(first, '\n');
	if (!end || *next != '"')
		return *next == '"' && !strchr(next, '}') ? SHAPE_UNKNOWN : SHAPE_LINES;
	if (end[-1] == '}' || (end[-1] == '\r' && end[-2] == '}'))
		return SHAPE_LINES;
	next = end + strspn(end, BLANKS "\n");
	return *next == '"' ? SHAPE_PRETTY : *next ? SHAPE_LINES : SHAPE_UNKNOWN;
}

static void end_element(struct unfolder *unfolder, struct buf *out)
{
	buf_putc(out, '\n');
	unfolder->lines_owed--;
	unfolder->in_element = unfolder->in_string = false;
	unfolder->depth = 0;
}

static void take_within(struct unfolder *unfolder, char byte, struct buf *out)
{
	bool was_escaped = unfolder->is_escaped;

	unfolder->is_escaped = unfolder->in_string && !was_escaped && byte == '\\';
	if (unfolder->depth == 0 &&
	    (byte == '\n' || (!unfolder->in_string && (byte == ',' || byte == ']')))) {
		unfolder->in_array &= byte != ']';
		end_element(unfolder, out);
		return;
	}
	buf_putc(out, (char)(byte == '\n' ? ' ' : byte));
	if (unfolder->in_string)
		unfolder->in_string = byte != '\n' && (byte != '"' || was_escaped);
	else if (byte == '"')
		unfolder->in_string = true;
	else if (byte == '{' || byte == '[')
		unfolder->depth++;
	else if ((byte == '}' || byte == ']') && --unfolder->depth <= 0)
		end_element(unfolder, out);
}

static void take(struct unfolder *unfolder, char byte, struct buf *out)
{
	bool starts_line = !unfolder->line_has_text;

	/* One that was torn ends where the next starts in the same column. */
	if (unfolder->in_element && byte == '{' && starts_line &&
	    unfolder->column == unfolder->indent && !unfolder->is_flat)
		end_element(unfolder, out);
	if (!unfolder->in_element) {
		if (byte == ']' || (byte == '[' && !unfolder->in_array)) {
			unfolder->in_array = byte == '[';
			return;
		}
		if (strchr(BLANKS "\n,", byte))
			return;
		for (; unfolder->lines_owed > 0; unfolder->lines_owed--)
			buf_putc(out, '\n');
		unfolder->in_element = true;
		unfolder->indent = starts_line ? unfolder->column : -1;
	}
	unfolder->is_flat |= starts_line && byte == '"' && unfolder->column == unfolder->indent;
	take_within(unfolder, byte, out);
}

void unfold(struct unfolder *unfolder, const char *bytes, size_t length, struct buf *out)
{
	for (size_t i = 0; i < length; i++) {
		bool ends_line = bytes[i] == '\n';

		take(unfolder, bytes[i], out);
		unfolder->lines_owed += ends_line;
		unfolder->column = ends_line ? 0 : unfolder->column + 1;
		unfolder->line_has_text = !ends_line &&
					  (unfolder->line_has_text || !strchr(BLANKS, bytes[i]));
	}
}
