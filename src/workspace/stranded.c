#include "paddock/workspace/stranded.h"

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/units.h"

#define LOG_MAX_BYTES (16 * MIB)
#define FOLDERS_MAX 2000

/* A line of git's log of HEAD ends in "> SECONDS ZONE<tab>WHAT". */
static bool tells_of_new_commit(const char *line, int64_t since_s)
{
	const char *what = strchr(line, '\t');
	const char *time = what ? memrchr(line, '>', (size_t)(what - line)) : NULL;

	return time && strtoll(time + 1, NULL, 10) >= since_s && !str_after(what, "\tclone") &&
	       !str_after(what, "\tcheckout") && !str_after(what, "\treset") &&
	       !str_ends_in(what, ": Fast-forward");
}

/* A clone or a fetch brings objects too, so the log is what tells. */
static bool holds_commits(const struct workspace *workspace, int root, const char *folder)
{
	scoped_free char *objects = path_join(folder, "objects");
	scoped_free char *name = path_join(folder, "logs/HEAD");
	scoped_free char *log = node_at(root, objects).type == NODE_FOLDER ?
					fs_read_beneath(root, name, LOG_MAX_BYTES) :
					NULL;

	for (char *rest = log, *line; (line = strsep(&rest, "\n"));)
		if (tells_of_new_commit(line, workspace->since_ns / 1000000 / SECOND_MS - 1))
			return true;
	return false;
}

static void note(struct changes *changes, const char *what, const char *name)
{
	if (changes->stranded++ < SKIPPED_MAX)
		strv_adopt(&changes->skipped,
			   xasprintf("the commits in %s%.300s: only the workspace's own repository "
				     "gets any; a rerun can \"git bundle\" them into the outbox",
				     what, name));
}

bool stranded_note(struct changes *changes, const char *path)
{
	bool holds = holds_commits(changes->workspace, changes->workspace->tree, path);

	if (holds)
		note(changes, "", path);
	return holds;
}

void stranded_note_submodules(struct changes *changes)
{
	const struct workspace *workspace = changes->workspace;
	scoped_free char *place = workspace->common && !workspace->is_temporary ?
					  workspace_runs_git(workspace) :
					  NULL;
	scoped_fd int git = place ? fs_open_beneath(workspace->dir, place, O_PATH | O_DIRECTORY) :
				    -1;
	scoped_strv struct strv folders = { 0 };

	strv_push(&folders, "modules");
	for (size_t i = 0; git >= 0 && i < MIN(folders.count, (size_t)FOLDERS_MAX); i++) {
		scoped_fd int folder = fs_open_beneath(git, folders.items[i], O_PATH | O_DIRECTORY);
		scoped_strv struct strv names = { 0 };

		if (folder < 0)
			continue;
		if (holds_commits(workspace, git, folders.items[i]))
			note(changes, "the submodule ", path_below(folders.items[i], "modules"));
		/* A submodule's name may hold slashes, and it may have submodules itself. */
		fs_list_some(folder, ".", FOLDERS_MAX, NULL, &names);
		for (size_t j = 0; j < names.count; j++)
			if (!str_eq(names.items[j], "objects"))
				strv_adopt(&folders, path_join(folders.items[i], names.items[j]));
	}
}
