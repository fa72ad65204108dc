#include "paddock/wire/socket.h"

#include "paddock/base/fs.h"
#include "paddock/base/proc.h"

#include <stdio.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>

#define SOCKET_TYPE (SOCK_SEQPACKET | SOCK_CLOEXEC)
#define BACKLOG 256
#define TABLE_MAX_BYTES (16 << 20)

static struct sockaddr_un address_in(int dir, const char *name)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	if (name[0] == '/')
		str_copy(address.sun_path, sizeof(address.sun_path), name);
	else
		snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/%s", dir,
			 name);
	return address;
}

int socket_listen(int dir, const char *name, struct error *err)
{
	struct sockaddr_un address = address_in(dir, name);
	scoped_fd int fd = socket(AF_UNIX, SOCKET_TYPE | SOCK_NONBLOCK, 0);

	if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    listen(fd, BACKLOG) < 0)
		return error_errno(err, "cannot create the socket %s", name);
	return fd_take(&fd);
}

void socket_set_patience(int socket, int patience_ms)
{
	struct timeval limit = { patience_ms / 1000, patience_ms % 1000 * 1000L };

	setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit));
	setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit));
}

int socket_connect(int dir, const char *name, int patience_ms, struct error *err)
{
	struct sockaddr_un address = address_in(dir, name);
	scoped_fd int fd = socket(AF_UNIX, SOCKET_TYPE, 0);

	if (fd < 0)
		return error_errno(err, "cannot create a socket");
	if (patience_ms > 0)
		socket_set_patience(fd, patience_ms);
	if (connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
		return error_errno(err, "cannot connect to %s", name);
	return fd_take(&fd);
}

int socket_pair(int *one, int *other, struct error *err)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCKET_TYPE, 0, ends) < 0)
		return error_errno(err, "cannot create a socket pair");
	*one = ends[0];
	*other = ends[1];
	return 0;
}

static bool is_deputy(pid_t pid)
{
	struct proc_info info;

	return proc_read(pid, &info) && str_eq(info.name, SOCKET_DEPUTY_NAME);
}

pid_t socket_peer_pid(int socket)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0 ||
			       is_deputy(peer.pid) ?
		       0 :
		       peer.pid;
}

bool socket_table_has(pid_t pid, const char *table, const char *text)
{
	scoped_free char *path = xasprintf("/proc/%d/net/%s", pid, table);
	scoped_free char *rows = fs_read(AT_FDCWD, path, TABLE_MAX_BYTES);

	return rows && strstr(rows, text);
}
