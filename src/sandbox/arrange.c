#include "arrange.h"

#include <errno.h>
#include <unistd.h>

#include "mounts.h"
#include "paddock/base/fs.h"
#include "paddock/base/landlock.h"
#include "paddock/base/path.h"
#include "paddock/base/preload.h"
#include "paddock/base/tree.h"
#include "paddock/sandbox/environment.h"
#include "paddock/store/folder.h"

#define NEEDS_MOUNTS "which needs mounts, and --isolation landlock has none"

struct arranging {
	struct interior *interior;
	const struct run *run;
	int dir, home;
	char *hidden; /* the path that `dir` has now */
	struct reach *reach;
	struct layout kept; /* what the run's notes are made of */
};

static void arranging_free(struct arranging *arranging)
{
	fd_close(&arranging->home);
	free(arranging->hidden);
	layout_free(&arranging->kept);
}

static bool is_in_workspace(const struct run *run, const char *path)
{
	return run->plan.workspace && path_within(path, run->plan.workspace);
}

/* `now` is where it lies until the run's folder is published, and `later` from then on. */
static int allow(const struct arranging *arranging, const char *now, const char *later,
		 enum landlock_access access, bool is_agents_own, struct error *err)
{
	struct reach *reach = arranging->reach;
	scoped_strv struct strv closed = { 0 };

	/* One that is shared by its own name is meant to be seen. */
	strv_extend(&closed, &reach->closed);
	strv_remove(&closed, now);
	strv_push_unique(access == ACCESS_ALL ? &reach->writable : &reach->readable, later);
	if (is_agents_own)
		strv_push_unique(&reach->agents_own, later);
	for (size_t i = 0; i < (is_agents_own ? 1 : RULES_COUNT); i++)
		if (landlock_allow(reach->rules[i], now, access, &closed, err) < 0)
			return -1;
	return 0;
}

static int allow_own(const struct arranging *arranging, const char *name,
		     enum landlock_access access, bool is_agents_own, struct error *err)
{
	scoped_free char *now = path_join(arranging->hidden, name);
	scoped_free char *later = path_join(arranging->run->dir, name);

	return allow(arranging, now, later, access, is_agents_own, err);
}

/* An earlier run may have left anything in a home. */
static int put_link(int root, const char *name, const char *target, struct error *err)
{
	scoped_fd int dir = fs_make_way(root, name);

	if (dir < 0)
		return error_errno(err, "cannot make %s for the run", name);
	if (tree_remove(dir, path_base(name), err) < 0)
		return -1;
	return symlinkat(target, dir, path_base(name)) < 0 ?
		       error_errno(err, "cannot make %s for the run", name) :
		       0;
}

static int put_text(const struct arranging *arranging, const char *name, const struct mount_op *op,
		    struct error *err)
{
	/* The shims compare the folders that it lists with the one that they are in. */
	scoped_free char *text = str_after(op->path, INSIDE_ROOT "/git") ||
						 str_eq(op->path, INSIDE_FORWARDS) ?
					 run_text_as_seen(arranging->run, op->source) :
					 xstrdup(op->source);
	scoped_fd int dir = fs_make_way(arranging->dir, name);
	scoped_fd int file = openat(dir, path_base(name), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC,
				    0700);

	return file < 0 || fd_write_all(file, text, strlen(text)) < 0 ?
		       error_errno(err, "cannot write %s for the run", name) :
		       0;
}

/* What would be below INSIDE_ROOT goes to the same place in the run's folder. */
static int arrange_own(const struct arranging *arranging, const struct mount_op *op,
		       struct error *err)
{
	const char *name = path_below(op->path, INSIDE_ROOT);
	scoped_free char *later = path_join(arranging->run->dir, name);
	scoped_free char *target = op->kind == MOUNT_LINK ?
					   run_path_as_seen(arranging->run, op->source) :
					   NULL;
	enum landlock_access access = op->writable ? ACCESS_ALL : ACCESS_READ;
	bool is_agents_own = op->reason == REASON_AGENTS_OWN;

	switch (op->kind) {
	case MOUNT_LINK:
		return put_link(arranging->dir, name, target, err);
	case MOUNT_TEXT:
		return put_text(arranging, name, op, err) < 0 ?
			       -1 :
			       allow_own(arranging, name, access, is_agents_own, err);
	case MOUNT_TMPFS:
		mkdirat(arranging->dir, name, 0700);
		return allow_own(arranging, name, access, is_agents_own, err);
	case MOUNT_PRIVATE:
	case MOUNT_SHARE:
		if (op->kind == MOUNT_PRIVATE && str_ends_in(op->source, name) &&
		    !strchr(name, '/'))
			return allow(arranging, op->source, later, access, is_agents_own, err);
		return put_link(arranging->dir, name, op->source, err) < 0 ?
			       -1 :
			       allow(arranging, op->source, op->source, access, is_agents_own, err);
	default:
		return 0;
	}
}

/* Programs look below the home for their toolchains. */
static int link_from_home(const struct arranging *arranging, const struct mount_op *op,
			  struct error *err)
{
	const char *below = path_below(op->path, arranging->interior->users_home);
	scoped_free char *parent = below && *below ? path_parent(op->path) : NULL;
	const struct mount_op *around = parent ? layout_find(&arranging->interior->layout, parent) :
						 NULL;

	return around && around->reason == REASON_HOME ?
		       put_link(arranging->home, below, op->path, err) :
		       0;
}

static int arrange_share(const struct arranging *arranging, const struct mount_op *op,
			 struct error *err)
{
	if (is_in_workspace(arranging->run, op->path) && op->reason == REASON_READ)
		strv_printf(&arranging->interior->layout.notices,
			    "the run can read %s by that path, but it is not in the run's checkout",
			    op->path);
	/* Else what is hidden in it would keep the rest from being listed. */
	for (size_t i = 0; str_eq(op->path, "/etc") && i < RULES_COUNT; i++)
		if (landlock_allow(arranging->reach->rules[i], op->path, ACCESS_LIST, NULL, err) <
		    0)
			return -1;
	if (link_from_home(arranging, op, err) < 0)
		return -1;
	return allow(arranging, op->source, op->source, op->writable ? ACCESS_ALL : ACCESS_READ,
		     false, err);
}

static int allow_devices(const struct arranging *arranging, struct error *err)
{
	static const char *const nodes[] = { "/dev/null",   "/dev/zero",    "/dev/full",
					     "/dev/random", "/dev/urandom", "/dev/tty",
					     "/dev/ptmx" };

	for (size_t i = 0; i < ARRAY_LEN(nodes); i++) {
		scoped_free char *real = fs_resolve(nodes[i]);

		if (allow(arranging, real, real, ACCESS_DEVICE, false, err) < 0)
			return -1;
	}
	return 0;
}

static int arrange_private(struct arranging *arranging, const struct mount_op *op,
			   struct error *err)
{
	const struct run *run = arranging->run;
	const char *name = op->reason == REASON_WORKSPACE  ? FOLDER_WORK :
			   op->reason == REASON_REPOSITORY ? FOLDER_REPO :
							     NULL;

	if (op->reason == REASON_HOME && str_eq(op->path, arranging->interior->users_home))
		name = FOLDER_HOME;
	if (str_eq(op->path, "/tmp"))
		name = "tmp";
	if (!name)
		return 0;

	scoped_free char *later = path_join(run->dir, name);
	scoped_free char *planned = run_path_as_planned(run, later);
	layout_add(&arranging->kept, (struct mount_op){ MOUNT_PRIVATE, planned, op->source,
							.writable = true, .reason = op->reason });
	return allow(arranging, op->source, later, ACCESS_ALL, false, err);
}

/* Whether the run finds at that path what such a mount would give it. */
static bool is_as_mounted(enum mount_kind kind)
{
	return kind == MOUNT_SHARE || kind == MOUNT_LINK || kind == MOUNT_DEVICE ||
	       kind == MOUNT_DEV || kind == MOUNT_PROC || kind == MOUNT_SYS || kind == MOUNT_MASK;
}

static int arrange_one(struct arranging *arranging, const struct mount_op *op, struct error *err)
{
	bool is_own = path_within(op->path, INSIDE_ROOT);

	if (is_own || is_as_mounted(op->kind))
		layout_add(&arranging->kept, *op);
	if (is_own)
		return arrange_own(arranging, op, err);
	switch (op->kind) {
	case MOUNT_SHARE:
		return arrange_share(arranging, op, err);
	case MOUNT_PRIVATE:
		return arrange_private(arranging, op, err);
	case MOUNT_LINK:
		return link_from_home(arranging, op, err);
	case MOUNT_DEVICE:
		return allow(arranging, op->path, op->path, ACCESS_DEVICE, false, err);
	case MOUNT_DEV:
		return allow_devices(arranging, err);
	case MOUNT_PROC:
	case MOUNT_SYS:
		return allow(arranging, op->path, op->path, ACCESS_READ, false, err);
	default:
		return 0;
	}
}

/* Landlock opens a folder whole, and a rule for each other entry of one cannot follow new files. */
static int check_nesting(const struct arranging *arranging, const struct mount_op *op,
			 struct error *err)
{
	const struct layout *layout = &arranging->interior->layout;
	bool must_hold = op->kind == MOUNT_MASK || (op->kind == MOUNT_PIN && !op->writable) ||
			 (op->kind == MOUNT_SHARE && op->reason == REASON_READ);

	for (const struct mount_op *around = layout->ops; must_hold && around < op; around++)
		if (around->kind == MOUNT_SHARE && around->writable &&
		    path_within(op->path, around->path))
			return error_set(err,
					 "%s is shared to be written, but %s in it must be "
					 "%s, " NEEDS_MOUNTS,
					 around->path, op->path,
					 op->kind == MOUNT_MASK ? "hidden" : "read-only");

	bool is_named = op->kind == MOUNT_MASK ||
			(op->kind == MOUNT_SHARE && op->reason == REASON_READ);
	const char *below = is_named && arranging->run->plan.workspace ?
				    path_below(op->path, arranging->run->plan.workspace) :
				    NULL;
	const struct mount_op *checkout =
		below ? layout_find(layout, arranging->run->plan.workspace) : NULL;

	if (checkout && checkout->source && fs_has(checkout->source, below))
		return error_set(err, "%s is to be %s in the run's own checkout, " NEEDS_MOUNTS,
				 op->path, op->kind == MOUNT_MASK ? "hidden" : "read-only");
	return 0;
}

static int list_closed(const struct arranging *arranging, struct error *err)
{
	const struct layout *layout = &arranging->interior->layout;
	struct strv *closed = &arranging->reach->closed;

	strv_push(closed, arranging->interior->users_home);
	if (arranging->run->plan.workspace)
		strv_push(closed, arranging->run->plan.workspace);

	size_t always = closed->count;
	for (const struct mount_op *op = layout->ops; op < layout->ops + layout->count; op++) {
		for (size_t i = 0; op->kind == MOUNT_SHARE && op->writable && i < always; i++)
			if (path_within(closed->items[i], op->path))
				return error_set(err,
						 "%s is shared to be written, but %s must stay "
						 "closed, " NEEDS_MOUNTS,
						 op->path, closed->items[i]);
		if (check_nesting(arranging, op, err) < 0)
			return -1;
		if (op->kind == MOUNT_MASK ||
		    (op->kind == MOUNT_COVER && op->reason == REASON_SECRET))
			strv_push(closed, op->path);
	}
	return 0;
}

static void put(struct strv *environment, const char *name, const char *folder, const char *below)
{
	scoped_free char *assignment = xasprintf("%s=%s%s", name, folder, below);

	environment_put(environment, assignment);
}

static void move_environment(struct interior *interior, const struct run *run)
{
	static const char *const temporaries[] = { "TMPDIR", "TMUX_TMPDIR", "CLAUDE_CODE_TMPDIR",
						   PRELOAD_MEMORY_VARIABLE };
	struct strv *environment = &interior->environment;
	scoped_free char *search_path = NULL;

	for (size_t i = 0; i < environment->count; i++) {
		scoped_free char *planned = environment->items[i];

		environment->items[i] = run_text_as_seen(run, planned);
		if (str_after(planned, "PATH="))
			str_replace(&search_path, environment->items[i] + strlen("PATH="));
	}
	put(environment, "HOME", interior->home, "");
	put(environment, "PADDOCK_PATH", search_path, "");
	put(environment, RUN_DIR_VARIABLE, run->dir, "");
	for (size_t i = 0; i < ARRAY_LEN(temporaries); i++)
		put(environment, temporaries[i], run->dir, "/tmp");
}

/* Debian's profile for login shells drops the shims and toolchains from PATH. */
static int add_start_files(const struct arranging *arranging, struct error *err)
{
	static const char profile[] = "PATH=${PADDOCK_PATH:-$PATH}\n";

	if (!fs_exists(arranging->home, ".profile"))
		fs_replace(arranging->home, ".profile", profile, strlen(profile), IGNORED);
	if (mounts_add_preloaded(arranging->dir) < 0)
		return error_errno(err, "cannot write to the run's folder");
	if (allow_own(arranging, path_base(PRELOAD_FILE), ACCESS_READ, false, err) < 0)
		return -1;
	return allow_own(arranging, path_base(INSIDE_BIN), ACCESS_READ, false, err);
}

int arrange_in_folder(struct interior *interior, const struct run *run, int dir,
		      struct reach *reach, struct error *err)
{
	struct layout *layout = &interior->layout;
	SCOPED(arranging_free)
	struct arranging arranging = { interior,
				       run,
				       dir,
				       fs_open_folder(AT_FDCWD, interior->home_source),
				       fs_path_of(dir),
				       .reach = reach };

	for (size_t i = 0; i < RULES_COUNT; i++)
		if ((reach->rules[i] = landlock_begin(i == RULES_OF_RUN, err)) < 0)
			return -1;
	if (list_closed(&arranging, err) < 0)
		return -1;
	for (size_t i = 0; i < layout->count; i++)
		if (arrange_one(&arranging, &layout->ops[i], err) < 0)
			return -1;

	/* On the host's network it asks the host's resolver, whose settings often lie in /run. */
	scoped_free char *resolver = fs_resolve("/etc/resolv.conf");
	if (add_start_files(&arranging, err) < 0 ||
	    (run->plan.net == NET_HOST &&
	     allow(&arranging, resolver, resolver, ACCESS_READ, false, err) < 0))
		return -1;
	move_environment(interior, run);
	layout->count = 0;
	for (size_t i = 0; i < arranging.kept.count; i++)
		layout_add(layout, arranging.kept.ops[i]);
	layout->finished = layout->count;
	return 0;
}
