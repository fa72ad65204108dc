/* A download from a server of our own on loopback, through the relay and directly. */
#include "bench.h"

#include "paddock/base/fd.h"
#include "paddock/base/units.h"
#include "paddock/model/address.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define DOWNLOAD_BYTES (2 * GIB)

static char chunk[256 * 1024];

static union socket_address loopback(int port)
{
	struct address address = address_of_v4(INADDR_LOOPBACK);

	return address_to_socket(&address, port, AF_INET);
}

int load_download(const char *port)
{
	union socket_address name = loopback((int)strtol(port, NULL, 10));
	scoped_fd int client = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	int64_t total = 0;

	if (connect(client, &name.any, sizeof(name)) < 0)
		return 1;
	for (ssize_t got; (got = read(client, chunk, sizeof(chunk))) > 0;)
		total += got;
	return total != DOWNLOAD_BYTES;
}

static _Noreturn void serve(int listener)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	for (int client; (client = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) >= 0; close(client))
		for (int64_t sent = 0; sent < DOWNLOAD_BYTES; sent += (int64_t)sizeof(chunk))
			fd_write_all(client, chunk, sizeof(chunk));
	_exit(1);
}

bool bench_relay(const struct bench *bench)
{
	scoped_fd int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	union socket_address name = loopback(0);

	if (bind(listener, &name.any, sizeof(name)) < 0 || listen(listener, 1) < 0 ||
	    getsockname(listener, &name.any, &(socklen_t){ sizeof(name) }) < 0)
		return false;

	int port = ntohs(name.v4.sin_port);
	scoped_free char *direct = xasprintf("./load\t--download\t%d", port);
	scoped_free char *relayed = xasprintf("%s\trun\t-T\t--reach\t%d\t%s", bench->paddock, port,
					      direct);
	pid_t server = fork();

	if (server == 0)
		serve(listener);
	if (server < 0)
		return false;
	race_heading("relay", "direct");

	bool done =
		race((struct race){ "2 GiB from loopback", 9, .ours = relayed, .theirs = direct });
	kill(server, SIGKILL);
	waitpid(server, NULL, 0);
	return done;
}
