/* What a task on the host would really do, and which parts of that a run could have written. */
#pragma once

#include "paddock/hostcmd/task.h"

/* A run can have this much hashed with nobody's approval. */
#define SCRUTINY_HASHED_MAX_BYTES (INT64_C(512) << 20)

/* The live runs besides the task's own. */
struct other_runs {
	struct run *items;
	size_t count;
};

/* All zeros but the first three. */
struct scrutiny {
	const struct host_task *task;
	const struct other_runs *others;
	const struct stage *stage; /* or NULL */

	/* For the card. */
	json_object *input;
	char *program;
	struct strv flags;
	bool is_inert; /* it needs nobody's approval */
	bool has_hooks_off;
	char *refusal; /* a file of the run's that git would obey, on a stage */

	/* For doing it. */
	char *cwd;
	const struct strv *git_words; /* of the command in hand, while scrutiny_git() looks at it */
	struct strv argv;
	char *result; /* a file whose contents are the output of the command; or NULL */
	char *old_text, *new_text; /* of the file that is edited */
	struct buf fingerprint;	   /* differs if the program, a flag or a flagged file does */
	int64_t hashed_bytes;
};

#define scoped_scrutiny SCOPED(scrutiny_free)

/* One for each type of task, judged in the current folder. An error may have a shell's status. */
int scrutiny_command(struct scrutiny *scrutiny, struct error *err);
int scrutiny_signature(struct scrutiny *scrutiny, struct error *err);
int scrutiny_edit(struct scrutiny *scrutiny, struct error *err);

/* Carries out an edit that has been reviewed. */
int edit_install(const struct scrutiny *scrutiny, struct error *err);

/* What those share. Finds the program of `argv`, and examines it. */
int scrutiny_program(struct scrutiny *scrutiny, struct error *err);

/* Flags what git, started in `folder`, could be made to execute. */
void scrutiny_git(struct scrutiny *scrutiny, const char *folder);

/* Puts on the card the commits that the command in hand would push or propose from `folder`. */
void scrutiny_outgoing(struct scrutiny *scrutiny, const char *folder);

/* Flags a pinned config that differs from what a person last saw, unless inertly. */
void scrutiny_git_config(struct scrutiny *scrutiny, const char *path);

void scrutiny_flag(struct scrutiny *scrutiny, const char *format, ...) PRINTF_LIKE(2, 3);
void scrutiny_fingerprint(struct scrutiny *scrutiny, const char *path);

/* Whether a run can write what an absolute path leads to, or a symlink on the way, pins aside. */
bool scrutiny_is_writable(const struct scrutiny *scrutiny, const char *path);

void scrutiny_free(struct scrutiny *scrutiny);
