/* doctor: checks what this machine offers. */
#include "checkup.h"
#include "command.h"
#include "paddock/base/fs.h"
#include "paddock/base/library.h"
#include "paddock/base/path.h"
#include "paddock/base/user.h"
#include "paddock/cgroup/parents.h"
#include "paddock/cgroup/scope.h"
#include "paddock/client/feed.h"
#include "paddock/client/local.h"
#include "paddock/client/planning.h"
#include "paddock/sandbox/apparmor.h"
#include "print.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/utsname.h>
#include <unistd.h>

struct doctor {
	struct call *call;
	struct table table;
	bool any_broken;
	bool cpu_is_unlimited;
};

/* Takes over `detail`. */
static void report(void *context, const char *check, enum verdict verdict, char *detail)
{
	struct doctor *doctor = context;
	static const char *const words[] = { [FINE] = "ok", [WEAK] = "warn", [BROKEN] = "fail" };
	scoped_free char *owned = detail;

	doctor->any_broken |= verdict == BROKEN;
	if (!call_option(doctor->call, "json")) {
		table_add_texts(&doctor->table, words[verdict], check, owned);
		return;
	}

	json_object *finding = json_object_new_object();
	json_set_string(finding, "check", check);
	json_set_string(finding, "status", words[verdict]);
	json_set_string(finding, "detail", owned);
	print_json(finding);
}

static void check_kernel(struct doctor *doctor)
{
	struct utsname system = { 0 };
	char *rest;

	uname(&system);

	long major = strtol(system.release, &rest, 10);
	bool recent = major > 6 || (major == 6 && strtol(rest + 1, NULL, 10) >= 1);
	report(doctor, "kernel", recent ? FINE : WEAK,
	       xasprintf("Linux %s%s", system.release,
			 recent ? "" : "; Paddock supports 6.1 and later"));
}

static void hear_notice(void *context, const char *text)
{
	struct doctor *doctor = context;

	doctor->cpu_is_unlimited |= strstr(text, "--cpu") != NULL;
}

/* The only honest test of the walls is to build them. */
static int try_run(struct doctor *doctor, struct run *run, struct error *err)
{
	struct client *client = &doctor->call->client;
	scoped_plan struct plan plan = { .ignores_files = true };
	struct launch launch = { &plan, LAUNCH_DETACHED, .notice = hear_notice, .context = doctor };
	char id[RUN_ID_SIZE];

	strv_split(&plan.command, "paddock --version", " ");
	if (local_open(client, err) < 0 || plan_set(&plan, "name", "doctor", err) < 0 ||
	    plan_set(&plan, "mode", "scratch", err) < 0 || plan_set(&plan, "cpu", "1", err) < 0 ||
	    plan_take_users_walls(&plan, err) < 0 || plan_resolve(&plan, err) < 0)
		return -1;

	scoped_fd int socket = client->ops->launch(client, &launch, id, err);
	if (socket < 0 || client->ops->load(client, id, run, err) < 0 ||
	    await_end(client, run, NULL, err) < 0 || client->ops->remove(client, run, err) < 0)
		return -1;
	if (run->status.exit_code != 0)
		return error_set(err,
				 "paddock itself exits with %d inside a run; are its libraries "
				 "outside the system's folders?",
				 run->status.exit_code);
	return 0;
}

static void check_walls(struct doctor *doctor, const struct run *run)
{
	report(doctor, "sandbox", FINE,
	       xstrdup(plan_promises(&run->plan)->mounts ?
			       "a run starts, with its namespaces, mounts and filter" :
			       "a run starts with --isolation landlock, which your policy makes "
			       "the default"));
	if (run->landlock_abi > 0)
		report(doctor, "landlock", FINE, xasprintf("ABI %d", run->landlock_abi));
	else
		report(doctor, "landlock", WEAK,
		       xstrdup("absent, so mounts alone guard the files; add landlock to the "
			       "kernel's lsm= option"));
	if (run->limits_by == LIMITS_POLLING)
		report(doctor, "limits", WEAK,
		       xstrdup("polling: no cgroup can be had, so --memory is polled and --cpu is "
			       "not enforced; log in under systemd, or name a delegated v2 cgroup "
			       "in PADDOCK_CGROUP"));
	else if (doctor->cpu_is_unlimited)
		report(doctor, "limits", WEAK,
		       xasprintf("%s, but without the cpu controller, so --cpu is not enforced",
				 limits_by_names[run->limits_by]));
	else
		report(doctor, "limits", FINE, xstrdup(limits_by_names[run->limits_by]));
	report(doctor, "state", FINE, xstrdup(local_state_path(&doctor->call->client)));
}

/* As a run started here would get them. */
static void check_toolchains(struct doctor *doctor)
{
	scoped_strv struct strv brought = { 0 };
	scoped_strv struct strv dangling = { 0 };
	scoped_strv struct strv said = { 0 };

	local_list_toolchains(&brought, &dangling);
	for (size_t i = 0; i < brought.count; i++)
		report(doctor, "toolchain", FINE,
		       xasprintf("%s comes along, read-only", brought.items[i]));
	strv_each(path, &dangling)
		strv_push_unique(&said, path);
	for (size_t i = 0; i < said.count; i++)
		report(doctor, "dangling", WEAK, xstrdup(said.items[i]));
}

static int print_profile(struct error *err)
{
	scoped_free char *program = own_program(err);

	if (!program)
		return -1;

	scoped_free char *profile = apparmor_profile(program);
	fputs(profile, stdout);
	return 0;
}

static void check_logout(struct doctor *doctor)
{
	const char *user = user_getenv("USER");

	if (geteuid() == 0 || !user || !scope_is_needed())
		return;

	scoped_free char *mark = path_join("/var/lib/systemd/linger", user);
	bool lingers = fs_exists(AT_FDCWD, mark);
	report(doctor, "logout", lingers ? FINE : WEAK,
	       xstrdup(lingers ? "runs outlast your last logout" :
				 "runs are stopped at your last logout; \"loginctl enable-linger\" "
				 "keeps them"));
}

static void check_machine(struct doctor *doctor)
{
	scoped_run struct run run = { 0 };
	struct error err;

	check_kernel(doctor);
	if (library_check(&err) < 0)
		report(doctor, "libraries", BROKEN, xstrdup(err.text));
	if (try_run(doctor, &run, &err) == 0)
		check_walls(doctor, &run);
	else
		report(doctor, "sandbox", BROKEN, xstrdup(err.text));
	check_logout(doctor);
	check_toolchains(doctor);
	checkup_list_agents(report, doctor);
}

static int run_doctor(struct call *call, struct error *err)
{
	struct doctor doctor = { call, .table.shape = "lll" };
	int result = 0;

	if (call_option(call, "apparmor-profile"))
		return print_profile(err);
	if (call->operands.count == 0)
		check_machine(&doctor);
	else if ((result = local_open(&call->client, err)) == 0)
		result = checkup_try_agent(&call->client, call->operands.items[0], report, &doctor,
					   err);
	table_print(&doctor.table, false);
	if (result < 0)
		return -1;
	return doctor.any_broken ? STATUS_FAILED : 0;
}

const struct command command_doctor = {
	.name = "doctor",
	.operands = "[AGENT]",
	.summary = "check what this machine offers, and say how to mend it",
	.example = "paddock doctor claude",
	.details = "With an AGENT, it tries that client against a scripted model: does the gate "
		   "deny,\nand does the key stay outside?",
	.optional = 1,
	.options = OPTIONS({ "apparmor-profile", 0, NULL,
			     "print the profile that grants this program namespaces" },
			   OPTION_JSON),
	.is_stateless = true,
	.run = run_doctor,
};
