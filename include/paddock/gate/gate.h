/*
 * All the ways by which a run reaches its keeper: the system calls that its filter holds, and the
 * gate socket. The gate sees to execs and renames itself, and hands the rest to the parts of their
 * subjects.
 */
#pragma once

#include "paddock/agents/hooks.h"
#include "paddock/jobs/jobs.h"
#include "paddock/packages/installer.h"
#include "paddock/sandbox/sandbox.h"
#include "paddock/sharing/sharing.h"

/* All is borrowed. */
struct gate_needs {
	struct checkpointer *checkpointer;
	struct secrecy *secrecy;
	struct sharing *sharing;
	struct network *network;
	struct host_requests *host;
	struct agent_session *agent;
	struct hooks *hooks;
	struct jobs *jobs;
	struct installer *installer;
};

struct gate;

extern const struct part_type gate_part;

/* Sets `*filter`, for the caller to own, if a command of this plan must load one. */
int gate_compile_filter(const struct plan *plan, const struct layout *layout, int *filter,
			struct error *err);

/* For a sandbox whose command is about to exec. It takes the sandbox's gate socket. */
struct gate *gate_open(const struct part_context *with, struct gate_needs needs,
		       struct sandbox *sandbox, const struct interior *interior);

/* Takes the sandbox's listener, and sees to that exec. Held or denied, the run still exists. If it
 * `holds` the exec, that waits for gate_release_command(). */
int gate_await_exec(struct gate *gate, struct sandbox *sandbox, bool holds, struct error *err);
void gate_release_command(struct gate *gate);

/* Does that once every part has started. */
void gate_release_soon(struct gate *gate);

/* Starts a steward, or the browser's server, in the live run, under a filter of its own. */
int gate_start_steward(struct gate *gate, const struct strv *argv, const int stdio[3],
		       struct error *err);
