#include "paddock/sandbox/sandbox.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "init.h"
#include "paddock/base/caller.h"
#include "paddock/base/fd.h"
#include "paddock/base/proc.h"
#include "paddock/base/user.h"
#include "paddock/model/credential.h"
#include "paddock/model/job.h"
#include "paddock/wire/socket.h"

#define FINDINGS_PATIENCE_MS 2000

#define DECLARE(name, word, ...) extern const struct backend word##_backend;
#define LIST(name, word, ...) [ISOLATION_##name] = &word##_backend,
BACKENDS(DECLARE)
static const struct backend *const backends[] = { BACKENDS(LIST) };

/* Whether the run's processes die with init. If not, they must then come to the keeper. */
static bool takes_all_along(const struct backend *backend)
{
	return backend->namespaces & CLONE_NEWPID;
}

/* Init is a copy of the keeper, and must not carry the keys into the sandbox. */
static void forget_keys(const struct plan *plan)
{
	json_object *written;

	json_each(written, plan->credentials) {
		char *key = getenv(credential_of(written).env);

		if (key)
			explicit_bzero(key, strlen(key));
	}
}

int sandbox_begin(struct sandbox *sandbox, const struct plan *plan, struct error *err)
{
	const struct backend *backend = sandbox->backend = backends[plan->isolation];
	scoped_fd int inits_end = -1;

	if (socket_pair(&sandbox->socket, &inits_end, err) < 0)
		return -1;

	struct init_input input = { backend, inits_end, plan->net, geteuid(), getegid() };
	if (!takes_all_along(backend))
		prctl(PR_SET_CHILD_SUBREAPER, 1);
	sandbox->init = spawn(&(struct spawn){ .name = "paddock-init",
					       .kept = FDS(inits_end),
					       .keeps_signals = true,
					       .outlives_parent = !takes_all_along(backend),
					       .namespaces = backend->namespaces },
			      err);
	if (sandbox->init == 0) {
		forget_keys(plan);
		init_main(&input);
	}
	if (sandbox->init > 0)
		return 0;
	return backend->explain ? backend->explain(err) : -1;
}

void sandbox_share(const struct sandbox *sandbox, const struct layout *layout, size_t first)
{
	/* With a mount left out the walls would not be whole, so init must not go on. */
	if (first < layout->count && sandbox->backend->share &&
	    sandbox->backend->share(sandbox->socket, layout, first, IGNORED) < 0)
		kill(sandbox->init, SIGKILL);
}

void sandbox_seal(const struct sandbox *sandbox, struct window window)
{
	json_object *seal = message_new(MSG_SEAL);

	json_set_int(seal, "columns", window.columns);
	json_set_int(seal, "rows", window.rows);
	message_send(sandbox->socket, seal, sandbox->reach.rules,
		     sandbox->reach.rules[0] < 0 ? 0 : RULES_COUNT, IGNORED);
}

static int pack_spec(const struct sandbox_command *command, struct error *err)
{
	json_object *spec = json_object_new_object();

	json_set_strv(spec, "argv", command->argv);
	json_set_bool(spec, "steward", command->is_steward);
	json_set_string(spec, "cwd", command->cwd);
	if (!command->environment)
		return message_pack(spec, err);
	json_set_strv(spec, "environment", command->environment);
	json_set_string(spec, "workspace", command->workspace);
	json_set_int(spec, "fileSize", command->file_limit);
	/* The kernel counts init among the user's processes. */
	json_set_int(spec, "processes", command->process_limit ? command->process_limit + 1 : 0);
	return message_pack(spec, err);
}

int sandbox_send_spawn(const struct sandbox *sandbox, const struct sandbox_command *command,
		       struct error *err)
{
	scoped_fd int spec = pack_spec(command, err);
	scoped_fd int ours = -1;
	scoped_fd int report = -1;

	if (spec < 0 || socket_pair(&ours, &report, err) < 0)
		return -1;

	int fds[WIRE_MAX_FDS] = {
		[SPAWN_SPEC] = spec,
		[SPAWN_FILTER] = command->filter < 0 ? spec : command->filter,
		[SPAWN_REPORT] = report,
	};
	size_t count = SPAWN_STDIO;
	for (size_t i = 0; command->stdio && i < 3; i++)
		fds[count++] = command->stdio[i] < 0 ? spec : command->stdio[i];
	for (size_t i = 0; i < command->cgroup.count; i++)
		fds[count++] = command->cgroup.fds[i];

	json_object *order = message_new(MSG_SPAWN);
	json_set_bool(order, "noInput", command->stdio && command->stdio[0] < 0);
	json_set_bool(order, "filter", command->filter >= 0);
	json_set_bool(order, "v2", command->cgroup.first_is_v2);
	if (message_send(sandbox->socket, order, fds, count, err) < 0 && err->code != EPIPE &&
	    err->code != ECONNRESET)
		return -1;
	return fd_take(&ours);
}

int sandbox_spawn(struct sandbox *sandbox, const struct sandbox_command *command, struct error *err)
{
	sandbox->report = sandbox_send_spawn(sandbox, command, err);
	return sandbox->report < 0 ? -1 : 0;
}

/* Where a descriptor of init's MSG_OK belongs. */
static int *slot_for(struct sandbox *sandbox, size_t index)
{
	if (index < HANDLE_COUNT)
		return &sandbox->handles[index];
	return index == READY_TERMINAL ? &sandbox->terminal :
					 &sandbox->net_sockets[index - READY_NET_SOCKETS];
}

int sandbox_await(struct sandbox *sandbox, struct error *err)
{
	scoped_message struct message message = { 0 };

	if (message_expect(sandbox->socket, MSG_OK, &message, err) < 0)
		return err->code == EPIPE ? error_set(err, "the sandbox was killed as it started") :
					    -1;

	int64_t present = json_get_int(message.body, "present", 0);
	for (size_t i = 0, next = 0; i < READY_COUNT; i++)
		if (present >> i & 1)
			*slot_for(sandbox, i) = message_take_fd(&message, next++);
	if (message_expect(sandbox->report, MSG_LISTENER, &message, err) < 0) {
		if (err->code == EPIPE &&
		    message_expect(sandbox->socket, MSG_EXITED, &message, err) == 0)
			error_set(err, "the command was killed before it could start");
		return -1;
	}
	sandbox->listener = message_take_fd(&message, 0);
	return 0;
}

int sandbox_await_exec(struct sandbox *sandbox, struct error *err)
{
	scoped_message struct message message = { 0 };
	scoped_fd int report = fd_take(&sandbox->report);

	if (message_receive(report, &message, err) == 0)
		return message_to_error(&message, err);
	return err->code == EPIPE ? 0 : -1;
}

int sandbox_name_paddock(const struct plan *plan, struct strv *argv, struct error *err)
{
	if (!plan_promises(plan)->mounts) {
		scoped_free char *program = own_program(err);

		if (!program)
			return -1;
		strv_push(argv, program);
	} else if (plan->rootfs) {
		strv_split(argv, INSIDE_LOADER " --library-path " INSIDE_LIB, " ");
		strv_split(argv, "--argv0 paddock " INSIDE_LIB "/paddock", " ");
	} else {
		strv_push(argv, INSIDE_BIN "/paddock");
	}
	return 0;
}

void sandbox_signal(const struct sandbox *sandbox, int number, bool all)
{
	json_object *order = message_new(MSG_SIGNAL);

	json_set_int(order, "number", number);
	json_set_bool(order, "all", all);
	message_post(sandbox->socket, order);
}

char *sandbox_describe_caller(const struct sandbox *sandbox, pid_t pid, bool with_itself)
{
	return caller_ancestry(pid, with_itself, sandbox->init, JOB_PARENT_NAME);
}

void sandbox_await_findings(const struct sandbox *sandbox, struct strv *paths)
{
	scoped_message struct message findings = { 0 };

	socket_set_patience(sandbox->socket, FINDINGS_PATIENCE_MS);
	if (message_expect(sandbox->socket, MSG_FINDINGS, &findings, IGNORED) == 0)
		json_get_strv(findings.body, "paths", paths);
}

void sandbox_kill(struct sandbox *sandbox)
{
	spawn_kill(&sandbox->init);
	if (sandbox->backend && !takes_all_along(sandbox->backend))
		proc_kill_descendants();
}

void sandbox_close(struct sandbox *sandbox)
{
	sandbox_kill(sandbox);
	free(TAKE(sandbox->cwd));
	free(TAKE(sandbox->home));
	fd_close(&sandbox->socket);
	fd_close(&sandbox->report);
	for (size_t i = 0; i < READY_COUNT; i++)
		fd_close(slot_for(sandbox, i));
	fd_close(&sandbox->listener);
	for (size_t i = 0; i < RULES_COUNT; i++)
		fd_close(&sandbox->reach.rules[i]);
	strv_free(&sandbox->reach.readable);
	strv_free(&sandbox->reach.writable);
	strv_free(&sandbox->reach.closed);
	strv_free(&sandbox->reach.agents_own);
}
