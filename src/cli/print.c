/* Text out: messages, tables, and what several commands say alike. */
#include "print.h"

#include "paddock/base/clock.h"
#include "paddock/base/text.h"
#include "paddock/base/units.h"
#include "paddock/client/stdio.h"
#include "paddock/kinds/kinds.h"
#include "paddock/logview/entry.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define COLUMNS_MAX 16
#define CONFLICTS_NAMED_MAX 50

PRINTF_LIKE(1, 0) static char *format_inert(const char *format, va_list args)
{
	scoped_free char *text = xvasprintf(format, args);

	return text_inert(text);
}

void say(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	scoped_free char *text = format_inert(format, args);
	va_end(args);
	fflush(stdout);
	fprintf(stderr, "paddock: %s\n", text);
}

void say_notice(void *context, const char *text)
{
	(void)context;
	say("%s", text);
}

void print_line(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	scoped_free char *text = format_inert(format, args);
	va_end(args);
	puts(text);
}

void print_json(json_object *object)
{
	scoped_json json_object *owned = object;
	scoped_buf struct buf line = { 0 };

	json_append(&line, owned);
	puts(buf_text(&line));
}

void table_add(struct table *table, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	strv_adopt(&table->cells, format_inert(format, args));
	va_end(args);
}

void table_add_list(struct table *table, const char *const *texts, size_t count)
{
	for (size_t i = 0; i < count; i++)
		strv_adopt(&table->cells, text_inert(texts[i]));
}

void table_add_words(struct table *table, const char *words)
{
	strv_split(&table->cells, words, " ");
}

static void print_row(const struct table *table, char *const *cells, const int *widths, int limit)
{
	scoped_buf struct buf line = { 0 };

	for (size_t i = 0; table->shape[i]; i++) {
		int padding = widths[i] - text_width(cells[i]);
		bool right = table->shape[i] == 'r';

		buf_printf(&line, "%*s%s%*s", (i ? 2 : 0) + (right ? padding : 0), "", cells[i],
			   right || !table->shape[i + 1] ? 0 : padding, "");
	}
	while (line.length > 0 && line.data[line.length - 1] == ' ')
		buf_truncate(&line, line.length - 1);
	if (limit > 3 && text_width(buf_text(&line)) > limit) {
		buf_truncate(&line, text_fit(line.data, limit - 3));
		buf_puts(&line, "...");
	}
	puts(buf_text(&line));
}

void table_print(struct table *table, bool clip)
{
	size_t columns = strlen(table->shape);
	int limit = clip ? stdio_window(STDOUT_FILENO).columns : 0;
	int widths[COLUMNS_MAX] = { 0 };

	for (size_t i = 0; i < table->cells.count; i++)
		widths[i % columns] = MAX(widths[i % columns], text_width(table->cells.items[i]));
	for (size_t i = 0; i + columns <= table->cells.count; i += columns)
		print_row(table, table->cells.items + i, widths, limit);
	strv_free(&table->cells);
}

void say_conflicts(const struct strv *paths, const struct strv *reasons)
{
	for (size_t i = 0; i < MIN(paths->count, (size_t)CONFLICTS_NAMED_MAX); i++)
		say("%s: %s", paths->items[i], reasons->items[i]);
	if (paths->count > CONFLICTS_NAMED_MAX)
		say("and %zu more, which --json lists", paths->count - CONFLICTS_NAMED_MAX);
}

bool is_confirmed(const char *question)
{
	char answer[8] = "";

	fflush(stdout);
	fprintf(stderr, "%s [y/N] ", question);
	return fgets(answer, sizeof(answer), stdin) && (*answer == 'y' || *answer == 'Y');
}

void say_asked(void *context, const struct request *request)
{
	scoped_free char *summary = request_summary(request);
	bool is_long = strlen(summary) > 200;

	(void)context;
	say("waiting for you: %.200s%s %s%s; \"paddock approve %s\" or \"paddock deny %s\"",
	    summary, is_long ? "..." : "", request_wording(request).consequence,
	    is_long || request->flags.count ? " (look at \"paddock requests\" first)" : "",
	    request->id, request->id);
}

int report_end(const struct run *run)
{
	const struct run_status *status = &run->status;
	char text[UNIT_TEXT_SIZE];

	if (status->end_reason == END_TIMEOUT)
		say("the run timed out after %s",
		    duration_format(run->plan.limits.timeout_ms, text));
	else if (status->end_reason == END_OOM)
		say("the run ran out of memory (oom); --memory sets its limit, which was %s",
		    size_format(limits_in_force(&run->plan.limits).memory, text));
	else if (status->end_reason == END_DISK)
		say("the run wrote more than --disk lets it, which was %s",
		    size_format(run->plan.limits.disk, text));
	else if (status->end_reason == END_IDLE)
		say("the run ended after %s with nothing to do",
		    duration_format(limits_for_jobs(&run->plan.limits).idle_ms, text));
	else if (status->end_reason == END_SETUP)
		say("its command never started, as %s failed",
		    run->plan.packages.count > 0 ? "the set-up" : "task.setup");
	else if (status->end_reason == END_LOST)
		say("the run was lost: its keeper died, and took the run with it");
	else if (status->end_reason == END_STOPPED || status->end_reason == END_KILLED)
		say("the run was %s", end_reason_names[status->end_reason]);
	else if (status->exit_code != 0 && status->blocked > 0 && !run->plan.remove &&
		 isatty(STDERR_FILENO))
		say("%" PRId64 " of its calls %s blocked; \"paddock audit %s --blocked\" says why",
		    status->blocked, status->blocked == 1 ? "was" : "were", run_short_id(run->id));
	if (status->hook == HOOK_SILENT &&
	    (!run->plan.agent || status->exit_code == 0 || status->duration_ms > 10 * SECOND_MS))
		say("%s", run->plan.agent ? HOOK_SILENT_TEXT : NO_PROFILE_TEXT);
	if (status->changed > 0 && isatty(STDERR_FILENO))
		say("its changes are kept apart: \"paddock diff %s\" shows them, and apply or "
		    "discard settles them",
		    run_short_id(run->id));

	scoped_free char *risky = strv_join(&run->risky_changes, ", ");
	scoped_free char *disarmed = strv_join(&run->disarmed, ", ");
	scoped_free char *destroyed = strv_join(&run->destroyed, ", ");

	if (*risky)
		say("look before you go on: your own tools may execute these, and they changed "
		    "during the run: %s",
		    risky);
	if (*disarmed)
		say("what the run left for git to execute is switched off (%s); \"paddock arm %s\" "
		    "lists it",
		    disarmed, run_short_id(run->id));
	if (*destroyed)
		say("the run destroyed uncommitted work (%s); \"paddock rewind %s\" brings it back",
		    destroyed, run_short_id(run->id));
	return status->exit_code;
}

void print_event(json_object *event)
{
	scoped_log_entry struct log_entry entry = log_entry_of(event);
	char time[TIME_TEXT_SIZE] = "-";

	if (entry.at_ms)
		time_format_local(entry.at_ms, "%F %T", time);
	print_line("%-19s  %s%s%-10s  %-7s  %s%s%s", time, entry.run, *entry.run ? "  " : "",
		   entry.verb, entry.kind, entry.subject,
		   *entry.subject && *entry.outcome ? ": " : "", entry.outcome);
}

void print_undoable(const char *sentence, const char *command, const struct run *run)
{
	scoped_free char *on = run->plan.machine ? xasprintf("--on %s ", run->plan.machine) :
						   xstrdup("");

	print_line("%s \"paddock %s%s --undo %s\" takes that back.", sentence, on, command,
		   run_short_id(run->id));
}
