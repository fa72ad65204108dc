/*
 * A run's headless Chromium. The keeper listens at its address, and at the first connection starts
 * a server in the run, which starts Chromium in narrower walls and carries connections to it.
 */
#pragma once

#include "paddock/model/part.h"
#include "paddock/net/network.h"

/* Starts Paddock's own program with those words in the run, inside its walls, cgroup and filter. */
typedef int helper_start_fn(void *context, const struct strv *words, const int stdio[3],
			    struct error *err);

struct browser;

extern const struct part_type browser_part;

/* For a run whose plan asks for one. It adds to the run's mounts and environment. */
struct browser *browser_open(const struct part_context *with, struct network *network,
			     struct interior *interior, helper_start_fn *start, void *context,
			     struct error *err);

/* Once the run's network exists, and before its command does. */
int browser_listen(struct browser *browser, struct error *err);
