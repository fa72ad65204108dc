#include "policy.h"

#include "paddock/base/redact.h"

void policy_lay(struct policy *policy, const char *text, bool is_trusted)
{
	scoped_json json_object *written = unit_json(text);
	scoped_document struct document document = { 0 };
	scoped_buf struct buf bytes = { 0 };
	struct error err;

	if (policy->count == 0)
		policy_begin(policy, false);
	json_append(&bytes, written);
	if (document_parse(&document, "test", &bytes, &err) < 0 ||
	    policy_add(policy, &document, is_trusted, &err) < 0)
		fail_msg("%s", err.text);
}

void subject_of(struct subject *subject, enum request_kind kind, const char *text)
{
	const char *colon = strrchr(text, ':');

	*subject = (struct subject){ .kind = kind };
	if (kind == KIND_HTTP) {
		subject->method = xstrdup("GET");
		subject->text = xstrdup("/a");
	}
	if (kind_uses_network(kind)) {
		subject->name = xstrndup(text, (size_t)(colon - text));
		subject->port = (int)strtol(colon + 1, NULL, 10);
	} else if (kind == KIND_TOOL) {
		subject->name = xstrdup("Bash");
		subject->text = xstrdup(text);
	} else {
		strv_split(&subject->argv, text, ",");
	}
}

enum action decide(const struct policy *policy, enum request_kind kind, const char *text)
{
	scoped_subject struct subject subject = { 0 };

	subject_of(&subject, kind, text);
	return judge(&policy->book, &subject).action;
}

struct example {
	const char *text;
	enum action action;
};

static void expect_all(const char *written, enum request_kind kind, const struct example *examples)
{
	scoped_policy struct policy policy = { 0 };

	policy_lay(&policy, written, true);
	for (; examples->text; examples++)
		if (decide(&policy, kind, examples->text) != examples->action)
			fail_msg("%s: not %s", examples->text, action_names[examples->action]);
}

TEST(denying_sees_past_options_and_allowing_does_not)
{
	expect_all("{'rules': [{'on': 'host', 'match': 'git push *', 'action': 'deny'},"
		   "{'on': 'host', 'match': 'git log *', 'action': 'allow'},"
		   "{'on': 'host', 'match': 'cat *.txt', 'action': 'allow'}]}",
		   KIND_HOST,
		   (struct example[]){ { "/usr/bin/git,push", ACTION_DENY },
				       { "git,-C,x,--no-pager,push,-f", ACTION_DENY },
				       { "env,A=1,git,push", ACTION_DENY },
				       { "sh,-c,cd $X && git push", ACTION_DENY },
				       { "git,log,push", ACTION_ALLOW },
				       { "git,-c,core.pager=x,log", ACTION_ASK },
				       { "cat,a b.txt", ACTION_ALLOW },
				       { "cat,a.txt,b.txt", ACTION_ASK },
				       { "cat", ACTION_ASK },
				       { 0 } });
}

TEST(shell_text_is_allowed_only_if_it_is_plain_and_every_part_is)
{
	expect_all("{'defaults': {'tool': 'ask'}, 'rules': ["
		   "{'on': 'tool', 'match': 'bash', 'command': 'ls *', 'action': 'allow'},"
		   "{'on': 'tool', 'match': 'bash', 'regex': '^wc', 'action': 'allow'}]}",
		   KIND_TOOL,
		   (struct example[]){ { "ls 'a b' | wc -l; ls", ACTION_ALLOW },
				       { "ls && touch x", ACTION_ASK },
				       { "wc; touch x", ACTION_ASK },
				       { "ls $(touch x)", ACTION_ASK },
				       { "ls > x", ACTION_ASK },
				       { "ls & ls", ACTION_ASK },
				       { "ls\ntouch x", ACTION_ASK },
				       { "PATH=. ls", ACTION_ASK },
				       { "./ls", ACTION_ASK },
				       { 0 } });
}

TEST(a_built_in_that_evaluates_its_words_is_not_plain)
{
	expect_all("{'defaults': {'tool': 'ask'}, 'rules': ["
		   "{'on': 'tool', 'match': 'bash', 'command': '*t* *', 'action': 'allow'}]}",
		   KIND_TOOL,
		   (struct example[]){ { "test -f x && printf %s n", ACTION_ALLOW },
				       { "test -v 'a[$(x)]'", ACTION_ASK },
				       { "printf -vPATH .", ACTION_ASK },
				       { "printf %1n PATH", ACTION_ASK },
				       { "export PATH=.", ACTION_ASK },
				       { 0 } });
}

TEST(a_slow_search_of_a_long_text_is_given_up)
{
	scoped_free char *command = xasprintf("x,%0100000d", 0);

	expect_all("{'rules': [{'on': 'exec', 'regex': '0+0+[a-c]', 'action': 'deny'}]}", KIND_EXEC,
		   (struct example[]){ { command, ACTION_DENY }, { "x,00", ACTION_ALLOW }, { 0 } });
	expect_all("{'rules': [{'on': 'exec', 'regex': '0 -rf', 'action': 'deny'}]}", KIND_EXEC,
		   (struct example[]){ { command, ACTION_ALLOW }, { 0 } });
}

TEST(a_place_matches_by_whole_labels_and_ports_and_no_wildcard_opens_a_special_address)
{
	expect_all(
		"{'net': {'allow': ['*.Example.org', 'db.test:5000-5001', '*:22', '10.1.0.0/16:*'"
		"], 'reach': [5432]}}",
		KIND_NET,
		(struct example[]){ { "a.b.example.org:443", ACTION_ALLOW },
				    { "a.example.org:8080", ACTION_ASK },
				    { "example.org:443", ACTION_ASK },
				    { "badexample.org:443", ACTION_ASK },
				    { "a.example.org.test:443", ACTION_ASK },
				    { "db.test:5001", ACTION_ALLOW },
				    { "db.test:5002", ACTION_ASK },
				    { "10.1.2.3:9", ACTION_ALLOW },
				    { "::ffff:10.1.2.3:9", ACTION_ALLOW },
				    { "10.2.0.1:22", ACTION_DENY },
				    { "169.254.169.254:22", ACTION_DENY },
				    { "localhost:22", ACTION_ASK },
				    { "::1:5432", ACTION_ALLOW },
				    { 0 } });
}

TEST(a_name_may_lead_to_a_special_address_only_if_a_rule_has_its_number)
{
	static const struct example examples[] = {
		{ "93.184.216.34", ACTION_ALLOW },   { "10.0.0.7", ACTION_ALLOW },
		{ "10.0.0.8", ACTION_DENY },	     { "127.0.0.1", ACTION_DENY },
		{ "::ffff:127.0.0.1", ACTION_DENY }, { "169.254.169.254", ACTION_DENY },
		{ "93.184.217.1", ACTION_DENY },     { "10.0.0.6", ACTION_DENY },
	};
	scoped_policy struct policy policy = { 0 };
	struct address address;

	policy_lay(&policy,
		   "{'net': {'allow': ['*:*', '0.0.0.0/0:*', '10.0.0.6/31']}, 'rules': ["
		   "{'on': 'net', 'match': '10.0.0.6', 'action': 'ask'},"
		   "{'on': 'net', 'match': '::/0', 'action': 'deny'},"
		   "{'on': 'net', 'match': '93.184.217.0/24', 'action': 'deny'}]}",
		   true);
	for (size_t i = 0; i < ARRAY_LEN(examples); i++) {
		assert_true(address_parse(examples[i].text, &address));
		assert_int_equal(judge_address(&policy.book, &address, 443).action,
				 examples[i].action);
	}
}

TEST(a_flagged_request_is_answered_by_no_rule_and_no_grant)
{
	scoped_policy struct policy policy = { 0 };
	scoped_subject struct subject subject = { 0 };

	policy_lay(&policy, "{'rules': [{'on': 'host', 'match': '*', 'action': 'allow'}]}", true);
	subject_of(&subject, KIND_HOST, "make");
	assert_non_null(judge_grants(&policy.book, &policy.book, &subject));
	subject.is_flagged = true;
	assert_int_equal(judge(&policy.book, &subject).action, ACTION_ASK);
	assert_null(judge_grants(&policy.book, &policy.book, &subject));
}

TEST(a_regex_that_runs_out_of_steps_denies_and_never_allows)
{
	static const char endless[] = "x,aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!";

	expect_all("{'rules': [{'on': 'host', 'regex': '(a+)+$', 'action': 'allow'}]}", KIND_HOST,
		   (struct example[]){ { endless, ACTION_ASK }, { "x,aa", ACTION_ALLOW }, { 0 } });
	expect_all("{'rules': [{'on': 'host', 'regex': '(a+)+$', 'action': 'deny'}]}", KIND_HOST,
		   (struct example[]){ { endless, ACTION_DENY }, { "x,b", ACTION_ASK }, { 0 } });
}

/* Three bytes of a secret may go out before the rest has come, so those at `starts` are not told.
 */
static void assert_masked(const char *secret, const char *text, const size_t starts[2],
			  const char *expected)
{
	struct redactor redactor = { 0 };
	size_t length = strlen(text);

	redactor_add(&redactor, secret);
	for (size_t piece = 1; piece <= length; piece++) {
		struct redaction stream = { 0 };
		struct buf out = { 0 };

		for (size_t at = 0; at < length; at += piece)
			redaction_feed(&stream, &redactor, text + at, MIN(piece, length - at),
				       &out);
		redaction_finish(&stream, &redactor, &out);
		assert_int_equal(out.length, length);
		memset(out.data + starts[0], '*', 3);
		memset(out.data + starts[1], '*', 3);
		assert_text(buf_take(&out), expected);
	}
	redactor_free(&redactor);
}

TEST(a_secret_is_masked_wherever_its_stream_is_cut)
{
	assert_masked("s3cr3t-s3cr3t!", "a s3cr3t-s3cr3t! b s3cr3t- c s3cr3t-s3cr3t!",
		      (size_t[]){ 2, 29 }, "a ************** b s3cr3t- c **************");
}

TEST(a_secret_is_masked_when_coloured_or_in_ascii_json)
{
	assert_masked("ghp_abcdé😀", "ghp_\033[m\033[Kabc\033[1mdé😀 ghp_abcd\\u00e9\\ud83d\\ude00",
		      (size_t[]){ 0, 25 },
		      "****\033[m\033[K***\033[1m******* **************************");
}
