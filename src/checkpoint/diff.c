#include "paddock/checkpoint/diff.h"

#include "edits.h"
#include "gitfiles.h"
#include "paddock/checkpoint/take.h"
#include "scan.h"

struct tally {
	size_t others, unclear, mixed;
	const char *rival;
};

static struct node node_of(struct history *history, const struct entry *entry)
{
	struct node node = entry_node(entry, &history->db);

	node.mode &= 0777;
	/* Nothing is known of what is in it, but that is no reason to take it for a file. */
	if (S_ISDIR(entry->mode))
		node.type = NODE_FOLDER;
	else if (node.type == NODE_SPECIAL)
		node.type = NODE_ABSENT;
	return node;
}

/* The run's last version, against what that would be had the run left the file alone. */
static void visit_path(struct history *history, struct path_edits path, struct history_diff *diff,
		       struct tally *tally)
{
	bool is_file = entry_has_content(&path.first->before) ||
		       entry_has_content(&path.end[-1].after),
	     is_merged;

	if (is_file && edits_rival(path)) {
		tally->unclear++;
		tally->rival = edits_rival(path);
	}
	while (path.end > path.first && path.end[-1].author == AUTHOR_OTHER)
		path.end--;
	while (path.first < path.end && path.first->author == AUTHOR_OTHER)
		path.first++;
	if (path.first == path.end)
		return;

	struct entry after = path.end[-1].after, before = after;
	if (edits_take_back(history, PART_FILES, path, &before, &is_merged) != MERGE_DONE) {
		before = path.first->before;
		tally->mixed++;
	}
	if (entry_equals(&before, &after))
		return;

	struct node old = node_of(history, &before), new = node_of(history, &after);
	diff->visit(diff->context, path.first->path, &old, &new);
}

static const char *files(size_t count)
{
	return count == 1 ? "file" : "files";
}

static void add_notes(const struct tally *tally, struct strv *notes)
{
	if (tally->unclear > 0)
		strv_printf(notes,
			    "%zu %s changed while %s was at work too, so that may "
			    "be its doing",
			    tally->unclear, files(tally->unclear), tally->rival);
	if (tally->mixed > 0)
		strv_printf(notes,
			    "in %zu %s the run's changes cannot be parted from "
			    "yours, so both are shown",
			    tally->mixed, files(tally->mixed));
	if (tally->others > 0)
		strv_printf(notes,
			    "changes to %zu %s are left out as yours, since the "
			    "run was not at work then; --exact shows all",
			    tally->others, files(tally->others));
}

static void visit_period(struct history *history, const struct period *period,
			 struct history_diff *diff)
{
	scoped_edits struct edits edits = { 0 };
	scoped_edits struct edits during = { 0 };
	struct period own_time = *period;
	struct tally tally = { 0 };

	edits_load(&edits, history, period, PART_FILES);
	for (struct path_edits path = { 0 }; edits_next_path(&edits, &path);)
		if (*path.first->path && !gitfile_inner_path(PART_FILES, path.first->path))
			visit_path(history, path, diff, &tally);

	/* What the user has done since the end, before a rewind, is no news to them. */
	for (size_t i = period->first; i < period->last; i++)
		if (period->moments->items[i].shown.cause == CAUSE_END &&
		    period->moments->items[i].is_own)
			own_time.last = i, own_time.has_last_rewind = false;
	if (own_time.last < period->last)
		edits_load(&during, history, &own_time, PART_FILES);
	for (struct path_edits path = { 0 };
	     edits_next_path(own_time.last < period->last ? &during : &edits, &path);)
		tally.others += edits_have(path, AUTHOR_OTHER) &&
				!gitfile_inner_path(PART_FILES, path.first->path) &&
				(entry_has_content(&path.first->before) ||
				 entry_has_content(&path.first->after));
	add_notes(&tally, &diff->notes);
}

static int find_period(struct history *history, struct moments *moments, struct span span,
		       struct period *period, struct error *err)
{
	ptrdiff_t first = moments_find(history, moments, span.from, err), last = first;

	if (first < 0 || (span.to != CHECKPOINT_NOW &&
			  (last = moments_find(history, moments, span.to, err)) < 0))
		return -1;
	if (last < first)
		return error_set(err, "--from names a later checkpoint than --to; swap them");
	for (size_t i = (size_t)first; span.to == CHECKPOINT_NOW && i < moments->count; i++)
		last = moments->items[i].is_own ? (ptrdiff_t)i : last;
	if (span.to == CHECKPOINT_NOW && run_is_live(history->run)) {
		moments_add(moments,
			    scan_run(history, (struct scan_options){ moments->items[last].tree,
								     .spares_disk = true }));
		last = (ptrdiff_t)moments->count - 1;
	}
	*period = (struct period){ moments,
				   (size_t)first,
				   (size_t)last,
				   span.to == CHECKPOINT_NOW,
				   .is_exact = span.is_exact,
				   .spares_syncs = !span.is_exact && (span.to == CHECKPOINT_NOW ||
								      last > first + 1) };
	return 0;
}

struct history *history_open_diff(const struct run *run, int run_dir, struct span span,
				  struct history_diff *diff, struct error *err)
{
	scoped_history struct history *history = history_open_to_write(run, run_dir, err);
	scoped_moments struct moments moments = { 0 };
	struct period period = { 0 };

	if (!history || checkpoints_catch_up(history, err) < 0)
		return NULL;
	moments_load(history, true, &moments);
	if (database_check(&history->db, err) < 0 ||
	    find_period(history, &moments, span, &period, err) < 0)
		return NULL;
	visit_period(history, &period, diff);
	str_replace(&diff->from_commit, moments.items[period.first].head);
	str_replace(&diff->to_commit, moments.items[period.last].head);
	return database_let_go(&history->db, err) < 0 ? NULL : TAKE(history);
}
