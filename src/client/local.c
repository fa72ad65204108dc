/* This machine's table of operations, with the small ones: processes, paths and grants. */
#include "paddock/client/local.h"

#include "local_boxes.h"
#include "local_changes.h"
#include "local_checks.h"
#include "local_landing.h"
#include "local_queue.h"
#include "local_runs.h"
#include "paddock/base/clock.h"
#include "paddock/base/fd.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/text.h"
#include "paddock/client/planning.h"
#include "paddock/files/overlay.h"
#include "paddock/images/images.h"
#include "paddock/inbox/granted.h"
#include "paddock/sandbox/checkout.h"
#include "paddock/sandbox/interior.h"
#include "paddock/sandbox/shares.h"
#include "paddock/store/folder.h"
#include "paddock/store/grants.h"
#include "paddock/store/layer.h"
#include "paddock/store/usage.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#define SAME_NAMES_MAX 10000
#define NAME_MAX_BYTES 240

#define LISTED_MAX 500
#define COMMAND_MAX_BYTES 400

struct scan {
	struct proc_info *all;
	size_t count;
	const struct processes *before;
	struct processes now;
};

static void note(void *context, const struct proc_info *info)
{
	struct scan *scan = context;

	scan->all = xgrow(scan->all, scan->count, sizeof(*info));
	scan->all[scan->count++] = *info;
}

static char *read_command(const struct proc_info *info)
{
	scoped_free char *path = xasprintf("/proc/%d/cmdline", info->pid);
	scoped_fd int file = open(path, O_RDONLY | O_CLOEXEC);
	char words[COMMAND_MAX_BYTES];
	ssize_t got = read(file, words, sizeof(words));

	if (got <= 1)
		return xasprintf("[%s]%s", info->name, info->is_zombie ? " ended" : "");
	for (char *at = words; (at = memchr(at, '\0', (size_t)(words + got - at)));)
		*at = ' ';
	return xstrndup(words, (size_t)got - 1);
}

static double rate_of(const struct scan *scan, const struct proc_info *info)
{
	const struct processes *before = scan->before;
	int64_t used_us = info->cpu_us, elapsed_ms = scan->now.read_ms - before->read_ms;

	for (size_t i = 0; i < before->count; i++)
		if (before->items[i].info.pid == info->pid)
			used_us -= before->items[i].info.cpu_us;
	if (!before->read_ms || elapsed_ms <= 0)
		return -1;
	return (double)MAX(used_us, 0) / (double)elapsed_ms / 10;
}

static void list_children(struct scan *scan, pid_t parent, int depth, bool is_on_host)
{
	struct processes *now = &scan->now;

	for (size_t i = 0; i < scan->count && now->count < LISTED_MAX; i++) {
		const struct proc_info *info = &scan->all[i];

		if (info->parent != parent)
			continue;
		now->items[now->count++] = (struct process){ *info, read_command(info), depth,
							     is_on_host, rate_of(scan, info) };
		list_children(scan, info->pid, depth + 1, is_on_host);
	}
}

/* A keeper's own children are init, wardens and helpers; what is below them is the run's. */
static void read_processes(const struct client *client, const struct run *run, pid_t init,
			   struct processes *processes)
{
	pid_t keeper = run->keeper_pid;
	struct scan scan = { .before = processes,
			     .now = { xcalloc(LISTED_MAX, sizeof(struct process)),
				      .read_ms = clock_awake_ms() } };
	size_t ours = 0;

	(void)client;
	if (init > 0 && keeper > 0 && run_is_live(run))
		proc_walk(keeper, note, &scan);
	list_children(&scan, init, 0, false);
	for (size_t i = 0; i < scan.count; i++) {
		ours += scan.all[i].parent == keeper;
		if (scan.all[i].parent == keeper && scan.all[i].pid != init)
			list_children(&scan, scan.all[i].pid, 0, true);
	}
	scan.now.left_out = scan.now.count == LISTED_MAX ? scan.count - ours - LISTED_MAX : 0;
	free(scan.all);
	processes_free(processes);
	*processes = scan.now;
}

/* Its name there needs no quotes. */
static int hand_over(const struct client *client, const struct run *run, const struct node *file,
		     const char *name, struct buf *text, struct error *err)
{
	scoped_free char *folder = path_join(run->dir, "inbox");
	scoped_fd int inbox = fs_open_folder(AT_FDCWD, folder);
	scoped_free char *plain = xstrdup(strlen(name) > NAME_MAX_BYTES ? "dropped" : name);

	(void)client;
	for (char *at = plain; *at; at++)
		*at = isalnum((unsigned char)*at) || (*at & 0x80) || strchr("._-", *at) ? *at : '_';
	for (int i = 1; inbox >= 0 && i < SAME_NAMES_MAX; i++) {
		scoped_free char *fresh = i == 1 ? xstrdup(plain) : xasprintf("%d-%s", i, plain);

		if (fs_exists(inbox, fresh))
			continue;
		if (node_copy(file, inbox, fresh) < 0)
			break;

		scoped_free char *seen = run_path_as_seen(run, INSIDE_INBOX);
		buf_printf(text, "%s/%s", seen, fresh);
		return 0;
	}
	return error_errno(err, "cannot hand over %s", name);
}

static struct path_access explain_path(const struct client *client, const struct run *run,
				       const char *path)
{
	(void)client;
	return path_explain(run, path);
}

/* A run that was lost could not revoke its own. */
static bool is_spent(const struct client *client, const struct grant *grant)
{
	scoped_run struct run run = { 0 };
	struct error err;

	if (!grant->run)
		return false;
	return local_load(client, grant->run, &run, &err) == 0 ? !run_is_live(&run) :
								 err.code == ENOENT;
}

static int revoke_grant(const struct client *client, const char *id, struct error *err)
{
	return grant_revoke(local_state(client), id, err);
}

static json_object *list_grants(const struct client *client, struct strv *unreadable)
{
	scoped_grants struct grants grants = { 0 };
	json_object *list = json_object_new_array();

	grants_load(local_state(client), &grants);
	for (size_t i = 0; i < grants.count; i++)
		if (is_spent(client, &grants.items[i]))
			revoke_grant(client, grants.items[i].id, IGNORED);
		else
			json_object_array_add(list, grant_to_json(&grants.items[i]));
	strv_extend(unreadable, &grants.unreadable);
	return list;
}

static int dismiss(const struct client *client, const struct run *run, struct error *err)
{
	scoped_fd int dir = local_open_folder(client, run->id, err);

	if (run->status.state == RUN_QUEUED)
		return local_cancel(client, run, err) < 0 ? -1 : 0;
	return dir < 0 ? -1 : fs_replace(dir, FOLDER_RESTORED, "", 0, err);
}

static void read_usage(const struct client *client, int64_t since_ms, usage_line_fn *each,
		       void *context)
{
	usage_read(local_state(client), since_ms, each, context);
}

static void list_fds(const struct client *client, int fds[CLIENT_FDS_MAX])
{
	fds[0] = local_state(client)->runs;
	fds[1] = local_state(client)->live;
}

static void close_local(struct client *client)
{
	state_close(local_state(client));
	free(TAKE(client->data));
}

static int prune_images(const struct client *client, int64_t since_ms, bool is_dry,
			struct strv *names, struct error *err)
{
	scoped_strv struct strv live = { 0 };
	scoped_strv struct strv used = { 0 };

	client->ops->list(client, false, &live);
	strv_each(id, &live) {
		scoped_run struct run run = { 0 };

		if (client->ops->load(client, id, &run, IGNORED) == 0 && run_is_live(&run) &&
		    run.plan.rootfs)
			strv_push(&used, run.plan.rootfs);
	}
	return images_prune(local_state(client)->path, since_ms, &used, is_dry, names, err);
}

static json_object *list_packages(const struct client *client, const char *workspace)
{
	return layers_list(local_state(client), workspace);
}

static int clear_packages(const struct client *client, const char *workspace, struct error *err)
{
	return layers_clear(local_state(client), workspace, err);
}

static const struct client_ops local_ops = {
	.close = close_local,
	.list_fds = list_fds,
	.list = local_list,
	.watch = local_watch,
	.load = local_load,
	.successor = local_successor,
	.launch = local_launch,
	.plan_rerun = local_plan_rerun,
	.connect = local_connect,
	.start_task = local_start_task,
	.cancel = local_cancel,
	.plan_continue = local_plan_continue,
	.dismiss = dismiss,
	.usage = read_usage,
	.open_records = local_open_records,
	.processes = read_processes,
	.explain_path = explain_path,
	.hand_over = hand_over,
	.remove = local_remove,
	.remove_damaged = local_remove_damaged,
	.diff = local_diff,
	.apply = local_apply,
	.discard = local_discard,
	.check_removal = local_check_removal,
	.unapplied = local_unapplied,
	.outbox = local_outbox,
	.checkpoints = local_checkpoints,
	.rewind = local_rewind,
	.sweep = local_sweep,
	.prune_images = prune_images,
	.packages = list_packages,
	.clear_packages = clear_packages,
	.arm = local_arm,
	.is_survey_due = local_is_survey_due,
	.survey = local_survey,
	.check = local_check,
	.last_check = local_last_check,
	.sync = local_sync,
	.merge = local_merge,
	.publish = local_publish,
	.pack_work = local_pack_work,
	.follow_pull = local_follow_pull,
	.review = local_review,
	.read_file = local_read_file,
	.edit = local_edit,
	.blame = local_blame,
	.plan_fork = local_plan_fork,
	.put_away = local_put_away,
	.grants = list_grants,
	.revoke = revoke_grant,
	.find_box = local_find_box,
	.preview_box = local_preview_box,
	.submit = local_submit,
	.keeps_files = local_keeps_files,
};

int local_open(struct client *client, struct error *err)
{
	client_close(client);
	client->ops = &local_ops;
	client->data = xcalloc(1, sizeof(struct state));
	*local_state(client) = (struct state)STATE_INIT;
	return state_open(local_state(client), err);
}

int local_create(struct client *client, struct error *err)
{
	state_close(local_state(client));
	return state_create(local_state(client), err);
}

bool local_has_run(const struct client *client, const char *id)
{
	scoped_fd int dir = local_open_folder(client, id, IGNORED);

	return dir >= 0;
}

const char *local_state_path(const struct client *client)
{
	return local_state(client)->path;
}

struct ruling local_judge(const struct client *client, const struct rulebook *book,
			  const char *workspace, const struct subject *subject,
			  struct rulebook *grants)
{
	return judge_with_grants(book,
				 &(struct grantee){ local_state(client), .workspace = workspace },
				 subject, grants);
}

void local_list_toolchains(struct strv *brought, struct strv *dangling)
{
	scoped_plan struct plan plan = { 0 };
	struct error no_workspace;

	strv_push(&plan.command, "true");
	if (plan_resolve(&plan, &no_workspace) < 0) {
		free(TAKE(plan.workspace));
		str_replace(&plan.cwd, INSIDE_SCRATCH);
	}
	interior_list_toolchains(&plan, brought, dangling);
}
