/*
 * The dashboard on a client that is not this machine's: one run, which exists only in this file. It
 * needs no state folder, no keeper and no terminal.
 */
#include "unit.h"

#include "../../src/tui/card.h"
#include "../../src/tui/frame.h"
#include "paddock/base/clock.h"
#include "paddock/base/units.h"
#include "paddock/tui/tui.h"
#include "paddock/wire/socket.h"

#include <curses.h>
#include <fcntl.h>
#include <unistd.h>

#define RUN "run-20260101-000000-abcdef"
#define REQUEST "abcdef-1"
#define PATIENCE_MS 10000

static struct {
	struct client client;
	bool has_run;
	int watcher; /* the end of the stream's socket on which news of the list is sent */
	int keeper;  /* likewise, for news of the run */
	int orders;  /* likewise, of the last order */

	struct frame *frame;
	SCREEN *curses;
	FILE *terminal;
} far;

static void list(const struct client *client, bool all, struct strv *ids)
{
	(void)client;
	(void)all;
	if (far.has_run)
		strv_push(ids, RUN);
}

static int pair_with(int *ours)
{
	struct error err;
	int theirs;

	fd_close(ours);
	assert_int_equal(socket_pair(ours, &theirs, &err), 0);
	return theirs;
}

static int watch(const struct client *client)
{
	int theirs = pair_with(&far.watcher);

	(void)client;
	fd_set_nonblocking(theirs);
	return theirs;
}

static int load(const struct client *client, const char *id, struct run *run, struct error *err)
{
	(void)client;
	(void)err;
	assert_string_equal(id, RUN);
	run_free(run);
	*run = (struct run){ RUN, .plan.name = xstrdup("faraway"), .plan.mode = MODE_REVIEW,
			     .plan.workspace = xstrdup("/work"), .started_ms = clock_wall_ms() };
	strv_push(&run->plan.command, "make");
	return 0;
}

/* An order waits for its answer, so that is there beforehand. */
static int connect_to(const struct client *client, const char *id, int patience_ms,
		      struct error *err)
{
	(void)client;
	(void)patience_ms;
	(void)err;
	assert_string_equal(id, RUN);
	if (far.keeper < 0)
		return pair_with(&far.keeper);

	int theirs = pair_with(&far.orders);
	message_post(far.orders, message_new(MSG_OK));
	return theirs;
}

static int open_records(const struct client *client, const char *id, const char *job,
			struct error *err)
{
	(void)client;
	(void)job;
	return error_set(err, "the records of %s are out of reach", id);
}

static void unapplied(const struct client *client, const char *id, struct strv *paths)
{
	(void)client;
	(void)id;
	strv_split(paths, "/work a.c b.c", " ");
}

static int diff(const struct client *client, const struct run *run, const struct span *span,
		const struct selection *selection, const struct diff_handlers *handlers,
		void *context, struct error *err)
{
	scoped_json json_object *file =
		unit_json("{'path': 'a.c', 'status': 'modified', 'type': 'file'}");
	scoped_buf struct buf patch = { 0 };

	(void)client;
	(void)span;
	(void)selection;
	(void)err;
	buf_printf(&patch, "@@ -0,0 +1 @@\n+written on %s\n", run->plan.name);
	return handlers->file(context, file, &patch);
}

static void list_fds(const struct client *client, int fds[CLIENT_FDS_MAX])
{
	(void)client;
	fds[0] = -1;
}

static int review(const struct client *client, const struct run *run,
		  const struct review_order *order, struct review *notes, struct error *err)
{
	(void)client, (void)run, (void)order, (void)notes;
	return error_set(err, "out of reach");
}

static const struct client_ops far_ops = {
	.list_fds = list_fds,
	.list = list,
	.watch = watch,
	.load = load,
	.connect = connect_to,
	.open_records = open_records,
	.unapplied = unapplied,
	.diff = diff,
	.review = review,
};

static void open_dashboard(void)
{
	struct error err;

	far.client = (struct client){ .ops = &far_ops };
	far.has_run = true;
	far.watcher = far.keeper = far.orders = -1;
	far.terminal = fopen("/dev/null", "r+e");
	far.curses = newterm("vt100", far.terminal, far.terminal);
	assert_non_null(far.curses);
	resize_term(30, 120);
	canvas_set_terminal(false, 0);
	unit_write(".config/paddock/settings.json", "{\"bell\": false}");
	far.frame = tui_new(&far.client, &(struct tui_options){ 0 }, &err);
	assert_non_null(far.frame);
}

static void close_dashboard(void)
{
	frame_free(far.frame);
	endwin();
	delscreen(far.curses);
	fclose(far.terminal);
	fd_close(&far.watcher);
	fd_close(&far.keeper);
	fd_close(&far.orders);
	assert_false(fs_exists(AT_FDCWD, ".local"));
}

static char *draw_as_text(void)
{
	struct buf text = { 0 };
	char line[256];

	frame_draw_now(far.frame);
	for (int y = 0; y < LINES; y++)
		if (mvinnstr(y, 0, line, sizeof(line) - 1) != ERR)
			buf_printf(&text, "%s\n", line);
	return buf_take(&text);
}

static void stop(void *loop)
{
	loop_stop(loop);
}

static void run_for(int64_t ms)
{
	struct loop *loop = frame_loop(far.frame);
	struct timer timer;
	struct error err;

	timer_init(&timer, loop, stop, loop);
	timer_start(&timer, ms);
	assert_int_equal(loop_run(loop, &err), 0);
}

static void await_text(const char *part)
{
	scoped_free char *text = draw_as_text();

	for (int64_t end_ms = clock_awake_ms() + PATIENCE_MS;
	     !strstr(text, part) && clock_awake_ms() < end_ms;) {
		run_for(1);
		free(text);
		text = draw_as_text();
	}
	assert_holds(text, part);
}

static void press(const char *keys)
{
	for (; *keys; keys++)
		frame_press(far.frame, (struct keystroke){ .code = (uint32_t)*keys });
}

/* As the keeper would: the status, which lists `request` if that is not NULL. */
static void send_status(const struct request *request)
{
	json_object *status = message_new(MSG_STATUS), *open = json_object_new_array();

	run_status_add_json(status, &(struct run_status){ .pending = request != NULL });
	if (request)
		json_object_array_add(open, request_progress_to_json(request));
	json_set(status, "requests", open);
	message_post(far.keeper, status);
}

static void send_request(void)
{
	scoped_request struct request request = { REQUEST,
						  RUN,
						  KIND_HOST,
						  xstrdup("host"),
						  unit_json("{'argv': ['git', 'push']}"),
						  .expires_ms = clock_wall_ms() + MINUTE_MS };
	json_object *message = message_new(MSG_REQUEST);

	json_set(message, "request", request_to_json(&request));
	message_post(far.keeper, message);
	send_status(&request);
}

TEST(the_dashboard_shows_a_run_of_another_client_until_it_goes)
{
	open_dashboard();
	await_text("abcdef faraway  2 changed");
	far.has_run = false;
	assert_int_equal(write(far.watcher, "x", 1), 1);
	await_text("No runs yet");
	close_dashboard();
}

TEST(a_request_of_another_client_is_shown_decided_and_closed)
{
	scoped_message struct message order = { 0 };
	struct error err;

	open_dashboard();
	send_request();
	await_text("1 WAITING");
	await_text("git push");
	press("a");
	await_text("Request " REQUEST " from faraway");
	run_for(CONSENT_QUIET_MS);
	press("y\r");
	assert_int_equal(message_expect(far.orders, MSG_APPROVE, &order, &err), 0);
	assert_string_equal(json_get_string(order.body, "request", ""), REQUEST);
	send_status(NULL);
	await_text("Nothing is waiting.");
	close_dashboard();
}

TEST(views_open_on_a_run_of_another_client_or_say_why_they_cannot)
{
	open_dashboard();
	await_text("faraway");
	press("d");
	await_text("+written on faraway");
	press("qt");
	await_text("out of reach");
	await_text("1 Runs");
	close_dashboard();
}
