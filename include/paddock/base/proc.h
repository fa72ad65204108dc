/* Processes, as /proc and wait() describe them. */
#pragma once

#include "paddock/base/strv.h"

#include <sys/types.h>

/* The exit statuses of run, wait and host that are not the command's own. */
enum {
	STATUS_TIMED_OUT = 124,
	STATUS_PADDOCK_FAILED = 125,
	STATUS_DENIED = 126,
	STATUS_NOT_FOUND = 127,
	STATUS_SIGNAL_BASE = 128,
};

struct proc_info {
	pid_t pid;
	pid_t parent;
	char name[64];
	bool is_zombie, is_asleep, is_stopped;
	dev_t terminal; /* its controlling one, or 0 */
	int threads;
	int64_t cpu_us;	       /* its own */
	int64_t reaped_cpu_us; /* of the children that it has waited for */
	int64_t resident;
};

bool proc_read(pid_t pid, struct proc_info *info);

/* Appends the words that it was started with, or has since put in their place. */
void proc_read_command(pid_t pid, struct strv *argv);

/* Its share of resident memory, with shared pages divided among their users; -1 if unknown. */
int64_t proc_proportional_memory(pid_t pid);

/* How many pid namespaces the process is in, or 0 if it cannot be seen. */
int proc_namespace_depth(pid_t pid);

typedef void proc_visit_fn(void *context, const struct proc_info *info);

/* Visits every descendant of `root`, parents first. */
void proc_walk(pid_t root, proc_visit_fn *visit, void *context);

void proc_signal_descendants(int number);

/*
 * Continues each descendant that has stopped between vfork() and its exec. Its parent can do
 * nothing meanwhile, not even stop.
 */
void proc_continue_vforks(pid_t root);

/* For a subreaper: returns once it has no child left, or has tried for seconds. */
void proc_kill_descendants(void);

/* Whether INT, TERM, HUP or QUIT is waiting to be delivered to a process. */
bool proc_is_told_to_end(pid_t pid);

/* The status that a shell would give for a wait() status. */
int proc_exit_status(int wait_status);

/* Describes a failed exec of `program`, from errno, with status 126 or 127. */
int proc_exec_error(const char *program, struct error *err);

/* Raises the soft limit on descriptors; a child calls the second to get the user's own back. */
void proc_raise_fd_limit(void);
void proc_restore_fd_limit(void);
