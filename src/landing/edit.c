/* Makes a person's change to a run's file: takes a hunk back, or saves what their editor wrote. */
#include "paddock/landing/review.h"

#include "paddock/base/path.h"
#include "paddock/base/units.h"
#include "paddock/checkpoint/rewind.h"
#include "paddock/files/hunks.h"
#include "paddock/files/merge.h"
#include "paddock/files/overlay.h"
#include "paddock/workspace/leftout.h"
#include "work.h"

#define FILE_MAX_BYTES (256 * MIB)

/* What a path is to hold, in memory, as the checkpoints that it may come from are closed first. */
struct version {
	const char *path;
	struct node node;
	struct buf bytes;
};

static int keep(struct version *version, const struct node *node, struct error *err)
{
	if (node_read(node, &version->bytes, FILE_MAX_BYTES) < 0)
		return error_errno(err, "cannot read %s", version->path);
	version->node = (struct node){ node->type, node->mode, (int64_t)version->bytes.length,
				       .bytes = buf_text(&version->bytes) };
	return 0;
}

static int take_back(struct changes *changes, struct version *version, const char *key,
		     struct error *err)
{
	scoped_strv struct strv keys = { 0 };

	strv_push(&keys, key);
	if (changes_take_back(changes, version->path, &keys, err) < 0)
		return -1;
	return keep(version, &changes_find(changes, version->path)->after, err);
}

static int save(const struct work *work, const struct file_edit *edit, struct version *version,
		struct error *err)
{
	const struct workspace *workspace = &work->workspace;
	struct node now = workspace->run->plan.mode == MODE_REVIEW ?
				  overlay_find((int[]){ workspace->tree, workspace->host }, 2,
					       edit->path) :
				  workspace_find(workspace, edit->path);
	struct node before = node_in_memory(&now, buf_text(edit->before), edit->before->length),
		    after = node_in_memory(&now, buf_text(edit->after), edit->after->length);
	scoped_buf struct buf merged = { 0 };

	if (now.type == NODE_FILE && node_is_like(&now, &before))
		return keep(version, &after, err);
	if (merge_nodes(&now, &before, &after, &merged) != MERGE_DONE)
		return error_set(err, "the run has changed the same lines of %s meanwhile",
				 edit->path);
	after = node_in_memory(&now, buf_text(&merged), merged.length);
	return keep(version, &after, err);
}

static int work_out(const struct run *run, int run_dir, const struct file_edit *edit,
		    struct version versions[2], struct error *err)
{
	scoped_work struct work work = { 0 };

	if (rewind_is_interrupted(run, run_dir))
		return error_set(err,
				 "a change to the run's files was interrupted; \"paddock rewind "
				 "%s\" finishes it",
				 run_short_id(run->id));
	if (work_open(&work, run, run_dir, false, err) < 0)
		return -1;
	if (path_within_any(edit->path, &work.workspace.viewed))
		return error_set(
			err,
			"no checkpoint keeps the folder that %s lies in, so it is left as it is",
			edit->path);
	if (!edit->key)
		return save(&work, edit, versions, err);
	if (edit->old_path && take_back(&work.changes, &versions[1], WHOLE_FILE, err) < 0)
		return -1;
	return take_back(&work.changes, versions, edit->key, err);
}

int64_t review_edit_file(const struct run *run, int run_dir, int root, const struct file_edit *edit,
			 struct error *err)
{
	struct version versions[2] = { { .path = edit->path }, { .path = edit->old_path } };
	scoped_free char *label = xasprintf("your %s %.150s",
					    edit->key ? "taking back a part of" : "edit of",
					    edit->path);
	struct amendments list = { .cause = CAUSE_EDIT, .label = label };
	int64_t result = work_out(run, run_dir, edit, versions, err);

	for (size_t i = 0; i < ARRAY_LEN(versions) && versions[i].path; i++)
		amendments_add(&list,
			       (struct amendment){ versions[i].path, .node = versions[i].node });
	if (result == 0)
		result = rewind_amend(run, run_dir, root, &list, err);
	free(list.items);
	buf_free(&versions[0].bytes);
	buf_free(&versions[1].bytes);
	return result;
}
