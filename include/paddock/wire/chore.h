/*
 * Work that may block, or that changes the process that does it, given to a short-lived copy of
 * this one. All zeros is a chore that is not running.
 */
#pragma once

#include "paddock/base/spawn.h"
#include "paddock/wire/peer.h"

#include <sys/types.h>

/* Runs in the copy. It may add fields and descriptors to `result`. */
typedef int chore_work_fn(const void *subject, struct message *result, struct error *err);

/* `result` is NULL if the work failed. The chore is over, and its owner may be freed. */
typedef void chore_done_fn(void *context, struct message *result, const struct error *err);

struct chore_order {
	chore_work_fn *work;
	const void *subject;
	int needs[5]; /* the descriptors that stay open in the copy */
};

struct chore {
	struct peer peer;
	int process;
	pid_t pid;
	chore_done_fn *done;
	void *context;
};

/* Whoever starts chores reaps them. */
int chore_start(struct chore *chore, struct loop *loop, struct chore_order order,
		chore_done_fn *done, void *context, struct error *err);

/* The same for a copy that needs more descriptors than its order has room for. */
int chore_start_keeping(struct chore *chore, struct loop *loop, struct chore_order order,
			struct fd_list more, chore_done_fn *done, void *context, struct error *err);

/* Kills it, if it is running. */
void chore_cancel(struct chore *chore);

static inline bool chore_is_running(const struct chore *chore)
{
	return peer_is_open(&chore->peer);
}

/* One that is waited for, outside any loop. All zeros is one that is not running. */
struct awaited_chore {
	bool is_running;
	int socket, process;
	pid_t pid;
};

int chore_begin(struct awaited_chore *chore, struct chore_order order, struct error *err);

/* With no `patience_ms`, for as long as it takes. */
int chore_await(struct awaited_chore *chore, int patience_ms, struct message *result,
		struct error *err);

/* Kills it, if it has not been waited for. */
void chore_abandon(struct awaited_chore *chore);

/* Fills `result`, which the caller is handed even if it then fails. */
typedef int apart_fn(const void *subject, json_object *result, struct error *err);

/*
 * Has a chore do that, and waits. `needs` are as in struct chore_order. Sets `*result`, for the
 * caller to own, whatever the outcome.
 */
int chore_do(apart_fn *work, const void *subject, struct fd_list needs, json_object **result,
	     struct error *err);

/* For the work: adds an object, perhaps too large for a message, to `result`. Takes it over. */
int chore_attach(struct message *result, json_object *object, struct error *err);

/* That object, for the caller to own. */
json_object *chore_attachment(const struct message *result, struct error *err);
