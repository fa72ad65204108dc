#include "paddock/gate/gate.h"

#include <poll.h>

#include "deputy.h"
#include "edits.h"
#include "execs.h"
#include "filter.h"
#include "moves.h"
#include "paddock/base/fd.h"
#include "paddock/base/list.h"
#include "shutout.h"

#define CALLERS_MAX 64

/* A connection to the gate socket that has yet to say what it wants. */
struct caller {
	struct gate *gate;
	struct peer peer;
	struct caller *next;
};

/* One of Paddock's own programs, that has yet to hand over its filter's listener. */
struct starting {
	struct gate *gate;
	struct peer report;
};

struct gate {
	const struct part_context *with;
	struct gate_needs needs;
	struct listener listener;
	struct execs *execs;
	struct shutout *shutout; /* or NULL */
	struct deputy *deputy;	 /* or NULL */
	struct moves moves;
	struct edits edits;
	struct starting starting[2]; /* a steward and the browser's server may start at once */
	size_t started;
	struct watch socket;
	struct caller *callers;
	size_t caller_count;

	/* The command's exec, while it waits for the set-up. */
	bool holds_command;
	struct held_call command;
	json_object *command_input;
	struct timer release;
};

static bool on_call(void *context, const struct seccomp_notif *notice, struct held_call call)
{
	const struct gate *gate = context;

	return gate->deputy && deputy_take(gate->deputy, notice, call);
}

static bool on_move(void *context, struct held_call call, struct move *move)
{
	struct gate *gate = context;

	return !gate->deputy &&
	       (edits_take(&gate->edits, call, move) || moves_take(&gate->moves, call, move));
}

static void name_as_planned(const struct run *run, json_object *input)
{
	static const char *const keys[] = { "program", "resolved", "cwd" };

	for (size_t i = 0; !plan_promises(&run->plan)->mounts && i < ARRAY_LEN(keys); i++) {
		const char *seen = json_get_string(input, keys[i], NULL);
		scoped_free char *planned = seen ? run_path_as_planned(run, seen) : NULL;

		json_set_string(input, keys[i], planned);
	}
}

static bool on_exec(void *context, struct held_call call, json_object *input)
{
	struct gate *gate = context;
	struct agent_session *agent = gate->needs.agent;

	name_as_planned(gate->with->run, input);
	agent_session_sees_exec(agent, call.pid, input);
	/* The exec then comes again. */
	if (gate->shutout && !shutout_holds(call.pid) &&
	    !agent_session_owns_exec(agent, call.pid, input)) {
		shutout_apply(gate->shutout, call);
		return true;
	}
	if (gate->holds_command && !gate->command_input) {
		gate->command = call;
		gate->command_input = json_object_get(input);
		return true;
	}
	if (gate->with->run->status.hook == HOOK_AWAITED && !gate->holds_command)
		agent_session_has_sent(agent, network_most_sent(gate->needs.network));
	return execs_take(gate->execs, call, input);
}

static bool on_connect(void *context, struct held_call call, struct connect_call *connect)
{
	struct gate *gate = context;
	int failure = network_connect(gate->needs.network, connect);

	if (failure != CONNECT_STAYS_INSIDE)
		listener_answer(&gate->listener, call, failure);
	return failure != CONNECT_STAYS_INSIDE;
}

static void take_host_request(const struct gate *gate, int socket, struct message *message)
{
	host_requests_take(gate->needs.host, socket, message, false);
}

static void take_read(const struct gate *gate, int socket, struct message *message)
{
	sharing_take_request(gate->needs.sharing, socket, message->body);
}

static void take_hook(const struct gate *gate, int socket, struct message *message)
{
	hooks_take(gate->needs.hooks, socket, message->body);
}

static void take_packages(const struct gate *gate, int socket, struct message *message)
{
	installer_take(gate->needs.installer, socket, message);
}

/* All that a run can say on the socket is one of these, once. Each takes the socket over. */
static void (*const takers[MSG_UNKNOWN + 1])(const struct gate *, int, struct message *) = {
	[MSG_ASK_HOST] = take_host_request, [MSG_ASK_SIGN] = take_host_request,
	[MSG_ASK_READ] = take_read,	    [MSG_HOOK] = take_hook,
	[MSG_PACKAGES] = take_packages,
};

static void follow_hold(void *part)
{
	struct gate *gate = part;

	listener_hold(&gate->listener, gate->with->is_held);
	list_each(caller, gate->callers)
		watch_want(&caller->peer.watch, gate->with->is_held ? 0 : EPOLLIN);
	watch_want(&gate->socket,
		   gate->with->is_held || gate->caller_count >= CALLERS_MAX ? 0 : EPOLLIN);
}

static void close_caller(void *context)
{
	struct caller *caller = context;
	struct gate *gate = caller->gate;

	list_remove(&gate->callers, caller);
	gate->caller_count--;
	peer_close(&caller->peer);
	free(caller);
	follow_hold(gate);
}

static void on_message(void *context, struct message *message)
{
	struct caller *caller = context;
	const struct gate *gate = caller->gate;
	int socket = takers[message->type] ? fd_dup(caller->peer.watch.fd) : -1;
	struct error err;

	if (!takers[message->type])
		error_set(&err, GATE_TAKES_ONE);
	else if (socket < 0)
		error_errno(&err, "the run's keeper cannot take this now");
	if (socket < 0)
		peer_send(&caller->peer, message_error(&err));
	close_caller(caller);
	if (socket >= 0)
		takers[message->type](gate, socket, message);
}

static void on_connection(void *context)
{
	static const struct peer_handlers handlers = { on_message, close_caller };
	struct gate *gate = context;
	int socket = fd_accept(gate->socket.fd, 0);

	if (socket < 0)
		return;

	struct caller *caller = NEW(struct caller, gate, .next = gate->callers);

	gate->callers = caller;
	gate->caller_count++;
	peer_open(&caller->peer, gate->with->loop, socket, &handlers, caller);
	follow_hold(gate);
}

int gate_compile_filter(const struct plan *plan, const struct layout *layout, int *filter,
			struct error *err)
{
	const struct mount_op *work = plan->workspace ? layout_find(layout, plan->workspace) : NULL;
	bool is_on_overlay = work && work->kind == MOUNT_OVERLAY;

	if (!plan_promises(plan)->calls)
		return 0;
	*filter = filter_compile(
		(struct filter_holds){ plan->net == NET_POLICY, is_on_overlay,
				       plan_promises(plan)->mounts ? NULL : deputy_add_rules,
				       plan->net == NET_HOST },
		err);
	return *filter < 0 ? -1 : 0;
}

static void on_steward_report(void *context, struct message *message)
{
	struct starting *starting = context;

	if (message->type == MSG_LISTENER && message->fd_count > 0)
		listener_add(&starting->gate->listener, message_take_fd(message, 0), true);
	peer_close(&starting->report);
}

int gate_start_steward(struct gate *gate, const struct strv *argv, const int stdio[3],
		       struct error *err)
{
	static const struct peer_handlers handlers = { .received = on_steward_report };
	const struct part_context *with = gate->with;
	scoped_fd int filter = -1;

	if (gate_compile_filter(&with->run->plan, &gate->moves.sources, &filter, err) < 0)
		return -1;

	struct sandbox_command command = { argv,
					   .cwd = plan_promises(&with->run->plan)->files ?
							  with->sandbox->cwd :
							  NULL,
					   .stdio = stdio,
					   .filter = filter,
					   .cgroup = cgroup_entry(with->cgroup),
					   .is_steward = true };
	int report = sandbox_send_spawn(with->sandbox, &command, err);

	if (report < 0)
		return -1;

	struct starting *starting = &gate->starting[gate->started++ % ARRAY_LEN(gate->starting)];
	peer_close(&starting->report);
	starting->gate = gate;
	peer_open(&starting->report, with->loop, report, &handlers, starting);
	return 0;
}

static void release(void *gate)
{
	gate_release_command(gate);
}

struct gate *gate_open(const struct part_context *with, struct gate_needs needs,
		       struct sandbox *sandbox, const struct interior *interior)
{
	static const struct listener_handlers handlers = { on_call, on_move, on_exec, on_connect };
	struct gate *gate = xcalloc(1, sizeof(*gate));

	*gate = (struct gate){
		with,
		needs,
		{ with->loop, with->inbox, sandbox->handles[HANDLE_ROOT], &handlers,
		  .context = gate },
		execs_open(with, (struct execs_needs){ &gate->listener, needs.checkpointer,
						       needs.agent, needs.hooks, needs.jobs }),
		.moves = { with, .listener = &gate->listener },
		.edits = { with, &gate->listener, .secrecy = needs.secrecy },
	};
	if (plan_promises(&with->run->plan)->calls && !plan_promises(&with->run->plan)->mounts)
		gate->deputy = deputy_open(with, &gate->listener, needs.network);
	timer_init(&gate->release, with->loop, release, gate);
	interior_list_sources(interior, with->run, &gate->moves.sources);
	watch_open(&gate->socket, with->loop, fd_take(&sandbox->handles[HANDLE_GATE]),
		   on_connection, gate);
	return gate;
}

int gate_await_exec(struct gate *gate, struct sandbox *sandbox, bool holds, struct error *err)
{
	const struct part_context *with = gate->with;
	struct pollfd news[] = { { sandbox->report, .events = POLLIN },
				 { sandbox->listener, .events = POLLIN } };

	gate->holds_command = holds;
	if (agent_session_has_own_folder(gate->needs.agent) &&
	    !(gate->shutout = shutout_open(&gate->listener, sandbox->reach.rules[RULES_OF_COMMANDS],
					   err)))
		return -1;
	if (sandbox->listener >= 0)
		listener_add(&gate->listener, fd_take(&sandbox->listener),
			     with->run->plan.key != NULL);
	while (gate->listener.ears && poll(news, ARRAY_LEN(news), -1) > 0 && !news[0].revents) {
		listener_serve(&gate->listener);
		if (with->inbox->tickets || with->run->status.blocked > 0 || gate->command_input) {
			fd_close(&sandbox->report);
			return 0;
		}
	}
	return sandbox_await_exec(sandbox, err);
}

void gate_release_command(struct gate *gate)
{
	scoped_json json_object *input = TAKE(gate->command_input);

	gate->holds_command = false;
	if (input && !execs_take(gate->execs, gate->command, input))
		listener_continue(&gate->listener, gate->command);
}

void gate_release_soon(struct gate *gate)
{
	if (gate->holds_command)
		timer_start(&gate->release, 0);
}

static void stop_listening(struct gate *gate)
{
	timer_stop(&gate->release);
	deputy_close(TAKE(gate->deputy));
	listener_close(&gate->listener);
	for (size_t i = 0; i < ARRAY_LEN(gate->starting); i++)
		peer_close(&gate->starting[i].report);
	watch_close(&gate->socket);
	list_each_safe(caller, gate->callers)
		close_caller(caller);
}

static void end(void *part)
{
	struct gate *gate = part;

	stop_listening(gate);
	edits_end(&gate->edits);
	execs_end(gate->execs);
}

static bool is_busy(const void *part)
{
	const struct gate *gate = part;

	return gate->edits.open || gate->moves.open;
}

static void close_part(void *part)
{
	struct gate *gate = part;

	stop_listening(gate);
	shutout_close(gate->shutout);
	execs_close(gate->execs);
	layout_free(&gate->moves.sources);
	json_object_put(gate->command_input);
	free(gate);
}

const struct part_type gate_part = {
	.start = follow_hold,
	.pause = follow_hold,
	.end = end,
	.is_busy = is_busy,
	.close = close_part,
};
