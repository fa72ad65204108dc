/*
 * The applies of a run's changes, each a folder applied/N.STATE. Its steps.json says what stood at
 * each path, what is to, and what the run had; K.old, K.new and K.run hold their contents, but
 * for small ones, which share one file. All of it is on disk before the workspace is touched, so
 * either way can be finished from any point.
 */
#pragma once

#include <sys/uio.h>

#include "paddock/base/fields.h"
#include "paddock/files/node.h"

enum entry_state { ENTRY_DRAFT, ENTRY_APPLYING, ENTRY_DONE, ENTRY_UNDOING, ENTRY_STATE_COUNT };
enum step_side { STEP_OLD, STEP_NEW, STEP_RUN, STEP_SIDES };

struct ledger_step {
	char *path;
	struct node sides[STEP_SIDES];
	int64_t written_ns; /* this and the next are as in struct step */
	bool keeps_time;
	bool is_on_the_way; /* it makes something that is none of the run's changes */
};

struct ledger_repository {
	char *path;	       /* below the workspace; NULL for the workspace's own */
	char *common;	       /* the user's git folder; NULL if the steps bring a whole new one */
	json_object *branches; /* commits, by their branches' names below BRANCH_FOLDER; or NULL */
};

/* What makes an entry a merge. All are NULL in that of a plain apply. */
struct ledger_merge {
	char *branch;	 /* the user's, by its whole name */
	char *from, *to; /* its commits */
	char *base;	 /* from which the run's changes then counted */
	char *head;	 /* that the run had checked out */
	char *tree;	 /* of the run's files */
	char *fingerprint;
	bool is_checked_out; /* in the workspace, whose files and index so change too */
};

extern const struct field ledger_merge_fields[];

struct ledger_entry {
	struct ledger_merge merge;
	int version;
	struct ledger_step *steps;
	struct ledger_repository own, *nested;
	size_t step_count, nested_count;
};

/* All zeros is a closed one. */
struct ledger {
	bool is_open;
	int changes_dir; /* borrowed */
	int dir, draft_dir;
	int small;	      /* the draft's file of small contents */
	struct iovec *mapped; /* those of the entries */
	size_t mapped_count;
	int count;		/* of entries; a draft is none */
	enum entry_state state; /* of the last */
	struct ledger_entry last, draft;
	struct ledger_merge merged; /* of the latest merge that is done */
	struct node *applied;	    /* what the run had, for each step that is done */
	size_t applied_count;
	json_object *latest;  /* by path: the index there of the step that last applied it */
	json_object *brought; /* by their ids: the commits that have become branches */
	struct strv names;    /* of all those nodes */
};

#define scoped_ledger SCOPED(ledger_close)

int ledger_open(struct ledger *ledger, int changes_dir, struct error *err);
void ledger_close(struct ledger *ledger);

static inline bool ledger_is_interrupted(const struct ledger *ledger)
{
	return ledger->count > 0 && ledger->state != ENTRY_DONE;
}

/* The command that has made the last entry. */
static inline const char *ledger_verb(const struct ledger *ledger)
{
	return ledger->last.merge.to ? "merge" : "apply";
}

/* Says whether the path has been applied, and sets `runs` to what the run had there then. */
bool ledger_find(const struct ledger *ledger, const char *path, struct node *runs);

int ledger_begin_draft(struct ledger *ledger, struct error *err);
void ledger_drop_draft(const struct ledger *ledger);
/* Adds a step to the draft, with copies of its sides. With `merged`, that is the new content. */
int ledger_add_step(struct ledger *ledger, const char *path, struct ledger_step step,
		    const struct buf *merged, struct error *err);
/* Syncs the draft and makes it the last entry, which is then being applied. */
int ledger_commit(struct ledger *ledger, struct error *err);
/* Moves the last entry on. Back as a draft, it is gone. The ledger is read afresh. */
int ledger_advance(struct ledger *ledger, enum entry_state state, struct error *err);
