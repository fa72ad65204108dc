#include "vetting.h"

#include <ctype.h>
#include <nettle/base64.h>
#include <strings.h>

#include "paddock/base/redact.h"
#include "paddock/model/url.h"

#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"
/* Any number of so many fits in 63 bits. */
#define LENGTH_MAX_DIGITS 18
#define TARGET_MAX_BYTES 16384

static bool is_among(const char *name, const char *const *names, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (strcasecmp(name, names[i]) == 0)
			return true;
	return false;
}

/* Servers differ in what they decode before they look for "..". */
static bool may_climb(const char *path)
{
	static const char *const disguises[] = { "..", "%2e", "%5c", "%25", "\\" };

	for (size_t i = 0; i < ARRAY_LEN(disguises); i++)
		if (strcasestr(path, disguises[i]))
			return true;
	return false;
}

void http_request_free(struct http_request *request)
{
	free(request->method);
	free(request->target);
	free(request->path);
	free(request->query);
	free(request->place);
	strv_free(&request->names);
	strv_free(&request->values);
	*request = (struct http_request){ 0 };
}

/* The value of the first header of that name that holds `part`, or NULL. */
static const char *find_header(const struct http_request *request, const char *name,
			       const char *part)
{
	for (size_t i = 0; i < request->names.count; i++)
		if (strcasecmp(request->names.items[i], name) == 0 &&
		    strcasestr(request->values.items[i], part))
			return request->values.items[i];
	return NULL;
}

int64_t http_request_length(const struct http_request *request)
{
	const char *length = find_header(request, "content-length", "");

	if (find_header(request, "transfer-encoding", ""))
		return -1;
	return length ? strtoll(length, NULL, 10) : 0;
}

const char *http_request_header(const struct http_request *request, const char *name)
{
	return find_header(request, name, "");
}

bool http_request_is_upgrade(const struct http_request *request)
{
	return str_eq(request->method, "GET") && http_request_length(request) == 0 &&
	       find_header(request, "upgrade", "websocket") &&
	       find_header(request, "connection", "upgrade");
}

/* A project's settings may name a variable that the run lacks, and a server may hand a masked login
 * back. */
static bool stands_in(const char *text)
{
	return strstr(text, STAND_IN) || strstr(text, "${") || strstr(text, "********");
}

enum login_shown http_request_login(const struct http_request *request)
{
	const char *value = http_request_header(request, "authorization");

	if (!value)
		return LOGIN_NONE;

	const char *word = strrchr(value, ' ') ? strrchr(value, ' ') + 1 : value;
	size_t length = strlen(word);
	scoped_free char *decoded = xcalloc(length + 1, 1);
	struct base64_decode_ctx decoder;

	base64_decode_init(&decoder);
	base64_decode_update(&decoder, &length, (uint8_t *)decoded, length, word);
	return stands_in(value) || stands_in(decoded) ? LOGIN_STAND_IN : LOGIN_RUNS_OWN;
}

static bool is_made_of(const char *text, const char *characters)
{
	return *text && !text[strspn(text, characters)];
}

bool is_http_token(const char *text)
{
	return is_made_of(text, CAPITALS DIGITS "abcdefghijklmnopqrstuvwxyz!#$%&'*+-.^_`|~");
}

static bool has_control(const char *text)
{
	for (; *text; text++)
		if (iscntrl((unsigned char)*text) && *text != '\t')
			return true;
	return false;
}

/* Returns what is wrong, or NULL. Versions of libmicrohttpd differ in what of this they let by. */
static const char *find_flaw(const struct http_request *request)
{
	int framings = 0;

	if (!is_made_of(request->method, CAPITALS "-"))
		return "its method is not in capitals";
	if (has_control(request->target) || strpbrk(request->target, " \t"))
		return "its target holds a blank or a control character";
	for (size_t i = 0; i < request->names.count; i++) {
		const char *name = request->names.items[i], *value = request->values.items[i];
		bool is_length = strcasecmp(name, "content-length") == 0;
		bool is_coding = strcasecmp(name, "transfer-encoding") == 0;

		if (!is_http_token(name) || has_control(value))
			return "a header holds a character that it may not";
		if (is_length && (!is_made_of(value, DIGITS) || strlen(value) > LENGTH_MAX_DIGITS))
			return "its Content-Length is no length";
		if (is_coding && strcasecmp(value, "chunked") != 0)
			return "its Transfer-Encoding is not chunked";
		framings += is_length || is_coding;
	}
	return framings > 1 ? "it says twice where its body ends" : NULL;
}

static int check_reach(const struct http_request *request, const char *base, struct error *err)
{
	static const char *const withheld[] = { "CONNECT", "TRACE", "TRACK" };
	scoped_free char *path = xstrndup(request->target, strcspn(request->target, "?"));
	const char *rest = str_after(path, base);

	if (STR_INDEX(withheld, request->method) >= 0)
		return error_set(err, "%s is not passed on", request->method);
	if (path[0] != '/' || !rest || (*rest && *rest != '/') || (*base && may_climb(rest)))
		return error_set(err, "only paths below %s/ are passed on", base);
	return 0;
}

enum verdict vet_request(const struct http_request *request, const char *base, struct error *err)
{
	const char *flaw = find_flaw(request);

	if (flaw) {
		error_set(err, "the request is not sound HTTP: %s", flaw);
		return VERDICT_UNSOUND;
	}
	if (check_reach(request, base ? base : "", err) < 0)
		return VERDICT_FORBIDDEN;
	if (base && find_header(request, "upgrade", "") &&
	    find_header(request, "connection", "upgrade")) {
		error_set(err,
			  "only plain requests are passed on, and no upgrade of the connection");
		return VERDICT_UNSUPPORTED;
	}
	return VERDICT_PASS;
}

static size_t count_headers(const struct http_request *request, const char *name)
{
	size_t count = 0;

	strv_each(each, &request->names)
		count += strcasecmp(each, name) == 0;
	return count;
}

static const char *find_second_meaning(const struct http_request *request)
{
	static const char *const overriding[] = { "x-http-method-override", "x-http-method",
						  "x-method-override",	    "x-original-url",
						  "x-rewrite-url",	    "x-forwarded-host" };
	static const char *const single[] = { "host", "authorization", "content-type" };

	for (size_t i = 0; i < ARRAY_LEN(overriding); i++)
		if (count_headers(request, overriding[i]) > 0)
			return "a header gives it another method, path or host";
	for (size_t i = 0; i < ARRAY_LEN(single); i++)
		if (count_headers(request, single[i]) > 1)
			return "it has a header twice that can have one value";
	return strchr(request->target, '#') ? "its target holds a #" : NULL;
}

static int settle_place(struct http_request *request, const char *host, int port, struct error *err)
{
	const char *given = http_request_header(request, "host");
	char named[HOST_NAME_SIZE];
	int named_port = 0;

	if (given && (!url_parse_place(given, named, &named_port) || !str_eq(named, host) ||
		      (named_port && named_port != port)))
		return error_set(
			err, "its Host header names %.100s, and not the place that it was sent to",
			given);
	if (!given)
		request->place = endpoint_format(host, port);
	else
		request->place = named_port ? xstrdup(given) : xasprintf("%s:%d", given, port);
	return 0;
}

enum verdict settle_request(struct http_request *request, const char *host, int port,
			    struct error *err)
{
	scoped_free char *path = xstrndup(request->target, strcspn(request->target, "?"));
	const char *query = request->target + strlen(path);
	scoped_buf struct buf sent = { 0 };
	scoped_buf struct buf judged = { 0 };
	const char *ambiguity = find_second_meaning(request);

	if (strlen(request->target) > TARGET_MAX_BYTES) {
		error_set(err, "the request's path and query have over 16K");
		return VERDICT_UNSOUND;
	}
	if (ambiguity || (ambiguity = url_path_settle(path, &sent, &judged))) {
		error_set(err, "the request is ambiguous: %s", ambiguity);
		return VERDICT_UNSOUND;
	}
	if (host && settle_place(request, host, port, err) < 0)
		return VERDICT_UNSOUND;
	buf_puts(&sent, query);
	request->path = buf_take(&judged);
	request->query = *query ? xstrdup(query + 1) : NULL;
	str_replace(&request->target, sent.data);
	return VERDICT_PASS;
}

bool header_is_local(const char *name)
{
	static const char *const local[] = {
		"connection", "keep-alive", "proxy-authorization", "proxy-connection",
		"te",	      "trailer",    "transfer-encoding",   "upgrade"
	};

	return is_among(name, local, ARRAY_LEN(local));
}

bool headers_have(const struct strv *lines, const char *name)
{
	strv_each(line, lines)
		if (strncasecmp(line, name, strlen(name)) == 0 && line[strlen(name)] == ':')
			return true;
	return false;
}

char *vet_header(const char *name, const char *value, json_object *keys)
{
	static const char *const ours[] = { "host", "content-length", "expect", "accept-encoding" };
	static const char *const usual[] = { "authorization", "api-key", "x-api-key",
					     "x-goog-api-key" };
	json_object *key;

	if (header_is_local(name) || is_among(name, ours, ARRAY_LEN(ours)) ||
	    strpbrk(value, "\r\n"))
		return NULL;

	char *line = xasprintf(*value ? "%s: %s" : "%s;%s", name, value);
	json_each(key, keys) {
		const char *header = json_get_string(key, "header", NULL);

		bool is_its = header ? strcasecmp(name, header) == 0 :
				       is_among(name, usual, ARRAY_LEN(usual));

		/* A key for signing is never sent, and a cloud refuses a false key beside a token.
		 */
		if ((json_get_string(key, "region", NULL) ||
		     (!is_its && json_get_bool(key, "isRenewed"))) &&
		    strstr(value, json_get_string(key, "standIn", "\n"))) {
			free(line);
			return NULL;
		}
		if (is_its) {
			scoped_free char *before = line;

			line = str_substitute(before, json_get_string(key, "standIn", "\n"),
					      json_get_string(key, "key", ""));
		}
	}
	return line;
}
