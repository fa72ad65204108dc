/* A seeded log of a million blocked calls, beside lnav, ripgrep and jq; then one of ten million. */
#include "session.h"

#include "paddock/base/clock.h"

#include <stdio.h>
#include <unistd.h>

#define LINES 1000000
#define KEYS 21

/* One line in a hundred is WebFetch's, and one in 100,000 has the rare word; some spell it escaped.
 */
static bool write_log(const char *path, int lines)
{
	static const char *const tools[] = { "Bash", "Read", "Edit", "Write", "Grep" };
	static const char *const reasons[] = { "the path lies outside the workspace",
					       "this command is not on the allow list",
					       "network access is off for this session",
					       "nobody answered the request in time" };
	FILE *log = fopen(path, "we");
	char time[TIME_TEXT_SIZE];

	for (int i = 0; log && i < lines; i++) {
		size_t call = bench_random(1U << 31), module = bench_random(900),
		       file = bench_random(9000);
		const char *tool = bench_random(100) ? tools[bench_random(ARRAY_LEN(tools))] :
						       "WebFetch";

		fprintf(log,
			"{\"ts\":\"%s\",\"toolName\":\"%s\",\"toolCallId\":\"call_%08zx\","
			"\"reason\":\"%s\",\"input\":"
			"{\"command\":\"grep -n %s "
			"/home/dev/shop/src/module%zu/file%zu.c\",\"timeout\":120000}}\n",
			time_format(1798200000000 + (int64_t)i * 40, time), tool, call,
			reasons[bench_random(ARRAY_LEN(reasons))],
			i % 100000 != 99999 ? "handler" :
			i % 300000 == 99999 ? "zepp\\u0065lin" :
					      "zeppelin",
			module, file);
	}
	return log && fflush(log) == 0 && fdatasync(fileno(log)) == 0 && fclose(log) == 0;
}

static double summarise_or_start(const char *contender)
{
	if (!strstr(contender, "\tbrowse\t"))
		return time_command(contender);

	scoped_session struct session session;
	double start = now_ms();

	return session_start(&session, contender) &&
			       session_await(&session, "reading", true) >= 0 &&
			       session_await(&session, "reading", false) >= 0 ?
		       now_ms() - start :
		       -1;
}

static bool race_peers(const struct bench *bench)
{
	scoped_free char *browse = xasprintf("Bash\t%s\tbrowse\t../1.jsonl", bench->paddock);
	scoped_free char *word = xasprintf("%s\taudit\t--json\t--filter\tzeppelin\t../1.jsonl",
					   bench->paddock);
	scoped_free char *field =
		xasprintf("%s\taudit\t--json\t--filter\ttool:WebFetch\t../1.jsonl", bench->paddock);
	scoped_free char *same = xasprintf(
		"sh\t-c\tjq -c 'select(.toolName == \"WebFetch\" or (.input.command | "
		"contains(\"zeppelin\")))' ../1.jsonl "
		"| sort > ../parsed && for query in zeppelin 'tool:WebFetch !zeppelin'; do "
		"\"$0\" audit --json --filter \"$query\" ../1.jsonl; done | sort | cmp - "
		"../parsed\t%s",
		bench->paddock);

	race_heading("a log of 1,000,000 lines", "peer");
	return race((struct race){ "first screen; lnav", 5, .ours = browse,
				   .theirs = "Bash\tlnav\t../1.jsonl", .turn = time_to_screen }) &&
	       race((struct race){
		       "the whole summary; jq empty", 3, .ours = browse + strlen("Bash\t"),
		       .theirs = "jq\tempty\t../1.jsonl", .turn = summarise_or_start }) &&
	       race((struct race){ "a rare word; rg -F", 21, .ours = word,
				   .theirs = "rg\t-F\tzeppelin\t../1.jsonl" }) &&
	       race((struct race){
		       "a field, in 1% of lines; jq", 3, .ours = field,
		       .theirs = "jq\t-c\tselect(.toolName == \"WebFetch\")\t../1.jsonl" }) &&
	       time_command(same) >= 0 &&
	       puts("  both filters give what jq's full parse gives") >= 0;
}

static bool race_sizes(const struct bench *bench, const char *title, const char *start,
		       turn_fn *turn)
{
	char *commands[2];

	for (int i = 0; i < 2; i++)
		commands[i] = xasprintf("%s%s\t%s\t../%d.jsonl", turn ? "Bash\t" : "",
					bench->paddock, start, i ? 1 : 10);

	bool done = race((struct race){ title, 9, .ours = commands[0], .theirs = commands[1],
					.turn = turn });
	free(commands[0]);
	free(commands[1]);
	return done;
}

/* Keys are pressed while the summary is still being worked out, which takes the longest. */
static bool measure_browsing(const struct bench *bench, int millions)
{
	scoped_free char *command = xasprintf("%s\tbrowse\t../%d.jsonl", bench->paddock, millions);
	scoped_session struct session session;
	double keys[KEYS];
	bool done = session_start(&session, command) &&
		    session_await(&session, "Summary, reading", true) >= 0;
	double start = session.mark_ms;

	for (int i = 0; done && i < KEYS; i++) {
		session_type(&session, i % 2 ? "1" : "3");
		keys[i] = session_await(&session,
					i % 2 ? "[1 Summary]  2 Timeline   3" :
						" 1 Summary   2 Timeline  [3",
					true);
		done = keys[i] >= 0;
	}
	if (!done || session_await(&session, "reading", true) < 0 ||
	    session_await(&session, "reading", false) < 0)
		return false;
	printf("  browsing %2d million: keys take %.1f ms (at most %.1f) while it reads; all "
	       "summed up in %.1f s, in %.1f MiB\n",
	       millions, percentile(keys, KEYS, 50), percentile(keys, KEYS, 99),
	       (now_ms() - start) / 1000, session_peak_mib(&session));
	return true;
}

bool bench_logs(const struct bench *bench)
{
	if (!write_log("../1.jsonl", LINES) || !race_peers(bench) ||
	    !write_log("../10.jsonl", 10 * LINES))
		return false;
	race_heading("ten times as long", "once");
	return race_sizes(bench, "first screen", "browse", time_to_screen) &&
	       race_sizes(bench, "a rare word", "audit\t--filter\tzeppelin", NULL) &&
	       race_sizes(bench, "a field", "audit\t--filter\ttool:WebFetch", NULL) &&
	       measure_browsing(bench, 1) && measure_browsing(bench, 10) &&
	       (unlink("../1.jsonl") | unlink("../10.jsonl")) == 0;
}
