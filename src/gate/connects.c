#include "paddock/gate/connects.h"

#include "paddock/base/fd.h"
#include "paddock/gate/caller.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/pidfd.h>

static bool read_address(const struct seccomp_notif *notice, struct connect_call *call)
{
	struct caller_memory memory = { .pid = (pid_t)notice->pid };
	union socket_address name = { 0 };
	size_t length = MIN((size_t)(uint32_t)notice->data.args[2], sizeof(name));

	return length >= sizeof(name.v4) &&
	       caller_read(&memory, notice->data.args[1], &name, length) == 0 &&
	       address_from_socket(&name, &call->address, &call->port) && call->port != 0;
}

static bool is_unconnected_tcp(int socket)
{
	struct tcp_info info;

	return getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){ sizeof(info) }) ==
		       0 &&
	       info.tcpi_state == TCP_CLOSE;
}

bool connect_read(const struct seccomp_notif *notice, struct connect_call *call)
{
	if (!read_address(notice, call))
		return false;
	call->process = caller_open((pid_t)notice->pid);
	call->socket = pidfd_getfd(call->process, (int)notice->data.args[0], 0);
	return call->socket >= 0 && is_unconnected_tcp(call->socket);
}

void connect_call_close(struct connect_call *call)
{
	fd_close(&call->process);
	fd_close(&call->socket);
}
