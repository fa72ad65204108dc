/*
 * Runs task.check in a live run: after a turn or a sync that has changed something, and when a
 * client asks. It hands a failure back to the agent as often as task.retries says.
 */
#pragma once

#include "paddock/checks/surveyor.h"
#include "paddock/conversation/conversation.h"
#include "paddock/jobs/jobs.h"

/* All is borrowed. */
struct checker_needs {
	struct surveyor *surveyor;
	struct jobs *jobs;
	struct conversation *conversation;
};

struct checker;

extern const struct part_type checker_part;

struct checker *checker_open(const struct part_context *with, struct checker_needs needs);

/*
 * Takes over the socket on which a MSG_RUN_CHECK has come. It answers with MSG_OK, any MSG_NOTICE,
 * MSG_STARTED [the output] if the check runs, and then MSG_EXITED with its record, or MSG_ERROR.
 */
void checker_take(struct checker *checker, int socket, json_object *order);

/* Checks unless the last check still holds, or the agent is at work. */
void checker_catch_up(struct checker *checker);
