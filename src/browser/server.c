/*
 * Runs inside the run. It starts Chromium under a Landlock layer, and carries each connection to
 * Chromium's own port; or, if it starts with a brace, to Chromium's pipes, which need no WebSocket.
 */
#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "paddock/base/fs.h"
#include "paddock/base/landlock.h"
#include "paddock/base/path.h"
#include "paddock/base/spawn.h"
#include "paddock/base/tree.h"
#include "paddock/base/units.h"
#include "paddock/base/user.h"
#include "paddock/browser/server.h"
#include "paddock/model/address.h"
#include "paddock/model/plan.h"

#define START_PATIENCE_MS (60 * SECOND_MS)
#define LOOK_MS 20

/* Its own sandbox cannot nest. The rest keeps it from calling its makers, which would each be asked
 * about. */
static const char options[] =
	"--headless --no-sandbox --disable-gpu --disable-dev-shm-usage --disable-quic --mute-audio "
	"--remote-debugging-port=0 --remote-debugging-pipe --window-size=1280,800 "
	"--password-store=basic "
	"--no-first-run --no-default-browser-check --no-pings --disable-sync --disable-extensions "
	"--disable-default-apps --disable-background-networking --disable-component-update "
	"--disable-component-extensions-with-background-pages --disable-domain-reliability "
	"--disable-client-side-phishing-detection --disable-breakpad --disable-crash-reporter "
	"--disable-field-trial-config --no-service-autorun --allow-browser-signin=false "
	"--disable-features=Translate,OptimizationHints,MediaRouter,AutofillServerCommunication,"
	"NetworkTimeServiceQuerying,AimEnabled,HttpsUpgrades "
	"--gaia-url=http://127.0.0.1:9 --gcm-checkin-url=http://127.0.0.1:9 "
	"--component-updater=url-source=http://127.0.0.1:9";

struct chromium {
	const struct browser_orders *orders;
	char *program, *profile;
	int commands, answers; /* its pipes */
	int process;
	int port;
};

/* For the caller to own; or NULL. */
static char *find_program(void)
{
	static const char *const names[] = { "chromium", "google-chrome", "chromium-browser",
					     "chromium-headless-shell" };
	static const char *const folders[] = { "/usr/local/bin", "/usr/bin" };

	for (size_t i = 0; i < ARRAY_LEN(names) * ARRAY_LEN(folders); i++) {
		scoped_free char *path = path_join(folders[i % 2], names[i / 2]);

		if (access(path, X_OK) == 0)
			return TAKE(path);
	}
	return NULL;
}

static int allow(int ruleset, const char *path, enum landlock_access access,
		 const struct strv *closed, struct error *err)
{
	scoped_free char *real = fs_resolve(path);

	return landlock_allow(ruleset, real, access, closed, err);
}

static int confine(const void *subject, struct error *err)
{
	static const char *const devices[] = { "/dev/null", "/dev/zero", "/dev/random",
					       "/dev/urandom" };
	const struct chromium *chromium = subject;
	scoped_free char *temporary = path_parent(chromium->profile);
	scoped_fd int ruleset = landlock_begin(true, err);
	int result = ruleset;

	for (const char *const *folder = system_folders; result >= 0 && *folder; folder++)
		result = allow(ruleset, *folder, ACCESS_READ, &chromium->orders->closed, err);
	for (size_t i = 0; result >= 0 && i < ARRAY_LEN(devices); i++)
		result = allow(ruleset, devices[i], ACCESS_DEVICE, NULL, err);
	if (result < 0 || allow(ruleset, "/proc", ACCESS_READ, NULL, err) < 0 ||
	    allow(ruleset, "/sys", ACCESS_READ, NULL, err) < 0 ||
	    allow(ruleset, temporary, ACCESS_UNLISTED, NULL, err) < 0 ||
	    allow(ruleset, chromium->profile, ACCESS_ALL, NULL, err) < 0 ||
	    allow(ruleset, chromium->orders->folder, ACCESS_ALL, NULL, err) < 0)
		return -1;
	return chdir(chromium->profile) < 0 ? error_errno(err, "cannot enter its profile") :
					      landlock_apply(ruleset, err);
}

static int write_preferences(const struct chromium *chromium, struct error *err)
{
	scoped_free char *folder = path_join(chromium->profile, "Default");
	scoped_json json_object *preferences = json_object_new_object();
	size_t length;

	json_set_string(json_part(preferences, "download"), "default_directory",
			chromium->orders->folder);
	json_set_bool(json_part(preferences, "safebrowsing"), "enabled", false);
	json_set_bool(json_part(preferences, "alternate_error_pages"), "enabled", false);
	json_set_int(json_part(preferences, "net"), "network_prediction_options", 2);

	const char *text = json_exact(preferences, &length);
	scoped_fd int dir = fs_make_folders(folder, err) < 0 ? -1 :
							       fs_open_folder(AT_FDCWD, folder);
	return dir < 0 ? -1 : fs_replace(dir, "Preferences", text, length, err);
}

/* It gets none of the run's variables, among which are stand-ins for keys. */
static _Noreturn void become(const struct chromium *chromium)
{
	struct strv argv = { 0 }, environment = { 0 };

	strv_push(&argv, chromium->program);
	strv_split(&argv, options, " ");
	strv_printf(&argv, "--user-data-dir=%s", chromium->profile);
	if (*chromium->orders->pin)
		strv_printf(&argv, "--ignore-certificate-errors-spki-list=%s",
			    chromium->orders->pin);
	strv_push(&argv, "about:blank");
	strv_split(
		&environment,
		"PATH=/usr/local/bin:/usr/bin:/bin LANG=C.UTF-8 LD_PRELOAD= RES_OPTIONS=attempts:5",
		" ");
	strv_printf(&environment, "HOME=%s", chromium->profile);
	/* Its socket's path would be too long for the kernel otherwise. */
	strv_push(&environment, "TMPDIR=.");
	spawn_exec(chromium->program, argv.items, environment.items);
}

static int explain_end(const struct chromium *chromium, struct error *err)
{
	scoped_free char *log = path_join(chromium->profile, BROWSER_LOG);
	scoped_strv struct strv lines = { 0 };

	fs_read_split(AT_FDCWD, log, MIB, "\n", &lines);
	return error_set(err, "the browser has ended as it started: %.300s",
			 lines.count > 0 ? lines.items[lines.count - 1] : "it gave no reason");
}

static int await_port(struct chromium *chromium, struct error *err)
{
	scoped_free char *path = path_join(chromium->profile, "DevToolsActivePort");

	for (int64_t waited_ms = 0; waited_ms < START_PATIENCE_MS; waited_ms += LOOK_MS) {
		scoped_free char *line = fs_read_line(AT_FDCWD, path);

		if (line && port_parse(line, &chromium->port, IGNORED) == 0)
			return 0;
		if (poll(&(struct pollfd){ chromium->process, .events = POLLIN }, 1, LOOK_MS) > 0)
			return explain_end(chromium, err);
	}
	return error_set(err, "the browser has not started within a minute");
}

static int start(struct chromium *chromium, struct error *err)
{
	scoped_fd int its_commands = -1;
	scoped_fd int its_answers = -1;

	if (!(chromium->program = find_program()))
		return error_set(
			err, "the browser needs Chromium or Chrome, which the run's system lacks; "
			     "install it, or in the run try \"sudo apt-get install chromium\"");
	if (!mkdtemp(chromium->profile))
		return error_errno(err, "cannot make a profile for the browser");

	scoped_free char *path = path_join(chromium->profile, BROWSER_LOG);
	scoped_fd int log = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
	if (fs_make_folders(chromium->orders->folder, err) < 0 ||
	    write_preferences(chromium, err) < 0 ||
	    fd_pipe(&its_commands, &chromium->commands, err) < 0 ||
	    fd_pipe(&chromium->answers, &its_answers, err) < 0)
		return -1;

	pid_t pid =
		spawn(&(struct spawn){ .given = FDS(FD_NULL, log, log, its_commands, its_answers),
				       .confine = confine,
				       .subject = chromium },
		      err);
	if (pid == 0)
		become(chromium);
	if (pid < 0)
		return -1;
	chromium->process = pidfd_open(pid, 0);
	return await_port(chromium, err);
}

/* Until either side ends. Each way has a process, so neither can hold up the other. */
static void carry(int client, int to_browser, int from_browser)
{
	static char bytes[1 << 16];
	pid_t other = spawn(&(struct spawn){ .keeps_all_fds = true }, IGNORED);
	int from = other == 0 ? from_browser : client, to = other == 0 ? client : to_browser;
	ssize_t length;

	while (other >= 0 && (length = read(from, bytes, sizeof(bytes))) > 0 &&
	       fd_write_all(to, bytes, (size_t)length) == 0)
		;
	shutdown(client, SHUT_RDWR);
}

static _Noreturn void serve_client(const struct chromium *chromium, int client)
{
	struct address own = address_of_v4(INADDR_LOOPBACK);
	union socket_address name = address_to_socket(&own, chromium->port, AF_INET);
	char first = 0;

	if (recv(client, &first, 1, MSG_PEEK) == 1 && first == '{') {
		int turn = open(chromium->profile, O_RDONLY | O_CLOEXEC);

		/* The NUL ends whatever an earlier client has left unfinished. */
		if (flock(turn, LOCK_EX) == 0 && fd_write_all(chromium->commands, "", 1) == 0)
			carry(client, chromium->commands, chromium->answers);
	} else if (first) {
		int server = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

		if (connect(server, &name.any, sizeof(name.v4)) == 0) {
			setsockopt(server, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
			carry(client, server, server);
		}
	}
	_exit(0);
}

static void serve(const struct chromium *chromium)
{
	struct pollfd news[] = { { STDIN_FILENO, .events = POLLIN },
				 { chromium->process, .events = POLLIN } };

	signal(SIGCHLD, SIG_IGN);
	while (poll(news, ARRAY_LEN(news), -1) > 0 && !news[1].revents) {
		scoped_fd int client = fd_accept(STDIN_FILENO, 0);

		if (client < 0)
			continue;
		setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
		if (spawn(&(struct spawn){ .given = NO_STDIO,
					   .kept = FDS(client, chromium->commands,
						       chromium->answers) },
			  IGNORED) == 0)
			serve_client(chromium, client);
	}
}

/* Whoever has woken it is told why, in a form that both kinds of client show. */
static void turn_away(const struct error *err)
{
	scoped_free char *answer = xasprintf("HTTP/1.1 503 %s\r\nConnection: close\r\n\r\n%s\n",
					     err->text, err->text);
	char request[4096];

	for (int client; (client = fd_accept(STDIN_FILENO, 0)) >= 0; close(client))
		if (poll(&(struct pollfd){ client, .events = POLLIN }, 1, (int)SECOND_MS) > 0 &&
		    read(client, request, sizeof(request)) > 0)
			send(client, answer, strlen(answer), MSG_NOSIGNAL);
}

int browser_serve(const struct browser_orders *orders, struct error *err)
{
	scoped_free char *profile = path_for_temporary("browser");
	struct chromium chromium = { orders, .profile = profile };
	int result = start(&chromium, err);

	if (result < 0)
		turn_away(err);
	else
		serve(&chromium);
	tree_remove(AT_FDCWD, profile, IGNORED);
	free(chromium.program);
	return result;
}
