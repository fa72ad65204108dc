/* Runs git, diff and diff3 on what a run wrote, with no network and only the files they need. */
#pragma once

#include "paddock/base/buf.h"
#include "paddock/base/strv.h"

#define TOOL_FILES_MAX 3

/* All zeros but `argv` will do. */
struct tool {
	struct strv argv;    /* the first is a plain name, and is found in the system's folders */
	const char *program; /* or, if set, this one: the caller has found it, and gives a PATH */
	struct strv environment;
	struct strv readable, writable; /* besides those */
	const char *cwd;
	const struct buf *input;
	const struct buf *files[TOOL_FILES_MAX]; /* as /dev/fd/3 and on */
	const char *fatal_words;		 /* on its stderr, they make any status a failure */
	bool is_users;	    /* it is the one on the user's PATH, as the system's may be too old */
	struct buf *errors; /* gets all that it says on stderr; or NULL */

	/* It acts for the user: it is not confined, may wait, and has our environment besides. */
	bool is_trusted;
};

#define scoped_tool SCOPED(tool_free)

/*
 * The path of a program, for the caller to own; or NULL. It passes over any that a run could have
 * written: one outside the system's folders; or, for the user's, one in a project's own folder on
 * PATH, such as node_modules/.bin.
 */
char *tool_locate(const char *name, bool is_users);

/* Returns its exit status, or -1 if that is above `worst`. `output` may be NULL. */
int tool_run(const struct tool *tool, int worst, struct buf *output, struct error *err);

/* What it prints, without the last newline, for the caller to own; NULL if it fails. */
char *tool_ask(const struct tool *tool, struct error *err);

/* Appends arguments, up to the first that is NULL. */
void tool_add(struct tool *tool, const char *const *words);
#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

void tool_free(struct tool *tool);

/* Appends the pieces of a tool's output, each of which ends in a NUL. */
void tool_split(const struct buf *output, struct strv *pieces);

/* The reverse, for a tool's input. */
void tool_join(const struct strv *pieces, struct buf *input);
