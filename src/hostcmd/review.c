#include "paddock/hostcmd/review.h"

#include "paddock/base/digest.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/proc.h"
#include "paddock/base/text.h"
#include "paddock/base/units.h"
#include "paddock/hostcmd/programs.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#define FLAGS_MAX 8
#define FLAG_MAX_BYTES 400
#define HASHED_MAX_BYTES (512 * MIB) /* a run can have this done with nobody's approval */
#define WORD_SEPARATORS " \t\n;&|()<>'\"`="

void review_flag(struct review *review, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	scoped_free char *flag = xvasprintf(format, args);
	va_end(args);

	scoped_free char *shown = strlen(flag) > FLAG_MAX_BYTES ?
					  xasprintf("%.*s...", FLAG_MAX_BYTES, flag) :
					  xstrdup(flag);
	buf_printf(&review->fingerprint, "%s\n", flag);
	strv_push_unique(&review->flags,
			 review->flags.count < FLAGS_MAX || strv_contains(&review->flags, shown) ?
				 shown :
				 "and more of the kind");
}

bool review_is_writable(const struct review *review, const char *path)
{
	scoped_free char *real = realpath(path, NULL);
	scoped_strv struct strv steps = { 0 };

	fs_trace_links(path, &steps);
	if (real)
		strv_push(&steps, real);
	for (size_t i = 0; i < steps.count; i++) {
		scoped_free char *spelled = text_inert(steps.items[i]);

		if (path_within_any(spelled, review->writable))
			return true;
	}
	return false;
}

void review_fingerprint(struct review *review, const char *path)
{
	char digest[DIGEST_TEXT_SIZE] = "none";
	struct stat info;

	if (stat(path, &info) == 0 && S_ISREG(info.st_mode)) {
		scoped_fd int file = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

		review->hashed_bytes += info.st_size;
		if (file >= 0 && review->hashed_bytes <= HASHED_MAX_BYTES)
			digest_file(file, (size_t)info.st_size + 1, digest);
	}
	buf_printf(&review->fingerprint, "%s %s\n", digest, path);
}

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
	scoped_fd int file = open(review->program, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	char start[256] = { 0 };

	if (file < 0 || read(file, start, sizeof(start) - 1) < 2 || !str_after(start, "#!"))
		return;
	start[strcspn(start, "\n")] = '\0';
	examine_words(review, "interpreter", start + 2);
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

int review_command(struct review *review, const struct strv *argv, struct error *err)
{
	const char *name = argv->items[0];

	review->cwd = getcwd(NULL, 0);
	if (!review->cwd)
		return error_errno(err, "the folder to run it in is gone");
	review->program = strchr(name, '/') ?
				  whole_path(review, str_after(name, "./") ? name + 2 : name) :
				  fs_find_program(name, getenv("PATH"));
	errno = review->program ? EISDIR : ENOENT;
	if (!review->program || fs_is_folder(review->program) || access(review->program, X_OK) < 0)
		return proc_exec_error(name, err);
	buf_printf(&review->fingerprint, "%s\n", review->program);
	examine(review, "program", review->program);
	examine_shebang(review);
	examine_arguments(review, argv);
	if (review->hashed_bytes <= HASHED_MAX_BYTES)
		return 0;
	error_set(err, "the files that it would run are too large to check");
	return error_with_status(err, STATUS_DENIED);
}

void review_free(struct review *review)
{
	free(TAKE(review->cwd));
	free(TAKE(review->program));
	strv_free(&review->flags);
	buf_free(&review->fingerprint);
}
