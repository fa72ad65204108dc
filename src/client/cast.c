#include "paddock/client/cast.h"

#include "paddock/base/fd.h"
#include "paddock/base/text.h"
#include "paddock/store/marks.h"

#include <inttypes.h>

#define GAP_NOTE "\030\r\n[some output was not kept]\r\n"

struct cast {
	FILE *out;
	bool has_pty;
	struct playback playback;
	struct buf unsent; /* the start of a character */
};

static void write_event(const struct cast *cast, int64_t at_ms, char code, const char *bytes,
			size_t length)
{
	scoped_json json_object *text = json_object_new_string_len(bytes, (int)length);
	scoped_buf struct buf quoted = { 0 };

	json_append(&quoted, text);
	if (length > 0)
		fprintf(cast->out, "[%" PRId64 ".%03d, \"%c\", %s]\n", at_ms / 1000,
			(int)(at_ms % 1000), code, quoted.data);
}

/* With no pty to do so, nothing has put a carriage return before each line feed. */
static void take(struct cast *cast, const char *bytes, size_t length)
{
	for (const char *end = bytes + length; bytes < end;) {
		const char *feed = cast->has_pty ? NULL :
						   memchr(bytes, '\n', (size_t)(end - bytes));

		buf_append(&cast->unsent, bytes, (size_t)((feed ? feed : end) - bytes));
		buf_puts(&cast->unsent, feed ? "\r\n" : "");
		bytes = feed ? feed + 1 : end;
	}
}

static void write_output(struct cast *cast, int64_t at_ms, int64_t end)
{
	char chunk[65536];
	int64_t skipped;
	ssize_t got = 1;

	while (got > 0 && cast->playback.position < end && !ferror(cast->out)) {
		got = playback_read(&cast->playback, chunk,
				    (size_t)MIN(end - cast->playback.position,
						(int64_t)sizeof(chunk)),
				    &skipped);
		if (skipped > 0) {
			buf_puts(&cast->unsent, GAP_NOTE);
			playback_seek(&cast->playback, cast->playback.position - got);
		} else {
			take(cast, chunk, (size_t)got);
		}

		size_t whole = utf8_whole_length(buf_text(&cast->unsent), cast->unsent.length);
		write_event(cast, at_ms, 'o', buf_text(&cast->unsent), whole);
		buf_consume(&cast->unsent, whole);
	}
}

static void write_header(const struct run *run, struct window window, FILE *out)
{
	scoped_json json_object *header = json_object_new_object();
	scoped_free char *command = text_command(&run->plan.command);
	scoped_free char *inert_command = text_inert(command);
	scoped_free char *title = text_inert(run->plan.name);
	scoped_buf struct buf line = { 0 };

	json_set_int(header, "version", 2);
	json_set_int(header, "width", window.columns);
	json_set_int(header, "height", window.rows);
	json_set_int(header, "timestamp", run->started_ms / 1000);
	json_set_string(header, "command", inert_command);
	json_set_string(header, "title", title);
	json_append(&line, header);
	fprintf(out, "%s\n", line.data);
}

void cast_write(const struct dossier *dossier, FILE *out)
{
	scoped_marks struct marks marks = MARKS_INIT(dossier->dir);
	struct cast cast = { out, .has_pty = dossier->run.plan.pty };
	struct mark mark = { 0 }, next;

	playback_open(&cast.playback, fd_dup(dossier->dir), 0);
	marks_get(&marks, 0, &mark);

	int64_t end = playback_end(&cast.playback);
	write_header(&dossier->run, mark.window.columns ? mark.window : (struct window){ 80, 24 },
		     out);
	for (int64_t index = 1; marks_get(&marks, index, &next); index++, mark = next) {
		scoped_free char *size = xasprintf("%ux%u", next.window.columns, next.window.rows);

		write_output(&cast, mark.at_ms, next.position);
		if (next.window.columns != mark.window.columns ||
		    next.window.rows != mark.window.rows)
			write_event(&cast, next.at_ms, 'r', size, strlen(size));
	}
	write_output(&cast, mark.at_ms, end);
	write_event(&cast, mark.at_ms, 'o', buf_text(&cast.unsent), cast.unsent.length);
	buf_free(&cast.unsent);
	playback_close(&cast.playback);
}
