/* Rules on HTTP, and what a gateway makes of a request. */
#include "policy.h"

#include "../../src/gateway/graphql.h"
#include "paddock/files/mentions.h"
#include "paddock/sources/sources.h"

#define OWN "repository(owner: \"acme\", name: \"shop\")"

static char *operations_of(const char *query)
{
	scoped_json json_object *request =
		unit_json("{'variables': {'owner': 'acme', 'repo': 'shop'}}");
	scoped_strv struct strv operations = { 0 };
	scoped_buf struct buf body = { 0 };
	bool has_plain_names;

	json_set_string(request, "query", query);
	json_append(&body, request);
	return graphql_describe(&body, &operations, &has_plain_names) ?
		       strv_join(&operations, ", ") :
		       xstrdup("unreadable");
}

TEST(a_graphql_query_is_of_one_repository_only_while_it_stays_there)
{
	static const char *const examples[][2] = {
		{ "query($owner: String!) { repository(owner: $owner, name: $repo) { ...it parent "
		  "{ ...it } } } fragment it on Repository { id owner { login } }",
		  "query acme/shop" },
		{ "{ " OWN " { issues { nodes { body author { ... on User { name } } } } } }",
		  "query acme/shop" },
		{ "{ " OWN " { issue { author { ... on User { issues { nodes { body } } } } } } }",
		  "query acme/shop, query beyond issues" },
		{ "{ " OWN " { owner { repository(name: \"vault\") { description } } } }",
		  "query acme/shop, query beyond repository" },
		{ "{ " OWN " { parent { ...it } } } fragment it on Repository { issues { id } }",
		  "query acme/shop, query beyond issues" },
		{ "{ " OWN " { name: tempCloneToken } }",
		  "query acme/shop, query beyond tempCloneToken" },
		{ "{ a: " OWN " { id } repository: user(login: \"x\") { id } }",
		  "query acme/shop, query beyond user" },
		{ "{ repository(owner: $unset, name: \"shop\") { id } }", "query /shop" },
		{ "{ viewer { login } __type(name: \"Issue\") { fields { name } } }",
		  "query names" },
		{ "{ viewer { email } }", "query names, query beyond email" },
		{ "{ node(id: \"PR_1\") { ... on PullRequest { body } } }", "query node PR_1" },
		{ "{ search(query: \"is:open repo:acme/shop\", type: ISSUE) { nodes { id } } }",
		  "query acme/shop" },
		{ "{ search(query: \"repo:acme/shop org:acme\", type: ISSUE) { nodes { id } } }",
		  "query beyond a known repository" },
		{ "{ search(query: \"x OR repo:acme/shop\", type: ISSUE) { nodes { id } } }",
		  "query beyond a known repository" },
		{ "{ search(query: \"-repo:acme/shop\", type: ISSUE) { nodes { id } } }",
		  "query beyond a known repository" },
		{ "query mutation { " OWN " { id } }", "query acme/shop" },
		{ "mutation query { query: closeIssue { id } ...more } fragment more on Mutation { "
		  "deleteIssue }",
		  "mutation closeIssue, mutation deleteIssue" },
		{ "{ repository(owner: \"acme\", name: \"shop\", name: \"vault\") { id } }",
		  "unreadable" },
		{ "{ viewer { login } } # \r mutation { x }", "unreadable" },
		{ "{ ...a } fragment a on Query { ...a }", "unreadable" },
		{ "subscription { x }", "unreadable" },
	};
	scoped_strv struct strv operations = { 0 };
	char twice[] = "{\"query\": \"mutation { x }\", \"query\": \"{ viewer { login } }\"}";

	for (size_t i = 0; i < ARRAY_LEN(examples); i++)
		assert_text(operations_of(examples[i][0]), examples[i][1]);
	assert_false(graphql_describe(&(struct buf){ twice, .length = strlen(twice) }, &operations,
				      &(bool){ false }));
}

static enum action decide_request(const char *rules, const char *input)
{
	scoped_free char *text = xasprintf("{'rules': [%s]}", rules);
	scoped_free char *whole = xasprintf(
		"{'host': 'a.test', 'port': 443, 'method': 'POST', 'path': '/x', %s}", input);
	scoped_json json_object *request = unit_json(whole);
	scoped_policy struct policy policy = { 0 };
	scoped_subject struct subject subject = { 0 };

	policy_lay(&policy, text, true);
	subject_read(&subject, KIND_HTTP, "", request);
	return judge(&policy.book, &subject).action;
}

#define RULE(match, action) "{'on': 'http', 'match': '" match "', 'action': '" action "'}"

TEST(a_rule_on_http_allows_only_if_every_operation_is_allowed_and_objects_to_any)
{
	static const char topics[] = RULE("POST a.test/x push refs/heads/topic/*",
					  "allow") "," RULE("POST a.test/x push refs/tags/v1",
							    "allow");
	static const char guarded[] =
		RULE("* a.test", "allow") "," RULE("POST a.test/x push refs/heads/main", "deny");

	assert_int_equal(
		decide_request(topics,
			       "'operations': ['push refs/heads/topic/a', 'push refs/tags/v1']"),
		ACTION_ALLOW);
	assert_int_equal(
		decide_request(topics,
			       "'operations': ['push refs/heads/topic/a', 'push refs/heads/main']"),
		ACTION_ASK);
	assert_int_equal(decide_request(topics, "'operations': ['forced push refs/heads/topic/a']"),
			 ACTION_ASK);
	assert_int_equal(decide_request(topics, "'operations': []"), ACTION_ASK);
	assert_int_equal(decide_request(guarded, "'operations': ['push refs/heads/a']"),
			 ACTION_ALLOW);
	assert_int_equal(decide_request(guarded, "'operations': ['push refs/heads/a', 'forced push "
						 "refs/heads/main']"),
			 ACTION_DENY);
	assert_int_equal(decide_request(guarded, "'operations': ['unreadable push']"), ACTION_DENY);
	assert_int_equal(decide_request(RULE("get | post HTTPS://A.test/x", "allow"), "'size': 0"),
			 ACTION_ALLOW);
	assert_int_equal(decide_request(RULE("POST http://a.test/x", "allow"), "'size': 0"),
			 ACTION_ASK);
	assert_int_equal(decide_request(RULE("POST *:*", "allow"), "'host': '169.254.169.254'"),
			 ACTION_DENY);
}

TEST(a_pattern_on_http_that_cannot_work_says_why)
{
	static const char *const examples[][2] = {
		{ "a.test/v1/*", "write a method" },
		{ "a.test/v1 GET", "is no method" },
		{ "GET /v1/*", "put a host" },
		{ "DELTE a.test", "did you mean \"DELETE\"" },
		{ "POST a.test push main", "no operation" },
		{ "PUT a.test /v1/*", "no operation" },
		{ "* a.test downloads", "no operation" },
		{ "GET a.test/v1?page=*", "sees no query" },
		{ "GET a.test/..;/x", "no request can match" },
	};

	for (size_t i = 0; i < ARRAY_LEN(examples); i++) {
		scoped_rulebook struct rulebook book = { 0 };
		struct error err;

		assert_int_equal(rulebook_allow(&book, KIND_HTTP, examples[i][0], "", &err), -1);
		assert_holds(err.text, examples[i][1]);
	}
}

TEST(registries_are_found_in_each_tools_settings_and_no_other_address_is)
{
	scoped_policy struct policy policy = { 0 };
	scoped_sources struct sources sources = { 0 };
	scoped_strv struct strv found = { 0 };

	unit_write(".npmrc", "\xef\xbb\xbfregistry = "
			     "\"https://npm.test/\"\r\nhttps-proxy=http://proxy.test:3128\r\n; "
			     "registry=https://old.test\r\n"
			     "//pkg.test/team/:_authToken=0123456789\r\n");
	unit_write(".config/pip/pip.conf",
		   "[global]\nproxy = http://proxy.test\nextra-index-url =\n    "
		   "https://one.test/simple\n    https://dev:pw@two.test:8443/simple\n");
	unit_write(".cargo/config.toml",
		   "[registries]\nown = { index = \"sparse+https://crates.test/index/\", token = "
		   "\"0123456789\" }\n[http]\nproxy = \"http://proxy.test\"\n");
	unit_write(
		".condarc",
		"channels:\n  - https://conda.test/t/ab-3f9c1e77-52d0-4b6a/main\nproxy_servers:\n  "
		"https: http://proxy.test\n");
	unit_write(".m2/settings.xml",
		   "<settings "
		   "xmlns=\"http://schema.test/1\">\n<!--\n<url>https://old.test</"
		   "url>\n-->\n<mirror><url>https://maven.test/all</url></mirror>\n</settings>\n");
	unit_write(".config/go/env", "GOPROXY=https://go.test,direct\n");
	policy_lay(&policy, "{'net': {'downloads': true, 'lending': true}}", true);
	sources_settle(&sources, &policy, NULL, false);
	for (size_t i = 0; i < sources.count; i++)
		if (strstr(sources.items[i].url, ".test"))
			strv_printf(&found, "%s%s", sources.items[i].url,
				    sources.items[i].has_login ? "+" : "");
	strv_sort(&found);
	assert_text(strv_join(&found, " "),
		    "https://conda.test/main https://crates.test/index+ https://go.test "
		    "https://maven.test/all https://npm.test "
		    "https://one.test/simple https://pkg.test/team+ https://two.test:8443/simple+");
}

static void add_mention(void *found, const char *path, bool writes)
{
	strv_printf(found, "%s%s", writes ? "w " : "", path);
}

TEST(paths_are_found_in_errors_however_the_output_is_cut)
{
	static const char text[] =
		"reading /fine\ncat: /a b/c: No such file or directory\n\033[31mtouch: cannot "
		"touch \u2018../x\u2019: Read-only file system\r\n"
		"FileNotFoundError: [Errno 2] No such file or directory: '~/y'";

	for (size_t cut = 1; cut < strlen(text); cut++) {
		scoped_strv struct strv found = { 0 };
		struct mention_stream stream = { 0 };

		mentions_feed(&stream, text, cut, add_mention, &found);
		mentions_feed(&stream, text + cut, strlen(text) - cut, add_mention, &found);
		mentions_feed(&stream, NULL, 0, add_mention, &found);
		assert_text(strv_join(&found, "|"), "/a b/c|/a|b/c|w ../x|~/y");
	}
}
