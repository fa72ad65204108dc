#include "interpreter.h"

#include <errno.h>
#include <inttypes.h>
#include <malloc.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "paddock/base/fd.h"
#include "paddock/base/lines.h"
#include "paddock/base/list.h"
#include "paddock/base/path.h"
#include "paddock/base/proc.h"
#include "paddock/policy/functions.h"
#include "paddock/store/folder.h"
#include "paddock/wire/remote.h"
#include "paddock/wire/socket.h"

#define INTERRUPT_GRACE_MS SECOND_MS
#define INSTALL_PATIENCE_MS (10 * MINUTE_MS)
#define BACKLOG_MAX_BYTES (64 * MIB)
#define DRAIN_READS_MAX 32
#define OPEN_CALLS_MAX 8
#define COMPLAINT_MAX_BYTES 800

/* A call that the code has made of one of the policy's functions, which run on the host. */
struct function_call {
	struct interpreter *interpreter;
	struct remote remote;
	json_object *answer; /* only its id, so far */
	bool awaits_person;
	struct function_call *next;
};

struct interpreter {
	const struct part_context *with;
	enum language language;
	struct steward_link *steward;
	struct host_requests *host;
	loop_fn *died;
	void *context;

	struct worker worker;
	struct watch channel, output;
	struct outlet orders;
	struct lines lines;
	struct capture logs; /* since the last result */
	bool has_grown_heap; /* ours, by a large line */

	struct code_task task;	     /* all zeros if there is none */
	struct function_call *calls; /* that are under way */
	int64_t call_count;	     /* of this task */
	int64_t last_pid; /* in the run, when the code before ended: what that has started is spared
			   */
	bool is_installing, is_reborn;
	enum end_reason ordered_end; /* END_EXIT while nobody has interrupted it */
	struct timer grace;
};

/* Takes over `message`. */
static void tell(struct interpreter *interpreter, json_object *message)
{
	scoped_json json_object *owned = message;
	scoped_buf struct buf line = { 0 };

	json_append(&line, owned);
	buf_putc(&line, '\n');
	if (interpreter->orders.backlog.length > BACKLOG_MAX_BYTES)
		worker_stop(&interpreter->worker, END_KILLED);
	else
		outlet_write(&interpreter->orders, line.data, line.length);
}

static json_object *answer_to(json_object *call)
{
	json_object *answer = json_object_new_object();

	json_set_string(answer, "type", "return");
	json_set_int(answer, "id", json_get_int(call, "id", 0));
	return answer;
}

static void refuse_call(struct interpreter *interpreter, json_object *call, const char *why)
{
	json_object *refusal = answer_to(call);

	json_set_string(refusal, "error", why);
	tell(interpreter, refusal);
}

/* The code's time stands still while a person decides. */
static void hold_deadline(const struct interpreter *interpreter)
{
	bool is_held = false;

	list_each(call, interpreter->calls)
		is_held |= call->awaits_person;
	countdown_hold(interpreter->task.deadline, HELD_BY_PERSON, is_held);
}

static void close_call(struct function_call *call)
{
	list_remove(&call->interpreter->calls, call);
	hold_deadline(call->interpreter);
	remote_close(&call->remote);
	json_object_put(call->answer);
	free(call);
}

static int read_value(const struct remote *remote, json_object **value, struct error *err)
{
	int64_t status = json_get_int(remote->outcome, "exitCode", 0);
	scoped_buf struct buf text = { 0 };

	if (!remote->outcome)
		return error_set(err, "%s", remote->failure.text);
	if (status != 0) {
		capture_text(&remote->captures[1], CAPTURE_TAIL, &text);
		return error_set(err, "its command ended with status %" PRId64 "%s%s", status,
				 text.length ? ": " : "", buf_text(&text));
	}
	if (capture_text(&remote->captures[0], CAPTURE_HEAD, &text))
		return error_set(err, "its result is larger than 4 MiB");
	if (strspn(buf_text(&text), " \t\r\n") == text.length)
		return 0;
	if (json_parse_value(text.data, text.length, value, err) < 0)
		return error_context(err, "what its command printed");
	return 0;
}

static void on_call_done(void *context)
{
	struct function_call *call = context;
	json_object *value = NULL;
	struct error err;

	if (read_value(&call->remote, &value, &err) < 0)
		json_set_string(call->answer, "error", err.text);
	else
		json_set(call->answer, "value", value);
	tell(call->interpreter, TAKE(call->answer));
	close_call(call);
}

static void on_call_heard(void *context, const struct message *message)
{
	struct function_call *call = context;

	call->awaits_person = message->type == MSG_REQUEST;
	hold_deadline(call->interpreter);
}

/* Returns a socket on which it has asked as a client would, like any host command. */
static int ask_host(const struct interpreter *interpreter, json_object *call, struct error *err)
{
	const struct part_context *with = interpreter->with;
	int64_t most = limits_for_jobs(&with->run->limits).calls, open = 0;
	json_object *function = functions_find(with->run->plan.policy,
					       json_get_string(call, "name", ""));
	json_object *arguments = json_get(call, "args", json_type_array);
	scoped_fd int ours = -1;
	scoped_fd int theirs = -1;
	size_t size;

	list_each(other, interpreter->calls)
		open++;
	json_exact(arguments, &size);
	if (!function || !arguments)
		return error_set(err, "the policy lists no such function");
	if (interpreter->call_count > most)
		return error_set(err,
				 "this code has made %" PRId64
				 " calls, as many as code.calls lets it",
				 most);
	if (open >= OPEN_CALLS_MAX)
		return error_set(err, "too many calls are under way at once");
	if (size > JOB_ORDER_MAX_BYTES)
		return error_set(err, "its arguments are too long to show to anybody");
	if (socket_pair(&ours, &theirs, err) < 0)
		return -1;
	host_requests_call(interpreter->host, fd_take(&theirs), function, arguments,
			   interpreter->task.trace_id);
	return fd_take(&ours);
}

static void call_function(struct interpreter *interpreter, json_object *message)
{
	static const struct remote_handlers handlers = { .heard = on_call_heard,
							 .done = on_call_done };
	scoped_buf struct buf input = { 0 };
	struct error err;

	/* First, since the journal masks secrets where they stand. */
	json_append(&input, json_object_object_get(message, "args"));
	buf_putc(&input, '\n');
	interpreter->call_count++;

	int socket = ask_host(interpreter, message, &err);
	if (socket < 0) {
		refuse_call(interpreter, message, err.text);
		return;
	}

	struct function_call *call = NEW(struct function_call, interpreter,
					 .answer = answer_to(message), .next = interpreter->calls);

	interpreter->calls = call;
	remote_open(&call->remote, interpreter->with->loop, socket, &handlers, call);
	buf_append(&call->remote.input, input.data, input.length);
	call->remote.captures[0].most = CODE_VALUE_MAX_BYTES;
	call->remote.captures[1].most = COMPLAINT_MAX_BYTES;
}

/* Says whether there may be more. */
static bool read_output(struct interpreter *interpreter)
{
	struct watch *output = &interpreter->output;
	char chunk[65536];
	ssize_t got = watch_is_open(output) ? read(output->fd, chunk, sizeof(chunk)) : -1;

	if (got == 0)
		watch_close(output);
	if (got <= 0)
		return false;
	capture_add(&interpreter->logs, chunk, (size_t)got);
	if (interpreter->task.order)
		interpreter->task.printed(interpreter->task.context, STREAM_OUT, chunk,
					  (size_t)got);
	return true;
}

static void on_output(void *context)
{
	read_output(context);
}

/* Passes on what it has printed so far. */
static void drain(struct interpreter *interpreter)
{
	for (int i = 0; i < DRAIN_READS_MAX && read_output(interpreter); i++)
		;
}

/* Takes over `value`. `error` is NULL if all went well. */
static void conclude(struct interpreter *interpreter, struct ending ending, json_object *value,
		     const char *error)
{
	struct code_task task = interpreter->task;
	scoped_buf struct buf logs = { 0 };

	drain(interpreter);
	json_set_bool(task.result, "truncated",
		      capture_text(&interpreter->logs, error ? CAPTURE_TAIL : CAPTURE_HEAD, &logs));
	json_set_bool(task.result, "ok", !error);
	json_set(task.result, "result", value);
	json_set(task.result, "error", error ? json_object_new_string(error) : NULL);
	json_set_buf(task.result, "logs", &logs);
	json_set_bool(task.result, "stateLost",
		      interpreter->is_reborn || !worker_is_running(&interpreter->worker));
	if (error) {
		task.printed(task.context, STREAM_ERR, error, strlen(error));
		task.printed(task.context, STREAM_ERR, "\n", !str_ends_in(error, "\n"));
	}
	capture_free(&interpreter->logs);
	list_each_safe(call, interpreter->calls)
		close_call(call);
	timer_stop(&interpreter->grace);
	interpreter->task = (struct code_task){ 0 };
	interpreter->is_reborn = interpreter->is_installing = false;
	interpreter->ordered_end = END_EXIT;
	task.ended(task.context, &ending);
}

static char *explain_interruption(const struct interpreter *interpreter)
{
	char time[UNIT_TEXT_SIZE];

	if (interpreter->ordered_end != END_TIMEOUT)
		return xasprintf("it was %s", end_reason_names[interpreter->ordered_end]);
	if (interpreter->is_installing)
		return xasprintf("installing its requirements timed out after %s",
				 duration_format(INSTALL_PATIENCE_MS, time));
	return xasprintf("timed out after %s", duration_format(interpreter->task.timeout_ms, time));
}

static struct ending ending_by_order(const struct interpreter *interpreter)
{
	enum end_reason reason = interpreter->ordered_end;
	int code = reason == END_TIMEOUT ? STATUS_TIMED_OUT : STATUS_SIGNAL_BASE + SIGINT;

	return (struct ending){ reason, .exit_code = code };
}

static void take_result(struct interpreter *interpreter, json_object *done)
{
	const char *error = json_get_string(done, "error", "it failed");
	bool is_ok = json_get_bool(done, "ok");

	interpreter->last_pid = json_get_int(done, "lastPid", 0);
	/* Code may swallow the interrupt, as os.system() does, and seem to have done its work. */
	if (interpreter->ordered_end != END_EXIT) {
		scoped_free char *why = explain_interruption(interpreter);
		scoped_free char *text = xasprintf("%s\n%s", why, error);

		conclude(interpreter, ending_by_order(interpreter), NULL, is_ok ? why : text);
	} else if (is_ok) {
		conclude(interpreter, (struct ending){ 0 },
			 json_object_get(json_object_object_get(done, "result")), NULL);
	} else {
		bool lacks_memory = str_ends_in(error, "MemoryError") ||
				    str_ends_in(error, "MemoryError\n");

		conclude(interpreter,
			 (struct ending){ lacks_memory ? END_OOM : END_EXIT, .exit_code = 1 }, NULL,
			 error);
	}
}

static void take_line(struct interpreter *interpreter, const char *line, size_t length)
{
	scoped_json json_object *message = NULL;
	struct error err;

	if (json_parse_value(line, length, &message, &err) < 0) {
		bool is_result = err.code == EFBIG && interpreter->task.order &&
				 memmem(line, MIN(length, 20U), "done", 4);

		error_context(&err, "the result cannot be returned");
		if (is_result)
			conclude(interpreter, (struct ending){ END_EXIT, .exit_code = 1 }, NULL,
				 err.text);
		else
			worker_stop(&interpreter->worker, END_KILLED);
		return;
	}

	const char *type = interpreter->task.order ? json_get_string(message, "type", "") : "";
	if (str_eq(type, "done")) {
		take_result(interpreter, message);
	} else if (str_eq(type, "call")) {
		call_function(interpreter, message);
	} else if (str_eq(type, "installed") && interpreter->is_installing &&
		   interpreter->ordered_end == END_EXIT) {
		interpreter->is_installing = false;
		countdown_start(interpreter->task.deadline, interpreter->task.timeout_ms);
	} else if (!interpreter->task.order && json_get_int(message, "id", -1) >= 0) {
		refuse_call(interpreter, message,
			    "no code is running, so no function can be called");
	}
}

static void on_channel(void *context)
{
	struct interpreter *interpreter = context;
	const char *line;
	size_t length;

	if (!lines_read(&interpreter->lines, interpreter->channel.fd))
		watch_close(&interpreter->channel);
	for (enum line_result found;
	     (found = lines_next(&interpreter->lines, CODE_VALUE_MAX_BYTES + KIB, &line,
				 &length)) != LINE_NONE;) {
		if (found == LINE_WHOLE)
			take_line(interpreter, line, length);
		else
			worker_stop(&interpreter->worker, END_KILLED);
		interpreter->has_grown_heap |= found == LINE_WHOLE && length > MIB / 8;
	}
}

/* Node meets a limit of its own before the sandbox's. */
static bool says_heap_is_full(const struct interpreter *interpreter)
{
	scoped_buf struct buf tail = { 0 };

	capture_text(&interpreter->logs, CAPTURE_TAIL, &tail);
	return strstr(buf_text(&tail), "JavaScript heap out of memory") != NULL;
}

static char *explain_death(const struct interpreter *interpreter, const struct ending *ending)
{
	static const char *const lost =
		"the interpreter's state is lost, and the next call starts a new one";
	char size[UNIT_TEXT_SIZE];

	if (ending->problem)
		return xstrdup(ending->problem);
	if (ending->exit_code == STATUS_NOT_FOUND)
		return xasprintf("the sandbox has no %s",
				 interpreter->language == LANGUAGE_PYTHON ? "python3" : "node");
	if (interpreter->ordered_end != END_EXIT) {
		scoped_free char *why = explain_interruption(interpreter);

		return xasprintf("%s; %s", why, lost);
	}
	if (ending->reason == END_OOM)
		return xasprintf("it ran out of memory (the sandbox has %s); %s",
				 size_format(interpreter->with->run->limits.memory, size), lost);
	return xasprintf("the interpreter ended with status %d; %s", ending->exit_code, lost);
}

static void forget_process(struct interpreter *interpreter)
{
	list_each_safe(call, interpreter->calls)
		close_call(call);
	worker_close(&interpreter->worker);
	interpreter->last_pid = 0;
	watch_close(&interpreter->channel);
	watch_close(&interpreter->output);
	outlet_close(&interpreter->orders);
	lines_free(&interpreter->lines);
	timer_stop(&interpreter->grace);
	capture_free(&interpreter->logs);
}

static void on_death(void *context, const struct ending *given)
{
	struct interpreter *interpreter = context;
	struct ending ending = interpreter->ordered_end == END_EXIT ? *given :
								      ending_by_order(interpreter);

	drain(interpreter);
	if (ending.reason == END_SIGNAL && says_heap_is_full(interpreter))
		ending.reason = END_OOM;
	ending.usage.cpu_us = 0; /* it is that of all its calls */
	if (interpreter->task.order) {
		scoped_free char *text = explain_death(interpreter, &ending);

		conclude(interpreter, ending, NULL, text);
	}
	forget_process(interpreter);
	interpreter->died(interpreter->context);
}

static void on_grace_over(void *context)
{
	struct interpreter *interpreter = context;

	worker_stop(&interpreter->worker, END_KILLED);
}

/* Says whether one had been started before: in this run, or in one that it goes on from. */
static bool leave_mark(const struct interpreter *interpreter)
{
	scoped_free char *path = path_join(FOLDER_INTERPRETERS,
					   language_names[interpreter->language]);

	mkdirat(interpreter->with->dir, FOLDER_INTERPRETERS, 0700);
	return mknodat(interpreter->with->dir, path, S_IFREG | 0600, 0) < 0 && errno == EEXIST;
}

static void send_setup(struct interpreter *interpreter)
{
	const struct plan *plan = &interpreter->with->run->plan;
	json_object *setup = json_object_new_object();

	json_set_string(setup, "type", "setup");
	json_set(setup, "functions", functions_list(plan->policy));
	if (plan->imports.count > 0)
		json_set_strv(setup, "imports", &plan->imports);
	tell(interpreter, setup);
}

void interpreter_interrupt(struct interpreter *interpreter, enum end_reason reason)
{
	if (interpreter->ordered_end == END_EXIT) {
		interpreter->ordered_end = reason;
		worker_signal_newest(&interpreter->worker, SIGINT, interpreter->last_pid);
		timer_start(&interpreter->grace, INTERRUPT_GRACE_MS);
	}
	if (reason == END_KILLED)
		worker_stop(&interpreter->worker, END_KILLED);
}

static void on_order_progress(void *context)
{
	(void)context;
}

static int start_process(struct interpreter *interpreter, struct error *err)
{
	scoped_json json_object *order = json_object_new_object();
	struct loop *loop = interpreter->with->loop;
	scoped_fd int printed = -1;
	scoped_fd int logs = -1;
	int ends[2];

	if (fd_pipe(&logs, &printed, err) < 0)
		return -1;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return error_errno(err, "cannot create a socket pair");

	scoped_fd int theirs = ends[1];
	fd_set_nonblocking(ends[0]);
	fd_set_nonblocking(logs);
	watch_input(&interpreter->channel, loop, ends[0], on_channel, interpreter);
	outlet_open(&interpreter->orders, loop, fd_dup(ends[0]), on_order_progress, NULL);
	watch_input(&interpreter->output, loop, fd_take(&logs), on_output, interpreter);
	json_set_string(order, "tool", job_kind_names[JOB_CODE]);
	json_set_string(order, "language", language_names[interpreter->language]);
	if (worker_start(&interpreter->worker, interpreter->steward, order,
			 FDS(printed, printed, printed, theirs), on_death, interpreter, err) < 0)
		return -1;
	interpreter->is_reborn = leave_mark(interpreter);
	send_setup(interpreter);
	return 0;
}

/* One that is being killed has yet to make room for the next. */
bool interpreter_is_free(const struct interpreter *interpreter)
{
	return !interpreter->task.order && interpreter->worker.ordered_end == END_EXIT;
}

int interpreter_run(struct interpreter *interpreter, struct code_task task, struct error *err)
{
	json_object *requirements = json_get(task.order, "requirements", json_type_array);
	size_t most = (size_t)json_get_int(task.order, "maxOutput", 0);

	if (!worker_is_running(&interpreter->worker) && start_process(interpreter, err) < 0) {
		forget_process(interpreter);
		return -1;
	}
	if (interpreter->logs.most != most) {
		scoped_buf struct buf earlier = { 0 };

		capture_text(&interpreter->logs, CAPTURE_TAIL, &earlier);
		capture_free(&interpreter->logs);
		interpreter->logs.most = most;
		capture_add(&interpreter->logs, buf_text(&earlier), earlier.length);
	}
	interpreter->task = task;
	interpreter->call_count = 0;
	interpreter->is_installing = json_count(requirements) > 0;
	if (interpreter->is_installing)
		countdown_start(task.deadline, INSTALL_PATIENCE_MS);

	json_object *run = json_object_new_object();
	json_set_string(run, "type", "run");
	json_set_string(run, "code", json_get_string(task.order, "code", ""));
	if (interpreter->is_installing)
		json_set(run, "requirements", json_object_get(requirements));
	tell(interpreter, run);
	return 0;
}

struct worker *interpreter_worker(struct interpreter *interpreter)
{
	return &interpreter->worker;
}

void interpreter_trim(struct interpreter *interpreter)
{
	if (interpreter->has_grown_heap)
		malloc_trim(0);
	interpreter->has_grown_heap = false;
}

struct interpreter *interpreter_open(enum language language, struct steward_link *steward,
				     struct host_requests *host, loop_fn *died, void *context)
{
	struct interpreter *interpreter = NEW(struct interpreter, steward->with, language, steward,
					      host, died, .context = context);

	timer_init(&interpreter->grace, steward->with->loop, on_grace_over, interpreter);
	return interpreter;
}

void interpreter_close(struct interpreter *interpreter)
{
	if (interpreter)
		forget_process(interpreter);
	free(interpreter);
}
