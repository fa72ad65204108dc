/* Starts a job that has processes of its own, and carries what they print. */

#include "paddock/base/fd.h"
#include "paddock/keeper/jobs.h"
#include "paddock/keeper/pipes.h"

static size_t take_out(void *context, const char *bytes, size_t length)
{
	tape_write(context, STREAM_OUT, bytes, length);
	return length;
}

static size_t take_errors(void *context, const char *bytes, size_t length)
{
	tape_write(context, STREAM_ERR, bytes, length);
	return length;
}

/* What is printed passes through us to be recorded; the bytes of a file go straight. */
static int open_output(struct job *job, struct pipes *pipes, int number, struct error *err)
{
	struct pump *pump = &job->pumps[number - 1];
	scoped_fd int from = -1;
	scoped_fd int to = -1;

	if (job_is_on_files(job->kind))
		return fd_pipe(&pipes->askers[number], &pipes->commands[number], err);
	if (fd_pipe(&from, &pipes->commands[number], err) < 0 ||
	    (job->kind != JOB_PROCESS && fd_pipe(&pipes->askers[number], &to, err) < 0))
		return -1;
	fd_set_nonblocking(from);
	if (to >= 0)
		fd_set_nonblocking(to);
	pump_open(pump, &job->keeper->loop, fd_take(&from), fd_take(&to), job_settle_soon, job);
	pump->tap = number == 1 ? take_out : take_errors;
	return 0;
}

static void on_ended(void *context, const struct ending *ending)
{
	job_end(context, ending);
}

int command_job_start(struct job *job, struct error *err)
{
	scoped_pipes struct pipes pipes = PIPES_INIT;
	bool is_merged = job->kind == JOB_PROCESS || json_get_bool(job->order, "merged");

	if (exposure_open(job, err) < 0 || fd_pipe(&pipes.commands[0], &pipes.askers[0], err) < 0 ||
	    open_output(job, &pipes, 1, err) < 0 || open_output(job, &pipes, 2, err) < 0)
		return -1;

	const int stdio[] = { pipes.commands[0], pipes.commands[1],
			      pipes.commands[is_merged ? 1 : 2] };
	if (worker_start(&job->worker, job->keeper,
			 (struct worker_task){ job->order, stdio, ARRAY_LEN(stdio), on_ended, job },
			 err) < 0)
		return -1;
	if (job->kind != JOB_PROCESS)
		pipes_hand_over(&pipes, &job->client);
	return 0;
}
