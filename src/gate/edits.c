#include "edits.h"

#include <errno.h>
#include <unistd.h>

#include "paddock/base/fs.h"
#include "paddock/base/list.h"
#include "paddock/base/path.h"
#include "paddock/base/proc.h"
#include "paddock/git/config.h"
#include "paddock/git/options.h"
#include "paddock/hostcmd/hostcmd.h"
#include "paddock/inbox/inbox.h"
#include "paddock/sandbox/sandbox.h"

#define EDITS_MAX 4

/* A denial frees it: so does any call of the inbox that may deny. */
struct edit {
	const struct part_context *with;
	struct edits *edits;
	struct held_call call;
	char *path;
	struct ticket ticket;
	struct hostcmd warden;
	enum { REVIEWING, INERT, WAITING, ALLOWED, INSTALLING, REFUSED } stage;
	int refusal; /* the errno for its call */
	bool has_ticket;
	struct timer look;
	struct edit *next;
};

/* Takes git's new text from its lock, and removes the lock, so that a wait locks nobody out. */
static char *take_draft(const char *lock)
{
	scoped_free char *folder = path_parent(lock);
	scoped_fd int dir = fs_open_exact(folder, O_PATH | O_DIRECTORY);
	char *text = fs_read_beneath(dir, path_base(lock), GIT_CONFIG_MAX_BYTES);

	if (text)
		unlinkat(dir, path_base(lock), 0);
	return text;
}

static bool is_git_init(pid_t pid)
{
	scoped_strv struct strv argv = { 0 };

	proc_read_command(pid, &argv);

	size_t verb = argv.count > 0 ? 1 + git_find_subcommand(argv.items + 1, argv.count - 1) : 0;
	return verb < argv.count && str_eq(argv.items[verb], "init");
}

/* Git's own lock has gone, so this is another's, which git would remove if it were refused now. */
static bool is_locked(const struct edit *edit)
{
	scoped_free char *lock = xasprintf("%s.lock", edit->path);

	return fs_exists(AT_FDCWD, lock) && !edit->with->has_command_ended &&
	       !listener_is_abandoned(edit->edits->listener, edit->call);
}

static void await_lock(struct edit *edit)
{
	if (edit->stage != ALLOWED && edit->stage != REFUSED)
		part_notice(edit->with, "git waits until %s.lock is gone", edit->path);
	timer_start(&edit->look, LISTENER_LOOK_MS);
}

static void close_edit(struct edit *edit, int code)
{
	struct edits *edits = edit->edits;

	if (code && is_locked(edit)) {
		await_lock(edit);
		edit->stage = REFUSED;
		edit->refusal = code;
		return;
	}
	listener_answer(edits->listener, edit->call, code);
	list_remove(&edits->open, edit);
	timer_stop(&edit->look);
	hostcmd_close(&edit->warden);
	ticket_free(&edit->ticket);
	free(edit->path);
	free(edit);
	part_done(edits->with);
}

static void on_denied(void *context, const char *reason)
{
	struct edit *edit = context;

	/* All that git can be told is "not permitted". */
	part_notice(edit->with, "%s was not changed: %s", edit->path, reason);
	close_edit(edit, EPERM);
}

static void on_approved(void *context)
{
	struct edit *edit = context;

	hostcmd_check(&edit->warden);
}

static void on_reviewed(void *context, json_object *card)
{
	static const struct ticket_handlers handlers = { .approved = on_approved,
							 .denied = on_denied };
	struct edit *edit = context;

	request_take_card(&edit->ticket.request, card);
	if (json_get_bool(card, "inert")) {
		edit->stage = INERT;
		hostcmd_check(&edit->warden);
		return;
	}
	edit->stage = WAITING;
	edit->has_ticket = true;
	edit->ticket.handlers = &handlers;
	edit->ticket.owner = edit;
	inbox_submit(edit->with->inbox, &edit->ticket);
}

static void fail(struct edit *edit, const char *reason)
{
	if (edit->stage == WAITING) {
		inbox_deny(edit->with->inbox, &edit->ticket, BY_SANDBOX, reason);
		return;
	}
	inbox_refuse(edit->with->inbox, &edit->ticket.request, BY_SANDBOX, reason);
	close_edit(edit, EPERM);
}

static void on_failed(void *context, const struct error *err)
{
	fail(context, err->text);
}

static void install(struct edit *edit)
{
	if (is_locked(edit)) {
		await_lock(edit);
		edit->stage = ALLOWED;
		return;
	}
	edit->stage = INSTALLING;
	hostcmd_start(&edit->warden, edit->with->journal->fd, NULL);
}

static void on_checked(void *context)
{
	struct edit *edit = context;
	json_object *changes = json_get(edit->ticket.request.input, "changes", json_type_array);
	struct error err;

	if (edit->stage == WAITING && inbox_allow(edit->with->inbox, &edit->ticket) < 0)
		return;
	if (edit->stage == INERT && json_count(changes) > 0 &&
	    inbox_permit(edit->with->inbox, &edit->ticket.request, BY_DEFAULT,
			 "only what a branch tracks changes", &err) < 0) {
		fail(edit, err.text);
		return;
	}
	install(edit);
}

static void on_ended(void *context, enum end_reason reason, int exit_code, const char *problem)
{
	struct edit *edit = context;

	(void)reason;
	if (edit->has_ticket && exit_code == 0) {
		/* What a person has seen and allowed is not flagged on later cards. */
		scoped_free char *text = fs_read(AT_FDCWD, edit->path, GIT_CONFIG_MAX_BYTES);

		json_set_string(edit->with->run->git_settings, edit->path, text);
	}
	secrecy_refresh(edit->edits->secrecy);
	if (edit->has_ticket)
		inbox_remove(edit->with->inbox, &edit->ticket);
	if (problem)
		part_notice(edit->with, "%s", problem);
	close_edit(edit, exit_code == 0 ? 0 : EIO);
}

static void withdraw(struct edit *edit)
{
	if (edit->stage == WAITING)
		inbox_withdraw(edit->with->inbox, &edit->ticket);
	else if (edit->stage == ALLOWED)
		on_ended(edit, END_STOPPED, 1, NULL);
	else if (edit->stage != INSTALLING)
		close_edit(edit, EPERM);
}

static void look_at_asker(void *context)
{
	struct edit *edit = context;

	if (listener_is_abandoned(edit->edits->listener, edit->call))
		withdraw(edit);
	else if (edit->stage == ALLOWED)
		install(edit);
	else if (edit->stage == REFUSED)
		close_edit(edit, edit->refusal);
	else
		timer_start(&edit->look, LISTENER_LOOK_MS);
}

bool edits_take(struct edits *edits, struct held_call call, const struct move *move)
{
	static const struct hostcmd_handlers handlers = { on_reviewed, on_checked, on_failed,
							  on_ended };
	const char *path = move->to, *ending = str_after(move->from, path);
	size_t count = 0;
	struct error err;

	list_each(open, edits->open)
		count++;

	bool is_edit = !move->is_link && ending && str_eq(ending, ".lock") &&
		       json_get_string(edits->with->run->git_settings, path, NULL);
	scoped_free char *draft = is_edit && count < EDITS_MAX ? take_draft(move->from) : NULL;
	scoped_json json_object *details = json_object_new_object();

	if (!draft)
		return false;
	json_set_string(details, "path", path);
	json_set_string(details, "text", draft);
	json_set_bool(details, "isInit", is_git_init(call.pid));

	struct edit *edit = NEW(struct edit, edits->with, edits, call, xstrdup(path),
				.next = edits->open);
	struct request *request = &edit->ticket.request;

	edits->open = edit;
	request->kind = KIND_FILE;
	request->tool_name = xstrdup("git config");
	request->asked_by = sandbox_describe_caller(edits->with->sandbox, call.pid, true);
	request->input = json_object_new_object();
	json_set_string(request->input, "path", path);
	timer_init(&edit->look, edits->with->loop, look_at_asker, edit);
	timer_start(&edit->look, LISTENER_LOOK_MS);
	if (hostcmd_open(&edit->warden, edits->with->loop,
			 &(struct host_task){ HOST_TASK_EDIT, edits->with->run, "/",
					      .details = details },
			 &handlers, edit, &err) < 0)
		fail(edit, err.text);
	return true;
}

void edits_end(struct edits *edits)
{
	list_each_safe(edit, edits->open)
		withdraw(edit);
}
