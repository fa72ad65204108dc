#include "description.h"

#include <strings.h>

#include "graphql.h"
#include "paddock/base/text.h"
#include "paddock/base/units.h"
#include "paddock/git/object.h"
#include "paddock/model/source.h"
#include "paddock/model/url.h"

#define SHOWN_BYTES ((size_t)400)
#define READ_MAX_BYTES ((size_t)1 << 20)
#define REFS_MAX 100
#define VARIABLE_MAX_BYTES 60
#define ORIGINS_MAX 8

/* A server must not take the ending for a file's name, or for a part of something else. */
static bool is_post_to(const struct http_request *request, const char *ending)
{
	return str_eq(request->method, "POST") && str_ends_in(request->path, ending) &&
	       !strpbrk(request->target, "?;") && !strcasestr(request->target, "%2f");
}

static bool has_type(const struct http_request *request, const char *type)
{
	const char *given = http_request_header(request, "content-type");

	return given && strncasecmp(given, type, strlen(type)) == 0 &&
	       strchr("; ", given[strlen(type)]);
}

/* A server may be lax about how such a path ends, and a rule about pushes must hold all the same.
 */
static bool is_push(const struct http_request *request)
{
	return str_eq(request->method, "POST") && strcasestr(request->path, "/git-receive-pack");
}

static bool is_fetch(const struct http_request *request)
{
	return is_post_to(request, "/git-upload-pack") &&
	       has_type(request, "application/x-git-upload-pack-request");
}

/* A repository may have that name too. */
static bool is_graphql(const struct http_request *request)
{
	const char *found = strcasestr(request->path, "/graphql");

	return str_eq(request->method, "POST") && found && !is_fetch(request) &&
	       !strstr(found, ".git/info/lfs/");
}

static bool is_for_large_files(const struct http_request *request)
{
	return is_post_to(request, "/info/lfs/objects/batch");
}

static bool read_command(const char *line, json_object *commands)
{
	scoped_strv struct strv words = { 0 };

	strv_split(&words, line, " \n");
	if (words.count == 2 && str_eq(words.items[0], "shallow"))
		return true;
	if (words.count != 3 || !git_is_object_id(words.items[0]) ||
	    !git_is_object_id(words.items[1]) || strlen(words.items[2]) > 250 ||
	    json_count(commands) == REFS_MAX)
		return false;

	json_object *command = json_object_new_object();
	json_set_string(command, "old", words.items[0]);
	json_set_string(command, "new", words.items[1]);
	json_set_string(command, "ref", words.items[2]);
	json_object_array_add(commands, command);
	return true;
}

enum reading { READ_WHOLE, READ_PART, READ_NOTHING };

/*
 * gitprotocol-pack(5): a line for each ref, each after its length in hex, and then "0000". If one
 * says so after a NUL, options for the server follow in the same form.
 */
static enum reading read_commands(const struct buf *body, json_object *commands,
				  struct strv *options)
{
	bool has_options = false, is_at_options = false;

	for (size_t at = 0, length; at + 4 <= body->length; at += MAX(length, (size_t)4)) {
		scoped_free char *digits = xstrndup(body->data + at, 4);

		length = strtoul(digits, NULL, 16);
		if (strspn(digits, "0123456789abcdef") < 4 || (length > 0 && length <= 4))
			return READ_NOTHING;
		if (length == 0 && (is_at_options || !has_options))
			return READ_WHOLE;
		is_at_options |= length == 0;
		if (length == 0)
			continue;
		if (at + length > body->length)
			break;

		scoped_free char *line = xstrndup(body->data + at + 4, length - 4);
		size_t plain = strlen(line);

		has_options |= memmem(body->data + at + 4 + plain, length - 4 - plain,
				      "push-options", strlen("push-options")) != NULL;
		if (is_at_options ?
			    plain < length - 4 || plain > 250 || options->count == REFS_MAX :
			    !read_command(line, commands))
			return READ_NOTHING;
		if (is_at_options)
			strv_push(options, line);
	}
	return READ_PART;
}

bool request_is_told(const struct http_request *request, const struct buf *body)
{
	if (body->length >= READ_MAX_BYTES)
		return true;
	if (is_push(request)) {
		scoped_json json_object *commands = json_object_new_array();
		scoped_strv struct strv options = { 0 };

		return read_commands(body, commands, &options) != READ_PART;
	}
	if (is_graphql(request) || is_for_large_files(request))
		return false;
	return http_request_length(request) < 0 || body->length >= SHOWN_BYTES;
}

static bool is_packed(const struct http_request *request)
{
	return http_request_header(request, "content-encoding") != NULL;
}

/* Git tries its login with a push of nothing, before a large one. */
static void describe_push(const struct http_request *request, const struct buf *body, bool is_whole,
			  struct strv *operations, json_object *message)
{
	scoped_json json_object *commands = json_object_new_array();
	scoped_strv struct strv options = { 0 };
	json_object *command;

	if (is_packed(request) || read_commands(body, commands, &options) != READ_WHOLE) {
		strv_push(operations, OPERATION_UNREADABLE " push");
		return;
	}
	json_each(command, commands)
		strv_printf(operations, OPERATION_PUSH "%s", json_get_string(command, "ref", ""));
	strv_each(option, &options)
		strv_printf(operations, OPERATION_OPTION "%s", option);
	if (operations->count > 0)
		json_set(message, "commands", TAKE(commands));
	else
		strv_push(operations, is_whole && body->length == 4 ? OPERATION_DOWNLOAD :
								      OPERATION_UNREADABLE " push");
}

static void describe_graphql(const struct http_request *request, const struct buf *body,
			     bool is_whole, struct strv *operations, json_object *message)
{
	bool has_plain_names;

	if (is_whole && !request->query && !is_packed(request) &&
	    has_type(request, "application/json") &&
	    graphql_describe(body, operations, &has_plain_names)) {
		json_set_bool(message, "hasPlainNames", has_plain_names);
		return;
	}
	strv_free(operations);
	strv_push(operations, OPERATION_UNREADABLE " GraphQL");
}

/* What a plain install or fetch needs. */
static bool is_download(const struct http_request *request, const struct buf *body, bool is_whole)
{
	if (str_eq(request->method, "GET") || str_eq(request->method, "HEAD"))
		return http_request_length(request) == 0;
	if (is_for_large_files(request)) {
		scoped_json json_object *batch =
			is_whole ? json_parse(buf_text(body), body->length, IGNORED) : NULL;

		return str_eq(json_get_string(batch, "operation", ""), "download") &&
		       !strstr(body->data, "\"upload\"") && !strstr(body->data, "\\u");
	}
	return is_fetch(request) || is_post_to(request, "/info/lfs/locks/verify") ||
	       is_post_to(request, "/-/npm/v1/security/advisories/bulk") ||
	       is_post_to(request, "/-/npm/v1/security/audits/quick") ||
	       is_post_to(request, "/-/npm/v1/security/audits");
}

static bool is_publishing(const struct http_request *request)
{
	const char *command = http_request_header(request, "npm-command");

	return str_eq(request->method, "PUT") &&
	       (str_ends_in(request->path, "/api/v1/crates/new") ||
		(command && str_eq(command, "publish") && !strstr(request->path, "/-")));
}

/* What is not text is spelled out, since a journal holds only text. */
static void show_start(const struct buf *body, json_object *message)
{
	size_t length = utf8_whole_length(body->data, MIN(body->length, SHOWN_BYTES));
	scoped_buf struct buf shown = { 0 };

	for (const char *at = body->data, *end = at + length;
	     at < end && shown.length < SHOWN_BYTES;) {
		uint32_t character;
		size_t size = utf8_decode(at, (size_t)(end - at), &character);

		if (character == 0 || (character & UTF8_STRAY))
			text_spell(&shown, character);
		else
			buf_append(&shown, at, size);
		at += size;
	}
	json_set_buf(message, "body", &shown);
}

/* They say more of a mutation than the start of its text does. */
static void show_variables(const struct buf *body, json_object *message)
{
	scoped_json json_object *whole = json_parse(buf_text(body), body->length, IGNORED);
	json_object *variables = json_get(whole, "variables", json_type_object);
	scoped_buf struct buf text = { 0 };

	if (variables && json_object_object_length(variables) > 0) {
		json_abridge(variables, VARIABLE_MAX_BYTES);
		json_append(&text, variables);
	}
	show_start(text.length > 0 ? &text : body, message);
}

void request_describe(const struct http_request *request, const struct buf *body, bool is_whole,
		      json_object *message)
{
	scoped_strv struct strv operations = { 0 };

	if (http_request_is_upgrade(request))
		strv_push(&operations, "websocket");
	else if (is_push(request))
		describe_push(request, body, is_whole, &operations, message);
	else if (is_graphql(request))
		describe_graphql(request, body, is_whole, &operations, message);
	else if (is_download(request, body, is_whole))
		strv_push(&operations, OPERATION_DOWNLOAD);
	else if (is_publishing(request))
		strv_push(&operations, "publish");
	json_set_string(message, "method", request->method);
	json_set_string(message, "path", request->path);
	json_set_string(message, "query", request->query);
	json_set_int(message, "size",
		     is_whole ? (int64_t)body->length : http_request_length(request));
	json_set_strv(message, "operations", &operations);
	json_set_string(message, "shows", login_shown_names[http_request_login(request)]);
	if (operations.count > 0 && str_after(operations.items[0], "mutation "))
		show_variables(body, message);
	else if (body->length > 0 && !is_push(request))
		show_start(body, message);
}

static bool names_a_package(const char *path)
{
	static const char *const endings[] = { ".whl", ".tar.gz", ".tar.bz2", ".tgz", ".zip" };

	for (size_t i = 0; i < ARRAY_LEN(endings); i++)
		if (str_ends_in(path, endings[i]))
			return true;
	return false;
}

/* Of a Python index's page, in HTML or JSON. What a package's author wrote there has its quotes
 * escaped. */
static void list_links(const char *page, const char *mark, struct strv *origins)
{
	for (const char *at = page; origins->count < ORIGINS_MAX && (at = strstr(at, mark));) {
		scoped_url struct url url = { 0 };

		at += strlen(mark);
		at += strspn(at, " ");
		if (*at != '"')
			continue;

		scoped_free char *link = xstrndup(at + 1, strcspn(at + 1, "\""));
		if (!url_parse(link, &url) || !names_a_package(url.path))
			continue;
		url.path[0] = '\0';

		scoped_free char *origin = url_format(&url);
		strv_push_unique(origins, origin);
	}
}

/* A Cargo index's config.json. What follows a "{" in it is a template. */
static void read_index_settings(const struct buf *body, json_object *message)
{
	scoped_json json_object *settings = json_parse(buf_text(body), body->length, IGNORED);
	const char *files = json_get_string(settings, "dl", "");
	scoped_strv struct strv places = { 0 };

	strv_adopt(&places, xstrndup(files, MIN(strcspn(files, "{"), KIB)));
	json_set_strv(message, "files", &places);
	if (strlen(json_get_string(settings, "api", "")) < KIB)
		json_set_string(message, "api", json_get_string(settings, "api", NULL));
}

/* As in: <ADDRESS>; rel="next" */
static void find_next_page(const char *links, json_object *message)
{
	const char *end = strstr(links, ">; rel=\"next\"");
	const char *start = end ? memrchr(links, '<', (size_t)(end - links)) : NULL;
	scoped_free char *address =
		start ? xstrndup(start + 1, MIN((size_t)(end - start - 1), KIB)) : NULL;

	json_set_string(message, "nextPage", address);
}

bool answer_list_leads(const struct answer *answer, const char *sought, json_object *message)
{
	int before = json_object_object_length(message);
	scoped_strv struct strv found = { 0 };

	for (size_t i = 0; i < answer->names.count; i++)
		if (answer->status / 100 == 3 &&
		    strcasecmp(answer->names.items[i], "location") == 0)
			json_set_string(message, "redirect", answer->values.items[i]);
		else if (answer->status == 200 && strcasecmp(answer->names.items[i], "link") == 0)
			find_next_page(answer->values.items[i], message);
	if (answer->status == 200 && str_eq(sought, LEADS_OF_CARGO))
		read_index_settings(&answer->body, message);
	if (answer->status == 200 && str_eq(sought, LEADS_OF_PYTHON)) {
		list_links(buf_text(&answer->body), " href=", &found);
		list_links(buf_text(&answer->body), "\"url\":", &found);
	}
	if (answer->status == 200 && str_eq(sought, LEADS_OF_FORGE))
		graphql_list_nodes(&answer->body, &found);
	if (found.count > 0)
		json_set_strv(message, str_eq(sought, LEADS_OF_FORGE) ? "nodes" : "files", &found);
	return json_object_object_length(message) > before;
}
