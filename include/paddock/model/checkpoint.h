/* A checkpoint as people are told of it, and what comes of a rewind. Each owns its strings. */
#pragma once

#include "paddock/base/fields.h"
#include "paddock/base/json.h"

/* In place of a checkpoint's number: how things stand now, or stood at the run's end. */
#define CHECKPOINT_NOW (-1)

enum cause {
	CAUSE_LAUNCH,
	CAUSE_TOOL,
	CAUSE_DESTRUCTIVE,
	CAUSE_TURN,
	CAUSE_TIMER,
	CAUSE_END,
	CAUSE_REWIND,
	CAUSE_SYNC,
	CAUSE_EDIT, /* of a person's, to the run's files */
	CAUSE_COUNT
};
extern const char *const cause_names[CAUSE_COUNT];

struct checkpoint {
	int64_t n, at_ms;
	enum cause cause;
	char *label;	       /* not inert */
	char *call;	       /* the id of the request that it precedes; or NULL */
	int64_t changed;       /* files, since the one before */
	int64_t journal_bytes; /* of the run's journal, before the line that it belongs with */
};

/* Oldest first. All zeros is an empty list. */
struct checkpoints {
	struct checkpoint *items;
	size_t count;
};

#define scoped_checkpoints SCOPED(checkpoints_free)

extern const struct field checkpoints_fields[];

/* As `checkpoints --json` prints it. */
json_object *checkpoint_to_json(const struct checkpoint *checkpoint);

/* When it was taken, in words: "before Bash make test". The caller owns the result. */
char *checkpoint_describe(const struct checkpoint *checkpoint) ALLOCATES;

/* Takes over its strings. */
void checkpoints_add(struct checkpoints *list, struct checkpoint checkpoint);
void checkpoints_add_json(struct checkpoints *list, json_object *object);
void checkpoint_free(struct checkpoint *checkpoint);
void checkpoints_free(struct checkpoints *list);

/* All zeros is the time before the launch; set `to`. */
struct span {
	int64_t from, to; /* checkpoints; `to` may be CHECKPOINT_NOW */
	bool is_exact;	  /* it has what others did in that time too */
};

/* All zeros takes back all that the run did. */
struct rewind_order {
	int64_t to;
	struct strv paths; /* below the workspace; with any, its own repository stays as it is */
	bool is_exact;	   /* it takes back what others did too */
	bool is_undo;	   /* of the last rewind */
	bool is_preview;   /* so nothing is changed */
};

json_object *rewind_order_to_json(const struct rewind_order *order);
struct rewind_order rewind_order_from_json(json_object *object);

/* All zeros is one that has done nothing. */
struct rewind_result {
	struct strv restored, removed;	/* paths outside git's folders */
	struct strv merged;		/* those of the restored that have kept others' changes */
	struct strv repositories;	/* whose git folders change */
	struct strv git_files;		/* those there that hold HEAD, the index or refs */
	struct strv conflicts, reasons; /* paths, and why for each; with any, nothing was changed */
	struct strv left_out;		/* what cannot be taken back, and why */
	struct strv others;		/* paths at which changes that are not the run's stay */
	int64_t checkpoint;		/* that holds how things stood just before; or 0 */
	bool finished_earlier;		/* one that had been interrupted */
};

#define scoped_rewind_result SCOPED(rewind_result_free)

/* As `rewind --json` prints it. */
json_object *rewind_result_to_json(const struct rewind_result *result);
void rewind_result_from_json(struct rewind_result *result, json_object *object);

/* It asks for nothing in particular, so if a rewind was interrupted it only finishes that. */
bool rewind_order_is_plain(const struct rewind_order *order);

bool rewind_result_has_changes(const struct rewind_result *result);

/* One sentence on what it has done, or would do. The caller owns it. */
char *rewind_describe(const struct rewind_order *order,
		      const struct rewind_result *result) ALLOCATES;

/* The same for the run's agent, which may not have heard of an earlier one yet. */
char *rewind_tell_agent(const struct rewind_order *order, const struct rewind_result *result,
			bool follows_another) ALLOCATES;

void rewind_result_free(struct rewind_result *result);
