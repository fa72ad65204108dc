/*
 * An adapter says what a profile's JSON cannot: how an agent talks to its hook, what its tools are
 * called, how its transcript is laid out, and how it chooses its provider. Each is the one C file
 * beside the agent's profile. It does no I/O of its own, and any part may be left out.
 */
#pragma once

#include "paddock/base/json.h"

/* What an agent tells its hook of. Only a call waits for an answer. */
enum moment { MOMENT_START, MOMENT_PROMPT, MOMENT_CALL, MOMENT_RESULT, MOMENT_STOP, MOMENT_COUNT };

/* How an agent talks to a hook. A profile chooses one by its "dialect". */
struct hook_format {
	const char *tool_key, *input_key, *id_key; /* in a payload */
	const char *events[MOMENT_COUNT][2]; /* the "hook_event_name"s that report each moment */
	const char *allowance;		     /* the answer that lets a call go on */
	const char *denial;		     /* with REASON in the place of a JSON string */
	bool takes_bare_news;		     /* with no "hookSpecificOutput" round it */

	/* Whether an allowed call must get no answer, so that the agent's checks still apply. */
	bool (*leaves_to_agent)(json_object *payload);

	/* The name and the text of a file that the agent needs to call a hook at all; or NULL. */
	const char *helper_name, *helper;

	/* In these two paths, SESSION stands for its id. Either may be NULL. */
	const char *transcript; /* if a payload does not say */
	const char *backups;	/* where it copies each file that a command names, even its login */

	/* Changes a payload of its own into the usual form. */
	void (*reword)(json_object *payload);
};

/* The answers that Claude Code defined, and other agents have taken up. */
#define HOOK_PERMISSION(rest)                                                                      \
	"{\"hookSpecificOutput\":{\"hookEventName\":\"PreToolUse\",\"permissionDecision\":" rest   \
	"}}\n"
#define HOOK_PERMISSION_DENIED HOOK_PERMISSION("\"deny\",\"permissionDecisionReason\":REASON")

struct agent_tool {
	const char *name;      /* in any case */
	const char *family;    /* "bash", "read", "search", "write" or "edit" */
	const char *paths_key; /* a key of its input that names files, beside the usual; or NULL */
	const char *pattern_key; /* one with a glob, which may lead out of its folder; or NULL */
};

/* What only a line of an agent's transcript looks like. */
struct line_signature {
	const char *type;      /* its "type"; or NULL */
	const char *fields[3]; /* that it has, as JSON pointers */
	int most_keys;	       /* where the fields alone could be any program's; or 0 */
};

/* Takes what a transcript's line says. `content` is a text, or parts that hold texts. All is
 * borrowed. */
struct transcript_sink {
	void *context;
	void (*speech)(void *context, bool is_users, json_object *content);
	void (*call)(void *context, const char *id, const char *name, json_object *input);
	void (*result)(void *context, const char *id, json_object *content, bool has_failed,
		       bool is_denied);
	struct strv *seen; /* ids that a reader keeps from line to line */
};

/* Appends the texts of such a `content`, a line apart. */
void transcript_gather(json_object *content, struct buf *text);

/* What one of the model's answers has used. Its strings are borrowed, and may be "". */
struct model_use {
	const char *id; /* an answer that is told of again has the same */
	const char *model;
	int64_t fresh, cached, out;
	int64_t written, written_for_long; /* to the cache; and of those, for an hour */
	double dollars;			   /* by the agent's own reckoning; or 0 */
	int64_t context;		   /* how many tokens that holds; or 0 */
};

struct turn_news {
	enum {
		TURN_BEGUN,
		TURN_ENDED,
		TURN_LEFT_TO_HELPERS,
		TURN_INTERRUPTED,
		TURN_FAILED,
		TURN_MAY_RETRY /* after a failure */
	} kind;
	const char *text; /* of a failure */
	int64_t lifts_ms; /* when its rate limit does; or 0 */
};

/* What a reader keeps from line to line. It starts as zeros. */
struct model_notes {
	char model[100];
	bool has_uncounted_answer;
	int64_t context;
};

/* Takes what a live transcript's line says of the turn and of the tokens. All is borrowed. */
struct progress_sink {
	void *context;
	void (*use)(void *context, const struct model_use *use);
	void (*totals)(void *context, const struct model_use *totals); /* of the conversation */
	void (*turn)(void *context, const struct turn_news *news);
	struct model_notes *notes;
};

struct transcript_format {
	const struct line_signature *signatures; /* ends in one with no fields */

	/* Returns whether the line is this agent's. */
	bool (*read)(const struct transcript_sink *sink, json_object *line);
	bool (*follow)(const struct progress_sink *sink, json_object *line);

	/*
	 * The folder of its sub-agents' transcripts, beside its own; or NULL. STEM stands for the
	 * name of that without its ending, and SESSION for the conversation's id.
	 */
	const char *helpers_folder;

	/* For a whole conversation in one object: a key that marks it, and that of its list. */
	const char *whole_key, *entries_key;

	const char *output_prefix; /* what the agent puts before a tool's output; or NULL */
};

/* A key that a command of the user's prints, on the host. */
struct helped_key {
	const char *variable, *url_env;
	const char *command; /* for a shell */
	const char *header;  /* or NULL */
	const char *region;  /* if the key is "ID SECRET [TOKEN]", with which to sign for Bedrock */
};

/* What an adapter is handed to find its agent's provider, and to say which that is. */
struct provider_setup {
	json_object *profile;  /* the run's, which the adapter may change */
	struct strv arguments; /* the agent's; borrowed */

	/* Where the user has that file below the home, for the caller to own; or NULL. */
	char *(*find_file)(const struct provider_setup *setup, const char *name);

	/* Each reads a file of the user's. The caller owns the result. */
	char *(*read_text)(const struct provider_setup *setup, const char *path, struct error *err);
	json_object *(*read_json)(const struct provider_setup *setup, const char *path,
				  struct error *err);

	/* Lets the run connect to an address, and gives it that in `variable` unless it is NULL. */
	int (*use_address)(const struct provider_setup *setup, const char *variable,
			   const char *url, struct error *err);

	/* Has the gateway hold the key in `variable` for the address in `url_env`. `header` may be
	 * NULL. */
	void (*use_key)(const struct provider_setup *setup, const char *variable,
			const char *url_env, const char *header);

	/* Drops the keys that the profile names. */
	void (*drop_keys)(const struct provider_setup *setup);

	/* As the bare agent would have it, by its settings too; "" if it is not set. Borrowed,
	 * until it is asked for one that the profile does not name. */
	const char *(*value_of)(const struct provider_setup *setup, const char *variable);

	/* Whether the run gets the user's own value, by the policy or for lack of walls. */
	bool (*is_passed)(const struct provider_setup *setup, const char *variable);

	/* Whether the run could change that file of the user's, as a link into its workspace. */
	bool (*is_writable)(const struct provider_setup *setup, const char *name);

	int (*set_variable)(const struct provider_setup *setup, const char *variable,
			    const char *value, struct error *err);

	/* As use_key(). The key goes to the user's value of its `url_env`, or else to `url`. */
	void (*use_helper)(const struct provider_setup *setup, struct helped_key key,
			   const char *url);
};

struct agent_adapter {
	const struct hook_format *hook;

	/* Each list ends in an entry of zeros. */
	const struct agent_tool *tools;
	const char *const *harmless_tools; /* others that change no file, but by further calls */

	/* Names in a project: of what the agent takes commands from unasked, and instructions. */
	const char *project_settings, *project_instructions;

	/* A variable of its own that names a file of more authorities for TLS. */
	const char *certificates_variable;

	struct transcript_format transcript;

	/*
	 * If a profile's "provider" has that key, the function gets the file that it names. If it
	 * has the agent's name as its "adapter", the function gets its "settings", or "".
	 */
	const char *provider_key;
	int (*choose_provider)(const struct provider_setup *setup, const char *name,
			       struct error *err);
};
