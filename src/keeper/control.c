#include "control.h"

#include <errno.h>
#include <unistd.h>

#include "paddock/base/clock.h"
#include "paddock/base/fd.h"
#include "paddock/base/list.h"
#include "paddock/base/proc.h"
#include "paddock/inbox/inbox.h"
#include "paddock/wire/socket.h"

#define VISITORS_MAX 256
#define ROUTINE_MS 40
#define ALERT_FRESH_MS 2000

struct visitor {
	struct control *control;
	struct peer peer;
	bool watches, wants_routine, wants_details, wants_alerts, is_bound;
	char approving[REQUEST_ID_SIZE]; /* the request whose check it awaits */
	struct visitor *next;
};

struct control {
	const struct part_context *with;
	const struct control_handlers *handlers;
	void *context;
	struct watch socket;
	struct visitor *visitors;
	size_t visitor_count;
	json_object *alert;   /* the last; or NULL */
	struct timer routine; /* gathers news that is not urgent */
};

static json_object *status_message(const struct control *control, bool with_details)
{
	const struct run *run = control->with->run;
	json_object *status = message_new(MSG_STATUS);
	json_object *requests = json_object_new_array();

	run_status_add_json(status, &run->status);
	run_findings_add_json(status, run);
	fields_write(speech_fields, &run->speech, status);
	if (run->outbox)
		json_set(status, "outbox", json_object_get(run->outbox));
	list_each(ticket, control->with->inbox->tickets)
		if (ticket_is_shown(ticket))
			json_object_array_add(requests, request_progress_to_json(&ticket->request));
	json_set(status, "requests", requests);
	control->handlers->describe(control->context, status, with_details);
	return status;
}

json_object *control_describe_request(const struct control *control, const struct request *request)
{
	json_object *message = message_new(MSG_REQUEST);

	json_set(message, "request", request_to_json(request));
	redact_json(&control->with->run->redactor, message);
	return message;
}

void control_tell(struct control *control, json_object *message)
{
	list_each(visitor, control->visitors)
		if (visitor->watches)
			peer_send(&visitor->peer, json_object_get(message));
	json_object_put(message);
}

void control_notice(struct control *control, const char *text)
{
	control_tell(control, message_notice(text));
}

bool control_alert(struct control *control, const char *text)
{
	json_object *alert = message_new(MSG_ALERT);
	bool is_heard = false;

	json_set_string(alert, "text", text);
	json_set_time(alert, "at", clock_wall_ms());
	json_object_put(control->alert);
	control->alert = alert;
	list_each(visitor, control->visitors) {
		if (visitor->wants_alerts)
			peer_send(&visitor->peer, json_object_get(alert));
		is_heard |= visitor->wants_alerts;
	}
	return is_heard;
}

void control_report(struct control *control)
{
	if (control->visitors)
		control_tell(control, status_message(control, false));
}

/* One that is behind skips this; the next says all the same things. */
static void report_routine(void *context)
{
	const struct control *control = context;

	list_each(visitor, control->visitors)
		if (visitor->wants_routine && !peer_is_behind(&visitor->peer))
			peer_send(&visitor->peer, status_message(control, visitor->wants_details));
}

void control_report_soon(struct control *control)
{
	if (!control->routine.armed && control->visitors)
		timer_start(&control->routine, ROUTINE_MS);
}

void control_request_settled(struct control *control, const struct request *request,
			     const char *refusal)
{
	struct error err;

	if (refusal)
		error_set(&err, "request %s was not run: %s", request->id, refusal);
	list_each(visitor, control->visitors)
		if (str_eq(visitor->approving, request->id)) {
			peer_send(&visitor->peer,
				  refusal ? message_error(&err) : message_new(MSG_OK));
			visitor->approving[0] = '\0';
		}
}

void visitor_answer(struct visitor *visitor, json_object *answer)
{
	peer_send(&visitor->peer, answer);
}

void visitor_start_watching(struct visitor *visitor)
{
	const struct control *control = visitor->control;

	visitor->watches = true;
	list_each(ticket, control->with->inbox->tickets)
		if (ticket_is_shown(ticket))
			peer_send(&visitor->peer,
				  control_describe_request(control, &ticket->request));
	control->handlers->measure(control->context);
	peer_send(&visitor->peer, status_message(control, visitor->wants_details));
}

static void remove_visitor(struct visitor *visitor)
{
	list_remove(&visitor->control->visitors, visitor);
	visitor->control->visitor_count--;
	peer_close(&visitor->peer);
	free(visitor);
}

bool visitor_is_new(const struct visitor *visitor)
{
	return !visitor->watches;
}

int visitor_take_socket(struct visitor *visitor)
{
	int socket = fd_dup(visitor->peer.watch.fd);

	visitor->control->handlers->left(visitor->control->context, visitor, false);
	remove_visitor(visitor);
	return socket;
}

static struct ticket *find_ticket(const struct visitor *visitor, const struct message *order,
				  enum request_state state, struct error *err)
{
	return inbox_find(visitor->control->with->inbox,
			  json_get_string(order->body, "request", ""), state, err);
}

static int approve(struct visitor *visitor, struct message *order, struct error *err)
{
	struct ticket *ticket = find_ticket(visitor, order, REQUEST_PENDING, err);
	int scope = STR_INDEX(scope_names, json_get_string(order->body, "scope", NULL));
	struct approval approval = { (enum scope)MAX(scope, SCOPE_ONCE),
				     json_get_string(order->body, "pattern", NULL),
				     json_get_bool(order->body, "everywhere") };

	if (!ticket)
		return -1;
	str_copy(visitor->approving, sizeof(visitor->approving), ticket->request.id);
	if (inbox_approve(visitor->control->with->inbox, ticket, &approval, err) == 0)
		return ORDER_ANSWERED;
	visitor->approving[0] = '\0';
	return -1;
}

static int deny(struct visitor *visitor, struct message *order, struct error *err)
{
	struct ticket *ticket = find_ticket(visitor, order, REQUEST_PENDING, err);
	const char *reason = json_get_string(order->body, "reason", "");
	scoped_free char *kept = xstrndup(*reason ? reason : REASON_NONE_GIVEN, REASON_MAX_BYTES);

	if (!ticket)
		return -1;
	inbox_deny(visitor->control->with->inbox, ticket, BY_HUMAN, kept);
	return ORDER_DONE;
}

static int stop_request(const struct visitor *visitor, const struct message *order,
			struct error *err)
{
	const struct ticket *ticket = find_ticket(visitor, order, REQUEST_RUNNING, err);

	if (ticket && ticket->handlers->stop)
		ticket->handlers->stop(ticket->owner, order->type == MSG_KILL);
	return ticket ? ORDER_DONE : -1;
}

static int obey(struct visitor *visitor, struct message *order, struct error *err)
{
	const struct control *control = visitor->control;

	if (order->type == MSG_APPROVE || order->type == MSG_GRANT)
		return approve(visitor, order, err);
	if (order->type == MSG_DENY)
		return deny(visitor, order, err);
	if ((order->type == MSG_STOP || order->type == MSG_KILL) &&
	    json_get_string(order->body, "request", NULL))
		return stop_request(visitor, order, err);
	if (order->type != MSG_WATCH)
		return control->handlers->obey(control->context, visitor, order, err);
	visitor->wants_routine = json_get_bool(order->body, "routine");
	/* A front end may find a new run a moment after that has asked for something. */
	if (!visitor->wants_alerts && json_get_bool(order->body, "alerts") && control->alert &&
	    clock_wall_ms() - json_get_time(control->alert, "at") < ALERT_FRESH_MS)
		peer_send(&visitor->peer, json_object_get(control->alert));
	visitor->wants_alerts = json_get_bool(order->body, "alerts");
	visitor->wants_details = json_get_bool(order->body, "details");
	visitor_start_watching(visitor);
	return ORDER_ANSWERED;
}

static void on_order(void *visitor, struct message *order)
{
	struct error err;
	int result = obey(visitor, order, &err);

	if (result != ORDER_ANSWERED)
		visitor_answer(visitor, result < 0 ? message_error(&err) : message_new(MSG_OK));
}

static void on_gone(void *context)
{
	struct visitor *visitor = context;
	const struct control *control = visitor->control;
	struct inbox *inbox = control->with->inbox;
	struct ticket *unchecked = *visitor->approving ? inbox_find(inbox, visitor->approving,
								    REQUEST_PENDING, IGNORED) :
							 NULL;

	visitor->watches = false;
	visitor->approving[0] = '\0';
	/* Its approver has been told nothing, or that there was no answer; so it must not run
	 * later. */
	if (unchecked)
		inbox_deny(inbox, unchecked, BY_SANDBOX,
			   "whoever approved it left before it could start");
	control->handlers->left(control->context, visitor, visitor->is_bound);
	remove_visitor(visitor);
}

static struct visitor *add_visitor(struct control *control, int socket)
{
	static const struct peer_handlers handlers = { on_order, on_gone };
	struct visitor *visitor = NEW(struct visitor, .control = control,
				      .next = control->visitors);

	control->visitors = visitor;
	control->visitor_count++;
	peer_open(&visitor->peer, control->with->loop, socket, &handlers, visitor);
	return visitor;
}

/*
 * No run is shown this socket. But one that was given some other state folder as part of its
 * workspace would see that folder's, and a run is in a deeper pid namespace than a keeper, or else
 * connects by a deputy and shows no pid.
 */
static bool is_sandboxed(int socket)
{
	static int own_depth;
	pid_t pid = socket_peer_pid(socket);
	int depth = pid > 0 ? proc_namespace_depth(pid) : 0;

	own_depth = own_depth ? own_depth : proc_namespace_depth(getpid());
	return depth == 0 || depth != own_depth;
}

static void on_connection(void *context)
{
	struct control *control = context;
	scoped_fd int socket = fd_accept(control->socket.fd, 0);
	struct error err;

	if (socket < 0)
		return;
	errno = 0;
	if (is_sandboxed(socket))
		error_set(&err, errno == EMFILE ?
					"the run's keeper has no descriptor to spare; try again" :
					"a keeper takes no orders from inside a sandbox");
	else if (control->visitor_count >= VISITORS_MAX)
		error_set(&err, "the run has too many clients");
	else
		add_visitor(control, fd_take(&socket));
	if (socket >= 0)
		message_post(socket, message_error(&err));
}

struct control *control_open(const struct part_context *with, struct error *err)
{
	int socket = socket_listen(with->state->live, with->run->id, err);

	if (socket < 0)
		return NULL;

	struct control *control = xcalloc(1, sizeof(*control));
	control->with = with;
	timer_init(&control->routine, with->loop, report_routine, control);
	watch_open(&control->socket, with->loop, socket, on_connection, control);
	return control;
}

void control_start(struct control *control, int launcher, bool is_bound,
		   const struct control_handlers *handlers, void *context)
{
	struct visitor *visitor = add_visitor(control, launcher);

	control->handlers = handlers;
	control->context = context;
	watch_want(&control->socket, EPOLLIN);
	visitor->watches = true;
	visitor->is_bound = is_bound;
	if (control->with->inbox->tickets)
		visitor_start_watching(visitor);
}

void control_stop_listening(struct control *control)
{
	unlinkat(control->with->state->live, control->with->run->id, 0);
	watch_close(&control->socket);
}

void control_close(struct control *control)
{
	if (!control)
		return;
	list_each_safe(visitor, control->visitors)
		remove_visitor(visitor);
	timer_stop(&control->routine);
	watch_close(&control->socket);
	json_object_put(control->alert);
	free(control);
}
