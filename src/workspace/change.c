#include "paddock/workspace/change.h"

#include "paddock/base/path.h"
#include "paddock/base/units.h"
#include "paddock/files/linediff.h"
#include "paddock/files/risk.h"

#define PAIRED_MAX_BYTES (64 * MIB)

/* Of a file that is both moved and edited; and of all that is read in search of such. */
#define EDITED_MAX_BYTES MIB
#define COMPARED_MAX_BYTES (16 * MIB)

struct change *changes_add(struct changes *changes, const char *path)
{
	changes->items = xgrow(changes->items, changes->count, sizeof(struct change));
	changes->items[changes->count] = (struct change){ .path = xstrdup(path) };
	return &changes->items[changes->count++];
}

struct change *changes_find(const struct changes *changes, const char *path)
{
	return changes->count ? bsearch(&path, changes->items, changes->count,
					sizeof(struct change), node_path_order) :
				NULL;
}

struct change *changes_parent(const struct changes *changes, const struct change *change)
{
	const char *name = path_base(change->path);
	scoped_free char *above = xstrndup(change->path, (size_t)MAX(name - change->path - 1, 0));

	return *above ? changes_find(changes, above) : NULL;
}

/* What both halves of a rename have alike. NULL unless `node` is a file, and `other` absent. */
static char *pairing_key(const struct change *change, const struct node *node,
			 const struct node *other, bool by_name)
{
	scoped_buf struct buf bytes = { 0 };
	char hex[DIGEST_TEXT_SIZE];

	if (change->partner || other->type != NODE_ABSENT || node->type != NODE_FILE ||
	    node->size == 0 || node->size > PAIRED_MAX_BYTES ||
	    node_read(node, &bytes, PAIRED_MAX_BYTES) < 0)
		return NULL;
	digest_bytes(buf_text(&bytes), bytes.length, hex);
	return xasprintf("%s%d%s", hex, change->is_ignored, by_name ? path_base(change->path) : "");
}

/* Of equal files, one of the same name comes first. */
static void pair_by(struct changes *changes, bool by_name)
{
	scoped_json json_object *gone = json_object_new_object();

	for (size_t i = 0; i < changes->count; i++) {
		struct change *change = &changes->items[i];
		scoped_free char *key = pairing_key(change, &change->before, &change->after,
						    by_name);

		if (key)
			json_set_int(gone, key, (int64_t)i);
	}
	for (size_t i = 0; i < changes->count && json_object_object_length(gone) > 0; i++) {
		struct change *change = &changes->items[i];
		scoped_free char *key = pairing_key(change, &change->after, &change->before,
						    by_name);
		int64_t other = key ? json_get_int(gone, key, -1) : -1;

		if (other < 0)
			continue;
		change->partner = &changes->items[other];
		change->partner->partner = change;
		json_object_object_del(gone, key);
	}
}

static bool is_loose_half(const struct change *change, const struct node *node,
			  const struct node *other)
{
	return !change->partner && !change->is_ignored && other->type == NODE_ABSENT &&
	       node->type == NODE_FILE && node->size <= EDITED_MAX_BYTES;
}

/* `budget` is the bytes that may still be compared. */
static struct change *find_most_alike(const struct changes *changes, const struct node *file,
				      int64_t *budget)
{
	scoped_buf struct buf new = { 0 };
	struct change *best = NULL;
	int most = 0;

	for (struct change *gone = changes->items;
	     gone<changes->items + changes->count && * budget> 0; gone++) {
		scoped_buf struct buf old = { 0 };

		--*budget;
		if (!is_loose_half(gone, &gone->before, &gone->after) ||
		    gone->before.size > 2 * file->size || file->size > 2 * gone->before.size)
			continue;
		*budget -= 4 * KIB + gone->before.size + file->size;
		if ((new.length == 0 && node_read(file, &new, EDITED_MAX_BYTES) < 0) ||
		    node_read(&gone->before, &old, EDITED_MAX_BYTES) < 0)
			continue;

		int likeness = linediff_likeness(&old, &new);
		if (likeness > most) {
			most = likeness;
			best = gone;
		}
	}
	return best;
}

void changes_pair(struct changes *changes)
{
	int64_t budget = COMPARED_MAX_BYTES;

	if (changes->is_paired)
		return;
	changes->is_paired = true;
	pair_by(changes, true);
	pair_by(changes, false);
	for (struct change *change = changes->items; change < changes->items + changes->count;
	     change++)
		if (is_loose_half(change, &change->after, &change->before) &&
		    (change->partner = find_most_alike(changes, &change->after, &budget)))
			change->partner->partner = change;
}

static int choose_below(struct changes *changes, const char *path, struct error *err)
{
	bool is_found = false;

	for (struct change *change = changes->items; change < changes->items + changes->count;
	     change++) {
		if (*path && !path_within(change->path, path))
			continue;
		is_found = change->is_chosen = true;
		if (change->partner)
			change->partner->is_chosen = true;
	}
	return is_found || !*path ? 0 :
				    error_set(err,
					      "the run has changed nothing at %s; \"paddock diff "
					      "%s --stat\" lists its changes",
					      path, run_short_id(changes->workspace->run->id));
}

int changes_choose(struct changes *changes, const struct selection *selection, struct error *err)
{
	const struct strv *paths = &selection->paths;

	for (size_t i = 0; i < changes->count; i++)
		changes->items[i].is_chosen = paths->count == 0 && !selection->skips_files;
	strv_each(path, paths)
		if (choose_below(changes, path, err) < 0)
			return -1;
	for (size_t i = 0; i < changes->count; i++)
		changes->items[i].is_chosen &= !(selection->skips_ignored &&
						 changes->items[i].is_ignored);
	for (size_t i = changes->count; i-- > 0;) {
		struct change *change = &changes->items[i];
		struct change *parent = change->is_chosen ? changes_parent(changes, change) : NULL;

		if (parent && parent->after.type == NODE_FOLDER &&
		    parent->before.type != NODE_FOLDER)
			parent->is_chosen = true;
	}
	return 0;
}

bool change_is_listed(const struct change *change)
{
	bool is_folder = (change->before.type == NODE_FOLDER &&
			  change->after.type == NODE_ABSENT) ||
			 (change->before.type == NODE_ABSENT && change->after.type == NODE_FOLDER);

	return change->is_chosen && !(is_folder && change->has_changes_below) &&
	       !(change->partner && change->after.type == NODE_ABSENT);
}

static bool leads_outside(const struct change *change)
{
	scoped_buf struct buf target = { 0 };
	scoped_strv struct strv names = { 0 };
	int depth = 0;

	node_read(&change->after, &target, 0);
	for (const char *at = change->path; (at = strchr(at + 1, '/'));)
		depth++;
	strv_split(&names, buf_text(&target), "/");
	/* After a name, which may be a link itself, there is no telling where ".." leads. */
	for (size_t i = 0; i < names.count && depth >= 0; i++)
		if (str_eq(names.items[i], ".."))
			depth = i > 0 && !str_eq(names.items[i - 1], "..") ? -1 : depth - 1;
	return depth < 0 || buf_text(&target)[0] == '/' || strv_contains(&names, ".git");
}

const char *change_risk(const struct change *change)
{
	if (!node_has_content(&change->after))
		return NULL;
	if (change->after.type == NODE_LINK && leads_outside(change))
		return "link to outside";

	const char *risk = risk_of_path(change->path);
	if (risk)
		return risk;
	return change->after.type == NODE_FILE && (change->after.mode & 0100) ? "executable" : NULL;
}

void changes_free(struct changes *changes)
{
	for (size_t i = 0; i < changes->count; i++)
		free(changes->items[i].path);
	free(changes->items);
	strv_free(&changes->skipped);
	strv_free(&changes->git_folders);
	strv_free(&changes->notes);
	strv_free(&changes->texts);
	free(changes->from_commit);
	free(changes->to_commit);
	upstream_free(&changes->upstream);
	history_close(&changes->history);
	ledger_close(&changes->ledger);
	*changes = (struct changes){ 0 };
}
