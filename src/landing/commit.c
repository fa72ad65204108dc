/*
 * Makes drafted commits again with the user's own "git commit". That works in a work tree of its
 * own, which no branch or list knows of, so a hook that refuses leaves nothing behind.
 */
#include "series.h"

#include <sys/file.h>
#include <unistd.h>

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/text.h"
#include "paddock/base/tree.h"
#include "paddock/git/user.h"
#include "paddock/store/worktree.h"

/* Within the user's git folder, so that settings which go by that folder's path hold for it too. */
#define OWN_FOLDER "paddock-landing"
#define SAID_MAX_LINES 30

struct committing {
	const char *top;
	char *git, *tree, *hooks;
	struct landing *landing;
};

static void committing_free(struct committing *committing)
{
	tree_remove(AT_FDCWD, committing->git, IGNORED);
	tree_remove(AT_FDCWD, committing->tree, IGNORED);
	free(committing->git);
	free(committing->tree);
	free(committing->hooks);
}

/* The user's own, even where the setting names a folder that the run has changed. */
static char *find_hooks(const char *top)
{
	scoped_free char *named = user_git_ask(top, "rev-parse --git-path hooks", NULL, IGNORED);

	return path_absolute(top, named ? named : ".git/hooks");
}

void series_foresee(const char *top, struct landing *landing)
{
	scoped_free char *hooks = find_hooks(top);
	scoped_free char *signs = user_git_ask(top, "config --type=bool commit.gpgsign", NULL,
					       IGNORED);

	landing->signs = signs && str_eq(signs, "true");
	for (const char *const *name =
		     WORDS("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit");
	     *name; name++) {
		scoped_free char *hook = path_join(hooks, *name);

		landing->runs_hooks |= access(hook, X_OK) == 0;
	}
}

static void set_up(const struct committing *committing, const char *words, const char *const *more,
		   struct tool *git)
{
	user_git(git, committing->tree,
		 "-c core.sparseCheckout=false -c core.fsmonitor=false -c core.splitIndex=false "
		 "-c maintenance.auto=false -c gc.auto=0 -c submodule.recurse=false -c",
		 NULL);
	strv_printf(&git->argv, "core.hooksPath=%s", committing->hooks);
	strv_split(&git->argv, words, " ");
	tool_add(git, more);
	strv_printf(&git->environment, "GIT_DIR=%s", committing->git);
	strv_printf(&git->environment, "GIT_WORK_TREE=%s", committing->tree);
}

static char *ask(const struct committing *committing, const char *words, const char *const *more,
		 struct error *err)
{
	scoped_tool struct tool git = { 0 };

	set_up(committing, words, more, &git);
	return tool_ask(&git, err);
}

static int write_line(const struct committing *committing, const char *name, const char *line,
		      struct error *err)
{
	scoped_fd int dir = fs_open_folder(AT_FDCWD, committing->git);
	scoped_free char *text = xasprintf("%s\n", line);

	return fs_replace(dir, name, text, strlen(text), err);
}

/* A reftable's HEAD is in its tables, for which git must make a folder. */
static int make_folders(const struct committing *committing, const struct git_folders *users,
			const char *onto, struct error *err)
{
	scoped_free char *private = path_join(users->own, "config.worktree");
	scoped_free char *tables = path_join(committing->git, "reftable");
	bool has_tables = fs_has(users->common, "reftable");

	if (tree_remove(AT_FDCWD, committing->git, err) < 0 ||
	    tree_remove(AT_FDCWD, committing->tree, err) < 0 ||
	    fs_make_folders(has_tables ? tables : committing->git, err) < 0 ||
	    fs_make_folders(committing->tree, err) < 0 ||
	    write_line(committing, GIT_COMMON_FILE, users->common, err) < 0 ||
	    write_line(committing, "HEAD", has_tables ? GIT_NO_BRANCH : onto, err) < 0)
		return -1;

	scoped_fd int dir = fs_open_folder(AT_FDCWD, committing->git);
	scoped_free char *said = has_tables ? ask(committing, "update-ref --no-deref HEAD",
						  WORDS(onto), err) :
					      xstrdup("");

	if (fs_exists(AT_FDCWD, private) && tree_copy(private, dir, "config.worktree", err) < 0)
		return -1;
	return said ? 0 : -1;
}

/*
 * Hooks need the user's dependencies, and must not build in the user's folders. Each is a folder
 * of links, since git ignores "node_modules/" only if that is one.
 */
static void link_ignored(const struct committing *committing, const struct run *run)
{
	static const char *const dependencies[] = { "node_modules", ".venv",   "venv",
						    "vendor",	    ".bundle", "_" };
	scoped_fd int run_dir = fs_open_folder(AT_FDCWD, run->dir);
	scoped_fd int tree = fs_open_folder(AT_FDCWD, committing->tree);
	scoped_strv struct strv paths = { 0 };

	worktree_list_brought(run_dir, &paths);
	strv_each(path, &paths) {
		scoped_free char *users = path_join(committing->top, path);
		scoped_fd int parent = node_open_parent(tree, path);
		scoped_strv struct strv names = { 0 };

		if (STR_INDEX(dependencies, path_base(path)) < 0 ||
		    mkdirat(parent, path_base(path), 0700) < 0)
			continue;

		scoped_fd int folder = node_open_folder(tree, path);
		fs_list(AT_FDCWD, users, &names);
		strv_each(name, &names) {
			scoped_free char *target = path_join(users, name);

			if (symlinkat(target, folder, name) < 0)
				break;
		}
	}
}

static int refuse(const struct committing *committing, const char *message, const struct buf *said,
		  struct error *err)
{
	scoped_strv struct strv lines = { 0 };

	strv_split(&lines, buf_text(said), "\r\n");
	for (size_t i = lines.count - MIN(lines.count, (size_t)SAID_MAX_LINES); i < lines.count;
	     i++)
		strv_push(&committing->landing->notes, lines.items[i]);
	return error_set(err, "nothing was changed, as your own git would not commit \"%.*s\"",
			 (int)MIN(strcspn(message, "\n"), 100U), message);
}

/* `draft` is a commit, its parents, its date and its message, on lines of their own. */
static int commit_one(const struct committing *committing, const struct run *run, char *draft,
		      struct error *err)
{
	const char *commit = strsep(&draft, "\n"), *parents = strsep(&draft, "\n"),
		   *date = strsep(&draft, "\n");
	bool runs_hooks = committing->landing->runs_hooks;
	scoped_buf struct buf message = { 0 };
	scoped_buf struct buf said = { 0 };
	scoped_tool struct tool git = { .input = &message, .errors = &said };
	scoped_free char *read = ask(committing,
				     runs_hooks ? "read-tree --reset -u" : "read-tree --reset -i",
				     WORDS(commit), err);

	if (!read || !draft ||
	    (strchr(parents, ' ') &&
	     write_line(committing, "MERGE_HEAD", strchr(parents, ' ') + 1, err) < 0))
		return -1;
	if (runs_hooks)
		link_ignored(committing, run);
	buf_puts(&message, draft);
	set_up(committing,
	       "commit --quiet --no-status --allow-empty --cleanup=whitespace --file=- --date",
	       WORDS(date), &git);
	return tool_run(&git, 0, NULL, err) < 0 ? refuse(committing, draft, &said, err) : 0;
}

int series_commit(const struct run *run, const char *onto, struct landing *landing,
		  struct error *err)
{
	const char *top = run->plan.workspace;
	SCOPED(git_folders_free) struct git_folders users = git_folders_find(top);
	scoped_tool struct tool log = { 0 };
	scoped_buf struct buf output = { 0 };
	scoped_strv struct strv drafts = { 0 };

	if (!users.own)
		return error_set(err, "%s is no longer a repository", top);

	scoped_free char *name = xasprintf(OWN_FOLDER "-%s", run_short_id(run->id));
	SCOPED(committing_free)
	struct committing committing = { top, path_join(users.own, name),
					 path_join(run->dir, "changes/landing"), find_hooks(top),
					 landing };

	user_git(&log, top,
		 "log --reverse --first-parent --no-show-signature --encoding=UTF-8 -z --date=raw "
		 "--format=%H%n%P%n%ad%n%B",
		 WORDS(landing->commit, "--not", onto, "--"));
	if (tool_run(&log, 0, &output, err) < 0 || make_folders(&committing, &users, onto, err) < 0)
		return -1;
	tool_split(&output, &drafts);
	strv_each(draft, &drafts)
		if (commit_one(&committing, run, draft, err) < 0)
			return -1;
	scoped_free char *changed = ask(&committing, "diff-tree -r --name-only",
					WORDS(landing->commit, "HEAD"), IGNORED);
	if (changed && *changed)
		strv_printf(&landing->notes,
			    "your hooks have changed %.*s%s; after a merge, \"paddock sync %s\" "
			    "gives the run that version",
			    (int)strcspn(changed, "\n"), changed,
			    strchr(changed, '\n') ? " and more" : "", run_short_id(run->id));
	free(landing->commit);
	landing->commit = ask(&committing, "rev-parse --verify HEAD", NULL, err);
	return landing->commit ? 0 : -1;
}
