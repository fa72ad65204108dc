#include "output.h"

#include "paddock/base/clock.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/text.h"
#include "paddock/sandbox/sandbox.h"
#include "paddock/store/folder.h"
#include "paddock/store/journal.h"
#include "paddock/workspace/collector.h"

#define HEADING_MAX_BYTES 300

static void log_in_run(struct jobs_log *log, enum stream stream, const char *bytes, size_t length)
{
	if (!log->with->run->plan.key)
		return;
	streams_keep(log->streams, stream, bytes, length);
	log->is_mid_line = bytes[length - 1] != '\n';
}

void job_output_begin(struct job_output *output, enum job_kind kind)
{
	const struct part_context *with = output->log->with;
	const char *text = json_get_string(output->request->input,
					   kind == JOB_CODE ? "code" : "command", NULL);
	scoped_buf struct buf line = { 0 };

	output->started_ms = clock_awake_ms();
	if (!text || !with->run->plan.key)
		return;
	text += strspn(text, "\n");

	scoped_free char *first = part_first_line(with, text, HEADING_MAX_BYTES);
	const char *rest = text + strnlen(text, strlen(first));

	buf_printf(&line, "%s%s ", output->log->is_mid_line ? "\n" : "",
		   kind == JOB_CODE ? ">>>" : "$");
	text_append_inert(&line, first, strlen(first));
	buf_printf(&line, "%s%s\n", rest[strspn(rest, "\n")] ? " ..." : "",
		   kind == JOB_PROCESS ? " &" : "");
	log_in_run(output->log, STREAM_OUT, line.data, line.length);
}

/* Most jobs print nothing, and are spared the folder. */
static void open_recording(struct job_output *output)
{
	int run_dir = output->log->with->dir;
	scoped_free char *path = path_join(FOLDER_JOBS, output->request->id);

	mkdirat(run_dir, FOLDER_JOBS, 0700);
	mkdirat(run_dir, path, 0700);
	output->dir = fs_open_folder(run_dir, path);
	recorder_open(&output->recorder, output->dir, RECORDING_CAP, IGNORED);
}

static void keep(void *context, enum stream stream, const char *bytes, size_t length)
{
	struct job_output *output = context;

	if (output->dir < 0)
		open_recording(output);
	recorder_write(&output->recorder, stream, clock_awake_ms() - output->started_ms, bytes,
		       length);
	log_in_run(output->log, stream, bytes, length);
}

void job_output_open(struct job_output *output, struct jobs_log *log, const struct request *request)
{
	*output = (struct job_output){ log, request,
				       .filter = { log->with, keep, .context = output },
				       .dir = -1 };
}

static int copy_artifacts(const void *subject, struct message *result, struct error *err)
{
	const struct job_output *output = subject;

	return collector_copy(output->log->with, &output->filter.artifacts, 0, result, err);
}

static void on_copied(void *context, struct message *result, const struct error *err)
{
	struct job_output *output = context;
	json_object *list = json_object_new_array(), *event;

	(void)err;
	json_each(event, json_get(result ? result->body : NULL, "artifacts", json_type_array)) {
		json_object *entry = json_object_new_object();

		json_blend(entry, event);
		json_object_object_del(entry, "event");
		json_object_array_add(list, entry);
		journal_note(output->log->with->journal, json_object_get(event));
	}
	json_set(output->result, "artifacts", list);
	strv_free(&output->filter.artifacts);
	output->copied(output->context);
}

void job_output_finish(struct job_output *output, const char *cwd, json_object *result,
		       loop_fn *copied, void *context)
{
	const struct part_context *with = output->log->with;
	struct strv *paths = &output->filter.artifacts;
	struct chore_order order = { copy_artifacts, output,
				     .needs = { with->dir, with->sandbox->handles[HANDLE_ROOT] } };
	scoped_free char *folder = path_absolute(with->sandbox->cwd, cwd);

	output_filter_finish(&output->filter);
	for (size_t i = 0; i < paths->count; i++) {
		scoped_free char *whole = path_absolute(folder, paths->items[i]);

		str_replace(&paths->items[i], whole);
	}
	output->result = result;
	output->copied = copied;
	output->context = context;
	if (paths->count > 0 && copied)
		chore_start(&output->copying, with->loop, order, on_copied, output, IGNORED);
}

/* What it has not copied is left to the end of the run. */
void job_output_close(struct job_output *output)
{
	chore_cancel(&output->copying);
	strv_each(artifact, &output->filter.artifacts)
		strv_push_unique(streams_artifacts(output->log->streams), artifact);
	output_filter_free(&output->filter);
	if (output->dir >= 0)
		recorder_close(&output->recorder);
	fd_close(&output->dir);
}
