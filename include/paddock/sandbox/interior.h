/* Turns a plan into all that a run will see: its files and its environment. */
#pragma once

#include "paddock/model/run.h"
#include "paddock/sandbox/layout.h"
#include "paddock/store/state.h"

struct interior {
	struct layout layout;
	struct strv environment;
	char *cwd;
	char *home, *home_source; /* the private home, inside and on the host; NULL without walls */
	char *users_home; /* where mounts would have put that, if the run has none; or NULL */
};

/* Makes the inbox, outbox and scratch folder in the run's hidden `dir`, and fills the inbox. */
int interior_make_folders(struct interior *interior, const struct run *run,
			  const struct state *state, int dir, struct error *err);

/* Does that, makes its other private folders, and works out all its mounts and its environment. */
int interior_lay_out_mounts(struct interior *interior, const struct run *run,
			    const struct state *state, int dir, struct error *err);

/* Appends git's pins. They take a search, which init need not wait for before it starts. */
void interior_add_pins(struct interior *interior, const struct plan *plan);

/* Notes in the run what it can write, what is pinned, and why each mount is there. */
void interior_describe(const struct interior *interior, struct run *run);

/* The two halves of that, for mounts that are added later. Not every mount has a note. */
void layout_note_writes(const struct layout *layout, struct run *run);
void mount_op_add_note(const struct mount_op *op, struct strv *notes);

/* Appends the mounts of folders that it can write, with their sources once it is under way. */
void interior_list_sources(const struct interior *interior, const struct run *run,
			   struct layout *sources);

/* Lists the toolchains that a run of this plan would get, and the leads that go nowhere. */
void interior_list_toolchains(const struct plan *plan, struct strv *toolchains,
			      struct strv *dangling);

/* Removes the private folders that are not kept once a run has ended. */
void interior_discard(int dir);

void interior_free(struct interior *interior);
