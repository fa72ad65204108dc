#include "paddock/store/marks.h"

#include "paddock/base/fs.h"

#include <endian.h>
#include <unistd.h>

#define MARK_BYTES ((off_t)sizeof(struct stored_mark))

/* The file is made with the first mark. */
static int file_of(struct marks *marks)
{
	if (marks->fd < 0)
		marks->fd = openat(marks->dir, MARKS_NAME, O_RDONLY | O_CLOEXEC);
	return marks->fd;
}

bool marks_get(struct marks *marks, int64_t index, struct mark *mark)
{
	if (index < marks->first || index >= marks->first + marks->count) {
		ssize_t got = pread(file_of(marks), marks->at_hand, sizeof(marks->at_hand),
				    index * MARK_BYTES);

		marks->first = index;
		marks->count = MAX(got, 0) / MARK_BYTES;
	}
	if (marks->count == 0)
		return false;

	const struct stored_mark *stored = &marks->at_hand[index - marks->first];
	*mark = (struct mark){ (int64_t)(le64toh(stored->position) & INT64_MAX / 2),
			       (int64_t)(le64toh(stored->at_ms) & INT64_MAX / 2),
			       { MIN(le16toh(stored->columns), WINDOW_MAX),
				 MIN(le16toh(stored->rows), WINDOW_MAX) } };
	return true;
}

static int64_t search(struct marks *marks, int64_t value, bool by_time)
{
	int64_t low = 0, high = MAX(lseek(file_of(marks), 0, SEEK_END), 0) / MARK_BYTES;
	struct mark mark;

	while (low < high) {
		int64_t middle = low + (high - low) / 2;

		if (marks_get(marks, middle, &mark) &&
		    (by_time ? mark.at_ms : mark.position) <= value)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

int64_t marks_after_position(struct marks *marks, int64_t position)
{
	return search(marks, position, false);
}

int64_t marks_after_time(struct marks *marks, int64_t at_ms)
{
	return search(marks, at_ms, true);
}

int64_t marks_position_at(struct marks *marks, int64_t at_ms, int64_t end)
{
	struct mark mark;

	return marks_get(marks, marks_after_time(marks, at_ms), &mark) ? mark.position : end;
}

void marks_close(struct marks *marks)
{
	fd_close(&marks->fd);
}
