/* The scanner of JSON against json-c, which has the last word on any text that it parses. */
#include "fuzz.h"

#include "paddock/base/json.h"
#include "paddock/base/jsonshapes.h"

#define STRICT_DEPTH_MAX 60

/* Says whether json-c takes it. The caller owns `*value`. */
static bool parse(const char *text, size_t length, int flags, json_object **value)
{
	scoped_free char *ended = xstrndup(text, length);
	json_tokener *parser = json_tokener_new_ex(STRICT_DEPTH_MAX + 2);

	json_tokener_set_flags(parser, flags);
	*value = json_tokener_parse_ex(parser, ended, (int)strlen(ended) + 1);

	bool is_taken = json_tokener_get_error(parser) == json_tokener_success;
	json_tokener_free(parser);
	return is_taken;
}

/* A text in two pieces has the same marks and strings as when it is whole. */
static void scan_in_pieces(const struct buf *input)
{
	size_t cut = input->length ? (unsigned char)input->data[input->length / 2] % input->length :
				     0;
	const char *end = input->data + input->length;
	struct buf kinds[2] = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(kinds); i++) {
		struct json_scanner scanner = { input->data, .end = i ? input->data + cut : end };

		while (scanner.at < end) {
			struct json_token token = json_scan(&scanner);

			for (const char *at = token.start; at < token.end; at++)
				buf_putc(&kinds[i], (char)token.kind);
			if (token.kind == JSON_END)
				scanner.end = end;
		}
	}
	assert(str_eq(buf_text(&kinds[0]), buf_text(&kinds[1])));
	buf_free(&kinds[0]);
	buf_free(&kinds[1]);
}

/* In a strict text each string and word is one value to json-c, and nothing lies between tokens. */
static void compare_tokens(const struct buf *input, json_object *whole)
{
	struct json_scanner scanner = { input->data, input->data + input->length,
					.has_comments = true };
	scoped_json json_object *again = NULL;
	scoped_buf struct buf joined = { 0 };

	for (struct json_token token; (token = json_scan(&scanner)).kind != JSON_END;) {
		size_t length = (size_t)(token.end - token.start);
		scoped_json json_object *value = NULL;

		assert(token.kind != JSON_STRAY && token.kind != JSON_COMMENT &&
		       !token.is_unclosed);
		if (token.kind == JSON_STRING || token.kind == JSON_WORD)
			assert(parse(token.start, length, JSON_TOKENER_STRICT, &value) &&
			       json_object_is_type(value, json_type_string) ==
				       (token.kind == JSON_STRING));
		buf_append(&joined, token.start, length);
	}
	assert(parse(joined.data, joined.length, JSON_TOKENER_STRICT, &again));
	assert(json_object_equal(whole, again));
}

static bool has_list(json_object *object)
{
	json_object_iter member;

	json_object_object_foreachC(object, member)
		if (json_object_is_type(member.val, json_type_array) ||
		    (json_object_is_type(member.val, json_type_object) && has_list(member.val)))
			return true;
	return false;
}

/* The short cuts may give up, but must not be wrong, whatever json-c lets through. */
static void compare_peeks(const struct buf *input)
{
	static const struct json_name name = { "level", 5, .rare = 2 };
	const char *end = input->data + input->length;
	const char *start = json_peek_member(input->data, end, &name);
	bool may_have_list = json_may_have_list(input->data, end);
	scoped_json json_object *object = json_parse(input->data, input->length,
						     &(struct error){ 0 });
	scoped_json json_object *peeked = NULL;
	json_object *member;

	if (!object)
		return;
	assert(may_have_list || !has_list(object));
	if (!start)
		return;
	assert(json_object_object_get_ex(object, name.text, &member));
	if (*start == '"' && !json_may_have_name(start, end, &name))
		assert(parse(start, (size_t)(end - start), 0, &peeked) &&
		       json_object_equal(peeked, member));
}

void fuzz_json(const struct buf *input)
{
	scoped_json json_object *value = NULL;
	bool is_taken = parse(input->data, input->length, JSON_TOKENER_STRICT, &value);
	struct error err;

	scan_in_pieces(input);
	compare_peeks(input);
	if (json_check(input->data, input->length, &err) == 0) {
		assert(is_taken);
		compare_tokens(input, value);
	} else if (json_object_is_type(value, json_type_string)) {
		/* json-c writes numbers as it read them, but a string always as the standard has
		 * it. */
		const char *written = json_exact(value, NULL);

		assert(json_check(written, strlen(written), &err) == 0);
	}
}

/* Each line is given often enough to be learnt, and comes out as json-c alone has it. */
void fuzz_shapes(const struct buf *input)
{
	struct json_shapes shapes = { 0 };

	for (const char *line = buf_text(input), *end = line + input->length, *stop; line < end;
	     line = stop + 1) {
		stop = memchr(line, '\n', (size_t)(end - line));
		stop = stop ? stop : end;

		scoped_json json_object *alone = json_parse(line, (size_t)(stop - line), IGNORED);
		for (int i = 0; i < 9; i++) {
			json_object *shaped = json_shapes_parse(&shapes, line,
								(size_t)(stop - line), IGNORED);

			assert(str_eq(json_exact(alone, NULL), json_exact(shaped, NULL)));
		}
	}
	json_shapes_free(&shapes);
}
