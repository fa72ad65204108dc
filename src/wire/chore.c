#include "paddock/wire/chore.h"

#include "paddock/base/fd.h"
#include "paddock/base/spawn.h"
#include "paddock/wire/socket.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <unistd.h>

static _Noreturn void serve(int socket, struct chore_order order)
{
	struct message result = { .body = message_new(MSG_OK) };
	struct error err = { 0 };

	if (order.work(order.subject, &result, &err) < 0 ||
	    message_send(socket, result.body, result.fds, result.fd_count, &err) < 0)
		message_post(socket, message_error(&err));
	_exit(0);
}

/* Returns the socket on which the result will come. */
static int start_copy(struct chore_order order, struct fd_list more, pid_t *pid, int *process,
		      struct error *err)
{
	scoped_fd int ours = -1;
	scoped_fd int theirs = -1;

	if (socket_pair(&ours, &theirs, err) < 0)
		return -1;

	size_t count = ARRAY_LEN(order.needs) + 1;
	scoped_free int *kept = xcalloc(count + more.count, sizeof(int));

	kept[0] = theirs;
	memcpy(kept + 1, order.needs, sizeof(order.needs));
	for (size_t i = 0; i < more.count; i++)
		kept[count++] = more.items[i];
	*pid = spawn(&(struct spawn){ .name = "paddock-chore",
				      .kept = { kept, count },
				      .keeps_signals = true },
		     err);
	if (*pid == 0)
		serve(theirs, order);
	if (*pid < 0)
		return -1;
	fd_close(&theirs);
	*process = pidfd_open(*pid, 0);
	return fd_take(&ours);
}

static void on_result(void *context, struct message *message)
{
	struct chore *chore = context;
	struct error err = { 0 };

	peer_close(&chore->peer);
	fd_close(&chore->process);
	if (message->type != MSG_OK)
		message_to_error(message, &err);
	chore->done(chore->context, message->type == MSG_OK ? message : NULL, &err);
}

static void on_gone(void *context)
{
	struct chore *chore = context;
	struct error err;

	fd_close(&chore->process);
	error_set(&err, "a helper was killed");
	chore->done(chore->context, NULL, &err);
}

int chore_start(struct chore *chore, struct loop *loop, struct chore_order order,
		chore_done_fn *done, void *context, struct error *err)
{
	return chore_start_keeping(chore, loop, order, (struct fd_list){ 0 }, done, context, err);
}

int chore_start_keeping(struct chore *chore, struct loop *loop, struct chore_order order,
			struct fd_list more, chore_done_fn *done, void *context, struct error *err)
{
	static const struct peer_handlers handlers = { on_result, on_gone };

	*chore = (struct chore){ .done = done, .context = context };

	int socket = start_copy(order, more, &chore->pid, &chore->process, err);
	if (socket < 0)
		return -1;
	peer_open(&chore->peer, loop, socket, &handlers, chore);
	return 0;
}

void chore_cancel(struct chore *chore)
{
	if (!chore_is_running(chore))
		return;
	pidfd_send_signal(chore->process, SIGKILL, NULL, 0);
	fd_close(&chore->process);
	peer_close(&chore->peer);
}

int chore_begin(struct awaited_chore *chore, struct chore_order order, struct error *err)
{
	chore->process = -1;
	chore->socket = start_copy(order, (struct fd_list){ 0 }, &chore->pid, &chore->process, err);
	chore->is_running = chore->socket >= 0;
	return chore->is_running ? 0 : -1;
}

void chore_abandon(struct awaited_chore *chore)
{
	if (!chore->is_running)
		return;
	pidfd_send_signal(chore->process, SIGKILL, NULL, 0);

	fd_close(&chore->process);
	fd_close(&chore->socket);
	chore->is_running = false;
}

int chore_await(struct awaited_chore *chore, int patience_ms, struct message *result,
		struct error *err)
{
	socket_set_patience(chore->socket, patience_ms);

	int outcome = message_expect(chore->socket, MSG_OK, result, err);
	if (outcome == 0 || err->code != EAGAIN)
		waitid(P_PIDFD, (id_t)chore->process, &(siginfo_t){ 0 }, WEXITED);
	chore_abandon(chore);
	if (outcome < 0 && (err->code == EAGAIN || err->code == EPIPE))
		return error_set(err, err->code == EAGAIN ? "a helper did not finish in time" :
							    "a helper was killed");
	return outcome;
}

int chore_attach(struct message *result, json_object *object, struct error *err)
{
	if (json_object_object_length(object) == 0) {
		json_object_put(object);
		return 0;
	}
	result->fds[0] = message_pack(object, err);
	result->fd_count = result->fds[0] >= 0;
	return result->fd_count ? 0 : -1;
}

json_object *chore_attachment(const struct message *result, struct error *err)
{
	return result->fd_count ? message_unpack(result->fds[0], err) : json_object_new_object();
}

struct apart {
	apart_fn *work;
	const void *subject;
};

static int work_apart(const void *subject, struct message *result, struct error *err)
{
	const struct apart *apart = subject;
	json_object *filled = json_object_new_object();

	if (apart->work(apart->subject, filled, err) < 0) {
		json_set_string(result->body, "problem", err->text);
		json_set_int(result->body, "code", err->code);
	}
	return chore_attach(result, filled, err);
}

int chore_do(apart_fn *work, const void *subject, struct fd_list needs, json_object **result,
	     struct error *err)
{
	struct chore_order order = { work_apart,
				     &(struct apart){ work, subject },
				     { -1, -1, -1, -1 } };
	scoped_message struct message answer = { 0 };
	struct awaited_chore chore = { 0 };

	for (size_t i = 0; i < MIN(needs.count, ARRAY_LEN(order.needs)); i++)
		order.needs[i] = needs.items[i];
	fflush(NULL);
	if (chore_begin(&chore, order, err) < 0 || chore_await(&chore, 0, &answer, err) < 0 ||
	    !(*result = chore_attachment(&answer, err)))
		return -1;
	if (!json_get_string(answer.body, "problem", NULL))
		return 0;
	error_set(err, "%s", json_get_string(answer.body, "problem", ""));
	err->code = (int)json_get_int(answer.body, "code", 0);
	return -1;
}
