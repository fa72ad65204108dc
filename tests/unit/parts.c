/* The keeper's parts, each by itself. */
#include "rig.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "paddock/agents/hooks.h"
#include "paddock/base/fd.h"
#include "paddock/base/path.h"
#include "paddock/base/units.h"
#include "paddock/gate/gate.h"
#include "paddock/jobs/jobs.h"
#include "paddock/limits/disks.h"
#include "paddock/limits/meter.h"
#include "paddock/net/network.h"
#include "paddock/store/folder.h"
#include "paddock/streams/filter.h"
#include "paddock/streams/streams.h"
#include "paddock/wire/socket.h"
#include "paddock/workspace/claim.h"
#include "paddock/workspace/collector.h"
#include "paddock/workspace/secrecy.h"

#define SECRET "k8Zq3vLm9TxW2pRd"

static void count(void *counter)
{
	++*(int *)counter;
}

static void keep(void *kept, enum stream stream, const char *bytes, size_t length)
{
	(void)stream;
	buf_append(kept, bytes, length);
}

TEST(output_is_masked_and_searched_for_artifacts_however_it_is_cut)
{
	static const char text[] = "key " SECRET
				   "\nARTIFACT_PATH: a.png\r\nno ARTIFACT_PATH: b\nARTIFACT_PATH:c";
	struct run run = { 0 };
	const struct part_context with = { .run = &run, .news = &(struct part_news){ 0 } };

	redactor_add(&run.redactor, SECRET);
	for (size_t cut = 0; cut < sizeof(text); cut++) {
		scoped_buf struct buf kept = { 0 };
		struct output_filter filter = { &with, keep, .context = &kept };

		output_filter_write(&filter, STREAM_OUT, text, cut);
		output_filter_write(&filter, STREAM_OUT, text + cut, strlen(text) - cut);
		output_filter_finish(&filter);
		/* The first three bytes of a secret may have gone on before it could be known. */
		assert_int_equal(kept.length, strlen(text));
		assert_holds(kept.data, "*************\nARTIFACT_PATH: a.png");
		assert_text(strv_join(&filter.artifacts, " "), "a.png c");
		output_filter_free(&filter);
	}
	redactor_free(&run.redactor);
}

TEST(streams_pass_output_on_and_are_flushed_only_once_it_has_been_read)
{
	scoped_message struct message launch = { .body = json_object_new_object(), .fd_count = 1 };
	scoped_buf struct buf passed = { 0 };
	scoped_fd int reader = -1;
	struct error err;
	struct rig rig;
	int stdio[3];

	rig_open(&rig, "{}");
	struct streams *streams = streams_open(&rig.with, count, &rig.dones, &err);
	assert_int_equal(fd_pipe(&reader, &launch.fds[0], &err), 0);
	assert_int_equal(streams_use_pipes(streams, &launch, stdio, &err), 0);
	assert_int_equal(streams_attach(streams, &launch, &err), -1);
	fd_write_all(stdio[2], "hello", 5);
	assert_false(streams_are_flushed(streams));
	fd_close(&stdio[1]);
	fd_close(&stdio[2]);
	streams_part.end(streams);
	rig_await(&rig, streams_are_flushed(streams));
	fd_read_all(reader, &passed, KIB);
	assert_string_equal(buf_text(&passed), "hello");
	assert_int_equal(rig.run.status.output_bytes, 5);
	streams_part.close(streams);
	rig_close(&rig);
}

TEST(the_meter_samples_and_names_the_limits_that_no_cgroup_keeps)
{
	struct error err;
	struct rig rig;
	int samples = 0;

	rig_open(&rig, "{}");
	assert_null(meter_describe_gaps(&rig.with));
	rig.run.plan.limits.cpu_milli = 500;
	assert_text(meter_describe_gaps(&rig.with),
		    "no cgroup can be had: --cpu is not enforced (see \"paddock doctor\")");

	struct meter *meter = meter_open(&rig.with, count, &samples, &err);
	meter_part.start(meter);
	rig_await(&rig, samples > 0);
	assert_true(meter_sample_ms(meter) > 0);
	assert_false(meter_finish(meter, true));
	meter_part.close(meter);
	rig_close(&rig);
}

TEST(a_run_whose_journal_has_no_room_is_paused)
{
	struct rig rig;

	rig_open(&rig, "{}");
	struct disks *disks = disks_open(&rig.with);
	disks_check_journal(disks);
	assert_false(rig.is_paused);
	rig.journal.is_short = true;
	disks_check_journal(disks);
	assert_true(rig.is_paused && rig.run.status.lacks_disk);
	assert_holds(buf_text(&rig.notices), "the disk is full");
	assert_int_equal(disks_renew(disks, IGNORED), 0);
	disks_part.close(disks);
	rig_close(&rig);
}

static void ignore_sent(void *context, int64_t bytes)
{
	(void)context;
	assert_int_equal(bytes, 0);
}

TEST(a_port_is_published_once_and_only_from_a_network_of_the_runs_own)
{
	static const struct network_handlers handlers = { .sent = ignore_sent };
	struct connect_call loopback = { .address = address_of_v4(INADDR_LOOPBACK), .port = 80 };
	struct publication made, again;
	struct error err;
	struct rig rig;

	rig_open(&rig, "{}");
	struct network *network = network_open(&rig.with, &handlers, NULL);
	assert_int_equal(network_connect(network, &loopback), CONNECT_STAYS_INSIDE);
	assert_int_equal(network_publish(network, "0:3000", &made, &err), 0);
	assert_int_equal(rig.run.status.published[0].host_port, made.host_port);
	assert_int_equal(network_visited_ms(network, made), 0);

	scoped_free char *taken = xasprintf("%d:3001", made.host_port);
	assert_int_equal(network_publish(network, taken, &again, &err), -1);
	assert_holds(err.text, "choose another as HOSTPORT:3001");
	network_unpublish(network, made);
	assert_int_equal(rig.run.status.published_count, 0);
	rig.run.plan.net = NET_HOST;
	assert_int_equal(network_publish(network, taken, &again, &err), -1);
	assert_holds(err.text, "shares the host's loopback");
	network_part.end(network);
	assert_true(network_part.settle(network));
	network_part.close(network);
	rig_close(&rig);
}

static int hook(struct hooks *hooks, const char *fields)
{
	scoped_json json_object *body = unit_json(fields);
	int socket;

	hooks_take(hooks, rig_connect(&socket), body);
	return socket;
}

TEST(a_tool_call_waits_for_its_answer_and_is_followed_to_its_result)
{
	static const char call[] = "{'moment': 'call', 'toolName': 'bash', 'callId': '1', 'input': "
				   "{'command': 'make all'}}";
	char *make[] = { "make", "all", NULL };
	struct rig rig;

	rig_open(&rig, "{'tool': 'ask'}");
	struct agent_session *agent = agent_session_open(&rig.with);
	struct hooks *hooks = hooks_open(&rig.with, agent, rig.checkpointer, NULL);
	int socket = hook(hooks, call);

	inbox_deny(&rig.inbox, rig_await_request(&rig), BY_HUMAN, "not that");
	rig_expect_error(&rig, &socket, "not that");
	socket = hook(hooks, "{'moment': 'call', 'toolName': 'bash'}");
	rig_expect_error(&rig, &socket, "cannot be read");

	scoped_fd int allowed = hook(hooks, call);
	assert_string_equal(rig.run.status.activity, "bash make all");
	rig_approve(&rig, rig_await_request(&rig));
	scoped_message struct message yes = rig_expect(&rig, allowed, MSG_OK);
	assert_true(hooks_part.may_write(hooks));
	assert_non_null(hooks_find_approval(hooks, &(struct strv){ make, 2 }));

	scoped_fd int reported = hook(hooks, "{'moment': 'result', 'callId': '1'}");
	scoped_message struct message heard = rig_expect(&rig, reported, MSG_OK);
	assert_string_equal(json_get_string(heard.body, "news", ""), "a note");
	assert_false(hooks_have_call(hooks));
	hooks_part.end(hooks);
	hooks_part.close(hooks);
	agent_session_part.close(agent);
	rig_close(&rig);
}

TEST(a_long_transcript_is_copied_over_many_turns_of_the_loop)
{
	scoped_json json_object *report = json_object_new_object();
	scoped_free char *path = path_join(unit_folder(), "talk.jsonl");
	scoped_buf struct buf lines = { 0 };
	struct stat copy;
	struct rig rig;

	rig_open(&rig, "{}");
	struct agent_session *agent = agent_session_open(&rig.with);
	json_set_string(report, "transcript", path);
	agent_session_reported(agent, true, report);
	while (lines.length < 5 * MIB)
		buf_printf(&lines, "{\"text\":\"%0500d\"}\n", 0);
	unit_write("talk.jsonl", lines.data);
	agent_session_part.end(agent);
	assert_false(agent_session_part.settle(agent));
	rig_await(&rig, agent_session_part.settle(agent));
	assert_int_equal(fstatat(rig.with.dir, FOLDER_TRANSCRIPT, &copy, 0), 0);
	assert_true((size_t)copy.st_size > lines.length);
	agent_session_part.close(agent);
	rig_close(&rig);
}

TEST(an_agent_that_talks_before_its_hook_has_reported_is_marked)
{
	struct rig rig;

	rig_open(&rig, "{}");
	struct agent_session *agent = agent_session_open(&rig.with);
	rig.run.status.hook = HOOK_AWAITED;
	agent_session_has_sent(agent, 600);
	assert_int_equal(rig.run.status.hook, HOOK_AWAITED);
	agent_session_has_sent(agent, 20 * KIB);
	assert_int_equal(rig.run.status.hook, HOOK_SILENT);
	agent_session_part.close(agent);
	rig_close(&rig);
}

static int fail_to_start(void *context, const struct strv *argv, const int stdio[3],
			 struct error *err)
{
	(void)context;
	(void)stdio;
	return error_set(err, "no room for a %s", argv->items[argv->count - 1]);
}

static int order_job(struct jobs *jobs, const char *fields)
{
	scoped_json json_object *order = unit_json(fields);
	int client;

	jobs_take(jobs, rig_connect(&client), order);
	return client;
}

TEST(a_job_waits_for_mounts_and_says_why_it_cannot_be_done)
{
	struct rig rig;

	rig_open(&rig, "{'tool': 'allow'}");
	struct jobs *jobs = jobs_open(
		&rig.with, (struct jobs_needs){ rig.checkpointer, .start_steward = fail_to_start });
	int client = order_job(jobs, "{'tool': 'juggle'}");
	rig_expect_error(&rig, &client, "does not know that kind of job");
	client = order_job(jobs, "{'tool': 'read_file', 'path': ''}");
	rig_expect_error(&rig, &client, "the path is empty");
	client = order_job(jobs, "{'tool': 'run_code', 'language': 'cobol'}");
	rig_expect_error(&rig, &client, "cobol");

	rig.with.is_mounting = true;
	scoped_fd int waiting = order_job(jobs, "{'tool': 'run_code', 'language': 'python'}");
	rig_turn(&rig);
	assert_true(jobs_part.may_write(jobs));
	rig.with.is_mounting = false;
	jobs_part.pause(jobs);
	scoped_message struct message end = rig_expect(&rig, waiting, MSG_EXITED);
	assert_string_equal(json_get_string(end.body, "problem", ""), "no room for a steward");
	assert_int_equal(json_get_int(end.body, "exitCode", 0), 125);
	jobs_part.end(jobs);
	jobs_part.close(jobs);
	rig_close(&rig);
}

TEST(the_gate_socket_takes_no_orders_and_nothing_while_it_is_held)
{
	scoped_message struct message early = { 0 };
	struct error err;
	struct rig rig;

	rig_open(&rig, "{}");
	rig.sandbox.handles[HANDLE_GATE] = socket_listen(rig.with.dir, FOLDER_GATE, &err);
	struct gate *gate = gate_open(&rig.with, (struct gate_needs){ 0 }, &rig.sandbox,
				      &(struct interior){ 0 });
	int caller = socket_connect(rig.with.dir, FOLDER_GATE, 0, &err);

	fd_set_nonblocking(caller);
	message_post(caller, message_new(MSG_APPROVE));
	rig.with.is_held = true;
	gate_part.start(gate);
	rig_turn(&rig);
	assert_int_equal(message_receive(caller, &early, &err), -1);
	assert_int_equal(err.code, EAGAIN);
	rig.with.is_held = false;
	gate_part.pause(gate);
	rig_expect_error(&rig, &caller, "takes one request, and no orders");
	gate_part.end(gate);
	gate_part.close(gate);
	rig_close(&rig);
}

static void note_work(void *work, enum guards_work now)
{
	*(enum guards_work *)work = now;
}

TEST(a_run_is_killed_and_kept_waiting_if_a_guard_cannot_be_mounted)
{
	scoped_layout struct layout more = { 0 };
	enum guards_work work = GUARDS_IDLE;
	struct rig rig;

	rig_open(&rig, "{}");
	rig.sandbox.handles[HANDLE_MOUNT_LIST] = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC);
	struct guards *guards = guards_open(&rig.with, note_work, &work);
	guards_watch(guards, &more);
	layout_add(&more, (struct mount_op){ MOUNT_MASK, .path = rig.run.plan.workspace });
	guards_add(guards, &more);
	assert_int_equal(work, GUARDS_MOUNTING);
	assert_int_equal(rig.stopped, END_EXIT);
	rig_await(&rig, rig.stopped == END_KILLED);
	assert_holds(buf_text(&rig.notices), "cannot enter the sandbox");
	assert_int_equal(work, GUARDS_MOUNTING);
	guards_part.close(guards);
	rig_close(&rig);
}

TEST(a_guard_that_the_runs_end_cuts_short_is_journalled)
{
	scoped_layout struct layout more = { 0 };
	enum guards_work work = GUARDS_IDLE;
	struct rig rig;

	rig_open(&rig, "{}");
	rig.sandbox.handles[HANDLE_MOUNT_LIST] = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC);
	struct guards *guards = guards_open(&rig.with, note_work, &work);
	layout_add(&more, (struct mount_op){ MOUNT_PIN, .path = rig.run.plan.workspace });
	guards_watch(guards, &more);
	guards_look(guards);
	assert_int_equal(work, GUARDS_REPAIRING);
	guards_part.end(guards);
	assert_journal_holds(&rig, "the run ended first");
	guards_part.close(guards);
	rig_close(&rig);
}

static void note_going_on(void *outcome, const char *refusal)
{
	str_replace(outcome, refusal ? refusal : "went on");
}

static struct claim *take_first_checkpoint(struct rig *rig, const struct first_scan **scan)
{
	struct claim *claim = claim_open(&rig->with);
	scoped_strv struct strv notices = { 0 };
	scoped_fd int launcher = -1;
	scoped_fd int theirs = rig_connect(&launcher);
	struct error err;

	assert_int_equal(claim_make_workspace(claim, &notices, &err), 0);
	assert_int_equal(claim_start_scan(claim, theirs, NULL, &notices, &err), 0);
	*scan = claim_await_scan(claim, &err);
	assert_non_null(*scan);
	rig->run.status.checkpoints = 1;
	return claim;
}

TEST(a_run_with_a_way_out_gets_stand_ins_for_the_secrets_that_the_first_scan_finds)
{
	scoped_layout struct layout layout = { 0 };
	const struct first_scan *scan;
	struct error err;
	struct rig rig;

	rig_open(&rig, "{'host': 'allow'}");
	unit_write("work/.env", "API_KEY=" SECRET "\n");
	struct claim *claim = take_first_checkpoint(&rig, &scan);
	struct secrecy *secrecy = secrecy_open(&rig.with, NULL);

	mkdirat(rig.with.dir, FOLDER_STAND_INS, 0700);
	assert_int_equal(secrecy_begin(secrecy, &scan->found, NULL, &layout, &err), 0);
	assert_int_equal(layout_find(&layout, scan->found.secrets.items[0])->kind, MOUNT_STAND_IN);
	assert_true(redactor_finds(&rig.run.redactor, SECRET));

	scoped_free char *shown = fs_read(rig.with.dir, FOLDER_STAND_INS "/0", KIB);
	scoped_free char *note = secrecy_part.take_note(secrecy);
	assert_holds(shown, "API_KEY=");
	assert_null(strstr(shown, SECRET));
	assert_holds(note, "the secrets in .env");
	assert_true(secrecy_covers(secrecy, scan->found.secrets.items[0]));
	assert_false(secrecy_covers(secrecy, "/etc/passwd"));
	secrecy_part.close(secrecy);
	claim_release(claim, true);
	claim_part.close(claim);
	rig_close(&rig);
}

TEST(a_call_goes_on_only_once_what_its_checkpoint_has_found_is_mounted)
{
	struct request call = { "abcdef-1", .kind = KIND_TOOL, .tool_name = "bash" };
	scoped_free char *outcome = NULL;
	const struct first_scan *scan;
	struct rig rig;

	rig_open(&rig, "{}");
	struct claim *claim = take_first_checkpoint(&rig, &scan);
	checkpointer_part.start(rig.checkpointer);
	unit_write("work/.env", "API_KEY=" SECRET "\n");
	checkpointer_before(rig.checkpointer, &call, note_going_on, (void *)&outcome);
	rig_await(&rig, rig.with.is_mounting);
	rig_turn(&rig);
	assert_null(outcome);
	rig.with.is_mounting = false;
	checkpointer_part.pause(rig.checkpointer);
	assert_text(TAKE(outcome), "went on");

	checkpointer_part.end(rig.checkpointer);
	checkpointer_before(rig.checkpointer, &call, note_going_on, (void *)&outcome);
	assert_string_equal(outcome, "the run has ended");
	rig_await(&rig, checkpointer_part.settle(rig.checkpointer));
	assert_int_equal(rig.run.status.checkpoints, 3);
	claim_release(claim, true);
	claim_part.close(claim);
	rig_close(&rig);
}

TEST(a_person_is_asked_when_a_calls_checkpoint_fails)
{
	struct request call = { "abcdef-1", .kind = KIND_TOOL, .tool_name = "bash" };
	scoped_free char *outcome = NULL;
	struct rig rig;

	rig_open(&rig, "{}");
	scoped_free char *stores = state_checkpoints_path(rig.state.path, NULL);
	unit_write(stores, "a file is in the way");
	checkpointer_part.start(rig.checkpointer);
	checkpointer_before(rig.checkpointer, &call, note_going_on, (void *)&outcome);
	assert_int_equal(rig_await_request(&rig)->request.kind, KIND_CHECKPOINT);
	inbox_deny(&rig.inbox, rig.inbox.tickets, BY_HUMAN, "no");
	assert_holds(outcome, "no checkpoint could be taken first");
	rig_close(&rig);
}

TEST(the_collector_copies_artifacts_at_the_end_and_names_those_that_are_missing)
{
	scoped_strv struct strv artifacts = { 0 };
	struct rig rig;

	rig_open(&rig, "{}");
	mkdirat(rig.with.dir, FOLDER_OUTBOX, 0700);
	strv_split(&artifacts, "file missing", " ");
	struct collector *collector = collector_open(&rig.with, &artifacts, 0);
	collector_part.end(collector);
	rig_await(&rig, collector_part.settle(collector));
	assert_text(fs_read(rig.with.dir, FOLDER_OUTBOX "/file", KIB), "text\n");
	assert_int_equal(json_count(rig.run.outbox), 1);
	assert_holds(buf_text(&rig.notices), "work/missing is not in the outbox");
	collector_part.close(collector);
	rig_close(&rig);
}
