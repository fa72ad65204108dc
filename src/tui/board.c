/* Keeps what the dashboard knows, from a client's stream of updates and other programs' logs. */
#include "board.h"

#include "paddock/base/clock.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/client/recording.h"
#include "paddock/logview/entry.h"
#include "paddock/logview/loggers.h"
#include "paddock/model/event.h"
#include "paddock/policy/notice.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#define TAIL_BYTES MIB
#define LOOK_EVERY_MS 900

static void remove_denial(struct denials *denials, size_t index)
{
	struct denial *denial = &denials->items[index];

	free(denial->name);
	json_object_put(denial->event);
	memmove(denial, denial + 1, (--denials->count - index) * sizeof(*denial));
}

static bool are_alike(json_object *one, json_object *other)
{
	scoped_log_entry struct log_entry a = log_entry_of(one);
	scoped_log_entry struct log_entry b = log_entry_of(other);

	return str_eq(a.run, b.run) && str_eq(a.subject, b.subject) && str_eq(a.outcome, b.outcome);
}

/* Keeps a reference to `event`. */
static void add_denial(struct denials *denials, const char *run_id, const char *name,
		       json_object *event)
{
	int64_t at_ms = event_time(event) ? event_time(event) : clock_wall_ms();
	size_t place = denials->count;

	if (!denials->items)
		denials->items = xcalloc(DENIALS_MAX + 1, sizeof(*denials->items));
	while (place > 0 && denials->items[place - 1].at_ms > at_ms)
		place--;

	struct denial *denial = &denials->items[place];
	if (place > 0 && str_eq(denial[-1].name, name) && are_alike(denial[-1].event, event)) {
		denial--;
		json_object_put(denial->event);
	} else {
		memmove(denial + 1, denial, (denials->count++ - place) * sizeof(*denial));
		*denial = (struct denial){ .serial = ++denials->serial, .name = xstrdup(name) };
		str_copy(denial->run, sizeof(denial->run), run_id);
	}
	denial->event = json_object_get(event);
	denial->at_ms = at_ms;
	denial->count++;
	denials->changes++;
	if (denials->count > DENIALS_MAX)
		remove_denial(denials, 0);
}

int board_follow(struct board *board, const char *path, struct error *err)
{
	scoped_fd int file = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	scoped_free char *folder = xasprintf("%.*s.", (int)(path_base(path) - path), path);
	struct stat info = { 0 };

	if (file < 0 ? errno != ENOENT || !fs_is_folder(folder) : fstat(file, &info) < 0)
		return error_errno(err, "cannot follow %s", path);
	if (S_ISDIR(info.st_mode))
		return error_set(err, "cannot follow %s: it is a folder", path);
	board->logs = xgrow(board->logs, board->log_count, sizeof(*board->logs));

	struct followed_log *log = &board->logs[board->log_count++];
	log_reader_open(&log->reader, fd_take(&file));
	log->reader.path = xstrdup(path);
	log->reader.pauses = true;
	log->first_wanted = info.st_size - TAIL_BYTES;
	return 0;
}

/* What a line of unknown shape means is for the user to judge. */
static bool is_shown(json_object *event)
{
	return event_is_blocked(event) ||
	       (!json_get_string(event, "event", NULL) &&
		!str_after(json_get_string(event, "action", ""), "allow"));
}

static void report(struct denials *denials, const char *name, const struct error *err)
{
	scoped_json json_object *event = json_object_new_object();

	json_set_string(event, "message", err->text);
	add_denial(denials, "", name, event);
}

static enum log_result read_line(struct board *board, struct followed_log *log)
{
	const char *name = path_base(log->reader.path);
	struct log_line line;
	struct error err;
	enum log_result result = log_read_line(&log->reader, true, &line, &err);

	if (result == LOG_END)
		log->first_wanted = 0;
	if (result == LOG_FAILED) {
		report(&board->denials, name, &err);
		log_reader_close(&log->reader);
	}
	if (result != LOG_EVENT || line.offset < log->first_wanted)
		return result;

	scoped_json json_object *event = log_parse(&line, &err);
	if (!event) {
		report(&board->denials, name, &err);
	} else if (is_shown(event)) {
		add_denial(&board->denials, "", name, event);
		board->blocked_in_logs += event_is_blocked(event);
	}
	return result;
}

bool board_read_logs(struct board *board, int64_t deadline_ms)
{
	bool has_more = false;

	for (size_t i = 0; i < board->log_count; i++) {
		struct followed_log *log = &board->logs[i];

		while (log->reader.path && read_line(board, log) != LOG_END) {
			if (clock_awake_ms() >= deadline_ms) {
				has_more = true;
				break;
			}
		}
	}
	return has_more;
}

static void gauge_add(struct gauge *gauge, const struct usage *usage)
{
	if (gauge->count == GAUGE_LENGTH) {
		gauge->count--;
		memmove(gauge->cpu, gauge->cpu + 1, gauge->count * sizeof(float));
		memmove(gauge->memory, gauge->memory + 1, gauge->count * sizeof(float));
	}
	gauge->cpu[gauge->count] = (float)usage->cpu_percent;
	gauge->memory[gauge->count++] = (float)usage->memory;
}

const struct gauge *board_gauge(const struct board_run *entry, const char *request_id)
{
	for (size_t i = 0; i < entry->gauge_count; i++)
		if (str_eq(entry->gauges[i].id, request_id))
			return &entry->gauges[i];
	return NULL;
}

static void take_sample(struct board_run *entry)
{
	const struct snapshot *snapshot = entry->snapshot;
	struct gauge *gauges = xcalloc(snapshot->request_count + 1, sizeof(*gauges));
	size_t count = 1;

	gauges[0] = entry->gauges[0];
	gauge_add(&gauges[0], &snapshot->run.status.usage);
	for (size_t i = 0; i < snapshot->request_count; i++) {
		const struct request *request = &snapshot->requests[i];
		const struct gauge *known = board_gauge(entry, request->id);

		if (request->state != REQUEST_RUNNING)
			continue;
		if (known)
			gauges[count] = *known;
		str_copy(gauges[count].id, REQUEST_ID_SIZE, request->id);
		gauge_add(&gauges[count++], &request->usage);
	}
	free(entry->gauges);
	entry->gauges = gauges;
	entry->gauge_count = count;
	entry->sample_ms = snapshot->sample_ms;
}

static void load_history(const struct board *board, struct board_run *entry)
{
	scoped_recording struct recording *recording =
		recording_open(board->client, run_of(entry)->id, NULL, IGNORED);
	struct usage readings[GAUGE_LENGTH];
	size_t count = recording_usage(recording, USAGE_LATEST, readings, GAUGE_LENGTH);

	for (size_t i = 0; i < count; i++) {
		gauge_add(&entry->gauges[0], &readings[i]);
		entry->sample_ms = readings[i].at_ms;
	}
}

static int in_list_order(const void *a, const void *b)
{
	const struct run *one = run_of(*(struct board_run *const *)a);
	const struct run *other = run_of(*(struct board_run *const *)b);
	int by_start = one->started_ms < other->started_ms ? -1 : 1;

	if (one->started_ms == other->started_ms)
		by_start = strcmp(one->id, other->id);
	if (run_is_live(one) != run_is_live(other))
		return run_is_live(one) ? -1 : 1;
	return run_is_live(one) ? by_start : -by_start;
}

static void sort(struct board *board)
{
	if (board->count > 0)
		qsort(board->runs, board->count, sizeof(struct board_run *), in_list_order);
}

const struct board_run *board_find(const struct board *board, const char *run_id)
{
	for (size_t i = 0; i < board->count; i++)
		if (str_eq(run_of(board->runs[i])->id, run_id))
			return board->runs[i];
	return NULL;
}

/* The stream tells only of runs that have appeared. */
static struct board_run **slot_of(const struct board *board, const struct snapshot *snapshot)
{
	struct board_run **slot = board->runs;

	while ((*slot)->snapshot != snapshot)
		slot++;
	return slot;
}

static void add_run(struct board *board, const struct snapshot *snapshot)
{
	struct board_run *entry = NEW(struct board_run, snapshot, .gauge_count = 1,
				      .gauges = xcalloc(1, sizeof(struct gauge)));

	if (run_is_live(&snapshot->run) && !snapshot->run.plan.machine)
		load_history(board, entry);
	board->runs = xreallocarray(board->runs, board->count + 1, sizeof(struct board_run *));
	board->runs[board->count++] = entry;
}

static void remove_run(struct board *board, struct board_run **slot)
{
	for (size_t i = board->denials.count; i-- > 0;)
		if (str_eq(board->denials.items[i].run, run_of(*slot)->id))
			remove_denial(&board->denials, i);
	free((*slot)->gauges);
	free(*slot);
	memmove(slot, slot + 1,
		(--board->count - (size_t)(slot - board->runs)) * sizeof(struct board_run *));
}

static void take_change(struct board *board, struct board_run *entry)
{
	const struct run *run = run_of(entry);
	const struct run_status *now = &run->status, *told = &entry->told;
	bool is_routine = now->state == told->state && now->pending == told->pending &&
			  now->prompts == told->prompts && now->blocked == told->blocked &&
			  now->bells == told->bells &&
			  now->agent.attention == told->agent.attention &&
			  now->agent.question == told->agent.question &&
			  now->standing.check == told->standing.check &&
			  now->standing.merges == told->standing.merges && !entry->has_request_news;

	if (!run_is_live(run))
		sort(board);
	else if (entry->snapshot->sample_ms != entry->sample_ms)
		take_sample(entry);
	entry->told = *now;
	entry->has_request_news = false;
	board->handlers->changed(board->context, is_routine ? run : NULL);
}

static void on_update(void *context, const struct update *update)
{
	struct board *board = context;
	const struct snapshot *snapshot = update->snapshot;

	switch (update->kind) {
	case UPDATE_RUN_APPEARED:
		add_run(board, snapshot);
		break;
	case UPDATE_RUN_CHANGED:
		take_change(board, *slot_of(board, snapshot));
		break;
	case UPDATE_RUN_GONE:
		remove_run(board, slot_of(board, snapshot));
		break;
	case UPDATE_REQUEST_OPENED:
	case UPDATE_REQUEST_CHANGED:
	case UPDATE_REQUEST_CLOSED:
		(*slot_of(board, snapshot))->has_request_news = true;
		break;
	case UPDATE_ALERT:
		board->handlers->alerted(board->context, &snapshot->run,
					 json_get_string(update->event, "text", ""),
					 json_get_time(update->event, "at"));
		break;
	case UPDATE_CALL_BLOCKED:
		add_denial(&board->denials, snapshot->run.id, snapshot->run.plan.name,
			   update->event);
		break;
	case UPDATE_LISTED:
		sort(board);
		board->handlers->changed(board->context, NULL);
		break;
	}
}

void board_open(struct board *board, const struct client *client, struct loop *loop,
		size_t most_ended, const struct board_handlers *handlers, void *context)
{
	*board = (struct board){ .client = client, .handlers = handlers, .context = context };
	board->stream =
		stream_open(client, loop,
			    (struct stream_wants){ most_ended, .routine = true, .alerts = true },
			    on_update, board);
}

static const struct snapshot *find_neediest(const struct board *board, const struct strv *passed)
{
	const struct snapshot *best = NULL;

	for (size_t i = 0; i < board->count; i++) {
		const struct run *run = run_of(board->runs[i]);

		if (run_need(run) && !strv_contains(passed, run->id) &&
		    (!best || run_need(run) < run_need(&best->run)))
			best = board->runs[i]->snapshot;
	}
	return best;
}

const struct snapshot *board_next_needy(const struct board *board, struct strv *visited)
{
	const struct snapshot *next = find_neediest(board, visited);
	scoped_strv struct strv last = { 0 };

	if (!next && visited->count > 0) {
		strv_push(&last, visited->items[visited->count - 1]);
		strv_free(visited);
		next = find_neediest(board, &last);
	}
	next = next ? next : find_neediest(board, visited);
	if (next)
		strv_push(visited, next->run.id);
	return next;
}

static int by_turn(const void *a, const void *b)
{
	const struct board_request *first = a, *second = b;
	const struct request *one = first->request, *other = second->request;

	if (first->turn != second->turn)
		return first->turn < second->turn ? -1 : 1;
	if (one->asked_ms == other->asked_ms)
		return strverscmp(one->id, other->id);
	return one->asked_ms < other->asked_ms ? -1 : 1;
}

struct board_request *board_pending(const struct board *board, size_t *count)
{
	struct board_request *list = xcalloc(1, sizeof(*list));

	*count = 0;
	for (size_t i = 0; i < board->count; i++) {
		const struct snapshot *snapshot = board->runs[i]->snapshot;

		for (size_t j = 0, turn = 0; j < snapshot->request_count; j++) {
			if (snapshot->requests[j].state != REQUEST_PENDING)
				continue;
			list = xreallocarray(list, *count + 1, sizeof(*list));
			list[(*count)++] = (struct board_request){ &snapshot->run,
								   &snapshot->requests[j], turn++ };
		}
	}
	qsort(list, *count, sizeof(*list), by_turn);
	return list;
}

int board_request_index(const struct board_request *list, size_t count, const char *id)
{
	for (size_t i = 0; i < count; i++)
		if (str_eq(list[i].request->id, id))
			return (int)i;
	return 0;
}

/* An ended run sends no news of having been restored. */
static bool is_still_cut_off(const struct board *board, const struct run *run)
{
	scoped_run struct run now = { 0 };

	return run->status.is_cut_off &&
	       board->client->ops->load(board->client, run->id, &now, IGNORED) == 0 &&
	       now.status.is_cut_off;
}

/* A task that has started from its result has the same changes, and means to. */
static bool is_handed_on(const struct board *board, const struct run *run)
{
	for (size_t i = 0; i < board->count; i++)
		if (run_of(board->runs[i])->plan.after &&
		    str_eq(run_of(board->runs[i])->plan.after, run->id))
			return true;
	return false;
}

void board_update_remarks(struct board *board, int64_t awake_ms)
{
	struct remarks *remarks = &board->remarks;

	if (remarks->looked_ms && awake_ms - remarks->looked_ms < LOOK_EVERY_MS)
		return;

	scoped_json json_object *writers = json_object_new_object();
	scoped_free char *first = NULL;
	size_t shared = 0;

	json_object_put(remarks->counts);
	free(remarks->warning);
	strv_free(&remarks->cut_off);
	*remarks = (struct remarks){ awake_ms, .counts = json_object_new_object() };
	for (size_t i = 0; i < board->count; i++) {
		const struct run *run = run_of(board->runs[i]);
		scoped_strv struct strv paths = { 0 };

		if (is_still_cut_off(board, run))
			strv_push(&remarks->cut_off, run->id);
		if (plan_keeps_changes(&run->plan) && !run->status.is_put_away &&
		    run->status.standing.merges != MERGES_DONE)
			board->client->ops->unapplied(board->client, run->id, &paths);
		if (paths.count > 1)
			json_set_int(remarks->counts, run->id, (int64_t)paths.count - 1);
		if (paths.count > 1 && is_handed_on(board, run))
			continue;
		for (size_t j = 1; j < paths.count; j++) {
			scoped_free char *key = xasprintf("%s/%s", paths.items[0], paths.items[j]);
			int64_t other = json_get_int(writers, key, -1);

			/* A file is counted once, however many have changed it. */
			json_set_int(writers, key, other == -1 ? (int64_t)i : -2);
			if (other < 0 ||
			    str_eq(run_group(run_of(board->runs[other])), run_group(run)) ||
			    shared++ > 0)
				continue;

			const struct run *earlier = run_of(board->runs[other]);
			first = xasprintf("%s is changed by both %s (%s) and %s (%s)",
					  paths.items[j], earlier->plan.name,
					  run_short_id(earlier->id), run->plan.name,
					  run_short_id(run->id));
		}
	}
	if (first)
		remarks->warning = shared > 1 ?
					   xasprintf("! %s; %zu more such", first, shared - 1) :
					   xasprintf("! %s", first);
}

void board_look_again(struct board *board)
{
	board->remarks.looked_ms = 0;
	board->deeds++;
	stream_rescan(board->stream);
}

int board_run_notice_command(struct board *board, const struct settings *settings,
			     const struct run *run, const char *text, struct error *err)
{
	const struct snapshot *snapshot = board_find(board, run->id)->snapshot;
	struct notice_pace pace = { json_get_int(board->paces, run->plan.machine, 0) };
	scoped_free char *named = xasprintf("%s: %s", run->plan.machine, text);
	struct notice notice = { run, run_need(run) ? attention_names[run_need(run)] : "bell",
				 .text = named };

	if (notice_rest_ms(&pace) > 0)
		return 0;
	notice_count(&pace);
	board->paces = board->paces ? board->paces : json_object_new_object();
	json_set_int(board->paces, run->plan.machine, pace.spent_ms);
	for (size_t i = 0; i < snapshot->request_count; i++)
		if (snapshot->requests[i].state == REQUEST_PENDING)
			notice.request = &snapshot->requests[i];
	return notice_run_command(settings, &notice, err);
}

void board_close(struct board *board)
{
	json_release(&board->paces);
	stream_close(board->stream);
	for (size_t i = 0; i < board->count; i++) {
		free(board->runs[i]->gauges);
		free(board->runs[i]);
	}
	free(board->runs);
	while (board->denials.count > 0)
		remove_denial(&board->denials, board->denials.count - 1);
	free(board->denials.items);
	for (size_t i = 0; i < board->log_count; i++)
		log_reader_close(&board->logs[i].reader);
	free(board->logs);
	json_object_put(board->remarks.counts);
	free(board->remarks.warning);
	strv_free(&board->remarks.cut_off);
}
