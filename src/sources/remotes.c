#include "remotes.h"

#include <strings.h>

#include "bounds.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/user.h"
#include "paddock/files/managers.h"
#include "paddock/git/tree.h"
#include "paddock/git/user.h"
#include "paddock/model/url.h"
#include "paddock/store/record.h"
#include "registries.h"

#define REMOTES_MAX 50
#define SSH_NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.@"

static bool is_believed(const struct plan *plan, const struct git_folders *folders,
			const char *origin)
{
	scoped_free char *path = str_after(origin, "file:") ?
					 path_absolute(plan->workspace, origin + strlen("file:")) :
					 NULL;
	scoped_free char *real = path ? fs_resolve(path) : NULL;
	scoped_free char *folder = real ? path_parent(real) : NULL;
	scoped_state struct state state = STATE_INIT;

	if (!real || !runs_can_write(plan, path))
		return true;
	return str_after(path_base(real), "config") &&
	       (str_eq(folder, folders->common) || str_eq(folder, folders->own)) &&
	       state_open(&state, IGNORED) == 0 && !record_may_have_planted(&state, real);
}

/*
 * Appends KEY and VALUE in turn, as git has them in the workspace: only git knows which includes
 * apply. There are none if a run can write one of its files.
 */
static void read_settings(const struct plan *plan, struct strv *settings)
{
	SCOPED(git_folders_free) struct git_folders folders = git_folders_find(plan->workspace);
	scoped_tool struct tool git = { 0 };
	scoped_buf struct buf listed = { 0 };
	scoped_strv struct strv pieces = { 0 };

	user_git(&git, plan->workspace, "config --list --show-origin -z", NULL);
	if (!folders.own || tool_run(&git, 0, &listed, IGNORED) < 0)
		return;
	tool_split(&listed, &pieces);
	for (size_t i = 0; i + 1 < pieces.count; i += 2) {
		const char *entry = pieces.items[i + 1], *value = strchr(entry, '\n');

		if ((i == 0 || !str_eq(pieces.items[i], pieces.items[i - 2])) &&
		    !is_believed(plan, &folders, pieces.items[i])) {
			strv_free(settings);
			return;
		}
		strv_adopt(settings, xstrndup(entry, strcspn(entry, "\n")));
		strv_push(settings, value ? value + 1 : "true");
	}
}

/* What lies between SECTION. and .NAME in such a key, for the caller to own; or NULL. */
static char *subsection_of(const char *key, const char *section, const char *name)
{
	size_t around = strlen(section) + strlen(name);

	return str_after(key, section) && str_ends_in(key, name) && strlen(key) > around ?
		       xstrndup(key + strlen(section), strlen(key) - around) :
		       NULL;
}

/* By the longest "insteadOf" or "pushInsteadOf" that fits, for the caller to own; or NULL. */
static char *rewrite(const struct strv *settings, const char *url, const char *name)
{
	char *rewritten = NULL;

	for (size_t i = 0, longest = 0; i < settings->count; i += 2) {
		scoped_free char *base = subsection_of(settings->items[i], "url.", name);
		const char *prefix = settings->items[i + 1];

		if (!base || !str_after(url, prefix) || strlen(prefix) <= longest)
			continue;
		longest = strlen(prefix);
		free(rewritten);
		rewritten = xasprintf("%s%s", base, url + longest);
	}
	return rewritten;
}

/* Appends the addresses that a setting gives a remote, and returns its name, for the caller to own;
 * or NULL. */
static char *read_remote(const struct strv *settings, size_t at, struct strv *urls)
{
	const char *key = settings->items[at], *url = settings->items[at + 1];
	char *name = subsection_of(key, "remote.", ".url");
	char *for_pushes = name ? rewrite(settings, url, ".pushinsteadof") : NULL;
	char *rewritten = rewrite(settings, url, ".insteadof");

	strv_adopt(urls, rewritten ? rewritten : xstrdup(url));
	if (for_pushes)
		strv_adopt(urls, for_pushes);
	name = name ? name : subsection_of(key, "remote.", ".pushurl");
	return name ? name : subsection_of(key, "submodule.", ".url");
}

/* A header that the settings add, as a CI's checkout has it. The caller owns its value. */
static char *find_header(const struct strv *settings, const char *url)
{
	for (size_t i = settings->count; i > 0; i -= 2) {
		scoped_free char *scope = subsection_of(settings->items[i - 2], "http.",
							".extraheader");
		const char *header = settings->items[i - 1];
		scoped_url struct url parsed = { 0 };
		scoped_free char *prefix = scope && url_parse(scope, &parsed) ?
						   url_format(&parsed) :
						   NULL;

		if (((prefix && path_within(url, prefix)) ||
		     str_eq(settings->items[i - 2], "http.extraheader")) &&
		    strncasecmp(header, "authorization:", strlen("authorization:")) == 0)
			return xstrdup(strchr(header, ':') + 1 +
				       strspn(strchr(header, ':') + 1, " "));
	}
	return NULL;
}

static bool gh_has_login(const struct plan *plan, const char *host)
{
	scoped_free char *path = settings_file_locate(&(struct settings_file){
		".config/gh/hosts.yml", "GH_CONFIG_DIR", .moves_folder = true });
	scoped_free char *hosts = read_users_file(plan, path);
	scoped_free char *own = path_absolute(path, "../config.yml");
	scoped_free char *settings = read_users_file(plan, own);
	scoped_free char *lines = xasprintf("\n%s", hosts ? hosts : "");
	scoped_free char *heading = xasprintf("\n%s:", host);
	bool is_chosen = str_eq(host, GITHUB) ||
			 (user_getenv("GH_HOST") && strcasecmp(user_getenv("GH_HOST"), host) == 0);

	/* Then it speaks through a socket of the host's. */
	if (settings && strstr(settings, "http_unix_socket: /"))
		return false;
	return strstr(lines, heading) ||
	       (is_chosen &&
		(forge_is_hosted(host) ? user_getenv("GH_TOKEN") || user_getenv("GITHUB_TOKEN") :
					 user_getenv("GH_ENTERPRISE_TOKEN") ||
						 user_getenv("GITHUB_ENTERPRISE_TOKEN")));
}

struct search {
	struct sources *sources;
	const struct plan *plan;
	struct strv settings;
	struct remotes_reach reach;
};

static void add_forge(struct search *search, const char *name, const char *host, const char *path)
{
	scoped_strv struct strv parts = { 0 };

	strv_split(&parts, path, "/");
	if (parts.count != 2 || path[strspn(path, SSH_NAME_CHARACTERS "/")] ||
	    !gh_has_login(search->plan, host))
		return;

	const char *repository = parts.items[1];
	scoped_free char *url = xasprintf(
		"https://%s/%s/%.*s", host, parts.items[0],
		(int)(strlen(repository) - (str_ends_in(repository, ".git") ? strlen(".git") : 0)),
		repository);
	search->reach.has_forge = true;
	if (!sources_find(search->sources, SOURCE_FORGE, url))
		sources_add(search->sources,
			    (struct source){ SOURCE_FORGE, TAKE(url), xstrdup(name), xstrdup("gh"),
					     .has_login = true });
}

static bool add_web_remote(struct search *search, const char *name, const char *address)
{
	scoped_url struct url url = { 0 };
	scoped_free char *plain = url_parse(address, &url) ? url_format(&url) : NULL;
	scoped_free char *header = plain ? find_header(&search->settings, plain) : NULL;

	if (!plain)
		return false;
	if (!sources_find(search->sources, SOURCE_REMOTE, plain))
		sources_add(search->sources, (struct source){ SOURCE_REMOTE, TAKE(plain),
							      xstrdup(name), xstrdup("git"), true,
							      .adds_unasked = header != NULL });
	add_forge(search, name, url.host, url.path);
	return true;
}

static bool is_plain_setting(const char *word)
{
	static const char *const names[] = {
		"BatchMode=", "Compression=", "ConnectTimeout=",      "IdentitiesOnly=",
		"LogLevel=",  "Port=",	      "ServerAliveInterval=", "StrictHostKeyChecking=",
		"User="
	};

	for (size_t i = 0; i < ARRAY_LEN(names); i++)
		if (strncasecmp(word, names[i], strlen(names[i])) == 0)
			return true;
	return false;
}

/* It does what the shell would with a "~". */
static bool settle_users_file(const struct plan *plan, char **word)
{
	scoped_free char *path = **word == '/' || str_after(*word, "~/") ? user_expand("/", *word) :
									   NULL;

	if (path)
		str_replace(word, path);
	return path && !strchr(path, '%') && !runs_can_write(plan, path);
}

/* Those through which no run can have ssh read a file of its own. */
static bool settle_ssh_options(const struct plan *plan, struct strv *words)
{
	for (size_t i = 1; i < words->count; i++) {
		const char *option = words->items[i];

		if (option[0] == '-' && !option[1 + strspn(option + 1, "46aCqTx")] && option[1])
			continue;
		if (option[0] != '-' || strlen(option) != 2 || ++i == words->count)
			return false;
		if (strchr("iF", option[1]) ? !settle_users_file(plan, &words->items[i]) :
		    option[1] == 'o'	    ? !is_plain_setting(words->items[i]) :
					      !strchr("lp", option[1]))
			return false;
	}
	return str_eq(words->items[0], "ssh") || settle_users_file(plan, &words->items[0]);
}

/* Git gives it to a shell, so only one of plain words can be run as it is. */
static bool find_ssh_command(const struct search *search, struct strv *words)
{
	const char *command = user_getenv("GIT_SSH") ? user_getenv("GIT_SSH") : "ssh";

	for (size_t i = 0; i < search->settings.count; i += 2)
		if (str_eq(search->settings.items[i], "core.sshcommand"))
			command = search->settings.items[i + 1];
	command = user_getenv("GIT_SSH_COMMAND") ? user_getenv("GIT_SSH_COMMAND") : command;
	strv_split(words, command, " ");
	return words->count > 0 && str_eq(path_base(words->items[0]), "ssh") &&
	       !command[strspn(command, SSH_NAME_CHARACTERS " /=~:,+%")] &&
	       settle_ssh_options(search->plan, words);
}

/* ssh://[USER@]HOST[:PORT]/PATH, or [USER@]HOST:PATH. */
static bool add_ssh_remote(struct search *search, const char *name, const char *address)
{
	const char *start = str_after(address, "ssh://") ? address + strlen("ssh://") : address;
	scoped_free char *host = xstrndup(start, strspn(start, SSH_NAME_CHARACTERS));
	const char *path = start + strlen(host);
	scoped_free char *port = start > address && *path == ':' ?
					 xstrndup(path + 1, strspn(path + 1, "0123456789")) :
					 NULL;
	scoped_strv struct strv words = { 0 };

	path += port ? 1 + strlen(port) : 0;
	if (!*host || *host == '-' || *path != (start > address ? '/' : ':') ||
	    str_after(path, "://") || str_after(path, "::"))
		return false;
	path += *path == ':' || str_after(path, "/~");
	add_forge(search, name, strchr(host, '@') ? strrchr(host, '@') + 1 : host, path);
	if (!*path || *path == '-' || path[strspn(path, SSH_NAME_CHARACTERS "/~+")] ||
	    !find_ssh_command(search, &words))
		return false;
	if (port && *port) {
		strv_push(&words, "-p");
		strv_push(&words, port);
	}
	strv_push(&words, host);
	strv_printf(&words, "git-upload-pack '%s'", path);
	if (!sources_find(search->sources, SOURCE_SSH_REMOTE, address))
		strv_extend(&sources_add(search->sources,
					 (struct source){ SOURCE_SSH_REMOTE, xstrdup(address),
							  xstrdup(name),
							  .said_by = xstrdup("git") })
				     ->ssh,
			    &words);
	return true;
}

/* A run's copy of the settings has no line with a login in it, so there git goes without that
 * rewriting. */
static bool is_same_inside(const char *written, const char *address)
{
	scoped_url struct url before = { 0 };
	scoped_url struct url after = { 0 };

	return !url_parse(address, &after) || !after.login ||
	       (url_parse(written, &before) && str_eq(before.host, after.host) &&
		before.port == after.port);
}

struct remotes_reach remotes_find(struct sources *sources, const struct plan *plan)
{
	struct search search = { sources, plan, .reach = { .fetches = true, .pushes = true } };
	size_t count = 0;

	if (plan->workspace)
		read_settings(plan, &search.settings);
	for (size_t i = 0; i < search.settings.count && count < REMOTES_MAX; i += 2) {
		scoped_strv struct strv urls = { 0 };
		scoped_free char *name = str_ends_in(search.settings.items[i], "url") ?
						 read_remote(&search.settings, i, &urls) :
						 NULL;

		for (size_t j = 0; name && j < urls.count; j++, count++) {
			bool is_on_web = is_same_inside(search.settings.items[i + 1],
							urls.items[j]) &&
					 add_web_remote(&search, name, urls.items[j]);
			bool can_fetch = is_on_web || add_ssh_remote(&search, name, urls.items[j]);

			search.reach.pushes &= is_on_web;
			search.reach.fetches &= can_fetch;
		}
	}
	strv_free(&search.settings);
	search.reach.fetches &= count > 0;
	search.reach.pushes &= count > 0;
	return search.reach;
}

/* The address as the settings have it, with any login, for the caller to own; or NULL. */
static char *find_written(const struct strv *settings, const char *plain)
{
	for (size_t i = 0; i < settings->count; i += 2) {
		scoped_strv struct strv urls = { 0 };
		scoped_free char *name = read_remote(settings, i, &urls);

		for (size_t j = 0; name && j < urls.count; j++) {
			scoped_url struct url url = { 0 };
			scoped_free char *each = url_parse(urls.items[j], &url) ? url_format(&url) :
										  NULL;

			if (each && str_eq(each, plain))
				return xstrdup(urls.items[j]);
		}
	}
	return NULL;
}

static const char *find_field(const struct strv *lines, const char *name)
{
	strv_each(line, lines)
		if (str_after(line, name))
			return str_after(line, name);
	return NULL;
}

/* Outside the repository, and with the settings as they have just been checked, so that a run has
 * no moment to add one. */
static char *ask_helpers(const struct strv *settings, const struct plan *plan, const char *address)
{
	scoped_buf struct buf question = { 0 };
	scoped_tool struct tool git = { .input = &question };
	scoped_strv struct strv lines = { 0 };

	buf_printf(&question, "url=%s\n\n", address);
	user_git(&git, "/", "-c credential.helper=", NULL);
	for (size_t i = 0; i < settings->count; i += 2) {
		if (!str_after(settings->items[i], "credential.") ||
		    mentions_runs_files(plan, settings->items[i + 1]))
			continue;
		strv_push(&git.argv, "-c");
		strv_printf(&git.argv, "%s=%s", settings->items[i], settings->items[i + 1]);
	}
	tool_add(&git, WORDS("credential", "fill"));
	strv_split(&git.environment, "GIT_TERMINAL_PROMPT=0 GIT_ASKPASS= GCM_INTERACTIVE=never",
		   " ");

	scoped_free char *answer = tool_ask(&git, IGNORED);
	strv_split(&lines, answer ? answer : "", "\n");

	const char *user = find_field(&lines, "username="),
		   *password = find_field(&lines, "password=");
	scoped_free char *pair = user && password ? xasprintf("%s:%s", user, password) : NULL;
	return pair ? basic_login(pair) : NULL;
}

char *remote_find_login(const struct source *source, const struct plan *plan)
{
	scoped_strv struct strv settings = { 0 };
	scoped_url struct url url = { 0 };

	read_settings(plan, &settings);

	scoped_free char *written = find_written(&settings, source->url);
	char *login = written ? find_header(&settings, source->url) : NULL;
	if (!written || login)
		return login;
	login = hide_runs_files(plan) ? ask_helpers(&settings, plan, written) : NULL;
	login = login ? login : netrc_find_login(plan, source->url);
	return !login && url_parse(written, &url) && url.login ? basic_login(url.login) : login;
}

char *forge_find_login(const struct source *source)
{
	scoped_tool struct tool gh = { .is_users = true, .is_trusted = true };
	scoped_url struct url url = { 0 };

	if (!url_parse(source->url, &url))
		return NULL;
	tool_add(&gh, WORDS("gh", "auth", "token", "--hostname", url.host));

	scoped_free char *token = tool_ask(&gh, IGNORED);
	return token && *token ? xasprintf("token %s", token) : NULL;
}
