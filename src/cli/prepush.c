#include "prepush.h"

#include "paddock/base/fd.h"
#include "paddock/base/proc.h"
#include "paddock/base/spawn.h"
#include "paddock/base/units.h"
#include "paddock/git/options.h"
#include "paddock/model/plan.h"

#include <stdio.h>
#include <unistd.h>

#define OUTPUT_MAX_BYTES (64 * MIB)

/* Returns git's status. With `lines`, they get its output and errors are dropped. */
static int run_git(const char *git, const struct strv *argv, struct strv *lines)
{
	scoped_buf struct buf output = { 0 };
	scoped_fd int reader = -1;
	scoped_fd int writer = -1;
	struct error err;

	if (!git || fd_pipe(&reader, &writer, &err) < 0)
		return STATUS_NOT_FOUND;

	struct spawn how = { .given = FDS(STDIN_FILENO, writer, FD_NULL), .keeps_all_fds = true };
	how.given.count = lines ? how.given.count : 0;

	pid_t pid = spawn(&how, &err);
	if (pid == 0)
		spawn_exec(git, argv->items, environ);
	if (pid < 0)
		return STATUS_NOT_FOUND;

	int status = spawn_collect(pid, &reader, &writer, &output, OUTPUT_MAX_BYTES);
	if (lines)
		strv_split(lines, buf_text(&output), "\n");
	return status;
}

/* `start` is "git" and its own options. */
static void ask_git(const char *git, const struct strv *start, const char *words,
		    struct strv *lines)
{
	scoped_strv struct strv argv = { 0 };

	strv_extend(&argv, start);
	strv_split(&argv, words, " ");
	run_git(git, &argv, lines);
}

/* A remote with a name keeps that and its URL, which the hook is told; any other needs a prefix. */
static void add_push(struct strv *dry_run, const struct strv *remotes, char *const *words)
{
	static const char *const take_values[] = { "-o",     "--push-option",
						   "--repo", "--receive-pack",
						   "--exec", "--recurse-submodules" };
	bool has_remote = false, has_options = true, is_value = false;

	strv_split(dry_run, "push --dry-run --quiet --no-signed", " ");
	for (; *words; words++) {
		bool is_remote = !has_remote && !is_value && !(has_options && **words == '-');

		has_options &= is_value || !str_eq(*words, "--");
		is_value = !is_value && has_options && STR_INDEX(take_values, *words) >= 0;
		has_remote |= is_remote;
		strv_printf(dry_run, "%s%s",
			    is_remote && !strv_contains(remotes, *words) ? REHEARSAL_SCHEME "::" :
									   "",
			    *words);
	}
}

int prepush_run_hook(const char *git, const struct strv *argv)
{
	size_t subcommand = 1 + git_find_subcommand(argv->items + 1, argv->count - 1);
	scoped_strv struct strv dry_run = { 0 };
	scoped_strv struct strv remotes = { 0 };
	scoped_strv struct strv hook = { 0 };

	if (!str_eq(argv->items[0], "git") || subcommand == argv->count ||
	    !str_eq(argv->items[subcommand], "push") || strv_contains(argv, "--no-verify"))
		return 0;
	for (size_t i = 0; i < subcommand; i++)
		strv_push(&dry_run, argv->items[i]);
	ask_git(git, &dry_run, "rev-parse --path-format=absolute --git-path hooks/pre-push", &hook);
	if (hook.count != 1 || access(hook.items[0], X_OK) < 0)
		return 0;
	ask_git(git, &dry_run, "remote", &remotes);
	strv_each(remote, &remotes) {
		strv_push(&dry_run, "-c");
		strv_printf(&dry_run, "remote.%s.vcs=" REHEARSAL_SCHEME, remote);
	}
	add_push(&dry_run, &remotes, argv->items + subcommand + 1);
	return run_git(git, &dry_run, NULL);
}

static void list_refs(const char *git, const char *remote)
{
	scoped_free char *prefix = xasprintf("refs/remotes/%s/", remote);
	scoped_strv struct strv argv = { 0 };
	scoped_strv struct strv lines = { 0 };

	strv_split(&argv, "git|for-each-ref|--format=%(objectname) %(refname)", "|");
	strv_push(&argv, prefix);
	run_git(git, &argv, &lines);
	strv_each(line, &lines) {
		int length = (int)strcspn(line, " ");
		const char *branch = line[length] ? str_after(line + length + 1, prefix) : NULL;

		if (branch && !str_eq(branch, "HEAD"))
			printf("%.*s refs/heads/%s\n", length, line, branch);
	}
}

/* gitremote-helpers(7) has the protocol. Nothing is ever sent anywhere. */
int prepush_serve_as_remote(const char *git, const char *remote)
{
	scoped_buf struct buf results = { 0 };
	scoped_free char *line = NULL;
	size_t size = 0;

	while (getline(&line, &size, stdin) > 0) {
		if (str_after(line, "capabilities")) {
			puts("push\noption\n");
		} else if (str_after(line, "option ")) {
			puts("ok");
		} else if (str_after(line, "list")) {
			list_refs(git, remote);
			putchar('\n');
		} else if (str_after(line, "push ") && strchr(line, ':')) {
			buf_printf(&results, "ok %s", strrchr(line, ':') + 1);
		} else if (results.length > 0) {
			puts(results.data);
			buf_truncate(&results, 0);
		} else {
			break;
		}
		fflush(stdout);
	}
	return 0;
}
