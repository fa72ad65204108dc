#include "forge.h"

#include <inttypes.h>
#include <strings.h>

#include "paddock/base/fs.h"
#include "paddock/base/text.h"
#include "paddock/base/tool.h"
#include "paddock/base/user.h"

#define PAGE_ITEMS 100
#define PAGES_MAX 5

static char *ask(const char *top, const char *const *words, const char *input, struct error *err)
{
	scoped_buf struct buf text = { 0 };
	scoped_tool struct tool tool = {
		.cwd = top, .input = &text, .is_users = true, .is_trusted = true
	};

	buf_puts(&text, input ? input : "");
	tool_add(&tool, words);
	strv_split(
		&tool.environment,
		"GH_PROMPT_DISABLED=1 GH_NO_UPDATE_NOTIFIER=1 NO_PROMPT=1 NO_COLOR=1 GH_FORCE_TTY=",
		" ");
	return tool_ask(&tool, err);
}

static json_object *ask_json(const char *top, const char *const *words, struct error *err)
{
	scoped_free char *text = ask(top, words, NULL, err);
	json_object *value = NULL;

	if (text && (json_parse_value(text, strlen(text), &value, err) < 0 || !value))
		error_set(err, "%s has printed no JSON", words[0]);
	return value;
}

static int succeeds(char *output)
{
	scoped_free char *owned = output;

	return owned ? 0 : -1;
}

static void set_state(struct pull *pull, const char *state, bool is_draft)
{
	bool is_open = strncasecmp(state, "open", strlen("open")) == 0;
	const char *ended = strcasecmp(state, "merged") == 0 ? "merged" : "closed";
	const char *open = is_draft ? "draft" : "open";

	str_copy(pull->status.state, sizeof(pull->status.state), is_open ? open : ended);
	*pull->status.checks = '\0';
}

/* Takes in one check's outcome, in either forge's words. The worst stands. */
static void add_check(struct pull *pull, const char *word)
{
	static const char *const ranks[] = { "", "pass", "running", "fail" };
	scoped_free char *parted = xasprintf(" %s ", word);
	int rank = 2;

	if (strcasestr(" success neutral skipped manual ", parted))
		rank = 1;
	else if (strcasestr(" failure failed error cancelled canceled timed_out action_required "
			    "startup_failure ",
			    parted))
		rank = 3;
	str_copy(pull->status.checks, sizeof(pull->status.checks),
		 ranks[MAX(rank, STR_INDEX(ranks, pull->status.checks))]);
}

static void add_comment(struct forge_comments *list, const char *kind, json_object *item,
			const char *author, const char *path, int64_t first, int64_t last)
{
	const char *body = json_get_string(item, "body", "");
	struct review *review = &list->review;

	if (!*body)
		return;
	review->comments = xreallocarray(review->comments, review->comment_count + 1,
					 sizeof(struct comment));
	review->comments[review->comment_count++] = (struct comment){
		.path = path ? xstrdup(path) : NULL,
		MAX(first ? first : last, 0),
		MAX(last, 0),
		xstrndup(body, utf8_whole_length(body, strnlen(body, COMMENT_MAX_BYTES))),
		.author = xstrndup(author, 100)
	};
	strv_printf(&list->ids, "%s %" PRId64, kind, json_get_int(item, "id", 0));
}

/* Appends all the items of a list of the forge's API. */
static int read_pages(const char *top, const char *program, const char *host, const char *path,
		      json_object *items, struct error *err)
{
	for (int page = 1; page <= PAGES_MAX; page++) {
		scoped_free char *asked = xasprintf("%s?per_page=%d&page=%d", path, PAGE_ITEMS,
						    page);
		scoped_json json_object *list = ask_json(
			top, WORDS(program, "api", asked, host ? "--hostname" : NULL, host), err);
		json_object *item;

		if (!json_object_is_type(list, json_type_array))
			return list ? error_set(err, "%s has printed no list", program) : -1;
		json_each(item, list)
			json_object_array_add(items, json_object_get(item));
		if (json_count(list) < PAGE_ITEMS)
			break;
	}
	return 0;
}

static char *github_open(const char *top, const struct pull *pull, const char *head,
			 const struct landing *text, bool is_draft, struct error *err)
{
	return ask(top,
		   WORDS("gh", "pr", "create", "--head", head, "--base", pull->target, "--title",
			 text->title, "--body-file", "-", is_draft ? "--draft" : NULL),
		   text->body, err);
}

static int github_edit(const char *top, const struct pull *pull, const struct landing *text,
		       struct error *err)
{
	return succeeds(ask(top,
			    WORDS("gh", "pr", "edit", pull->url, "--title", text->title,
				  "--body-file", "-"),
			    text->body, err));
}

static int github_look(const char *top, struct pull *pull, struct error *err)
{
	scoped_json json_object *found =
		ask_json(top,
			 WORDS("gh", "pr", "view", pull->url ? pull->url : pull->branch, "--json",
			       "number,url,state,isDraft,statusCheckRollup"),
			 err);
	json_object *check;

	if (!found)
		return -1;
	if (!json_get_string(found, "url", NULL))
		return error_set(err, "gh has named no pull request");
	str_replace(&pull->url, json_get_string(found, "url", NULL));
	pull->status.number = json_get_int(found, "number", pull->status.number);
	set_state(pull, json_get_string(found, "state", "open"), json_get_bool(found, "isDraft"));
	json_each(check, json_get(found, "statusCheckRollup", json_type_array)) {
		const char *word = json_get_string(check, "conclusion",
						   json_get_string(check, "state", ""));

		add_check(pull, *word ? word : "running");
	}
	return 0;
}

static int github_list_comments(const char *top, const struct pull *pull,
				struct forge_comments *comments, struct error *err)
{
	static const char *const lists[][2] = { { "pulls", "comments" },
						{ "pulls", "reviews" },
						{ "issues", "comments" } };
	scoped_strv struct strv parts = { 0 };
	json_object *item;

	strv_split(&parts, pull->url, "/");
	if (parts.count < 6)
		return error_set(err, "%s is no pull request's address", pull->url);
	for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
		scoped_free char *path = xasprintf("repos/%s/%s/%s/%" PRId64 "/%s", parts.items[2],
						   parts.items[3], lists[i][0], pull->status.number,
						   lists[i][1]);
		scoped_json json_object *items = json_object_new_array();

		if (read_pages(top, "gh", parts.items[1], path, items, err) < 0)
			return -1;
		json_each(item, items)
			add_comment(comments, path, item,
				    json_get_string(json_get(item, "user", json_type_object),
						    "login", "a reviewer"),
				    json_get_string(item, "path", NULL),
				    json_get_int(item, "start_line", 0),
				    json_get_int(item, "line", 0));
	}
	return 0;
}

static char *gitlab_open(const char *top, const struct pull *pull, const char *head,
			 const struct landing *text, bool is_draft, struct error *err)
{
	(void)head;
	return ask(top,
		   WORDS("glab", "mr", "create", "--yes", "--source-branch", pull->branch,
			 "--target-branch", pull->target, "--title", text->title, "--description",
			 *text->body ? text->body : text->title, is_draft ? "--draft" : NULL),
		   NULL, err);
}

static int gitlab_edit(const char *top, const struct pull *pull, const struct landing *text,
		       struct error *err)
{
	return succeeds(ask(top,
			    WORDS("glab", "mr", "update", pull->branch, "--title", text->title,
				  "--description", *text->body ? text->body : text->title),
			    NULL, err));
}

static int gitlab_look(const char *top, struct pull *pull, struct error *err)
{
	scoped_free char *number = xasprintf("%" PRId64, pull->status.number);
	scoped_json json_object *found = ask_json(top,
						  WORDS("glab", "mr", "view",
							pull->status.number ? number : pull->branch,
							"--output", "json"),
						  err);
	const char *pipeline = json_get_string(json_get(found, "head_pipeline", json_type_object),
					       "status", NULL);

	if (!found)
		return -1;
	if (!json_get_string(found, "web_url", NULL))
		return error_set(err, "glab has named no merge request");
	str_replace(&pull->url, json_get_string(found, "web_url", NULL));
	pull->status.number = json_get_int(found, "iid", pull->status.number);
	set_state(pull, json_get_string(found, "state", "opened"), json_get_bool(found, "draft"));
	if (pipeline)
		add_check(pull, pipeline);
	return 0;
}

static int gitlab_list_comments(const char *top, const struct pull *pull,
				struct forge_comments *comments, struct error *err)
{
	scoped_free char *path = xasprintf("projects/:fullpath/merge_requests/%" PRId64 "/notes",
					   pull->status.number);
	scoped_json json_object *items = json_object_new_array();
	json_object *item;

	if (read_pages(top, "glab", NULL, path, items, err) < 0)
		return -1;
	json_each(item, items) {
		json_object *position = json_get(item, "position", json_type_object);

		if (!json_get_bool(item, "system") && !json_get_bool(item, "resolved"))
			add_comment(comments, "note", item,
				    json_get_string(json_get(item, "author", json_type_object),
						    "username", "a reviewer"),
				    json_get_string(position, "new_path", NULL), 0,
				    json_get_int(position, "new_line", 0));
	}
	return 0;
}

static const struct forge forges[] = {
	{ "gh", github_open, github_edit, github_look, github_list_comments },
	{ "glab", gitlab_open, gitlab_edit, gitlab_look, gitlab_list_comments },
};

const struct forge *forge_find(const char *program, const char *address, struct error *err)
{
	const char *path = user_getenv("PATH");

	if (!program && (strstr(address, "gitlab") || strstr(address, "github")))
		program = strstr(address, "github") ? "gh" : "glab";
	for (const struct forge *forge = forges; forge < forges + ARRAY_LEN(forges); forge++) {
		scoped_free char *found = fs_find_program(forge->program, path ? path : "");

		if (found && (!program || str_eq(program, forge->program)))
			return forge;
	}
	error_set(err, "a pull request needs %s on your PATH; install it, and log in",
		  program ? program : "gh or glab");
	return NULL;
}
