/* What a person has noted about a run's changes. All owns its strings, and all zeros is nothing. */
#pragma once

#include "paddock/base/fields.h"

#define COMMENT_MAX_BYTES 8000
#define COMMENTS_MAX 500

struct comment {
	int64_t id;
	char *path;		 /* below the workspace; NULL for one on all of a pull request */
	int64_t line, last_line; /* in the file as it now is; 0 for all of it */
	char *text;
	char *quote;	  /* the lines as they were when it was made; or NULL */
	char *author;	  /* on a forge; NULL for the user */
	bool is_outdated; /* those lines have changed, or gone */
};

extern const struct field comment_fields[];

struct review {
	struct comment *comments; /* that have yet to be sent, the oldest first */
	size_t comment_count;
	json_object *seen;     /* by path: a digest of the change that was marked so */
	json_object *left_out; /* by path: a list of hunks' keys, as files/hunks.h has them */

	/* The checkpoint at which the changes were last looked at; and NULL, or the run that took
	 * it. */
	int64_t looked_at;
	char *looked_in;

	/* Only its keeping needs these. */
	int64_t last_id;
	json_object *texts;   /* by path: the text to which comments' lines refer */
	struct strv imported; /* the forge's ids of comments */
};

extern const struct field review_fields[];

#define scoped_review SCOPED(review_free)

enum review_verb {
	REVIEW_READ,
	REVIEW_COMMENT,
	REVIEW_REMOVE,
	REVIEW_SEE,
	REVIEW_LEAVE_OUT,
	REVIEW_LOOK
};

/* It borrows all. */
struct review_order {
	enum review_verb verb;
	const struct comment *comments; /* to add; or by their ids, to remove */
	size_t count;
	const char *path, *key; /* to mark */
	bool unmarks;
	int64_t checkpoint;
};

void review_order_write(const struct review_order *order, json_object *object);

/* An order with all that it borrows. */
struct read_review_order {
	struct review_order order;
	struct review given;
};

void review_order_read(struct read_review_order *read, json_object *object);
void read_review_order_free(struct read_review_order *read);

bool review_is_left_out(const struct review *review, const char *path, const char *key);

/* "PATH:LINE" or "PATH:LINE-LINE". The caller owns the result. */
char *comment_place(const struct comment *comment) ALLOCATES;

/* All its comments as one prompt. The caller owns the result. */
char *review_prompt(const struct review *review) ALLOCATES;

void review_free(struct review *review);

/* A person's change to one of a run's files. It borrows all. */
struct file_edit {
	const char *path;
	const char *old_path; /* of a rename that is taken back; or NULL */
	const char *key;      /* of the hunk to take back; or NULL, to write the next two */
	const struct buf *before, *after;
};

/* What a run's line comes from. */
struct blame_line {
	int64_t line;
	char *text; /* not inert */
	char *run;
	int64_t checkpoint; /* that was taken just before it was written */
	char *call;	    /* or NULL */
	char *label;
	int64_t at_ms, journal_bytes; /* of that checkpoint */
};

struct blame {
	struct blame_line *lines;
	size_t count;
};

extern const struct field blame_line_fields[], blame_fields[];

#define scoped_blame SCOPED(blame_free)

void blame_free(struct blame *blame);
