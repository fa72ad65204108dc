#include "paddock/sources/sources.h"

#include <nettle/base64.h>
#include <unistd.h>

#include "bounds.h"
#include "notes.h"
#include "paddock/base/fs.h"
#include "paddock/base/redact.h"
#include "paddock/base/tool.h"
#include "paddock/base/units.h"
#include "paddock/base/user.h"
#include "paddock/model/url.h"
#include "paddock/sources/rules.h"
#include "remotes.h"
#include "tools.h"

#define WORD_MAX_BYTES 16

#define LEADS_MAX 8
#define LEADS_KEPT_MS (365 * DAY_MS)

static bool is_set(const struct policy *policy, const char *path, const char *value)
{
	return str_eq(policy_get(policy, path)->value, value);
}

static struct source *add_led(struct sources *sources, size_t registry, const char *url,
			      const char *sort)
{
	const struct source *by = &sources->items[registry];
	bool shares_login = by->kind == SOURCE_CARGO && by->name;
	struct source led = { shares_login ? SOURCE_CARGO : SOURCE_REGISTRY,
			      .has_login = shares_login && by->has_login };

	if (sources_find(sources, led.kind, url))
		return NULL;
	str_replace(&led.url, url);
	str_replace(&led.name, shares_login ? by->name : NULL);
	str_replace(&led.said_by, by->url);
	str_replace(&led.led_by, by->url);
	str_replace(&led.sort, sort);
	return sources_add(sources, led);
}

/* A client keeps what it has read of a registry, so a later run may never be shown the lead again.
 */
static void recall_leads(struct sources *sources)
{
	for (size_t i = 0, count = sources->count; i < count; i++) {
		scoped_sources struct sources noted = { 0 };

		note_load(sources->items[i].url, LEADS_KEPT_MS, &noted);
		for (size_t j = 0; j < noted.count; j++)
			add_led(sources, i, noted.items[j].url, noted.items[j].sort);
	}
}

struct source *sources_add_lead(struct sources *sources, size_t registry, const char *address,
				const char *sort)
{
	scoped_sources struct sources noted = { 0 };
	scoped_url struct url url = { 0 };
	scoped_free char *key = xstrdup(sources->items[registry].url);
	scoped_free char *plain = url_parse(address, &url) ? url_format(&url) : NULL;

	note_load(key, LEADS_KEPT_MS, &noted);

	bool is_noted = plain && sources_find(&noted, SOURCE_REGISTRY, plain);
	if (!plain || sources->items[registry].led_by || (!is_noted && noted.count >= LEADS_MAX))
		return NULL;
	if (!is_noted) {
		str_replace(&sources_add(&noted, (struct source){ .url = xstrdup(plain) })->sort,
			    sort);
		note_save(key, &noted);
	}
	return add_led(sources, registry, plain, sort);
}

static bool find_registries(struct sources *sources, const struct plan *plan, bool waits)
{
	struct registry_search search = { sources, .plan = plan };

	registries_find(&search);

	bool is_whole = tools_add_registries(&search, waits);
	recall_leads(sources);
	return is_whole;
}

void sources_ask_tools(struct sources *sources, const struct plan *plan)
{
	find_registries(sources, plan, hide_runs_files(plan));
}

static bool names_word(const struct command_pattern *command, size_t index, const char *word)
{
	return !word || (index < command->count && command->words[index].is_literal &&
			 str_eq(command->words[index].text, word));
}

static bool may_name_word(const struct command_pattern *command, size_t index, const char *word)
{
	return names_word(command, index, word) || index >= command->count ||
	       !command->words[index].is_literal;
}

static void set_forwarding(struct rule *rule, bool forwards)
{
	rule->forwards = forwards;
	json_set_bool(rule->written, "forward", forwards);
}

/*
 * A profile forwards a command since it needs a login. What the user's own rules say of it on the
 * host must go on holding, so those forward it themselves; or the profile still does, if one of
 * them objects to more than that command.
 */
static void stop_forwarding(struct rulebook *book, const char *program, const char *verb)
{
	bool is_forwarded = false;

	for (const struct rule *rule = book->rules; rule < book->rules + book->count; rule++) {
		const struct command_pattern *command = &rule->command;
		bool is_named = names_word(command, 0, program) && names_word(command, 1, verb);

		if (rule->on != KIND_HOST || rule->function)
			continue;
		is_forwarded |= is_named && rule->forwards &&
				str_after(rule->source, PROFILE_SOURCE);
		if (!is_named && rule->action != ACTION_ALLOW &&
		    may_name_word(command, 0, program) && may_name_word(command, 1, verb))
			return;
	}
	for (struct rule *rule = book->rules; is_forwarded && rule < book->rules + book->count;
	     rule++)
		if (rule->on == KIND_HOST && !rule->function &&
		    names_word(&rule->command, 0, program) && names_word(&rule->command, 1, verb))
			set_forwarding(rule, !str_after(rule->source, PROFILE_SOURCE));
}

/* The part of a plan that says what runs can write, before the plan has it. */
static void find_bounds(const struct policy *policy, const char *workspace, struct plan *bounds)
{
	scoped_free char *here = getcwd(NULL, 0);

	str_replace(&bounds->workspace, workspace);
	for (const struct policy_value *setting = policy->settings;
	     setting < policy->settings + policy->count; setting++) {
		bool hides = str_eq(setting->key->path, "files.hide");
		const char *base = policy_value_is_flag(setting) ? here : workspace;

		if (!hides && !str_eq(setting->key->path, "files.write"))
			continue;

		scoped_free char *path = user_expand(base ? base : "/", setting->value);
		strv_adopt(hides ? &bounds->hide : &bounds->write, fs_resolve(path));
	}
}

/* A run that is to have packages may download those, whatever else it may. */
static void open_systems(struct sources *sources, struct rulebook *book)
{
	registries_find_systems(sources);
	for (size_t i = 0; i < sources->count; i++) {
		sources->items[i].has_login = false;
		free(TAKE(sources->items[i].login));
		source_add_rules(&sources->items[i], book, true, false);
	}
}

static bool wants_packages(const struct policy *policy)
{
	for (size_t i = 0; i < policy->count; i++)
		if (str_eq(policy->settings[i].key->path, "packages"))
			return true;
	return false;
}

bool sources_settle(struct sources *sources, struct policy *policy, const char *workspace,
		    bool waits)
{
	bool downloads = is_set(policy, "net.downloads", "true"),
	     lends = is_set(policy, "net.lending", "true");
	scoped_plan struct plan bounds = { 0 };
	scoped_sources struct sources found = { 0 };
	struct rulebook *book = &policy->book;

	if (!is_set(policy, "net.mode", "policy") || book->defaults[KIND_NET] == ACTION_DENY ||
	    !promises_by_word(policy_get(policy, "isolation")->value)->network)
		return false;
	if (!downloads && !lends) {
		if (wants_packages(policy))
			open_systems(sources, book);
		return false;
	}
	find_bounds(policy, workspace, &bounds);

	bool is_whole = find_registries(&found, &bounds, waits);
	struct remotes_reach reach = lends ? remotes_find(&found, &bounds) :
					     (struct remotes_reach){ 0 };
	for (struct source *each = found.items; each && each < found.items + found.count; each++) {
		each->has_login &= lends;
		free(TAKE(each->login));
		if (source_add_rules(each, book, downloads, lends)) {
			sources_add(sources, *each);
			*each = (struct source){ 0 };
		} else if (each->kind == SOURCE_FORGE) {
			reach.has_forge = false;
		} else if (each->kind >= SOURCE_REMOTE) {
			reach.fetches = reach.pushes = false;
		}
	}
	if (reach.fetches)
		stop_forwarding(book, "git", "fetch");
	if (reach.pushes)
		stop_forwarding(book, "git", "push");
	if (reach.has_forge)
		stop_forwarding(book, "gh", NULL);
	return downloads && !is_whole;
}

/* A helper is the user's own program, and must not be led into a run's files by PATH, PYTHONPATH or
 * the like. */
static void leave_runs_files(const struct plan *plan)
{
	scoped_free char *search_path = safe_search_path(plan);
	scoped_strv struct strv names = { 0 };

	setenv("PATH", search_path, 1);
	for (char **entry = environ; *entry; entry++)
		if (!str_after(*entry, "HOME=") && mentions_runs_files(plan, *entry))
			strv_adopt(&names, xstrndup(*entry, strcspn(*entry, "=")));
	strv_each(name, &names)
		unsetenv(name);
}

char *source_find_login(const struct source *source, const struct plan *plan)
{
	scoped_sources struct sources found = { 0 };

	leave_runs_files(plan);
	if (source->kind == SOURCE_REMOTE)
		return remote_find_login(source, plan);
	if (source->kind == SOURCE_FORGE)
		return hide_runs_files(plan) ? forge_find_login(source) : NULL;
	if (source->kind == SOURCE_CARGO && source->name && !source->adds_unasked)
		return cargo_find_login(plan, source->name);
	registries_find(&(struct registry_search){ &found, .plan = plan });

	struct source *same = sources_find(&found, source->kind, source->url);
	return same ? TAKE(same->login) : NULL;
}

char *sources_ask_helper(const char *command, const struct plan *plan, struct error *err)
{
	scoped_tool struct tool shell = { .is_trusted = true };

	leave_runs_files(plan);
	if (!hide_runs_files(plan)) {
		error_errno(err, "it cannot be kept from the run's files");
		return NULL;
	}
	tool_add(&shell, WORDS("sh", "-c", command));
	return tool_ask(&shell, err);
}

/* A password that could be a word is left alone, or packages that hold it would be changed. */
void login_list_secrets(const char *login, struct strv *secrets)
{
	const char *word = strrchr(login, ' ') ? strrchr(login, ' ') + 1 : login;
	size_t length = strlen(word);
	scoped_free char *pair = xcalloc(length + 1, 1);
	struct base64_decode_ctx decoder;

	if (length >= SECRET_MIN_BYTES)
		strv_push(secrets, word);
	base64_decode_init(&decoder);
	if (strncasecmp(login, "Basic ", strlen("Basic ")) != 0 ||
	    !base64_decode_update(&decoder, &length, (uint8_t *)pair, length, word) ||
	    !strchr(pair, ':'))
		return;

	/* Some have a token in the place of the user's name, and no password or a fixed word. */
	char *password = strchr(pair, ':');
	*password++ = '\0';

	const char *secret = *password && !str_eq(password, "x-oauth-basic") ? password : pair;
	if (strlen(secret) >= WORD_MAX_BYTES)
		strv_push(secrets, secret);
}
