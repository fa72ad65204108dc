/* For the card of a push or a pull request: the commits that it would make public. */
#include "paddock/base/path.h"
#include "paddock/git/options.h"
#include "paddock/git/refs.h"
#include "paddock/git/stub.h"
#include "scrutiny.h"
#include "stage.h"

#define LISTED_MAX 20
#define REMOTE_REFS "refs/remotes/"

/* The words that may name what is sent, with HEAD if none does. Says whether anything is sent. */
static bool list_sources(const struct strv *argv, struct strv *sources)
{
	static const char *const head_options[] = { "--head", "-H", "--source-branch", "-s" };
	const char *program = path_base(argv->items[0]);
	size_t verb = str_eq(program, "git") ?
			      1 + git_find_subcommand(argv->items + 1, argv->count - 1) :
			      1;
	bool is_push = str_eq(program, "git") && verb < argv->count &&
		       str_eq(argv->items[verb], "push");
	bool is_request = (str_eq(program, "gh") || str_eq(program, "glab")) && argv->count > 2 &&
			  (str_eq(argv->items[1], "pr") || str_eq(argv->items[1], "mr")) &&
			  str_eq(argv->items[2], "create");

	for (size_t i = verb + 1, operands = 0; i < argv->count; i++) {
		const char *word = argv->items[i];

		if (is_request && STR_INDEX(head_options, argv->items[i - 1]) >= 0)
			strv_push(sources, strchr(word, ':') ? strchr(word, ':') + 1 : word);
		else if (is_push && (str_eq(word, "--all") || str_eq(word, "--mirror") ||
				     str_eq(word, "--tags") || str_eq(word, "--branches")))
			strv_push(sources, "*");
		else if (is_push && *word != '-' && operands++ > 0)
			strv_adopt(sources, xstrndup(word + (*word == '+'),
						     strcspn(word + (*word == '+'), ":")));
	}
	if (sources->count == 0)
		strv_push(sources, "HEAD");
	return is_push || is_request;
}

/* The first word by which a push may lose what the remote has; or NULL. Git takes any start of a
 * long option for the whole. */
static const char *find_force(const struct strv *argv)
{
	static const char *const options[] = { "--force-with-lease", "--force-if-includes",
					       "--mirror", "--delete", "--prune" };
	size_t verb = 1 + git_find_subcommand(argv->items + 1, argv->count - 1);

	for (size_t i = verb + 1; str_eq(path_base(argv->items[0]), "git") && i < argv->count;
	     i++) {
		const char *word = argv->items[i];
		size_t length = strcspn(word, "=");

		if (*word == '+' || (*word == ':' && word[1]) ||
		    (*word == '-' && word[1] != '-' && strcspn(word, "fd") < strcspn(word, "o")))
			return word;
		for (size_t j = 0; length > strlen("--") && j < ARRAY_LEN(options); j++)
			if (strncmp(word, options[j], length) == 0)
				return word;
	}
	return NULL;
}

/* Appends a line for each tip. Says whether the name is known; "" deletes, and sends nothing. */
static bool add_tips(const struct git_refs *refs, const char *name, struct buf *range)
{
	static const char *const folders[] = { "", "refs/", GIT_TAGS, GIT_BRANCHES };
	const char *tip = git_is_object_id(name)		    ? name :
			  str_eq(name, "HEAD") || str_eq(name, "@") ? refs->commit :
								      NULL;
	json_object_iter ref;

	for (size_t i = 0; !tip && i < ARRAY_LEN(folders); i++) {
		scoped_free char *whole = xasprintf("%s%s", folders[i], name);

		tip = json_get_string(refs->ids, whole, NULL);
	}
	if (tip)
		buf_printf(range, "%s\n", tip);
	if (strchr(name, '*') && refs->ids)
		json_object_object_foreachC(refs->ids, ref)
			buf_printf(range, "%s\n", json_object_get_string(ref.val));
	return tip || !*name || strchr(name, '*');
}

static void leave_out_public(const struct git_refs *users, struct buf *range)
{
	json_object_iter ref;

	if (users->ids)
		json_object_object_foreachC(users->ids, ref)
			if (str_after(ref.key, REMOTE_REFS))
				buf_printf(range, "^%s\n", json_object_get_string(ref.val));
}

static void list_commits(const struct git_folders *users, const struct git_folders *runs,
			 const struct buf *range, struct strv *lines)
{
	scoped_git_stub struct git_stub stub = { 0 };
	scoped_tool struct tool git = { .input = range };
	scoped_free char *log = NULL;
	struct error err;

	if (git_stub_open(&stub, users->common, &err) == 0 &&
	    git_stub_lend_objects(&stub, runs->common, &err) == 0) {
		git_stub_tool(&stub, "log --ignore-missing --stdin --no-show-signature", &git);
		strv_push(&git.argv, "--format=%h %<(100,trunc)%s");
		strv_printf(&git.argv, "--max-count=%d", LISTED_MAX + 1);
		log = tool_ask(&git, &err);
	}
	strv_split(lines, log ? log : "they cannot be listed", "\n");
	strv_each(line, lines)
		for (size_t length = strlen(line); length > 0 && line[length - 1] == ' ';)
			line[--length] = '\0';
	if (lines->count > LISTED_MAX)
		str_replace(&lines->items[lines->count - 1], "and earlier ones");
}

/* What the remotes have is judged by the user's refs, since the run's could say anything. */
void scrutiny_outgoing(struct scrutiny *scrutiny, const char *folder)
{
	const struct stage *stage = scrutiny->stage && scrutiny->stage->runs_git ? scrutiny->stage :
										   NULL;
	scoped_free char *top = git_tree_top(folder);
	scoped_strv struct strv sources = { 0 };
	scoped_strv struct strv lines = { 0 };
	scoped_buf struct buf range = { 0 };

	if (!top || !list_sources(scrutiny->git_words, &sources))
		return;
	json_set_string(scrutiny->input, "forcedBy", find_force(scrutiny->git_words));

	SCOPED(git_folders_free)
	struct git_folders runs = stage ? stage_runs_folders(stage) : git_folders_find(top);
	SCOPED(git_folders_free)
	struct git_folders users = stage ? stage_users_folders(stage) : git_folders_find(top);
	scoped_git_refs struct git_refs sent = { 0 };
	scoped_git_refs struct git_refs known = { 0 };

	if (!users.common || git_refs_load(&sent, &runs, NULL, IGNORED) < 0 ||
	    git_refs_load(&known, &users, NULL, IGNORED) < 0)
		return;
	strv_each(source, &sources)
		if (!add_tips(&sent, source, &range) && lines.count < LISTED_MAX)
			strv_printf(&lines, "those of %.100s, which cannot be listed", source);
	buf_puts(&scrutiny->fingerprint, buf_text(&range));
	if (range.length > 0) {
		leave_out_public(&known, &range);
		list_commits(&users, &runs, &range, &lines);
	}
	json_set_strv(scrutiny->input, "commits", &lines);
}
