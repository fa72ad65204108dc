/* keeper, screen, steward and waiter: the hidden commands by which Paddock starts its own
 * processes. */
#include "helpers.h"

#include "command.h"
#include "paddock/base/fs.h"
#include "paddock/base/landlock.h"
#include "paddock/base/spawn.h"
#include "paddock/base/user.h"
#include "paddock/client/local.h"
#include "paddock/client/waiter.h"
#include "paddock/keeper/keeper.h"
#include "paddock/screen/screen.h"
#include "paddock/steward/steward.h"
#include "paddock/streams/monitor.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#define KEEPER_COMMAND "keeper"

/* Where a keeper that was started by exec finds its launcher and its plan. */
enum { LAUNCHER_FD = 3, PLAN_FD };

int keeper_exec(const struct plan *plan, int socket, struct error *err)
{
	scoped_free char *program = own_program(err);
	scoped_strv struct strv argv = { 0 };

	if (!program)
		return -1;
	strv_push(&argv, program);
	strv_push(&argv, KEEPER_COMMAND);

	scoped_fd int packed = message_pack(plan_to_json(plan), err);
	if (packed < 0)
		return -1;

	/* As a grandchild, it leaves no zombie with a launcher that lives on. */
	pid_t child =
		spawn(&(struct spawn){ .given = FDS(FD_NULL, FD_NULL, FD_NULL, socket, packed),
				       .has_own_session = true,
				       .is_orphan = true },
		      err);
	if (child == 0)
		spawn_exec(argv.items[0], argv.items, environ);
	return child < 0 ? -1 : 0;
}

int keeper_fork(const struct plan *plan, int socket, struct error *err)
{
	pid_t child = spawn(&(struct spawn){ .given = NO_STDIO,
					     .kept = FDS(socket),
					     .keeps_signals = true,
					     .outlives_parent = true,
					     .has_own_session = true },
			    err);
	if (child == 0) {
		struct plan own = *plan;

		_exit(keeper_main(&own, socket));
	}
	return child < 0 ? -1 : 0;
}

static int run_keeper(struct call *call, struct error *err)
{
	scoped_json json_object *object = message_unpack(PLAN_FD, err);
	scoped_plan struct plan plan = { 0 };

	if (!object || plan_from_json(&plan, object, err) < 0)
		return call_refuse(call, err,
				   "\"keeper\" is Paddock's own; start one with \"paddock run\"");
	fcntl(LAUNCHER_FD, F_SETFD, FD_CLOEXEC);
	return keeper_main(&plan, LAUNCHER_FD);
}

const struct command command_keeper = {
	.name = KEEPER_COMMAND,
	.command_at = 1,
	.is_stateless = true,
	.run = run_keeper,
};

static int run_screen(struct call *call, struct error *err)
{
	if (!fs_exists(SCREEN_FOLDER_FD, "output.log"))
		return call_refuse(call, err,
				   "\"screen\" is Paddock's own; \"paddock attach\" shows a run's");
	prctl(PR_SET_NAME, "paddock-screen");
	if (screen_confine(SCREEN_FOLDER_FD, err) < 0)
		return -1;
	screen_follow(SCREEN_SOCKET_FD, SCREEN_FOLDER_FD);
	_exit(0);
}

const struct command command_screen = {
	.name = SCREEN_COMMAND,
	.command_at = 1,
	.is_stateless = true,
	.run = run_screen,
};

static int run_steward(struct call *call, struct error *err)
{
	socklen_t size = sizeof(int);
	int type = 0;

	if (getsockopt(STDIN_FILENO, SOL_SOCKET, SO_TYPE, &type, &size) < 0 ||
	    type != SOCK_SEQPACKET)
		return call_refuse(call, err,
				   "\"" STEWARD_COMMAND
				   "\" is Paddock's own; give it work with \"paddock exec\"");
	if (landlock_close_folder(INSIDE_AGENTS_OWN, err) < 0)
		return -1;

	int keeper = fd_dup(STDIN_FILENO);
	fd_detach_stdio();
	steward_main(keeper);
}

const struct command command_steward = {
	.name = STEWARD_COMMAND,
	.command_at = 1,
	.is_stateless = true,
	.run = run_steward,
};

static int run_waiter(struct call *call, struct error *err)
{
	prctl(PR_SET_NAME, "paddock-waiter");
	fcntl(WAITER_FOLDER_FD, F_SETFD, FD_CLOEXEC);
	call->client.start_keeper = keeper_exec;
	return local_wait_in_queue(&call->client, WAITER_FOLDER_FD, WAITER_ORDERS_FD, err);
}

const struct command command_waiter = {
	.name = WAITER_COMMAND,
	.command_at = 1,
	.run = run_waiter,
};
