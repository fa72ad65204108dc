/* policy: shows and checks the policy, explains what a request would come to, and trusts a file. */
#include "learning.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/text.h"
#include "paddock/client/local.h"
#include "paddock/client/planning.h"
#include "paddock/kinds/shell.h"
#include "paddock/model/url.h"
#include "paddock/policy/judge.h"
#include "print.h"
#include "run.h"
#include <ctype.h>

/* Takes over `value`. */
static void print_setting_json(const char *key, json_object *value, const char *source)
{
	json_object *object = json_object_new_object();

	json_set_string(object, "key", key);
	json_set(object, "value", value);
	json_set_string(object, "source", source);
	print_json(object);
}

static void add_setting(struct table *table, bool as_json, const char *key, const char *value,
			const char *source)
{
	if (as_json)
		print_setting_json(key, json_object_new_string(value), source);
	else
		table_add_texts(table, key, value, source);
}

static void print_settings(const struct policy *policy, bool as_json)
{
	struct table table = { .shape = "lll" };
	json_object_iter each;

	for (const struct run_setting *key = run_settings; key < run_settings + run_setting_count;
	     key++)
		for (size_t i = 0; i < policy->count; i++)
			if (policy->settings[i].key == key)
				add_setting(&table, as_json, key->path, policy->settings[i].value,
					    policy->settings[i].source);
	if (policy->credentials) {
		json_object_object_foreachC(policy->credentials, each) {
			scoped_free char *value = xasprintf("%s to %s", each.key,
							    json_get_string(each.val, "url", ""));

			add_setting(&table, as_json, "credentials", value,
				    json_get_string(each.val, "source", ""));
		}
	}
	table_print(&table, false);
}

static void print_rules(const struct rulebook *book, bool as_json)
{
	for (size_t i = 0; i < book->count; i++) {
		const struct rule *rule = &book->rules[i];
		scoped_free char *pattern = rule_describe(rule);

		if (as_json) {
			print_setting_json("rules", json_object_get(rule->written), rule->source);
			continue;
		}
		if (i == 0)
			print_line("%s", "");
		print_line("%-5s  %-4s  %s%s%s  (%s%s)%s%s", action_names[rule->action],
			   request_kind_names[rule->on], pattern,
			   rule->forwards ? ", forwarded" : "",
			   rule->is_fallback ? ", if no other matches" : "", rule->source,
			   rule->is_untrusted ? ", untrusted" : "", rule->reason ? ": " : "",
			   rule->reason ? rule->reason : "");
	}
}

static int load(const struct call *call, struct plan *plan, struct layers *layers,
		struct error *err)
{
	if (plan_from_call(plan, call, err) < 0)
		return call_misused(call, err);
	return plan_find_policy(plan, layers, err);
}

static void say_trust(const struct layers *layers)
{
	scoped_free char *notice = layers_notice(layers);

	if (notice)
		say("%s", notice);
}

static int show(struct call *call, struct plan *plan, struct layers *layers, struct error *err)
{
	layers->waits_for_managers = true;
	if (load(call, plan, layers, err) < 0)
		return -1;
	print_settings(&layers->policy, call_option(call, "json"));
	print_rules(&layers->policy.book, call_option(call, "json"));
	say_trust(layers);
	return 0;
}

static int check(struct call *call, struct plan *plan, struct layers *layers, struct error *err)
{
	for (size_t i = 1; i < call->operands.count; i++)
		if (plan_set(plan, "policy", call->operands.items[i], err) < 0)
			return -1;
	if (load(call, plan, layers, err) < 0 || plan_adopt(plan, layers, true, err) < 0)
		return -1;
	if (layers->trust == TRUST_OUTDATED &&
	    trust_give(plan->workspace, true, &layers->policy.withheld, err) < 0)
		return -1;
	strv_each(notice, &plan->notices)
		say("%s", notice);
	if (call_option(call, "json")) {
		json_object *result = json_object_new_object();

		json_set_bool(result, "ok", true);
		json_set_strv(result, "layers", &layers->names);
		json_set_strv(result, "notices", &plan->notices);
		print_json(result);
		return 0;
	}
	strv_each(name, &layers->names)
		print_line("ok  %s", name);
	for (size_t i = 0; i < layers->policy.withheld.count; i++)
		print_line("trusting would bring: %s", layers->policy.withheld.items[i]);
	if (layers->names.count == 0)
		print_line("There is no policy file, so the built-in policy applies.");
	return 0;
}

static void read_command(struct subject *subject, char *const *words)
{
	scoped_shell_parts struct shell_parts parts = { 0 };
	bool is_quoted = !words[1] && strchr(words[0], ' ');

	/* A command in one pair of quotes is taken as a shell would be given it. */
	if (is_quoted && shell_split(words[0], &parts) && parts.count == 1) {
		strv_extend(&subject->argv, &parts.items[0]);
	} else {
		strv_split(&subject->argv, is_quoted ? "sh -c" : "", " ");
		do
			strv_push(&subject->argv, *words++);
		while (*words);
	}

	const char *name = subject->argv.items[0];
	scoped_free char *program = strchr(name, '/') ? xstrdup(name) :
							fs_find_program(name, getenv("PATH"));
	subject->resolved = program ? realpath(program, NULL) : NULL;
}

static int read_place(struct subject *subject, char *const *words, struct error *err)
{
	SCOPED(place_pattern_free) struct place_pattern place = { 0 };
	char text[ADDRESS_TEXT_SIZE];

	if (place_pattern_parse(&place, words[0], err) < 0)
		return -1;
	if (words[1] || place.first_port != place.last_port ||
	    (place.name.text ? !place.name.is_literal : place.subnet.bits < 128))
		return error_set(err, "name one host and port, as example.org:443");
	subject->name = xstrdup(place.name.text ? place.name.text :
						  place_name(&place.subnet.base, text));
	subject->port = place.first_port ? place.first_port : HTTPS_PORT;
	return 0;
}

/* METHOD ADDRESS [OPERATION], in one pair of quotes or not. */
static int read_request(struct subject *subject, char **operands, size_t count, struct error *err)
{
	scoped_free char *line = strv_join(&(struct strv){ operands, count }, " ");
	scoped_strv struct strv words = { 0 };
	scoped_url struct url url = { 0 };

	strv_split(&words, line, " ");

	const char *given = words.count > 1 ? words.items[1] : "";
	scoped_free char *address = xasprintf("%s%s", strstr(given, "://") ? "" : "https://",
					      given);
	if (!url_parse(address, &url))
		return error_set(err, "name a method and an address, as GET example.org/v1/items");
	subject->method = xstrdup(words.items[0]);
	for (char *at = subject->method; *at; at++)
		*at = (char)toupper((unsigned char)*at);
	subject->name = xstrdup(url.host);
	subject->port = url.port;
	subject->text = xasprintf("%s%s", url.path,
				  !*url.path || address[strcspn(address, "?") - 1] == '/' ? "/" :
											    "");
	str_replace(&subject->query, strchr(address, '?') ? strchr(address, '?') + 1 : NULL);
	if (words.count > 2)
		strv_adopt(&subject->operations,
			   strv_join(&(struct strv){ words.items + 2, words.count - 2 }, " "));
	else if (str_eq(subject->method, "GET") || str_eq(subject->method, "HEAD") ||
		 (str_eq(subject->method, "POST") && (str_ends_in(url.path, "/git-upload-pack") ||
						      strstr(url.path, "/-/npm/v1/security/"))))
		strv_push(&subject->operations, OPERATION_DOWNLOAD);
	if (words.count > 2 && words.items[2][0] == '-')
		return error_set(err, "put %s before the word http", words.items[2]);
	return words.count > 2 ? http_check_operation(subject->operations.items[0], err) : 0;
}

static int read_subject(struct subject *subject, const struct strv *operands, struct error *err)
{
	if (operands->count < 3)
		return error_set(err, "explain needs a kind and what to judge, as \"paddock policy "
				      "explain exec git push\"");

	scoped_free char *kind = word_choose(RULED_KIND_WORDS, operands->items[1], err);
	if (!kind)
		return -1;
	subject->kind = (enum request_kind)STR_INDEX(request_kind_names, kind);
	if (subject->kind == KIND_NET)
		return read_place(subject, operands->items + 2, err);
	if (subject->kind == KIND_HTTP)
		return read_request(subject, operands->items + 2, operands->count - 2, err);
	if (subject->kind == KIND_TOOL) {
		subject->name = xstrdup(operands->items[2]);
		subject->text =
			strv_join(&(struct strv){ operands->items + 3, operands->count - 3 }, " ");
	} else {
		read_command(subject, operands->items + 2);
	}
	return 0;
}

static bool is_set(const struct policy *policy, const char *path, const char *value)
{
	return str_eq(policy_get(policy, path)->value, value);
}

/* What the run's other settings make of a ruling; NULL if they leave it alone. */
static const char *find_caveat(const struct policy *policy, const struct subject *subject,
			       enum action *action)
{
	const struct promises *promises = promises_by_word(policy_get(policy, "isolation")->value);

	if ((subject->kind == KIND_EXEC && !promises->calls) ||
	    (kind_uses_network(subject->kind) &&
	     (!promises->network || is_set(policy, "net.mode", "host")))) {
		*action = ACTION_ALLOW;
		return "the run would have no such wall, so no rule applies";
	}
	if (kind_uses_network(subject->kind) && is_set(policy, "net.mode", "none")) {
		*action = ACTION_DENY;
		return "net.mode is none, so nothing can be reached";
	}
	if (subject->kind == KIND_NET &&
	    rulebook_find_http(&policy->book, subject->name, subject->port))
		return "rules on http name it, so each request is judged by itself; explain http "
		       "says how";
	if (*action == ACTION_ALLOW && subject->kind == KIND_TOOL && tool_family(subject->name) &&
	    !subject_shell_text(subject))
		return is_set(policy, "tools.write", "workspace") ?
			       "only for what the run can see; and writes only in the workspace "
			       "and the outbox" :
			       "only for what the run can see, or write";
	if (*action == ACTION_ASK && is_set(policy, "ask.enabled", "false")) {
		*action = ACTION_DENY;
		return "the run would ask nobody, so a question is a denial";
	}
	return NULL;
}

static json_object *describe(const struct policy *policy, const struct subject *subject,
			     const struct ruling *ruling)
{
	json_object *object = json_object_new_object();
	scoped_free char *path = xasprintf("defaults.%s",
					   request_kind_names[kind_of_default(subject->kind)]);
	scoped_free char *pattern = ruling->rule ? rule_describe(ruling->rule) : NULL;
	bool has_reason = ruling->special || (ruling->rule && ruling->rule->reason);
	scoped_free char *reason = has_reason ? ruling_reason(ruling, subject) : NULL;
	bool may_forward = subject->argv.count > 0 && !is_set(policy, "mode", "scratch") &&
			   !is_set(policy, "mode", "virtual");
	const struct rule *forward = may_forward ? judge_forward(&policy->book, subject) : NULL;
	scoped_free char *forwarded = ruling_cite(&(struct ruling){ .rule = forward });
	enum action action = ruling->action;
	const char *caveat = find_caveat(policy, subject, &action);

	json_set_string(object, "action", action_names[action]);
	json_set_string(object, "by", decider_names[ruling->by]);
	json_set_string(object, "rule", pattern);
	if (ruling->rule)
		json_set_string(object, "source", ruling->rule->source);
	else if (!ruling->special)
		json_set_string(object, "source", policy_get(policy, path)->source);
	json_set_string(object, "reason", reason);
	json_set_string(object, "forward", forwarded);
	json_set_string(object, "note", caveat);
	return object;
}

static int explain(struct call *call, struct plan *plan, struct layers *layers, struct error *err)
{
	scoped_subject struct subject subject = { 0 };
	scoped_rulebook struct rulebook grants = { 0 };
	struct table table = { .shape = "ll" };
	json_object_iter field;

	layers->waits_for_managers = call->operands.count > 1 &&
				     strcasecmp(call->operands.items[1], "http") == 0;
	if (load(call, plan, layers, err) < 0)
		return -1;
	say_trust(layers);
	if (read_subject(&subject, &call->operands, err) < 0)
		return call_misused(call, err);

	struct ruling ruling = local_judge(&call->client, &layers->policy.book, plan->workspace,
					   &subject, &grants);
	scoped_json json_object *object = describe(&layers->policy, &subject, &ruling);
	if (call_option(call, "json")) {
		print_json(TAKE(object));
		return 0;
	}

	scoped_free char *command = text_command(&subject.argv);
	if (subject.argv.count > 0)
		table_add_texts(&table, "command", command);
	json_object_object_foreachC(object, field)
		table_add_texts(&table, field.key, json_object_get_string(field.val));
	table_print(&table, false);
	return 0;
}

static int trust(struct call *call, struct plan *plan, struct layers *layers, struct error *err)
{
	bool revokes = call_option(call, "revoke") != NULL;
	struct strv *loosened = &layers->policy.withheld;

	if (plan_from_call(plan, call, err) < 0 || plan_find_workspace(plan, err) < 0)
		return -1;
	if (!plan->workspace)
		return error_set(err, "scratch mode has no workspace, and so no policy to trust");
	if ((revokes ? trust_withdraw(plan->workspace, err) :
		       trust_give(plan->workspace, false, loosened, err)) < 0)
		return -1;

	scoped_free char *path = path_join(plan->workspace, WORKSPACE_POLICY);
	if (call_option(call, "json")) {
		json_object *result = json_object_new_object();

		json_set_string(result, "path", path);
		json_set_bool(result, "trusted", !revokes);
		json_set_strv(result, "loosens", loosened);
		print_json(result);
		return 0;
	}
	if (revokes)
		print_line("%s can now only tighten.", path);
	else
		print_line("%s is trusted as it is now%s", path,
			   loosened->count ? ", which brings:" : ".");
	for (size_t i = 0; i < loosened->count; i++)
		print_line("  %s", loosened->items[i]);
	return 0;
}

static int run(struct call *call, struct error *err)
{
	static const struct {
		const char *name;
		int (*act)(struct call *call, struct plan *plan, struct layers *layers,
			   struct error *err);
		bool takes_operands;
	} verbs[] = { { "show", show, false },
		      { "check", check, true },
		      { "explain", explain, true },
		      { "trust", trust, false } };
	scoped_free char *name =
		word_choose("show check explain trust suggest test",
			    call->operands.count ? call->operands.items[0] : "show", err);
	scoped_plan struct plan plan = { 0 };
	scoped_layers struct layers layers = { 0 };

	if (name && str_eq(name, "suggest"))
		return policy_suggest(call, err);
	if (name && str_eq(name, "test"))
		return policy_test(call, err);
	for (size_t i = 0; name && i < ARRAY_LEN(verbs); i++) {
		if (!str_eq(name, verbs[i].name))
			continue;
		if (call->operands.count > 1 && !verbs[i].takes_operands)
			error_set(err,
				  "policy %s does not take \"%s\"; a policy is added with "
				  "--policy, and a workspace named with -C",
				  name, call->operands.items[1]);
		else if (call_option(call, "revoke") && verbs[i].act != trust)
			error_set(err, "only \"policy trust\" takes --revoke");
		else
			return verbs[i].act(call, &plan, &layers, err);
	}
	return call_misused(call, err);
}

const struct command command_policy = {
	.name = "policy",
	.operands = "show | check [FILE...] | explain KIND WORD... | trust | suggest RUN... | test "
		    "FILE RUN...",
	.summary = "show, check, explain or trust a policy, or learn one from past runs",
	.example = "paddock policy suggest form",
	.details = "  show     every value and rule that a run here would get, with its source\n"
		   "  check    read every layer, and name the first mistake\n"
		   "  explain  what would be decided: \"exec git push\", \"host gh pr view\",\n"
		   "           \"net example.org:443\" or \"tool bash 'ls | wc'\"\n"
		   "  trust    let the workspace's .paddock.json, as it is now, loosen too\n"
		   "  suggest  the narrowest rules for all that you allowed in those runs\n"
		   "  test     which decisions of those runs a file or a preset would change\n"
		   "\"man paddock-policy\" has the format.",
	.options = OPTIONS({ "revoke", 0, NULL, "with trust: take it back" }, OPTION_JSON),
	.shared_options = sandbox_options,
	.optional = ANY_NUMBER,
	.command_at = 3,
	.command_verb = "explain",
	.run = run,
};
