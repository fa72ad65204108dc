#include "shim.h"

#include "inside.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/proc.h"
#include "paddock/base/user.h"
#include "paddock/client/jobs.h"
#include "paddock/git/options.h"
#include "paddock/git/tree.h"
#include "paddock/packages/sudo.h"
#include "paddock/policy/document.h"
#include "paddock/policy/judge.h"
#include "prepush.h"
#include "print.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

bool shim_exists(const char *name)
{
	if (str_eq(name, "paddock"))
		return false;

	scoped_free char *shims = inside_locate(INSIDE_BIN);
	scoped_free char *path = path_join(shims, name);
	scoped_free char *target = fs_read_link(AT_FDCWD, path);

	return target != NULL;
}

/* Git works where each -C sends it. */
static char *working_folder(const struct strv *argv)
{
	char *folder = getcwd(NULL, 0);

	for (size_t i = 1; folder && str_eq(argv->items[0], "git") && i + 1 < argv->count &&
			   str_eq(argv->items[i], "-C");
	     i += 2) {
		scoped_free char *before = folder;

		folder = path_absolute(before, argv->items[i + 1]);
	}
	return folder;
}

/* The host gets none of our variables, so it would work on the folder's own repository. */
static bool is_led_elsewhere(const struct strv *argv, const char *folder)
{
	const char *named = str_eq(argv->items[0], "git") ? user_getenv("GIT_DIR") : NULL;

	if (!named)
		return false;

	scoped_free char *whole = path_absolute(folder, named);
	scoped_free char *real = fs_resolve(whole);
	scoped_free char *top = git_tree_top(folder);
	scoped_free char *own = top ? git_tree_folder(top) : NULL;
	return !own || !str_eq(own, real);
}

static json_object *read_forwards(void)
{
	scoped_free char *path = inside_locate(INSIDE_FORWARDS);
	scoped_free char *text = fs_read(AT_FDCWD, path, 16 * DOCUMENT_MAX_BYTES);

	return text ? json_parse(text, strlen(text), IGNORED) : NULL;
}

/* Whether the command, typed in the current folder, is one for the host. */
static bool is_forwarded(const struct strv *argv)
{
	scoped_free char *here = getcwd(NULL, 0);
	scoped_free char *there = working_folder(argv);
	struct error unreadable;
	scoped_json json_object *told = read_forwards();
	scoped_rulebook struct rulebook forwards = { 0 };
	scoped_strv struct strv folders = { 0 };

	json_get_strv(told, "folders", &folders);
	return here && there && path_within_any(here, &folders) &&
	       path_within_any(there, &folders) && !is_led_elsewhere(argv, there) &&
	       rulebook_from_json(&forwards, told, &unreadable) == 0 &&
	       judge_forward(&forwards, &(struct subject){ .argv = *argv });
}

/* The program that a shim stands in front of, for the caller to own; or NULL. */
static char *find_real_program(const char *name)
{
	const char *search_path = user_getenv("PATH");
	scoped_strv struct strv folders = { 0 };

	scoped_free char *shims = inside_locate(INSIDE_BIN);

	strv_split(&folders, search_path ? search_path : "/usr/local/bin:/usr/bin:/bin", ":");
	strv_each(folder, &folders) {
		scoped_free char *found = fs_find_program(name, folder);
		scoped_free char *real = found ? realpath(found, NULL) : NULL;

		if (real && !path_within(real, shims) && !str_eq(folder, shims))
			return TAKE(found);
	}
	return NULL;
}

static int become_real(const char *name, char *const *argv, struct error *err)
{
	scoped_free char *real = find_real_program(name);

	errno = ENOENT;
	if (real)
		execv(real, argv);
	/* A denial has been explained already. */
	return errno == EPERM ? STATUS_DENIED : proc_exec_error(name, err);
}

/* The host's command for a fetch that ends in those words, which are git's for ssh. */
static bool find_fetch(const struct strv *words, struct strv *argv)
{
	scoped_json json_object *told = read_forwards();
	json_object *command;

	json_each(command, json_get(told, "fetches", json_type_array)) {
		size_t count = json_count(command);
		bool is_same = words->count >= 2 && words->count < count;

		for (size_t i = 0; is_same && i < words->count; i++)
			is_same = str_eq(words->items[i],
					 json_string(json_object_array_get_idx(
							     command, count - words->count + i),
						     ""));
		for (size_t i = 0; is_same && i < count; i++)
			strv_push(argv, json_string(json_object_array_get_idx(command, i), ""));
		if (is_same)
			return true;
	}
	return false;
}

/* Only ssh runs on the host, where the keys are, and git stays inside. */
static int serve_as_ssh(char *const *arguments, struct error *err)
{
	scoped_strv struct strv words = { 0 };
	scoped_strv struct strv argv = { 0 };

	for (char *const *word = arguments; *word; word++)
		if (str_eq(*word, "-o") && word[1] && str_after(word[1], "SendEnv="))
			word++;
		else
			strv_push(&words, *word);
	if (find_fetch(&words, &argv))
		return run_on_host(&argv, NULL, false, err);

	/* The variable that names this program has taken the place of that setting. */
	strv_split(&argv,
		   "sh\t-c\teval \"$(git config core.sshCommand || echo ssh)\" '\"$@\"'\tssh",
		   "\t");
	for (; *arguments; arguments++)
		strv_push(&argv, *arguments);
	return become_real("sh", argv.items, err);
}

int shim_main(const char *name, char *const *arguments, struct error *err)
{
	scoped_strv struct strv argv = { 0 };

	if (str_eq(name, REHEARSAL_HELPER)) {
		scoped_free char *git = find_real_program("git");

		return prepush_serve_as_remote(git, arguments[0] ? arguments[0] : "");
	}
	if (str_eq(name, SSH_SHIM))
		return serve_as_ssh(arguments, err);
	strv_push(&argv, name);
	for (; *arguments; arguments++)
		strv_push(&argv, *arguments);
	if (!is_forwarded(&argv))
		return sudo_stands_in_for(name) ?
			       sudo_run(&argv, (struct sudo_needs){ gate_connect, say_notice },
					err) :
			       become_real(name, argv.items, err);

	scoped_free char *git = find_real_program("git");
	int status = prepush_run_hook(git, &argv);
	if (status == 0)
		status = run_on_host(&argv, NULL, true, err);
	return status >= 0 || err->status ? status : error_with_status(err, STATUS_PADDOCK_FAILED);
}
