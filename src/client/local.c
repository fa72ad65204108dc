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
#include "paddock/inbox/granted.h"
#include "paddock/sandbox/checkout.h"
#include "paddock/sandbox/interior.h"
#include "paddock/sandbox/shares.h"
#include "paddock/store/folder.h"
#include "paddock/store/grants.h"
#include "paddock/store/usage.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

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

enum cure { CURE_NONE, CURE_SHARE, CURE_WRITE, CURE_HOST, CURE_UNHIDE, CURE_NAME };

/* Each sentence follows the path of the mount. */
static const struct {
	const char *access, *sentence;
	enum cure cure;
} explanations[REASON_COUNT] = {
	[REASON_UNKNOWN] = { "absent", "was mounted by a newer Paddock", CURE_NONE },
	[REASON_SYSTEM] = { "read-only", "is a system folder", CURE_WRITE },
	[REASON_KERNEL] = { "private", "is the run's own, and shows nothing of the host's",
			    CURE_HOST },
	[REASON_TEMPORARY] = { "private", "is the run's own, and goes when it ends", CURE_SHARE },
	[REASON_HOME] = { "private", "is a private folder, in place of yours", CURE_SHARE },
	[REASON_INBOX] = { "read-only", "holds copies of the files given with --in", CURE_NONE },
	[REASON_KEPT] = { "writable", "is kept in the run's folder", CURE_NONE },
	[REASON_PADDOCK] = { "read-only", "is Paddock's own", CURE_NONE },
	[REASON_WORKSPACE] = { "writable", "is the workspace", CURE_NONE },
	[REASON_WRITE] = { "writable", "was shared with --write", CURE_NONE },
	[REASON_READ] = { "read-only", "was shared with --read", CURE_WRITE },
	[REASON_REPOSITORY] = { "writable", "is git's folder, which cannot be renamed", CURE_NONE },
	[REASON_TOOLCHAIN] = { "read-only", "came along as a toolchain", CURE_WRITE },
	[REASON_BORROWED] = { "read-only",
			      "came along since the workspace's repository depends on it",
			      CURE_WRITE },
	[REASON_BROUGHT] = { "writable",
			     "shows your ignored folder, and keeps the run's changes apart",
			     CURE_NONE },
	[REASON_UNKEPT] = { "read-only",
			    "could not be kept in a checkpoint, being too large or unreadable",
			    CURE_WRITE },
	[REASON_PIN] = { "read-only", "is pinned, since git on the host executes or relies on it",
			 CURE_HOST },
	[REASON_HIDE] = { "hidden", "was hidden with --hide", CURE_UNHIDE },
	[REASON_SECRET] = { "hidden",
			    "is a place where credentials are kept, and at most its other settings "
			    "show",
			    CURE_NAME },
	[REASON_SESSION] = { "hidden", "leads to an agent or a service of your session",
			     CURE_NAME },
	[REASON_DEVICE] = { "writable", "was passed with --device", CURE_NONE },
	[REASON_STAND_IN] = { "read-only", "holds secrets, so the run sees stand-ins for them",
			      CURE_NAME },
	[REASON_PROJECT] = { "read-only",
			     "would switch the agent's hook off, so the run sees it without that",
			     CURE_NONE },
	[REASON_AGENTS_OWN] = { "hidden",
				"has the agent's login and tokens, which only its own process can "
				"read",
				CURE_NONE },
	[REASON_TRUST] = { "read-only",
			   "has the authorities that you trust, and the run's own for its gateway",
			   CURE_NONE },
	[REASON_SIFTED] = { "writable",
			    "is a copy of yours without its secrets; --secret passes one that it "
			    "names as a variable",
			    CURE_NONE },
	[REASON_STATE] = { "hidden", "is Paddock's own, which no run may see", CURE_NONE },
};

static bool shows_hosts_files(enum mount_reason reason)
{
	return reason == REASON_SYSTEM || reason == REASON_BORROWED ||
	       (reason >= REASON_WORKSPACE && reason <= REASON_PIN);
}

static bool has_link(const struct run *run, const char *link)
{
	scoped_free char *note = mount_note_format(REASON_LINK, link);
	enum mount_reason reason;

	return strv_contains(&run->mounts, note) ||
	       (mount_find(&run->mounts, link, &reason) && shows_hosts_files(reason));
}

/* Where the path leads for the run: through the host's links, until one that it does not have. */
static char *resolve_for_run(const struct run *run, const char *path)
{
	scoped_strv struct strv links = { 0 };

	fs_trace_links(path, &links);
	for (size_t i = 0; i < links.count; i++)
		if (!has_link(run, links.items[i]))
			return xstrdup(i == 0 ? path : links.items[i]);
	return fs_resolve(path);
}

static char *flag_for(const char *flag, const char *path)
{
	return text_command(&(struct strv){ (char *[]){ (char *)flag, (char *)path }, 2 });
}

static char *describe_cure(enum cure cure, const char *path, const char *point)
{
	static const char on_host[] = "ask from inside with \"paddock host\"";
	scoped_free char *real = fs_resolve(path);
	scoped_free char *reading = flag_for("--read", cure == CURE_NAME ? point : path);
	scoped_free char *writing = flag_for("--write", path);
	struct error unfit;

	if ((cure == CURE_SHARE || cure == CURE_WRITE) && share_check(real, &unfit) < 0)
		return xasprintf("it cannot be shared, as %s; name something narrower, or %s",
				 unfit.text, on_host);
	if (cure == CURE_SHARE && !fs_exists(AT_FDCWD, path))
		return xstrdup(
			"the host has no such path either; create it, then share it with --write");
	if (cure == CURE_SHARE && (strstr(path, "/.ssh") || strstr(path, "/.gnupg")))
		return xasprintf(
			"%s, though the run could then copy your keys; to push or sign, %s",
			reading, on_host);
	if (cure == CURE_SHARE && str_eq(path_base(path), ".gitconfig"))
		return xasprintf(
			"%s; but git in the run has your settings already, less credentials",
			reading);
	if (cure == CURE_SHARE)
		return xasprintf("%s, or %s", reading, writing);
	if (cure == CURE_HOST && str_after(path_base(path), "config"))
		return xstrdup("use \"git config\", which asks you unless it only sets what a "
			       "branch tracks");
	if (cure == CURE_HOST && device_check(real, &unfit) == 0)
		return flag_for("--device", path);
	if (cure == CURE_WRITE)
		return TAKE(writing);
	if (cure == CURE_NAME)
		return TAKE(reading);
	if (cure == CURE_UNHIDE)
		return xstrdup("leave that option out");
	return cure == CURE_HOST ? xasprintf("no option changes that; %s", on_host) : NULL;
}

/* Where the host has what the run sees at a path of its workspace. The caller owns the result. */
static char *find_on_host(const struct run *run, const char *path, enum mount_reason reason)
{
	bool is_apart = reason == REASON_WORKSPACE && plan_keeps_changes(&run->plan);
	const char *below = is_apart ? path_below(path, run->plan.workspace) : NULL;

	if (!below)
		return xstrdup(path);
	if (run->plan.mode == MODE_WORKTREE) {
		scoped_free char *layer = checkout_find_layer(&run->plan, run->dir, below);

		return path_join(layer, below);
	}

	scoped_free char *own = xasprintf("%s/" FOLDER_UPPER "/%s", run->dir, below);
	return fs_exists(AT_FDCWD, own) ? TAKE(own) : xstrdup(path);
}

/* A run has its user's rights but for root's power over others' files, so the mode decides. */
static bool may_write(const struct stat *info)
{
	if (info->st_uid == geteuid())
		return info->st_mode & S_IWUSR;
	return info->st_mode &
	       (group_member(info->st_gid) || info->st_gid == getegid() ? S_IWGRP : S_IWOTH);
}

/* What the file itself says, in a mount that is writable. All zeros if it has nothing to add. */
static struct path_access explain_file(const struct run *run, const char *path,
				       enum mount_reason reason)
{
	scoped_free char *real = find_on_host(run, path, reason);
	struct stat info;
	bool is_there = stat(real, &info) == 0;

	if (reason != REASON_WORKSPACE && reason != REASON_WRITE)
		return (struct path_access){ 0 };
	if (is_there && overlay_is_whiteout(&info))
		return (struct path_access){ "absent", xstrdup("the run has removed it"), NULL };
	if (!is_there && fs_exists(AT_FDCWD, path))
		return (struct path_access){
			"absent",
			xstrdup("a worktree starts with your last commit and what task.bring "
				"names, and the run's has no such file"),
			flag_for("--read", path)
		};
	if (!is_there || may_write(&info))
		return (struct path_access){ 0 };
	return (struct path_access){
		"read-only",
		xasprintf("its mode is %03o%s", info.st_mode & 0777,
			  info.st_uid == geteuid() ? "" : ", and it belongs to another user"),
		xstrdup(info.st_uid == geteuid() ? "chmod u+w, which works inside too" :
						   "change its owner or its mode, outside")
	};
}

static struct path_access explain_path(const struct client *client, const struct run *run,
				       const char *path)
{
	(void)client;
	if (!plan_promises(&run->plan)->files)
		return (struct path_access){
			"writable",
			xstrdup("the run is UNSANDBOXED, so it can do all that you can"), NULL
		};

	scoped_free char *target = resolve_for_run(run, path);
	scoped_free char *lead = str_eq(target, path) ? xstrdup("") :
							xasprintf("it leads to %s, and ", target);
	enum mount_reason reason;
	const char *point = mount_find(&run->mounts, target, &reason);

	if (!point)
		return (struct path_access){
			"absent", xasprintf("%snothing that the run was given holds it", lead),
			describe_cure(CURE_SHARE, target, NULL)
		};

	struct path_access found = explain_file(run, target, reason);
	if (found.access)
		return found;

	/* To somebody looking for the host's file, a private folder's lack of it matters most. */
	bool is_covered = explanations[reason].cure == CURE_SHARE && !str_eq(point, target) &&
			  fs_exists(AT_FDCWD, target);
	bool is_missing = shows_hosts_files(reason) && reason != REASON_PIN &&
			  !fs_exists(AT_FDCWD, target) &&
			  !(reason == REASON_WORKSPACE && plan_keeps_changes(&run->plan));
	bool needs_cure = is_covered || explanations[reason].cure != CURE_SHARE;

	return (struct path_access){
		.access = is_covered ? "absent" : explanations[reason].access,
		.reason = xasprintf("%s%s %s%s", lead, point, explanations[reason].sentence,
				    is_missing ? "; but the host has no such file" : ""),
		.cure = needs_cure && !is_missing ?
				describe_cure(explanations[reason].cure, target, point) :
				NULL,
	};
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
	.arm = local_arm,
	.is_survey_due = local_is_survey_due,
	.survey = local_survey,
	.check = local_check,
	.last_check = local_last_check,
	.sync = local_sync,
	.merge = local_merge,
	.publish = local_publish,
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
