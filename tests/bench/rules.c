/* One decision among 1,000 rules of its kind, beside trying each pattern with fnmatch(). */
#include "bench.h"

#include "paddock/policy/judge.h"

#include <fnmatch.h>

#define RULES 1000
#define DECISIONS 1000 /* so that a turn's ms are a decision's µs */

static struct rulebook book;
static struct subject subject;

static double take_turn(const char *line)
{
	double start = now_ms();
	int found = 0;

	for (int i = 0; i < DECISIONS; i++) {
		found += !line && judge(&book, &subject).by == BY_RULE;
		for (size_t rule = 0; line && rule < book.count; rule++)
			found += fnmatch(book.rules[rule].match, line, 0) == 0;
	}
	return found >= DECISIONS ? now_ms() - start : -1;
}

/* `last` is the only one that matches. */
static bool race_rules(const char *title, const char *const forms[4][2], const char *last,
		       const char *line)
{
	bool done = true;
	const char *field;
	struct error err;

	for (int i = 1; done && i <= RULES; i++) {
		scoped_json json_object *rule = json_object_new_object();
		scoped_free char *match = xasprintf("%s%d%s", forms[i % 4][0], i, forms[i % 4][1]);

		json_set_string(rule, "on", request_kind_names[subject.kind]);
		json_set_string(rule, "match", i == RULES ? last : match);
		json_set_string(rule, "action", action_names[bench_random(ACTION_COUNT)]);
		done = rulebook_add(&book, rule, &field, &err) == 0;
	}
	done = done && race((struct race){ title, 21, .theirs = line, .turn = take_turn });
	rulebook_free(&book);
	subject_free(&subject);
	return done;
}

bool bench_rules(const struct bench *bench)
{
	static const char *const commands[4][2] = { { "git verb", " *" },
						    { "tool", " *" },
						    { "git push remote", " *" },
						    { "rm -r ", "/*" } };
	static const char *const places[4][2] = { { "host", ".example.org:443" },
						  { "*.zone", ".test:*" },
						  { "a", ".test" },
						  { "*.b", ".org" } };
	static const char command[] = "git push origin main --tags";

	(void)bench;
	race_heading("rules, in us", "fnmatch");
	subject = (struct subject){ .kind = KIND_EXEC };
	strv_split(&subject.argv, command, " ");
	if (!race_rules("a command among 1,000", commands, "git push origin *", command))
		return false;
	subject = (struct subject){ KIND_NET, .name = xstrdup("api.example.org"), .port = 443 };
	return race_rules("a host among 1,000", places, "*.example.org:443", "api.example.org:443");
}
