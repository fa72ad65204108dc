#include "paddock/model/event.h"

const char *const decider_names[DECIDER_COUNT] = {
	[BY_RULE] = "rule",   [BY_GRANT] = "grant",	[BY_DEFAULT] = "default",
	[BY_HUMAN] = "human", [BY_TIMEOUT] = "timeout", [BY_SANDBOX] = "sandbox",
};

static json_object *event_new(const char *name)
{
	json_object *event = json_object_new_object();

	json_set_string(event, "event", name);
	return event;
}

static json_object *event_with_reason(const char *name, const char *reason)
{
	json_object *event = event_new(name);

	json_set_string(event, "reason", reason);
	return event;
}

static json_object *event_about(const char *name, const struct request *request)
{
	json_object *event = event_new(name);

	json_set_string(event, "kind", request_kind_names[request->kind]);
	json_set_string(event, "toolName", request->tool_name);
	json_set_string(event, "toolCallId", request->id);
	json_set(event, "input", json_object_get(request->input));
	json_set_string(event, "traceId", request->trace_id);
	if (request->is_agents_own)
		json_set_bool(event, "agentsOwn", true);
	if (request->is_side_traffic)
		json_set_bool(event, "sideTraffic", true);
	return event;
}

static void add_outcome(json_object *event, enum end_reason reason, int exit_code,
			int64_t duration_ms, const struct usage *usage)
{
	json_set_string(event, "endReason", end_reason_names[reason]);
	json_set_int(event, "exitCode", exit_code);
	json_set_int(event, "durationMs", duration_ms);
	json_set_int(event, "cpuMs", usage->cpu_us / 1000);
	json_set_int(event, "memoryPeak", usage->memory_peak);
}

json_object *event_run_start(const struct run *run)
{
	json_object *event = event_new("run.start");
	json_object *input = json_object_new_object();

	json_set_string(event, "name", run->plan.name);
	json_set_string(event, "agent", run->plan.agent);
	json_set_string(event, "mode", run_mode_names[run->plan.mode]);
	json_set_string(event, "isolation", isolation_names[run->plan.isolation]);
	json_set_string(event, "net", net_mode_names[run->plan.net]);
	json_set_string(event, "limitsBy", limits_by_names[run->limits_by]);
	json_set_strv(input, "argv", &run->plan.command);
	json_set_string(input, "cwd", run->plan.cwd);
	json_set(event, "input", input);
	return event;
}

json_object *event_run_end(const struct run *run)
{
	const struct run_status *status = &run->status;
	json_object *event = event_new("run.end");

	add_outcome(event, status->end_reason, status->exit_code, status->duration_ms,
		    &status->usage);
	run_findings_add_json(event, run);
	return event;
}

json_object *event_request(const struct request *request)
{
	json_object *event = event_about("request", request);

	json_set_string(event, "program", request->program);
	json_set_string(event, "askedBy", request->asked_by);
	json_set_string(event, "words", request->words);
	json_set_string(event, "rule", request->rule);
	if (request->flags.count > 0)
		json_set_strv(event, "flags", &request->flags);
	json_set_time(event, "expiresAt", request->expires_ms);
	return event;
}

json_object *event_decision(const struct request *request, bool allow, enum decider by,
			    const char *reason)
{
	json_object *event = event_about("decision", request);

	json_set_string(event, "action", allow ? "allow" : "deny");
	json_set_string(event, "by", decider_names[by]);
	if (by == BY_RULE || by == BY_GRANT)
		json_set_string(event, "rule", request->rule);
	json_set_string(event, "reason", reason);
	return event;
}

json_object *event_exec_end(const struct request *request, int exit_code, int64_t duration_ms)
{
	json_object *event = event_about("exec.end", request);

	json_set_int(event, "exitCode", exit_code);
	json_set_int(event, "durationMs", duration_ms);
	return event;
}

json_object *event_tool_end(const struct request *request, enum end_reason reason)
{
	json_object *event = event_about("tool.end", request);

	json_set_string(event, "endReason", end_reason_names[reason]);
	json_set_int(event, "durationMs", request->usage.at_ms);
	return event;
}

json_object *event_job_end(const struct request *request, enum end_reason reason, int exit_code)
{
	json_object *event = event_about("tool.end", request);

	add_outcome(event, reason, exit_code, request->usage.at_ms, &request->usage);
	return event;
}

json_object *event_artifact(const char *path, const char *name, const char *failure)
{
	json_object *event = event_new("artifact");

	json_set_string(event, "path", path);
	json_set_string(event, failure ? "reason" : "name", failure ? failure : name);
	return event;
}

json_object *event_hook_silent(const char *reason)
{
	return event_with_reason("hook.silent", reason);
}

json_object *event_host_start(const struct request *request)
{
	json_object *event = event_about("host.start", request);

	json_set_string(event, "program", request->program);
	return event;
}

json_object *event_host_end(const struct request *request, enum end_reason reason, int exit_code)
{
	json_object *event = event_about("host.end", request);

	add_outcome(event, reason, exit_code, request->usage.at_ms, &request->usage);
	return event;
}

static void add_traffic(json_object *event, struct traffic traffic)
{
	json_set_int(event, "bytesSent", traffic.sent);
	json_set_int(event, "bytesReceived", traffic.received);
}

json_object *event_net_end(const struct request *request, const char *address,
			   struct traffic traffic, const char *failure)
{
	json_object *event = event_about("net.end", request);

	json_set_string(event, "address", address);
	add_traffic(event, traffic);
	json_set_int(event, "durationMs", traffic.duration_ms);
	json_set_string(event, "reason", failure);
	return event;
}

json_object *event_publish(struct publication publication)
{
	json_object *event = event_new("publish");

	json_set_int(event, "hostPort", publication.host_port);
	json_set_int(event, "port", publication.port);
	return event;
}

json_object *event_grant(const struct request *request, json_object *grant)
{
	json_object *event = event_new("grant");

	json_set_string(event, "kind", request_kind_names[request->kind]);
	json_set_string(event, "toolCallId", request->id);
	json_set(event, "grant", grant);
	return event;
}

json_object *event_folded(enum request_kind kind, const char *tool_name, int64_t count,
			  struct traffic traffic)
{
	json_object *event = event_new("folded");

	json_set_string(event, "kind", request_kind_names[kind]);
	json_set_string(event, "toolName", tool_name);
	json_set_int(event, "count", count);
	if (kind == KIND_NET)
		add_traffic(event, traffic);
	return event;
}

json_object *event_limit(const char *limit, int64_t value, const char *reason)
{
	json_object *event = event_new("limit");

	json_set_string(event, "limit", limit);
	json_set_int(event, "value", value);
	json_set_string(event, "reason", reason);
	return event;
}

json_object *event_pause(bool paused)
{
	return event_new(paused ? "pause" : "resume");
}

json_object *event_alteration(const char *name, int64_t checkpoint, const char *outcome)
{
	json_object *event = event_new(name);

	if (checkpoint > 0)
		json_set_int(event, "checkpoint", checkpoint);
	json_set_string(event, "reason", outcome);
	return event;
}

json_object *event_disarm(const struct strv *lines)
{
	scoped_free char *all = strv_join(&(struct strv){ lines->items, MIN(lines->count, 20U) },
					  "; ");

	return event_with_reason("disarm", all);
}

json_object *event_typing(const char *name, const char *text, const char *reason)
{
	json_object *event = event_with_reason(name, reason);

	json_set_string(event, "text", text);
	return event;
}

json_object *event_handover(const char *what)
{
	return event_with_reason("handover", what);
}

json_object *event_share(const char *name, const char *path, bool writes, const char *outcome)
{
	json_object *event = event_with_reason(name, outcome);

	json_set_string(event, "path", path);
	json_set_bool(event, "write", writes);
	return event;
}

json_object *event_packages(const struct strv *names)
{
	scoped_free char *text = strv_join(names, " ");
	json_object *event = event_with_reason("packages", text);

	json_set_strv(event, "packages", names);
	return event;
}

json_object *event_repin(const struct strv *paths, const char *failure)
{
	json_object *event = event_new("repin");

	json_set_strv(event, "paths", paths);
	json_set_string(event, "reason",
			failure ? failure : "replaced on the host, and guarded again");
	return event;
}

void event_count_folded(json_object *event, int64_t counts[FOLDED_KINDS])
{
	int kind = str_index(request_kind_names, FOLDED_KINDS,
			     json_get_string(event, "kind", NULL));

	if (kind >= 0 && str_eq(json_get_string(event, "event", ""), "folded"))
		counts[kind] += CLAMP(json_get_int(event, "count", 0), 0, INT32_MAX);
}

bool event_is_blocked(json_object *event)
{
	const char *name = json_get_string(event, "event", NULL);
	const char *action = json_get_string(event, "action", NULL);

	if (!name && !action)
		return json_get_string(event, "toolName", NULL) != NULL;
	return action && str_eq(action, "deny") && (!name || str_eq(name, "decision")) &&
	       !json_get_bool(event, "sideTraffic");
}

bool event_is_plumbing(json_object *event)
{
	return json_get_bool(event, "agentsOwn") && !event_is_blocked(event) &&
	       !str_eq(json_get_string(event, "event", ""), "request") &&
	       !str_eq(json_get_string(event, "by", ""), "human");
}
