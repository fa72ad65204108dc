#include "paddock/workspace/claim.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "paddock/base/clock.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/units.h"
#include "paddock/checkpoint/checkpointer.h"
#include "paddock/checkpoint/disarm.h"
#include "paddock/checkpoint/fork.h"
#include "paddock/checkpoint/take.h"
#include "paddock/checkpoint/unrecorded.h"
#include "paddock/files/overlay.h"
#include "paddock/git/refs.h"
#include "paddock/model/event.h"
#include "paddock/sandbox/gitpins.h"
#include "paddock/store/folder.h"
#include "paddock/store/journal.h"
#include "paddock/store/lifeline.h"
#include "paddock/store/record.h"
#include "paddock/store/task.h"
#include "paddock/wire/chore.h"
#include "paddock/workspace/create.h"
#include "paddock/workspace/skipworktree.h"

#define QUIET_MS SECOND_MS
#define REPORT_PERCENT 10
#define UNKEPT_MAX 200
#define DEPTH_MAX 200

struct claim {
	const struct part_context *with;
	int earlier, earlier_lock; /* the folder of the run that it goes on from; or -1 */
	int work_dir;		   /* the folder that holds its work at the launch */
	bool has_inherited;
	int tree_claim, stranger_claim, unseen_claim;
	struct git_placeholders placeholders;
	int64_t since_ms;
	int launcher;
	struct awaited_chore chore;
	struct first_scan scan;
};

struct reporter {
	int launcher;
	int64_t due_ms;
	int next_percent;
};

static bool report(void *context, int percent, size_t files)
{
	struct reporter *reporter = context;

	/* Timed from here, or a wait for another run's checkpoint would pass for slow work. */
	if (reporter->due_ms == 0)
		reporter->due_ms = clock_awake_ms() + QUIET_MS;
	if (clock_awake_ms() < reporter->due_ms)
		return true;
	reporter->due_ms = clock_awake_ms() + QUIET_MS;
	if (percent >= reporter->next_percent) {
		scoped_free char *text = xasprintf(
			"taking the first checkpoint: %d%% of %zu files%s", percent, files,
			reporter->next_percent ? "" : " (later ones read only what has changed)");

		message_post(reporter->launcher, message_notice(text));
		reporter->next_percent = percent + REPORT_PERCENT;
	}
	return poll(&(struct pollfd){ .fd = reporter->launcher, .events = POLLRDHUP }, 1, 0) == 0;
}

static size_t count_slashes(const char *path)
{
	size_t count = 0;

	for (; *path; path++)
		count += *path == '/';
	return count;
}

/* Folders stand for what lies deepest, until few are left. */
static void gather(struct strv *paths)
{
	while (paths->count > UNKEPT_MAX) {
		scoped_strv struct strv all = *paths;
		size_t deepest = 0;

		*paths = (struct strv){ 0 };
		for (size_t i = 0; i < all.count; i++)
			deepest = MAX(deepest, count_slashes(all.items[i]));
		for (size_t i = 0; i < all.count; i++)
			if (count_slashes(all.items[i]) == deepest)
				*strrchr(all.items[i], '/') = '\0';
		qsort((void *)all.items, all.count, sizeof(char *), node_path_order);
		strv_each(each, &all)
			if (paths->count == 0 || !path_within(each, paths->items[paths->count - 1]))
				strv_push(paths, each);
	}
}

struct regrouping {
	int64_t room, left_out;
};

/* A folder of the workspace, whose copy is made when something first needs it. */
struct level {
	struct level *above;
	const char *name;
	int copy;
	int depth;
	bool holds_objects; /* git's, which are never changed */
};

static int open_copy(struct level *level)
{
	if (level->copy < 0 && level->above &&
	    mkdirat(open_copy(level->above), level->name, 0700) == 0)
		level->copy = node_open_folder(level->above->copy, level->name);
	return level->copy;
}

static bool is_wanted(int dir, const char *name, const struct stat *info)
{
	return overlay_cannot_change(info) &&
	       (info->st_uid == geteuid() ||
		(geteuid() != 0 && faccessat(dir, name, W_OK, 0) == 0));
}

static void copy_file(struct regrouping *regrouping, struct level *level, int dir, const char *name,
		      const struct stat *info)
{
	struct node file = node_of_stat(dir, name, info);

	if (!node_has_content(&file) || level->holds_objects || !is_wanted(dir, name, info))
		return;
	if (file.size <= regrouping->room && node_copy(&file, open_copy(level), name) == 0) {
		regrouping->room -= file.size;
		utimensat(level->copy, name, (struct timespec[]){ info->st_atim, info->st_mtim },
			  AT_SYMLINK_NOFOLLOW);
		return;
	}
	unlinkat(level->copy, name, 0);
	regrouping->left_out++;
}

static void copy_folder(struct regrouping *regrouping, struct level *level, int dir)
{
	bool is_gits = fs_exists(dir, "HEAD");
	scoped_strv struct strv names = { 0 };
	struct stat info;

	fs_list(dir, ".", &names);
	for (size_t i = 0; i < names.count && level->depth < DEPTH_MAX; i++) {
		const char *name = names.items[i];

		if (fstatat(dir, name, &info, AT_SYMLINK_NOFOLLOW) < 0)
			continue;
		if (!S_ISDIR(info.st_mode)) {
			copy_file(regrouping, level, dir, name, &info);
			continue;
		}

		scoped_fd int inner = node_open_folder(dir, name);
		struct level below = { level, name, -1, level->depth + 1,
				       level->holds_objects ||
					       (is_gits && str_eq(name, "objects")) };

		if (is_wanted(dir, name, &info))
			open_copy(&below);
		copy_folder(regrouping, &below, inner);
		fchmod(below.copy, info.st_mode & 07777);
		futimens(below.copy, (struct timespec[]){ info.st_atim, info.st_mtim });
		fd_close(&below.copy);
	}
}

/*
 * A run has one user and one group, and an overlay cannot change what belongs to any other. So in
 * review mode, copies of such files and folders lie in a layer between the workspace and the run.
 * This makes that layer, and tells the launcher of files that it leaves out for want of room.
 */
static void make_foreign_layer(const struct claim *claim)
{
	const struct plan *plan = &claim->with->run->plan;
	int work_dir = claim->work_dir;
	SCOPED(git_folders_free) struct git_folders git = git_folders_find(plan->workspace);
	const char *const tops[][2] = { { plan->workspace, FOLDER_UPPER },
					{ git.common, FOLDER_REPO } };
	size_t count = git.common && !path_within(git.common, plan->workspace) ? 2 : 1;
	scoped_fd int layers = mkdirat(work_dir, FOLDER_REGROUPED, 0700) < 0 ?
				       -1 :
				       fs_open_folder(work_dir, FOLDER_REGROUPED);
	struct regrouping regrouping = { .room = node_free_bytes(work_dir, 0) / 4 };

	for (size_t i = 0; i < count; i++) {
		struct level top = { &(struct level){ .copy = layers }, path_base(tops[i][1]),
				     .copy = -1 };
		scoped_fd int dir = fs_open_exact(tops[i][0], O_RDONLY | O_DIRECTORY);

		copy_folder(&regrouping, &top, dir);
		fd_close(&top.copy);
	}

	scoped_free char *text = xasprintf(
		"%" PRId64
		" files of another group than your main one could not be copied for the run, "
		"so it cannot change them; --mode live can",
		regrouping.left_out);

	if (regrouping.left_out > 0)
		message_post(claim->launcher, message_notice(text));
}

static int take_first_scan(const void *subject, struct message *result, struct error *err)
{
	const struct claim *claim = subject;
	const struct run *run = claim->with->run;
	struct reporter reporter = { .launcher = claim->launcher };
	struct taking taking = { 0 };
	scoped_strv struct strv guarded = { 0 };

	node_override_modes();
	if (!plan_takes_checkpoints(&run->plan))
		inspection_at_launch(&taking.found, run, claim->work_dir);
	else if (checkpoints_begin(run, claim->work_dir, claim->has_inherited,
				   (struct scan_progress){ report, &reporter }, &taking, err) < 0)
		return -1;
	if (run->plan.mode == MODE_REVIEW && taking.found.has_foreign)
		make_foreign_layer(claim);
	strv_extend(&taking.unkept, &taking.found.still_shared);
	strv_free(&taking.found.still_shared);
	strv_each(path, &taking.unkept)
		if (!path_within_any(path, &run->plan.write))
			strv_push(&guarded, path);
	gather(&guarded);

	json_object *found = inspection_to_json(&taking.found);

	if (guarded.count > 0)
		json_set_strv(found, "unkept", &guarded);
	return chore_attach(result, found, err);
}

const struct first_scan *claim_await_scan(struct claim *claim, struct error *err)
{
	scoped_message struct message result = { 0 };

	if (!claim->chore.is_running)
		return &claim->scan;
	if (chore_await(&claim->chore, 0, &result, err) < 0) {
		if (plan_takes_checkpoints(&claim->with->run->plan)) {
			error_context(err, "cannot take the first checkpoint");
			error_advise(err, "--no-checkpoints runs without any");
		} else {
			error_context(err, "cannot look for secrets");
		}
		return NULL;
	}

	scoped_json json_object *all = chore_attachment(&result, err);
	json_get_strv(all, "unkept", &claim->scan.unkept);
	inspection_from_json(&claim->scan.found, all);
	return all ? &claim->scan : NULL;
}

static void pin_unkept(const struct plan *plan, const struct strv *unkept, struct layout *layout)
{
	layout->reason = REASON_UNKEPT;
	for (size_t i = 0; plan_promises(plan)->mounts && i < unkept->count; i++)
		layout_pin(layout, unkept->items[i], "", false);
	strv_printf(&layout->notices,
		    "%s%s is too large for checkpoints.size or cannot be read, so %s",
		    unkept->items[0], unkept->count > 1 ? ", with others," : "",
		    plan_promises(plan)->mounts ?
			    "it is read-only in the run; --write names it to change that" :
			    "it cannot be rewound");
}

void claim_add_pins(const struct claim *claim, struct layout *layout)
{
	int64_t copies = claim->scan.found.copies;

	layout->reason = REASON_PIN;
	git_pin_nested(layout, &claim->scan.found.work_trees);
	if (claim->scan.unkept.count > 0)
		pin_unkept(&claim->with->run->plan, &claim->scan.unkept, layout);
	if (copies > 0)
		strv_printf(&layout->notices,
			    "%" PRId64 " file%s hard-linked to outside the workspace, "
			    "which now has its own cop%s",
			    copies, copies == 1 ? " was" : "s were", copies == 1 ? "y" : "ies");
	layout_finish(layout);
}

static int lock_earlier_run(struct claim *claim, struct error *err)
{
	const char *origin = claim->with->run->plan.origin;

	claim->earlier = folder_open(claim->with->state, origin, err);
	claim->earlier_lock = claim->earlier < 0 ? -1 : folder_lock_work(claim->earlier, err);
	if (claim->earlier_lock >= 0 && fs_exists(claim->earlier, FOLDER_SUCCESSOR))
		return error_set(err, "%s has been rerun meanwhile", run_short_id(origin));
	return claim->earlier_lock < 0 ? -1 : 0;
}

static void enter_live_tree(struct claim *claim, struct strv *notices)
{
	const struct part_context *with = claim->with;
	const struct plan *plan = &with->run->plan;

	with->run->start_commit = git_head_commit(plan->workspace);
	if (plan_takes_checkpoints(plan))
		lifeline_hold(with->dir);
	else
		claim->stranger_claim = unrecorded_enter(with->state, plan->workspace);
	if (!plan->ignores_files &&
	    state_claim_tree(with->state, plan->workspace, &claim->tree_claim))
		strv_push(notices, "another run is working in this tree too; --mode review "
				   "or --mode worktree keeps each one's changes apart");
}

/* What this changes in git's folder is there before the first checkpoint, and so is not the run's.
 */
static int prepare_git(struct claim *claim, json_object *altered, struct strv *notices,
		       struct error *err)
{
	const struct part_context *with = claim->with;
	const struct plan *plan = &with->run->plan;
	SCOPED(git_folders_free) struct git_folders git = { 0 };
	scoped_strv struct strv unseen = { 0 };
	json_object_iter each;

	if (inspection_guards(plan))
		git = git_folders_find(plan->workspace);
	if (git.common)
		git_placeholders_add(&claim->placeholders, git.common);
	strv_each(path, &plan->hide)
		strv_adopt(&unseen, fs_resolve(path));
	if (altered)
		json_object_object_foreachC(altered, each)
			strv_push(&unseen, each.key);
	if (skip_worktree_begin(with->run, with->dir, claim->work_dir, &unseen,
				&claim->unseen_claim, err) < 0)
		return error_context(err,
				     "cannot keep git from committing what the run does not see");
	if (fs_exists(with->dir, FOLDER_SKIP_WORKTREE))
		strv_push(notices, "git tracks a file that the run must not see as it is, so until "
				   "the run ends your own git passes over changes to it too");
	return 0;
}

/* What a live run has done is in the workspace itself. */
static int copy_result(const struct claim *claim, struct error *err)
{
	const struct part_context *with = claim->with;
	const char *id = plan_earlier(&with->run->plan);
	scoped_free char *own = folder_hidden_path(with->state, with->run->id);
	scoped_fd int dir = folder_open(with->state, id, err);
	scoped_run struct run earlier = { 0 };

	if (dir < 0 || record_load(&earlier, with->state, id, dir, err) < 0 ||
	    (earlier.plan.mode == MODE_WORKTREE &&
	     earlier.plan.isolation != with->run->plan.isolation &&
	     error_set(err, "its checkout was made for --isolation %s",
		       isolation_names[earlier.plan.isolation]) < 0) ||
	    (earlier.plan.mode == with->run->plan.mode &&
	     workspace_copy(earlier.dir, own, err) < 0))
		return error_context(err, "cannot start from the result of %s", run_short_id(id));
	return 0;
}

static int go_to_checkpoint(const void *subject, json_object *result, struct error *err)
{
	const struct claim *claim = subject;

	(void)result;
	node_override_modes();
	return checkpoints_fork(claim->with->run, claim->work_dir, claim->has_inherited, err);
}

/* What the user has left out of the work stays out of its fork. */
static int take_over_marks(const struct claim *claim, struct error *err)
{
	scoped_fd int source = folder_open(claim->with->state, claim->with->run->plan.fork.run,
					   err);
	scoped_json json_object *review = task_file_load(source, TASK_REVIEW, IGNORED);
	json_object *marks = json_get(review, "leftOut", json_type_object);
	scoped_json json_object *own = json_object_new_object();

	if (!marks)
		return source < 0 ? -1 : 0;
	json_set(own, "leftOut", json_object_get(marks));
	return task_file_save(claim->work_dir, TASK_REVIEW, own, err);
}

int claim_make_workspace(struct claim *claim, struct strv *notices, struct error *err)
{
	struct run *run = claim->with->run;

	if (run->plan.mode == MODE_LIVE)
		enter_live_tree(claim, notices);
	if (run->plan.origin && lock_earlier_run(claim, err) < 0)
		return -1;
	if (!run->plan.origin && plan_earlier(&run->plan) && plan_keeps_changes(&run->plan) &&
	    copy_result(claim, err) < 0)
		return -1;
	claim->work_dir = run->plan.origin ? claim->earlier : claim->with->dir;

	int was_there = workspace_create(run, claim->work_dir, notices, err);
	claim->has_inherited = was_there > 0;
	if (was_there < 0 || !run->plan.fork.run || run->plan.origin)
		return was_there < 0 ? -1 : 0;

	scoped_json json_object *result = NULL;
	return take_over_marks(claim, err) < 0 ?
		       -1 :
		       chore_do(go_to_checkpoint, claim, FDS(claim->work_dir), &result, err);
}

int claim_start_scan(struct claim *claim, int launcher, json_object *altered, struct strv *notices,
		     struct error *err)
{
	const struct plan *plan = &claim->with->run->plan;
	struct chore_order order = { take_first_scan, claim, { claim->work_dir, launcher } };
	struct timespec now;

	claim->launcher = launcher;
	if (prepare_git(claim, altered, notices, err) < 0 ||
	    ((plan_takes_checkpoints(plan) || inspection_is_for(plan)) &&
	     chore_begin(&claim->chore, order, err) < 0))
		return -1;
	clock_gettime(CLOCK_REALTIME_COARSE, &now);
	claim->since_ms = time_ns(now) / 1000000 + (plan->mode == MODE_WORKTREE);
	return 0;
}

pid_t claim_scanner(const struct claim *claim)
{
	return claim->chore.pid;
}

int claim_work_dir(const struct claim *claim)
{
	return claim->work_dir;
}

struct git_placeholders *claim_placeholders(struct claim *claim)
{
	return &claim->placeholders;
}

int64_t claim_since_ms(const struct claim *claim)
{
	return claim->since_ms;
}

void claim_guard_git(struct claim *claim)
{
	scoped_strv struct strv removed = { 0 };

	git_placeholders_enforce(&claim->placeholders, &removed);
	if (removed.count > 0)
		journal_note(claim->with->journal, event_disarm(&removed));
}

void claim_release(struct claim *claim, bool is_inspected)
{
	const struct part_context *with = claim->with;
	scoped_inspection struct inspection found = { 0 };

	fd_close(&claim->tree_claim);
	if (plan_takes_checkpoints(&with->run->plan))
		lifeline_remove(with->dir);
	if (!is_inspected && inspection_guards(&with->run->plan)) {
		inspection_disarm(&found, with->run, with->dir);
		report_disarmed(with, &found.disarmed);
		disarm_note_in(with->run, with->dir);
	}
	claim_guard_git(claim);
	git_placeholders_release(&claim->placeholders);
	skip_worktree_end(with->run, with->dir, &claim->unseen_claim);
	unrecorded_leave(with->state, with->run->plan.workspace, &claim->stranger_claim);
}

/* A sandbox that is rebuilt is still the same one to its clients. */
static void take_outbox(const struct claim *claim)
{
	scoped_fd int from = node_open_folder(claim->earlier, FOLDER_OUTBOX);
	scoped_fd int to = node_open_folder(claim->with->dir, FOLDER_OUTBOX);
	scoped_strv struct strv names = { 0 };

	fs_list(from, ".", &names);
	strv_each(name, &names)
		renameat(from, name, to, name);
	renameat(claim->earlier, FOLDER_ARTIFACTS, claim->with->dir, FOLDER_ARTIFACTS);
}

static void take_over_earlier_run(void *part)
{
	static const char *const names[] = { FOLDER_CHANGES,	  FOLDER_WORK,
					     FOLDER_HOME,	  (FOLDER_HOME FOLDER_LOGIN_ENDING),
					     FOLDER_INTERPRETERS, FOLDER_TASK };
	struct claim *claim = part;
	bool has_taken = claim->earlier >= 0 && claim->with->run->plan.key;

	if (has_taken)
		take_outbox(claim);
	for (size_t i = 0; claim->earlier >= 0 && i < ARRAY_LEN(names); i++)
		has_taken |= renameat(claim->earlier, names[i], claim->with->dir, names[i]) == 0;
	if (claim->earlier >= 0 && claim->with->run->plan.agent)
		fs_replace(claim->earlier, FOLDER_RESTORED, "", 0, IGNORED);
	if (has_taken || (claim->earlier >= 0 && claim->with->run->plan.is_continued))
		fs_replace(claim->earlier, FOLDER_SUCCESSOR, claim->with->run->id,
			   strlen(claim->with->run->id), IGNORED);
	fd_close(&claim->earlier);
	fd_close(&claim->earlier_lock);
}

struct claim *claim_open(const struct part_context *with)
{
	struct claim *claim = NEW(struct claim, with, .earlier = -1, .earlier_lock = -1);

	claim->tree_claim = claim->stranger_claim = claim->unseen_claim = -1;
	return claim;
}

static void close_part(void *part)
{
	struct claim *claim = part;

	chore_abandon(&claim->chore);
	git_placeholders_release(&claim->placeholders);
	if (claim->unseen_claim >= 0)
		skip_worktree_end(claim->with->run, claim->with->dir, &claim->unseen_claim);
	fd_close(&claim->earlier_lock);
	inspection_free(&claim->scan.found);
	strv_free(&claim->scan.unkept);
	free(claim);
}

const struct part_type claim_part = { .start = take_over_earlier_run, .close = close_part };
