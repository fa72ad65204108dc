#include "paddock/base/jsonshapes.h"

#include "paddock/base/jsonscan.h"

#define TEXT_MAX_BYTES 16384
#define SLOTS_MAX 64
#define EXACT_DIGITS 18

/* Learning a shape costs as much as parsing it, and in some logs none comes twice. */
#define MISSES_FOR_EACH_LEARNT 8

struct span {
	const char *start;
	size_t length;
};

/* The place of a string, a number, true, false or null. */
struct slot {
	struct span before; /* the text since the last */
	json_object *parent, *value;
	const char *key; /* or NULL, in a list */
	size_t index;
};

struct json_shape {
	json_object *object;
	char *text; /* of the first that had it */
	struct slot slots[SLOTS_MAX];
	size_t count, members;
	struct span last; /* the text after them all */
};

static void shape_free(struct json_shape *shape)
{
	if (!shape)
		return;
	json_object_put(shape->object);
	free(shape->text);
	free(shape);
}

static void list_slots(struct json_shape *shape, struct slot place)
{
	json_object_iter member;
	json_object *item;

	if (json_object_is_type(place.value, json_type_object)) {
		json_object_object_foreachC(place.value, member) {
			shape->members++;
			list_slots(shape,
				   (struct slot){ .parent = place.value, member.val, member.key });
		}
	} else if (json_object_is_type(place.value, json_type_array)) {
		json_each(item, place.value)
			list_slots(shape,
				   (struct slot){ .parent = place.value, item, .index = item_at });
	} else if (shape->count++ < SLOTS_MAX) {
		shape->slots[shape->count - 1] = place;
	}
}

/* Says whether the text has the object's values in its order, as it has unless a name comes twice.
 */
static bool place_slots(struct json_shape *shape, size_t length)
{
	struct json_scanner scanner = { shape->text, .end = shape->text + length };
	const char *since = shape->text;
	size_t count = 0, members = 0;

	for (struct json_token token = json_scan(&scanner), next; token.kind != JSON_END;
	     token = next) {
		next = json_scan(&scanner);
		members += token.kind == JSON_COLON;
		if ((token.kind != JSON_STRING && token.kind != JSON_WORD) ||
		    next.kind == JSON_COLON)
			continue;
		if (count == shape->count)
			return false;
		shape->slots[count++].before = (struct span){ since,
							      (size_t)(token.start - since) };
		since = token.end;
	}
	shape->last = (struct span){ since, (size_t)(scanner.end - since) };
	return count == shape->count && members == shape->members;
}

/* Returns NULL for one that cannot serve. */
static struct json_shape *learn(json_object *object, const char *text, size_t length)
{
	if (length > TEXT_MAX_BYTES || json_check(text, length, IGNORED) < 0)
		return NULL;

	struct json_shape *shape = NEW(struct json_shape, json_object_get(object),
				       .text = xstrndup(text, length));

	list_slots(shape, (struct slot){ .value = object });
	if (shape->count <= SLOTS_MAX && place_slots(shape, length))
		return shape;
	shape_free(shape);
	return NULL;
}

/* Where the string or the word at `at` ends; or NULL. */
static const char *find_end(const char *at, const char *end, bool has_escapes)
{
	struct json_scanner scanner = { at, .end = end };

	if (at < end && *at == '"' && !has_escapes) {
		const char *quote = memchr(at + 1, '"', (size_t)(end - at - 1));

		return quote ? quote + 1 : NULL;
	}

	struct json_token token = json_scan(&scanner);
	return token.start == at && !token.is_unclosed &&
			       (token.kind == JSON_STRING || token.kind == JSON_WORD) ?
		       token.end :
		       NULL;
}

static bool find_values(const struct json_shape *shape, const char *at, const char *end,
			bool has_escapes, struct span *values)
{
	for (size_t i = 0; i < shape->count; i++) {
		struct span before = shape->slots[i].before;

		if ((size_t)(end - at) < before.length ||
		    memcmp(at, before.start, before.length) != 0)
			return false;
		values[i].start = at + before.length;
		if (!(at = find_end(values[i].start, end, has_escapes)))
			return false;
		values[i].length = (size_t)(at - values[i].start);
	}
	return (size_t)(end - at) == shape->last.length &&
	       memcmp(at, shape->last.start, shape->last.length) == 0;
}

/* Takes only a string with no escapes, which needs no decoding. The rest are json-c's. */
static bool put_string(json_object *string, struct span value, bool has_escapes)
{
	if (*value.start != '"' || !json_object_is_type(string, json_type_string) ||
	    (has_escapes && memchr(value.start, '\\', value.length)))
		return false;

	int length = (int)value.length - 2;
	/* Some versions of json-c leak when a string is set to nothing. */
	return length > 0 ? json_object_set_string_len(string, value.start + 1, length) :
			    json_object_get_string_len(string) == 0;
}

/* Takes only digits that fit exactly. The rest are json-c's. */
static bool put_number(json_object *number, struct span value)
{
	int64_t whole = 0;

	if (!json_object_is_type(number, json_type_int) || value.length > EXACT_DIGITS ||
	    (*value.start == '0' && value.length > 1))
		return false;
	for (size_t i = 0; i < value.length; i++) {
		if (value.start[i] < '0' || value.start[i] > '9')
			return false;
		whole = whole * 10 + value.start[i] - '0';
	}
	return json_object_set_int64(number, whole);
}

static bool put_value(struct slot *slot, struct span value, bool has_escapes)
{
	json_object *parsed;

	if (put_string(slot->value, value, has_escapes) || put_number(slot->value, value))
		return true;
	if (json_object_is_type(slot->value, json_type_boolean) &&
	    value.length == strlen(json_object_get_boolean(slot->value) ? "true" : "false") &&
	    memcmp(value.start, json_object_get_boolean(slot->value) ? "true" : "false",
		   value.length) == 0)
		return true;
	if (json_parse_value(value.start, value.length, &parsed, IGNORED) < 0)
		return false;
	slot->value = parsed;
	if (slot->key)
		json_set(slot->parent, slot->key, parsed);
	else
		json_object_array_put_idx(slot->parent, slot->index, parsed);
	return true;
}

/* Puts it first, in the place of the one at `place`. */
static json_object *put_first(struct json_shapes *shapes, size_t place, struct json_shape *shape)
{
	memmove((void *)(shapes->known + 1), (void *)shapes->known,
		place * sizeof(struct json_shape *));
	shapes->known[0] = shape;
	return shape->object;
}

static json_object *reuse(struct json_shapes *shapes, const char *text, size_t length)
{
	bool has_escapes = memchr(text, '\\', length) != NULL;
	struct span values[SLOTS_MAX];

	for (size_t i = 0; i < JSON_SHAPES_MAX && shapes->known[i]; i++) {
		struct json_shape *shape = shapes->known[i];

		if (!find_values(shape, text, text + length, has_escapes, values))
			continue;
		for (size_t j = 0; j < shape->count; j++)
			if (!put_value(&shape->slots[j], values[j], has_escapes))
				return NULL;
		return put_first(shapes, i, shape);
	}
	return NULL;
}

json_object *json_shapes_parse(struct json_shapes *shapes, const char *text, size_t length,
			       struct error *err)
{
	json_object *reused = length > TEXT_MAX_BYTES || memchr(text, '\0', length) ?
				      NULL :
				      reuse(shapes, text, length);

	json_release(&shapes->unshaped);
	if (reused)
		return reused;
	shapes->unshaped = json_parse(text, length, err);
	if (!shapes->unshaped || shapes->misses++ % MISSES_FOR_EACH_LEARNT != 0)
		return shapes->unshaped;

	struct json_shape *shape = learn(shapes->unshaped, text, length);
	if (!shape)
		return shapes->unshaped;
	shape_free(shapes->known[JSON_SHAPES_MAX - 1]);
	return put_first(shapes, JSON_SHAPES_MAX - 1, shape);
}

void json_shapes_free(struct json_shapes *shapes)
{
	for (size_t i = 0; i < JSON_SHAPES_MAX; i++)
		shape_free(shapes->known[i]);
	json_object_put(shapes->unshaped);
	*shapes = (struct json_shapes){ 0 };
}
