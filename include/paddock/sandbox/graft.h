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
	char *inside;	      /* `real`, or that below INSIDE_SHARED */
	bool was_absent;      /* the run had nothing at `real`, so that may become a link */
	bool has_own_name;    /* `real` leads to it */
	int mount;	      /* once it is attached; the run may rename the folders above it */
	struct graft *next;
};

/* `named` is the path as it was given. One that Landlock would keep from the run in its own place
 * `is_moved`. */
struct graft *graft_plan(const struct part_context *with, const char *named, const char *real,
			 bool is_writable, bool is_moved, struct git_placeholders *placeholders);

/* Appends its guards, by the paths that they have in the run. */
void graft_list_guards(const struct graft *graft, struct layout *guards);

/* Both need the run's users, mounts and root. The result of the first has the `mount`. */
chore_work_fn graft_attach;

/* It needs that too. The result's "holders" are the run's programs that still have it open. */
chore_work_fn graft_cut;

void graft_free(struct graft *graft);
