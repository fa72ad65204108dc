#include "paddock/inbox/granted.h"

#include "paddock/store/grants.h"

void granted_load(const struct grantee *grantee, struct rulebook *grants)
{
	scoped_grants struct grants stored = { 0 };
	struct error ignored;

	grants_load(grantee->state, &stored);
	for (size_t i = 0; i < stored.count; i++) {
		const struct grant *grant = &stored.items[i];
		scoped_free char *source = xasprintf("grant %s", grant->id);

		if (grant_holds(grant, grantee->run, grantee->workspace))
			rulebook_allow(grants, grant->on, grant->match, source, &ignored);
	}
}

struct ruling judge_with_grants(const struct rulebook *book, const struct grantee *grantee,
				const struct subject *subject, struct rulebook *grants)
{
	struct ruling ruling = judge(book, subject);

	bool falls_back = ruling.rule && ruling.rule->is_fallback &&
			  book->defaults[subject->kind] != ACTION_DENY;

	if (ruling.action != ACTION_ASK && !falls_back)
		return ruling;
	granted_load(grantee, grants);

	const struct rule *grant = judge_grants(book, grants, subject);
	return grant ? (struct ruling){ ACTION_ALLOW, BY_GRANT, .rule = grant } : ruling;
}
