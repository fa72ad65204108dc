#include "paddock/checkpoint/inspection.h"

#include <stdio.h>
#include <unistd.h>

#include "hardlinks.h"
#include "inventory.h"
#include "moments.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/units.h"
#include "paddock/checkpoint/disarm.h"
#include "paddock/git/index.h"
#include "paddock/git/tree.h"

#define WORK_TREES_MAX 256

/* By how much a lost run may have outlived the last sign of it. */
#define LAST_SIGN_SLACK_MS (15 * SECOND_MS)

/* What is remembered of a workspace from one run to the next. */
struct cache {
	char *path, *text; /* as it was read */
	json_object *root;
};

static struct cache cache_open(const char *workspace)
{
	scoped_free char *state = state_path();
	scoped_free char *key = state_workspace_key(workspace);
	struct cache cache = { .path = xasprintf("%s/workspaces/%s.json", state, key) };

	cache.text = fs_read(AT_FDCWD, cache.path, 16 * MIB);
	if (cache.text)
		cache.root = json_parse_own(cache.text, strlen(cache.text), IGNORED);
	if (!json_get(cache.root, "secrets", json_type_object) ||
	    !json_get(cache.root, "packages", json_type_object)) {
		json_release(&cache.root);
		cache.root = json_object_new_object();
		json_set(cache.root, "secrets", json_object_new_object());
		json_set(cache.root, "packages", json_object_new_object());
		str_replace(&cache.text, json_exact(cache.root, NULL));
	}
	return cache;
}

static void cache_close(struct cache *cache)
{
	const char *text = json_exact(cache->root, NULL);
	scoped_free char *folder = path_parent(cache->path);

	if (!str_eq(text, cache->text) && fs_make_folders(folder, IGNORED) == 0) {
		scoped_fd int dir = fs_open_folder(AT_FDCWD, folder);

		fs_replace(dir, path_base(cache->path), text, strlen(text), IGNORED);
	}
	json_object_put(cache->root);
	free(cache->path);
	free(cache->text);
}

struct filter {
	const char *top;
	json_object *files;	 /* by whole path, the name to read each by */
	json_object *remembered; /* those that runs have had stand-ins for */
	struct buf path;
};

/* A run can add a stand-in to the index. That must not pass for the user's tracking the file. */
static void drop_if_tracked(void *context, const struct git_index_entry *entry)
{
	struct filter *filter = context;
	struct stat info;

	buf_truncate(&filter->path, strlen(filter->top) + 1);
	buf_puts(&filter->path, entry->path);

	const char *path = filter->path.data;
	if (!json_object_object_get(filter->files, path) ||
	    (json_get_bool(filter->remembered, path) && stat(path, &info) == 0 &&
	     (entry->size != (uint32_t)info.st_size ||
	      entry->modified_s != (uint32_t)info.st_mtim.tv_sec ||
	      (entry->modified_ns && entry->modified_ns != (uint32_t)info.st_mtim.tv_nsec))))
		return;
	json_object_object_del(filter->files, path);
	json_object_object_del(filter->remembered, path);
}

/* A folder that is moved changes, and the files in it do not. */
static bool is_recent(const char *path, const struct inspecting *inspecting)
{
	struct stat info;

	if (stat(path, &info) == 0 && time_ns(info.st_ctim) >= inspecting->since_ns)
		return true;

	scoped_free char *folder = path_parent(path);
	const char *below = path_below(folder, inspecting->run->plan.workspace);
	return below && *below && is_recent(folder, inspecting);
}

/* A link stands for the file that it leads to, if that is in the workspace too. */
static void gather_secrets(const struct strv *marked, const struct inspecting *inspecting,
			   json_object *files, struct strv *tops)
{
	struct stat info;

	strv_each(path, marked) {
		if (stat(path, &info) < 0 || !S_ISREG(info.st_mode) || !is_recent(path, inspecting))
			continue;

		scoped_free char *real = fs_resolve(path);
		scoped_free char *folder = path_parent(real);
		scoped_free char *top = strstr(real, "/.git/") ? NULL : git_tree_top(folder);
		const char *below = path_below(path, inspecting->run->plan.workspace);

		if (!str_eq(real, path) && !path_within(real, inspecting->run->plan.workspace))
			continue;
		if (!str_eq(real, path) || !json_get_string(files, real, NULL))
			json_set_string(files, real, below ? below : ".git/config");
		if (top)
			strv_push_unique(tops, top);
	}
}

static void find_secrets(struct inspection *found, const struct strv *marked,
			 const struct inspecting *inspecting, json_object *remembered)
{
	scoped_json json_object *files = json_object_new_object();
	scoped_strv struct strv tops = { 0 };
	json_object_iter each;

	gather_secrets(marked, inspecting, files, &tops);
	strv_each(top, &tops) {
		struct filter filter = { top, files, .remembered = remembered };

		buf_printf(&filter.path, "%s/", filter.top);
		git_index_visit(filter.top, drop_if_tracked, &filter);
		buf_free(&filter.path);
	}
	found->are_secrets_users = inspecting->is_launch || !inspecting->has_acted;
	json_object_object_foreachC(files, each) {
		strv_push(&found->secrets, each.key);
		strv_push(&found->secret_names, json_object_get_string(each.val));
		if (found->are_secrets_users)
			json_set_bool(remembered, each.key, true);
	}
}

bool inspection_is_for(const struct plan *plan)
{
	return plan->workspace != NULL;
}

bool inspection_guards(const struct plan *plan)
{
	return plan->mode == MODE_LIVE && plan_promises(plan)->files;
}

static void list_work_trees(struct inspection *found, const struct inventory *inventory,
			    const char *workspace)
{
	for (size_t i = 0;
	     i < inventory->git_entries.count && found->work_trees.count < WORK_TREES_MAX; i++) {
		scoped_free char *top = path_parent(inventory->git_entries.items[i]);

		if (!str_eq(top, workspace))
			strv_push(&found->work_trees, top);
	}
}

static bool inspect(struct inspection *found, const struct inventory *inventory,
		    const struct inspecting *inspecting)
{
	const struct plan *plan = &inspecting->run->plan;
	const struct disarming disarming = { inspecting->run, inspecting->run_dir,
					     &inventory->git_folders, &inventory->git_entries,
					     inspecting->until_ns };

	if (inspection_guards(plan) && inspecting->is_launch) {
		list_work_trees(found, inventory, plan->workspace);
		disarm_begin(&disarming);
	} else if (inspection_guards(plan)) {
		disarm(&disarming, &found->disarmed);
	}
	if (inspecting->is_over ||
	    inventory->secrets.count + inventory->shared.count + inventory->packages.count == 0)
		return found->disarmed.count > 0;

	SCOPED(cache_close) struct cache cache = cache_open(plan->workspace);
	json_object *stamps = json_get(cache.root, "packages", json_type_object);

	/* A run cannot link to a file outside, so what it installs itself needs no look. */
	if (inspection_guards(plan))
		found->copies += hardlinks_unshare(inventory, inspecting->large,
						   inspecting->has_acted ? NULL : stamps,
						   &found->still_shared);
	find_secrets(found, &inventory->secrets, inspecting,
		     json_get(cache.root, "secrets", json_type_object));
	return found->disarmed.count > 0 || found->copies > 0;
}

bool inspection_of_tree(struct inspection *found, struct history *history, int64_t tree,
			struct inspecting inspecting)
{
	scoped_inventory struct inventory inventory = { 0 };

	inventory_of_tree(&inventory, history, tree);
	inspecting.run = history->run;
	inspecting.run_dir = history->run_dir;
	inspecting.large = history->db.large;
	if (history->run->plan.mode == MODE_WORKTREE && !inspecting.is_over)
		inventory_of_brought(&inventory, history->run, history->run_dir,
				     inspecting.is_launch, inspecting.since_ns);
	return inspect(found, &inventory, &inspecting);
}

void inspection_at_launch(struct inspection *found, const struct run *run, int run_dir)
{
	scoped_inventory struct inventory inventory = { 0 };
	const struct inspecting inspecting = { run, run_dir, -1, .is_launch = true };

	if (run->plan.mode == MODE_WORKTREE)
		inventory_of_brought(&inventory, run, run_dir, true, 0);
	else
		found->has_foreign = inventory_from_disk(&inventory, run, true);
	inspect(found, &inventory, &inspecting);
}

void inspection_disarm(struct inspection *found, const struct run *run, int run_dir)
{
	int64_t last_ms = run->started_ms + run->status.duration_ms + LAST_SIGN_SLACK_MS;
	int64_t until_ns = run->status.end_reason == END_LOST ? last_ms * 1000000 : 0;
	scoped_inventory struct inventory inventory = { 0 };

	if (!inspection_guards(&run->plan))
		return;
	inventory_from_disk(&inventory, run, false);
	inspect(found, &inventory,
		&(struct inspecting){ run, run_dir, -1, .until_ns = until_ns, .is_over = true });
}

static bool has_secrets(const void *found)
{
	return ((const struct inspection *)found)->secrets.count > 0;
}

static const struct field inspection_fields[] = {
	FIELD(struct inspection, secrets, "secrets", .omit_empty = true),
	FIELD(struct inspection, secret_names, "secretNames", .omit_empty = true),
	FIELD(struct inspection, work_trees, "workTrees", .omit_empty = true),
	FIELD(struct inspection, still_shared, "stillShared", .omit_empty = true),
	FIELD(struct inspection, disarmed, "disarmed", .omit_empty = true),
	FIELD(struct inspection, copies, "copies", .omit_empty = true),
	FIELD(struct inspection, are_secrets_users, "areSecretsUsers", .when = has_secrets),
	FIELDS_END,
};

json_object *inspection_to_json(const struct inspection *found)
{
	return fields_to_json(inspection_fields, found);
}

void inspection_from_json(struct inspection *found, json_object *object)
{
	fields_read(inspection_fields, found, object);
}

void inspection_free(struct inspection *found)
{
	fields_free(inspection_fields, found);
}
