#include "paddock/workspace/upstream.h"

#include <stdio.h>
#include <unistd.h>

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/tree.h"
#include "paddock/base/units.h"
#include "paddock/git/refs.h"

#define SYNCED "synced"
#define TIPS SYNCED "/tips"
#define PATHS "paths.json"

char *upstream_being_merged(const struct plumbing *plumbing)
{
	scoped_fd int repo = fs_open_folder(AT_FDCWD, plumbing->runs.own);
	scoped_free char *text = fs_read_beneath(repo, "MERGE_HEAD", KIB);

	if (text)
		text[strcspn(text, "\n")] = '\0';
	return text && git_is_object_id(text) ? TAKE(text) : NULL;
}

/* Borrowed; or NULL. */
static const char *find_latest(const struct plumbing *plumbing, const struct strv *tips)
{
	scoped_free char *merging = upstream_being_merged(plumbing);
	scoped_git_refs struct git_refs refs = { 0 };

	git_refs_load(&refs, &plumbing->runs, NULL, IGNORED);
	for (size_t i = tips->count; i-- > 0;)
		if ((merging && str_eq(merging, tips->items[i])) ||
		    (refs.commit && plumbing_is_ancestor(plumbing, tips->items[i], refs.commit)))
			return tips->items[i];
	return NULL;
}

static enum node_type type_of(unsigned mode)
{
	if (git_mode_has_content(mode))
		return NODE_FILE;
	return mode ? NODE_FOLDER : NODE_ABSENT;
}

/* Only the latest is kept. */
static int write_folder(const struct plumbing *plumbing, const char *commit, struct error *err)
{
	const struct workspace *workspace = plumbing->workspace;
	scoped_fd int synced = fs_open_folder(workspace->dir, SYNCED);
	scoped_free char *place = path_join(workspace->path, SYNCED "/draft/files");
	scoped_json json_object *types = json_object_new_object();
	scoped_tree_changes struct tree_changes changes = { 0 };
	scoped_strv struct strv older = { 0 };
	size_t length;

	fs_list_folders(synced, ".", &older);
	strv_each(name, &older)
		if (tree_remove(synced, name, err) < 0)
			return -1;
	if (plumbing_compare(plumbing, workspace->commit, commit, &changes, err) < 0)
		return -1;
	for (size_t i = 0; i < changes.count; i++)
		json_set_int(types, changes.items[i].path, type_of(changes.items[i].modes[1]));

	scoped_fd int files = plumbing_write_files(plumbing, commit, &changes, place, err);
	scoped_fd int draft = fs_open_folder(synced, "draft");
	const char *text = json_exact(types, &length);
	if (files < 0 || fs_replace(draft, PATHS, text, length, err) < 0)
		return -1;
	if (renameat(synced, "draft", synced, commit) < 0)
		return error_errno(err, "cannot write in %s/" SYNCED, workspace->path);
	return 0;
}

int upstream_load(struct synced_commit *upstream, const struct workspace *workspace,
		  struct error *err)
{
	scoped_plumbing struct plumbing plumbing = { 0 };
	scoped_strv struct strv tips = { 0 };

	upstream_list_tips(workspace, &tips);
	if (tips.count == 0)
		return 0;
	if (plumbing_open(&plumbing, workspace, err) < 0)
		return -1;

	const char *commit = find_latest(&plumbing, &tips);
	if (!commit)
		return 0;

	scoped_free char *paths = xasprintf(SYNCED "/%s/" PATHS, commit);
	scoped_free char *files = xasprintf(SYNCED "/%s/files", commit);
	if (!fs_exists(workspace->dir, paths) && write_folder(&plumbing, commit, err) < 0)
		return error_context(err, "cannot read what the run was synced with");

	scoped_free char *text = fs_read(workspace->dir, paths, GIB);
	upstream->types = json_parse_own(text ? text : "", text ? strlen(text) : 0, err);
	if (!upstream->types)
		return error_context(err, "%s/%s", workspace->path, paths);
	upstream->commit = xstrdup(commit);
	upstream->files = fs_open_folder(workspace->dir, files);
	return 0;
}

void upstream_free(struct synced_commit *upstream)
{
	if (upstream->commit)
		fd_close(&upstream->files);
	free(TAKE(upstream->commit));
	json_release(&upstream->types);
}

bool upstream_find(const struct synced_commit *upstream, const char *path, struct node *node)
{
	int64_t type = json_get_int(upstream->types, path, -1);

	if (type == NODE_FILE)
		*node = node_at(upstream->files, path);
	else if (type >= 0)
		*node = (struct node){ type == NODE_FOLDER ? NODE_FOLDER : NODE_ABSENT,
				       .mode = 0755 };
	return type >= 0;
}

void upstream_list_tips(const struct workspace *workspace, struct strv *tips)
{
	fs_read_split(workspace->dir, TIPS, 16 * MIB, "\n", tips);
}

int upstream_add_tip(const struct workspace *workspace, const char *commit, struct error *err)
{
	scoped_fd int synced = fs_open_making(workspace->dir, TIPS, NULL);
	scoped_fd int file = openat(synced, path_base(TIPS),
				    O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
	scoped_free char *line = xasprintf("%s\n", commit);

	if (file < 0 || fd_write_all(file, line, strlen(line)) < 0 || fsync(file) < 0 ||
	    fsync(synced) < 0)
		return error_errno(err, "cannot write %s/" TIPS, workspace->path);
	return 0;
}
