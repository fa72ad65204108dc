#include "paddock/client/ask.h"

#include "paddock/base/fs.h"
#include "paddock/base/proc.h"
#include "paddock/base/pump.h"
#include "paddock/base/user.h"
#include "paddock/client/stdio.h"
#include "paddock/store/folder.h"
#include "paddock/wire/message.h"
#include "paddock/wire/socket.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

/* Less than the profiles give a hook, after which an agent may run the tool. */
#define HOOK_PATIENCE_MS 1900000000

struct session {
	struct loop loop;
	struct watch gate;
	struct input input;
	struct pump out, err;
	struct message last;
	struct error *error;
	bool failed;
};

static void settle(void *context)
{
	struct session *session = context;

	if (!watch_is_open(&session->gate) && !pump_is_open(&session->out) &&
	    !pump_is_open(&session->err))
		loop_stop(&session->loop);
}

static void on_last_word(void *context)
{
	struct session *session = context;

	session->failed = message_expect(session->gate.fd, MSG_EXITED, &session->last,
					 session->error) < 0;
	pump_drain(&session->out);
	pump_drain(&session->err);
	watch_close(&session->gate);
	settle(session);
}

static void start_pump(struct session *session, struct pump *pump, struct message *started, int fd)
{
	int from = message_take_fd(started, (size_t)fd);

	fd_set_nonblocking(from);
	pump_open(pump, &session->loop, from, stdio_reopen(fd, O_WRONLY), settle, session);
}

static int carry(int gate, struct message *started, struct ask_outcome *outcome, struct error *err)
{
	struct session session = { .error = err };

	if (loop_open(&session.loop, err) < 0)
		return -1;
	signal(SIGPIPE, SIG_IGN);
	input_open(&session.input, &session.loop, message_take_fd(started, 0), started->fds[3],
		   false);
	start_pump(&session, &session.out, started, STDOUT_FILENO);
	start_pump(&session, &session.err, started, STDERR_FILENO);
	watch_open(&session.gate, &session.loop, fd_dup(gate), on_last_word, &session);
	watch_want(&session.gate, EPOLLIN);

	bool failed = loop_run(&session.loop, err) < 0 || session.failed ||
		      pumps_check(&session.out, &session.err, err) < 0;
	const char *problem = json_get_string(session.last.body, "text", NULL);
	int reason = STR_INDEX(end_reason_names,
			       json_get_string(session.last.body, "endReason", NULL));

	outcome->end_reason = reason < 0 ? END_EXIT : (enum end_reason)reason;
	outcome->exit_code = (int)json_get_int(session.last.body, "exitCode",
					       STATUS_PADDOCK_FAILED);
	if (problem)
		error_set(err, "%s", problem);
	message_free(&session.last);
	input_close(&session.input);
	loop_close(&session.loop);
	return failed || problem ? -1 : 0;
}

static int connect_to_gate(struct error *err)
{
	const char *unwalled = user_getenv(RUN_DIR_VARIABLE);
	scoped_fd int dir = unwalled ? fs_open_folder(AT_FDCWD, unwalled) : -1;
	int gate = socket_connect(dir, dir >= 0 ? FOLDER_GATE : INSIDE_GATE, 0, err);

	if (gate < 0 && err->code == ENOENT)
		return error_set(err, "this works only inside a run; here is the host already");
	return gate;
}

/* Takes over `request`. */
static int ask(json_object *request, struct ask_outcome *outcome, struct error *err)
{
	scoped_json json_object *owned = request;
	scoped_message struct message started = { 0 };
	scoped_fd int gate = connect_to_gate(err);

	if (gate < 0)
		return -1;
	if (message_send(gate, TAKE(owned), NULL, 0, err) < 0)
		return err->code != EMSGSIZE ? -1 :
					       error_set(err, "it is too long to show to anybody");
	if (message_expect(gate, MSG_STARTED, &started, err) < 0)
		return -1;
	return carry(gate, &started, outcome, err);
}

int ask_host(const struct strv *argv, const char *words, bool is_forwarded,
	     struct ask_outcome *outcome, struct error *err)
{
	json_object *request = message_new(MSG_ASK_HOST);
	scoped_free char *cwd = getcwd(NULL, 0);

	json_set_strv(request, "argv", argv);
	json_set_string(request, "cwd", cwd);
	json_set_string(request, "words", words);
	json_set_bool(request, "forwarded", is_forwarded);
	return ask(request, outcome, err);
}

int ask_signature(const char *format, const char *key, const char *payload,
		  struct ask_outcome *outcome, struct error *err)
{
	json_object *request = message_new(MSG_ASK_SIGN);

	json_set_string(request, "format", format);
	json_set_string(request, "key", key);
	json_set_string(request, "payload", payload);
	return ask(request, outcome, err);
}

int ask_hook(json_object *message, struct error *err)
{
	scoped_json json_object *owned = message;
	scoped_message struct message answer = { 0 };
	scoped_fd int gate = connect_to_gate(err);

	if (gate < 0 || message_send(gate, TAKE(owned), NULL, 0, err) < 0)
		return -1;
	socket_set_patience(gate, HOOK_PATIENCE_MS);
	return message_expect(gate, MSG_OK, &answer, err);
}
