#include "paddock/agents/profile.h"

#include "paddock/agents/payload.h"
#include "paddock/base/fd.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/suggest.h"
#include "paddock/kinds/shell.h"
#include "paddock/profiles/builtin.h"
#include "paddock/profiles/words.h"
#include "paddock/screen/signs.h"
#include "paddock/store/state.h"

static int check_path(const char *path, struct error *err)
{
	scoped_free char *plain = path_absolute("/", path);

	if (*path && path[0] != '~' && str_eq(plain + 1, path))
		return 0;
	return error_set(err,
			 "\"%s\" must be a plain path below the home, as .agent/settings.json is",
			 path);
}

static int check_name(const char *name, struct error *err)
{
	return *name && name[0] != '.' && !strchr(name, '/') ?
		       0 :
		       error_set(err, "\"%s\" must be a file's name alone", name);
}

static int check_hook_format(const char *name, struct error *err)
{
	return hook_format_find(name, err) ? 0 : -1;
}

static void list_adapter_keys(struct strv *keys)
{
	for (const struct builtin_agent *agent = builtin_agents; agent->name; agent++)
		if (agent->adapter->provider_key)
			strv_push_unique(keys, agent->adapter->provider_key);
}

/* A profile's keys from this one on can also depend on the run. */
#define FIRST_VARIABLE 18
#define PROFILE_ROWS 30

static const struct schema profile_schema[PROFILE_ROWS];
static const struct schema words_schema[] = { { "[]", .type = json_type_string }, { 0 } };
static const struct schema paths_schema[] = { { "[]", json_type_string, .check = check_path },
					      { 0 } };

static const struct schema group_schema[] = {
	{ "words", json_type_array, .within = words_schema },
	{ "unless", json_type_array, .within = words_schema },
	{ "after", .type = json_type_string },
	{ "evenIfPlain", .type = json_type_boolean },
	{ 0 },
};

static const struct schema settings_schema[] = {
	{ "takes", json_type_array, .within = words_schema },
	{ "isRewritten", .type = json_type_boolean },
	{ "takesOfProject", json_type_array, .within = words_schema },
	{ "options", json_type_object, .within = SCHEMA({ "*", .type = json_type_string }) },
	{ "defaults", .type = json_type_object },
	{ "set", .type = json_type_object },
	{ 0 },
};

static const struct schema login_schema[] = {
	{ "arguments", json_type_array, .within = words_schema },
	{ "ports", json_type_array, .within = SCHEMA({ "[]", .type = json_type_int }) },
	{ "files", json_type_array, .within = paths_schema },
	{ "folderEnv", .type = json_type_string },
	{ "links", json_type_array, .within = words_schema },
	{ "mark", .type = json_type_string },
	{ "defaults", .type = json_type_object },
	{ "advice", .type = json_type_string },
	{ 0 },
};

static const struct schema provider_schema[] = {
	{ "settings", json_type_string, .check = check_path },
	{ "adapter", json_type_string, .check = check_hook_format },
	{ "variables", json_type_array, .within = words_schema },
	{ "projectSettings", json_type_array, .within = paths_schema },
	{ "option", .type = json_type_string },
	{ "dotenv", json_type_array, .within = paths_schema },
	{ "", json_type_string, .check = check_path, .list_keys = list_adapter_keys },
	{ "headersEnv", .type = json_type_string },
	{ "headersHaveCommas", .type = json_type_boolean },
	{ "prefersLogin", .type = json_type_boolean },
	{ "withAccount", json_type_object, .within = profile_schema + FIRST_VARIABLE },
	{ "switches", json_type_object,
	  .within = SCHEMA({ "*", json_type_object, .within = profile_schema + FIRST_VARIABLE }) },
	{ 0 },
};

static const struct schema resumes_schema[] = {
	{ "latest", json_type_array, .within = words_schema },
	{ "named", json_type_array, .within = words_schema },
	{ "anywhere", .type = json_type_boolean },
	{ "arguments", json_type_array, .within = words_schema },
	{ "drops", json_type_array, .within = words_schema },
	{ 0 },
};

static const struct schema prompt_schema[] = {
	{ "after", json_type_array, .within = words_schema },
	{ "isTyped", .type = json_type_boolean },
	{ "tickKey", .type = json_type_string },
	{ "finishKey", .type = json_type_string },
	{ 0 },
};

static const struct schema texts_schema[] = { { "*", .type = json_type_string }, { 0 } };

static const struct schema trial_schema[] = {
	{ "api", .type = json_type_string },
	{ "arguments", json_type_array, .within = words_schema },
	{ "tool", .type = json_type_string },
	{ "input", .type = json_type_object },
	{ "env", json_type_object, .within = texts_schema },
	{ 0 },
};

static const struct schema screen_schema[] = {
	{ "working", json_type_string, .check = signs_check },
	{ "ready", json_type_string, .check = signs_check },
	{ "failing", json_type_string, .check = signs_check },
	{ 0 },
};

static const struct schema profile_schema[PROFILE_ROWS] = {
	{ "extends", .type = json_type_string },
	{ "program", .type = json_type_string },
	{ "package", .type = json_type_string },
	{ "tested", .type = json_type_string },
	{ "trial", json_type_object, .within = trial_schema },
	{ "dialect", json_type_string, .check = check_hook_format },
	{ "folder", json_type_string, .check = check_path },
	{ "folderEnv", .type = json_type_string },
	{ "homeEnv", .type = json_type_string },
	{ "login", json_type_object, .within = login_schema },
	{ "provider", json_type_object, .within = provider_schema },
	{ "resumes", json_type_object, .within = resumes_schema },
	{ "prompt", json_type_object, .within = prompt_schema },
	{ "screen", json_type_object, .within = screen_schema },
	{ "policy", .type = json_type_object },
	{ "withKey", json_type_object, .within = profile_schema + FIRST_VARIABLE },
	{ "withWalls", json_type_object, .within = profile_schema + FIRST_VARIABLE },
	{ "withoutWalls", json_type_object, .within = profile_schema + FIRST_VARIABLE },
	[FIRST_VARIABLE] = { "arguments", json_type_array,
			     .within = SCHEMA({ "[]", json_type_object, .within = group_schema }) },
	{ "plain", json_type_array, .within = words_schema },
	{ "refuses", json_type_array, .within = words_schema },
	{ "files", json_type_object,
	  .within = SCHEMA({ "*", json_type_object, .check = check_name }) },
	{ "environment", json_type_object, .within = texts_schema },
	{ "merges", json_type_object, .within = SCHEMA({ "*", .type = json_type_string }) },
	{ "copies", json_type_array, .within = paths_schema },
	{ "settings", json_type_object,
	  .within = SCHEMA(
		  { "*", json_type_object, .within = settings_schema, .check = check_path }) },
	{ "instructions", json_type_string, .check = check_path },
	{ "perRun", json_type_array, .within = paths_schema },
	{ "project", json_type_object,
	  .within = SCHEMA({ "*", json_type_object, .check = check_path }) },
	{ 0 },
};

struct loading {
	json_object *profile;
	struct policy *policy;
	struct strv *layer_names;
};

static char *users_path(const char *name)
{
	scoped_free char *config = config_path();

	return xasprintf("%s/agents/%s%s", config, name, *name ? ".json" : "");
}

void profile_list(struct strv *names)
{
	scoped_free char *folder = users_path("");
	scoped_strv struct strv files = { 0 };

	for (const struct builtin_agent *agent = builtin_agents; agent->name; agent++)
		strv_push(names, agent->name);
	fs_list(AT_FDCWD, folder, &files);
	strv_sort(&files);
	strv_each(file, &files) {
		scoped_free char *name = xstrndup(file, strcspn(file, "."));

		if (str_eq(file + strlen(name), ".json") && plan_takes_name(name))
			strv_push_unique(names, name);
	}
}

/* Past wrappers and their options. Of those that take a value, only npx's is common. */
static const char *find_started(const struct strv *command)
{
	static const char *const launchers[] = { "bunx", "env", "nice", "nohup", "npx", "pnpx" };
	size_t at = 0;

	while (at + 1 < command->count &&
	       STR_INDEX(launchers, path_base(command->items[at])) >= 0) {
		while (++at + 1 < command->count &&
		       (command->items[at][0] == '-' || strchr(command->items[at], '=')))
			at += at + 2 < command->count && (str_eq(command->items[at], "-u") ||
							  str_eq(command->items[at], "-n"));
	}
	return command->items[at];
}

static const char *find_by_package(const char *word)
{
	bool may_be_one = word[0] == '@' || (strchr(word, '-') && !strchr(word, '/'));

	for (const struct builtin_agent *agent = builtin_agents; may_be_one && agent->name;
	     agent++) {
		scoped_json json_object *profile = json_parse(agent->profile,
							      strlen(agent->profile), IGNORED);

		if (word_names_agent(word, profile))
			return agent->name;
	}
	return NULL;
}

/* A project's own ./NAME is more likely to be some other program. */
char *profile_guess(const struct strv *command)
{
	const char *program = find_started(command), *packaged = find_by_package(program);
	scoped_free char *name = xstrndup(path_base(program), strcspn(path_base(program), "@"));

	if (packaged)
		return xstrdup(packaged);
	if (!plan_takes_name(name) || (program[0] == '.' && !strstr(program, "node_modules/")))
		return NULL;
	return profile_exists(name) ? TAKE(name) : NULL;
}

void profile_unwrap(struct strv *command)
{
	const char *text = command->count == 3 && str_eq(command->items[1], "-c") ?
				   shell_text_of(command) :
				   NULL;
	const char *after_exec = text ? str_after(text, "exec ") : NULL;
	scoped_free char *whole = text ? xasprintf("env %s", after_exec ? after_exec : text) : NULL;
	scoped_shell_parts struct shell_parts parts = { 0 };

	if (!whole || !shell_split(whole, &parts) || parts.count != 1 || parts.items[0].count < 2)
		return;

	const struct strv *words = &parts.items[0];
	scoped_free char *agent = profile_guess(words);
	size_t first = !strchr(words->items[1], '=');

	if (agent) {
		strv_free(command);
		strv_extend(command, &(struct strv){ words->items + first, words->count - first });
	}
}

bool profile_is_in_text(const struct strv *command)
{
	const char *text = shell_text_of(command);
	scoped_shell_parts struct shell_parts parts = { 0 };

	if (text)
		shell_sketch(text, "", &parts);
	for (size_t i = 0; i < parts.count; i++) {
		const struct strv *words = &parts.items[i];
		scoped_free char *agent = words->count > 0 ? profile_guess(words) : NULL;

		if (agent)
			return true;
	}
	return false;
}

bool profile_is_built_in(const char *name)
{
	return builtin_find(name) != NULL;
}

bool profile_is_started_by(json_object *profile, const struct strv *command)
{
	const char *packaged = find_by_package(find_started(command));

	return word_names_agent(packaged ? packaged : find_started(command), profile);
}

bool profile_exists(const char *name)
{
	scoped_free char *path = users_path(name);

	return builtin_find(name) || fs_exists(AT_FDCWD, path);
}

bool profile_resumes_latest(json_object *profile, const struct strv *command)
{
	const struct strv given = words_after_agent(command, profile);

	return words_find_latest(&given, profile).count > 0;
}

static int add_built_in(const struct loading *loading, const char *name, struct error *err);

static int add(const struct loading *loading, const char *label, const char *namesake,
	       const struct buf *bytes, struct error *err)
{
	scoped_document struct document document = { 0 };
	scoped_document struct document policy = { 0 };

	if (document_parse(&document, label, bytes, err) < 0 ||
	    document_check(&document, "", document.root, json_type_object, profile_schema, err) < 0)
		return -1;

	const char *parent = json_get_string(document.root, "extends", namesake);
	if (parent && !builtin_find(parent)) {
		scoped_free char *names = builtin_list_names();

		error_set(err, "\"%s\" is not built in; choose %s", parent, names);
		return document_blame(&document, "extends", err);
	}
	if (parent && add_built_in(loading, parent, err) < 0)
		return -1;
	strv_push(loading->layer_names, label);
	document_part(&document, "policy", &policy);
	json_blend(loading->profile, document.root);
	return policy.root ? policy_add(loading->policy, &policy, true, err) : 0;
}

static int add_built_in(const struct loading *loading, const char *name, struct error *err)
{
	scoped_free char *label = xasprintf(PROFILE_SOURCE "%s", name);
	scoped_buf struct buf bytes = { 0 };

	buf_puts(&bytes, builtin_find(name)->profile);
	return add(loading, label, NULL, &bytes, err);
}

static int add_named(const struct loading *loading, const char *name, struct error *err)
{
	scoped_free char *path = users_path(name);
	scoped_fd int file = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	scoped_buf struct buf bytes = { 0 };
	scoped_strv struct strv names = { 0 };

	if (file >= 0 && fd_read_all(file, &bytes, DOCUMENT_MAX_BYTES) == 0)
		return add(loading, path, builtin_find(name) ? name : NULL, &bytes, err);
	error_errno(err, "cannot read the profile %s", path);
	if (fs_exists(AT_FDCWD, path))
		return -1;
	if (builtin_find(name))
		return add_built_in(loading, name, err);
	profile_list(&names);

	scoped_free char *list = strv_join(&names, ", ");
	error_set(err, "there is no profile for the agent \"%s\"", name);
	return suggest_nearest(err, name, &names) ?
		       -1 :
		       error_advise(err, "choose from %s, or write %s", list, path);
}

/* All that has a say in which provider the agent talks to, and how. `keys` gets those with keys. */
static void list_variables(json_object *profile, struct strv *keys)
{
	json_object *policy = json_get(profile, "policy", json_type_object), *written;
	json_object *provider = json_get(profile, "provider", json_type_object);
	json_object *switches = json_get(provider, "switches", json_type_object);
	scoped_strv struct strv names = { 0 };
	json_object_iter each;

	json_get_strv(json_get(policy, "env", json_type_object), "pass", &names);
	json_get_strv(provider, "variables", &names);
	json_each(written, json_get(policy, "credentials", json_type_array)) {
		strv_push(keys, json_get_string(written, "env", ""));
		strv_push(&names, json_get_string(written, "env", ""));
		strv_push_unique(&names, json_get_string(written, "urlEnv", ""));
	}
	if (json_get_string(provider, "headersEnv", NULL))
		strv_push(&names, json_get_string(provider, "headersEnv", NULL));
	if (switches)
		json_object_object_foreachC(switches, each)
			strv_push(&names, each.key);
	json_set_strv(profile, "variables", &names);
}

json_object *profile_load(const char *name, struct policy *policy, struct strv *layer_names,
			  struct error *err)
{
	scoped_json json_object *profile = json_object_new_object();
	scoped_strv struct strv keys = { 0 };

	if (add_named(&(struct loading){ profile, policy, layer_names }, name, err) < 0)
		return NULL;
	list_variables(profile, &keys);
	json_object_object_del(profile, "policy");
	if (!json_get(profile, "copies", json_type_array))
		json_set(profile, "copies", json_object_new_array());
	json_set_strv(profile, "keys", &keys);
	if (!json_get_string(profile, "program", NULL))
		json_set_string(profile, "program", name);
	return TAKE(profile);
}

static void settle(json_object *profile, const char *key, bool applies)
{
	scoped_json json_object *part = json_object_get(json_get(profile, key, json_type_object));

	json_object_object_del(profile, key);
	if (applies)
		json_blend(profile, part);
}

void profile_settle(json_object *profile, bool has_key, bool has_walls)
{
	settle(profile, "withKey", has_key);
	settle(profile, "withWalls", has_walls);
	settle(profile, "withoutWalls", !has_walls);
	settle(profile, "withSwitch", true);
}
