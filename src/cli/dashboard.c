#include "paddock/cli/shared.h"
#include "paddock/tui/tui.h"

#include <locale.h>
#include <unistd.h>

int open_dashboard(struct call *call, const char *selected, const char *warning, struct error *err)
{
	struct tui_options options = { .theme = call_option(call, "theme"),
				       .selected = selected,
				       .warning = warning };

	setlocale(LC_CTYPE, "");
	call->client.start_keeper = keeper_exec;
	return tui_run(&call->client, &options, err);
}

static int run(struct call *call, struct error *err)
{
	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO) || call_option(call, "json"))
		return command_ls.run(call, err);
	return open_dashboard(call, NULL, NULL, err);
}

const struct command command_dashboard = {
	.name = "dashboard",
	.summary = "watch runs and answer their requests (plain \"paddock\" does this)",
	.details = "Press ? there for its keys. Without a terminal, this is \"paddock ls\".",
	.options = OPTIONS({ "theme", 0, "NAME",
			     "dark, light, high-contrast, mono, or one of your own" },
			   { "json", 0, NULL, "list live runs as JSON instead" }),
	.run = run,
};
