#include "paddock/inbox/inbox.h"

#include "paddock/base/clock.h"
#include "paddock/base/units.h"
#include "paddock/wire/message.h"

#include <inttypes.h>
#include <stdio.h>

static void update(struct inbox *inbox)
{
	/* The loop's clock stands still while the machine sleeps, so look at least every second. */
	int64_t wait_ms = SECOND_MS;
	int64_t pending = 0;

	for (const struct ticket *ticket = inbox->tickets; ticket; ticket = ticket->next) {
		if (ticket->request.state != REQUEST_PENDING)
			continue;
		pending++;
		wait_ms = MIN(wait_ms, ticket->deadline_ms - clock_boot_ms());
	}
	if (pending > 0)
		timer_start(&inbox->expiry, wait_ms);
	else
		timer_stop(&inbox->expiry);
	inbox->run->status.pending = pending;
}

static void expire(void *context)
{
	struct inbox *inbox = context;
	char patience[UNIT_TEXT_SIZE];
	scoped_free char *reason =
		xasprintf("nobody answered within %s",
			  duration_format(inbox->run->plan.ask_timeout_ms, patience));

	for (struct ticket *ticket = inbox->tickets, *next; ticket; ticket = next) {
		next = ticket->next;
		if (ticket->request.state == REQUEST_PENDING &&
		    ticket->deadline_ms <= clock_boot_ms())
			inbox_deny(inbox, ticket, BY_TIMEOUT, reason);
	}
	update(inbox);
}

void inbox_open(struct inbox *inbox, struct loop *loop, struct run *run, struct journal *journal,
		const struct inbox_handlers *handlers, void *context)
{
	*inbox = (struct inbox){ run, journal, handlers, .context = context };
	timer_init(&inbox->expiry, loop, expire, inbox);
}

static void number(struct inbox *inbox, struct request *request)
{
	snprintf(request->id, sizeof(request->id), "%s-%" PRId64, run_short_id(inbox->run->id),
		 ++inbox->serial);
	str_copy(request->run, sizeof(request->run), inbox->run->id);
	request->asked_ms = clock_wall_ms();
}

static void note_denial(struct inbox *inbox, const struct request *request, enum decider by,
			const char *reason)
{
	journal_note(inbox->journal, event_decision(request, false, by, reason));
	inbox->run->status.blocked++;
}

void inbox_refuse(struct inbox *inbox, struct request *request, enum decider by, const char *reason)
{
	number(inbox, request);
	note_denial(inbox, request, by, reason);
	inbox->handlers->changed(inbox->context, false);
}

int inbox_permit(struct inbox *inbox, struct request *request, const char *reason,
		 struct error *err)
{
	number(inbox, request);

	int result = journal_append(inbox->journal,
				    event_decision(request, true, BY_DEFAULT, reason), err);
	inbox->handlers->changed(inbox->context, false);
	return result;
}

static bool fits_in_a_message(const struct request *request)
{
	scoped_json json_object *whole = request_to_json(request);
	size_t size;

	json_exact(whole, &size);
	return size < WIRE_MAX_BYTES - 4 * KIB;
}

void inbox_submit(struct inbox *inbox, struct ticket *ticket)
{
	const struct plan *plan = &inbox->run->plan;
	struct request *request = &ticket->request;
	struct ticket **end = &inbox->tickets;

	if (plan->no_ask || !fits_in_a_message(request)) {
		const char *reason = plan->no_ask ? INBOX_ASKS_NOBODY :
						    "the request is too long to show to anybody";

		inbox_refuse(inbox, request, plan->no_ask ? BY_DEFAULT : BY_SANDBOX, reason);
		ticket->handlers->denied(ticket->owner, reason);
		return;
	}
	number(inbox, request);
	request->state = REQUEST_PENDING;
	request->expires_ms = request->asked_ms + plan->ask_timeout_ms;
	ticket->deadline_ms = clock_boot_ms() + plan->ask_timeout_ms;
	journal_note(inbox->journal, event_request(request));
	while (*end)
		end = &(*end)->next;
	*end = ticket;
	update(inbox);
	inbox->handlers->opened(inbox->context, request);
	inbox->handlers->changed(inbox->context, true);
}

struct ticket *inbox_find(struct inbox *inbox, const char *id, enum request_state state,
			  struct error *err)
{
	expire(inbox);

	struct ticket *ticket = inbox->tickets;
	while (ticket && !str_eq(ticket->request.id, id))
		ticket = ticket->next;
	if (ticket && ticket->request.state == state)
		return ticket;
	if (ticket && state == REQUEST_PENDING)
		error_set(err, "request %s was approved already, and is running", id);
	else if (ticket)
		error_set(
			err,
			"request %s is not running, it still waits; approve it, or deny it instead",
			id);
	else if (request_id_is_valid(id) && strtoll(strchr(id, '-') + 1, NULL, 10) <= inbox->serial)
		error_set(err, "request %s is over: it was answered, withdrawn or has expired", id);
	else
		error_set(err, "there is no request %s; \"paddock requests\" lists them", id);
	return NULL;
}

int inbox_approve(struct ticket *ticket, struct error *err)
{
	if (ticket->is_approved)
		return error_set(err, "request %s was approved already", ticket->request.id);
	ticket->is_approved = true;
	ticket->handlers->approved(ticket->owner);
	return 0;
}

int inbox_allow(struct inbox *inbox, struct ticket *ticket)
{
	struct request *request = &ticket->request;
	struct error err;

	if (journal_append(inbox->journal, event_decision(request, true, BY_HUMAN, NULL), &err) <
	    0) {
		inbox_deny(inbox, ticket, BY_SANDBOX, err.text);
		return -1;
	}
	request->state = REQUEST_RUNNING;
	request->started_ms = clock_wall_ms();
	update(inbox);
	inbox->handlers->changed(inbox->context, true);
	inbox->handlers->settled(inbox->context, request, NULL);
	return 0;
}

void inbox_deny(struct inbox *inbox, struct ticket *ticket, enum decider by, const char *reason)
{
	note_denial(inbox, &ticket->request, by, reason);
	inbox_remove(inbox, ticket);
	inbox->handlers->settled(inbox->context, &ticket->request, reason);
	ticket->handlers->denied(ticket->owner, reason);
}

void inbox_remove(struct inbox *inbox, struct ticket *ticket)
{
	struct ticket **link = &inbox->tickets;

	while (*link != ticket)
		link = &(*link)->next;
	*link = ticket->next;
	update(inbox);
	inbox->handlers->changed(inbox->context, true);
}
