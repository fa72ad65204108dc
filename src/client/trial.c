#include "paddock/client/trial.h"

#include "paddock/base/fs.h"
#include "paddock/base/user.h"

/* Borrowed; NULL unless the policy has set it. */
static const char *setting_of(const struct policy *policy, const char *path)
{
	const struct policy_value *setting = policy_get(policy, path);

	return setting && !str_eq(setting->source, SOURCE_BUILT_IN) ? setting->value : NULL;
}

static bool sets(const struct policy *policy, const char *path, const char *value)
{
	return setting_of(policy, path) && str_eq(setting_of(policy, path), value);
}

/* A rule's source is its file's name, perhaps with its number after that. */
static bool comes_from(const char *source, const struct decided_run *run, const char *file)
{
	const char *number = strstr(source, ", rule ");
	scoped_free char *name = xstrndup(source,
					  number ? (size_t)(number - source) : strlen(source));
	scoped_free char *whole = user_expand(run->cwd, name);
	scoped_free char *real = whole ? realpath(whole, NULL) : NULL;

	return real && str_eq(real, file);
}

/* What the file says; or, if the run had it from there and the file is now silent, what lay below.
 * NULL if it stays. */
static const char *value_in_trial(const struct decided_run *run, const struct policy *policy,
				  const char *file, const char *path)
{
	json_object *note = json_get(run->set_by, path, json_type_object);

	if (setting_of(policy, path) || !note || !file ||
	    !comes_from(json_get_string(note, "source", ""), run, file))
		return setting_of(policy, path);
	return json_get_string(note, "below", NULL);
}

/* The result borrows the rules, and the caller owns the array of them. */
static struct rulebook lay_over(const struct decided_run *run, const struct policy *policy,
				const char *file)
{
	struct rulebook book = run->book;

	book.rules = xcalloc(run->book.count + policy->book.count + 1, sizeof(struct rule));
	book.count = 0;
	for (size_t i = 0; i < run->book.count; i++)
		if (!file || !comes_from(run->book.rules[i].source, run, file))
			book.rules[book.count++] = run->book.rules[i];
	for (size_t i = 0; i < policy->book.count; i++)
		book.rules[book.count++] = policy->book.rules[i];
	for (size_t kind = 0; kind < RULED_KINDS; kind++) {
		scoped_free char *key = xasprintf("defaults.%s", request_kind_names[kind]);
		int action = STR_INDEX(action_names, value_in_trial(run, policy, file, key));

		if (action >= 0)
			book.defaults[kind] = (enum action)action;
	}
	return book;
}

static enum action in_effect(enum action action, bool asks_nobody)
{
	return action == ACTION_ASK && asks_nobody ? ACTION_DENY : action;
}

static void try_one(const struct decision *decision, const struct decided_run *run,
		    const struct policy *policy, const char *asks, const struct rulebook *book,
		    json_object *changes)
{
	struct ruling ruling = judge(book, &decision->subject);
	bool asks_nobody = asks ? str_eq(asks, "false") : run->asks_nobody;
	enum action was = judge(&run->book, &decision->subject).action;

	if (kind_uses_network(decision->subject.kind) && sets(policy, "net.mode", "none"))
		ruling = (struct ruling){ ACTION_DENY, .by = BY_SANDBOX };
	if (kind_uses_network(decision->subject.kind) && sets(policy, "net.mode", "host"))
		ruling = (struct ruling){ ACTION_ALLOW, .by = BY_SANDBOX };

	/* A grant would answer it again, unless that came of a question which is no longer put. */
	bool is_granted = decision->by == BY_GRANT && !(asks_nobody && run->has_granted);
	enum action now = in_effect(ruling.action, asks_nobody);
	if (is_granted ? ruling.action != ACTION_DENY : now == in_effect(was, run->asks_nobody))
		return;

	json_object *change = json_object_new_object();
	scoped_free char *outcome = decision_describe(decision);
	scoped_free char *rule = ruling_cite(&ruling);

	json_set_string(change, "run", run->id);
	json_set_string(change, "kind", request_kind_names[decision->subject.kind]);
	json_set_string(change, "summary", decision->summary);
	json_set_int(change, "count", decision->count);
	json_set_string(change, "action",
			action_names[decision->is_allowed ? ACTION_ALLOW : ACTION_DENY]);
	json_set_string(change, "by", decider_names[decision->by]);
	json_set_string(change, "was", outcome);
	json_set_string(change, "wouldBe", action_names[now]);
	json_set_string(change, "rule", rule);
	json_object_array_add(changes, change);
}

json_object *trial_run(const struct decisions *decisions, const struct policy *policy,
		       const char *path)
{
	scoped_free char *whole = path && *path == '~' ? user_expand("/", path) : NULL;
	scoped_free char *file = path ? realpath(whole ? whole : path, NULL) : NULL;
	json_object *changes = json_object_new_array();

	for (size_t run = 0; run < decisions->run_count; run++) {
		struct rulebook book = lay_over(&decisions->runs[run], policy, file);

		for (size_t i = 0; i < decisions->count; i++)
			if (decisions->items[i].run == run)
				try_one(&decisions->items[i], &decisions->runs[run], policy,
					value_in_trial(&decisions->runs[run], policy, file,
						       "ask.enabled"),
					&book, changes);
		free(book.rules);
	}
	return changes;
}

char *trial_describe(json_object *change)
{
	const char *rule = json_get_string(change, "rule", NULL);

	return xasprintf("%-5s  %-4s  %.200s: was %s, in %s%s%s",
			 json_get_string(change, "wouldBe", ""),
			 json_get_string(change, "kind", ""),
			 json_get_string(change, "summary", ""), json_get_string(change, "was", ""),
			 run_short_id(json_get_string(change, "run", "")), rule ? "; by " : "",
			 rule ? rule : "");
}
