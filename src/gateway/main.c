/*
 * paddock-gateway reads a run's HTTP: it adds keys, and has the keeper judge requests. A keeper
 * starts it with a message socket as its stdin, and first sends one of these:
 *
 *   MSG_SEAL    run, javaStores, [a folder]: make the run's authority, write each store with that
 *               added to N.jks there, answer with key, certificate and pin, and exit
 *   MSG_LAUNCH  key, certificate, authorityFiles, authorityFolder: stay, and fork for each
 *               MSG_SPAWN host, [a socket]
 *
 * That first process sees no byte of a run's and no key but the authority's. Each copy of it serves
 * one connection, confined, and speaks to the keeper on its own socket:
 *
 *   keeper   MSG_SPAWN     [the run's connection, any to the server]
 *                          with a key: origin, path, keys, headers, masked
 *                          to have requests judged: host, port
 *   gateway  MSG_ASK_HTTP  method, path, query, size, body, operations, commands, shows, tls;
 *                          answered with MSG_ERROR, or MSG_OK with login, masked and leads
 *   gateway  MSG_DIAL      once that is allowed; answered with MSG_ERROR, or MSG_OK [a socket]
 *   gateway  MSG_LEADS     redirect, files, api, nodes: where the answer leads, before the run
 *                          has it
 *   gateway  MSG_ANSWERED  of each answer, where it has a key
 *   gateway  MSG_ERROR     the first thing that has gone wrong: text; isRefusal, method, path;
 *                          isDistrust
 */

#include <curl/curl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "inbound.h"
#include "paddock/base/confine.h"
#include "paddock/base/fs.h"
#include "paddock/base/spawn.h"
#include "paddock/base/units.h"
#include "paddock/wire/message.h"

#define JAVA_STORE_MAX_BYTES (4 * MIB)

#ifdef __SANITIZE_ADDRESS__
/* The gateway has no environment to give these. Its filter refuses what a search for leaks takes,
 * and a test measures its memory. */
const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
	return "detect_leaks=0:quarantine_size_mb=1";
}
#endif

static void write_java_stores(const struct identity *authority, const struct message *order)
{
	json_object *path;

	json_each(path, json_get(order->body, "javaStores", json_type_array)) {
		scoped_fd int file = open(json_string(path, ""), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
		scoped_free char *name = xasprintf("%zu.jks", path_at);
		scoped_buf struct buf original = { 0 };
		scoped_buf struct buf joined = { 0 };

		if (fd_read_all(file, &original, JAVA_STORE_MAX_BYTES) == 0 &&
		    authority_join_java(authority, &original, &joined))
			fs_replace(order->fds[0], name, joined.data, joined.length, IGNORED);
	}
}

static int make_authority(const struct message *order)
{
	scoped_identity struct identity authority = { 0 };
	struct error err;

	if (authority_make(&authority, json_get_string(order->body, "run", ""), &err) < 0) {
		message_post(STDIN_FILENO, message_error(&err));
		return 1;
	}
	write_java_stores(&authority, order);

	json_object *answer = message_new(MSG_OK);
	scoped_free char *pin = authority_pin(&authority);

	json_set_string(answer, "pin", pin);
	json_set_string(answer, "key", authority.key);
	json_set_string(answer, "certificate", authority.certificate);
	message_post(STDIN_FILENO, answer);
	return 0;
}

/* All that it has still to read is a folder of authorities, and TLS's own settings. */
static int confine(const struct trusted *trusted, struct error *err)
{
	const char *const folders[] = { "/usr",
					"/nix/store",
					"/etc/ssl/certs",
					"/etc/pki/tls/certs",
					"/etc/pki/ca-trust",
					"/etc/ca-certificates",
					"/etc/crypto-policies",
					"/var/lib/ca-certificates",
					trusted->folder };
	scoped_strv struct strv readable = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(folders); i++)
		if (folders[i] && fs_is_folder(folders[i]))
			strv_adopt(&readable, fs_resolve(folders[i]));
	return confine_talker(&readable, err);
}

/* In a copy, whose stdin is its own socket. `identity` is NULL where the run speaks no TLS to it.
 */
static int serve(const struct trusted *trusted, const struct identity *identity)
{
	scoped_message struct message orders = { 0 };
	struct error err;

	if (message_expect(STDIN_FILENO, MSG_SPAWN, &orders, &err) < 0 || orders.fd_count == 0)
		return 2;

	struct gateway_sockets sockets = { STDIN_FILENO, orders.fds[0],
					   orders.fd_count > 1 ? orders.fds[1] : -1 };
	SCOPED(outbound_close)
	struct outbound *out = outbound_open(sockets, orders.body, trusted, &err);

	if (!out || confine(trusted, &err) < 0)
		return inbound_turn_away(sockets, &err) < 0;
	return inbound_serve(sockets, out, orders.body, identity) < 0;
}

struct parent {
	struct identity authority;
	struct trusted trusted;
	char *host; /* of the latest identity, as a client makes many connections to one */
	struct identity issued;
};

static void fork_for(struct parent *parent, const struct message *order)
{
	const char *host = json_get_string(order->body, "host", NULL);
	struct error err;

	if (host && !(parent->host && str_eq(host, parent->host))) {
		identity_free(&parent->issued);
		free(TAKE(parent->host));
		if (authority_issue(&parent->authority, host, &parent->issued, &err) < 0) {
			message_post(order->fds[0], message_error(&err));
			return;
		}
		parent->host = xstrdup(host);
	}

	pid_t pid = spawn(&(struct spawn){ .given = FDS(order->fds[0], FD_NULL, STDERR_FILENO),
					   .kept = FDS(parent->trusted.file),
					   .keeps_signals = true },
			  &err);
	if (pid < 0)
		message_post(order->fds[0], message_error(&err));
	if (pid != 0)
		return;
	_exit(serve(&parent->trusted, host ? &parent->issued : NULL));
}

static int stay(const struct message *launch)
{
	static struct parent parent;
	scoped_message struct message order = { 0 };

	signal(SIGCHLD, SIG_IGN);
	curl_global_init(CURL_GLOBAL_DEFAULT);
	parent.authority =
		(struct identity){ xstrdup(json_get_string(launch->body, "key", "")),
				   xstrdup(json_get_string(launch->body, "certificate", "")) };
	trusted_load(&parent.trusted, launch->body);
	while (message_expect(STDIN_FILENO, MSG_SPAWN, &order, IGNORED) == 0) {
		if (order.fd_count == 1)
			fork_for(&parent, &order);
		message_free(&order);
	}
	return 0;
}

int main(void)
{
	scoped_message struct message order = { 0 };

	prctl(PR_SET_NAME, "paddock-gateway");
	prctl(PR_SET_DUMPABLE, 0);
	signal(SIGPIPE, SIG_IGN);
	if (message_receive(STDIN_FILENO, &order, IGNORED) == 0 && order.type == MSG_LAUNCH)
		return stay(&order);
	if (order.type == MSG_SEAL && order.fd_count == 1)
		return make_authority(&order);
	fputs("paddock-gateway is Paddock's own, and is started by a run's keeper\n", stderr);
	return 2;
}
