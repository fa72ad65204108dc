#include "protocol.h"

#include <sys/mman.h>
#include <unistd.h>

#include "paddock/base/fd.h"

json_object *protocol_request(const char *op)
{
	json_object *request = message_new(MSG_FAR);

	json_set_string(request, "op", op);
	return request;
}

int protocol_send(int socket, enum message_type type, json_object *contents, struct fd_list extra,
		  struct error *err)
{
	scoped_fd int packed = message_pack(contents, err);
	int fds[WIRE_MAX_FDS] = { packed };

	for (size_t i = 0; i < extra.count; i++)
		fds[i + 1] = extra.items[i];
	if (packed >= 0 && lseek(packed, 0, SEEK_END) > (off_t)WIRE_PACKED_MAX_BYTES)
		return error_set(err, "that is too large to send between machines, at over 32M");
	return packed < 0 ? -1 : message_send(socket, message_new(type), fds, extra.count + 1, err);
}

int protocol_send_bytes(int socket, enum message_type type, json_object *contents,
			const struct buf *bytes, struct error *err)
{
	return protocol_send_input(socket, type, contents, bytes, -1, err);
}

int protocol_send_input(int socket, enum message_type type, json_object *contents,
			const struct buf *bytes, int input, struct error *err)
{
	scoped_json json_object *owned = contents;
	scoped_fd int file = memfd_create("paddock-call", MFD_CLOEXEC);

	if (bytes->length > WIRE_PACKED_MAX_BYTES)
		return error_set(err, "that is too large to send between machines, at over 32M");
	if (file < 0 || fd_write_all(file, bytes->data, bytes->length) < 0)
		return error_errno(err, "cannot prepare a message");
	return protocol_send(socket, type, TAKE(owned), input < 0 ? FDS(file) : FDS(file, input),
			     err);
}

json_object *protocol_read(const struct message *message, struct error *err)
{
	scoped_buf struct buf text = { 0 };

	if (message->type == MSG_ERROR)
		message_to_error(message, err);
	else if (message->fd_count == 0 ||
		 fd_read_all(message->fds[0], &text, WIRE_PACKED_MAX_BYTES) < 0)
		error_set(err, "a message between machines is damaged");
	else
		return json_parse(buf_text(&text), text.length, err);
	return NULL;
}

json_object *protocol_receive(int socket, struct message *message, struct error *err)
{
	return message_receive(socket, message, err) < 0 ? NULL : protocol_read(message, err);
}

void protocol_read_bytes(const struct message *message, struct buf *bytes)
{
	if (message->fd_count > 1)
		fd_read_all(message->fds[1], bytes, WIRE_PACKED_MAX_BYTES);
}
