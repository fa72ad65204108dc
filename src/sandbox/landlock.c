/*
 * The back end "landlock": no namespaces. Landlock decides which files a run can use, and what it
 * does not govern, the filter holds for the gate's deputy. Init is not confined, and so is out of
 * the run's reach as any other process of the user's is.
 */
#include "paddock/base/landlock.h"

#include <sys/prctl.h>

#include "arrange.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/proc.h"
#include "paddock/sandbox/namespaces.h"
#include "paddock/store/folder.h"

/* In init, and in the copies of it that become commands. */
static int rules[RULES_COUNT];

static int lay_out(struct interior *interior, const struct run *run, const struct state *state,
		   int dir, struct error *err)
{
	if (!landlock_abi())
		return error_set(
			err, "--isolation landlock needs Landlock, which this kernel lacks; add "
			     "landlock to its lsm= option");
	if (strpbrk(run->dir, ": \t\n\"'\\"))
		return error_set(err,
				 "--isolation landlock has a run find its programs in %s, which "
				 "PATH cannot name; set PADDOCK_HOME to a plainer path",
				 run->dir);
	if (interior_lay_out_mounts(interior, run, state, dir, err) < 0)
		return -1;

	scoped_free char *planned = interior->cwd;
	interior->cwd = run_path_as_seen(run, planned);
	interior->users_home = interior->home;
	interior->home = path_join(run->dir, FOLDER_HOME);
	return 0;
}

static int take_charge(const struct init_input *input, struct error *err)
{
	(void)input;
	if (prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 || prctl(PR_SET_DUMPABLE, 0) < 0 ||
	    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return error_errno(err, "cannot protect the run's init");
	return 0;
}

static int build(int keeper, struct message *seal, int handles[HANDLE_COUNT], struct error *err)
{
	handles[HANDLE_ROOT] = fs_open_folder(AT_FDCWD, "/");
	if (message_expect(keeper, MSG_SEAL, seal, err) < 0)
		return -1;
	for (size_t i = 0; i < RULES_COUNT; i++)
		rules[i] = message_take_fd(seal, i);
	return 0;
}

static int add_terminal(int terminal, struct error *err)
{
	for (size_t i = 0; i < RULES_COUNT; i++)
		if (landlock_allow_open(rules[i], terminal, ACCESS_DEVICE, err) < 0)
			return -1;
	return 0;
}

/* With no new privileges, an exec gives root none of its capabilities back. */
static int enter(bool is_steward, struct error *err)
{
	if (namespaces_drop_privileges(err) < 0 || landlock_apply(rules[RULES_OF_RUN], err) < 0)
		return -1;
	return is_steward ? landlock_apply(rules[RULES_OF_COMMANDS], err) : 0;
}

const struct backend landlock_backend = {
	.lay_out = lay_out,
	.arrange = arrange_in_folder,
	.take_charge = take_charge,
	.build = build,
	.add_terminal = add_terminal,
	.signal_all = proc_signal_descendants,
	.kill_all = proc_kill_descendants,
	.enter = enter,
};
