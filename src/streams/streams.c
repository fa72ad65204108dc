#include "paddock/streams/streams.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "paddock/base/clock.h"
#include "paddock/base/fd.h"
#include "paddock/streams/filter.h"
#include "paddock/streams/monitor.h"
#include "paddock/streams/relay.h"

struct streams {
	const struct part_context *with;
	loop_fn *stop_typed;
	void *context;
	struct output_filter filter;
	struct recorder recorder;
	struct pump out, err; /* on pipes */
	struct relay relay;   /* on a pty */
	struct monitor monitor;
	const struct streams_listener *listener; /* or NULL */
	void *listening;
};

void streams_keep(struct streams *streams, enum stream stream, const char *bytes, size_t length)
{
	struct run_status *status = &streams->with->run->status;

	recorder_write(&streams->recorder, stream, part_elapsed_ms(streams->with), bytes, length);
	status->output_bytes = streams->recorder.position;
	status->printed_ms = clock_wall_ms();
	monitor_follow(&streams->monitor, streams->recorder.position,
		       streams->relay.viewers != NULL);
	if (streams->listener)
		streams->listener->printed(streams->listening);
	part_report_soon(streams->with);
}

static void keep(void *streams, enum stream stream, const char *bytes, size_t length)
{
	streams_keep(streams, stream, bytes, length);
}

static size_t record(struct streams *streams, enum stream stream, const char *bytes, size_t length)
{
	output_filter_write(&streams->filter, stream, bytes, length);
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

static void on_flushed(void *context)
{
	const struct streams *streams = context;

	part_done(streams->with);
}

int pump_from_pipe(struct pump *pump, struct loop *loop, int to, loop_fn *done, void *context,
		   struct error *err)
{
	scoped_fd int owned = to;
	int from, commands;

	if (fd_pipe(&from, &commands, err) < 0)
		return -1;
	fd_set_nonblocking(from);
	if (to >= 0)
		fd_set_nonblocking(to);
	pump_open(pump, loop, from, fd_take(&owned), done, context);
	return commands;
}

int streams_use_pipes(struct streams *streams, struct message *launch, int stdio[3],
		      struct error *err)
{
	bool has_input = json_get_bool(launch->body, "input");
	size_t outputs = launch->fd_count - has_input;

	stdio[0] = has_input ? message_take_fd(launch, outputs) : -1;
	stdio[1] = pump_from_pipe(&streams->out, streams->with->loop, message_take_fd(launch, 0),
				  on_flushed, streams, err);
	streams->out.tap = record_out;
	if (stdio[1] < 0)
		return -1;
	/* Two streams that end in one place share a pipe, which alone keeps their order. */
	if (outputs == 1)
		stdio[2] = fd_dup(stdio[1]);
	else
		stdio[2] = pump_from_pipe(&streams->err, streams->with->loop,
					  message_take_fd(launch, 1), on_flushed, streams, err);
	streams->err.tap = record_err;
	return stdio[2] < 0 ? -1 : 0;
}

static void record_terminal(void *context, const char *bytes, size_t length)
{
	record(context, STREAM_PTY, bytes, length);
}

static void tell_of_touch(const struct streams *streams, const char *keys, size_t length)
{
	if (streams->listener)
		streams->listener->touched(streams->listening, keys, length);
}

static void on_typed(void *context, const char *bytes, size_t length)
{
	const struct streams *streams = context;

	tell_of_touch(streams, bytes, length);
	if (memchr(bytes, CSUSP, length))
		streams->stop_typed(streams->context);
}

/* A program that does not read its answers gets no more. */
static void on_screen_news(void *context, const char *answers, int64_t bells, json_object *reading)
{
	struct streams *streams = context;

	if (*answers && !outlet_is_behind(&streams->relay.typed))
		outlet_write(&streams->relay.typed, answers, strlen(answers));
	if (reading && streams->listener)
		streams->listener->read(streams->listening, reading);
	if (bells == 0 || streams->relay.viewers)
		return;
	streams->with->run->status.bells += bells;
	part_report_soon(streams->with);
}

void streams_use_terminal(struct streams *streams, int master, struct message *launch)
{
	static const struct relay_handlers handlers = { .printed = record_terminal,
							.typed = on_typed,
							.flushed = on_flushed };

	relay_open(&streams->relay, streams->with->loop, master, &handlers, streams);
	monitor_open(&streams->monitor, streams->with->loop, streams->recorder.dir, on_screen_news,
		     streams);
	recorder_resize(&streams->recorder, 0, window_from_json(launch->body));
	relay_add_viewer(&streams->relay, launch,
			 json_get_bool(launch->body, "bound") ? PACE_BOUND : PACE_SLOW, NULL,
			 IGNORED);
}

int streams_attach(struct streams *streams, struct message *attach, struct error *err)
{
	if (relay_add_viewer(&streams->relay, attach, PACE_SKIP, NULL, err) < 0)
		return -1;
	streams->with->run->status.bells = 0;
	part_report_soon(streams->with);
	streams_resize(streams, window_from_json(attach->body));
	return 0;
}

void streams_resize(struct streams *streams, struct window window)
{
	tell_of_touch(streams, "", 0);
	if (relay_resize(&streams->relay, window))
		recorder_resize(&streams->recorder, part_elapsed_ms(streams->with), window);
}

bool streams_are_flushed(const struct streams *streams)
{
	return !streams->relay.viewers && !pump_is_open(&streams->out) &&
	       !pump_is_open(&streams->err);
}

bool streams_catch_up_person(struct streams *streams)
{
	if (!relay_has_person(&streams->relay))
		return false;
	relay_catch_up(&streams->relay);
	return true;
}

bool streams_have_person(const struct streams *streams)
{
	return relay_has_person(&streams->relay);
}

void streams_listen(struct streams *streams, json_object *signs,
		    const struct streams_listener *listener, void *context)
{
	streams->listener = listener;
	streams->listening = context;
	monitor_read(&streams->monitor, signs);
}

bool streams_screen_is_current(const struct streams *streams)
{
	return monitor_is_current(&streams->monitor) && !outlet_is_behind(&streams->relay.typed);
}

bool streams_take_lines(const struct streams *streams)
{
	struct termios modes;

	return watch_is_open(&streams->relay.terminal) &&
	       tcgetattr(streams->relay.terminal.fd, &modes) == 0 && (modes.c_lflag & ICANON);
}

void streams_type(struct streams *streams, const char *keys, size_t length)
{
	if (outlet_is_open(&streams->relay.typed))
		outlet_write(&streams->relay.typed, keys, length);
}

int streams_open_errors(const struct streams *streams)
{
	const int flags = O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
	const struct pump *pump = pump_is_open(&streams->err) ? &streams->err : &streams->out;
	scoped_free char *pipe = xasprintf("/proc/self/fd/%d", pump->from.fd);

	if (watch_is_open(&streams->relay.terminal))
		return ioctl(streams->relay.terminal.fd, TIOCGPTPEER, flags);
	return watch_is_open(&pump->from) ? open(pipe, flags) : -1;
}

struct strv *streams_artifacts(struct streams *streams)
{
	return &streams->filter.artifacts;
}

struct streams *streams_open(const struct part_context *with, loop_fn *stop_typed, void *context,
			     struct error *err)
{
	scoped_free struct streams *streams = xcalloc(1, sizeof(*streams));

	*streams = (struct streams){ with, stop_typed, context,
				     .filter = { with, keep, .context = streams } };
	if (recorder_open(&streams->recorder, with->dir, RECORDING_CAP, err) == 0)
		return TAKE(streams);
	recorder_close(&streams->recorder);
	return NULL;
}

static void end(void *part)
{
	struct streams *streams = part;

	monitor_close(&streams->monitor);
	relay_drain(&streams->relay);
	pump_drain(&streams->out);
	pump_drain(&streams->err);
	output_filter_finish(&streams->filter);
	recorder_close(&streams->recorder);
}

static void close_part(void *part)
{
	struct streams *streams = part;

	monitor_close(&streams->monitor);
	relay_close(&streams->relay);
	pump_close(&streams->out);
	pump_close(&streams->err);
	output_filter_free(&streams->filter);
	recorder_close(&streams->recorder);
	free(streams);
}

const struct part_type streams_part = { .end = end, .close = close_part };
