#include "orders.h"

#include "launch.h"
#include "paddock/base/fd.h"
#include "paddock/streams/relay.h"

static int check_pause(struct keeper *keeper, bool resumes, struct error *err)
{
	if (keeper->with.ordered_end != END_EXIT)
		return error_set(err, "the run is being stopped");
	if (checkpointer_is_rewinding(keeper->checkpointer))
		return error_set(err, "the run is being rewound or synced; try again in a moment");
	if (!resumes)
		return 0;
	if (disks_renew(keeper->disks, err) < 0)
		return -1;
	checkpointer_retry(keeper->checkpointer);
	return 0;
}

static int attach(struct keeper *keeper, struct visitor *visitor, struct message *order,
		  struct error *err)
{
	bool is_to_request = json_get_string(order->body, "request", NULL) != NULL;
	bool resumes = !is_to_request && keeper->run.status.is_suspended;

	if ((resumes && check_pause(keeper, true, err) < 0) ||
	    (is_to_request ? host_requests_attach(keeper->host, order, err) :
			     streams_attach(keeper->streams, order, err)) < 0)
		return -1;
	if (resumes)
		life_pause(keeper->life, false);

	json_object *answer = message_new(MSG_OK);
	json_set_int(answer, "position", keeper->run.status.output_bytes);
	visitor_answer(visitor, answer);
	visitor_start_watching(visitor);
	return ORDER_ANSWERED;
}

static void answer_pause(void *visitor, const char *refusal)
{
	(void)refusal;
	visitor_answer(visitor, message_new(MSG_OK));
}

static int pause_or_resume(struct keeper *keeper, struct visitor *visitor, struct message *order,
			   struct error *err)
{
	if (check_pause(keeper, order->type == MSG_RESUME, err) < 0)
		return -1;
	/* A command on pipes that has stopped itself waits for this. */
	if (order->type == MSG_RESUME && keeper->run.status.state == RUN_RUNNING)
		sandbox_signal(&keeper->sandbox, SIGCONT, false);
	life_pause(keeper->life, order->type == MSG_PAUSE);
	/* Once the user has the answer, what they change must count as theirs. */
	checkpointer_update(keeper->checkpointer, answer_pause, visitor);
	return ORDER_ANSWERED;
}

static int publish(struct keeper *keeper, struct visitor *visitor, struct message *order,
		   struct error *err)
{
	struct publication made;

	if (network_publish(keeper->network, json_get_string(order->body, "ports", ""), &made,
			    err) < 0)
		return -1;

	json_object *answer = message_new(MSG_OK);
	json_set_int(answer, "hostPort", made.host_port);
	visitor_answer(visitor, answer);
	control_report(keeper->control);
	return ORDER_ANSWERED;
}

static void answer_survey(void *visitor, const char *refusal)
{
	struct error err;

	error_set(&err, "%s", refusal ? refusal : "");
	visitor_answer(visitor, refusal ? message_error(&err) : message_new(MSG_OK));
}

static int survey(struct keeper *keeper, struct visitor *visitor, const struct message *order)
{
	if (json_get_bool(order->body, "isCheckpoint"))
		checkpointer_catch_up(keeper->checkpointer, answer_survey, visitor);
	else
		surveyor_refresh(keeper->surveyor, answer_survey, visitor);
	return ORDER_ANSWERED;
}

/* A socket that asks for work serves nothing else. Closed without a word, it has had none done. */
static int hand_over(struct keeper *keeper, struct visitor *visitor, struct message *order)
{
	scoped_fd int socket = visitor_take_socket(visitor);

	if (socket < 0 || keeper->with.ordered_end != END_EXIT || keeper->with.has_command_ended)
		return ORDER_ANSWERED;
	if (order->type == MSG_JOB)
		jobs_take(keeper->jobs, fd_take(&socket), order->body);
	else if (order->type == MSG_JOBS)
		jobs_list(keeper->jobs, fd_take(&socket), order->body);
	else if (order->type == MSG_SEND || order->type == MSG_VIEW)
		conversation_take(keeper->conversation, fd_take(&socket), order);
	else if (order->type == MSG_SHARE)
		sharing_take_order(keeper->sharing, fd_take(&socket), order->body);
	else if (order->type == MSG_RUN_CHECK)
		checker_take(keeper->checker, fd_take(&socket), order->body);
	else if (order->type == MSG_ALTER)
		alterations_take(&keeper->alterations, fd_take(&socket), order->body);
	else if (order->type == MSG_REWIND)
		checkpointer_alter(keeper->checkpointer, fd_take(&socket), order->body, NULL, NULL);
	else
		host_requests_take(keeper->host, fd_take(&socket), order, true);
	return ORDER_ANSWERED;
}

static int obey(void *context, struct visitor *visitor, struct message *order, struct error *err)
{
	struct keeper *keeper = context;

	switch (order->type) {
	case MSG_ATTACH:
		return attach(keeper, visitor, order, err);
	case MSG_RESIZE:
		if (json_get_string(order->body, "request", NULL))
			host_requests_resize(keeper->host, order->body);
		else
			streams_resize(keeper->streams, window_from_json(order->body));
		return ORDER_ANSWERED;
	case MSG_SIGNAL:
		sandbox_signal(&keeper->sandbox, (int)json_get_int(order->body, "number", 0),
			       false);
		if (!checkpointer_is_rewinding(keeper->checkpointer))
			life_pause(keeper->life, false);
		return ORDER_ANSWERED;
	case MSG_STOP:
	case MSG_KILL:
		life_stop(keeper->life, order->type == MSG_KILL ? END_KILLED : END_STOPPED);
		return ORDER_DONE;
	case MSG_PAUSE:
	case MSG_RESUME:
		return pause_or_resume(keeper, visitor, order, err);
	case MSG_PUBLISH:
		return publish(keeper, visitor, order, err);
	case MSG_SURVEY:
		return survey(keeper, visitor, order);
	case MSG_HANDOVER:
		journal_note(&keeper->journal,
			     event_handover(json_get_string(order->body, "reason", "")));
		return ORDER_DONE;
	case MSG_JOB:
	case MSG_JOBS:
	case MSG_REWIND:
	case MSG_ALTER:
	case MSG_RUN_CHECK:
	case MSG_SEND:
	case MSG_VIEW:
	case MSG_SHARE:
	case MSG_ASK_HOST:
		if (visitor_is_new(visitor))
			return hand_over(keeper, visitor, order);
		break;
	default:
		break;
	}
	return error_set(err, "this run's keeper does not know that order");
}

static void measure(void *context)
{
	const struct keeper *keeper = context;

	meter_read(&keeper->with);
	life_measure(keeper->life);
}

static void describe(void *context, json_object *status, bool with_details)
{
	const struct keeper *keeper = context;

	json_set_int(status, "sampleMs", meter_sample_ms(keeper->meter));
	if (!with_details)
		return;

	json_object *details = json_object_new_object();
	json_set_int(details, "initPid", keeper->sandbox.init);
	json_set(details, "connections", network_to_json(keeper->network));
	redact_json(&keeper->run.redactor, details);
	json_set(status, "details", details);
}

static void on_left(void *context, const struct visitor *visitor, bool was_bound)
{
	const struct keeper *keeper = context;

	checkpointer_forget(keeper->checkpointer, visitor);
	surveyor_forget(keeper->surveyor, visitor);
	if (was_bound)
		life_stop(keeper->life, END_KILLED);
}

const struct control_handlers keeper_orders = { obey, measure, describe, on_left };
