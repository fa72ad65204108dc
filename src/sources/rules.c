#include "paddock/sources/rules.h"

#include <strings.h>

#include "paddock/base/path.h"
#include "paddock/model/url.h"

#define FORGE_READS                                                                                \
	"issues|pulls|labels|milestones|commits|compare|branches|tags|contents|readme|releases|"   \
	"statuses|check-runs|"                                                                     \
	"check-suites|actions/runs|actions/jobs|actions/workflows"

struct adding {
	const struct source *source;
	struct rulebook *book;
	bool downloads; /* are free */
};

static json_object *new_rule(const struct source *source, enum request_kind on, enum action action,
			     const char *match)
{
	json_object *rule = json_object_new_object();
	scoped_free char *said_by = source->kind < SOURCE_REMOTE ?
					    xasprintf(OWN_SOURCE "registry, from %s",
						      source->said_by) :
					    xasprintf(OWN_SOURCE "remote %s", source->name);

	json_set_string(rule, "on", request_kind_names[on]);
	json_set_string(rule, "match", match);
	json_set_string(rule, "action", action_names[action]);
	json_set_string(rule, "source", said_by);
	return rule;
}

/* Takes over the rule. */
static void add(struct rulebook *book, json_object *written)
{
	scoped_json json_object *rule = written;
	const char *field;

	for (size_t i = 0; i < book->count; i++)
		if (book->rules[i].match &&
		    str_eq(book->rules[i].match, json_get_string(rule, "match", "")) &&
		    str_after(book->rules[i].source, OWN_SOURCE) && !book->rules[i].regex_text)
			return;
	rulebook_add(book, rule, &field, IGNORED);
}

void source_allow(const struct source *source, struct rulebook *book, const char *pattern)
{
	add(book, new_rule(source, KIND_HTTP, ACTION_ALLOW, pattern));
}

static void allow(struct adding to, const char *format, ...) PRINTF_LIKE(2, 3);
static void allow(struct adding to, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	scoped_free char *pattern = xvasprintf(format, arguments);
	va_end(arguments);
	source_allow(to.source, to.book, pattern);
}

/* So that no rule on "net", and no default, lets a run write with the user's login. */
static void hold_the_rest(struct adding to, const char *place, const char *path, const char *reason)
{
	scoped_free char *pattern = xasprintf("* %s%s*", place, path);
	json_object *rule = new_rule(to.source, KIND_HTTP, ACTION_ASK, pattern);

	json_set_bool(rule, "fallback", true);
	json_set_string(rule, "reason", reason);
	add(to.book, rule);
}

static bool is_left_as_it_is(const struct rulebook *book, const char *host, int port)
{
	struct place place = place_of(host, port);

	for (const struct rule *rule = book->rules; rule && rule < book->rules + book->count;
	     rule++) {
		const struct place_pattern *named = &rule->name.place;

		if (rule->on == KIND_NET && rule->action == ACTION_ALLOW && rule->match &&
		    !rule->regex &&
		    (named->name.text ? named->name.is_literal : named->subnet.bits == 128) &&
		    place_pattern_matches(named, &place))
			return true;
	}
	return false;
}

/* A repository answers with and without ".git". The caller owns the result. */
static char *repository_path(const struct url *url)
{
	return xstrndup(url->path,
			strlen(url->path) - (str_ends_in(url->path, ".git") ? strlen(".git") : 0));
}

static void add_for_remote(struct adding to, const struct url *url, const char *place)
{
	scoped_free char *path = repository_path(url);
	scoped_free char *literal = str_substitute(path, "*", "%2A");

	if (to.downloads)
		allow(to, "* %s%s/* " OPERATION_DOWNLOAD, place, literal);
	if (to.downloads && *path)
		allow(to, "* %s%s.git/* " OPERATION_DOWNLOAD, place, literal);
	hold_the_rest(to, place, *path ? literal : "/",
		      to.downloads ?
			      "a remote is open for fetches, and anything else is asked about" :
			      "this remote has your login");
}

static bool add_for_forge(struct adding to)
{
	scoped_forge struct forge forge = { 0 };

	if (!forge_locate(to.source, &forge) || is_left_as_it_is(to.book, forge.host, forge.port))
		return false;

	scoped_free char *place = endpoint_format(forge.host, forge.port);
	scoped_free char *pattern = xasprintf("GET|HEAD %s%s/* " OPERATION_DOWNLOAD, place,
					      forge.rest);
	scoped_free char *regex =
		xasprintf("(?i)^\\S+ [^/]+%s/((meta|rate_limit)?|repos/\\Q%s\\E(/(" FORGE_READS
			  ")(/[^?]*)?)?)(\\?|$)",
			  forge.rest, forge.repository);
	scoped_free char *path = xasprintf("%s/repos/%s", forge.rest, forge.repository);
	json_object *rule = new_rule(to.source, KIND_HTTP, ACTION_ALLOW, pattern);

	json_set_string(rule, "regex", regex);
	add(to.book, rule);
	allow(to, "POST %s%s query %s", place, forge.graphql, forge.repository);
	allow(to, "POST %s%s query names", place, forge.graphql);
	hold_the_rest(to, place, path, "only reading this repository's work goes unasked");
	hold_the_rest(to, place, forge.graphql, "only reading this repository's work goes unasked");
	return true;
}

static bool add_for_ssh(struct adding to)
{
	scoped_buf struct buf pattern = { 0 };

	if (to.book->defaults[KIND_HOST] == ACTION_DENY)
		return false;
	strv_each(word, &to.source->ssh)
		pattern_append_word(&pattern, word);
	if (to.downloads)
		add(to.book, new_rule(to.source, KIND_HOST, ACTION_ALLOW, buf_text(&pattern)));
	return true;
}

bool source_add_rules(const struct source *source, struct rulebook *book, bool downloads,
		      bool lends)
{
	struct adding to = { source, book, downloads };
	scoped_url struct url url = { 0 };

	if (source->kind == SOURCE_SSH_REMOTE)
		return add_for_ssh(to);
	if (source->kind == SOURCE_FORGE)
		return add_for_forge(to);
	if (!url_parse(source->url, &url) || is_left_as_it_is(book, url.host, url.port) ||
	    !(downloads || (lends && source->has_login)))
		return false;

	scoped_free char *place = endpoint_format(url.host, url.port);
	if (source->kind == SOURCE_REMOTE) {
		add_for_remote(to, &url, place);
		return true;
	}
	if (downloads)
		allow(to, "* %s/* " OPERATION_DOWNLOAD, place);
	hold_the_rest(to, place, "/",
		      downloads ?
			      "a registry is open for downloads, and anything else is asked about" :
			      "this registry has your login");
	return true;
}

static size_t fit_forge(const struct source *source, json_object *request, const char *path)
{
	static const char *const general[] = { "/", "/meta", "/rate_limit" };
	scoped_forge struct forge forge = { 0 };
	json_object *operation;

	if (!forge_locate(source, &forge) || !json_get_bool(request, "tls") ||
	    json_get_int(request, "port", 0) != forge.port ||
	    !str_eq(json_get_string(request, "host", ""), forge.host))
		return 0;

	scoped_free char *own = xasprintf("%s/repos/%s", forge.rest, forge.repository);
	scoped_free char *query = xasprintf("query %s", forge.repository);
	bool names_any = false;

	if (!str_eq(path, forge.graphql))
		return (strncasecmp(path, own, strlen(own)) == 0 &&
			strchr("/", path[strlen(own)])) ||
		       (STR_INDEX(general, str_after(path, forge.rest)) >= 0 &&
			str_eq(json_get_string(request, "method", ""), "GET"));
	json_each(operation, json_get(request, "operations", json_type_array)) {
		if (str_eq(json_string(operation, ""), query))
			return 2;
		names_any |= strchr(json_string(operation, ""), '/') != NULL;
	}
	return !names_any && str_eq(json_get_string(request, "method", ""), "POST");
}

/* Only git's own paths: a forge has its pages, and other repositories, below the same one. */
static bool is_gits(const char *rest)
{
	static const char *const paths[] = { "/info/refs", "/git-upload-pack", "/git-receive-pack",
					     "/HEAD" };

	rest = str_after(rest, ".git/") ? rest + strlen(".git") : rest;
	return STR_INDEX(paths, rest) >= 0 || str_after(rest, "/info/lfs/") ||
	       str_after(rest, "/objects/");
}

size_t source_fit(const struct source *source, json_object *request)
{
	const char *path = json_get_string(request, "path", "");
	scoped_url struct url url = { 0 };

	if (source->kind == SOURCE_FORGE)
		return fit_forge(source, request, path);
	if (!url_parse(source->url, &url) || url.has_tls != json_get_bool(request, "tls") ||
	    url.port != json_get_int(request, "port", 0) ||
	    !str_eq(url.host, json_get_string(request, "host", "")))
		return 0;

	scoped_free char *scope = source->kind == SOURCE_REMOTE ? repository_path(&url) :
								  xstrdup(url.path);
	/* A Python index has its files beside its pages. */
	if (source->kind == SOURCE_PYTHON && str_ends_in(scope, "simple"))
		*strrchr(scope, '/') = '\0';

	const char *rest = str_after(path, scope);
	return rest && (source->kind == SOURCE_REMOTE ? is_gits(rest) :
							strchr("/", *rest) != NULL) ?
		       strlen(scope) + 1 :
		       0;
}
