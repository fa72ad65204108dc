#include "paddock/base/tool.h"

#include <errno.h>
#include <poll.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include "paddock/base/clock.h"
#include "paddock/base/fs.h"
#include "paddock/base/landlock.h"
#include "paddock/base/library.h"
#include "paddock/base/path.h"
#include "paddock/base/proc.h"
#include "paddock/base/spawn.h"
#include "paddock/base/units.h"
#include "paddock/base/user.h"

#define PATIENCE_S 600
#define STUCK_MS 1000
#define OUTPUT_MAX_BYTES GIB
#define COMPLAINT_MAX_BYTES 300
#define STREAMS (3 + TOOL_FILES_MAX)

static bool is_in_the_system(const char *path)
{
	for (const char *const *folder = system_folders; *folder; folder++)
		if (path_within(path, *folder))
			return true;
	return false;
}

static bool is_in_a_repository(const char *path)
{
	scoped_free char *home = user_home();
	scoped_free char *folder = xstrdup(path);

	for (char *end; (end = strrchr(folder, '/')) && end > folder;) {
		*end = '\0';
		if (!str_eq(folder, home) && fs_has(folder, ".git"))
			return true;
	}
	return false;
}

char *tool_locate(const char *name, bool is_users)
{
	scoped_strv struct strv folders = { 0 };

	strv_split(&folders, is_users ? "" : "/usr/bin:/bin", ":");
	strv_split(&folders, user_getenv("PATH") ? user_getenv("PATH") : "", ":");
	strv_each(folder, &folders) {
		scoped_free char *found = fs_find_program(name, folder);
		scoped_free char *real = found ? fs_resolve(found) : NULL;

		if (found && (is_users ? !is_in_a_repository(found) && !is_in_a_repository(real) :
					 is_in_the_system(real)))
			return TAKE(found);
	}
	return NULL;
}

/* The folder above its own, which holds what it was installed with. The caller owns the result. */
static char *prefix_of(const char *program)
{
	scoped_free char *real = fs_resolve(program);
	scoped_free char *folder = path_parent(real);

	return path_parent(folder);
}

struct launch {
	const struct tool *tool;
	const char *program;
};

static int confine(const void *subject, struct error *err)
{
	const struct tool *tool = ((const struct launch *)subject)->tool;
	const char *program = ((const struct launch *)subject)->program;

	if (chdir(tool->cwd ? tool->cwd : "/") < 0)
		return error_errno(err, "cannot enter %s", tool->cwd);
	if (tool->is_trusted)
		return 0;

	/* Once a higher level has been set, as in a keeper, libseccomp 2.5 cannot load a filter. */
	scmp_filter_ctx filter = seccomp_api_set(1) == 0 ? seccomp_init(SCMP_ACT_ALLOW) : NULL;
	scoped_strv struct strv readable = { 0 };
	scoped_strv struct strv writable = { 0 };

	for (const char *const *folder = system_folders; *folder; folder++)
		strv_push(&readable, *folder);
	strv_extend(&readable, &tool->readable);
	if (tool->is_users)
		strv_adopt(&readable, prefix_of(program));
	strv_split(&writable, "/dev/null /dev/urandom", " ");
	strv_extend(&writable, &tool->writable);
	if (!filter || seccomp_rule_add(filter, SCMP_ACT_ERRNO(EACCES), SCMP_SYS(socket), 0) < 0 ||
	    seccomp_load(filter) < 0)
		return error_set(err, "cannot take its network away");
	return landlock_confine_to(&readable, &writable, err);
}

static _Noreturn void become(const struct tool *tool, const char *program)
{
	static const char *const of_another_repository[] = { "GIT_DIR", "GIT_WORK_TREE",
							     "GIT_INDEX_FILE" };
	scoped_free char *folder = path_parent(program);
	struct strv environment = { 0 };

	if (tool->is_trusted) {
		for (size_t i = 0; i < ARRAY_LEN(of_another_repository); i++)
			unsetenv(of_another_repository[i]);
		strv_each(variable, &tool->environment)
			putenv(variable);
		spawn_exec(program, tool->argv.items, environ);
	}
	strv_push(&environment, "LC_ALL=C");
	if (!tool->program)
		strv_printf(&environment, "PATH=%s:/usr/local/bin:/usr/bin:/bin", folder);
	strv_extend(&environment, &tool->environment);
	alarm(PATIENCE_S);
	spawn_exec(program, tool->argv.items, environment.items);
}

/* Files in memory, so that neither side ever waits for the other. */
static int open_stream(const struct buf *bytes)
{
	scoped_fd int file = memfd_create("paddock-tool", MFD_CLOEXEC);

	if (file < 0 || (bytes && (fd_write_all(file, buf_text(bytes), bytes->length) < 0 ||
				   lseek(file, 0, SEEK_SET) < 0)))
		return -1;
	return fd_take(&file);
}

static int read_back(int stream, struct buf *bytes)
{
	return lseek(stream, 0, SEEK_SET) < 0 ? -1 : fd_read_all(stream, bytes, OUTPUT_MAX_BYTES);
}

static void add_effort(void *total, const struct proc_info *info)
{
	*(int64_t *)total += info->is_asleep ? info->cpu_us + info->reaped_cpu_us :
					       -clock_awake_ms();
}

/* Waits for its end. A tool has only files to wait for, so if it sleeps it has opened a FIFO. */
static bool gets_stuck(pid_t pid)
{
	scoped_fd int process = pidfd_open(pid, 0);
	struct proc_info info;

	for (int64_t before = -1, effort;
	     process >= 0 &&
	     poll(&(struct pollfd){ process, .events = POLLIN }, 1, STUCK_MS) == 0 &&
	     proc_read(pid, &info);
	     before = effort) {
		effort = 0;
		add_effort(&effort, &info);
		proc_walk(pid, add_effort, &effort);
		if (effort == before)
			return kill(pid, SIGKILL) == 0;
	}
	return false;
}

static int await(const struct tool *tool, pid_t pid, const int streams[STREAMS], int worst,
		 struct buf *output, struct error *err)
{
	const char *name = tool->argv.items[0];
	scoped_buf struct buf said = { 0 };
	bool is_stuck = !tool->is_trusted && gets_stuck(pid);
	int status = spawn_wait(pid);

	if (is_stuck)
		return error_set(err,
				 "%s is stuck: a FIFO has the name of a file that it reads, such "
				 "as .gitignore",
				 name);
	if (read_back(streams[STDERR_FILENO], &said) < 0 ||
	    (output && read_back(streams[STDOUT_FILENO], output) < 0))
		return error_errno(err, "cannot read what %s printed", name);
	if (tool->errors)
		buf_append(tool->errors, buf_text(&said), said.length);
	if (said.length == 0)
		buf_printf(&said, "it ended with status %d", status);

	const char *fatal = tool->fatal_words ? strstr(said.data, tool->fatal_words) : NULL;
	const char *last_words = strstr(said.data, "\nfatal: "); /* git's, after any warnings */
	const char *complaint = last_words ? last_words + 1 : said.data;

	complaint = fatal ? fatal : complaint;
	if (fatal || status > worst)
		return error_set(err, "%s: %.*s", name,
				 (int)MIN(strcspn(complaint, "\n"), COMPLAINT_MAX_BYTES),
				 complaint);
	return status;
}

int tool_run(const struct tool *tool, int worst, struct buf *output, struct error *err)
{
	const struct buf *contents[STREAMS] = { tool->input,	NULL,		NULL,
						tool->files[0], tool->files[1], tool->files[2] };
	scoped_free char *program = tool->program ?
					    xstrdup(tool->program) :
					    tool_locate(tool->argv.items[0], tool->is_users);
	int streams[STREAMS];
	bool is_ready = true;

	if (!program)
		return error_set(
			err, "this needs %s, which is not among the system's programs; install it",
			tool->argv.items[0]);
	for (size_t i = 0; i < STREAMS; i++)
		is_ready &= (streams[i] = open_stream(contents[i])) >= 0;

	/* Or each tool's process would load it anew. */
	if (!tool->is_trusted)
		library_load("libseccomp");

	struct spawn how = { .given = { streams, STREAMS },
			     .confine = confine,
			     .subject = &(struct launch){ tool, program } };
	pid_t pid = is_ready ? spawn(&how, err) : -1;
	if (pid == 0)
		become(tool, program);

	int result = pid < 0 ? error_errno(err, "cannot start %s", program) :
			       await(tool, pid, streams, worst, output, err);
	for (size_t i = 0; i < STREAMS; i++)
		fd_close(&streams[i]);
	return result;
}

char *tool_ask(const struct tool *tool, struct error *err)
{
	scoped_buf struct buf output = { 0 };

	if (tool_run(tool, 0, &output, err) < 0)
		return NULL;
	buf_truncate(&output, output.length - str_ends_in(buf_text(&output), "\n"));
	return buf_take(&output);
}

void tool_add(struct tool *tool, const char *const *words)
{
	for (; words && *words; words++)
		strv_push(&tool->argv, *words);
}

void tool_free(struct tool *tool)
{
	strv_free(&tool->argv);
	strv_free(&tool->environment);
	strv_free(&tool->readable);
	strv_free(&tool->writable);
}

void tool_split(const struct buf *output, struct strv *pieces)
{
	for (size_t at = 0; at < output->length; at += strlen(output->data + at) + 1)
		strv_push(pieces, output->data + at);
}

void tool_join(const struct strv *pieces, struct buf *input)
{
	strv_each(piece, pieces)
		buf_append(input, piece, strlen(piece) + 1);
}
