/* Hands each operation to the client of the machine that has its run. */
#include "paddock/machines/fleet.h"

#include <errno.h>
#include <poll.h>
#include <sys/inotify.h>

#include "far.h"
#include "paddock/base/fs.h"
#include "paddock/client/local.h"
#include "travel.h"

struct fleet {
	struct client here;
	bool shows_here;
	pid_t owner; /* a chore adds no machine */
	struct client *others;
	size_t count;
	int *fds; /* the control socket and the mirror of each */
	struct fd_list needed;
	int news; /* where those that join are to send theirs; or -1 */
};

static struct fleet *fleet_of(const struct client *client)
{
	return client->data;
}

/* This machine comes first, so that no other can pass a run off as one of its. */
static const struct client *owner_of_id(const struct client *client, const char *id)
{
	const struct fleet *fleet = fleet_of(client);

	if (fleet->shows_here && local_has_run(&fleet->here, id))
		return &fleet->here;
	for (size_t i = 0; run_id_is_valid(id) && i < fleet->count; i++)
		if (fs_exists(far_of(&fleet->others[i])->mirror, id))
			return &fleet->others[i];
	return &fleet->here;
}

/* Only a machine's own client marks a plan, and one that has left stays in the list, closed. */
static const struct client *owner_of_plan(const struct client *client, const struct plan *plan)
{
	const struct fleet *fleet = fleet_of(client);

	for (size_t i = fleet->count; plan->machine && i-- > 0;)
		if (str_eq(far_of(&fleet->others[i])->machine.name, plan->machine))
			return &fleet->others[i];
	return &fleet->here;
}

// clang-format off
#define RUN const struct run *run
#define ERR struct error *err
#define BY_ID owner_of_id(client, id)
#define BY_RUN owner_of_plan(client, &run->plan)
#define BY_LAUNCH owner_of_plan(client, launch->plan)
#define LIST(...) __VA_ARGS__

/* Its type, its name, whose it is, its parameters after the client, and their names. */
#define HANDED_ON(EACH) \
	EACH(int, load, BY_ID, (const char *id, struct run *run, ERR), (id, run, err)) \
	EACH(char *, successor, BY_ID, (const char *id), (id)) \
	EACH(int, connect, BY_ID, (const char *id, int patience_ms, ERR), (id, patience_ms, err)) \
	EACH(int, open_records, BY_ID, (const char *id, const char *job, ERR), (id, job, err)) \
	EACH(int, launch, BY_LAUNCH, (const struct launch *launch, char id[RUN_ID_SIZE], ERR), (launch, id, err)) \
	EACH(int, start_task, BY_LAUNCH, (const struct launch *launch, char id[RUN_ID_SIZE], ERR), (launch, id, err)) \
	EACH(int, plan_rerun, BY_RUN, (RUN, const struct strv *command, struct plan *plan, ERR), (run, command, plan, err)) \
	EACH(int, plan_continue, BY_RUN, (RUN, struct plan *plan, ERR), (run, plan, err)) \
	EACH(int, plan_fork, BY_RUN, (RUN, int64_t from, const char *prompt, struct plan *plan, ERR), (run, from, prompt, plan, err)) \
	EACH(int, cancel, BY_RUN, (RUN, ERR), (run, err)) \
	EACH(int, dismiss, BY_RUN, (RUN, ERR), (run, err)) \
	EACH(int, remove, BY_RUN, (RUN, ERR), (run, err)) \
	EACH(int, discard, BY_RUN, (RUN, ERR), (run, err)) \
	EACH(int, check_removal, BY_RUN, (RUN, ERR), (run, err)) \
	EACH(int, follow_pull, BY_RUN, (RUN, ERR), (run, err)) \
	EACH(int, put_away, BY_RUN, (RUN, bool is_away, ERR), (run, is_away, err)) \
	EACH(int, diff, BY_RUN, (RUN, const struct span *span, const struct selection *selection, const struct diff_handlers *handlers, void *context, ERR), (run, span, selection, handlers, context, err)) \
	EACH(int, apply, BY_RUN, (RUN, const struct selection *selection, struct outcome *outcome, ERR), (run, selection, outcome, err)) \
	EACH(json_object *, outbox, BY_RUN, (RUN, int64_t hashed_bytes), (run, hashed_bytes)) \
	EACH(int, checkpoints, BY_RUN, (RUN, struct checkpoints *list, ERR), (run, list, err)) \
	EACH(int, rewind, BY_RUN, (RUN, const struct rewind_order *order, struct rewind_result *result, ERR), (run, order, result, err)) \
	EACH(bool, is_survey_due, BY_RUN, (RUN), (run)) \
	EACH(int, survey, BY_RUN, (struct run *run, ERR), (run, err)) \
	EACH(int, check, BY_RUN, (RUN, const struct check_order *order, struct check_record *record, ERR), (run, order, record, err)) \
	EACH(bool, last_check, BY_RUN, (RUN, struct check_record *record), (run, record)) \
	EACH(int, sync, BY_RUN, (RUN, struct progress progress, struct sync_result *result, ERR), (run, progress, result, err)) \
	EACH(int, merge, BY_RUN, (RUN, const struct landing_order *order, struct landing *landing, ERR), (run, order, landing, err)) \
	EACH(int, publish, BY_RUN, (RUN, const struct landing_order *order, struct landing *landing, ERR), (run, order, landing, err)) \
	EACH(int, review, BY_RUN, (RUN, const struct review_order *order, struct review *review, ERR), (run, order, review, err)) \
	EACH(int, read_file, BY_RUN, (RUN, const char *path, struct buf *text, ERR), (run, path, text, err)) \
	EACH(int, hand_over, BY_RUN, (RUN, const struct node *file, const char *name, struct buf *path, ERR), (run, file, name, path, err)) \
	EACH(int, edit, BY_RUN, (RUN, const struct file_edit *edit, struct progress progress, ERR), (run, edit, progress, err)) \
	EACH(int, blame, BY_RUN, (RUN, const char *path, struct blame *blame, ERR), (run, path, blame, err))

#define DEFINE(type, op, whose, parameters, names) \
	static type fleet_##op(const struct client *client, LIST parameters) \
	{ \
		const struct client *owner = whose; \
\
		return owner->ops->op(owner, LIST names); \
	}
#define ROW(type, op, ...) .op = fleet_##op,

HANDED_ON(DEFINE)
// clang-format on

static void unapplied(const struct client *client, const char *id, struct strv *paths)
{
	const struct client *owner = BY_ID;

	owner->ops->unapplied(owner, id, paths);
}

static void processes(const struct client *client, RUN, pid_t init, struct processes *list)
{
	const struct client *owner = BY_RUN;

	owner->ops->processes(owner, run, init, list);
}

static int await_records(const struct client *client, const char *id, ERR)
{
	const struct client *owner = BY_ID;

	return owner->ops->await_records ? owner->ops->await_records(owner, id, err) : 0;
}

static int open_blocked(const struct client *client, const char *id)
{
	const struct client *owner = BY_ID;

	return owner->ops->open_blocked ? owner->ops->open_blocked(owner, id) : -1;
}

static int reach_port(const struct client *client, RUN, int port)
{
	const struct client *owner = BY_RUN;

	return owner->ops->reach_port ? owner->ops->reach_port(owner, run, port) : port;
}

static int join(struct fleet *fleet, const char *name, bool is_lasting, struct error *err)
{
	struct client other = { 0 };

	if (far_open(&other, &fleet->here, name, is_lasting, err) < 0) {
		client_close(&other);
		return -1;
	}
	fleet->others = xgrow(fleet->others, fleet->count, sizeof(other));
	fleet->fds = xreallocarray(fleet->fds, fleet->count + 1, 2 * sizeof(int));
	fleet->fds[2 * fleet->count] = far_of(&other)->control;
	fleet->fds[2 * fleet->count + 1] = far_of(&other)->mirror;
	fleet->others[fleet->count++] = other;
	fleet->needed = (struct fd_list){ fleet->fds, 2 * fleet->count };
	if (fleet->news >= 0)
		other.ops->send_news_to(&other, fleet->news);
	return 0;
}

static int follow_machines(struct fleet *fleet, struct error *err)
{
	scoped_strv struct strv names = { 0 };

	machines_list(&names);
	for (size_t i = 0; i < fleet->count; i++) {
		struct far *far = far_of(&fleet->others[i]);

		if (!strv_contains(&names, far->machine.name)) {
			fd_close(&far->control);
			fd_close(&far->mirror);
			fleet->fds[2 * i] = fleet->fds[2 * i + 1] = -1;
		} else if (far->control >= 0) {
			strv_remove(&names, far->machine.name);
		}
	}
	strv_each(name, &names) {
		scoped_machine struct machine machine = { 0 };

		if (machine_load(&machine, name, err) < 0 ||
		    (!machine_is_recipe(&machine) && join(fleet, name, true, err) < 0))
			return -1;
	}
	return 0;
}

static int by_text(const void *one, const void *other)
{
	return strcmp(*(char *const *)one, *(char *const *)other);
}

static void list(const struct client *client, bool all, struct strv *ids)
{
	const struct fleet *fleet = fleet_of(client);
	scoped_strv struct strv found = { 0 };

	if (all && fleet->shows_here && fleet->owner == getpid())
		follow_machines(fleet_of(client), IGNORED);
	if (fleet->shows_here)
		fleet->here.ops->list(&fleet->here, all, &found);
	for (size_t i = 0; i < fleet->count; i++)
		fleet->others[i].ops->list(&fleet->others[i], all, &found);
	if (found.count > 0)
		qsort(found.items, found.count, sizeof(char *), by_text);
	for (size_t i = 0; i < found.count; i++)
		if (i == 0 || !str_eq(found.items[i], found.items[i - 1]))
			strv_push(ids, found.items[i]);
}

static int watch(const struct client *client)
{
	const struct fleet *fleet = fleet_of(client);
	int watcher = fleet->here.ops->watch(&fleet->here);

	for (int is_made = 0; watcher >= 0 && is_made < 2; is_made++) {
		scoped_free char *folder = machines_folder(is_made);

		if (fs_make_folders(folder, IGNORED) == 0)
			inotify_add_watch(watcher, folder, IN_MOVED_TO | IN_DELETE);
	}
	return watcher;
}

static void send_news_to(const struct client *client, int socket)
{
	struct fleet *fleet = fleet_of(client);

	if (fleet->news < 0 || poll(&(struct pollfd){ .fd = fleet->news }, 1, 0) > 0) {
		fd_close(&fleet->news);
		fleet->news = fd_dup(socket);
	}
	for (size_t i = 0; i < fleet->count; i++)
		fleet->others[i].ops->send_news_to(&fleet->others[i], socket);
}

static void list_fds(const struct client *client, int fds[CLIENT_FDS_MAX])
{
	const struct fleet *fleet = fleet_of(client);

	fleet->here.ops->list_fds(&fleet->here, fds);
}

static void close_fleet(struct client *client)
{
	struct fleet *fleet = fleet_of(client);

	for (size_t i = 0; i < fleet->count; i++)
		client_close(&fleet->others[i]);
	client_close(&fleet->here);
	free(fleet->others);
	free(fleet->fds);
	fd_close(&fleet->news);
	client->more_fds = NULL;
	free(TAKE(client->data));
}

/* As with one other machine, those that only commands use are missing. */
static const struct client_ops fleet_ops = { .close = close_fleet,
					     .list_fds = list_fds,
					     .list = list,
					     .watch = watch,
					     .unapplied = unapplied,
					     .processes = processes,
					     .send_news_to = send_news_to,
					     .await_records = await_records,
					     .open_blocked = open_blocked,
					     .reach_port = reach_port,
					     HANDED_ON(ROW) };

int fleet_open(struct client *client, const char *name, struct error *err)
{
	scoped_strv struct strv names = { 0 };

	machines_list(&names);
	if ((!name && names.count == 0) || client->ops == &fleet_ops)
		return 0;
	if (local_create(client, err) < 0)
		return -1;

	struct fleet *fleet = NEW(struct fleet, *client, !name, getpid(), .news = -1);
	client->ops = &fleet_ops;
	client->data = fleet;
	client->more_fds = &fleet->needed;
	return name ? join(fleet, name, false, err) : follow_machines(fleet, err);
}

int fleet_send_work(const struct client *client, const char *workspace, struct progress progress,
		    struct strv *options, struct error *err)
{
	return travel_begin(far_of(fleet_of(client)->others), workspace, progress, options, err);
}
