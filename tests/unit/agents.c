#include "unit.h"

#include "../../src/gateway/vetting.h"
#include "paddock/agents/payload.h"
#include "paddock/agents/profile.h"
#include "paddock/agents/shellcall.h"
#include "paddock/files/risk.h"
#include "paddock/logview/translator.h"
#include "paddock/model/credential.h"
#include "paddock/policy/effects.h"
#include "paddock/profiles/builtin.h"

static bool covers(const char *text, const char *words)
{
	scoped_strv struct strv argv = { 0 };

	strv_split(&argv, words, "|");
	return shell_call_covers(text, &argv);
}

TEST(an_approved_text_covers_what_it_spells_out_and_no_more)
{
	assert_true(covers("cd a && rm -r 'b c'", "/usr/bin/rm|-r|b c"));
	assert_true(covers("rm -r build-*", "rm|-r|build-1|build-2"));
	assert_true(covers("timeout 5 rm -r \"$PWD/old\" 2>log", "rm|-r|/a/old"));
	assert_true(covers("for f in 1; do rm -r 'a*' *.o b; done", "rm|-r|a*|1.o|2.o|b"));
	assert_false(covers("rm -r ~/.cache/x", "rm|-r|src"));
	assert_false(covers("rm -r \"$OLD\"", "rm|-r|src"));
	assert_false(covers("echo \"a; rm -r src\" >notes", "rm|-r|src"));
	assert_false(covers("cat <<E\nrm -r src\nE", "rm|-r|src"));
	assert_true(covers("rm -f a \\\n  b", "rm|-f|a|b"));
	assert_true(covers("cat >z <<'E'\nit's\nE\nrm -f z", "rm|-f|z"));
	assert_true(covers("tee z <<-E && rm y\n\tx\n\tE", "tee|z"));
	assert_false(covers("cat <<E\n E\nEE\nrm -r src\nE\nls", "rm|-r|src"));
	assert_false(covers("cat <<A <<B\nA\nrm -r src\nB", "rm|-r|src"));
	assert_false(covers("cat <<E\na\\\nE\nrm -r src\nE", "rm|-r|src"));
	assert_false(covers("cat << -E\nE\nrm -r src\n-E", "rm|-r|src"));
	assert_false(covers("((x<<E ))\necho '\nE\nrm -r src\n'", "rm|-r|src"));
	assert_false(covers("ls", "sh|-c|false"));
	assert_true(covers("rm 'a'", "bash|-c|source s && eval 'rm '\"'\"'a'\"'\"' </dev/null"));
	assert_false(covers("rm -r a", "rm|-r|a|b"));
	assert_false(covers("rm -r build-*", "rm|-r|src"));
	assert_false(covers("git push $REMOTE", "git|push|--force"));
	assert_false(covers("make clean", "rm|-r|clean"));
	assert_true(covers("rm -r a/{b,c} d{1..2}", "rm|-r|a/b|a/c|d1|d2"));
	assert_false(covers("rm -r '{a,b}'", "rm|-r|a|b"));
	assert_true(covers("{ rm -r a; }", "rm|-r|a"));
	assert_true(covers("sh -c 'cd b && bash -c \"rm -r a\"'", "rm|-r|a"));
	assert_false(covers("sh -c \"$X; rm -r a\"", "rm|-r|a"));
	assert_false(covers("echo sh -c 'rm -r a'", "rm|-r|a"));
}

TEST(a_url_gives_one_upstream_or_none)
{
	static const char *const wrong[] = { "api.test",
					     "ftp://a.test",
					     "https://",
					     "https://a.test:0",
					     "https://a@b.test",
					     "https://a.test?x",
					     "https://a.test/v1#x",
					     "https://a.test/a b",
					     "http://a.test",
					     "http://10.0.0.1" };
	struct upstream upstream;
	struct error err;

	assert_int_equal(upstream_parse("HTTPS://Api.Test/v1//", &upstream, &err), 0);
	assert_string_equal(upstream.host, "api.test");
	assert_string_equal(upstream.path, "/v1");
	assert_int_equal(upstream.port, 443);
	assert_int_equal(upstream_parse("http://[::1]:8080", &upstream, &err), 0);
	assert_int_equal(upstream.port, 8080);
	for (size_t i = 0; i < ARRAY_LEN(wrong); i++)
		assert_int_equal(upstream_parse(wrong[i], &upstream, &err), -1);
}

TEST(a_stand_in_is_exchanged_only_in_a_header_for_keys)
{
	scoped_json json_object *orders =
		unit_json("{'keys': [{'standIn': 'fake', 'key': 'real'}]}");
	json_object *keys = json_get(orders, "keys", json_type_array);

	assert_text(vet_header("X-API-Key", "fake", keys), "X-API-Key: real");
	assert_text(vet_header("User-Agent", "fake", keys), "User-Agent: fake");
	assert_null(vet_header("Host", "other.test", keys));
	assert_null(vet_header("Authorization", "fake\r\nHost: other.test", keys));
}

TEST(a_transcript_keeps_its_line_numbers_and_its_unanswered_calls)
{
	static const char text[] = "{\"type\":\"session\",\"version\":3,\"cwd\":\"/\"}\n"
				   "{\"type\":\"message\",\"message\":{\"content\":[{\"type\":"
				   "\"toolCall\",\"id\":\"1\",\"name\":\"ls\"}]}}\n"
				   "{torn\n";
	SCOPED(translator_free) struct translator translator = { 0 };
	scoped_buf struct buf out = { 0 };

	for (size_t i = 0; i < sizeof(text) - 1; i++)
		translate(&translator, text + i, 1, i == sizeof(text) - 2, &out);
	assert_non_null(str_after(out.data, "\n\n{torn\n{\"event\":\"call\""));
	assert_holds(out.data, "it has no result");
}

TEST(every_built_in_agent_has_a_sound_profile_and_adapter)
{
	static const char *const families[] = { "bash", "read", "search", "write", "edit" };

	for (const struct builtin_agent *agent = builtin_agents; agent->name; agent++) {
		const struct agent_adapter *adapter = agent->adapter;
		scoped_policy struct policy policy = { 0 };
		scoped_strv struct strv layers = { 0 };
		struct error err;
		scoped_json json_object *profile = profile_load(agent->name, &policy, &layers,
								&err);

		if (!profile)
			fail_msg("%s", err.text);
		assert_true(!adapter->project_settings ||
			    risk_is_unasked(adapter->project_settings));
		/* Rules know a tool by its name alone, so agents must agree on what a name means.
		 */
		for (const struct agent_tool *tool = adapter->tools; tool && tool->name; tool++) {
			assert_true(STR_INDEX(families, tool->family) >= 0);
			assert_string_equal(tool_family(tool->name), tool->family);
		}
		for (const char *const *tool = adapter->harmless_tools; tool && *tool; tool++)
			assert_false(tool_may_write(*tool));
	}
	assert_true(tool_may_write("unheard_of"));
}

TEST(a_hook_says_nothing_where_a_yes_would_loosen_the_agent)
{
	scoped_json json_object *planning = unit_json("{'permission_mode':'plan'}");
	struct error err;
	const struct hook_format *format = hook_format_find("claude", &err);
	scoped_buf struct buf out = { 0 };

	hook_write_answer(format, planning, NULL, &out);
	assert_int_equal(out.length, 0);
	hook_write_answer(format, planning, "a \"no\"", &out);
	assert_holds(out.data, "\"deny\",\"permissionDecisionReason\":\"a \\\"no\\\"\"");
	assert_null(hook_format_find("nobody", &err));
	assert_holds(err.text, "choose claude, codex");
}
