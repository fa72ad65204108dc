#include "paddock/agents/shellcall.h"

#include <fnmatch.h>
#include <signal.h>
#include <unistd.h>

#include "paddock/base/buf.h"
#include "paddock/base/path.h"
#include "paddock/base/proc.h"
#include "paddock/policy/shell.h"

/* Agents quote the text again to wrap it, and all of them keep these bytes. */
static char *skeleton_of(const char *text)
{
	struct buf out = { 0 };

	for (; *text; text++)
		if (!strchr("'\"\\ \t\n", *text))
			buf_putc(&out, *text);
	return buf_take(&out);
}

static bool is_its_shell(const char *text, const struct strv *argv)
{
	scoped_free char *wanted = skeleton_of(text);

	for (size_t i = 1; *wanted && shell_is_named(argv->items[0]) && i < argv->count; i++) {
		scoped_free char *given = skeleton_of(argv->items[i]);

		if (strstr(given, wanted))
			return true;
	}
	return false;
}

/* A word that a shell would expand stands for any, though for no option that the text lacks. */
static bool may_become(const char *word, const char *argument)
{
	if (argument[0] == '-' && word[0] != '-')
		return false;
	return strpbrk(word, "$~{") || fnmatch(word, argument, 0) == 0;
}

static bool spells(const struct strv *words, const struct strv *argv, bool is_plain)
{
	size_t at = 1;

	if (!str_eq(path_base(words->items[0]), path_base(argv->items[0])))
		return false;
	for (size_t i = 1; i < words->count; i++) {
		const char *word = words->items[i];
		const char *next = i + 1 < words->count ? words->items[i + 1] : NULL;

		if (!is_plain && strpbrk(word, "$~{*?["))
			while (at < argv->count && may_become(word, argv->items[at]) &&
			       !(next && str_eq(next, argv->items[at])))
				at++;
		else if (at == argv->count || !str_eq(word, argv->items[at++]))
			return false;
	}
	return at == argv->count;
}

/* A guess at a text's words splits those that quotes held together. */
static void split_likewise(const struct strv *argv, struct strv *pieces)
{
	strv_push(pieces, argv->items[0]);
	for (size_t i = 1; i < argv->count; i++)
		strv_split(pieces, argv->items[i], " \t");
}

bool shell_call_covers(const char *text, const struct strv *argv)
{
	scoped_shell_parts struct shell_parts parts = { 0 };
	scoped_strv struct strv pieces = { 0 };

	if (argv->count == 0)
		return false;

	bool is_plain = shell_split(text, &parts);
	if (!is_plain)
		shell_guess(text, &parts);
	split_likewise(argv, &pieces);
	for (size_t i = 0; i < parts.count; i++) {
		const struct strv *words = &parts.items[i];
		size_t starts = shell_is_wrapper(words->items[0]) ?
					MIN(words->count, (size_t)SHELL_WRAPPED_WORDS_MAX) :
					1;

		for (size_t j = 0; j < starts; j++)
			if (spells(&(struct strv){ words->items + j, words->count - j },
				   is_plain ? argv : &pieces, is_plain))
				return true;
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
	strv_adopt(pids, xasprintf("%d", info->pid));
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
