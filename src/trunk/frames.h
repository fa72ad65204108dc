/*
 * The bytes of a link. Each side sends one line, "paddock-link OLDEST NEWEST VERSION", with the
 * range of protocols that it speaks. One deflate stream follows, of frames: a byte for the kind,
 * four for the channel and four for the length, both big-endian, and so many bytes.
 */
#pragma once

#define ZLIB_CONST
#include <zlib.h>

#include "paddock/base/buf.h"
#include "paddock/base/error.h"
#include "paddock/wire/message.h"

#define LINK_OLDEST 1
#define LINK_NEWEST 1
#define FRAME_MAX_BYTES WIRE_MAX_BYTES

enum frame_kind {
	FRAME_PING,
	FRAME_OPEN,   /* JSON: what the channel is to lead to */
	FRAME_ATTACH, /* an enum attachment and a new channel: a descriptor of the next packet's */
	FRAME_FILE,   /* more of the file that was attached last */
	FRAME_DATA,   /* a packet, or some bytes of a stream */
	FRAME_CREDIT, /* four bytes: so many have been delivered */
	FRAME_END,    /* nothing more will come */
	FRAME_CLOSE,  /* nothing more will be taken */
	FRAME_KIND_COUNT
};

struct frame {
	enum frame_kind kind;
	uint32_t channel;
	const char *bytes;
	size_t length;
};

struct frames {
	z_stream packer, unpacker;
	struct buf out; /* ready to be written */
	struct buf in;	/* the greeting, and then a frame, as far as it has come */
	size_t skipped; /* before the greeting */
	char *version;	/* of the other side, once it has greeted */
	bool has_unflushed;
};

typedef int frame_fn(void *context, const struct frame *frame, struct error *err);

/* Our greeting is then in `out`. */
void frames_open(struct frames *frames);
void frames_close(struct frames *frames);

void frames_add(struct frames *frames, struct frame frame);

/* Brings all that has been added into `out`. */
void frames_flush(struct frames *frames);

/* Takes what has been read, and tells of each whole frame. The error's code is EPROTO if the
 * versions do not fit. */
int frames_take(struct frames *frames, const char *bytes, size_t length, frame_fn *each,
		void *context, struct error *err);

void frame_put_number(char *bytes, uint32_t number);
uint32_t frame_get_number(const char *bytes);
