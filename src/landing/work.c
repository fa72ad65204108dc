#include "work.h"

#include <ctype.h>
#include <inttypes.h>

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/text.h"
#include "paddock/base/units.h"
#include "paddock/checkpoint/rewind.h"
#include "paddock/git/index.h"
#include "paddock/git/refs.h"
#include "paddock/store/task.h"
#include "paddock/workspace/leftout.h"

#define READ_MAX_BYTES (16 * MIB)
#define SUBJECT_MAX_BYTES 72

int target_read(struct target *target, const struct workspace *workspace, struct error *err)
{
	scoped_free char *head = git_head_read(&workspace->git);
	const char *branches[] = { workspace->head ? str_after(workspace->head, "ref: ") : NULL,
				   head ? str_after(head, "ref: ") : NULL };

	for (size_t i = 0; i < ARRAY_LEN(branches) && !target->tip; i++) {
		if (!branches[i] || !str_after(branches[i], GIT_BRANCHES))
			continue;
		str_replace(&target->branch, branches[i]);
		target->is_stand_in = i > 0;
		target->tip = git_ref_read(workspace->git.common, branches[i]);
	}
	if (!target->tip)
		return error_set(
			err,
			"you are on no branch in %s; switch to the one that is to get the work",
			workspace->run->plan.workspace);
	target->is_checked_out = branches[1] && str_eq(branches[1], target->branch);
	return 0;
}

void target_free(struct target *target)
{
	free(TAKE(target->branch));
	free(TAKE(target->tip));
}

static void note_tracked(void *context, const struct git_index_entry *entry)
{
	struct work *work = context;
	struct change *change = changes_find(&work->changes, entry->path);

	if (change && !path_within_any(entry->path, &work->workspace.brought))
		change->is_ignored = false;
}

/* What the run has added to git by force lands, and so counts like any other change. */
static void count_forced(struct work *work)
{
	const struct changes *changes = &work->changes;
	bool has_ignored = false;

	for (size_t i = 0; i < changes->count; i++)
		has_ignored |= changes->items[i].is_ignored;
	if (!has_ignored || work->workspace.run->plan.mode != MODE_WORKTREE)
		return;

	scoped_free char *git = path_join(work->workspace.path, work->workspace.runs_git);
	git_index_visit_folder(git, note_tracked, work);
}

int work_open(struct work *work, const struct run *run, int run_dir, bool is_exact,
	      struct error *err)
{
	work->workspace = WORKSPACE_INIT;
	node_override_modes();
	if (workspace_open(&work->workspace, run, run_dir, err) < 0)
		return -1;
	if (!plan_keeps_changes(&run->plan) && run->status.checkpoints > 0)
		return changes_load_span(
			&work->changes, &work->workspace,
			(struct span){ .to = CHECKPOINT_NOW, .is_exact = is_exact }, err);
	if (changes_load(&work->changes, &work->workspace, false, err) < 0)
		return -1;
	count_forced(work);
	return 0;
}

void work_close(struct work *work)
{
	if (!work->workspace.run)
		return;
	plumbing_close(&work->plumbing);
	target_free(&work->target);
	free(work->head);
	free(work->head_branch);
	free(work->tree);
	strv_free(&work->left_out);
	strv_free(&work->moved);
	changes_free(&work->changes);
	workspace_close(&work->workspace);
	*work = (struct work){ 0 };
}

void node_digest(const struct node *node, char hex[DIGEST_TEXT_SIZE])
{
	scoped_buf struct buf bytes = { 0 };

	*hex = '\0';
	if (!node_has_content(node))
		return;
	if (node_read(node, &bytes, READ_MAX_BYTES) < 0)
		buf_printf(&bytes, "%" PRId64 " %" PRId64, node->size, node->modified_ns);
	digest_bytes(buf_text(&bytes), bytes.length, hex);
}

static void sum_up(const struct work *work, bool reads, char sum[FINGERPRINT_SIZE])
{
	const struct changes *changes = &work->changes;
	const char *base = changes->upstream.commit;
	scoped_buf struct buf text = { 0 };
	char hex[DIGEST_TEXT_SIZE] = "";

	buf_puts(&text, base ? base : "");
	for (const struct change *change = changes->items; change < changes->items + changes->count;
	     change++) {
		const struct node *after = &change->after;

		if (change->is_ignored || !change->differs ||
		    !(node_has_content(after) || node_has_content(&change->before)))
			continue;
		if (reads)
			node_digest(after, hex);
		else
			buf_printf(&text, "%" PRId64 " %" PRId64, after->size, after->changed_ns);
		buf_printf(&text, "%s%c%d%o%s", change->path, '\0', after->type, after->mode & 0100,
			   hex);
	}
	digest_bytes(buf_text(&text), text.length, hex);
	str_copy(sum, FINGERPRINT_SIZE, hex);
}

void work_stamp(const struct work *work, char stamp[FINGERPRINT_SIZE])
{
	sum_up(work, false, stamp);
}

void work_take_fingerprint(struct work *work)
{
	sum_up(work, true, work->fingerprint);
}

/* The user may have reworded, rebased or squashed its commits. */
static bool has_merge(const struct work *work, const struct ledger_merge *merge)
{
	const struct plumbing *plumbing = &work->plumbing;
	const char *tip = work->target.tip;
	scoped_merged struct merged again = { 0 };

	if (plumbing_is_ancestor(plumbing, merge->to, tip))
		return true;

	scoped_free char *sides = xasprintf("%s...%s", tip, merge->to);
	scoped_free char *lacking = plumbing_ask(plumbing, "rev-list -1 --cherry-pick --right-only",
						 WORDS(sides, "--not", merge->from), IGNORED);
	scoped_free char *users = plumbing_tree_of(plumbing, tip, IGNORED);

	return (lacking && !*lacking) ||
	       (users &&
		plumbing_merge(plumbing, merge->from, merge->to, tip, &again, IGNORED) == 0 &&
		again.conflicts.count == 0 && str_eq(again.tree, users));
}

int work_read_git(struct work *work, struct error *err)
{
	const struct ledger_merge *merged = &work->changes.ledger.merged;
	scoped_git_refs struct git_refs refs = { 0 };

	if (target_read(&work->target, &work->workspace, err) < 0 ||
	    plumbing_open(&work->plumbing, &work->workspace, err) < 0 ||
	    git_refs_load(&refs, &work->plumbing.runs, NULL, err) < 0)
		return -1;
	if (!refs.commit)
		return error_set(err, "the run's repository has no commit checked out; \"paddock "
				      "apply\" brings its files");
	work->head = TAKE(refs.commit);
	work->head_branch = TAKE(refs.branch);
	work->has_last_merge = merged->to && has_merge(work, merged);
	work->builds_on_merge = work->has_last_merge &&
				str_eq(merged->base, changes_base(&work->changes));
	return 0;
}

const char *work_anchor(const struct work *work)
{
	return work->builds_on_merge ? work->changes.ledger.merged.tree :
				       changes_base(&work->changes);
}

int64_t work_count_behind(const struct work *work)
{
	const char *known = work->builds_on_merge ? work->changes.ledger.merged.to :
						    changes_base(&work->changes);
	scoped_free char *count = str_eq(known, work->target.tip) ?
					  NULL :
					  plumbing_ask(&work->plumbing, "rev-list --count",
						       WORDS(work->target.tip, "--not", known),
						       IGNORED);

	return count ? strtoll(count, NULL, 10) : 0;
}

static void note_unmerged(void *unmerged, const struct git_index_entry *entry)
{
	if (entry->stage > 0)
		json_set_bool(unmerged, entry->path, true);
}

static bool has_markers(const struct node *file)
{
	scoped_buf struct buf text = { 0 };

	buf_putc(&text, '\n');
	return file->type == NODE_FILE && node_read(file, &text, READ_MAX_BYTES) == 0 &&
	       (strstr(text.data, "\n<<<<<<< this-task") ||
		strstr(text.data, "\n>>>>>>> upstream"));
}

/* A conflict with no markers, as of a removed file, is settled by any change to it, or by "git
 * add". */
void work_list_unresolved(const struct work *work, struct strv *paths)
{
	scoped_free char *text = work->changes.upstream.commit ?
					 fs_read(work->workspace.dir, CHANGES_CONFLICTS,
						 READ_MAX_BYTES) :
					 NULL;
	scoped_json json_object *written = text ? json_parse_own(text, strlen(text), IGNORED) :
						  NULL;
	scoped_json json_object *unmerged = json_object_new_object();
	char hex[DIGEST_TEXT_SIZE];
	json_object_iter each;

	if (!written || json_object_object_length(written) == 0)
		return;
	git_index_visit_folder(work->plumbing.runs.own, note_unmerged, unmerged);
	json_object_object_foreachC(written, each) {
		struct node file = workspace_find(&work->workspace, each.key);

		node_digest(&file, hex);
		if (has_markers(&file) ||
		    (json_get_bool(unmerged, each.key) && str_eq(hex, json_string(each.val, ""))))
			strv_push(paths, each.key);
	}
}

int work_check_whole(const struct work *work, const struct landing_order *order,
		     struct landing *landing, struct error *err)
{
	const struct run *run = work->workspace.run;
	const char *id = run_short_id(run->id);

	str_copy(landing->fingerprint, FINGERPRINT_SIZE, work->fingerprint);
	work_list_unresolved(work, &landing->conflicts);
	for (size_t i = 0; i < landing->conflicts.count; i++)
		strv_push(&landing->reasons,
			  "the conflict that a sync left there has not been resolved");
	if (landing->conflicts.count > 0)
		return error_set(err,
				 "nothing was changed; \"paddock sync %s\" asks its agent again",
				 id);
	if (rewind_is_interrupted(run, work->workspace.run_dir))
		return error_set(err,
				 "a change to the run's files was interrupted; \"paddock rewind "
				 "%s\" finishes it",
				 id);
	if (order->fingerprint && !str_eq(order->fingerprint, work->fingerprint))
		return error_set(
			err,
			"the run has changed its files meanwhile, so nothing was done; look again");
	if (work->left_out.count > 0)
		return error_set(
			err,
			"%s is a repository of its own, with changes that no commit of the run's "
			"holds; have the run "
			"commit them there and then at the top, or use \"paddock apply %s\"",
			work->left_out.items[0], id);
	return 0;
}

/* Its first sentence, cut at a word. A task that needs more follows whole. */
char *work_message(const struct run *run)
{
	const char *task = run->speech.task ? run->speech.task : run->plan.task;

	if (!task || !task[strspn(task, " \t\n#")])
		return xasprintf("Changes of %s\n", run->plan.name);

	scoped_json json_object *masked = json_object_new_string(task);
	redact_json(&run->redactor, masked);
	task = json_object_get_string(masked);
	task += strspn(task, " \t\n#");

	const char *stop = strstr(task, ". ");
	size_t length = MIN(strcspn(task, "\n"), stop ? (size_t)(stop - task) : SIZE_MAX);
	bool is_cut = length > SUBJECT_MAX_BYTES;

	if (is_cut) {
		const char *blank = memrchr(task, ' ', SUBJECT_MAX_BYTES - strlen("..."));

		length = blank ? (size_t)(blank - task) :
				 utf8_whole_length(task, SUBJECT_MAX_BYTES - strlen("..."));
	}
	length -= length > 1 && task[length - 1] == '.';

	bool is_all = !task[length + strspn(task + length, ". \t\n")];
	return xasprintf("%c%.*s%s\n%s%s%s", toupper((unsigned char)*task), (int)length - 1,
			 task + 1, is_cut ? "..." : "", is_all ? "" : "\n", is_all ? "" : task,
			 is_all ? "" : "\n");
}
