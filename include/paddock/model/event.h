/* The journal's events. Each function makes one event's own fields; the caller owns the result. */
#pragma once

#include "paddock/model/request.h"

#define REASON_NONE_GIVEN "a person said no"

enum decider { BY_DEFAULT, BY_HUMAN, BY_TIMEOUT, BY_SANDBOX, DECIDER_COUNT };

json_object *event_run_start(const struct run *run);
json_object *event_run_end(const struct run *run);
json_object *event_request(const struct request *request);
json_object *event_decision(const struct request *request, bool allow, enum decider by,
			    const char *reason);
json_object *event_host_start(const struct request *request);
json_object *event_host_end(const struct request *request, enum end_reason reason, int exit_code);

/* `limit` is "memory", "pids", "timeout" or "disk". */
json_object *event_limit(const char *limit, int64_t value, const char *reason);
json_object *event_pause(bool paused);

/* Pins or masks were lost, and mounted again unless there is a `failure`. */
json_object *event_repin(const struct strv *paths, const char *failure);

/* A decision to deny, or any line of a guard's log of blocked calls. */
bool event_is_blocked(json_object *event);
