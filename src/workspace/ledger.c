#include "paddock/workspace/ledger.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "paddock/base/fields.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/tree.h"
#include "paddock/base/units.h"

#define LEDGER "applied"
#define STEPS "steps.json"
#define SMALL "small"
#define SMALL_MAX_BYTES (16 * KIB)
#define ENTRY_VERSION 2 /* 1 had no file of small contents */
#define SYNCED_APART_MAX 200

static const char *const state_names[ENTRY_STATE_COUNT] = { "draft", "applying", "done",
							    "undoing" };
static const char *const side_names[STEP_SIDES] = { "old", "new", "run" };

static bool has_content(const void *node)
{
	return node_has_content(node);
}

static bool is_small(const void *node)
{
	return has_content(node) && str_eq(((const struct node *)node)->name, SMALL);
}

static bool is_dated(const void *step)
{
	return ((const struct ledger_step *)step)->written_ns != 0;
}

static const struct field side_fields[] = {
	FIELD_ENUM(struct node, type, node_type_names, "type", .is_required = true),
	FIELD(struct node, mode, "mode"),
	FIELD(struct node, name, "file", .when = has_content, .fallback = ""),
	FIELD(struct node, size, "size", .when = has_content),
	FIELD(struct node, number, "at", .when = is_small),
	FIELDS_END,
};

static const struct field step_fields[] = {
	FIELD(struct ledger_step, path, "path", .is_required = true),
	FIELD_STRUCT(struct ledger_step, sides[STEP_OLD], side_fields, "old", .is_required = true),
	FIELD_STRUCT(struct ledger_step, sides[STEP_NEW], side_fields, "new", .is_required = true),
	FIELD_STRUCT(struct ledger_step, sides[STEP_RUN], side_fields, "run", .is_required = true),
	FIELD(struct ledger_step, is_on_the_way, "isOnlyOnTheWay", .omit_empty = true),
	FIELD(struct ledger_step, written_ns, "modifiedNs", .when = is_dated),
	FIELD(struct ledger_step, keeps_time, "keepsTime", .when = is_dated),
	FIELDS_END,
};

static const struct field repository_fields[] = {
	FIELD(struct ledger_repository, path, "path"),
	FIELD(struct ledger_repository, common, "repository"),
	FIELD(struct ledger_repository, branches, "branches"),
	FIELDS_END,
};

const struct field ledger_merge_fields[] = {
	FIELD(struct ledger_merge, branch, "branch", .is_required = true),
	FIELD(struct ledger_merge, from, "from", .is_required = true),
	FIELD(struct ledger_merge, to, "to", .is_required = true),
	FIELD(struct ledger_merge, base, "base", .is_required = true),
	FIELD(struct ledger_merge, head, "head", .is_required = true),
	FIELD(struct ledger_merge, tree, "tree", .is_required = true),
	FIELD(struct ledger_merge, fingerprint, "fingerprint"),
	FIELD(struct ledger_merge, is_checked_out, "checkedOut"),
	FIELDS_END,
};

static bool is_merge(const void *entry)
{
	return ((const struct ledger_entry *)entry)->merge.to != NULL;
}

static const struct field entry_fields[] = {
	FIELD_STRUCT(struct ledger_entry, merge, ledger_merge_fields, "merge", .when = is_merge),
	FIELD_LIST(struct ledger_entry, steps, step_count, step_fields, "steps"),
	FIELD_LIST(struct ledger_entry, nested, nested_count, repository_fields, "nested"),
	FIELD_INLINE(struct ledger_entry, own, repository_fields),
	FIELD(struct ledger_entry, version, "v"),
	FIELDS_END,
};

static char *name_of(int number, enum entry_state state)
{
	return xasprintf("%d.%s", number, state_names[state]);
}

static void take_branches(struct ledger *ledger, json_object *branches)
{
	json_object_iter each;

	if (branches)
		json_object_object_foreachC(branches, each)
			json_set_bool(ledger->brought, json_object_get_string(each.val), true);
}

static const char *keep_name(struct ledger *ledger, char *name)
{
	strv_adopt(&ledger->names, name);
	return name;
}

/* Points the small sides into their file, and says whether that has them all. */
static bool map_small(struct ledger *ledger, const char *folder)
{
	scoped_free char *path = path_join(folder, SMALL);
	scoped_fd int file = fs_open_beneath(ledger->dir, path, O_RDONLY);
	int64_t size = MAX(lseek(file, 0, SEEK_END), 0);
	char *all = size > 0 ? mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, file, 0) : NULL;

	if (all == MAP_FAILED)
		return false;
	if (all) {
		ledger->mapped = xgrow(ledger->mapped, ledger->mapped_count, sizeof(struct iovec));
		ledger->mapped[ledger->mapped_count++] = (struct iovec){ all, (size_t)size };
	}
	for (size_t i = 0; i < ledger->last.step_count * STEP_SIDES; i++) {
		struct node *side = &ledger->last.steps[i / STEP_SIDES].sides[i % STEP_SIDES];

		if (!is_small(side))
			continue;
		if (side->number < 0 || side->size < 0 || side->size > size - side->number)
			return false;
		side->bytes = all ? all + side->number : "";
	}
	return true;
}

/* Each side learns where its content is now, as that changes with the state. */
static void take_steps(struct ledger *ledger, const char *folder)
{
	struct ledger_entry *entry = &ledger->last;

	for (struct ledger_step *step = entry->steps; step < entry->steps + entry->step_count;
	     step++) {
		for (struct node *side = step->sides; side < step->sides + STEP_SIDES; side++) {
			side->mode &= 0777;
			side->root = ledger->dir;
			side->name = keep_name(ledger, path_join(folder, side->name));
		}
		if (ledger->state != ENTRY_DONE || step->is_on_the_way)
			continue;
		json_set_int(ledger->latest, step->path, (int64_t)ledger->applied_count);
		ledger->applied = xgrow(ledger->applied, ledger->applied_count,
					sizeof(struct node));
		ledger->applied[ledger->applied_count++] = step->sides[STEP_RUN];
	}
	if (ledger->state != ENTRY_DONE)
		return;
	if (entry->merge.to) {
		scoped_json json_object *copy = fields_to_json(ledger_merge_fields, &entry->merge);

		fields_read(ledger_merge_fields, &ledger->merged, copy);
		json_set_bool(ledger->brought, entry->merge.head, true);
	}
	take_branches(ledger, entry->own.branches);
	for (size_t i = 0; i < entry->nested_count; i++)
		take_branches(ledger, entry->nested[i].branches);
}

/* Returns 1 if there is one. */
static int read_next(struct ledger *ledger, struct error *err)
{
	for (enum entry_state state = ENTRY_APPLYING; state < ENTRY_STATE_COUNT; state++) {
		scoped_free char *folder = name_of(ledger->count + 1, state);
		scoped_free char *file = xasprintf("%s/" STEPS, folder);

		if (!fs_exists(ledger->dir, folder))
			continue;

		scoped_free char *text = fs_read(ledger->dir, file, GIB);
		scoped_json json_object *stored = text ? json_parse_own(text, strlen(text), err) :
							 NULL;

		fields_free(entry_fields, &ledger->last);
		if (fields_read(entry_fields, &ledger->last, stored) || ledger->last.version < 1 ||
		    ledger->last.version > ENTRY_VERSION || !map_small(ledger, folder))
			return error_set(err,
					 "the record of an apply, " LEDGER
					 "/%s, is damaged or from a newer Paddock",
					 file);
		ledger->count++;
		ledger->state = state;
		take_steps(ledger, folder);
		return 1;
	}
	return 0;
}

int ledger_open(struct ledger *ledger, int changes_dir, struct error *err)
{
	int found = 0;

	*ledger = (struct ledger){ true,
				   changes_dir,
				   fs_open_folder(changes_dir, LEDGER),
				   .draft_dir = -1,
				   .small = -1,
				   .latest = json_object_new_object(),
				   .brought = json_object_new_object() };
	while (ledger->dir >= 0 && (found = read_next(ledger, err)) > 0)
		;
	return found;
}

void ledger_close(struct ledger *ledger)
{
	if (!ledger->is_open)
		return;
	fd_close(&ledger->dir);
	fd_close(&ledger->draft_dir);
	fd_close(&ledger->small);
	for (size_t i = 0; i < ledger->mapped_count; i++)
		munmap(ledger->mapped[i].iov_base, ledger->mapped[i].iov_len);
	free(ledger->mapped);
	fields_free(entry_fields, &ledger->last);
	fields_free(entry_fields, &ledger->draft);
	fields_free(ledger_merge_fields, &ledger->merged);
	free(ledger->applied);
	strv_free(&ledger->names);
	json_object_put(ledger->latest);
	json_object_put(ledger->brought);
	*ledger = (struct ledger){ 0 };
}

bool ledger_find(const struct ledger *ledger, const char *path, struct node *runs)
{
	int64_t index = json_get_int(ledger->latest, path, -1);

	if (index >= 0)
		*runs = ledger->applied[index];
	return index >= 0;
}

int ledger_begin_draft(struct ledger *ledger, struct error *err)
{
	scoped_free char *name = name_of(ledger->count + 1, ENTRY_DRAFT);

	if (ledger->dir < 0 && (mkdirat(ledger->changes_dir, LEDGER, 0700) == 0 || errno == EEXIST))
		ledger->dir = fs_open_folder(ledger->changes_dir, LEDGER);
	if (ledger->dir >= 0 && tree_remove(ledger->dir, name, err) < 0)
		return -1;
	if (mkdirat(ledger->dir, name, 0700) == 0)
		ledger->draft_dir = fs_open_folder(ledger->dir, name);
	if (ledger->draft_dir >= 0)
		ledger->small = openat(ledger->draft_dir, SMALL, O_WRONLY | O_CREAT | O_CLOEXEC,
				       0600);
	return ledger->small < 0 ? error_errno(err, "cannot keep a record of the apply") : 0;
}

void ledger_drop_draft(const struct ledger *ledger)
{
	scoped_free char *name = name_of(ledger->count + 1, ENTRY_DRAFT);

	if (ledger->dir >= 0)
		tree_remove(ledger->dir, name, IGNORED);
}

/* Makes `side` the draft's copy of it. Sets errno. */
static int keep_side(struct ledger *ledger, struct node *side, enum step_side which)
{
	scoped_buf struct buf bytes = { 0 };

	if (side->size <= SMALL_MAX_BYTES && node_read(side, &bytes, SMALL_MAX_BYTES) == 0) {
		*side = (struct node){ side->type, side->mode, (int64_t)bytes.length,
				       .number = lseek(ledger->small, 0, SEEK_CUR), .name = SMALL };
		return fd_write_all(ledger->small, buf_text(&bytes), bytes.length);
	}

	const char *file =
		keep_name(ledger, xasprintf("%zu.%s", ledger->draft.step_count, side_names[which]));
	if (node_copy(side, ledger->draft_dir, file) < 0)
		return -1;
	side->size = node_at(ledger->draft_dir, file).size;
	side->name = file;
	return 0;
}

int ledger_add_step(struct ledger *ledger, const char *path, struct ledger_step step,
		    const struct buf *merged, struct error *err)
{
	struct ledger_entry *draft = &ledger->draft;
	bool is_new_the_runs = !merged && step.sides[STEP_RUN].name == step.sides[STEP_NEW].name &&
			       step.sides[STEP_RUN].root == step.sides[STEP_NEW].root;

	if (merged)
		step.sides[STEP_NEW] = node_in_memory(&step.sides[STEP_NEW], buf_text(merged),
						      merged->length);
	for (enum step_side i = 0; i < STEP_SIDES; i++) {
		struct node *side = &step.sides[i];
		mode_t mode = side->mode;

		if (!node_has_content(side))
			continue;
		if (i == STEP_RUN && is_new_the_runs)
			*side = step.sides[STEP_NEW];
		else if (keep_side(ledger, side, i) < 0)
			return error_errno(err, "cannot keep a copy of %s, so nothing was changed",
					   path);
		side->mode = mode;
	}
	step.path = xstrdup(path);
	draft->steps = xgrow(draft->steps, draft->step_count, sizeof(step));
	draft->steps[draft->step_count++] = step;
	return 0;
}

static int sync_draft(int draft)
{
	scoped_strv struct strv names = { 0 };

	fs_list(draft, ".", &names);
	if (names.count > SYNCED_APART_MAX)
		return syncfs(draft);
	strv_each(name, &names) {
		scoped_fd int file = fs_open_beneath(draft, name, O_RDONLY);

		if (file >= 0 && fsync(file) < 0)
			return -1;
	}
	return fsync(draft);
}

static int move_entry(struct ledger *ledger, int number, enum entry_state from, enum entry_state to,
		      struct error *err)
{
	scoped_free char *old = name_of(number, from);
	scoped_free char *new = name_of(number, to);
	int changes_dir = ledger->changes_dir;

	if (to == ENTRY_DRAFT && tree_remove(ledger->dir, new, err) < 0)
		return -1;
	if (renameat(ledger->dir, old, ledger->dir, new) < 0 || fsync(ledger->dir) < 0)
		return error_errno(err, "cannot keep a record of the apply");
	if (to == ENTRY_DRAFT)
		tree_remove(ledger->dir, new, err);
	ledger_close(ledger);
	return ledger_open(ledger, changes_dir, err);
}

int ledger_commit(struct ledger *ledger, struct error *err)
{
	ledger->draft.version = ENTRY_VERSION;

	scoped_json json_object *entry = fields_to_json(entry_fields, &ledger->draft);
	size_t length;
	const char *text = json_exact(entry, &length);
	if (fs_replace(ledger->draft_dir, STEPS, text, length, err) < 0)
		return -1;
	if (sync_draft(ledger->draft_dir) < 0 || fsync(ledger->changes_dir) < 0)
		return error_errno(err,
				   "cannot sync the record of the apply, so nothing was changed");
	return move_entry(ledger, ledger->count + 1, ENTRY_DRAFT, ENTRY_APPLYING, err);
}

int ledger_advance(struct ledger *ledger, enum entry_state state, struct error *err)
{
	return move_entry(ledger, ledger->count, ledger->state, state, err);
}
