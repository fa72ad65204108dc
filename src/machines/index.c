#include "index.h"

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "mirror.h"
#include "paddock/base/digest.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/client/stream.h"
#include "paddock/store/stills.h"
#include "protocol.h"

#define LOOK_EVERY_MS (5 * SECOND_MS) /* for what no keeper tells of, such as an apply */
#define RECORDS_LOOK_MS 50
#define PIECE_BYTES (256 * KIB)
#define UNAPPLIED_MAX 2000

struct index {
	const struct client *client;
	struct loop loop;
	struct watch socket;
	struct timer look;
	json_object *told; /* by id: a digest of its summary */
};

json_object *index_sum_up(const struct client *client, const char *id)
{
	scoped_run struct run run = { 0 };
	scoped_strv struct strv paths = { 0 };

	if (!run_id_is_valid(id) || client->ops->load(client, id, &run, IGNORED) < 0)
		return NULL;

	json_object *summary = json_object_new_object();
	scoped_free char *successor = client->ops->successor(client, id);

	if (plan_keeps_changes(&run.plan))
		client->ops->unapplied(client, id, &paths);
	json_set_string(summary, "id", id);
	run_add_record(json_part(summary, "record"), &run);
	json_set_bool(summary, "isCutOff", run.status.is_cut_off);
	json_set_bool(summary, "isSurveyDue",
		      !run_is_live(&run) && client->ops->is_survey_due(client, &run));
	json_set_string(summary, "successor", successor);
	json_set_strv(summary, "unapplied",
		      &(struct strv){ paths.items, MIN(paths.count, (size_t)UNAPPLIED_MAX) });
	return summary;
}

static void post(int socket, const char *id, const char *key, json_object *value)
{
	json_object *news = json_object_new_object();

	json_set_string(news, "id", id);
	json_set(news, key, value);
	protocol_send(socket, MSG_NEWS, news, (struct fd_list){ 0 }, IGNORED);
}

static void tell_if_changed(struct index *index, const char *id)
{
	scoped_json json_object *summary = index_sum_up(index->client, id);
	char digest[DIGEST_TEXT_SIZE];
	size_t length;

	if (!summary)
		return;

	const char *text = json_exact(summary, &length);
	digest_bytes(text, length, digest);
	if (str_eq(digest, json_get_string(index->told, id, "")))
		return;
	json_set_string(index->told, id, digest);
	post(index->socket.fd, id, "summary", TAKE(summary));
}

static void on_update(void *context, const struct update *update)
{
	struct index *index = context;
	const struct run *run = update->snapshot ? &update->snapshot->run : NULL;

	if (!run) {
		post(index->socket.fd, NULL, "isListed", json_object_new_boolean(true));
	} else if (update->kind == UPDATE_RUN_GONE) {
		json_object_object_del(index->told, run->id);
		post(index->socket.fd, run->id, "isGone", json_object_new_boolean(true));
	} else if (update->kind == UPDATE_CALL_BLOCKED) {
		post(index->socket.fd, run->id, "blocked", json_object_get(update->event));
	} else if (update->kind == UPDATE_RUN_APPEARED ||
		   (update->kind == UPDATE_RUN_CHANGED && (!run_is_live(run) || run->plan.id))) {
		tell_if_changed(index, run->id);
	}
}

static void look(void *context)
{
	struct index *index = context;
	json_object_iter each;

	json_object_object_foreachC(index->told, each)
		tell_if_changed(index, each.key);
	timer_start(&index->look, LOOK_EVERY_MS);
}

static void on_hang_up(void *context)
{
	loop_stop(context);
}

void index_serve(struct client *client, int socket, json_object *request)
{
	struct index index = { client, .told = json_object_new_object() };

	(void)request;
	if (loop_open(&index.loop, IGNORED) == 0) {
		watch_input(&index.socket, &index.loop, socket, on_hang_up, &index.loop);
		timer_init(&index.look, &index.loop, look, &index);
		timer_start(&index.look, LOOK_EVERY_MS);
		stream_open(client, &index.loop,
			    (struct stream_wants){ MIRROR_ENDED_RUNS, .routine = true }, on_update,
			    &index);
		loop_run(&index.loop, IGNORED);
	}
}

/* A record only grows, or is replaced. `sent` has its inode and how much of it. Says whether there
 * was more. */
static bool send_file(int socket, int dir, const char *name, json_object *sent)
{
	scoped_fd int file = fs_open_beneath(dir, name, O_RDONLY | O_NONBLOCK);
	int64_t offset = json_get_int(sent, "offset", -1);
	scoped_buf struct buf piece = { 0 };
	struct stat info;

	if (file < 0 || fstat(file, &info) < 0 || !S_ISREG(info.st_mode))
		return false;

	bool is_same = json_get_int(sent, "inode", 0) == (int64_t)info.st_ino &&
		       offset <= info.st_size;
	if (is_same && offset == info.st_size)
		return false;
	offset = is_same ? offset : 0;
	do {
		ssize_t got = pread(file, buf_reserve(&piece, PIECE_BYTES), PIECE_BYTES, offset);
		json_object *news = json_object_new_object();

		buf_commit(&piece, (size_t)MAX(got, 0));
		json_set_string(news, "name", name);
		json_set_int(news, "offset", offset);
		json_set_int(news, "size", info.st_size);
		if (protocol_send_bytes(socket, MSG_NEWS, news, &piece, IGNORED) < 0 || got <= 0)
			break;
		offset += got;
		buf_truncate(&piece, 0);
	} while (offset < info.st_size);
	json_set_int(sent, "inode", (int64_t)info.st_ino);
	json_set_int(sent, "offset", offset);
	return true;
}

static bool send_changes(int socket, int dir, json_object *sent)
{
	scoped_strv struct strv names = { 0 };
	scoped_strv struct strv stills = { 0 };
	bool has_sent = false;

	fs_list(dir, ".", &names);
	fs_list(dir, STILLS_FOLDER, &stills);
	strv_each(still, &stills)
		strv_adopt(&names, path_join(STILLS_FOLDER, still));
	strv_each(name, &names)
		if (mirror_takes_record(name))
			has_sent |= send_file(socket, dir, name, json_part(sent, name));
	json_object_object_foreach(sent, known, state) {
		if (state && !strv_contains(&names, known)) {
			post(socket, NULL, "removed", json_object_new_string(known));
			json_object_object_del(sent, known);
		}
	}
	return has_sent;
}

void records_serve(struct client *client, int socket, json_object *request)
{
	const char *id = json_get_string(request, "id", "");
	scoped_json json_object *sent = json_object_new_object();
	bool is_first = true;

	/* A task that leaves the queue gets another folder. */
	do {
		scoped_fd int dir = run_id_is_valid(id) ?
					    client->ops->open_records(client, id, NULL, IGNORED) :
					    -1;

		if ((dir >= 0 && send_changes(socket, dir, sent)) || is_first)
			post(socket, NULL, "isWhole", json_object_new_boolean(true));
		is_first = false;
	} while (poll(&(struct pollfd){ socket, .events = POLLIN }, 1, RECORDS_LOOK_MS) == 0);
}
