#include "moves.h"

#include <errno.h>

#include "paddock/base/path.h"
#include "paddock/base/proc.h"
#include "paddock/inbox/inbox.h"
#include "paddock/sandbox/sandbox.h"
#include "paddock/workspace/move.h"

#define MOVES_MAX 256

/* One is done at a time, since two could be of one tree. */
struct moving {
	struct moves *moves;
	struct held_call call;
	struct move move;
	bool is_by_mv; /* which copies by itself where it must */
	struct chore chore;
	struct moving *next;
};

static int work(const void *subject, struct message *result, struct error *err)
{
	const struct moving *moving = subject;
	const struct mover mover = { &moving->moves->sources, moving->moves->with->sandbox->handles,
				     !moving->is_by_mv };

	(void)err;
	json_set_int(result->body, "failure", move_carry_out(&mover, &moving->move));
	return 0;
}

/* Most programs then copy, and so it is listed once. */
static void list_as_blocked(struct moves *moves, struct held_call call, const struct move *move)
{
	scoped_free char *reason =
		xasprintf("a mount of the run's lies between %.300s and %.300s, or in one, so it "
			  "has to be copied; if the program does not, have it keep its temporary "
			  "files in the workspace, as by TMPDIR",
			  move->from, move->to);
	bool *has_listed = move->is_link ? &moves->has_listed_link : &moves->has_listed_rename;

	if (*has_listed)
		return;
	*has_listed = true;

	scoped_request struct request request = syscall_request(move->is_link ? "link" : "rename",
								call.pid);
	inbox_refuse(moves->with->inbox, &request, BY_SANDBOX, reason);
}

static void forget_view(struct moves *moves, const char *path)
{
	struct layout *sources = &moves->sources;
	const struct mount_op *view = layout_find(sources, path);
	scoped_free char *note = mount_note_format(REASON_BROUGHT, path);

	if (view->reason != REASON_BROUGHT || !str_eq(view->path, path))
		return;
	sources->ops[view - sources->ops] = sources->ops[sources->count - 1];
	sources->count--;
	strv_remove(&moves->with->run->mounts, note);
}

static void start_first(struct moves *moves);

static void on_done(void *context, struct message *result, const struct error *err)
{
	struct moving *moving = context;
	struct moves *moves = moving->moves;
	int failure = (int)json_get_int(result ? result->body : NULL, "failure", EXDEV);

	if (!result)
		part_notice(moves->with, "%s", err->text);
	if (failure == EXDEV && moving->move.has_failed && !moving->is_by_mv &&
	    !moves->with->has_command_ended)
		list_as_blocked(moves, moving->call, &moving->move);
	if (failure == 0 && str_eq(moving->move.from, moving->move.to))
		forget_view(moves, moving->move.from);
	listener_answer(moves->listener, moving->call, failure);
	moves->open = moving->next;
	move_free(&moving->move);
	free(moving);
	start_first(moves);
	part_done(moves->with);
}

static void start_first(struct moves *moves)
{
	const int *handles = moves->with->sandbox->handles;
	struct moving *moving = moves->open;
	struct chore_order order = { work, moving,
				     .needs = { handles[HANDLE_USERS], handles[HANDLE_MOUNTS],
						handles[HANDLE_ROOT] } };
	struct error err;

	if (moving &&
	    chore_start(&moving->chore, moves->with->loop, order, on_done, moving, &err) < 0)
		on_done(moving, NULL, &err);
}

static bool holds_mount(const struct run *run, const char *path)
{
	enum mount_reason reason;

	strv_each(note, &run->mounts)
		if (path_within(mount_note_parse(note, &reason), path))
			return true;
	return false;
}

/* A link from a cache in the home would let the workspace's writes through to that. */
static bool may_link(const struct mount_op *from, const struct mount_op *to)
{
	return from == to || from->reason == REASON_TEMPORARY || from->reason == REASON_REPOSITORY;
}

bool moves_take(struct moves *moves, struct held_call call, struct move *move)
{
	const struct mount_op *from = layout_find(&moves->sources, move->from),
			      *to = layout_find(&moves->sources, move->to);
	struct moving **end = &moves->open;
	struct proc_info caller;
	size_t count = 0;

	if (!from || !to || (!move->has_failed && (from != to || from->kind != MOUNT_OVERLAY)))
		return false;

	bool is_of_view = !move->is_link && from->reason == REASON_BROUGHT &&
			  str_eq(from->path, move->from);
	if (!is_of_view &&
	    (holds_mount(moves->with->run, move->from) || holds_mount(moves->with->run, move->to) ||
	     (move->is_link && !may_link(from, to)))) {
		if (move->has_failed && !str_eq(move->from, move->to))
			list_as_blocked(moves, call, move);
		return false;
	}
	for (; *end; count++)
		end = &(*end)->next;
	if (count == MOVES_MAX)
		return false;
	*end = NEW(struct moving, moves, call, *move,
		   .is_by_mv = proc_read(call.pid, &caller) && str_eq(caller.name, "mv"));
	*move = (struct move){ 0 };
	if (end == &moves->open)
		start_first(moves);
	return true;
}
