#include "paddock/machines/demand.h"

#include <errno.h>
#include <poll.h>
#include <sys/file.h>
#include <unistd.h>

#include "courier.h"
#include "far.h"
#include "paddock/base/clock.h"
#include "paddock/base/digest.h"
#include "paddock/base/fs.h"
#include "paddock/base/tool.h"
#include "paddock/base/units.h"
#include "paddock/client/local.h"
#include "paddock/machines/look.h"
#include "paddock/machines/relay.h"
#include "salvage.h"

#define NAME_DIGITS 6
#define PLACEHOLDER "{name}"
#define LOOK_MS 1000
#define PASSING_USE_MS 3000
#define USE_LOOK_MS 20
#define TELL_EVERY_MS (10 * SECOND_MS)

char *demand_name(const struct machine *recipe, const char *key)
{
	char digest[DIGEST_TEXT_SIZE];
	uint32_t random = arc4random();

	digest_bytes(key ? (const void *)key : &random, key ? strlen(key) : sizeof(random), digest);
	return xasprintf("%.24s-%.*s", recipe->name, NAME_DIGITS, digest);
}

/* `how` is as for flock(). The file stays, so that all who wait have the same. */
static int lock(const char *name, const char *purpose, int how, struct error *err)
{
	scoped_free char *folder = machines_folder(true);
	scoped_free char *path = xasprintf("%s/%s.%s", folder, name, purpose);
	scoped_fd int file = fs_make_folders(folder, err) < 0 ?
				     -1 :
				     open(path, O_RDONLY | O_CREAT | O_CLOEXEC, 0600);

	return file < 0 || flock(file, how) < 0 ? error_errno(err, "%s is in use", name) :
						  fd_take(&file);
}

int demand_hold(const struct machine *made, struct error *err)
{
	return lock(made->name, "use", LOCK_SH, err);
}

static int run_command(const char *command, struct error *err)
{
	scoped_tool struct tool shell = { .is_trusted = true };

	tool_add(&shell, WORDS("sh", "-c", command));
	return tool_run(&shell, 0, NULL, err);
}

static int destroy(const struct machine *made, bool forces, struct error *err)
{
	if (made->remove && run_command(made->remove, err) < 0 && !forces)
		return error_context(err, "cannot remove %s", made->name);
	return machine_remove(made->name, err);
}

/* Others hold it for a moment too, as when they only look. */
static int lock_unused(const char *name, struct error *err)
{
	for (int64_t until_ms = clock_awake_ms() + PASSING_USE_MS;; poll(NULL, 0, USE_LOOK_MS)) {
		int held = lock(name, "use", LOCK_EX | LOCK_NB, err);

		if (held >= 0 || err->code != EWOULDBLOCK)
			return held;
		if (clock_awake_ms() >= until_ms)
			break;
	}
	error_set(err, "another command is using %s", name);
	err->code = EWOULDBLOCK;
	return -1;
}

int demand_retire(const struct client *here, const char *name, bool forces, struct error *err)
{
	SCOPED(client_close) struct client far = { 0 };
	scoped_machine struct machine made = { 0 };
	scoped_fd int unused = forces ? -1 : lock_unused(name, err);

	/* Only now, since until the lock is had it may become ready and be given a run. */
	if ((forces || unused >= 0) && machine_load(&made, name, err) < 0)
		return -1;
	if (!forces &&
	    (unused < 0 || (made.isolation && (far_open(&far, here, name, false, err) < 0 ||
					       salvage(&far, err) < 0))))
		return error_advise(err, "--force removes it with all that it has");
	return destroy(&made, forces, err);
}

static void note_trouble(const char *name, const char *trouble)
{
	scoped_machine struct machine made = { 0 };

	if (machine_load(&made, name, IGNORED) < 0)
		return;
	str_replace(&made.trouble, trouble);
	machine_save(&made, IGNORED);
}

static bool is_idle(const struct client *far)
{
	scoped_strv struct strv live = { 0 };

	far->ops->list(far, false, &live);
	return live.count == 0 && courier_await(far_of(far)->control, NULL, IGNORED) == 0;
}

/* Says whether it is through with the machine. One that has never been ready has had no run. */
static bool try_to_retire(const struct client *here, struct client *far, const char *name)
{
	scoped_machine struct machine made = { 0 };
	struct error err;

	if (machine_load(&made, name, &err) < 0 ||
	    (made.isolation && !far->ops && far_open(far, here, name, true, &err) < 0))
		return true;
	if (made.isolation && !is_idle(far))
		return false;
	if (demand_retire(here, name, false, &err) == 0)
		return true;
	if (err.code == EWOULDBLOCK)
		return false;
	note_trouble(name, err.text);
	return true;
}

static int start_tender(const char *name, keeper_start_fn *start_keeper, struct error *err)
{
	pid_t pid = spawn(&(struct spawn){ .name = "paddock-tender",
					   .given = NO_STDIO,
					   .has_own_session = true,
					   .is_orphan = true },
			  err);
	struct client here = { .start_keeper = start_keeper }, far = { 0 };

	if (pid != 0)
		return pid < 0 ? -1 : 0;
	if (local_open(&here, err) == 0 && chdir("/") == 0)
		while (poll(NULL, 0, LOOK_MS) >= 0 && !try_to_retire(&here, &far, name))
			;
	_exit(0);
}

/* An engine may queue it after its command has returned. */
static int await_link(const struct machine *made, struct progress progress, struct error *err)
{
	int64_t begun_ms = clock_awake_ms(), told_ms = begun_ms - TELL_EVERY_MS;
	char waited[UNIT_TEXT_SIZE];

	for (;; poll(NULL, 0, LOOK_MS)) {
		scoped_json json_object *look = machine_look(made, err);

		if (look || err->code == EPROTO)
			return look ? 0 : -1;
		if (clock_awake_ms() - told_ms < TELL_EVERY_MS)
			continue;
		told_ms = clock_awake_ms();
		progress_tell(progress, "waiting for %s, %s so far: %s", made->name,
			      duration_format((told_ms - begun_ms) / 1000 * 1000, waited),
			      err->text);
	}
}

static int choose_walls(struct machine *made, struct progress progress, struct error *err)
{
	static const char *const strongest_first[] = { "full", "landlock" };

	for (size_t i = 0; i < ARRAY_LEN(strongest_first); i++) {
		scoped_strv struct strv words = { 0 };

		strv_split(&words, "run --rm --mode=scratch", " ");
		strv_printf(&words, "--isolation=%s", strongest_first[i]);
		strv_push(&words, "true");
		if (relay_with((struct relayed){ made, .words = &words }, FD_NULL, FD_NULL,
			       i == 0 ? FD_NULL : STDERR_FILENO, err) != 0)
			continue;
		made->isolation = xstrdup(strongest_first[i]);
		progress_tell(progress, "%s is ready, with --isolation %s", made->name,
			      made->isolation);
		return machine_save(made, err);
	}
	return error_set(err, "%s allows no walls of either kind", made->name);
}

static void fill_in(const struct machine *recipe, struct machine *made)
{
	scoped_free char *name = xasprintf("paddock-%s", made->name);

	strv_each(word, &recipe->command)
		strv_adopt(&made->command, str_substitute(word, PLACEHOLDER, name));
	made->program = xstrdup(recipe->program);
	made->start = str_substitute(recipe->start, PLACEHOLDER, name);
	made->remove = recipe->remove ? str_substitute(recipe->remove, PLACEHOLDER, name) : NULL;
	made->made_from = xstrdup(recipe->name);
}

/* What it prints is for the user to see, as of a queue. */
static int start(const struct machine *made, struct error *err)
{
	pid_t pid = spawn(&(struct spawn){ .given = FDS(FD_NULL, STDERR_FILENO, STDERR_FILENO) },
			  err);

	if (pid == 0)
		spawn_exec("sh", (char *[]){ "sh", "-c", made->start, NULL }, environ);

	int status = pid < 0 ? -1 : spawn_wait(pid);
	return status > 0 ? error_set(err, "the command that starts %s has failed with status %d",
				      made->name, status) :
			    status;
}

/* It is noted and tended before it is started, so that none is left behind however this ends. */
int demand_make(const struct client *here, const struct machine *recipe, const char *key,
		struct progress progress, struct machine *made, struct error *err)
{
	scoped_free char *name = demand_name(recipe, key);
	scoped_fd int making = key ? lock(name, "making", LOCK_EX, err) : -1;
	scoped_fd int held = key && making < 0 ? -1 : lock(name, "use", LOCK_SH, err);

	if (held < 0)
		return -1;
	if (machine_load(made, name, IGNORED) == 0)
		return made->isolation ?
			       fd_take(&held) :
			       error_set(err,
					 "%s has failed to start, and is being removed; try again",
					 name);
	made->name = TAKE(name);
	fill_in(recipe, made);
	progress_tell(progress, "starting %s", made->name);
	if (machine_save(made, err) < 0 || start_tender(made->name, here->start_keeper, err) < 0 ||
	    start(made, err) < 0 || await_link(made, progress, err) < 0 ||
	    choose_walls(made, progress, err) < 0)
		return -1;
	return fd_take(&held);
}
