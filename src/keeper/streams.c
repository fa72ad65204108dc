#include "paddock/keeper/streams.h"

#include "paddock/base/clock.h"
#include "paddock/base/fd.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define BACKLOG_MAX_BYTES (1 << 20)
#define STALL_MS (2 * SECOND_MS)
#define WINDOW_MAX 1000

/* How a viewer that has fallen behind is treated. */
enum pace {
	PACE_SKIP,  /* it misses output */
	PACE_SLOW,  /* the run waits for it, as for any terminal, unless it stalls */
	PACE_BOUND, /* the run waits for it for ever */
};

struct viewer {
	struct streams *streams;
	struct outlet screen;
	struct watch keys;
	enum pace pace;
	bool stalled;
	struct viewer *next;
};

struct window window_from_json(json_object *body)
{
	int64_t columns = json_get_int(body, "columns", 0);
	int64_t rows = json_get_int(body, "rows", 0);

	if (columns < 1 || rows < 1)
		return (struct window){ 80, 24 };
	return (struct window){ (uint16_t)MIN(columns, WINDOW_MAX),
				(uint16_t)MIN(rows, WINDOW_MAX) };
}

static size_t record(struct streams *streams, enum stream stream, const char *bytes, size_t length)
{
	recorder_write(&streams->recorder, stream, clock_awake_ms() - streams->started_ms, bytes,
		       length);
	streams->handlers->recorded(streams->context);
	return length;
}

static size_t record_out(void *context, const char *bytes, size_t length)
{
	return record(context, STREAM_OUT, bytes, length);
}

static size_t record_err(void *context, const char *bytes, size_t length)
{
	return record(context, STREAM_ERR, bytes, length);
}

static void on_pump_done(void *context)
{
	const struct streams *streams = context;

	streams->handlers->flushed(streams->context);
}

static int open_pump(struct streams *streams, struct pump *pump, int to, pump_tap_fn *tap,
		     struct error *err)
{
	scoped_fd int launchers = to;
	int from, commands;

	if (fd_pipe(&from, &commands, err) < 0)
		return -1;
	fd_set_nonblocking(from);
	if (to >= 0)
		fd_set_nonblocking(to);
	pump_open(pump, streams->loop, from, fd_take(&launchers), on_pump_done, streams);
	pump->tap = tap;
	return commands;
}

int streams_use_pipes(struct streams *streams, struct message *launch, int stdio[3],
		      struct error *err)
{
	bool has_input = json_get_bool(launch->body, "input");
	size_t outputs = launch->fd_count - has_input;

	stdio[0] = has_input ? message_take_fd(launch, outputs) : -1;
	stdio[1] = open_pump(streams, &streams->out, message_take_fd(launch, 0), record_out, err);
	if (stdio[1] < 0)
		return -1;
	/* Two streams that end in one place share a pipe, which alone keeps their order. */
	if (outputs == 1)
		stdio[2] = fd_dup(stdio[1]);
	else
		stdio[2] = open_pump(streams, &streams->err, message_take_fd(launch, 1), record_err,
				     err);
	return stdio[2] < 0 ? -1 : 0;
}

static void remove_viewer(struct viewer **link)
{
	struct viewer *viewer = *link;

	*link = viewer->next;
	outlet_close(&viewer->screen);
	watch_close(&viewer->keys);
	free(viewer);
}

/* Drops the viewers that are gone or done with, and sets the pace for the rest. */
static void balance(void *context)
{
	struct streams *streams = context;
	bool waits = false, may_stall = false;

	for (struct viewer **link = &streams->viewers; *link;) {
		struct viewer *viewer = *link;
		bool behind = outlet_is_behind(&viewer->screen);

		if (!outlet_is_open(&viewer->screen) ||
		    (streams->ended && (!behind || viewer->stalled))) {
			remove_viewer(link);
			continue;
		}
		viewer->stalled &= behind;
		waits |= behind && viewer->pace != PACE_SKIP && !viewer->stalled;
		may_stall |= behind && viewer->pace != PACE_BOUND && !viewer->stalled;
		watch_want(&viewer->keys, outlet_is_behind(&streams->typed) ? 0 : EPOLLIN);
		link = &viewer->next;
	}
	watch_want(&streams->terminal, waits ? 0 : EPOLLIN);
	if (may_stall)
		timer_hasten(&streams->stall, STALL_MS);
	else
		timer_stop(&streams->stall);
	if (streams->ended)
		streams->handlers->flushed(streams->context);
}

static void on_stall(void *context)
{
	struct streams *streams = context;

	for (struct viewer *viewer = streams->viewers; viewer; viewer = viewer->next)
		viewer->stalled = viewer->pace != PACE_BOUND && outlet_is_behind(&viewer->screen);
	balance(streams);
}

static void on_viewer_progress(void *context)
{
	const struct viewer *viewer = context;

	timer_stop(&viewer->streams->stall);
	balance(viewer->streams);
}

static void on_keys(void *context)
{
	struct viewer *viewer = context;
	char keys[4096];
	ssize_t got = read(viewer->keys.fd, keys, sizeof(keys));

	if (got > 0)
		outlet_write(&viewer->streams->typed, keys, (size_t)got);
	else if (got == 0 || errno != EAGAIN)
		outlet_close(&viewer->screen);
	balance(viewer->streams);
}

static size_t read_terminal(struct streams *streams)
{
	char chunk[65536];
	ssize_t got = read(streams->terminal.fd, chunk, sizeof(chunk));

	if (got == 0 || (got < 0 && errno != EAGAIN))
		watch_close(&streams->terminal);
	if (got <= 0)
		return 0;
	for (struct viewer *viewer = streams->viewers; viewer; viewer = viewer->next)
		if (viewer->screen.backlog.length < BACKLOG_MAX_BYTES)
			outlet_write(&viewer->screen, chunk, (size_t)got);
	return record(streams, STREAM_PTY, chunk, (size_t)got);
}

static void on_terminal(void *context)
{
	read_terminal(context);
	balance(context);
}

static void add_viewer(struct streams *streams, struct message *message, enum pace pace)
{
	struct viewer *viewer = xcalloc(1, sizeof(*viewer));

	*viewer = (struct viewer){ .streams = streams, .pace = pace, .next = streams->viewers };
	streams->viewers = viewer;
	fd_set_nonblocking(message->fds[0]);
	fd_set_nonblocking(message->fds[1]);
	outlet_open(&viewer->screen, streams->loop, message_take_fd(message, 0), on_viewer_progress,
		    viewer);
	watch_open(&viewer->keys, streams->loop, message_take_fd(message, 1), on_keys, viewer);
}

void streams_use_terminal(struct streams *streams, int master, struct message *launch)
{
	fd_set_nonblocking(master);
	watch_open(&streams->terminal, streams->loop, master, on_terminal, streams);
	outlet_open(&streams->typed, streams->loop, fd_dup(master), balance, streams);
	recorder_resize(&streams->recorder, 0, window_from_json(launch->body));
	if (launch->fd_count == 2)
		add_viewer(streams, launch,
			   json_get_bool(launch->body, "bound") ? PACE_BOUND : PACE_SLOW);
	balance(streams);
}

int streams_attach(struct streams *streams, struct message *attach, struct error *err)
{
	if (!watch_is_open(&streams->terminal) || attach->fd_count != 2)
		return error_set(err, "the run has no terminal");
	add_viewer(streams, attach, PACE_SKIP);
	streams_resize(streams, window_from_json(attach->body));
	balance(streams);
	return 0;
}

void streams_resize(struct streams *streams, struct window window)
{
	struct winsize size = { .ws_col = window.columns, .ws_row = window.rows };

	if (watch_is_open(&streams->terminal) &&
	    ioctl(streams->terminal.fd, TIOCSWINSZ, &size) == 0)
		recorder_resize(&streams->recorder, clock_awake_ms() - streams->started_ms, window);
}

int streams_open(struct streams *streams, struct loop *loop, int dir,
		 const struct streams_handlers *handlers, void *context, struct error *err)
{
	streams->loop = loop;
	streams->handlers = handlers;
	streams->context = context;
	timer_init(&streams->stall, loop, on_stall, streams);
	return recorder_open(&streams->recorder, dir, RECORDING_CAP, err);
}

void streams_drain(struct streams *streams)
{
	for (size_t got = 1, total = 0; got > 0 && total < BACKLOG_MAX_BYTES; total += got)
		got = watch_is_open(&streams->terminal) ? read_terminal(streams) : 0;
	watch_close(&streams->terminal);
	outlet_close(&streams->typed);
	pump_drain(&streams->out);
	pump_drain(&streams->err);
	recorder_close(&streams->recorder);
	streams->ended = true;
	balance(streams);
}

bool streams_are_flushed(const struct streams *streams)
{
	return !streams->viewers && !pump_is_open(&streams->out) && !pump_is_open(&streams->err);
}

void streams_close(struct streams *streams)
{
	while (streams->viewers)
		remove_viewer(&streams->viewers);
	timer_stop(&streams->stall);
	watch_close(&streams->terminal);
	outlet_close(&streams->typed);
	pump_close(&streams->out);
	pump_close(&streams->err);
	recorder_close(&streams->recorder);
}
