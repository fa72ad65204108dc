/*
 * Each TCP socket is made here and tied to the loopback device, so nothing that it sends can leave
 * the machine. A UDP socket is a line to the keeper's DNS. Every connect() is done here.
 */
#include "sockets.h"
#include "arguments.h"

#include <errno.h>
#include <linux/netlink.h>
#include <stdio.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "paddock/base/caller.h"
#include "paddock/base/fs.h"
#include "paddock/base/list.h"
#include "paddock/base/path.h"
#include "paddock/store/folder.h"
#include "paddock/wire/chore.h"
#include "paddock/wire/socket.h"

#define TYPE_BITS 0xf
#define DNS_PORT 53
#define MODE_OF_REPLACED 0770 /* a mark, as the mode of a TCP socket means nothing */
#define CONNECTING_MAX 256

static bool has_hosts_network(const struct duty *duty)
{
	return duty->with->run->plan.net == NET_HOST;
}

/* One for datagrams can send to any socket that it names, which no filter can see. */
static int check_local(const struct duty *duty)
{
	int type = (int)duty->arguments[1] & TYPE_BITS;

	return type == SOCK_STREAM || type == SOCK_SEQPACKET ? DUTY_GOES_ON : EACCES;
}

static int make_tcp(const struct duty *duty, int family, int flags)
{
	scoped_fd int made = socket(family, SOCK_STREAM | SOCK_CLOEXEC | (flags & SOCK_NONBLOCK),
				    0);

	if (made < 0 || (!has_hosts_network(duty) &&
			 setsockopt(made, SOL_SOCKET, SO_BINDTODEVICE, "lo", sizeof("lo")) < 0))
		return -1;
	return fd_take(&made);
}

int duty_make_socket(const struct duty *duty)
{
	int family = (int)duty->arguments[0], flags = (int)duty->arguments[1],
	    type = flags & TYPE_BITS, protocol = (int)duty->arguments[2];
	bool is_tcp = type == SOCK_STREAM && (!protocol || protocol == IPPROTO_TCP);
	bool is_udp = type == SOCK_DGRAM && (!protocol || protocol == IPPROTO_UDP);

	if (family == AF_UNIX)
		return check_local(duty);
	if (family == AF_NETLINK)
		return protocol == NETLINK_ROUTE ? DUTY_GOES_ON : EPROTONOSUPPORT;
	if (family == AF_VSOCK)
		return duty_refuse(duty, EPERM, "vsock reaches past the run's network rules");
	if (family != AF_INET && family != AF_INET6)
		return EAFNOSUPPORT;
	if (!is_tcp && !is_udp)
		return EPROTONOSUPPORT;
	if (has_hosts_network(duty))
		return DUTY_GOES_ON;

	scoped_fd int made = is_tcp ? make_tcp(duty, family, flags) :
				      network_open_dns_line(duty->network, flags & SOCK_NONBLOCK);
	if (made < 0 ||
	    listener_give(duty->listener, duty->call, made, -1, flags & SOCK_CLOEXEC) < 0)
		return errno;
	return DUTY_IS_ANSWERED;
}

int duty_make_pair(const struct duty *duty)
{
	return (int)duty->arguments[0] == AF_UNIX ? check_local(duty) : EAFNOSUPPORT;
}

/* Whichever socket then has that number, the one that is noted is the run's. */
int duty_listen(const struct duty *duty)
{
	scoped_fd int socket = duty_open_fd(duty, (int)duty->arguments[0]);

	if (socket >= 0 && listener_is_awaited(duty->listener, duty->call))
		network_note_listener(duty->network, socket);
	return DUTY_GOES_ON;
}

/* The kernel's tables are long, so they are read only for a socket that has been replaced before.
 */
static bool is_connected(const char *link, const char *kind)
{
	struct stat info;

	if (!str_after(kind, "TCP") || stat(link, &info) < 0 ||
	    (info.st_mode & ACCESSPERMS) != MODE_OF_REPLACED)
		return false;

	scoped_free char *inode = xasprintf(" %ju ", (uintmax_t)info.st_ino);
	return socket_table_has(getpid(), str_ends_in(kind, "v6") ? "tcp6" : "tcp", inode);
}

/* A socket of the same kind, put in the place of the run's. */
static int replace_socket(const struct duty *duty, int fd)
{
	scoped_free char *link = xasprintf("/proc/%d/fd/%d", duty->call.pid, fd);
	long flags = duty_read_fdinfo(duty, fd, "\nflags:", 8);
	int mode = flags & O_NONBLOCK ? SOCK_NONBLOCK : 0;
	scoped_fd int made = -1;
	char kind[32] = "";

	if (getxattr(link, "system.sockprotoname", kind, sizeof(kind) - 1) < 0)
		return errno = ENOTSOCK, -1;

	if (is_connected(link, kind))
		return errno = EISCONN, -1;

	int family = str_ends_in(kind, "v6") ? AF_INET6 : AF_INET;
	errno = EOPNOTSUPP;
	if (str_after(kind, "TCP"))
		made = make_tcp(duty, family, mode);
	else if (str_after(kind, "UDP"))
		made = socket(family, SOCK_DGRAM | SOCK_CLOEXEC | mode, 0);
	else if (str_after(kind, "UNIX"))
		made = socket(AF_UNIX,
			      (str_eq(kind, "UNIX") ? SOCK_SEQPACKET : SOCK_STREAM) | SOCK_CLOEXEC |
				      mode,
			      0);
	if (made < 0 || fchmod(made, MODE_OF_REPLACED) < 0 ||
	    listener_give(duty->listener, duty->call, made, fd, flags & O_CLOEXEC) < 0)
		return -1;
	return fd_take(&made);
}

/* A default container refuses pidfd_getfd(). A socket that is replaced loses its options. */
static int borrow_socket(const struct duty *duty, int process)
{
	int fd = (int)duty->arguments[0], socket = pidfd_getfd(process, fd, 0);

	return socket < 0 && (errno == EPERM || errno == ENOSYS) ? replace_socket(duty, fd) :
								   socket;
}

/* A connect() that a chore makes, since it may wait. */
struct connecting {
	struct connecting **list;
	const struct listener *listener;
	struct held_call call;
	struct chore chore;
	struct connecting *next;
};

struct connection {
	int socket;
	struct sockaddr_storage name;
	socklen_t length;
};

static int make_connection(const void *subject, struct message *result, struct error *err)
{
	const struct connection *wanted = subject;
	int made;

	prctl(PR_SET_NAME, SOCKET_DEPUTY_NAME);
	made = connect(wanted->socket, (const struct sockaddr *)&wanted->name, wanted->length);
	(void)err;
	json_set_int(result->body, "failure", made < 0 ? errno : 0);
	return 0;
}

static void on_connected(void *context, struct message *result, const struct error *err)
{
	scoped_free struct connecting *connecting = context;

	(void)err;
	listener_answer(connecting->listener, connecting->call,
			(int)json_get_int(result ? result->body : NULL, "failure", EAGAIN));
	list_remove(connecting->list, connecting);
}

/* `place` is an open file that the name leads through; or -1. */
static int start_connecting(const struct duty *duty, const struct connection *wanted, int place)
{
	struct chore_order order = { make_connection, wanted, { wanted->socket, MAX(place, 0) } };
	size_t count = 0;

	list_each_safe(each, *duty->connecting) {
		if (listener_is_abandoned(each->listener, each->call)) {
			chore_cancel(&each->chore);
			on_connected(each, NULL, NULL);
		} else {
			count++;
		}
	}
	if (count == CONNECTING_MAX)
		return EAGAIN;

	struct connecting *connecting = NEW(struct connecting, duty->connecting, duty->listener,
					    duty->call, .next = *duty->connecting);
	*duty->connecting = connecting;
	if (chore_start(&connecting->chore, duty->with->loop, order, on_connected, connecting,
			IGNORED) < 0)
		on_connected(connecting, NULL, NULL);
	return DUTY_IS_ANSWERED;
}

void duty_end_connects(struct connecting **connecting)
{
	list_each_safe(each, *connecting) {
		chore_cancel(&each->chore);
		on_connected(each, NULL, NULL);
	}
}

static bool is_gate(const struct duty *duty, int place)
{
	struct stat its, gate;

	return fstat(place, &its) == 0 && fstatat(duty->with->dir, FOLDER_GATE, &gate, 0) == 0 &&
	       its.st_dev == gate.st_dev && its.st_ino == gate.st_ino;
}

/* To a run, the user's sockets are not there. */
static int connect_locally(const struct duty *duty, struct connection *wanted, int process)
{
	struct sockaddr_un *name = (struct sockaddr_un *)&wanted->name;
	size_t length = wanted->length - offsetof(struct sockaddr_un, sun_path);
	scoped_free char *path = xstrndup(name->sun_path, length);
	scoped_fd int place = *path ? duty_open_path(duty, AT_FDCWD, path, true) : -1;

	if (length == 0 || length > sizeof(name->sun_path))
		return EINVAL;
	if (*path && place < 0)
		return errno;
	if (*path ? !duty_may_change(duty, place) && !is_gate(duty, place) :
		    !network_has_abstract_listener(duty->network, name->sun_path + 1, length - 1))
		return *path ? EACCES : ECONNREFUSED;
	if (*path) {
		snprintf(name->sun_path, sizeof(name->sun_path), "/proc/self/fd/%d", place);
		wanted->length = sizeof(*name);
	}

	scoped_fd int socket = wanted->socket = borrow_socket(duty, process);
	return socket < 0 ? errno : start_connecting(duty, wanted, place);
}

static int connect_by_address(const struct duty *duty, struct connection *wanted,
			      struct connect_call *call)
{
	scoped_fd int file = duty_open_fd(duty, (int)duty->arguments[0]);

	if (file >= 0 && network_is_dns_line(duty->network, file))
		return call->port == DNS_PORT ? 0 : ENETUNREACH;
	call->socket = wanted->socket = borrow_socket(duty, call->process);
	if (call->socket < 0)
		return errno;
	if (has_hosts_network(duty))
		return start_connecting(duty, wanted, -1);

	int state = connect_call_state(call);
	if (state != 0)
		return state;

	int failure = call->port ? network_connect(duty->network, call) : ECONNREFUSED;
	if (failure != CONNECT_STAYS_INSIDE)
		return failure;
	if (!address_is_loopback(&call->address))
		return ENETUNREACH;
	return network_has_own_listener(duty->network, call->port) ?
		       start_connecting(duty, wanted, -1) :
		       ECONNREFUSED;
}

int duty_connect(const struct duty *duty)
{
	SCOPED(connect_call_close)
	struct connect_call call = { duty->call.pid, caller_open(duty->call.pid), .socket = -1 };
	struct caller_memory memory = { .pid = duty->call.pid };
	struct connection wanted = { .length = (socklen_t)duty->arguments[2] };

	if (wanted.length < sizeof(sa_family_t) || wanted.length > sizeof(wanted.name))
		return EINVAL;
	if (caller_read(&memory, duty->arguments[1], &wanted.name, wanted.length) < 0)
		return errno;
	if (!listener_is_awaited(duty->listener, duty->call))
		return DUTY_IS_ANSWERED;
	if (wanted.name.ss_family == AF_UNIX)
		return connect_locally(duty, &wanted, call.process);
	if (!address_from_socket((union socket_address *)&wanted.name, &call.address, &call.port))
		return wanted.name.ss_family == AF_UNSPEC ? 0 : EAFNOSUPPORT;
	return connect_by_address(duty, &wanted, &call);
}
