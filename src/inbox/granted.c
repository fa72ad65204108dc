#include "paddock/inbox/granted.h"

#include "paddock/store/grants.h"

static bool leads_out(enum request_kind kind, const char *match)
{
	return kind_uses_network(kind) || (kind == KIND_HOST && !str_after(match, SIGNING_PROGRAM));
}

void granted_load(const struct grantee *grantee, struct rulebook *grants)
{
	scoped_grants struct grants stored = { 0 };

	grants_load(grantee->state, &stored);
	for (size_t i = 0; i < stored.count; i++) {
		const struct grant *grant = &stored.items[i];
		scoped_free char *source = xasprintf("grant %s", grant->id);

		if (grant_holds(grant, grantee->run, grantee->workspace) &&
		    (!grantee->ways_out || !leads_out(grant->on, grant->match) ||
		     strv_contains(grantee->ways_out, grant->id)))
			rulebook_allow(grants, grant->on, grant->match, source, IGNORED);
	}
}

struct ruling judge_with_grants(const struct rulebook *book, const struct grantee *grantee,
				const struct subject *subject, struct rulebook *grants)
{
	struct ruling ruling = judge(book, subject);

	bool falls_back = ruling.rule && ruling.rule->is_fallback &&
			  book->defaults[kind_of_default(subject->kind)] != ACTION_DENY;

	if (ruling.action != ACTION_ASK && !falls_back)
		return ruling;
	granted_load(grantee, grants);

	const struct rule *grant = judge_grants(book, grants, subject);
	return grant ? (struct ruling){ ACTION_ALLOW, BY_GRANT, .rule = grant } : ruling;
}

static void add_way(const struct plan *plan, enum request_kind kind, const char *match,
		    struct strv *ways)
{
	scoped_free char *way = xasprintf("%s%.100s", kind == KIND_HOST ? "the host command " : "",
					  match);

	if (leads_out(kind, match) && (kind == KIND_HOST || plan->net == NET_POLICY))
		strv_push_unique(ways, way);
}

void granted_list_ways_out(const struct run *run, const struct state *state, struct strv *ways)
{
	const struct plan *plan = &run->plan;
	json_object *defaults = json_get(plan->policy, "defaults", json_type_object), *rule;
	scoped_grants struct grants stored = { 0 };

	if (plan->net == NET_HOST ||
	    (plan->net == NET_POLICY && str_eq(json_get_string(defaults, "net", ""), "allow")))
		strv_push(ways, "anywhere on the network");
	if (str_eq(json_get_string(defaults, "host", ""), "allow"))
		strv_push(ways, "any host command");
	if (plan->agent && plan->net != NET_NONE)
		strv_printf(ways, "the model of %s", plan->agent);
	json_each(rule, json_get(plan->policy, "rules", json_type_array)) {
		int kind = STR_INDEX(request_kind_names, json_get_string(rule, "on", NULL));

		if (kind < 0 || !str_eq(json_get_string(rule, "action", ""), "allow"))
			continue;
		if (str_after(json_get_string(rule, "source", ""), OWN_SOURCE))
			strv_push_unique(
				ways,
				"your registries and remotes, in the addresses that it asks for");
		else
			add_way(plan, (enum request_kind)kind,
				json_get_string(rule, "match", json_get_string(rule, "regex", "")),
				ways);
	}
	grants_load(state, &stored);
	for (size_t i = 0; i < stored.count; i++)
		if (grant_holds(&stored.items[i], run->id, plan->workspace))
			add_way(plan, stored.items[i].on, stored.items[i].match, ways);
}
