#include "frames.h"

#include <endian.h>
#include <errno.h>

#include "paddock/base/strv.h"
#include "paddock/base/units.h"

#define GREETING "paddock-link "
#define HEAD_BYTES 9
#define STEP_BYTES ((size_t)64 * KIB)
#define NOISE_MAX_BYTES ((size_t)64 * KIB) /* that a shell's start files may print */

void frame_put_number(char *bytes, uint32_t number)
{
	number = htobe32(number);
	memcpy(bytes, &number, sizeof(number));
}

uint32_t frame_get_number(const char *bytes)
{
	uint32_t number;

	memcpy(&number, bytes, sizeof(number));
	return be32toh(number);
}

void frames_open(struct frames *frames)
{
	*frames = (struct frames){ 0 };
	if (deflateInit(&frames->packer, 3) != Z_OK || inflateInit(&frames->unpacker) != Z_OK)
		abort();
	buf_printf(&frames->out, "\n" GREETING "%d %d " PACKAGE_VERSION "\n", LINK_OLDEST,
		   LINK_NEWEST);
}

void frames_close(struct frames *frames)
{
	deflateEnd(&frames->packer);
	inflateEnd(&frames->unpacker);
	buf_free(&frames->out);
	buf_free(&frames->in);
	free(TAKE(frames->version));
}

static void pack(struct frames *frames, const char *bytes, size_t length, int flush)
{
	z_stream *packer = &frames->packer;

	packer->next_in = (const Bytef *)bytes;
	packer->avail_in = (uInt)length;
	do {
		packer->next_out = (Bytef *)buf_reserve(&frames->out, STEP_BYTES);
		packer->avail_out = STEP_BYTES;
		deflate(packer, flush);
		buf_commit(&frames->out, STEP_BYTES - packer->avail_out);
	} while (packer->avail_out == 0);
	frames->has_unflushed = flush == Z_NO_FLUSH;
}

void frames_add(struct frames *frames, struct frame frame)
{
	char head[HEAD_BYTES] = { (char)frame.kind };

	frame_put_number(head + 1, frame.channel);
	frame_put_number(head + 5, (uint32_t)frame.length);
	pack(frames, head, sizeof(head), Z_NO_FLUSH);
	pack(frames, frame.bytes, frame.length, Z_NO_FLUSH);
}

void frames_flush(struct frames *frames)
{
	if (frames->has_unflushed)
		pack(frames, NULL, 0, Z_SYNC_FLUSH);
}

static int read_greeting(struct frames *frames, const char *line, struct error *err)
{
	scoped_strv struct strv words = { 0 };

	strv_split(&words, line, " \r\n");

	long oldest = words.count < 4 ? 0 : strtol(words.items[1], NULL, 10);
	long newest = words.count < 4 ? 0 : strtol(words.items[2], NULL, 10);

	if (str_ends_in(line, "\r\n"))
		error_set(err, "its command gives Paddock a terminal, which changes bytes; drop -t "
			       "or --pty");
	else if (oldest < 1 || newest < oldest)
		error_set(err, "its greeting is damaged");
	else if (oldest > LINK_NEWEST || newest < LINK_OLDEST)
		error_set(err,
			  "it has Paddock %.40s, which does not work with " PACKAGE_VERSION
			  "; upgrade Paddock %s",
			  words.items[3], oldest > LINK_NEWEST ? "here" : "there");
	else
		frames->version = xstrndup(words.items[3], 40);
	err->code = frames->version ? 0 : EPROTO;
	return frames->version ? 0 : -1;
}

/* Returns how many of the bytes it has used. */
static ssize_t take_greeting(struct frames *frames, const char *bytes, size_t length,
			     struct error *err)
{
	size_t used = 0;

	while (used < length && !frames->version) {
		buf_putc(&frames->in, bytes[used]);
		if (++frames->skipped > NOISE_MAX_BYTES)
			return error_set(err,
					 "its command prints much, and no greeting of Paddock's");
		if (bytes[used++] != '\n')
			continue;
		if (str_after(frames->in.data, GREETING) &&
		    read_greeting(frames, frames->in.data, err) < 0)
			return -1;
		buf_truncate(&frames->in, 0);
	}
	return (ssize_t)used;
}

static int tell_frames(struct frames *frames, frame_fn *each, void *context, struct error *err)
{
	size_t at = 0;

	while (frames->in.length - at >= HEAD_BYTES) {
		const char *head = frames->in.data + at;
		struct frame frame = { (unsigned char)*head, frame_get_number(head + 1),
				       head + HEAD_BYTES, frame_get_number(head + 5) };

		if (frame.kind >= FRAME_KIND_COUNT || frame.length > FRAME_MAX_BYTES)
			return error_set(err, "it has sent a damaged frame");
		if (frames->in.length - at - HEAD_BYTES < frame.length)
			break;
		if (each(context, &frame, err) < 0)
			return -1;
		at += HEAD_BYTES + frame.length;
	}
	buf_consume(&frames->in, at);
	return 0;
}

int frames_take(struct frames *frames, const char *bytes, size_t length, frame_fn *each,
		void *context, struct error *err)
{
	z_stream *unpacker = &frames->unpacker;
	ssize_t used = take_greeting(frames, bytes, length, err);

	if (used < 0)
		return -1;
	unpacker->next_in = (const Bytef *)bytes + used;
	unpacker->avail_in = (uInt)(length - (size_t)used);
	for (bool has_more = unpacker->avail_in > 0; has_more;) {
		unpacker->next_out = (Bytef *)buf_reserve(&frames->in, STEP_BYTES);
		unpacker->avail_out = STEP_BYTES;

		int result = inflate(unpacker, Z_NO_FLUSH);
		if (result != Z_OK && result != Z_BUF_ERROR)
			return error_set(
				err,
				"what it has sent is damaged; does anything else there print?");
		buf_commit(&frames->in, STEP_BYTES - unpacker->avail_out);
		has_more = unpacker->avail_out == 0;
		if (tell_frames(frames, each, context, err) < 0)
			return -1;
	}
	return 0;
}
