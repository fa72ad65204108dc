/* Runs task.setup in a new run, whose command waits for it. If it fails, the run ends. */
#pragma once

#include "paddock/conversation/conversation.h"
#include "paddock/jobs/jobs.h"
#include "paddock/packages/installer.h"

/* All is borrowed. */
struct setup_needs {
	struct jobs *jobs;
	struct streams *streams;
	struct conversation *conversation;
	struct installer *installer;
	loop_fn *done; /* it has succeeded */
	void *context;
};

struct setup;

extern const struct part_type setup_part;

/* NULL if the run needs none. `work_dir` is the run's folder that holds its work. */
struct setup *setup_open(const struct part_context *with, int work_dir, struct setup_needs needs,
			 struct strv *notices);
