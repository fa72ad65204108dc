#include "courier.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "follower.h"
#include "paddock/base/clock.h"
#include "paddock/base/fd.h"
#include "paddock/base/list.h"
#include "paddock/base/proc.h"
#include "paddock/base/tree.h"
#include "paddock/base/units.h"
#include "paddock/net/listen.h"
#include "paddock/wire/peer.h"
#include "paddock/wire/socket.h"
#include "protocol.h"

#define GREETING_PATIENCE_MS (60 * SECOND_MS)
#define COURIER_HOPELESS 3 /* as the status of an error, which is all that a message carries */
#define FIRST_REST_MS 250
#define LONGEST_REST_MS (15 * SECOND_MS)
#define EXIT_PATIENCE_MS 500
#define SAID_MAX_BYTES ((size_t)4 * KIB)

/* A socket that it keeps for a front end. */
struct guest {
	struct courier *courier;
	json_object *request;
	struct peer peer;   /* of one who waits to be told something */
	struct watch watch; /* or a listener */
	struct guest *next;
};

struct courier {
	struct courier_order order;
	struct loop loop;
	struct peer control;
	pid_t command;
	struct watch errors;
	struct buf said; /* there, lately */
	struct trunk *trunk;
	struct follower *follower; /* or NULL */
	char *version;		   /* there, while the link is up */
	struct error problem;	   /* why it is not; empty before the first try has ended */
	int64_t since_ms, rest_ms;
	struct timer retry, patience;
	struct guest *guests;
};

static bool is_for(const struct guest *guest, const char *op)
{
	return str_eq(json_get_string(guest->request, "op", ""), op);
}

static void dismiss(void *context)
{
	struct guest *guest = context;

	list_remove(&guest->courier->guests, guest);
	watch_close(&guest->watch);
	peer_close(&guest->peer);
	json_release(&guest->request);
	free(guest);
}

/* Takes over `news`. */
static void announce(const struct courier *courier, json_object *news)
{
	scoped_json json_object *owned = news;

	list_each(guest, courier->guests)
		if (is_for(guest, "news"))
			peer_send(&guest->peer, json_object_get(owned));
}

static void tell_state(struct courier *courier)
{
	json_object *news = message_new(MSG_NEWS);
	bool has_failed = *courier->problem.text;

	json_set_string(news, "machine", courier->order.machine->name);
	json_set_string(news, "problem", has_failed ? courier->problem.text : NULL);
	json_set_bool(news, "isUp", courier->version != NULL);
	json_set_int(news, "since", courier->since_ms);
	announce(courier, news);
	list_each_safe(guest, courier->guests) {
		if (!is_for(guest, "ready") || (!has_failed && !courier->version))
			continue;

		json_object *answer = has_failed ? message_error(&courier->problem) :
						   message_new(MSG_OK);
		json_set_string(answer, "version", courier->version);
		peer_send(&guest->peer, answer);
		dismiss(guest);
	}
}

static void on_changed(void *context, const char *id)
{
	json_object *news = message_new(MSG_NEWS);

	json_set_string(news, "id", id);
	announce(context, news);
}

static void on_errors(void *context)
{
	struct courier *courier = context;
	ssize_t got = read(courier->errors.fd, buf_reserve(&courier->said, SAID_MAX_BYTES),
			   SAID_MAX_BYTES);

	buf_commit(&courier->said, (size_t)MAX(got, 0));
	buf_consume(&courier->said,
		    courier->said.length - MIN(courier->said.length, SAID_MAX_BYTES));
	if (got == 0)
		watch_close(&courier->errors);
}

/* Returns its exit status. One that has lost its pipes is given a moment to leave by itself. */
static int end_command(struct courier *courier)
{
	scoped_fd int process = courier->command > 0 ? pidfd_open(courier->command, 0) : -1;
	int status = -1;

	if (process >= 0 &&
	    poll(&(struct pollfd){ process, .events = POLLIN }, 1, EXIT_PATIENCE_MS) > 0) {
		status = spawn_wait(courier->command);
		courier->command = 0;
	}
	spawn_kill(&courier->command);
	if (watch_is_open(&courier->errors))
		on_errors(courier);
	watch_close(&courier->errors);
	return status;
}

static void explain(struct courier *courier, const struct error *cause, int status)
{
	const struct machine *machine = courier->order.machine;
	struct error *problem = &courier->problem;
	scoped_strv struct strv lines = { 0 };

	strv_split(&lines, buf_text(&courier->said), "\r\n");

	const char *last = lines.count > 0 ? lines.items[lines.count - 1] : cause->text;
	error_set(problem, "%s cannot be reached: %.300s", machine->name,
		  cause->code == EPIPE ? last : cause->text);
	problem->status = cause->code == EPROTO ? COURIER_HOPELESS : 0;
	if (courier->version || cause->code != EPIPE)
		return;
	if (lines.count == 0 && status >= 0)
		error_advise(problem,
			     "its command exited with %d and printed nothing. It must run the "
			     "words that follow it, as ssh HOST does",
			     status);
	if (strstr(last, "there is no command"))
		error_set(problem, "%s has a Paddock that is too old to serve; upgrade it there",
			  machine->name);
	else if (status == STATUS_NOT_FOUND && strstr(last, machine->program) &&
		 !str_after(last, "paddock: cannot run"))
		error_advise(problem,
			     "install Paddock there, or add the machine with --program PATH");
	else
		return;
	problem->status = COURIER_HOPELESS;
}

static void on_ended(void *context, const struct error *cause)
{
	struct courier *courier = context;
	int64_t heard_ms = clock_wall_ms() - trunk_silent_ms(courier->trunk);
	struct error dropped;

	error_set(&dropped, "the link to %s has dropped; its runs go on",
		  courier->order.machine->name);
	trunk_end(TAKE(courier->trunk), &dropped);
	if (courier->follower)
		follower_use(courier->follower, NULL);
	explain(courier, cause, end_command(courier));
	courier->since_ms = courier->version ? heard_ms : courier->since_ms;
	free(TAKE(courier->version));
	tell_state(courier);
	timer_stop(&courier->patience);
	courier->rest_ms = CLAMP(2 * courier->rest_ms, FIRST_REST_MS, LONGEST_REST_MS);
	if (courier->order.is_lasting)
		timer_start(&courier->retry, courier->rest_ms);
}

static void on_listed(void *context)
{
	struct courier *courier = context;

	if (!courier->patience.armed)
		return;
	timer_stop(&courier->patience);
	courier->problem = (struct error){ 0 };
	courier->version = xstrdup(trunk_version(courier->trunk));
	courier->rest_ms = 0;
	tell_state(courier);
}

static void on_greeted(void *context)
{
	struct courier *courier = context;

	if (courier->follower)
		follower_use(courier->follower, courier->trunk);
	else
		on_listed(courier);
}

static void on_patience(void *context)
{
	struct error late;

	error_set(&late, "it has not answered within a minute");
	on_ended(context, &late);
}

static void dial(void *context)
{
	static const struct trunk_handlers handlers = { .greeted = on_greeted, .ended = on_ended };
	struct courier *courier = context;
	scoped_strv struct strv argv = { 0 };
	int to[2] = { -1, -1 }, from[2] = { -1, -1 }, errors[2] = { -1, -1 };
	struct error err;

	strv_extend(&argv, &courier->order.machine->command);
	strv_push(&argv, courier->order.machine->program);
	strv_push(&argv, "serve");
	buf_truncate(&courier->said, 0);
	if (fd_pipe(&to[0], &to[1], &err) < 0 || fd_pipe(&from[0], &from[1], &err) < 0 ||
	    fd_pipe(&errors[0], &errors[1], &err) < 0 ||
	    (courier->command = spawn(&(struct spawn){ .given = FDS(to[0], from[1], errors[1]) },
				      &err)) < 0)
		_exit(STATUS_PADDOCK_FAILED);
	if (courier->command == 0) {
		signal(SIGINT, SIG_IGN);
		signal(SIGQUIT, SIG_IGN);
		spawn_exec(argv.items[0], argv.items, environ);
	}
	fd_close(&to[0]);
	fd_close(&from[1]);
	fd_close(&errors[1]);
	fd_set_nonblocking(errors[0]);
	watch_input(&courier->errors, &courier->loop, errors[0], on_errors, courier);
	courier->trunk = trunk_start(&courier->loop, from[0], to[1], &handlers, courier);
	timer_start(&courier->patience, GREETING_PATIENCE_MS);
}

static void on_visitor(void *context)
{
	struct guest *guest = context;
	scoped_fd int visitor = fd_accept(guest->watch.fd, 0);
	scoped_json json_object *request = protocol_request("port");

	json_set_int(request, "port", json_get_int(guest->request, "port", 0));
	if (visitor >= 0 && guest->courier->version && listen_is_own_visitor(visitor))
		trunk_join(guest->courier->trunk, fd_take(&visitor), request, false);
}

static void ignore_message(void *context, struct message *message)
{
	(void)context, (void)message;
}

static void keep(struct courier *courier, json_object *request, int socket)
{
	static const struct peer_handlers listening = { ignore_message, dismiss };
	struct guest *guest = courier->guests = NEW(struct guest, courier, json_object_get(request),
						    .next = courier->guests);

	fd_set_nonblocking(socket);
	if (is_for(guest, "forward"))
		watch_input(&guest->watch, &courier->loop, socket, on_visitor, guest);
	else
		peer_open(&guest->peer, &courier->loop, socket, &listening, guest);
	tell_state(courier);
}

static void on_control(void *context, struct message *message)
{
	struct courier *courier = context;
	const char *op = json_get_string(message->body, "op", "");
	scoped_fd int socket = message_take_fd(message, 0);

	if (str_eq(op, "news") || str_eq(op, "ready") || str_eq(op, "forward"))
		keep(courier, message->body, fd_take(&socket));
	else if (str_eq(op, "records") && courier->follower)
		follower_want_records(courier->follower, json_get_string(message->body, "id", ""),
				      fd_take(&socket));
	else if (courier->version)
		trunk_join(courier->trunk, fd_take(&socket), message->body,
			   str_eq(op, "call") || str_eq(op, "command"));
	else
		message_post(socket,
			     message_error(*courier->problem.text ?
						   &courier->problem :
						   &(struct error){ .text = "its machine has yet "
									    "to be reached" }));
}

static void tell_of_end(const struct courier *courier)
{
	json_object *news = message_new(MSG_NEWS);

	json_set_string(news, "machine", courier->order.machine->name);
	json_set_bool(news, "isGone", true);
	announce(courier, news);
}

static void on_control_closed(void *context)
{
	loop_stop(&((struct courier *)context)->loop);
}

static _Noreturn void serve(const struct courier_order *order, int control)
{
	static const struct peer_handlers at_control = { on_control, on_control_closed };
	static const struct follower_handlers following = { on_listed, on_changed };
	struct courier courier = { *order, .since_ms = clock_wall_ms() };

	/* The terminal's are meant for the front end. */
	signal(SIGINT, SIG_IGN);
	signal(SIGQUIT, SIG_IGN);
	signal(SIGHUP, SIG_IGN);
	signal(SIGPIPE, SIG_IGN);
	if (loop_open(&courier.loop, IGNORED) == 0) {
		peer_open(&courier.control, &courier.loop, control, &at_control, &courier);
		timer_init(&courier.retry, &courier.loop, dial, &courier);
		timer_init(&courier.patience, &courier.loop, on_patience, &courier);
		courier.follower = order->mirror < 0 ? NULL :
						       follower_open(&courier.loop, order->mirror,
								     &following, &courier);
		dial(&courier);
		loop_run(&courier.loop, IGNORED);
	}
	if (order->mirror_path)
		tree_remove(AT_FDCWD, order->mirror_path, IGNORED);
	tell_of_end(&courier);
	trunk_end(courier.trunk, NULL);
	end_command(&courier);
	_exit(0);
}

int courier_start(const struct courier_order *order, struct error *err)
{
	scoped_fd int ours = -1;
	scoped_fd int theirs = -1;

	if (socket_pair(&ours, &theirs, err) < 0)
		return -1;

	pid_t pid = spawn(&(struct spawn){ .name = "paddock-courier",
					   .given = NO_STDIO,
					   .kept = FDS(theirs, order->mirror),
					   .has_own_session = order->is_lasting,
					   .is_orphan = true },
			  err);
	if (pid == 0)
		serve(order, theirs);
	return pid < 0 ? -1 : fd_take(&ours);
}

int courier_hand(int control, json_object *request, int socket, struct error *err)
{
	return message_send(control, request, &socket, 1, err);
}

int courier_open(int control, json_object *request, struct error *err)
{
	scoped_json json_object *owned = request;
	scoped_fd int ours = -1;
	scoped_fd int theirs = -1;

	return socket_pair(&ours, &theirs, err) < 0 ||
			       courier_hand(control, TAKE(owned), theirs, err) < 0 ?
		       -1 :
		       fd_take(&ours);
}

int courier_await(int control, char **version, struct error *err)
{
	scoped_fd int socket = courier_open(control, protocol_request("ready"), err);
	scoped_message struct message answer = { 0 };

	if (socket < 0 || message_expect(socket, MSG_OK, &answer, err) < 0) {
		err->code = err->status == COURIER_HOPELESS ? EPROTO : 0;
		return error_with_status(err, 0);
	}
	if (version)
		*version = xstrdup(json_get_string(answer.body, "version", ""));
	return 0;
}
