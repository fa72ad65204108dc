#include "paddock/client/capture.h"

#include "paddock/base/text.h"

#include <inttypes.h>

#define HALF_BYTES ((size_t)512 * 1024)

void capture_add(struct capture *capture, const char *bytes, size_t length)
{
	size_t for_head = MIN(length, HALF_BYTES - capture->head.length);

	capture->total += (int64_t)length;
	buf_append(&capture->head, bytes, for_head);
	buf_append(&capture->tail, bytes + for_head, length - for_head);
	if (capture->tail.length > 2 * HALF_BYTES)
		buf_consume(&capture->tail, capture->tail.length - HALF_BYTES);
}

bool capture_text(const struct capture *capture, struct buf *out)
{
	bool has_gap = capture->total > (int64_t)(2 * HALF_BYTES);
	size_t head = capture->head.length;
	size_t tail = MIN(capture->tail.length, HALF_BYTES);
	const char *end = buf_text(&capture->tail) + capture->tail.length;

	if (has_gap) {
		head = utf8_whole_length(capture->head.data, head);
		for (int i = 0; i < 3 && (*(end - tail) & 0xc0) == 0x80; i++)
			tail--;
	}
	buf_append(out, capture->head.data, head);
	if (has_gap)
		buf_printf(out, "\n[%" PRId64 " bytes left out]\n",
			   capture->total - (int64_t)(head + tail));
	buf_append(out, end - tail, tail);
	return has_gap;
}

void capture_free(struct capture *capture)
{
	buf_free(&capture->head);
	buf_free(&capture->tail);
}
