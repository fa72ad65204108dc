#include "paddock/trunk/trunk.h"

#include <errno.h>
#include <unistd.h>

#include "channel.h"
#include "paddock/base/fd.h"
#include "paddock/base/units.h"

#define PULSE_MS (2 * SECOND_MS)
#define NEAR_PATIENCE_PULSES 5
#define FAR_PATIENCE_PULSES 60 /* a laptop may be asleep for a moment */
#define BEHIND_BYTES ((size_t)64 * KIB)
#define UNSENT_MAX_BYTES (8 * WIRE_PACKED_MAX_BYTES)

struct trunk {
	const struct trunk_handlers *handlers;
	void *context;
	struct frames frames;
	struct channels channels;
	struct watch input, output;
	struct timer flush, pulse;
	int silent_pulses;
};

static void on_writable(void *context)
{
	struct trunk *trunk = context;
	struct buf *out = &trunk->frames.out;

	frames_flush(&trunk->frames);

	/* Why the other side has gone is for reading to find out. */
	ssize_t written = out->length ? write(trunk->output.fd, out->data, out->length) : 0;
	buf_consume(out, written >= 0 ? (size_t)written : errno == EAGAIN ? 0 : out->length);
	watch_want(&trunk->output, out->length ? EPOLLOUT : 0);
	channels_hold(&trunk->channels, out->length > BEHIND_BYTES);
}

static int on_frame(void *context, const struct frame *frame, struct error *err)
{
	struct trunk *trunk = context;

	if (trunk->frames.out.length > UNSENT_MAX_BYTES)
		return error_set(err, "it sends, and does not read");
	if (frame->kind != FRAME_OPEN)
		return channels_take(&trunk->channels, frame, err);
	if (!trunk->handlers->opened)
		return error_set(err, "it has tried to open a channel to this machine");

	scoped_json json_object *request = json_parse(frame->bytes, frame->length, err);
	int socket = request ? trunk->handlers->opened(trunk->context, request) : -1;

	if (socket < 0)
		channels_send(&trunk->channels,
			      (struct frame){ FRAME_CLOSE, .channel = frame->channel });
	else
		channel_open(&trunk->channels, frame->channel, socket, true);
	return 0;
}

static void on_readable(void *context)
{
	static char bytes[16 * KIB];
	struct trunk *trunk = context;
	bool was_greeted = trunk->frames.version != NULL;
	ssize_t got = read(trunk->input.fd, bytes, sizeof(bytes));
	struct error err;

	if (got < 0 && errno == EAGAIN)
		return;
	trunk->silent_pulses = 0;
	if (got <= 0) {
		error_set(&err, "the link has closed");
		err.code = EPIPE;
	}
	if (got <= 0 ||
	    frames_take(&trunk->frames, bytes, (size_t)got, on_frame, trunk, &err) < 0) {
		trunk->handlers->ended(trunk->context, &err);
	} else if (!was_greeted && trunk->frames.version) {
		timer_start(&trunk->pulse, PULSE_MS);
		if (trunk->handlers->greeted)
			trunk->handlers->greeted(trunk->context);
	}
}

static void on_pulse(void *context)
{
	struct trunk *trunk = context;
	struct error err;

	if (++trunk->silent_pulses >
	    (trunk->channels.is_far ? FAR_PATIENCE_PULSES : NEAR_PATIENCE_PULSES)) {
		error_set(&err, "it has stopped answering");
		trunk->handlers->ended(trunk->context, &err);
		return;
	}
	channels_send(&trunk->channels, (struct frame){ .kind = FRAME_PING });
	timer_start(&trunk->pulse, PULSE_MS);
}

struct trunk *trunk_start(struct loop *loop, int input, int output,
			  const struct trunk_handlers *handlers, void *context)
{
	struct trunk *trunk = NEW(struct trunk, handlers, .context = context);

	frames_open(&trunk->frames);
	trunk->channels = (struct channels){ loop, &trunk->frames, &trunk->flush,
					     .is_far = handlers->opened != NULL };
	fd_set_nonblocking(input);
	fd_set_nonblocking(output);
	watch_input(&trunk->input, loop, input, on_readable, trunk);
	watch_open(&trunk->output, loop, output, on_writable, trunk);
	timer_init(&trunk->flush, loop, on_writable, trunk);
	timer_init(&trunk->pulse, loop, on_pulse, trunk);
	timer_start(&trunk->flush, 0);
	return trunk;
}

void trunk_join(struct trunk *trunk, int socket, json_object *request, bool takes_files)
{
	struct frame frame = { FRAME_OPEN, .channel = ++trunk->channels.last_id };

	frame.bytes = json_exact(request, &frame.length);
	channels_send(&trunk->channels, frame);
	channel_open(&trunk->channels, frame.channel, socket, takes_files);
}

const char *trunk_version(const struct trunk *trunk)
{
	return trunk->frames.version;
}

int64_t trunk_silent_ms(const struct trunk *trunk)
{
	return MAX(trunk->silent_pulses - 1, 0) * PULSE_MS;
}

void trunk_end(struct trunk *trunk, const struct error *why)
{
	if (!trunk)
		return;
	channels_close(&trunk->channels, why);
	timer_stop(&trunk->flush);
	timer_stop(&trunk->pulse);
	watch_close(&trunk->input);
	watch_close(&trunk->output);
	frames_close(&trunk->frames);
	free(trunk);
}
