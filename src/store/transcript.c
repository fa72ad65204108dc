#include "paddock/store/transcript.h"

#include <errno.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "paddock/base/fd.h"
#include "paddock/base/fs.h"
#include "paddock/base/units.h"
#include "paddock/store/folder.h"

#define COPY_MAX_BYTES (64 * MIB)
#define STRETCH_BYTES MIB
#define STRETCH_LINES 500
#define ENDINGS_KEPT 64

/* Enough of a line to know it again. */
struct line_ending {
	int64_t next; /* where the one after it starts */
	size_t length;
	char bytes[112];
};

static int open_source(const struct transcript_copy *copy, const char *path, struct statx *info)
{
	scoped_fd int file = fs_open_beneath(copy->root, path + 1,
					     O_RDONLY | O_NONBLOCK | O_NOCTTY);

	if (file < 0 ||
	    statx(file, "", AT_EMPTY_PATH, STATX_TYPE | STATX_SIZE | STATX_BTIME | STATX_INO,
		  info) < 0 ||
	    !S_ISREG(info->stx_mode))
		return -1;
	return fd_take(&file);
}

static bool transcript_knows(const struct transcript_copy *copy, const char *path)
{
	for (size_t i = 0; i < copy->count; i++)
		if (str_eq(copy->sources[i].path, path))
			return true;
	return false;
}

void transcript_add(struct transcript_copy *copy, const char *path, bool is_aside)
{
	struct statx info;

	if (copy->count == TRANSCRIPTS_MAX || transcript_knows(copy, path) || path[0] != '/' ||
	    strlen(path) >= PATH_MAX || !str_ends_in(path, ".jsonl"))
		return;

	scoped_fd int file = open_source(copy, path, &info);
	bool is_old = file >= 0 && (info.stx_mask & STATX_BTIME) &&
		      info.stx_btime.tv_sec * SECOND_MS + info.stx_btime.tv_nsec / 1000000 <
			      copy->run->started_ms;

	/* A fork's conversation is copied for it as it starts. */
	is_old |= file >= 0 && !is_aside && copy->run->plan.fork.transcript;
	copy->sources = xgrow(copy->sources, copy->count, sizeof(*copy->sources));
	copy->sources[copy->count++] = (struct transcript_source){
		xstrdup(path), is_old ? (int64_t)info.stx_size : 0, is_aside, .is_resumed = is_old
	};
}

/* What cannot be written whole is taken back, to be tried again at the next look. */
static bool append(struct transcript_copy *copy, const char *lines, size_t length)
{
	scoped_buf struct buf masked = { 0 };
	struct redaction stream = { 0 };

	if (!copy->is_open)
		copy->to = openat(copy->dir, FOLDER_TRANSCRIPT,
				  O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
	copy->is_open = copy->to >= 0;
	if (copy->written == 0)
		buf_puts(&masked, TRANSCRIPT_OWN_START ",\"v\":1}\n");
	redaction_feed(&stream, &copy->run->redactor, lines, length, &masked);
	redaction_finish(&stream, &copy->run->redactor, &masked);

	bool is_written = copy->is_open && fd_write_all(copy->to, masked.data, masked.length) == 0;
	copy->failure = is_written ? 0 : errno;
	if (!copy->failure)
		copy->written += (int64_t)masked.length;
	else if (copy->is_open && ftruncate(copy->to, copy->written) < 0)
		copy->size = COPY_MAX_BYTES; /* nothing may follow half a line */
	return !copy->failure;
}

/* Of the lines that one stretch takes; or NULL. */
static const char *find_last_end(const char *bytes, size_t length)
{
	const char *last = NULL, *end = memchr(bytes, '\n', length);

	for (int count = 0; end && count < STRETCH_LINES; count++) {
		last = end;
		end = memchr(last + 1, '\n', length - (size_t)(last + 1 - bytes));
	}
	return last;
}

/* `end` is where the line's newline lies in the file. */
static void remember(struct transcript_source *source, const char *line, size_t length, int64_t end)
{
	if (!source->endings)
		source->endings = xcalloc(ENDINGS_KEPT, sizeof(*source->endings));

	struct line_ending *ending = &source->endings[source->lines++ % ENDINGS_KEPT];
	ending->length = MIN(length + 1, sizeof(ending->bytes));
	ending->next = end + 1;
	memcpy(ending->bytes, line + length + 1 - ending->length, ending->length);
}

/* Where the line after it starts in `tail`, which lies at `start` in the file; or -1. */
static int64_t find_next(const struct line_ending *ending, const char *tail, size_t length,
			 int64_t start)
{
	bool is_whole = ending->length < sizeof(ending->bytes);
	int64_t nearest = -1;

	for (const char *at = tail;
	     (at = memmem(at, length - (size_t)(at - tail), ending->bytes, ending->length)); at++) {
		int64_t next = start + (at - tail) + (int64_t)ending->length;

		if ((!is_whole || at == tail || at[-1] == '\n') &&
		    (nearest < 0 || llabs(next - ending->next) < llabs(nearest - ending->next)))
			nearest = next;
	}
	return nearest;
}

/*
 * To take back a prompt, an agent may put a file without it in the transcript's place. What is new
 * in that follows the last line that the two share, which may have moved.
 */
static void follow_replacement(struct transcript_source *source, int file, const struct statx *info)
{
	bool is_replaced = source->inode && source->inode != info->stx_ino;

	source->inode = info->stx_ino;
	if (!is_replaced)
		return;
	source->offset = MIN(source->offset, (int64_t)info->stx_size);

	int64_t start = MAX(source->offset - STRETCH_BYTES / 2, 0);
	scoped_free char *tail = xreallocarray(NULL, STRETCH_BYTES, 1);
	ssize_t got = pread(file, tail, STRETCH_BYTES, start);

	for (size_t back = 1; got > 0 && back <= MIN(source->lines, (size_t)ENDINGS_KEPT); back++) {
		int64_t next = find_next(&source->endings[(source->lines - back) % ENDINGS_KEPT],
					 tail, (size_t)got, start);

		if (next >= 0) {
			source->offset = next;
			return;
		}
	}
}

/* Whole lines only, so that no secret is cut in two. One longer than a stretch is left out. */
static bool copy_some(struct transcript_copy *copy, struct transcript_source *source)
{
	struct statx info;
	scoped_fd int file = open_source(copy, source->path, &info);
	bool is_kept = !source->is_aside && !copy->run->plan.remove && copy->size < COPY_MAX_BYTES;
	char before = '\n';

	if (file < 0)
		return false;
	follow_replacement(source, file, &info);
	if ((int64_t)info.stx_size <= source->offset)
		return false;
	/* No agent gets so far ahead. */
	if (!is_kept && (int64_t)info.stx_size - source->offset > COPY_MAX_BYTES) {
		source->offset = (int64_t)info.stx_size;
		return false;
	}

	size_t wanted = (size_t)MIN((int64_t)info.stx_size - source->offset, STRETCH_BYTES);
	scoped_free char *bytes = xreallocarray(NULL, wanted, 1);
	ssize_t got = pread(file, bytes, wanted, source->offset);
	const char *last = got > 0 ? find_last_end(bytes, (size_t)got) : NULL;
	int64_t skipped = got == STRETCH_BYTES ? got : 0;
	int64_t taken = last ? last + 1 - bytes : skipped;

	if (source->offset > 0 && pread(file, &before, 1, source->offset - 1) != 1)
		return false;
	if (last) {
		const char *first = before == '\n' ? bytes : (char *)rawmemchr(bytes, '\n') + 1;

		if (is_kept && !append(copy, first, (size_t)(last + 1 - first)))
			return false;
		for (const char *end; first < last; first = end + 1) {
			end = rawmemchr(first, '\n');
			remember(source, first, (size_t)(end - first),
				 source->offset + (end - bytes));
			if (copy->take)
				copy->take(copy->context, source, first, (size_t)(end - first));
		}
	}
	source->offset += taken;
	copy->size += is_kept ? taken : 0;
	return taken > 0;
}

bool transcript_catch_up(struct transcript_copy *copy)
{
	for (size_t i = 0; i < copy->count; i++)
		if (copy_some(copy, &copy->sources[i]))
			return true;
	return false;
}

void transcript_close(struct transcript_copy *copy)
{
	if (copy->is_open)
		fd_close(&copy->to);
	for (size_t i = 0; i < copy->count; i++) {
		free(copy->sources[i].path);
		free(copy->sources[i].endings);
	}
	free(copy->sources);
	*copy = (struct transcript_copy){ 0 };
}
