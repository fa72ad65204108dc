/* The kind "http": one request on a connection that a gateway reads. */

#include <ctype.h>
#include <fnmatch.h>

#include "paddock/base/digest.h"
#include "paddock/base/suggest.h"
#include "paddock/base/units.h"
#include "paddock/kinds/kind.h"
#include "paddock/model/url.h"
#include "paddock/secrets/secrets.h"

#define EXAMPLE "GET example.org/v1/*"
#define BLANKS " \t"
#define BODY_LINES_MAX 8
#define METHODS                                                                                    \
	"GET HEAD POST PUT PATCH DELETE OPTIONS QUERY SEARCH PURGE PROPFIND PROPPATCH MKCOL COPY " \
	"MOVE LOCK UNLOCK REPORT"

static void read_request(struct subject *subject, const char *tool_name, json_object *input)
{
	(void)tool_name;
	subject->name = xstrdup(json_get_string(input, "host", ""));
	subject->port = (int)json_get_int(input, "port", 0);
	subject->method = xstrdup(json_get_string(input, "method", "GET"));
	subject->text = xstrdup(json_get_string(input, "path", "/"));
	str_replace(&subject->query, json_get_string(input, "query", NULL));
	json_get_strv(input, "operations", &subject->operations);
	subject->is_any_download = json_get_bool(input, "downloadsOnly");
	if (subject->is_any_download)
		strv_push(&subject->operations, OPERATION_DOWNLOAD);
}

static int compile_methods(struct name_pattern *pattern, const char *word, struct error *err)
{
	scoped_strv struct strv known = { 0 };

	if (str_eq(word, "*"))
		return 0;
	strv_split(&known, METHODS, " ");
	strv_split(&pattern->methods, word, "|");
	strv_each(method, &pattern->methods) {
		for (char *at = method; *at; at++)
			*at = (char)toupper((unsigned char)*at);
		if (strv_contains(&known, method))
			continue;
		error_set(err, "\"%s\" is no method", word);
		return suggest_nearest(err, method, &known) ?
			       -1 :
			       error_advise(err, "start with one, with several joined by | or with "
						 "*, as in \"" EXAMPLE "\"");
	}
	return pattern->methods.count > 0 ? 0 :
					    error_set(err, "name a method, as in \"" EXAMPLE "\"");
}

int http_check_operation(const char *glob, struct error *err)
{
	static const char *const forms[] = { OPERATION_DOWNLOAD,
					     OPERATION_PUSH "refs/*",
					     OPERATION_FORCED_PUSH "refs/*",
					     OPERATION_OPTION "*",
					     "publish",
					     "mutation *",
					     "query *",
					     "websocket",
					     OPERATION_UNREADABLE " *" };
	size_t fixed = strcspn(glob, "*?[");

	for (size_t i = 0; i < ARRAY_LEN(forms); i++)
		if (fnmatch(forms[i], glob, 0) == 0 ||
		    (glob[fixed] && strncmp(forms[i], glob, fixed) == 0))
			return 0;

	scoped_free char *list = strv_join(&(struct strv){ (char **)forms, ARRAY_LEN(forms) },
					   ", ");
	return error_set(err, "\"%s\" comes after the address, and is no operation; those are %s",
			 glob, list);
}

/* A word that the path cannot hold. The caller owns it. */
static char *make_mark(const char *path)
{
	char digest[DIGEST_TEXT_SIZE];

	digest_bytes(path, strlen(path), digest);
	return xstrdup(digest);
}

static int compile_path(struct name_pattern *pattern, const char *path, struct error *err)
{
	scoped_buf struct buf judged = { 0 };
	/* Only as an escape does a star stand for itself, so it is settled apart from the rest. */
	scoped_free char *upper = str_substitute(path, "%2a", "%2A");
	scoped_free char *mark = make_mark(path);
	scoped_free char *marked = str_substitute(upper, "%2A", mark);

	if (strchr(path, '?'))
		return error_set(err, "\"match\" sees no query; take out the ? and what follows, "
				      "or look for that with \"regex\"");

	const char *flaw = url_path_settle(marked, NULL, &judged);
	if (flaw)
		return error_set(err, "no request can match this, as %s", flaw);

	scoped_free char *plain = str_substitute(judged.data, "[", "\\[");
	pattern->path = str_substitute(plain, mark, "\\*");
	return 0;
}

static int compile_target(struct name_pattern *pattern, const char *word, struct error *err)
{
	bool is_secure = strncasecmp(word, "https://", strlen("https://")) == 0;
	bool has_scheme = is_secure || strncasecmp(word, "http://", strlen("http://")) == 0;
	const char *start = has_scheme ? strstr(word, "//") + 2 : word;
	const char *path = start + strcspn(start, "/");
	scoped_free char *place = xstrndup(start, (size_t)(path - start));

	if (!*place)
		return error_set(err, "put a host before the path, as in \"" EXAMPLE "\"");
	if (place_pattern_parse(&pattern->place, place, err) < 0)
		return -1;
	if (has_scheme && !pattern->place.first_port)
		pattern->place.first_port = pattern->place.last_port = is_secure ? HTTPS_PORT :
										   HTTP_PORT;
	return compile_path(pattern, *path ? path : "/*", err);
}

static int compile(struct name_pattern *pattern, struct error *err)
{
	scoped_free char *left = str_substitute(pattern->text, " |", "|");
	scoped_free char *joined = str_substitute(left, "| ", "|");
	scoped_strv struct strv words = { 0 };

	strv_split(&words, joined, BLANKS);
	if (words.count < 2)
		return error_set(err, "write a method and then a host with a path, as in \"" EXAMPLE
				      "\"");
	if (compile_methods(pattern, words.items[0], err) < 0 ||
	    compile_target(pattern, words.items[1], err) < 0)
		return -1;
	if (words.count > 2)
		pattern->operation = strv_join(&(struct strv){ words.items + 2, words.count - 2 },
					       " ");
	return pattern->operation ? http_check_operation(pattern->operation, err) : 0;
}

/* Some servers ignore case, a last slash, and what follows a ";" in a segment; some decode twice.
 */
static bool may_mean(const char *glob, const char *path)
{
	scoped_free char *once = url_decode(path, strlen(path));
	scoped_free char *twice = url_decode(once, strlen(once));
	scoped_buf struct buf bare = { 0 };

	for (const char *at = twice; *at; at += *at == ';' ? strcspn(at, "/") : 1)
		if (*at != ';' && !(*at == '/' && str_ends_in(buf_text(&bare), "/")))
			buf_putc(&bare, *at);
	if (fnmatch(glob, path, FNM_CASEFOLD) == 0 ||
	    fnmatch(glob, buf_text(&bare), FNM_CASEFOLD) == 0)
		return true;
	if (str_ends_in(buf_text(&bare), "/"))
		buf_truncate(&bare, bare.length - 1);
	else
		buf_putc(&bare, '/');
	return fnmatch(glob, buf_text(&bare), FNM_CASEFOLD) == 0;
}

/* One is enough to object to, and to allow takes them all. */
static bool matches_operations(const char *glob, const struct strv *operations, bool loose)
{
	strv_each(operation, operations) {
		bool is_in_doubt = loose && str_after(operation, OPERATION_UNREADABLE) &&
				   !str_eq(glob, OPERATION_DOWNLOAD);
		bool is_forced = loose && str_after(operation, OPERATION_FORCED_PUSH) &&
				 fnmatch(glob, strstr(operation, OPERATION_PUSH), 0) == 0;

		if ((is_in_doubt || is_forced || fnmatch(glob, operation, 0) == 0) == loose)
			return loose;
	}
	return !loose && operations->count > 0;
}

static bool matches(const struct name_pattern *pattern, const struct candidate *candidate,
		    bool loose)
{
	const struct subject *subject = candidate->subject;

	return place_pattern_matches(&pattern->place, &candidate->place) &&
	       (pattern->methods.count == 0 || strv_contains(&pattern->methods, subject->method)) &&
	       (fnmatch(pattern->path, subject->text, 0) == 0 ||
		(loose && may_mean(pattern->path, subject->text))) &&
	       (!pattern->operation ||
		matches_operations(pattern->operation, &subject->operations, loose));
}

static char *spell(const struct candidate *candidate)
{
	const struct subject *subject = candidate->subject;
	scoped_free char *place = endpoint_format(subject->name, subject->port);

	return xasprintf("%s %s%s%s%s", subject->method, place, subject->text,
			 subject->query ? "?" : "", subject->query ? subject->query : "");
}

static bool is_download(const struct strv *operations)
{
	return strv_contains(operations, OPERATION_DOWNLOAD);
}

static char *offer_downloads(const struct subject *subject)
{
	return is_download(&subject->operations) ?
		       http_pattern(subject->name, subject->port, NULL, NULL) :
		       NULL;
}

/* For one of its operations, or NULL if it has none. The caller owns it. */
static char *name_exactly(const struct subject *subject, const char *operation)
{
	if (subject->is_any_download)
		return offer_downloads(subject);
	if (!pattern_is_literal(subject->name) ||
	    (operation &&
	     (!pattern_is_literal(operation) || str_after(operation, OPERATION_UNREADABLE))))
		return NULL;

	scoped_free char *plain = http_pattern(subject->name, subject->port, subject->method,
					       subject->text);
	return operation ? xasprintf("%s %s", plain, operation) : TAKE(plain);
}

static char *suggest(const struct subject *subject, const struct command_pattern *asking)
{
	const struct strv *operations = &subject->operations;

	(void)asking;
	if (operations->count > 1)
		return NULL;
	return name_exactly(subject, operations->count > 0 ? operations->items[0] : NULL);
}

static const char *narrow(const struct subject *subject, json_object *rules)
{
	const struct strv *operations = &subject->operations;

	for (size_t i = 0; i < MAX(operations->count, 1U); i++) {
		scoped_free char *pattern =
			name_exactly(subject, i < operations->count ? operations->items[i] : NULL);

		if (!pattern)
			return NULL;

		json_object *rule = json_object_new_object();
		json_set_string(rule, "match", pattern);
		json_object_array_add(rules, rule);
	}
	return is_download(operations) ? NULL : "This allows any query and body.";
}

static char *summarise(const char *tool_name, json_object *input)
{
	scoped_free char *place = url_place(json_get_string(input, "host", tool_name),
					    (int)json_get_int(input, "port", HTTPS_PORT));
	scoped_strv struct strv operations = { 0 };

	if (!json_get_string(input, "method", NULL))
		return TAKE(place);
	json_get_strv(input, "operations", &operations);
	strv_remove(&operations, OPERATION_DOWNLOAD);

	scoped_free char *all = strv_join(&operations, ", ");
	return xasprintf("%s%s%s %s%s", all, *all ? ": " : "", json_get_string(input, "method", ""),
			 place, json_get_string(input, "path", ""));
}

static void reword(const struct request *request, struct wording *wording)
{
	static const struct {
		const char *operation;
		struct wording wording;
	} wordings[] = {
		{ OPERATION_FORCED_PUSH,
		  { "PUSH BY FORCE", "could lose what others have pushed" } },
		{ OPERATION_PUSH, { "PUSH", "would be sent to the remote" } },
		{ "publish", { "PUBLISH a package", "would publish it" } },
		{ "mutation", { "CHANGE something on a server", "would change something there" } },
		{ OPERATION_DOWNLOAD, { "DOWNLOAD", "is a download that no rule allows" } },
	};
	scoped_strv struct strv operations = { 0 };

	json_get_strv(request->input, "operations", &operations);
	for (size_t i = ARRAY_LEN(wordings); i-- > 0;)
		strv_each(operation, &operations)
			if (str_after(operation, wordings[i].operation))
				*wording = wordings[i].wording;
}

static void list_body(json_object *input, fact_fn *take, void *context)
{
	int64_t size = json_get_int(input, "size", 0);
	scoped_strv struct strv lines = { 0 };
	char text[UNIT_TEXT_SIZE];

	if (size == 0)
		take(context, "size", FACT_PLAIN, "it has no body");
	else
		take(context, "size", FACT_PLAIN,
		     size < 0 ? "not given: its body is a stream" : size_format(size, text));
	strv_split(&lines, json_get_string(input, "body", ""), "\r\n");
	facts_list("starts", FACT_PLAIN,
		   &(struct strv){ lines.items, MIN(lines.count, (size_t)BODY_LINES_MAX) }, take,
		   context);
}

static void list_facts(const struct request *request, fact_fn *take, void *context)
{
	json_object *input = request->input;
	scoped_free char *place = endpoint_format(json_get_string(input, "host", ""),
						  (int)json_get_int(input, "port", 0));
	scoped_free char *line = xasprintf("%s %s", json_get_string(input, "method", ""),
					   json_get_string(input, "path", ""));
	scoped_free char *to = xasprintf("%s%s", place,
					 json_get_bool(input, "tls") ? "" : ", unencrypted");
	scoped_strv struct strv operations = { 0 };
	scoped_strv struct strv refs = { 0 };
	scoped_strv struct strv commits = { 0 };
	scoped_strv struct strv lost = { 0 };

	json_get_strv(input, "operations", &operations);
	strv_remove(&operations, OPERATION_DOWNLOAD);
	json_get_strv(input, "refs", &refs);
	json_get_strv(input, "commits", &commits);
	json_get_strv(input, "lost", &lost);
	for (size_t i = 0; i < operations.count; i++) {
		bool is_grave = str_after(operations.items[i], OPERATION_FORCED_PUSH) ||
				str_after(operations.items[i], OPERATION_UNREADABLE);

		take(context, is_grave ? "CAREFUL" : "does", is_grave ? FACT_WARNING : FACT_CENTRAL,
		     operations.items[i]);
		if (i < refs.count)
			take(context, "", FACT_PLAIN, refs.items[i]);
	}
	facts_list("loses", FACT_WARNING, &lost, take, context);
	facts_list("commits", FACT_PLAIN, &commits, take, context);
	take(context, "to", FACT_CENTRAL, to);
	take(context, "request", FACT_CENTRAL, line);
	if (json_get_string(input, "query", NULL))
		take(context, "query", FACT_PLAIN, json_get_string(input, "query", ""));
	if (json_get_string(input, "login", NULL))
		take(context, "as you", FACT_WARNING, json_get_string(input, "login", ""));
	list_body(input, take, context);
}

/* NAME=VALUE&..., as in a query or a form. */
static void mask_pairs(char *text)
{
	for (char *pair = text; *pair; pair += strcspn(pair, "&"), pair += *pair == '&') {
		scoped_free char *name = url_decode(pair, strcspn(pair, "=&"));
		char *start = pair + strcspn(pair, "=&");
		size_t length = *start == '=' ? strcspn(++start, "&") : 0;
		scoped_free char *value = url_decode(start, length);

		if (length > 0 && !strpbrk(name, " \"\n") &&
		    (strcasestr(name, "signature") || secrets_in_variable(name, value)))
			memset(start, '*', length);
	}
}

static void mask(json_object *input)
{
	static const char *const keys[] = { "query", "body" };

	for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
		scoped_secrets struct secrets found = { 0 };
		SCOPED(redactor_free) struct redactor redactor = { 0 };
		scoped_buf struct buf text = { 0 };

		buf_puts(&text, json_get_string(input, keys[i], ""));
		if (text.length == 0)
			continue;
		mask_pairs(text.data);
		json_set_buf(input, keys[i], &text);
		if (text.data[0] == '{' && secrets_find(&found, "settings.json", &text))
			secrets_mask_in(&found, &redactor);
		redact_json(&redactor, json_object_object_get(input, keys[i]));
	}
}

/* Only what a person was shown keeps the start of its body, in the line of the question. */
static void abridge(json_object *input)
{
	json_object_object_del(input, "body");
}

const struct kind http_kind = {
	.wording = { "SEND a request", "is a request that no rule allows" },
	.reword = reword,
	.summarise = summarise,
	.list_facts = list_facts,
	.can_send = true,
	.mask = mask,
	.abridge = abridge,
	.read = read_request,
	.prepare = place_prepare,
	.compile = compile,
	.matches = matches,
	.spell = spell,
	.suggest = suggest,
	.narrow = narrow,
	.offer_downloads = offer_downloads,
};
