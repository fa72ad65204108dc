#include "channel.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "paddock/base/fd.h"
#include "paddock/base/list.h"
#include "paddock/base/units.h"

#define ALLOWANCE_BYTES (512 * KIB)
#define PIECE_BYTES (32 * KIB)
#define QUEUED_MAX_BYTES (4 * WIRE_PACKED_MAX_BYTES)
#define PARCEL_COST 64 /* on top of its bytes, so that small ones count too */
#define FILES_MAX 2    /* with one packet from the far side */

/* What has come, and has yet to be delivered. */
struct parcel {
	struct buf bytes;
	int fds[WIRE_MAX_FDS];
	size_t fd_count, cost;
	struct parcel *next;
};

struct channel {
	struct channels *all;
	uint32_t id;
	struct watch watch;
	bool has_packets, takes_files;
	bool reads, writes; /* its descriptor, still */
	bool has_ended;	    /* what comes for it */
	int64_t allowance;  /* what may still be sent */
	size_t delivered;   /* and not yet credited */
	struct parcel *first, *last;
	struct parcel *coming; /* whose descriptors are arriving; or NULL */
	bool awaits_file;
	struct channel *next;
};

void channels_send(struct channels *channels, struct frame frame)
{
	frames_add(channels->frames, frame);
	timer_hasten(channels->flush, 0);
}

static void send_bytes(struct channel *channel, enum frame_kind kind, const char *bytes,
		       size_t length)
{
	channels_send(channel->all, (struct frame){ kind, channel->id, bytes, length });
	if (kind == FRAME_DATA || kind == FRAME_FILE)
		channel->allowance -= (int64_t)length + (kind == FRAME_DATA ? PARCEL_COST : 0);
}

static void free_parcel(struct channel *channel, struct parcel *parcel)
{
	if (!parcel)
		return;
	channel->all->queued_bytes -= parcel->cost;
	while (parcel->fd_count > 0)
		fd_close(&parcel->fds[--parcel->fd_count]);
	buf_free(&parcel->bytes);
	free(parcel);
}

static void drop_first(struct channel *channel)
{
	struct parcel *parcel = channel->first;

	channel->first = parcel->next;
	free_parcel(channel, parcel);
}

static void close_channel(struct channel *channel)
{
	while (channel->first)
		drop_first(channel);
	free_parcel(channel, channel->coming);
	list_remove(&channel->all->open, channel);
	channel->all->count--;
	watch_close(&channel->watch);
	free(channel);
}

static void follow_needs(struct channel *channel)
{
	bool reads = channel->reads && channel->allowance > 0 && !channel->all->is_held;

	watch_want(&channel->watch, (reads ? EPOLLIN : 0) | (channel->first ? EPOLLOUT : 0));
}

/* It may close the channel. */
static void settle(struct channel *channel)
{
	if (channel->has_ended && !channel->first && channel->writes) {
		shutdown(channel->watch.fd, SHUT_WR);
		channel->writes = false;
		channel->reads &= !channel->has_packets;
	}
	if (channel->reads || channel->writes) {
		follow_needs(channel);
		return;
	}
	send_bytes(channel, FRAME_CLOSE, NULL, 0);
	close_channel(channel);
}

/* What its reader has sent before it left is still read. */
static void refuse_more(struct channel *channel)
{
	channel->writes = false;
	while (channel->first)
		drop_first(channel);
}

static void deliver(struct channel *channel)
{
	for (struct parcel *parcel; (parcel = channel->first);) {
		struct buf *bytes = &parcel->bytes;
		ssize_t written = (ssize_t)bytes->length;

		if (!channel->has_packets)
			written = write(channel->watch.fd, bytes->data, bytes->length);
		else if (message_send_packet(channel->watch.fd, bytes->data, bytes->length,
					     parcel->fds, parcel->fd_count) < 0)
			written = -1;
		if (written < 0 && errno != EAGAIN)
			refuse_more(channel);
		if (written < 0)
			break;
		buf_consume(bytes, (size_t)written);
		if (bytes->length > 0)
			continue;
		channel->delivered += parcel->cost;
		drop_first(channel);
	}
	if (channel->delivered >= ALLOWANCE_BYTES / 4) {
		char number[4];

		frame_put_number(number, (uint32_t)channel->delivered);
		send_bytes(channel, FRAME_CREDIT, number, sizeof(number));
		channel->delivered = 0;
	}
}

static void send_attachment(struct channel *channel, int *fd)
{
	static char piece[PIECE_BYTES];
	struct stat info;
	char head[5] = { ATTACHED_FILE };
	bool is_file = fstat(*fd, &info) < 0 || !S_ISFIFO(info.st_mode) || channel->all->is_far;

	if (!is_file) {
		*head = (fcntl(*fd, F_GETFL) & O_ACCMODE) == O_RDONLY ? ATTACHED_READ_END :
									ATTACHED_WRITE_END;
		frame_put_number(head + 1, ++channel->all->last_id);
		channel_open(channel->all, channel->all->last_id, fd_take(fd), false);
	}
	send_bytes(channel, FRAME_ATTACH, head, sizeof(head));
	for (ssize_t at = 0, got; is_file && (got = pread(*fd, piece, sizeof(piece), at)) > 0;
	     at += got)
		send_bytes(channel, FRAME_FILE, piece, (size_t)got);
}

static void pass_on(struct channel *channel)
{
	static char bytes[FRAME_MAX_BYTES];
	scoped_message struct message carried = { 0 };
	ssize_t got = channel->has_packets ?
			      message_receive_packet(channel->watch.fd, bytes, &carried) :
			      read(channel->watch.fd, bytes, PIECE_BYTES);

	for (size_t i = 0; got > 0 && i < carried.fd_count; i++)
		send_attachment(channel, &carried.fds[i]);
	if (got > 0) {
		send_bytes(channel, FRAME_DATA, bytes, (size_t)got);
	} else if (got == 0 || errno != EAGAIN) {
		send_bytes(channel, FRAME_END, NULL, 0);
		channel->reads = false;
		if (channel->has_packets)
			refuse_more(channel);
	}
}

static void on_ready(void *context)
{
	struct channel *channel = context;

	deliver(channel);
	if (channel->reads && channel->allowance > 0 && !channel->all->is_held)
		pass_on(channel);
	settle(channel);
}

void channel_open(struct channels *channels, uint32_t id, int fd, bool takes_files)
{
	int access = fcntl(fd, F_GETFL) & O_ACCMODE, type = 0;
	socklen_t size = sizeof(type);

	getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &size);
	fd_set_nonblocking(fd);
	/* So that only a few files can wait there for a reader who rests. */
	if (takes_files && !channels->is_far)
		setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){ 0 }, sizeof(int));
	channels->open = NEW(struct channel, channels, id, .has_packets = type == SOCK_SEQPACKET,
			     .takes_files = takes_files, .reads = access != O_WRONLY,
			     .writes = access != O_RDONLY, .allowance = ALLOWANCE_BYTES,
			     .next = channels->open);
	channels->count++;
	watch_open(&channels->open->watch, channels->loop, fd, on_ready, channels->open);
	follow_needs(channels->open);
}

static struct parcel *coming_parcel(struct channel *channel, size_t cost)
{
	if (!channel->coming)
		channel->coming = xcalloc(1, sizeof(struct parcel));
	channel->coming->cost += cost;
	channel->all->queued_bytes += cost;
	return channel->coming;
}

static int take_attachment(struct channel *channel, const struct frame *frame, struct error *err)
{
	struct parcel *parcel = coming_parcel(channel, 0);
	bool is_far = channel->all->is_far;
	int ends[2];

	if (frame->length != 5 || !channel->has_packets || !channel->takes_files ||
	    parcel->fd_count == (is_far ? WIRE_MAX_FDS : FILES_MAX) ||
	    (*frame->bytes != ATTACHED_FILE && !is_far))
		return error_set(err, "it has sent a descriptor where none belongs");
	channel->awaits_file = *frame->bytes == ATTACHED_FILE;
	if (channel->awaits_file) {
		parcel->fds[parcel->fd_count] = memfd_create("paddock-link", MFD_CLOEXEC);
		return parcel->fds[parcel->fd_count++] < 0 ?
			       error_errno(err, "cannot keep a file") :
			       0;
	}
	if (fd_pipe(&ends[0], &ends[1], err) < 0)
		return -1;

	bool gives_write_end = *frame->bytes == ATTACHED_WRITE_END;
	parcel->fds[parcel->fd_count++] = ends[gives_write_end];
	channel_open(channel->all, frame_get_number(frame->bytes + 1), ends[!gives_write_end],
		     false);
	return 0;
}

static int take_piece_of_file(struct channel *channel, const struct frame *frame, struct error *err)
{
	struct parcel *parcel = coming_parcel(channel, frame->length);

	if (!channel->awaits_file || parcel->cost > FILES_MAX * WIRE_PACKED_MAX_BYTES)
		return error_set(err, "it has sent a file that is too large, or belongs nowhere");
	return fd_write_all(parcel->fds[parcel->fd_count - 1], frame->bytes, frame->length) < 0 ?
		       error_errno(err, "cannot keep a file") :
		       0;
}

static void take_data(struct channel *channel, const struct frame *frame)
{
	struct parcel *parcel = coming_parcel(channel, frame->length + PARCEL_COST);

	channel->coming = NULL;
	channel->awaits_file = false;
	if (!channel->writes || channel->has_ended || frame->length == 0) {
		free_parcel(channel, parcel);
		return;
	}
	buf_append(&parcel->bytes, frame->bytes, frame->length);
	for (size_t i = 0; i < parcel->fd_count; i++)
		lseek(parcel->fds[i], 0, SEEK_SET);
	*(channel->first ? &channel->last->next : &channel->first) = parcel;
	channel->last = parcel;
	deliver(channel);
}

static struct channel *find(const struct channels *channels, uint32_t id)
{
	list_each(channel, channels->open)
		if (channel->id == id)
			return channel;
	return NULL;
}

int channels_take(struct channels *channels, const struct frame *frame, struct error *err)
{
	struct channel *channel = find(channels, frame->channel);

	if (channels->queued_bytes > QUEUED_MAX_BYTES)
		return error_set(err, "it sends more than it has been allowed");
	if (!channel && channels->is_far && frame->kind == FRAME_ATTACH && frame->length == 5 &&
	    *frame->bytes != ATTACHED_FILE)
		channels_send(channels, (struct frame){ FRAME_CLOSE, .channel = frame_get_number(
									     frame->bytes + 1) });
	if (!channel)
		return 0;
	if (frame->kind == FRAME_ATTACH)
		return take_attachment(channel, frame, err);
	if (frame->kind == FRAME_FILE)
		return take_piece_of_file(channel, frame, err);
	if (frame->kind == FRAME_DATA)
		take_data(channel, frame);
	if (frame->kind == FRAME_CREDIT && frame->length == 4)
		channel->allowance = MIN(channel->allowance + frame_get_number(frame->bytes),
					 ALLOWANCE_BYTES);
	channel->has_ended |= frame->kind == FRAME_END || frame->kind == FRAME_CLOSE;
	channel->reads &= frame->kind != FRAME_CLOSE;
	settle(channel);
	return 0;
}

void channels_hold(struct channels *channels, bool is_held)
{
	if (channels->is_held == is_held)
		return;
	channels->is_held = is_held;
	list_each(channel, channels->open)
		follow_needs(channel);
}

void channels_close(struct channels *channels, const struct error *why)
{
	list_each_safe(channel, channels->open) {
		if (why && channel->has_packets && !channel->has_ended)
			message_post(channel->watch.fd, message_error(why));
		close_channel(channel);
	}
}
