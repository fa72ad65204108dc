#include "inventory.h"

#include <unistd.h>

#include "moments.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/git/index.h"
#include "paddock/git/tree.h"
#include "paddock/secrets/secrets.h"
#include "paddock/store/worktree.h"
#include "walk.h"

/* Next.js copies dotenv files into its build, which is not otherwise looked into. */
static void note_built_copies(struct inventory *inventory, const char *path)
{
	scoped_free char *folder = path_join(path, "standalone");
	scoped_strv struct strv names = { 0 };

	fs_list(AT_FDCWD, folder, &names);
	strv_each(name, &names)
		if (secrets_are_likely_in(name))
			strv_adopt(&inventory->secrets, path_join(folder, name));
}

static void note(struct inventory *inventory, const char *path, uint8_t marks)
{
	if (marks & MARK_SECRET)
		strv_push(&inventory->secrets, path);
	if (marks & MARK_SHARED)
		strv_push(&inventory->shared, path);
	if (marks & MARK_GIT_FOLDER)
		strv_push(&inventory->git_folders, path);
	if (marks & MARK_GIT_ENTRY)
		strv_push(&inventory->git_entries, path);
	if (marks & MARK_PACKAGES)
		strv_push(&inventory->packages, path);
	if ((marks & MARK_PACKAGES) && str_ends_in(path, "/.next"))
		note_built_copies(inventory, path);
}

static void note_tree(struct inventory *inventory, struct database *db, const char *path,
		      const struct entry *entry)
{
	scoped_listing struct listing listing = { 0 };

	note(inventory, path, entry->marks);
	if (entry->marks & MARK_BELOW)
		listing_load(&listing, db, entry);
	for (const struct entry *each = listing.items; each && each < listing.items + listing.count;
	     each++) {
		scoped_free char *below = each->marks ? path_join(path, each->name) : NULL;

		if (below)
			note_tree(inventory, db, below, each);
	}
}

void inventory_of_tree(struct inventory *inventory, struct history *history, int64_t tree)
{
	for (enum part part = 0; part < PART_COUNT; part++) {
		struct entry top = tree_part(&history->db, tree, part);
		scoped_free char *path = history_path(history, part, "");

		note_tree(inventory, &history->db, path, &top);
	}
}

/* To save reading them. One that is named like a secret is left for a closer look. */
static void note_tracked(void *tracked, const struct git_index_entry *entry)
{
	if (secrets_may_be_in(entry->path) && !secrets_are_likely_in(entry->path))
		json_set_bool(tracked, entry->path, true);
}

static void note_files(struct inventory *inventory, const struct folder *folder, const char *top,
		       int root, json_object *tracked)
{
	for (size_t i = 0; folder->entry->keeping == KEPT_COPY && i < folder->listing.count; i++) {
		struct entry *entry = &folder->listing.items[i];

		if (!entry_has_content(entry) || (!tracked && !entry->marks))
			continue;

		scoped_free char *path = node_path_below(folder->path, entry->name);
		if (tracked && !json_get_bool(tracked, path) &&
		    walk_holds_secrets(root, folder->part, path, entry))
			entry->marks |= MARK_SECRET;

		scoped_free char *whole = entry->marks ? path_join(top, path) : NULL;
		note(inventory, whole, entry->marks);
	}
}

bool inventory_from_disk(struct inventory *inventory, const struct run *run, bool wants_secrets)
{
	const char *workspace = run->plan.workspace;
	SCOPED(git_folders_free) struct git_folders git = git_folders_find(workspace);
	bool is_git_outside = git.common && !path_within(git.common, workspace);
	const char *tops[PART_COUNT] = { workspace, is_git_outside ? git.common : NULL };
	scoped_json json_object *tracked = wants_secrets ? json_object_new_object() : NULL;
	scoped_free char *state = state_path();
	SCOPED(walk_free) struct walk walk = { 0 };
	struct walk_options options = { .top = workspace,
					.seeks_only_repositories = !wants_secrets };

	stat(state, &options.state);
	for (enum part part = 0; part < PART_COUNT; part++)
		options.roots[part] = tops[part] ?
					      fs_open_exact(tops[part], O_RDONLY | O_DIRECTORY) :
					      -1;
	walk_tree(&walk, NULL, &options);
	if (tracked)
		git_index_visit(workspace, note_tracked, tracked);
	for (size_t i = 0; i < walk.count; i++) {
		const struct folder *folder = walk.folders[i];
		scoped_free char *whole = path_join(tops[folder->part], folder->path);

		note_files(inventory, folder, tops[folder->part], options.roots[folder->part],
			   tracked);
		walk_mark_folder(folder, &options);
		note(inventory, whole, folder->entry->marks);
	}
	for (enum part part = 0; part < PART_COUNT; part++)
		fd_close(&options.roots[part]);
	return walk.has_foreign;
}

static bool has_changed_since(const struct folder *folder, const struct entry *entry,
			      int64_t since_ns)
{
	return entry->changed_ns >= since_ns ||
	       (folder && folder->parent &&
		has_changed_since(folder->parent, folder->entry, since_ns));
}

void inventory_of_brought(struct inventory *inventory, const struct run *run, int run_dir,
			  bool is_launch, int64_t since_ns)
{
	const char *workspace = run->plan.workspace;
	scoped_strv struct strv paths = { 0 };
	SCOPED(walk_free) struct walk walk = { 0 };

	(is_launch ? worktree_list_brought : worktree_list_views)(run_dir, &paths);
	if (paths.count == 0 || !(is_launch || run->has_way_out))
		return;

	scoped_fd int root = fs_open_exact(workspace, O_RDONLY | O_DIRECTORY);
	walk_tree(&walk, NULL, &(struct walk_options){ .roots = { root, -1 }, .only = &paths });
	for (size_t i = 0; i < walk.count; i++) {
		const struct folder *folder = walk.folders[i];
		scoped_free char *whole = path_join(workspace, folder->path);

		if (str_ends_in(whole, "/.next"))
			note_built_copies(inventory, whole);
		for (size_t j = 0; folder->entry->keeping == KEPT_COPY && j < folder->listing.count;
		     j++) {
			const struct entry *entry = &folder->listing.items[j];
			scoped_free char *path = node_path_below(folder->path, entry->name);

			if (entry_has_content(entry) &&
			    has_changed_since(folder, entry, since_ns) &&
			    walk_holds_secrets(root, PART_FILES, path, entry))
				strv_adopt(&inventory->secrets, path_join(workspace, path));
		}
	}
}

void inventory_free(struct inventory *inventory)
{
	strv_free(&inventory->secrets);
	strv_free(&inventory->shared);
	strv_free(&inventory->git_folders);
	strv_free(&inventory->git_entries);
	strv_free(&inventory->packages);
}
