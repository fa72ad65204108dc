#include "paddock/browser/browser.h"

#include <sched.h>
#include <sys/socket.h>
#include <unistd.h>

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/units.h"
#include "paddock/browser/server.h"
#include "paddock/net/listen.h"
#include "paddock/sandbox/environment.h"
#include "paddock/sandbox/sandbox.h"
#include "paddock/store/folder.h"
#include "paddock/wire/chore.h"

/* In a network of the run's own. Ports this high are neither chosen by the kernel nor published. */
#define OWN_PORT 61222
#define COMPLAINT_MAX_BYTES 400
#define REST_MS SECOND_MS

struct browser {
	const struct part_context *with;
	struct network *network;
	helper_start_fn *start;
	void *context;
	struct strv words; /* for the server */
	int listener;
	struct watch callers; /* a copy of that, while there is no server */
	struct watch server;  /* its stderr, until it ends */
	struct timer rest;
};

static void on_caller(void *context);

static void await_callers(void *context)
{
	struct browser *browser = context;

	watch_input(&browser->callers, browser->with->loop, fd_dup(browser->listener), on_caller,
		    browser);
}

static void on_server(void *context)
{
	struct browser *browser = context;
	char text[COMPLAINT_MAX_BYTES] = "";
	ssize_t length = read(browser->server.fd, text, sizeof(text) - 1);
	const char *said = str_after(text, "paddock: ");

	if (said)
		part_notice(browser->with, "%.*s", (int)strcspn(said, "\n"), said);
	if (length > 0)
		return;
	watch_close(&browser->server);
	timer_start(&browser->rest, REST_MS);
}

static void on_caller(void *context)
{
	struct browser *browser = context;
	scoped_fd int ours = -1;
	scoped_fd int theirs = -1;
	struct error err;

	watch_close(&browser->callers);
	if (fd_pipe(&ours, &theirs, &err) == 0 &&
	    browser->start(browser->context, &browser->words,
			   (int[]){ browser->listener, theirs, theirs }, &err) == 0) {
		watch_input(&browser->server, browser->with->loop, fd_take(&ours), on_server,
			    browser);
		return;
	}
	part_notice(browser->with, "cannot start the browser: %s", err.text);
	timer_start(&browser->rest, REST_MS);
}

static int listen_inside(const void *subject, struct message *result, struct error *err)
{
	const int *handles = subject;

	if (setns(handles[HANDLE_USERS], CLONE_NEWUSER) < 0 ||
	    setns(handles[HANDLE_NETWORK], CLONE_NEWNET) < 0 ||
	    (result->fds[0] = listen_on_loopback(&(int){ OWN_PORT })) < 0)
		return error_errno(err, "cannot open a port for the browser");
	result->fd_count = 1;
	return 0;
}

int browser_listen(struct browser *browser, struct error *err)
{
	const int *handles = browser->with->sandbox->handles;
	struct chore_order order = { listen_inside, handles,
				     .needs = { handles[HANDLE_USERS], handles[HANDLE_NETWORK] } };
	scoped_message struct message made = { 0 };
	struct awaited_chore chore = { 0 };

	if (browser->listener >= 0)
		return 0;
	if (chore_begin(&chore, order, err) < 0 || chore_await(&chore, 0, &made, err) < 0)
		return -1;
	browser->listener = message_take_fd(&made, 0);
	return 0;
}

static void put(struct interior *interior, const char *name, const char *value)
{
	scoped_free char *assignment = xasprintf("%s=%s", name, value);

	environment_put(&interior->environment, assignment);
}

/*
 * Playwright has a download written to its own temporary folder. That cannot be /tmp, since
 * Landlock would open with it any workspace that is mounted below.
 */
static int add_shared_temporary(const struct part_context *with, struct interior *interior,
				struct error *err)
{
	scoped_free char *hidden = folder_hidden_path(with->state, with->run->id);
	scoped_free char *source = path_join(hidden, "tmp/.temp");
	bool is_in_memory = with->run->plan.mode == MODE_VIRTUAL;

	if (!is_in_memory && fs_make_folders(source, err) < 0)
		return -1;
	layout_add(&interior->layout,
		   (struct mount_op){ is_in_memory ? MOUNT_MEMORY : MOUNT_PRIVATE, INSIDE_TEMPORARY,
				      is_in_memory ? NULL : source, .writable = true,
				      .reason = REASON_TEMPORARY });
	layout_finish(&interior->layout);
	put(interior, "TMPDIR", INSIDE_TEMPORARY);
	return 0;
}

static void list_words(struct browser *browser, const struct interior *interior, const char *folder)
{
	const char *pin = network_authority_pin(browser->network);

	strv_push(&browser->words, BROWSER_SERVER_COMMAND);
	strv_push(&browser->words, folder);
	strv_push(&browser->words, pin ? pin : "");
	for (size_t i = 0; i < interior->layout.count; i++) {
		const struct mount_op *op = &interior->layout.ops[i];

		if (op->reason == REASON_WORKSPACE || op->reason == REASON_HOME ||
		    op->reason == REASON_READ || op->reason == REASON_WRITE ||
		    op->reason == REASON_REPOSITORY)
			strv_push_unique(&browser->words, op->path);
	}
}

static void close_part(void *part)
{
	struct browser *browser = part;

	watch_close(&browser->callers);
	watch_close(&browser->server);
	timer_stop(&browser->rest);
	fd_close(&browser->listener);
	strv_free(&browser->words);
	free(browser);
}

struct browser *browser_open(const struct part_context *with, struct network *network,
			     struct interior *interior, helper_start_fn *start, void *context,
			     struct error *err)
{
	const struct plan *plan = &with->run->plan;
	struct browser *browser = NEW(struct browser, with, network, start, context,
				      .listener = -1);
	bool has_own_network = plan_promises(plan)->mounts && plan->net != NET_HOST;
	scoped_free char *folder = run_path_as_seen(with->run, INSIDE_OUTBOX "/" BROWSER_FOLDER);
	int port = has_own_network ? OWN_PORT : 0;

	timer_init(&browser->rest, with->loop, await_callers, browser);
	if (!has_own_network && (browser->listener = listen_on_loopback(&port)) < 0)
		error_errno(err, "cannot open a port for the browser");
	if ((!has_own_network && browser->listener < 0) ||
	    (plan_promises(plan)->mounts && add_shared_temporary(with, interior, err) < 0)) {
		close_part(browser);
		return NULL;
	}

	if (!has_own_network)
		network_note_listener(network, browser->listener);

	scoped_free char *address = xasprintf("http://127.0.0.1:%d", port);
	put(interior, BROWSER_VARIABLE, address);
	put(interior, "PLAYWRIGHT_MCP_CDP_ENDPOINT", address);
	put(interior, "PLAYWRIGHT_MCP_OUTPUT_DIR", folder);
	list_words(browser, interior, folder);
	return browser;
}

static void start(void *part)
{
	struct browser *browser = part;

	await_callers(browser);
}

static void end(void *part)
{
	struct browser *browser = part;

	watch_close(&browser->callers);
	watch_close(&browser->server);
	timer_stop(&browser->rest);
}

const struct part_type browser_part = { .start = start, .end = end, .close = close_part };
