/*
 * Parses many objects that differ only in their values, as a log's lines do, several times as fast
 * as one by one. json-c builds the first of each shape, and later ones have their values put into
 * that.
 */
#pragma once

#include "paddock/base/json.h"

#define JSON_SHAPES_MAX 16

/* All zeros has met none. */
struct json_shapes {
	struct json_shape *known[JSON_SHAPES_MAX]; /* the latest first */
	json_object *unshaped;
	unsigned misses;
};

/* Gives what json_parse() would. It is borrowed until the next call, and must not be changed. */
json_object *json_shapes_parse(struct json_shapes *shapes, const char *text, size_t length,
			       struct error *err);

void json_shapes_free(struct json_shapes *shapes);
