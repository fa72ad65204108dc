#include "shapes.h"

const struct field span_fields[] = {
	FIELD(struct span, from, "from"),
	FIELD(struct span, to, "to"),
	FIELD(struct span, is_exact, "isExact"),
	FIELDS_END,
};

const struct field selection_fields[] = {
	FIELD(struct selection, paths, "paths"),
	FIELD(struct selection, skips_ignored, "skipsIgnored"),
	FIELD(struct selection, skips_files, "skipsFiles"),
	FIELDS_END,
};

const struct field outcome_fields[] = {
	FIELD(struct outcome, paths, "paths"),
	FIELD(struct outcome, merged, "merged"),
	FIELD(struct outcome, branches, "branches"),
	FIELD(struct outcome, repositories, "repositories"),
	FIELD(struct outcome, conflicts, "conflicts"),
	FIELD(struct outcome, reasons, "reasons"),
	FIELD(struct outcome, skipped, "skipped"),
	FIELD(struct outcome, has_acted, "hasActed"),
	FIELD(struct outcome, has_unmerged, "hasUnmerged"),
	FIELD(struct outcome, was_interrupted, "wasInterrupted"),
	FIELD(struct outcome, remaining, "remaining"),
	FIELDS_END,
};

/* Less the named risks. */
const struct field landing_order_fields[] = {
	FIELD(struct landing_order, squashes, "squashes"),
	FIELD(struct landing_order, is_preview, "isPreview"),
	FIELD(struct landing_order, message, "message"),
	FIELD(struct landing_order, fingerprint, "fingerprint"),
	FIELD(struct landing_order, title, "title"),
	FIELD(struct landing_order, body, "body"),
	FIELD(struct landing_order, branch, "branch"),
	FIELD(struct landing_order, remote, "remote"),
	FIELD(struct landing_order, base, "base"),
	FIELD(struct landing_order, forge, "forge"),
	FIELD(struct landing_order, is_draft, "isDraft"),
	FIELDS_END,
};

/* Less the texts. */
const struct field file_edit_fields[] = {
	FIELD(struct file_edit, path, "path"),
	FIELD(struct file_edit, old_path, "oldPath"),
	FIELD(struct file_edit, key, "key"),
	FIELDS_END,
};

static const struct field process_fields[] = {
	FIELD(struct process, info.pid, "pid"),
	FIELD(struct process, info.name, "name"),
	FIELD(struct process, info.threads, "threads"),
	FIELD(struct process, info.cpu_us, "cpuUs"),
	FIELD(struct process, info.resident, "resident"),
	FIELD(struct process, command, "command", .fallback = ""),
	FIELD(struct process, depth, "depth"),
	FIELD(struct process, is_on_host, "isOnHost"),
	FIELD(struct process, cpu_percent, "cpuPercent"),
	FIELDS_END,
};

const struct field processes_fields[] = {
	FIELD_LIST(struct processes, items, count, process_fields, "items"),
	FIELD(struct processes, left_out, "leftOut"),
	FIELD(struct processes, read_ms, "readMs"),
	FIELDS_END,
};

json_object *whole_plan_to_json(const struct plan *plan)
{
	json_object *object = plan_to_json(plan);

	json_set_strv(object, "choices", &plan->choices);
	json_set_strv(object, "notices", &plan->notices);
	return object;
}

int whole_plan_from_json(struct plan *plan, json_object *object, struct error *err)
{
	json_get_strv(object, "choices", &plan->choices);
	json_get_strv(object, "notices", &plan->notices);
	return plan_from_json(plan, object, err);
}
