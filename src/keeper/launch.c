#include "launch.h"

#include <sched.h>
#include <unistd.h>

#include "paddock/agents/programs.h"
#include "paddock/agents/project.h"
#include "paddock/agents/provider.h"
#include "paddock/base/clock.h"
#include "paddock/base/fd.h"
#include "paddock/base/landlock.h"
#include "paddock/base/library.h"
#include "paddock/base/path.h"
#include "paddock/base/user.h"
#include "paddock/cgroup/scope.h"
#include "paddock/model/credential.h"
#include "paddock/store/folder.h"
#include "paddock/store/record.h"
#include "paddock/streams/relay.h"
#include "paddock/wire/socket.h"

/* What a launch has in hand. */
struct launch {
	struct keeper *keeper;
	int launcher;
	struct message *order;
	struct interior interior;
	struct awaited_chore scope;
	int filter;	      /* compiled; or -1 */
	json_object *altered; /* as agents/project.h has it */
	struct strv notices;  /* for when it has succeeded */
};

static void launch_free(struct launch *launch)
{
	chore_abandon(&launch->scope);
	fd_close(&launch->filter);
	interior_free(&launch->interior);
	json_object_put(launch->altered);
	strv_free(&launch->notices);
}

static void on_guards_work(void *context, enum guards_work work)
{
	struct keeper *keeper = context;

	if (work == GUARDS_IDLE)
		secrecy_refresh(keeper->secrecy);
	life_follow_guards(keeper->life, work);
}

static bool is_acting(void *keeper)
{
	return life_may_write(((struct keeper *)keeper)->life);
}

/* A rewind may have put back files that are to be covered. */
static void on_rewound(void *keeper)
{
	guards_look(((struct keeper *)keeper)->guards);
}

static void on_inspected(void *keeper, const struct inspection *found)
{
	secrecy_add(((struct keeper *)keeper)->secrecy, found);
}

static void on_sent(void *keeper, int64_t bytes)
{
	agent_session_has_sent(((struct keeper *)keeper)->agent, bytes);
}

static bool is_agents_own(void *keeper)
{
	return hooks_are_between_calls(((struct keeper *)keeper)->hooks) &&
	       !jobs_are_running(((struct keeper *)keeper)->jobs);
}

static void on_answered(void *keeper, json_object *report)
{
	conversation_take_status(((struct keeper *)keeper)->conversation, report);
}

static bool is_in_view(void *context)
{
	const struct keeper *keeper = context;

	return keeper->is_bound || conversation_is_in_view(keeper->conversation);
}

static bool alert(void *context, const char *text)
{
	const struct keeper *keeper = context;

	return control_alert(keeper->control, text) || keeper->is_bound;
}

static void on_stop_typed(void *keeper)
{
	life_follow_ctrl_z(((struct keeper *)keeper)->life);
}

static void on_sampled(void *context)
{
	struct keeper *keeper = context;

	disks_check_journal(keeper->disks);
	life_look(keeper->life);
	control_report_soon(keeper->control);
}

static int start_steward(void *keeper, const struct strv *argv, const int stdio[3],
			 struct error *err)
{
	return gate_start_steward(((struct keeper *)keeper)->gate, argv, stdio, err);
}

static int start_helper(void *context, const struct strv *words, const int stdio[3],
			struct error *err)
{
	const struct keeper *keeper = context;
	scoped_strv struct strv argv = { 0 };

	if (sandbox_name_paddock(&keeper->run.plan, &argv, err) < 0)
		return -1;
	strv_extend(&argv, words);
	return gate_start_steward(keeper->gate, &argv, stdio, err);
}

static int make_folder(struct launch *launch, struct error *err)
{
	struct keeper *keeper = launch->keeper;
	struct run *run = &keeper->run;

	run->started_ms = clock_wall_ms();
	run->keeper_pid = getpid();
	run->limits = limits_in_force(&run->plan.limits);
	provider_export(&run->plan);
	run_learn_secrets(run);
	run->landlock_abi = plan_promises(&run->plan)->files ? landlock_abi() : 0;
	if (state_create(&keeper->state, err) < 0)
		return -1;
	/* Wardens open the state too, and must find the same one from any folder. */
	if (getenv("PADDOCK_HOME"))
		setenv("PADDOCK_HOME", keeper->state.path, 1);
	str_copy(run->id, sizeof(run->id), run->plan.id ? run->plan.id : "");
	keeper->with.dir = folder_create(&keeper->state, run->started_ms, run->id, err);
	if (keeper->with.dir < 0)
		return -1;
	scope_ask(&launch->scope, run->id, keeper->sandbox.init);
	run->dir = state_run_path(&keeper->state, run->id);
	keeper->control = control_open(&keeper->with, err);
	return keeper->control ? 0 : -1;
}

static int prepare_workspace(struct launch *launch, struct error *err)
{
	struct keeper *keeper = launch->keeper;
	const struct plan *plan = &keeper->run.plan;
	scoped_free char *work_path = plan->origin ?
					      state_run_path(&keeper->state, plan->origin) :
					      folder_hidden_path(&keeper->state, keeper->run.id);

	keeper->guards = guards_open(&keeper->with, on_guards_work, keeper);
	keeper->secrecy = secrecy_open(&keeper->with, keeper->guards);
	keeper->claim = claim_open(&keeper->with);
	if (claim_make_workspace(keeper->claim, &launch->notices, err) < 0 ||
	    project_alter(plan, work_path, &launch->altered, err) < 0)
		return -1;
	return claim_start_scan(keeper->claim, launch->launcher, launch->altered, &launch->notices,
				err);
}

static int prepare_view(struct keeper *keeper, struct interior *interior, struct error *err)
{
	static const struct network_handlers handlers = { on_sent, is_agents_own, on_answered };
	scoped_strv struct strv headers = { 0 };
	const char *headers_variable = provider_list_headers(keeper->run.plan.profile, &headers);

	programs_list_servers(&keeper->run.plan, &keeper->run.agents_servers);
	keeper->network = network_open(&keeper->with, &handlers, keeper);
	keeper->agent = agent_session_open(&keeper->with);
	if (keeper->sandbox.backend->lay_out(interior, &keeper->run, &keeper->state,
					     keeper->with.dir, err) < 0 ||
	    network_prepare(keeper->network, &headers, interior, err) < 0)
		return -1;
	keeper->installer = installer_open(&keeper->with, &interior->layout);
	if (keeper->run.plan.browser &&
	    !(keeper->browser = browser_open(&keeper->with, keeper->network, interior, start_helper,
					     keeper, err)))
		return -1;
	keeper->points = points_open(&keeper->with, interior->home);
	/* They stay outside as the keys do, or a host command could print them into the run. */
	if (headers_variable && keeper->run.plan.credentials)
		unsetenv(headers_variable);
	keeper->sandbox.cwd = xstrdup(interior->cwd);
	keeper->sandbox.home = interior->home ? xstrdup(interior->home) : user_home();
	return agent_session_prepare(keeper->agent, interior, err);
}

/* Init mounts the first part while we work out git's pins, and the workspace is scanned. */
static int send_layout(struct launch *launch, struct error *err)
{
	struct keeper *keeper = launch->keeper;
	const struct plan *plan = &keeper->run.plan;
	struct layout *layout = &launch->interior.layout;
	size_t sent = layout->count;

	layout->placeholders = claim_placeholders(keeper->claim);
	/* An overlay's layers must be whole before it is mounted. */
	if (plan->mode == MODE_REVIEW && !claim_await_scan(keeper->claim, err))
		return -1;
	sandbox_share(&keeper->sandbox, layout, 0);
	interior_add_pins(&launch->interior, plan);
	sandbox_share(&keeper->sandbox, layout, sent);
	return 0;
}

/* The last mounts depend on what the scan has found. */
static int seal_layout(struct launch *launch, struct error *err)
{
	static const struct checkpointer_handlers handlers = { is_acting, on_rewound,
							       on_inspected };
	struct keeper *keeper = launch->keeper;
	const struct plan *plan = &keeper->run.plan;
	struct layout *layout = &launch->interior.layout;
	size_t sent = layout->count;
	const struct first_scan *scan = claim_await_scan(keeper->claim, err);

	if (!scan)
		return -1;
	claim_add_pins(keeper->claim, layout);
	if (secrecy_begin(keeper->secrecy, &scan->found, launch->altered, layout, err) < 0)
		return -1;
	layout_finish(layout);
	sandbox_share(&keeper->sandbox, layout, sent);
	if (keeper->sandbox.backend->arrange &&
	    keeper->sandbox.backend->arrange(&launch->interior, &keeper->run, keeper->with.dir,
					     &keeper->sandbox.reach, err) < 0)
		return -1;
	sandbox_seal(&keeper->sandbox,
		     plan->pty ? window_from_json(launch->order->body) : (struct window){ 0 });
	interior_describe(&launch->interior, &keeper->run);
	keeper->run.status.checkpoints = plan_takes_checkpoints(plan);
	keeper->checkpointer = checkpointer_open(&keeper->with, &scan->unkept, &handlers, keeper);
	return 0;
}

static int make_cgroup(struct launch *launch, struct error *err)
{
	struct keeper *keeper = launch->keeper;
	int launcher = launch->launcher;
	const pid_t ours[] = { getpid(), keeper->sandbox.init, socket_peer_pid(launcher),
			       claim_scanner(keeper->claim) };
	scoped_free char *name = cgroup_name(keeper->run.id);

	scope_await(&launch->scope);
	if (cgroup_parents_open(&keeper->parents, ours, ARRAY_LEN(ours), err) < 0)
		return -1;
	keeper->with.cgroup = cgroup_create(&keeper->parents, name, &keeper->run.limits, err);
	if (!keeper->with.cgroup)
		return -1;
	cgroup_follow(keeper->with.cgroup, keeper->sandbox.init);
	cgroup_parents_folders(&keeper->parents, &keeper->run.cgroup_folders);
	keeper->run.limits_by = cgroup_limits_by(keeper->with.cgroup);

	scoped_free char *gaps = meter_describe_gaps(&keeper->with);
	if (gaps)
		message_post(launcher, message_notice(gaps));
	keeper->disks = disks_open(&keeper->with);
	keeper->meter = meter_open(&keeper->with, on_sampled, keeper, err);
	return keeper->meter ? 0 : -1;
}

/* What needs neither the mounts nor the scan, done while those are under way. */
static int prepare_meanwhile(struct launch *launch, struct error *err)
{
	struct keeper *keeper = launch->keeper;

	/* Or each checkpoint's chore would load it anew. */
	if (plan_takes_checkpoints(&keeper->run.plan))
		library_load("libsqlite3");
	if (gate_compile_filter(&keeper->run.plan, &launch->interior.layout, &launch->filter, err) <
		    0 ||
	    journal_create(&keeper->journal, keeper->with.dir, keeper->run.id, err) < 0)
		return -1;
	return make_cgroup(launch, err);
}

static int publish_ports(struct keeper *keeper, int launcher, struct error *err)
{
	const struct strv *asked = &keeper->run.plan.publish;

	for (size_t i = 0; i < asked->count; i++) {
		struct publication made;

		if (network_publish(keeper->network, asked->items[i], &made, err) < 0)
			return -1;

		scoped_free char *text = xasprintf("port %d is published on 127.0.0.1:%d",
						   made.port, made.host_port);
		if (str_after(asked->items[i], "0:") ||
		    (!strchr(asked->items[i], ':') && made.host_port != made.port))
			message_post(launcher, message_notice(text));
	}
	return 0;
}

static int make_records(struct keeper *keeper, int launcher, struct error *err)
{
	keeper->journal.redactor = &keeper->run.redactor;
	keeper->journal.output_bytes = &keeper->run.status.output_bytes;
	keeper->journal.started_ms = &keeper->with.started_ms;
	if (inbox_open(&keeper->inbox, err) < 0 ||
	    journal_append(&keeper->journal, event_run_start(&keeper->run), err) < 0 ||
	    publish_ports(keeper, launcher, err) < 0)
		return -1;
	return record_save(&keeper->run, keeper->with.dir, err);
}

/* With no mounts to show it its folder, the command needs that under its real name from the start.
 */
static int publish_early(struct keeper *keeper, struct error *err)
{
	keeper->sandbox.handles[HANDLE_GATE] = socket_listen(keeper->with.dir, FOLDER_GATE, err);
	if (keeper->sandbox.handles[HANDLE_GATE] < 0)
		return -1;
	return folder_publish(&keeper->state, keeper->run.id, err);
}

static void on_set_up(void *keeper)
{
	gate_release_command(((struct keeper *)keeper)->gate);
}

static void open_checks(struct launch *launch)
{
	struct keeper *keeper = launch->keeper;
	const struct part_context *with = &keeper->with;

	keeper->surveyor = surveyor_open(with);
	keeper->checker = checker_open(with, (struct checker_needs){ keeper->surveyor, keeper->jobs,
								     keeper->conversation });
	keeper->alterations = (struct alterations){ with, keeper->checkpointer, keeper->surveyor,
						    keeper->checker, keeper->conversation };
	keeper->setup = setup_open(with, claim_work_dir(keeper->claim),
				   (struct setup_needs){ keeper->jobs, keeper->streams,
							 keeper->conversation, keeper->installer,
							 on_set_up, keeper },
				   &launch->notices);
}

static int open_services(struct launch *launch, struct error *err)
{
	static const struct notices_handlers handlers = { is_in_view, alert };
	struct keeper *keeper = launch->keeper;
	const struct part_context *with = &keeper->with;
	json_object *order = launch->order->body;

	keeper->withheld = withheld_open(with);
	keeper->sharing = sharing_open(with,
				       (struct sharing_needs){ keeper->guards, keeper->secrecy,
							       claim_placeholders(keeper->claim) },
				       &launch->interior.layout);
	keeper->streams = streams_open(with, on_stop_typed, keeper, err);
	if (!keeper->streams)
		return -1;
	keeper->collector = collector_open(with, streams_artifacts(keeper->streams),
					   claim_since_ms(keeper->claim));
	keeper->host = host_requests_open(with, &keeper->parents, keeper->checkpointer);
	keeper->hooks = hooks_open(with, keeper->agent, keeper->checkpointer, keeper->guards);
	keeper->conversation = conversation_open(with, (struct conversation_needs){
							       keeper->agent, keeper->hooks,
							       keeper->streams, keeper->network });
	keeper->is_bound = json_get_bool(order, "bound");
	keeper->notices = notices_open(with, json_get_string(order, "terminal", NULL), &handlers,
				       keeper);
	keeper->jobs = jobs_open(
		with, (struct jobs_needs){ keeper->checkpointer, keeper->secrecy, keeper->network,
					   keeper->host, keeper->streams, start_steward, keeper });
	open_checks(launch);
	return 0;
}

/*
 * A run takes over its origin's work and home only once its launch cannot fail. With no mounts they
 * have their paths only from then on, so its command waits.
 */
static bool awaits_its_work(const struct plan *plan)
{
	return plan->origin && plan_promises(plan)->files && !plan_promises(plan)->mounts;
}

/* The caller owns it. */
static char *find_first_folder(const struct launch *launch)
{
	const struct keeper *keeper = launch->keeper;
	const char *below = path_below(launch->interior.cwd, keeper->run.dir);

	if (!awaits_its_work(&keeper->run.plan) || !below)
		return xstrdup(launch->interior.cwd);

	scoped_free char *origin = state_run_path(&keeper->state, keeper->run.plan.origin);
	return path_join(origin, below);
}

/* A sandbox that stays runs a steward, and no command. */
static int start_command(struct launch *launch, struct error *err)
{
	struct keeper *keeper = launch->keeper;
	const struct plan *plan = &keeper->run.plan;
	int result = 0;
	scoped_strv struct strv steward = { 0 };
	scoped_free char *cwd = find_first_folder(launch);
	int stdio[3] = { -1, -1, -1 };
	struct sandbox_command command = {
		.argv = plan->key ? &steward : agent_session_command(keeper->agent),
		.environment = &launch->interior.environment,
		.cwd = cwd,
		.workspace = plan->mode == MODE_LIVE && !plan_takes_checkpoints(plan) ?
				     plan->workspace :
				     NULL,
		.file_limit = plan->mode == MODE_VIRTUAL ? 0 : plan->limits.disk,
		.stdio = plan->pty ? NULL : stdio,
		.filter = launch->filter,
		.is_steward = plan->key != NULL,
		.cgroup = cgroup_entry(keeper->with.cgroup),
		/* The kernel counts by user, so only in a namespace of its own are they the run's.
		 */
		.process_limit = !(keeper->sandbox.backend->namespaces & CLONE_NEWUSER) ||
						 cgroup_does(keeper->with.cgroup, DUTY_PIDS) ?
					 0 :
					 keeper->run.limits.pids,
	};

	if (plan->key)
		result = jobs_prepare_steward(keeper->jobs, &steward, stdio, err);
	else if (!plan->pty)
		result = streams_use_pipes(keeper->streams, launch->order, stdio, err);
	if (result == 0)
		result = sandbox_spawn(&keeper->sandbox, &command, err);
	for (size_t i = 0; i < ARRAY_LEN(stdio); i++)
		fd_close(&stdio[i]);
	keeper->with.started_ms = clock_awake_ms();
	return result;
}

static int await_command(struct launch *launch, struct error *err)
{
	struct keeper *keeper = launch->keeper;
	struct sandbox *sandbox = &keeper->sandbox;
	struct gate_needs needs = { keeper->checkpointer, keeper->secrecy, keeper->sharing,
				    keeper->network,	  keeper->host,	   keeper->agent,
				    keeper->hooks,	  keeper->jobs,	   keeper->installer };

	if (!keeper->run.plan.remove &&
	    (keeper->outcome_reserve = record_reserve(keeper->with.dir, err)) < 0)
		return -1;
	if (sandbox_await(sandbox, err) < 0 ||
	    (keeper->browser && browser_listen(keeper->browser, err) < 0))
		return -1;
	if (network_intercept(keeper->network, sandbox->net_sockets, err) < 0)
		return -1;
	keeper->gate = gate_open(&keeper->with, needs, sandbox, &launch->interior);
	if (gate_await_exec(keeper->gate, sandbox,
			    (keeper->setup || awaits_its_work(&keeper->run.plan)) &&
				    !keeper->run.plan.key,
			    err) < 0)
		return -1;
	if (keeper->run.plan.pty)
		streams_use_terminal(keeper->streams, fd_take(&sandbox->terminal), launch->order);
	if (!keeper->setup)
		gate_release_soon(keeper->gate);
	guards_watch(keeper->guards, &launch->interior.layout);
	return 0;
}

int launch_run(struct keeper *keeper, int launcher, struct message *order, struct error *err)
{
	SCOPED(launch_free)
	struct launch launch = { keeper, launcher, .order = order, .filter = -1 };
	bool has_mounts = plan_promises(&keeper->run.plan)->mounts;

	/* Init goes first: it makes its namespaces and mounts while we see to the rest. */
	if (sandbox_begin(&keeper->sandbox, &keeper->run.plan, err) < 0 ||
	    make_folder(&launch, err) < 0 || prepare_workspace(&launch, err) < 0 ||
	    prepare_view(keeper, &launch.interior, err) < 0 || send_layout(&launch, err) < 0 ||
	    prepare_meanwhile(&launch, err) < 0 || seal_layout(&launch, err) < 0 ||
	    make_records(keeper, launcher, err) < 0 ||
	    (!has_mounts && publish_early(keeper, err) < 0) || open_services(&launch, err) < 0 ||
	    start_command(&launch, err) < 0 || await_command(&launch, err) < 0)
		return -1;
	if (has_mounts && keeper->run.landlock_abi == 0)
		message_post(launcher, message_notice("this kernel has no Landlock, so mounts "
						      "alone guard the files"));
	strv_extend(&launch.notices, &launch.interior.layout.notices);
	strv_each(notice, &launch.notices)
		message_post(launcher, message_notice(notice));
	if (chdir("/") < 0)
		return error_errno(err, "cannot leave the current folder");
	return has_mounts ? folder_publish(&keeper->state, keeper->run.id, err) : 0;
}
