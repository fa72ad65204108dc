/* The forms of ls and wait that follow how agents stand. */
#pragma once

#include "command.h"

#define ATTENTION_WORDS "working approval question done idle error stalled"

/* Prints each live run, and then each again as it changes, until nobody reads. */
int watch_runs(struct call *call, struct error *err);

/* Waits until the run's attention is one of `words`, which have commas between them. */
int wait_until(struct call *call, struct run *run, const char *words, struct error *err);
