#include "far_work.h"

#include <errno.h>

#include "call.h"
#include "paddock/base/fd.h"
#include "paddock/base/text.h"
#include "shapes.h"

#define QUICK_MS 10000 /* for what takes no time there */
#define HANDING_MS 60000
#define HANDED_MAX_BYTES ((size_t)30 << 20)

struct diffing {
	const struct diff_handlers *handlers;
	void *context;
};

static int on_diff_news(void *context, json_object *news, const struct buf *patch)
{
	const struct diffing *diffing = context;
	json_object *commit = json_get(news, "commit", json_type_object);
	json_object *file = json_get(news, "file", json_type_object);

	if (commit)
		diffing->handlers->commit(diffing->context, commit);
	return file ? diffing->handlers->file(diffing->context, file, patch) : 0;
}

int far_diff(const struct client *client, const struct run *run, const struct span *span,
	     const struct selection *selection, const struct diff_handlers *handlers, void *context,
	     struct error *err)
{
	struct diffing diffing = { handlers, context };
	scoped_far_call struct far_call call = { far_ask("diff", run),
						 .progress = { handlers->note, context },
						 on_diff_news, &diffing };

	fields_write(selection_fields, selection, call.asked);
	json_set(call.asked, "span", span ? fields_to_json(span_fields, span) : NULL);
	json_set_bool(call.asked, "wantsWhole", handlers->wants_whole);
	return far_call(far_of(client), &call, err);
}

/* Makes the call, and reads its result into `value`, whatever the outcome. */
static int fetch(const struct client *client, struct far_call *call, const struct field *fields,
		 void *value, struct error *err)
{
	int outcome = far_call(far_of(client), call, err);

	fields_read(fields, value, call->result);
	return outcome;
}

/* Those who show them take the two lists for pairs. */
static void pair_up(const struct strv *conflicts, struct strv *reasons)
{
	while (reasons->count < conflicts->count)
		strv_push(reasons, "");
}

int far_apply(const struct client *client, const struct run *run, const struct selection *selection,
	      struct outcome *outcome, struct error *err)
{
	scoped_far_call struct far_call call = { .asked = far_ask("apply", run) };

	json_set_bool(call.asked, "isUndo", !selection);
	if (selection)
		fields_write(selection_fields, selection, call.asked);

	int result = fetch(client, &call, outcome_fields, outcome, err);
	pair_up(&outcome->conflicts, &outcome->reasons);
	return result;
}

int far_checkpoints(const struct client *client, const struct run *run, struct checkpoints *list,
		    struct error *err)
{
	scoped_far_call struct far_call call = { .asked = far_ask("checkpoints", run) };

	return fetch(client, &call, checkpoints_fields, list, err);
}

int far_rewind(const struct client *client, const struct run *run, const struct rewind_order *order,
	       struct rewind_result *result, struct error *err)
{
	scoped_far_call struct far_call call = { .asked = far_ask("rewind", run) };
	scoped_json json_object *ordered = rewind_order_to_json(order);

	json_merge(call.asked, ordered);

	int outcome = far_call(far_of(client), &call, err);
	rewind_result_from_json(result, json_get(call.result, "rewind", json_type_object));
	pair_up(&result->conflicts, &result->reasons);
	return outcome;
}

int far_survey(const struct client *client, struct run *run, struct error *err)
{
	scoped_far_call struct far_call call = { .asked = far_ask("survey", run) };
	struct standing now = { 0 };

	if (fetch(client, &call, standing_fields, &now, err) < 0)
		return -1;
	run->status.standing = now;
	return 0;
}

int far_check(const struct client *client, const struct run *run, const struct check_order *order,
	      struct check_record *record, struct error *err)
{
	scoped_far_call struct far_call call = { far_ask("check", run),
						 .progress = order->progress };

	json_set_bool(call.asked, "takesLast", order->takes_last);
	if (fetch(client, &call, check_record_fields, record, err) < 0)
		return -1;

	scoped_buf struct buf text = { 0 };
	struct text_filter filter = { 0 };

	text_filter_feed(&filter, record->output ? record->output : "",
			 record->output ? strlen(record->output) : 0, &text);
	text_filter_finish(&filter, &text);
	str_replace(&record->output, buf_text(&text));
	if (order->output >= 0)
		fd_write_all(order->output, text.data, text.length);
	return 0;
}

bool far_last_check(const struct client *client, const struct run *run, struct check_record *record)
{
	scoped_far_call struct far_call call = { far_ask("check", run), .patience_ms = QUICK_MS };

	json_set_bool(call.asked, "onlyLooks", true);
	return fetch(client, &call, check_record_fields, record, IGNORED) > 0;
}

int far_sync(const struct client *client, const struct run *run, struct progress progress,
	     struct sync_result *result, struct error *err)
{
	scoped_far_call struct far_call call = { far_ask("sync", run), .progress = progress };

	return fetch(client, &call, sync_result_fields, result, err);
}

static int land(const struct client *client, const struct run *run,
		const struct landing_order *order, bool is_pull, struct landing *landing,
		struct error *err)
{
	scoped_far_call struct far_call call = { .asked = far_ask("land", run) };

	fields_write(landing_order_fields, order, call.asked);
	json_set_bool(call.asked, "isPull", is_pull);
	if (order->named_risks)
		json_set_strv(call.asked, "risks", order->named_risks);

	int result = fetch(client, &call, landing_fields, landing, err);
	pair_up(&landing->conflicts, &landing->reasons);
	return result;
}

int far_merge(const struct client *client, const struct run *run, const struct landing_order *order,
	      struct landing *landing, struct error *err)
{
	return land(client, run, order, false, landing, err);
}

int far_publish(const struct client *client, const struct run *run,
		const struct landing_order *order, struct landing *landing, struct error *err)
{
	return land(client, run, order, true, landing, err);
}

int far_review(const struct client *client, const struct run *run, const struct review_order *order,
	       struct review *review, struct error *err)
{
	scoped_far_call struct far_call call = { far_ask("review", run), .patience_ms = QUICK_MS };

	review_order_write(order, call.asked);
	return fetch(client, &call, review_fields, review, err);
}

int far_read_file(const struct client *client, const struct run *run, const char *path,
		  struct buf *text, struct error *err)
{
	scoped_far_call struct far_call call = { far_ask("readFile", run),
						 .patience_ms = QUICK_MS };

	json_set_string(call.asked, "path", path);
	if (far_call(far_of(client), &call, err) < 0)
		return -1;
	buf_append(text, buf_text(&call.received), call.received.length);
	return 0;
}

int far_edit(const struct client *client, const struct run *run, const struct file_edit *edit,
	     struct progress progress, struct error *err)
{
	scoped_buf struct buf both = { 0 };
	scoped_far_call struct far_call call = { far_ask("edit", run), &both,
						 .progress = progress };

	fields_write(file_edit_fields, edit, call.asked);
	if (!edit->key) {
		buf_append(&both, buf_text(edit->before), edit->before->length);
		json_set_int(call.asked, "beforeBytes", (int64_t)both.length);
		buf_append(&both, buf_text(edit->after), edit->after->length);
	}
	return far_call(far_of(client), &call, err);
}

int far_blame(const struct client *client, const struct run *run, const char *path,
	      struct blame *blame, struct error *err)
{
	scoped_far_call struct far_call call = { .asked = far_ask("blame", run) };
	scoped_run struct run named = { 0 };

	json_set_string(call.asked, "path", path);
	if (fetch(client, &call, blame_fields, blame, err) < 0)
		return -1;
	/* Any other word could open a file of this machine's, or one of its runs. */
	for (size_t i = 0; i < blame->count; i++) {
		const char *id = blame->lines[i].run;

		if (!id || !run_id_is_valid(id) ||
		    far_of(client)->here->ops->load(far_of(client)->here, id, &named, IGNORED) == 0)
			return error_set(err, "%s names a run that is not its own",
					 run->plan.machine);
	}
	return 0;
}

int far_put_away(const struct client *client, const struct run *run, bool is_away,
		 struct error *err)
{
	scoped_far_call struct far_call call = { .asked = far_ask("putAway", run) };

	json_set_bool(call.asked, "isAway", is_away);
	return far_call(far_of(client), &call, err);
}

int far_hand_over(const struct client *client, const struct run *run, const struct node *file,
		  const char *name, struct buf *path, struct error *err)
{
	scoped_buf struct buf bytes = { 0 };
	scoped_far_call struct far_call call = { far_ask("handOver", run), .sent = &bytes,
						 .patience_ms = HANDING_MS };

	json_set_string(call.asked, "as", name);
	if (node_read(file, &bytes, HANDED_MAX_BYTES) < 0)
		return errno == EFBIG ?
			       error_set(err, "%s has over 30M; \"paddock --on %s cp\" copies it",
					 name, run->plan.machine) :
			       error_errno(err, "cannot read %s", name);
	if (far_call(far_of(client), &call, err) < 0)
		return -1;
	buf_puts(path, buf_text(&call.received));
	return 0;
}
