/* Turns options and a policy into a plan, checking each setting and each path on the way. */
#include "paddock/client/planning.h"

#include "paddock/agents/prices.h"
#include "paddock/agents/profile.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/units.h"
#include "paddock/base/user.h"
#include "paddock/git/refs.h"
#include "paddock/git/tree.h"
#include "paddock/git/user.h"
#include "paddock/model/credential.h"
#include "paddock/sandbox/shares.h"
#include "paddock/sources/sources.h"

#include "imaging.h"
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#define BRANCH_MAX_BYTES 200

int plan_set(struct plan *plan, const char *option, const char *value, struct error *err)
{
	const struct run_setting *key = setting_by_option(option, value);

	if (!key || (!key->path && !str_eq(option, "policy")))
		return option_apply(plan, option, value, err);

	scoped_free char *proper = policy_check_value(key, value, err);
	if (!proper)
		return -1;
	strv_push(&plan->choices, option);
	strv_push(&plan->choices, proper);
	/* This one says whether there is a workspace, and so a policy of its, to look for. */
	return str_eq(option, "mode") ? plan_store(plan, key, proper, err) : 0;
}

bool plan_has_choice(const struct plan *plan, const char *option)
{
	for (size_t i = 0; i < plan->choices.count; i += 2)
		if (str_eq(plan->choices.items[i], option))
			return true;
	return false;
}

void plan_drop_choice(struct plan *plan, const char *option)
{
	struct strv kept = { 0 };

	for (size_t i = 0; i < plan->choices.count; i += 2)
		if (!str_eq(plan->choices.items[i], option))
			strv_extend(&kept, &(struct strv){ plan->choices.items + i, 2 });
	strv_free(&plan->choices);
	plan->choices = kept;
}

static int take_named_workspace(struct plan *plan, const char *here, struct error *err)
{
	scoped_free char *path = user_expand(here, plan->workspace);

	plan->cwd = realpath(path, NULL);
	if (plan->cwd && !fs_is_folder(plan->cwd))
		errno = ENOTDIR;
	if (!plan->cwd || !fs_is_folder(plan->cwd))
		return error_errno(err, "cannot use %s as the workspace", plan->workspace);
	str_replace(&plan->workspace, plan->cwd);
	return 0;
}

int plan_find_workspace(struct plan *plan, struct error *err)
{
	scoped_free char *here = getcwd(NULL, 0);

	if (plan_starts_empty(plan) && plan->workspace)
		return error_set(err,
				 "%s mode starts in an empty folder, so it takes no workspace; "
				 "bring files with --in or --read",
				 run_mode_names[plan->mode]);
	if (plan_starts_empty(plan))
		return 0;
	if (plan->workspace)
		return take_named_workspace(plan, here ? here : "/", err);
	if (!here)
		return error_errno(err, "cannot find the current folder");

	/* Some keep their dotfiles in a repository that is the whole home. */
	scoped_free char *top = git_tree_top(here);
	plan->workspace = xstrdup(top && share_check(top, err) == 0 ? top : here);
	plan->cwd = TAKE(here);
	return 0;
}

int plan_find_policy(struct plan *plan, struct layers *layers, struct error *err)
{
	if (plan->command.count > 0 && !(plan->agent && str_eq(plan->agent, AGENT_NONE)))
		profile_unwrap(&plan->command);
	if (!plan->agent && plan->command.count > 0)
		plan->agent = profile_guess(&plan->command);
	else if (plan->agent && str_eq(plan->agent, AGENT_NONE))
		free(TAKE(plan->agent));
	if (plan_find_workspace(plan, err) < 0 || layers_load(layers, plan, err) < 0)
		return -1;
	layers->asks_managers = sources_settle(&layers->sources, &layers->policy, plan->workspace,
					       layers->waits_for_managers);
	return 0;
}

static int settle_workspace(struct plan *plan, struct error *err)
{
	if (plan_starts_empty(plan)) {
		free(TAKE(plan->workspace));
		str_replace(&plan->cwd, INSIDE_SCRATCH);
	}
	if (!plan->workspace || !plan_promises(plan)->files ||
	    share_check(plan->workspace, err) == 0)
		return 0;
	error_context(err, "%s cannot be the workspace", plan->workspace);
	return error_advise(
		err, "go to a project's folder, name one with -C DIR, or use --mode scratch");
}

int plan_check_mode(const struct plan *plan, struct error *err)
{
	int64_t memory = limits_in_force(&plan->limits).memory;
	char size[UNIT_TEXT_SIZE];

	if (!plan_promises(plan)->files && plan->mode != MODE_LIVE && plan->mode != MODE_SCRATCH)
		return error_set(err,
				 "%s mode is made of mounts, and --isolation none has no walls",
				 run_mode_names[plan->mode]);
	if (plan_promises(plan)->files && !plan_promises(plan)->mounts &&
	    plan->mode != MODE_WORKTREE && plan->mode != MODE_SCRATCH)
		return error_set(
			err,
			"--isolation landlock has no mounts, which %s mode needs; use --mode "
			"worktree in a repository that has a commit, or --mode scratch",
			run_mode_names[plan->mode]);
	if (!plan_promises(plan)->files && plan->browser)
		return error_set(err,
				 "--browser puts Chromium in walls, and --isolation none has none");
	if (!plan_promises(plan)->mounts && plan->packages.count > 0)
		return error_set(err, "packages are mounted, which needs --isolation full");
	if (plan->mode == MODE_VIRTUAL && plan->limits.disk > memory / 2)
		return error_set(err,
				 "in virtual mode files are memory, so --disk can be at most half "
				 "of --memory, %s",
				 size_format(memory / 2, size));
	return 0;
}

/* A flag that would do nothing is an error. A file's settings serve other runs too. */
static int check_network(const struct plan *plan, const struct policy *policy, struct error *err)
{
	const struct policy_value *mode = policy_get(policy, "net.mode");

	for (size_t i = 0; i < policy->count; i++) {
		const struct policy_value *setting = &policy->settings[i];
		bool is_publish = str_eq(setting->key->path, "net.publish");

		if (!str_after(setting->key->path, "net.") || !policy_value_is_flag(setting))
			continue;
		if (!plan_promises(plan)->network &&
		    !(setting == mode && str_eq(mode->value, "host")))
			return error_set(err,
					 "%s: --isolation none has no walls, so the run has the "
					 "host's network",
					 setting->source);
		if (setting != mode && plan->net != NET_POLICY &&
		    !(is_publish && plan->net == NET_NONE))
			return error_set(err,
					 "%s would do nothing, as %s makes the network \"%s\"; "
					 "drop it, or add --net policy",
					 setting->source, mode->source, mode->value);
	}
	return 0;
}

static bool has_own_word(const struct policy *policy, enum request_kind kind)
{
	scoped_free char *path = xasprintf("defaults.%s", request_kind_names[kind]);

	for (size_t i = 0; i < policy->book.count; i++) {
		const struct rule *rule = &policy->book.rules[i];

		if (kind_of_default(rule->on) == kind && rule->action != ACTION_ALLOW &&
		    !str_after(rule->source, PROFILE_SOURCE))
			return true;
	}
	return policy->book.defaults[kind] != ACTION_ALLOW &&
	       !str_eq(policy_get(policy, path)->source, SOURCE_BUILT_IN);
}

static void note_what_cannot_hold(struct plan *plan, const struct policy *policy)
{
	if (!plan_promises(plan)->calls && has_own_word(policy, KIND_EXEC))
		strv_push(&plan->notices, "with no walls, the policy's rules on exec do not apply");
	if (plan->net == NET_HOST && (has_own_word(policy, KIND_NET) ||
				      str_eq(policy_get(policy, "net.mode")->value, "none")))
		strv_push(&plan->notices, "the run has the host's network, so the policy's limits "
					  "on net do not apply");
}

void plan_note_unset_secrets(struct plan *plan)
{
	strv_each(secret, &plan->secrets)
		if (!user_getenv(secret))
			strv_printf(&plan->notices, "the secret %s is not set", secret);
}

static int check_secrets(struct plan *plan, struct error *err)
{
	if (strv_contains(&plan->choices, "secret"))
		plan_note_unset_secrets(plan);
	strv_each(secret, &plan->secrets) {
		const char *name = secret, *value = user_getenv(name);

		for (size_t j = 0; j < plan->env.count; j++) {
			const char *rest = str_after(plan->env.items[j], name);

			if (value && plan->key && strlen(value) >= SECRET_MIN_BYTES &&
			    strstr(plan->env.items[j], value))
				return error_set(err,
						 "a variable is set to a value that holds the "
						 "secret %s, which would be kept for a rebuild; "
						 "pass that variable as a secret too",
						 name);
			if (rest && *rest == '=')
				return error_set(
					err,
					"the secret %s is also given a value, which the run's "
					"record would keep; set it in your environment instead",
					name);
		}
		if (value && strlen(value) < SECRET_MIN_BYTES)
			return error_set(err,
					 "the secret %s has under %d bytes, too few to mask; pass "
					 "it with --env instead",
					 name, SECRET_MIN_BYTES);
	}
	return 0;
}

bool plan_has_agents_key(const struct plan *plan)
{
	scoped_strv struct strv names = { 0 };
	json_object *written;

	json_get_strv(plan->profile, "keys", &names);
	json_each(written, plan->credentials)
		if (strv_contains(&names, credential_of(written).env))
			return true;
	strv_each(name, &names)
		if (strv_contains(&plan->secrets, name) && user_getenv(name))
			return true;
	return false;
}

static bool policy_value_is_path(const struct policy_value *setting)
{
	return str_after(setting->key->path, "files.") != NULL;
}

static bool is_system_folder(const char *path)
{
	for (const char *const *folder = system_folders; *folder; folder++)
		if (str_eq(path, *folder))
			return true;
	return false;
}

static int check_image(const char *real, struct error *err)
{
	if (!fs_has(real, "bin") && !fs_has(real, "usr"))
		return error_set(err,
				 "it has no bin or usr folder; name the top of an unpacked image");
	return share_check(real, err);
}

static int check_share(const char *option, const char *real, struct error *err)
{
	struct stat info;

	if (str_eq(option, "device") || str_eq(option, "rootfs"))
		return (str_eq(option, "device") ? device_check : check_image)(real, err);
	if (str_eq(option, "hide") || (str_eq(option, "read") && is_system_folder(real)))
		return 0;
	if (str_eq(option, "in") && stat(real, &info) == 0 && !S_ISDIR(info.st_mode))
		return S_ISREG(info.st_mode) ? 0 :
					       error_set(err, "it is neither a file nor a folder");
	return share_check(real, err) < 0 ? error_advise(err, "name something narrower") : 0;
}

/*
 * An option's relative path starts in the current folder, or else where the command will start. A
 * policy file's starts in the workspace.
 */
static char *make_absolute(const struct plan *plan, const struct policy_value *setting)
{
	scoped_free char *cwd = getcwd(NULL, 0);

	if (!policy_value_is_flag(setting))
		return user_expand(plan->workspace ? plan->workspace : INSIDE_SCRATCH,
				   setting->value);

	scoped_free char *path = user_expand(cwd ? cwd : "/", setting->value);
	return plan->workspace && !fs_exists(AT_FDCWD, path) ?
		       user_expand(plan->cwd, setting->value) :
		       TAKE(path);
}

/* Nobody looks at a file's paths again, so an earlier run could have put a link in their place. */
static int check_links(const struct plan *plan, const char *path, const char *real,
		       struct error *err)
{
	scoped_strv struct strv links = { 0 };

	fs_trace_links(path, &links);
	for (size_t i = 0;
	     plan->workspace && !path_within(real, plan->workspace) && i < links.count; i++)
		if (path_within(links.items[i], plan->workspace))
			return error_set(err,
					 "a link in the workspace, which a run could have made, "
					 "leads to %s; name that itself if you mean it",
					 real);
	return 0;
}

static int add_path(struct plan *plan, const struct policy_value *setting, bool tells,
		    struct error *err)
{
	const char *option = setting->key->option;
	bool hides = str_eq(option, "hide"), is_image = str_eq(option, "rootfs"),
	     is_flag = policy_value_is_flag(setting);
	scoped_free char *path = make_absolute(plan, setting);
	scoped_free char *real = realpath(path, NULL);

	if (!real && strpbrk(setting->value, "*?"))
		return error_set(err, "wildcards are not expanded; name each file, or a folder");
	if (!real && (is_flag || is_image || (errno != ENOENT && errno != ENOTDIR)))
		return error_set(err, "%s", strerror(errno));
	if (!real && tells && !str_after(setting->source, PROFILE_SOURCE))
		strv_printf(&plan->notices, "%s: %s: %s does not exist, and is passed over",
			    setting->source, setting->key->path, path);
	if (!real)
		return 0;
	if (!plan_promises(plan)->mounts && is_image)
		return error_set(err,
				 "--isolation %s has no mounts, so the run has the host's folders",
				 isolation_names[plan->isolation]);
	if (!plan_promises(plan)->files && (hides || str_eq(option, "read"))) {
		if (is_flag)
			return error_set(err, "--isolation none has no walls, so nothing can be "
					      "hidden or read-only");
		if (hides)
			strv_printf(&plan->notices, "with no walls, %s is not hidden as %s asks",
				    real, setting->source);
		return 0;
	}
	if (hides && plan->workspace && path_within(plan->cwd, real))
		return error_set(err, "that would hide %s, where the command starts", plan->cwd);
	if ((!is_flag && !hides && check_links(plan, path, real, err) < 0) ||
	    check_share(option, real, err) < 0)
		return -1;
	for (size_t i = 0; str_eq(option, "in") && i < plan->inputs.count; i++)
		if (str_eq(path_base(plan->inputs.items[i]), path_base(path)))
			return error_set(err, "two files are called %s; rename one",
					 path_base(path));
	if (str_eq(option, "write") && plan_keeps_changes(plan) && plan->workspace &&
	    path_within(real, plan->workspace))
		strv_printf(&plan->notices,
			    "what the run writes to %s is not kept apart, as %s shares it", real,
			    setting->source);
	return plan_store(plan, setting->key, hides || is_image ? real : path, err);
}

int plan_add_path(struct plan *plan, const struct policy_value *setting, bool tells,
		  struct error *err)
{
	if (add_path(plan, setting, tells, err) == 0)
		return 0;
	if (policy_value_is_flag(setting))
		return error_context(err, "%s %s", setting->source, setting->value);
	return error_context(err, "%s: %s %s", setting->source, setting->key->path, setting->value);
}

static void adopt_credentials(struct plan *plan, const struct policy *policy)
{
	json_object_iter each;

	if (!policy->credentials || json_object_object_length(policy->credentials) == 0)
		return;
	plan->credentials = json_object_new_array();
	json_object_object_foreachC(policy->credentials, each)
		json_object_array_add(plan->credentials, json_object_get(each.val));
}

/* So that a file can be tried on the run, once it no longer sets one of them. */
static void note_setters(struct plan *plan, const struct policy *policy)
{
	json_release(&plan->set_by);
	plan->set_by = json_object_new_object();
	for (const struct policy_value *each = policy->settings;
	     each < policy->settings + policy->count; each++) {
		if (!each->below || !(str_after(each->key->path, "defaults.") ||
				      str_eq(each->key->path, "ask.enabled")))
			continue;

		json_object *note = json_object_new_object();
		json_set_string(note, "source", each->source);
		json_set_string(note, "below", each->below);
		json_set(plan->set_by, each->key->path, note);
	}
}

/* A policy's budget serves other runs too, so only the option's is refused. */
static int check_budget(struct plan *plan, struct error *err)
{
	if (!plan->budget || (json_get_string(plan->profile, "dialect", NULL) && !plan->key))
		return 0;
	if (plan_has_choice(plan, "budget"))
		return error_set(err, "--budget holds an agent at a tool call, and %s",
				 plan->agent && !plan->key ?
					 "this one has no hook that reports any" :
					 "this run has no agent; name one with --agent");
	if (plan->agent)
		strv_printf(&plan->notices, "%s has no hook, so the policy's budget does not apply",
			    plan->agent);
	free(TAKE(plan->budget));
	return 0;
}

/* A home that other runs share would need pins, and so would the user's own .git. */
static int suit_lack_of_mounts(struct plan *plan, const struct policy *policy, struct error *err)
{
	if (!plan_promises(plan)->files || plan_promises(plan)->mounts)
		return 0;
	if (plan_has_choice(plan, "home") && !str_eq(plan->home, HOME_OF_RUN))
		return error_set(
			err,
			"with --isolation landlock each run has a home of its own; drop --home");
	str_replace(&plan->home, HOME_OF_RUN);

	scoped_free char *commit = plan->workspace ? git_head_commit(plan->workspace) : NULL;
	if (commit && str_eq(policy_get(policy, "mode")->source, SOURCE_BUILT_IN)) {
		plan->mode = MODE_WORKTREE;
		strv_push(&plan->notices, "with --isolation landlock the run works on a checkout "
					  "of its own, as in --mode worktree");
	}
	return 0;
}

static int settle_image(struct plan *plan, const struct policy *policy, struct error *err)
{
	scoped_free char *here = plan->image ? getcwd(NULL, 0) : NULL;
	const char *base = !plan->image || policy_value_is_flag(policy_get(policy, "image")) ?
				   here :
				   plan->workspace;

	return plan_settle_image(plan, base ? base : "/", err);
}

/* It is the first step of the set-up, which a fork repeats on files that have them already. */
static int bring_changes(struct plan *plan, struct error *err)
{
	scoped_free char *name = plan->with ? xasprintf("%s^{commit}", plan->with) : NULL;
	scoped_free char *own = TAKE(plan->tasking.setup);

	if (!plan->with) {
		plan->tasking.setup = TAKE(own);
		return 0;
	}
	if (plan->mode != MODE_WORKTREE)
		return error_set(err, "--with is for --mode worktree");

	scoped_free char *commit = user_git_ask(plan->workspace,
						"rev-parse --verify --quiet --end-of-options",
						WORDS(name), err);
	if (!commit)
		return error_set(err, "--with: \"%.80s\" is no commit of this repository's",
				 plan->with);
	plan->tasking.setup = xasprintf("[ -e .git/with ] || { git cherry-pick -n -m 1 %s && git "
					"reset -q && : > .git/with; } || exit%s%s",
					commit, own ? "\n" : "", own ? own : "");
	return 0;
}

int plan_adopt(struct plan *plan, const struct layers *layers, bool is_trial, struct error *err)
{
	const struct policy *policy = &layers->policy;
	char *notice = layers_notice(layers);

	if (notice)
		strv_adopt(&plan->notices, notice);
	for (const struct policy_value *setting = policy->settings;
	     setting < policy->settings + policy->count; setting++) {
		bool stays_zero = setting->key->zero_is_built_in &&
				  str_eq(setting->source, SOURCE_BUILT_IN);

		if (!stays_zero && !policy_value_is_path(setting) &&
		    plan_store(plan, setting->key, setting->value, err) < 0)
			return -1;
	}
	if (suit_lack_of_mounts(plan, policy, err) < 0 ||
	    (settle_workspace(plan, err) < 0 && !is_trial) || plan_check_mode(plan, err) < 0 ||
	    check_network(plan, policy, err) < 0 || check_secrets(plan, err) < 0)
		return -1;
	for (size_t i = 0; i < policy->count; i++)
		if (policy_value_is_path(&policy->settings[i]) &&
		    plan_add_path(plan, &policy->settings[i], is_trial, err) < 0)
			return -1;
	if (settle_image(plan, policy, err) < 0 || bring_changes(plan, err) < 0)
		return -1;
	if (!plan_promises(plan)->files)
		plan->net = NET_HOST;
	if (plan->net == NET_HOST)
		strv_free(&plan->publish);
	note_what_cannot_hold(plan, policy);
	adopt_credentials(plan, policy);
	note_setters(plan, policy);
	if (plan->credentials && plan->net == NET_NONE)
		strv_push(&plan->notices, "with no network the run cannot reach its API either; "
					  "--policy strict leaves it only that");
	json_release(&plan->profile);
	plan->profile = json_object_get(layers->profile);
	if (plan->profile)
		profile_settle(plan->profile, plan_has_agents_key(plan), plan_is_sandboxed(plan));
	plan->policy = rulebook_to_json(&policy->book);
	json_release(&plan->sources);
	plan->sources = sources_to_json(&layers->sources);
	plan->asks_managers = layers->asks_managers;
	return is_trial ? 0 : check_budget(plan, err);
}

static char *default_name(const struct plan *plan)
{
	scoped_free char *branch = plan->workspace ? git_head_name(plan->workspace) : NULL;

	if (branch)
		return xasprintf("%s:%.*s", path_base(plan->workspace), BRANCH_MAX_BYTES, branch);
	return xstrndup(path_base(plan->command.items[0]), BRANCH_MAX_BYTES);
}

int plan_take_users_walls(struct plan *plan, struct error *err)
{
	scoped_plan struct plan usual = { 0 };
	scoped_layers struct layers layers = { 0 };

	if (layers_load(&layers, &usual, err) < 0)
		return -1;

	const char *isolation = policy_get(&layers.policy, "isolation")->value;
	return str_eq(isolation, isolation_names[ISOLATION_LANDLOCK]) ?
		       plan_set(plan, "isolation", isolation, err) :
		       0;
}

int plan_resolve(struct plan *plan, struct error *err)
{
	scoped_layers struct layers layers = { 0 };

	if (plan->command.count == 0 || !*plan->command.items[0])
		return error_set(err, "no command was given; try \"paddock run -- make\"");
	if (plan_find_policy(plan, &layers, err) < 0 || plan_adopt(plan, &layers, false, err) < 0)
		return -1;
	if (!plan->agent && plan_has_choice(plan, "account"))
		return error_set(err, "--account chooses an agent's login, and this run has no "
				      "agent; name one with --agent");
	if (!plan->name)
		plan->name = default_name(plan);
	return plan->agent ? prices_check(err) : 0;
}
