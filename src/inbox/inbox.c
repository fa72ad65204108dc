#include "paddock/inbox/inbox.h"

#include <inttypes.h>
#include <stdio.h>

#include "paddock/base/clock.h"
#include "paddock/base/list.h"
#include "paddock/base/units.h"
#include "paddock/inbox/granted.h"
#include "paddock/store/folder.h"
#include "paddock/store/grants.h"

#define MERGED_MAX 256
#define SECRETS_NAMED_MAX 10

/* The first ticket in that stage with that id, or with any if it is NULL. */
static struct ticket *find_ticket(const struct inbox *inbox, const char *id,
				  enum ticket_stage stage)
{
	list_each(ticket, inbox->tickets)
		if (ticket->stage == stage && (!id || str_eq(ticket->request.id, id)))
			return ticket;
	return NULL;
}

static void count_pending(struct inbox *inbox)
{
	/* The loop's clock stands still while the machine sleeps, so look at least every second. */
	int64_t wait_ms = SECOND_MS;
	int64_t pending = 0;

	list_each(ticket, inbox->tickets) {
		if (ticket->request.state != REQUEST_PENDING || !ticket_is_shown(ticket))
			continue;
		pending++;
		wait_ms = MIN(wait_ms, ticket->deadline_ms - clock_boot_ms());
		ticket->request.askers = 0;
		list_each(other, ticket)
			ticket->request.askers += str_eq(other->request.id, ticket->request.id);
	}
	if (pending > 0)
		timer_hasten(&inbox->look, wait_ms);
	else
		timer_stop(&inbox->look);
	inbox->run->status.pending = pending;
}

static void list_ticket(struct inbox *inbox, struct ticket *ticket)
{
	list_append(&inbox->tickets, ticket);
	ticket->is_listed = true;
	count_pending(inbox);
	if (!ticket->is_merged)
		inbox->handlers->opened(inbox->context, &ticket->request);
	inbox->handlers->changed(inbox->context, !ticket->is_merged);
}

void inbox_remove(struct inbox *inbox, struct ticket *ticket)
{
	if (!ticket->is_listed)
		return;
	list_remove(&inbox->tickets, ticket);
	ticket->is_listed = false;

	struct ticket *successor = ticket->is_merged ?
					   NULL :
					   find_ticket(inbox, ticket->request.id, TICKET_WAITING);
	if (successor)
		successor->is_merged = false;
	count_pending(inbox);
	inbox->handlers->changed(inbox->context, !successor && !ticket->is_merged);
}

static bool same_field(const struct ticket *one, const struct ticket *other, const char *key)
{
	return str_eq(json_get_string(one->request.input, key, ""),
		      json_get_string(other->request.input, key, ""));
}

/* The waiting ticket that asks for just the same, or NULL. */
static struct ticket *find_twin(const struct inbox *inbox, const struct ticket *ticket)
{
	if (ticket->handlers->approved || ticket->handlers->stop)
		return NULL;
	list_each(other, inbox->tickets)
		if (other->stage == TICKET_WAITING && !other->is_merged && !other->handlers->stop &&
		    subject_equals(&other->subject, &ticket->subject) &&
		    !(ticket->request.kind == KIND_HTTP &&
		      json_get_int(ticket->request.input, "size", 0)) &&
		    (ticket->request.kind == KIND_TOOL || ticket->request.kind == KIND_HTTP ?
			     json_object_equal(other->request.input, ticket->request.input) :
			     same_field(other, ticket, "cwd")))
			return other;
	return NULL;
}

static bool has_room(const struct inbox *inbox, const struct ticket *ticket,
		     const struct ticket *twin)
{
	size_t count = 0;

	list_each(other, inbox->tickets)
		count += twin ? str_eq(other->request.id, twin->request.id) :
				other->request.kind == ticket->request.kind && !other->is_merged &&
					 !(other->request.kind == KIND_TOOL &&
					   other->stage == TICKET_ALLOWED);
	return count < (twin ? MERGED_MAX : INBOX_WAITING_MAX);
}

void ticket_free(struct ticket *ticket)
{
	request_free(&ticket->request);
	subject_free(&ticket->subject);
}

static void give_id(struct inbox *inbox, struct request *request)
{
	if (*request->id)
		return;
	snprintf(request->id, sizeof(request->id), "%s-%" PRId64, run_short_id(inbox->run->id),
		 ++inbox->serial);
	str_copy(request->run, sizeof(request->run), inbox->run->id);
	request->asked_ms = clock_wall_ms();
}

/* Readies a request for the line of its decision. */
static void prepare_line(struct inbox *inbox, struct request *request)
{
	give_id(inbox, request);
	if (request_kinds[request->kind]->abridge)
		request_kinds[request->kind]->abridge(request->input);
}

void inbox_refuse(struct inbox *inbox, struct request *request, enum decider by, const char *reason)
{
	prepare_line(inbox, request);
	journal_note(inbox->journal, event_decision(request, false, by, reason));
	inbox->run->status.blocked += !request->is_side_traffic;
	inbox->handlers->changed(inbox->context, false);
}

int inbox_permit(struct inbox *inbox, struct request *request, enum decider by, const char *reason,
		 struct error *err)
{
	prepare_line(inbox, request);

	int result = tally_decision(&inbox->tally, request, by, reason, err);
	if (inbox->journal->is_short)
		inbox->handlers->changed(inbox->context, false);
	return result;
}

static void deny_one(struct inbox *inbox, struct ticket *ticket, enum decider by,
		     const char *reason)
{
	inbox_refuse(inbox, &ticket->request, by, reason);
	inbox_remove(inbox, ticket);
	ticket->handlers->denied(ticket->owner, reason);
}

void inbox_deny(struct inbox *inbox, struct ticket *ticket, enum decider by, const char *reason)
{
	char id[REQUEST_ID_SIZE];

	give_id(inbox, &ticket->request);
	str_copy(id, sizeof(id), ticket->request.id);
	inbox->handlers->settled(inbox->context, &ticket->request, reason);
	do
		deny_one(inbox, ticket, by, reason);
	while ((ticket = find_ticket(inbox, id, TICKET_WAITING)));
}

void inbox_withdraw(struct inbox *inbox, struct ticket *ticket)
{
	if (ticket->stage == TICKET_SYNCING) {
		inbox_remove(inbox, ticket);
		ticket->handlers->denied(ticket->owner, INBOX_WITHDRAWN);
	} else if (ticket->is_merged || ticket->request.askers > 1) {
		/* The others keep the id. */
		inbox_remove(inbox, ticket);
		ticket->request.id[0] = '\0';
		deny_one(inbox, ticket, BY_SANDBOX, INBOX_WITHDRAWN);
	} else {
		inbox_deny(inbox, ticket, BY_SANDBOX, INBOX_WITHDRAWN);
	}
}

void inbox_withdraw_all(struct inbox *inbox, const struct ticket_handlers *handlers)
{
	list_each_safe(ticket, inbox->tickets)
		if (ticket->handlers == handlers && ticket->request.state == REQUEST_PENDING)
			inbox_withdraw(inbox, ticket);
}

int inbox_allow(struct inbox *inbox, struct ticket *ticket)
{
	struct request *request = &ticket->request;
	struct error err;

	if (inbox_permit(inbox, request, ticket->by, NULL, &err) < 0) {
		inbox_deny(inbox, ticket, BY_SANDBOX, err.text);
		return -1;
	}
	ticket->stage = TICKET_ALLOWED;
	request->state = REQUEST_RUNNING;
	request->started_ms = clock_wall_ms();
	if (!ticket->is_listed) {
		list_ticket(inbox, ticket);
		return 0;
	}
	count_pending(inbox);
	inbox->handlers->changed(inbox->context, true);
	inbox->handlers->settled(inbox->context, request, NULL);
	return 0;
}

void inbox_list_running(struct inbox *inbox, struct ticket *ticket)
{
	/* Those that were merged run apart. */
	if (ticket->is_merged)
		ticket->request.id[0] = '\0';
	give_id(inbox, &ticket->request);
	ticket->is_merged = false;
	ticket->next = NULL;
	ticket->request.state = REQUEST_RUNNING;
	ticket->request.started_ms = clock_wall_ms();
	list_ticket(inbox, ticket);
}

static void release(struct inbox *inbox, struct ticket *ticket)
{
	ticket->stage = TICKET_ALLOWED;
	inbox_remove(inbox, ticket);
	ticket->handlers->allowed(ticket->owner);
}

static int sync_journal(const void *subject, struct message *result, struct error *err)
{
	const struct inbox *inbox = subject;

	(void)result;
	return folder_sync(inbox->state, inbox->run->id, inbox->journal->fd, err);
}

static void on_synced(void *context, struct message *result, const struct error *err)
{
	struct inbox *inbox = context;

	for (struct ticket *ticket;
	     !inbox->is_held && (ticket = find_ticket(inbox, NULL, TICKET_SYNCING));)
		if (result)
			release(inbox, ticket);
		else
			deny_one(inbox, ticket, BY_SANDBOX, err->text);
}

/* A sync that is under way may have missed the latest line, so it starts again. */
static void start_sync(struct inbox *inbox)
{
	struct chore_order order = { sync_journal, inbox,
				     .needs = { inbox->journal->fd, inbox->state->runs } };
	struct error err;

	chore_cancel(&inbox->sync);
	if (chore_start(&inbox->sync, inbox->loop, order, on_synced, inbox, &err) < 0)
		on_synced(inbox, NULL, &err);
}

void inbox_hold(struct inbox *inbox, bool held)
{
	bool resumes = inbox->is_held && !held;

	inbox->is_held = held;
	if (resumes && find_ticket(inbox, NULL, TICKET_SYNCING))
		start_sync(inbox);
}

/* For the ticket, and all that were merged with it. */
static void say_yes(struct inbox *inbox, struct ticket *ticket, enum decider by)
{
	scoped_request struct request settled = { 0 };
	struct error err;

	give_id(inbox, &ticket->request);
	ticket->by = by;
	if (ticket->handlers->approved) {
		ticket->stage = TICKET_APPROVED;
		ticket->handlers->approved(ticket->owner);
		return;
	}
	str_copy(settled.id, sizeof(settled.id), ticket->request.id);
	str_replace(&settled.rule, ticket->request.rule);
	do {
		ticket->by = by;
		str_replace(&ticket->request.rule, settled.rule);
		if (inbox_permit(inbox, &ticket->request, by, NULL, &err) < 0) {
			inbox_deny(inbox, ticket, BY_SANDBOX, err.text);
			break;
		}
		if (by == BY_HUMAN)
			ticket->stage = TICKET_SYNCING;
		else
			release(inbox, ticket);
	} while ((ticket = find_ticket(inbox, settled.id, TICKET_WAITING)));
	if (by != BY_HUMAN)
		return;
	count_pending(inbox);
	inbox->handlers->changed(inbox->context, true);
	inbox->handlers->settled(inbox->context, &settled, NULL);
	start_sync(inbox);
}

static int check_grant(const struct inbox *inbox, const struct ticket *ticket,
		       const struct approval *approval, const char *pattern, struct error *err)
{
	const struct request *request = &ticket->request;
	scoped_rulebook struct rulebook trial = { 0 };
	bool takes_grants = kind_takes_grants(request->kind);

	if (ticket->subject.is_flagged || !takes_grants)
		return error_set(err, "no grant can answer request %s, as %s; approve it once",
				 request->id,
				 takes_grants ? "it is flagged" : "each of its kind needs a look");
	if (!pattern)
		return error_set(err, "request %s offers no pattern; give one, or approve it once",
				 request->id);
	if (approval->scope == SCOPE_ALWAYS && !approval->is_everywhere &&
	    !inbox->run->plan.workspace)
		return error_set(err, "the run has no workspace to keep a grant for; grant it for "
				      "the run, or everywhere");
	if (rulebook_allow(&trial, request_grant_kind(request, pattern), pattern, "", err) < 0)
		return -1;
	if (trial.rules->on == request->kind ?
		    !judge_pattern(&trial, &ticket->subject) :
		    !rulebook_find_http(&trial, ticket->subject.name, ticket->subject.port))
		return error_set(err, "the pattern \"%s\" does not match request %s", pattern,
				 request->id);
	return 0;
}

static int make_grant(struct inbox *inbox, const struct ticket *ticket,
		      const struct approval *approval, struct error *err)
{
	const char *pattern = approval->pattern ? approval->pattern : ticket->request.pattern;
	struct grant grant = { .on = request_grant_kind(&ticket->request, pattern),
			       .match = (char *)pattern };

	if (check_grant(inbox, ticket, approval, pattern, err) < 0)
		return -1;
	if (approval->scope == SCOPE_RUN)
		grant.run = inbox->run->id;
	else if (!approval->is_everywhere)
		grant.workspace = inbox->run->plan.workspace;
	grant_stamp(&grant);
	if (journal_append(inbox->journal, event_grant(&ticket->request, grant_to_json(&grant)),
			   err) < 0)
		return -1;
	strv_push(&inbox->own_grants, grant.id);
	return grant_save(inbox->state, &grant, err);
}

static void cite(struct request *request, const struct ruling *ruling)
{
	free(request->rule);
	request->rule = ruling_cite(ruling);
}

static struct grantee grantee_of(const struct inbox *inbox)
{
	bool is_wary = !inbox->run->has_way_out && inbox->run->readable_secrets.count > 0;

	return (struct grantee){ inbox->state, inbox->run->id, inbox->run->plan.workspace,
				 is_wary ? &inbox->own_grants : NULL };
}

static void expire(struct inbox *inbox)
{
	char patience[UNIT_TEXT_SIZE];
	scoped_free char *reason =
		xasprintf("nobody answered within %s",
			  duration_format(inbox->run->plan.ask_timeout_ms, patience));

	for (struct ticket *ticket = inbox->tickets; ticket;) {
		if (ticket->request.state != REQUEST_PENDING || !ticket_is_shown(ticket) ||
		    ticket->deadline_ms > clock_boot_ms()) {
			ticket = ticket->next;
			continue;
		}
		inbox_deny(inbox, ticket, BY_TIMEOUT, reason);
		ticket = inbox->tickets;
	}
}

/* A grant that is made here or in another run also answers what is waiting already. */
static void look(void *context)
{
	struct inbox *inbox = context;
	scoped_rulebook struct rulebook grants = { 0 };
	struct grantee grantee = grantee_of(inbox);

	expire(inbox);
	granted_load(&grantee, &grants);
	for (struct ticket *ticket = inbox->tickets; ticket && !inbox->is_held;) {
		const struct rule *grant = ticket->stage == TICKET_WAITING && !ticket->is_merged ?
						   judge_grants(&inbox->rules, &grants,
								&ticket->subject) :
						   NULL;

		if (!grant) {
			ticket = ticket->next;
			continue;
		}
		cite(&ticket->request, &(struct ruling){ .rule = grant });
		say_yes(inbox, ticket, BY_GRANT);
		ticket = inbox->tickets;
	}
	count_pending(inbox);
}

int inbox_open(struct inbox *inbox, struct error *err)
{
	timer_init(&inbox->look, inbox->loop, look, inbox);
	tally_open(&inbox->tally, inbox->loop, inbox->journal, inbox->run->limits.journal,
		   inbox->run->status.folded);
	return rulebook_from_json(&inbox->rules, inbox->run->plan.policy, err);
}

void inbox_finish(struct inbox *inbox)
{
	tally_flush(&inbox->tally);
	if (inbox->own_grants.count > 0)
		grants_revoke_run(inbox->state, inbox->run->id);
}

void inbox_close(struct inbox *inbox)
{
	chore_cancel(&inbox->sync);
	rulebook_free(&inbox->rules);
	strv_free(&inbox->own_grants);
}

/* The ruling may borrow from `grants`. */
static struct ruling consult(const struct inbox *inbox, const struct request *request,
			     struct subject *subject, struct rulebook *grants)
{
	struct grantee grantee = grantee_of(inbox);

	subject_read(subject, request->kind, request->tool_name, request->input);
	subject->is_flagged = request->flags.count > 0;
	subject->only_looks &= plan_is_sandboxed(&inbox->run->plan);
	if (request->resolved)
		str_replace(&subject->resolved, request->resolved);
	return judge_with_grants(&inbox->rules, &grantee, subject, grants);
}

enum action inbox_foresee(const struct inbox *inbox, const struct request *request)
{
	scoped_subject struct subject subject = { 0 };
	scoped_rulebook struct rulebook grants = { 0 };
	enum action action = consult(inbox, request, &subject, &grants).action;

	return action == ACTION_ASK && inbox->run->plan.no_ask ? ACTION_DENY : action;
}

bool inbox_would_ask(const struct inbox *inbox, const struct request *request)
{
	scoped_subject struct subject subject = { 0 };
	scoped_rulebook struct rulebook grants = { 0 };
	struct ruling ruling = consult(inbox, request, &subject, &grants);

	return ruling.action == ACTION_ASK && !ruling.rule;
}

bool inbox_forbids(const struct inbox *inbox, const struct request *request)
{
	scoped_subject struct subject subject = { 0 };

	subject_read(&subject, request->kind, request->tool_name, request->input);

	struct ruling ruling = judge(&inbox->rules, &subject);
	return ruling.action == ACTION_DENY && ruling.rule && !ruling.rule->is_fallback;
}

bool inbox_judges_http(const struct inbox *inbox, const char *host, int port)
{
	scoped_rulebook struct rulebook grants = { 0 };
	struct grantee grantee = grantee_of(inbox);

	if (!inbox->can_judge_http)
		return false;
	if (rulebook_find_http(&inbox->rules, host, port))
		return true;
	granted_load(&grantee, &grants);
	return rulebook_find_http(&grants, host, port) != NULL;
}

static bool fits_in_a_message(const struct request *request)
{
	scoped_json json_object *whole = request_to_json(request);
	size_t size;

	json_exact(whole, &size);
	return size < WIRE_MAX_BYTES - 4 * KIB;
}

static void hold(struct inbox *inbox, struct ticket *ticket, const struct ticket *twin)
{
	struct request *request = &ticket->request;

	if (twin) {
		str_copy(request->id, sizeof(request->id), twin->request.id);
		str_copy(request->run, sizeof(request->run), twin->request.run);
		request->asked_ms = twin->request.asked_ms;
	}
	give_id(inbox, request);
	request->expires_ms = request->asked_ms + inbox->run->plan.ask_timeout_ms;
	ticket->deadline_ms = twin ? twin->deadline_ms :
				     clock_boot_ms() + inbox->run->plan.ask_timeout_ms;
	ticket->stage = TICKET_WAITING;
	ticket->is_merged = twin != NULL;
	if (!twin)
		journal_note(inbox->journal, event_request(request));
	list_ticket(inbox, ticket);
}

static void ask(struct inbox *inbox, struct ticket *ticket, const struct ruling *ruling)
{
	struct request *request = &ticket->request;
	const struct ticket *twin = find_twin(inbox, ticket);

	if (request_kinds[request->kind]->can_send)
		strv_extend(&request->has_read,
			    &(struct strv){ inbox->run->readable_secrets.items,
					    MIN(inbox->run->readable_secrets.count,
						(size_t)SECRETS_NAMED_MAX) });
	request->rule_reason = ruling_reason(ruling, &ticket->subject);
	request->pattern = subject_suggest(&ticket->subject, ruling->rule);
	if (request->pattern && redactor_finds(&inbox->run->redactor, request->pattern))
		free(TAKE(request->pattern));
	if (request->pattern && inbox->can_judge_http &&
	    request_kinds[request->kind]->offer_downloads)
		request->downloads =
			request_kinds[request->kind]->offer_downloads(&ticket->subject);
	if (request->kind == KIND_NET && request->pattern &&
	    strv_contains(&inbox->run->agents_servers, request->pattern))
		json_set_bool(request->input, "agentsServer", true);
	if (!fits_in_a_message(request))
		inbox_deny(inbox, ticket, BY_SANDBOX, "the request is too long to show to anybody");
	else if (!has_room(inbox, ticket, twin))
		inbox_deny(inbox, ticket, BY_SANDBOX, INBOX_TOO_MANY);
	else
		hold(inbox, ticket, twin);
}

static void deny(struct inbox *inbox, struct ticket *ticket, const struct ruling *ruling)
{
	scoped_free char *reason = ruling_reason(ruling, &ticket->subject);

	cite(&ticket->request, ruling);
	ticket->request.is_side_traffic =
		ticket->request.is_agents_own &&
		(ticket->request.kind == KIND_NET || ticket->request.kind == KIND_HTTP) &&
		ruling->rule && str_after(ruling->rule->source, PROFILE_SOURCE);
	if (ruling->action == ACTION_DENY)
		inbox_deny(inbox, ticket, ruling->by, reason);
	else
		inbox_deny(inbox, ticket, BY_DEFAULT, INBOX_ASKS_NOBODY);
}

void inbox_turn_down(struct inbox *inbox, struct ticket *ticket)
{
	scoped_rulebook struct rulebook grants = { 0 };
	struct ruling ruling = consult(inbox, &ticket->request, &ticket->subject, &grants);

	deny(inbox, ticket, &ruling);
}

void inbox_submit(struct inbox *inbox, struct ticket *ticket)
{
	scoped_rulebook struct rulebook grants = { 0 };
	struct ruling ruling = consult(inbox, &ticket->request, &ticket->subject, &grants);

	cite(&ticket->request, &ruling);
	if (request_kinds[ticket->request.kind]->mask)
		request_kinds[ticket->request.kind]->mask(ticket->request.input);
	if (ruling.action == ACTION_ALLOW)
		say_yes(inbox, ticket, ruling.by);
	else if (ruling.action == ACTION_ASK && !inbox->run->plan.no_ask)
		ask(inbox, ticket, &ruling);
	else
		deny(inbox, ticket, &ruling);
}

struct ticket *inbox_find(struct inbox *inbox, const char *id, enum request_state state,
			  struct error *err)
{
	expire(inbox);

	struct ticket *ticket = inbox->tickets;
	while (ticket && !(ticket_is_shown(ticket) && str_eq(ticket->request.id, id)))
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

int inbox_approve(struct inbox *inbox, struct ticket *ticket, const struct approval *approval,
		  struct error *err)
{
	static const struct approval for_the_run = { .scope = SCOPE_RUN };

	if (ticket->stage != TICKET_WAITING)
		return error_set(err, "request %s was approved already", ticket->request.id);
	if (approval->scope == SCOPE_ONCE && request_is_for_agents_server(&ticket->request))
		approval = &for_the_run;
	if (approval->scope != SCOPE_ONCE) {
		if (make_grant(inbox, ticket, approval, err) < 0)
			return -1;
		timer_hasten(&inbox->look, 0);
	}
	if (approval->scope != SCOPE_ONCE &&
	    request_grant_kind(&ticket->request, approval->pattern) != ticket->request.kind)
		list_each(twin, inbox->tickets)
			if (str_eq(twin->request.id, ticket->request.id))
				json_set_bool(twin->request.input, "downloadsOnly", true);
	say_yes(inbox, ticket, BY_HUMAN);
	return 0;
}
