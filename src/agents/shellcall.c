#include "paddock/agents/shellcall.h"

#include <fnmatch.h>
#include <signal.h>
#include <unistd.h>

#include "paddock/base/path.h"
#include "paddock/base/proc.h"
#include "paddock/base/user.h"
#include "paddock/kinds/shell.h"

/* Agents quote the text again to wrap it, and all of them keep the other bytes. */
static char *without_quotes(const char *text)
{
	struct buf out = { 0 };

	for (text += strspn(text, " \t\n"); text[strspn(text, " \t\n")]; text++)
		if (!strchr("'\"\\", *text))
			buf_putc(&out, *text);
	return buf_take(&out);
}

static bool is_its_shell(const char *text, const struct strv *argv)
{
	scoped_free char *wanted = without_quotes(text);

	for (size_t i = 1; *wanted && shell_is_named(argv->items[0]) && i < argv->count; i++) {
		scoped_free char *given = without_quotes(argv->items[i]);

		for (const char *at = given; (at = strstr(at, wanted)); at++)
			if ((at == given || strchr(" \n({", at[-1])) &&
			    strchr(" \n;)", at[strlen(wanted)]))
				return true;
	}
	return false;
}

/* A wildcard stands for no option that the text lacks. */
static bool may_become(const char *glob, const char *argument)
{
	return (argument[0] != '-' || glob[0] == '-') && fnmatch(glob, argument, 0) == 0;
}

static bool spells(char *const *globs, size_t count, const struct strv *argv)
{
	size_t at = 1;

	if (strpbrk(path_base(globs[0]), "*?") ||
	    !may_become(path_base(globs[0]), path_base(argv->items[0])))
		return false;
	for (size_t i = 1; i < count; i++) {
		if (at == argv->count || !may_become(globs[i], argv->items[at++]))
			return false;
		while (at < argv->count && strpbrk(globs[i], "*?[") &&
		       may_become(globs[i], argv->items[at]) && argv->count - at >= count - i)
			at++;
	}
	return at == argv->count;
}

/* The text that the words hand to a shell, for the caller to own; NULL unless it is spelled out. */
static char *find_inner_text(char *const *globs, size_t count)
{
	const char *glob = shell_text_of(&(struct strv){ (char **)globs, count });
	scoped_buf struct buf text = { 0 };

	for (const char *at = glob; at && *at; at++) {
		if (strchr("*?[", *at))
			return NULL;
		at += *at == '\\' && at[1];
		buf_putc(&text, *at);
	}
	return glob ? buf_take(&text) : NULL;
}

bool shell_call_covers(const char *text, const struct strv *argv)
{
	scoped_shell_parts struct shell_parts parts = { 0 };
	scoped_free char *home = user_home();

	if (argv->count == 0)
		return false;
	shell_sketch(text, home, &parts);
	for (size_t i = 0; i < parts.count; i++) {
		const struct strv *globs = &parts.items[i];
		size_t starts = shell_is_wrapper(globs->items[0]) ?
					MIN(globs->count, (size_t)SHELL_WRAPPED_WORDS_MAX) :
					1;

		for (size_t j = 0; j < starts; j++) {
			scoped_free char *inner = find_inner_text(globs->items + j,
								  globs->count - j);

			if (spells(globs->items + j, globs->count - j, argv) ||
			    (inner && strlen(inner) < strlen(text) &&
			     shell_call_covers(inner, argv)))
				return true;
		}
	}
	return is_its_shell(text, argv);
}

struct search {
	const char *text;
	const struct strv *known;
	pid_t found;
};

static void consider(void *context, const struct proc_info *info)
{
	struct search *search = context;
	scoped_free char *pid = xasprintf("%d", info->pid);
	scoped_strv struct strv argv = { 0 };

	if (search->found || strv_contains(search->known, pid))
		return;
	proc_read_command(info->pid, &argv);

	/* A script shows behind its interpreter. */
	if (shell_call_covers(search->text, &argv) ||
	    (argv.count > 1 &&
	     shell_call_covers(search->text, &(struct strv){ argv.items + 1, argv.count - 1 })))
		search->found = info->pid;
}

pid_t shell_call_find(const char *text, pid_t root, const struct strv *known)
{
	struct search search = { text, .known = known };

	proc_walk(root, consider, &search);
	return search.found;
}

static void note_pid(void *pids, const struct proc_info *info)
{
	strv_printf(pids, "%d", info->pid);
}

void shell_call_list(pid_t root, struct strv *pids)
{
	proc_walk(root, note_pid, pids);
}

static void add_usage(void *context, const struct proc_info *info)
{
	struct usage *usage = context;

	usage->cpu_us += info->cpu_us + info->reaped_cpu_us;
	usage->memory += info->resident;
	usage->pids += info->threads;
}

void shell_call_measure(pid_t pid, struct usage *usage)
{
	struct proc_info info;

	if (proc_read(pid, &info))
		add_usage(usage, &info);
	proc_walk(pid, add_usage, usage);
}

static void send_signal(void *number, const struct proc_info *info)
{
	kill(info->pid, *(int *)number);
}

/* Held still first, so that it starts nothing new. Its group has those that it has let go of. */
void shell_call_signal(pid_t pid, int number)
{
	pid_t all = getpgid(pid) == pid ? -pid : pid;

	kill(all, SIGSTOP);
	proc_walk(pid, send_signal, &number);
	kill(all, number);
	kill(all, SIGCONT);
}
