/* approve and deny. */
#include "paddock/cli/print.h"
#include "paddock/cli/shared.h"
#include "paddock/client/find.h"
#include "paddock/client/orders.h"

static int decide(struct call *call, struct error *err)
{
	bool approves = call->command == &command_approve;
	const char *scope = call_option(call, "scope");
	struct order order = { approves ? MSG_APPROVE : MSG_DENY, call->operands.items[0],
			       call_option(call, "reason") };
	scoped_run struct run run = { 0 };

	if (scope && !str_eq(scope, "once")) {
		error_set(err, "--scope: \"%s\" is not a scope; an approval holds once", scope);
		return call_misused(call, err);
	}
	if (client_find_requester(&call->client, order.request, &run, err) < 0)
		return suggest_requests(&call->client, order.request, err);
	if (order_send(&call->client, &run, order, err) < 0)
		return -1;
	if (call_option(call, "json")) {
		json_object *decision = json_object_new_object();

		json_set_string(decision, "id", order.request);
		json_set_string(decision, "run", run.id);
		json_set_string(decision, "action", approves ? "allow" : "deny");
		print_json(decision);
	}
	return 0;
}

const struct command command_approve = {
	.name = "approve",
	.operands = "REQUEST",
	.summary = "allow a request",
	.details = "\"paddock requests\" shows exactly what would run.",
	.options = OPTIONS({ "scope", 0, "once", "how long the approval holds" }, OPTION_JSON),
	.least = 1,
	.most = 1,
	.run = decide,
};

const struct command command_deny = {
	.name = "deny",
	.operands = "REQUEST",
	.summary = "refuse a request",
	.options = OPTIONS({ "reason", 0, "TEXT", "why; the run is told" }, OPTION_JSON),
	.least = 1,
	.most = 1,
	.run = decide,
};
