#include "paddock/files/steps.h"

#include <errno.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/files/merge.h"
#include "paddock/files/owners.h"

#define SECOND_NS INT64_C(1000000000)

/* How a path stands, just before its step. */
struct finding {
	struct node now;
	struct node wanted; /* the step's `to`, or that merged with an edit */
	struct buf merged;
	bool is_there; /* `now` has the content that is wanted */
};

#define scoped_finding SCOPED(finding_free)

static void finding_free(struct finding *finding)
{
	buf_free(&finding->merged);
}

static bool is_idle(const struct step *step)
{
	return step->from.mode == step->to.mode && node_is_like(&step->from, &step->to);
}

bool step_changes_content(const struct step *step)
{
	return (node_has_content(&step->from) || node_has_content(&step->to)) && !is_idle(step);
}

static bool is_untouched(const struct node *now, const struct node *from)
{
	return (now->type == from->type && now->size == from->size &&
		now->changed_ns == from->changed_ns) ||
	       node_is_like(now, from);
}

/* Says whether the step can be done. */
static bool examine(int root, const struct step *step, struct finding *found)
{
	const struct node *now = &found->now;

	found->now = node_at(root, step->path);
	found->wanted = step->to;
	found->is_there = node_is_like(now, &step->to);
	/* Between a file and a folder, there is a moment with neither. */
	if (found->is_there || is_untouched(now, &step->from) ||
	    (now->type == NODE_ABSENT &&
	     (!node_has_content(&step->from) || step->to.type == NODE_FOLDER)))
		return true;
	if (merge_nodes(now, &step->from, &step->to, &found->merged) != MERGE_DONE)
		return false;
	found->wanted = node_in_memory(step->from.mode == step->to.mode ? now : &step->to,
				       buf_text(&found->merged), found->merged.length);
	found->is_there = node_is_like(now, &found->wanted);
	return true;
}

void steps_check(int root, const struct steps *steps, struct strv *conflicts)
{
	for (const struct step *step = steps->items; step < steps->items + steps->count; step++) {
		scoped_finding struct finding found = { 0 };

		if (!is_idle(step) && !examine(root, step, &found))
			strv_push(conflicts, step->path);
	}
}

/*
 * One of the three sweeps, for a step whose path is a name in `parent`. Returns 1 for a conflict,
 * and -1 with errno set for a failure.
 */
typedef int sweep_fn(int parent, const struct step *step);

/* A folder that is not empty stays. */
static int clear(int parent, const struct step *step)
{
	scoped_finding struct finding found = { 0 };

	unlinkat(parent, STEP_DRAFT, 0);
	if (parent < 0 || (step->to.type != NODE_ABSENT &&
			   (step->from.type == NODE_FOLDER) == (step->to.type == NODE_FOLDER)))
		return 0;
	if (!examine(parent, step, &found))
		return 1;
	if (found.is_there || found.now.type == NODE_ABSENT ||
	    unlinkat(parent, step->path, found.now.type == NODE_FOLDER ? AT_REMOVEDIR : 0) == 0)
		return 0;
	return errno == ENOTEMPTY ? step->to.type != NODE_ABSENT : -1;
}

static int put(int parent, const struct step *step)
{
	scoped_finding struct finding found = { 0 };

	if (step->to.type == NODE_ABSENT)
		return 0;
	if (parent < 0 || !examine(parent, step, &found))
		return 1;
	if (step->to.type == NODE_FOLDER)
		return found.is_there ? 0 : mkdirat(parent, step->path, 0700);
	if (found.now.type == NODE_FOLDER)
		return 1;
	if (found.is_there && (found.now.type == NODE_LINK || found.now.mode == found.wanted.mode))
		return 0;

	int result = node_copy(&found.wanted, parent, STEP_DRAFT);
	if (result == 0)
		owners_hand_down(parent, step->path, STEP_DRAFT);
	/* The copy takes time, in which the file may have been saved again. */
	if (result == 0 && node_at(parent, step->path).modified_ns != found.now.modified_ns)
		result = 1;
	if (result == 0)
		result = renameat(parent, STEP_DRAFT, parent, step->path);

	int failure = errno;
	/* A large file's draft may be a hard link to the file itself, which a rename leaves. */
	if (result != 0 || found.wanted.is_large)
		unlinkat(parent, STEP_DRAFT, 0);
	errno = failure;
	return result;
}

/* Last, so that a folder is writable for as long as it is being filled. */
static int set_folder_mode(int parent, const struct step *step)
{
	scoped_fd int folder = node_open_folder(parent, step->path);
	struct stat info;

	if (folder < 0 || fstat(folder, &info) < 0 || (info.st_mode & 07777) == step->to.mode)
		return 0;
	return fchmod(folder, step->to.mode | (info.st_mode & S_ISGID));
}

static int sweep(int root, const struct steps *steps, sweep_fn *act, bool is_deepest_first,
		 struct strv *conflicts, struct error *err)
{
	for (size_t i = 0; i < steps->count; i++) {
		struct step step = steps->items[is_deepest_first ? steps->count - 1 - i : i];
		const char *path = step.path;

		if (is_idle(&step) || (act == set_folder_mode && step.to.type != NODE_FOLDER))
			continue;

		/* The user may have removed a folder that had been left empty. */
		bool is_new = act == put && step.from.type == NODE_ABSENT;
		scoped_fd int parent = node_open_parent(root, path);

		if (parent < 0 && is_new)
			parent = fs_open_making(root, path, NULL);
		step.path = path_base(path);

		int result = act(parent, &step);
		if (result < 0)
			return error_errno(err, "cannot change %s", path);
		if (result > 0)
			strv_push_unique(conflicts, path);
	}
	return 0;
}

static void set_time(int root, const char *path, int64_t ns)
{
	const struct timespec times[] = { { .tv_nsec = UTIME_OMIT },
					  { ns / SECOND_NS, ns % SECOND_NS } };
	scoped_fd int parent = node_open_parent(root, path);

	utimensat(parent, path_base(path), times, AT_SYMLINK_NOFOLLOW);
}

static int newest_first(const void *one, const void *other)
{
	const struct step *first = *(struct step *const *)one,
			  *second = *(struct step *const *)other;

	return (first->written_ns < second->written_ns) - (first->written_ns > second->written_ns);
}

static void set_times(int root, const struct steps *steps, const struct strv *conflicts)
{
	scoped_free const struct step **dated = xcalloc(steps->count + 1, sizeof(struct step *));
	size_t count = 0;
	struct timespec now;

	clock_gettime(CLOCK_REALTIME_COARSE, &now); /* the clock that files go by */

	int64_t ns = time_ns(now);
	for (const struct step *step = steps->items; step < steps->items + steps->count; step++) {
		if (step->written_ns <= 0 || strv_contains(conflicts, step->path))
			continue;
		if (step->keeps_time)
			set_time(root, step->path, MIN(step->written_ns, ns));
		else
			dated[count++] = step;
	}
	qsort((void *)dated, count, sizeof(struct step *), newest_first);
	for (size_t i = 0; i < count; i++) {
		ns -= i > 0 && dated[i]->written_ns != dated[i - 1]->written_ns;
		set_time(root, dated[i]->path, ns);
	}
}

int steps_carry_out(int root, const struct steps *steps, struct strv *conflicts, struct error *err)
{
	if (sweep(root, steps, clear, true, conflicts, err) < 0 ||
	    sweep(root, steps, put, false, conflicts, err) < 0 ||
	    sweep(root, steps, set_folder_mode, true, conflicts, err) < 0)
		return -1;
	set_times(root, steps, conflicts);
	return 0;
}
