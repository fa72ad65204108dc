#include "paddock/agents/profile.h"

#include <errno.h>
#include <fcntl.h>

#include "paddock/agents/dialect.h"
#include "paddock/agents/schema.h"
#include "paddock/base/embed.h"
#include "paddock/base/fd.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/suggest.h"
#include "paddock/store/state.h"

EMBED(profile_claude, "src/agents/claude.json");
EMBED(profile_codex, "src/agents/codex.json");
EMBED(profile_gemini, "src/agents/gemini.json");
EMBED(profile_pi, "src/agents/pi.json");

static const char *const built_in[][2] = {
	{ "claude", profile_claude },
	{ "codex", profile_codex },
	{ "gemini", profile_gemini },
	{ "pi", profile_pi },
};

struct loading {
	json_object *profile;
	struct policy *policy;
	struct strv *layer_names;
};

static const char *find_built_in(const char *name)
{
	for (size_t i = 0; i < ARRAY_LEN(built_in); i++)
		if (str_eq(built_in[i][0], name))
			return built_in[i][1];
	return NULL;
}

static char *users_path(const char *name)
{
	scoped_free char *config = config_path();

	return xasprintf("%s/agents/%s%s", config, name, *name ? ".json" : "");
}

static void profile_list(struct strv *names)
{
	scoped_free char *folder = users_path("");
	scoped_strv struct strv files = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(built_in); i++)
		strv_push(names, built_in[i][0]);
	fs_list(AT_FDCWD, folder, &files);
	strv_sort(&files);
	for (size_t i = 0; i < files.count; i++) {
		scoped_free char *name = xstrndup(files.items[i], strcspn(files.items[i], "."));

		if (str_eq(files.items[i] + strlen(name), ".json") && plan_takes_name(name))
			strv_push_unique(names, name);
	}
}

static const char *find_started(const struct strv *command)
{
	static const char *const launchers[] = { "env", "nice", "npx" };
	size_t at = STR_INDEX(launchers, path_base(command->items[0])) >= 0 && command->count > 1;

	while (at > 0 && at + 1 < command->count &&
	       (command->items[at][0] == '-' || strchr(command->items[at], '=')))
		at++;
	return command->items[at];
}

char *profile_guess(const struct strv *command)
{
	const char *program = find_started(command);
	const char *name = path_base(program);
	scoped_free char *path = users_path(name);

	/* A project's own ./pi is more likely to print digits. */
	if (!plan_takes_name(name) || (program[0] == '.' && !strstr(program, "node_modules/")))
		return NULL;
	return find_built_in(name) || fs_exists(AT_FDCWD, path) ? xstrdup(name) : NULL;
}

static int add_built_in(const struct loading *loading, const char *name, struct error *err);

static int add(const struct loading *loading, const char *label, const char *namesake,
	       const struct buf *bytes, struct error *err)
{
	scoped_document struct document document = { 0 };
	scoped_document struct document policy = { 0 };

	if (document_parse(&document, label, bytes, err) < 0 || schema_check(&document, err) < 0)
		return -1;

	const char *parent = json_get_string(document.root, "extends", namesake);
	if (parent && !find_built_in(parent)) {
		error_set(err, "\"%s\" is not built in; choose " DIALECT_NAMES, parent);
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

	buf_puts(&bytes, find_built_in(name));
	return add(loading, label, NULL, &bytes, err);
}

static int add_named(const struct loading *loading, const char *name, struct error *err)
{
	scoped_free char *path = users_path(name);
	scoped_fd int file = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	scoped_buf struct buf bytes = { 0 };
	scoped_strv struct strv names = { 0 };

	if (file >= 0 && fd_read_all(file, &bytes, DOCUMENT_MAX_BYTES) == 0)
		return add(loading, path, find_built_in(name) ? name : NULL, &bytes, err);
	error_errno(err, "cannot read the profile %s", path);
	if (fs_exists(AT_FDCWD, path))
		return -1;
	if (find_built_in(name))
		return add_built_in(loading, name, err);
	profile_list(&names);

	scoped_free char *list = strv_join(&names, ", ");
	error_set(err, "there is no profile for the agent \"%s\"", name);
	return suggest_nearest(err, name, &names) ?
		       -1 :
		       error_advise(err, "choose from %s, or write %s", list, path);
}

json_object *profile_load(const char *name, struct policy *policy, struct strv *layer_names,
			  struct error *err)
{
	scoped_json json_object *profile = json_object_new_object();
	scoped_strv struct strv keys = { 0 };
	json_object *written;

	if (add_named(&(struct loading){ profile, policy, layer_names }, name, err) < 0)
		return NULL;
	json_each(written, json_get(json_get(profile, "policy", json_type_object), "credentials",
				    json_type_array))
		strv_push(&keys, json_get_string(written, "env", ""));
	json_object_object_del(profile, "policy");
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
}
