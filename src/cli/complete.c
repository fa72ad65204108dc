/*
 * What the shells' completions ask: given the words so far, of which the last is unfinished, prints
 * "candidate<TAB>description" lines. Its status says whether files or commands would do too.
 */
#include "inspect.h"
#include "paddock/base/text.h"
#include "paddock/kinds/kinds.h"
#include "paddock/machines/machine.h"
#include "paddock/policy/policy.h"
#include "paddock/profiles/builtin.h"
#include "watch.h"

#include <ctype.h>
#include <stdio.h>

#define RUNS_MAX 100

enum { WITH_NOTHING, WITH_FILES = 10, WITH_COMMANDS };

static const struct option_spec option_on = { "on", 0, "MACHINE", "do it on another machine" };

struct line {
	const struct command *const *commands;
	const struct client *client;
	const struct command *command;
	const char *typed;
	const char *option; /* "--name=", where that goes before what is typed; or "" */
	const struct option_spec *wanting; /* the option whose value is being typed */
	size_t operands;
	bool is_past_options;
	bool is_elsewhere; /* so this machine's runs and requests do not fit */
};

/* A run chooses its own name, so only one that no shell would read anything into is offered. */
static void offer(const struct line *line, const char *candidate, const char *description)
{
	scoped_free char *inert = text_inert(description);

	for (const char *at = candidate; *at; at++)
		if (!isalnum((unsigned char)*at) && !strchr("-_.", *at))
			return;
	if (str_after(candidate, line->typed))
		printf("%s%s\t%.*s\n", line->option, candidate,
		       (int)utf8_whole_length(inert, MIN(strlen(inert), 80U)), inert);
}

static void offer_words(const struct line *line, const char *words)
{
	scoped_strv struct strv list = { 0 };

	strv_split(&list, words, " ");
	for (size_t i = 0; i < list.count; i++)
		offer(line, list.items[i], "");
}

static void offer_agents(const struct line *line)
{
	for (const struct builtin_agent *agent = builtin_agents; agent->name; agent++)
		offer(line, agent->name, "");
}

static void offer_machines(const struct line *line)
{
	scoped_strv struct strv names = { 0 };

	machines_list(&names);
	strv_each(name, &names)
		offer(line, name, "a machine");
}

static void offer_commands(const struct line *line)
{
	for (const struct command *const *command = line->commands; *command; command++)
		if ((*command)->summary)
			offer(line, (*command)->name, (*command)->summary);
}

static void offer_runs(const struct line *line, bool only_live)
{
	const struct client *client = line->client;
	scoped_strv struct strv ids = { 0 };
	scoped_strv struct strv names = { 0 };
	bool takes_keys = str_eq(line->command->name, "exec") ||
			  str_eq(line->command->name, "code") || str_eq(line->command->name, "cp");

	client->ops->list(client, !only_live || takes_keys, &ids);
	for (size_t i = ids.count; i-- > 0 && ids.count - i <= RUNS_MAX;) {
		scoped_run struct run run = { 0 };

		if (client->ops->load(client, ids.items[i], &run, IGNORED) < 0 ||
		    (only_live && !run_is_live(&run) && !run.plan.key))
			continue;

		scoped_free char *description = xasprintf("%s, %s", run.plan.name,
							  run_state_word(&run));
		offer(line, str_after(line->typed, "run-") ? run.id : run_short_id(run.id),
		      description);
		if (run.plan.name[0] != '-' && !strv_contains(&names, run.plan.name))
			offer(line, run.plan.name, run_state_word(&run));
		strv_push(&names, run.plan.name);
	}
	if (ids.count > 0)
		offer(line, "last", "the latest run");
}

static void offer_requests(const struct line *line, enum request_state state)
{
	SCOPED(snapshots_free) struct snapshots runs = { 0 };

	snapshots_take(&runs, line->client, false);
	for (size_t i = 0; i < runs.count; i++) {
		for (size_t j = 0; j < runs.items[i].request_count; j++) {
			const struct request *request = &runs.items[i].requests[j];
			scoped_free char *summary = request_summary(request);

			if (request->state == state)
				offer(line, request->id, summary);
		}
	}
}

static int offer_values(const struct line *line)
{
	static const char *const choices[][2] = {
		{ "agent", AGENT_NONE },	{ "format", "cast markdown tar" },
		{ "home", "run repo" },		{ "lang", "python javascript" },
		{ "scope", "once run always" }, { "theme", "dark light high-contrast mono" },
		{ "until", ATTENTION_WORDS },
	};
	scoped_strv struct strv presets = { 0 };
	const struct run_setting *key = setting_by_option(line->wanting->name, "");
	const char *value = line->wanting->value;

	if (str_eq(line->wanting->name, "policy"))
		policy_list_presets(&presets);
	strv_each(preset, &presets)
		offer(line, preset, "a preset");
	if (str_eq(line->wanting->name, "agent"))
		offer_agents(line);
	if (line->wanting == &option_on)
		offer_machines(line);
	if (str_eq(value, "RUN") && !line->is_elsewhere)
		offer_runs(line, false);
	if (key && key->words)
		offer_words(line, key->words);
	for (size_t i = 0; i < ARRAY_LEN(choices); i++)
		if (str_eq(line->wanting->name, choices[i][0]))
			offer_words(line, choices[i][1]);
	if (strstr(value, "FILE") || str_eq(value, "DIR") || str_eq(value, "PATH"))
		return WITH_FILES;
	return WITH_NOTHING;
}

/* By what the command's usage calls them. */
static int offer_operands(const struct line *line)
{
	static const char *const for_live[] = { "attach", "code", "cp",	     "exec",   "kill",
						"pause",  "ps",	  "publish", "resume", "stop" };
	const struct command *command = line->command;
	const char *usage = command->operands ? command->operands : "";
	bool is_first = line->operands == 0 || str_ends_in(usage, "RUN...") ||
			strstr(usage, "REQUEST...") || strstr(usage, "|-]...");

	if (str_eq(command->name, "help") && is_first)
		offer_commands(line);
	else if (str_eq(command->name, "policy") && is_first)
		offer_words(line, "show check explain trust suggest test");
	else if (str_eq(command->name, "machine") && is_first)
		offer_words(line, "list add check rm");
	else if (str_eq(command->name, "machine") && line->operands == 1)
		offer_machines(line);
	else if (str_eq(command->name, "packages") && is_first)
		offer_words(line, "list clear");
	else if (str_eq(command->name, "grants") && is_first)
		offer_words(line, "revoke");
	else if (strstr(usage, "AGENT") && is_first)
		offer_agents(line);
	if (!line->is_elsewhere &&
	    ((strstr(usage, "RUN") && is_first) || str_eq(command->name, "cp")))
		offer_runs(line, STR_INDEX(for_live, command->name) >= 0);
	if (!line->is_elsewhere && (strstr(usage, "REQUEST") || strstr(usage, "JOB")) && is_first)
		offer_requests(line, strstr(usage, "RUN") ? REQUEST_RUNNING : REQUEST_PENDING);
	if (line->operands + 1 == command->command_at)
		return WITH_COMMANDS;
	if (command->command_at)
		return line->operands >= command->command_at ? WITH_FILES : WITH_NOTHING;
	if (strstr(usage, "|FILE") || strstr(usage, "SOURCE") ||
	    (!is_first && (strstr(usage, "PATH") || strstr(usage, "FILE"))))
		return WITH_FILES;
	return WITH_NOTHING;
}

/* Offers the options that fit; or, given a `word`, only finds the one that it names. */
static const struct option_spec *go_through_options(const struct line *line, const char *word)
{
	const struct option_spec *option;

	for (size_t i = 0; (option = command_option(line->command, i)); i++) {
		scoped_free char *written = xasprintf("--%s", option->name);

		if (!word)
			offer(line, written, option->help);
		else if (str_eq(word, written) ||
			 (word[1] != '-' && word[strlen(word) - 1] == option->letter))
			return option;
	}
	return NULL;
}

static void pass_word(struct line *line, const char *word)
{
	if (line->wanting) {
		line->wanting = NULL;
	} else if (line->is_past_options || word[0] != '-' || !word[1]) {
		line->operands++;
		line->is_past_options |= line->operands == line->command->command_at;
	} else if (str_eq(word, "--")) {
		line->is_past_options = true;
	} else {
		const struct option_spec *option = strchr(word, '=') ?
							   NULL :
							   go_through_options(line, word);

		line->wanting = option && option->value ? option : NULL;
	}
}

/* For "--name=value", of which the value is being typed. */
static int offer_attached(struct line line, bool is_first)
{
	scoped_free char *written = xstrndup(line.typed, strcspn(line.typed, "="));
	scoped_free char *before = xasprintf("%s=", written);

	line.wanting = is_first && str_eq(written, "--on") ? &option_on :
							     go_through_options(&line, written);
	line.option = before;
	line.typed += strlen(before);
	return line.wanting && line.wanting->value ? offer_values(&line) : WITH_NOTHING;
}

/* How many of the finished words name a machine. */
static size_t count_machine_words(const struct strv *words)
{
	if (words->count > 2 && str_eq(words->items[0], "--on"))
		return 2;
	return words->count > 1 && str_after(words->items[0], "--on=");
}

static int run_complete(struct call *call, struct error *err)
{
	size_t passed = count_machine_words(&call->operands), count = call->operands.count - passed;
	char *const *words = count ? call->operands.items + passed : NULL;
	bool is_named = count > 1 && words[0][0] != '-', is_first = call->operands.count <= 1;
	struct line line = { call->commands,
			     &call->client,
			     command_find(call->commands, is_named ? words[0] : DEFAULT_COMMAND,
					  err),
			     count ? words[count - 1] : "",
			     .option = "",
			     .is_elsewhere = passed > 0 };

	if (!line.command)
		return WITH_NOTHING;
	for (size_t i = is_named; i + 1 < count; i++)
		pass_word(&line, words[i]);
	if (count == 2 && str_eq(words[0], "--on"))
		line.wanting = &option_on;
	if (line.wanting)
		return offer_values(&line);
	if (line.is_past_options || (line.typed[0] != '-' && count > 1))
		return offer_operands(&line);
	if (str_after(line.typed, "--") && strchr(line.typed, '='))
		return offer_attached(line, is_first);
	if (line.typed[0] != '-') {
		offer_commands(&line);
		return WITH_NOTHING;
	}
	if (is_first)
		offer(&line, "--on", option_on.help);
	go_through_options(&line, NULL);
	return WITH_NOTHING;
}

const struct command command_complete = {
	.name = "complete",
	.optional = ANY_NUMBER,
	.run = run_complete,
};
