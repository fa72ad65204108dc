/*
 * An interpreter in a run, with a driver from src/steward/ that speaks JSON lines. It runs one
 * piece of code at a time, and keeps its state between them. Like all else in the run it may lie,
 * or never answer.
 */
#pragma once

#include "paddock/base/loop.h"
#include "paddock/hostcmd/requests.h"
#include "paddock/model/job.h"
#include "paddock/store/recording.h"
#include "worker.h"

/* The bits by which a job's deadline is held. */
enum { HELD_BY_PAUSE = 1, HELD_BY_PERSON = 2 };

/* One piece of code. All is borrowed until `ended` is called. */
struct code_task {
	json_object *order;
	const char *trace_id;
	int64_t timeout_ms;
	struct countdown *deadline; /* it starts again once requirements are installed */
	json_object *result;	    /* gets the fields of the answer */
	void (*printed)(void *context, enum stream stream, const char *bytes, size_t length);
	worker_end_fn *ended;
	void *context;
};

struct interpreter;

/* Its process is started by the first task, and again after it has died, when `died` is called. */
struct interpreter *interpreter_open(enum language language, struct steward_link *steward,
				     struct host_requests *host, loop_fn *died, void *context);

/* Whether it can take a task now. */
bool interpreter_is_free(const struct interpreter *interpreter);
int interpreter_run(struct interpreter *interpreter, struct code_task task, struct error *err);

/* Interrupts the task, and kills the process if that does not end it. */
void interpreter_interrupt(struct interpreter *interpreter, enum end_reason reason);

struct worker *interpreter_worker(struct interpreter *interpreter);

/* For when a result has been freed: gives the memory of a large one back to the system. */
void interpreter_trim(struct interpreter *interpreter);

/* Kills the process, and reports nothing. */
void interpreter_close(struct interpreter *interpreter);
