#include "paddock/hostcmd/review.h"

#include "paddock/base/digest.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/proc.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#define FLAGS_MAX 8
#define WORD_SEPARATORS " \t\n;&|()<>'\"`="

/* Programs that run what their arguments name. Versions, as in "python3.11", are left off. */
static const char *const interpreters[] = {
	"sh",	"bash", "dash", "zsh",	"ksh", "fish", "python", "pypy", "node",    "nodejs",
	"deno", "bun",	"perl", "ruby", "php", "lua",  "tclsh",	 "pwsh", "Rscript",
};
static const char *const wrappers[] = {
	"env",	  "sudo",   "doas",  "nice",  "nohup", "timeout", "time", "xargs", "setsid",
	"stdbuf", "ionice", "flock", "watch", "awk",   "gawk",	  "mawk", "java",  "busybox",
};

struct reviewer {
	struct review *review;
	const struct strv *writable;
	const char *cwd;
};

static char *whole_path(const struct reviewer *reviewer, const char *path)
{
	return path[0] == '/' ? xstrdup(path) : path_join(reviewer->cwd, path);
}

static bool can_be_swapped(const struct reviewer *reviewer, const char *path, const char *real)
{
	scoped_strv struct strv steps = { 0 };

	fs_trace_links(path, &steps);
	strv_push(&steps, real);
	for (size_t i = 0; i < steps.count; i++)
		if (path_within_any(steps.items[i], reviewer->writable))
			return true;
	return false;
}

static void examine(const struct reviewer *reviewer, const char *role, const char *name)
{
	struct review *review = reviewer->review;
	scoped_free char *path = whole_path(reviewer, name);
	scoped_free char *real = realpath(path, NULL);
	char digest[DIGEST_TEXT_SIZE] = "unreadable";
	struct stat info;

	if (!real || stat(real, &info) < 0 || !S_ISREG(info.st_mode) ||
	    !can_be_swapped(reviewer, path, real))
		return;

	scoped_fd int file = open(real, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	scoped_free char *shown = path_absolute("/", path);
	scoped_free char *flag = xasprintf("a run can change the %s %s", role, shown);

	if (file >= 0)
		digest_file(file, digest);
	buf_printf(&review->fingerprint, "%s %s\n", digest, real);
	if (review->flags.count < FLAGS_MAX)
		strv_push_unique(&review->flags, flag);
}

static void examine_words(const struct reviewer *reviewer, const char *role, const char *text)
{
	scoped_strv struct strv words = { 0 };

	strv_split(&words, text, WORD_SEPARATORS);
	strv_push_unique(&words, text);
	for (size_t i = 0; i < words.count; i++) {
		scoped_free char *found = strchr(words.items[i], '/') ?
						  NULL :
						  fs_find_program(words.items[i], getenv("PATH"));

		examine(reviewer, role, words.items[i]);
		if (found)
			examine(reviewer, "program", found);
	}
}

static void examine_shebang(const struct reviewer *reviewer, const char *program)
{
	scoped_fd int file = open(program, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	char start[256] = { 0 };

	if (file < 0 || read(file, start, sizeof(start) - 1) < 2 || !str_after(start, "#!"))
		return;
	start[strcspn(start, "\n")] = '\0';
	examine_words(reviewer, "interpreter", start + 2);
}

static bool is_one_of(const char *const *names, size_t count, const char *program)
{
	const char *base = path_base(program);
	scoped_free char *name = xstrndup(base, strcspn(base, "0123456789."));

	return str_index(names, count, name) >= 0;
}

static bool names_no_script(const struct strv *argv, size_t interpreter)
{
	for (size_t i = interpreter + 1; i < argv->count; i++) {
		const char *word = argv->items[i];

		if (str_eq(word, "-") || str_eq(word, "-s") || strstr(word, "/dev/stdin") ||
		    strstr(word, "/fd/0"))
			return true;
		if (word[0] != '-' || str_eq(word, "--version") || str_eq(word, "--help"))
			return false;
	}
	return true;
}

static void examine_arguments(const struct reviewer *reviewer, const struct strv *argv)
{
	scoped_free char *real = realpath(reviewer->review->program, NULL);
	bool interprets = is_one_of(interpreters, ARRAY_LEN(interpreters), argv->items[0]) ||
			  (real && is_one_of(interpreters, ARRAY_LEN(interpreters), real));
	size_t interpreter = 0;

	if (!interprets && !is_one_of(wrappers, ARRAY_LEN(wrappers), argv->items[0]))
		return;
	for (size_t i = 1; i < argv->count; i++) {
		examine_words(reviewer, "script", argv->items[i]);
		if (!interprets &&
		    is_one_of(interpreters, ARRAY_LEN(interpreters), argv->items[i])) {
			interprets = true;
			interpreter = i;
		}
	}
	if (interprets && names_no_script(argv, interpreter))
		strv_push(&reviewer->review->flags,
			  "it takes its commands from the run's input, which is not shown here");
}

int review_command(struct review *review, const struct strv *argv, const struct strv *writable,
		   struct error *err)
{
	scoped_free char *cwd = getcwd(NULL, 0);
	struct reviewer reviewer = { review, writable, cwd };
	const char *name = argv->items[0];

	if (!cwd)
		return error_errno(err, "the folder to run it in is gone");
	review->program = strchr(name, '/') ?
				  whole_path(&reviewer, str_after(name, "./") ? name + 2 : name) :
				  fs_find_program(name, getenv("PATH"));
	errno = review->program ? EISDIR : ENOENT;
	if (!review->program || fs_is_folder(review->program) || access(review->program, X_OK) < 0)
		return proc_exec_error(name, err);
	buf_printf(&review->fingerprint, "%s\n", review->program);
	examine(&reviewer, "program", review->program);
	examine_shebang(&reviewer, review->program);
	examine_arguments(&reviewer, argv);
	return 0;
}

void review_free(struct review *review)
{
	free(TAKE(review->program));
	strv_free(&review->flags);
	buf_free(&review->fingerprint);
}
