#include "paddock/wire/message.h"

#include "paddock/base/fd.h"
#include "paddock/base/proc.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

static const char *const type_names[MSG_UNKNOWN] = {
	[MSG_OK] = "ok",
	[MSG_ERROR] = "error",
	[MSG_LAUNCH] = "launch",
	[MSG_WATCH] = "watch",
	[MSG_ATTACH] = "attach",
	[MSG_RESIZE] = "resize",
	[MSG_SIGNAL] = "signal",
	[MSG_STOP] = "stop",
	[MSG_KILL] = "kill",
	[MSG_PAUSE] = "pause",
	[MSG_RESUME] = "resume",
	[MSG_APPROVE] = "approve",
	[MSG_DENY] = "deny",
	[MSG_NOTICE] = "notice",
	[MSG_REQUEST] = "request",
	[MSG_STATUS] = "status",
	[MSG_ASK_HOST] = "host",
	[MSG_ASK_READ] = "read",
	[MSG_PACKAGES] = "packages",
	[MSG_FOLLOW] = "follow",
	[MSG_RENDER] = "render",
	[MSG_MOUNT] = "mount",
	[MSG_SEAL] = "seal",
	[MSG_CARD] = "card",
	[MSG_CHECK] = "check",
	[MSG_SPAWN] = "spawn",
	[MSG_LISTENER] = "listener",
	[MSG_STARTED] = "started",
	[MSG_SUSPENDED] = "suspended",
	[MSG_EXITED] = "exited",
	[MSG_FINDINGS] = "findings",
	[MSG_ASK_SIGN] = "sign",
	[MSG_HOOK] = "hook",
	[MSG_GRANT] = "grant",
	[MSG_PUBLISH] = "publish",
	[MSG_HANDOVER] = "handover",
	[MSG_JOB] = "job",
	[MSG_JOBS] = "jobs",
	[MSG_REWIND] = "rewind",
	[MSG_ALTER] = "alter",
	[MSG_SURVEY] = "survey",
	[MSG_RUN_CHECK] = "runCheck",
	[MSG_SEND] = "send",
	[MSG_VIEW] = "view",
	[MSG_ALERT] = "alert",
	[MSG_ANSWERED] = "answered",
	[MSG_ASK_HTTP] = "http",
	[MSG_DIAL] = "dial",
	[MSG_LEADS] = "leads",
	[MSG_SHARE] = "share",
	[MSG_FAR] = "far",
	[MSG_NEWS] = "news",
};

union fd_space {
	struct cmsghdr align;
	char bytes[CMSG_SPACE(sizeof(int[WIRE_MAX_FDS]))];
};

json_object *message_new(enum message_type type)
{
	json_object *body = json_object_new_object();

	json_set_int(body, "v", WIRE_VERSION);
	json_set_string(body, "type", type_names[type]);
	return body;
}

json_object *message_error(const struct error *err)
{
	json_object *body = message_new(MSG_ERROR);

	json_set_string(body, "text", err->text);
	json_set_int(body, "status", err->status);
	return body;
}

json_object *message_notice(const char *text)
{
	json_object *notice = message_new(MSG_NOTICE);

	json_set_string(notice, "text", text);
	return notice;
}

json_object *message_signal(int number, bool all)
{
	json_object *order = message_new(MSG_SIGNAL);

	json_set_int(order, "number", number);
	json_set_bool(order, "all", all);
	return order;
}

json_object *message_denial(const char *reason)
{
	struct error err;

	error_set(&err, "denied: %s", reason);
	error_with_status(&err, STATUS_DENIED);
	return message_error(&err);
}

int message_send_packet(int socket, const char *packet, size_t length, const int *fds,
			size_t fd_count)
{
	struct iovec data = { (void *)packet, length };
	struct msghdr header = { .msg_iov = &data, .msg_iovlen = 1 };
	union fd_space space = { 0 };
	ssize_t sent;

	if (length > WIRE_MAX_BYTES || fd_count > WIRE_MAX_FDS) {
		errno = EMSGSIZE;
		return -1;
	}
	if (fd_count > 0) {
		header.msg_control = &space;
		header.msg_controllen = CMSG_SPACE(sizeof(int) * fd_count);
		space.align.cmsg_level = SOL_SOCKET;
		space.align.cmsg_type = SCM_RIGHTS;
		space.align.cmsg_len = CMSG_LEN(sizeof(int) * fd_count);
		memcpy(space.bytes + CMSG_LEN(0), fds, sizeof(int) * fd_count);
	}
	do
		sent = sendmsg(socket, &header, MSG_NOSIGNAL);
	while (sent < 0 && errno == EINTR);
	return sent < 0 ? -1 : 0;
}

int message_send(int socket, json_object *body, const int *fds, size_t fd_count, struct error *err)
{
	scoped_json json_object *owned = body;
	size_t length;
	const char *packet = json_exact(owned, &length);

	if (message_send_packet(socket, packet, length, fds, fd_count) < 0)
		return error_errno(err, "cannot send a message");
	return 0;
}

void message_post(int socket, json_object *body)
{
	message_send(socket, body, NULL, 0, IGNORED);
}

static int decode(struct message *message, const char *packet, size_t length, struct error *err)
{
	message->body = json_parse(packet, length, err);
	if (!message->body)
		return error_context(err, "a message is damaged");

	int64_t version = json_get_int(message->body, "v", 0);
	if (version != WIRE_VERSION)
		return error_set(err,
				 "the other side speaks protocol %" PRId64 " and this Paddock %d; "
				 "use the version that started the run",
				 version, WIRE_VERSION);

	int type = STR_INDEX(type_names, json_get_string(message->body, "type", NULL));
	message->type = type < 0 ? MSG_UNKNOWN : (enum message_type)type;
	return 0;
}

ssize_t message_receive_packet(int socket, char packet[WIRE_MAX_BYTES], struct message *message)
{
	struct iovec data = { .iov_len = WIRE_MAX_BYTES };
	union fd_space space;
	struct msghdr header = {
		.msg_iov = &data,
		.msg_iovlen = 1,
		.msg_control = &space,
		.msg_controllen = sizeof(space),
	};
	ssize_t got;

	data.iov_base = packet;
	message_free(message);
	/* A peer that left without reading gives ECONNRESET once; what it sent is still there. */
	do
		got = recvmsg(socket, &header, MSG_CMSG_CLOEXEC);
	while (got < 0 && (errno == EINTR || errno == ECONNRESET));
	if (got < 0)
		return -1;

	const struct cmsghdr *control = CMSG_FIRSTHDR(&header);
	if (control && control->cmsg_type == SCM_RIGHTS) {
		message->fd_count = (control->cmsg_len - CMSG_LEN(0)) / sizeof(int);
		memcpy(message->fds, CMSG_DATA(control), message->fd_count * sizeof(int));
	}
	errno = EMSGSIZE;
	return got > 0 && (header.msg_flags & (MSG_TRUNC | MSG_CTRUNC)) ? -1 : got;
}

int message_receive(int socket, struct message *message, struct error *err)
{
	static char packet[WIRE_MAX_BYTES];
	ssize_t got = message_receive_packet(socket, packet, message);

	if (got < 0)
		return errno == EMSGSIZE ?
			       error_set(err, "a message or its descriptors did not fit") :
			       error_errno(err, "cannot receive a message");
	if (got == 0) {
		error_set(err, "the connection was closed");
		err->code = EPIPE;
		return -1;
	}
	return decode(message, packet, (size_t)got, err);
}

int message_to_error(const struct message *message, struct error *err)
{
	error_set(err, "%s", json_get_string(message->body, "text", "no reason was given"));
	return error_with_status(err, (int)json_get_int(message->body, "status", 0));
}

int message_expect(int socket, enum message_type type, struct message *message, struct error *err)
{
	if (message_receive(socket, message, err) < 0)
		return -1;
	if (message->type == MSG_ERROR)
		return message_to_error(message, err);
	if (message->type != type)
		return error_set(err, "expected the message \"%s\"", type_names[type]);
	return 0;
}

int message_pack(json_object *object, struct error *err)
{
	scoped_json json_object *owned = object;
	scoped_fd int fd = memfd_create("paddock-message", MFD_CLOEXEC);
	size_t length;
	const char *text = json_exact(owned, &length);

	if (fd < 0 || fd_write_all(fd, text, length) < 0 || lseek(fd, 0, SEEK_SET) < 0)
		return error_errno(err, "cannot prepare a message");
	return fd_take(&fd);
}

json_object *message_unpack(int fd, struct error *err)
{
	scoped_buf struct buf text = { 0 };

	if (lseek(fd, 0, SEEK_SET) == 0 && fd_read_all(fd, &text, WIRE_PACKED_MAX_BYTES) == 0)
		return json_parse_own(buf_text(&text), text.length, err);
	error_errno(err, "cannot read a message");
	return NULL;
}

int message_take_fd(struct message *message, size_t index)
{
	return index < message->fd_count ? fd_take(&message->fds[index]) : -1;
}

void message_free(struct message *message)
{
	json_release(&message->body);
	while (message->fd_count > 0)
		fd_close(&message->fds[--message->fd_count]);
}
