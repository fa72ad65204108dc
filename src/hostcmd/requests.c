#include "paddock/hostcmd/requests.h"

#include <limits.h>

#include "paddock/base/clock.h"
#include "paddock/base/fs.h"
#include "paddock/base/list.h"
#include "paddock/base/path.h"
#include "paddock/hostcmd/hostcmd.h"
#include "paddock/inbox/inbox.h"
#include "paddock/sandbox/sandbox.h"
#include "paddock/streams/relay.h"
#include "paddock/wire/remote.h"
#include "paddock/wire/socket.h"

#define ARGV_MAX_BYTES (128 * KIB) /* as JSON; the rest of a card fits beside it in a message */
#define WORDS_MAX_BYTES 1000
#define DISARMED_NAMED_MAX 20
#define SHOWN_MAX_BYTES 16384

enum stage { REVIEWING, WAITING, RUNNING };

/*
 * One asker, and what it asks for. A denial frees it: so do on_failed(), withdraw(), and any call
 * of the inbox that may deny.
 */
struct ask {
	const struct part_context *with;
	struct host_requests *requests;
	struct peer asker;
	enum stage stage;
	bool is_outside; /* its asker is a client, or the keeper itself */
	struct ticket ticket;
	struct hostcmd command;

	/*
	 * The command's private terminal, on which it may ask for a passphrase. What passes on it
	 * is neither recorded nor shown to the run.
	 */
	struct relay terminal;
	int slave; /* held open, so that the pty outlasts the command's opening and closing it */
	struct buf shown; /* the latest, for whoever attaches */

	struct ask *next;
};

struct host_requests {
	const struct part_context *with;
	const struct cgroup_parents *parents;
	struct checkpointer *checkpointer;
	struct ask *open;
	size_t count;
};

/* Takes over `answer`, which may be NULL. */
static void close_ask(struct ask *ask, json_object *answer)
{
	struct host_requests *requests = ask->requests;

	checkpointer_forget(requests->checkpointer, ask);
	if (answer)
		peer_send(&ask->asker, answer);
	list_remove(&requests->open, ask);
	requests->count--;
	peer_close(&ask->asker);
	hostcmd_close(&ask->command);
	relay_close(&ask->terminal);
	fd_close(&ask->slave);
	buf_free(&ask->shown);
	ticket_free(&ask->ticket);
	free(ask);
	checkpointer_update(requests->checkpointer, NULL, NULL);
	part_done(requests->with);
}

static void on_denied(void *ask, const char *reason)
{
	close_ask(ask, message_denial(reason));
}

static void on_checkpointed(void *context, const char *refusal)
{
	struct ask *ask = context;

	if (refusal)
		inbox_deny(ask->with->inbox, &ask->ticket, BY_SANDBOX, refusal);
	else
		hostcmd_check(&ask->command);
}

static bool may_write(const struct ask *ask)
{
	return ask->ticket.stage >= TICKET_APPROVED &&
	       json_get(ask->ticket.request.input, "argv", json_type_array) &&
	       !json_get_string(ask->ticket.request.input, "signs", NULL);
}

static void on_approved(void *context)
{
	struct ask *ask = context;

	if (may_write(ask))
		checkpointer_before(ask->requests->checkpointer, &ask->ticket.request,
				    on_checkpointed, ask);
	else
		hostcmd_check(&ask->command);
}

static void on_stop(void *context, bool force)
{
	struct ask *ask = context;

	hostcmd_stop(&ask->command, force);
}

static void on_reviewed(void *context, json_object *card)
{
	struct ask *ask = context;

	checkpointer_take_findings(ask->requests->checkpointer, card);
	ask->stage = WAITING;
	request_take_card(&ask->ticket.request, card);
	inbox_submit(ask->with->inbox, &ask->ticket);
}

static void on_failed(void *context, const struct error *err)
{
	struct ask *ask = context;

	if (ask->stage == WAITING) {
		inbox_deny(ask->with->inbox, &ask->ticket, BY_SANDBOX, err->text);
		return;
	}
	inbox_refuse(ask->with->inbox, &ask->ticket.request, BY_SANDBOX, err->text);
	close_ask(ask, message_error(err));
}

static void note_need(struct ask *ask, bool needs_input)
{
	struct request *request = &ask->ticket.request;

	ask->with->run->status.prompts += needs_input - request->needs_input;
	request->needs_input = needs_input;
}

static void report_need(struct ask *ask, bool needs_input)
{
	const struct request *request = &ask->ticket.request;

	if (request->needs_input == needs_input)
		return;
	note_need(ask, needs_input);
	if (needs_input)
		part_notice(
			ask->with,
			"%s on the host needs input, such as a passphrase: \"paddock attach %s\"",
			request->tool_name, request->id);
	part_report(ask->with);
}

/* A prompt leaves the cursor on its own line; a mere message ends its line. */
static void on_printed(void *context, const char *bytes, size_t length)
{
	struct ask *ask = context;

	buf_append(&ask->shown, bytes, length);
	if (ask->shown.length > SHOWN_MAX_BYTES)
		buf_consume(&ask->shown, ask->shown.length - SHOWN_MAX_BYTES);
	report_need(ask, bytes[length - 1] != '\n');
}

static void on_typed(void *ask, const char *bytes, size_t length)
{
	if (memchr(bytes, '\r', length) || memchr(bytes, '\n', length))
		report_need(ask, false);
}

static struct cgroup *prepare(struct ask *ask, struct pipes *pipes, struct error *err)
{
	static const struct relay_handlers handlers = { .printed = on_printed, .typed = on_typed };
	scoped_free char *runs_name = cgroup_name(ask->with->run->id);
	scoped_free char *name = xasprintf("%s-host%s", runs_name,
					   strchr(ask->ticket.request.id, '-'));

	if (fd_pipe(&pipes->commands[0], &pipes->askers[0], err) < 0 ||
	    fd_pipe(&pipes->askers[1], &pipes->commands[1], err) < 0 ||
	    fd_pipe(&pipes->askers[2], &pipes->commands[2], err) < 0)
		return NULL;

	int master = pty_open(80, 24, &ask->slave, err);
	if (master < 0)
		return NULL;
	relay_open(&ask->terminal, ask->with->loop, master, &handlers, ask);
	return cgroup_create(ask->requests->parents, name, &(struct limits){ 0 }, err);
}

static void on_checked(void *context)
{
	struct ask *ask = context;
	const struct part_context *with = ask->with;
	scoped_pipes struct pipes pipes = PIPES_INIT;
	struct error err;
	struct cgroup *cgroup = prepare(ask, &pipes, &err);

	if (!cgroup) {
		on_failed(ask, &err);
		return;
	}
	if (inbox_allow(with->inbox, &ask->ticket) < 0) {
		cgroup_destroy(cgroup);
		return;
	}
	ask->stage = RUNNING;
	journal_note(with->journal, event_host_start(&ask->ticket.request));
	hostcmd_start(&ask->command, with->journal->fd,
		      &(struct hostcmd_process){ cgroup, pipes.commands, ask->slave });
	pipes_hand_over(&pipes, &ask->asker);
}

static void on_ended(void *context, enum end_reason reason, int exit_code, const char *problem)
{
	struct ask *ask = context;
	struct request *request = &ask->ticket.request;
	json_object *answer = message_new(MSG_EXITED);

	hostcmd_measure(&ask->command, &request->usage);
	hostcmd_close(&ask->command);
	journal_note(ask->with->journal, event_host_end(request, reason, exit_code));
	note_need(ask, false);
	inbox_remove(ask->with->inbox, &ask->ticket);
	json_set_string(answer, "endReason", end_reason_names[reason]);
	json_set_int(answer, "exitCode", exit_code);
	json_set_string(answer, "text", problem);
	close_ask(ask, answer);
}

static void review(struct ask *ask, struct host_task task)
{
	static const struct hostcmd_handlers handlers = { on_reviewed, on_checked, on_failed,
							  on_ended };
	const struct part_context *with = ask->with;
	struct error err;

	if (!ask->is_outside)
		ask->ticket.request.asked_by = sandbox_describe_caller(
			with->sandbox, socket_peer_pid(ask->asker.watch.fd), false);
	/* Before the host is even looked at, which would tell the run what is there. */
	if (task.type == HOST_TASK_COMMAND &&
	    inbox_foresee(with->inbox, &ask->ticket.request) == ACTION_DENY)
		inbox_turn_down(with->inbox, &ask->ticket);
	else if (ask->requests->count > INBOX_WAITING_MAX)
		inbox_deny(with->inbox, &ask->ticket, BY_SANDBOX, INBOX_TOO_MANY);
	else if (hostcmd_open(&ask->command, with->loop, &task, &handlers, ask, &err) < 0)
		on_failed(ask, &err);
}

static void disarm_first(const struct run *run, json_object *card)
{
	scoped_fd int dir = fs_open_folder(AT_FDCWD, run->dir);
	scoped_inspection struct inspection found = { 0 };

	inspection_disarm(&found, run, dir);
	json_set_strv(card, "disarmed",
		      &(struct strv){ found.disarmed.items,
				      MIN(found.disarmed.count, (size_t)DISARMED_NAMED_MAX) });
}

static void scrutiny_command(struct ask *ask)
{
	json_object *input = ask->ticket.request.input;
	const int *handles = ask->with->sandbox->handles;

	review(ask, (struct host_task){
			    HOST_TASK_COMMAND, ask->with->run, json_get_string(input, "cwd", "/"),
			    input, handles[HANDLE_USERS], handles[HANDLE_MOUNTS], disarm_first });
}

static void withdraw(void *context)
{
	struct ask *ask = context;

	peer_close(&ask->asker);
	if (ask->stage == RUNNING)
		hostcmd_stop(&ask->command, false);
	else if (ask->stage == WAITING)
		inbox_withdraw(ask->with->inbox, &ask->ticket);
	else
		close_ask(ask, NULL);
}

/* A folder that only the run has, such as its /tmp, stands for the workspace. */
static char *host_folder(const struct run *run, const char *inside)
{
	scoped_free char *seen = path_absolute(run->plan.cwd,
					       strlen(inside) < PATH_MAX ? inside : "/");
	scoped_free char *path = run_path_as_planned(run, seen);
	scoped_free char *workspace = run_workspace(run);
	const char *below = path_below(path, run->plan.workspace ? workspace : INSIDE_SCRATCH);

	if (!plan_promises(&run->plan)->files)
		return TAKE(path);
	if (below)
		return path_join(workspace, below);
	if (path_within_any(path, &run->plan.write) || path_within_any(path, &run->plan.read) ||
	    path_within_any(path, &run->given))
		return TAKE(path);
	if (path_within(path, INSIDE_SHARED) &&
	    path_within_any(path + strlen(INSIDE_SHARED), &run->given))
		return xstrdup(path + strlen(INSIDE_SHARED));
	return TAKE(workspace);
}

static int read_command(struct request *request, const struct run *run, json_object *body,
			struct error *err)
{
	scoped_free char *cwd = host_folder(run, json_get_string(body, "cwd", run->plan.cwd));
	const char *words = json_get_string(body, "words", NULL);
	scoped_strv struct strv argv = { 0 };
	size_t size = 0;

	if (!json_get_strv(body, "argv", &argv) || argv.count == 0 || !*argv.items[0])
		return error_set(err, "the request names no command");
	json_exact(json_get(body, "argv", json_type_array), &size);
	if (size > ARGV_MAX_BYTES)
		return error_set(err, "the command is too long to show to anybody");
	request->tool_name = xstrndup(path_base(argv.items[0]), NAME_MAX);
	request->words = words ? xstrndup(words, WORDS_MAX_BYTES) : NULL;
	json_set_strv(request->input, "argv", &argv);
	json_set_string(request->input, "cwd", cwd);
	if (plan_keeps_changes(&run->plan))
		json_set_string(request->input, "mode", run_mode_names[run->plan.mode]);
	if (json_get_bool(body, "forwarded"))
		json_set_bool(request->input, "forwarded", true);
	return 0;
}

static void on_more(void *context, struct message *message)
{
	struct ask *ask = context;
	struct error err;

	(void)message;
	error_set(&err, GATE_TAKES_ONE);
	peer_send(&ask->asker, message_error(&err));
	withdraw(ask);
}

static const struct ticket_handlers decided = { .approved = on_approved,
						.denied = on_denied,
						.stop = on_stop };

static struct ask *open_ask(struct host_requests *requests, int socket, bool is_outside)
{
	static const struct peer_handlers heard = { on_more, withdraw };
	struct ask *ask = xcalloc(1, sizeof(*ask));
	struct request request = { .kind = KIND_HOST, .input = json_object_new_object() };

	*ask = (struct ask){ requests->with,
			     requests,
			     .is_outside = is_outside,
			     .ticket = { request, &decided, .owner = ask },
			     .slave = -1,
			     .next = requests->open };
	requests->open = ask;
	requests->count++;
	peer_open(&ask->asker, requests->with->loop, socket, &heard, ask);
	return ask;
}

void host_requests_take(struct host_requests *requests, int socket, const struct message *message,
			bool is_client)
{
	struct ask *ask = open_ask(requests, socket, is_client);
	struct request *request = &ask->ticket.request;
	const struct run *run = requests->with->run;
	struct error err;

	if (is_client) {
		request->asked_by = xstrdup("a client of the sandbox, such as an MCP agent");
		peer_send(&ask->asker, message_new(MSG_OK));
	}
	if (message->type == MSG_ASK_SIGN) {
		request->tool_name = xstrdup("sign");
		review(ask, (struct host_task){ HOST_TASK_SIGNATURE, run, "/",
						.details = message->body });
	} else if (read_command(request, run, message->body, &err) == 0) {
		scrutiny_command(ask);
	} else {
		close_ask(ask, message_error(&err));
	}
}

void host_requests_call(struct host_requests *requests, int socket, json_object *function,
			json_object *arguments, const char *trace_id)
{
	struct ask *ask = open_ask(requests, socket, true);
	struct request *request = &ask->ticket.request;
	scoped_strv struct strv argv = { 0 };

	json_get_strv(function, "argv", &argv);
	request->tool_name = xstrdup(json_get_string(function, "function", ""));
	request->asked_by = xstrdup("code in the sandbox");
	json_set_string(request->input, "function", request->tool_name);
	json_set(request->input, "arguments", json_object_get(arguments));
	json_set_strv(request->input, "argv", &argv);
	json_set_string(request->input, "cwd", json_get_string(function, "cwd", "/"));
	str_replace(&request->trace_id, trace_id);
	scrutiny_command(ask);
}

static struct ask *find_running(const struct host_requests *requests, json_object *body,
				struct error *err)
{
	const char *id = json_get_string(body, "request", "");
	const struct ticket *ticket = inbox_find(requests->with->inbox, id, REQUEST_RUNNING, err);

	if (ticket && ticket->handlers == &decided)
		return ticket->owner;
	if (ticket)
		error_set(err, "request %s has no terminal", id);
	return NULL;
}

int host_requests_attach(struct host_requests *requests, struct message *attach, struct error *err)
{
	struct ask *ask = find_running(requests, attach->body, err);

	if (!ask)
		return -1;
	relay_resize(&ask->terminal, window_from_json(attach->body));
	return relay_add_viewer(&ask->terminal, attach, PACE_SKIP, &ask->shown, err);
}

void host_requests_resize(struct host_requests *requests, json_object *resize)
{
	const struct ask *ask = find_running(requests, resize, IGNORED);

	if (ask)
		relay_resize(&ask->terminal, window_from_json(resize));
}

struct host_requests *host_requests_open(const struct part_context *with,
					 const struct cgroup_parents *parents,
					 struct checkpointer *checkpointer)
{
	return NEW(struct host_requests, with, parents, .checkpointer = checkpointer);
}

static void measure(void *part)
{
	const struct host_requests *requests = part;

	list_each(ask, requests->open)
		if (ask->stage == RUNNING)
			hostcmd_measure(&ask->command, &ask->ticket.request.usage);
}

static void tell(void *part, const struct request *request, json_object *message)
{
	const struct host_requests *requests = part;

	list_each(ask, requests->open)
		if (ask->is_outside && request == &ask->ticket.request)
			peer_send(&ask->asker, json_object_get(message));
}

static bool any_may_write(const void *part)
{
	const struct host_requests *requests = part;

	list_each(ask, requests->open)
		if (may_write(ask))
			return true;
	return false;
}

static bool is_busy(const void *part)
{
	const struct host_requests *requests = part;

	return requests->count > 0;
}

static int64_t active_ms(const void *part)
{
	return is_busy(part) ? clock_awake_ms() : 0;
}

static void end(void *part)
{
	const struct host_requests *requests = part;

	list_each_safe(ask, requests->open)
		withdraw(ask);
}

const struct part_type host_requests_part = {
	.measure = measure,
	.tell = tell,
	.may_write = any_may_write,
	.writes_while_paused = true,
	.active_ms = active_ms,
	.end = end,
	.is_busy = is_busy,
	.close = free,
};
