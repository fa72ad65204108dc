#include "setup.h"

#include <ctype.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "paddock/agents/payload.h"
#include "paddock/base/fd.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/text.h"
#include "paddock/base/user.h"
#include "paddock/kinds/shell.h"
#include "paddock/model/credential.h"
#include "paddock/profiles/words.h"
#include "paddock/store/folder.h"
#include "userfiles.h"

/* Agents run the tool if its hook merely fails. */
#define OR_BLOCK " || { echo 'Paddock could not judge this call, so it is blocked' >&2; exit 2; }"

/* Where a name that has no value is noted. */
#define UNKNOWN "{"

static char *expand_text(json_object *values, const char *text)
{
	struct buf out = { 0 };

	while (*text) {
		size_t length = *text == '{' ? strcspn(text + 1, "{}") : 0;
		scoped_free char *name = length && text[length + 1] == '}' ?
						 xstrndup(text + 1, length) :
						 NULL;
		const char *value = name ? json_get_string(values, name, NULL) : NULL;

		if (name && !value && (*name == '$' || islower((unsigned char)*name)) &&
		    !strpbrk(name, " =\"':;,"))
			json_set_string(values, UNKNOWN, name);
		buf_append(&out, value ? value : text, value ? strlen(value) : 1);
		text += value ? length + 2 : 1;
	}
	return buf_take(&out);
}

static json_object *expand(json_object *values, json_object *value)
{
	json_object *item, *copy;

	if (json_object_is_type(value, json_type_string)) {
		scoped_free char *text = expand_text(values, json_object_get_string(value));

		return json_object_new_string(text);
	}
	if (json_object_is_type(value, json_type_array)) {
		copy = json_object_new_array();
		json_each(item, value)
			json_object_array_add(copy, expand(values, item));
		return copy;
	}
	if (!json_object_is_type(value, json_type_object))
		return json_object_get(value);
	copy = json_object_new_object();
	json_object_object_foreach(value, name, member) {
		scoped_free char *key = expand_text(values, name);

		json_set(copy, key, expand(values, member));
	}
	return copy;
}

/* A profile may name Paddock's own folders, such as the outbox. */
static void name_as_seen(const struct run *run, json_object *value)
{
	json_object_iter member;
	json_object *item;

	if (json_object_is_type(value, json_type_array)) {
		json_each(item, value)
			name_as_seen(run, item);
	} else if (json_object_is_type(value, json_type_object)) {
		json_object_object_foreachC(value, member)
			name_as_seen(run, member.val);
	} else if (str_after(json_string(value, ""), INSIDE_ROOT "/")) {
		scoped_free char *seen = run_path_as_seen(run, json_object_get_string(value));

		json_object_set_string(value, seen);
	}
}

/*
 * Without walls the hook's command names its run, as agents may clear its environment. It cannot
 * where it is kept in a home that runs share.
 */
static void add_hooks(json_object *values, const struct run *run, const char *program,
		      const char *format)
{
	scoped_strv struct strv words = { 0 };

	if (!*format)
		return;
	if (!plan_promises(&run->plan)->files &&
	    !json_get_string(run->plan.profile, "homeEnv", NULL)) {
		strv_push(&words, "env");
		strv_printf(&words, RUN_DIR_VARIABLE "=%s", run->dir);
	}
	strv_push(&words, program);
	strv_push(&words, "hook");
	strv_push(&words, format);

	scoped_free char *hook = text_command(&words);
	scoped_free char *guarded = xasprintf("%s" OR_BLOCK, hook);
	scoped_free char *report = xasprintf("%s --report", hook);

	json_set_string(values, "hook", hook);
	json_set_string(values, "guardedHook", guarded);
	json_set_string(values, "report", report);
}

static json_object *list_values(const struct run *run, const char *cwd,
				const struct strv *variables, const char *program)
{
	json_object *values = json_object_new_object();
	scoped_free char *dir = plan_promises(&run->plan)->mounts ?
					xstrdup(INSIDE_AGENT) :
					path_join(run->dir, FOLDER_AGENT);
	scoped_free char *nonce = xasprintf("%08" PRIx32 "%08" PRIx32, arc4random(), arc4random());

	json_set_string(values, "dir", dir);
	json_set_string(values, "nonce", nonce);
	json_set_string(values, "cwd", cwd);
	json_set_string(values, "quotedCwd",
			json_exact(json_get(values, "cwd", json_type_string), NULL));
	add_hooks(values, run, program, json_get_string(run->plan.profile, "dialect", ""));
	strv_each(entry, variables) {
		scoped_free char *name = xasprintf("$%.*s", (int)strcspn(entry, "="), entry);

		json_set_string(values, name, strchr(entry, '=') + 1);
	}
	return values;
}

/* An option that would replace one of our files is taken out, and merged into that file. */
static int take_merged(json_object *profile, const struct strv *given, struct strv *kept,
		       const struct plan *plan, struct error *err)
{
	json_object *merges = json_get(profile, "merges", json_type_object);
	json_object *files = json_get(profile, "files", json_type_object);

	for (size_t i = 0; i < given->count; i++) {
		const char *word = given->items[i];
		scoped_free char *option = xstrndup(word, strcspn(word, "="));
		const char *name = files && !strv_contains(kept, "--") ?
					   json_get_string(merges, option, NULL) :
					   NULL;
		const char *value = NULL;

		if (name)
			value = word[strlen(option)] ? word + strlen(option) + 1 :
						       given->items[++i];
		if (!value) {
			strv_push(kept, word);
			continue;
		}

		json_object *merged = user_file_read_option(value, plan, err);
		if (!merged)
			return error_context(err, "%s", option);
		json_blend(merged, json_get(files, name, json_type_object));
		json_set(files, name, merged);
	}
	return 0;
}

static int check_given(const struct plan *plan, json_object *profile, const struct strv *given,
		       struct error *err)
{
	json_object *refused;

	if (given->count + 1 == plan->command.count && shell_is_named(plan->command.items[0]) &&
	    json_count(json_get(profile, "arguments", json_type_array)))
		return error_set(err,
				 "%s needs arguments of Paddock's, which a shell would take for "
				 "its own; run it directly, or from a script that passes on \"$@\"",
				 plan->agent);
	json_each(refused, json_get(profile, "refuses", json_type_array))
		for (size_t i = 0; i < given->count; i++)
			if (fnmatch(json_object_get_string(refused), given->items[i], 0) == 0)
				return error_set(err,
						 "%.60s would replace Paddock's hook; "
						 "put yours in the settings of %s",
						 given->items[i], plan->agent);
	return 0;
}

/* Homes are shared, so the latest conversation in one need not be that of the run before. */
static void name_session(struct strv *words, json_object *profile, const char *session)
{
	const struct strv latest = words_find_latest(words, profile);

	if (latest.count == 0)
		return;

	scoped_strv struct strv old = *words;
	size_t before = (size_t)(latest.items - old.items);

	*words = (struct strv){ 0 };
	strv_extend(words, &(struct strv){ old.items, before });
	json_get_strv(json_get(profile, "resumes", json_type_object), "named", words);
	strv_push(words, session);
	strv_extend(words, &(struct strv){ latest.items + latest.count,
					   old.count - before - latest.count });
}

/* Appends the groups of arguments that belong before the user's word number `at`. */
static void add_groups(struct strv *command, json_object *profile, const struct strv *users,
		       size_t at, bool is_plain)
{
	json_object *group;

	json_each(group, json_get(profile, "arguments", json_type_array)) {
		scoped_strv struct strv unless = { 0 };
		size_t place = 0;

		json_get_strv(group, "unless", &unless);
		for (size_t next = 0;
		     words_next_value(users, json_get_string(group, "after", ""), &next);)
			place = next;

		scoped_free char *options = strv_join(&unless, " ");
		if (place == at && !words_give(users, options) &&
		    (!is_plain || json_get_bool(group, "evenIfPlain")))
			json_get_strv(group, "words", command);
	}
}

/* Returns 1 if the agent has been given its arguments, which a mere subcommand of its is not. */
static int make_command(struct agent_setup *setup, const char *session, struct error *err)
{
	const struct plan *plan = &setup->home.run->plan;
	json_object *profile = setup->home.profile;
	const struct strv given = words_after_agent(&plan->command, profile);
	scoped_strv struct strv plain = { 0 };
	scoped_strv struct strv kept = { 0 };

	json_get_strv(profile, "plain", &plain);
	if (plan->is_bare) {
		strv_extend(&setup->command, &plan->command);
		return 0;
	}
	strv_extend(&setup->command,
		    &(struct strv){ plan->command.items, plan->command.count - given.count });
	if (plan->is_login || (given.count > 0 && strv_contains(&plain, given.items[0]))) {
		add_groups(&setup->command, profile, &given, 0, true);
		strv_extend(&setup->command, &given);
		return 0;
	}
	if (check_given(plan, profile, &given, err) < 0 ||
	    take_merged(profile, &given, &kept, plan, err) < 0)
		return -1;
	if (session)
		name_session(&kept, profile, session);
	strv_extend(&setup->command, &setup->home.options);
	for (size_t i = 0; i <= kept.count; i++) {
		add_groups(&setup->command, profile, &kept, i, false);
		if (i < kept.count)
			strv_push(&setup->command, kept.items[i]);
	}
	return 1;
}

/*
 * The agent lays the "env" of its settings over its environment, so the settings that it ranks
 * highest must name the gateway.
 */
static void settle_variables(struct home *home, json_object *values)
{
	const struct plan *plan = &home->run->plan;
	json_object *profile = home->profile;
	json_object *merges = json_get(profile, "merges", json_type_object), *written;
	json_object *files = json_get(profile, "files", json_type_object);
	const char *name = json_get_string(merges, provider_text(profile, "option", ""), "");
	json_object *file = json_get(files, name, json_type_object);

	home_sift_variables(home, file);
	json_each(written, (file ? plan->credentials : NULL)) {
		const char *const names[] = { credential_of(written).env,
					      credential_of(written).url_env };

		if (!json_get(file, "env", json_type_object))
			json_set(file, "env", json_object_new_object());
		for (size_t i = 0; i < ARRAY_LEN(names); i++) {
			scoped_free char *key = xasprintf("$%s", names[i]);

			json_set_string(json_get(file, "env", json_type_object), names[i],
					json_get_string(values, key, NULL));
		}
	}
}

static int write_files(const struct home *home, const struct hook_format *format, struct error *err)
{
	json_object *files = json_get(home->profile, "files", json_type_object);

	if (mkdirat(home->dir, FOLDER_AGENT, 0700) < 0)
		return error_errno(err, "cannot create the agent's folder");

	scoped_fd int dir = fs_open_folder(home->dir, FOLDER_AGENT);
	if (format && format->helper &&
	    fs_replace(dir, format->helper_name, format->helper, strlen(format->helper), err) < 0)
		return -1;
	if (!files)
		return 0;

	SCOPED(redactor_free) struct redactor of_settings = { 0 };
	secrets_mask_in(&home->secrets, &of_settings);
	json_object_object_foreach(files, name, file) {
		redact_json(&home->run->redactor, file);
		redact_json(&of_settings, file);

		const char *text = json_exact(file, NULL);
		if (fs_replace(dir, name, text, strlen(text), err) < 0)
			return -1;
	}
	return 0;
}

int agent_setup_prepare(struct agent_setup *setup, const char *cwd, const struct strv *variables,
			const char *session, struct error *err)
{
	static const char *const hooks[] = { "hook", "guardedHook", "report" };
	struct home *home = &setup->home;
	const struct plan *plan = &home->run->plan;
	const struct hook_format *format =
		hook_format_find(json_get_string(plan->profile, "dialect", ""), err);
	scoped_free char *program = plan_promises(plan)->files ?
					    run_path_as_seen(home->run, INSIDE_BIN "/paddock") :
					    own_program(err);

	if (!program)
		return -1;

	scoped_json json_object *values = list_values(home->run, cwd, variables, program);
	scoped_json json_object *worded = json_object_new_object();

	/* The braces in its patterns stand for no names. */
	json_merge(worded, plan->profile);
	json_object_object_del(worded, "screen");
	json_object_object_del(worded, "trial");
	home->profile = expand(values, worded);
	name_as_seen(home->run, home->profile);
	if (json_get_string(values, UNKNOWN, NULL))
		return error_set(err, "the profile of %s has {%s}, which stands for nothing here%s",
				 plan->agent, json_get_string(values, UNKNOWN, ""),
				 format ? "" : "; the hook's commands need a \"dialect\"");
	if (home->fd >= 0 && home_refresh(home, err) < 0)
		return -1;

	int is_fitted = make_command(setup, session, err);

	settle_variables(home, values);
	if (is_fitted < 0 || write_files(home, format, err) < 0)
		return -1;
	for (size_t i = 0; is_fitted && format && i < ARRAY_LEN(hooks); i++)
		strv_push(&setup->hooks, json_get_string(values, hooks[i], ""));

	json_object *environment = json_get(home->profile, "environment", json_type_object);
	json_object_iter each;

	if (is_fitted && environment)
		json_object_object_foreachC(environment, each)
			strv_printf(&setup->environment, "%s=%s", each.key,
				    json_object_get_string(each.val));
	if (format && format->helper)
		strv_printf(&setup->environment, "PADDOCK_PROGRAM=%s", program);

	const char *providers = json_get_string(plan->profile, "providers", NULL);
	if (providers)
		strv_printf(&setup->environment, "PADDOCK_PROVIDERS=%s", providers);
	return 0;
}

void agent_setup_free(struct agent_setup *setup)
{
	strv_free(&setup->command);
	strv_free(&setup->environment);
	strv_free(&setup->hooks);
	json_release(&setup->home.profile);
	json_release(&setup->home.own_files);
	strv_free(&setup->home.options);
	secrets_free(&setup->home.secrets);
	fd_close(&setup->home.fd);
}
