#include "paddock/workspace/collector.h"

#include "paddock/base/clock.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/files/node.h"
#include "paddock/model/event.h"
#include "paddock/sandbox/sandbox.h"
#include "paddock/store/folder.h"
#include "paddock/store/journal.h"
#include "paddock/wire/chore.h"
#include "paddock/workspace/outbox.h"

#define FIRST_LOOK_MS 100
#define DISK_LOOK_MS 200
#define LOOK_MS SECOND_MS
#define REST_FACTOR 10
#define DEPTH_MAX 200
#define HASHED_MAX_BYTES (4 * GIB)

struct collector {
	const struct part_context *with;
	const struct strv *artifacts;
	int64_t since_ms; /* by the wall clock */
	struct chore chore;
	struct timer next;
	int64_t started_ms;
	size_t copied; /* of the artifacts */
	bool is_last;
};

/* The room that is taken by what has changed below a folder since a time. */
static int64_t count_used(int dir, int64_t since_ms, int depth)
{
	scoped_strv struct strv names = { 0 };
	int64_t used = 0;
	struct stat info;

	fs_list(dir, ".", &names);
	strv_each(name, &names) {
		if (fstatat(dir, name, &info, AT_SYMLINK_NOFOLLOW) < 0)
			continue;
		if (time_ns(info.st_ctim) / 1000000 >= since_ms)
			used += info.st_blocks * 512 /
				(S_ISDIR(info.st_mode) ? 1 : (int64_t)MAX(info.st_nlink, 1U));

		bool goes_deeper = S_ISDIR(info.st_mode) && depth < DEPTH_MAX;
		scoped_fd int folder = goes_deeper ? node_open_folder(dir, name) : -1;
		used += folder < 0 ? 0 : count_used(folder, since_ms, depth + 1);
	}
	return used;
}

/* In a folder that it shares, what others write counts too. */
static int64_t measure_disk(const struct collector *collector)
{
	static const char *const own[] = { FOLDER_WORK,	 FOLDER_OUTBOX, "tmp",
					   FOLDER_UPPER, FOLDER_REPO,	FOLDER_VIEWS };
	const struct part_context *with = collector->with;
	const struct plan *plan = &with->run->plan;
	scoped_free char *home = state_home_path(with->state, plan);
	scoped_strv struct strv paths = { 0 };
	int64_t used = 0;

	for (size_t i = 0; i < ARRAY_LEN(own); i++)
		strv_push(&paths, own[i]);
	strv_push(&paths, home ? home : FOLDER_HOME);
	strv_extend(&paths, &plan->write);
	strv_extend(&paths, &with->run->given_to_write);
	if (plan->mode == MODE_LIVE)
		strv_push(&paths, plan->workspace);
	strv_each(path, &paths) {
		scoped_fd int dir = fs_open_folder(with->dir, path);

		used += dir < 0 ? 0 : count_used(dir, collector->since_ms, 0);
	}
	return used;
}

/* With no mounts the run's root is the host's, so only what it may write, less the agent's own, is
 * its. */
static const struct strv *list_copyable(const struct part_context *with, struct strv *folders)
{
	static const char *const names[] = { FOLDER_WORK, FOLDER_HOME, "tmp", "inbox" };

	if (!plan_promises(&with->run->plan)->files || plan_promises(&with->run->plan)->mounts)
		return NULL;
	strv_free(folders);
	for (size_t i = 0; i < ARRAY_LEN(names); i++)
		strv_adopt(folders, path_join(with->run->dir, names[i]));
	strv_each(path, &with->run->plan.write)
		strv_adopt(folders, fs_resolve(path));
	return folders;
}

int collector_copy(const struct part_context *with, const struct strv *paths, size_t first,
		   struct message *result, struct error *err)
{
	scoped_free char *outbox = plan_promises(&with->run->plan)->mounts ?
					   xstrdup(INSIDE_OUTBOX) :
					   path_join(with->run->dir, FOLDER_OUTBOX);
	json_object *events = json_object_new_array();
	scoped_strv struct strv copyable = { 0 };

	json_set(result->body, "artifacts", events);
	/* So that a run cannot have files copied for it that it could not read. */
	if (namespaces_drop_privileges(err) < 0)
		return -1;
	for (size_t i = first; i < paths->count; i++) {
		scoped_free char *path = path_absolute(with->sandbox->cwd, paths->items[i]);

		if (path_within(path, outbox))
			continue;

		scoped_free char *name = outbox_add(with->dir, with->sandbox->handles[HANDLE_ROOT],
						    list_copyable(with, &copyable), path, err);
		json_object_array_add(events, event_artifact(path, name, name ? NULL : err->text));
	}
	return 0;
}

static int look(const void *subject, struct message *result, struct error *err)
{
	const struct collector *collector = subject;
	const struct part_context *with = collector->with;
	const struct plan *plan = &with->run->plan;

	if (plan->limits.disk) {
		node_override_modes();
		json_set_int(result->body, "used", measure_disk(collector));
	}

	json_set_int(result->body, "copied", (int64_t)collector->artifacts->count);
	/* Each is copied soon after it is named, and once more at the end. */
	if (collector_copy(with, collector->artifacts, collector->is_last ? 0 : collector->copied,
			   result, err) < 0)
		return -1;
	if (collector->is_last)
		json_set(result->body, "outbox", outbox_list(with->dir, HASHED_MAX_BYTES));
	return 0;
}

static void check_disk(struct collector *collector, int64_t used)
{
	const struct part_context *with = collector->with;
	int64_t limit = with->run->limits.disk;
	char text[UNIT_TEXT_SIZE];

	if (!limit || used < limit || with->ordered_end != END_EXIT ||
	    (collector->is_last && with->exit_code == 0))
		return;

	scoped_free char *reason = xasprintf("it has written more than its %s",
					     size_format(limit, text));
	journal_note(with->journal, event_limit("disk", limit, reason));
	part_stop(with, END_DISK);
}

static void note_artifact(const struct part_context *with, json_object *event)
{
	const char *failure = json_get_string(event, "reason", NULL);

	if (failure)
		part_notice(with, "%s is not in the outbox: %s", json_get_string(event, "path", ""),
			    failure);
	journal_note(with->journal, json_object_get(event));
}

static void on_looked(void *context, struct message *result, const struct error *err)
{
	struct collector *collector = context;
	const struct part_context *with = collector->with;
	json_object *body = result ? result->body : NULL, *event;
	int64_t taken_ms = clock_awake_ms() - collector->started_ms;

	(void)err;
	collector->copied = (size_t)json_get_int(body, "copied", (int64_t)collector->copied);
	check_disk(collector, json_get_int(body, "used", 0));

	if (!collector->is_last) {
		timer_start(&collector->next, MAX(with->run->limits.disk ? DISK_LOOK_MS : LOOK_MS,
						  REST_FACTOR * taken_ms));
		return;
	}
	/* Only now, since until the end a missing file may still be made. */
	json_each(event, json_get(body, "artifacts", json_type_array))
		note_artifact(with, event);
	with->run->outbox = json_object_get(json_get(body, "outbox", json_type_array));
	part_done(with);
}

static void start_look(void *context)
{
	struct collector *collector = context;
	const struct part_context *with = collector->with;
	struct chore_order order = { look,
				     collector,
				     { with->dir, with->sandbox->handles[HANDLE_ROOT] } };
	struct error err;

	collector->started_ms = clock_awake_ms();
	if (collector->is_last || with->run->limits.disk ||
	    collector->copied < collector->artifacts->count)
		chore_start(&collector->chore, with->loop, order, on_looked, collector, &err);
	if (!collector->is_last && !chore_is_running(&collector->chore) && with->run->limits.disk)
		timer_start(&collector->next, LOOK_MS);
}

void collector_notice_artifacts(struct collector *collector)
{
	if (collector->copied < collector->artifacts->count &&
	    !collector->with->has_command_ended && !chore_is_running(&collector->chore))
		timer_hasten(&collector->next, FIRST_LOOK_MS);
}

struct collector *collector_open(const struct part_context *with, const struct strv *artifacts,
				 int64_t since_ms)
{
	struct collector *collector = NEW(struct collector, with, artifacts, .since_ms = since_ms);

	timer_init(&collector->next, with->loop, start_look, collector);
	return collector;
}

static void start(void *part)
{
	struct collector *collector = part;
	const struct run *run = collector->with->run;

	if (run->limits.disk)
		timer_start(&collector->next, FIRST_LOOK_MS);
}

static void end(void *part)
{
	struct collector *collector = part;

	timer_stop(&collector->next);
	chore_cancel(&collector->chore);
}

/* Most runs leave nothing to look at, and are spared the chore. */
static bool settle(void *part)
{
	struct collector *collector = part;
	const struct part_context *with = collector->with;
	scoped_strv struct strv names = { 0 };

	if (!collector->is_last) {
		end(collector);
		collector->is_last = true;
		fs_list_some(with->dir, FOLDER_OUTBOX, 1, &names, NULL);
		if (names.count > 0 || collector->artifacts->count > 0 || with->run->limits.disk)
			start_look(collector);
	}
	return !chore_is_running(&collector->chore);
}

static void close_part(void *collector)
{
	end(collector);
	free(collector);
}

const struct part_type collector_part = {
	.start = start, .end = end, .settle = settle, .close = close_part
};
