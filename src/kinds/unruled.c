/* The kinds for which a policy has no rules. */

#include "paddock/kinds/kind.h"

/* "syscall": one that the filter has refused. Nobody is asked. */

static char *summarise_syscall(const char *tool_name, json_object *input)
{
	const char *syscall = json_get_string(input, "syscall", tool_name);
	const char *process = json_get_string(input, "process", syscall);

	return str_eq(process, syscall) ? xasprintf("%s()", syscall) :
					  xasprintf("%s() in %s", syscall, process);
}

static void list_syscall(const struct request *request, fact_fn *take, void *context)
{
	take(context, "call", FACT_CENTRAL, request->tool_name);
}

const struct kind syscall_kind = {
	.wording = { "make a system call", "is refused by the sandbox" },
	.summarise = summarise_syscall,
	.list_facts = list_syscall,
};

/* "file": a change to a pinned git config. */

static char *summarise_file(const char *tool_name, json_object *input)
{
	scoped_strv struct strv changes = { 0 };

	if (!json_get_strv(input, "changes", &changes))
		return xasprintf("%s %s", tool_name, json_get_string(input, "path", ""));

	scoped_free char *all = strv_join(&changes, "; ");
	return xasprintf("%s: %s", tool_name, all);
}

static void list_changes(const struct request *request, fact_fn *take, void *context)
{
	scoped_strv struct strv lines = { 0 };

	json_get_strv(request->input, "changes", &lines);
	take(context, "file", FACT_PLAIN, json_get_string(request->input, "path", ""));
	facts_list("change", FACT_CENTRAL, &lines, take, context);
}

const struct kind file_kind = {
	.wording = { "CHANGE GIT'S SETTINGS, which git obeys outside the sandbox",
		     "would change what git does on the host" },
	.summarise = summarise_file,
	.list_facts = list_changes,
};

/* "checkpoint": to go on without one `before` a call, which a `problem` has prevented. */

static char *summarise_checkpoint(const char *tool_name, json_object *input)
{
	return xasprintf("%s before %s", tool_name, json_get_string(input, "before", ""));
}

static void list_checkpoint(const struct request *request, fact_fn *take, void *context)
{
	take(context, "with", FACT_CENTRAL, json_get_string(request->input, "before", ""));
	take(context, "because", FACT_PLAIN, json_get_string(request->input, "problem", ""));
	take(context, "", FACT_PLAIN,
	     "Mend that first if you can: a yes tries the checkpoint once more.");
}

const struct kind checkpoint_kind = {
	.wording = { "go on WITHOUT A CHECKPOINT",
		     "could be taken, so that call could not be taken back" },
	.summarise = summarise_checkpoint,
	.list_facts = list_checkpoint,
};

/* "read": a file for whose secrets the run has stand-ins. A grant can name one. */

static void read_file(struct subject *subject, const char *tool_name, json_object *input)
{
	(void)tool_name;
	subject->name = xstrdup(json_get_string(input, "path", ""));
}

static bool matches_file(const struct name_pattern *pattern, const struct candidate *candidate,
			 bool loose)
{
	(void)loose;
	return str_eq(pattern->text, candidate->subject->name);
}

static char *suggest_file(const struct subject *subject, const struct command_pattern *asking)
{
	(void)asking;
	return xstrdup(subject->name);
}

static void list_read(const struct request *request, fact_fn *take, void *context)
{
	scoped_strv struct strv ways = { 0 };

	json_get_strv(request->input, "sendsTo", &ways);
	take(context, "file", FACT_CENTRAL, json_get_string(request->input, "path", ""));
	facts_list("sends to", FACT_WARNING, &ways, take, context);
	take(context, "", FACT_PLAIN, "It can send what it reads there, without asking you again.");
}

const struct kind read_kind = {
	.wording = { "READ THE SECRETS in a file",
		     "holds secrets, which the run could then send out" },
	.summarise = summarise_file,
	.list_facts = list_read,
	.read = read_file,
	.matches = matches_file,
	.suggest = suggest_file,
};

/* "budget": to go on when it is `used` up, or when a `problem` keeps it from being counted. */

static char *summarise_budget(const char *tool_name, json_object *input)
{
	(void)tool_name;
	return xasprintf("go on past its budget of %s", json_get_string(input, "budget", ""));
}

static void list_budget(const struct request *request, fact_fn *take, void *context)
{
	const char *problem = json_get_string(request->input, "problem", NULL);
	const char *budget = json_get_string(request->input, "budget", "");
	scoped_free char *yes = problem ?
					xstrdup("lets it go on, and counts only what has a price") :
					xasprintf("raises it by another %s", budget);

	take(context, "budget", FACT_PLAIN, budget);
	take(context, "used", FACT_CENTRAL, json_get_string(request->input, "used", ""));
	if (problem)
		take(context, "but", FACT_WARNING, problem);
	take(context, "a yes", FACT_PLAIN, yes);
	take(context, "a no", FACT_PLAIN, "stops it; it can be continued later");
}

const struct kind budget_kind = {
	.wording = { "GO ON PAST ITS BUDGET", "would spend more" },
	.summarise = summarise_budget,
	.list_facts = list_budget,
};

/* "path": one of the host's that the walls withhold, to read or to `write`. */

static char *summarise_path(const char *tool_name, json_object *input)
{
	return xasprintf("%s %s", tool_name, json_get_string(input, "path", ""));
}

/* So that only requests for the same are shown as one. */
static void read_path(struct subject *subject, const char *tool_name, json_object *input)
{
	subject->name = summarise_path(tool_name, input);
	str_replace(&subject->text, json_get_string(input, "leadsTo", NULL));
}

static void reword_path(const struct request *request, struct wording *wording)
{
	if (json_get_bool(request->input, "write"))
		*wording = (struct wording){ "WRITE OUTSIDE its workspace",
					     "could then be changed, and not rewound" };
}

static void list_path(const struct request *request, fact_fn *take, void *context)
{
	json_object *input = request->input;

	take(context, "path", FACT_CENTRAL, json_get_string(input, "path", ""));
	if (json_get_string(input, "leadsTo", NULL))
		take(context, "which is", FACT_CENTRAL, json_get_string(input, "leadsTo", ""));
	if (json_get_string(input, "problem", NULL))
		take(context, "but", FACT_WARNING, json_get_string(input, "problem", ""));
	else
		take(context, "a yes", FACT_PLAIN,
		     json_get_bool(input, "write") ? "lets it change or delete all that is there, "
						     "which no rewind takes back" :
						     "lets it read all that is there, secrets too, "
						     "and send that wherever it may");
}

const struct kind path_kind = {
	.wording = { "READ OUTSIDE its workspace", "is behind the run's walls" },
	.reword = reword_path,
	.summarise = summarise_path,
	.list_facts = list_path,
	.read = read_path,
};
