/* Something that a run wants. A request owns its strings; all zeros is an empty one. */
#pragma once

#include "paddock/model/run.h"

#define REQUEST_ID_SIZE 32

/* The key in a tool call's input under which Paddock lists where its paths lead. */
#define INPUT_PATHS "resolvedPaths"

enum request_state { REQUEST_PENDING, REQUEST_RUNNING, REQUEST_STATE_COUNT };

extern const char *const request_state_names[REQUEST_STATE_COUNT];

enum scope { SCOPE_ONCE, SCOPE_RUN, SCOPE_ALWAYS, SCOPE_COUNT };

extern const char *const scope_names[SCOPE_COUNT];

/* A person's yes, and how far it goes. */
struct approval {
	enum scope scope;
	const char *pattern; /* borrowed; NULL for the one that the request offers */
	bool is_everywhere;  /* and not only in the run's workspace */
};

struct request {
	char id[REQUEST_ID_SIZE];
	char run[RUN_ID_SIZE];
	enum request_kind kind;
	char *tool_name;
	json_object *input;
	char *program;	      /* of an exec; or of a host command, as found on the host */
	char *resolved;	      /* where that leads, if to a file of another name */
	char *asked_by;	      /* the asking process and its ancestors */
	char *words;	      /* the run's own account of why, which nobody has checked */
	struct strv flags;    /* reasons to look twice */
	struct strv has_read; /* the files with secrets that the run could send by this way out */
	char *rule;	      /* the one that asks or decides, and where it stands */
	char *rule_reason;
	char *pattern;	 /* offered for a grant; NULL if none could answer it */
	char *downloads; /* that of a grant on HTTP for only the downloads from its host; or NULL */
	char *trace_id;	 /* its caller's own name for the work; or NULL */
	int64_t asked_ms;
	bool is_unwalled;   /* a tool call of a run that has no sandbox */
	bool is_agents_own; /* it comes between an agent's tool calls, and so not from its model */
	bool is_side_traffic; /* such a connection, which the agent's profile denies */

	/* What changes while it is open. */
	enum request_state state;
	int64_t askers; /* several may wait for the same thing */
	int64_t expires_ms;
	int64_t started_ms;
	struct usage usage;
	bool needs_input;
};

#define scoped_request SCOPED(request_free)

static inline bool request_is_outside(const struct request *request)
{
	return request->kind == KIND_HOST || request->is_unwalled;
}

/* Splits "3f2a91-4" off from other words that name things. */
bool request_id_is_valid(const char *text);

/* The part that changes, with the id; and the whole, as `requests` prints it. */
json_object *request_progress_to_json(const struct request *request);
json_object *request_to_json(const struct request *request);

void request_progress_from_json(struct request *request, json_object *object);
void request_from_json(struct request *request, json_object *object);

/* Takes in what a warden has found: input, program and flags. */
void request_take_card(struct request *request, json_object *card);

void request_free(struct request *request);

/* The kind of a grant of that pattern, made on the request. A connection's can be one on HTTP. */
enum request_kind request_grant_kind(const struct request *request, const char *pattern);

/* A connection to a remote MCP server of the user's. Its client makes many, so one yes serves all.
 */
bool request_is_for_agents_server(const struct request *request);
