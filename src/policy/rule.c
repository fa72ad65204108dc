#include "paddock/policy/rule.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#define REGEX_STEPS_MAX 200000
#define REGEX_HEAP_MAX_KIB 4096

/* For all the searches of one decision, in bytes moved over: some tens of milliseconds. */
#define REGEX_ALLOWANCE 20000000
#define REGEX_STEP_COST 4

const char *const action_names[ACTION_COUNT] = { "allow", "ask", "deny" };

/* One serves all rules, since there is one thread and nothing is captured. */
static pcre2_match_data *match_space;
static pcre2_match_context *match_limits;

/* Untrusted rules have their own, so that they cannot put the others in doubt. */
static int64_t spent[2];

struct search {
	int64_t *spent;
	PCRE2_SIZE position;
};

/* PCRE2's own limit starts afresh at each place in the text. */
static int take_step(pcre2_callout_block *step, void *context)
{
	struct search *search = context;

	*search->spent += REGEX_STEP_COST +
			  llabs((long long)step->current_position - (long long)search->position);
	search->position = step->current_position;
	return *search->spent > REGEX_ALLOWANCE ? PCRE2_ERROR_MATCHLIMIT : 0;
}

void rules_renew_allowance(void)
{
	spent[0] = spent[1] = 0;
}

static int compile_regex(struct rule *rule, struct error *err)
{
	PCRE2_UCHAR why[120];
	PCRE2_SIZE offset;
	int code;

	if (!match_space) {
		match_space = pcre2_match_data_create(1, NULL);
		match_limits = pcre2_match_context_create(NULL);
		pcre2_set_match_limit(match_limits, REGEX_STEPS_MAX);
		pcre2_set_heap_limit(match_limits, REGEX_HEAP_MAX_KIB);
	}
	rule->regex = pcre2_compile((PCRE2_SPTR)rule->regex_text, PCRE2_ZERO_TERMINATED,
				    PCRE2_DOLLAR_ENDONLY | PCRE2_DOTALL | PCRE2_AUTO_CALLOUT, &code,
				    &offset, NULL);
	if (rule->regex)
		return 0;
	pcre2_get_error_message(code, why, sizeof(why));
	return error_set(err,
			 "the regex fails at its character %zu: %s; escape with \\\\ what is meant "
			 "literally",
			 offset, (const char *)why);
}

bool rule_regex_matches(const struct rule *rule, const char *text, bool in_doubt)
{
	struct search search = { .spent = &spent[rule->is_untrusted] };

	if (*search.spent > REGEX_ALLOWANCE)
		return in_doubt;
	pcre2_set_callout(match_limits, take_step, &search);

	int result = pcre2_match(rule->regex, (PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, 0, 0,
				 match_space, match_limits);

	return result >= 0 || (result != PCRE2_ERROR_NOMATCH && in_doubt);
}

static int compile_match(struct rule *rule, struct error *err)
{
	const struct kind *kind = request_kinds[rule->on];

	if (!kind->matches)
		return command_pattern_parse(&rule->command, rule->match, err);
	rule->name.text = rule->match;
	return kind->compile ? kind->compile(&rule->name, err) : 0;
}

static int check_forward(const struct rule *rule, struct error *err)
{
	if (!request_kinds[rule->on]->can_forward)
		return error_set(
			err,
			"only a rule on \"host\" can forward; change \"on\", or take this out");
	if (rule->command.count == 0 || !rule->command.words[0].is_literal ||
	    strchr(rule->command.words[0].text, '/') ||
	    strchr(".", rule->command.words[0].text[0]) ||
	    str_eq(rule->command.words[0].text, "paddock"))
		return error_set(err, "to forward, \"match\" must start with a program's plain "
				      "name, as \"git push *\" does");
	return 0;
}

static int compile(struct rule *rule, const char **field, struct error *err)
{
	*field = "match";
	if (!rule->match && !rule->regex_text && !rule->function)
		return error_set(
			err, "the rule does not say what it is for; add \"match\" or \"regex\"");
	if (!rule->match && rule->on == KIND_HTTP)
		return error_set(err, "a rule on \"http\" must name its host; add \"match\"");
	if (rule->match && compile_match(rule, err) < 0)
		return -1;
	*field = "command";
	if (rule->command_text && !request_kinds[rule->on]->names_tool)
		return error_set(
			err, "only a rule on \"tool\" takes this; put the pattern in \"match\"");
	if (rule->command_text &&
	    command_pattern_parse(&rule->command, rule->command_text, err) < 0)
		return -1;
	*field = "regex";
	if (rule->regex_text && compile_regex(rule, err) < 0)
		return -1;
	*field = "fallback";
	if (rule->is_fallback && rule->action == ACTION_ALLOW)
		return error_set(err, "a fallback can only ask or deny; take this out");
	*field = "forward";
	rule->sieve = rule->command.sieve | rule->name.place.sieve;
	return rule->forwards ? check_forward(rule, err) : 0;
}

/* But for "on" and "action", which are checked first. */
static const struct field rule_fields[] = {
	FIELD(struct rule, forwards, "forward"),
	FIELD(struct rule, is_fallback, "fallback"),
	FIELD(struct rule, is_untrusted, "untrusted"),
	FIELD(struct rule, match, "match"),
	FIELD(struct rule, command_text, "command"),
	FIELD(struct rule, regex_text, "regex"),
	FIELD(struct rule, reason, "reason"),
	FIELD(struct rule, source, "source", .fallback = ""),
	FIELD(struct rule, function, "function"),
	FIELDS_END,
};

static void rule_free(struct rule *rule)
{
	command_pattern_free(&rule->command);
	name_pattern_free(&rule->name);
	if (rule->regex) /* or this would load the library */
		pcre2_code_free(rule->regex);
	json_object_put(rule->written);
}

/* `on` is -1 if the rule does not say. */
static int add(struct rulebook *book, int on, json_object *written, const char **field,
	       struct error *err)
{
	int action = STR_INDEX(action_names, json_get_string(written, "action", NULL));

	*field = on < 0 ? "on" : "action";
	if (on < 0 || action < 0)
		return error_set(err, "the rule has no \"%s\"; add one of %s", *field,
				 on < 0 ? "exec, net, http, tool or host" : "allow, ask or deny");

	struct rule rule = { .on = (enum request_kind)on,
			     .action = (enum action)action,
			     .written = json_object_get(written) };
	fields_read(rule_fields, &rule, written);
	if (compile(&rule, field, err) < 0) {
		rule_free(&rule);
		return -1;
	}
	book->rules = xgrow(book->rules, book->count, sizeof(rule));
	book->rules[book->count++] = rule;
	return 0;
}

int rulebook_add(struct rulebook *book, json_object *written, const char **field, struct error *err)
{
	return add(book,
		   str_index(request_kind_names, RULED_KINDS, json_get_string(written, "on", NULL)),
		   written, field, err);
}

int rulebook_allow(struct rulebook *book, enum request_kind on, const char *match,
		   const char *source, struct error *err)
{
	scoped_json json_object *written = json_object_new_object();
	const char *field;

	json_set_string(written, "on", request_kind_names[on]);
	json_set_string(written, "match", match);
	if (request_kinds[on]->split_grant)
		request_kinds[on]->split_grant(match, written);
	json_set_string(written, "action", action_names[ACTION_ALLOW]);
	json_set_string(written, "source", source);
	return add(book, kind_takes_grants(on) ? (int)on : -1, written, &field, err);
}

json_object *rulebook_to_json(const struct rulebook *book)
{
	json_object *object = json_object_new_object();
	json_object *defaults = json_object_new_object();
	json_object *rules = json_object_new_array();

	for (size_t kind = 0; kind < RULED_KINDS; kind++)
		if (kind_of_default((enum request_kind)kind) == kind)
			json_set_string(defaults, request_kind_names[kind],
					action_names[book->defaults[kind]]);
	for (size_t i = 0; i < book->count; i++)
		json_object_array_add(rules, json_object_get(book->rules[i].written));
	json_set(object, "defaults", defaults);
	json_set(object, "rules", rules);
	return object;
}

int rulebook_from_json(struct rulebook *book, json_object *object, struct error *err)
{
	json_object *defaults = json_get(object, "defaults", json_type_object);
	json_object *rule;
	const char *field;

	for (size_t kind = 0; kind < RULED_KINDS; kind++) {
		int action = STR_INDEX(action_names,
				       json_get_string(defaults, request_kind_names[kind], NULL));

		book->defaults[kind] = action < 0 ? ACTION_ASK : (enum action)action;
	}
	json_each(rule, json_get(object, "rules", json_type_array))
		if (rulebook_add(book, rule, &field, err) < 0)
			return -1;
	return 0;
}

bool rulebook_restricts(const struct rulebook *book, enum request_kind kind)
{
	for (size_t i = 0; i < book->count; i++)
		if (book->rules[i].on == kind && book->rules[i].action != ACTION_ALLOW)
			return true;
	return book->defaults[kind] != ACTION_ALLOW;
}

const struct rule *rulebook_find_http(const struct rulebook *book, const char *host, int port)
{
	struct place place = place_of(host, port);

	for (size_t i = 0; i < book->count; i++)
		if (book->rules[i].on == KIND_HTTP &&
		    place_pattern_matches(&book->rules[i].name.place, &place))
			return &book->rules[i];
	return NULL;
}

void rulebook_truncate(struct rulebook *book, size_t count)
{
	while (book->count > count)
		rule_free(&book->rules[--book->count]);
}

void rulebook_free(struct rulebook *book)
{
	rulebook_truncate(book, 0);
	free(book->rules);
	*book = (struct rulebook){ 0 };
}

char *rule_describe(const struct rule *rule)
{
	struct buf text = { 0 };

	if (rule->function)
		return rule->match ? xasprintf("%s(): %s", rule->function, rule->match) :
				     xasprintf("the function %s", rule->function);
	buf_puts(&text, rule->match ? rule->match : "");
	if (rule->command_text)
		buf_printf(&text, "%s%s", text.length ? ": " : "", rule->command_text);
	if (rule->regex_text)
		buf_printf(&text, "%s/%s/", text.length ? " " : "", rule->regex_text);
	return buf_take(&text);
}

char *subject_suggest(const struct subject *subject, const struct rule *rule)
{
	if (subject->is_flagged || !kind_takes_grants(subject->kind))
		return NULL;
	return request_kinds[subject->kind]->suggest(subject,
						     rule && !rule->regex ? &rule->command : NULL);
}
