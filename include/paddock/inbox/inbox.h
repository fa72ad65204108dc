/*
 * The one path of a run's requests: numbered, put to the policy, journalled, held for a person, and
 * denied when nobody answers in time.
 */
#pragma once

#include "paddock/inbox/tally.h"
#include "paddock/policy/judge.h"
#include "paddock/store/state.h"
#include "paddock/wire/chore.h"

#define INBOX_ASKS_NOBODY "this run asks nobody (--no-ask)"
#define INBOX_WITHDRAWN "withdrawn: whoever asked has ended"
#define INBOX_TOO_MANY "the run has too many requests open"

/* Of each kind, so that a flood of one leaves room for the others. */
#define INBOX_WAITING_MAX 16

/* How the inbox reaches whoever submitted a ticket. An owner has one of the first two. */
struct ticket_handlers {
	/*
	 * The answer is yes. The owner follows with inbox_allow() or inbox_deny(), in its time, and
	 * syncs the journal itself. Such tickets are never merged.
	 */
	void (*approved)(void *owner);

	/* The yes is safely in the journal. The ticket has left the inbox, and may be freed. */
	void (*allowed)(void *owner);

	/* The ticket has left the inbox, and may be freed. */
	void (*denied)(void *owner, const char *reason);

	/* A person wants it to end: in order, or at once. Only tickets without this are merged. */
	void (*stop)(void *owner, bool force);
};

enum ticket_stage { TICKET_NEW, TICKET_WAITING, TICKET_APPROVED, TICKET_SYNCING, TICKET_ALLOWED };

/* An open request. It lives inside its owner, which sets the first three. */
struct ticket {
	struct request request;
	const struct ticket_handlers *handlers;
	void *owner;

	struct subject subject;
	enum ticket_stage stage;
	enum decider by;
	int64_t deadline_ms; /* on the clock that counts sleep */
	bool is_listed;
	bool is_merged; /* it shares the id, and the fate, of an earlier one that is just like it */
	struct ticket *next;
};

struct inbox_handlers {
	void (*opened)(void *context, const struct request *request);

	/* A pending request was allowed, or, with a `refusal`, denied. */
	void (*settled)(void *context, const struct request *request, const char *refusal);

	/* Not urgent if only the journal, or the count of blocked calls, has. */
	void (*changed)(void *context, bool urgent);
};

/* Whoever opens it sets all down to `context`. */
struct inbox {
	struct loop *loop;
	struct run *run; /* whose counts of pending and blocked calls it keeps */
	struct journal *journal;
	const struct state *state;
	const struct inbox_handlers *handlers;
	void *context;

	struct rulebook rules;
	struct ticket *tickets; /* oldest first */
	int64_t serial;
	struct timer look;
	struct chore sync;
	struct tally tally;
	bool is_held;
	bool can_judge_http;	/* the run trusts an authority of its own */
	struct strv own_grants; /* the ids of those that were made on its requests */
};

int inbox_open(struct inbox *inbox, struct error *err);

/* Writes what was only counted, and revokes the grants that were for this run. */
void inbox_finish(struct inbox *inbox);
void inbox_close(struct inbox *inbox);

/* While it is held, nothing that waits goes on: a yes or a grant takes effect afterwards. */
void inbox_hold(struct inbox *inbox, bool held);

/* Journals a request as denied, without asking anybody. */
void inbox_refuse(struct inbox *inbox, struct request *request, enum decider by,
		  const char *reason);

/* Journals a request as allowed, likewise. If that fails, it must not be acted on. */
int inbox_permit(struct inbox *inbox, struct request *request, enum decider by, const char *reason,
		 struct error *err);

/* What submitting it would come to, as things stand. */
enum action inbox_foresee(const struct inbox *inbox, const struct request *request);

/* Whether nothing but the default would have it asked about, even in a run that asks nobody. */
bool inbox_would_ask(const struct inbox *inbox, const struct request *request);

/* Whether a rule denies it that no other can lift. */
bool inbox_forbids(const struct inbox *inbox, const struct request *request);

/* Whether a rule or a grant on HTTP names the place, so that its requests are judged one by one. */
bool inbox_judges_http(const struct inbox *inbox, const char *host, int port);

/* Has the policy decide, or holds it for a person. May call its owner before returning. */
void inbox_submit(struct inbox *inbox, struct ticket *ticket);

/* Denies one that was foreseen to be, for the reason that submitting it would give. */
void inbox_turn_down(struct inbox *inbox, struct ticket *ticket);

/* Whether clients are told of a ticket in the list. */
static inline bool ticket_is_shown(const struct ticket *ticket)
{
	return !ticket->is_merged && ticket->stage != TICKET_SYNCING;
}

/* The open request with this id, if it is in `state`. */
struct ticket *inbox_find(struct inbox *inbox, const char *id, enum request_state state,
			  struct error *err);

/* A person's yes, which counts once. A failure leaves the request as it was. */
int inbox_approve(struct inbox *inbox, struct ticket *ticket, const struct approval *approval,
		  struct error *err);

/* Journals the yes and marks the request as running. If that fails, it has been denied. */
int inbox_allow(struct inbox *inbox, struct ticket *ticket);

/* Denies it, and all that were merged with it. */
void inbox_deny(struct inbox *inbox, struct ticket *ticket, enum decider by, const char *reason);

/* Denies only this one, whose asker has gone. */
void inbox_withdraw(struct inbox *inbox, struct ticket *ticket);

/* Withdraws each pending ticket that has these handlers. */
void inbox_withdraw_all(struct inbox *inbox, const struct ticket_handlers *handlers);

/* Lists again, as running, one that has been allowed and has left. */
void inbox_list_running(struct inbox *inbox, struct ticket *ticket);

/* Takes out a running request that has ended. */
void inbox_remove(struct inbox *inbox, struct ticket *ticket);

void ticket_free(struct ticket *ticket);
