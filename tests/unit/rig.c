#include "rig.h"

#include <errno.h>

#include "paddock/base/clock.h"
#include "paddock/base/fd.h"
#include "paddock/base/path.h"
#include "paddock/base/units.h"
#include "paddock/store/folder.h"
#include "paddock/store/record.h"
#include "paddock/wire/socket.h"

static void on_notice(void *rig, const char *text)
{
	buf_printf(&((struct rig *)rig)->notices, "%s\n", text);
}

static void on_changed(void *rig, bool is_urgent)
{
	(void)rig;
	(void)is_urgent;
}

static void on_done(void *rig)
{
	((struct rig *)rig)->dones++;
}

static void on_stop(void *rig, enum end_reason reason)
{
	((struct rig *)rig)->stopped = reason;
}

static void on_pause(void *rig, bool paused)
{
	((struct rig *)rig)->is_paused = paused;
}

static char *take_notes(void *rig)
{
	(void)rig;
	return xstrdup("a note");
}

static void on_opened(void *rig, const struct request *request)
{
	(void)rig;
	assert_true(request_id_is_valid(request->id));
}

static void on_settled(void *rig, const struct request *request, const char *refusal)
{
	(void)refusal;
	on_opened(rig, request);
}

static bool is_acting(void *rig)
{
	(void)rig;
	return false;
}

static void on_inspected(void *rig, const struct inspection *found)
{
	((struct rig *)rig)->with.is_mounting |= found->secrets.count > 0;
}

void rig_open(struct rig *rig, const char *defaults)
{
	static const struct part_news news = { on_notice, on_changed, on_done,
					       on_stop,	  on_pause,   .take_notes = take_notes };
	static const struct inbox_handlers to_inbox = { on_opened, on_settled, on_changed };
	static const struct checkpointer_handlers to_checkpointer = { is_acting, on_done,
								      on_inspected };
	struct plan *plan = &rig->run.plan;
	struct error err;

	*rig = (struct rig){
		.with = { &rig->loop, &rig->run, &rig->state, &rig->journal, &rig->inbox,
			  &rig->sandbox, .started_ms = clock_awake_ms(), .news = &news,
			  .keeper = rig },
		.inbox = { &rig->loop, &rig->run, &rig->journal, &rig->state, &to_inbox,
			   .context = rig },
		.state = STATE_INIT,
		.sandbox = SANDBOX_INIT,
	};
	unit_write("work/file", "text\n");
	plan->workspace = path_join(unit_folder(), "work");
	plan->cwd = xstrdup(plan->workspace);
	plan->ask_timeout_ms = HOUR_MS;
	plan->policy = json_object_new_object();
	json_set(plan->policy, "defaults", unit_json(defaults));
	rig->run.limits = limits_in_force(&plan->limits);
	rig->sandbox.cwd = xstrdup(plan->cwd);
	rig->sandbox.home = xstrdup(unit_folder());
	rig->sandbox.handles[HANDLE_ROOT] = fs_open_folder(AT_FDCWD, "/");
	assert_int_equal(loop_open(&rig->loop, &err), 0);
	assert_int_equal(state_create(&rig->state, &err), 0);
	rig->run.started_ms = clock_wall_ms() - SECOND_MS;
	rig->with.dir = folder_create(&rig->state, rig->run.started_ms, rig->run.id, &err);
	assert_int_equal(folder_publish(&rig->state, rig->run.id, &err), 0);
	rig->run.dir = state_run_path(&rig->state, rig->run.id);
	assert_int_equal(journal_create(&rig->journal, rig->with.dir, rig->run.id, &err), 0);
	assert_int_equal(inbox_open(&rig->inbox, &err), 0);
	assert_int_equal(record_save(&rig->run, rig->with.dir, &err), 0);
	rig->with.cgroup = cgroup_create(&rig->parents, "rig", &rig->run.limits, &err);
	rig->checkpointer = checkpointer_open(&rig->with, &(struct strv){ 0 }, &to_checkpointer,
					      rig);
}

void rig_close(struct rig *rig)
{
	checkpointer_part.close(rig->checkpointer);
	cgroup_destroy(rig->with.cgroup);
	inbox_finish(&rig->inbox);
	inbox_close(&rig->inbox);
	journal_close(&rig->journal);
	rig->sandbox.init = 0;
	sandbox_close(&rig->sandbox);
	fd_close(&rig->with.dir);
	state_close(&rig->state);
	run_free(&rig->run);
	loop_close(&rig->loop);
	buf_free(&rig->notices);
}

static void stop_loop(void *loop)
{
	loop_stop(loop);
}

void rig_turn(struct rig *rig)
{
	struct timer moment;
	struct error err;

	timer_init(&moment, &rig->loop, stop_loop, &rig->loop);
	timer_start(&moment, 2);
	assert_int_equal(loop_run(&rig->loop, &err), 0);
	timer_stop(&moment);
}

int rig_connect(int *ours)
{
	struct error err;
	int theirs;

	assert_int_equal(socket_pair(ours, &theirs, &err), 0);
	fd_set_nonblocking(*ours);
	return theirs;
}

struct message rig_expect(struct rig *rig, int socket, enum message_type type)
{
	struct message message = { 0 };
	struct error err = { 0 };

	rig_await(rig, message_receive(socket, &message, &err) == 0 ?
			       message.type == type || message.type == MSG_ERROR :
			       err.code != EAGAIN);
	if (!message.body || message.type != type)
		fail_msg("%s", json_get_string(message.body, "text", err.text));

	return message;
}

void rig_expect_error(struct rig *rig, int *socket, const char *text)
{
	scoped_message struct message error = rig_expect(rig, *socket, MSG_ERROR);

	assert_holds(json_get_string(error.body, "text", ""), text);
	fd_close(socket);
}

struct ticket *rig_await_request(struct rig *rig)
{
	rig_await(rig, rig->run.status.pending > 0);
	return rig->inbox.tickets;
}

void rig_approve(struct rig *rig, struct ticket *ticket)
{
	struct error err;

	assert_int_equal(inbox_approve(&rig->inbox, ticket, &(struct approval){ 0 }, &err), 0);
}

json_object *rig_message(enum message_type type, const char *text)
{
	scoped_json json_object *fields = unit_json(text);
	json_object *message = message_new(type);

	json_merge(message, fields);
	return message;
}

void assert_journal_holds(const struct rig *rig, const char *text)
{
	scoped_free char *lines = fs_read(rig->with.dir, FOLDER_JOURNAL, MIB);

	assert_holds(lines, text);
}
