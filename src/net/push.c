#include "push.h"

#include "paddock/base/path.h"
#include "paddock/git/object.h"
#include "paddock/git/refs.h"
#include "paddock/git/stub.h"
#include "paddock/git/tree.h"
#include "paddock/model/url.h"
#include "paddock/store/folder.h"

#define LISTED_MAX 10
#define STEPS_MAX "20000"

static bool is_none(const char *id)
{
	return !id[strspn(id, "0")];
}

/* A run that keeps its changes apart has its own objects in its folder. */
static int open_objects(const struct run *run, struct git_stub *stub, struct git_folders *users)
{
	scoped_free char *own = path_join(run->dir, FOLDER_REPO);
	scoped_free char *upper = path_join(run->dir, FOLDER_UPPER "/.git");

	*users = run->plan.workspace ? git_folders_find(run->plan.workspace) : *users;
	if (!users->common || git_stub_open(stub, users->common, IGNORED) < 0)
		return -1;
	return git_stub_lend_objects(stub, own, IGNORED) < 0 ?
		       -1 :
		       git_stub_lend_objects(stub, upper, IGNORED);
}

static bool ask_git(const struct git_stub *stub, const char *words, const struct buf *input,
		    struct buf *output)
{
	scoped_tool struct tool git = { .input = input };

	if (!stub->path)
		return false;
	git_stub_tool(stub, words, &git);
	return tool_run(&git, 0, output, IGNORED) == 0;
}

/*
 * Git believes what a file of objects holds, and a run writes those. So each commit on the way is
 * hashed, and must be a parent of one before it. `batch` has them newest first, as cat-file prints
 * them.
 */
static bool leads_back(const struct buf *batch, const char *new, const char *old)
{
	scoped_json json_object *reached = json_object_new_object();

	json_set_bool(reached, new, true);
	for (const char *at = buf_text(batch), *end = at + batch->length; at < end;) {
		const char *start = at + strcspn(at, "\n") + 1,
			   *size = memrchr(at, ' ', (size_t)(start - at));
		struct buf bytes = { (char *)start,
				     .length = size ? strtoul(size, NULL, 10) : SIZE_MAX };
		char id[GIT_ID_SIZE];

		if (start > end || bytes.length > (size_t)(end - start))
			return false;
		git_object_id("commit", &bytes, strlen(new) > 40, id);
		at = start + bytes.length + 1;
		for (const char *line = start + strcspn(start, "\n") + 1;
		     json_get_bool(reached, id) && line < at && str_after(line, "parent ");
		     line += strcspn(line, "\n") + 1) {
			scoped_free char *parent = xstrndup(
				line + strlen("parent "), strcspn(line, "\n") - strlen("parent "));

			json_set_bool(reached, parent, true);
		}
	}
	return json_get_bool(reached, old);
}

/* Appends to `commits` those in a range, whose ends have been checked to be ids. */
static void list_commits(const struct git_stub *stub, const struct buf *range, struct strv *commits)
{
	scoped_buf struct buf log = { 0 };

	ask_git(stub,
		"log --ignore-missing --stdin --no-show-signature --max-count=11 "
		"--format=%h%x20%<(100,trunc)%s",
		range, &log);
	strv_split(commits, buf_text(&log), "\n");
	strv_each(line, commits)
		for (size_t length = strlen(line); length > 0 && line[length - 1] == ' ';)
			line[--length] = '\0';
	if (commits->count > LISTED_MAX)
		str_replace(&commits->items[LISTED_MAX], "and earlier ones");
}

/* Appends the operation, and a line that explains it. */
static void examine(const struct git_stub *stub, json_object *command, struct strv *operations,
		    struct strv *refs)
{
	const char *old = json_get_string(command, "old", ""),
		   *new = json_get_string(command, "new", "");
	const char *ref = json_get_string(command, "ref", "");
	scoped_buf struct buf range = { 0 };
	scoped_buf struct buf way = { 0 };
	scoped_buf struct buf batch = { 0 };
	bool is_forced = !is_none(old);

	buf_printf(&range, "%s\n^%s\n", new, old);
	if (is_none(new)) {
		is_forced = true;
		strv_printf(refs, "DELETES it; it was %.10s", old);
	} else if (is_none(old)) {
		strv_printf(refs, "new, at %.10s", new);
	} else if (str_after(ref, GIT_TAGS)) {
		strv_printf(refs, "MOVES the tag from %.10s to %.10s", old, new);
	} else if (!ask_git(stub,
			    "rev-list --stdin --topo-order --ancestry-path --max-count=" STEPS_MAX,
			    &range, &way) ||
		   !ask_git(stub, "cat-file --batch", &way, &batch)) {
		strv_printf(refs,
			    "from %.10s to %.10s; the workspace lacks one of them, so commits may "
			    "be lost",
			    old, new);
	} else {
		is_forced = !leads_back(&batch, new, old);
		strv_printf(refs, "from %.10s to %.10s%s", old, new,
			    is_forced ? ", which LOSES commits that the remote has" : "");
	}
	strv_printf(operations, "%s%s", is_forced ? OPERATION_FORCED_PUSH : OPERATION_PUSH, ref);
}

static void leave_out_remotes(const struct git_folders *users, const char *remote,
			      struct buf *range)
{
	scoped_free char *prefix = xasprintf("refs/remotes/%s/", remote);
	scoped_git_refs struct git_refs known = { 0 };
	json_object_iter ref;

	if (users->common && git_refs_load(&known, users, NULL, IGNORED) == 0 && known.ids)
		json_object_object_foreachC(known.ids, ref)
			if (str_after(ref.key, prefix))
				buf_printf(range, "^%s\n", json_object_get_string(ref.val));
}

int push_examine(const void *subject, struct message *result, struct error *err)
{
	const struct push *push = subject;
	SCOPED(git_folders_free) struct git_folders users = { 0 };
	scoped_git_stub struct git_stub stub = { 0 };
	scoped_strv struct strv operations = { 0 };
	scoped_strv struct strv refs = { 0 };
	scoped_strv struct strv commits = { 0 };
	scoped_buf struct buf range = { 0 };
	scoped_strv struct strv lost = { 0 };
	scoped_buf struct buf reverse = { 0 };
	json_object *command, *operation;

	if (open_objects(push->run, &stub, &users) < 0)
		git_stub_close(&stub);
	json_each(command, json_get(push->question, "commands", json_type_array)) {
		const char *old = json_get_string(command, "old", ""),
			   *new = json_get_string(command, "new", "");

		if (!git_is_object_id(old) || !git_is_object_id(new))
			return error_set(err, "the push names no commits");
		examine(&stub, command, &operations, &refs);
		buf_printf(&range, "%s\n^%s\n", new, old);
		if (str_after(operations.items[operations.count - 1], OPERATION_FORCED_PUSH))
			buf_printf(&reverse, "%s\n^%s\n", old, new);
	}
	json_each(operation, json_get(push->question, "operations", json_type_array))
		if (str_after(json_string(operation, ""), OPERATION_OPTION))
			strv_push(&operations, json_string(operation, ""));
	if (reverse.length > 0)
		list_commits(&stub, &reverse, &lost);
	json_set_strv(result->body, "lost", &lost);
	if (push->remote)
		leave_out_remotes(&users, push->remote, &range);
	list_commits(&stub, &range, &commits);
	json_set_strv(result->body, "operations", &operations);
	json_set_strv(result->body, "refs", &refs);
	json_set_strv(result->body, "commits", &commits);
	return 0;
}
