/* When an event happened, however its log writes that. */
#pragma once

#include "paddock/base/json.h"

/* 0 if it does not say. */
int64_t event_time(json_object *event);

/* The key that it is under, or NULL. */
const char *event_time_key(json_object *event);

/* Rewrites it as ISO 8601 in UTC. */
void event_settle_time(json_object *event);
