/* Reads what a run has printed and used, and has a confined helper draw its screen. */
#include "paddock/client/recording.h"

#include "paddock/base/confine.h"
#include "paddock/base/fd.h"
#include "paddock/base/library.h"
#include "paddock/base/spawn.h"
#include "paddock/screen/screen.h"
#include "paddock/store/marks.h"
#include "paddock/store/metrics.h"
#include "paddock/term/term.h"
#include "paddock/wire/socket.h"

#include <poll.h>

#define FIRST_PICTURE_MS 20
#define ONCE_PATIENCE_MS 4000
#define RESULT_MAX_BYTES ((size_t)256 * MIB)

struct recording {
	struct playback playback; /* which owns the folder */
	struct marks marks;
};

struct recording *recording_in_folder(int dir)
{
	if (dir < 0)
		return NULL;

	struct recording *recording = xcalloc(1, sizeof(*recording));
	recording->marks = (struct marks)MARKS_INIT(dir);
	playback_open(&recording->playback, dir, 0);
	return recording;
}

struct recording *recording_open(const struct client *client, const char *id, const char *job,
				 struct error *err)
{
	return recording_in_folder(client->ops->open_records(client, id, job, err));
}

void recording_close(struct recording **recording)
{
	if (!*recording)
		return;
	marks_close(&(*recording)->marks);
	playback_close(&(*recording)->playback);
	free(TAKE(*recording));
}

ssize_t recording_read(struct recording *recording, int64_t *position, char *bytes, size_t size,
		       int64_t *skipped)
{
	*skipped = 0;
	if (!recording)
		return 0;
	if (recording->playback.position != *position)
		playback_seek(&recording->playback, *position);

	ssize_t got = playback_read(&recording->playback, bytes, size, skipped);
	*position = recording->playback.position;
	return got;
}

int64_t recording_end(const struct recording *recording)
{
	return recording ? playback_end(&recording->playback) : 0;
}

int64_t recording_position_at(struct recording *recording, int64_t at_ms, int64_t end)
{
	return marks_position_at(&recording->marks, at_ms, end);
}

int64_t recording_last_output(struct recording *recording, int64_t by_ms)
{
	struct mark mark = { 0 };

	marks_get(&recording->marks, marks_after_time(&recording->marks, by_ms) - 1, &mark);
	return mark.at_ms;
}

int64_t recording_next_output(struct recording *recording, int64_t after_ms, int64_t otherwise_ms)
{
	struct mark mark = { .at_ms = otherwise_ms };

	marks_get(&recording->marks, marks_after_time(&recording->marks, after_ms), &mark);
	return mark.at_ms;
}

size_t recording_usage(const struct recording *recording, int64_t from, struct usage *readings,
		       size_t capacity)
{
	if (!recording)
		return 0;
	if (from == USAGE_LATEST)
		return metrics_read_last(recording->playback.dir, readings, capacity);
	return metrics_read(recording->playback.dir, from, readings, capacity);
}

static int confine(const void *dir, struct error *err)
{
	library_load("libtsm");
	term_load_widths();
	return confine_helper(*(const int *)dir, -1, err);
}

/* Returns its socket, or -1. */
static int start_helper(int dir, pid_t *helper)
{
	scoped_fd int ours = -1;
	scoped_fd int theirs = -1;

	*helper = 0;
	if (socket_pair(&ours, &theirs, IGNORED) < 0)
		return -1;
	*helper = spawn(&(struct spawn){ .name = "paddock-picture",
					 .given = NO_STDIO,
					 .kept = FDS(theirs, dir),
					 .confine = confine,
					 .subject = &dir },
			IGNORED);
	if (*helper != 0)
		return *helper < 0 ? -1 : fd_take(&ours);
	screen_render(theirs, dir);
	_exit(0);
}

static json_object *order_for(struct shot shot)
{
	json_object *order = message_new(MSG_RENDER);

	json_set_int(order, "position", shot.position);
	json_set_int(order, "columns", shot.window.columns);
	json_set_int(order, "rows", shot.window.rows);
	json_set_bool(order, "history", shot.has_history);
	return order;
}

static bool receive(int socket, struct buf *bytes)
{
	scoped_message struct message answer = { 0 };

	return message_expect(socket, MSG_OK, &answer, IGNORED) == 0 && answer.fd_count == 1 &&
	       lseek(answer.fds[0], 0, SEEK_SET) == 0 &&
	       fd_read_all(answer.fds[0], bytes, RESULT_MAX_BYTES) == 0;
}

static bool are_alike(struct shot one, struct shot other)
{
	return one.position == other.position && one.window.columns == other.window.columns &&
	       one.window.rows == other.window.rows && one.has_history == other.has_history &&
	       one.fold == other.fold;
}

static void on_ready(void *context);

static void place_order(struct renderer *renderer)
{
	if (renderer->is_busy ||
	    (renderer->has_ordered && are_alike(renderer->wanted, renderer->ordered)))
		return;
	renderer->ordered = renderer->wanted;
	renderer->has_ordered = true;
	if (!watch_is_open(&renderer->socket)) {
		int socket = start_helper(renderer->dir, &renderer->helper);

		renderer->has_failed = socket < 0;
		if (socket < 0)
			return;
		watch_input(&renderer->socket, renderer->loop, socket, on_ready, renderer);
	}
	renderer->is_busy = true;
	message_post(renderer->socket.fd, order_for(renderer->wanted));
}

static void take_picture(struct renderer *renderer)
{
	scoped_buf struct buf bytes = { 0 };

	renderer->has_failed = !receive(renderer->socket.fd, &bytes) ||
			       !picture_unpack(&renderer->picture, &bytes);
	if (renderer->has_failed) {
		watch_close(&renderer->socket);
		spawn_kill(&renderer->helper);
	} else if (renderer->ordered.fold && !renderer->picture.shape.is_alternate) {
		picture_fold(&renderer->picture, renderer->ordered.fold);
	}
	renderer->shown = renderer->ordered;
	renderer->is_busy = false;
}

static void on_ready(void *context)
{
	struct renderer *renderer = context;

	take_picture(renderer);
	place_order(renderer);
	renderer->arrived(renderer->context);
}

void renderer_open(struct renderer *renderer, struct loop *loop, const struct recording *recording,
		   loop_fn *arrived, void *context)
{
	*renderer = (struct renderer){ loop, recording ? fd_dup(recording->playback.dir) : -1,
				       .arrived = arrived, .context = context };
}

void renderer_want(struct renderer *renderer, struct shot shot)
{
	bool is_first = !renderer->has_ordered;

	renderer->wanted = shot;
	place_order(renderer);
	if (is_first && renderer->is_busy &&
	    poll(&(struct pollfd){ renderer->socket.fd, .events = POLLIN }, 1, FIRST_PICTURE_MS) >
		    0)
		take_picture(renderer);
}

void renderer_close(struct renderer *renderer)
{
	if (!renderer->loop)
		return;
	watch_close(&renderer->socket);
	spawn_kill(&renderer->helper);
	fd_close(&renderer->dir);
	picture_free(&renderer->picture);
	*renderer = (struct renderer){ 0 };
}

static void order_once(const struct recording *recording, json_object *order, struct buf *bytes)
{
	pid_t helper;
	scoped_fd int socket = start_helper(recording ? recording->playback.dir : -1, &helper);

	socket_set_patience(socket, ONCE_PATIENCE_MS);
	message_post(socket, order);
	if (!receive(socket, bytes))
		buf_truncate(bytes, 0);
	spawn_kill(&helper);
}

void render_codes(const struct recording *recording, int64_t position, struct terminal_size window,
		  struct buf *codes)
{
	json_object *order = order_for((struct shot){ position, .window = window });

	json_set_bool(order, "codes", true);
	order_once(recording, order, codes);
}

void render_picture(const struct recording *recording, struct shot shot, struct picture *picture)
{
	scoped_buf struct buf bytes = { 0 };

	order_once(recording, order_for(shot), &bytes);
	picture_unpack(picture, &bytes);
}
