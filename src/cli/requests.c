/* requests, approve, deny and grants: the commands by which a person decides. */
#include "inspect.h"
#include "paddock/base/clock.h"
#include "paddock/base/suggest.h"
#include "paddock/base/units.h"
#include "paddock/kinds/kinds.h"
#include "print.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

static void print_fact(void *context, const char *label, enum fact_weight weight, const char *text)
{
	(void)context;
	(void)weight;
	print_line("  %-10s %s", label, text);
}

static void print_request(const struct run *run, const struct request *request)
{
	int64_t now_ms = clock_wall_ms();
	char time[UNIT_TEXT_SIZE], memory[UNIT_TEXT_SIZE];

	if (request->state == REQUEST_PENDING)
		print_line("%s  pending  %s wants to %s (%s left)", request->id, run->plan.name,
			   request_wording(request).headline,
			   countdown_format(request->expires_ms - now_ms, time));
	else
		print_line("%s  running  %s has run %s for %s (%.0f%% CPU, %s, "
			   "%" PRId64 " pids)",
			   request->id, run->plan.name,
			   request_is_outside(request) ? "OUTSIDE THE SANDBOX" : "in its sandbox",
			   duration_format(now_ms - request->started_ms, time),
			   request->usage.cpu_percent, size_format(request->usage.memory, memory),
			   request->usage.pids);
	if (request->needs_input)
		print_line("  needs input: \"paddock attach %s\"", request->id);
	request_list_facts(request, print_fact, NULL);
	if (request->state == REQUEST_PENDING && request->downloads)
		print_line("  %-10s \"paddock approve %s --downloads\" allows downloads only",
			   "offer", request->id);
	if (request->state == REQUEST_PENDING && request->pattern)
		print_fact(NULL, "pattern", FACT_PLAIN, request->pattern);
}

static int run_requests(struct call *call, struct error *err)
{
	SCOPED(snapshots_free) struct snapshots runs = { 0 };
	bool as_json = call_option(call, "json") != NULL;
	size_t shown = 0;

	(void)err;
	snapshots_take(&runs, &call->client, false);
	for (size_t i = 0; i < runs.count; i++) {
		for (size_t j = 0; j < runs.items[i].request_count; j++, shown++) {
			const struct request *request = &runs.items[i].requests[j];

			if (as_json)
				print_json(request_to_json(request));
			else
				print_request(&runs.items[i].run, request);
		}
	}
	if (shown == 0 && !as_json && isatty(STDOUT_FILENO))
		print_line("Nothing is waiting, and no host command is running.");
	return 0;
}

const struct command command_requests = {
	.name = "requests",
	.summary = "list what waits for you, and the host commands and jobs that are running",
	.example = "paddock requests --json",
	.options = OPTIONS(OPTION_JSON),
	.run = run_requests,
};

static int read_approval(const struct call *call, struct approval *approval, struct error *err)
{
	const char *typed = call_option(call, "scope");
	bool downloads = call_option(call, "downloads") != NULL;
	scoped_free char *scope = word_choose("once run always",
					      typed	? typed :
					      downloads ? "run" :
							  "once",
					      err);

	if (!scope)
		return error_context(err, "--scope");
	*approval = (struct approval){ (enum scope)STR_INDEX(scope_names, scope),
				       call_option(call, "pattern"),
				       call_option(call, "everywhere") != NULL };
	if (downloads && (approval->pattern || approval->scope == SCOPE_ONCE))
		return error_set(err, "--downloads makes a grant with a pattern of its own, for "
				      "the run or with --scope always");
	if (approval->pattern && approval->scope == SCOPE_ONCE)
		return error_set(err,
				 "--pattern is for a grant; add --scope run or --scope always");
	if (approval->is_everywhere && approval->scope != SCOPE_ALWAYS)
		return error_set(err, "--everywhere is for a lasting grant; add --scope always");
	return 0;
}

static void report(const struct call *call, const struct run *run, const struct order *order)
{
	const struct approval *approval = &order->approval;

	if (call_option(call, "json")) {
		json_object *decision = json_object_new_object();

		json_set_string(decision, "id", order->request);
		json_set_string(decision, "run", run->id);
		json_set_string(decision, "action", order->type == MSG_APPROVE ? "allow" : "deny");
		json_set_string(decision, "pattern", approval->pattern);
		print_json(decision);
	} else if (approval->pattern) {
		const char *lasting = approval->is_everywhere ? "everywhere" : "in this workspace";

		print_line("Granted %s: %s",
			   approval->scope == SCOPE_RUN ? "for this run" : lasting,
			   approval->pattern);
	}
}

static int decide(struct call *call, struct error *err)
{
	struct order order = { str_eq(call->command->name, "approve") ? MSG_APPROVE : MSG_DENY,
			       call->operands.items[0], .reason = call_option(call, "reason") };
	scoped_snapshot struct snapshot snapshot = { 0 };

	if (read_approval(call, &order.approval, err) < 0)
		return call_misused(call, err);
	if (client_find_requester(&call->client, order.request, &snapshot.run, err) < 0)
		return suggest_requests(&call->client, order.request, err);
	if (order.approval.scope != SCOPE_ONCE && !order.approval.pattern &&
	    snapshot_refresh(&snapshot, &call->client, err) == 0) {
		const struct request *request = snapshot_request(&snapshot, order.request);

		if (request)
			order.approval.pattern = call_option(call, "downloads") ?
							 request->downloads :
							 request->pattern;
	}
	if (call_option(call, "downloads") && !order.approval.pattern)
		return error_set(
			err,
			"request %s does not offer downloads only; \"paddock requests\" "
			"shows those that do, which only a run with an agent or a rule on http has",
			order.request);
	if (order_send(&call->client, &snapshot.run, order, err) < 0)
		return -1;
	report(call, &snapshot.run, &order);
	return 0;
}

const struct command command_approve = {
	.name = "approve",
	.operands = "REQUEST",
	.summary = "allow a request",
	.example = "paddock approve --scope run 3f2a91-4",
	.details = "\"paddock requests\" shows exactly what would be done, and the pattern that a "
		   "grant would have.",
	.options = OPTIONS(
		{ "scope", 0, "SCOPE", "once; or also grant its pattern: for the run, or always" },
		{ "pattern", 0, "PATTERN", "grant this one instead" },
		{ "downloads", 0, NULL,
		  "grant only downloads from its host: for the run, or always" },
		{ "everywhere", 0, NULL, "with always: in every workspace, not only this one" },
		OPTION_JSON),
	.needs = "a request",
	.run = decide,
};

const struct command command_deny = {
	.name = "deny",
	.operands = "REQUEST",
	.summary = "refuse a request",
	.example = "paddock deny --reason \"Use the mirror\" 3f2a91-4",
	.options = OPTIONS({ "reason", 0, "TEXT", "why; the run is told" }, OPTION_JSON),
	.needs = "a request",
	.run = decide,
};

static void add_row(struct table *table, json_object *grant)
{
	const char *run = json_get_string(grant, "run", NULL);
	const char *workspace = json_get_string(grant, "workspace", NULL);
	char time[TIME_TEXT_SIZE];

	if (table->cells.count == 0)
		table_add_words(table, "ID GRANTED KIND PATTERN HOLDS");
	table_add_texts(table, json_get_string(grant, "id", ""),
			time_format_local(json_get_time(grant, "grantedAt"), "%F %R", time),
			json_get_string(grant, "on", ""), json_get_string(grant, "match", ""));
	if (run)
		table_add(table, "for run %s", run_id_is_valid(run) ? run_short_id(run) : run);
	else
		table_add(table, "%s%s", workspace ? "in " : "everywhere",
			  workspace ? workspace : "");
}

static void list_grants(const struct call *call)
{
	scoped_strv struct strv unreadable = { 0 };
	scoped_json json_object *grants = call->client.ops->grants(&call->client, &unreadable);
	struct table table = { .shape = "lllll" };
	json_object *grant;

	json_each(grant, grants) {
		if (call_option(call, "json"))
			print_json(json_object_get(grant));
		else
			add_row(&table, grant);
	}
	if (table.cells.count == 0 && !call_option(call, "json") && isatty(STDOUT_FILENO))
		print_line("Nothing is granted. \"paddock approve --scope run\" or \"--scope "
			   "always\" makes a grant.");
	table_print(&table, false);
	for (size_t i = 0; i < unreadable.count; i++)
		say("%s is damaged or from a newer Paddock, and allows nothing; \"paddock grants "
		    "revoke %s\" removes it",
		    unreadable.items[i], unreadable.items[i]);
}

static int revoke_one(struct call *call, const char *id, struct error *err)
{
	scoped_strv struct strv unreadable = { 0 };
	scoped_strv struct strv ids = { 0 };

	if (call->client.ops->revoke(&call->client, id, err) == 0) {
		if (!call_option(call, "json"))
			print_line("Revoked %s.", id);
		return 0;
	}
	if (err->code != ENOENT)
		return -1;

	scoped_json json_object *grants = call->client.ops->grants(&call->client, &unreadable);
	json_object *grant;
	json_each(grant, grants)
		strv_push(&ids, json_get_string(grant, "id", ""));
	error_set(err, "there is no grant %s", id);
	return suggest_nearest(err, id, &ids) ? -1 :
						error_advise(err, "\"paddock grants\" lists them");
}

static int run_grants(struct call *call, struct error *err)
{
	if (call->operands.count == 0) {
		list_grants(call);
		return 0;
	}
	if (call->operands.count == 1 || !str_eq(call->operands.items[0], "revoke"))
		return call_refuse(call, err, "usage: paddock grants %s", call->command->operands);
	strv_remove(&call->operands, "revoke");
	return call_for_each(call, revoke_one);
}

const struct command command_grants = {
	.name = "grants",
	.operands = "[revoke ID...]",
	.summary = "list what you have allowed for a run or always, or take it back",
	.example = "paddock grants",
	.details = "Revoking reaches live runs at their next request.",
	.options = OPTIONS(OPTION_JSON),
	.optional = ANY_NUMBER,
	.run = run_grants,
};
