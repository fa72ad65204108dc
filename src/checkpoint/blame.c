#include "paddock/checkpoint/blame.h"

#include <inttypes.h>

#include "paddock/base/units.h"
#include "paddock/checkpoint/take.h"
#include "paddock/files/linediff.h"
#include "scan.h"

#define TEXT_MAX_BYTES (16 * MIB)
#define REMOVED_MAX 200
#define NOT_THE_RUNS (-1)

/* One content that the file has had, and for each of its lines the index of an author. */
struct version {
	int64_t number;
	int *authors;
	size_t count;
};

struct blaming {
	struct history *history;
	const char *path;
	struct blame authors; /* only what says where a line comes from is set in each */
	struct version *versions;
	size_t count;
	struct buf text; /* of the last */
	int64_t first_tree;
	bool is_there, is_text;
};

static void blaming_free(struct blaming *blaming)
{
	for (size_t i = 0; i < blaming->count; i++)
		free(blaming->versions[i].authors);
	free(blaming->versions);
	blame_free(&blaming->authors);
	buf_free(&blaming->text);
}

static int add_author(struct blaming *blaming, const struct moment *moment, const char *label,
		      const char *call)
{
	struct blame *all = &blaming->authors;

	all->lines = xgrow(all->lines, all->count, sizeof(struct blame_line));
	all->lines[all->count] = (struct blame_line){ .run = xstrdup(moment->run),
						      moment->shown.n,
						      .label = xstrdup(label ? label : ""),
						      moment->shown.at_ms,
						      moment->shown.journal_bytes };
	str_replace(&all->lines[all->count].call, call);
	return (int)all->count++;
}

/* A rewind gives lines back their earlier authors. */
static const struct version *find_earlier(const struct blaming *blaming, int64_t number)
{
	for (size_t i = blaming->count; i-- > 0;)
		if (blaming->versions[i].number == number)
			return &blaming->versions[i];
	return NULL;
}

struct moved_from {
	struct blaming *blaming;
	const struct buf *text;
	int likeness;
	size_t tried;
	char *path;
};

static void try_removed(void *context, const char *path, const struct entry *before,
			const struct entry *after)
{
	struct moved_from *best = context;
	scoped_buf struct buf old = { 0 };

	if (after->mode || !S_ISREG(before->mode) || before->keeping != KEPT_COPY ||
	    best->tried++ >= REMOVED_MAX ||
	    entry_read(before, &best->blaming->history->db, &old, MIB) < 0)
		return;

	int likeness = linediff_likeness(&old, best->text);
	if (likeness > best->likeness) {
		best->likeness = likeness;
		str_replace(&best->path, path);
	}
}

/* A file that has just appeared may have been moved, and then the run has not written its old
 * lines. */
static void spare_moved_lines(struct blaming *blaming, int64_t tree, const struct buf *text,
			      struct version *version)
{
	struct database *db = &blaming->history->db;
	struct moved_from best = { blaming, .text = text };
	scoped_buf struct buf old = { 0 };
	size_t count;

	tree_compare(db, blaming->first_tree, tree, PART_FILES, try_removed, &best);

	scoped_free char *path = best.path;
	if (!path)
		return;

	struct entry entry = tree_at(db, blaming->first_tree, PART_FILES, path);
	entry_read(&entry, db, &old, MIB);

	scoped_free int *origins = linediff_origins(&old, text, &count);
	for (size_t i = 0; i < count; i++)
		if (origins[i] >= 0)
			version->authors[i] = NOT_THE_RUNS;
}

static void go_to(struct blaming *blaming, int64_t tree, int author, bool is_rewind)
{
	struct database *db = &blaming->history->db;
	struct entry entry = tree_at(db, tree, PART_FILES, blaming->path);
	const struct version *last = blaming->count ? &blaming->versions[blaming->count - 1] : NULL;
	struct version version = { .number = S_ISREG(entry.mode) ? entry.number : 0 };
	scoped_buf struct buf text = { 0 };

	blaming->is_there = entry.mode != 0;
	if (last && last->number == version.number && version.number != 0)
		return;
	blaming->is_text = S_ISREG(entry.mode) && entry.keeping == KEPT_COPY &&
			   entry_read(&entry, db, &text, TEXT_MAX_BYTES) == 0 &&
			   strlen(buf_text(&text)) == text.length;
	if (!blaming->is_text)
		buf_truncate(&text, 0);

	const struct version *earlier = is_rewind ? find_earlier(blaming, version.number) : NULL;
	version.authors = linediff_origins(&blaming->text, &text, &version.count);
	for (size_t i = 0; i < version.count; i++) {
		int kept = !last || version.authors[i] < 0 ? author :
							     last->authors[version.authors[i]];

		version.authors[i] = earlier && earlier->count == version.count ?
					     earlier->authors[i] :
					     kept;
	}
	if (!last)
		blaming->first_tree = tree;
	else if (last->number == 0 && text.length > 0)
		spare_moved_lines(blaming, tree, &text, &version);
	blaming->versions = xgrow(blaming->versions, blaming->count, sizeof(version));
	blaming->versions[blaming->count++] = version;
	buf_truncate(&blaming->text, 0);
	buf_append(&blaming->text, buf_text(&text), text.length);
}

static bool is_followed_by_gap(const struct moment *moment, const struct moment *end)
{
	for (const struct moment *later = moment + 1; later < end; later++)
		if (later->shown.n != NO_NUMBER)
			return later->shown.n > moment->shown.n + 1;
	return false;
}

/* A checkpoint of the timer's, or before a command, may come in the middle of a tool call. */
static int author_from(struct blaming *blaming, const struct moment *moment,
		       const struct moment *end, int author, bool *is_in_call)
{
	const struct checkpoint *shown = &moment->shown;

	if (shown->n == NO_NUMBER)
		return author;
	if (is_followed_by_gap(moment, end)) {
		*is_in_call = false;
		return add_author(blaming, moment,
				  "one of the next calls, whose checkpoints have been thinned out",
				  NULL);
	}
	if (*is_in_call && shown->cause != CAUSE_TOOL && shown->cause != CAUSE_TURN)
		return author;
	*is_in_call = shown->cause == CAUSE_TOOL;
	return add_author(blaming, moment, shown->label, shown->call);
}

static void follow_run(struct blaming *blaming, const struct moments *moments)
{
	const struct moment *end = moments->items + moments->count;
	bool is_alone = blaming->history->run->plan.mode != MODE_LIVE, is_in_call = false;
	int author = NOT_THE_RUNS;

	for (const struct moment *moment = moments->items; moment < end; moment++) {
		if (moment > moments->items)
			go_to(blaming, moment->tree,
			      is_alone || moment[-1].is_acting ? author : NOT_THE_RUNS, false);
		else
			go_to(blaming, moment->tree,
			      is_alone ? add_author(blaming, moment,
						    "the work that it started from", NULL) :
					 NOT_THE_RUNS,
			      false);
		if (moment->rewind)
			go_to(blaming, moment->result, NOT_THE_RUNS,
			      moment->shown.cause != CAUSE_SYNC);
		author = author_from(blaming, moment, end, author, &is_in_call);
	}
}

static void list_lines(const struct blaming *blaming, struct blame *blame)
{
	const struct version *last = &blaming->versions[blaming->count - 1];
	const char *line = buf_text(&blaming->text);

	blame->lines = xcalloc(last->count + 1, sizeof(struct blame_line));
	for (size_t i = 0; i < last->count; i++, line += strcspn(line, "\n") + 1) {
		if (last->authors[i] == NOT_THE_RUNS)
			continue;

		const struct blame_line *author = &blaming->authors.lines[last->authors[i]];
		struct blame_line *own = &blame->lines[blame->count++];

		*own = (struct blame_line){ (int64_t)i + 1,
					    xstrndup(line, strcspn(line, "\n")),
					    xstrdup(author->run),
					    author->checkpoint,
					    .label = xstrdup(author->label),
					    author->at_ms,
					    author->journal_bytes };
		str_replace(&own->call, author->call);
	}
}

int history_blame(const struct run *run, int run_dir, const struct strv *earlier, const char *path,
		  struct blame *blame, struct error *err)
{
	scoped_history struct history *history = history_open_to_write(run, run_dir, err);
	SCOPED(blaming_free) struct blaming blaming = { history, .path = path };
	scoped_moments struct moments moments = { 0 };

	if (!history || checkpoints_catch_up(history, err) < 0)
		return -1;
	if (run->plan.mode != MODE_LIVE)
		go_to(&blaming, history->base, NOT_THE_RUNS, false);
	strv_each(id, earlier) {
		moments_load_run(history, id, &moments);
		follow_run(&blaming, &moments);
	}
	moments_load_run(history, run->id, &moments);
	if (moments.count > 0 && run_is_live(run))
		moments_add(&moments,
			    scan_run(history,
				     (struct scan_options){ moments.items[moments.count - 1].tree,
							    .spares_disk = true }));
	follow_run(&blaming, &moments);
	if (database_let_go(&history->db, err) < 0)
		return -1;
	if (!blaming.is_there)
		return error_set(
			err, "the run has no %s, or no checkpoint keeps the folder that it lies in",
			path);
	if (!blaming.is_text)
		return error_set(err, "%s is no text file of up to 16 MiB that checkpoints keep",
				 path);
	list_lines(&blaming, blame);
	return 0;
}
