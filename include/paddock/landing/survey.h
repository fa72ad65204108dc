/*
 * Works out how a run's work stands. Here and in this module's other headers, `run_dir` is the
 * run's folder, and a call may take long and change the process that makes it, unless it says
 * otherwise.
 */
#pragma once

#include "paddock/model/run.h"

/* Whether a run of that plan has a standing at all. */
static inline bool plan_is_surveyed(const struct plan *plan)
{
	return !plan->checks_for &&
	       (plan_keeps_changes(plan) || (plan->workspace && plan->tasking.check));
}

struct survey {
	struct standing standing;
	int64_t unapplied; /* files and branches */
};

/* Also stores the standing, where clients find that of an ended run. */
int survey_take(const struct run *run, int run_dir, struct survey *survey, struct error *err);

/* Quick: whether the user's branch has moved since an ended run with work in hand was looked at. */
bool survey_is_due(const struct run *run, int run_dir);

enum whereabouts {
	WORK_UNLANDED,	  /* so only what has been applied is elsewhere too */
	WORK_LANDED,	  /* merged or pushed, as it is */
	WORK_LEFT_BEHIND, /* so too, but for what lies outside its one tree */
	WORK_WITHDRAWN,	  /* it was merged, and the user's branch no longer has that */
};

enum whereabouts survey_find_work(const struct run *run, int run_dir);
