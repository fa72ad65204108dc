#include "paddock/agents/hooks.h"

#include <signal.h>
#include <sys/pidfd.h>

#include "paddock/agents/payload.h"
#include "paddock/agents/shellcall.h"
#include "paddock/agents/targets.h"
#include "paddock/base/caller.h"
#include "paddock/base/clock.h"
#include "paddock/base/list.h"
#include "paddock/base/proc.h"
#include "paddock/policy/effects.h"
#include "paddock/profiles/builtin.h"
#include "paddock/sandbox/sandbox.h"

#define WORD_MAX_BYTES 200
#define INPUT_MAX_BYTES (128 * KIB)
#define CALLS_MAX 64 /* besides those whose processes run */
#define FIRST_LOOK_MS 10

/* A call that was allowed, and is under way. */
struct tool_call {
	struct hooks *hooks;
	struct ticket ticket;
	char *call_id, *summary;
	const char *text; /* of a shell's; borrowed from the ticket */
	int64_t started_ms;
	struct tool_call *next;

	/* Of one that is listed as running. */
	struct strv known; /* the pids that were there before it */
	struct timer look;
	pid_t pid;
	struct watch process;
	int signal; /* that a person has ordered */
};

struct hooks {
	const struct part_context *with;
	struct agent_session *agent;
	struct checkpointer *checkpointer;
	struct guards *guards;
	struct tool_call *calls; /* oldest first */
	struct hooked *held;
	bool owes_turn_end;		       /* nothing has been done for the end of the turn */
	const struct hooks_listener *listener; /* or NULL */
	void *listening;
};

static enum end_reason end_reason_of(const struct tool_call *call)
{
	if (!call->signal || !call->pid)
		return END_EXIT;
	return call->signal == SIGKILL ? END_KILLED : END_STOPPED;
}

static void close_call(void *context)
{
	struct tool_call *call = context;
	struct hooks *hooks = call->hooks;

	list_remove(&hooks->calls, call);
	if (call->ticket.is_listed) {
		call->ticket.request.usage.at_ms = clock_awake_ms() - call->started_ms;
		journal_note(hooks->with->journal,
			     event_tool_end(&call->ticket.request, end_reason_of(call)));
		inbox_remove(hooks->with->inbox, &call->ticket);
	}
	timer_stop(&call->look);
	watch_close(&call->process);
	ticket_free(&call->ticket);
	strv_free(&call->known);
	free(call->call_id);
	free(call->summary);
	free(call);
}

/* Its output is all that the agent's model will see. */
static void end_process(const struct tool_call *call)
{
	caller_tell(call->process.fd, "a person has ended this command", true);
	shell_call_signal(call->pid, call->signal);
}

/* The agent starts it, in its own time, and so it has to be looked for. */
static void look(void *context)
{
	struct tool_call *call = context;
	pid_t pid = shell_call_find(call->text, call->hooks->with->sandbox->init, &call->known);
	int process = pid ? pidfd_open(pid, 0) : -1;

	if (process < 0) {
		timer_start(&call->look, CLAMP((clock_awake_ms() - call->started_ms) / 4,
					       FIRST_LOOK_MS, SECOND_MS));
		return;
	}
	timer_stop(&call->look);
	call->pid = pid;
	watch_input(&call->process, call->hooks->with->loop, process, close_call, call);
	list_each(other, call->hooks->calls) {
		strv_printf(&other->known, "%d", pid);
		shell_call_list(pid, &other->known);
	}
	if (call->signal)
		end_process(call);
}

static void on_stop(void *context, bool force)
{
	struct tool_call *call = context;

	call->signal = force ? SIGKILL : SIGTERM;
	if (call->pid)
		end_process(call);
	else
		look(call);
}

/* Takes over an allowed ticket. */
static void open_call(struct hooks *hooks, struct ticket *ticket, const char *call_id)
{
	static const struct ticket_handlers handlers = { .stop = on_stop };
	struct tool_call *call = xcalloc(1, sizeof(*call)), *oldest = NULL;
	size_t count = 0;

	*call = (struct tool_call){ hooks,
				    *ticket,
				    xstrdup(call_id),
				    request_summary(&ticket->request),
				    subject_shell_text(&ticket->subject),
				    .started_ms = clock_awake_ms() };
	*ticket = (struct ticket){ 0 };
	call->ticket.handlers = &handlers;
	call->ticket.owner = call;
	list_each(other, hooks->calls) {
		oldest = oldest || other->pid ? oldest : other;
		count += !other->pid;
	}
	list_append(&hooks->calls, call);
	if (count == CALLS_MAX)
		close_call(oldest);
	if (!call->text || plan_is_sandboxed(&hooks->with->run->plan))
		return;
	shell_call_list(hooks->with->sandbox->init, &call->known);
	timer_init(&call->look, hooks->with->loop, look, call);
	timer_start(&call->look, FIRST_LOOK_MS);
	inbox_list_running(hooks->with->inbox, &call->ticket);
}

/* Some agents give their calls no ids. */
static bool is_meant(const struct tool_call *call, json_object *result)
{
	if (*call->call_id)
		return str_eq(call->call_id, json_get_string(result, "callId", ""));
	return str_eq(call->ticket.request.tool_name, json_get_string(result, "toolName", "")) &&
	       (!call->text || str_after(call->text, json_get_string(result, "commandStart", "")));
}

/* All, if there is no `result`. One whose command is in the background stays until that ends. */
static void finish_calls(struct hooks *hooks, json_object *result)
{
	list_each_safe(call, hooks->calls) {
		if (!call->summary || (result && !is_meant(call, result)))
			continue;
		if (call->ticket.is_listed && !call->pid)
			look(call);
		if (call->pid)
			free(TAKE(call->summary));
		else
			close_call(call);
		if (result)
			return;
	}
}

static void show_activity(struct hooks *hooks)
{
	const char *latest = "thinking";

	list_each(call, hooks->calls)
		latest = call->summary ? call->summary : latest;
	part_show_activity(hooks->with, latest);
}

const struct ticket *hooks_find_approval(const struct hooks *hooks, const struct strv *argv)
{
	list_each(call, hooks->calls)
		if (call->text && call->ticket.by == BY_HUMAN &&
		    shell_call_covers(call->text, argv))
			return &call->ticket;
	return NULL;
}

static bool may_write(const void *part)
{
	const struct hooks *hooks = part;

	list_each(call, hooks->calls)
		if (call->summary && tool_may_write(call->ticket.request.tool_name))
			return true;
	return false;
}

static void measure(void *part)
{
	const struct hooks *hooks = part;

	list_each(call, hooks->calls) {
		struct usage *usage = &call->ticket.request.usage;
		struct usage now = { clock_awake_ms() - call->started_ms,
				     .memory_peak = usage->memory_peak };

		if (!call->pid)
			continue;
		shell_call_measure(call->pid, &now);
		usage_set_rate(&now, usage);
		now.memory_peak = MAX(now.memory_peak, now.memory);
		*usage = now;
	}
}

/* A call that has no answer yet. Any call of the inbox that may decide it frees it. */
struct hooked {
	struct hooks *hooks;
	struct peer hook;
	struct ticket ticket;
	char *call_id;
	char *backups;		/* below the home: where the agent must copy nothing; or NULL */
	bool awaits_checkpoint; /* it has been allowed, or only reports */
	bool is_held;
	struct hooked *next; /* of those that are */
};

/* Takes over `answer`. */
static void close_hooked(struct hooked *hooked, json_object *answer)
{
	if (hooked->is_held)
		list_remove(&hooked->hooks->held, hooked);
	peer_send_last(&hooked->hook, answer);
	ticket_free(&hooked->ticket);
	free(hooked->call_id);
	free(hooked->backups);
	free(hooked);
}

static void on_denied(void *context, const char *reason)
{
	struct hooked *hooked = context;
	json_object *answer = message_new(MSG_ERROR);

	json_set_string(answer, "text", reason);
	json_set_int(answer, "status", STATUS_DENIED);
	show_activity(hooked->hooks);
	close_hooked(hooked, answer);
}

static bool may_be_backed_up(const struct hooked *hooked)
{
	const struct hooks *hooks = hooked->hooks;

	return hooked->backups &&
	       !guards_has_fixed(hooks->guards, hooks->with->sandbox->home, hooked->backups);
}

static void on_backups_fixed(void *context, const struct error *failure)
{
	struct hooked *hooked = context;

	if (failure || may_be_backed_up(hooked)) {
		on_denied(hooked, "the agent cannot be kept from copying its login; try again");
		return;
	}
	open_call(hooked->hooks, &hooked->ticket, hooked->call_id);
	close_hooked(hooked, message_new(MSG_OK));
}

static void on_checkpointed(void *context, const char *refusal)
{
	struct hooked *hooked = context;

	if (refusal)
		on_denied(hooked, refusal);
	else if (may_be_backed_up(hooked))
		guards_fix(hooked->hooks->guards, hooked->hooks->with->sandbox->home,
			   hooked->backups, on_backups_fixed, hooked);
	else
		on_backups_fixed(hooked, NULL);
}

static void await_checkpoint(struct hooked *hooked)
{
	struct checkpointer *checkpointer = hooked->hooks->checkpointer;

	if (tool_may_write(hooked->ticket.request.tool_name))
		checkpointer_before(checkpointer, &hooked->ticket.request, on_checkpointed, hooked);
	else
		checkpointer_update(checkpointer, on_checkpointed, hooked);
}

static void on_allowed(void *context)
{
	struct hooked *hooked = context;
	struct hooks *hooks = hooked->hooks;

	hooked->awaits_checkpoint = true;
	hooked->is_held = hooks->listener && hooks->listener->holds(hooks->listening);
	if (hooked->is_held)
		list_append(&hooks->held, hooked);
	else
		await_checkpoint(hooked);
}

bool hooks_are_holding(const struct hooks *hooks)
{
	return hooks->held != NULL;
}

void hooks_release(struct hooks *hooks)
{
	for (struct hooked *hooked; (hooked = hooks->held);) {
		hooks->held = TAKE(hooked->next);
		hooked->is_held = false;
		await_checkpoint(hooked);
	}
}

static void withdraw(void *context)
{
	struct hooked *hooked = context;

	peer_close(&hooked->hook);
	if (!hooked->awaits_checkpoint) {
		inbox_withdraw(hooked->hooks->with->inbox, &hooked->ticket);
		return;
	}
	checkpointer_forget(hooked->hooks->checkpointer, hooked);
	if (hooked->backups)
		guards_forget(hooked->hooks->guards, hooked);
	close_hooked(hooked, NULL);
}

static void on_more(void *context, struct message *message)
{
	(void)message;
	withdraw(context);
}

static int read_request(struct request *request, const struct run *run, json_object *body,
			struct error *err)
{
	json_object *input = json_get(body, "input", json_type_object), *target;
	json_object *targets = json_get(body, "paths", json_type_array);
	const char *problem = json_get_string(body, "problem", NULL);
	scoped_strv struct strv paths = { 0 };
	size_t size;

	json_exact(body, &size);
	request->kind = KIND_TOOL;
	request->is_unwalled = !plan_is_sandboxed(&run->plan);
	request->tool_name = xstrndup(json_get_string(body, "toolName", "unknown"), WORD_MAX_BYTES);
	request->input = input && size <= INPUT_MAX_BYTES ? json_object_get(input) :
							    json_object_new_object();
	if (request->input != input || problem)
		return error_set(err, "%s", problem ? problem : "the call cannot be read");
	json_each(target, targets) {
		strv_adopt(&paths, run_path_as_planned(run, json_get_string(target, "path", "")));
		json_set_string(target, "path", paths.items[target_at]);
	}
	if (paths.count > 0)
		json_set_strv(input, INPUT_PATHS, &paths);
	return targets_judge(run, targets, &request->flags, err);
}

/* For the caller to own; or NULL. */
static char *find_backups(const struct run *run, const char *session)
{
	const struct hook_format *format =
		hook_format_find(json_get_string(run->plan.profile, "dialect", ""), IGNORED);

	return format && format->backups && plan_promises(&run->plan)->mounts &&
			       plan_takes_name(session) ?
		       str_substitute(str_after(format->backups, "~/"), "SESSION", session) :
		       NULL;
}

static const struct ticket_handlers decided = { .allowed = on_allowed, .denied = on_denied };

/* A call that was made without knowing of a rewind would work on files that are no longer so. */
static void take_call(struct hooked *hooked, json_object *body)
{
	struct hooks *hooks = hooked->hooks;
	struct request *request = &hooked->ticket.request;
	struct error err;

	hooked->ticket = (struct ticket){ .handlers = &decided, .owner = hooked };
	hooked->call_id = xstrndup(json_get_string(body, "callId", ""), WORD_MAX_BYTES);
	hooked->backups = find_backups(hooks->with->run, json_get_string(body, "backupsOf", ""));

	bool is_sound = read_request(request, hooks->with->run, body, &err) == 0;
	scoped_free char *summary = request_summary(request);
	scoped_free char *news = is_sound && tool_may_write(request->tool_name) ?
					 checkpointer_take_note(hooks->checkpointer) :
					 NULL;

	part_show_activity(hooks->with, summary);
	if (is_sound && !news)
		inbox_submit(hooks->with->inbox, &hooked->ticket);
	else
		inbox_deny(hooks->with->inbox, &hooked->ticket, BY_SANDBOX, news ? news : err.text);
}

static void on_reported(void *hooked, const char *refusal)
{
	(void)refusal;
	close_hooked(hooked, message_new(MSG_OK));
}

/* At these moments an agent passes on to its model what its hook prints. */
static void on_reported_and_heeded(void *context, const char *refusal)
{
	struct hooked *hooked = context;
	scoped_free char *news = part_take_notes(hooked->hooks->with);
	json_object *answer = message_new(MSG_OK);

	(void)refusal;
	json_set_string(answer, "news", news);
	close_hooked(hooked, answer);
}

static void pass_mentions(const struct hooks *hooks, json_object *mentions)
{
	json_object_iter each;

	if (mentions)
		json_object_object_foreachC(mentions, each)
			part_mention((void *)hooks->with, each.key,
				     json_object_get_boolean(each.val));
}

void hooks_take(struct hooks *hooks, int socket, json_object *body)
{
	static const struct peer_handlers heard = { on_more, withdraw };
	int moment = STR_INDEX(moment_names, json_get_string(body, "moment", NULL));
	struct hooked *hooked = xcalloc(1, sizeof(*hooked));

	hooked->hooks = hooks;
	peer_open(&hooked->hook, hooks->with->loop, socket, &heard, hooked);
	agent_session_reported(hooks->agent, moment == MOMENT_START, body);
	if (moment >= 0 && hooks->listener)
		hooks->listener->heard(hooks->listening, (enum moment)moment, body);
	if (moment != MOMENT_RESULT)
		hooks->owes_turn_end = moment == MOMENT_CALL || moment == MOMENT_PROMPT;
	if (moment == MOMENT_CALL) {
		take_call(hooked, body);
		return;
	}
	pass_mentions(hooks, json_get(body, "mentions", json_type_object));
	if (moment == MOMENT_RESULT)
		finish_calls(hooks, body);
	else if (moment != MOMENT_START)
		finish_calls(hooks, NULL);
	if (moment == MOMENT_START || moment == MOMENT_STOP)
		part_show_activity(hooks->with, ACTIVITY_IDLE);
	else
		show_activity(hooks);
	hooked->awaits_checkpoint = true;
	if (moment == MOMENT_STOP)
		checkpointer_after_turn(hooks->checkpointer, on_reported, hooked);
	else if (moment == MOMENT_START)
		checkpointer_update(hooks->checkpointer, on_reported, hooked);
	else
		checkpointer_update(hooks->checkpointer, on_reported_and_heeded, hooked);
}

void hooks_listen(struct hooks *hooks, const struct hooks_listener *listener, void *context)
{
	hooks->listener = listener;
	hooks->listening = context;
}

void hooks_end_turn(struct hooks *hooks)
{
	if (!hooks->owes_turn_end)
		return;
	hooks->owes_turn_end = false;
	finish_calls(hooks, NULL);
	part_show_activity(hooks->with, ACTIVITY_IDLE);
	checkpointer_after_turn(hooks->checkpointer, NULL, NULL);
}

bool hooks_are_between_calls(const struct hooks *hooks)
{
	enum hook_state hook = hooks->with->run->status.hook;

	return (hook == HOOK_AWAITED || hook == HOOK_REPORTED) && !hooks->calls;
}

json_object *hooks_question(const struct hooks *hooks)
{
	list_each(call, hooks->calls) {
		const struct request *request = &call->ticket.request;
		json_object *questions = json_get(request->input, "questions", json_type_array);

		if (json_count(questions) > 0 && builtin_tool_is_harmless(request->tool_name))
			return json_object_array_get_idx(questions, 0);
	}
	return NULL;
}

bool hooks_have_call(const struct hooks *hooks)
{
	return hooks->calls != NULL;
}

struct hooks *hooks_open(const struct part_context *with, struct agent_session *agent,
			 struct checkpointer *checkpointer, struct guards *guards)
{
	return NEW(struct hooks, with, agent, checkpointer, .guards = guards);
}

static void end(void *part)
{
	struct hooks *hooks = part;

	inbox_withdraw_all(hooks->with->inbox, &decided);
	list_each_safe(hooked, hooks->held)
		close_hooked(hooked, NULL);
	list_each_safe(call, hooks->calls)
		close_call(call);
}

const struct part_type hooks_part = {
	.measure = measure, .may_write = may_write, .end = end, .close = free
};
