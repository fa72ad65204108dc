#include "paddock/checks/setup.h"

#include "paddock/base/fd.h"
#include "paddock/base/text.h"
#include "paddock/packages/sudo.h"
#include "script.h"

#define COMMAND_SHOWN_BYTES 200

struct setup {
	const struct part_context *with;
	struct setup_needs needs;
	struct script script;
	struct timer start;
	struct strv missing; /* the packages that are to be installed first */
	bool runs_command;   /* task.setup */
};

/* It stands in the run's output, as the command's own does. */
static void print_line(const struct setup *setup, const char *text)
{
	scoped_fd int output = streams_open_errors(setup->needs.streams);
	scoped_buf struct buf line = { 0 };

	buf_puts(&line, "paddock: ");
	text_append_inert(&line, text, strlen(text));
	buf_puts(&line, "\n");
	fd_write_all(output, line.data, line.length);
}

static char *shown_command(const struct setup *setup)
{
	scoped_free char *names = strv_join(&setup->missing, " ");

	return part_first_line(setup->with, *names ? names : setup->with->run->plan.tasking.setup,
			       COMMAND_SHOWN_BYTES);
}

static void fail(struct setup *setup, const char *cause)
{
	scoped_free char *command = shown_command(setup);
	scoped_free char *text = xasprintf(setup->missing.count ?
						   "packages (%s) could not be installed: %s" :
						   "task.setup (%s) has failed: %s",
					   command, cause);

	print_line(setup, text);
	conversation_fail(setup->needs.conversation, text);
	/* No agent has started that could have called it. */
	setup->with->run->status.hook = HOOK_NONE;
	part_stop(setup->with, END_SETUP);
}

static void on_ran(void *context)
{
	struct setup *setup = context;
	SCOPED(check_record_free) struct check_record record = { 0 };
	struct error err;

	if (script_finish(&setup->script, setup->with, &record, &err) < 0) {
		if (setup->with->ordered_end == END_EXIT)
			fail(setup, err.text);
	} else if (record.exit_code != 0) {
		error_set(&err, "it has exited with status %d", record.exit_code);
		if (setup->with->ordered_end == END_EXIT)
			fail(setup, err.text);
	} else if (setup->missing.count > 0 && setup->runs_command) {
		strv_free(&setup->missing);
		timer_start(&setup->start, 0);
	} else {
		if (setup->runs_command)
			task_file_write(setup->with->dir, TASK_SETUP, check_record_fields, &record,
					IGNORED);
		jobs_await_setup(setup->needs.jobs, false);
		conversation_hold(setup->needs.conversation, HOLD_NONE);
		part_show_activity(setup->with, "");
		setup->needs.done(setup->needs.context);
	}
}

static void begin(void *context)
{
	static const struct remote_handlers handlers = { .done = on_ran };
	struct setup *setup = context;
	const struct part_context *with = setup->with;
	scoped_free char *command = shown_command(setup);
	scoped_free char *text =
		xasprintf("%s: %s", setup->missing.count ? "installing" : "setting up", command);
	scoped_free char *names = strv_join(&setup->missing, " ");
	scoped_free char *install = xasprintf(INSIDE_BIN "/sudo " SUDO_PROVIDE " %s", names);
	struct error err;

	print_line(setup, text);
	part_show_activity(with, text);
	if (script_start(&setup->script, with, setup->needs.jobs,
			 *names ? install : with->run->plan.tasking.setup,
			 streams_open_errors(setup->needs.streams), &handlers, setup, &err) < 0)
		fail(setup, err.text);
}

/* A fork's files are those of a checkpoint, which may lack what the set-up made. */
static bool is_needed(const struct plan *plan, int work_dir)
{
	bool is_task = !plan->key && (plan->mode == MODE_WORKTREE || plan->task);

	if (!plan->tasking.setup || !plan->workspace || plan->checks_for ||
	    !(is_task || plan->tasking.always_sets_up))
		return false;
	if (plan->fork.run && !plan->origin)
		return true;

	scoped_json json_object *done = task_file_load(work_dir, TASK_SETUP, IGNORED);
	return !done && !(plan->after && plan_keeps_changes(plan));
}

struct setup *setup_open(const struct part_context *with, int work_dir, struct setup_needs needs,
			 struct strv *notices)
{
	scoped_strv struct strv missing = { 0 };
	bool runs_command = is_needed(&with->run->plan, work_dir);

	installer_list_missing(needs.installer, &missing);
	if (!runs_command && missing.count == 0)
		return NULL;
	if (!plan_promises(&with->run->plan)->calls) {
		strv_push(notices, "task.setup runs only inside the walls, so it is left out");
		return NULL;
	}

	struct setup *setup = NEW(struct setup, with, needs, .runs_command = runs_command);
	strv_extend(&setup->missing, &missing);
	jobs_await_setup(needs.jobs, with->run->plan.key != NULL);
	timer_init(&setup->start, with->loop, begin, setup);
	conversation_hold(needs.conversation, HOLD_FOR_SETUP);
	return setup;
}

static void start(void *part)
{
	timer_start(&((struct setup *)part)->start, 0);
}

static void end(void *part)
{
	struct setup *setup = part;

	timer_stop(&setup->start);
	script_close(&setup->script);
}

static void close_part(void *setup)
{
	end(setup);
	strv_free(&((struct setup *)setup)->missing);
	free(setup);
}

const struct part_type setup_part = { .start = start, .end = end, .close = close_part };
