#include "execs.h"

#include <errno.h>
#include <limits.h>
#include <sys/ioctl.h>
#include <sys/pidfd.h>
#include <sys/wait.h>

#include "paddock/agents/shellcall.h"
#include "paddock/base/caller.h"
#include "paddock/base/clock.h"
#include "paddock/base/fd.h"
#include "paddock/base/list.h"
#include "paddock/base/path.h"
#include "paddock/base/proc.h"
#include "paddock/kinds/shell.h"
#include "paddock/model/job.h"
#include "paddock/packages/sudo.h"
#include "paddock/policy/effects.h"
#include "paddock/sandbox/sandbox.h"

#define LAST_EXECS_MAX 1024
#define ANCESTORS_MAX 8
#define PATH_SEARCH_MS SECOND_MS
#define WATCHED_MAX 256

/* The kernel's struct pidfd_info, as it first was. */
struct process_info {
	uint64_t mask, cgroup;
	uint32_t ids[11];
	int32_t status;
};

#define GET_PROCESS_INFO _IOWR(0xff, 11, struct process_info)
#define INFO_OF_EXIT 8U

/* A command to journal if it fails. Only since Linux 6.15 can a bystander learn that. */
struct exit_watch {
	struct execs *execs;
	pid_t pid;
	struct watch process;
	struct request request;
	int64_t started_ms;
	struct exit_watch *next;
};

/* The last exec of a process. Entries are found by pid, and the latest few are kept. */
struct last_exec {
	pid_t pid;
	char name[16];
	int32_t serial;
	pid_t shepherd; /* below which it runs; or 0 */
};

struct execs {
	const struct part_context *with;
	struct execs_needs needs;
	bool is_restricted; /* by any rule */
	struct last_exec last_execs[LAST_EXECS_MAX];
	struct denied_exec {
		pid_t pid;
		int64_t at_ms;
		struct subject subject;
	} denied[16]; /* the latest */
	size_t denied_count;
	struct exit_watch *watched;
	size_t watched_count;
	pid_t first_pid; /* of the run's own command */
};

/* An exec that has no answer yet. Any call of the inbox that may decide it frees it. */
struct exec {
	struct execs *execs;
	struct held_call call;
	struct ticket ticket;
	struct timer look;
	pid_t shepherd;
	bool awaits_checkpoint; /* it has been allowed */
};

static struct last_exec *last_exec_of(struct execs *execs, pid_t pid)
{
	return &execs->last_execs[pid % LAST_EXECS_MAX];
}

/* One that others have ended has not failed. */
static bool is_failure(int status)
{
	int cause = WIFSIGNALED(status) ? WTERMSIG(status) : 0;

	return status != 0 && cause != SIGKILL && cause != SIGTERM && cause != SIGPIPE &&
	       cause != SIGHUP && cause != SIGINT;
}

static void on_reaped(void *context)
{
	struct exit_watch *watched = context;
	struct execs *execs = watched->execs;
	struct process_info info = { .mask = INFO_OF_EXIT };

	if (ioctl(watched->process.fd, GET_PROCESS_INFO, &info) == 0 &&
	    (info.mask & INFO_OF_EXIT) && is_failure(info.status))
		tally_end(&execs->with->inbox->tally, KIND_EXEC,
			  event_exec_end(&watched->request, proc_exit_status(info.status),
					 clock_awake_ms() - watched->started_ms));
	list_remove(&execs->watched, watched);
	execs->watched_count--;
	watch_close(&watched->process);
	request_free(&watched->request);
	free(watched);
}

/*
 * For an exec that is let through: it may take over the request. The run's own command is left to
 * the run's end, and a job's to the job's.
 */
static void watch_exit(struct execs *execs, pid_t pid, struct request *request)
{
	struct exit_watch *watched = execs->watched;

	if (str_eq(json_get_string(request->input, "parent", ""), JOB_PARENT_NAME))
		return;
	if (!execs->first_pid && !execs->with->run->plan.key)
		execs->first_pid = pid;
	while (watched && watched->pid != pid)
		watched = watched->next;
	if (!watched) {
		bool is_wanted = pid != execs->first_pid && execs->watched_count < WATCHED_MAX;
		int process = is_wanted ? pidfd_open(pid, 0) : -1;

		if (process < 0)
			return;
		watched = execs->watched = NEW(struct exit_watch, execs, pid,
					       .next = execs->watched);
		execs->watched_count++;
		watch_open(&watched->process, execs->with->loop, process, on_reaped, watched);
		/* Where a kernel never reports the reaping, it has no status to tell either. */
		watch_want(&watched->process, EPOLLHUP);
	}
	request_free(&watched->request);
	watched->request = *request;
	*request = (struct request){ 0 };
	watched->started_ms = clock_awake_ms();
}

static void close_exec(struct exec *exec)
{
	timer_stop(&exec->look);
	ticket_free(&exec->ticket);
	free(exec);
}

static void let_through(struct exec *exec)
{
	const struct request *request = &exec->ticket.request;
	struct last_exec *entry = last_exec_of(exec->execs, exec->call.pid);

	*entry = (struct last_exec){
		exec->call.pid, .serial = (int32_t)strtol(strchr(request->id, '-') + 1, NULL, 10),
		.shepherd = exec->shepherd
	};
	str_copy(entry->name, sizeof(entry->name), request->tool_name);
	watch_exit(exec->execs, exec->call.pid, &exec->ticket.request);
	listener_continue(exec->execs->needs.listener, exec->call);
	close_exec(exec);
}

/* Not EACCES, at which a search of PATH would go on. */
static void on_denied(void *context, const char *reason)
{
	struct exec *exec = context;
	struct execs *execs = exec->execs;
	struct denied_exec *denied =
		&execs->denied[execs->denied_count++ % ARRAY_LEN(execs->denied)];
	scoped_free char *text = xasprintf("%s: denied: %s", exec->ticket.request.tool_name,
					   reason);
	scoped_fd int process = caller_open(exec->call.pid);

	if (!listener_is_abandoned(execs->needs.listener, exec->call))
		caller_tell(process, text, true);
	listener_answer(execs->needs.listener, exec->call, EPERM);
	denied->pid = exec->call.pid;
	denied->at_ms = clock_awake_ms();
	subject_free(&denied->subject);
	denied->subject = exec->ticket.subject;
	exec->ticket.subject = (struct subject){ 0 };
	close_exec(exec);
}

static void on_checkpointed(void *context, const char *refusal)
{
	struct exec *exec = context;

	if (refusal) {
		on_denied(exec, refusal);
		return;
	}
	checkpointer_follow(exec->execs->needs.checkpointer, exec->call.pid);
	let_through(exec);
}

static void on_allowed(void *context)
{
	struct exec *exec = context;
	struct subject *subject = &exec->ticket.subject;
	bool can_checkpoint = checkpointer_is_on(exec->execs->needs.checkpointer);

	if (can_checkpoint && subject->argv.count == 0)
		subject_read(subject, KIND_EXEC, NULL, exec->ticket.request.input);
	exec->awaits_checkpoint = can_checkpoint && exec_is_destructive(subject);
	if (exec->awaits_checkpoint)
		checkpointer_before(exec->execs->needs.checkpointer, &exec->ticket.request,
				    on_checkpointed, exec);
	else
		let_through(exec);
}

/* Shells and Python go on along PATH all the same, and find /bin/rm after /usr/bin/rm. */
static bool was_just_denied(const struct execs *execs, pid_t pid, json_object *input)
{
	for (size_t i = 0; i < MIN(execs->denied_count, ARRAY_LEN(execs->denied)); i++) {
		const struct denied_exec *denied = &execs->denied[i];
		scoped_subject struct subject again = { 0 };

		if (denied->pid != pid || denied->subject.argv.count == 0 ||
		    clock_awake_ms() - denied->at_ms > PATH_SEARCH_MS)
			continue;
		subject_read(&again, KIND_EXEC, NULL, input);
		if (!str_eq(path_base(again.argv.items[0]),
			    path_base(denied->subject.argv.items[0])))
			continue;
		str_replace(&again.argv.items[0], denied->subject.argv.items[0]);
		if (subject_equals(&again, &denied->subject))
			return true;
	}
	return false;
}

static void look_at_asker(void *context)
{
	struct exec *exec = context;

	if (!listener_is_abandoned(exec->execs->needs.listener, exec->call)) {
		timer_start(&exec->look, LISTENER_LOOK_MS);
	} else if (exec->awaits_checkpoint) {
		checkpointer_forget(exec->execs->needs.checkpointer, exec);
		close_exec(exec);
	} else {
		inbox_withdraw(exec->execs->with->inbox, &exec->ticket);
	}
}

/* "within" is the exec that this one comes of: its own process's last, or else an ancestor's. */
static const struct last_exec *add_parent(struct execs *execs, pid_t pid, json_object *input)
{
	const struct last_exec *entry = last_exec_of(execs, pid);
	struct proc_info info;

	json_set_int(input, "pid", pid);
	if (!proc_read(pid, &info))
		return NULL;

	const struct last_exec *parent = last_exec_of(execs, info.parent);
	pid_t ancestor = info.parent;
	json_set_int(input, "parentPid", ancestor);
	if (parent->pid == ancestor)
		json_set_string(input, "parent", parent->name);
	else
		json_set_string(input, "parent", proc_read(ancestor, &info) ? info.name : "");
	for (int i = 0; entry->pid != pid && i < ANCESTORS_MAX && pid != execs->with->sandbox->init;
	     i++) {
		if (i > 0 && !proc_read(pid, &info))
			return NULL;
		pid = i > 0 ? info.parent : ancestor;
		entry = last_exec_of(execs, pid);
	}

	if (entry->pid != pid)
		return NULL;

	scoped_free char *id = xasprintf("%s-%d", run_short_id(execs->with->run->id),
					 entry->serial);
	json_set_string(input, "within", id);
	return entry;
}

/* The shepherd of an exec's job: its parent, or else that of the exec that it comes of. */
static pid_t find_shepherd(const struct execs *execs, const struct last_exec *within,
			   json_object *input)
{
	pid_t parent = (pid_t)json_get_int(input, "parentPid", 0);

	if (jobs_find_by_shepherd(execs->needs.jobs, parent))
		return parent;
	return within ? within->shepherd : 0;
}

/*
 * A shim runs nothing itself: it execs the real program, which is judged then, or asks the host.
 * So it needs a look only on its way to the host, and no question if that will ask one. Those for
 * packages do more, and are judged as any program is.
 */
static bool is_idle_shim(const struct execs *execs, const struct request *request)
{
	const char *program = json_get_string(request->input, "program", "");
	scoped_subject struct subject subject = { 0 };
	struct request for_host = *request;

	if (!str_after(program, INSIDE_BIN "/") ||
	    !json_get_string(request->input, "resolved", NULL))
		return false;
	json_object_object_del(request->input, "resolved");
	if (sudo_stands_in_for(path_base(program)))
		return false;
	subject_read(&subject, KIND_EXEC, NULL, request->input);
	for_host.kind = KIND_HOST;
	return !judge_forward(&execs->with->inbox->rules, &subject) ||
	       (inbox_foresee(execs->with->inbox, request) == ACTION_ASK &&
		inbox_foresee(execs->with->inbox, &for_host) != ACTION_ALLOW);
}

/* The hook must run whatever the rules say, and what it does is journalled as a tool call. */
static bool is_hook(const struct execs *execs, json_object *input)
{
	const char *program = json_get_string(input, "program", "");
	scoped_strv struct strv argv = { 0 };

	if ((execs->with->run->status.hook == HOOK_NONE && !execs->with->run->plan.rootfs) ||
	    !json_get_strv(input, "argv", &argv) || argv.count < 3)
		return false;
	/* In an image, Paddock's own program goes on like this from its start, which was judged. */
	if (str_eq(program, INSIDE_LOADER))
		return argv.count > 5 && str_eq(argv.items[2], INSIDE_LIB) &&
		       str_eq(argv.items[3], "--argv0") &&
		       str_eq(argv.items[5], INSIDE_LIB "/paddock");
	if (str_eq(program, INSIDE_BIN "/paddock"))
		return str_eq(argv.items[1], "hook");

	bool is_systems = str_after(program, "/bin/") || str_after(program, "/usr/bin/");
	const char *text = is_systems && shell_is_named(program) ? shell_text_of(&argv) : NULL;
	return text && agent_session_is_hook(execs->needs.agent, text);
}

/* Says whether a person has answered already, when the agent's tool call was put to them. */
static bool pass_if_approved(struct exec *exec)
{
	struct request *request = &exec->ticket.request;
	scoped_subject struct subject subject = { 0 };
	struct error err;

	subject_read(&subject, KIND_EXEC, NULL, request->input);

	const struct ticket *job = jobs_find_by_shepherd(exec->execs->needs.jobs, exec->shepherd);
	const char *text = job && job->by == BY_HUMAN ? subject_shell_text(&job->subject) : NULL;
	const struct ticket *call = text && shell_call_covers(text, &subject.argv) ?
					    job :
					    hooks_find_approval(exec->execs->needs.hooks,
								&subject.argv);
	scoped_free char *reason = call ? xasprintf("as part of %s", call->request.id) : NULL;

	if (!call || inbox_permit(exec->execs->with->inbox, request, call->by, reason, &err) < 0)
		return false;
	on_allowed(exec);
	return true;
}

static const struct ticket_handlers handlers = { .allowed = on_allowed, .denied = on_denied };

bool execs_take(struct execs *execs, struct held_call call, json_object *input)
{
	struct request request = { .kind = KIND_EXEC, .input = input };

	if (is_hook(execs, input) || is_idle_shim(execs, &request))
		return false;
	if (was_just_denied(execs, call.pid, input)) {
		listener_answer(execs->needs.listener, call, EPERM);
		return true;
	}

	pid_t shepherd = find_shepherd(execs, add_parent(execs, call.pid, input), input);
	const struct ticket *job = jobs_find_by_shepherd(execs->needs.jobs, shepherd);
	str_replace(&request.trace_id, job ? job->request.trace_id : NULL);
	request.input = json_object_get(input);
	request.is_agents_own = !job && hooks_are_between_calls(execs->needs.hooks);
	request.tool_name = xstrndup(path_base(json_get_string(input, "program", "unknown")),
				     NAME_MAX);
	str_replace(&request.program, json_get_string(input, "program", NULL));
	str_replace(&request.resolved, json_get_string(input, "resolved", NULL));

	bool would_ask = execs->is_restricted &&
			 inbox_foresee(execs->with->inbox, &request) == ACTION_ASK;
	if (would_ask)
		request.asked_by = sandbox_describe_caller(execs->with->sandbox, call.pid, false);

	struct exec *exec = xcalloc(1, sizeof(*exec));
	*exec = (struct exec){ execs, call, .ticket = { request, &handlers, .owner = exec },
			       .shepherd = shepherd };
	timer_init(&exec->look, execs->with->loop, look_at_asker, exec);
	timer_start(&exec->look, LISTENER_LOOK_MS);
	if (execs->is_restricted && json_get_bool(input, "unreadable"))
		inbox_deny(execs->with->inbox, &exec->ticket, BY_SANDBOX,
			   "its arguments cannot be read, so the policy cannot be kept");
	else if (!would_ask || !pass_if_approved(exec))
		inbox_submit(execs->with->inbox, &exec->ticket);
	return true;
}

struct execs *execs_open(const struct part_context *with, struct execs_needs needs)
{
	return NEW(struct execs, with, needs,
		   .is_restricted = rulebook_restricts(&with->inbox->rules, KIND_EXEC));
}

void execs_end(struct execs *execs)
{
	inbox_withdraw_all(execs->with->inbox, &handlers);
	while (execs->watched)
		on_reaped(execs->watched);
}

void execs_close(struct execs *execs)
{
	for (size_t i = 0; i < ARRAY_LEN(execs->denied); i++)
		subject_free(&execs->denied[i].subject);
	free(execs);
}
