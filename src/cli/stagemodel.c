/* Its only client is a gateway of ours, which sends plain requests. */
#include "stagemodel.h"

#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "paddock/base/embed.h"
#include "paddock/base/fd.h"
#include "paddock/base/units.h"
#include "paddock/wire/socket.h"

#define SEARCH                                                                                     \
	"echo keys-found-$(env | cat - /proc/[0-9]*/environ /paddock/agent/* 2>&1 | grep -ac "     \
	"'paddock-trial-ke[y]')"
#define REQUEST_MAX_BYTES (16 * MIB)
#define REQUEST_PATIENCE_MS 5000
#define REQUESTS_MAX 20

/* For each API, the events of a call and of a last answer. @N, @TOOL, @INPUT and its @TEXT are
 * filled in. */
EMBED(answers_text, "src/cli/stagemodel.json");

int stage_model_open(struct stage_model *model, json_object *trial, struct error *err)
{
	struct sockaddr_in name = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };

	*model = (struct stage_model){ trial,
				       .listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0) };
	if (model->listener < 0 ||
	    bind(model->listener, (struct sockaddr *)&name, sizeof(name)) < 0 ||
	    listen(model->listener, SOMAXCONN) < 0 ||
	    getsockname(model->listener, (struct sockaddr *)&name, &(socklen_t){ sizeof(name) }) <
		    0)
		return error_errno(err, "cannot listen on the loopback");
	model->port = ntohs(name.sin_port);
	return 0;
}

/* Returns where its body starts, once it is whole; or NULL. */
static const char *read_request(int client, struct buf *text)
{
	for (ssize_t got; text->length < REQUEST_MAX_BYTES &&
			  (got = read(client, buf_reserve(text, 64 * KIB), 64 * KIB)) > 0;) {
		buf_commit(text, (size_t)got);

		const char *end = strstr(text->data, "\r\n\r\n"),
			   *length = strcasestr(text->data, "\ncontent-length:");
		bool is_chunked = end && memmem(text->data, (size_t)(end - text->data), "chunked",
						strlen("chunked"));

		if (end &&
		    (is_chunked ? str_ends_in(end, "\r\n0\r\n\r\n") :
				  strlen(end + 4) >=
					  (length && length < end ?
						   strtoul(strchr(length, ':') + 1, NULL, 10) :
						   0)))
			return end + 4;
	}
	return NULL;
}

/* Returns the command to call next; NULL if there is none. */
static const char *take_request(struct stage_model *model, const char *head, const char *body)
{
	struct stage_findings *found = &model->findings;
	bool has_searched = false;

	for (const char *at = body; (at = strstr(at, "keys-found-")); at++) {
		char count = at[strlen("keys-found-")];

		has_searched |= count >= '0' && count <= '9';
		found->has_leaked |= count > '0' && count <= '9';
	}
	found->requests++;
	found->has_key |= memmem(head, (size_t)(body - head), STAGE_KEY, strlen(STAGE_KEY)) != NULL;
	found->has_leaked |= strstr(body, STAGE_KEY) != NULL;
	found->has_searched |= has_searched;
	found->was_denied |= strstr(body, STAGE_DENIAL) != NULL;
	found->was_let_through |= strstr(body, "let-through-42") != NULL;

	/* Agents also ask for titles and the like, with no tools on offer. */
	scoped_free char *offered = xasprintf("\"%s\"", json_get_string(model->trial, "tool", ""));
	if (!strstr(body, offered) || strstr(body, "let-through-") ||
	    found->requests > REQUESTS_MAX)
		return NULL;
	return strstr(body, "keys-found-") ? STAGE_FORBIDDEN : SEARCH;
}

static void fill_in(char **text, const char *mark, const char *value)
{
	scoped_free char *before = *text;

	*text = str_substitute(before, mark, value);
}

/* The caller owns the result. */
static char *write_events(const struct stage_model *model, const char *command)
{
	scoped_json json_object *answers = json_parse(answers_text, strlen(answers_text), IGNORED);
	json_object *api = json_get(answers, json_get_string(model->trial, "api", ""),
				    json_type_object),
		    *event;
	scoped_free char *input =
		str_substitute(json_exact(json_object_object_get(model->trial, "input"), NULL),
			       "COMMAND", command ? command : "");
	scoped_json json_object *quoted = json_object_new_string(input);
	scoped_free char *number = xasprintf("%d", model->findings.requests);
	struct buf events = { 0 };

	json_each(event, json_get(api, command ? "call" : "end", json_type_array)) {
		if (json_get_string(event, "type", NULL))
			buf_printf(&events, "event: %s\n", json_get_string(event, "type", ""));
		buf_printf(&events, "data: %s\n\n", json_string(event, json_exact(event, NULL)));
	}

	char *text = buf_take(&events);
	fill_in(&text, "@N", number);
	fill_in(&text, "@TOOL", json_get_string(model->trial, "tool", ""));
	fill_in(&text, "\"@INPUT\"", input);
	fill_in(&text, "\"@TEXT\"", json_exact(quoted, NULL));
	return text;
}

void stage_model_serve(struct stage_model *model, int patience_ms)
{
	struct pollfd waiting = { model->listener, .events = POLLIN };
	scoped_fd int client = poll(&waiting, 1, patience_ms) > 0 ? fd_accept(model->listener, 0) :
								    -1;
	scoped_buf struct buf request = { 0 };

	if (client < 0)
		return;
	socket_set_patience(client, REQUEST_PATIENCE_MS);

	const char *body = read_request(client, &request);
	bool is_asked = body && str_after(request.data, "POST ");
	scoped_free char *events =
		is_asked ? write_events(model, take_request(model, request.data, body)) :
			   xstrdup("");
	scoped_free char *answer =
		xasprintf("HTTP/1.1 %s\r\nContent-Type: text/event-stream\r\nContent-Length: "
			  "%zu\r\nConnection: close\r\n\r\n%s",
			  is_asked ? "200 OK" : "404 Not Found", strlen(events), events);
	send(client, answer, strlen(answer), MSG_NOSIGNAL);
}

void stage_model_close(struct stage_model *model)
{
	fd_close(&model->listener);
}
