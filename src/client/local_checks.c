#include "local_checks.h"

#include <errno.h>
#include <poll.h>

#include "local_runs.h"
#include "paddock/base/fd.h"
#include "paddock/base/text.h"
#include "paddock/files/node.h"
#include "paddock/landing/survey.h"
#include "paddock/store/task.h"
#include "paddock/wire/chore.h"
#include "paddock/wire/socket.h"

bool local_is_survey_due(const struct client *client, const struct run *run)
{
	if (run_is_live(run) || run->plan.mode != MODE_WORKTREE || run->status.is_put_away)
		return false;

	scoped_fd int dir = local_open_folder(client, run->id, IGNORED);
	return dir >= 0 && survey_is_due(run, dir);
}

struct surveying {
	const struct run *run;
	int dir;
};

static int take_survey(const void *subject, json_object *result, struct error *err)
{
	const struct surveying *surveying = subject;

	(void)result;
	node_override_modes();
	return survey_take(surveying->run, surveying->dir, &(struct survey){ 0 }, err);
}

static int survey(const struct client *client, const struct run *run, struct standing *standing,
		  struct error *err)
{
	scoped_fd int dir = local_open_folder(client, run->id, err);
	scoped_json json_object *result = NULL;

	if (!plan_is_surveyed(&run->plan))
		return 0;
	if (dir < 0 ||
	    ((!run_is_live(run) || local_ask_for_survey(client, run, false, err) < 0) &&
	     chore_do(take_survey, &(struct surveying){ run, dir }, FDS(dir), &result, err) < 0))
		return -1;
	*standing = (struct standing){ 0 };
	return task_file_read(dir, TASK_STANDING, standing_fields, standing, err) < 0 ? -1 : 0;
}

int local_survey(const struct client *client, struct run *run, struct error *err)
{
	return survey(client, run, &run->status.standing, err);
}

void local_survey_again(const struct client *client, const struct run *run)
{
	survey(client, run, &(struct standing){ 0 }, IGNORED);
}

/* Says whether there may be more. */
static bool pass_on(int from, const struct check_order *order, struct text_filter *filter)
{
	scoped_buf struct buf inert = { 0 };
	char bytes[16384];
	ssize_t length = read(from, bytes, sizeof(bytes));

	if (length < 0 && errno == EINTR)
		return true;
	if (order->is_inert && length > 0)
		text_filter_feed(filter, bytes, (size_t)length, &inert);
	else if (order->is_inert)
		text_filter_finish(filter, &inert);
	else if (length > 0)
		buf_append(&inert, bytes, (size_t)length);
	if (order->output >= 0)
		fd_write_all(order->output, buf_text(&inert), inert.length);
	return length > 0;
}

static int follow_check(int socket, const struct check_order *order, struct check_record *record,
			struct error *err)
{
	scoped_message struct message news = { 0 };
	struct text_filter filter = { 0 };
	scoped_fd int output = -1;

	for (;;) {
		struct pollfd ready[] = { { output, .events = POLLIN },
					  { socket, .events = POLLIN } };

		if (poll(ready, ARRAY_LEN(ready), -1) < 0)
			continue;
		if (ready[0].revents) {
			if (!pass_on(output, order, &filter))
				fd_close(&output);
			continue;
		}
		if (message_receive(socket, &news, err) < 0)
			return -1;
		if (news.type == MSG_ERROR)
			return message_to_error(&news, err);
		if (news.type == MSG_NOTICE)
			progress_tell(order->progress, "%s",
				      json_get_string(news.body, "text", ""));
		if (news.type == MSG_STARTED && output < 0)
			output = message_take_fd(&news, 0);
		if (news.type == MSG_EXITED)
			break;
	}
	while (output >= 0 && pass_on(output, order, &filter))
		continue;
	fields_read(check_record_fields, record, news.body);
	return 0;
}

static int check_live(const struct client *client, const struct run *run,
		      const struct check_order *order, struct check_record *record,
		      struct error *err)
{
	scoped_fd int socket = order_connect(client, run, err);

	if (socket < 0)
		return -1;

	json_object *message = message_new(MSG_RUN_CHECK);
	json_set_bool(message, "takesLast", order->takes_last);
	socket_set_patience(socket, 0);
	if (message_send(socket, message, NULL, 0, err) < 0 ||
	    follow_check(socket, order, record, err) < 0)
		return order_explain(run, err);
	return 0;
}

/* The run itself has said the same. */
static void pass_over(void *context, const char *notice)
{
	(void)context, (void)notice;
}

static int run_copy(const struct client *client, const struct run *run,
		    const struct check_order *order, struct run *copy, struct error *err)
{
	scoped_plan struct plan plan = { 0 };
	scoped_fd int output = -1, theirs = -1;

	if (local_plan_check(run, &plan, err) < 0 || fd_pipe(&output, &theirs, err) < 0)
		return -1;

	struct launch launch = { &plan, theirs, -1, -1, .bound = true, .notice = pass_over };
	scoped_fd int socket = local_launch(client, &launch, copy->id, err);
	scoped_message struct message news = { 0 };
	struct text_filter filter = { 0 };

	fd_close(&theirs);
	if (socket < 0)
		return -1;
	/* Its keeper cuts off a launcher that does not listen. */
	while (output >= 0 || socket >= 0) {
		struct pollfd ready[] = { { output, .events = POLLIN },
					  { socket, .events = POLLIN } };

		if (poll(ready, ARRAY_LEN(ready), -1) < 0)
			continue;
		if (ready[0].revents && !pass_on(output, order, &filter))
			fd_close(&output);
		if (ready[1].revents && message_receive(socket, &news, IGNORED) < 0)
			fd_close(&socket);
		else if (ready[1].revents && news.type == MSG_REQUEST)
			progress_tell(order->progress,
				      "the check waits for a request; see \"paddock requests\"");
	}
	return local_await_end(client, copy, END_PATIENCE_MS, err);
}

static int check_ended(const struct client *client, const struct run *run,
		       const struct check_order *order, struct check_record *record,
		       struct error *err)
{
	scoped_fd int dir = local_open_work(client, run, err);
	scoped_run struct run copy = { 0 };
	struct standing standing = { 0 };

	if (dir < 0 || (survey(client, run, &standing, err) < 0 && plan_keeps_changes(&run->plan)))
		return -1;
	if (order->takes_last && (standing.check == CHECK_PASSED || standing.check == CHECK_FAILED))
		return task_file_read(dir, TASK_CHECK, check_record_fields, record, err) < 0 ? -1 :
											       0;
	if (run_copy(client, run, order, &copy, err) < 0)
		return -1;

	enum end_reason reason = copy.status.end_reason;
	*record = (struct check_record){ .exit_code = copy.status.exit_code,
					 copy.started_ms + copy.status.duration_ms,
					 copy.status.duration_ms };
	str_copy(record->fingerprint, FINGERPRINT_SIZE, standing.fingerprint);
	check_record_take_output(record, local_open_folder(client, copy.id, IGNORED));
	local_remove(client, &copy, IGNORED);
	if (reason == END_STOPPED || reason == END_KILLED || reason == END_LOST)
		return error_set(err, "the check was %s", end_reason_names[reason]);
	if (task_file_write(dir, TASK_CHECK, check_record_fields, record, err) < 0)
		return -1;
	local_survey_again(client, run);
	return 0;
}

int local_check(const struct client *client, const struct run *run, const struct check_order *order,
		struct check_record *record, struct error *err)
{
	scoped_run struct run ended = { 0 };

	if (!run->plan.tasking.check)
		return error_set(err,
				 "%s has no check; --check COMMAND, or task.check in a policy, "
				 "gives a new run one",
				 run->plan.name);
	if (!run->plan.workspace)
		return error_set(err, "%s has no workspace to check", run->plan.name);
	if (!run_is_live(run))
		return check_ended(client, run, order, record, err);
	if (check_live(client, run, order, record, err) == 0)
		return 0;
	return local_outwait(client, run, &ended, err) < 0 ?
		       -1 :
		       check_ended(client, &ended, order, record, err);
}

bool local_last_check(const struct client *client, const struct run *run,
		      struct check_record *record)
{
	scoped_fd int dir = local_open_folder(client, run->id, IGNORED);

	return dir >= 0 &&
	       task_file_read(dir, TASK_CHECK, check_record_fields, record, IGNORED) > 0;
}
