#include "paddock/sandbox/interior.h"

#include <errno.h>
#include <unistd.h>

#include "client.h"
#include "image.h"
#include "lent.h"
#include "masks.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/preload.h"
#include "paddock/base/text.h"
#include "paddock/base/tree.h"
#include "paddock/base/units.h"
#include "paddock/base/user.h"
#include "paddock/policy/rule.h"
#include "paddock/sandbox/checkout.h"
#include "paddock/sandbox/environment.h"
#include "paddock/sandbox/gitpins.h"
#include "paddock/sandbox/gituser.h"
#include "paddock/sandbox/shares.h"
#include "paddock/store/folder.h"
#include "system.h"
#include "toolchains.h"
#include "variables.h"

#define SPARE_HOME INSIDE_ROOT "/home"

struct builder {
	struct interior *interior;
	const struct run *run;
	const struct state *state;
	int dir;
	const char *dir_path;
	const char *kept_path; /* of the run whose work and home it has */
};

static void add_kernel(struct layout *layout, const struct run *run)
{
	int64_t memory = run->limits.memory;

	layout->reason = REASON_KERNEL;
	layout_add(layout, (struct mount_op){ MOUNT_DEV, .path = "/dev" });
	layout_add(layout, (struct mount_op){ MOUNT_PROC, .path = "/proc" });
	layout_add(layout, (struct mount_op){ MOUNT_SYS, .path = "/sys" });
	layout_put(layout, MOUNT_LINK, "/var/run", "../run");

	/* Files in memory count against the limit, and no kill frees them: so, under half of it. */
	layout->reason = REASON_TEMPORARY;
	if (run->plan.mode == MODE_VIRTUAL) {
		static const char *const folders[] = { "/tmp", "/var/tmp", "/dev/shm", "/run" };
		int64_t size = run->limits.disk ? run->limits.disk : memory / 8 * 3;

		layout_add(layout, (struct mount_op){ MOUNT_TMPFS, INSIDE_MEMORY, .size = size,
						      .writable = true });
		layout_add(layout,
			   (struct mount_op){ MOUNT_MEMORY, INSIDE_SCRATCH, .writable = true,
					      .reason = REASON_WORKSPACE });
		for (size_t i = 0; i < ARRAY_LEN(folders); i++)
			layout_add(layout,
				   (struct mount_op){ MOUNT_MEMORY, folders[i], .writable = true });
		return;
	}
	layout_add(layout, (struct mount_op){ MOUNT_TMPFS, "/dev/shm", .size = memory / 4,
					      .writable = true });
	layout_add(layout,
		   (struct mount_op){ MOUNT_TMPFS, "/run", .size = MIN(memory / 8, 64 * MIB),
				      .writable = true });
}

static int add_private(const struct builder *builder, const char *name, const char *inside,
		       enum mount_reason reason, struct error *err)
{
	bool is_kept = str_eq(name, FOLDER_WORK) || str_eq(name, FOLDER_HOME);
	scoped_free char *source = path_join(is_kept ? builder->kept_path : builder->dir_path,
					     name);

	if (mkdir(source, 0700) < 0 && errno != EEXIST)
		return error_errno(err, "cannot create %s", source);
	layout_add(&builder->interior->layout,
		   (struct mount_op){ MOUNT_PRIVATE, inside, source,
				      .writable = reason != REASON_INBOX, .reason = reason });
	return 0;
}

static int add_boxes(const struct builder *builder, struct error *err)
{
	const struct plan *plan = &builder->run->plan;

	if (add_private(builder, "inbox", INSIDE_INBOX, REASON_INBOX, err) < 0 ||
	    add_private(builder, "outbox", INSIDE_OUTBOX, REASON_KEPT, err) < 0 ||
	    (plan->mode == MODE_SCRATCH &&
	     add_private(builder, "work", INSIDE_SCRATCH, REASON_KEPT, err) < 0))
		return -1;
	if (plan->origin && plan->inputs.count == 0) {
		scoped_free char *earlier = path_join(builder->kept_path, "inbox");

		if (fs_is_folder(earlier) && unlinkat(builder->dir, "inbox", AT_REMOVEDIR) == 0 &&
		    tree_copy(earlier, builder->dir, "inbox", err) < 0)
			return -1;
	}
	strv_each(input, &plan->inputs) {
		scoped_free char *name = path_join("inbox", path_base(input));

		if (tree_copy(input, builder->dir, name, err) < 0)
			return -1;
	}
	return 0;
}

static int add_tmp(const struct builder *builder, struct error *err)
{
	scoped_free char *tmp = path_join(builder->dir_path, "tmp");

	if (add_private(builder, "tmp", "/tmp", REASON_TEMPORARY, err) < 0)
		return -1;
	if (fchmodat(builder->dir, "tmp", 01777, 0) < 0)
		return error_errno(err, "cannot set up %s", tmp);
	layout_add(&builder->interior->layout,
		   (struct mount_op){ MOUNT_PRIVATE, "/var/tmp", tmp, .writable = true,
				      .reason = REASON_TEMPORARY });
	return 0;
}

/* Adds the private home, and returns the path by which the run knows it. */
static char *add_home(const struct builder *builder, struct error *err)
{
	struct interior *interior = builder->interior;
	struct layout *layout = &interior->layout;
	scoped_free char *kept = state_home_path(builder->state, &builder->run->plan);
	bool is_in_memory = !kept && builder->run->plan.mode == MODE_VIRTUAL;
	scoped_free char *home = user_home();
	scoped_free char *real = realpath(home, NULL);

	/* Accounts for services have homes such as "/" and "/usr/sbin", which cannot be covered. */
	if (share_covers_system(real ? real : home) || (!real && layout_shows(layout, home)) ||
	    (real && (str_eq(path_base(real), "bin") || str_eq(path_base(real), "sbin")))) {
		str_replace(&home, SPARE_HOME);
		str_replace(&real, NULL);
	}
	layout->reason = REASON_HOME;
	if (real && !str_eq(real, home))
		layout_add_links(layout, home);
	interior->home = xstrdup(real ? real : home);

	const char *folder = is_in_memory ? builder->dir_path : builder->kept_path;
	interior->home_source = kept ? xstrdup(kept) : path_join(folder, FOLDER_HOME);
	if (!kept && !is_in_memory)
		return add_private(builder, FOLDER_HOME, interior->home, REASON_HOME, err) < 0 ?
			       NULL :
			       TAKE(home);
	layout_add(layout, (struct mount_op){ kept ? MOUNT_PRIVATE : MOUNT_MEMORY, interior->home,
					      interior->home_source, .writable = true });
	return fs_make_folders(interior->home_source, err) < 0 ? NULL : TAKE(home);
}

static void add_shim(struct layout *layout, const char *name)
{
	scoped_free char *path = path_join(INSIDE_BIN, name);

	layout_put(layout, MOUNT_LINK, path, "paddock");
}

/* The shims read the patterns, and the folders in which run and host see the same files. */
static void add_shims(struct layout *layout, const struct plan *plan)
{
	json_object *rule;
	scoped_rulebook struct rulebook forwards = { 0 };
	scoped_strv struct strv folders = { 0 };
	scoped_json json_object *fetches = lent_list_ssh_commands(plan);
	const char *field;

	json_each(rule, json_get(plan->policy, "rules", json_type_array))
		if (json_get_bool(rule, "forward"))
			rulebook_add(&forwards, rule, &field, IGNORED);
	if ((forwards.count == 0 && !fetches) || !plan->workspace)
		return;
	if (fetches)
		add_shim(layout, SSH_SHIM);
	for (size_t i = 0; i < forwards.count; i++) {
		add_shim(layout, forwards.rules[i].command.words[0].text);
		if (str_eq(forwards.rules[i].command.words[0].text, "git"))
			add_shim(layout, REHEARSAL_HELPER);
	}

	scoped_json json_object *told = rulebook_to_json(&forwards);
	strv_push(&folders, plan->workspace);
	strv_extend(&folders, &plan->write);
	json_set_strv(told, "folders", &folders);
	if (fetches)
		json_set(told, "fetches", TAKE(fetches));
	layout_put(layout, MOUNT_TEXT, INSIDE_FORWARDS, json_exact(told, NULL));
}

static void add_shares(struct layout *layout, const struct plan *plan)
{
	layout->reason = REASON_WORKSPACE;
	if (plan->workspace)
		layout_share(layout, plan->workspace, true);
	layout->reason = REASON_WRITE;
	for (size_t i = 0; i < plan->write.count; i++)
		layout_share_as_named(layout, plan->write.items[i], true);
	layout->reason = REASON_READ;
	strv_each(path, &plan->read)
		layout_share_as_named(layout, path, false);
	layout->reason = REASON_REPOSITORY;
	if (plan->workspace && plan->mode != MODE_WORKTREE)
		git_share_repository(layout, plan->workspace);
	layout->reason = REASON_DEVICE;
	strv_each(device, &plan->devices) {
		scoped_free char *real = fs_resolve(device);

		layout_add_links(layout, device);
		layout_put(layout, MOUNT_DEVICE, real, real);
	}
}

static int add_tools(const struct builder *builder, const char *home, struct error *err)
{
	struct interior *interior = builder->interior;
	const struct plan *plan = &builder->run->plan;
	scoped_strv struct strv dangling = { 0 };
	const struct bringing bringing = { &interior->layout, plan, &dangling };

	interior->layout.reason = REASON_PADDOCK;
	git_user_settings_add(&interior->layout, &interior->environment);
	interior->layout.reason = REASON_TOOLCHAIN;
	if (!plan->rootfs) {
		toolchains_add(&bringing);
		packages_cover_system_settings(&bringing);
	}
	variables_bring(&bringing, &interior->environment);
	lent_add_stand_ins(plan, &interior->layout, &interior->environment);
	if (packages_copy_settings(&bringing, interior->home_source, err) < 0)
		return -1;

	scoped_free char *store = plan->workspace ?
					  state_kept_path(builder->state, plan->workspace, "pnpm") :
					  NULL;
	if (store && plan_promises(plan)->mounts &&
	    pnpm_add_store(&bringing, &interior->environment, store, err) < 0)
		return -1;
	environment_build(&interior->environment, plan, builder->run->id, home);
	return 0;
}

/*
 * Puts the overlays of review mode in the workspace's place. Until the layout is finished the
 * workspace is taken for the real one, so that its masks are kept.
 */
static void overlay_workspace(struct layout *layout, const char *kept)
{
	for (struct mount_op *op = layout->ops; op < layout->ops + layout->count; op++) {
		bool is_workspace = op->reason == REASON_WORKSPACE;

		if (op->kind != MOUNT_SHARE || (!is_workspace && op->reason != REASON_REPOSITORY))
			continue;

		scoped_free char *upper = path_join(kept,
						    is_workspace ? FOLDER_UPPER : FOLDER_REPO);
		const char *name = path_base(upper);
		scoped_free char *between = xasprintf("%s/" FOLDER_REGROUPED "/%s", kept, name);
		scoped_free char *scratch = xasprintf("%s/" FOLDER_OVERLAY "/%s", kept, name);

		op->kind = MOUNT_OVERLAY;
		op->source = layout_keep(layout, upper);
		op->between = layout_keep(layout, between);
		op->scratch = layout_keep(layout, scratch);
	}
}

static int add_all(const struct builder *builder, struct error *err)
{
	struct layout *layout = &builder->interior->layout;
	const struct plan *plan = &builder->run->plan;
	scoped_free char *program = own_program(err);

	if (!program || add_boxes(builder, err) < 0)
		return -1;
	if (!plan->rootfs)
		system_add_folders(layout);
	add_kernel(layout, builder->run);
	if (plan->mode != MODE_VIRTUAL && add_tmp(builder, err) < 0)
		return -1;
	system_add_paddock(layout, program, plan->rootfs != NULL);

	scoped_free char *home = add_home(builder, err);
	if (!home)
		return -1;
	add_shares(layout, plan);
	if (plan->workspace)
		git_externals_bring(layout, plan, builder->state);
	if (add_tools(builder, home, err) < 0)
		return -1;
	layout->reason = REASON_PADDOCK;
	add_shims(layout, plan);
	system_cover_settings(layout, plan);
	masks_add(layout, &plan->hide);
	if (plan->mode == MODE_WORKTREE)
		checkout_add_mounts(layout, plan, builder->kept_path);
	if (plan->image)
		client_add_mounts(layout, plan);
	if (plan->rootfs)
		image_add_mounts(layout, plan->rootfs, home);
	layout_finish(layout);
	if (plan->mode == MODE_REVIEW)
		overlay_workspace(layout, builder->kept_path);
	builder->interior->cwd = xstrdup(plan->cwd);
	if (plan->mode != MODE_WORKTREE)
		return 0;

	const char *below = path_below(plan->cwd, plan->workspace);
	scoped_free char *layer = checkout_find_layer(plan, builder->kept_path, below);
	scoped_free char *start = path_join(layer, below);

	checkout_replace_workspace(layout, plan, builder->kept_path);
	/* A checkout lacks the folders that git does not track. */
	if (!fs_is_folder(start))
		str_replace(&builder->interior->cwd, plan->workspace);
	return 0;
}

/* Calls `step` with a builder for the run. */
static int build(struct builder builder, int (*step)(const struct builder *, struct error *),
		 struct error *err)
{
	const struct run *run = builder.run;
	scoped_free char *dir_path = folder_hidden_path(builder.state, run->id);
	const char *origin = run->plan.origin;
	scoped_free char *origin_path = origin ? state_run_path(builder.state, origin) : NULL;

	builder.dir_path = dir_path;
	builder.kept_path = origin_path ? origin_path : dir_path;
	return step(&builder, err);
}

int interior_make_folders(struct interior *interior, const struct run *run,
			  const struct state *state, int dir, struct error *err)
{
	return build((struct builder){ interior, run, state, .dir = dir }, add_boxes, err);
}

int interior_lay_out_mounts(struct interior *interior, const struct run *run,
			    const struct state *state, int dir, struct error *err)
{
	return build((struct builder){ interior, run, state, .dir = dir }, add_all, err);
}

void interior_add_pins(struct interior *interior, const struct plan *plan)
{
	struct layout *layout = &interior->layout;

	if (!plan_promises(plan)->files)
		return;
	layout->reason = REASON_PIN;
	if (plan->mode == MODE_LIVE)
		git_pin_repository(layout, plan->workspace);

	/* A command on the host has another folder mounted over .git, which the run must not move.
	 */
	scoped_free char *git = plan->mode == MODE_REVIEW ? path_join(plan->workspace, ".git") :
							    NULL;
	if (git && fs_exists(AT_FDCWD, git))
		layout_add(layout, (struct mount_op){ MOUNT_HOLD, git, .writable = true });
	strv_each(path, &plan->write) {
		scoped_free char *real = realpath(path, NULL);
		scoped_strv struct strv nested = { 0 };

		if (!real || !layout_can_write(layout, real))
			continue;
		git_pin_repository(layout, real);
		git_tree_find_nested(real, GIT_SEARCH_QUICK, &nested);
		git_pin_nested(layout, &nested);
	}
	layout_finish(layout);
}

/* The run's own folder has its hidden name still, and has yet to take over an earlier run's. */
static char *as_published(const struct run *run, const char *path)
{
	const char *origin = run->plan.origin;
	const char *own = strstr(path, origin && strstr(path, origin) ? origin : run->id);

	return own ? xasprintf("%s%s", run->dir, own + strlen(run->id)) : xstrdup(path);
}

static void note_writable(struct run *run, const char *path)
{
	scoped_free char *published = as_published(run, path);
	scoped_free char *spelled = text_inert(published);

	strv_push_unique(&run->writable, spelled);
}

void interior_list_sources(const struct interior *interior, const struct run *run,
			   struct layout *sources)
{
	for (size_t i = 0; i < interior->layout.count; i++) {
		struct mount_op op = interior->layout.ops[i];
		bool is_folder = op.kind == MOUNT_SHARE || op.kind == MOUNT_PRIVATE ||
				 op.kind == MOUNT_OVERLAY || op.kind == MOUNT_MEMORY;

		if (!is_folder || !op.writable || op.reason == REASON_AGENTS_OWN)
			continue;

		const char *name = op.reason == REASON_HOME ? FOLDER_HOME : path_base(op.path);
		scoped_free char *source = op.kind == MOUNT_MEMORY ?
						   path_join(INSIDE_MEMORY, name) :
						   as_published(run, op.source);
		op.source = source;
		layout_add(sources, op);
	}
}

static void note_pin(struct run *run, const char *path)
{
	const char *name = path_base(path);
	bool is_settings = str_eq(name, "config") || str_eq(name, "config.worktree");
	scoped_free char *text = is_settings ? fs_read(AT_FDCWD, path, GIT_CONFIG_MAX_BYTES) : NULL;

	strv_push(&run->pinned, path);
	if (text && !run->git_settings)
		run->git_settings = json_object_new_object();
	json_set_string(run->git_settings, path, text);
}

void mount_op_add_note(const struct mount_op *op, struct strv *notes)
{
	bool only_holds = op->kind == MOUNT_PIN && op->writable;
	enum mount_reason reason = only_holds ? REASON_REPOSITORY : op->reason;

	/* The folders above a mask are held too, and that is nothing to explain. */
	if (op->kind == MOUNT_HOLD || (only_holds && op->reason != REASON_PIN) ||
	    (op->kind == MOUNT_LINK && op->reason == REASON_PADDOCK))
		return;
	strv_adopt(notes,
		   mount_note_format(op->kind == MOUNT_LINK ? REASON_LINK : reason, op->path));
}

void layout_note_writes(const struct layout *layout, struct run *run)
{
	for (const struct mount_op *op = layout->ops; op && op < layout->ops + layout->count;
	     op++) {
		if (op->writable && (op->kind == MOUNT_SHARE || op->kind == MOUNT_PRIVATE ||
				     op->kind == MOUNT_OVERLAY))
			note_writable(run, op->source);
		if (op->kind == MOUNT_PIN && !op->writable && op->reason != REASON_UNKEPT)
			note_pin(run, op->path);
	}
}

void interior_describe(const struct interior *interior, struct run *run)
{
	if (!plan_promises(&run->plan)->files) {
		scoped_free char *workspace = run_workspace(run);

		note_writable(run, workspace);
	}
	layout_note_writes(&interior->layout, run);
	for (size_t i = 0; i < interior->layout.count; i++)
		mount_op_add_note(&interior->layout.ops[i], &run->mounts);
	strv_each(copy, &interior->layout.copies) {
		scoped_free char *path = path_join(interior->home, copy);
		const struct mount_op *around = layout_find(&interior->layout, path);

		if (around && around->reason == REASON_HOME)
			strv_adopt(&run->mounts, mount_note_format(REASON_SIFTED, path));
	}
}

void interior_list_toolchains(const struct plan *plan, struct strv *toolchains,
			      struct strv *dangling)
{
	scoped_layout struct layout layout = { 0 };
	scoped_strv struct strv environment = { 0 };
	const struct bringing bringing = { &layout, plan, dangling };
	struct error err;

	system_add_folders(&layout);
	add_shares(&layout, plan);
	layout.reason = REASON_TOOLCHAIN;
	toolchains_add(&bringing);
	variables_bring(&bringing, &environment);
	if (packages_copy_settings(&bringing, NULL, &err) < 0)
		strv_push(dangling, err.text);
	for (size_t i = 0; i < layout.count; i++)
		if (layout.ops[i].kind == MOUNT_SHARE && layout.ops[i].reason == REASON_TOOLCHAIN)
			strv_push(toolchains, layout.ops[i].path);
	strv_sort(toolchains);
}

void interior_discard(int dir)
{
	static const char *const names[] = { "tmp",
					     FOLDER_SIGNING,
					     FOLDER_GATE,
					     FOLDER_AGENT,
					     FOLDER_STAND_INS,
					     FOLDER_STAGE,
					     FOLDER_TRUST,
					     FOLDER_PACKAGES,
					     FOLDER_AGENTS_OWN,
					     FOLDER_SHIMS,
					     &PRELOAD_PATH[sizeof(INSIDE_ROOT)],
					     &PRELOAD_FILE[sizeof(INSIDE_ROOT)],
					     &INSIDE_OBJECTS[sizeof(INSIDE_ROOT)],
					     &INSIDE_MODULES[sizeof(INSIDE_ROOT)],
					     &INSIDE_FORWARDS[sizeof(INSIDE_ROOT)],
					     FOLDER_GIT_SETTINGS,
					     (FOLDER_REGROUPED) };

	for (size_t i = 0; i < ARRAY_LEN(names); i++)
		tree_remove(dir, names[i], IGNORED);
}

void interior_free(struct interior *interior)
{
	layout_free(&interior->layout);
	strv_free(&interior->environment);
	free(TAKE(interior->cwd));
	free(TAKE(interior->home));
	free(TAKE(interior->home_source));
	free(TAKE(interior->users_home));
}
