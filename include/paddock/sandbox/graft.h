/*
 * A graft is one of the host's paths, mounted in a run that is under way. It is put together with
 * its pins and masks out of the run's sight, and so appears whole.
 */
#pragma once

#include "paddock/model/part.h"
#include "paddock/sandbox/layout.h"
#include "paddock/wire/chore.h"

/* It owns all but `with`. */
struct graft {
	const struct part_context *with;
	char *real;
	bool is_writable;
	struct layout layout; /* the share, its guards, and the links on the way to it */
	char *inside; /* `real`; or below INSIDE_SHARED, with a link to that if nothing is in the
			 way */
	bool has_guards;
	bool was_absent;  /* the run had nothing at `real` */
	bool stays_shown; /* for when it is cut: the run has the host's files there without it */
	struct graft *next;
};

/* `named` is the path as it was given. One that Landlock would keep from the run in its own place
 * `is_moved`. */
struct graft *graft_plan(const struct part_context *with, const char *named, const char *real,
			 bool is_writable, bool is_moved, struct git_placeholders *placeholders);

/* Appends its guards, by the paths that they have in the run. */
void graft_list_guards(const struct graft *graft, struct layout *guards);

/* Both need the run's users, mounts and root. The first mounts one graft. */
chore_work_fn graft_attach;

/* Takes away a list of them, the newest first. The result's "holders" are the run's programs that
 * still have one open. */
chore_work_fn graft_cut;

void graft_free(struct graft *graft);
