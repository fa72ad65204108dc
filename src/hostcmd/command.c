/* A command of the run's own choosing. */
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/proc.h"
#include "paddock/git/options.h"
#include "paddock/kinds/shell.h"
#include "programs.h"
#include "scrutiny.h"

#include <errno.h>
#include <unistd.h>

static char *whole_path(const struct scrutiny *scrutiny, const char *path)
{
	return path[0] == '/' ? xstrdup(path) : path_join(scrutiny->cwd, path);
}

static void examine(struct scrutiny *scrutiny, const char *role, const char *name)
{
	scoped_free char *path = whole_path(scrutiny, name);
	scoped_free char *shown = path_absolute("/", path);

	if (!fs_exists(AT_FDCWD, path) || fs_is_folder(path) ||
	    !scrutiny_is_writable(scrutiny, path))
		return;
	scrutiny_fingerprint(scrutiny, path);
	scrutiny_flag(scrutiny, "a run can change the %s %s", role, shown);
}

/* Says whether the text may lead to code that it does not itself name. */
static bool examine_words(struct scrutiny *scrutiny, const char *role, const char *text)
{
	scoped_strv struct strv words = { 0 };
	bool leads_further = false;

	strv_split(&words, text, PROGRAM_WORD_ENDS);
	strv_each(word, &words) {
		scoped_free char *found = strchr(word, '/') ? NULL :
							      fs_find_program(word, getenv("PATH"));

		examine(scrutiny, role, word);
		if (found)
			examine(scrutiny, "program", found);
		leads_further |= word_leads_further(word);
	}
	if (!strv_contains(&words, text))
		examine(scrutiny, role, text);
	return leads_further;
}

static void examine_shebang(struct scrutiny *scrutiny, const char *program)
{
	scoped_free char *start = fs_read_shebang(program);

	if (!start)
		return;
	start[strcspn(start, "\n")] = '\0';
	examine_words(scrutiny, "interpreter", start);
}

static void examine_arguments(struct scrutiny *scrutiny, const struct strv *argv,
			      const char *program)
{
	scoped_free char *real = realpath(program, NULL);
	enum program_kind kind = program_kind_of(argv->items[0]);
	size_t flags_before = scrutiny->flags.count;
	size_t interpreter = 0;

	if (kind == PROGRAM_PLAIN && real)
		kind = program_kind_of(real);

	bool leads_further = kind == PROGRAM_LOADER;
	for (size_t i = 1; kind != PROGRAM_PLAIN && i < argv->count; i++) {
		leads_further |= examine_words(scrutiny, "script", argv->items[i]);
		if (kind == PROGRAM_WRAPPER && program_kind_of(argv->items[i]) != PROGRAM_PLAIN) {
			kind = program_kind_of(argv->items[i]);
			interpreter = i;
		}
	}
	if ((kind == PROGRAM_SHELL || kind == PROGRAM_INTERPRETER) &&
	    interpreter_reads_input(argv->items + interpreter + 1))
		scrutiny_flag(
			scrutiny,
			"it takes its commands from the run's input, which is not shown here");
	else if ((leads_further || kind == PROGRAM_INTERPRETER) &&
		 scrutiny->flags.count == flags_before &&
		 scrutiny_is_writable(scrutiny, scrutiny->cwd))
		scrutiny_flag(scrutiny, "it can run code from its folder, which a run can change");
}

static void examine_git_words(struct scrutiny *scrutiny, const struct strv *argv)
{
	size_t subcommand = 1 + git_find_subcommand(argv->items + 1, argv->count - 1);

	for (size_t i = 1; i < argv->count; i++) {
		const char *word = argv->items[i];

		if (i < subcommand ? str_eq(word, "-c") || str_after(word, "--config-env") ||
					     str_after(word, "--exec-path") :
				     git_word_names_program(argv->items[subcommand], word))
			scrutiny_flag(scrutiny, "%s can make git run any program", word);
	}
}

/* Git looks for its repository where it starts, or where -C or --git-dir sends it. */
static void examine_git(struct scrutiny *scrutiny, const struct strv *argv)
{
	bool is_plain = program_kind_of(argv->items[0]) == PROGRAM_PLAIN;
	scoped_strv struct strv words = { 0 };
	bool uses_git = false;

	command_split_words(argv, &words);
	for (size_t i = 0; i < words.count && (i == 0 || !is_plain); i++)
		uses_git |= program_uses_git(words.items[i]);
	if (!uses_git)
		return;
	if (str_eq(path_base(argv->items[0]), "git"))
		examine_git_words(scrutiny, argv);

	scoped_free char *folder = xstrdup(scrutiny->cwd);
	scrutiny->git_words = argv;
	scrutiny_git(scrutiny, folder);
	for (size_t i = 1; i + 1 < words.count; i++) {
		if (!str_eq(words.items[i], "-C") && !str_eq(words.items[i], "--git-dir"))
			continue;

		scoped_free char *before = folder;
		folder = words.items[i + 1][0] == '/' ? xstrdup(words.items[i + 1]) :
							path_join(before, words.items[i + 1]);
		scrutiny_git(scrutiny, folder);
	}
	scrutiny_outgoing(scrutiny, folder);
}

int scrutiny_program(struct scrutiny *scrutiny, struct error *err)
{
	const char *name = scrutiny->argv.items[0];

	scrutiny->program = strchr(name, '/') ?
				    whole_path(scrutiny, str_after(name, "./") ? name + 2 : name) :
				    fs_find_program(name, getenv("PATH"));
	errno = scrutiny->program ? EISDIR : ENOENT;
	if (!scrutiny->program || fs_is_folder(scrutiny->program) ||
	    access(scrutiny->program, X_OK) < 0) {
		proc_exec_error(name, err);
		return error_context(err, "on the host");
	}
	json_set_strv(scrutiny->input, "argv", &scrutiny->argv);
	buf_printf(&scrutiny->fingerprint, "%s\n", scrutiny->program);
	examine(scrutiny, "program", scrutiny->program);
	examine_shebang(scrutiny, scrutiny->program);
	return 0;
}

/* Plain text is no more than its commands, so they are examined as if each were asked for. */
static bool examine_plain_text(struct scrutiny *scrutiny)
{
	const char *text = shell_text_of(&scrutiny->argv);
	scoped_shell_parts struct shell_parts parts = { 0 };
	scoped_strv struct strv programs = { 0 };

	if (!text || !shell_split(text, &parts))
		return false;
	for (size_t i = 0; i < parts.count; i++) {
		const char *name = parts.items[i].items[0];
		char *program = strchr(name, '/') ? whole_path(scrutiny, name) :
						    fs_find_program(name, getenv("PATH"));

		/* A shell's own commands, such as cd, change what the others mean. */
		if (!program)
			return false;
		strv_adopt(&programs, program);
		if (str_eq(name, "cd") || str_eq(name, "command"))
			return false;
	}
	for (size_t i = 0; i < parts.count; i++) {
		examine(scrutiny, "program", programs.items[i]);
		examine_shebang(scrutiny, programs.items[i]);
		examine_arguments(scrutiny, &parts.items[i], programs.items[i]);
		examine_git(scrutiny, &parts.items[i]);
	}
	return true;
}

/* Last among git's own options, so that none of the run's can undo it. */
static void switch_hooks_off(struct strv *argv)
{
	size_t subcommand = 1 + git_find_subcommand(argv->items + 1, argv->count - 1);
	struct strv changed = { 0 };

	for (size_t i = 0; i < argv->count; i++) {
		if (i == subcommand)
			strv_split(&changed, "-c core.hooksPath=/dev/null", " ");
		strv_push(&changed, argv->items[i]);
	}
	strv_free(argv);
	*argv = changed;
}

int scrutiny_command(struct scrutiny *scrutiny, struct error *err)
{
	json_get_strv(scrutiny->task->details, "argv", &scrutiny->argv);
	scrutiny->cwd = getcwd(NULL, 0);
	if (!scrutiny->cwd)
		return error_errno(err, "the folder to run it in is gone");
	if (scrutiny_program(scrutiny, err) < 0)
		return -1;
	scrutiny->has_hooks_off = json_get_bool(scrutiny->task->details, "forwarded") &&
				  str_eq(scrutiny->argv.items[0], "git");
	/* Beside the flag that a run without walls always has, more would be noise. */
	if (plan_promises(&scrutiny->task->run->plan)->files && !examine_plain_text(scrutiny)) {
		examine_arguments(scrutiny, &scrutiny->argv, scrutiny->program);
		examine_git(scrutiny, &scrutiny->argv);
	}
	if (scrutiny->refusal) {
		error_set(err, "%s; on the host, git takes only your own settings and hooks",
			  scrutiny->refusal);
		return error_with_status(err, STATUS_DENIED);
	}
	if (scrutiny->has_hooks_off) {
		json_set_string(scrutiny->input, "hooks", "off");
		switch_hooks_off(&scrutiny->argv);
	}
	return 0;
}
