#include "base.h"

#include <errno.h>
#include <stdio.h>

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/tree.h"
#include "paddock/base/units.h"
#include "paddock/files/merge.h"

#define MARK_ABSENT 0600
#define MARK_NOT_KEPT 0400
#define KEPT_FILE_MAX_BYTES (4 * MIB)
#define KEPT_MAX_BYTES (256 * MIB) /* at a time */

struct keeping {
	const struct workspace *workspace;
	int64_t room, most;
};

static void mark(const struct workspace *workspace, const char *path, mode_t meaning)
{
	scoped_fd int parent = node_open_parent(workspace->base, path);
	mode_t mask = umask(0);

	if (parent >= 0)
		mkfifoat(parent, path_base(path), meaning);
	umask(mask);
}

/* The copy counts only if the user has not touched the file by the time that it is made. */
static void keep(struct keeping *keeping, const struct node *hosts)
{
	const struct workspace *workspace = keeping->workspace;
	scoped_fd int parent = node_open_parent(workspace->base, hosts->name);

	if (hosts->type == NODE_FOLDER) {
		mode_t mask = umask(0);

		mkdirat(parent, path_base(hosts->name), hosts->mode);
		umask(mask);
		return;
	}
	if (hosts->size > MIN(keeping->room, keeping->most)) {
		mark(workspace, hosts->name, MARK_NOT_KEPT);
		return;
	}
	keeping->room -= hosts->size;
	tree_remove(workspace->dir, BASE_DRAFT, IGNORED);
	if (node_copy(hosts, workspace->dir, BASE_DRAFT) == 0 &&
	    node_at(hosts->root, hosts->name).changed_ns == hosts->changed_ns)
		renameat(workspace->dir, BASE_DRAFT, parent, path_base(hosts->name));
}

/* Moving a folder changes one of its own times, and none of what it holds. */
static bool may_have_moved(const struct workspace *workspace, const char *path)
{
	for (const char *end = path; *end && (end = strchr(end + 1, '/'));) {
		scoped_free char *above = xstrndup(path, (size_t)(end - path));
		struct node folder = node_at(workspace->host, above);

		if (folder.changed_ns >= workspace->since_ns &&
		    folder.changed_ns != folder.modified_ns)
			return true;
	}
	return false;
}

/* A folder's time changes whenever a name goes from it. */
static bool was_absent(const struct workspace *workspace, const char *path)
{
	scoped_free char *above = xstrdup(path);
	struct node folder;

	do {
		above[MAX(path_base(above) - above - 1, 0)] = '\0';
		folder = node_at(workspace->host, above);
	} while (folder.type == NODE_ABSENT && *above);
	return folder.type != NODE_ABSENT && folder.changed_ns < workspace->since_ns &&
	       !may_have_moved(workspace, path);
}

/* Says whether it is settled without git. */
static bool look_up(struct keeping *keeping, const char *path, struct node *before)
{
	const struct workspace *workspace = keeping->workspace;

	*before = node_at(workspace->base, path);

	bool is_marked = before->type == NODE_SPECIAL;
	if (before->is_cut_off || (is_marked && before->mode == MARK_ABSENT))
		before->type = NODE_ABSENT;
	else if (before->type == NODE_ABSENT && workspace->run->plan.mode != MODE_REVIEW)
		return false;
	if (before->is_cut_off ||
	    (is_marked ? before->type == NODE_ABSENT : before->type != NODE_ABSENT))
		return true;

	struct node hosts = node_at(workspace->host, path);
	bool is_untouched = node_has_content(&hosts) && hosts.changed_ns < workspace->since_ns &&
			    !may_have_moved(workspace, path);

	if (is_untouched || (hosts.type == NODE_FOLDER && !is_marked)) {
		keep(keeping, &hosts);
		*before = node_at(workspace->base, path);
		*before = before->type == hosts.type ? *before : hosts;
		return true;
	}
	if (is_marked || hosts.type >= NODE_SPECIAL) {
		*before = hosts.type == NODE_SPECIAL ? hosts :
						       (struct node){ .type = NODE_UNKNOWN };
		return true;
	}
	if (hosts.type == NODE_ABSENT && was_absent(workspace, path)) {
		mark(workspace, path, MARK_ABSENT);
		return true;
	}
	return false;
}

/*
 * The user's edits show through an overlay, so the run may have started from one. It has if its
 * version holds the whole of that edit, which an apply then keeps.
 */
static bool builds_on_edit(const struct changes *changes, const struct change *change,
			   const struct node *launched, const struct node *hosts)
{
	if (hosts->changed_ns == launched->changed_ns ||
	    hosts->changed_ns > change->after.changed_ns || hosts->type != change->after.type ||
	    ledger_find(&changes->ledger, change->path, &(struct node){ 0 }))
		return false;
	return hosts->type == NODE_FOLDER ?
		       launched->type != NODE_FOLDER || hosts->mode == change->after.mode :
		       merge_is_within(launched, hosts, &change->after);
}

/* Says whether the first checkpoint settles it. */
static bool look_up_stored(struct keeping *keeping, const struct changes *changes,
			   struct change *change)
{
	const struct workspace *workspace = keeping->workspace;

	change->before = changes->history ? history_base(changes->history, change->path) :
					    (struct node){ .type = NODE_UNKNOWN };
	if (change->before.type == NODE_UNKNOWN || workspace->run->plan.mode != MODE_REVIEW)
		return change->before.type != NODE_UNKNOWN;

	struct node kept = node_at(workspace->base, change->path),
		    hosts = node_at(workspace->host, change->path);
	if (kept.type == NODE_ABSENT && builds_on_edit(changes, change, &change->before, &hosts)) {
		keep(keeping, &hosts);
		kept = node_at(workspace->base, change->path);
		kept = kept.type == hosts.type ? kept : hosts;
	} else if (kept.type == NODE_ABSENT && change->before.type == NODE_FOLDER) {
		keep(keeping,
		     &(struct node){ NODE_FOLDER, change->before.mode, .name = change->path });
	}
	if (node_has_content(&kept) || kept.type == NODE_FOLDER)
		change->before = kept;
	else if (change->before.type == NODE_ABSENT && change->after.type == NODE_ABSENT &&
		 !change->is_implied && hosts.type != NODE_ABSENT)
		/* The user has made it since, and the run has removed it. */
		change->before.type = NODE_UNKNOWN;
	return true;
}

/* A view shows the user's own file, which says what it was only if it has not changed since. */
static bool look_up_viewed(const struct workspace *workspace, struct change *change)
{
	if (!path_within_any(change->path, &workspace->viewed))
		return false;
	change->before = node_at(workspace->host, change->path);
	if (node_has_content(&change->before) && change->before.changed_ns >= workspace->since_ns &&
	    !node_is_like(&change->before, &change->after))
		change->before = (struct node){ .type = NODE_UNKNOWN };
	return true;
}

/* Moves into base/ what it lacks of the draft's folder at `path`. */
static int adopt_draft(const struct workspace *workspace, int draft, const char *path,
		       struct error *err)
{
	scoped_fd int from = node_open_folder(draft, path);
	scoped_fd int to = node_open_folder(workspace->base, path);
	scoped_strv struct strv names = { 0 };
	scoped_strv struct strv shared = { 0 };

	if (from < 0 || to < 0 || fs_list(from, ".", &names) < 0)
		return errno == ENOTDIR || errno == ELOOP ?
			       0 :
			       error_errno(err, "cannot open %s/base/%s", workspace->path, path);
	strv_each(name, &names) {
		if (node_at(to, name).type != NODE_ABSENT)
			strv_adopt(&shared, node_path_below(path, name));
		else if (renameat(from, name, to, name) < 0)
			return error_errno(err, "cannot add to %s/base", workspace->path);
	}
	fd_close(&from);
	fd_close(&to);
	for (size_t i = 0; i < shared.count; i++)
		if (adopt_draft(workspace, draft, shared.items[i], err) < 0)
			return -1;
	return 0;
}

/* It passes over the paths that the index lacks. */
static int ask_git(const struct workspace *workspace, const struct buf *paths, struct error *err)
{
	scoped_free char *place = path_join(workspace->path, BASE_DRAFT);
	scoped_tool struct tool git = { .input = paths, .fatal_words = "unable to write file" };

	if (!workspace->git.common || paths->length == 0)
		return 0;
	if (tree_remove(workspace->dir, BASE_DRAFT, err) < 0)
		return -1;

	scoped_fd int draft = fs_make_way(workspace->dir, BASE_DRAFT "/any");
	if (draft < 0)
		return error_errno(err, "cannot create %s", place);
	workspace_git(workspace, place, "checkout-index --quiet --stdin -z", &git);
	strv_push(&git.writable, place);
	workspace_git_filters(workspace, workspace->git.common, &git);

	int result = tool_run(&git, 1, NULL, err) < 0 ? -1 : adopt_draft(workspace, draft, "", err);
	tree_remove(workspace->dir, BASE_DRAFT, IGNORED);
	return result;
}

/* Git has no such file. One that the run has never seen, in a folder that it removed, is the user's
 * new one. */
static void settle_unheld(const struct workspace *workspace, struct change *change, bool is_certain)
{
	if (workspace->run->plan.mode != MODE_REVIEW || change->is_implied)
		return;
	if (node_at(workspace->host, change->path).type != NODE_ABSENT)
		change->before.type = NODE_UNKNOWN;
	else if (is_certain)
		mark(workspace, change->path, MARK_ABSENT);
}

int base_resolve(struct changes *changes, bool keeps_all, struct error *err)
{
	const struct workspace *workspace = changes->workspace;
	struct keeping keeping = { workspace, keeps_all ? INT64_MAX : KEPT_MAX_BYTES,
				   keeps_all ? INT64_MAX : KEPT_FILE_MAX_BYTES };
	scoped_free bool *is_settled = xcalloc(changes->count + 1, sizeof(bool));
	scoped_buf struct buf wanted = { 0 };

	for (size_t i = 0; i < changes->count; i++) {
		struct change *change = &changes->items[i];

		is_settled[i] = upstream_find(&changes->upstream, change->path, &change->before) ||
				look_up_viewed(workspace, change) ||
				look_up_stored(&keeping, changes, change) ||
				look_up(&keeping, change->path, &change->before);
		if (!is_settled[i])
			buf_append(&wanted, change->path, strlen(change->path) + 1);
	}

	bool is_answered = ask_git(workspace, &wanted, err) == 0;
	if (!is_answered && workspace->run->plan.mode != MODE_REVIEW)
		return -1;
	for (size_t i = 0; i < changes->count; i++) {
		struct change *change = &changes->items[i];

		if (is_settled[i])
			continue;
		change->before = node_at(workspace->base, change->path);
		if (change->before.type == NODE_ABSENT)
			settle_unheld(workspace, change, is_answered);
	}
	return 0;
}

void base_keep(const struct workspace *workspace, const struct strv *paths)
{
	struct keeping keeping = { workspace, KEPT_MAX_BYTES, KEPT_FILE_MAX_BYTES };
	struct node before;

	strv_each(path, paths) {
		for (const char *end = path; (end = strchr(end + 1, '/'));) {
			scoped_free char *above = xstrndup(path, (size_t)(end - path));

			look_up(&keeping, above, &before);
		}
		look_up(&keeping, path, &before);
	}
}
