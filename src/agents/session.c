#include "paddock/agents/session.h"

#include "paddock/agents/fork.h"
#include "paddock/agents/login.h"
#include "paddock/agents/profile.h"
#include "paddock/base/clock.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/proc.h"
#include "paddock/base/tree.h"
#include "paddock/kinds/shell.h"
#include "paddock/model/event.h"
#include "paddock/profiles/builtin.h"
#include "paddock/profiles/words.h"
#include "paddock/sandbox/environment.h"
#include "paddock/sandbox/sandbox.h"
#include "paddock/store/folder.h"
#include "paddock/store/journal.h"
#include "paddock/store/transcript.h"
#include "setup.h"
#include <errno.h>

/* More than a handshake, and less than any agent's first prompt. */
#define PROMPT_LEAST_BYTES 4096
#define LAST_COPY_MS (5 * SECOND_MS)
#define OWN_FOLDER_BYTES (128 * MIB)
#define UNSEEN_NETWORK_PATIENCE_MS (30 * SECOND_MS)

/* As in "node --max-old-space-size=8192 /usr/bin/AGENT". */
#define NAMING_WORDS_MAX 4

struct agent_session {
	const struct part_context *with;
	struct run *run; /* that of the context */
	struct agent_setup setup;
	bool has_own_folder;
	bool has_started;
	struct stat output; /* the run's own, which an agent gives to none of its tools */
	char *session;
	struct transcript_copy transcript;
	char *main_transcript; /* the path of the last that was named; or NULL */
	bool was_in_turn;      /* at the last look */
	int64_t ended_ms;
	struct timer copying; /* the rest of the transcript, after the command's end */
};

/* Without walls, a home that no sandbox has had, and only if the agent must have one. */
static char *find_home(const struct agent_session *agent, const struct interior *interior,
		       struct strv *environment)
{
	const char *variable = json_get_string(agent->run->plan.profile, "homeEnv", NULL);
	scoped_free char *shared = state_home_path(agent->with->state, &agent->run->plan);
	scoped_free char *hidden = folder_hidden_path(agent->with->state, agent->run->id);

	/* Else a project's own variables could give it another. */
	if (interior->home && variable)
		strv_printf(environment, "%s=%s", variable, interior->home);
	if (interior->home_source || !variable)
		return interior->home_source ? xstrdup(interior->home_source) : NULL;
	strv_adopt(environment, shared ? xasprintf("%s=%s.unwalled", variable, shared) :
					 xasprintf("%s=%s/home", variable, agent->run->dir));
	return shared ? xasprintf("%s.unwalled", shared) : path_join(hidden, "home");
}

static int add_mounts(const struct agent_session *agent, struct interior *interior,
		      struct error *err)
{
	scoped_free char *hidden = folder_hidden_path(agent->with->state, agent->run->id);
	scoped_free char *files = path_join(hidden, FOLDER_AGENT);
	json_object *name;

	layout_add(&interior->layout, (struct mount_op){ MOUNT_PRIVATE, INSIDE_AGENT, files,
							 .reason = REASON_PADDOCK });
	json_each(name, json_get(agent->run->plan.profile, "perRun", json_type_array)) {
		scoped_free char *source = xasprintf("%s/.own-%zu", files, name_at);
		scoped_free char *inside = path_join(interior->home, json_object_get_string(name));

		if (fs_make_folders(source, err) < 0)
			return -1;
		layout_add(&interior->layout,
			   (struct mount_op){ MOUNT_PRIVATE, inside, source, .writable = true,
					      .reason = REASON_TEMPORARY });
	}
	layout_finish(&interior->layout);
	return 0;
}

static void add_own_folder(struct agent_session *agent, struct interior *interior,
			   const struct login *login)
{
	struct layout *layout = &interior->layout;
	json_object *files = agent->setup.home.own_files;
	json_object_iter each;

	agent->has_own_folder = login->folder || files;
	if (!agent->has_own_folder)
		return;
	layout->reason = REASON_AGENTS_OWN;
	layout_add(layout, (struct mount_op){ MOUNT_TMPFS, INSIDE_AGENTS_OWN,
					      .size = OWN_FOLDER_BYTES, .writable = true });
	if (files)
		json_object_object_foreachC(files, each)
			layout_add(layout, (struct mount_op){ MOUNT_TEXT, each.key,
							      json_object_get_string(each.val),
							      .writable = true });
	if (login->folder)
		layout_add(layout, (struct mount_op){ MOUNT_PRIVATE, INSIDE_LOGIN, login->folder,
						      .writable = true });
	if (login->variable)
		environment_put(&interior->environment, login->variable);

	/* Else a command could put its own folder in their way, and wait for the next refresh. */
	for (size_t i = 0; !agent->run->plan.is_login && i < login->links.count; i++) {
		const char *link = login->links.items[i];

		for (const char *end = link; *end; end += *end == '/') {
			end += strcspn(end, "/");

			scoped_free char *path = xasprintf("%s/%.*s", interior->home,
							   (int)(end - link), link);
			layout_add(layout, (struct mount_op){ MOUNT_HOLD, path, .writable = true });
		}
	}
}

/* A run that goes on from another takes no new key, which might be meant for another address. */
static void say_no_login(const struct plan *plan, struct strv *notices)
{
	scoped_strv struct strv keys = { 0 };

	json_get_strv(plan->profile, "keys", &keys);

	scoped_free char *or_key = keys.count ? xasprintf(", or set %s and start a new run",
							  keys.items[0]) :
						xstrdup("");
	strv_printf(notices, "%s %s; run \"paddock login %s\" once%s", plan->agent,
		    plan->origin || plan->fork.run ?
			    "has no login here, and its task began with no key" :
			    "has no key or login here",
		    plan->agent, or_key);
}

static int add_login(struct agent_session *agent, struct interior *interior, struct error *err)
{
	const struct plan *plan = &agent->run->plan;
	SCOPED(login_free) struct login login = { 0 };

	if (login_prepare(&login, plan, interior->home_source, interior->home, err) < 0)
		return -1;
	if (login.folder && agent->run->landlock_abi == 0)
		return error_set(
			err,
			"this kernel has no Landlock, which keeps a login from the agent's "
			"commands; enable it, or use an API key and \"paddock login --forget %s\"",
			plan->agent);
	add_own_folder(agent, interior, &login);
	if (login.folder && !login.is_stored && !plan->is_login && agent->setup.hooks.count > 0 &&
	    !json_get_bool(plan->profile, "hasOwnProvider"))
		say_no_login(plan, &interior->layout.notices);
	return 0;
}

static void keep_session(struct agent_session *agent, const char *session)
{
	if (!session || !plan_takes_name(session) || *session == '-' ||
	    (agent->session && str_eq(session, agent->session)))
		return;
	str_replace(&agent->session, session);
	fs_replace(agent->with->dir, FOLDER_SESSION, session, strlen(session), IGNORED);
}

/* With no mounts, nothing can keep it from copying its own files to where its commands read them.
 */
static bool copies_files_freely(const struct plan *plan)
{
	const struct builtin_agent *dialect =
		builtin_find(json_get_string(plan->profile, "dialect", ""));

	return !plan_promises(plan)->mounts && dialect && dialect->adapter->hook &&
	       dialect->adapter->hook->backups;
}

int agent_session_prepare(struct agent_session *agent, struct interior *interior, struct error *err)
{
	struct agent_setup *setup = &agent->setup;
	const struct plan *plan = &agent->run->plan;

	if (!plan->agent)
		return 0;

	scoped_free char *home = find_home(agent, interior, &setup->environment);
	scoped_fd int earlier = plan->origin ? folder_open(agent->with->state, plan->origin, err) :
					       -1;
	scoped_free char *session = earlier < 0 ? NULL : fs_read_line(earlier, FOLDER_SESSION);

	if (home && fs_make_folders(home, err) < 0)
		return -1;
	if (home && (setup->home.fd = fs_open_folder(AT_FDCWD, home)) < 0)
		return error_errno(err, "cannot open %s", home);
	if (plan->fork.transcript && !plan->origin &&
	    !(session = conversation_copy(agent->with->state, &plan->fork, setup->home.fd, err)))
		return -1;
	keep_session(agent, session);
	setup->home.dir = agent->with->dir;
	setup->home.notices = &interior->layout.notices;
	setup->home.has_own_folder = agent->run->landlock_abi > 0 && !plan->is_bare && !plan->key &&
				     !copies_files_freely(plan);
	if (agent_setup_prepare(setup, interior->cwd, &interior->environment, agent->session, err) <
	    0)
		return -1;
	secrets_mask_in(&setup->home.secrets, &agent->run->redactor);
	strv_each(variable, &setup->environment)
		environment_put(&interior->environment, variable);
	agent->run->status.hook = setup->hooks.count > 0 ? HOOK_AWAITED : HOOK_NONE;
	if (!interior->home) {
		/* What sandboxed runs have written, the login included, must not reach this one. */
		fd_close(&agent->setup.home.fd);
		return 0;
	}
	if (!plan->checks_for && add_login(agent, interior, err) < 0)
		return -1;
	return add_mounts(agent, interior, err);
}

static void mark_silent(struct agent_session *agent)
{
	agent->run->status.hook = HOOK_SILENT;
	journal_note(agent->with->journal,
		     event_hook_silent(agent->run->plan.agent ? HOOK_SILENT_TEXT :
								NO_PROFILE_TEXT));
	part_report(agent->with);
}

/* One that is only asked for its version, say, makes no calls. */
static bool starts_agent(const struct plan *plan, json_object *input)
{
	const char *program = json_get_string(input, "program", "");
	json_object *argv = json_get(input, "argv", json_type_array);
	const char *first = json_count(argv) == 2 ?
				    json_object_get_string(json_object_array_get_idx(argv, 1)) :
				    "";

	return profile_is_built_in(path_base(program)) && !str_eq(first, "--version") &&
	       !str_eq(first, "--help") &&
	       (!plan->workspace || !path_within(program, plan->workspace) ||
		strstr(program, "/node_modules/"));
}

static struct stat output_of(pid_t pid)
{
	scoped_free char *path = xasprintf("/proc/%d/fd/1", pid);
	struct stat info = { 0 };

	stat(path, &info);
	return info;
}

void agent_session_sees_exec(struct agent_session *agent, pid_t pid, json_object *input)
{
	if (!agent->output.st_ino && agent->run->plan.agent)
		agent->output = output_of(pid);

	if (agent->run->status.hook == HOOK_NONE &&
	    (!agent->run->plan.agent || agent->run->plan.is_bare) &&
	    starts_agent(&agent->run->plan, input))
		mark_silent(agent);
}

static bool is_launcher(const struct agent_session *agent, pid_t pid)
{
	scoped_free char *link = xasprintf("/proc/%d/exe", pid);
	scoped_free char *program = fs_read_link(AT_FDCWD, link);
	struct stat output = output_of(pid);

	return (output.st_ino && output.st_ino == agent->output.st_ino &&
		output.st_dev == agent->output.st_dev) ||
	       (program && shell_is_named(program));
}

static bool names_agent(json_object *profile, json_object *input)
{
	scoped_strv struct strv argv = { 0 };

	json_get_strv(input, "argv", &argv);
	for (size_t i = 0; i < MIN(argv.count, (size_t)NAMING_WORDS_MAX); i++)
		if (word_names_agent(argv.items[i], profile))
			return true;
	return word_names_agent(json_get_string(input, "program", ""), profile);
}

/*
 * Tells the agent, and the launchers that lead to it, from the commands that it starts. A fork has
 * one thread, so a process with more is the agent, replacing itself.
 */
bool agent_session_owns_exec(struct agent_session *agent, pid_t pid, json_object *input)
{
	struct proc_info info;

	if (!agent->has_started) {
		agent->has_started = true;
		return true;
	}
	if (proc_read(pid, &info) && info.threads > 1)
		return true;
	/* Until the hook has reported in, no model has asked for anything. */
	return is_launcher(agent, pid) &&
	       (agent->run->status.hook == HOOK_AWAITED || agent->run->status.hook == HOOK_NONE ||
		names_agent(agent->run->plan.profile, input));
}

bool agent_session_is_hook(const struct agent_session *agent, const char *text)
{
	return strv_contains(&agent->setup.hooks, text);
}

bool agent_session_has_own_folder(const struct agent_session *agent)
{
	return agent->has_own_folder;
}

const struct strv *agent_session_command(const struct agent_session *agent)
{
	return agent->run->plan.agent ? &agent->setup.command : &agent->run->plan.command;
}

bool agent_session_catch_up(struct agent_session *agent)
{
	agent->transcript.dir = agent->with->dir;
	agent->transcript.root = agent->with->sandbox->handles[HANDLE_ROOT];
	return transcript_catch_up(&agent->transcript);
}

static void add_transcript(struct agent_session *agent, const char *path, bool is_aside)
{
	agent->transcript.root = agent->with->sandbox->handles[HANDLE_ROOT];
	transcript_add(&agent->transcript, path, is_aside);
}

/* No hook names those of sub-agents. */
static void find_helpers(struct agent_session *agent)
{
	const struct builtin_agent *dialect =
		builtin_find(json_get_string(agent->run->plan.profile, "dialect", ""));
	const char *form = dialect ? dialect->adapter->transcript.helpers_folder : NULL;

	if (!form || !agent->main_transcript)
		return;

	const char *name = path_base(agent->main_transcript);
	scoped_free char *stem = xstrndup(name, strcspn(name, "."));
	scoped_free char *with_stem = str_substitute(form, "STEM", stem);
	scoped_free char *below = str_substitute(with_stem, "SESSION",
						 agent->session ? agent->session : stem);
	scoped_free char *folder = xasprintf("%.*s%s", (int)(name - agent->main_transcript),
					     agent->main_transcript, below);
	scoped_fd int dir = fs_open_beneath(agent->with->sandbox->handles[HANDLE_ROOT], folder + 1,
					    O_RDONLY | O_DIRECTORY);
	scoped_strv struct strv names = { 0 };

	if (dir >= 0)
		fs_list_some(dir, ".", TRANSCRIPTS_MAX, &names, NULL);
	strv_each(each, &names) {
		scoped_free char *path = path_join(folder, each);

		add_transcript(agent, path, true);
	}
}

void agent_session_listen(struct agent_session *agent, transcript_line_fn *take, void *context)
{
	agent->transcript.take = take;
	agent->transcript.context = context;
}

struct tools_cpu {
	const struct agent_session *agent;
	int64_t us;
};

static void add_tools_cpu(void *context, const struct proc_info *info)
{
	struct tools_cpu *sum = context;
	struct stat output = output_of(info->pid);
	bool is_agent = output.st_ino == sum->agent->output.st_ino &&
			output.st_dev == sum->agent->output.st_dev;

	sum->us += info->reaped_cpu_us + (is_agent ? 0 : info->cpu_us);
}

int64_t agent_session_tools_cpu_us(const struct agent_session *agent)
{
	struct tools_cpu sum = { agent, 0 };

	proc_walk(agent->with->sandbox->init, add_tools_cpu, &sum);
	return sum.us;
}

/* With no mounts the run's root is the host's. */
static bool may_copy(const struct agent_session *agent, const char *transcript)
{
	const struct promises *promises = plan_promises(&agent->run->plan);

	if (promises->files && !promises->mounts)
		return path_within(transcript, agent->with->sandbox->home);
	return !path_within(transcript, INSIDE_AGENTS_OWN);
}

/* A mark stays, unless it was only that the session had not begun. */
void agent_session_reported(struct agent_session *agent, bool is_start, json_object *report)
{
	const char *named = json_get_string(report, "transcript", "");
	scoped_free char *transcript = *named == '/' ? path_absolute("/", named) : NULL;

	keep_session(agent, json_get_string(report, "session", NULL));
	if (is_start || agent->run->status.hook != HOOK_SILENT)
		agent->run->status.hook = HOOK_REPORTED;
	if (!transcript || !may_copy(agent, transcript))
		return;
	add_transcript(agent, transcript, json_get_bool(report, "isAside"));
	if (!json_get_bool(report, "isAside"))
		str_replace(&agent->main_transcript, transcript);
}

/* Every agent calls its hook before it first talks to its model. */
void agent_session_has_sent(struct agent_session *agent, int64_t bytes)
{
	if (agent->run->status.hook == HOOK_AWAITED && bytes >= PROMPT_LEAST_BYTES)
		mark_silent(agent);
}

static void look(void *part)
{
	struct agent_session *agent = part;

	if (agent->run->status.hook == HOOK_AWAITED && agent->run->plan.net == NET_HOST &&
	    !agent->run->plan.credentials &&
	    part_elapsed_ms(agent->with) > UNSEEN_NETWORK_PATIENCE_MS)
		mark_silent(agent);
	if (agent->run->status.agent.is_in_turn || agent->was_in_turn)
		find_helpers(agent);
	agent->was_in_turn = agent->run->status.agent.is_in_turn;
	agent_session_catch_up(agent);
}

/* A stretch at each turn of the loop, since there may be many. */
static void copy_the_rest(void *context)
{
	struct agent_session *agent = context;
	bool has_more = agent_session_catch_up(agent);

	if (has_more && clock_awake_ms() - agent->ended_ms < LAST_COPY_MS) {
		timer_start(&agent->copying, 1);
		return;
	}
	agent->transcript.failure = has_more ? ETIMEDOUT : agent->transcript.failure;
	if (agent->transcript.failure) {
		scoped_free char *text =
			xasprintf("the copy of the agent's transcript is cut short: %s",
				  strerror(agent->transcript.failure));

		journal_note(agent->with->journal, event_limit("disk", 0, text));
		part_notice(agent->with, "%s", text);
	}
	part_done(agent->with);
}

struct agent_session *agent_session_open(const struct part_context *with)
{
	struct agent_session *agent = NEW(struct agent_session, with, with->run,
					  .setup.home = { with->run, .fd = -1 },
					  .transcript.run = with->run);

	timer_init(&agent->copying, with->loop, copy_the_rest, agent);
	return agent;
}

static void start(void *part)
{
	struct agent_session *agent = part;
	const struct part_context *with = agent->with;
	const struct plan *plan = &with->run->plan;
	scoped_free char *shared = state_home_path(with->state, plan);

	/* Without walls no exec is seen. */
	if (!plan->agent && !plan_promises(plan)->calls && profile_is_in_text(&plan->command))
		mark_silent(agent);
	if (plan->mode != MODE_VIRTUAL || shared)
		return;
	/* The home on disk was only for the one in memory to start from. */
	tree_remove(with->dir, FOLDER_HOME, IGNORED);
	fd_close(&agent->setup.home.fd);
	if (plan->agent)
		agent->setup.home.fd = fs_open_beneath(with->sandbox->handles[HANDLE_ROOT],
						       with->sandbox->home + 1,
						       O_RDONLY | O_DIRECTORY);
}

static void end(void *part)
{
	struct agent_session *agent = part;

	agent->ended_ms = clock_awake_ms();
	find_helpers(agent);
	copy_the_rest(agent);

	if (agent->run->status.hook == HOOK_AWAITED)
		mark_silent(agent);
	agent->run->status.activity[0] = '\0';
	if (agent->run->plan.is_login)
		login_collect(&agent->run->plan, agent->setup.home.fd);
}

static bool settle(void *part)
{
	return !((struct agent_session *)part)->copying.armed;
}

static void close_part(void *part)
{
	struct agent_session *agent = part;

	timer_stop(&agent->copying);
	agent_setup_free(&agent->setup);
	free(agent->session);
	free(agent->main_transcript);
	transcript_close(&agent->transcript);
	free(agent);
}

const struct part_type agent_session_part = {
	.start = start,
	.look = look,
	.end = end,
	.settle = settle,
	.close = close_part,
};
