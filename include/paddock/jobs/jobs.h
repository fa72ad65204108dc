/*
 * What clients have a live run do: commands, background processes, code and work on files. Each job
 * is put to the policy as a tool call, queued, done by the run's steward, journalled and answered.
 */
#pragma once

#include "paddock/hostcmd/requests.h"
#include "paddock/inbox/inbox.h"
#include "paddock/net/network.h"
#include "paddock/streams/streams.h"
#include "paddock/workspace/secrecy.h"

/* Starts a program in the run, inside its walls, cgroup and filter. All is borrowed. */
typedef int steward_start_fn(void *context, const struct strv *argv, const int stdio[3],
			     struct error *err);

/* The other parts that jobs use. All is borrowed. */
struct jobs_needs {
	struct checkpointer *checkpointer;
	struct secrecy *secrecy;
	struct network *network;
	struct host_requests *host;
	struct streams *streams;
	steward_start_fn *start_steward;
	void *context;
};

struct jobs;

extern const struct part_type jobs_part;

struct jobs *jobs_open(const struct part_context *with, struct jobs_needs needs);

/* For a sandbox whose command is a steward: makes its words and stdio, for the caller to own. */
int jobs_prepare_steward(struct jobs *jobs, struct strv *argv, int stdio[3], struct error *err);

/* Each takes over the socket of a client, on which MSG_JOB or MSG_JOBS has come. */
void jobs_take(struct jobs *jobs, int socket, json_object *order);
void jobs_list(struct jobs *jobs, int socket, json_object *order);

/* The ticket of the running job whose processes lie below that shepherd; or NULL. */
const struct ticket *jobs_find_by_shepherd(const struct jobs *jobs, pid_t pid);

bool jobs_are_running(const struct jobs *jobs);

/* While it `awaits`, only the keeper's own jobs start. */
void jobs_await_setup(struct jobs *jobs, bool awaits);
