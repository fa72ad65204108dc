#include "paddock/workspace/commits.h"

#include "paddock/files/risk.h"
#include "repositories.h"

#define LISTED_MAX "200"
#define RISKY_MAX 10

json_object *commits_pending(const struct ledger *ledger, json_object *branches)
{
	json_object *pending = json_object_new_object();
	json_object_iter each;

	json_object_object_foreachC(branches, each)
		if (!json_get_bool(ledger->brought, json_object_get_string(each.val)))
			json_set(pending, each.key, json_object_get(each.val));
	return pending;
}

int64_t commits_count_pending(const struct changes *changes)
{
	scoped_repositories struct repositories all = { 0 };
	int64_t count = repositories_find(&all, changes, IGNORED) < 0;

	for (size_t i = 0; i < all.count; i++) {
		scoped_json json_object *pending = commits_pending(&changes->ledger,
								   all.items[i].branches);

		count += json_object_object_length(pending);
	}
	return count + (int64_t)all.unreadable.count;
}

/* Those of one branch. */
struct listing {
	const struct git_stub *stub;
	const char *tip, *known;   /* `known` is as in struct repository */
	const char *branch, *path; /* each may be NULL */
	bool is_checked_out;
	bool skips_merges; /* as a sync makes, whose files are the user's own */
};

static json_object *commit_of(const struct listing *listing, char *line)
{
	json_object *commit = json_object_new_object();

	json_set_string(commit, "commit", strsep(&line, " "));
	json_set(commit, "subject",
		 json_object_new_string_len(line ? line : "", (int)strnlen(line ? line : "", 500)));
	json_set(commit, "riskyFiles", json_object_new_array());
	json_set_string(commit, "branch", listing->branch);
	json_set_string(commit, "repository", listing->path);
	json_set_bool(commit, "checkedOut", listing->is_checked_out);
	return commit;
}

/* Adds those that `listed` lacks. Each is a line that starts with a slash, and then its files. */
static int list_branch(const struct listing *listing, json_object *listed, struct error *err)
{
	scoped_buf struct buf range = { 0 };
	scoped_tool struct tool git = { .input = &range };
	scoped_buf struct buf output = { 0 };
	scoped_strv struct strv lines = { 0 };
	json_object *risky = NULL;
	bool follows_commit = false;

	buf_printf(&range, "%s\n%s", listing->tip, listing->known);
	git_stub_tool(listing->stub,
		      "log --stdin --reverse -z --format=/%H%x20%s --name-only --no-renames "
		      "--diff-merges=first-parent --max-count=" LISTED_MAX,
		      &git);
	if (listing->skips_merges)
		strv_push(&git.argv, "--no-merges");
	if (tool_run(&git, 0, &output, err) < 0)
		return error_context(err, "cannot read the run's commits");
	tool_split(&output, &lines);
	for (size_t i = 0; i < lines.count; i++) {
		char *line = lines.items[i] + (follows_commit && lines.items[i][0] == '\n');

		follows_commit = *line == '/';
		if (*line != '/') {
			if (risky && json_count(risky) < RISKY_MAX && risk_of_path(line))
				json_object_array_add(risky, json_object_new_string(line));
			continue;
		}

		scoped_json json_object *commit = commit_of(listing, line + 1);
		const char *id = json_get_string(commit, "commit", "");

		risky = NULL;
		if (json_get(listed, id, json_type_object))
			continue;
		json_set(listed, id, json_object_get(commit));
		risky = json_get(commit, "riskyFiles", json_type_array);
	}
	return 0;
}

static int list_repository(const struct repository *repository, bool is_synced, json_object *listed,
			   struct error *err)
{
	scoped_git_stub struct git_stub stub = { 0 };
	struct listing listing = { &stub, .known = buf_text(&repository->known),
				   .path = *repository->path ? repository->path : NULL,
				   .is_checked_out = repository->has_moved,
				   .skips_merges = is_synced && !*repository->path };
	json_object_iter each;

	if (repository_open_stub(repository, &stub, err) < 0)
		return -1;
	json_object_object_foreachC(repository->branches, each) {
		scoped_free char *branch = xasprintf(BRANCH_FOLDER "/%s", each.key);

		listing.tip = json_object_get_string(each.val);
		listing.branch = repository->users.common ? branch : NULL;
		if (list_branch(&listing, listed, err) < 0)
			return -1;
		listing.is_checked_out = false;
	}
	return 0;
}

static int list_kept(const struct changes *changes, json_object *listed, struct error *err)
{
	scoped_repositories struct repositories all = { 0 };

	if (repositories_find(&all, changes, err) < 0)
		return -1;
	for (size_t i = 0; i < all.count; i++)
		if (list_repository(&all.items[i], changes->upstream.commit, listed, err) < 0 &&
		    !*all.items[i].path)
			return -1;
	return 0;
}

static int list_live(const struct changes *changes, json_object *listed, struct error *err)
{
	const char *common = changes->workspace->git.common;
	scoped_git_stub struct git_stub stub = { 0 };
	scoped_free char *known = changes->from_commit ? xasprintf("^%s\n", changes->from_commit) :
							 xstrdup("");
	struct listing listing = { &stub, changes->to_commit, known, .is_checked_out = true };

	if (!common || !changes->to_commit || strstr(known, changes->to_commit))
		return 0;
	if (git_stub_open(&stub, common, err) < 0)
		return -1;
	return list_branch(&listing, listed, err);
}

json_object *commits_list(const struct changes *changes, struct error *err)
{
	scoped_json json_object *listed = json_object_new_object();
	json_object_iter each;

	if (changes->workspace->is_temporary ?
		    list_live(changes, listed, err) < 0 :
		    !changes->is_span && list_kept(changes, listed, err) < 0)
		return NULL;

	json_object *list = json_object_new_array();
	json_object_object_foreachC(listed, each)
		json_object_array_add(list, json_object_get(each.val));
	return list;
}
