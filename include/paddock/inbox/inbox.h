/*
 * The one path of a run's requests: numbered, journalled, held for a person, and denied when
 * nobody answers in time.
 */
#pragma once

#include "paddock/base/loop.h"
#include "paddock/model/event.h"
#include "paddock/store/journal.h"

#define INBOX_ASKS_NOBODY "this run asks nobody (--no-ask)"
#define INBOX_WITHDRAWN "withdrawn: whoever asked has ended"

/* How the inbox reaches whoever submitted a ticket. */
struct ticket_handlers {
	/* A person said yes. The owner follows with inbox_allow() or inbox_deny(), in its time. */
	void (*approved)(void *owner);

	/* The ticket has left the inbox, and may be freed. */
	void (*denied)(void *owner, const char *reason);

	/* A person wants what was allowed to end: in order, or at once. May be NULL. */
	void (*stop)(void *owner, bool force);
};

/* An open request. It lives inside its owner, which also frees `request`. */
struct ticket {
	struct request request;
	const struct ticket_handlers *handlers;
	void *owner;
	int64_t deadline_ms; /* on the clock that counts sleep */
	bool is_approved;
	struct ticket *next;
};

struct inbox_handlers {
	void (*opened)(void *context, const struct request *request);

	/* A pending request was allowed, or, with a `refusal`, denied. */
	void (*settled)(void *context, const struct request *request, const char *refusal);

	/* Not urgent if only the count of blocked calls has. */
	void (*changed)(void *context, bool urgent);
};

struct inbox {
	struct run *run; /* whose counts of pending and blocked calls it keeps */
	struct journal *journal;
	const struct inbox_handlers *handlers;
	void *context;
	struct ticket *tickets; /* oldest first */
	int64_t serial;
	struct timer expiry;
};

void inbox_open(struct inbox *inbox, struct loop *loop, struct run *run, struct journal *journal,
		const struct inbox_handlers *handlers, void *context);

/* Journals a request as denied, without asking anybody. */
void inbox_refuse(struct inbox *inbox, struct request *request, enum decider by,
		  const char *reason);

/* Journals a request as allowed by default. If that fails, it must not be acted on. */
int inbox_permit(struct inbox *inbox, struct request *request, const char *reason,
		 struct error *err);

/* Holds a request for a person. May deny it, and so call its owner, before returning. */
void inbox_submit(struct inbox *inbox, struct ticket *ticket);

/* The open request with this id, if it is in `state`. */
struct ticket *inbox_find(struct inbox *inbox, const char *id, enum request_state state,
			  struct error *err);

/* A person's yes. It counts once. */
int inbox_approve(struct ticket *ticket, struct error *err);

/* Journals the yes and marks the request as running. If that fails, it has been denied. */
int inbox_allow(struct inbox *inbox, struct ticket *ticket);
void inbox_deny(struct inbox *inbox, struct ticket *ticket, enum decider by, const char *reason);

/* Takes out a running request that has ended. */
void inbox_remove(struct inbox *inbox, struct ticket *ticket);
