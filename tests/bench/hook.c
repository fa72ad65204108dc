/* A hook's round trip, from its spawn to its end, beside the spawn of a program that does nothing.
 */
#include "bench.h"

#include "paddock/base/fd.h"
#include "paddock/base/mem.h"

#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static double call(const char *command)
{
	static const char payload[] = "{\"tool_name\":\"Bash\",\"tool_input\":{\"command\":\"git "
				      "status && make check\"}}";
	scoped_strv struct strv argv = { 0 };
	scoped_buf struct buf answer = { 0 };
	scoped_fd int in = -1, asking = -1, out = -1, answering = -1;
	posix_spawn_file_actions_t actions;
	struct error err;
	int status = -1;
	pid_t pid;

	strv_split(&argv, command, " ");
	if (fd_pipe(&in, &asking, &err) < 0 || fd_pipe(&answering, &out, &err) < 0 ||
	    fd_write_all(asking, payload, strlen(payload)) < 0)
		return -1;
	fd_close(&asking);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, in, STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);

	double start = now_ms();
	if (posix_spawn(&pid, argv.items[0], &actions, NULL, argv.items, environ) == 0)
		waitpid(pid, &status, 0);

	double taken = now_ms() - start;
	posix_spawn_file_actions_destroy(&actions);
	fd_close(&out);
	fd_read_all(answering, &answer, 4096);
	return status == 0 && (argv.count == 1 || strstr(buf_text(&answer), "\"allow\"")) ? taken :
											    -1;
}

int load_hooks(const char *unused)
{
	(void)unused;
	return !race((struct race){ "a shell call, judged", 1000, 0,
				    "/paddock/bin/paddock hook claude", "/bin/true", call });
}

bool bench_hook(const struct bench *bench)
{
	scoped_strv struct strv argv = { 0 };
	int status = -1;
	pid_t pid;

	strv_push(&argv, bench->paddock);
	strv_split(&argv, "run -T --policy careful ./load --hooks", " ");
	race_heading("a hook, inside a run", "/bin/true");
	fflush(stdout);
	return posix_spawn(&pid, bench->paddock, NULL, NULL, argv.items, environ) == 0 &&
	       waitpid(pid, &status, 0) == pid && status == 0;
}
