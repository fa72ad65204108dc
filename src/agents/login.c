#include "paddock/agents/login.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/tree.h"
#include "paddock/base/units.h"
#include "paddock/files/node.h"
#include "paddock/store/folder.h"

static json_object *recipe_of(json_object *profile)
{
	return json_get(profile, "login", json_type_object);
}

static json_object *files_of(json_object *profile)
{
	return json_get(recipe_of(profile), "files", json_type_array);
}

static const char *first_file(json_object *profile)
{
	return json_count(files_of(profile)) ?
		       json_object_get_string(json_object_array_get_idx(files_of(profile), 0)) :
		       NULL;
}

static bool is_named(const char *account)
{
	return account && !str_eq(account, ACCOUNT_USUAL);
}

static char *shared_folder(const char *agent, const char *account)
{
	scoped_free char *state = state_path();

	return xasprintf("%s/logins/%s%s%s", state, agent, is_named(account) ? "@" : "",
			 is_named(account) ? account : "");
}

/* An agent that has none may write "{}", or other things than its profile's "mark". */
static int64_t stored_ms(const char *folder, json_object *profile)
{
	scoped_fd int dir = first_file(profile) ? fs_open_folder(AT_FDCWD, folder) : -1;

	if (dir < 0)
		return 0;

	const char *mark = json_get_string(recipe_of(profile), "mark", NULL);
	scoped_free char *text = mark ? fs_read_beneath(dir, first_file(profile), MIB) : NULL;
	struct node file = node_at(dir, first_file(profile));

	if (mark && !(text && strstr(text, mark)))
		return 0;
	return file.type == NODE_FILE && file.size > (int64_t)strlen("{}\n") ?
		       MAX(file.modified_ns / 1000000, 1) :
		       0;
}

int64_t login_stored_ms(const char *agent, const char *account, json_object *profile)
{
	scoped_free char *folder = shared_folder(agent, account);

	return stored_ms(folder, profile);
}

/* With no `to`, they are removed. */
static int move_files(json_object *profile, int home, const char *to, struct error *err)
{
	json_object *each;

	json_each(each, files_of(profile)) {
		const char *name = json_object_get_string(each);

		if (node_at(home, name).type != NODE_FILE)
			continue;
		if (to && fs_make_folders(to, err) < 0)
			return -1;

		scoped_fd int from = fs_make_way(home, name);
		scoped_fd int root = to ? fs_open_folder(AT_FDCWD, to) : -1;
		scoped_fd int dir = to ? fs_make_way(root, name) : -1;
		if ((to ? renameat(from, path_base(name), dir, path_base(name)) :
			  unlinkat(from, path_base(name), 0)) < 0 &&
		    errno != ENOENT)
			return error_errno(err, "cannot take the login out of the agent's home");
	}
	return 0;
}

/* Other runs may be using it, or making it, just now. */
static int put_link(int root, const char *name, const char *target, struct error *err)
{
	scoped_fd int dir = fs_make_way(root, name);
	scoped_free char *present = dir < 0 ? NULL : fs_read_link(dir, path_base(name));

	if (present && str_eq(present, target))
		return 0;
	if (dir >= 0 && (present || errno != ENOENT) && tree_remove(dir, path_base(name), err) < 0)
		return -1;
	return dir < 0 || (symlinkat(target, dir, path_base(name)) < 0 && errno != EEXIST) ?
		       error_errno(err, "cannot lead the agent to its login") :
		       0;
}

static int link_from_home(struct login *login, json_object *profile, int home, int store,
			  struct error *err)
{
	json_object *each;

	json_each(each, files_of(profile)) {
		const char *name = json_object_get_string(each);
		scoped_free char *target = path_join(INSIDE_LOGIN, name);
		scoped_fd int made = fs_make_way(store, name);

		if (put_link(home, name, target, err) < 0)
			return -1;
		strv_push(&login->links, name);
	}
	return 0;
}

/* A client takes its lock beside the name that it knows, so all must know the same one. */
static int name_by_variable(struct login *login, json_object *profile, int home, int store,
			    const char *inside, struct error *err)
{
	const char *first = first_file(profile);
	int length = (int)(path_base(first) - first);
	scoped_fd int made = fs_make_way(store, first);
	json_object *each;

	login->variable = xasprintf("%s=" INSIDE_LOGIN "/%.*s",
				    json_get_string(recipe_of(profile), "folderEnv", ""),
				    MAX(length - 1, 0), first);
	json_each(each, json_get(recipe_of(profile), "links", json_type_array)) {
		const char *written = json_object_get_string(each);
		scoped_free char *name = xasprintf("%.*s%.*s", length, first,
						   (int)strcspn(written, "/"), written);
		scoped_free char *target = path_join(inside, name);
		scoped_free char *within = path_join(name, "any");
		scoped_fd int folder = strchr(written, '/') ? fs_make_way(home, within) : -1;

		if (put_link(store, name, target, err) < 0)
			return -1;
	}
	return 0;
}

/* For what a client keeps beside its login, and nowhere else. Others may be using the file. */
static int add_defaults(json_object *profile, int root, struct error *err)
{
	json_object *defaults = json_get(recipe_of(profile), "defaults", json_type_object);
	scoped_fd int dir = defaults ? fs_make_way(root, first_file(profile)) : -1;

	if (dir < 0 || node_at(dir, path_base(first_file(profile))).type == NODE_FILE)
		return 0;

	const char *text = json_exact(defaults, NULL);
	return fs_replace(dir, path_base(first_file(profile)), text, strlen(text), err);
}

static bool needs_pins(json_object *profile)
{
	return !json_get_string(recipe_of(profile), "folderEnv", NULL) ||
	       json_get(recipe_of(profile), "links", json_type_array);
}

/* Anything in a run can write to a home, so a login that is found there serves no other. */
int login_prepare(struct login *login, const struct plan *plan, const char *home_path,
		  const char *inside, struct error *err)
{
	scoped_free char *shared = shared_folder(plan->agent, plan->account);
	scoped_free char *own = xasprintf("%s" FOLDER_LOGIN_ENDING, home_path);
	scoped_fd int home = fs_open_folder(AT_FDCWD, home_path);
	bool has_shared = stored_ms(shared, plan->profile) != 0;

	if (!first_file(plan->profile) || plan->is_trial)
		return 0;
	if (move_files(plan->profile, home, has_shared && !is_named(plan->account) ? NULL : own,
		       err) < 0)
		return -1;

	bool has_own = !has_shared && !is_named(plan->account) && stored_ms(own, plan->profile);
	login->is_stored = has_shared || has_own;
	bool has_only_key = !plan_promises(plan)->mounts && needs_pins(plan->profile) &&
			    plan->credentials && !plan->is_login;
	if (plan->is_bare || plan->key || has_only_key ||
	    (!login->is_stored && !plan->is_login &&
	     (plan->credentials || plan->secrets.count > 0)))
		return add_defaults(plan->profile, home, err);
	if (!plan_promises(plan)->mounts && needs_pins(plan->profile)) {
		if (login->is_stored || plan->is_login)
			return error_set(err,
					 "%s finds its login by links, which only mounts can keep "
					 "from its commands; "
					 "with --isolation landlock give it an API key",
					 plan->agent);
		return add_defaults(plan->profile, home, err);
	}
	login->folder = has_own ? TAKE(own) : TAKE(shared);
	if (fs_make_folders(login->folder, err) < 0)
		return -1;

	scoped_fd int store = fs_open_folder(AT_FDCWD, login->folder);
	if (add_defaults(plan->profile, store, err) < 0)
		return -1;
	return json_get_string(recipe_of(plan->profile), "folderEnv", NULL) ?
		       name_by_variable(login, plan->profile, home, store, inside, err) :
		       link_from_home(login, plan->profile, home, store, err);
}

void login_collect(const struct plan *plan, int home)
{
	scoped_free char *shared = shared_folder(plan->agent, plan->account);

	move_files(plan->profile, home, shared, IGNORED);
}

void login_free(struct login *login)
{
	free(login->folder);
	free(login->variable);
	strv_free(&login->links);
}

/* The folder stays, since live runs have it. */
int login_forget(const char *agent, const char *account, json_object *profile, struct error *err)
{
	scoped_free char *state = state_path();
	scoped_free char *shared = shared_folder(agent, account);
	scoped_free char *path = path_join(state, "homes");
	scoped_free char *ending = xasprintf(".%s", agent);
	scoped_fd int store = fs_open_folder(AT_FDCWD, shared);
	scoped_fd int homes = fs_open_folder(AT_FDCWD, path);
	scoped_strv struct strv names = { 0 };

	if (move_files(profile, store, NULL, err) < 0)
		return -1;
	if (!is_named(account))
		fs_list(homes, ".", &names);
	strv_each(name, &names) {
		const char *rest = strstr(name, ending);
		bool is_its = name[0] == '@' || (rest && strchr(".", rest[strlen(ending)]));
		scoped_fd int home = is_its ? fs_open_folder(homes, name) : -1;

		if (move_files(profile, home, NULL, err) < 0)
			return -1;
	}
	return 0;
}

void login_list_accounts(const char *agent, json_object *profile, struct strv *accounts)
{
	scoped_free char *usual = shared_folder(agent, NULL);
	scoped_free char *folder = path_parent(usual);
	scoped_free char *prefix = xasprintf("%s@", agent);
	scoped_strv struct strv names = { 0 };

	if (stored_ms(usual, profile))
		strv_push(accounts, ACCOUNT_USUAL);
	fs_list(AT_FDCWD, folder, &names);
	strv_sort(&names);
	strv_each(name, &names)
		if (str_after(name, prefix) &&
		    login_stored_ms(agent, str_after(name, prefix), profile))
			strv_push(accounts, str_after(name, prefix));
}
