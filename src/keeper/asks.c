#include "paddock/base/fd.h"
#include "paddock/base/path.h"
#include "paddock/base/proc.h"
#include "paddock/hostcmd/hostcmd.h"
#include "paddock/keeper/parts.h"
#include "paddock/wire/socket.h"

#include <limits.h>

#define ASKERS_MAX 64
#define ARGV_MAX_BYTES (128 * KIB) /* as JSON; the rest of a card fits beside it in a message */
#define WORDS_MAX_BYTES 1000
#define ANCESTORS_MAX 6

enum stage { LISTENING, REVIEWING, WAITING, RUNNING };

/*
 * One connection to the gate, and the host command that it asks for. A denial frees it: so do
 * on_failed(), withdraw(), and any call of the inbox that may deny.
 */
struct ask {
	struct keeper *keeper;
	struct peer asker;
	enum stage stage;
	struct ticket ticket;
	struct hostcmd command;
	struct prompt prompt;
	struct ask *next;
};

static void close_ask(struct ask *ask, json_object *answer)
{
	struct keeper *keeper = ask->keeper;
	struct ask **link = &keeper->asks.open;

	if (answer)
		peer_send(&ask->asker, answer);
	while (*link != ask)
		link = &(*link)->next;
	*link = ask->next;
	keeper->asks.count--;
	peer_close(&ask->asker);
	hostcmd_close(&ask->command);
	prompt_close(&ask->prompt);
	ticket_free(&ask->ticket);
	free(ask);
	upkeep_pace(keeper);
	life_settle(keeper);
}

static void on_denied(void *context, const char *reason)
{
	struct error err;

	error_set(&err, "denied: %s", reason);
	error_with_status(&err, STATUS_DENIED);
	close_ask(context, message_error(&err));
}

static void on_approved(void *context)
{
	struct ask *ask = context;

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

	ask->stage = WAITING;
	request_take_card(&ask->ticket.request, card);
	inbox_submit(&ask->keeper->inbox, &ask->ticket);
}

static void on_failed(void *context, const struct error *err)
{
	struct ask *ask = context;

	if (ask->stage == WAITING) {
		inbox_deny(&ask->keeper->inbox, &ask->ticket, BY_SANDBOX, err->text);
		return;
	}
	inbox_refuse(&ask->keeper->inbox, &ask->ticket.request, BY_SANDBOX, err->text);
	close_ask(ask, message_error(err));
}

/* Fresh pipes, so that the command holds nothing that the run chose. */
struct pipes {
	int commands[3], askers[3];
};

static void pipes_close(struct pipes *pipes)
{
	for (int i = 0; i < 3; i++) {
		fd_close(&pipes->commands[i]);
		fd_close(&pipes->askers[i]);
	}
}

static void note_need(struct ask *ask, bool needs_input)
{
	struct request *request = &ask->ticket.request;

	ask->keeper->run.status.prompts += needs_input - request->needs_input;
	request->needs_input = needs_input;
}

static void on_prompt(void *context)
{
	struct ask *ask = context;
	const struct request *request = &ask->ticket.request;
	scoped_free char *text =
		xasprintf("%s on the host needs input, such as a passphrase: \"paddock attach %s\"",
			  request->tool_name, request->id);

	note_need(ask, ask->prompt.needs_input);
	if (request->needs_input)
		control_notice(ask->keeper, text);
	control_report(ask->keeper);
}

static struct cgroup *prepare(struct ask *ask, struct pipes *pipes, struct error *err)
{
	scoped_free char *runs_name = cgroup_name(ask->keeper->run.id);
	scoped_free char *name = xasprintf("%s-host%s", runs_name,
					   strchr(ask->ticket.request.id, '-'));

	if (fd_pipe(&pipes->commands[0], &pipes->askers[0], err) < 0 ||
	    fd_pipe(&pipes->askers[1], &pipes->commands[1], err) < 0 ||
	    fd_pipe(&pipes->askers[2], &pipes->commands[2], err) < 0 ||
	    prompt_open(&ask->prompt, &ask->keeper->loop, on_prompt, ask, err) < 0)
		return NULL;
	return cgroup_create(&ask->keeper->site, name, &(struct limits){ 0 }, err);
}

static void on_checked(void *context)
{
	struct ask *ask = context;
	struct keeper *keeper = ask->keeper;
	SCOPED(pipes_close) struct pipes pipes = { { -1, -1, -1 }, { -1, -1, -1 } };
	struct error err;
	struct cgroup *cgroup = prepare(ask, &pipes, &err);

	if (!cgroup) {
		on_failed(ask, &err);
		return;
	}
	if (inbox_allow(&keeper->inbox, &ask->ticket) < 0) {
		cgroup_destroy(cgroup);
		return;
	}
	ask->stage = RUNNING;
	journal_note(&keeper->journal, event_host_start(&ask->ticket.request));
	hostcmd_start(&ask->command, keeper->journal.fd,
		      &(struct hostcmd_setting){ cgroup, pipes.commands, ask->prompt.slave });
	/* It gets the input's reading end too, to see what the command leaves unread. */
	peer_send_fds(
		&ask->asker, message_new(MSG_STARTED),
		(int[]){ pipes.askers[0], pipes.askers[1], pipes.askers[2], pipes.commands[0] }, 4);
}

static void on_ended(void *context, enum end_reason reason, int exit_code, const char *problem)
{
	struct ask *ask = context;
	struct request *request = &ask->ticket.request;
	json_object *answer = message_new(MSG_EXITED);

	hostcmd_measure(&ask->command, &request->usage);
	hostcmd_close(&ask->command);
	journal_note(&ask->keeper->journal, event_host_end(request, reason, exit_code));
	note_need(ask, false);
	inbox_remove(&ask->keeper->inbox, &ask->ticket);
	json_set_string(answer, "endReason", end_reason_names[reason]);
	json_set_int(answer, "exitCode", exit_code);
	json_set_string(answer, "text", problem);
	close_ask(ask, answer);
}

char *asks_describe(const struct keeper *keeper, pid_t pid, bool with_itself)
{
	pid_t init = keeper->sandbox.init;
	struct proc_info info;

	if (!proc_read(pid, &info))
		return NULL;

	scoped_free char *line = with_itself || info.parent == init ? xstrdup(info.name) : NULL;
	for (int i = 0; i < ANCESTORS_MAX && info.parent != init && proc_read(info.parent, &info);
	     i++) {
		scoped_free char *younger = line;

		line = younger ? xasprintf("%s > %s", info.name, younger) : xstrdup(info.name);
	}
	return TAKE(line);
}

/* A folder that only the run has, such as its /tmp, stands for the workspace. */
static char *host_folder(const struct run *run, const char *inside)
{
	scoped_free char *path = path_absolute("/", strlen(inside) < PATH_MAX ? inside : "/");
	scoped_free char *workspace = run_workspace(run);
	const char *below = path_below(path, run->plan.workspace ? workspace : INSIDE_SCRATCH);

	if (!plan_has_walls(&run->plan))
		return TAKE(path);
	if (below)
		return path_join(workspace, below);
	if (path_within_any(path, &run->plan.write) || path_within_any(path, &run->plan.read))
		return TAKE(path);
	return TAKE(workspace);
}

static int read_command(struct request *request, const struct run *run, json_object *body,
			struct error *err)
{
	scoped_free char *cwd = host_folder(run, json_get_string(body, "cwd", "/"));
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

static size_t count_requests(const struct asks *asks)
{
	size_t count = 0;

	for (const struct ask *ask = asks->open; ask; ask = ask->next)
		count += ask->stage != LISTENING;
	return count;
}

static void review(struct ask *ask, struct errand errand)
{
	static const struct hostcmd_handlers handlers = { on_reviewed, on_checked, on_failed,
							  on_ended };
	struct keeper *keeper = ask->keeper;
	struct error err;

	ask->stage = REVIEWING;
	ask->ticket.request.asked_by = asks_describe(keeper, socket_peer_pid(ask->asker.watch.fd),
						     false);
	/* Before the host is even looked at, which would tell the run what is there. */
	if (errand.type == ERRAND_COMMAND &&
	    inbox_foresee(&keeper->inbox, &ask->ticket.request) == ACTION_DENY)
		inbox_turn_down(&keeper->inbox, &ask->ticket);
	else if (count_requests(&keeper->asks) > INBOX_WAITING_MAX)
		inbox_deny(&keeper->inbox, &ask->ticket, BY_SANDBOX, INBOX_TOO_MANY);
	else if (hostcmd_open(&ask->command, &keeper->loop, &errand, &handlers, ask, &err) < 0)
		on_failed(ask, &err);
}

static void withdraw(void *context)
{
	struct ask *ask = context;

	peer_close(&ask->asker);
	if (ask->stage == RUNNING)
		hostcmd_stop(&ask->command, false);
	else if (ask->stage == WAITING)
		inbox_withdraw(&ask->keeper->inbox, &ask->ticket);
	else
		close_ask(ask, NULL);
}

/* All that a run can say to its keeper is one of these messages, once. */
static void on_message(void *context, struct message *message)
{
	struct ask *ask = context;
	struct request *request = &ask->ticket.request;
	const struct run *run = &ask->keeper->run;
	struct error err;

	if (ask->stage == LISTENING && message->type == MSG_HOOK) {
		tools_take(ask->keeper, fd_dup(ask->asker.watch.fd), message->body);
		close_ask(ask, NULL);
		return;
	}
	if (ask->stage != LISTENING ||
	    (message->type != MSG_ASK_HOST && message->type != MSG_ASK_SIGN)) {
		error_set(&err, "the gate takes one request, and no orders");
	} else if (message->type == MSG_ASK_SIGN) {
		request->tool_name = xstrdup("sign");
		review(ask, (struct errand){ ERRAND_SIGNATURE, run, "/", message->body });
		return;
	} else if (read_command(request, run, message->body, &err) == 0) {
		review(ask, (struct errand){ ERRAND_COMMAND, run,
					     json_get_string(request->input, "cwd", "/"),
					     request->input });
		return;
	}
	peer_send(&ask->asker, message_error(&err));
	withdraw(ask);
}

static void on_connection(void *context)
{
	static const struct peer_handlers handlers = { on_message, withdraw };
	static const struct ticket_handlers decided = { .approved = on_approved,
							.denied = on_denied,
							.stop = on_stop };
	struct keeper *keeper = context;
	int socket = socket_accept(keeper->asks.gate.fd);

	if (socket < 0)
		return;

	struct ask *ask = xcalloc(1, sizeof(*ask));
	*ask = (struct ask){ .keeper = keeper,
			     .ticket = { .handlers = &decided, .owner = ask },
			     .next = keeper->asks.open };
	ask->ticket.request.kind = KIND_HOST;
	ask->ticket.request.input = json_object_new_object();
	keeper->asks.open = ask;
	keeper->asks.count++;
	peer_open(&ask->asker, &keeper->loop, socket, &handlers, ask);
	upkeep_pace(keeper);
}

void asks_begin(struct keeper *keeper, int gate)
{
	watch_open(&keeper->asks.gate, &keeper->loop, gate, on_connection, keeper);
	asks_hold(keeper, false);
}

void asks_hold(struct keeper *keeper, bool held)
{
	watch_want(&keeper->asks.gate, held || keeper->asks.count >= ASKERS_MAX ? 0 : EPOLLIN);
}

void asks_measure(struct keeper *keeper)
{
	calls_measure(keeper);
	for (struct ask *ask = keeper->asks.open; ask; ask = ask->next)
		if (ask->stage == RUNNING)
			hostcmd_measure(&ask->command, &ask->ticket.request.usage);
}

struct prompt *asks_find_prompt(struct keeper *keeper, const char *id, struct error *err)
{
	const struct ticket *ticket = inbox_find(&keeper->inbox, id, REQUEST_RUNNING, err);

	if (ticket && ticket->request.kind != KIND_HOST)
		error_set(err, "request %s has no terminal", id);
	return ticket && ticket->request.kind == KIND_HOST ?
		       &((struct ask *)ticket->owner)->prompt :
		       NULL;
}

void asks_end(struct keeper *keeper)
{
	watch_close(&keeper->asks.gate);
	for (struct ask *ask = keeper->asks.open, *next; ask; ask = next) {
		next = ask->next;
		withdraw(ask);
	}
}
