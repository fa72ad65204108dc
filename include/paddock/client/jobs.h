/* Jobs in a live run: their orders, and their results as users' programs get them. */
#pragma once

#include "paddock/base/signals.h"
#include "paddock/client/stdio.h"
#include "paddock/model/job.h"
#include "paddock/wire/remote.h"

/* A run as something to give jobs to: any live one, or a sandbox that stays and goes by a key. */
struct box {
	/* Its owner sets these two. */
	struct client *client;
	void (*notice)(void *context, const char *text); /* gets no context */

	char *key; /* NULL if it was reached otherwise, and so is never rebuilt */
	struct launch_options *options; /* of its opener; NULL if it was only found */
	struct run run;
	bool is_unchecked; /* the policy has yet to be compared with its key's record */
	bool was_used, is_new, is_rebuilt, has_old_policy;
};

#define scoped_box SCOPED(box_free)

/* Names the key, and takes the options of a plan that has nothing else. Nothing is created. */
int box_name(struct box *box, const char *key, const struct plan *options, struct error *err);

/* Adds "rebuilt", once, and "policyChanged" to a result, where they hold. */
void box_add_news(struct box *box, json_object *result);

/* Waits for a lock that is the open box's alone. Returns it, for the caller to close; or -1. */
int box_lock(const struct box *box, struct error *err);

void box_free(struct box *box);

/* An order that has only its kind. The caller owns it, as it does each result below. */
json_object *job_order(enum job_kind kind) ALLOCATES;

/* Adds NAME=VALUE; or NAME, which passes on this process's own. */
int job_add_variable(json_object *order, const char *written, struct error *err);

/* The result of a command whose output was captured. */
json_object *command_result(const struct remote *remote) ALLOCATES;

/* The result of a piece of code, also if it never reached an interpreter. */
json_object *code_result(const struct remote *remote) ALLOCATES;

/* What a job on files has found; or NULL, with why it has failed. */
json_object *files_result(const struct remote *remote, struct error *err);

/* Inside a run: a socket, the caller's, on which to send its keeper one request. */
int gate_connect(struct error *err);

/* Inside a run: where it has a path that mounts put below INSIDE_ROOT. The caller owns the result.
 */
char *inside_locate(const char *planned) ALLOCATES;

/*
 * One job, for a command that has nothing else to do meanwhile. Its owner sets all down to `asked`,
 * and afterwards takes what it wants from `remote`.
 */
struct job_session {
	int input;	/* borrowed: a file to send, STDIN_FILENO, or -1 */
	int outputs[2]; /* borrowed; -1 to capture */
	size_t most;	/* of each capture; 0 for the usual */
	void (*asked)(void *context, const struct request *request); /* gets no context */

	struct box *box;
	struct loop loop;
	struct signals signals;
	struct remote remote;
	struct input typed;
	struct pump sent;
	int signal; /* the last that this process was sent */
};

#define JOB_CAPTURED .input = -1, .outputs = { -1, -1 }
#define scoped_job_session SCOPED(job_session_close)

/* Takes over `order`. Waits for the job. On success the remote has an outcome. */
int job_session_run(struct job_session *session, struct box *box, json_object *order,
		    struct error *err);

/* The same for an order that has been sent on `socket`, which it takes over. Signals stay ours. */
int job_session_follow(struct job_session *session, int socket, struct error *err);
void job_session_close(struct job_session *session);
