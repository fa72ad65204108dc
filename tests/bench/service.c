/* Work in a sandbox that is open already, beside starting afresh. */

#include "bench.h"

#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "paddock/base/fd.h"

static FILE *to_server, *from_server;

/* A contender is a line for the server, or else a command. */
static double call_or_start(const char *contender)
{
	scoped_free char *answer = NULL;
	double start = now_ms();
	size_t room = 0;

	if (*contender != '{')
		return time_command(contender);
	if (fputs(contender, to_server) < 0 || fflush(to_server) != 0 ||
	    getline(&answer, &room, from_server) < 0)
		return -1;

	double taken = now_ms() - start;
	return strstr(answer, "\"ok\":true,\"result\":42,") ? taken : -1;
}

static bool race_code(const char *title, const char *language, const char *fresh)
{
	scoped_free char *line = xasprintf(
		"{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"tools/call\",\"params\":{\"name\":"
		"\"run_code\",\"arguments\":{\"language\":\"%s\",\"code\":\"6 * 7\"}}}\n",
		language);

	return race((struct race){ title, 200, 0, line, fresh, call_or_start });
}

static bool race_over_mcp(const struct bench *bench)
{
	char *const argv[] = { (char *)bench->paddock, "mcp", "--key", "bench", NULL };
	scoped_fd int in = -1, asking = -1, out = -1, answering = -1;
	posix_spawn_file_actions_t actions;
	struct error err;
	pid_t pid;

	if (fd_pipe(&in, &asking, &err) < 0 || fd_pipe(&answering, &out, &err) < 0)
		return false;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, in, STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);

	bool is_started = posix_spawn(&pid, argv[0], &actions, NULL, argv, environ) == 0;
	posix_spawn_file_actions_destroy(&actions);
	fd_close(&out);
	if (!is_started)
		return false;
	to_server = fdopen(fd_take(&asking), "w");
	from_server = fdopen(fd_take(&answering), "r");
	race_heading("a warm run_code over MCP", "starting");

	bool is_done = race_code("Python", "python", "python3\t-c\t6 * 7") &&
		       race_code("JavaScript", "javascript", "node\t-e\t6 * 7");
	fclose(to_server);
	fclose(from_server);
	return waitpid(pid, NULL, 0) == pid && is_done;
}

bool bench_service(const struct bench *bench)
{
	scoped_free char *open = xasprintf("%s\topen\tbench", bench->paddock);
	scoped_free char *exec = xasprintf("%s\texec\tbench\t/bin/true", bench->paddock);
	scoped_free char *stop = xasprintf("%s\tstop\tbench\tplain", bench->paddock);
	scoped_free char *open_plain = xasprintf("%s\topen\t--no-checkpoints\tplain",
						 bench->paddock);
	scoped_free char *exec_plain = xasprintf("%s\texec\tplain\t/bin/true", bench->paddock);
	scoped_free char *bwrap = bwrap_command(bench, "/bin/true");

	race_heading("exec in an open sandbox", "bwrap");

	bool is_done = time_command(open) >= 0 && time_command(open_plain) >= 0 &&
		       race((struct race){ "back to back", 500, .ours = exec, .theirs = bwrap }) &&
		       race((struct race){ "that, with no checkpoints", 500, .ours = exec_plain,
					   .theirs = bwrap }) &&
		       race((struct race){ "100 ms apart", 100, 100, exec, .theirs = bwrap }) &&
		       race_over_mcp(bench);
	return time_command(stop) >= 0 && is_done;
}
