#include "paddock/gateway/inbound.h"

#include <limits.h>
#include <unistd.h>

#include "paddock/base/mem.h"

#define READ_BYTES 65536

static int on_target(http_parser *parser, const char *bytes, size_t length)
{
	buf_append(&((struct inbound *)parser->data)->target, bytes, length);
	return 0;
}

static void end_field(struct inbound *in)
{
	if (!in->has_head)
		strv_push(in->in_value ? &in->values : &in->names, buf_text(&in->field));
	buf_truncate(&in->field, 0);
	in->in_value = !in->in_value;
}

static int take_field(struct inbound *in, bool is_value, const char *bytes, size_t length)
{
	if (in->in_value != is_value)
		end_field(in);
	buf_append(&in->field, bytes, length);
	return 0;
}

static int on_name(http_parser *parser, const char *bytes, size_t length)
{
	return take_field(parser->data, false, bytes, length);
}

static int on_value(http_parser *parser, const char *bytes, size_t length)
{
	return take_field(parser->data, true, bytes, length);
}

static int on_head(http_parser *parser)
{
	struct inbound *in = parser->data;

	if (in->in_value)
		end_field(in);
	in->has_head = true;
	in->method = http_method_str(parser->method);
	in->length = parser->flags & F_CHUNKED		? -1 :
		     parser->content_length > INT64_MAX ? 0 :
							  (int64_t)parser->content_length;
	in->may_persist = http_should_keep_alive(parser) && parser->http_minor > 0;
	return in->names.count == in->values.count ? 0 : -1;
}

static int on_body(http_parser *parser, const char *bytes, size_t length)
{
	buf_append(&((struct inbound *)parser->data)->body, bytes, length);
	return 0;
}

static int on_end(http_parser *parser)
{
	((struct inbound *)parser->data)->is_whole = true;
	http_parser_pause(parser, 1);
	return 0;
}

/* Returns as inbound_next() does. */
static int parse_more(struct inbound *in)
{
	static const http_parser_settings settings = { .on_url = on_target,
						       .on_header_field = on_name,
						       .on_header_value = on_value,
						       .on_headers_complete = on_head,
						       .on_body = on_body,
						       .on_message_complete = on_end };

	if (in->unread.length == 0) {
		ssize_t got = read(in->socket, buf_reserve(&in->unread, READ_BYTES), READ_BYTES);

		if (got <= 0)
			return 0;
		buf_commit(&in->unread, (size_t)got);
	}
	buf_consume(&in->unread, http_parser_execute(&in->parser, &settings, in->unread.data,
						     in->unread.length));
	return in->parser.http_errno == HPE_OK || in->parser.http_errno == HPE_PAUSED ? 1 : -1;
}

static void forget_request(struct inbound *in)
{
	buf_free(&in->target);
	buf_free(&in->field);
	buf_free(&in->body);
	strv_free(&in->names);
	strv_free(&in->values);
	in->in_value = in->has_head = in->is_whole = false;
}

int inbound_next(struct inbound *in, struct error *err)
{
	int result = 1;

	forget_request(in);
	http_parser_init(&in->parser, HTTP_REQUEST);
	in->parser.data = in;
	while (result > 0 && !in->has_head)
		result = parse_more(in);
	return result < 0 ? error_set(err, "the request is not sound HTTP: %s",
				      http_errno_description(in->parser.http_errno)) :
			    result;
}

ssize_t inbound_read(struct inbound *in, char *bytes, size_t size)
{
	while (in->body.length == 0 && !in->is_whole)
		if (parse_more(in) <= 0)
			return -1;
	size = MIN(size, in->body.length);
	memcpy(bytes, buf_text(&in->body), size);
	buf_consume(&in->body, size);
	return (ssize_t)size;
}

void inbound_free(struct inbound *in)
{
	forget_request(in);
	buf_free(&in->unread);
}
