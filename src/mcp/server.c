/* JSON-RPC, a message to a line. Whatever comes, the server goes on. */
#include "paddock/mcp/server.h"

#include "leading.h"
#include "paddock/base/fd.h"
#include "paddock/base/lines.h"
#include "paddock/base/list.h"
#include "paddock/kinds/kinds.h"
#include "tools.h"

#include <fcntl.h>

/* From this revision on there is no handshake, and each request names its own. */
#define STATELESS_REVISION "2026-07-28"
#define META "io.modelcontextprotocol/"

#define USES_MAX 256
#define PROGRESS_MS (5 * SECOND_MS)
#define MESSAGE_MAX_BYTES (16 * MIB)
#define BACKLOG_MAX_BYTES (32 * MIB)
#define LAST_CALL_MS (5 * SECOND_MS)
#define INSTRUCTIONS                                                                               \
	"These tools work inside one Linux sandbox, which a person supervises. Relative paths "    \
	"start at its workspace. Put files for the person in /paddock/outbox. A connection to a "  \
	"new host, and host_exec, may wait for the person's approval; do not work around a "       \
	"denial. In files with secrets, values read \"" STAND_IN "\"; only the person can give "   \
	"you the real ones."

enum {
	RPC_PARSE_ERROR = -32700,
	RPC_INVALID_REQUEST = -32600,
	RPC_NO_METHOD = -32601,
	RPC_INVALID_PARAMS = -32602,
	RPC_NO_REVISION = -32022
};

struct server {
	struct box *box;
	struct mcp_offer offer;
	struct leader leader;
	struct loop loop;
	struct signals signals;
	struct watch input;
	struct lines lines;
	struct outlet output;
	struct timer last_call; /* once stdin has ended */
	json_object *catalog;
	struct tool_use *uses;
};

/* A call that is under way: a job or a host command, with a socket of its own to the keeper. */
struct tool_use {
	struct server *server;
	json_object *id, *progress_token;
	struct tool_call call;
	struct timer progress;
	int64_t reports;
	bool is_stateless;  /* its request has named its revision */
	struct chore chore; /* of a tool on tasks */
	char *awaited;	    /* what a person has been asked; or NULL */
	struct tool_use *next;
};

static void server_pace(void *context)
{
	struct server *server = context;

	watch_want(&server->input, server->output.backlog.length > BACKLOG_MAX_BYTES ? 0 : EPOLLIN);
	if (!outlet_is_open(&server->output) ||
	    (!watch_is_open(&server->input) && !server->uses && !outlet_is_behind(&server->output)))
		loop_stop(&server->loop);
}

static json_object *object_with(const char *key, json_object *value)
{
	json_object *object = json_object_new_object();

	json_set(object, key, value);
	return object;
}

static void server_send(struct server *server, json_object *message)
{
	scoped_json json_object *owned = message;
	scoped_buf struct buf line = { 0 };

	json_set_string(owned, "jsonrpc", "2.0");
	json_append(&line, owned);
	buf_putc(&line, '\n');
	outlet_write(&server->output, line.data, line.length);
}

static void reply(struct server *server, json_object *id, const char *key, json_object *value)
{
	json_object *message = object_with("jsonrpc", json_object_new_string("2.0"));

	json_set(message, "id", json_object_get(id));
	json_set(message, key, value);
	server_send(server, message);
}

static void server_refuse(struct server *server, json_object *id, int code, const char *text)
{
	json_object *error = object_with("code", json_object_new_int(code));

	json_set_string(error, "message", text);
	reply(server, id, "error", error);
}

/* Borrowed: the one that a request names; NULL in those with a handshake. */
static const char *revision_of(json_object *params)
{
	return json_get_string(json_get(params, "_meta", json_type_object), META "protocolVersion",
			       NULL);
}

static json_object *describe_self(void)
{
	json_object *self = object_with("name", json_object_new_string("paddock"));

	json_set_string(self, "version", PACKAGE_VERSION);
	return self;
}

/* Takes over the result. */
static void send_result(struct server *server, json_object *id, bool is_stateless,
			json_object *result)
{
	if (is_stateless) {
		json_set_string(result, "resultType", "complete");
		json_set(result, "_meta", object_with(META "serverInfo", describe_self()));
	}
	reply(server, id, "result", result);
}

/* What is listed depends on the policy, so no client should keep it for another server. */
static void send_listing(struct server *server, json_object *id, bool is_stateless,
			 json_object *result)
{
	if (is_stateless) {
		json_set_int(result, "ttlMs", 0);
		json_set_string(result, "cacheScope", "private");
	}
	send_result(server, id, is_stateless, result);
}

static struct tool_use *find_use(const struct server *server, json_object *id)
{
	list_each(use, server->uses)
		if (json_object_equal(use->id, id))
			return use;
	return NULL;
}

static void close_use(struct tool_use *use)
{
	list_remove(&use->server->uses, use);
	timer_stop(&use->progress);
	chore_cancel(&use->chore);
	remote_close(&use->call.remote);
	buf_free(&use->call.input);
	json_object_put(use->id);
	json_object_put(use->call.arguments);
	json_object_put(use->progress_token);
	free(use->awaited);
	free(use);
}

static void add_text(json_object *content, const char *words)
{
	json_object *text = object_with("type", json_object_new_string("text"));

	json_set_string(text, "text", words);
	json_object_array_add(content, text);
}

static void add_picture(json_object *content, json_object *base64)
{
	json_object *picture = object_with("type", json_object_new_string("image"));

	json_set_string(picture, "mimeType", "image/png");
	json_set(picture, "data", json_object_get(base64));
	json_object_array_add(content, picture);
}

/* Takes over `structured`; without it, the call has failed as its `failure` says. */
static void finish(struct tool_use *use, json_object *structured)
{
	json_object *result = json_object_new_object(), *content = json_object_new_array();
	const char *news = json_get_string(use->call.remote.outcome, "news", NULL);

	scoped_json json_object *picture =
		json_object_get(json_get(structured, "image", json_type_string));

	if (structured) {
		json_object_object_del(structured, "image");
		json_object_object_del(structured, "news");
		box_add_news(use->server->box, structured);
	}
	add_text(content, structured ? json_exact(structured, NULL) : use->call.failure.text);
	if (picture)
		add_picture(content, picture);
	if (news)
		add_text(content, news);
	json_set(result, "content", content);
	if (structured)
		json_set(result, "structuredContent", structured);
	json_set_bool(result, "isError",
		      !structured || (use->call.tool && tool_has_failed(&use->call, structured)));
	send_result(use->server, use->id, use->is_stateless, result);
	close_use(use);
}

static void on_done(void *context)
{
	struct tool_use *use = context;
	struct server *server = use->server;

	use->call.failure = use->call.remote.failure;
	finish(use, use->call.remote.outcome ? use->call.tool->result(&use->call) : NULL);
	server_pace(server);
}

/* Clients give up on a call that is silent for a minute. */
static void report_progress(void *context)
{
	struct tool_use *use = context;

	if (!use->progress_token)
		return;

	json_object *message = json_object_new_object(), *params = json_object_new_object();
	json_set(params, "progressToken", json_object_get(use->progress_token));
	json_set_int(params, "progress", ++use->reports);
	json_set_string(params, "message", use->awaited ? use->awaited : "under way");
	json_set_string(message, "method", "notifications/progress");
	json_set(message, "params", params);
	server_send(use->server, message);
	timer_start(&use->progress, PROGRESS_MS);
}

static void on_heard(void *context, const struct message *message)
{
	struct tool_use *use = context;
	json_object *request = json_get(message->body, "request", json_type_object);

	free(TAKE(use->awaited));
	if (message->type != MSG_REQUEST)
		return;

	scoped_free char *summary = event_summary(request);
	use->awaited = xasprintf("a person has been asked about %.200s (request %s)", summary,
				 json_get_string(request, "id", ""));
	report_progress(use);
}

static void on_led(void *context, struct message *result, const struct error *err)
{
	struct tool_use *use = context;
	struct server *server = use->server;

	if (!result)
		use->call.failure = *err;
	finish(use, result ? chore_attachment(result, &use->call.failure) : NULL);
	server_pace(server);
}

static int start_leading(struct tool_use *use, const char *name)
{
	struct server *server = use->server;
	struct error *err = &use->call.failure;
	const struct leading_call call = { &server->leader, name, use->call.arguments };
	struct chore_order order = { leading_do, .subject = &call };

	/* Tasks are shown under its sandbox, which any order opens. */
	scoped_fd int opened = server->box->client->ops->submit(server->box, message_new(MSG_JOBS),
								err);
	if (opened < 0)
		return -1;
	server->box->client->ops->list_fds(server->box->client, order.needs);
	timer_start(&use->progress, PROGRESS_MS);
	return chore_start(&use->chore, &server->loop, order, on_led, use, err);
}

static int submit(struct tool_use *use, json_object *entry)
{
	static const struct remote_handlers handlers = { .heard = on_heard, .done = on_done };
	struct error *err = &use->call.failure;
	struct server *server = use->server;
	size_t count = 0;

	list_each(other, server->uses)
		count++;
	if (count > USES_MAX)
		return error_set(err, "%d calls are under way already; try again later", USES_MAX);

	if (catalog_check(entry, use->call.arguments, err) < 0)
		return -1;
	if (!use->call.tool)
		return start_leading(use, json_get_string(entry, "name", ""));

	json_object *order = use->call.tool->order(&use->call);
	if (!order)
		return -1;

	int64_t asked = json_get_int(use->call.arguments, "maxOutput", OUTPUT_DEFAULT_BYTES);
	size_t most = (size_t)(job_kind_of(order) >= JOB_READ ||
					       str_after(use->call.tool->name, BROWSING) ?
				       16 * MIB :
				       asked);
	if (job_kind_of(order) >= 0)
		json_set_bool(order, "isForModel", true);

	int socket = server->box->client->ops->submit(server->box, order, err);
	if (socket < 0)
		return -1;
	remote_open(&use->call.remote, &server->loop, socket, &handlers, use);
	use->call.remote.input = use->call.input;
	use->call.input = (struct buf){ 0 };
	use->call.remote.captures[0].most = use->call.remote.captures[1].most = most;
	timer_start(&use->progress, PROGRESS_MS);
	return 0;
}

static const char *option_for(const char *tool)
{
	if (tool_find(tool))
		return str_after(tool, BROWSING) ? " without --browser" : " without --allow-shell";
	return leading_has_tool(tool) ? " without --allow-tasks" : "";
}

static void start_use(struct server *server, json_object *id, json_object *params)
{
	const char *name = json_get_string(params, "name", "");
	json_object *entry = catalog_find(server->catalog, name);
	json_object *arguments = json_object_object_get(params, "arguments");
	json_object *token = json_object_object_get(json_get(params, "_meta", json_type_object),
						    "progressToken");

	if (!entry || (arguments && !json_object_is_type(arguments, json_type_object))) {
		scoped_free char *unknown = xasprintf("there is no tool \"%.80s\"%s", name,
						      option_for(name));

		server_refuse(server, id, RPC_INVALID_PARAMS,
			      entry ? "arguments must be an object" : unknown);
		return;
	}

	struct tool_use *use =
		NEW(struct tool_use, .server = server, .id = json_object_get(id),
		    .progress_token = json_object_get(token),
		    .call = { tool_find(name), server->box, server->offer.allows_shell,
			      .arguments = arguments ? json_object_get(arguments) :
						       json_object_new_object() },
		    .is_stateless = revision_of(params) != NULL, .next = server->uses);

	server->uses = use;
	timer_init(&use->progress, &server->loop, report_progress, use);
	if (submit(use, entry) < 0)
		finish(use, NULL);
}

/* Those with a handshake, newest first. */
static const char *const revisions[] = { "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05" };

static json_object *introduce(json_object *params)
{
	int wanted = STR_INDEX(revisions, json_get_string(params, "protocolVersion", NULL));
	json_object *result = object_with("protocolVersion",
					  json_object_new_string(revisions[MAX(wanted, 0)]));

	json_set(result, "capabilities", object_with("tools", json_object_new_object()));
	json_set(result, "serverInfo", describe_self());
	json_set_string(result, "instructions", INSTRUCTIONS);
	return result;
}

static json_object *list_revisions(void)
{
	json_object *all = json_object_new_array();

	json_object_array_add(all, json_object_new_string(STATELESS_REVISION));
	for (size_t i = 0; i < ARRAY_LEN(revisions); i++)
		json_object_array_add(all, json_object_new_string(revisions[i]));
	return all;
}

static json_object *discover(void)
{
	json_object *result = object_with("supportedVersions", list_revisions());

	json_set(result, "capabilities", object_with("tools", json_object_new_object()));
	json_set_string(result, "instructions", INSTRUCTIONS);
	return result;
}

static void refuse_revision(struct server *server, json_object *id, const char *revision)
{
	json_object *error = object_with("code", json_object_new_int(RPC_NO_REVISION));
	json_object *data = object_with("supported", list_revisions());

	json_set_string(data, "requested", revision);
	json_set_string(error, "message",
			"only " STATELESS_REVISION " is spoken without \"initialize\"");
	json_set(error, "data", data);
	reply(server, id, "error", error);
}

static void take_request(struct server *server, json_object *id, const char *method,
			 json_object *params)
{
	const char *revision = revision_of(params);

	if (revision && !str_eq(revision, STATELESS_REVISION)) {
		refuse_revision(server, id, revision);
	} else if (find_use(server, id)) {
		server_refuse(server, id, RPC_INVALID_REQUEST, "a call with this id is under way");
	} else if (params && !json_object_is_type(params, json_type_object)) {
		server_refuse(server, id, RPC_INVALID_PARAMS, "params must be an object");
	} else if (str_eq(method, "tools/call")) {
		start_use(server, id, params);
	} else if (str_eq(method, "tools/list")) {
		send_listing(server, id, revision != NULL,
			     object_with("tools", json_object_get(server->catalog)));
	} else if (str_eq(method, "server/discover")) {
		send_listing(server, id, true, discover());
	} else if (str_eq(method, "initialize")) {
		reply(server, id, "result", introduce(params));
	} else if (str_eq(method, "ping")) {
		send_result(server, id, revision != NULL, json_object_new_object());
	} else {
		scoped_free char *text = xasprintf("there is no method \"%.80s\"", method);

		server_refuse(server, id, RPC_NO_METHOD, text);
	}
}

static void take_message(struct server *server, json_object *message)
{
	const char *method = json_get_string(message, "method", NULL);
	json_object *id = NULL, *params = json_object_object_get(message, "params");
	bool has_id = json_object_object_get_ex(message, "id", &id);
	bool is_good_id = json_object_is_type(id, json_type_string) ||
			  json_object_is_type(id, json_type_int);

	/* We ask nothing, so an answer can only be a stray. */
	if (!method && (json_object_object_get_ex(message, "result", NULL) ||
			json_object_object_get_ex(message, "error", NULL)))
		return;
	if (!method || (has_id && !is_good_id) ||
	    !str_eq(json_get_string(message, "jsonrpc", ""), "2.0")) {
		server_refuse(server, is_good_id ? id : NULL, RPC_INVALID_REQUEST,
			      "a request is one object with \"jsonrpc\": \"2.0\", a method, and an "
			      "id that is a string or an integer");
	} else if (has_id) {
		take_request(server, id, method, params);
	} else if (str_eq(method, "notifications/cancelled")) {
		struct tool_use *use = find_use(server,
						json_object_object_get(params, "requestId"));

		if (use)
			close_use(use);
	}
}

static void take_line(struct server *server, const char *line, size_t length)
{
	scoped_json json_object *message = NULL;
	struct error err;

	if (strspn(line, " \t\r") >= length)
		return;
	if (json_parse_value(line, length, &message, &err) < 0)
		server_refuse(server, NULL, RPC_PARSE_ERROR, err.text);
	else
		take_message(server, message);
}

static void on_input(void *context)
{
	struct server *server = context;
	const char *line;
	size_t length;

	if (!lines_read(&server->lines, server->input.fd)) {
		watch_close(&server->input);
		buf_putc(&server->lines.held, '\n');
		timer_start(&server->last_call, LAST_CALL_MS);
	}
	for (enum line_result found;
	     (found = lines_next(&server->lines, MESSAGE_MAX_BYTES, &line, &length)) != LINE_NONE;)
		if (found == LINE_WHOLE)
			take_line(server, line, length);
		else
			server_refuse(server, NULL, RPC_INVALID_REQUEST,
				      "a message has at most 16 MiB");
	server_pace(server);
}

static void on_last_call(void *context)
{
	loop_stop(&((struct server *)context)->loop);
}

static void on_signal(void *context, int number)
{
	(void)number;
	on_last_call(context);
}

static int begin(struct server *server, struct error *err)
{
	static const int endings[] = { SIGINT, SIGTERM, SIGHUP, 0 };
	scoped_plan struct plan plan = { 0 };

	if (server->box->client->ops->preview_box(server->box, &plan, err) < 0 ||
	    !(server->catalog = catalog_make(&plan, server->offer.allows_shell, err)) ||
	    (server->offer.choose && leader_open(&server->leader, server->box, server->offer, &plan,
						 server->catalog, err) < 0) ||
	    loop_open(&server->loop, err) < 0 ||
	    signals_open(&server->signals, &server->loop, endings, on_signal, server, err) < 0)
		return -1;
	signal(SIGPIPE, SIG_IGN);
	timer_init(&server->last_call, &server->loop, on_last_call, server);
	outlet_open(&server->output, &server->loop, stdio_reopen(STDOUT_FILENO, O_WRONLY),
		    server_pace, server);
	watch_open(&server->input, &server->loop, stdio_reopen(STDIN_FILENO, O_RDONLY), on_input,
		   server);
	server_pace(server);
	return 0;
}

int mcp_serve(struct box *box, struct mcp_offer offer, struct error *err)
{
	struct server server = { box, offer, .loop.epoll = -1 };
	int result = begin(&server, err) < 0 ? -1 : loop_run(&server.loop, err);

	while (server.uses)
		close_use(server.uses);
	watch_close(&server.input);
	outlet_close(&server.output);
	lines_free(&server.lines);
	json_object_put(server.catalog);
	leader_close(&server.leader);
	loop_close(&server.loop);
	return result;
}
