#include "home.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "paddock/base/embed.h"
#include "paddock/base/fd.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/tree.h"
#include "paddock/files/userfile.h"
#include "userfiles.h"

/* Each thing is made under this name in the run's folder, out of reach, and then moved. */
#define STAGED "staged"
#define COPIED_MAX_BYTES ((int64_t)USER_FILE_MAX_BYTES)
#define COPIED_MAX_FILES 10000
#define DEPTH_MAX 32

EMBED(agent_notes, "src/agents/notes.md");
EMBED(agent_notes_without_mounts, "src/agents/notes-landlock.md");

/* Returns its path in the run, for the caller to own. Runs that share a home agree on that. */
static char *keep_for_agent(struct home *home, const char *name, const struct buf *text)
{
	scoped_free char *flat = str_substitute(name, "/", "_");
	scoped_free char *path =
		xasprintf(INSIDE_SETTINGS "/%s",
			  flat + (strlen(flat) > NAME_MAX ? strlen(flat) - NAME_MAX : 0));

	home->own_files = home->own_files ? home->own_files : json_object_new_object();
	json_set_string(home->own_files, path, buf_text(text));
	return run_path_as_seen(home->run, path);
}

static bool find_secrets(struct home *home, struct secrets *found, const char *name,
			 const struct buf *text)
{
	if ((text->length > SECRETS_FILE_MAX_BYTES && !secrets_are_settings_in(name)) ||
	    !secrets_find(found, name, text))
		return false;
	strv_extend(&home->secrets.values, &found->values);
	strv_extend(&home->secrets.lines, &found->lines);
	return true;
}

/*
 * Settings with secrets become a link to where only the agent can read them. Other texts get
 * stand-ins.
 */
static int write_copy(struct home *home, const char *below_home, const struct buf *bytes,
		      mode_t mode, int dir, const char *name)
{
	scoped_secrets struct secrets found = { 0 };
	scoped_buf struct buf masked = { 0 };
	struct redaction stream = { 0 };

	redaction_feed(&stream, &home->run->redactor, buf_text(bytes), bytes->length, &masked);
	redaction_finish(&stream, &home->run->redactor, &masked);

	bool hides = find_secrets(home, &found, below_home, &masked) &&
		     plan_promises(&home->run->plan)->files;
	/* An agent that puts a new file in the place of such a link would bring the secrets along.
	 */
	bool is_rewritten =
		json_get_bool(json_get(json_get(home->profile, "settings", json_type_object),
				       below_home, json_type_object),
			      "isRewritten");
	if (hides && home->has_own_folder && secrets_are_settings_in(below_home) && !is_rewritten &&
	    strlen(masked.data) == masked.length) {
		scoped_free char *path = keep_for_agent(home, below_home, &masked);

		return symlinkat(path, dir, name);
	}

	const struct buf *text = hides ? &found.shown : &masked;
	scoped_fd int file = openat(dir, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
				    0600 | (mode & 0100));
	return file < 0 ? -1 : fd_write_all(file, buf_text(text), text->length);
}

/* The links that people make to their dotfiles, at the top or just below, are followed. */
static int copy(struct home *home, const char *source, const char *below_home, int dir, int depth)
{
	const char *name = depth ? path_base(below_home) : STAGED;
	scoped_free char *target = fs_read_link(AT_FDCWD, source);
	scoped_strv struct strv names = { 0 };
	scoped_buf struct buf bytes = { 0 };
	struct stat info;

	if (depth <= 1 && user_file_is_off_limits(source, &home->run->plan))
		return 0;
	if (target && depth > 1)
		return symlinkat(target, dir, name);

	scoped_fd int from = open(source, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (from < 0 || fstat(from, &info) < 0 || str_eq(name, ".git"))
		return 0;
	if (++home->copied_files > COPIED_MAX_FILES || depth > DEPTH_MAX ||
	    home->copied_bytes + info.st_size > COPIED_MAX_BYTES) {
		home->is_cut_short = true;
		return 0;
	}
	if (S_ISREG(info.st_mode)) {
		home->copied_bytes += info.st_size;
		if (fd_read_all(from, &bytes, COPIED_MAX_BYTES) < 0)
			return -1;
		return write_copy(home, below_home, &bytes, info.st_mode, dir, name);
	}
	if (!S_ISDIR(info.st_mode) || fs_list(from, ".", &names) < 0)
		return 0;

	scoped_fd int to = mkdirat(dir, name, 0700) < 0 ? -1 : fs_open_folder(dir, name);
	for (size_t i = 0; to >= 0 && i < names.count; i++) {
		scoped_free char *inner = path_join(source, names.items[i]);
		scoped_free char *deeper = path_join(below_home, names.items[i]);

		if (copy(home, inner, deeper, to, depth + 1) < 0)
			return -1;
	}
	return to < 0 ? -1 : 0;
}

/* Puts what is staged in the home. With nothing staged, what was there goes. */
static int install(struct home *home, const char *name, struct error *err)
{
	scoped_fd int parent = fs_make_way(home->fd, name);
	const char *base = path_base(name);

	/* It is moved away first, since another run's agent may be writing there. */
	if (!fs_exists(home->dir, STAGED) && parent >= 0 &&
	    renameat(parent, base, home->dir, STAGED) == 0)
		return tree_remove(home->dir, STAGED, err);
	if (!fs_exists(home->dir, STAGED))
		return parent < 0 ? 0 : tree_remove(parent, base, err);
	if (parent < 0 ||
	    (renameat2(home->dir, STAGED, parent, base, RENAME_EXCHANGE) < 0 &&
	     (tree_remove(parent, base, err) < 0 || renameat(home->dir, STAGED, parent, base) < 0)))
		return error_errno(
			err,
			"cannot put %s in the agent's home (\"--home run\" gives it a fresh one)",
			name);
	return tree_remove(home->dir, STAGED, err);
}

static int install_text(struct home *home, const char *name, const struct buf *text,
			struct error *err)
{
	if (write_copy(home, name, text, 0, home->dir, STAGED) < 0)
		return error_errno(err, "cannot write %s for the agent", name);
	return install(home, name, err);
}

static int refresh_copy(struct home *home, const char *name, struct error *err)
{
	scoped_free char *source = user_file_find(&home->run->plan, home->profile, name);

	if (source && copy(home, source, name, home->dir, 0) < 0)
		return error_errno(err, "cannot copy %s", source);
	return install(home, name, err);
}

/* Says whether the agent gets a key's value by an option, as the home would show its secrets. */
static bool give_by_option(struct home *home, const char *option, const char *key,
			   json_object *value)
{
	scoped_json json_object *alone = json_object_new_object();
	scoped_free char *name = xasprintf("%s.json", key);
	scoped_secrets struct secrets found = { 0 };
	scoped_buf struct buf text = { 0 };

	json_set(alone, key, json_object_get(value));
	redact_json(&home->run->redactor, alone);
	buf_puts(&text, json_exact(alone, NULL));
	if (!home->has_own_folder || !find_secrets(home, &found, name, &text))
		return false;

	scoped_free char *path = keep_for_agent(home, name, &text);
	strv_printf(&home->options, "%s=%s", option, path);
	return true;
}

/*
 * Such a file may have a part for each project. A key of this one's is added to the user's own, if
 * that is taken too; any other goes to the same place in the home's file.
 */
static void take_projects(const char *workspace, json_object *users, json_object *recipe,
			  json_object *own)
{
	json_object *project = json_get(json_get(users, "projects", json_type_object), workspace,
					json_type_object),
		    *each;
	scoped_strv struct strv taken = { 0 };

	json_get_strv(recipe, "takes", &taken);
	json_each(each, json_get(recipe, "takesOfProject", json_type_array)) {
		const char *key = json_object_get_string(each);
		json_object *value = json_object_object_get(project, key);

		if (value && !strv_contains(&taken, key))
			json_set(json_part(json_part(own, "projects"), workspace), key,
				 json_object_get(value));
		else if (json_object_is_type(value, json_type_object))
			json_merge(json_part(users, key), value);
	}
}

/* A file that also holds the agent's state stays the home's own, and `takes` only some keys. */
static json_object *keep_own(struct home *home, const char *name, json_object *users,
			     json_object *recipe)
{
	scoped_free char *text = fs_read_beneath(home->fd, name, COPIED_MAX_BYTES);
	json_object *own = text ? json_parse(text, strlen(text), IGNORED) : NULL;
	json_object *each;

	own = own ? own : json_object_new_object();
	if (home->run->plan.workspace)
		take_projects(home->run->plan.workspace, users, recipe, own);
	json_each(each, json_get(recipe, "takes", json_type_array)) {
		const char *key = json_object_get_string(each);
		json_object *value = json_object_object_get(users, key);

		if (value)
			json_set(own, key, json_object_get(value));
	}
	return own;
}

void home_sift_variables(struct home *home, json_object *settings)
{
	const struct plan *plan = &home->run->plan;
	json_object *variables = json_get(settings, "env", json_type_object);
	const char *headers = provider_text(plan->profile, "headersEnv", "");
	scoped_strv struct strv keys = { 0 };

	if (!variables || !plan_promises(plan)->files)
		return;
	json_get_strv(plan->profile, "keys", &keys);
	json_object_object_foreach(variables, name, value) {
		const char *text = json_object_get_string(value);
		bool is_given = strv_contains(&keys, name) || str_eq(name, headers) ||
				strv_contains(&plan->secrets, name);

		if (!text || (!is_given && !secrets_in_variable(name, text)))
			continue;
		if (!is_given) {
			strv_push(&home->secrets.values, text);
			strv_printf(home->notices,
				    "%s in the agent's settings is a secret that every "
				    "command would get, so the run lacks it; set it in "
				    "your environment and pass it with --secret",
				    name);
		}
		json_object_object_del(variables, name);
	}
}

static int refresh_settings(struct home *home, const char *name, json_object *recipe,
			    struct error *err)
{
	const struct plan *plan = &home->run->plan;
	scoped_free char *source = user_file_find(plan, home->profile, name);
	scoped_json json_object *users = source ? user_file_read_json(source, plan, err) :
						  json_object_new_object();
	scoped_json json_object *all = json_object_new_object();
	scoped_buf struct buf text = { 0 };

	if (!users)
		return -1;

	scoped_json json_object *base = json_get(recipe, "takes", json_type_array) ?
						keep_own(home, name, users, recipe) :
						json_object_get(users);
	json_object_object_foreach(json_part(recipe, "options"), key, option)
		if (json_object_object_get(base, key) &&
		    give_by_option(home, json_string(option, ""), key,
				   json_object_object_get(base, key)))
			json_object_object_del(base, key);
	if (str_eq(name, provider_text(home->profile, "settings", "")))
		home_sift_variables(home, base);
	json_blend(all, json_get(recipe, "defaults", json_type_object));
	json_blend(all, base);
	json_blend(all, json_get(recipe, "set", json_type_object));
	buf_puts(&text, json_exact(all, NULL));
	return install_text(home, name, &text, err);
}

static const char *choose_notes(const struct plan *plan)
{
	if (plan_promises(plan)->mounts)
		return agent_notes;
	return plan_promises(plan)->files ? agent_notes_without_mounts : "";
}

static int refresh_instructions(struct home *home, const char *name, struct error *err)
{
	const struct plan *plan = &home->run->plan;
	scoped_free char *source = user_file_find(&home->run->plan, home->profile, name);
	scoped_free char *users = source && !user_file_is_off_limits(source, plan) ?
					  fs_read(AT_FDCWD, source, COPIED_MAX_BYTES) :
					  NULL;
	scoped_buf struct buf text = { 0 };

	buf_printf(&text, "%s%s%s", users ? users : "", users ? "\n\n" : "", choose_notes(plan));
	return install_text(home, name, &text, err);
}

int home_refresh(struct home *home, struct error *err)
{
	json_object *profile = home->profile;
	json_object *settings = json_get(profile, "settings", json_type_object), *name;
	const char *instructions = json_get_string(profile, "instructions", NULL);

	json_each(name, json_get(profile, "copies", json_type_array))
		if (refresh_copy(home, json_object_get_string(name), err) < 0)
			return -1;
	if (home->is_cut_short)
		strv_push(home->notices,
			  "your settings and skills come to over 64M or 10,000 files, so "
			  "the agent has only a part; share large ones with --read");
	if (instructions && refresh_instructions(home, instructions, err) < 0)
		return -1;
	if (!settings)
		return 0;
	json_object_object_foreach(settings, path, recipe)
		if (refresh_settings(home, path, recipe, err) < 0)
			return -1;
	return 0;
}
