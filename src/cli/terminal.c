/* dashboard, browse, replay and attach: the commands that take over the terminal. */
#include "terminal.h"

#include "helpers.h"
#include "inspect.h"
#include "paddock/base/clock.h"
#include "paddock/base/units.h"
#include "paddock/client/terminal.h"
#include "paddock/logview/query.h"
#include "paddock/machines/fleet.h"
#include "paddock/tui/tui.h"
#include "print.h"

#include <locale.h>
#include <poll.h>
#include <signal.h>

#define OPTIONS_OF_TUI                                                                             \
	{ "theme", 0, "NAME", "dark, light, high-contrast, mono, or one of your own" },            \
	{                                                                                          \
		"mouse", 0, NULL, "select and scroll with the mouse"                               \
	}
#define BACKGROUND_LOOK_MS 100

bool is_on_terminal(void)
{
	return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
}

/* Adds to the options what the call has of OPTIONS_OF_TUI. */
static int open_tui(struct call *call, struct tui_options options, struct error *err)
{
	scoped_strv struct strv followed = { 0 };

	for (size_t i = 0; i < call->option_names.count; i++)
		if (str_eq(call->option_names.items[i], "follow-log"))
			strv_push(&followed, call->option_values.items[i]);
	options.theme = call_option(call, "theme");
	options.has_mouse = call_option(call, "mouse") != NULL;
	options.followed = &followed;
	setlocale(LC_CTYPE, "");
	call->client.start_keeper = keeper_exec;
	return tui_run(&call->client, &options, err);
}

int open_dashboard(struct call *call, const char *selected, const char *warning, struct error *err)
{
	return open_tui(call, (struct tui_options){ .selected = selected, .warning = warning },
			err);
}

static int join_machines(struct call *call, struct error *err)
{
	call->client.start_keeper = keeper_exec;
	return fleet_open(&call->client, NULL, err);
}

static int run_dashboard(struct call *call, struct error *err)
{
	if (!is_on_terminal() || call_option(call, "json"))
		return run_ls(call, err);
	return join_machines(call, err) < 0 ? -1 : open_dashboard(call, NULL, NULL, err);
}

const struct command command_dashboard = {
	.name = DEFAULT_COMMAND,
	.summary = "watch runs and answer their requests (plain \"paddock\" does this)",
	.example = "paddock",
	.details = "Press ? there for its keys. Without a terminal, this is \"paddock ls\".",
	.options = OPTIONS(OPTIONS_OF_TUI,
			   { "follow-log", 0, "FILE",
			     "show another program's log of blocked calls too" },
			   { "json", 0, NULL, "list live runs as JSON instead" }),
	.run = run_dashboard,
};

static int browse(struct call *call, struct error *err)
{
	const char *filter = call_option(call, "filter");
	scoped_query struct query query = { 0 };

	if (filter && query_parse(&query, filter, clock_wall_ms(), err) < 0) {
		error_context(err, "--filter");
		return call_misused(call, err);
	}
	if (!isatty(STDOUT_FILENO))
		return error_set(err, "browsing takes a terminal; \"paddock audit\" and \"paddock "
				      "export\" need none");
	if (call->operands.count == 0)
		strv_push(&call->operands, isatty(STDIN_FILENO) ? "last" : "-");
	if (strv_contains(&call->operands, "-") && isatty(STDIN_FILENO))
		return error_set(err, "stdin is the terminal; pipe a log in, or name one");
	return open_tui(call, (struct tui_options){ .browsed = &call->operands, .filter = filter },
			err);
}

const struct command command_browse = {
	.name = "browse",
	.operands = "[RUN|FILE|-]...",
	.summary = "read runs or any JSONL logs back: a summary, a timeline and counts",
	.example = "paddock browse --filter level:error server.jsonl",
	.details = "Several are merged by time; with none, it is the last run. A run may also be "
		   "named by its\n"
		   "folder or its tar. Press ? there for the keys.",
	.options = OPTIONS({ "filter", 0, "QUERY", "start with only the events that match" },
			   OPTIONS_OF_TUI),
	.optional = ANY_NUMBER,
	.run = browse,
};

static int read_pace(const struct call *call, struct tui_options *options, struct error *err)
{
	const char *speed = call_option(call, "speed"), *from = call_option(call, "from");

	if (speed && milli_parse(speed, &options->speed, err) < 0)
		return error_context(err, "--speed");
	if (options->speed < REPLAY_SPEED_LEAST || options->speed > REPLAY_SPEED_MOST)
		return error_set(err, "--speed: choose one from 0.125 to 256");
	if (from && duration_parse(from, &options->from_ms, err) < 0)
		return error_context(err, "--from");
	return 0;
}

static int replay(struct call *call, struct error *err)
{
	scoped_records struct records records = RECORDS_INIT;
	struct tui_options options = { .replayed = &records, .speed = 1000 };

	if (read_pace(call, &options, err) < 0)
		return call_misused(call, err);
	if (records_open_run(&records, &call->client, call->operands.items[0], err) < 0)
		return -1;
	if (!isatty(STDOUT_FILENO))
		return error_set(err, "replaying takes a terminal; \"paddock logs\" and \"paddock "
				      "export\" need none");
	return open_tui(call, options, err);
}

const struct command command_replay = {
	.name = "replay",
	.operands = "RUN",
	.summary = "play a run's output as it came",
	.example = "paddock replay --speed 4 form",
	.details = "Space pauses, the arrows seek, and + and - change the speed. Press ? there for "
		   "the rest.",
	.options = OPTIONS({ "speed", 0, "FACTOR", "as 2 or 0.5" },
			   { "from", 0, "TIME", "start so far in, as 1m30s" }, OPTIONS_OF_TUI),
	.needs = "a run",
	.run = replay,
};

static bool is_in_background(void)
{
	return tcgetpgrp(STDIN_FILENO) != getpgrp();
}

/* Stops as the run has. "fg" returns to it, "bg" lets it go on meanwhile, and "kill" ends it. */
static int suspend(struct call *call, struct run *run, struct error *err)
{
	scoped_run struct run now = { 0 };
	sigset_t ending, before;

	sigemptyset(&ending);
	sigaddset(&ending, SIGTERM);
	sigprocmask(SIG_BLOCK, &ending, &before);
	kill(0, SIGTSTP);

	bool is_ended = sigtimedwait(&ending, NULL, &(struct timespec){ 0 }) > 0;
	sigprocmask(SIG_SETMASK, &before, NULL);
	if (is_ended) {
		order_send(&call->client, run, (struct order){ .type = MSG_STOP }, IGNORED);
		raise(SIGTERM);
	}
	if (is_in_background())
		order_send(&call->client, run, (struct order){ .type = MSG_RESUME }, IGNORED);
	/* A shell sends no signal to a job that it brings back while that is running. */
	do {
		if (call->client.ops->load(&call->client, run->id, &now, err) < 0)
			return error_set(err, "the run has ended meanwhile, and has been removed");
	} while (run_is_live(&now) && is_in_background() && poll(NULL, 0, BACKGROUND_LOOK_MS) == 0);
	run_take_status(run, &now);
	return run_is_live(run) ? terminal_attach(&call->client, run, NULL, err) : LEFT_AT_END;
}

/* Goes on from how a run's terminal was left, and returns the exit status or -1. */
static int after_terminal(struct call *call, int leaving, struct run *run, struct error *err)
{
	while (leaving == LEFT_SUSPENDED)
		leaving = suspend(call, run, err);
	if (leaving < 0)
		return -1;
	if (leaving == LEFT_BY_HANGUP)
		return STATUS_SIGNAL_BASE + SIGHUP;
	if (leaving == LEFT_BY_KEY || leaving == LEFT_FOR_NEXT) {
		if (join_machines(call, err) < 0 ||
		    open_tui(call,
			     (struct tui_options){ .selected = run->id,
						   .is_for_next = leaving == LEFT_FOR_NEXT },
			     err) < 0)
			say("%s", err->text);
		if (call->client.ops->load(&call->client, run->id, run, err) < 0)
			return 0; /* it has ended meanwhile, and had --rm */
	}
	if (!run_is_live(run))
		return report_end(run);
	say("the run goes on; \"paddock attach %s\" returns to it", run_short_id(run->id));
	return 0;
}

int launch_on_terminal(struct call *call, struct run *run, struct error *err)
{
	return after_terminal(call, terminal_launch(&call->client, say_notice, run, err), run, err);
}

static int run_attach(struct call *call, struct error *err)
{
	scoped_run struct run run = { 0 };
	const char *word = call->operands.items[0];

	if (request_id_is_valid(word)) {
		if (client_find_requester(&call->client, word, &run, err) < 0)
			return suggest_requests(&call->client, word, err);
		return terminal_attach(&call->client, &run, word, err) < 0 ? -1 : 0;
	}
	if (client_find(&call->client, word, &run, err) < 0)
		return -1;
	return after_terminal(call, terminal_attach(&call->client, &run, NULL, err), &run, err);
}

const struct command command_attach = {
	.name = "attach",
	.operands = "RUN|REQUEST",
	.summary = "join a run's terminal, or a host command's that needs input",
	.example = "paddock attach form",
	.details = "Ctrl-] leaves it for the dashboard. If the run ends, this exits as it did.",
	.needs = "a run",
	.run = run_attach,
};
