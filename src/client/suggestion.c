#include "paddock/client/suggestion.h"

#include "paddock/base/text.h"

#define SUMMARY_MAX_BYTES 120
#define EVIDENCE_MAX_LINES 5

/* The caller owns it. */
static char *cite(const struct decisions *decisions, const struct decision *decision)
{
	scoped_free char *outcome = decision_describe(decision);
	const char *summary = decision->summary;
	size_t length = utf8_whole_length(summary, strnlen(summary, SUMMARY_MAX_BYTES));

	return xasprintf("%.*s%s: %s, in %s", (int)length, summary, summary[length] ? "..." : "",
			 outcome, run_short_id(decisions->runs[decision->run].id));
}

static struct ruling judge_with(const struct rulebook *own, const struct rulebook *more,
				const struct subject *subject)
{
	scoped_free struct rule *rules = xcalloc(own->count + more->count + 1, sizeof(struct rule));
	struct rulebook both = *own;

	both.rules = rules;
	for (size_t i = 0; i < own->count; i++)
		rules[i] = own->rules[i];
	for (size_t i = 0; i < more->count; i++)
		rules[both.count++] = more->rules[i];

	struct ruling ruling = judge(&both, subject);
	size_t index = ruling.rule ? (size_t)(ruling.rule - rules) : 0;

	if (ruling.rule)
		ruling.rule = index < own->count ? &own->rules[index] :
						   &more->rules[index - own->count];
	return ruling;
}

/* A request that was withdrawn before anybody answered it was not turned down. */
static const struct decision *find_denial(const struct decisions *decisions,
					  const struct rulebook *book)
{
	for (const struct decision *each = decisions->items;
	     each < decisions->items + decisions->count; each++) {
		if (each->is_allowed || each->by == BY_SANDBOX)
			continue;

		const struct rulebook *own = &decisions->runs[each->run].book;
		/* A flag belongs to one moment's files, and would not hold it back the next time.
		 */
		struct subject subject = each->subject;

		subject.is_flagged = false;
		if (judge(book, &subject).action == ACTION_ALLOW ||
		    (subject.kind == KIND_NET &&
		     rulebook_find_http(book, subject.name, subject.port)) ||
		    (judge_with(own, book, &subject).action == ACTION_ALLOW &&
		     judge(own, &subject).action != ACTION_ALLOW))
			return each;
	}
	return NULL;
}

static ptrdiff_t find_rule(const struct rulebook *book, json_object *written)
{
	for (size_t i = 0; i < book->count; i++)
		if (json_object_equal(book->rules[i].written, written))
			return (ptrdiff_t)i;
	return -1;
}

/* The caller owns the list. */
static json_object *narrow(const struct decision *decision, const char **caveat)
{
	const struct subject *subject = &decision->subject;
	scoped_json json_object *bare = json_object_new_array();
	json_object *rules = json_object_new_array(), *each;

	if (!decision->is_cut)
		*caveat = request_kinds[subject->kind]->narrow(subject, bare);
	json_each(each, bare) {
		json_object *rule = json_object_new_object();

		json_set_string(rule, "on", request_kind_names[subject->kind]);
		json_merge(rule, each);
		json_set_string(rule, "action", action_names[ACTION_ALLOW]);
		json_object_array_add(rules, rule);
	}
	return rules;
}

/* Why the book cannot stand as the answer to that decision, for the caller to own; or NULL. */
static char *find_objection(const struct decisions *decisions, const struct decision *decision,
			    const struct rulebook *book)
{
	struct ruling ruling = judge_with(&decisions->runs[decision->run].book, book,
					  &decision->subject);

	if (decision->subject.is_flagged)
		return xstrdup(
			"its card had a warning, and only a person can allow such a request");
	if (ruling.action != ACTION_ALLOW && ruling.rule && ruling.rule->action != ACTION_ALLOW &&
	    !ruling.rule->is_fallback) {
		scoped_free char *rule = ruling_cite(&ruling);

		return xasprintf("the rule %s %s it, and no other can lift that", rule,
				 ruling.rule->action == ACTION_DENY ? "denies" : "asks about");
	}
	if (ruling.action != ACTION_ALLOW)
		return xstrdup("no rule can name just that");

	const struct decision *denial = find_denial(decisions, book);
	scoped_free char *cited = denial ? cite(decisions, denial) : NULL;

	return cited ? xasprintf("its rule would also allow %s", cited) : NULL;
}

static void learn(struct suggestion *suggestion, const struct decisions *decisions,
		  const struct decision *decision)
{
	struct rulebook *book = &suggestion->book;
	const char *caveat = NULL;
	scoped_json json_object *rules = narrow(decision, &caveat);
	scoped_free char *cited = cite(decisions, decision);
	struct ruling before = judge(book, &decision->subject);
	size_t count = book->count;
	json_object *rule;
	const char *field;

	json_each(rule, rules)
		if (before.action != ACTION_ALLOW && find_rule(book, rule) < 0)
			rulebook_add(book, rule, &field, IGNORED);

	scoped_free char *objection = find_objection(decisions, decision, book);
	if (objection) {
		rulebook_truncate(book, count);
		strv_push(&suggestion->left_out, cited);
		strv_push(&suggestion->left_out, objection);
		return;
	}
	suggestion->evidence = xreallocarray(suggestion->evidence, book->count + 1,
					     sizeof(struct strv));
	memset(suggestion->evidence + count, 0, (book->count - count) * sizeof(struct strv));

	for (size_t i = count; caveat && i < book->count; i++)
		strv_push(&suggestion->evidence[i], caveat);

	bool is_cited = false;
	json_each(rule, rules) {
		ptrdiff_t index = find_rule(book, rule);

		is_cited |= index >= 0;
		if (index >= 0)
			strv_push_unique(&suggestion->evidence[index], cited);
	}
	if (!is_cited && before.rule)
		strv_push(&suggestion->evidence[judge(book, &decision->subject).rule - book->rules],
			  cited);
}

/* So that its book allows only what its rules do. */
static void begin(struct suggestion *suggestion)
{
	for (size_t kind = 0; kind < RULED_KINDS; kind++)
		suggestion->book.defaults[kind] = ACTION_ASK;
}

void suggestion_make(struct suggestion *suggestion, const struct decisions *decisions)
{
	begin(suggestion);
	/* Look-ups come last, since a rule for a connection covers its host's. */
	for (int lookups = 0; lookups < 2; lookups++)
		for (const struct decision *each = decisions->items;
		     each < decisions->items + decisions->count; each++)
			if (each->is_allowed && (each->by == BY_HUMAN || each->by == BY_GRANT) &&
			    each->subject.is_lookup == lookups)
				learn(suggestion, decisions, each);
}

bool suggestion_make_for_blocked(struct suggestion *suggestion, const struct decisions *decisions,
				 json_object *event)
{
	int kind = str_index(request_kind_names, RULED_KINDS, json_get_string(event, "kind", NULL));
	const struct decisions only_runs = { decisions->runs, .run_count = decisions->run_count };
	scoped_subject struct subject subject = { 0 };

	if (kind < 0)
		return false;
	begin(suggestion);
	subject_read(&subject, (enum request_kind)kind, json_get_string(event, "toolName", ""),
		     json_get(event, "input", json_type_object));
	for (const struct decision *each = decisions->items;
	     each < decisions->items + decisions->count; each++) {
		subject.is_flagged = each->subject.is_flagged;
		if (!each->is_allowed && subject_equals(&each->subject, &subject)) {
			learn(suggestion, &only_runs, each);
			return true;
		}
	}
	return false;
}

static void add_comment(struct strv *lines, const char *indent, const char *text)
{
	scoped_free char *inert = text_inert(text);

	strv_printf(lines, "%s%s", indent, inert);
}

void suggestion_write(const struct suggestion *suggestion, struct strv *lines)
{
	const struct rulebook *book = &suggestion->book;

	strv_split(lines, "{\n  \"rules\": [", "\n");
	for (size_t i = 0; i < book->count; i++) {
		const struct strv *evidence = &suggestion->evidence[i];
		scoped_buf struct buf rule = { 0 };

		for (size_t j = 0; j < MIN(evidence->count, (size_t)EVIDENCE_MAX_LINES); j++)
			add_comment(lines, "    // ", evidence->items[j]);
		if (evidence->count > EVIDENCE_MAX_LINES)
			strv_printf(lines, "    // and %zu more",
				    evidence->count - EVIDENCE_MAX_LINES);
		json_append(&rule, book->rules[i].written);
		strv_printf(lines, "    %s%s", rule.data, i + 1 < book->count ? "," : "");
	}
	strv_push(lines, "  ]");
	for (size_t i = 0; i < suggestion->left_out.count; i++)
		add_comment(lines,
			    i % 2 ? "  //   " : "  // Left out: ", suggestion->left_out.items[i]);
	strv_push(lines, "}");
}

void suggestion_free(struct suggestion *suggestion)
{
	for (size_t i = 0; i < suggestion->book.count; i++)
		strv_free(&suggestion->evidence[i]);
	free(TAKE(suggestion->evidence));
	rulebook_free(&suggestion->book);
	strv_free(&suggestion->left_out);
}
