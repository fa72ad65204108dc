/* What must hold of every policy and every shell text, tried on seeded random ones. */
#include "policy.h"

#include "paddock/base/units.h"
#include "paddock/kinds/shell.h"

#include <stdio.h>

#define ROUNDS 400
#define PICK(choices) (choices)[unit_random(ARRAY_LEN(choices))]

static const char *const places[] = { "a.test:443",  "b.a.test:443",	   "a.test:22",
				      "10.0.0.1:80", "169.254.169.254:80", "localhost:5432" };
static const char *const commands[] = { "git,push",   "git,-C,x,push,-f", "git,log",
					"rm,-r,x",    "env,rm,x",	  "sh,-c,git log && rm x",
					"sh,-c,rm $x" };
static const char *const texts[] = { "git log", "git log | rm x", "rm $x", "sudo git push", "ls" };

static char *random_rule(void)
{
	static const char *const for_commands[] = { "*",    "git *",   "git push *", "git log",
						    "rm *", "rm -r *", "sh *",	     "g?t * -f" };
	static const char *const for_places[] = { "*",		 "*:*",
						  "a.test",	 "*.a.test",
						  "a.test:22",	 "10.0.0.0/8",
						  "localhost:*", "169.254.169.254" };
	static const char *const methods[] = { "*", "GET", "GET|PUT" }, *const paths[] = { "/*",
											   "/a",
											   "/b/*" };
	static const char *const regexes[] = { "push", "^rm", "x$", "test" };
	enum request_kind kind = (enum request_kind)unit_random(RULED_KINDS);
	bool has_regex = unit_random(5) == 0;

	if (kind == KIND_HTTP) {
		const char *action = PICK(action_names), *method = PICK(methods),
			   *place = PICK(for_places);

		return xasprintf("{'on': 'http', 'action': '%s', 'match': '%s %s%s'%s}", action,
				 method, strchr(place, '/') ? "10.0.0.1" : place, PICK(paths),
				 !str_eq(action, "allow") && has_regex ? ", 'fallback': true" : "");
	}

	return xasprintf("{'on': '%s', 'action': '%s', '%s': '%s'}", request_kind_names[kind],
			 PICK(action_names),
			 has_regex	   ? "regex" :
			 kind == KIND_TOOL ? "match': 'bash', 'command" :
					     "match",
			 has_regex	  ? PICK(regexes) :
			 kind == KIND_NET ? PICK(for_places) :
					    PICK(for_commands));
}

static void random_rules(struct strv *rules)
{
	for (size_t count = unit_random(12); count > 0; count--)
		strv_adopt(rules, random_rule());
}

static void lay_rules(struct policy *policy, const struct strv *rules, bool is_trusted)
{
	scoped_free char *list = strv_join(rules, ",");
	scoped_free char *text = xasprintf("{'rules': [%s]}", list);

	policy_lay(policy, text, is_trusted);
}

static char *random_settings(void)
{
	static const char *const modes[] = { "none", "policy", "host" };
	const char *exec = PICK(action_names), *net = PICK(action_names);
	const char *tool = PICK(action_names), *host = PICK(action_names);
	size_t pids = 1 + unit_random(9000);

	return xasprintf("{'defaults': {'exec': '%s', 'net': '%s', 'tool': '%s', 'host': '%s'},"
			 "'limits': {'pids': %zu}, 'net': {'mode': '%s'}}",
			 exec, net, tool, host, pids, PICK(modes));
}

/* Counts the decisions in which the second policy is looser, the same, and stricter. */
static void compare(const struct policy *one, const struct policy *other, int counts[3])
{
	for (enum request_kind kind = 0; kind < RULED_KINDS; kind++) {
		const char *const *all = kind_uses_network(kind) ? places :
					 kind == KIND_TOOL	 ? texts :
								   commands;
		size_t count = kind_uses_network(kind) ? ARRAY_LEN(places) :
			       kind == KIND_TOOL       ? ARRAY_LEN(texts) :
							 ARRAY_LEN(commands);

		for (size_t i = 0; i < count; i++) {
			enum action first = decide(one, kind, all[i]);
			enum action second = decide(other, kind, all[i]);

			counts[1 + (second > first) - (second < first)]++;
		}
	}
}

TEST(the_order_of_rules_never_changes_a_decision)
{
	int counts[3] = { 0 }, beside_none[3] = { 0 };

	for (int round = 0; round < ROUNDS; round++) {
		scoped_policy struct policy one = { 0 };
		scoped_policy struct policy other = { 0 };
		scoped_free char *settings = random_settings();
		scoped_strv struct strv rules = { 0 };

		random_rules(&rules);
		policy_lay(&one, settings, true);
		policy_lay(&other, settings, true);
		lay_rules(&one, &rules, true);
		compare(&other, &one, beside_none);
		for (size_t i = rules.count; i > 1; i--) {
			char **swapped = &rules.items[unit_random(i)], *last = rules.items[i - 1];

			rules.items[i - 1] = *swapped;
			*swapped = last;
		}
		lay_rules(&other, &rules, true);
		compare(&one, &other, counts);
	}
	assert_int_equal(counts[0] + counts[2], 0);
	assert_true(beside_none[0] > ROUNDS / 2 && beside_none[2] > ROUNDS / 2);
}

static long pids_of(const struct policy *policy)
{
	return strtol(policy_get(policy, "limits.pids")->value, NULL, 10);
}

static const char *openness_of(const struct policy *policy)
{
	static const char modes[] = "none policy host";

	return strstr(modes, policy_get(policy, "net.mode")->value);
}

TEST(an_untrusted_file_never_loosens_anything)
{
	static const char loosening[] = "{'isolation': 'none', 'files': {'write': ['/']}, "
					"'env': {'pass': ['KEY']}, 'net': {'allow': ['*:*'], "
					"'reach': [5432], 'hosts': {'a.test': '10.0.0.1'}}}";
	int untrusted[3] = { 0 }, trusted[3] = { 0 };

	for (int round = 0; round < ROUNDS; round++) {
		scoped_free char *users = random_settings();
		scoped_free char *workspaces = random_settings();
		struct strv rules[3] = { 0 };
		struct policy policies[3] = { 0 }; /* without the file, with it, and trusting it */

		for (size_t i = 0; i < 3; i++)
			random_rules(&rules[i]);
		for (size_t i = 0; i < 3; i++) {
			policy_lay(&policies[i], users, true);
			lay_rules(&policies[i], &rules[0], true);
			if (i > 0) {
				policy_lay(&policies[i], workspaces, i == 2);
				policy_lay(&policies[i], loosening, i == 2);
				lay_rules(&policies[i], &rules[1], i == 2);
			}
			lay_rules(&policies[i], &rules[2], true);
		}
		compare(&policies[0], &policies[1], untrusted);
		compare(&policies[0], &policies[2], trusted);
		assert_true(pids_of(&policies[1]) <= pids_of(&policies[0]));
		assert_true(openness_of(&policies[1]) <= openness_of(&policies[0]));
		assert_string_equal(policy_get(&policies[1], "isolation")->value, "full");
		assert_int_equal(policies[1].count, policies[0].count);
		for (size_t i = 0; i < 3; i++) {
			policy_free(&policies[i]);
			strv_free(&rules[i]);
		}
	}
	assert_int_equal(untrusted[0], 0);
	assert_true(untrusted[2] > ROUNDS && trusted[0] > ROUNDS);
}

/* Every command is the function p, and whatever the shell makes of the rest is harmless. */
static void random_text(struct buf *text, const char *joint)
{
	static const char *const plain[] = { " ",     " ",	"\t",	    "a",    "b=c",
					     "-x",    "é",	"%",	    ",",    "''",
					     "'a b'", "'$x;*'", "\"a 'b\"", "'\\'", "@",
					     ":",     "if",	"\"#&|\"",  "'\n'" };
	static const char *const odd[] = { "$x",   "*",	       "?",  "~",  "#",	     "{a,b}",
					   "\\ ",  "\\",       "'",  "\"", "\"$x\"", "[a]",
					   "$'a'", "!",	       "(",  "\n", "&",	     "=",
					   "`:`",  "\"\\\"\"", "\r", "\1" };

	buf_puts(text, "p ");
	for (size_t count = unit_random(10); count > 0; count--)
		buf_puts(text, unit_random(8) == 0 ? PICK(odd) :
			       unit_random(6) == 0 ? joint :
						     PICK(plain));
}

/* A stage of a pipeline waits for the one before, so that their words come in order. */
static void assert_shell_agrees(const char *shell, const struct buf *script, const char *expected)
{
	scoped_free char *command = xasprintf("%s script 3>words </dev/null", shell);

	unit_write("script", buf_text(script));
	// NOLINTNEXTLINE(cert-env33-c): a real shell is the point
	assert_int_equal(system(command), 0);
	assert_text(fs_read(AT_FDCWD, "words", 16 * MIB), expected);
}

TEST(plain_text_splits_as_real_shells_split_it)
{
	static const char *const joints[] = { ";p ", " && p ", "||p ", " | p " };
	scoped_buf struct buf script = { 0 };
	scoped_buf struct buf expected = { 0 };
	int plain = 0, refused = 0;

	buf_puts(&script, "p() { read -r _; printf '[%s]' p \"$@\" >&3; echo >&3; return $r; }\n");
	for (int round = 0; round < 5 * ROUNDS; round++) {
		scoped_shell_parts struct shell_parts parts = { 0 };
		scoped_buf struct buf text = { 0 };
		const char *joint = PICK(joints);

		random_text(&text, joint);
		if (!shell_split(text.data, &parts)) {
			refused++;
			continue;
		}
		plain++;
		buf_printf(&script, "r=%d\n%s\n", joint[0] == '|', text.data);
		for (size_t i = 0; i < parts.count; i++) {
			scoped_free char *words = strv_join(&parts.items[i], "][");

			buf_printf(&expected, "[%s]\n", words);
		}
	}
	buf_puts(&script, "exit 0\n");
	assert_true(plain > ROUNDS && refused > ROUNDS);
	assert_shell_agrees("sh", &script, expected.data);
	assert_shell_agrees("bash", &script, expected.data);
}
