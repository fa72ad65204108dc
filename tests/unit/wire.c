#include "unit.h"

#include "paddock/wire/message.h"
#include "paddock/wire/socket.h"

#include <errno.h>

TEST(a_message_carries_exact_bytes_and_descriptors)
{
	scoped_message struct message message = { 0 };
	scoped_fd int one = -1, other = -1;
	json_object *body = message_new(MSG_NOTICE);
	struct error err;

	json_set_string(body, "text", "\xff\n");
	assert_int_equal(socket_pair(&one, &other, &err), 0);
	assert_int_equal(message_send(one, body, &one, 1, &err), 0);
	assert_int_equal(message_expect(other, MSG_NOTICE, &message, &err), 0);
	assert_string_equal(json_get_string(message.body, "text", ""), "\xff\n");
	assert_int_equal(fcntl(message.fds[0], F_GETFD), FD_CLOEXEC);

	message_free(&message);
	fd_close(&one);
	assert_int_equal(message_receive(other, &message, &err), -1);
	assert_int_equal(err.code, EPIPE);
}

TEST(another_version_of_the_protocol_is_refused)
{
	scoped_message struct message message = { 0 };
	scoped_fd int one = -1, other = -1;
	struct error err;

	assert_int_equal(socket_pair(&one, &other, &err), 0);
	message_post(one, unit_json("{'v': 2, 'type': 'ok'}"));
	assert_int_equal(message_receive(other, &message, &err), -1);
	assert_holds(err.text, "protocol 2");
}
