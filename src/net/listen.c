#include "paddock/net/listen.h"

#include <sys/socket.h>

#include "diag.h"
#include "paddock/base/fd.h"
#include "paddock/model/address.h"

int listen_on_loopback(int *port)
{
	struct address address = address_of_v4(INADDR_LOOPBACK);
	union socket_address name = address_to_socket(&address, *port, AF_INET);
	scoped_fd int listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (listener < 0 ||
	    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
	    bind(listener, &name.any, sizeof(name.v4)) < 0 || listen(listener, SOMAXCONN) < 0 ||
	    getsockname(listener, &name.any, &(socklen_t){ sizeof(name) }) < 0)
		return -1;
	address_from_socket(&name, &address, port);
	return fd_take(&listener);
}

bool listen_is_own_visitor(int visitor)
{
	scoped_fd int diag = diag_open();

	return diag_is_own_peer(diag, visitor);
}
