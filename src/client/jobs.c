/* Jobs from the side of whoever orders them: the order, the wait, and the result. */
#include "paddock/client/jobs.h"

#include "paddock/base/fd.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/text.h"
#include "paddock/base/user.h"
#include "paddock/policy/policy.h"
#include "paddock/store/folder.h"
#include "paddock/store/keys.h"
#include "paddock/wire/socket.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/file.h>

#define KEY_MAX_BYTES 200

/* They are kept, so that a later process can make the plan again from the policy as it then is. */
static void take_launch_options(struct launch_options *options, const struct plan *given)
{
	const char *here = options->folder = getcwd(NULL, 0);

	/* A rule names its file, and must do so alike from any folder. */
	for (size_t i = 0; i < given->choices.count; i++) {
		const char *word = given->choices.items[i];
		bool is_file = i % 2 && str_eq(given->choices.items[i - 1], "policy") &&
			       !policy_preset(word);

		if (is_file && here && (strchr(word, '/') || access(word, F_OK) == 0))
			strv_adopt(&options->choices, user_expand(here, word));
		else
			strv_push(&options->choices, word);
	}
	str_replace(&options->workspace, given->workspace);
	str_replace(&options->name, given->name);
	options->remove = given->remove;
}

int box_name(struct box *box, const char *key, const struct plan *options, struct error *err)
{
	scoped_free char *inert = text_inert(key);

	if (!*key || strlen(key) > KEY_MAX_BYTES || !str_eq(inert, key))
		return error_set(err, "a key is plain text of 1 to %d bytes", KEY_MAX_BYTES);
	if (str_eq(key, "last") || run_id_is_valid(key) || request_id_is_valid(key))
		return error_set(err,
				 "\"%s\" could be taken for a run or a request; choose another key",
				 key);
	if (options->agent && !str_eq(options->agent, AGENT_NONE))
		return error_set(err, "--agent is for an agent that runs inside; this sandbox only "
				      "takes its commands");
	box->key = xstrdup(key);
	box->options = xcalloc(1, sizeof(*box->options));
	take_launch_options(box->options, options);
	return 0;
}

int box_lock(const struct box *box, struct error *err)
{
	scoped_free char *journal = path_join(box->run.dir, FOLDER_JOURNAL);
	scoped_fd int lock = open(journal, O_RDONLY | O_CLOEXEC);

	return lock < 0 || flock(lock, LOCK_EX) < 0 ? error_errno(err, "cannot lock %s", journal) :
						      fd_take(&lock);
}

void box_add_news(struct box *box, json_object *result)
{
	if (box->is_rebuilt)
		json_set_bool(result, "rebuilt", true);
	if (box->has_old_policy)
		json_set_bool(result, "policyChanged", true);
	box->is_rebuilt = false;
}

void box_free(struct box *box)
{
	free(TAKE(box->key));
	if (box->options)
		launch_options_free(box->options);
	free(TAKE(box->options));
	run_free(&box->run);
}

json_object *job_order(enum job_kind kind)
{
	json_object *order = message_new(MSG_JOB);

	json_set_string(order, "tool", job_kind_names[kind]);
	return order;
}

static void add_to_list(json_object *order, const char *key, const char *text)
{
	if (!json_get(order, key, json_type_array))
		json_set(order, key, json_object_new_array());
	json_object_array_add(json_get(order, key, json_type_array), json_object_new_string(text));
}

int job_add_variable(json_object *order, const char *written, struct error *err)
{
	size_t length = strcspn(written, "=");
	const char *own = written[length] ? NULL : getenv(written);
	scoped_free char *assignment = own ? xasprintf("%s=%s", written, own) : xstrdup(written);

	if (length == 0 ||
	    strspn(written, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") !=
		    length)
		return error_set(err, "\"%.*s\" is not a variable's name; write NAME or NAME=VALUE",
				 (int)MIN(length, 80U), written);
	if (!strchr(assignment, '='))
		return 0;
	add_to_list(order, "env", written);
	add_to_list(order, "environment", assignment);
	return 0;
}

static void copy_fields(json_object *result, json_object *outcome, const char *keys)
{
	scoped_strv struct strv names = { 0 };
	json_object *value;

	strv_split(&names, keys, " ");
	strv_each(name, &names)
		if (json_object_object_get_ex(outcome, name, &value))
			json_set(result, name, json_object_get(value));
}

json_object *command_result(const struct remote *remote)
{
	static const char *const keys[] = { "stdout", "stderr" };
	json_object *result = json_object_new_object();
	bool has_failed = json_get_int(remote->outcome, "exitCode", 0) != 0, is_cut = false;

	copy_fields(result, remote->outcome, "id run exitCode endReason");
	for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
		scoped_buf struct buf text = { 0 };

		is_cut |= capture_text(&remote->captures[i],
				       has_failed ? CAPTURE_TAIL : CAPTURE_HEAD, &text);
		json_set_buf(result, keys[i], &text);
	}
	json_set_bool(result, "truncated", is_cut);
	copy_fields(result, remote->outcome,
		    "durationMs cpuMs memoryPeak problem artifacts traceId");
	return result;
}

json_object *code_result(const struct remote *remote)
{
	json_object *result = json_object_new_object();

	/* These stand if it never reached an interpreter, or the run ended under it. */
	json_set_bool(result, "ok", false);
	json_set(result, "result", NULL);
	json_set_string(result, "error",
			json_get_string(remote->outcome, "problem",
					"it was stopped before it started"));
	json_set_string(result, "logs", "");
	copy_fields(result, remote->outcome,
		    "ok result error logs durationMs truncated stateLost endReason id run "
		    "artifacts traceId");
	return result;
}

json_object *files_result(const struct remote *remote, struct error *err)
{
	const struct buf *said = &remote->captures[1].head;
	scoped_json json_object *found = json_parse_own(buf_text(said), said->length, err);

	if (!found)
		error_set(err, "it did not finish: %s",
			  json_get_string(remote->outcome, "problem",
					  json_get_string(remote->outcome, "endReason", "")));
	else if (json_get_int(remote->outcome, "exitCode", 0) != 0)
		error_set(err, "%s", json_get_string(found, "error", "it failed"));
	else
		return TAKE(found);
	return NULL;
}

char *inside_locate(const char *planned)
{
	// NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel's own note of the path that was run
	const char *program = (const char *)getauxval(AT_EXECFN);
	scoped_free char *above = path_absolute(program && *program == '/' ? program : "/",
						"../..");
	const char *named = user_getenv(RUN_DIR_VARIABLE);
	/* An agent may have cleared the environment of its hook. */
	const char *root = named ? named : fs_has(above, FOLDER_GATE) ? above : INSIDE_ROOT;

	return xasprintf("%s%s", root, planned + strlen(INSIDE_ROOT));
}

int gate_connect(struct error *err)
{
	scoped_free char *root = inside_locate(INSIDE_ROOT);
	scoped_fd int dir = open(root, O_PATH | O_CLOEXEC);
	int gate = dir < 0 ? -1 : socket_connect(dir, FOLDER_GATE, 0, err);

	if (dir < 0 || (gate < 0 && err->code == ENOENT))
		return error_set(err, "this works only inside a run; here is the host already");
	return gate;
}

static void on_heard(void *context, const struct message *message)
{
	const struct job_session *session = context;
	scoped_request struct request request = { 0 };

	if (message->type == MSG_NOTICE && session->box)
		session->box->notice(NULL, json_get_string(message->body, "text", ""));
	if (message->type != MSG_REQUEST || !session->asked)
		return;
	request_from_json(&request, json_get(message->body, "request", json_type_object));
	session->asked(NULL, &request);
}

static void feed(void *context, int to, int unread)
{
	struct job_session *session = context;

	if (session->input == STDIN_FILENO) {
		input_open(&session->typed, &session->loop, to, unread, false);
	} else if (session->input >= 0) {
		fd_set_nonblocking(to);
		pump_open(&session->sent, &session->loop, fd_dup(session->input), to, NULL, NULL);
	} else {
		close(to);
	}
}

static void on_done(void *context)
{
	loop_stop(&((struct job_session *)context)->loop);
}

/* A second one gives up on a command that takes no notice, and its keeper then ends it. */
static void on_signal(void *context, int number)
{
	struct job_session *session = context;
	json_object *order = message_new(MSG_SIGNAL);

	json_set_int(order, "number", number);
	peer_send(&session->remote.keeper, order);
	pump_close(&session->sent);
	if (session->signal == number || !peer_is_open(&session->remote.keeper)) {
		error_set(&session->remote.failure, "interrupted");
		error_with_status(&session->remote.failure, STATUS_SIGNAL_BASE + number);
		loop_stop(&session->loop);
	}
	session->signal = number;
}

int job_session_follow(struct job_session *session, int socket, struct error *err)
{
	static const struct remote_handlers handlers = { on_heard, feed, on_done };
	static const int forwarded[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, 0 };
	scoped_fd int owned = socket;
	struct remote *remote = &session->remote;

	if (socket < 0 || loop_open(&session->loop, err) < 0)
		return -1;
	signal(SIGPIPE, SIG_IGN);
	remote_open(remote, &session->loop, fd_take(&owned), &handlers, session);
	for (size_t i = 0; i < ARRAY_LEN(remote->outputs); i++) {
		if (session->outputs[i] >= 0)
			remote->outputs[i] = stdio_reopen(session->outputs[i], O_WRONLY);
		remote->captures[i].most = session->most;
	}
	if (session->box &&
	    signals_open(&session->signals, &session->loop, forwarded, on_signal, session, err) < 0)
		return -1;

	int result = loop_run(&session->loop, err);
	signals_close(&session->signals);
	if (result == 0 && !remote->outcome)
		*err = remote->failure;
	return remote->outcome ? result : -1;
}

int job_session_run(struct job_session *session, struct box *box, json_object *order,
		    struct error *err)
{
	session->box = box;
	return job_session_follow(session, box->client->ops->submit(box, order, err), err);
}

void job_session_close(struct job_session *session)
{
	if (!session->remote.loop)
		return;
	input_close(&session->typed);
	pump_close(&session->sent);
	remote_close(&session->remote);
	loop_close(&session->loop);
}
