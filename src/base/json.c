#include "paddock/base/json.h"

#include "paddock/base/clock.h"
#include "paddock/base/text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#define DEPTH_MAX 64
#define FEW_MEMBERS 16

void json_release(json_object **object)
{
	json_object_put(*object);
	*object = NULL;
}

json_object *json_parse_own(const char *text, size_t length, struct error *err)
{
	json_tokener *parser = length < INT_MAX ? json_tokener_new_ex(DEPTH_MAX + 1) : NULL;

	if (!parser) {
		error_set(err, "too large to read as JSON");
		return NULL;
	}
	errno = 0;

	scoped_json json_object *object = json_tokener_parse_ex(parser, text, (int)length);
	enum json_tokener_error failure = json_tokener_get_error(parser);
	size_t end = json_tokener_get_parse_end(parser);
	bool is_object = json_object_is_type(object, json_type_object);
	bool is_number = length > 0 && isdigit((unsigned char)*text);
	/* Out of memory, json-c may report success and hand back the part that it was at. */
	bool lacks_memory = errno == ENOMEM;

	json_tokener_free(parser);
	if (failure == json_tokener_success && is_object && end >= length)
		return TAKE(object);
	if (lacks_memory)
		error_set(err, "there is not enough memory to read it");
	else if (memchr(text, '\0', length))
		error_set(err, "not JSON: it holds a NUL byte; if it is UTF-16, save it as UTF-8 "
			       "or with a byte-order mark");
	else if (failure == json_tokener_continue)
		error_set(err, is_number ? "not a JSON object" : "not JSON: it ends too soon");
	else if (failure == json_tokener_error_depth)
		error_set(err, "nested more than %d deep", DEPTH_MAX);
	else if (failure != json_tokener_success)
		error_set(err, "not JSON: %s at byte %zu", json_tokener_error_desc(failure), end);
	else if (!is_object)
		error_set(err, "not a JSON object");
	else
		error_set(err, "not JSON: more text follows at byte %zu", end);
	return NULL;
}

json_object *json_parse(const char *text, size_t length, struct error *err)
{
	return json_check_size(text, length, err) < 0 ? NULL : json_parse_own(text, length, err);
}

int json_parse_value(const char *text, size_t length, json_object **value, struct error *err)
{
	scoped_buf struct buf wrapped = { 0 };

	*value = NULL;
	if (json_check_size(text, length, err) < 0 || json_check(text, length, err) < 0)
		return -1;
	buf_puts(&wrapped, "{\"\":");
	buf_append(&wrapped, text, length);
	buf_putc(&wrapped, '}');

	scoped_json json_object *object = json_parse_own(wrapped.data, wrapped.length, err);
	*value = json_object_get(json_object_object_get(object, ""));
	return object ? 0 : -1;
}

const char *json_exact(json_object *object, size_t *length)
{
	return json_object_to_json_string_length(
		object, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE, length);
}

void json_append_escape(struct buf *out, uint32_t character)
{
	if (character & UTF8_STRAY)
		character = REPLACEMENT_CHARACTER;
	if (character > 0xffff)
		buf_printf(out, "\\u%04x\\u%04x", 0xd800 + ((character - 0x10000) >> 10),
			   0xdc00 + (character & 0x3ff));
	else
		buf_printf(out, "\\u%04x", character);
}

void json_append(struct buf *out, json_object *object)
{
	size_t length;
	const char *at = json_exact(object, &length), *end = at + length;

	for (;;) {
		size_t safe = text_safe_length(at, (size_t)(end - at));
		uint32_t character;

		buf_append(out, at, safe);
		if ((at += safe) == end)
			return;
		at += utf8_decode(at, (size_t)(end - at), &character);
		json_append_escape(out, character);
	}
}

void json_set(json_object *object, const char *key, json_object *value)
{
	json_object_object_add(object, key, value);
}

void json_set_string(json_object *object, const char *key, const char *value)
{
	if (value)
		json_set(object, key, json_object_new_string(value));
}

void json_set_buf(json_object *object, const char *key, const struct buf *value)
{
	json_set(object, key, json_object_new_string_len(buf_text(value), (int)value->length));
}

void json_set_int(json_object *object, const char *key, int64_t value)
{
	json_set(object, key, json_object_new_int64(value));
}

void json_set_bool(json_object *object, const char *key, bool value)
{
	json_set(object, key, json_object_new_boolean(value));
}

void json_set_time(json_object *object, const char *key, int64_t wall_ms)
{
	char text[TIME_TEXT_SIZE];

	json_set_string(object, key, time_format(wall_ms, text));
}

void json_set_strv(json_object *object, const char *key, const struct strv *list)
{
	json_object *array = json_object_new_array();

	for (size_t i = 0; i < list->count; i++)
		json_object_array_add(array, json_object_new_string(list->items[i]));
	json_set(object, key, array);
}

void json_set_tenths(json_object *object, const char *key, double value)
{
	int64_t tenths = value > 0 ? (int64_t)(value * 20 + 1) / 2 : 0;
	char text[32];

	snprintf(text, sizeof(text), "%" PRId64 ".%d", tenths / 10, (int)(tenths % 10));
	json_set(object, key, json_object_new_double_s(value, text));
}

void json_merge(json_object *object, json_object *from)
{
	json_object_iter member;

	json_object_object_foreachC(from, member)
		json_set(object, member.key, json_object_get(member.val));
}

static bool holds(json_object *array, json_object *wanted)
{
	json_object *item;

	json_each(item, array)
		if (json_object_equal(item, wanted))
			return true;
	return false;
}

void json_blend(json_object *object, json_object *over)
{
	json_object_iter member;
	json_object *item;

	if (!over)
		return;
	json_object_object_foreachC(over, member) {
		json_object *below = json_get(object, member.key, json_object_get_type(member.val));
		json_object *copy = NULL;

		if (json_object_is_type(below, json_type_object)) {
			json_blend(below, member.val);
		} else if (json_object_is_type(below, json_type_array)) {
			json_each(item, member.val)
				if (!holds(below, item))
					json_object_array_add(below, json_object_get(item));
		} else {
			json_object_deep_copy(member.val, &copy, NULL);
			json_set(object, member.key, copy);
		}
	}
}

void json_abridge(json_object *value, size_t most)
{
	size_t length = (size_t)json_object_get_string_len(value);
	json_object_iter member;
	json_object *item;

	if (json_object_is_type(value, json_type_object)) {
		json_object_object_foreachC(value, member)
			json_abridge(member.val, most);
	} else if (json_object_is_type(value, json_type_array)) {
		json_each(item, value)
			json_abridge(item, most);
	} else if (length > most) {
		const char *text = json_object_get_string(value);
		size_t kept = utf8_whole_length(text, most);
		scoped_free char *cut = xasprintf("%.*s[and %zu more bytes]", (int)kept, text,
						  length - kept);

		json_object_set_string(value, cut);
	}
}

/* In a small object a look at each name is several times as quick as json-c's hash. */
json_object *json_member(json_object *object, const char *key)
{
	const struct lh_table *table = json_object_get_object(object);

	if (!table || table->count > FEW_MEMBERS)
		return json_object_object_get(object, key);
	for (const struct lh_entry *entry = table->head; entry; entry = entry->next) {
		const char *name = lh_entry_k(entry);

		if (*name == *key && (!*key || name[1] == key[1]) && str_eq(name, key))
			return lh_entry_v(entry);
	}
	return NULL;
}

json_object *json_get(json_object *object, const char *key, json_type type)
{
	json_object *value = json_member(object, key);

	return json_object_is_type(value, type) ? value : NULL;
}

const char *json_string(json_object *value, const char *fallback)
{
	return json_object_is_type(value, json_type_string) ? json_object_get_string(value) :
							      fallback;
}

const char *json_get_string(json_object *object, const char *key, const char *fallback)
{
	return json_string(json_member(object, key), fallback);
}

int64_t json_get_int(json_object *object, const char *key, int64_t fallback)
{
	json_object *value = json_get(object, key, json_type_int);

	return value ? json_object_get_int64(value) : fallback;
}

bool json_get_bool(json_object *object, const char *key)
{
	return json_object_get_boolean(json_get(object, key, json_type_boolean));
}

int64_t json_get_time(json_object *object, const char *key)
{
	int64_t wall_ms;

	return time_parse(json_get_string(object, key, ""), &wall_ms) ? wall_ms : 0;
}

bool json_get_strv(json_object *object, const char *key, struct strv *list)
{
	json_object *array = json_get(object, key, json_type_array), *item;

	json_each(item, array) {
		if (!json_object_is_type(item, json_type_string))
			return false;
		strv_push(list, json_object_get_string(item));
	}
	return array != NULL;
}

json_object *json_part(json_object *object, const char *key)
{
	if (!json_get(object, key, json_type_object))
		json_set(object, key, json_object_new_object());
	return json_object_object_get(object, key);
}
