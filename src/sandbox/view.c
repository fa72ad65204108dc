#include "paddock/sandbox/view.h"

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/text.h"
#include "paddock/base/tree.h"
#include "paddock/base/units.h"
#include "paddock/base/user.h"
#include "paddock/sandbox/environment.h"
#include "paddock/sandbox/gitpins.h"
#include "paddock/sandbox/gituser.h"
#include "paddock/sandbox/masks.h"
#include "paddock/sandbox/shares.h"
#include "paddock/sandbox/toolchains.h"
#include "paddock/store/folder.h"

#include <sys/stat.h>

#define SPARE_HOME INSIDE_ROOT "/home"

struct builder {
	struct layout *layout;
	const struct run *run;
	int dir;
	const char *dir_path;
};

static void add_system(struct layout *layout, int64_t memory)
{
	for (const char *const *folder = system_folders; *folder; folder++) {
		scoped_free char *target = fs_read_link(AT_FDCWD, *folder);

		if (target)
			layout_add(layout,
				   (struct mount_op){ MOUNT_LINK, *folder, .source = target });
		else if (fs_exists(AT_FDCWD, *folder))
			layout_share(layout, *folder, false);
	}
	layout_add(layout, (struct mount_op){ MOUNT_DEV, .path = "/dev" });
	layout_add(layout, (struct mount_op){ MOUNT_PROC, .path = "/proc" });
	layout_add(layout, (struct mount_op){ MOUNT_SYS, .path = "/sys" });
	layout_add(layout, (struct mount_op){ MOUNT_LINK, "/var/run", .source = "../run" });

	/* Files in memory count against the limit, and no kill frees them: so, under half of it. */
	layout_add(layout, (struct mount_op){ MOUNT_TMPFS, "/dev/shm", .size = memory / 4,
					      .writable = true });
	layout_add(layout,
		   (struct mount_op){ MOUNT_TMPFS, "/run", .size = MIN(memory / 8, 64 * MIB),
				      .writable = true });
}

static int add_private(const struct builder *builder, const char *name, const char *inside,
		       bool writable, struct error *err)
{
	scoped_free char *source = path_join(builder->dir_path, name);

	if (mkdirat(builder->dir, name, 0700) < 0)
		return error_errno(err, "cannot create %s", source);
	layout_add(builder->layout,
		   (struct mount_op){ MOUNT_PRIVATE, inside, source, .writable = writable });
	return 0;
}

static int add_folders(const struct builder *builder, struct error *err)
{
	const struct plan *plan = &builder->run->plan;
	scoped_free char *tmp = path_join(builder->dir_path, "tmp");

	if (add_private(builder, "tmp", "/tmp", true, err) < 0 ||
	    add_private(builder, "inbox", INSIDE_INBOX, false, err) < 0 ||
	    add_private(builder, "outbox", INSIDE_OUTBOX, true, err) < 0 ||
	    (!plan->workspace && add_private(builder, "work", INSIDE_SCRATCH, true, err) < 0))
		return -1;
	if (fchmodat(builder->dir, "tmp", 01777, 0) < 0)
		return error_errno(err, "cannot set up %s", tmp);
	layout_add(builder->layout,
		   (struct mount_op){ MOUNT_PRIVATE, "/var/tmp", tmp, .writable = true });
	for (size_t i = 0; i < plan->inputs.count; i++) {
		scoped_free char *name = path_join("inbox", path_base(plan->inputs.items[i]));

		if (tree_copy(plan->inputs.items[i], builder->dir, name, err) < 0)
			return -1;
	}
	return 0;
}

/* Adds the private home, and returns the path by which the run knows it. */
static char *add_home(const struct builder *builder, const struct state *state, struct error *err)
{
	const char *workspace = builder->run->plan.workspace;
	scoped_free char *home = user_home();
	scoped_free char *real = realpath(home, NULL);

	/* Accounts for services have homes such as "/" and "/usr/sbin", which cannot be covered. */
	if (share_covers_system(real ? real : home) ||
	    (!real && layout_shows(builder->layout, home)) ||
	    (real && (str_eq(path_base(real), "bin") || str_eq(path_base(real), "sbin")))) {
		str_replace(&home, SPARE_HOME);
		str_replace(&real, NULL);
	}
	if (real && !str_eq(real, home))
		layout_add_links(builder->layout, home);
	if (!workspace)
		return add_private(builder, "home", real ? real : home, true, err) < 0 ? NULL :
											 TAKE(home);

	scoped_free char *kept = state_home_path(state, workspace);
	if (fs_make_folders(kept, err) < 0)
		return NULL;

	scoped_free char *source = realpath(kept, NULL);
	layout_add(builder->layout, (struct mount_op){ MOUNT_PRIVATE, real ? real : home,
						       source ? source : kept, .writable = true });
	return TAKE(home);
}

static int add_own_program(struct layout *layout, struct error *err)
{
	scoped_free char *program = realpath("/proc/self/exe", NULL);

	if (!program)
		return error_errno(err,
				   "cannot find Paddock's own program; if it was upgraded, start "
				   "it again");
	layout_add(layout,
		   (struct mount_op){ MOUNT_SHARE, INSIDE_BIN "/paddock", .source = program });
	return 0;
}

static void add_shares(struct layout *layout, const struct plan *plan)
{
	if (plan->workspace)
		layout_share(layout, plan->workspace, true);
	for (size_t i = 0; i < plan->write.count; i++)
		layout_share_as_named(layout, plan->write.items[i], true);
	for (size_t i = 0; i < plan->read.count; i++)
		layout_share_as_named(layout, plan->read.items[i], false);
	if (plan->workspace)
		git_share_repository(layout, plan->workspace);
}

static void pin_repositories(struct layout *layout, const struct plan *plan)
{
	if (plan->workspace)
		git_pin_repositories(layout, plan->workspace);
	for (size_t i = 0; i < plan->write.count; i++) {
		scoped_free char *real = realpath(plan->write.items[i], NULL);

		if (real)
			git_pin_repositories(layout, real);
	}
}

static void list_writable(struct view *view, const struct builder *builder)
{
	for (size_t i = 0; i < view->layout.count; i++) {
		const struct mount_op *op = &view->layout.ops[i];

		if (!op->writable || (op->kind != MOUNT_SHARE && op->kind != MOUNT_PRIVATE))
			continue;

		scoped_free char *path = text_inert(path_within(op->source, builder->dir_path) ?
							    builder->run->dir :
							    op->source);
		strv_push_unique(&view->writable, path);
	}
}

int view_prepare(struct view *view, const struct run *run, const struct state *state, int dir,
		 struct error *err)
{
	scoped_free char *dir_path = folder_hidden_path(state, run->id);
	struct layout *layout = &view->layout;
	struct builder builder = { layout, run, dir, dir_path };

	add_system(layout, run->limits.memory);
	if (add_folders(&builder, err) < 0 || add_own_program(layout, err) < 0)
		return -1;

	scoped_free char *home = add_home(&builder, state, err);
	if (!home)
		return -1;
	add_shares(layout, &run->plan);
	git_user_settings_add(layout, &view->environment);
	environment_build(&view->environment, &run->plan, run->id, home);
	toolchains_add(layout, environment_get(&view->environment, "PATH"), &run->plan.hide);
	masks_add(layout, &run->plan.hide);
	pin_repositories(layout, &run->plan);
	layout_finish(layout);
	list_writable(view, &builder);
	return 0;
}

void view_discard(int dir)
{
	struct error ignored;

	tree_remove(dir, "tmp", &ignored);
	tree_remove(dir, "home", &ignored);
}

void view_free(struct view *view)
{
	layout_free(&view->layout);
	strv_free(&view->environment);
	strv_free(&view->writable);
}
