/* The commands by which a run drives its browser, and the one that serves it. */
#include "paddock/browser/server.h"

#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>

#include "command.h"
#include "paddock/base/text.h"
#include "paddock/browser/tab.h"
#include "print.h"

enum verb { OPEN, READ, CLICK, TYPE, SCREENSHOT, VERB_COUNT };

static const char *const verbs[VERB_COUNT] = { "open", "read", "click", "type", "screenshot" };
static const char *const operands[VERB_COUNT] = { " URL", "", " TARGET", " TARGET TEXT", "" };
static const size_t operand_counts[VERB_COUNT] = { 1, 0, 1, 2, 0 };

static void print_page(json_object *page)
{
	scoped_strv struct strv lines = { 0 };
	json_object *control;

	print_line("%s  %s", json_get_string(page, "url", ""), json_get_string(page, "title", ""));
	strv_split(&lines, json_get_string(page, "text", ""), "\n");
	strv_each(line, &lines)
		print_line("%s", line);
	json_each(control, json_get(page, "controls", json_type_array))
		print_line("[%s] %s%s%s  %s", json_get_string(control, "kind", ""),
			   json_get_string(control, "label", ""),
			   json_object_object_get(control, "state") ? ": " : "",
			   json_get_string(control, "state", ""),
			   json_get_string(control, "url",
					   json_get_string(control, "selector", "")));
	if (json_get_string(page, "path", NULL))
		print_line("%s", json_get_string(page, "path", ""));
}

static int run_browser(struct call *call, struct error *err)
{
	char *const *words = call->operands.items;
	int verb = STR_INDEX(verbs, words[0]);

	if (verb < 0)
		return call_refuse(call, err, "say open, read, click, type or screenshot");
	if (call->operands.count != 1 + operand_counts[verb])
		return call_refuse(call, err, "write it as \"paddock browser %s%s\"", verbs[verb],
				   operands[verb]);
	signal(SIGPIPE, SIG_IGN);

	scoped_tab struct tab *tab = tab_open(err);
	if (!tab || (verb == OPEN && tab_visit(tab, words[1], err) < 0) ||
	    (verb == CLICK && tab_click(tab, words[1], err) < 0) ||
	    (verb == TYPE && tab_type(tab, words[1], words[2], err) < 0))
		return -1;

	scoped_json json_object *result = tab_describe(tab, verb == READ, err);
	if (!result || (verb == SCREENSHOT &&
			tab_take_picture(tab, call_option(call, "full") != NULL, result, err) < 0))
		return -1;
	if (!call_option(call, "inline"))
		json_object_object_del(result, "image");
	if (call_option(call, "json"))
		print_json(TAKE(result));
	else
		print_page(result);
	return 0;
}

const struct command command_browser = {
	.name = "browser",
	.operands = "open URL | read | click TARGET | type TARGET TEXT | screenshot",
	.summary = "inside a run with --browser: use a tab of its browser",
	.example = "paddock browser open http://localhost:3000",
	.details = "A TARGET is the words on a link, a button or a field, or a CSS selector.\n"
		   "Screenshots and downloads go to the folder \"browser\" in the outbox.",
	.options =
		OPTIONS({ "full", 0, NULL, "take a screenshot of the whole page" },
			{ "inline", 0, NULL, "with --json, print the screenshot too, in base64" },
			{ "json", 0, NULL, "print the page as JSON" }),
	.needs = "what to do",
	.optional = 2,
	.is_stateless = true,
	.run = run_browser,
};

static int run_server(struct call *call, struct error *err)
{
	const struct strv *words = &call->operands;
	int listens = 0;

	getsockopt(STDIN_FILENO, SOL_SOCKET, SO_ACCEPTCONN, &listens,
		   &(socklen_t){ sizeof(listens) });
	if (!listens || words->count < 2)
		return call_refuse(call, err,
				   "\"" BROWSER_SERVER_COMMAND
				   "\" is Paddock's own; start a run with --browser");
	return browser_serve(&(struct browser_orders){ words->items[0],
						       words->items[1],
						       { words->items + 2, words->count - 2 } },
			     err);
}

const struct command command_browser_server = {
	.name = BROWSER_SERVER_COMMAND,
	.optional = ANY_NUMBER,
	.command_at = 1,
	.is_stateless = true,
	.run = run_server,
};
