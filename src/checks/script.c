#include "script.h"

#include "paddock/base/clock.h"
#include "paddock/base/fd.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/proc.h"
#include "paddock/model/job.h"
#include "paddock/store/folder.h"
#include "paddock/wire/socket.h"

int script_start(struct script *script, const struct part_context *with, struct jobs *jobs,
		 const char *command, int output, const struct remote_handlers *handlers,
		 void *context, struct error *err)
{
	scoped_json json_object *order = message_new(MSG_JOB);
	scoped_fd int owned = output;
	int ends[2];

	if (socket_pair(&ends[0], &ends[1], err) < 0)
		return -1;
	json_set_string(order, "tool", job_kind_names[JOB_SHELL]);
	json_set_string(order, "command", command);
	json_set_string(order, "cwd", with->run->plan.workspace);
	json_set_bool(order, "merged", true);
	json_set_bool(order, "isKeepers", true);
	json_set_int(order, "timeoutMs", TASK_COMMAND_MS);
	remote_open(&script->remote, with->loop, ends[0], handlers, context);
	script->remote.outputs[0] = fd_take(&owned);
	jobs_take(jobs, ends[1], order);
	return 0;
}

int script_finish(struct script *script, const struct part_context *with,
		  struct check_record *record, struct error *err)
{
	scoped_json json_object *outcome = TAKE(script->remote.outcome);
	const char *reason = json_get_string(outcome, "endReason", "");
	scoped_free char *path = path_join(FOLDER_JOBS, json_get_string(outcome, "id", "none"));

	*err = script->remote.failure;
	script_close(script);
	if (!outcome)
		return -1;
	if (str_eq(reason, end_reason_names[END_STOPPED]) ||
	    str_eq(reason, end_reason_names[END_KILLED]))
		return error_set(err, "%s", json_get_string(outcome, "problem", "it was stopped"));
	record->exit_code = (int)json_get_int(outcome, "exitCode", STATUS_PADDOCK_FAILED);
	record->duration_ms = json_get_int(outcome, "durationMs", 0);
	record->at_ms = clock_wall_ms();

	int dir = fs_open_folder(with->dir, path);
	if (dir >= 0)
		check_record_take_output(record, dir);
	else
		str_replace(&record->output, json_get_string(outcome, "problem", ""));
	return 0;
}

void script_close(struct script *script)
{
	remote_close(&script->remote);
}
