/* The journal's events. Each function makes one event's own fields; the caller owns the result. */
#pragma once

#include "paddock/model/request.h"

#define REASON_NONE_GIVEN "a person said no"
#define REASON_MAX_BYTES 2000

/* What a model is told before the reason, by which a transcript shows the denial too. */
#define DENIAL_MARK "Paddock denied this call: "

enum decider { BY_DEFAULT, BY_RULE, BY_GRANT, BY_HUMAN, BY_TIMEOUT, BY_SANDBOX, DECIDER_COUNT };

extern const char *const decider_names[DECIDER_COUNT];

/* What a connection carried. */
struct traffic {
	int64_t sent, received; /* by the run */
	int64_t duration_ms;
};

json_object *event_run_start(const struct run *run);
json_object *event_run_end(const struct run *run);
json_object *event_request(const struct request *request);
json_object *event_decision(const struct request *request, bool allow, enum decider by,
			    const char *reason);
json_object *event_exec_end(const struct request *request, int exit_code, int64_t duration_ms);
json_object *event_tool_end(const struct request *request, enum end_reason reason);
json_object *event_job_end(const struct request *request, enum end_reason reason, int exit_code);

/* A file that the run named, as it is called in the outbox; or why it is not there. */
json_object *event_artifact(const char *path, const char *name, const char *failure);
json_object *event_hook_silent(const char *reason);
json_object *event_disarm(const struct strv *lines);
json_object *event_handover(const char *what);

/* `name` is "share" or "unshare": a path was given to the live run, or taken back. */
json_object *event_share(const char *name, const char *path, bool writes, const char *outcome);

/* `name` is "send", "answer" or "unsent": a person's words for the agent. `reason` may be NULL. */
json_object *event_typing(const char *name, const char *text, const char *reason);
json_object *event_host_start(const struct request *request);
json_object *event_host_end(const struct request *request, enum end_reason reason, int exit_code);

/* `address` is where it led and `failure` why it did not; each may be NULL. */
json_object *event_net_end(const struct request *request, const char *address,
			   struct traffic traffic, const char *failure);
json_object *event_publish(struct publication publication);

/* Takes over `grant`. */
json_object *event_grant(const struct request *request, json_object *grant);

/* Stands for `count` requests that were allowed, and for all that they carried. */
json_object *event_folded(enum request_kind kind, const char *tool_name, int64_t count,
			  struct traffic traffic);

/* `limit` is "memory", "pids", "timeout", "idle", "disk" or "journal". */
json_object *event_limit(const char *limit, int64_t value, const char *reason);
json_object *event_pause(bool paused);

/* A rewind, sync or edit of a live run. `checkpoint` holds how things stood just before, or is 0.
 */
json_object *event_alteration(const char *name, int64_t checkpoint, const char *outcome);

/* The run has installed those system packages. */
json_object *event_packages(const struct strv *names);

/* Pins or masks were lost, and mounted again unless there is a `failure`. */
json_object *event_repin(const struct strv *paths, const char *failure);

/* Adds to the counts what the event stands for, if it is one of "folded". */
void event_count_folded(json_object *event, int64_t counts[FOLDED_KINDS]);

/* A decision to deny, but for an agent's side traffic; or any line of a guard's log of blocked
 * calls. */
bool event_is_blocked(json_object *event);

/* Whether it is of what an agent does by itself between its tool calls, and nobody need know of. */
bool event_is_plumbing(json_object *event);
