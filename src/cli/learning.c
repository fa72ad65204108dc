#include "learning.h"

#include <inttypes.h>
#include <stdio.h>

#include "paddock/base/path.h"
#include "paddock/client/planning.h"
#include "paddock/client/suggestion.h"
#include "paddock/client/trial.h"
#include "print.h"

static int check_call(const struct call *call, size_t first_run, const char *usage,
		      struct error *err)
{
	strv_each(name, &call->option_names)
		if (!str_eq(name, "json"))
			return call_refuse(call, err,
					   "policy %s goes by the policy that each run had, so it "
					   "takes no --%s",
					   call->operands.items[0], name);
	return call->operands.count > first_run ?
		       0 :
		       call_refuse(call, err, "use it as \"paddock policy %s\"", usage);
}

static int read_runs(const struct call *call, size_t first_run, struct decisions *decisions,
		     struct error *err)
{
	for (size_t i = first_run; i < call->operands.count; i++)
		if (decisions_add(decisions, &call->client, call->operands.items[i], err) < 0)
			return -1;
	return 0;
}

static void print_plain_policy(const struct rulebook *book)
{
	json_object *policy = rulebook_to_json(book);

	json_object_object_del(policy, "defaults");
	print_json(policy);
}

int policy_suggest(const struct call *call, struct error *err)
{
	scoped_decisions struct decisions decisions = { 0 };
	scoped_suggestion struct suggestion suggestion = { 0 };
	scoped_strv struct strv lines = { 0 };

	if (check_call(call, 1, "suggest RUN...", err) < 0 ||
	    read_runs(call, 1, &decisions, err) < 0)
		return -1;
	suggestion_make(&suggestion, &decisions);
	if (call_option(call, "json"))
		print_plain_policy(&suggestion.book);
	else
		suggestion_write(&suggestion, &lines);
	strv_each(line, &lines)
		puts(line);
	if (suggestion.book.count + suggestion.left_out.count == 0)
		say("nothing that was asked there was allowed, so there is no rule to suggest");
	return 0;
}

static void print_changes(json_object *changes, const struct decisions *decisions, const char *name)
{
	int64_t all = 0, changed = 0;
	json_object *change;

	for (size_t i = 0; i < decisions->count; i++)
		all += decisions->items[i].count;
	json_each(change, changes) {
		scoped_free char *line = trial_describe(change);

		print_line("%s", line);
		changed += json_get_int(change, "count", 0);
	}
	print_line("%s would change %" PRId64 " of %" PRId64 " decisions.", name, changed, all);
}

int policy_test(const struct call *call, struct error *err)
{
	scoped_decisions struct decisions decisions = { 0 };
	scoped_plan struct plan plan = { .ignores_files = true };
	scoped_layers struct layers layers = { 0 };
	json_object *change;

	if (check_call(call, 2, "test FILE RUN...", err) < 0)
		return -1;

	const char *name = call->operands.items[1];
	if (plan_set(&plan, "policy", name, err) < 0 || layers_load(&layers, &plan, err) < 0 ||
	    read_runs(call, 2, &decisions, err) < 0)
		return -1;

	scoped_json json_object *changes = trial_run(&decisions, &layers.policy,
						     policy_preset(name) ? NULL : name);
	if (!call_option(call, "json"))
		print_changes(changes, &decisions, name);
	else
		json_each(change, changes)
			print_json(json_object_get(change));
	if (str_eq(path_base(name), WORKSPACE_POLICY))
		say("that is with the file trusted; until \"paddock policy trust\", it can only "
		    "tighten");
	for (size_t i = 0; i < decisions.run_count; i++)
		if (decisions.runs[i].uncounted > 0)
			say("%" PRId64
			    " that were allowed unasked are missing, as the journal of %s was full",
			    decisions.runs[i].uncounted, run_short_id(decisions.runs[i].id));
	return 0;
}
