/* The files that a tool call works on: found inside the run, and judged by its keeper. */
#pragma once

#include "paddock/model/run.h"

/*
 * Lists every place to which an agent might take the call's paths, as {path, writes, isStray}. The
 * caller owns the result; NULL if a path cannot be read.
 */
json_object *targets_find(const char *tool, json_object *input, const char *cwd, struct error *err);

/*
 * Fails, with the reason, if one of them is out of the run's reach. A run without walls could reach
 * them all, so there it gets `flags` for a person instead. No I/O is done for a run with walls.
 */
int targets_judge(const struct run *run, json_object *targets, struct strv *flags,
		  struct error *err);
