/* demo: stand-in agents in real sandboxes, in a throwaway folder. */
#include "helpers.h"
#include "inspect.h"
#include "paddock/base/embed.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/signals.h"
#include "paddock/base/tool.h"
#include "paddock/base/tree.h"
#include "paddock/base/user.h"
#include "paddock/client/local.h"
#include "paddock/client/planning.h"
#include "paddock/client/records.h"
#include "paddock/logview/reader.h"
#include "paddock/model/event.h"
#include "print.h"
#include "terminal.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#define TICK_MS 100
#define WELCOME                                                                                    \
	"Press . for each agent that needs you. tidy-up deleted your draft: R on it rewinds."
#define NO_WALLS                                                                                   \
	"No sandbox can be built here, so the demo runs UNSANDBOXED; see \"paddock doctor\"."

EMBED(stand_in, "src/cli/demo.sh");

/* The parts that the stand-in plays. */
static const struct actor {
	const char *name;
	const char *work, *text; /* a file of the user's in its workspace */
	bool has_worktree;
} actors[] = {
	{ "run-benchmarks", "README", "A shop.\n", false },
	{ "fix-login", "login.js", "const password = form.password\n", true },
	{ "add-search", "shop.js", "const shelves = []\n", false },
	{ "update-docs", "README", "A shop.\n", false },
	{ "check-kernel", "README", "A shop.\n", false },
	{ "tidy-up", "drafts/chapter-1.md",
	  "It was the best of drafts, and there was no other copy.\n", false },
};

struct demo {
	struct call *call;
	struct client *client;
	char *folder;
	enum isolation isolation;
	struct loop loop;
	struct signals signals;
	struct timer tick;
	char ids[ARRAY_LEN(actors)][RUN_ID_SIZE];
	struct log_reader journals[ARRAY_LEN(actors)];
};

static int make_folder(struct demo *demo, struct error *err)
{
	const char *temporary = user_getenv("TMPDIR") ? user_getenv("TMPDIR") : "/tmp";
	scoped_free char *folder = path_join(temporary, "paddock-demo-XXXXXX");

	if (!mkdtemp(folder))
		return error_errno(err, "cannot create a folder for the demo in %s", temporary);
	demo->folder = realpath(folder, NULL);
	if (!demo->folder)
		return error_errno(err, "cannot find %s", folder);

	scoped_free char *state = path_join(demo->folder, "state");
	scoped_free char *playground = path_join(demo->folder, "playground");

	/* Runs that the user starts from the demo's dashboard work here. */
	if (fs_make_folders(playground, err) < 0)
		return -1;
	if (chdir(playground) < 0)
		return error_errno(err, "cannot enter %s", playground);
	setenv("PADDOCK_HOME", state, 1);
	return local_open(demo->client, err);
}

/* What this machine lacks has been said of the first run. */
static void ignore_notice(void *context, const char *text)
{
	(void)context;
	(void)text;
}

static int make_workspace(const char *workspace, const struct actor *actor, struct error *err)
{
	scoped_free char *file = path_join(workspace, actor->work);
	scoped_free char *folder = path_parent(file);

	if (fs_make_folders(folder, err) < 0)
		return -1;
	return fs_replace(AT_FDCWD, file, actor->text, strlen(actor->text), err);
}

/* One that needs nothing of the user's settings. Says whether git has made it. */
static bool make_repository(const char *workspace)
{
	scoped_tool struct tool tool = { .cwd = workspace, .is_trusted = true };

	tool_add(&tool,
		 WORDS("sh", "-ec",
		       "git init -q --template= -b main; git config user.name Demo; "
		       "git config user.email demo@example.org; git config commit.gpgSign false; "
		       "git config core.hooksPath .git/hooks; git add -f .; git commit -qm Start"));
	return tool_run(&tool, 0, NULL, IGNORED) == 0;
}

static int start_actor(struct demo *demo, size_t index, bool is_watched, struct error *err)
{
	const struct actor *actor = &actors[index];
	scoped_free char *workspace = path_join(demo->folder, actor->name);
	scoped_free char *script = path_join(demo->folder, "stand-in");
	scoped_plan struct plan plan = { .pty = true, .ignores_files = true };
	struct launch launch = { &plan, LAUNCH_DETACHED,
				 .notice = index == 0 ? say_notice : ignore_notice };

	strv_push(&plan.command, "sh");
	strv_push(&plan.command, script);
	strv_push(&plan.command, actor->name);
	strv_push(&plan.command, is_watched ? "watched" : "alone");
	if (make_workspace(workspace, actor, err) < 0)
		return -1;

	bool has_worktree = actor->has_worktree && demo->isolation != ISOLATION_NONE &&
			    make_repository(workspace);
	if ((has_worktree && plan_set(&plan, "mode", run_mode_names[MODE_WORKTREE], err) < 0) ||
	    (index == 0 && fs_replace(AT_FDCWD, script, stand_in, strlen(stand_in), err) < 0) ||
	    (demo->isolation != ISOLATION_NONE && plan_set(&plan, "read", script, err) < 0) ||
	    plan_set(&plan, "workspace", workspace, err) < 0 ||
	    plan_set(&plan, "name", actor->name, err) < 0 ||
	    plan_set(&plan, "memory", "256M", err) < 0 ||
	    plan_set(&plan, "timeout", "30m", err) < 0 ||
	    plan_set(&plan, "isolation", isolation_names[demo->isolation], err) < 0 ||
	    plan_set(&plan, "ask-timeout", is_watched ? "5m" : "2s", err) < 0 ||
	    plan_resolve(&plan, err) < 0)
		return -1;

	scoped_fd int socket = demo->client->ops->launch(demo->client, &launch, demo->ids[index],
							 err);
	return socket < 0 ? -1 : 0;
}

static bool is_news(json_object *event)
{
	const char *name = json_get_string(event, "event", "");

	return event_is_blocked(event) || str_eq(name, "request") || str_eq(name, "run.end") ||
	       (str_eq(name, "decision") && str_eq(json_get_string(event, "kind", ""), "tool"));
}

static void print_news(void *context)
{
	struct demo *demo = context;
	scoped_strv struct strv live = { 0 };
	scoped_json json_object *event = NULL;

	demo->client->ops->list(demo->client, false, &live);
	for (size_t i = 0; i < ARRAY_LEN(actors); i++) {
		scoped_run struct run run = { 0 };

		/* This notices a lost one. */
		demo->client->ops->load(demo->client, demo->ids[i], &run, IGNORED);
		while (log_read(&demo->journals[i], true, &event, IGNORED) == LOG_EVENT) {
			scoped_free char *name = xasprintf("%-14s", actors[i].name);

			json_set_string(event, "run", name);
			if (is_news(event))
				print_event(event);
		}
	}
	if (fflush(stdout) != 0 || live.count == 0)
		loop_stop(&demo->loop);
	timer_start(&demo->tick, TICK_MS);
}

static void print_outcome(const struct demo *demo, const char *id)
{
	scoped_run struct run run = { 0 };

	if (demo->client->ops->load(demo->client, id, &run, IGNORED) == 0 &&
	    run.speech.last_message)
		print_line("%-14s  %-6s  %s", run.plan.name, run_state_word(&run),
			   run.speech.last_message);
}

static int bring_back(const struct demo *demo, struct error *err)
{
	const struct rewind_order order = { 0 };
	scoped_rewind_result struct rewind_result result = { 0 };
	scoped_run struct run run = { 0 };

	if (demo->client->ops->load(demo->client, demo->ids[ARRAY_LEN(actors) - 1], &run, err) < 0)
		return -1;
	if (run.destroyed.count == 0)
		return 0;
	print_line("%s destroyed %s, so: paddock rewind %s", run.plan.name, run.destroyed.items[0],
		   run.plan.name);
	if (demo->client->ops->rewind(demo->client, &run, &order, &result, err) < 0)
		return -1;

	scoped_free char *sentence = rewind_describe(&order, &result);
	print_line("%s", sentence);
	return 0;
}

static int narrate(struct demo *demo, struct error *err)
{
	print_line("Six stand-in agents have started. One finishes, one asks, one fails, one "
		   "works, one");
	print_line("wants the host, and one deletes your work. With no terminal, nobody answers.");
	for (size_t i = 0; i < ARRAY_LEN(actors); i++)
		log_reader_open(&demo->journals[i],
				journal_of_run(demo->client, demo->ids[i], err));
	timer_init(&demo->tick, &demo->loop, print_news, demo);
	timer_start(&demo->tick, 0);

	int result = loop_run(&demo->loop, err);
	for (size_t i = 0; i < ARRAY_LEN(actors); i++)
		log_reader_close(&demo->journals[i]);
	for (size_t i = 0; i < ARRAY_LEN(actors); i++)
		print_outcome(demo, demo->ids[i]);
	return result < 0 ? -1 : bring_back(demo, err);
}

static void on_signal(void *context, int number)
{
	struct demo *demo = context;

	(void)number;
	loop_stop(&demo->loop);
}

static int perform(struct demo *demo, struct error *err)
{
	static const int endings[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, 0 };
	bool is_watched = is_on_terminal();

	demo->client->start_keeper = keeper_exec;
	if (loop_open(&demo->loop, err) < 0 ||
	    signals_open(&demo->signals, &demo->loop, endings, on_signal, demo, err) < 0 ||
	    make_folder(demo, err) < 0)
		return -1;
	if (start_actor(demo, 0, is_watched, err) < 0) {
		say("%s", err->text);
		say(NO_WALLS);
		demo->isolation = ISOLATION_NONE;
	}
	for (size_t i = demo->isolation == ISOLATION_NONE ? 0 : 1; i < ARRAY_LEN(actors); i++)
		if (start_actor(demo, i, is_watched, err) < 0)
			return -1;
	if (!is_watched)
		return narrate(demo, err);
	return open_dashboard(demo->call, demo->ids[0],
			      demo->isolation == ISOLATION_NONE ? NO_WALLS : WELCOME, err);
}

static bool has_users_work(const struct demo *demo)
{
	SCOPED(snapshots_free) struct snapshots all = { 0 };

	snapshots_take(&all, demo->client, true);
	for (size_t i = 0; i < all.count; i++)
		if (all.items[i].run.plan.workspace &&
		    !path_within(all.items[i].run.plan.workspace, demo->folder))
			return true;
	return false;
}

/* Also ends what the user has started from the demo's dashboard, since its records go. */
static void clear_up(const struct demo *demo)
{
	SCOPED(snapshots_free) struct snapshots live = { 0 };
	struct error err;

	if (demo->client->ops)
		snapshots_take(&live, demo->client, false);
	for (size_t i = 0; i < live.count; i++)
		if (order_send(demo->client, &live.items[i].run, (struct order){ .type = MSG_KILL },
			       &err) == 0)
			await_end(demo->client, &live.items[i].run, NULL, &err);
	if (demo->client->ops && has_users_work(demo))
		say("you ran something in a folder of your own, so its records stay; "
		    "PADDOCK_HOME=%s/state shows them",
		    demo->folder);
	else if (tree_remove(AT_FDCWD, demo->folder, &err) < 0)
		say("%s", err.text);
	else if (isatty(STDOUT_FILENO))
		print_line("The demo's runs and files are gone. Next, in a project: paddock new "
			   "PROMPT");
}

static int run_demo(struct call *call, struct error *err)
{
	struct demo demo = { call, &call->client, .loop.epoll = -1 };
	int result = perform(&demo, err);

	if (demo.folder)
		clear_up(&demo);
	free(demo.folder);
	signals_close(&demo.signals);
	loop_close(&demo.loop);
	return result;
}

const struct command command_demo = {
	.name = "demo",
	.summary = "try Paddock on six stand-in agents in a throwaway folder",
	.example = "paddock demo",
	.details = "Opens the dashboard, and removes everything when you leave it. With no "
		   "terminal it\n"
		   "prints the runs' events and ends by itself.",
	.options = OPTIONS({ "theme", 0, "NAME", "the dashboard's theme" }),
	.is_stateless = true,
	.run = run_demo,
};
