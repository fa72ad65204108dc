#include "answer.h"

#include <strings.h>

#include "paddock/base/units.h"
#include "vetting.h"

#define HEAD_MAX_BYTES (100 * KIB)
#define BLANKS " \t"

/* A mask is as long as what it hides, so the line keeps its shape. */
static void pass_header(struct answer *answer, const char *line, size_t colon)
{
	scoped_buf struct buf masked = { 0 };
	struct redaction masking = { 0 };

	redaction_feed(&masking, answer->redactor, line, strlen(line), &masked);
	redaction_finish(&masking, answer->redactor, &masked);

	const char *value = masked.data + colon + 1;
	strv_adopt(&answer->names, xstrndup(masked.data, colon));
	strv_push(&answer->values, value + strspn(value, BLANKS));
}

static void take_header(struct answer *answer, const char *line)
{
	size_t colon = strcspn(line, ":");
	scoped_free char *name = xstrndup(line, colon);

	if (!line[colon] || !is_http_token(name))
		return;
	if (strcasecmp(name, "connection") == 0 && strcasestr(line, "close"))
		answer->is_last = true;
	if (answer->withholds_cookies && strcasecmp(name, "set-cookie") == 0)
		return;
	if (answer->is_unpacked && strcasecmp(name, "content-encoding") == 0)
		answer->is_packed = true; /* libcurl unpacks it, or fails */
	else if (strcasecmp(name, "content-length") != 0 && !header_is_local(name))
		pass_header(answer, line, colon);
}

static void end_head(struct answer *answer)
{
	const char *first = answer->lines.items[0];
	unsigned long status = strtoul(first + strcspn(first, BLANKS), NULL, 10);

	if (status >= 200 && status <= 999) {
		answer->has_head = true;
		answer->status = (unsigned)status;
		answer->is_last = str_after(first, "HTTP/1.0");
		for (size_t i = 1; i < answer->lines.count; i++)
			take_header(answer, answer->lines.items[i]);
	}
	strv_free(&answer->lines);
}

/* A line that starts with a blank goes on with the header before it. */
static void unfold(char **header, const char *line)
{
	scoped_free char *before = *header;

	*header = xasprintf("%s %s", before, line + strspn(line, BLANKS));
}

bool answer_add_line(struct answer *answer, const char *bytes, size_t length)
{
	scoped_free char *line = xstrndup(bytes, length);
	struct strv *lines = &answer->lines;

	if (answer->has_head)
		return true;
	answer->head_bytes += length;
	if (answer->head_bytes > HEAD_MAX_BYTES)
		return false;
	line[strcspn(line, "\r\n")] = '\0';
	if (*line && strchr(BLANKS, *line) && lines->count > 0)
		unfold(&lines->items[lines->count - 1], line);
	else if (*line)
		strv_push(lines, line);
	else if (lines->count > 0)
		end_head(answer);
	return true;
}

void answer_add_body(struct answer *answer, const char *bytes, size_t length)
{
	if (answer->is_verbatim)
		buf_append(&answer->body, bytes, length);
	else
		redaction_feed(&answer->masking, answer->redactor, bytes, length, &answer->body);
}

void answer_end_body(struct answer *answer)
{
	redaction_finish(&answer->masking, answer->redactor, &answer->body);
}

void answer_clear(struct answer *answer)
{
	answer_end_body(answer);
	buf_free(&answer->body);
	strv_free(&answer->names);
	strv_free(&answer->values);
	strv_free(&answer->lines);
	*answer = (struct answer){ .redactor = answer->redactor };
}
