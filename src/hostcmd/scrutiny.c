#include "scrutiny.h"

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/text.h"
#include "stage.h"

#include <sys/stat.h>

#define FLAGS_MAX 8
#define FLAG_MAX_BYTES 400

void scrutiny_flag(struct scrutiny *scrutiny, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	scoped_free char *flag = xvasprintf(format, args);
	va_end(args);

	scoped_free char *shown = xasprintf("%.*s%s", FLAG_MAX_BYTES, flag,
					    strlen(flag) > FLAG_MAX_BYTES ? "..." : "");
	bool has_room = scrutiny->flags.count < FLAGS_MAX || strv_contains(&scrutiny->flags, shown);

	buf_printf(&scrutiny->fingerprint, "%s\n", flag);
	strv_push_unique(&scrutiny->flags, has_room ? shown : "and more of the kind");
}

static bool can_write(const struct run *run, const char *path)
{
	scoped_free char *spelled = text_inert(path);

	return path_within_any(spelled, &run->writable) && !path_within_any(path, &run->pinned);
}

static bool can_any_write(const struct scrutiny *scrutiny, const char *seen)
{
	scoped_free char *real = scrutiny->stage ? stage_real_path(scrutiny->stage, seen) : NULL;
	const char *path = real ? real : seen;

	if (scrutiny->stage && !real &&
	    (path_within(seen, scrutiny->stage->folder) ||
	     path_within(seen, scrutiny->task->run->plan.workspace)))
		return stage_is_runs(scrutiny->stage, seen);
	for (size_t i = 0; i < scrutiny->others->count; i++)
		if (can_write(&scrutiny->others->items[i], path))
			return true;
	return can_write(scrutiny->task->run, path);
}

bool scrutiny_is_writable(const struct scrutiny *scrutiny, const char *path)
{
	scoped_strv struct strv steps = { 0 };

	fs_trace_links(path, &steps);
	strv_adopt(&steps, fs_resolve(path));
	strv_each(step, &steps)
		if (can_any_write(scrutiny, step))
			return true;
	return false;
}

void scrutiny_fingerprint(struct scrutiny *scrutiny, const char *path)
{
	char digest[DIGEST_TEXT_SIZE] = "none";
	struct stat info;

	if (stat(path, &info) == 0 && S_ISREG(info.st_mode)) {
		scoped_fd int file = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

		scrutiny->hashed_bytes += info.st_size;
		if (file >= 0 && scrutiny->hashed_bytes <= SCRUTINY_HASHED_MAX_BYTES)
			digest_file(file, (size_t)info.st_size + 1, digest);
	}
	buf_printf(&scrutiny->fingerprint, "%s %s\n", digest, path);
}

void scrutiny_free(struct scrutiny *scrutiny)
{
	json_release(&scrutiny->input);
	free(TAKE(scrutiny->cwd));
	free(TAKE(scrutiny->program));
	free(TAKE(scrutiny->result));
	free(TAKE(scrutiny->refusal));
	free(TAKE(scrutiny->new_text));
	free(TAKE(scrutiny->old_text));
	strv_free(&scrutiny->argv);
	strv_free(&scrutiny->flags);
	buf_free(&scrutiny->fingerprint);
}
