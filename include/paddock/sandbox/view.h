/* Turns a plan into all that a run will see: its files and its environment. */
#pragma once

#include "paddock/model/run.h"
#include "paddock/sandbox/layout.h"
#include "paddock/store/state.h"

struct view {
	struct layout layout;
	struct strv environment;
	struct strv writable; /* as struct run holds it */
};

#define scoped_view SCOPED(view_free)

/* Also makes the private folders, in the run's hidden folder `dir`, and fills its inbox. */
int view_prepare(struct view *view, const struct run *run, const struct state *state, int dir,
		 struct error *err);

/* Removes the private folders that are not kept once a run has ended. */
void view_discard(int dir);

void view_free(struct view *view);
