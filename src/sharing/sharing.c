#include "paddock/sharing/sharing.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

#include "checks.h"
#include "paddock/base/fs.h"
#include "paddock/base/list.h"
#include "paddock/base/path.h"
#include "paddock/inbox/inbox.h"
#include "paddock/sandbox/access.h"
#include "paddock/sandbox/graft.h"
#include "paddock/sandbox/interior.h"
#include "paddock/sandbox/sandbox.h"
#include "paddock/store/record.h"
#include "paddock/wire/socket.h"

#define WORDS_MAX_BYTES 1000
#define PATIENCE_S 10
#define GRAFTS_MAX 200

/* An order or a request. A denial frees it, as does answer(). */
struct ask {
	struct sharing *sharing;
	struct peer asker;
	enum { LOOKING, WAITING, QUEUED, MOUNTING } stage;
	char *path;
	char *real; /* as its card showed it; or NULL */
	bool writes, revokes, is_runs;
	struct ticket ticket;
	struct chore chore;
	struct graft *graft; /* that it is mounting */
	struct strv holders; /* of what it has cut */
	struct ask *next;
};

struct sharing {
	const struct part_context *with;
	struct sharing_needs needs;
	struct strv writable; /* where Landlock lets the run write */
	struct strv tops;     /* the folders at the top of its root */
	struct graft *grafts; /* newest first */
	size_t mounted;	      /* in all */
	struct ask *asks;     /* oldest first */
	struct timer next;
	struct strv untold;
};

static void free_grafts(struct graft *grafts)
{
	list_each_safe(graft, grafts)
		graft_free(graft);
}

/* Takes over the message. */
static void answer(struct ask *ask, json_object *message)
{
	struct sharing *sharing = ask->sharing;

	list_remove(&sharing->asks, ask);
	peer_send_last(&ask->asker, message);
	chore_cancel(&ask->chore);
	ticket_free(&ask->ticket);
	free_grafts(ask->graft);
	strv_free(&ask->holders);
	free(ask->path);
	free(ask->real);
	free(ask);
	timer_start(&sharing->next, 0);
}

static void fail(struct ask *ask, struct error err)
{
	error_context(&err, "cannot %s %.500s", ask->revokes ? "take back" : "share", ask->path);
	answer(ask, message_error(&err));
}

static void succeed(struct ask *ask, const char *text)
{
	json_object *message = message_new(MSG_OK);

	json_set_string(message, "text", text);
	answer(ask, message);
}

/*
 * Those of its mounts. One below INSIDE_SHARED is noted there, and by its real path too if that
 * leads to it. A pin holds under either name.
 */
static void list_notes(const struct graft *graft, struct strv *notes)
{
	scoped_strv struct strv own = { 0 };
	bool is_moved = !str_eq(graft->inside, graft->real);

	for (size_t i = 0; i < graft->layout.count; i++)
		mount_op_add_note(&graft->layout.ops[i], &own);
	strv_each(note, &own) {
		enum mount_reason reason;
		const char *path = mount_note_parse(note, &reason);
		scoped_free char *moved = xasprintf(INSIDE_SHARED "%s", path);

		if (graft->has_own_name || reason == REASON_PIN)
			strv_push(notes, note);
		if (is_moved && reason != REASON_LINK)
			strv_adopt(notes, mount_note_format(reason, moved));
	}
}

static void drop_notes(struct run *run, const struct graft *graft)
{
	scoped_strv struct strv notes = { 0 };

	list_notes(graft, &notes);
	strv_each(note, &notes)
		strv_remove(&run->mounts, note);
}

/* Other runs' wardens read the record, to know what this one can write. */
static void note_change(struct sharing *sharing, const char *event, const struct ask *ask,
			const char *text)
{
	const struct part_context *with = sharing->with;

	journal_note(with->journal, event_share(event, ask->real, ask->writes, text));
	record_update(with->run, with->dir, IGNORED);
	if (!ask->is_runs)
		strv_printf(&sharing->untold, "The user has changed what you can reach: %s", text);
	part_report(with);
}

static char *describe(const struct graft *graft)
{
	if (!graft->is_writable)
		return xasprintf("%s can now be read%s.", graft->real,
				 path_holds_keys(graft->real) ?
					 ", with the keys or logins that it holds" :
					 "");
	if (graft->has_own_name)
		return xasprintf("%s can now be written.", graft->real);
	return xasprintf("%s can now be written as %s. Landlock keeps it read-only under its own "
			 "name, until a new run has it by --write.",
			 graft->real, graft->inside);
}

static void on_attached(void *context, struct message *result, const struct error *err)
{
	struct ask *ask = context;
	struct sharing *sharing = ask->sharing;
	scoped_layout struct layout guards = { 0 };

	if (!result) {
		fail(ask, *err);
		return;
	}

	struct graft *graft = TAKE(ask->graft);
	scoped_free char *text = describe(graft);

	graft->mount = message_take_fd(result, 0);
	list_each(covered, sharing->grafts)
		if (path_within(covered->inside, graft->inside))
			drop_notes(sharing->with->run, covered);
	graft->next = sharing->grafts;
	sharing->grafts = graft;
	sharing->mounted++;
	list_notes(graft, &sharing->with->run->mounts);
	strv_push_unique(&sharing->with->run->given, graft->real);
	graft_list_guards(graft, &guards);
	guards_adopt(sharing->needs.guards, &guards);
	note_change(sharing, "share", ask, text);
	succeed(ask, text);
}

static int start_chore(struct ask *ask, const struct graft *graft, chore_work_fn *work,
		       chore_done_fn *done, struct error *err)
{
	const struct part_context *with = ask->sharing->with;
	const int *handles = with->sandbox->handles;
	struct chore_order order = { work,
				     graft,
				     { handles[HANDLE_USERS], handles[HANDLE_MOUNTS],
				       handles[HANDLE_ROOT], MAX(graft->mount, 0) } };

	ask->stage = MOUNTING;
	return chore_start(&ask->chore, with->loop, order, done, ask, err);
}

/* With a path go those that lie within it, the newest first. */
static struct graft *next_to_cut(const struct ask *ask)
{
	list_each(graft, ask->sharing->grafts)
		if (path_within(graft->real, ask->real))
			return graft;
	return NULL;
}

static void forget_graft(struct sharing *sharing, struct graft *graft)
{
	scoped_layout struct layout guards = { 0 };

	graft_list_guards(graft, &guards);
	guards_drop(sharing->needs.guards, &guards);
	drop_notes(sharing->with->run, graft);
	strv_remove(&sharing->with->run->given, graft->real);
	list_remove(&sharing->grafts, graft);
	graft_free(graft);
}

static void finish_cutting(struct ask *ask)
{
	scoped_free char *names = strv_join(&ask->holders, ", ");
	scoped_free char *text =
		xasprintf("%s has been taken back%s%s.", ask->real,
			  *names ? ", but these programs keep it until they exit: " : "", names);

	note_change(ask->sharing, "unshare", ask, text);
	succeed(ask, text);
}

static void on_cut(void *context, struct message *result, const struct error *err)
{
	struct ask *ask = context;
	struct error failure = { 0 };
	scoped_strv struct strv holders = { 0 };

	if (!result)
		failure = *err;
	if (result) {
		json_get_strv(result->body, "holders", &holders);
		strv_each(holder, &holders)
			strv_push_unique(&ask->holders, holder);
		forget_graft(ask->sharing, next_to_cut(ask));
	}
	if (result && !next_to_cut(ask)) {
		finish_cutting(ask);
	} else if (!result || start_chore(ask, next_to_cut(ask), graft_cut, on_cut, &failure) < 0) {
		error_advise(&failure, "the run may still have it; try again, or stop it");
		fail(ask, failure);
	}
}

static int start_cutting(struct ask *ask, struct error *err)
{
	const struct run *run = ask->sharing->with->run;

	if (!ask->real || strv_contains(&run->given, ask->path))
		str_replace(&ask->real, ask->path);
	if (secrecy_take_back(ask->sharing->needs.secrecy, ask->real)) {
		finish_cutting(ask);
		return 0;
	}
	if (strv_contains(&run->given, ask->real))
		return start_chore(ask, next_to_cut(ask), graft_cut, on_cut, err);
	strv_each(given, &run->given)
		if (path_within(ask->real, given))
			return error_set(err, "it was shared as part of %s; take that back", given);
	return error_set(
		err,
		"it was not shared with the live run; what a run has from its launch, it keeps");
}

/* Returns the real path, for the caller to own. */
static char *check(const struct run *run, const char *path, struct error *err)
{
	scoped_free char *real = realpath(path, NULL);

	if (!real)
		error_set(err, "%s",
			  errno == ENOENT ? "the host has no such path" : strerror(errno));
	return real && share_check_live(run, real, err) == 0 ? TAKE(real) : NULL;
}

/* Landlock's rules cannot be widened. Those that close an agent's login to its commands list the
 * top folders as they were. */
static bool must_move(const struct sharing *sharing, const char *real, bool writes)
{
	const struct run *run = sharing->with->run;

	return run->landlock_abi > 0 &&
	       (writes ? !path_within_any(real, &sharing->writable) :
			 run->plan.agent && !path_within_any(real, &sharing->tops));
}

static int start_attaching(struct ask *ask, struct error *err)
{
	struct sharing *sharing = ask->sharing;
	const struct part_context *with = sharing->with;
	scoped_free char *real = check(with->run, ask->path, err);

	if (!real)
		return -1;
	if (ask->is_runs && !(ask->real && str_eq(ask->real, real)))
		return error_set(err, "it has changed since it was asked for; ask again");
	if (sharing->mounted == GRAFTS_MAX)
		return error_set(err, "the run has been given %d paths, the most that it can be",
				 GRAFTS_MAX);

	str_replace(&ask->real, real);
	ask->graft = graft_plan(with, ask->path, real, ask->writes,
				must_move(sharing, real, ask->writes), sharing->needs.placeholders);
	list_each(earlier, sharing->grafts)
		ask->graft->has_own_name |= earlier->was_absent &&
					    !str_eq(earlier->inside, earlier->real) &&
					    path_within(real, earlier->real);
	secrecy_add_shared(sharing->needs.secrecy, real);
	/* It counts as the run's to write from before it is, and for good: what it has written
	 * stays. */
	layout_note_writes(&ask->graft->layout, with->run);
	if (ask->writes)
		strv_push_unique(&with->run->given_to_write, real);
	if (record_update(with->run, with->dir, err) < 0)
		return -1;
	return start_chore(ask, ask->graft, graft_attach, on_attached, err);
}

static bool has_already(const struct run *run, const char *path, bool writes)
{
	scoped_free char *target = path_resolve_for_run(run, path);

	return !plan_promises(&run->plan)->files ||
	       (share_is_needless(run, target, writes) && fs_exists(AT_FDCWD, target));
}

/* One at a time, since each is planned by the notes of those before it. */
static void start_next(void *context)
{
	struct sharing *sharing = context;
	struct ask *first = NULL;
	struct error err;

	list_each(ask, sharing->asks) {
		if (ask->stage == MOUNTING)
			return;
		first = !first && ask->stage == QUEUED ? ask : first;
	}
	if (!first)
		return;
	if (!first->revokes && has_already(sharing->with->run, first->path, first->writes))
		succeed(first, "The run has that already.");
	else if (first->revokes ? start_cutting(first, &err) < 0 : start_attaching(first, &err) < 0)
		fail(first, err);
}

static void enqueue(void *context)
{
	struct ask *ask = context;

	ask->stage = QUEUED;
	timer_start(&ask->sharing->next, 0);
}

static void on_denied(void *ask, const char *reason)
{
	answer(ask, message_denial(reason));
}

static void withdraw(void *context)
{
	struct ask *ask = context;

	peer_close(&ask->asker);
	if (ask->stage == WAITING)
		inbox_withdraw(ask->sharing->with->inbox, &ask->ticket);
	else if (ask->stage == LOOKING)
		answer(ask, NULL);
}

static void on_more(void *ask, struct message *message)
{
	(void)message;
	withdraw(ask);
}

static struct ask *open_ask(struct sharing *sharing, int socket, json_object *body)
{
	static const struct peer_handlers heard = { on_more, withdraw };
	scoped_free char *given = xstrndup(json_get_string(body, "path", ""), PATH_MAX);
	struct ask *ask = NEW(struct ask, sharing, .path = path_absolute("/", given),
			      .writes = json_get_bool(body, "write"));

	list_append(&sharing->asks, ask);
	peer_open(&ask->asker, sharing->with->loop, socket, &heard, ask);
	return ask;
}

/* A path may lie on a server that has gone, which must not hold up the keeper. */
static int resolve(const void *subject, struct message *result, struct error *err)
{
	(void)err;
	alarm(PATIENCE_S);

	scoped_free char *real = fs_resolve(((const struct ask *)subject)->path);
	json_set_string(result->body, "real", real);
	return 0;
}

static void on_resolved(void *context, struct message *result, const struct error *err)
{
	struct ask *ask = context;

	if (result)
		str_replace(&ask->real, json_get_string(result->body, "real", NULL));
	if (result || ask->revokes)
		enqueue(ask);
	else
		fail(ask, *err);
}

/* Says whether it has turned the asker away. */
static bool lacks_mounts(struct sharing *sharing, int socket, json_object *body)
{
	const struct promises *promises = plan_promises(&sharing->with->run->plan);
	struct error err;

	if (!promises->files || promises->mounts)
		return false;
	error_set(&err, "Landlock's rules cannot change in a live run; start a new one with --read "
			"or --write");
	fail(open_ask(sharing, socket, body), err);
	return true;
}

void sharing_take_order(struct sharing *sharing, int socket, json_object *body)
{
	if (lacks_mounts(sharing, socket, body))
		return;
	if (!json_get_bool(body, "revoke") && !json_get_bool(body, "write") &&
	    secrecy_covers(sharing->needs.secrecy, json_get_string(body, "path", ""))) {
		secrecy_take_order(sharing->needs.secrecy, socket,
				   json_get_string(body, "path", ""));
		return;
	}

	struct ask *ask = open_ask(sharing, socket, body);
	struct error err;

	ask->revokes = json_get_bool(body, "revoke");
	if (chore_start(&ask->chore, sharing->with->loop,
			(struct chore_order){ resolve, .subject = ask }, on_resolved, ask,
			&err) < 0)
		fail(ask, err);
}

static int look_at_host(const void *subject, struct message *result, struct error *err)
{
	const struct ask *ask = subject;

	alarm(PATIENCE_S);

	scoped_free char *real = check(ask->sharing->with->run, ask->path, err);
	json_set_string(result->body, "real", real);
	return real ? 0 : -1;
}

/* Even one that cannot be given goes to a person, or the run would learn what the host has. */
static void on_looked(void *context, struct message *result, const struct error *err)
{
	struct ask *ask = context;
	json_object *input = ask->ticket.request.input;

	str_replace(&ask->real, result ? json_get_string(result->body, "real", NULL) : NULL);
	json_set_string(input, "leadsTo",
			ask->real && !str_eq(ask->real, ask->path) ? ask->real : NULL);
	json_set_string(input, "problem", result ? NULL : err->text);
	if (path_holds_keys(ask->real ? ask->real : ask->path))
		strv_push(&ask->ticket.request.flags,
			  "the run could copy your keys or logins from there");
	ask->stage = WAITING;
	inbox_submit(ask->sharing->with->inbox, &ask->ticket);
}

static size_t count_looking(const struct sharing *sharing)
{
	size_t count = 0;

	list_each(ask, sharing->asks)
		count += ask->stage == LOOKING;
	return count;
}

void sharing_take_request(struct sharing *sharing, int socket, json_object *body)
{
	static const struct ticket_handlers decided = { .allowed = enqueue, .denied = on_denied };
	const struct part_context *with = sharing->with;
	const char *words = json_get_string(body, "words", NULL);
	struct error err;

	if (lacks_mounts(sharing, socket, body))
		return;
	if (!json_get_bool(body, "write") &&
	    secrecy_covers(sharing->needs.secrecy, json_get_string(body, "path", ""))) {
		secrecy_take_request(sharing->needs.secrecy, socket, body);
		return;
	}

	struct ask *ask = open_ask(sharing, socket, body);
	struct request *request = &ask->ticket.request;

	ask->is_runs = true;
	ask->ticket = (struct ticket){ { .kind = KIND_PATH, .input = json_object_new_object() },
				       &decided,
				       .owner = ask };
	request->tool_name = xstrdup(ask->writes ? "write" : "read");
	request->words = words ? xstrndup(words, WORDS_MAX_BYTES) : NULL;
	request->asked_by = sandbox_describe_caller(with->sandbox, socket_peer_pid(socket), false);
	json_set_string(request->input, "path", ask->path);
	json_set_bool(request->input, "write", ask->writes);
	if (json_get_bool(body, "isThere") &&
	    (!plan_promises(&with->run->plan)->files ||
	     share_is_needless(with->run, ask->path, ask->writes)))
		succeed(ask, "The run has that already.");
	else if (count_looking(sharing) > INBOX_WAITING_MAX)
		inbox_deny(with->inbox, &ask->ticket, BY_SANDBOX, INBOX_TOO_MANY);
	else if (chore_start(&ask->chore, with->loop,
			     (struct chore_order){ look_at_host, .subject = ask }, on_looked, ask,
			     &err) < 0)
		on_looked(ask, NULL, &err);
}

struct sharing *sharing_open(const struct part_context *with, struct sharing_needs needs,
			     const struct layout *layout)
{
	struct sharing *sharing = NEW(struct sharing, with, .needs = needs);

	for (const struct mount_op *op = layout->ops; op && op < layout->ops + layout->count;
	     op++) {
		scoped_free char *top = xstrndup(op->path, 1 + strcspn(op->path + 1, "/"));

		strv_push_unique(&sharing->tops, top);
		if (mount_op_opens_landlock(op))
			strv_push(&sharing->writable, op->path);
	}
	timer_init(&sharing->next, with->loop, start_next, sharing);
	return sharing;
}

static char *take_note(void *part)
{
	struct sharing *sharing = part;
	char *note = sharing->untold.count > 0 ? strv_join(&sharing->untold, "\n") : NULL;

	strv_free(&sharing->untold);
	return note;
}

static void end(void *part)
{
	struct sharing *sharing = part;
	struct error err;

	error_set(&err, "the run has ended");
	while (sharing->asks)
		if (sharing->asks->stage == WAITING)
			withdraw(sharing->asks);
		else
			fail(sharing->asks, err);
	timer_stop(&sharing->next);
}

static void close_part(void *part)
{
	struct sharing *sharing = part;

	while (sharing->asks)
		answer(sharing->asks, NULL);
	timer_stop(&sharing->next);
	free_grafts(sharing->grafts);
	strv_free(&sharing->writable);
	strv_free(&sharing->tops);
	strv_free(&sharing->untold);
	free(sharing);
}

const struct part_type sharing_part = { .take_note = take_note, .end = end, .close = close_part };
