#include "paddock/agents/provider.h"

#include <json-c/json_pointer.h>
#include <strings.h>

#include "paddock/agents/login.h"
#include "paddock/agents/programs.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/user.h"
#include "paddock/model/credential.h"
#include "paddock/profiles/builtin.h"
#include "paddock/profiles/words.h"
#include "paddock/secrets/secrets.h"
#include "userfiles.h"

#define PROVIDER_SOURCE "the agent's settings"

/* An adapter is handed the first member, and its calls lead back to the rest. */
struct choosing {
	struct provider_setup setup;
	const struct plan *plan;
	struct policy *policy;

	/* Owned, and only of the variables that the profile has a use for. */
	json_object *values;
	json_object *doubted; /* what a project sets and only the user may, each as [value, file] */
	struct strv withheld; /* those that a project's files may not set just now */
	struct strv known;    /* the variables that the agent finds in the run by itself */
};

static json_object *recipe_of(json_object *profile)
{
	return json_get(profile, "provider", json_type_object);
}

static bool is_switch(const struct choosing *choosing, const char *name)
{
	return json_get(json_get(recipe_of(choosing->setup.profile), "switches", json_type_object),
			name, json_type_object) != NULL;
}

/* Whether the variable says where a key goes, or whose credentials are used. */
static bool is_users_to_set(const struct choosing *choosing, const char *name, const char *value)
{
	return strstr(value, "://") || is_switch(choosing, name) || str_ends_in(name, "_PROFILE");
}

static void gather_from(struct choosing *choosing, json_object *variables, const char *path,
			bool is_read_inside)
{
	const char *workspace = choosing->plan->workspace;
	json_object *each;

	json_each(each, json_get(choosing->setup.profile, "variables", json_type_array)) {
		const char *name = json_object_get_string(each);
		const char *value = json_object_get_string(json_object_object_get(variables, name));

		bool is_projects = path && workspace && path_within(path, workspace);

		if (!value || (!is_read_inside && getenv(name)) ||
		    (is_projects && strv_contains(&choosing->withheld, name)))
			continue;
		if (is_read_inside)
			strv_push_unique(&choosing->known, name);
		if (is_projects && is_users_to_set(choosing, name, value)) {
			json_set_strv(choosing->doubted, name,
				      &(struct strv){ (char *[]){ (char *)value, (char *)path },
						      2 });
			continue;
		}
		if (!str_eq(json_get_string(choosing->values, name, "\n"), value))
			json_set_string(choosing->values, name, value);
		json_object_object_del(choosing->doubted, name);
	}
}

/* The agent passes over a file that it cannot parse, and so do we. */
static void gather_settings(struct choosing *choosing, const char *path)
{
	scoped_json json_object *settings =
		path ? user_file_read_json(path, choosing->plan, IGNORED) : NULL;

	gather_from(choosing, json_get(settings, "env", json_type_object), path, true);
}

/* An adapter may have given names to values that stand in the user's settings, by JSON pointers. */
static void gather_named(struct choosing *choosing, const char *path)
{
	json_object *named = json_get(recipe_of(choosing->setup.profile), "named",
				      json_type_object);
	scoped_json json_object *settings =
		named && path ? user_file_read_json(path, choosing->plan, IGNORED) : NULL;
	json_object_iter each;
	json_object *value;

	if (settings)
		json_object_object_foreachC(named, each)
			if (json_pointer_get(settings, json_string(each.val, ""), &value) == 0)
				json_set_string(choosing->values, each.key,
						json_string(value, NULL));
}

static void gather_options(struct choosing *choosing)
{
	const struct strv given = words_after_agent(&choosing->plan->command,
						    choosing->setup.profile);
	const char *option = provider_text(choosing->setup.profile, "option", ""), *value;

	for (size_t at = 0; (value = words_next_value(&given, option, &at));) {
		scoped_json json_object *settings = user_file_read_option(value, choosing->plan,
									  IGNORED);

		gather_from(choosing, json_get(settings, "env", json_type_object), NULL, true);
	}
}

/* Only the nearest one counts, from the folder up and then in the home. */
static char *find_dotenv(const struct choosing *choosing)
{
	json_object *names = json_get(recipe_of(choosing->setup.profile), "dotenv",
				      json_type_array),
		    *name;
	scoped_free char *folder = xstrdup(choosing->plan->workspace ? choosing->plan->cwd : "/");

	while (names && !str_eq(folder, "/")) {
		scoped_free char *below = folder;

		folder = path_parent(below);
		json_each(name, names)
			if (fs_has(below, json_object_get_string(name)))
				return path_join(below, json_object_get_string(name));
	}
	json_each(name, names) {
		char *path = user_file_find(choosing->plan, choosing->setup.profile,
					    json_object_get_string(name));

		if (path)
			return path;
	}
	return NULL;
}

static void gather(struct choosing *choosing)
{
	const struct plan *plan = choosing->plan;
	json_object *profile = choosing->setup.profile, *name;
	const char *users = provider_text(profile, "settings", NULL);
	scoped_free char *settings = users ? user_file_find(plan, profile, users) : NULL;
	scoped_free char *dotenv = find_dotenv(choosing);
	scoped_free char *text = dotenv ? user_file_read(dotenv, plan, IGNORED) : NULL;
	scoped_json json_object *variables = text ? secrets_read_dotenv(text) : NULL;

	if (!choosing->values) {
		choosing->values = json_object_new_object();
		choosing->doubted = json_object_new_object();
	}
	gather_from(choosing, variables, dotenv, false);
	gather_settings(choosing, settings);
	gather_named(choosing, settings);
	json_each(name, json_get(recipe_of(profile), "projectSettings", json_type_array)) {
		scoped_free char *path =
			plan->workspace ? path_join(plan->cwd, json_object_get_string(name)) : NULL;

		gather_settings(choosing, path);
	}
	gather_options(choosing);
}

static void choosing_free(struct choosing *choosing)
{
	json_object_put(choosing->values);
	json_object_put(choosing->doubted);
	strv_free(&choosing->known);
	strv_free(&choosing->withheld);
}

static const char *value_of(const struct choosing *choosing, const char *name)
{
	const char *value = json_get_string(choosing->values, name, user_getenv(name));

	return value ? value : "";
}

void provider_export(const struct plan *plan)
{
	SCOPED(choosing_free)
	struct choosing choosing = { .setup.profile = plan->profile, .plan = plan };
	json_object_iter each;
	json_object *written;

	/* Host commands get this environment, and a project must not choose their cloud for them.
	 */
	json_get_strv(recipe_of(plan->profile), "variables", &choosing.withheld);
	json_each(written, plan->credentials)
		if (!credential_of(written).command)
			strv_remove(&choosing.withheld, credential_of(written).env);
	gather(&choosing);
	json_object_object_foreachC(choosing.values, each)
		setenv(each.key, json_object_get_string(each.val), 1);
}

/* A comma that no name follows is part of a value. */
const char *provider_list_headers(json_object *profile, struct strv *lines)
{
	const char *variable = provider_text(profile, "headersEnv", NULL);
	const char *text = variable ? user_getenv(variable) : NULL;
	const char *ends = json_get_bool(recipe_of(profile), "headersHaveCommas") ? ",\r\n" :
										    "\r\n";

	while (text && *(text += strspn(text, ", \t\r\n"))) {
		size_t length = strcspn(text, ends);

		while (text[length] == ',' &&
		       text[length + 1 + strcspn(text + length + 1, ",:\r\n")] != ':')
			length += 1 + strcspn(text + length + 1, ends);
		if (memchr(text, ':', length))
			strv_adopt(lines, xstrndup(text, length));
		text += length;
	}
	return variable;
}

static int add_setting(const struct choosing *choosing, const char *path, const char *value,
		       struct error *err)
{
	return policy_set(choosing->policy, setting_by_path(path), value, PROVIDER_SOURCE, true,
			  err);
}

/* An address that the gateway could not use is left to be asked about. */
static int allow_address(const struct choosing *choosing, const char *url, struct error *err)
{
	struct upstream upstream;

	json_set_bool(choosing->setup.profile, "hasOwnProvider", true);
	if (upstream_parse(url, &upstream, IGNORED) < 0)
		return 0;

	scoped_free char *place = endpoint_format(upstream.host, upstream.port);
	return rulebook_allow(&choosing->policy->book, KIND_NET, place, PROVIDER_SOURCE, err);
}

static const struct choosing *choosing_of(const struct provider_setup *setup)
{
	return (const struct choosing *)setup;
}

static char *find_file(const struct provider_setup *setup, const char *name)
{
	return user_file_find(choosing_of(setup)->plan, setup->profile, name);
}

static char *read_text(const struct provider_setup *setup, const char *path, struct error *err)
{
	return user_file_read(path, choosing_of(setup)->plan, err);
}

static json_object *read_json(const struct provider_setup *setup, const char *path,
			      struct error *err)
{
	return user_file_read_json(path, choosing_of(setup)->plan, err);
}

static int use_address(const struct provider_setup *setup, const char *variable, const char *url,
		       struct error *err)
{
	scoped_free char *chosen = xasprintf("%s %s", json_get_string(setup->profile, "chosen", ""),
					     url);
	scoped_free char *assignment = variable ? xasprintf("%s=%s", variable, url) : NULL;

	json_set_string(setup->profile, "chosen", chosen + strspn(chosen, " "));
	if (assignment && add_setting(choosing_of(setup), "env.set", assignment, err) < 0)
		return -1;
	return allow_address(choosing_of(setup), url, err);
}

static void use_key(const struct provider_setup *setup, const char *variable, const char *url_env,
		    const char *header)
{
	const struct choosing *choosing = choosing_of(setup);
	struct policy *policy = choosing->policy;

	/* A header may well hold a mere label. */
	if (header && user_getenv(variable) && strlen(user_getenv(variable)) < SECRET_MIN_BYTES) {
		add_setting(choosing, "env.pass", variable, IGNORED);
		return;
	}

	json_object *written = json_object_new_object();
	json_set_string(written, "env", variable);
	json_set_string(written, "urlEnv", url_env);
	json_set_string(written, "header", header);
	json_set_string(written, "source", PROVIDER_SOURCE);
	policy->credentials = policy->credentials ? policy->credentials : json_object_new_object();
	json_set(policy->credentials, variable, written);
	json_object_array_add(json_get(choosing->setup.profile, "keys", json_type_array),
			      json_object_new_string(variable));
}

static void drop_keys(const struct provider_setup *setup)
{
	const struct choosing *choosing = choosing_of(setup);
	json_object *name;

	json_each(name, json_get(choosing->setup.profile, "keys", json_type_array))
		if (choosing->policy->credentials)
			json_object_object_del(choosing->policy->credentials,
					       json_object_get_string(name));
	json_set(choosing->setup.profile, "keys", json_object_new_array());
}

/* Settings may name a variable of which the profile knows nothing, as for a key. */
static const char *find_value(const struct provider_setup *setup, const char *variable)
{
	struct choosing *choosing = (struct choosing *)setup;
	scoped_strv struct strv known = { 0 };

	json_get_strv(setup->profile, "variables", &known);
	if (!strv_contains(&known, variable)) {
		json_object_array_add(json_get(setup->profile, "variables", json_type_array),
				      json_object_new_string(variable));
		gather(choosing);
	}
	return value_of(choosing, variable);
}

static bool has_walls(const struct policy *policy)
{
	return promises_by_word(policy_get(policy, "isolation")->value)->files;
}

static bool is_passed(const struct provider_setup *setup, const char *variable)
{
	const struct policy *policy = choosing_of(setup)->policy;

	return !has_walls(policy) || policy_find_variable(policy, "env.", variable);
}

static bool is_writable(const struct provider_setup *setup, const char *name)
{
	scoped_free char *path = find_file(setup, name);

	return path && user_file_is_writable(path, choosing_of(setup)->plan);
}

static int set_variable(const struct provider_setup *setup, const char *variable, const char *value,
			struct error *err)
{
	scoped_free char *assignment = xasprintf("%s=%s", variable, value);

	return add_setting(choosing_of(setup), "env.set", assignment, err);
}

static void use_helper(const struct provider_setup *setup, struct helped_key key, const char *url)
{
	use_key(setup, key.variable, key.url_env, NULL);

	json_object *written = json_object_object_get(choosing_of(setup)->policy->credentials,
						      key.variable);
	json_set_string(written, "url", url);
	json_set_string(written, "header", key.header);
	json_set_string(written, "command", key.command);
	json_set_string(written, "region", key.region);
	if (key.command)
		json_set_bool(setup->profile, "hasKeyHelper", true);
}

static bool has_key(const struct choosing *choosing)
{
	json_object *name;

	if (json_get_bool(choosing->setup.profile, "hasKeyHelper"))
		return true;
	json_each(name, json_get(choosing->setup.profile, "keys", json_type_array))
		if (*value_of(choosing, json_object_get_string(name)))
			return true;
	return false;
}

/* A key must not go wherever a repository, or a run that has written to it, says. */
static int check_addresses(const struct choosing *choosing, struct error *err)
{
	json_object_object_foreach(choosing->doubted, name, pair) {
		const char *address = json_object_get_string(json_object_array_get_idx(pair, 0));
		const char *file = json_object_get_string(json_object_array_get_idx(pair, 1));

		bool matters = str_ends_in(name, "_PROFILE") ?
				       json_get_bool(choosing->setup.profile, "hasKeyHelper") :
				       has_key(choosing);

		if (matters && !str_eq(address, value_of(choosing, name)))
			return error_set(
				err,
				"%s sets %s, and a key goes only where you say; if you want "
				"that provider, set %s to the same in your environment",
				file, name, name);
	}
	return 0;
}

static int check_switches(const struct choosing *choosing, struct error *err)
{
	json_object *switches = json_get(recipe_of(choosing->setup.profile), "switches",
					 json_type_object);

	if (!switches)
		return 0;
	json_object_object_foreach(switches, name, part) {
		const char *value = value_of(choosing, name);

		if (!*value || str_eq(value, "0") || strcasecmp(value, "false") == 0)
			continue;
		if (!policy_find_variable(choosing->policy, "env.", name) &&
		    !strv_contains(&choosing->known, name) && has_walls(choosing->policy))
			return error_set(err,
					 "%s is set, and Paddock cannot keep that provider's "
					 "credentials outside a run; unset it, or pass it with "
					 "--env and them with --secret",
					 name);
		json_set(choosing->setup.profile, "withSwitch", json_object_get(part));
	}
	return 0;
}

/* With no key there is no gateway to add them. */
static int pass_headers(const struct choosing *choosing, struct error *err)
{
	const char *name = provider_text(choosing->setup.profile, "headersEnv", "");
	const char *value = value_of(choosing, name);

	if (!*value || has_key(choosing) || policy_find_variable(choosing->policy, "env.", name))
		return 0;
	return add_setting(choosing, strlen(value) < SECRET_MIN_BYTES ? "env.pass" : "env.secret",
			   name, err);
}

/* With a login, or a helper that prints a key, the agent goes there by itself. */
static int allow_addresses(const struct choosing *choosing, struct error *err)
{
	json_object *name;

	json_each(name, json_get(choosing->setup.profile, "variables", json_type_array)) {
		const char *value = value_of(choosing, json_object_get_string(name));

		if (str_after(value, "http") && !has_key(choosing) &&
		    allow_address(choosing, value, err) < 0)
			return -1;
	}
	return 0;
}

static int consult_adapters(const struct provider_setup *setup, struct error *err)
{
	for (const struct builtin_agent *agent = builtin_agents; agent->name; agent++) {
		const char *key = agent->adapter->provider_key;
		const char *name = key ? provider_text(setup->profile, key, NULL) : NULL;

		if (!key && str_eq(provider_text(setup->profile, "adapter", ""), agent->name))
			name = provider_text(setup->profile, "settings", "");
		if (name && agent->adapter->choose_provider &&
		    agent->adapter->choose_provider(setup, name, err) < 0)
			return -1;
	}
	return 0;
}

static int bring_programs(const struct choosing *choosing, struct error *err)
{
	scoped_strv struct strv needed = { 0 };
	scoped_strv struct strv hidden = { 0 };

	if (has_walls(choosing->policy))
		programs_list(choosing->plan, choosing->setup.profile, &needed, &hidden);
	strv_each(path, &needed)
		if (add_setting(choosing, "files.read", path, err) < 0)
			return -1;
	strv_each(path, &hidden)
		if (add_setting(choosing, "files.hide", path, err) < 0)
			return -1;
	return 0;
}

static const char *account_of(const struct policy *policy)
{
	const struct policy_value *account = policy_get(policy, "account");

	return account && !str_eq(account->value, ACCOUNT_USUAL) ? account->value : "";
}

/* Whoever names an account means that login, and no key or cloud that happens to be set. */
static int choose_account(const struct choosing *choosing, struct error *err)
{
	const char *agent = choosing->plan->agent, *account = account_of(choosing->policy);

	if (!has_walls(choosing->policy))
		return error_set(err,
				 "with --isolation none %s has your own login, and cannot have the "
				 "account %s",
				 agent, account);
	if (!json_get(json_get(choosing->setup.profile, "login", json_type_object), "files",
		      json_type_array))
		return error_set(
			err, "%s has no logins, and so no account %s; use --account " ACCOUNT_USUAL,
			agent, account);

	scoped_strv struct strv accounts = { 0 };
	login_list_accounts(agent, choosing->setup.profile, &accounts);

	scoped_free char *names = strv_join(&accounts, ", ");
	if (!strv_contains(&accounts, account))
		return error_set(err,
				 "%s has no login for the account %s%s%s; run \"paddock login %s "
				 "--account %s\" once",
				 agent, account, *names ? ", only for " : "", names, agent,
				 account);
	drop_keys(&choosing->setup);
	json_set(choosing->setup.profile, "withSwitch",
		 json_object_get(json_get(recipe_of(choosing->setup.profile), "withAccount",
					  json_type_object)));
	return allow_addresses(choosing, err);
}

json_object *provider_settle(const struct plan *plan, json_object *profile, struct policy *policy,
			     struct error *err)
{
	SCOPED(choosing_free)
	struct choosing choosing = {
		{ profile, words_after_agent(&plan->command, profile), find_file, read_text,
		  read_json, use_address, use_key, drop_keys, find_value, is_passed, is_writable,
		  set_variable, use_helper },
		plan,
		.policy = policy,
	};

	gather(&choosing);
	if (plan->is_login)
		return json_object_new_object();
	if (bring_programs(&choosing, err) < 0)
		return NULL;
	if (*account_of(policy))
		return choose_account(&choosing, err) < 0 ? NULL : TAKE(choosing.values);
	if (json_get_bool(recipe_of(profile), "prefersLogin") && !plan->is_trial &&
	    login_stored_ms(plan->agent, NULL, profile) && has_walls(policy))
		drop_keys(&choosing.setup);
	if (consult_adapters(&choosing.setup, err) < 0 || check_switches(&choosing, err) < 0 ||
	    check_addresses(&choosing, err) < 0 || allow_addresses(&choosing, err) < 0 ||
	    pass_headers(&choosing, err) < 0)
		return NULL;
	return TAKE(choosing.values);
}
