/* A command of the run's own choosing. */
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/proc.h"
#include "paddock/hostcmd/programs.h"
#include "paddock/hostcmd/review.h"

#include <errno.h>
#include <unistd.h>

#define WORD_SEPARATORS " \t\n;&|()<>'\"`="

static char *whole_path(const struct review *review, const char *path)
{
	return path[0] == '/' ? xstrdup(path) : path_join(review->cwd, path);
}

static void examine(struct review *review, const char *role, const char *name)
{
	scoped_free char *path = whole_path(review, name);
	scoped_free char *shown = path_absolute("/", path);

	if (!fs_exists(AT_FDCWD, path) || fs_is_folder(path) || !review_is_writable(review, path))
		return;
	review_fingerprint(review, path);
	review_flag(review, "a run can change the %s %s", role, shown);
}

/* Says whether the text may lead to code that it does not itself name. */
static bool examine_words(struct review *review, const char *role, const char *text)
{
	scoped_strv struct strv words = { 0 };
	bool leads_further = false;

	strv_split(&words, text, WORD_SEPARATORS);
	for (size_t i = 0; i < words.count; i++) {
		const char *word = words.items[i];
		scoped_free char *found = strchr(word, '/') ? NULL :
							      fs_find_program(word, getenv("PATH"));

		examine(review, role, word);
		if (found)
			examine(review, "program", found);
		leads_further |= word_leads_further(word);
	}
	if (!strv_contains(&words, text))
		examine(review, role, text);
	return leads_further;
}

static void examine_shebang(struct review *review)
{
	scoped_free char *start = fs_read_shebang(review->program);

	if (!start)
		return;
	start[strcspn(start, "\n")] = '\0';
	examine_words(review, "interpreter", start);
}

static void examine_arguments(struct review *review, const struct strv *argv)
{
	scoped_free char *real = realpath(review->program, NULL);
	enum program_kind kind = program_kind_of(argv->items[0]);
	size_t flags_before = review->flags.count;
	size_t interpreter = 0;

	if (kind == PROGRAM_PLAIN && real)
		kind = program_kind_of(real);

	bool leads_further = kind == PROGRAM_LOADER;
	for (size_t i = 1; kind != PROGRAM_PLAIN && i < argv->count; i++) {
		leads_further |= examine_words(review, "script", argv->items[i]);
		if (kind == PROGRAM_WRAPPER && program_kind_of(argv->items[i]) != PROGRAM_PLAIN) {
			kind = program_kind_of(argv->items[i]);
			interpreter = i;
		}
	}
	if ((kind == PROGRAM_SHELL || kind == PROGRAM_INTERPRETER) &&
	    interpreter_reads_input(argv->items + interpreter + 1))
		review_flag(review,
			    "it takes its commands from the run's input, which is not shown here");
	else if ((leads_further || kind == PROGRAM_INTERPRETER) &&
		 review->flags.count == flags_before && review_is_writable(review, review->cwd))
		review_flag(review, "it can run code from its folder, which a run can change");
}

/* Git looks for its repository where it starts, or where -C or --git-dir sends it. */
static void examine_git(struct review *review)
{
	bool is_plain = program_kind_of(review->argv.items[0]) == PROGRAM_PLAIN;
	scoped_strv struct strv words = { 0 };
	bool uses_git = false;

	for (size_t i = 0; i < review->argv.count; i++)
		strv_split(&words, review->argv.items[i],
			   i == 0   ? "" :
			   is_plain ? "=" :
				      WORD_SEPARATORS);
	for (size_t i = 0; i < words.count && (i == 0 || !is_plain); i++)
		uses_git |= program_uses_git(words.items[i]);
	if (!uses_git)
		return;

	scoped_free char *folder = xstrdup(review->cwd);
	review_git(review, folder);
	for (size_t i = 1; i + 1 < words.count; i++) {
		if (!str_eq(words.items[i], "-C") && !str_eq(words.items[i], "--git-dir"))
			continue;

		scoped_free char *before = folder;
		folder = words.items[i + 1][0] == '/' ? xstrdup(words.items[i + 1]) :
							path_join(before, words.items[i + 1]);
		review_git(review, folder);
	}
}

int review_program(struct review *review, struct error *err)
{
	const char *name = review->argv.items[0];

	review->program = strchr(name, '/') ?
				  whole_path(review, str_after(name, "./") ? name + 2 : name) :
				  fs_find_program(name, getenv("PATH"));
	errno = review->program ? EISDIR : ENOENT;
	if (!review->program || fs_is_folder(review->program) ||
	    access(review->program, X_OK) < 0) {
		proc_exec_error(name, err);
		return error_context(err, "on the host");
	}
	json_set_strv(review->input, "argv", &review->argv);
	buf_printf(&review->fingerprint, "%s\n", review->program);
	examine(review, "program", review->program);
	examine_shebang(review);
	return 0;
}

int review_command(struct review *review, struct error *err)
{
	json_get_strv(review->errand->details, "argv", &review->argv);
	review->cwd = getcwd(NULL, 0);
	if (!review->cwd)
		return error_errno(err, "the folder to run it in is gone");
	if (review_program(review, err) < 0)
		return -1;
	/* Beside the flag that such a run always has, more would be noise. */
	if (!plan_has_walls(&review->errand->run->plan))
		return 0;
	examine_arguments(review, &review->argv);
	examine_git(review);
	return 0;
}
