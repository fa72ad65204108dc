#include "paddock/checkpoint/history.h"

#include <errno.h>

#include "gitfiles.h"
#include "moments.h"
#include "objects.h"
#include "paddock/base/path.h"

static int explain_absence(const struct run *run, struct error *err)
{
	const struct plan *plan = &run->plan;
	const char *id = run_short_id(run->id);

	if (plan_starts_empty(plan))
		error_set(err, "a run in %s mode has no workspace, and so no checkpoints",
			  run_mode_names[plan->mode]);
	else if (!plan_takes_checkpoints(plan))
		error_set(err, "%s has no checkpoints: it was started with %s", id,
			  plan->remove ? "--rm" : "--no-checkpoints");
	else if (run->status.checkpoints == 0)
		error_set(err, "%s has no checkpoints: the Paddock that started it took none", id);
	else
		error_set(err, "the checkpoints of %s are gone from the state folder", id);
	err->code = ENOENT;
	return -1;
}

static int load_run(struct history *history, struct error *err)
{
	struct database *db = &history->db;
	sqlite3_stmt *row =
		database_query(db, "SELECT base, git_folder, is_base_late FROM runs WHERE run = ?",
			       VALUES(TEXT(history->run->id)));

	if (!database_next(db, row))
		return database_check(db, err) < 0 ? -1 : explain_absence(history->run, err);
	history->base = sqlite3_column_int64(row, 0);
	history->git_folder = database_text(row, 1);
	history->is_base_late = sqlite3_column_int(row, 2);
	sqlite3_reset(row);
	return 0;
}

static struct history *history_open_for(const struct run *run, int run_dir, enum access access,
					struct error *err)
{
	scoped_history struct history *history = xcalloc(1, sizeof(*history));
	scoped_free char *runs = path_parent(run->dir);

	*history = (struct history){ .state = STATE_INIT,
				     .run = run,
				     .run_dir = run_dir,
				     .place = run->plan.mode == MODE_LIVE ? PLACE_LIVE : run->id };
	history->state.path = path_parent(runs);
	if (access != ACCESS_CREATE && run->status.checkpoints == 0) {
		explain_absence(run, err);
		return NULL;
	}

	scoped_free char *store = state_checkpoints_path(history->state.path, run->plan.workspace);
	if (objects_open(&history->db, store, access, err) < 0) {
		if (err->code == ENOENT && access != ACCESS_CREATE)
			explain_absence(run, err);
		return NULL;
	}
	return access == ACCESS_CREATE || load_run(history, err) == 0 ? TAKE(history) : NULL;
}

struct history *history_open(const struct run *run, int run_dir, struct error *err)
{
	return history_open_for(run, run_dir, ACCESS_READ, err);
}

struct history *history_open_to_write(const struct run *run, int run_dir, struct error *err)
{
	return history_open_for(run, run_dir, ACCESS_WRITE, err);
}

struct history *history_create(const struct run *run, int run_dir, struct error *err)
{
	return history_open_for(run, run_dir, ACCESS_CREATE, err);
}

void history_close(struct history **history)
{
	if (!*history)
		return;
	database_close(&(*history)->db);
	state_close(&(*history)->state);
	free((*history)->git_folder);
	free((*history)->base_folder.path);
	listing_free(&(*history)->base_folder.listing);
	free((*history)->latest_folder.path);
	listing_free(&(*history)->latest_folder.listing);
	free(TAKE(*history));
}

int history_list(struct history *history, struct checkpoints *list, struct error *err)
{
	scoped_moments struct moments moments = { 0 };

	moments_load(history, false, &moments);
	for (size_t i = 0; i < moments.count; i++) {
		if (moments.items[i].shown.n == NO_NUMBER)
			continue;
		checkpoints_add(list, moments.items[i].shown);
		moments.items[i].shown = (struct checkpoint){ 0 };
	}
	return database_check(&history->db, err);
}

/* Paths are asked for in order, so one listing serves many. What was not looked into stands for all
 * below it. */
static void look_into(struct database *db, struct open_folder *folder, int64_t tree,
		      const char *path, size_t length)
{
	scoped_strv struct strv names = { 0 };

	if (folder->path && strlen(folder->path) == length &&
	    memcmp(folder->path, path, length) == 0)
		return;
	free(folder->path);
	folder->path = xstrndup(path, length);
	folder->entry = tree_part(db, tree, PART_FILES);
	strv_split(&names, folder->path, "/");
	for (size_t i = 0; i < names.count && entry_is_listed_folder(&folder->entry); i++)
		folder->entry = tree_find(db, folder->entry, names.items[i]);
	listing_free(&folder->listing);
	listing_load(&folder->listing, db, &folder->entry);
}

static struct node look_up(struct history *history, struct open_folder *folder, int64_t tree,
			   const char *path)
{
	look_into(&history->db, folder, tree, path, (size_t)(path_base(path) - path));
	if (S_ISDIR(folder->entry.mode) && folder->entry.keeping != KEPT_COPY)
		return (struct node){ .type = NODE_UNKNOWN };

	struct entry entry = listing_find(&folder->listing, path_base(path));
	struct node node = entry_node(&entry, &history->db);

	node.mode &= 0777;
	node.type = history->db.has_failed ? NODE_UNKNOWN : node.type;
	return node;
}

struct node history_base(struct history *history, const char *path)
{
	if (history->is_base_late)
		return (struct node){ .type = NODE_UNKNOWN };
	return look_up(history, &history->base_folder, history->base, path);
}

void history_base_list(struct history *history, const char *path, struct strv *names)
{
	look_into(&history->db, &history->base_folder, history->base, path, strlen(path));
	for (size_t i = 0; !history->is_base_late && i < history->base_folder.listing.count; i++)
		strv_push(names, history->base_folder.listing.items[i].name);
}

static int64_t latest_tree(struct history *history)
{
	if (!history->latest) {
		scoped_moment struct moment last = moment_last(history, false);

		history->latest = last.tree;
	}
	return history->latest;
}

struct node history_latest(struct history *history, const char *path)
{
	return look_up(history, &history->latest_folder, latest_tree(history), path);
}

static void add_path(void *paths, const char *path, const struct entry *before,
		     const struct entry *after)
{
	(void)before, (void)after;
	if (*path && !gitfile_inner_path(PART_FILES, path))
		strv_push(paths, path);
}

void history_list_changed(struct history *history, struct strv *paths)
{
	tree_compare(&history->db, history->base, latest_tree(history), PART_FILES, add_path,
		     paths);
}
