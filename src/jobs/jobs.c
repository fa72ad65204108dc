#include "paddock/jobs/jobs.h"

#include <inttypes.h>
#include <unistd.h>

#include "exposure.h"
#include "interpreter.h"
#include "order.h"
#include "output.h"
#include "paddock/base/clock.h"
#include "paddock/base/fs.h"
#include "paddock/base/list.h"
#include "paddock/base/proc.h"
#include "paddock/base/tree.h"
#include "paddock/policy/effects.h"
#include "paddock/store/folder.h"
#include "paddock/wire/remote.h"

#define LISTED_AFTER_MS 250

/* Of the jobs that have ended, the oldest are forgotten, and their recordings removed. */
#define ENDED_MAX 256
#define ENDED_MAX_BYTES GIB
#define COMMAND_SHOWN_BYTES 1000
#define INLINE_MAX_BYTES (32 * KIB)

/* Closing is the time between its processes' end and its client's having all that they printed. */
enum job_stage { JOB_ASKING, JOB_CHECKPOINTING, JOB_QUEUED, JOB_RUNNING, JOB_CLOSING };

struct job {
	const struct part_context *with;
	struct jobs *jobs;
	enum job_kind kind;
	enum job_stage stage;
	json_object *order;
	struct peer client; /* of a background process: whoever waits for its start or its end */
	struct ticket ticket;
	int64_t started_ms; /* awake */
	struct countdown deadline;
	struct timer listing, settling;
	struct job_output output;

	struct interpreter *interpreter; /* borrowed, if it is code */
	struct worker worker;		 /* if it is not */
	struct pump pumps[2];
	struct watch start; /* of a background process: a pipe that its exec closes */
	struct exposure exposure;

	struct ending ending;
	char *problem;
	json_object *result; /* more fields for its client */
	bool awaits_scan;    /* after it, by which its changes are told from later ones */
	struct job *next;
};

struct jobs {
	const struct part_context *with;
	struct jobs_needs needs;
	struct steward_link steward;
	struct jobs_log log;
	struct interpreter *interpreters[LANGUAGE_COUNT];
	struct job *open; /* oldest first */
	struct timer advancing;
	json_object *ended; /* those that have printed, or ran in the background */
	int64_t ended_bytes;
	int64_t active_ms; /* when a client last had to do with any */
	bool awaits_setup;
	bool is_over;
};

static json_object *job_to_json(const struct job *job)
{
	const struct request *request = &job->ticket.request;
	json_object *object = json_object_new_object();
	bool has_ended = job->stage == JOB_CLOSING;
	int port = job->exposure.publication.host_port;
	scoped_free char *url = port ? xasprintf("http://127.0.0.1:%d", port) : NULL;

	json_set_string(object, "id", request->id);
	json_set_string(object, "run", job->with->run->id);
	if (job->kind == JOB_PROCESS) {
		json_set_string(object, "command", json_get_string(request->input, "command", ""));
		json_abridge(object, COMMAND_SHOWN_BYTES);
		json_set_string(object, "state", has_ended ? "ended" : "running");
		json_set_time(object, "startedAt", request->asked_ms);
		json_set_string(object, "url", url);
	}
	if (has_ended) {
		json_set_int(object, "exitCode", job->ending.exit_code);
		json_set_string(object, "endReason", end_reason_names[job->ending.reason]);
		json_set_string(object, "problem", job->problem);
	}
	json_set_int(object, "durationMs", request->usage.at_ms);
	json_set_int(object, "cpuMs", request->usage.cpu_us / 1000);
	json_set_int(object, "memoryPeak", request->usage.memory_peak);
	json_set_int(object, "outputBytes", job->output.recorder.position);
	json_set_string(object, "traceId", request->trace_id);
	return object;
}

/* Its reader waits for it, so there is room. */
static void send_last_word(int client, json_object *fields)
{
	json_object *last = message_new(MSG_EXITED);
	struct error err;
	size_t size;

	json_exact(fields, &size);

	bool fits = size <= INLINE_MAX_BYTES;
	scoped_fd int packed = fits ? -1 : message_pack(json_object_get(fields), &err);
	if (packed < 0)
		json_merge(last, fields);
	if (message_send(client, last, &packed, packed >= 0, &err) < 0)
		message_post(client, message_error(&err));
}

static void answer(void *context)
{
	struct job *job = context;

	if (!peer_is_open(&job->client))
		return;

	scoped_json json_object *fields = job_to_json(job);
	json_merge(fields, job->result);
	send_last_word(job->client.watch.fd, fields);
	peer_close(&job->client);
}

static int64_t recorded_bytes(json_object *entry)
{
	return MIN(json_get_int(entry, "outputBytes", 0), RECORDING_CAP);
}

static void remember_ended(const struct job *job)
{
	struct jobs *jobs = job->jobs;

	if (job->kind != JOB_PROCESS && job->output.recorder.position == 0)
		return;

	json_object *entry = job_to_json(job);
	json_object_array_add(jobs->ended, entry);
	jobs->ended_bytes += recorded_bytes(entry);
	while (json_count(jobs->ended) > ENDED_MAX || jobs->ended_bytes > ENDED_MAX_BYTES) {
		json_object *oldest = json_object_array_get_idx(jobs->ended, 0);
		scoped_fd int folder = fs_open_folder(job->with->dir, FOLDER_JOBS);

		tree_remove(folder, json_get_string(oldest, "id", "none"), IGNORED);
		jobs->ended_bytes -= recorded_bytes(oldest);
		json_object_array_del_idx(jobs->ended, 0, 1);
	}
}

static void show_activity(const struct jobs *jobs)
{
	const struct request *latest = NULL;
	scoped_free char *doing = NULL;
	size_t processes = 0;

	if (!jobs->with->run->plan.key)
		return;
	list_each(job, jobs->open) {
		processes += job->stage == JOB_RUNNING && job->kind == JOB_PROCESS;
		if (job->stage == JOB_RUNNING && job->kind != JOB_PROCESS)
			latest = &job->ticket.request;
	}
	if (latest)
		doing = request_summary(latest);
	else if (processes)
		doing = xasprintf("open, with %zu in the background", processes);
	part_show_activity(jobs->with, doing ? doing : "");
}

static void free_job(struct job *job)
{
	struct jobs *jobs = job->jobs;

	list_remove(&jobs->open, job);
	checkpointer_forget(jobs->needs.checkpointer, job);
	jobs->active_ms = clock_awake_ms();
	timer_stop(&job->settling);
	pump_close(&job->pumps[0]);
	pump_close(&job->pumps[1]);
	job_output_close(&job->output);
	peer_close(&job->client);
	ticket_free(&job->ticket);
	json_object_put(job->order);
	json_object_put(job->result);
	if (job->interpreter)
		interpreter_trim(job->interpreter);
	free(job->problem);
	free(job);
}

static void settle(void *context)
{
	struct job *job = context;

	if (job->stage != JOB_CLOSING || job->awaits_scan ||
	    chore_is_running(&job->output.copying) || pump_is_open(&job->pumps[0]) ||
	    pump_is_open(&job->pumps[1]))
		return;
	answer(job);
	free_job(job);
}

static void settle_soon(void *context)
{
	struct job *job = context;

	timer_start(&job->settling, 0);
}

static void on_scanned(void *context, const char *refusal)
{
	struct job *job = context;

	(void)refusal;
	job->awaits_scan = false;
	settle_soon(job);
}

static void advance_soon(void *context)
{
	struct jobs *jobs = context;

	timer_start(&jobs->advancing, 0);
}

/* The pipe has why the exec has failed, if it has. */
static void read_start(struct job *job)
{
	char text[512] = "";

	if (watch_is_open(&job->start) && read(job->start.fd, text, sizeof(text) - 1) > 0)
		str_replace(&job->problem, text);
	watch_close(&job->start);
}

/* It may be called from anywhere, as it never frees the job at once. */
static void end_job(void *context, const struct ending *ending)
{
	struct job *job = context;
	struct jobs *jobs = job->jobs;
	struct request *request = &job->ticket.request;
	json_object *event;

	read_start(job);
	job->ending = *ending;
	if (!job->problem)
		str_replace(&job->problem, ending->problem);
	request->usage = (struct usage){
		.at_ms = job->started_ms ? clock_awake_ms() - job->started_ms : 0,
		.cpu_us = MAX(request->usage.cpu_us, ending->usage.cpu_us),
		.memory_peak = MAX(request->usage.memory_peak, ending->usage.memory_peak),
	};
	job->stage = JOB_CLOSING;
	countdown_stop(&job->deadline);
	timer_stop(&job->listing);
	worker_close(&job->worker);
	pump_drain(&job->pumps[0]);
	pump_drain(&job->pumps[1]);
	if (!job->problem)
		job->problem = exposure_explain(&job->exposure, ending->reason, job->result);
	exposure_close(&job->exposure);
	job_output_finish(&job->output, json_get_string(job->order, "cwd", "."), job->result,
			  jobs->is_over ? NULL : settle_soon, job);
	event = event_job_end(request, ending->reason, ending->exit_code);
	json_set_string(event, "reason", job->problem);
	/* What its interpreter has used is not that of one piece of code. */
	if (job->kind == JOB_CODE) {
		json_object_object_del(event, "cpuMs");
		json_object_object_del(event, "memoryPeak");
	}
	tally_end(&job->with->inbox->tally, KIND_TOOL, event);
	inbox_remove(job->with->inbox, &job->ticket);
	remember_ended(job);
	show_activity(jobs);
	checkpointer_forget(jobs->needs.checkpointer, job);
	job->awaits_scan = true;
	checkpointer_update(jobs->needs.checkpointer, on_scanned, job);
	advance_soon(jobs);
}

static void stop_job(void *context, enum end_reason reason)
{
	struct job *job = context;

	if (job->stage == JOB_QUEUED || job->stage == JOB_CHECKPOINTING)
		end_job(job, &(struct ending){ reason, .exit_code = STATUS_SIGNAL_BASE + SIGTERM });
	else if (job->stage == JOB_RUNNING && job->interpreter)
		interpreter_interrupt(job->interpreter, reason);
	else
		worker_stop(&job->worker, reason);
}

static void on_deadline(void *context)
{
	stop_job(context, END_TIMEOUT);
}

static void list_as_running(void *context)
{
	struct job *job = context;

	inbox_list_running(job->with->inbox, &job->ticket);
}

static void on_printed(void *context, enum stream stream, const char *bytes, size_t length)
{
	struct job *job = context;

	exposure_hear(&job->exposure, bytes, length);
	output_filter_write(&job->output.filter, stream, bytes, length);
}

static size_t take_out(void *context, const char *bytes, size_t length)
{
	on_printed(context, STREAM_OUT, bytes, length);
	return length;
}

static size_t take_errors(void *context, const char *bytes, size_t length)
{
	on_printed(context, STREAM_ERR, bytes, length);
	return length;
}

/* What is printed passes through us to be recorded; the bytes of a file go straight. */
static int open_output(struct job *job, struct pipes *pipes, int number, struct error *err)
{
	struct pump *pump = &job->pumps[number - 1];
	int to = -1;

	if (job_is_on_files(job->kind))
		return fd_pipe(&pipes->askers[number], &pipes->commands[number], err);
	if (job->kind != JOB_PROCESS && fd_pipe(&pipes->askers[number], &to, err) < 0)
		return -1;
	pipes->commands[number] = pump_from_pipe(pump, job->with->loop, to, settle_soon, job, err);
	pump->tap = number == 1 ? take_out : take_errors;
	return pipes->commands[number] < 0 ? -1 : 0;
}

static void on_start(void *context)
{
	struct job *job = context;

	read_start(job);
	if (!job->problem && !job->exposure.publication.port && job->worker.ordered_end == END_EXIT)
		answer(job);
}

/* Returns the end that the process gets. */
static int watch_start(struct job *job, struct error *err)
{
	int ours, theirs;

	if (fd_pipe(&ours, &theirs, err) < 0)
		return -1;
	fd_set_nonblocking(ours);
	watch_input(&job->start, job->with->loop, ours, on_start, job);
	return theirs;
}

static int expose(struct job *job, struct error *err)
{
	int port = (int)json_get_int(job->order, "expose", 0);
	int64_t usual_ms = limits_for_jobs(&job->with->run->limits).idle_ms;

	job->exposure = (struct exposure){
		job->with,	    job->jobs->needs.network,
		.answered = answer, .expired = stop_job,
		.context = job,	    .idle_ms = json_get_int(job->order, "idleMs", usual_ms)
	};
	return port && job->kind == JOB_PROCESS ? exposure_open(&job->exposure, port, err) : 0;
}

static int start_worker(struct job *job, struct error *err)
{
	scoped_pipes struct pipes pipes = PIPES_INIT;
	bool is_merged = job->kind == JOB_PROCESS || json_get_bool(job->order, "merged");

	if (expose(job, err) < 0 || fd_pipe(&pipes.commands[0], &pipes.askers[0], err) < 0 ||
	    open_output(job, &pipes, 1, err) < 0 || open_output(job, &pipes, 2, err) < 0)
		return -1;

	scoped_fd int start = job->kind == JOB_PROCESS ? watch_start(job, err) : -1;
	const int fds[] = { pipes.commands[0], pipes.commands[1], pipes.commands[is_merged ? 1 : 2],
			    start };
	struct fd_list given = { fds, ARRAY_LEN(fds) - (start < 0) };
	if ((job->kind == JOB_PROCESS && start < 0) ||
	    worker_start(&job->worker, &job->jobs->steward, job->order, given, end_job, job, err) <
		    0)
		return -1;
	if (job->kind != JOB_PROCESS)
		pipes_hand_over(&pipes, &job->client);
	return 0;
}

static void start_job(struct job *job)
{
	int64_t timeout_ms = json_get_int(job->order, "timeoutMs", job_default_timeout(job->kind));
	const char *trace_id = job->ticket.request.trace_id;
	struct code_task code = { job->order,  trace_id,   timeout_ms, &job->deadline,
				  job->result, on_printed, end_job,    job };
	struct error err;

	job->stage = JOB_RUNNING;
	job->started_ms = clock_awake_ms();
	if (timeout_ms > 0)
		countdown_start(&job->deadline, timeout_ms);
	if ((job->interpreter ? interpreter_run(job->interpreter, code, &err) :
				start_worker(job, &err)) < 0) {
		end_job(job,
			&(struct ending){ END_EXIT, STATUS_PADDOCK_FAILED, .problem = err.text });
		return;
	}
	job_output_begin(&job->output, job->kind);
	if (job->kind == JOB_PROCESS)
		list_as_running(job);
	else
		timer_start(&job->listing, LISTED_AFTER_MS);
	show_activity(job->jobs);
}

static void advance(void *context)
{
	struct jobs *jobs = context;
	int64_t room = limits_for_jobs(&jobs->with->run->limits).commands;

	if (jobs->with->run->status.state != RUN_RUNNING || jobs->with->ordered_end != END_EXIT ||
	    jobs->with->is_mounting)
		return;
	list_each(job, jobs->open)
		room -= job->stage == JOB_RUNNING && job->kind != JOB_PROCESS;
	list_each(job, jobs->open) {
		if (job->stage != JOB_QUEUED || (job->kind != JOB_PROCESS && room <= 0) ||
		    (job->interpreter && !interpreter_is_free(job->interpreter)) ||
		    (jobs->awaits_setup && !json_get_bool(job->order, "isKeepers")))
			continue;
		room -= job->kind != JOB_PROCESS;
		start_job(job);
	}
}

static void queue(struct job *job)
{
	job->stage = JOB_QUEUED;
	advance(job->jobs);
	if (job->stage == JOB_QUEUED && job->with->run->status.state == RUN_PAUSED)
		peer_send(&job->client,
			  message_notice("the run is paused, so this waits for it to be resumed"));
}

static void on_denied(void *context, const char *reason)
{
	struct job *job = context;

	peer_send(&job->client, message_denial(reason));
	free_job(job);
}

static void on_checkpointed(void *job, const char *refusal)
{
	if (refusal)
		on_denied(job, refusal);
	else
		queue(job);
}

static void on_allowed(void *context)
{
	struct job *job = context;
	const struct request *request = &job->ticket.request;

	job->stage = JOB_CHECKPOINTING;
	if (tool_may_write(request->tool_name))
		checkpointer_before(job->jobs->needs.checkpointer, request, on_checkpointed, job);
	else
		queue(job);
}

static void on_stop(void *context, bool force)
{
	stop_job(context, force ? END_KILLED : END_STOPPED);
}

static void on_client_gone(void *context)
{
	struct job *job = context;

	if (job->stage == JOB_ASKING)
		inbox_withdraw(job->with->inbox, &job->ticket);
	else
		stop_job(job, END_STOPPED);
}

static void on_client_message(void *context, struct message *message)
{
	struct job *job = context;

	if (message->type == MSG_SIGNAL && worker_is_running(&job->worker))
		worker_signal(&job->worker, (int)json_get_int(message->body, "number", 0));
	else if (message->type == MSG_SIGNAL)
		on_client_gone(job);
}

static const struct peer_handlers client_handlers = { on_client_message, on_client_gone };

static int check_room(const struct job *job, struct error *err)
{
	struct limits limits = limits_for_jobs(&job->with->run->limits);
	int64_t processes = 0, running = 0, queued = 0, coming = 0;

	list_each(other, job->jobs->open) {
		bool is_process = other->kind == JOB_PROCESS;

		processes += is_process && other->stage != JOB_CLOSING;
		running += !is_process && other->stage == JOB_RUNNING;
		queued += !is_process && other->stage == JOB_QUEUED;
		coming += !is_process && other->stage == JOB_CHECKPOINTING;
	}
	/* Those that wait only for their checkpoint take the free places first. */
	int64_t starting = CLAMP(limits.commands - running, 0, coming);
	running += starting;
	queued += coming - starting;
	if (job->kind == JOB_PROCESS && processes >= limits.background)
		return error_set(err,
				 "the sandbox has %" PRId64 " background processes, as many as "
				 "limits.background lets it; end one first",
				 processes);
	if (job->kind != JOB_PROCESS && queued >= limits.queue)
		return error_set(err,
				 "the sandbox is busy, with %" PRId64 " running and %" PRId64
				 " waiting (limits.commands, limits.queue); try again later",
				 running, queued);
	return 0;
}

static struct interpreter *interpreter_for(struct jobs *jobs, json_object *order)
{
	int language = language_find(json_get_string(order, "language", ""), IGNORED);
	struct interpreter **slot = &jobs->interpreters[language];

	if (!*slot)
		*slot = interpreter_open((enum language)language, &jobs->steward, jobs->needs.host,
					 advance_soon, jobs);
	return *slot;
}

void jobs_take(struct jobs *jobs, int socket, json_object *order)
{
	static const struct ticket_handlers decided = { .allowed = on_allowed,
							.denied = on_denied,
							.stop = on_stop };
	const struct part_context *with = jobs->with;
	struct job *job = xcalloc(1, sizeof(*job));
	struct error err;

	*job = (struct job){ with,
			     jobs,
			     (enum job_kind)MAX(job_kind_of(order), 0),
			     .order = json_object_get(order),
			     .ticket = { .handlers = &decided, .owner = job },
			     .result = json_object_new_object() };
	timer_init(&job->deadline.timer, with->loop, on_deadline, job);
	timer_init(&job->listing, with->loop, list_as_running, job);
	timer_init(&job->settling, with->loop, settle, job);
	job_output_open(&job->output, &jobs->log, &job->ticket.request);
	peer_open(&job->client, with->loop, socket, &client_handlers, job);
	peer_send(&job->client, message_new(MSG_OK));

	bool is_admitted = job_order_read(&job->ticket.request, order, with, &err) == 0 &&
			   check_room(job, &err) == 0;
	if (is_admitted && job->kind == JOB_CODE)
		job->interpreter = interpreter_for(jobs, order);
	if (is_admitted && json_get_bool(order, "isForModel"))
		secrecy_serve_model(jobs->needs.secrecy);

	scoped_free char *notes = json_get_bool(order, "isForModel") ? part_take_notes(with) : NULL;
	json_set_string(job->result, "news", notes);
	list_append(&jobs->open, job);
	if (is_admitted)
		inbox_submit(with->inbox, &job->ticket);
	else
		inbox_deny(with->inbox, &job->ticket, BY_SANDBOX, err.text);
}

static struct worker *worker_of(struct job *job)
{
	return job->interpreter ? interpreter_worker(job->interpreter) : &job->worker;
}

static void measure(void *part)
{
	const struct jobs *jobs = part;

	list_each(job, jobs->open) {
		struct usage *usage = &job->ticket.request.usage, before = *usage;

		if (job->stage != JOB_RUNNING)
			continue;
		usage->at_ms = clock_awake_ms() - job->started_ms;
		worker_measure(worker_of(job), usage);
		usage_set_rate(usage, &before);
	}
}

void jobs_await_setup(struct jobs *jobs, bool awaits)
{
	jobs->awaits_setup = awaits;
	timer_start(&jobs->advancing, 0);
}

bool jobs_are_running(const struct jobs *jobs)
{
	list_each(job, jobs->open)
		if (job->stage == JOB_RUNNING)
			return true;
	return false;
}

const struct ticket *jobs_find_by_shepherd(const struct jobs *jobs, pid_t pid)
{
	for (struct job *job = jobs->open; job && pid > 0; job = job->next)
		if (job->stage == JOB_RUNNING && worker_pid(worker_of(job)) == pid)
			return &job->ticket;
	return NULL;
}

/* Says whether there is such a process. If so, it takes the socket, which hears of its end. */
static bool stop_process(struct jobs *jobs, int *socket, const char *id)
{
	list_each(job, jobs->open) {
		if (job->kind != JOB_PROCESS || job->stage != JOB_RUNNING ||
		    !str_eq(job->ticket.request.id, id))
			continue;
		answer(job);
		peer_open(&job->client, jobs->with->loop, fd_take(socket), &client_handlers, job);
		stop_job(job, END_STOPPED);
		return true;
	}
	return false;
}

void jobs_list(struct jobs *jobs, int socket, json_object *order)
{
	scoped_fd int owned = socket;
	const char *id = json_get_string(order, "stop", NULL);
	scoped_json json_object *answer = json_object_new_object();
	json_object *list = json_object_new_array(), *entry;

	jobs->active_ms = clock_awake_ms();
	json_set(answer, "processes", list);
	message_post(owned, message_new(MSG_OK));
	if (id && stop_process(jobs, &owned, id))
		return;
	measure(jobs);
	json_each(entry, jobs->ended)
		if (json_get_string(entry, "state", NULL))
			json_object_array_add(list, json_object_get(entry));
	list_each(job, jobs->open)
		if (job->kind == JOB_PROCESS && job->stage == JOB_RUNNING)
			json_object_array_add(list, job_to_json(job));
	send_last_word(owned, answer);
}

int jobs_prepare_steward(struct jobs *jobs, struct strv *argv, int stdio[3], struct error *err)
{
	return steward_prepare(&jobs->steward, argv, stdio, err);
}

struct jobs *jobs_open(const struct part_context *with, struct jobs_needs needs)
{
	struct jobs *jobs =
		NEW(struct jobs, with, needs, { with, needs.start_steward, needs.context, -1 },
		    .log = { with, .streams = needs.streams }, .ended = json_object_new_array());

	timer_init(&jobs->advancing, with->loop, advance, jobs);
	return jobs;
}

static void follow_pause(void *part)
{
	struct jobs *jobs = part;

	list_each(job, jobs->open)
		countdown_hold(&job->deadline, HELD_BY_PAUSE,
			       jobs->with->run->status.state == RUN_PAUSED);
	if (jobs->open)
		advance_soon(jobs);
}

/* It goes to the job's own client, and to those whose running commands it may be holding up. */
static void tell(void *part, const struct request *request, json_object *message)
{
	const struct jobs *jobs = part;

	list_each(job, jobs->open)
		if (request == &job->ticket.request ||
		    (job->stage == JOB_RUNNING && request->kind != KIND_TOOL &&
		     !job_is_on_files(job->kind)))
			peer_send(&job->client, json_object_get(message));
}

static bool may_write(const void *part)
{
	const struct jobs *jobs = part;

	list_each(job, jobs->open)
		if ((job->stage == JOB_QUEUED || job->stage == JOB_RUNNING) &&
		    job->kind != JOB_PROCESS && tool_may_write(job->ticket.request.tool_name))
			return true;
	return false;
}

/* A background process that nobody waits for does not count. */
static int64_t active_ms(const void *part)
{
	const struct jobs *jobs = part;

	list_each(job, jobs->open)
		if (job->kind != JOB_PROCESS || peer_is_open(&job->client))
			return clock_awake_ms();
	return jobs->active_ms;
}

static void end(void *part)
{
	struct jobs *jobs = part;
	enum end_reason ordered = jobs->with->ordered_end;
	struct ending cut_short = { ordered == END_EXIT ? END_KILLED : ordered,
				    STATUS_SIGNAL_BASE + SIGKILL, .problem = "the run has ended" };

	jobs->is_over = true;
	for (size_t i = 0; i < LANGUAGE_COUNT; i++)
		interpreter_close(TAKE(jobs->interpreters[i]));
	list_each_safe(job, jobs->open) {
		job->interpreter = NULL;
		if (job->stage == JOB_ASKING) {
			inbox_withdraw(jobs->with->inbox, &job->ticket);
			continue;
		}
		if (job->stage != JOB_CLOSING)
			end_job(job, &cut_short);
		if (outlet_is_behind(&job->pumps[0].to) || outlet_is_behind(&job->pumps[1].to)) {
			str_replace(&job->problem,
				    "the run ended before all of the output had been read");
			if (job->ending.exit_code == 0)
				job->ending.exit_code = STATUS_PADDOCK_FAILED;
		}
		answer(job);
		free_job(job);
	}
	timer_stop(&jobs->advancing);
	fd_close(&jobs->steward.socket);
}

static void close_part(void *part)
{
	struct jobs *jobs = part;

	fd_close(&jobs->steward.socket);
	json_object_put(jobs->ended);
	free(jobs);
}

const struct part_type jobs_part = {
	.pause = follow_pause,
	.measure = measure,
	.tell = tell,
	.may_write = may_write,
	.active_ms = active_ms,
	.end = end,
	.close = close_part,
};
