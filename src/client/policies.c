/* Reads the layers of a policy, settles which API keys it will use, and keeps trusted copies. */
#include "paddock/client/policies.h"

#include "paddock/agents/profile.h"
#include "paddock/agents/provider.h"
#include "paddock/base/embed.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/suggest.h"
#include "paddock/base/user.h"
#include "paddock/model/credential.h"
#include "paddock/store/state.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

EMBED(unwalled_policy, "src/policy/unwalled.json");

/* The error's code is ENOENT if there is no such file. Only one that is named may be a pipe. */
static int read_file(const char *path, bool is_named, struct buf *bytes, struct error *err)
{
	scoped_fd int file = open(path,
				  O_RDONLY | O_NOCTTY | O_CLOEXEC | (is_named ? 0 : O_NONBLOCK));
	struct stat info;

	if (file >= 0 && !is_named && fstat(file, &info) == 0 && !S_ISREG(info.st_mode))
		return error_set(err, "%s is not a plain file; remove it, or put a policy there",
				 path);
	if (file >= 0 && fd_read_all(file, bytes, DOCUMENT_MAX_BYTES) == 0)
		return 0;
	if (errno == EFBIG)
		return error_set(
			err, "%s is larger than 1 MiB, the most that a policy may be; shorten it",
			path);
	return error_errno(err, "cannot read the policy %s", path);
}

/* `path` is NULL for a text that is built in. */
static int add_text(struct layers *layers, const char *name, const char *path,
		    const struct buf *bytes, bool is_trusted, struct error *err)
{
	scoped_document struct document document = { 0 };

	strv_push(&layers->names, name);
	if (document_parse(&document, name, bytes, err) < 0)
		return -1;

	scoped_free char *here = path && *path != '/' ? getcwd(NULL, 0) : NULL;
	scoped_free char *whole = path ? user_expand(here ? here : "/", path) : NULL;
	scoped_free char *parent = whole ? path_parent(whole) : NULL;
	if (parent && !path_within(parent, "/dev") && !path_within(parent, "/proc"))
		document.folder = fs_resolve(parent);
	return policy_add(&layers->policy, &document, is_trusted, err);
}

static int add_users(struct layers *layers, struct error *err)
{
	scoped_free char *folder = config_path();
	scoped_free char *path = path_join(folder, "policy.json");
	scoped_buf struct buf bytes = { 0 };

	if (read_file(path, false, &bytes, err) == 0)
		return add_text(layers, path, path, &bytes, true, err);
	/* A home that the user cannot enter, as a service's may be, holds nothing of theirs. */
	return err->code == ENOENT || !fs_exists(AT_FDCWD, path) ? 0 : -1;
}

static char *copy_path(const char *workspace)
{
	scoped_free char *state = state_path();
	scoped_free char *key = state_workspace_key(workspace);

	return xasprintf("%s/trusted/%s.json", state, key);
}

static int add_workspaces(struct layers *layers, const char *workspace, struct error *err)
{
	scoped_free char *path = path_join(workspace, WORKSPACE_POLICY);
	scoped_free char *kept = copy_path(workspace);
	scoped_buf struct buf bytes = { 0 };
	scoped_buf struct buf copy = { 0 };
	bool is_read = read_file(path, false, &bytes, err) == 0;

	if (!fs_exists(AT_FDCWD, kept)) {
		layers->trust = is_read ? TRUST_WITHHELD : TRUST_NO_FILE;
		if (is_read)
			return add_text(layers, path, path, &bytes, false, err);
		return err->code == ENOENT ? 0 : -1;
	}
	if (read_file(kept, false, &copy, err) < 0)
		return -1;

	bool is_same = is_read && bytes.length == copy.length &&
		       memcmp(buf_text(&bytes), buf_text(&copy), copy.length) == 0;
	scoped_free char *name = xasprintf("%s%s", path, is_same ? "" : " as it was trusted");
	if (is_same)
		layers->trust = TRUST_GIVEN;
	else
		layers->trust = fs_exists(AT_FDCWD, path) ? TRUST_OUTDATED : TRUST_ORPHANED;
	return add_text(layers, name, path, &copy, true, err);
}

/* A preset comes before a file of its name, which a run could have planted. */
static int read_named(const char *name, struct buf *text, struct error *err)
{
	const char *preset = policy_preset(name);
	scoped_strv struct strv presets = { 0 };
	scoped_free char *expanded = name[0] == '~' ? user_expand("/", name) : NULL;

	if (preset) {
		buf_puts(text, preset);
		return 0;
	}
	if (read_file(expanded ? expanded : name, true, text, err) == 0)
		return 0;
	if (err->code != ENOENT || strchr(name, '/'))
		return -1;
	policy_list_presets(&presets);

	scoped_free char *list = strv_join(&presets, ", ");
	return suggest_nearest(err, name, &presets) ? -1 :
						      error_advise(err, "the presets are %s", list);
}

static int add_named(struct layers *layers, const char *name, struct error *err)
{
	bool is_preset = policy_preset(name) != NULL;
	/* A source that starts with "--" would pass for an option. */
	const char *before_file = str_after(name, "-") ? "./" : "";
	scoped_free char *label = xasprintf("%s%s", is_preset ? "preset " : before_file, name);
	scoped_buf struct buf text = { 0 };

	if (read_named(name, &text, err) < 0)
		return -1;
	return add_text(layers, label, is_preset ? NULL : name, &text, true, err);
}

static int add_choices(struct layers *layers, const struct strv *choices, struct error *err)
{
	for (size_t i = 0; i < choices->count; i += 2)
		if (str_eq(choices->items[i], "policy") &&
		    add_named(layers, choices->items[i + 1], err) < 0)
			return -1;
	for (size_t i = 0; i < choices->count; i += 2) {
		if (str_eq(choices->items[i], "policy"))
			continue;

		const struct run_setting *key = setting_by_option(choices->items[i],
								  choices->items[i + 1]);
		scoped_free char *source = xasprintf("--%s", key->option);

		if (policy_set(&layers->policy, key, choices->items[i + 1], source, true, err) < 0)
			return error_context(err, "%s", source);
	}
	return 0;
}

static int add_unwalled(struct layers *layers, struct error *err)
{
	scoped_buf struct buf text = { 0 };

	if (promises_are_whole(promises_by_word(policy_get(&layers->policy, "isolation")->value)))
		return 0;
	buf_puts(&text, unwalled_policy);
	return add_text(layers, "--isolation none", NULL, &text, true, err);
}

static const char *value_of(json_object *variables, const char *name)
{
	const char *value = json_get_string(variables, name, user_getenv(name));

	return value && *value ? value : NULL;
}

static int settle_url(struct policy *policy, json_object *variables, json_object *written,
		      struct error *err)
{
	struct credential credential = credential_of(written);
	const char *set = policy_find_variable(policy, "env.set", credential.url_env);
	const char *own = set ? strchr(set, '=') + 1 : value_of(variables, credential.url_env);
	scoped_free char *source = xasprintf("the gateway for %s", credential.env);
	struct upstream upstream;

	if (upstream_parse(own ? own : credential.url, &upstream, err) < 0) {
		error_context(err, "%s", credential.url_env);
		return error_advise(err, "or give the run the key itself, with --secret %s",
				    credential.env);
	}
	json_set_string(written, "url", own);

	scoped_free char *place = endpoint_format(upstream.host, upstream.port);
	return rulebook_allow(&policy->book, KIND_NET, place, source, err);
}

static int check_key(const char *name, const char *key, struct error *err)
{
	if (strlen(key) < SECRET_MIN_BYTES)
		return error_set(err,
				 "the key in %s has under %d bytes, too few to mask; if it is no "
				 "secret, pass it with --env %s",
				 name, SECRET_MIN_BYTES, name);
	if (strpbrk(key, "\r\n"))
		return error_set(err, "the key in %s holds a line's end; set it without", name);
	return 0;
}

/* They will share a route, and so a key could go where it was not meant to. */
static int check_sharing(json_object *kept, struct credential credential, struct error *err)
{
	json_object_iter other;

	json_object_object_foreachC(kept, other)
		if (str_eq(credential_of(other.val).url_env, credential.url_env) &&
		    !str_eq(credential_of(other.val).url, credential.url))
			return error_set(err,
					 "%s and %s have different URLs and the same \"urlEnv\"; "
					 "give each its own",
					 other.key, credential.env);
	if (json_object_object_length(kept) >= CREDENTIALS_MAX)
		return error_set(err, "a run can use at most %d credentials", CREDENTIALS_MAX);
	return 0;
}

/*
 * Keeps the credentials whose variables are set, each with the URL in force, and allows its host. A
 * variable that the policy hands to the run as it is needs no gateway, and is masked all the same.
 * `variables`, which may be NULL, come before those of the environment.
 */
static int settle_credentials(struct policy *policy, json_object *variables, struct error *err)
{
	scoped_json json_object *declared = TAKE(policy->credentials);
	json_object_iter each;

	if (!declared)
		return 0;
	policy->credentials = json_object_new_object();
	json_object_object_foreachC(declared, each) {
		const char *key = value_of(variables, each.key);

		bool is_helped = credential_of(each.val).command != NULL;

		if (key && !is_helped && policy_find_variable(policy, "env.", each.key)) {
			if (strlen(key) >= SECRET_MIN_BYTES &&
			    !policy_find_variable(policy, "env.set", each.key) &&
			    !policy_find_variable(policy, "env.secret", each.key) &&
			    policy_set(policy, setting_by_path("env.secret"), each.key,
				       json_get_string(each.val, "source", ""), true, err) < 0)
				return -1;
		} else if (key || is_helped) {
			if ((!is_helped && check_key(each.key, key, err) < 0) ||
			    settle_url(policy, variables, each.val, err) < 0 ||
			    check_sharing(policy->credentials, credential_of(each.val), err) < 0)
				return -1;
			json_set(policy->credentials, each.key, json_object_get(each.val));
		}
	}
	return 0;
}

int layers_load(struct layers *layers, const struct plan *plan, struct error *err)
{
	policy_begin(&layers->policy, plan->pty);
	if (plan->agent && !plan->is_login) {
		policy_set(&layers->policy, setting_by_path("net.downloads"), "true",
			   "an agent's run", true, err);
		policy_set(&layers->policy, setting_by_path("net.lending"), "true",
			   "an agent's run", true, err);
	}
	if (plan->agent &&
	    !(layers->profile = profile_load(plan->agent, &layers->policy, &layers->names, err)))
		return -1;
	if (!plan->ignores_files &&
	    (add_users(layers, err) < 0 ||
	     (plan->workspace && add_workspaces(layers, plan->workspace, err) < 0)))
		return -1;
	if (add_choices(layers, &plan->choices, err) < 0 || add_unwalled(layers, err) < 0)
		return -1;
	if (plan->is_login)
		json_release(&layers->policy.credentials);
	if (plan->agent &&
	    !(layers->variables = provider_settle(plan, layers->profile, &layers->policy, err)))
		return -1;
	return settle_credentials(&layers->policy, layers->variables, err);
}

char *layers_notice(const struct layers *layers)
{
	size_t count = layers->policy.withheld.count;

	if (layers->trust == TRUST_OUTDATED)
		return xstrdup(WORKSPACE_POLICY
			       " has changed since it was trusted, and the trusted copy applies; "
			       "read it, then \"paddock policy trust\"");
	if (layers->trust == TRUST_ORPHANED)
		return xstrdup(WORKSPACE_POLICY " is gone, and its trusted copy applies; \"paddock "
						"policy trust --revoke\" drops that");
	if (count == 0)
		return NULL;
	return xasprintf(WORKSPACE_POLICY " is not trusted, so it can only tighten (left out: "
					  "%.80s%s); read it, then \"paddock policy trust\"",
			 layers->policy.withheld.items[0],
			 count > 1 ? ", and more that \"paddock policy check\" lists" : "");
}

void layers_free(struct layers *layers)
{
	policy_free(&layers->policy);
	strv_free(&layers->names);
	json_release(&layers->profile);
	json_release(&layers->variables);
	sources_free(&layers->sources);
	layers->trust = TRUST_NO_FILE;
}

int trust_give(const char *workspace, bool is_trial, struct strv *withheld, struct error *err)
{
	scoped_free char *path = path_join(workspace, WORKSPACE_POLICY);
	scoped_free char *kept = copy_path(workspace);
	scoped_free char *folder = path_parent(kept);
	scoped_layers struct layers untrusted = { 0 };
	scoped_buf struct buf bytes = { 0 };

	policy_begin(&untrusted.policy, false);
	if (read_file(path, false, &bytes, err) < 0 || add_users(&untrusted, err) < 0 ||
	    add_text(&untrusted, path, path, &bytes, false, err) < 0)
		return -1;
	strv_extend(withheld, &untrusted.policy.withheld);
	if (is_trial)
		return 0;
	if (fs_make_folders(folder, err) < 0)
		return -1;

	scoped_fd int dir = fs_open_folder(AT_FDCWD, folder);
	return fs_replace(dir, path_base(kept), buf_text(&bytes), bytes.length, err);
}

int trust_withdraw(const char *workspace, struct error *err)
{
	scoped_free char *kept = copy_path(workspace);

	if (unlink(kept) == 0)
		return 0;
	if (errno == ENOENT)
		return error_set(err, "no policy of %s is trusted", workspace);
	return error_errno(err, "cannot remove %s", kept);
}
