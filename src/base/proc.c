#include "paddock/base/proc.h"

#include "paddock/base/fs.h"
#include "paddock/base/units.h"

#include <errno.h>
#include <linux/kcmp.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define WALK_MAX 65536
#define KILL_ROUNDS 1000
#define KILL_PAUSE_MS 2

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum {
	STAT_PARENT = 4,
	STAT_TERMINAL = 7,
	STAT_USER = 14,
	STAT_SYSTEM = 15,
	STAT_REAPED_USER = 16,
	STAT_REAPED_SYSTEM = 17,
	STAT_THREADS = 20,
	STAT_RESIDENT = 24,
};

static char *read_proc_file(pid_t pid, const char *name)
{
	char path[96];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	return fs_read(AT_FDCWD, path, MIB);
}

bool proc_read(pid_t pid, struct proc_info *info)
{
	scoped_free char *text = read_proc_file(pid, "stat");
	const char *open = text ? strchr(text, '(') : NULL;
	char *close = text ? strrchr(text, ')') : NULL;
	int64_t fields[STAT_RESIDENT + 1];

	if (!open || !close || strlen(close) < 4)
		return false;
	*close = '\0';

	char *at = close + 3;
	for (int i = STAT_PARENT; i <= STAT_RESIDENT; i++)
		fields[i] = strtoll(at, &at, 10);

	int64_t tick_us = 1000000 / sysconf(_SC_CLK_TCK);
	*info = (struct proc_info){
		.pid = pid,
		.parent = (pid_t)fields[STAT_PARENT],
		.is_zombie = close[2] == 'Z',
		.is_asleep = close[2] == 'S',
		.is_stopped = close[2] == 'T',
		.terminal = (dev_t)fields[STAT_TERMINAL],
		.threads = (int)fields[STAT_THREADS],
		.cpu_us = (fields[STAT_USER] + fields[STAT_SYSTEM]) * tick_us,
		.reaped_cpu_us = (fields[STAT_REAPED_USER] + fields[STAT_REAPED_SYSTEM]) * tick_us,
		.resident = fields[STAT_RESIDENT] * sysconf(_SC_PAGESIZE),
	};
	str_copy(info->name, sizeof(info->name), open + 1);
	return true;
}

void proc_read_command(pid_t pid, struct strv *argv)
{
	scoped_free char *path = xasprintf("/proc/%d/cmdline", pid);
	scoped_fd int file = open(path, O_RDONLY | O_CLOEXEC);
	scoped_buf struct buf words = { 0 };

	fd_read_all(file, &words, MIB);
	for (size_t at = 0; at < words.length; at += strlen(words.data + at) + 1)
		strv_push(argv, words.data + at);
}

int64_t proc_proportional_memory(pid_t pid)
{
	scoped_free char *text = read_proc_file(pid, "smaps_rollup");
	const char *line = text ? strstr(text, "\nPss:") : NULL;

	return line ? strtoll(line + strlen("\nPss:"), NULL, 10) * KIB : -1;
}

int proc_namespace_depth(pid_t pid)
{
	scoped_free char *text = read_proc_file(pid, "status");
	const char *line = text ? strstr(text, "\nNSpid:") : NULL;
	int depth = 0;

	for (const char *at = line ? line + 1 : "\n"; *at && *at != '\n'; at++)
		depth += *at == '\t';
	return depth;
}

struct proc_list {
	struct proc_info *items;
	size_t count;
};

static void add_by_id(struct proc_list *list, const char *id)
{
	struct proc_info info;

	if (list->count == WALK_MAX || !proc_read((pid_t)strtol(id, NULL, 10), &info))
		return;
	list->items = xgrow(list->items, list->count, sizeof(info));
	list->items[list->count++] = info;
}

static void add_children(struct proc_list *list, pid_t parent)
{
	scoped_free char *folder = xasprintf("/proc/%d/task", parent);
	scoped_strv struct strv threads = { 0 };

	fs_list(AT_FDCWD, folder, &threads);
	strv_each(thread, &threads) {
		scoped_free char *path = xasprintf("%s/%s/children", folder, thread);
		scoped_strv struct strv ids = { 0 };

		fs_read_split(AT_FDCWD, path, MIB, " \n", &ids);
		strv_each(id, &ids)
			add_by_id(list, id);
	}
}

static void walk_children_files(pid_t root, proc_visit_fn *visit, void *context)
{
	struct proc_list found = { 0 };

	add_children(&found, root);
	for (size_t i = 0; i < found.count; i++)
		add_children(&found, found.items[i].pid);
	for (size_t i = 0; i < found.count; i++)
		visit(context, &found.items[i]);
	free(found.items);
}

/* For kernels built without the "children" files: read every process, then sort out the tree. */
static void walk_all_processes(pid_t root, proc_visit_fn *visit, void *context)
{
	scoped_strv struct strv names = { 0 };
	struct proc_list all = { 0 };
	size_t found = 0;

	fs_list_folders(AT_FDCWD, "/proc", &names);
	strv_each(name, &names)
		if (name[0] >= '1' && name[0] <= '9')
			add_by_id(&all, name);
	for (size_t next = 0; next <= found; next++) {
		pid_t parent = next == 0 ? root : all.items[next - 1].pid;

		for (size_t i = found; i < all.count; i++) {
			struct proc_info info = all.items[i];

			if (info.parent != parent)
				continue;
			all.items[i] = all.items[found];
			all.items[found++] = info;
			visit(context, &info);
		}
	}
	free(all.items);
}

void proc_walk(pid_t root, proc_visit_fn *visit, void *context)
{
	if (access("/proc/thread-self/children", F_OK) == 0)
		walk_children_files(root, visit, context);
	else
		walk_all_processes(root, visit, context);
}

static void signal_process(void *number, const struct proc_info *info)
{
	kill(info->pid, *(int *)number);
}

void proc_signal_descendants(int number)
{
	proc_walk(getpid(), signal_process, &number);
}

static void continue_if_vforked(void *context, const struct proc_info *info)
{
	(void)context;
	if (info->is_stopped && syscall(SYS_kcmp, info->pid, info->parent, KCMP_VM, 0, 0) == 0)
		kill(info->pid, SIGCONT);
}

void proc_continue_vforks(pid_t root)
{
	proc_walk(root, continue_if_vforked, NULL);
}

void proc_kill_descendants(void)
{
	for (int round = 0; round < KILL_ROUNDS; round++) {
		pid_t pid;

		while ((pid = waitpid(-1, NULL, WNOHANG)) > 0)
			;
		if (pid < 0)
			return;
		proc_signal_descendants(SIGKILL);
		poll(NULL, 0, KILL_PAUSE_MS);
	}
}

static uint64_t read_signal_set(const char *status, const char *key)
{
	const char *line = status ? strstr(status, key) : NULL;

	return line ? strtoull(line + strlen(key), NULL, 16) : 0;
}

bool proc_is_told_to_end(pid_t pid)
{
	const uint64_t endings = 1U << (SIGHUP - 1) | 1U << (SIGINT - 1) | 1U << (SIGQUIT - 1) |
				 1U << (SIGTERM - 1);
	scoped_free char *status = read_proc_file(pid, "status");

	return (read_signal_set(status, "\nSigPnd:") | read_signal_set(status, "\nShdPnd:")) &
	       ~read_signal_set(status, "\nSigBlk:") & endings;
}

int proc_exit_status(int wait_status)
{
	return WIFSIGNALED(wait_status) ? STATUS_SIGNAL_BASE + WTERMSIG(wait_status) :
					  WEXITSTATUS(wait_status);
}

int proc_exec_error(const char *program, struct error *err)
{
	if (errno != ENOENT && errno != ENOTDIR) {
		error_errno(err, "cannot run %s", program);
		return error_with_status(err, STATUS_DENIED);
	}
	if (strchr(program, '/') && access(program, F_OK) == 0)
		error_set(err, "%s: its interpreter was not found", program);
	else
		error_set(err, "%s: command not found", program);
	if (strpbrk(program, " =|;&"))
		error_advise(err, "no shell comes between, so give separate words, or use sh -c");
	return error_with_status(err, STATUS_NOT_FOUND);
}

static struct rlimit users_fd_limit;

void proc_raise_fd_limit(void)
{
	if (users_fd_limit.rlim_max == 0 && getrlimit(RLIMIT_NOFILE, &users_fd_limit) == 0)
		setrlimit(RLIMIT_NOFILE,
			  &(struct rlimit){ users_fd_limit.rlim_max, users_fd_limit.rlim_max });
}

void proc_restore_fd_limit(void)
{
	if (users_fd_limit.rlim_max != 0)
		setrlimit(RLIMIT_NOFILE, &users_fd_limit);
}
