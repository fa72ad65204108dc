/* Does a view's slow work in a chore, and hands the result back as JSON. */
#include "task.h"

#include <poll.h>
#include <sys/wait.h>

static int work(const void *subject, struct message *message, struct error *err)
{
	const struct task *task = subject;
	json_object *result = json_object_new_object();

	frame_client(task->frame)->is_hurried = false;
	if (task->order.work(frame_client(task->frame), task->order.context, result, err) < 0)
		json_set_string(result, "problem", err->text);
	return chore_attach(message, result, err);
}

static void fail(const struct task *task, const struct error *err)
{
	scoped_json json_object *result = json_object_new_object();

	json_set_string(result, "problem", err->text);
	task->order.done(task->order.context, result);
}

static void on_done(void *context, struct message *message, const struct error *failure)
{
	struct task *task = context;
	struct error err = *failure;
	scoped_json json_object *result = message ? chore_attachment(message, &err) : NULL;

	waitpid(task->chore.pid, NULL, 0);
	frame_redraw_in(task->frame, 0);
	if (result)
		task->order.done(task->order.context, result);
	else
		fail(task, &err);
}

void task_settle(struct task *task)
{
	if (!task_is_running(task))
		return;
	if (task->order.changes_files)
		poll(&(struct pollfd){ task->chore.process, .events = POLLIN }, 1, -1);
	chore_cancel(&task->chore);
	waitpid(task->chore.pid, NULL, 0);
}

void task_finish(struct task *task)
{
	scoped_message struct message answer = { 0 };
	struct error err;

	if (!task_is_running(task) || !task->order.changes_files) {
		task_settle(task);
		return;
	}
	poll(&(struct pollfd){ task->chore.process, .events = POLLIN }, 1, -1);

	bool is_heard = message_expect(task->chore.peer.watch.fd, MSG_OK, &answer, &err) == 0;
	chore_cancel(&task->chore);
	on_done(task, is_heard ? &answer : NULL, &err);
}

void task_start(struct task *task, struct frame *frame, struct task_order order)
{
	const struct client *client = frame_client(frame);
	struct chore_order chore = { .work = work, .subject = task };
	struct error err;

	task_settle(task);
	*task = (struct task){ frame, .order = order };
	client->ops->list_fds(client, chore.needs);
	if (chore_start_keeping(&task->chore, frame_loop(frame), chore,
				client->more_fds ? *client->more_fds : (struct fd_list){ 0 },
				on_done, task, &err) < 0)
		fail(task, &err);
}
