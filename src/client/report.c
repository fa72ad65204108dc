#include "paddock/client/report.h"

#include "paddock/base/clock.h"
#include "paddock/base/fd.h"
#include "paddock/base/text.h"
#include "paddock/client/projector.h"
#include "paddock/logview/runfacts.h"
#include "paddock/logview/summary.h"
#include "paddock/logview/timeline.h"

#include <inttypes.h>

#define LISTED_MAX 20
#define TIMELINE_ROWS_MAX 500

static const struct window window_of_pipes = { 120, 41 };

static size_t longest_backticks(const char *text)
{
	size_t longest = 0;

	for (; (text = strchr(text, '`')); text += strspn(text, "`"))
		longest = MAX(longest, strspn(text, "`"));
	return longest;
}

static void write_backticks(FILE *out, size_t count)
{
	while (count-- > 0)
		fputc('`', out);
}

/* As a code span, in which not even a bare address becomes a link. */
static void write_code(FILE *out, const char *text, bool is_in_table)
{
	scoped_free char *inert = text_inert(text);
	size_t fence = longest_backticks(inert) + 1;
	const char *padding = fence > 1 || text[0] == ' ' ? " " : "";

	if (!*inert)
		return;
	write_backticks(out, fence);
	fputs(padding, out);
	for (const char *at = inert; *at; at++) {
		/* Some readers take a backslash before the escape as undoing it. */
		if (*at == '|' && is_in_table)
			fputs(at > inert && at[-1] == '\\' ? " \\" : "\\", out);
		fputc(*at, out);
	}
	fputs(padding, out);
	write_backticks(out, fence);
}

static void write_cell(FILE *out, const char *text)
{
	fputc(' ', out);
	write_code(out, text, true);
	fputs(" |", out);
}

static void write_fact(void *out, const char *label, enum fact_weight weight, const char *text)
{
	(void)weight;
	fprintf(out, "| %s |", label);
	write_cell(out, text);
	fputc('\n', out);
}

static void write_counts(FILE *out, const char *title, const struct counts *counts)
{
	scoped_free struct count *ranked = counts_ranked(counts);

	if (counts->count > 0)
		fprintf(out, "\n| %s | all | denied |\n| --- | ---: | ---: |\n", title);
	for (size_t i = 0; i < MIN(counts->count, (size_t)LISTED_MAX); i++) {
		fputc('|', out);
		write_cell(out, ranked[i].name);
		fprintf(out, " %" PRId64 " | %" PRId64 " |\n", ranked[i].all, ranked[i].denied);
	}
	if (counts->count > LISTED_MAX)
		fprintf(out, "| and %zu more | | |\n", counts->count - LISTED_MAX);
}

static void write_summary(FILE *out, const struct run *run, const struct log_source *source)
{
	SCOPED(summary_close) struct summary summary;
	const struct query everything = { 0 };

	summary_open(&summary, source, 1, &everything);
	summary_work(&summary, INT64_MAX);
	fputs("\n## Summary\n\n| | |\n| --- | --- |\n", out);
	write_fact(out, "id", FACT_PLAIN, run->id);
	run_list_outcome(run, clock_wall_ms(), write_fact, out);
	run_list_usage(run, write_fact, out);
	summary_list_facts(&summary, LISTED_MAX, write_fact, out);
	fputs("\n## Walls and policy\n\n| | |\n| --- | --- |\n", out);
	run_list_walls(run, write_fact, out);
	run_list_policy(run, write_fact, out);
	fputs("\n## Counts\n", out);
	write_counts(out, "tool", &summary.lists[BY_TOOL]);
	write_counts(out, "reason", &summary.lists[BY_REASON]);
	write_counts(out, "host", &summary.lists[BY_HOST]);
}

static void write_row(FILE *out, const struct timeline_row *row, const struct member *member)
{
	scoped_free char *what = xasprintf("%s%s%s", row->verb, *row->kind ? " " : "", row->kind);
	char time[TIME_TEXT_SIZE];

	fprintf(out, "| %s |", time_format_local(row->at_ms, "%T", time));
	write_cell(out, what);
	fputc(' ', out);
	write_code(out, row->subject, true);
	if (member && member->descendants && str_eq(row->verb, "allow"))
		fprintf(out, " and %d below it", member->descendants);
	fputs(" |", out);
	write_cell(out, row->outcome);
	fputc('\n', out);
}

/* A long one keeps its start and its end. */
static void write_timeline(FILE *out, const struct log_source *source)
{
	SCOPED(timeline_close) struct timeline timeline;
	const struct timeline_row *row;

	timeline_open(&timeline, source, 1);
	timeline_work(&timeline, INT64_MAX);
	fputs("\n## Timeline\n\n| time | event | what | outcome |\n| --- | --- | --- | --- |\n",
	      out);
	for (int64_t i = 0; (row = timeline_row(&timeline, i)); i++) {
		write_row(out, row, timeline_member(&timeline, row));
		if (i + 1 != TIMELINE_ROWS_MAX / 2 || timeline.count <= TIMELINE_ROWS_MAX)
			continue;
		i += timeline.count - TIMELINE_ROWS_MAX;
		fprintf(out, "| | | %" PRId64 " more, which `paddock audit` lists | |\n",
			timeline.count - TIMELINE_ROWS_MAX);
	}
}

static void write_last_screen(FILE *out, const struct dossier *dossier)
{
	scoped_playback struct playback playback = PLAYBACK_INIT;
	scoped_picture struct picture picture = { 0 };
	scoped_buf struct buf text = { 0 };

	playback_open(&playback, fd_dup(dossier->dir), 0);

	struct shot shot = { .position = playback_end(&playback) };
	if (!dossier->run.plan.pty)
		shot.window = window_of_pipes;
	projector_take(dossier->dir, shot, &picture);
	for (int i = 0; i < picture_used(&picture); i++) {
		if (picture_line(&picture, i).length + picture_line(&picture, i - 1).length == 0)
			continue;
		picture_line_text(picture_line(&picture, i), &text);
		buf_putc(&text, '\n');
	}
	if (text.length == 0)
		return;

	size_t fence = MAX(longest_backticks(text.data) + 1, 3U);
	fputs("\n## Last screen\n\n", out);
	write_backticks(out, fence);
	fprintf(out, "text\n%s", text.data);
	write_backticks(out, fence);
	fputc('\n', out);
}

void report_write(const struct dossier *dossier, FILE *out)
{
	const struct log_source source = { dossier->name, dossier->log, .is_journal = true,
					   .may_grow = run_is_live(&dossier->run) };

	fputs("# Run ", out);
	write_code(out, dossier->run.plan.name, false);
	fputc('\n', out);
	write_summary(out, &dossier->run, &source);
	write_timeline(out, &source);
	write_last_screen(out, dossier);
}
