/* Orders to sync, merge and publish a run's work, and what comes of them. Each owns its strings. */
#pragma once

#include "paddock/model/standing.h"

/* All zeros is one that had nothing to bring. */
struct sync_result {
	char *branch; /* the user's, by its short name */
	int64_t commits, files;
	int64_t checkpoint; /* that holds how things stood just before; or 0 */
	struct strv conflicts;
	struct strv notes;
};

extern const struct field sync_result_fields[];

#define scoped_sync_result SCOPED(sync_result_free)

/* One sentence for a person; and a text for the run's agent. The caller owns each. */
char *sync_describe(const struct sync_result *result) ALLOCATES;
char *sync_tell_agent(const struct sync_result *result) ALLOCATES;
void sync_result_free(struct sync_result *result);

/* It borrows all. All zeros merges, keeping the run's commits. */
struct landing_order {
	bool squashes;
	bool is_preview;	 /* so nothing is changed */
	const char *message;	 /* of the commit of what is loose, or of a squash; or NULL */
	const char *fingerprint; /* that the run's changes must still have; or NULL */

	/* Of a pull request. Each of the texts may be NULL. */
	const char *title, *body, *branch, *remote, *base, *forge;
	bool is_draft;

	const struct strv *named_risks; /* beyond which none may land; or NULL */
};

/* All zeros is one that has done nothing. */
struct landing {
	char *branch;	      /* that gets the commits, by its short name */
	char *commit;	      /* the last of them */
	struct strv subjects; /* one for each, the oldest first */
	struct strv paths;    /* that they change */
	struct strv risky;    /* those of them that the user's tools may execute, and why */
	struct strv conflicts, reasons; /* paths, and why for each; with any, nothing was changed */
	struct strv notes;
	char fingerprint[FINGERPRINT_SIZE];
	int64_t behind;
	bool has_upstream_conflicts; /* they are with the user's commits, so a sync would hand them
					over */
	bool runs_hooks, signs;
	bool has_acted, was_interrupted;

	/* Of a pull request. */
	char *remote, *base, *url, *title, *body;
	int64_t number;
	bool is_new;
};

extern const struct field landing_fields[];

#define scoped_landing SCOPED(landing_free)

/* One sentence on a merge that has been done. The caller owns it. */
char *landing_describe(const struct landing *landing) ALLOCATES;
/* The same on a pull request that has been opened or updated. */
char *landing_describe_pull(const struct landing *landing) ALLOCATES;

/* A pull request's title and body as one text for an editor, and back. An empty title is an error.
 */
char *landing_join_text(const struct landing *landing) ALLOCATES;
int landing_split_text(struct landing *landing, const char *text, struct error *err);

void landing_free(struct landing *landing);

/* A worktree's work, for a repository on another machine that has its `base`. It owns all. */
struct packed_work {
	char *branch;		   /* the user's, by its short name */
	char *base, *head, *whole; /* commits; the last follows the head, with what is loose */
	char fingerprint[FINGERPRINT_SIZE];
	struct strv notes;
	struct buf pack;
};

extern const struct field packed_work_fields[];

#define scoped_packed_work SCOPED(packed_work_free)

void packed_work_free(struct packed_work *work);
