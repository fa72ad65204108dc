#include "paddock/sandbox/namespaces.h"

#include "paddock/base/fs.h"
#include "paddock/base/landlock.h"
#include "paddock/base/user.h"
#include "paddock/model/address.h"
#include "paddock/model/plan.h"
#include "paddock/sandbox/apparmor.h"

#include <arpa/nameser.h>
#include <errno.h>
#include <linux/capability.h>
#include <linux/netlink.h>
#include <linux/securebits.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool setting_is(const char *name, const char *value)
{
	scoped_free char *path = xasprintf("/proc/sys/%s", name);
	scoped_free char *text = fs_read_line(AT_FDCWD, path);

	return text && str_eq(text, value);
}

static int name_cure(struct error *err)
{
	if (fs_exists(AT_FDCWD, INSIDE_GATE))
		return error_advise(err,
				    "this is already a Paddock run, and sandboxes do not nest");
	if (setting_is("user/max_user_namespaces", "0"))
		return error_advise(err, "they are switched off: as root, run "
					 "\"sysctl user.max_user_namespaces=15000\"");
	if (err->code == ENOSPC)
		return error_advise(err, "too many are in use: raise the limits in /proc/sys/user");
	if (geteuid() != 0 && setting_is("kernel/unprivileged_userns_clone", "0"))
		return error_advise(err, "only root may make them here: as root, run "
					 "\"sysctl kernel.unprivileged_userns_clone=1\"");
	/* A container sees the host's setting too, but no profile of its own would help it. */
	if (fs_exists(AT_FDCWD, "/.dockerenv") || fs_exists(AT_FDCWD, "/run/.containerenv"))
		return error_advise(err, "this container withholds them: " CONTAINER_CURE);

	scoped_free char *program = own_program(IGNORED);
	if (!program || !setting_is("kernel/apparmor_restrict_unprivileged_userns", "1"))
		return error_advise(err, "a security policy withholds them; if this is a "
					 "container, " CONTAINER_CURE);

	scoped_free char *cure = apparmor_cure(program);
	return error_advise(err, "AppArmor restricts them here; to allow them for Paddock, run: %s",
			    cure);
}

int namespaces_explain(struct error *err)
{
	/* The cure comes last, as it may be a command to copy. */
	if (landlock_abi() && !fs_exists(AT_FDCWD, INSIDE_GATE))
		error_advise(err, LANDLOCK_OFFER);
	return name_cure(err);
}

static int map_to_itself(const char *file, unsigned id)
{
	scoped_free char *line = xasprintf("%u %u 1", id, id);

	return fs_write(AT_FDCWD, file, line);
}

static int raise_loopback(struct error *err)
{
	scoped_fd int probe = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct ifreq request = { .ifr_name = "lo" };

	request.ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING;
	if (probe < 0 || ioctl(probe, SIOCSIFFLAGS, &request) < 0)
		return error_errno(err, "cannot bring up the run's loopback");
	return 0;
}

/* This takes away none that we hold, so it is done once, for init and the command both. */
static int keep_exec_from_granting(struct error *err)
{
	unsigned long capability = 0;

	while (prctl(PR_CAPBSET_DROP, capability) == 0)
		capability++;
	if (errno != EINVAL || prctl(PR_SET_SECUREBITS, SECBIT_NOROOT | SECBIT_NOROOT_LOCKED) < 0)
		return error_errno(err, "cannot drop capabilities");
	return 0;
}

int namespaces_complete(uid_t uid, gid_t gid, bool shares_network, struct error *err)
{
	if (fs_write(AT_FDCWD, "/proc/self/setgroups", "deny") < 0 ||
	    map_to_itself("/proc/self/uid_map", uid) < 0 ||
	    map_to_itself("/proc/self/gid_map", gid) < 0 ||
	    unshare((shares_network ? 0 : CLONE_NEWNET) | CLONE_NEWIPC | CLONE_NEWUTS) < 0) {
		error_errno(err, "cannot use the new user namespace");
		return namespaces_explain(err);
	}
	return !shares_network && raise_loopback(err) < 0 ? -1 : keep_exec_from_granting(err);
}

int namespaces_drop_privileges(struct error *err)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };

	if (syscall(SYS_capset, &header, none) < 0)
		return error_errno(err, "cannot drop capabilities");
	return 0;
}

void namespaces_use_privileges(bool uses)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	if (syscall(SYS_capget, &header, sets) < 0)
		abort();
	for (size_t i = 0; i < ARRAY_LEN(sets); i++)
		sets[i].effective = uses ? sets[i].permitted : 0;
	if (syscall(SYS_capset, &header, sets) < 0)
		abort();
}

static int bind_to(int type, uint32_t number, int port)
{
	struct address address = address_of_v4(number);
	union socket_address name = address_to_socket(&address, port, AF_INET);
	scoped_fd int bound = socket(AF_INET, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	return bound < 0 || bind(bound, &name.any, sizeof(name.v4)) < 0 ? -1 : fd_take(&bound);
}

int namespaces_open_sockets(int sockets[NET_SOCKET_COUNT], struct error *err)
{
	struct address own = address_of_v4(OWN_ADDRESS);
	struct ifreq alias = { .ifr_name = "lo:1",
			       .ifr_addr = address_to_socket(&own, 0, AF_INET).any };

	if ((sockets[NET_SOCKET_DNS] = bind_to(SOCK_DGRAM, INADDR_LOOPBACK, NS_DEFAULTPORT)) < 0 ||
	    ioctl(sockets[NET_SOCKET_DNS], SIOCSIFADDR, &alias) < 0 ||
	    (sockets[NET_SOCKET_LISTENER] = bind_to(SOCK_STREAM, OWN_ADDRESS, INTERCEPT_PORT)) <
		    0 ||
	    listen(sockets[NET_SOCKET_LISTENER], INTERCEPT_BACKLOG) < 0)
		return error_errno(err, "cannot set up the run's network");
	sockets[NET_SOCKET_DIAG] = socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC,
					  NETLINK_SOCK_DIAG);
	return 0;
}
