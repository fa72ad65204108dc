#include "paddock/model/run.h"

#include "paddock/base/path.h"
#include "paddock/base/text.h"
#include "paddock/base/user.h"
#include "paddock/model/credential.h"

#include <ctype.h>
#include <stdio.h>
#include <time.h>

#define KIND_NAME(name, word) #word,
const char *const request_kind_names[KIND_COUNT] = { REQUEST_KINDS(KIND_NAME) };

const char *const run_state_names[RUN_STATE_COUNT] = { "running", "paused", "ended", "queued" };

const char *const end_reason_names[END_REASON_COUNT] = {
	[END_EXIT] = "exit",   [END_SIGNAL] = "signal",	  [END_TIMEOUT] = "timeout",
	[END_OOM] = "oom",     [END_STOPPED] = "stopped", [END_KILLED] = "killed",
	[END_LOST] = "lost",   [END_DISK] = "disk",	  [END_IDLE] = "idle",
	[END_SETUP] = "setup",
};

static const char *const hook_state_names[HOOK_STATE_COUNT] = { NULL, "awaited", "reported",
								"silent" };

void run_id_make(char id[RUN_ID_SIZE], int64_t wall_ms, uint32_t random)
{
	time_t seconds = wall_ms / 1000;
	struct tm parts = { 0 };

	gmtime_r(&seconds, &parts);

	size_t used = strftime(id, RUN_ID_SIZE, "run-%Y%m%d-%H%M%S-", &parts);
	snprintf(id + used, RUN_ID_SIZE - used, "%06x", random & 0xffffff);
}

bool run_id_is_valid(const char *text)
{
	for (const char *shape = "run-99999999-999999-ffffff"; *shape; shape++, text++) {
		bool digit = isdigit((unsigned char)*text);
		bool hex = digit || (*text >= 'a' && *text <= 'f');

		if (*shape != *text && !(*shape == '9' && digit) && !(*shape == 'f' && hex))
			return false;
	}
	return *text == '\0';
}

bool run_is_done(const struct run *run)
{
	const struct agent_status *agent = &run->status.agent;

	if (!agent->attention)
		return !run_is_live(run) && run->status.end_reason == END_EXIT &&
		       run->status.exit_code == 0;
	return agent->attention == ATTENTION_DONE ||
	       (agent->attention == ATTENTION_IDLE && agent->has_finished);
}

enum attention run_need(const struct run *run)
{
	const struct run_status *status = &run->status;

	if (!run_is_live(run))
		return ATTENTION_NONE;
	if (status->pending + status->prompts > 0)
		return ATTENTION_APPROVAL;
	return attention_needs_person(status->agent.attention) ? status->agent.attention :
								 ATTENTION_NONE;
}

const char *run_state_word(const struct run *run)
{
	const struct run_status *status = &run->status;

	if (status->state == RUN_RUNNING && status->agent.attention)
		return attention_names[run_need(run) ? run_need(run) : status->agent.attention];
	if (status->state == RUN_RUNNING && status->pending + status->prompts > 0)
		return "waiting";
	if (status->state == RUN_PAUSED && status->lacks_disk)
		return "disk";
	if (status->state != RUN_ENDED)
		return run_state_names[status->state];
	if (status->is_put_away)
		return "put away";
	if (status->end_reason == END_EXIT)
		return status->exit_code == 0 && status->agent.attention != ATTENTION_ERROR ?
			       "done" :
			       "failed";
	return end_reason_names[status->end_reason];
}

bool run_is_busy(const struct run *run)
{
	enum attention attention = run->status.agent.attention;

	if (attention && str_eq(run->status.activity, ACTIVITY_IDLE))
		return false;
	return attention == ATTENTION_WORKING || attention == ATTENTION_STALLED ||
	       attention == ATTENTION_APPROVAL || attention == ATTENTION_NONE;
}

char *run_doing(const struct run *run, bool names_agent)
{
	const struct run_status *status = &run->status;
	enum attention attention = status->agent.attention;
	const char *doing = run->speech.last_message ? run->speech.last_message : run->speech.task;

	if (run->plan.key && run_is_live(run))
		return xstrdup(*status->activity ? status->activity : "open, and idle");
	if (run_is_live(run) && *status->activity && (run_is_busy(run) || !doing))
		doing = status->activity;
	if (!doing || (!attention && !run->plan.agent))
		return text_command(&run->plan.command);

	scoped_free char *line = text_flatten(doing);
	const char *agent = names_agent ? run->plan.agent : NULL;
	return xasprintf("%s%s%.*s", agent ? agent : "", agent ? ": " : "",
			 (int)utf8_whole_length(line, MIN(strlen(line), (size_t)2 * ACTIVITY_SIZE)),
			 line);
}

void team_count(struct team *team, const struct run *run)
{
	const struct run_status *status = &run->status;

	if (run_need(run))
		team->counts[run_need(run)]++;
	else if (status->state == RUN_RUNNING)
		team->counts[status->agent.attention ? (int)status->agent.attention :
						       TEAM_RUNNING]++;
	else if (run_is_live(run))
		team->counts[status->state == RUN_QUEUED ? TEAM_QUEUED : TEAM_PAUSED]++;
}

const char *team_word(int index)
{
	static const char *const others[] = { "queued", "paused", "running" };

	return index < ATTENTION_COUNT ? attention_names[index] : others[index - ATTENTION_COUNT];
}

int64_t run_age_ms(const struct run *run, int64_t wall_ms)
{
	return run_is_live(run) ? wall_ms - run->started_ms : run->status.duration_ms;
}

int64_t run_work_ms(const struct run *run, int64_t wall_ms)
{
	const struct agent_status *agent = &run->status.agent;
	int64_t age_ms = run_age_ms(run, wall_ms);

	return agent->finished_ms > run->started_ms && !agent->is_in_turn ?
		       MIN(age_ms, agent->finished_ms - run->started_ms) :
		       age_ms;
}

char *run_cost(const struct run *run)
{
	struct spending all = run->status.agent.spent_earlier;
	char text[UNIT_TEXT_SIZE];

	spending_add(&all, &run->status.agent.spent, 1);
	return xstrdup(spending_is_empty(&all) ? "" : cost_format(&all, text));
}

char *run_workspace(const struct run *run)
{
	return run->plan.workspace ?
		       xstrdup(run->plan.workspace) :
		       path_join(run->dir, run->plan.mode == MODE_VIRTUAL ? "outbox" : "work");
}

/* In the order of enum request_kind. */
static const char *const folded_nouns[FOLDED_KINDS] = { "exec", "connection", "tool call",
							"HTTP request" };

void folded_add_json(json_object *object, const int64_t counts[FOLDED_KINDS])
{
	scoped_json json_object *kinds = json_object_new_object();

	for (size_t kind = 0; kind < FOLDED_KINDS; kind++)
		if (counts[kind])
			json_set_int(kinds, request_kind_names[kind], counts[kind]);
	if (json_object_object_length(kinds) > 0)
		json_set(object, "folded", TAKE(kinds));
}

char *folded_describe(const int64_t counts[FOLDED_KINDS])
{
	scoped_strv struct strv parts = { 0 };

	for (size_t kind = 0; kind < FOLDED_KINDS; kind++)
		if (counts[kind])
			strv_printf(&parts, "%lld %s%s", (long long)counts[kind],
				    folded_nouns[kind], counts[kind] == 1 ? "" : "s");
	return parts.count > 0 ? strv_join(&parts, ", ") : NULL;
}

static void write_folded(json_object *object, const void *status)
{
	folded_add_json(object, ((const struct run_status *)status)->folded);
}

static void read_folded(void *value, json_object *object)
{
	json_object *kinds = json_get(object, "folded", json_type_object);
	struct run_status *status = value;

	for (size_t kind = 0; kind < FOLDED_KINDS; kind++)
		status->folded[kind] = json_get_int(kinds, request_kind_names[kind], 0);
}

static bool has_ended(const void *status)
{
	return ((const struct run_status *)status)->state == RUN_ENDED;
}

static bool has_standing(const void *status)
{
	const struct standing *standing = &((const struct run_status *)status)->standing;

	return standing_is_known(standing) || standing->check;
}

static const struct field publication_fields[] = {
	FIELD(struct publication, host_port, "hostPort"),
	FIELD(struct publication, port, "port"),
	FIELDS_END,
};

static const char *const paused_for_suspend[] = { NULL, "suspend" };
static const char *const paused_for_disk[] = { NULL, "disk" };

static bool has_spent_earlier(const void *status)
{
	return !spending_is_empty(&((const struct agent_status *)status)->spent_earlier);
}

const struct field agent_status_fields[] = {
	FIELD_ENUM(struct agent_status, attention, attention_names, "attention"),
	FIELD_TIME(struct agent_status, since_ms, "attentionSince"),
	FIELD(struct agent_status, is_in_turn, "inTurn"),
	FIELD(struct agent_status, turns, "turns"),
	FIELD(struct agent_status, has_finished, "finished"),
	FIELD_TIME(struct agent_status, finished_ms, "finishedAt", .omit_empty = true),
	FIELD(struct agent_status, question, "questions", .omit_empty = true),
	FIELD(struct agent_status, unsent, "unsent", .omit_empty = true),
	FIELD(struct agent_status, is_limited, "rateLimited", .omit_empty = true),
	FIELD_TIME(struct agent_status, lifts_ms, "limitLiftsAt", .omit_empty = true),
	FIELD_INLINE(struct agent_status, spent, spending_fields),
	FIELD_STRUCT(struct agent_status, spent_earlier, spending_fields, "earlier",
		     .when = has_spent_earlier),
	FIELD(struct agent_status, context_percent, "contextPercent", .omit_empty = true),
	FIELD(struct agent_status, budget_left, "budgetLeft", .omit_empty = true),
	FIELDS_END,
};

static void write_agent(json_object *object, const void *value)
{
	const struct run_status *status = value;

	if (status->agent.attention)
		fields_write(agent_status_fields, &status->agent, object);
}

static void read_agent(void *status, json_object *object)
{
	fields_read(agent_status_fields, &((struct run_status *)status)->agent, object);
}

static const struct field status_fields[] = {
	FIELD_ENUM(struct run_status, state, run_state_names, "state"),
	FIELD_INLINE(struct run_status, usage, usage_fields),
	FIELD(struct run_status, pending, "pending"),
	FIELD(struct run_status, prompts, "prompts"),
	/* These two share a key. If both hold, the later is written. */
	FIELD_ENUM(struct run_status, is_suspended, paused_for_suspend, "pausedFor"),
	FIELD_ENUM(struct run_status, lacks_disk, paused_for_disk, "pausedFor"),
	FIELD(struct run_status, blocked, "blocked"),
	FIELD(struct run_status, output_bytes, "outputBytes"),
	FIELD_TIME(struct run_status, printed_ms, "outputAt", .omit_empty = true),
	FIELD(struct run_status, bells, "bells", .omit_empty = true),
	FIELD_ARRAY(struct run_status, published, published_count, publication_fields, "published",
		    .omit_empty = true),
	FIELD(struct run_status, changed, "changed", .omit_empty = true),
	FIELD(struct run_status, checkpoints, "checkpoints", .omit_empty = true),
	FIELD_CUSTOM(write_folded, read_folded),
	FIELD_ENUM(struct run_status, hook, hook_state_names, "hook"),
	FIELD(struct run_status, activity, "activity", .omit_empty = true),
	FIELD_CUSTOM(write_agent, read_agent),
	FIELD_STRUCT(struct run_status, standing, standing_fields, "work", .when = has_standing),
	FIELD(struct run_status, is_put_away, "putAway", .omit_empty = true),
	FIELD(struct run_status, is_cut_off, "cutOff", .omit_empty = true),
	FIELD_ENUM(struct run_status, end_reason, end_reason_names, "endReason", .when = has_ended),
	FIELD(struct run_status, exit_code, "exitCode", .when = has_ended),
	FIELD(struct run_status, duration_ms, "durationMs", .when = has_ended),
	FIELDS_END,
};

void run_status_add_json(json_object *object, const struct run_status *status)
{
	fields_write(status_fields, status, object);
}

struct run_status run_status_from_json(json_object *object)
{
	struct run_status status = { 0 };

	fields_read(status_fields, &status, object);
	return status;
}

static void write_workspace(json_object *object, const void *run)
{
	scoped_free char *workspace = run_workspace(run);

	json_set_string(object, "workspace", workspace);
}

static void write_limits(json_object *object, const void *run)
{
	json_set(object, "limits", limits_to_json(&((const struct run *)run)->limits));
}

static void read_limits(void *run, json_object *object)
{
	((struct run *)run)->limits =
		limits_from_json(json_get(object, "limits", json_type_object));
}

static bool run_has_ended(const void *run)
{
	return !run_is_live(run);
}

/* The id and the folder are never read back: a record may have been moved, or be anyone's work. */
static const struct field run_fields[] = {
	FIELD(struct run, id, "id", .is_derived = true),
	FIELD(struct run, plan.name, "name", .is_derived = true),
	FIELD(struct run, plan.command, "command", .is_derived = true),
	FIELD_CUSTOM(write_workspace, NULL),
	FIELD(struct run, dir, "dir", .is_derived = true),
	FIELD_ENUM(struct run, plan.mode, run_mode_names, "mode", .is_derived = true),
	FIELD_ENUM(struct run, plan.isolation, isolation_names, "isolation", .is_derived = true),
	FIELD_ENUM(struct run, plan.net, net_mode_names, "net", .is_derived = true),
	FIELD(struct run, plan.pty, "pty", .is_derived = true),
	FIELD(struct run, plan.agent, "agent", .is_derived = true),
	FIELD(struct run, plan.image, "image", .is_derived = true),
	FIELD(struct run, plan.key, "key", .is_derived = true),
	FIELD(struct run, plan.origin, "rerunOf", .is_derived = true),
	FIELD(struct run, plan.after, "after", .is_derived = true),
	FIELD(struct run, plan.fork.run, "forkOf", .is_derived = true),
	FIELD(struct run, plan.group, "group", .is_derived = true),
	FIELD(struct run, plan.leader, "leader", .is_derived = true),
	FIELD(struct run, plan.account, "account", .is_derived = true),
	FIELD(struct run, plan.budget, "budget", .is_derived = true),
	FIELD(struct run, start_commit, "startCommit"),
	FIELD(struct run, outbox, "outbox", .is_json_array = true),
	FIELD_TIME(struct run, started_ms, "startedAt"),
	FIELD(struct run, keeper_pid, "keeperPid"),
	FIELD_ENUM(struct run, limits_by, limits_by_names, "limitsBy"),
	FIELD_CUSTOM(write_limits, read_limits),
	FIELD(struct run, landlock_abi, "landlockAbi"),
	FIELD_INLINE(struct run, status, status_fields),
	FIELD_INLINE(struct run, speech, speech_fields),
	FIELD(struct run, risky_changes, "riskyChanges", .when = run_has_ended),
	FIELD(struct run, destroyed, "destroyed", .omit_empty = true),
	FIELD(struct run, disarmed, "disarmed", .omit_empty = true),
	FIELD(struct run, unknown_outcomes, "unknownOutcomes", .omit_empty = true),
	FIELDS_END,
};

/* Only its record or its keeper has these. */
static const struct field sandbox_fields[] = {
	FIELD(struct run, writable, "writable"),
	FIELD(struct run, cgroup_folders, "cgroupFolders"),
	FIELD(struct run, mounts, "mounts"),
	FIELD(struct run, changed_files, NULL),
	FIELD(struct run, pinned, NULL),
	FIELD(struct run, given, NULL),
	FIELD(struct run, given_to_write, NULL),
	FIELD(struct run, readable_secrets, NULL),
	FIELD(struct run, agents_servers, NULL),
	FIELD(struct run, git_settings, NULL),
	FIELDS_END,
};

static const struct field seal_fields[] = {
	FIELD(struct run, journal_seq, "seq"),
	FIELD(struct run, journal_hash, "hash"),
	FIELDS_END,
};

static const struct field findings_fields[] = {
	FIELD(struct run, risky_changes, "riskyChanges", .omit_empty = true),
	FIELD(struct run, destroyed, "destroyed", .omit_empty = true),
	FIELD(struct run, disarmed, "disarmed", .omit_empty = true),
	FIELDS_END,
};

json_object *run_to_json(const struct run *run)
{
	return fields_to_json(run_fields, run);
}

void run_add_record(json_object *record, const struct run *run)
{
	fields_write(run_fields, run, record);
	json_set(record, "plan", plan_to_json(&run->plan));
	fields_write(sandbox_fields, run, record);
	if (run->journal_seq > 0)
		json_set(record, "journal", fields_to_json(seal_fields, run));
}

int run_from_record(struct run *run, json_object *record, struct error *err)
{
	fields_read(run_fields, run, record);
	fields_read(sandbox_fields, run, record);
	fields_read(seal_fields, run, json_get(record, "journal", json_type_object));
	return plan_from_json(&run->plan, json_get(record, "plan", json_type_object), err);
}

void run_findings_add_json(json_object *object, const struct run *run)
{
	fields_write(findings_fields, run, object);
}

void run_findings_from_json(struct run *run, json_object *object)
{
	fields_free(findings_fields, run);
	fields_read(findings_fields, run, object);
}

void run_learn_secrets(struct run *run)
{
	scoped_strv struct strv names = { 0 };
	json_object *written;

	strv_extend(&names, &run->plan.secrets);
	json_each(written, run->plan.credentials)
		strv_push(&names, credential_of(written).env);
	strv_each(name, &names)
		if (user_getenv(name))
			redactor_add(&run->redactor, user_getenv(name));
}

void run_speech_from_json(struct run *run, json_object *object)
{
	fields_free(speech_fields, &run->speech);
	fields_read(speech_fields, &run->speech, object);
}

void run_take_status(struct run *run, const struct run *from)
{
	scoped_json json_object *findings = fields_to_json(findings_fields, from);

	fields_write(speech_fields, &from->speech, findings);
	run_speech_from_json(run, findings);
	run->status = from->status;
	run_findings_from_json(run, findings);
	json_release(&run->outbox);
	run->outbox = json_object_get(from->outbox);
}

void run_free(struct run *run)
{
	free(run->dir);
	plan_free(&run->plan);
	fields_free(run_fields, run);
	fields_free(sandbox_fields, run);
	redactor_free(&run->redactor);
	*run = (struct run){ 0 };
}
