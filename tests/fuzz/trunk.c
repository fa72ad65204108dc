/* What another machine sends. */

#include "fuzz.h"

#include <sys/socket.h>

#include "../../src/machines/mirror.h"
#include "../../src/trunk/channel.h"
#include "paddock/base/fd.h"
#include "paddock/base/fs.h"
#include "paddock/base/tree.h"
#include "paddock/model/run.h"
#include "paddock/wire/socket.h"

#define RUN "run-20270101-120000-3f2a91"

static int take_frame(void *context, const struct frame *frame, struct error *err)
{
	assert(frame->length <= FRAME_MAX_BYTES);
	return frame->kind == FRAME_OPEN ? -1 : channels_take(context, frame, err);
}

/* Channel 1 takes files and channel 2 none. Nothing else may ever be handed to a reader. */
static void take_stream(const char *bytes, size_t length)
{
	struct loop loop;
	struct frames frames;
	struct timer flush;
	struct channels channels = { &loop, &frames, .flush = &flush };
	int ours[2], theirs[2];

	assert(loop_open(&loop, IGNORED) == 0);
	frames_open(&frames);
	timer_init(&flush, &loop, NULL, NULL);
	for (uint32_t i = 0; i < 2; i++) {
		assert(socket_pair(&ours[i], &theirs[i], IGNORED) == 0);
		fd_set_nonblocking(ours[i]);
		channel_open(&channels, i + 1, theirs[i], i == 0);
	}
	frames_take(&frames, bytes, length, take_frame, &channels, IGNORED);
	assert(channels.count <= 2);
	for (size_t i = 0; i < 2; i++) {
		static char packet[WIRE_MAX_BYTES];
		scoped_message struct message message = { 0 };

		while (message_receive_packet(ours[i], packet, &message) > 0)
			assert(message.fd_count <= (i == 0 ? 2 : 0));
		fd_close(&ours[i]);
	}
	channels_close(&channels, NULL);
	assert(channels.queued_bytes == 0);
	timer_stop(&flush);
	frames_close(&frames);
	loop_close(&loop);
}

/* As it is, and then as frames: a byte each for the kind, the channel and the length. */
void fuzz_trunk(const struct buf *input)
{
	struct frames sender;

	take_stream(input->data, input->length);
	frames_open(&sender);
	for (size_t at = 0; at + 3 <= input->length;) {
		const unsigned char *head = (const unsigned char *)input->data + at;
		struct frame frame = { head[0] % (FRAME_KIND_COUNT + 1), head[1] % 4,
				       input->data + at + 3,
				       MIN((size_t)head[2], input->length - at - 3) };

		frames_add(&sender, frame);
		at += 3 + frame.length;
	}
	frames_flush(&sender);
	take_stream(sender.out.data, sender.out.length);
	frames_close(&sender);
}

/* Whatever it says of a run or its records, nothing is written outside that run's folder. */
void fuzz_mirror(const struct buf *input)
{
	scoped_json json_object *news = json_parse(input->data, input->length, IGNORED);
	scoped_free char *path = NULL;
	scoped_fd int mirror = mirror_make(".", &path, IGNORED);
	scoped_strv struct strv names = { 0 };
	scoped_run struct run run = { 0 };
	int64_t written = 0;

	assert(mirror >= 0);
	mirror_put_summary(mirror, news, IGNORED);
	mirror_put_record(mirror, RUN, news, input, &written, IGNORED);

	scoped_json json_object *kept = mirror_read_summary(mirror, RUN);
	if (kept &&
	    run_from_record(&run, json_get(kept, "record", json_type_object), IGNORED) == 0) {
		free(run_doing(&run, true));
		assert(run_state_word(&run) && run.plan.name && !run.plan.machine);
	}
	fs_list(mirror, ".", &names);
	strv_each(name, &names)
		assert(run_id_is_valid(name) || str_eq(name, MIRROR_LIVE));
	assert(written <= (int64_t)input->length + 4096 &&
	       tree_remove(AT_FDCWD, path, IGNORED) == 0);
}
