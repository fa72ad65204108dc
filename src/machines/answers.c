#include "answers.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "depot.h"
#include "index.h"
#include "paddock/base/fd.h"
#include "paddock/client/feed.h"
#include "protocol.h"
#include "shapes.h"

#define PIECE_BYTES ((size_t)256 << 10)

struct answering {
	struct client *client;
	const struct client_ops *ops;
	int socket;
	struct message message;
	json_object *asked, *result;
	struct buf bytes; /* of the result */
	struct snapshot now;
	struct run *run; /* the one in that, if the call names one */
};

static void tell(void *context, const char *text)
{
	const struct answering *call = context;
	json_object *news = json_object_new_object();

	json_set_string(news, "text", text);
	protocol_send(call->socket, MSG_NEWS, news, (struct fd_list){ 0 }, IGNORED);
}

static json_object *asked_part(const struct answering *call, const char *key)
{
	return json_get(call->asked, key, json_type_object);
}

static int answer_load(struct answering *call, struct error *err)
{
	scoped_strv struct strv live = { 0 };
	scoped_strv struct strv all = { 0 };
	double load = 0;

	(void)err;
	getloadavg(&load, 1);
	call->ops->list(call->client, false, &live);
	call->ops->list(call->client, true, &all);
	json_set_int(call->result, "runs", (int64_t)all.count);
	json_set_int(call->result, "live", (int64_t)live.count);
	json_set_int(call->result, "loadPercent", (int64_t)(load * 100));
	json_set_int(call->result, "cores", get_nprocs());
	return 0;
}

static int answer_launch(struct answering *call, struct error *err)
{
	scoped_plan struct plan plan = { 0 };
	struct launch launch = { &plan,
				 LAUNCH_DETACHED,
				 { (uint16_t)json_get_int(call->asked, "columns", 0),
				   (uint16_t)json_get_int(call->asked, "rows", 0) },
				 .notice = tell,
				 .context = call };
	bool is_task = json_get_bool(call->asked, "isTask");
	char id[RUN_ID_SIZE] = "";

	if (whole_plan_from_json(&plan, asked_part(call, "plan"), err) < 0)
		return -1;

	int result = (is_task ? call->ops->start_task : call->ops->launch)(call->client, &launch,
									   id, err);
	json_set_string(call->result, "id", id);
	return is_task || result < 0 ? result : close(result);
}

static int answer_plan(struct answering *call, struct error *err)
{
	const char *how = json_get_string(call->asked, "how", "");
	scoped_strv struct strv command = { 0 };
	scoped_plan struct plan plan = { 0 };
	int result;

	json_get_strv(call->asked, "command", &command);
	if (str_eq(how, "fork"))
		result = call->ops->plan_fork(call->client, call->run,
					      json_get_int(call->asked, "from", 0),
					      json_get_string(call->asked, "prompt", NULL), &plan,
					      err);
	else if (str_eq(how, "rerun"))
		result = call->ops->plan_rerun(call->client, call->run, &command, &plan, err);
	else
		result = call->ops->plan_continue(call->client, call->run, &plan, err);
	if (result == 0)
		json_set(call->result, "plan", whole_plan_to_json(&plan));
	return result;
}

static int answer_processes(struct answering *call, struct error *err)
{
	SCOPED(processes_free) struct processes processes = { 0 };

	(void)err;
	fields_read(processes_fields, &processes, call->asked);
	call->ops->processes(call->client, call->run, (pid_t)json_get_int(call->asked, "init", 0),
			     &processes);
	fields_write(processes_fields, &processes, call->result);
	return 0;
}

static int answer_outbox(struct answering *call, struct error *err)
{
	(void)err;
	json_set(call->result, "files",
		 call->ops->outbox(call->client, call->run,
				   json_get_int(call->asked, "hashedBytes", 0)));
	return 0;
}

static void tell_commit(void *context, json_object *commit)
{
	const struct answering *call = context;
	json_object *news = json_object_new_object();

	json_set(news, "commit", json_object_get(commit));
	protocol_send(call->socket, MSG_NEWS, news, (struct fd_list){ 0 }, IGNORED);
}

static int tell_file(void *context, json_object *file, const struct buf *patch)
{
	const struct answering *call = context;
	json_object *news = json_object_new_object();
	struct error err;

	json_set(news, "file", json_object_get(file));
	if (protocol_send_bytes(call->socket, MSG_NEWS, news, patch, &err) == 0)
		return 0;
	error_context(&err, "%s", json_get_string(file, "path", ""));
	tell(context, err.text);
	return err.code ? -1 : 0;
}

static int answer_diff(struct answering *call, struct error *err)
{
	const struct diff_handlers handlers = { tell, tell_commit, tell_file,
						json_get_bool(call->asked, "wantsWhole") };
	scoped_selection struct selection selection = { 0 };
	struct span span = { 0 };

	fields_read(span_fields, &span, asked_part(call, "span"));
	fields_read(selection_fields, &selection, call->asked);
	return call->ops->diff(call->client, call->run, asked_part(call, "span") ? &span : NULL,
			       &selection, &handlers, call, err);
}

static int answer_apply(struct answering *call, struct error *err)
{
	scoped_selection struct selection selection = { 0 };
	scoped_outcome struct outcome outcome = { 0 };

	fields_read(selection_fields, &selection, call->asked);

	int result = call->ops->apply(call->client, call->run,
				      json_get_bool(call->asked, "isUndo") ? NULL : &selection,
				      &outcome, err);
	fields_write(outcome_fields, &outcome, call->result);
	return result;
}

static int answer_checkpoints(struct answering *call, struct error *err)
{
	scoped_checkpoints struct checkpoints list = { 0 };
	int result = call->ops->checkpoints(call->client, call->run, &list, err);

	fields_write(checkpoints_fields, &list, call->result);
	return result;
}

static int answer_rewind(struct answering *call, struct error *err)
{
	struct rewind_order order = rewind_order_from_json(call->asked);
	scoped_rewind_result struct rewind_result done = { 0 };
	int result = call->ops->rewind(call->client, call->run, &order, &done, err);

	json_set(call->result, "rewind", rewind_result_to_json(&done));
	strv_free(&order.paths);
	return result;
}

static int answer_survey(struct answering *call, struct error *err)
{
	int result = call->ops->survey(call->client, call->run, err);

	fields_write(standing_fields, &call->run->status.standing, call->result);
	return result;
}

static int answer_check(struct answering *call, struct error *err)
{
	const struct check_order order = { json_get_bool(call->asked, "takesLast"),
					   .output = -1,
					   { tell, call } };
	SCOPED(check_record_free) struct check_record record = { 0 };
	int result = json_get_bool(call->asked, "onlyLooks") ?
			     call->ops->last_check(call->client, call->run, &record) :
			     call->ops->check(call->client, call->run, &order, &record, err);

	fields_write(check_record_fields, &record, call->result);
	return result;
}

static int answer_sync(struct answering *call, struct error *err)
{
	scoped_sync_result struct sync_result done = { 0 };
	int result = call->ops->sync(call->client, call->run, (struct progress){ tell, call },
				     &done, err);

	fields_write(sync_result_fields, &done, call->result);
	return result;
}

static int answer_land(struct answering *call, struct error *err)
{
	scoped_strv struct strv risks = { 0 };
	struct landing_order order = {
		.named_risks = json_get(call->asked, "risks", json_type_array) ? &risks : NULL
	};
	scoped_landing struct landing landing = { 0 };

	json_get_strv(call->asked, "risks", &risks);
	fields_read(landing_order_fields, &order, call->asked);

	int result = (json_get_bool(call->asked, "isPull") ?
			      call->ops->publish :
			      call->ops->merge)(call->client, call->run, &order, &landing, err);
	fields_write(landing_fields, &landing, call->result);
	return result;
}

static int answer_review(struct answering *call, struct error *err)
{
	SCOPED(read_review_order_free) struct read_review_order read = { 0 };
	scoped_review struct review review = { 0 };

	review_order_read(&read, call->asked);

	int result = call->ops->review(call->client, call->run, &read.order, &review, err);
	fields_write(review_fields, &review, call->result);
	return result;
}

static int answer_hand_over(struct answering *call, struct error *err)
{
	scoped_buf struct buf bytes = { 0 };

	protocol_read_bytes(&call->message, &bytes);

	struct node file = node_in_memory(&(struct node){ NODE_FILE, .mode = 0600 },
					  buf_text(&bytes), bytes.length);
	return call->ops->hand_over(call->client, call->run, &file,
				    json_get_string(call->asked, "as", ""), &call->bytes, err);
}

static int answer_read_file(struct answering *call, struct error *err)
{
	return call->ops->read_file(call->client, call->run,
				    json_get_string(call->asked, "path", ""), &call->bytes, err);
}

static int answer_edit(struct answering *call, struct error *err)
{
	scoped_buf struct buf both = { 0 };

	protocol_read_bytes(&call->message, &both);

	size_t split = MIN((size_t)json_get_int(call->asked, "beforeBytes", 0), both.length);
	const struct buf before = { both.data, .length = split };
	const struct buf after = { both.data ? both.data + split : NULL,
				   .length = both.length - split };
	struct file_edit edit = { .before = &before, .after = &after };

	fields_read(file_edit_fields, &edit, call->asked);
	/* One that waits for a tool call is given up with its asker: a hang-up raises SIGIO. */
	if (run_is_live(call->run) && fcntl(call->socket, F_SETOWN, getpid()) == 0)
		fcntl(call->socket, F_SETFL, fcntl(call->socket, F_GETFL) | O_ASYNC);
	return call->ops->edit(call->client, call->run, &edit, (struct progress){ tell, call },
			       err);
}

static int answer_blame(struct answering *call, struct error *err)
{
	scoped_blame struct blame blame = { 0 };
	int result = call->ops->blame(call->client, call->run,
				      json_get_string(call->asked, "path", ""), &blame, err);

	fields_write(blame_fields, &blame, call->result);
	return result;
}

static int answer_put_away(struct answering *call, struct error *err)
{
	return call->ops->put_away(call->client, call->run, json_get_bool(call->asked, "isAway"),
				   err);
}

static int answer_open_depot(struct answering *call, struct error *err)
{
	return depot_open(call->asked, call->result, err);
}

static int answer_fill_depot(struct answering *call, struct error *err)
{
	scoped_fd int input = message_take_fd(&call->message, 2);

	return depot_take(call->asked, input, err);
}

static int answer_pack(struct answering *call, struct error *err)
{
	scoped_packed_work struct packed_work work = { 0 };

	if (call->ops->pack_work(call->client, call->run,
				 json_get_string(call->asked, "fingerprint", NULL), &work, err) < 0)
		return -1;
	fields_write(packed_work_fields, &work, call->result);
	for (size_t at = 0; at < work.pack.length && !json_get_bool(call->asked, "onlyLooks");
	     at += PIECE_BYTES) {
		const struct buf piece = { work.pack.data + at,
					   .length = MIN(work.pack.length - at, PIECE_BYTES) };

		if (protocol_send_bytes(call->socket, MSG_NEWS, json_object_new_object(), &piece,
					err) < 0)
			return -1;
	}
	return 0;
}

/* One of those that take a run and no more. */
static int answer_plain(struct answering *call, struct error *err)
{
	const struct client_ops *ops = call->ops;
	const struct {
		const char *name;
		int (*act)(const struct client *client, const struct run *run, struct error *err);
	} plain[] = { { "cancel", ops->cancel },
		      { "dismiss", ops->dismiss },
		      { "remove", ops->remove },
		      { "discard", ops->discard },
		      { "checkRemoval", ops->check_removal },
		      { "followPull", ops->follow_pull } };
	const char *name = json_get_string(call->asked, "name", "");

	for (size_t i = 0; i < ARRAY_LEN(plain); i++)
		if (str_eq(name, plain[i].name))
			return plain[i].act(call->client, call->run, err);
	return error_set(err,
			 "Paddock " PACKAGE_VERSION " there cannot do \"%.40s\"; upgrade it there",
			 name);
}

static const struct {
	const char *name;
	int (*answer)(struct answering *call, struct error *err);
} answers[] = {
	{ "load", answer_load },
	{ "launch", answer_launch },
	{ "plan", answer_plan },
	{ "processes", answer_processes },
	{ "outbox", answer_outbox },
	{ "diff", answer_diff },
	{ "apply", answer_apply },
	{ "checkpoints", answer_checkpoints },
	{ "rewind", answer_rewind },
	{ "survey", answer_survey },
	{ "check", answer_check },
	{ "sync", answer_sync },
	{ "land", answer_land },
	{ "review", answer_review },
	{ "readFile", answer_read_file },
	{ "handOver", answer_hand_over },
	{ "edit", answer_edit },
	{ "blame", answer_blame },
	{ "putAway", answer_put_away },
	{ "openDepot", answer_open_depot },
	{ "fillDepot", answer_fill_depot },
	{ "pack", answer_pack },
};

static int answer(struct answering *call, struct error *err)
{
	const char *id = json_get_string(call->asked, "run", NULL);

	if (id && (!run_id_is_valid(id) ? error_set(err, "that is no run's id") :
					  call->ops->load(call->client, id, call->run, err)) < 0)
		return -1;
	if (id)
		snapshot_refresh(&call->now, call->client, IGNORED);
	for (size_t i = 0; i < ARRAY_LEN(answers); i++)
		if (str_eq(answers[i].name, json_get_string(call->asked, "name", "")))
			return answers[i].answer(call, err);
	return answer_plain(call, err);
}

/* The summaries spare the near side a wait for the index. */
void answers_serve(struct client *client, int socket, json_object *request)
{
	struct answering call = { client, client->ops, socket, .result = json_object_new_object() };
	struct error err = { 0 };

	(void)request;
	call.run = &call.now.run;
	call.asked = protocol_receive(socket, &call.message, &err);

	int outcome = call.asked ? answer(&call, &err) : -1;
	json_object *reply = json_object_new_object();

	json_set_int(reply, "outcome", outcome);
	json_set_string(reply, "problem", outcome < 0 ? err.text : NULL);
	json_set_int(reply, "code", err.code);
	json_set_int(reply, "status", err.status);
	json_set(reply, "result", call.result);
	json_set(reply, "summary", index_sum_up(client, call.run->id));
	json_set(reply, "started", index_sum_up(client, json_get_string(call.result, "id", "")));
	if (protocol_send_bytes(socket, MSG_OK, reply, &call.bytes, &err) < 0)
		message_post(socket, message_error(&err));
}
