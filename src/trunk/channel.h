/* One descriptor's traffic over a link. */
#pragma once

#include "frames.h"
#include "paddock/base/loop.h"

enum attachment { ATTACHED_FILE, ATTACHED_READ_END, ATTACHED_WRITE_END };

/* All of a link's. Its owner sets the first five. */
struct channels {
	struct loop *loop;
	struct frames *frames;
	struct timer *flush; /* is started when a frame is added */
	bool is_far;
	uint32_t last_id;
	bool is_held; /* while the stream is behind */
	struct channel *open;
	size_t count, queued_bytes;
};

/* Takes over `fd`. */
void channel_open(struct channels *channels, uint32_t id, int fd, bool takes_files);

void channels_send(struct channels *channels, struct frame frame);

/* For any frame that is about an open channel, or about one that has been closed. */
int channels_take(struct channels *channels, const struct frame *frame, struct error *err);

void channels_hold(struct channels *channels, bool is_held);
void channels_close(struct channels *channels, const struct error *why);
