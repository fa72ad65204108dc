/* Requests over TLS to a server of our own on loopback: judged by a gateway, and directly. */
#include "bench.h"

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/tree.h"
#include "paddock/base/units.h"
#include "paddock/model/address.h"

#include <inttypes.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define DOWNLOAD_BYTES GIB
#define PACKAGES 300
#define SLOW_US 1000

static void send_head(struct buf *out, int64_t length)
{
	buf_printf(out,
		   "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %" PRId64
		   "\r\n\r\n",
		   length);
}

static void send_download(SSL *stream)
{
	static char chunk[256 * 1024];
	scoped_buf struct buf head = { 0 };

	for (size_t i = 0; i < sizeof(chunk); i++)
		chunk[i] = (char)bench_random(256);
	send_head(&head, DOWNLOAD_BYTES);
	SSL_write(stream, head.data, (int)head.length);
	for (int64_t sent = 0;
	     sent < DOWNLOAD_BYTES && SSL_write(stream, chunk, sizeof(chunk)) > 0;)
		sent += (int64_t)sizeof(chunk);
}

/* /big is a download, and /slow/ takes a moment. Any other path is a file of the registry's, or has
 * "{}". */
static void serve_client(SSL *stream)
{
	char request[16384];

	for (int got; (got = SSL_read(stream, request, sizeof(request) - 1)) > 0;) {
		request[got] = '\0';

		const char *target = str_after(request, "GET /");
		scoped_free char *path = xasprintf("../registry/%.*s",
						   target ? (int)strcspn(target, " ") : 0,
						   target ? target : "");
		scoped_fd int file = open(path, O_RDONLY | O_CLOEXEC);
		scoped_buf struct buf body = { 0 };
		scoped_buf struct buf answer = { 0 };

		if (str_after(request, "GET /big ")) {
			send_download(stream);
			continue;
		}
		if (str_after(request, "GET /slow/"))
			usleep(SLOW_US);
		if (fd_read_all(file, &body, MIB) < 0)
			buf_puts(&body, "{}");
		send_head(&answer, (int64_t)body.length);
		buf_append(&answer, body.data, body.length);
		SSL_write(stream, answer.data, (int)answer.length);
	}
}

static _Noreturn void serve(int listener)
{
	SSL_CTX *context = SSL_CTX_new(TLS_server_method());

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	signal(SIGCHLD, SIG_IGN);
	SSL_CTX_use_certificate_chain_file(context, "../server.pem");
	SSL_CTX_use_PrivateKey_file(context, "../server.key", SSL_FILETYPE_PEM);
	for (int client; (client = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;
	     close(client)) {
		if (fork() != 0)
			continue;

		SSL *stream = SSL_new(context);
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
		if (SSL_set_fd(stream, client) && SSL_accept(stream) == 1)
			serve_client(stream);
		_exit(0);
	}
	_exit(1);
}

static bool write_text(const char *path, const char *text)
{
	scoped_free char *folder = path_parent(path);
	scoped_fd int dir = fs_make_folders(folder, IGNORED) < 0 ? -1 :
								   fs_open_folder(AT_FDCWD, folder);

	return fs_replace(dir, path_base(path), text, strlen(text), IGNORED) == 0;
}

/* Each has ten files of 4 KiB. */
static bool make_package(const struct bench *bench, int port, int number)
{
	scoped_free char *manifest =
		xasprintf("{\"name\": \"p%d\", \"version\": \"1.0.0\", \"dist\": {\"tarball\": "
			  "\"https://localhost:%d/p%d.tgz\"}}",
			  number, port, number);
	scoped_free char *listing = xasprintf("{\"name\": \"p%d\", \"dist-tags\": {\"latest\": "
					      "\"1.0.0\"}, \"versions\": {\"1.0.0\": %s}}",
					      number, manifest);
	scoped_free char *page = xasprintf("%s/registry/p%d", bench->home, number);
	scoped_free char *pack = xasprintf("tar\t-C\t..\t-czf\t%s.tgz\tpackage", page);
	bool is_made = write_text(page, listing);

	for (int i = 0; is_made && i <= 10; i++) {
		scoped_free char *path = i < 10 ? xasprintf("%s/package/%d.js", bench->home, i) :
						  path_join(bench->home, "package/package.json");
		scoped_buf struct buf text = { 0 };

		while (text.length < 4096)
			buf_printf(&text, "exports.n%zu = %zu;\n", bench_random(100000),
				   bench_random(100000));
		is_made = write_text(path, i < 10 ? text.data : manifest);
	}
	return is_made && time_command(pack) >= 0;
}

/* The user trusts the server beside all that the system does, and has it for a registry. */
static bool make_setting(const struct bench *bench, int port)
{
	scoped_free char *npmrc = path_join(bench->home, ".npmrc");
	scoped_free char *settings = xasprintf("registry=https://localhost:%d/"
					       "\naudit=false\nfund=false\nupdate-notifier="
					       "false\nfetch-retries=0\ncafile=%s/server.pem\n",
					       port, bench->home);
	scoped_free char *all = path_join(bench->home, "all.pem");
	scoped_free char *project = path_join(bench->home, "app/package.json");
	scoped_free char *policy = path_join(bench->home, "downloads.json");
	scoped_buf struct buf manifest = { 0 };
	bool is_made =
		time_command("openssl\treq\t-x509\t-newkey\tec\t-pkeyopt\tec_paramgen_curve:P-"
			     "256\t-nodes\t-subj\t/CN=localhost\t"
			     "-addext\tsubjectAltName=DNS:localhost\t-keyout\t../"
			     "server.key\t-out\t../server.pem") >= 0 &&
		time_command("sh\t-c\tcat /etc/ssl/certs/ca-*.crt ../server.pem > ../all.pem") >= 0;

	for (int i = 0; is_made && i < PACKAGES; i++) {
		buf_printf(&manifest, "%s\"p%d\": \"1\"", i ? ", " : "{\"dependencies\": {", i);
		is_made = make_package(bench, port, i);
	}
	buf_puts(&manifest, "}}");
	return is_made && write_text(npmrc, settings) && write_text(project, manifest.data) &&
	       write_text(policy, "{\"net\": {\"downloads\": true, \"lending\": true}}") &&
	       setenv("SSL_CERT_FILE", all, 1) == 0;
}

/* From nothing each time. */
static double install(const char *command)
{
	static const char *const leftovers[] = { "../app/node_modules", "../app/package-lock.json",
						 "../app/cache" };

	for (size_t i = 0; i < ARRAY_LEN(leftovers); i++)
		tree_remove(AT_FDCWD, leftovers[i], IGNORED);

	double taken = time_command(command);
	return fs_exists(AT_FDCWD, "../app/node_modules/p299/9.js") ? taken : -1;
}

static bool race_with_run(const struct bench *bench, struct race each)
{
	scoped_free char *judged = xasprintf("%s\trun\t-T\t--no-ask\t--no-checkpoints\t--policy\t.."
					     "/downloads.json\t-C\t../app\t%s",
					     bench->paddock, each.theirs);

	each.ours = judged;
	return race(each);
}

static bool race_all(const struct bench *bench, int port)
{
	scoped_free char *download =
		xasprintf("curl\t-sSf\t-o\t/dev/null\thttps://localhost:%d/big", port);
	scoped_free char *small = xasprintf("curl\t-sSf\thttps://localhost:%d/small/[1-1000]",
					    port);
	scoped_free char *slow = xasprintf("curl\t-sSf\thttps://localhost:%d/slow/[1-1000]", port);
	scoped_free char *npm = xasprintf("env\t-C\t%s/app\tnpm\tinstall\t--cache\tcache",
					  bench->home);

	race_heading("judged requests", "direct");
	return race_with_run(bench,
			     (struct race){ "a download of 1 GiB", 5, .theirs = download }) &&
	       race_with_run(bench, (struct race){ "1,000 small requests", 9, .theirs = small }) &&
	       race_with_run(bench,
			     (struct race){ "the same, answered after 1 ms", 5, .theirs = slow }) &&
	       race_with_run(bench, (struct race){ "npm install of 300 packages", 5, .theirs = npm,
						   .turn = install });
}

bool bench_web(const struct bench *bench)
{
	scoped_fd int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct address address = address_of_v4(INADDR_LOOPBACK);
	union socket_address name = address_to_socket(&address, 0, AF_INET);

	if (bind(listener, &name.any, sizeof(name)) < 0 || listen(listener, SOMAXCONN) < 0 ||
	    getsockname(listener, &name.any, &(socklen_t){ sizeof(name) }) < 0 ||
	    !make_setting(bench, ntohs(name.v4.sin_port)))
		return false;

	pid_t server = fork();
	if (server == 0)
		serve(listener);
	if (server < 0)
		return false;

	bool done = race_all(bench, ntohs(name.v4.sin_port));
	kill(server, SIGKILL);
	waitpid(server, NULL, 0);
	return done && (unsetenv("SSL_CERT_FILE") | unlink("../.npmrc")) == 0;
}
