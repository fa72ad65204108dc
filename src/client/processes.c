#include "paddock/client/processes.h"

#include "paddock/base/clock.h"
#include "paddock/base/fs.h"

#include <unistd.h>

#define LISTED_MAX 500
#define COMMAND_MAX_BYTES 400

struct survey {
	struct proc_info *all;
	size_t count;
	const struct processes *before;
	struct processes now;
};

static void note(void *context, const struct proc_info *info)
{
	struct survey *survey = context;

	if (survey->count % 64 == 0)
		survey->all = xreallocarray(survey->all, survey->count + 64, sizeof(*info));
	survey->all[survey->count++] = *info;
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

static double rate_of(const struct survey *survey, const struct proc_info *info)
{
	const struct processes *before = survey->before;
	int64_t used_us = info->cpu_us, elapsed_ms = survey->now.read_ms - before->read_ms;

	for (size_t i = 0; i < before->count; i++)
		used_us -= before->items[i].info.pid == info->pid ? before->items[i].info.cpu_us :
								    0;
	return before->read_ms && elapsed_ms > 0 ?
		       (double)MAX(used_us, 0) / (double)elapsed_ms / 10 :
		       -1;
}

static void list_children(struct survey *survey, pid_t parent, int depth, bool is_on_host)
{
	struct processes *now = &survey->now;

	for (size_t i = 0; i < survey->count && now->count < LISTED_MAX; i++) {
		const struct proc_info *info = &survey->all[i];

		if (info->parent != parent)
			continue;
		now->items[now->count++] = (struct process){ *info, read_command(info), depth,
							     is_on_host, rate_of(survey, info) };
		list_children(survey, info->pid, depth + 1, is_on_host);
	}
}

/* A keeper's own children are init, wardens and helpers; what is below them is the run's. */
void processes_read(struct processes *processes, const struct snapshot *snapshot)
{
	pid_t keeper = snapshot->run.keeper_pid,
	      init = (pid_t)json_get_int(snapshot->details, "initPid", 0);
	struct survey survey = { .before = processes,
				 .now = { xcalloc(LISTED_MAX, sizeof(struct process)),
					  .read_ms = clock_awake_ms() } };
	size_t ours = 0;

	if (init > 0 && keeper > 0 && run_is_live(&snapshot->run))
		proc_walk(keeper, note, &survey);
	list_children(&survey, init, 0, false);
	for (size_t i = 0; i < survey.count; i++) {
		ours += survey.all[i].parent == keeper;
		if (survey.all[i].parent == keeper && survey.all[i].pid != init)
			list_children(&survey, survey.all[i].pid, 0, true);
	}
	survey.now.left_out = survey.now.count == LISTED_MAX ? survey.count - ours - LISTED_MAX : 0;
	free(survey.all);
	processes_free(processes);
	*processes = survey.now;
}

void processes_free(struct processes *processes)
{
	for (size_t i = 0; i < processes->count; i++)
		free(processes->items[i].command);
	free(processes->items);
	*processes = (struct processes){ 0 };
}
