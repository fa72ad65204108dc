#include "paddock/model/checkpoint.h"

#include "paddock/base/fields.h"

#include <inttypes.h>

#define NEWS_PATHS_MAX 20

const char *const cause_names[CAUSE_COUNT] = { "launch", "tool",   "destructive", "turn", "timer",
					       "end",	 "rewind", "sync",	  "edit" };

static const struct field checkpoint_fields[] = {
	FIELD(struct checkpoint, n, "n"),
	FIELD_TIME(struct checkpoint, at_ms, "at"),
	FIELD_ENUM(struct checkpoint, cause, cause_names, "cause"),
	FIELD(struct checkpoint, label, "label", .fallback = ""),
	FIELD(struct checkpoint, changed, "changed"),
	FIELD(struct checkpoint, call, "toolCallId"),
	FIELD(struct checkpoint, journal_bytes, "journalBytes"),
	FIELDS_END,
};

const struct field checkpoints_fields[] = {
	FIELD_LIST(struct checkpoints, items, count, checkpoint_fields, "checkpoints"),
	FIELDS_END,
};

json_object *checkpoint_to_json(const struct checkpoint *checkpoint)
{
	return fields_to_json(checkpoint_fields, checkpoint);
}

char *checkpoint_describe(const struct checkpoint *checkpoint)
{
	static const char *const words[CAUSE_COUNT] = {
		[CAUSE_LAUNCH] = "at the launch",
		[CAUSE_TURN] = "at the end of a turn",
		[CAUSE_TIMER] = "while files changed",
		[CAUSE_END] = "at the end",
	};

	return words[checkpoint->cause] ? xstrdup(words[checkpoint->cause]) :
					  xasprintf("before %s", checkpoint->label);
}

void checkpoints_add(struct checkpoints *list, struct checkpoint checkpoint)
{
	list->items = xreallocarray(list->items, list->count + 1, sizeof(checkpoint));
	list->items[list->count++] = checkpoint;
}

void checkpoints_add_json(struct checkpoints *list, json_object *object)
{
	struct checkpoint checkpoint = { 0 };

	fields_read(checkpoint_fields, &checkpoint, object);
	checkpoints_add(list, checkpoint);
}

void checkpoint_free(struct checkpoint *checkpoint)
{
	fields_free(checkpoint_fields, checkpoint);
}

void checkpoints_free(struct checkpoints *list)
{
	for (size_t i = 0; i < list->count; i++)
		checkpoint_free(&list->items[i]);
	free(list->items);
	*list = (struct checkpoints){ 0 };
}

static const struct field order_fields[] = {
	FIELD(struct rewind_order, to, "to"),
	FIELD(struct rewind_order, paths, "paths"),
	FIELD(struct rewind_order, is_exact, "exact"),
	FIELD(struct rewind_order, is_undo, "undo"),
	FIELD(struct rewind_order, is_preview, "preview"),
	FIELDS_END,
};

json_object *rewind_order_to_json(const struct rewind_order *order)
{
	return fields_to_json(order_fields, order);
}

struct rewind_order rewind_order_from_json(json_object *object)
{
	struct rewind_order order = { 0 };

	fields_read(order_fields, &order, object);
	return order;
}

bool rewind_order_is_plain(const struct rewind_order *order)
{
	return order->to == 0 && order->paths.count == 0 && !order->is_exact;
}

static void write_conflicts(json_object *object, const void *value)
{
	const struct rewind_result *result = value;
	json_object *conflicts = json_object_new_array();

	for (size_t i = 0; i < result->conflicts.count; i++) {
		json_object *conflict = json_object_new_object();

		json_set_string(conflict, "path", result->conflicts.items[i]);
		json_set_string(conflict, "reason", result->reasons.items[i]);
		json_object_array_add(conflicts, conflict);
	}
	json_set(object, "conflicts", conflicts);
}

static void read_conflicts(void *value, json_object *object)
{
	struct rewind_result *result = value;
	json_object *conflict;

	json_each(conflict, json_get(object, "conflicts", json_type_array)) {
		strv_push(&result->conflicts, json_get_string(conflict, "path", ""));
		strv_push(&result->reasons, json_get_string(conflict, "reason", ""));
	}
}

static const struct field result_fields[] = {
	FIELD(struct rewind_result, restored, "restored"),
	FIELD(struct rewind_result, removed, "removed"),
	FIELD(struct rewind_result, merged, "merged"),
	FIELD(struct rewind_result, repositories, "repositories"),
	FIELD(struct rewind_result, git_files, "gitFiles"),
	FIELD(struct rewind_result, left_out, "leftOut"),
	FIELD(struct rewind_result, others, "others"),
	FIELD_CUSTOM(write_conflicts, read_conflicts),
	FIELD(struct rewind_result, conflicts, NULL),
	FIELD(struct rewind_result, reasons, NULL),
	FIELD(struct rewind_result, checkpoint, "checkpoint", .omit_empty = true),
	FIELD(struct rewind_result, finished_earlier, "finishedEarlier"),
	FIELDS_END,
};

json_object *rewind_result_to_json(const struct rewind_result *result)
{
	return fields_to_json(result_fields, result);
}

void rewind_result_from_json(struct rewind_result *result, json_object *object)
{
	fields_read(result_fields, result, object);
}

bool rewind_result_has_changes(const struct rewind_result *result)
{
	return result->restored.count + result->removed.count + result->repositories.count > 0;
}

static void add_count(struct strv *parts, size_t count, const char *what)
{
	const char *files = count == 1 ? "file " : "files ";

	if (count > 0)
		strv_printf(parts, "%zu %s%s", count, parts->count > 0 ? "" : files, what);
}

char *rewind_describe(const struct rewind_order *order, const struct rewind_result *result)
{
	scoped_strv struct strv parts = { 0 };

	if (result->finished_earlier &&
	    (rewind_order_is_plain(order) || !rewind_result_has_changes(result)))
		return xasprintf("%s a rewind that was interrupted.",
				 order->is_preview ? "Would finish" : "Finished");
	if (!rewind_result_has_changes(result))
		return xasprintf("There is nothing %sto take back.",
				 result->left_out.count > 0 ? "else " : "");
	add_count(&parts, result->restored.count, "restored");
	add_count(&parts, result->merged.count, "of them merged with yours");
	add_count(&parts, result->removed.count, "removed");
	if (result->repositories.count > 0)
		strv_push(&parts, "git's state put back");

	scoped_free char *list = strv_join(&parts, ", ");
	if (order->is_undo)
		return xasprintf("%s the last rewind: %s.",
				 order->is_preview ? "Would undo" : "Undid", list);
	return xasprintf("%s to checkpoint %" PRId64 ": %s.",
			 order->is_preview ? "Would rewind" : "Rewound", order->to, list);
}

static void add_paths(struct buf *news, const char *words, const struct strv *paths)
{
	for (size_t i = 0; i < MIN(paths->count, (size_t)NEWS_PATHS_MAX); i++)
		buf_printf(news, "%s%.200s", i == 0 ? words : ", ", paths->items[i]);
	if (paths->count > NEWS_PATHS_MAX)
		buf_printf(news, " and %zu more", paths->count - NEWS_PATHS_MAX);
	buf_puts(news, paths->count > 0 ? "." : "");
}

char *rewind_tell_agent(const struct rewind_order *order, const struct rewind_result *result,
			bool follows_another)
{
	struct buf news = { 0 };

	buf_puts(&news, order->is_undo ? "The user has undone a rewind of the workspace." :
					 "The user has rewound the workspace to an earlier "
					 "checkpoint, on purpose.");
	add_paths(&news, " Restored: ", &result->restored);
	add_paths(&news, " Removed: ", &result->removed);
	add_paths(&news, " Git's state was put back in: ", &result->repositories);
	buf_puts(&news, follows_another ? " Other files have changed too." : "");
	buf_puts(&news,
		 " Files may differ from what you last saw, so read them again before you go on.");
	return buf_take(&news);
}

void rewind_result_free(struct rewind_result *result)
{
	fields_free(result_fields, result);
	*result = (struct rewind_result){ 0 };
}
