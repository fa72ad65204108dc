#include "edits.h"

#include "gitfiles.h"
#include "objects.h"
#include "others.h"
#include "paddock/base/clock.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/git/index.h"
#include "paddock/model/mount.h"
#include "paddock/store/folder.h"

/* A run, as the walk along the moments has it. */
struct worker {
	const char *run;
	bool is_acting;
	int64_t until_ns; /* when it ended unnoticed; or 0 */
};

/* A time in which all changes have one author, but for what their paths and times say. */
struct stretch {
	enum author author;
	const char *rival;
	int64_t until_ns;
	int64_t from_ms, to_ms; /* only if a run of another workspace was at work */
};

struct loading {
	struct edits *edits;
	struct history *history;
	enum part part;
	bool is_among_others; /* or else all that changes in the run's time is the run's */
	struct worker *workers;
	size_t worker_count;
	struct activities activities;
	struct strv barred; /* whole paths at which the run cannot write */
	int review_base;    /* see use_review_base(); or -1 */

	/* Of the stretch that is being gathered. */
	struct stretch stretch;
	int64_t from, to;
	struct strv work_tree_files;
	bool has_other_tree_worked;
};

void edits_add(struct edits *edits, struct edit edit)
{
	edits->items = xgrow(edits->items, edits->count, sizeof(edit));
	edits->items[edits->count++] = edit;
}

static const char *name_run(struct edits *edits, const char *id)
{
	scoped_free char *name = xasprintf("run %s", run_short_id(id));

	strv_each(rival, &edits->rivals)
		if (str_eq(rival, name))
			return rival;
	strv_push(&edits->rivals, name);
	return edits->rivals.items[edits->rivals.count - 1];
}

/* A run cannot change what is mounted, but it can move the folder that holds it. */
static bool has_moved(const struct loading *loading, const struct edit *edit, const char *whole)
{
	struct database *db = &loading->history->db;
	enum mount_reason reason;
	const char *point = mount_find(&loading->history->run->mounts, whole, &reason);
	ptrdiff_t length = (ptrdiff_t)strlen(edit->path) -
			   (ptrdiff_t)(strlen(whole) - (size_t)(path_base(point) - point));
	scoped_free char *above = xstrndup(edit->path, (size_t)MAX(length, 0));

	return tree_at(db, loading->from, loading->part, above).inode !=
	       tree_at(db, loading->to, loading->part, above).inode;
}

/* Git's settings are pinned, but the keeper changes them for the run. */
static bool is_beyond_the_run(const struct loading *loading, const struct edit *edit,
			      const char *whole)
{
	if (edit->after.mode && strv_contains(&loading->work_tree_files, edit->path))
		return true;
	return path_within_any(whole, &loading->barred) &&
	       !mounts_allow_write(loading->history->run, whole) &&
	       !has_moved(loading, edit, whole) &&
	       !(gitfile_inner_path(loading->part, edit->path) &&
		 str_after(path_base(edit->path), "config"));
}

static void find_author(const struct loading *loading, struct edit *edit)
{
	const struct stretch *stretch = &loading->stretch;

	edit->author = stretch->author;
	edit->rival = stretch->rival;
	if (edit->author == AUTHOR_OTHER || !loading->is_among_others)
		return;

	scoped_free char *whole = history_path(loading->history, loading->part, edit->path);
	const struct activity *activity = activities_find(&loading->activities, stretch->from_ms,
							  stretch->to_ms, whole);

	if (is_beyond_the_run(loading, edit, whole)) {
		edit->author = AUTHOR_OTHER;
	} else if (stretch->until_ns && entry_has_content(&edit->after) &&
		   edit->after.changed_ns > stretch->until_ns) {
		edit->author = AUTHOR_OTHER;
		edit->is_late = true;
	} else if (activity) {
		edit->author = AUTHOR_UNCLEAR;
		edit->rival = name_run(loading->edits, activity->run);
	} else if (loading->has_other_tree_worked &&
		   gitfile_role(loading->part, edit->path) == GITFILE_TABLES) {
		/* A reftable has all refs in one, so another work tree's cannot be left alone.
		 */
		edit->author = AUTHOR_UNCLEAR;
		edit->rival = "another work tree";
	}
}

/*
 * In review mode a tree shows the files that the run has not touched as they were at the launch.
 * Where the run has since worked on the user's later version, that was kept as the file's base.
 */
static void use_review_base(const struct loading *loading, const char *path, struct entry *entry)
{
	struct history *history = loading->history;
	struct node kept = node_at(loading->review_base, path);
	scoped_fd int file = kept.type == NODE_FILE ? node_open(&kept) : -1;

	if (file < 0)
		return;

	struct entry launched = tree_at(&history->db, history->base, PART_FILES, path);

	if (!entry_equals(entry, &launched))
		return;

	int64_t number = objects_put_file(&history->db, file, &kept.size);
	if (number >= 0)
		*entry = (struct entry){ .mode = S_IFREG | kept.mode,
					 .size = kept.size,
					 .modified_ns = kept.modified_ns,
					 .number = number };
}

static void add_edit(void *context, const char *path, const struct entry *before,
		     const struct entry *after)
{
	const struct loading *loading = context;
	struct edits *edits = loading->edits;
	struct edit edit = { xstrdup(path), edits->count,  .before = *before,
			     *after,	    loading->from, .to = loading->to };

	find_author(loading, &edit);

	edit.before.name = edit.after.name = NULL;
	if (loading->review_base >= 0)
		use_review_base(loading, path, &edit.before);
	edits_add(edits, edit);
}

/* A mere look rewrites the index, so it is the run's unless git has been given work since the loss.
 */
static void attribute_index(const struct loading *loading, size_t first)
{
	struct edit *start = loading->edits->items + first,
		    *end = loading->edits->items + loading->edits->count;

	for (const struct edit *edit = start; edit < end; edit++) {
		enum gitfile_role role = gitfile_role(loading->part, edit->path);

		if (edit->is_late && role != GITFILE_NONE && role != GITFILE_INDEX)
			return;
	}
	for (struct edit *edit = start; edit < end; edit++) {
		if (!edit->is_late || gitfile_role(loading->part, edit->path) != GITFILE_INDEX)
			continue;
		edit->author = loading->stretch.author;
		edit->is_late = false;
	}
}

static void end_stretch(struct loading *loading)
{
	size_t first = loading->edits->count;

	if (loading->from == loading->to)
		return;
	strv_free(&loading->work_tree_files);
	loading->has_other_tree_worked =
		loading->is_among_others && loading->stretch.author != AUTHOR_OTHER &&
		work_trees_list_files(loading->history, loading->part, loading->from, loading->to,
				      &loading->work_tree_files);
	tree_compare(&loading->history->db, loading->from, loading->to, loading->part, add_edit,
		     loading);
	if (loading->stretch.until_ns && loading->edits->count > first)
		attribute_index(loading, first);
	loading->from = loading->to;
}

/* Steps of one author are compared as one, so what came and went in between is not seen. */
static void go_to(struct loading *loading, int64_t tree, struct stretch next)
{
	const struct stretch *last = &loading->stretch;

	if (tree == loading->to)
		return;
	if (next.author != last->author || next.until_ns != last->until_ns ||
	    next.from_ms != last->from_ms)
		end_stretch(loading);
	loading->stretch = next;
	loading->to = tree;
}

static struct stretch stretch_of(bool is_the_runs)
{
	return (struct stretch){ .author = is_the_runs ? AUTHOR_RUN : AUTHOR_OTHER };
}

static struct worker *worker_of(struct loading *loading, const char *run)
{
	for (size_t i = 0; i < loading->worker_count; i++)
		if (str_eq(loading->workers[i].run, run))
			return &loading->workers[i];
	loading->workers = xgrow(loading->workers, loading->worker_count, sizeof(struct worker));
	loading->workers[loading->worker_count] = (struct worker){ .run = run };
	return &loading->workers[loading->worker_count++];
}

/* A run that has gone without an end, as when its launch was killed, did nothing after its last
 * moment. */
static void find_ends(struct loading *loading, const struct moments *moments)
{
	for (size_t i = moments->count; i-- > 0;) {
		const struct moment *moment = &moments->items[i];
		size_t known = loading->worker_count;
		struct worker *worker = worker_of(loading, moment->run);

		if (moment->until_ns)
			worker->until_ns = moment->until_ns;
		else if (known < loading->worker_count && moment->is_acting &&
			 !state_has_run(loading->history->state.path, moment->run))
			worker->until_ns = moment->shown.at_ms * 1000000;
	}
}

static bool is_at_work(const struct worker *worker, const struct moment *from)
{
	return worker->is_acting &&
	       (!worker->until_ns || from->shown.at_ms * 1000000 < worker->until_ns);
}

static void step_between(struct loading *loading, const struct moment *from,
			 const struct moment *to)
{
	const struct worker *own = worker_of(loading, loading->history->run->id);
	struct stretch next = { to->is_shared ? AUTHOR_UNCLEAR : AUTHOR_RUN,
				"a run without checkpoints", .until_ns = own->until_ns };

	for (const struct worker *other = loading->workers;
	     other < loading->workers + loading->worker_count; other++) {
		if (other == own || !is_at_work(other, from))
			continue;
		next.author = AUTHOR_UNCLEAR;
		next.rival = name_run(loading->edits, other->run);
	}
	if (activities_find(&loading->activities, from->shown.at_ms, to->shown.at_ms, NULL)) {
		next.from_ms = from->shown.at_ms;
		next.to_ms = to->shown.at_ms;
	}
	go_to(loading, to->tree, is_at_work(own, from) ? next : stretch_of(false));
}

static void walk_moments(struct loading *loading, const struct period *period)
{
	const struct moment *all = period->moments->items;
	bool is_alone = period->is_exact || loading->history->run->plan.mode != MODE_LIVE;

	find_ends(loading, period->moments);
	for (size_t i = 0; i <= period->last; i++) {
		bool is_spared = period->spares_syncs && all[i].shown.cause == CAUSE_SYNC;

		worker_of(loading, all[i].run)->is_acting = all[i].is_acting;
		if (i < period->first)
			continue;
		if ((i < period->last || period->has_last_rewind) && all[i].rewind)
			go_to(loading, all[i].result,
			      stretch_of(period->is_undo ?
						 i == period->first :
						 (all[i].is_own || is_alone) && !is_spared));
		if (i < period->last && (period->is_undo || is_alone))
			go_to(loading, all[i + 1].tree, stretch_of(!period->is_undo));
		else if (i < period->last)
			step_between(loading, &all[i], &all[i + 1]);
	}
	end_stretch(loading);
}

static void find_barred(struct loading *loading)
{
	const struct run *run = loading->history->run;
	scoped_free char *top = history_path(loading->history, loading->part, "");
	enum mount_reason reason;

	strv_each(note, &run->mounts) {
		const char *point = mount_note_parse(note, &reason);

		if (path_within(point, top) && !mounts_allow_write(run, point))
			strv_push(&loading->barred, point);
	}
}

static int by_path_and_order(const void *one, const void *other)
{
	const struct edit *first = one, *second = other;
	int order = node_path_order(one, other);

	return order ? order : (first->order > second->order) - (first->order < second->order);
}

static bool have_others_changed(const struct edits *edits, const char *path)
{
	const struct edit *found = bsearch((void *)&path, edits->items, edits->count,
					   sizeof(*found), node_path_order);
	struct path_edits all = { .end = found };

	while (found && all.end > edits->items && str_eq(all.end[-1].path, path))
		all.end--;
	return found && edits_next_path(edits, &all) && edits_have(all, AUTHOR_OTHER);
}

/* The user's "git gc" moves a ref from its file to a line of another, which is no change to it. */
static void unpack_ref(const struct loading *loading, struct edit *edit)
{
	struct database *db = &loading->history->db;
	scoped_free char *packed = gitfile_packed_refs(loading->part, edit->path);

	edit->is_unpacked = packed && !S_ISDIR(edit->before.mode) && !S_ISDIR(edit->after.mode) &&
			    have_others_changed(loading->edits, packed);
	if (edit->is_unpacked && !edit->before.mode)
		edit->before = gitfile_packed_ref(db, edit->from, loading->part, edit->path);
	if (edit->is_unpacked && !edit->after.mode)
		edit->after = gitfile_packed_ref(db, edit->to, loading->part, edit->path);
}

void edits_load(struct edits *edits, struct history *history, const struct period *period,
		enum part part)
{
	enum run_mode mode = history->run->plan.mode;
	const struct moment *start = &period->moments->items[period->first];
	struct loading loading = { edits, history, part, .review_base = -1 };

	loading.from = loading.to = start->tree;
	if (mode == MODE_REVIEW && part == PART_FILES)
		loading.review_base = fs_open_folder(history->run_dir, FOLDER_BASE);
	loading.is_among_others = mode == MODE_LIVE && !period->is_exact && !period->is_undo;
	if (loading.is_among_others) {
		find_barred(&loading);
		activities_load(&loading.activities, history, start->shown.at_ms);
	}
	walk_moments(&loading, period);
	if (edits->count > 1)
		qsort(edits->items, edits->count, sizeof(struct edit), by_path_and_order);
	for (size_t i = 0; mode == MODE_LIVE && !period->is_exact && i < edits->count; i++)
		if (edits->items[i].author != AUTHOR_OTHER)
			unpack_ref(&loading, &edits->items[i]);
	free(loading.workers);
	activities_free(&loading.activities);
	strv_free(&loading.barred);
	strv_free(&loading.work_tree_files);
	fd_close(&loading.review_base);
}

bool edits_next_path(const struct edits *edits, struct path_edits *path)
{
	size_t first = path->end ? (size_t)(path->end - edits->items) : 0, end = first;

	while (end < edits->count && str_eq(edits->items[end].path, edits->items[first].path))
		end++;
	if (end > first)
		*path = (struct path_edits){ &edits->items[first], &edits->items[end] };
	return end > first;
}

bool edits_have(struct path_edits path, enum author author)
{
	for (const struct edit *edit = path.first; edit < path.end; edit++)
		if (edit->author == author)
			return true;
	return false;
}

const char *edits_rival(struct path_edits path)
{
	for (const struct edit *edit = path.first; edit < path.end; edit++)
		if (edit->author == AUTHOR_UNCLEAR)
			return edit->rival;
	return NULL;
}

void edits_free(struct edits *edits)
{
	for (size_t i = 0; i < edits->count; i++)
		free(edits->items[i].path);
	free(edits->items);
	strv_free(&edits->rivals);
	*edits = (struct edits){ 0 };
}

static bool have_same_content(struct history *history, const struct entry *one,
			      const struct entry *other)
{
	if (entry_is_like(one, other))
		return true;

	struct node first = entry_node(one, &history->db), second = entry_node(other, &history->db);
	return node_is_like(&first, &second);
}

static bool merge_indexes(struct history *history, enum part part, const char *path,
			  const struct node nodes[3], struct buf *merged)
{
	scoped_free char *folder = gitfile_folder(part, path);
	scoped_free char *whole = history_path(history, part, folder);
	struct buf texts[3] = { 0 };
	bool is_merged = true;

	for (size_t i = 0; i < ARRAY_LEN(texts); i++)
		is_merged &= nodes[i].type == NODE_FILE &&
			     node_read(&nodes[i], &texts[i], GIT_INDEX_MAX_BYTES) == 0;
	is_merged = is_merged && git_index_merge(whole, texts, merged);
	for (size_t i = 0; i < ARRAY_LEN(texts); i++)
		buf_free(&texts[i]);
	return is_merged;
}

static enum merge_result merge_entries(struct history *history, enum part part,
				       const struct edit *edit, struct entry *entry)
{
	struct database *db = &history->db;
	const struct node nodes[] = { entry_node(entry, db), entry_node(&edit->after, db),
				      entry_node(&edit->before, db) };
	scoped_buf struct buf merged = { 0 };
	enum merge_result result = MERGE_DONE;

	if (gitfile_role(part, edit->path) != GITFILE_INDEX ||
	    !merge_indexes(history, part, edit->path, nodes, &merged))
		result = merge_nodes(&nodes[0], &nodes[1], &nodes[2], &merged);
	if (result == MERGE_DONE)
		*entry = (struct entry){ .mode = entry->mode,
					 .size = (int64_t)merged.length,
					 .modified_ns = clock_wall_ms() * 1000000,
					 .number = objects_put(db, buf_text(&merged),
							       merged.length) };
	return result;
}

/* For a file that others have changed since the run did. */
static enum merge_result reconcile(struct history *history, enum part part, const struct edit *edit,
				   struct entry *entry, bool *is_merged)
{
	enum gitfile_role role = gitfile_role(part, edit->path);
	if (role == GITFILE_INDEX && gitfile_stages_alike(&history->db, entry, &edit->after)) {
		*entry = edit->before;
		return MERGE_DONE;
	}
	if (role == GITFILE_NOTE || role == GITFILE_LOCK || role == GITFILE_OBJECT ||
	    (role == GITFILE_INDEX &&
	     (gitfile_stages_alike(&history->db, &edit->before, &edit->after) ||
	      gitfile_stages_alike(&history->db, &edit->before, entry))))
		return MERGE_DONE;
	*is_merged = true;
	return role == GITFILE_TABLES ? MERGE_NOT_TEXT : merge_entries(history, part, edit, entry);
}

static enum merge_result take_back(struct history *history, enum part part, const struct edit *edit,
				   struct entry *entry, bool *is_merged)
{
	uint32_t yours = entry->mode;
	enum merge_result result = MERGE_DONE;

	if (have_same_content(history, entry, &edit->after))
		*entry = edit->before;
	else if (!entry_is_like(&edit->before, &edit->after) &&
		 !have_same_content(history, entry, &edit->before))
		result = reconcile(history, part, edit, entry, is_merged);
	/* A mode that the user has set since stays theirs. */
	if (!((entry->mode ^ yours) & S_IFMT) && !((entry->mode ^ edit->before.mode) & S_IFMT))
		entry->mode = yours == edit->after.mode ? edit->before.mode : yours;
	return result;
}

enum merge_result edits_take_back(struct history *history, enum part part, struct path_edits path,
				  struct entry *entry, bool *is_merged)
{
	enum merge_result result = MERGE_DONE;

	for (const struct edit *edit = path.end; edit > path.first && result == MERGE_DONE;)
		if ((--edit)->author != AUTHOR_OTHER)
			result = take_back(history, part, edit, entry, is_merged);
	return result;
}
