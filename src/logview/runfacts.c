#include "paddock/logview/runfacts.h"

#include "paddock/base/clock.h"
#include "paddock/base/text.h"
#include "paddock/base/units.h"
#include "paddock/logview/changefacts.h"
#include "paddock/model/credential.h"
#include "paddock/model/mount.h"
#include "paddock/policy/judge.h"

#include <inttypes.h>

#define TEXT_PART_BYTES ((size_t)200)

struct listing {
	fact_fn *take;
	void *context;
};

PRINTF_LIKE(4, 5)
static void add(struct listing to, const char *label, enum fact_weight weight, const char *format,
		...)
{
	va_list args;

	va_start(args, format);
	scoped_free char *text = xvasprintf(format, args);
	va_end(args);
	to.take(to.context, label, weight, text);
}

static void list_stand_ins(const struct run *run, fact_fn *take, void *context)
{
	scoped_strv struct strv paths = { 0 };
	enum mount_reason reason;

	strv_each(note, &run->mounts) {
		const char *path = mount_note_parse(note, &reason);

		if (reason == REASON_STAND_IN)
			strv_push(&paths, plan_short_path(&run->plan, path));
	}
	facts_list("stand-ins", FACT_PLAIN, &paths, take, context);
}

/* Of a long one, the start and the end. */
static void list_text(struct listing to, const char *label, enum fact_weight weight,
		      const char *text)
{
	scoped_free char *line = text ? text_flatten(text) : NULL;
	size_t length = line ? strlen(line) : 0;

	if (length > 3 * TEXT_PART_BYTES)
		add(to, label, weight, "%.*s ... %s", (int)utf8_whole_length(line, TEXT_PART_BYTES),
		    line, line + utf8_whole_length(line, length - TEXT_PART_BYTES));
	else if (line)
		to.take(to.context, label, weight, line);
}

static void list_spending(struct listing to, const struct run *run)
{
	const struct agent_status *agent = &run->status.agent;
	char cost[UNIT_TEXT_SIZE], in[UNIT_TEXT_SIZE], out[UNIT_TEXT_SIZE], cached[UNIT_TEXT_SIZE];
	scoped_free char *context = xasprintf("; %.0f%% of its context",
					      MAX(agent->context_percent, 1));
	struct budget budget;

	if (!spending_is_empty(&agent->spent))
		add(to, "cost", FACT_PLAIN, "%s: %s tokens in, %s out, %s cached%s",
		    cost_format(&agent->spent, cost), tokens_format(agent->spent.tokens_in, in),
		    tokens_format(agent->spent.tokens_out, out),
		    tokens_format(agent->spent.tokens_cached, cached),
		    agent->context_percent > 0 ? context : "");
	if (!spending_is_empty(&agent->spent_earlier))
		add(to, "cost before", FACT_PLAIN, "%s, in the runs that it continues",
		    cost_format(&agent->spent_earlier, cost));
	if (run->plan.budget && agent->budget_left &&
	    budget_parse(run->plan.budget, &budget, IGNORED) == 0)
		add(to, "budget", FACT_PLAIN, "%s, with %s left", budget_format(budget, in),
		    agent->budget_left > 1 ?
			    budget_format((struct budget){ agent->budget_left, budget.is_money },
					  out) :
			    "nothing");
}

static void list_conversation(struct listing to, const struct run *run)
{
	const struct agent_status *agent = &run->status.agent;
	char time[TIME_TEXT_SIZE];

	list_text(to, agent->attention == ATTENTION_QUESTION ? "asks" : "last message",
		  agent->attention == ATTENTION_ERROR ? FACT_WARNING : FACT_PLAIN,
		  run->speech.last_message);
	for (size_t i = 0; i < run->speech.choices.count; i++)
		add(to, i ? "" : "choices", FACT_PLAIN, "%zu. %s", i + 1,
		    run->speech.choices.items[i]);
	if (agent->lifts_ms)
		to.take(to.context, "limit lifts", FACT_PLAIN,
			time_format_local(agent->lifts_ms, "%F %T %Z", time));
	if (agent->unsent)
		add(to, "unsent", FACT_PLAIN, "%" PRId64 " of your prompts", agent->unsent);
	list_text(to, "changed", FACT_PLAIN, run->changed_files);
	list_spending(to, run);
	if (run->status.is_cut_off)
		add(to, "cut off", FACT_WARNING, "\"paddock continue %s\" takes it up again",
		    run_short_id(run->id));
}

static void list_state(struct listing to, const struct run *run, int64_t wall_ms)
{
	static const char *const causes[END_REASON_COUNT] = {
		[END_TIMEOUT] = "; its time ran out",
		[END_OOM] = "; it ran out of memory",
		[END_DISK] = "; it wrote more than its limit",
		[END_IDLE] = "; it had nothing to do for too long",
		[END_SETUP] = "; task.setup has failed, as its output says",
		[END_LOST] = "; its keeper went without a word, so the journal is unsealed",
	};
	const char *cause = causes[run->status.end_reason];
	char age[UNIT_TEXT_SIZE];

	duration_format(run_age_ms(run, wall_ms), age);
	if (run->status.state == RUN_RUNNING && run->status.agent.attention)
		duration_format((wall_ms - run->status.agent.since_ms) / SECOND_MS * SECOND_MS,
				age);
	if (run->status.state == RUN_QUEUED && run->plan.after)
		add(to, "state", FACT_PLAIN, "queued after %s, for %s",
		    run_short_id(run->plan.after), age);
	else if (run_has_not_started(run) && !run_is_live(run))
		add(to, "state", FACT_WARNING, "%s, and never started", run_state_word(run));
	else if (run_is_live(run))
		add(to, "state", FACT_PLAIN, "%s, for %s", run_state_word(run), age);
	else if (run->is_cut_short)
		add(to, "state", FACT_PLAIN, "copied while it ran, after %s", age);
	else
		add(to, "state",
		    run->status.exit_code || run->status.agent.attention == ATTENTION_ERROR ?
			    FACT_WARNING :
			    FACT_PLAIN,
		    "%s: exit %d after %s%s", run_state_word(run), run->status.exit_code, age,
		    cause ? cause : "");
}

static void list_standing(struct listing to, const struct run *run)
{
	const struct standing *standing = &run->status.standing;
	scoped_free char *merge = standing_merge(standing);

	if (run->plan.fork.run)
		add(to, "fork of", FACT_PLAIN, "%s, at checkpoint %" PRId64, run->plan.fork.run,
		    run->plan.fork.checkpoint);
	if (run->plan.tasking.check)
		add(to, "check", standing->check == CHECK_FAILED ? FACT_WARNING : FACT_PLAIN,
		    "%s: %s", standing->check ? standing_check(standing) : "not run",
		    run->plan.tasking.check);
	if (*merge)
		to.take(to.context, "merge",
			standing->merges == MERGES_WITH_CONFLICTS ||
					standing->merges == MERGES_UNRESOLVED ?
				FACT_WARNING :
				FACT_PLAIN,
			merge);
}

void run_list_outcome(const struct run *run, int64_t wall_ms, fact_fn *take, void *context)
{
	const struct listing to = { take, context };
	scoped_free char *command = text_command(&run->plan.command);
	const char *activity = run_is_busy(run) ? run->status.activity : "";
	char time[TIME_TEXT_SIZE];

	if (run->speech.task)
		list_text(to, "task", FACT_CENTRAL, run->speech.task);
	else
		take(context, "command", FACT_CENTRAL, command);
	list_state(to, run, wall_ms);
	list_conversation(to, run);
	list_standing(to, run);
	if (run->speech.task && !run->plan.task)
		take(context, "command", FACT_PLAIN, command);
	take(context, "started", FACT_PLAIN, time_format_local(run->started_ms, "%F %T %Z", time));
	if (!plan_is_sandboxed(&run->plan))
		take(context, "isolation", FACT_WARNING,
		     "none: UNSANDBOXED, it can do all that you can");
	if (!run->plan.agent && run->status.hook == HOOK_SILENT)
		take(context, "agent", FACT_WARNING, NO_PROFILE_TEXT);
	else if (run->status.hook == HOOK_SILENT)
		add(to, "agent", FACT_WARNING, "%s: %s", run->plan.agent, HOOK_SILENT_TEXT);
	else if (run->plan.agent)
		add(to, "agent", FACT_PLAIN, "%s%s%s", run->plan.agent, *activity ? ": " : "",
		    activity);
	if (run->plan.origin)
		take(context, run->plan.is_continued ? "continues" : "rerun of", FACT_PLAIN,
		     run->plan.origin);
	outbox_list_facts(run->outbox, take, context);
	facts_list("risky changes", FACT_WARNING, &run->risky_changes, take, context);
	facts_list("destroyed", FACT_WARNING, &run->destroyed, take, context);
	facts_list("disarmed", FACT_WARNING, &run->disarmed, take, context);
	list_stand_ins(run, take, context);
	if (run->status.checkpoints > 0)
		add(to, "checkpoints", run->destroyed.count ? FACT_WARNING : FACT_PLAIN,
		    "%lld; \"paddock rewind %s\" takes back what it did",
		    (long long)run->status.checkpoints, run_short_id(run->id));

	scoped_free char *folded = folded_describe(run->status.folded);
	if (folded)
		add(to, "folded", FACT_PLAIN,
		    "%s: past its cap, the journal has only counted these", folded);
	strv_each(unknown_outcome, &run->unknown_outcomes)
		add(to, "host command", FACT_WARNING, "%s: outcome unknown", unknown_outcome);
}

void run_list_usage(const struct run *run, fact_fn *take, void *context)
{
	const struct listing to = { take, context };
	const struct usage *usage = &run->status.usage;
	char used[UNIT_TEXT_SIZE], peak[UNIT_TEXT_SIZE], limit[UNIT_TEXT_SIZE];

	duration_format(usage->cpu_us / 1000, used);
	size_format(usage->memory_peak, peak);
	size_format(run->limits.memory, limit);
	if (run_is_live(run)) {
		add(to, "cpu", FACT_PLAIN, "%.0f%% now, %s in all", usage->cpu_percent, used);
		add(to, "memory", FACT_PLAIN, "%s now, peak %s, limit %s",
		    size_format(usage->memory, used), peak, limit);
		add(to, "pids", FACT_PLAIN, "%" PRId64 ", limit %" PRId64, usage->pids,
		    run->limits.pids);
	} else {
		add(to, "cpu", FACT_PLAIN, "%s in all", used);
		add(to, "memory", FACT_PLAIN, "peak %s, limit %s", peak, limit);
	}
	if (run->limits.cpu_milli)
		add(to, "cpu limit", FACT_PLAIN, "%g core%s; %s%s",
		    (double)run->limits.cpu_milli / 1000, run->limits.cpu_milli == 1000 ? "" : "s",
		    usage->throttled_ms ? "throttled for " : "never throttled",
		    usage->throttled_ms ? duration_format(usage->throttled_ms, used) : "");
	if (run->limits.disk)
		take(context, "disk limit", FACT_PLAIN, size_format(run->limits.disk, limit));
	if (run->limits.timeout_ms)
		take(context, "timeout", FACT_PLAIN,
		     duration_format(run->limits.timeout_ms, limit));
}

void run_list_walls(const struct run *run, fact_fn *take, void *context)
{
	static const char *const networks[NET_MODE_COUNT] = { "none",
							      "what the policy or a person allows",
							      "the host's, with no wall" };
	const struct listing to = { take, context };
	scoped_free char *workspace = run_workspace(run);
	json_object *written;

	add(to, "workspace", FACT_PLAIN, "%s (%s)",
	    run->plan.mode == MODE_VIRTUAL ? "in memory" : workspace,
	    run_mode_names[run->plan.mode]);
	if (run->plan.rootfs)
		take(context, "image", FACT_PLAIN,
		     run->plan.image ? run->plan.image : run->plan.rootfs);
	facts_list("packages", FACT_PLAIN, &run->plan.packages, take, context);
	if (run->plan.browser)
		take(context, "browser", FACT_PLAIN,
		     "a headless Chromium, started when first used");
	facts_list("devices", FACT_PLAIN, &run->plan.devices, take, context);
	facts_list("reads", FACT_PLAIN, &run->plan.read, take, context);
	facts_list("writes", FACT_PLAIN, &run->plan.write, take, context);
	strv_each(note, &run->mounts) {
		enum mount_reason reason;
		const char *path = mount_note_parse(note, &reason);

		if (reason == REASON_GIVEN || reason == REASON_GIVEN_TO_WRITE)
			add(to, "shared", FACT_PLAIN, "%s, to %s", path,
			    reason == REASON_GIVEN ? "read" : "write");
	}
	facts_list("hidden", FACT_PLAIN, &run->plan.hide, take, context);
	facts_list("secrets", FACT_PLAIN, &run->plan.secrets, take, context);
	json_each(written, run->plan.credentials)
		add(to, written_at ? "" : "keys", FACT_PLAIN, "%s, added on the way to %s",
		    credential_of(written).env, credential_of(written).url);
	take(context, "network", FACT_PLAIN,
	     networks[plan_promises(&run->plan)->network ? run->plan.net : NET_HOST]);
	for (size_t i = 0; i < run->status.published_count; i++)
		add(to, i ? "" : "published", FACT_PLAIN, "127.0.0.1:%d to its port %d",
		    run->status.published[i].host_port, run->status.published[i].port);
	if (run->plan.isolation == ISOLATION_LANDLOCK)
		take(context, "walls", FACT_PLAIN,
		     "landlock: Landlock and seccomp, with no namespaces or mounts");
	else if (plan_is_sandboxed(&run->plan))
		add(to, "walls", FACT_PLAIN, "namespaces, mounts, seccomp, %s",
		    run->landlock_abi ? "Landlock" : "no Landlock");
	take(context, "limits by", FACT_PLAIN, limits_by_names[run->limits_by]);
}

void run_list_policy(const struct run *run, fact_fn *take, void *context)
{
	const struct listing to = { take, context };
	scoped_rulebook struct rulebook book = { 0 };
	char patience[UNIT_TEXT_SIZE];
	struct error err;

	if (rulebook_from_json(&book, run->plan.policy, &err) < 0)
		take(context, "policy", FACT_WARNING, err.text);
	add(to, "defaults", FACT_PLAIN, "exec %s, net %s, tool %s, host %s",
	    action_names[book.defaults[KIND_EXEC]], action_names[book.defaults[KIND_NET]],
	    action_names[book.defaults[KIND_TOOL]], action_names[book.defaults[KIND_HOST]]);
	if (run->plan.no_ask)
		take(context, "requests", FACT_PLAIN, "are denied at once");
	else
		add(to, "requests", FACT_PLAIN, "wait %s",
		    duration_format(run->plan.ask_timeout_ms, patience));
	for (size_t i = 0; i < book.count; i++) {
		const struct rule *rule = &book.rules[i];
		scoped_free char *cited = ruling_cite(&(struct ruling){ .rule = rule });

		add(to, i ? "" : "rules", FACT_PLAIN, "%-5s %-4s %s%s", action_names[rule->action],
		    request_kind_names[rule->on], cited, rule->forwards ? ", forwarded" : "");
	}
}
