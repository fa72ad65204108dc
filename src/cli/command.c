/* Reads a command line by its command's descriptor. It knows no command itself. */
#include "command.h"

#include "paddock/base/suggest.h"
#include "paddock/machines/machine.h"
#include "print.h"
#include <strings.h>

static const struct option_spec option_help = { "help", 'h', NULL, NULL };

/* What other programs call ours. */
static bool suggest_ours(const char *name, struct error *err)
{
	static const char *const names[][2] = {
		{ "list", "ls" },	{ "status", "ls" },   { "version", "--version" },
		{ "start", "new" },	{ "undo", "rewind" }, { "remove", "rm" },
		{ "allow", "approve" },
	};

	for (size_t i = 0; i < ARRAY_LEN(names); i++)
		if (str_eq(name, names[i][0]))
			return error_advise(err, "did you mean \"%s\"?", names[i][1]) < 0;
	return false;
}

const struct command *command_find(const struct command *const *commands, const char *name,
				   struct error *err)
{
	scoped_strv struct strv names = { 0 };

	for (const struct command *const *command = commands; *command; command++) {
		if (str_eq((*command)->name, name))
			return *command;
		if ((*command)->summary)
			strv_push(&names, (*command)->name);
	}
	error_set(err, "there is no command \"%s\"", name);
	if (!suggest_ours(name, err) && !suggest_nearest(err, name, &names))
		error_advise(err, "\"paddock help\" lists them, and \"paddock run %s\" runs it",
			     name);
	error_with_status(err, STATUS_USAGE);
	return NULL;
}

int call_misused(const struct call *call, struct error *err)
{
	return error_with_status(err, call->command->passes_status ? STATUS_PADDOCK_FAILED :
								     STATUS_USAGE);
}

int call_refuse(const struct call *call, struct error *err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	scoped_free char *text = xvasprintf(format, args);
	va_end(args);
	error_set(err, "%s", text);
	return call_misused(call, err);
}

const struct option_spec *command_option(const struct command *command, size_t index)
{
	const struct option_spec *tables[] = { command->options, command->shared_options };

	for (size_t i = 0; i < ARRAY_LEN(tables); i++)
		for (const struct option_spec *option = tables[i]; option && option->name; option++)
			if (index-- == 0)
				return option;
	return NULL;
}

/* `written` is "--name" or "-n". */
static const struct option_spec *find_option(const struct command *command, const char *written,
					     struct error *err)
{
	const char *name = str_after(written, "--");
	const struct option_spec *option;
	scoped_strv struct strv names = { 0 };

	if (name ? str_eq(name, option_help.name) : written[1] == option_help.letter)
		return &option_help;
	for (size_t i = 0; (option = command_option(command, i)); i++) {
		if (name ? str_eq(name, option->name) : written[1] == option->letter)
			return option;
		strv_printf(&names, "--%s", option->name);
	}
	error_set(err, "%s has no option %s",
		  str_eq(command->name, DEFAULT_COMMAND) ? "paddock" : command->name, written);
	if (str_eq(written, "--on"))
		error_advise(err, "that goes first, as in \"paddock --on NAME %s\"", command->name);
	else if (!name || !suggest_nearest(err, written, &names))
		error_advise(err, "see \"paddock help %s\"", command->name);
	return NULL;
}

/* Takes the value from `attached`, or else from the next word. */
static int add_option(struct call *call, const struct option_spec *option, const char *written,
		      const char *attached, char *const **words, struct error *err)
{
	if (attached && !option->value)
		return error_set(err, "%s takes no value", written);
	if (option->value && !attached && !**words)
		return error_set(err, "%s needs a value: %s %s", written, written, option->value);
	strv_push(&call->option_names, option->name);
	if (option->value && !attached)
		attached = *(*words)++;
	strv_push(&call->option_values, attached ? attached : "");
	return 0;
}

static int read_long(struct call *call, const char *word, char *const **words, struct error *err)
{
	const char *equals = strchr(word, '=');
	scoped_free char *written = xstrndup(word, strcspn(word, "="));
	const struct option_spec *option = find_option(call->command, written, err);

	return option ? add_option(call, option, written, equals ? equals + 1 : NULL, words, err) :
			-1;
}

static int read_letters(struct call *call, const char *word, char *const **words, struct error *err)
{
	for (const char *at = word + 1; *at; at++) {
		const char written[] = { '-', *at, '\0' };
		const struct option_spec *option = find_option(call->command, written, err);

		if (!option || add_option(call, option, written,
					  option->value && at[1] ? at + 1 : NULL, words, err) < 0)
			return -1;
		if (option->value)
			break;
	}
	return 0;
}

static int check_operands(const struct call *call, struct error *err)
{
	const struct command *command = call->command;
	size_t least = (command->needs ? 1U : 0U) + command->needs_two;

	if (call->operands.count < least)
		error_set(err, "%s needs %s", command->name, command->needs);
	else if (call->operands.count - least > command->optional)
		error_set(err, "%s does not take \"%s\"", command->name,
			  call->operands.items[least + command->optional]);
	else
		return 0;
	return error_advise(err, "usage: paddock %s%s%s", command->name,
			    command->operands ? " " : "",
			    command->operands ? command->operands : "");
}

static bool starts_command(const struct call *call)
{
	const struct command *command = call->command;

	return call->operands.count == command->command_at &&
	       (!command->command_verb ||
		strcasecmp(call->operands.items[0], command->command_verb) == 0);
}

int call_parse(struct call *call, char *const *words, struct error *err)
{
	bool in_options = true;

	while (*words) {
		const char *word = *words++;

		if (!in_options || word[0] != '-' || word[1] == '\0') {
			strv_push(&call->operands, word);
			in_options &= !starts_command(call);
		} else if (str_eq(word, "--")) {
			in_options = false;
		} else if ((word[1] == '-' ? read_long : read_letters)(call, word, &words, err) <
			   0) {
			return call_misused(call, err);
		}
	}
	if (!call_option(call, "help") && check_operands(call, err) < 0)
		return call_misused(call, err);
	return 0;
}

const char *call_option(const struct call *call, const char *name)
{
	for (size_t i = call->option_names.count; i-- > 0;)
		if (str_eq(call->option_names.items[i], name))
			return call->option_values.items[i];
	return NULL;
}

/* What Paddock prints on another machine names commands as they are typed there. */
void call_complain(const struct call *call, struct error *err)
{
	scoped_strv struct strv names = { 0 };

	if (err->code == NO_SUCH_RUN && !call->client.more_fds)
		machines_list(&names);
	if (names.count > 0)
		error_advise(err, "for another machine's, start with \"paddock --on %s\"",
			     names.count == 1 ? names.items[0] : "NAME");
	say("%s", err->text);
}

int call_for_each(struct call *call, operand_fn *act)
{
	int status = 0;

	strv_each(operand, &call->operands) {
		struct error err;

		if (act(call, operand, &err) < 0) {
			call_complain(call, &err);
			status = STATUS_FAILED;
		}
	}
	return status;
}

void call_free(struct call *call)
{
	strv_free(&call->option_names);
	strv_free(&call->option_values);
	strv_free(&call->operands);
	client_close(&call->client);
}
