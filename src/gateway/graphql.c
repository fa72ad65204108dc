/*
 * A token opens all that its owner can see, and in GraphQL one thing leads to another: from a
 * repository to its owner, and on to all of theirs. So a query is of one repository only while it
 * keeps to fields that are known to stay there. Past any other it may ask for little but names.
 */
#include "graphql.h"

#include <ctype.h>
#include <strings.h>

#include "paddock/base/jsonscan.h"
#include "paddock/model/url.h"

#define DEPTH_MAX 40
#define STEPS_MAX 200000
#define OPERATIONS_MAX 50
#define NODES_MAX 100
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

static const char staying[] = " authors autoMergeRequest baseRef branchProtectionRule "
			      "checkRunCountsByState checkSuite comments commit commits "
			      "contexts defaultBranchRef edges files issue issueOrPullRequest "
			      "issueTemplates issueType issues label labels "
			      "languages latestRelease latestReviews licenseInfo mergeCommit "
			      "milestone milestones node nodes pageInfo "
			      "potentialMergeCommit primaryLanguage pullRequest pullRequestReview "
			      "pullRequestTemplates pullRequests "
			      "reactionGroups ref release releases replyTo reviewRequests "
			      "reviewThreads reviews statusCheckRollup "
			      "statusContextCountsByState workflow workflowRun ";
static const char naming[] = " __typename aheadBy behindBy column databaseId defaultBranchRef "
			     "description edges endCursor fieldValueByName "
			     "hasIssuesEnabled hasNextPage hasWikiEnabled id isPrivate login name "
			     "nameWithOwner node nodes number oid optionId "
			     "organization owner pageInfo project repository slug state status "
			     "title totalCount url user viewerPermission ";
static const char holding_tokens[] = " tarballUrl tempCloneToken zipballUrl ";

enum place { AT_QUERY, AT_MUTATION, IN_REPOSITORY, BEYOND_REPOSITORY, ANYWHERE };

struct reader {
	struct strv tokens; /* a string keeps its first quote */
	size_t at;
	json_object *variables;
	struct strv *operations;
	int depth, steps;
	bool has_failed, has_plain_names;
};

static bool is_among(const char *words, const char *word)
{
	scoped_free char *spaced = xasprintf(" %s ", word);

	return strstr(words, spaced) != NULL;
}

/* Servers differ over escapes, block strings and the ends of comments, so it takes none of them. */
static bool split(const char *at, struct strv *tokens)
{
	while (*(at += strspn(at, " \t\r\n,"))) {
		size_t length = strspn(at, NAME_CHARACTERS "-");

		if (*at == '"')
			length = 1 + strcspn(at + 1, "\"\\\r\n");
		else if (str_after(at, "..."))
			length = strlen("...");
		else if (strchr("!$():=@[]{}", *at))
			length = 1;
		if (length == 0 || str_after(at, "\"\"\"") || (*at == '"' && at[length] != '"'))
			return false;
		strv_adopt(tokens, xstrndup(at, length));
		at += length + (*at == '"');
	}
	return true;
}

static const char *peek(const struct reader *reader)
{
	return !reader->has_failed && reader->at < reader->tokens.count ?
		       reader->tokens.items[reader->at] :
		       "";
}

static const char *next(struct reader *reader)
{
	const char *token = peek(reader);

	reader->at++;
	reader->has_failed |= !*token || ++reader->steps > STEPS_MAX;
	return token;
}

static bool take(struct reader *reader, const char *token)
{
	return str_eq(peek(reader), token) && next(reader);
}

static const char *take_name(struct reader *reader)
{
	const char *name = next(reader);

	reader->has_failed |= name[strspn(name, NAME_CHARACTERS)] || isdigit((unsigned char)*name);
	return name;
}

/* From an opening bracket of any sort to the one that closes it. */
static void skip_brackets(struct reader *reader)
{
	int open = 0;

	do {
		const char *token = next(reader);

		open += (*token == '(' || *token == '[' || *token == '{') -
			(*token == ')' || *token == ']' || *token == '}');
	} while (open > 0 && !reader->has_failed);
}

static void skip_directives(struct reader *reader)
{
	while (take(reader, "@")) {
		take_name(reader);
		if (str_eq(peek(reader), "("))
			skip_brackets(reader);
	}
}

/* Those that are texts or words, for the caller to own. */
static json_object *read_arguments(struct reader *reader)
{
	json_object *arguments = json_object_new_object();

	for (bool has_any = take(reader, "(");
	     has_any && !reader->has_failed && !take(reader, ")");) {
		const char *name = take_name(reader), *value = "";

		reader->has_failed |= !take(reader, ":") || json_object_object_get(arguments, name);
		if (take(reader, "$"))
			value = json_get_string(reader->variables, take_name(reader), "");
		else if (*peek(reader) == '[' || *peek(reader) == '{')
			skip_brackets(reader);
		else if (*(value = next(reader)) == '"')
			value++;
		json_set_string(arguments, name, value);
	}
	return arguments;
}

static void note(struct reader *reader, const char *verb, const char *object)
{
	scoped_free char *operation = xasprintf("%s %.200s", verb, object);

	strv_push_unique(reader->operations, operation);
	reader->has_failed |= reader->operations->count > OPERATIONS_MAX;
}

static bool is_plain(const char *text, const char *punctuation)
{
	size_t length = 0;

	while (isalnum((unsigned char)text[length]) ||
	       (text[length] && strchr(punctuation, text[length])))
		length++;
	return length > 0 && length <= 200 && !text[length];
}

static enum place enter_repository(struct reader *reader, const char *whole)
{
	scoped_free char *name = xstrdup(whole);

	for (char *at = name; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	note(reader, "query",
	     is_plain(name, "-_./") && strchr(name, '/') ? name : UNKNOWN_REPOSITORY);
	return IN_REPOSITORY;
}

static bool has_operator(const char *text, const char *word)
{
	for (const char *at = text; (at = strstr(at, word)); at++)
		if ((at == text || !isupper((unsigned char)at[-1])) &&
		    !isupper((unsigned char)at[strlen(word)]))
			return true;
	return false;
}

/* It is of one repository if it says so outside all quotes and brackets, and names no other place.
 */
static enum place enter_search(struct reader *reader, json_object *arguments)
{
	const char *text = json_get_string(arguments, "query", ""),
		   *found = strcasestr(text, "repo:");
	int brackets = 0, quotes = 0;

	for (const char *at = text; found && at < found; at++) {
		quotes += *at == '"';
		brackets += quotes % 2 ? 0 : (*at == '(') - (*at == ')');
	}

	bool is_narrow = found && brackets == 0 && quotes % 2 == 0 &&
			 (found == text || found[-1] == ' ') &&
			 str_after(json_get_string(arguments, "type", ""), "ISSUE") &&
			 !strcasestr(found + 1, "repo:");
	for (const char *const *wider =
		     (const char *const[]){ "user:", "org:", "owner:", "\\", NULL };
	     *wider; wider++)
		is_narrow &= !strcasestr(text, *wider);
	is_narrow &= !has_operator(text, "OR") && !has_operator(text, "NOT");

	scoped_free char *name = is_narrow ? xstrndup(found + strlen("repo:"),
						      strcspn(found, " ") - strlen("repo:")) :
					     NULL;
	return enter_repository(reader, name ? name : "");
}

static enum place enter_root(struct reader *reader, const char *field, json_object *arguments)
{
	const char *id = json_get_string(arguments, "id", "");

	if (str_eq(field, "repository")) {
		scoped_free char *whole = xasprintf("%s/%s",
						    json_get_string(arguments, "owner", ""),
						    json_get_string(arguments, "name", ""));

		return enter_repository(reader, whole);
	}
	if (str_eq(field, "search"))
		return enter_search(reader, arguments);
	if (str_eq(field, "node") && is_plain(id, "-_=+")) {
		note(reader, "query node", id);
		return IN_REPOSITORY;
	}
	if (str_after(field, "__") || str_eq(field, "rateLimit") || str_eq(field, "viewer"))
		note(reader, "query", "names");
	else
		note(reader, "query beyond", field);
	return str_eq(field, "viewer") ? BEYOND_REPOSITORY : ANYWHERE;
}

/* Where a field leads. */
static enum place enter(struct reader *reader, enum place place, const char *field,
			json_object *arguments)
{
	bool has_arguments = json_object_object_length(arguments) > 0;

	if (place == AT_QUERY)
		return enter_root(reader, field, arguments);
	if (place == AT_MUTATION)
		note(reader, "mutation", field);
	if (place == IN_REPOSITORY && !is_among(holding_tokens, field))
		return is_among(staying, field) ? IN_REPOSITORY : BEYOND_REPOSITORY;
	if (place == BEYOND_REPOSITORY && is_among(naming, field) &&
	    (!has_arguments || str_eq(field, "fieldValueByName")))
		return BEYOND_REPOSITORY;
	if (place == IN_REPOSITORY || place == BEYOND_REPOSITORY)
		note(reader, "query beyond", field);
	return ANYWHERE;
}

static void read_selection(struct reader *reader, enum place place);

static void read_field(struct reader *reader, enum place place)
{
	const char *key = take_name(reader), *field = take(reader, ":") ? take_name(reader) : key;
	scoped_json json_object *arguments = read_arguments(reader);

	if (!str_eq(key, field) && !str_eq(field, "issueOrPullRequest") &&
	    is_among(" id issue nodes pullRequest pullRequests repository ", key))
		reader->has_plain_names = false;
	place = enter(reader, place, field, arguments);
	skip_directives(reader);
	if (str_eq(peek(reader), "{"))
		read_selection(reader, place);
}

/* Passes over all of a definition that comes before its selection. */
static void skip_heading(struct reader *reader)
{
	while (!reader->has_failed && !str_eq(peek(reader), "{"))
		if (str_eq(peek(reader), "("))
			skip_brackets(reader);
		else
			next(reader);
}

/* Reads each definition of that fragment; or with no name, each operation. */
static void read_definitions(struct reader *reader, const char *fragment, enum place place)
{
	size_t resume = reader->at;

	for (reader->at = 0; *peek(reader);) {
		const char *sort = str_eq(peek(reader), "{") ? "query" : take_name(reader);
		bool is_fragment = str_eq(sort, "fragment");
		bool is_wanted = is_fragment ? fragment && str_eq(peek(reader), fragment) :
					       !fragment;

		reader->has_failed |= !is_among(" fragment mutation query ", sort);
		skip_heading(reader);
		if (!is_wanted)
			skip_brackets(reader);
		else if (is_fragment)
			read_selection(reader, place);
		else
			read_selection(reader, str_eq(sort, "query") ? AT_QUERY : AT_MUTATION);
	}
	reader->at = resume;
}

static void read_spread(struct reader *reader, enum place place)
{
	bool has_type = take(reader, "on");
	const char *name = has_type || !strchr("{@", *peek(reader)) ? take_name(reader) : NULL;

	skip_directives(reader);
	if (name && !has_type)
		read_definitions(reader, name, place);
	else
		read_selection(reader, place);
}

static void read_selection(struct reader *reader, enum place place)
{
	reader->has_failed |= !take(reader, "{") || reader->depth >= DEPTH_MAX;
	reader->depth++;
	while (!reader->has_failed && !take(reader, "}"))
		if (take(reader, "..."))
			read_spread(reader, place);
		else
			read_field(reader, place);
	reader->depth--;
}

static size_t count_strings(const char *text, size_t length)
{
	struct json_scanner scanner = { .at = text, .end = text + length };
	size_t count = 0;

	while (scanner.at < scanner.end)
		count += json_scan(&scanner).kind == JSON_STRING;
	return count;
}

/* Of two equal keys json-c keeps the last, and a server may keep the first. */
static bool is_read_whole(const struct buf *body, json_object *parsed)
{
	size_t length;
	const char *again = json_exact(parsed, &length);

	return !strstr(body->data, "\\u0000") &&
	       count_strings(again, length) == count_strings(body->data, body->length);
}

bool graphql_describe(const struct buf *body, struct strv *operations, bool *has_plain_names)
{
	scoped_json json_object *request = json_parse(buf_text(body), body->length, IGNORED);
	struct reader reader = { .variables = json_get(request, "variables", json_type_object),
				 .operations = operations,
				 .has_plain_names = true };

	reader.has_failed = !request || !is_read_whole(body, request) ||
			    !split(json_get_string(request, "query", ""), &reader.tokens);
	read_definitions(&reader, NULL, ANYWHERE);
	strv_free(&reader.tokens);
	*has_plain_names = reader.has_plain_names;
	return !reader.has_failed && operations->count > 0;
}

static void add_node(json_object *node, struct strv *ids)
{
	const char *id = json_get_string(node, "id", "");

	if (is_plain(id, "-_=+") && ids->count < NODES_MAX)
		strv_push_unique(ids, id);
}

void graphql_list_nodes(const struct buf *answer, struct strv *ids)
{
	scoped_json json_object *all = json_parse(buf_text(answer), answer->length, IGNORED);
	json_object *repository = json_get(json_get(all, "data", json_type_object), "repository",
					   json_type_object),
		    *node;

	add_node(json_get(repository, "issue", json_type_object), ids);
	add_node(json_get(repository, "pullRequest", json_type_object), ids);
	json_each(node, json_get(json_get(repository, "pullRequests", json_type_object), "nodes",
				 json_type_array))
		add_node(node, ids);
}
