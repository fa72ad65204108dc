#include "paddock/model/usage.h"

const char *const limits_by_names[LIMITS_BY_COUNT] = {
	[LIMITS_POLLING] = "polling",
	[LIMITS_CGROUP1] = "cgroup1",
	[LIMITS_CGROUP2] = "cgroup2",
};

void usage_set_rate(struct usage *usage, const struct usage *before)
{
	int64_t elapsed_ms = usage->at_ms - before->at_ms;
	int64_t used_us = MAX(usage->cpu_us - before->cpu_us, 0);

	usage->cpu_percent = elapsed_ms > 0 ? (double)used_us / (double)elapsed_ms / 10 : 0;
}

void usage_add_json(json_object *object, const struct usage *usage)
{
	json_set_int(object, "cpuMs", usage->cpu_us / 1000);
	json_set_tenths(object, "cpuPercent", usage->cpu_percent);
	json_set_int(object, "memory", usage->memory);
	json_set_int(object, "memoryPeak", usage->memory_peak);
	json_set_int(object, "pids", usage->pids);
	if (usage->throttled_ms)
		json_set_int(object, "throttledMs", usage->throttled_ms);
}

struct usage usage_from_json(json_object *object)
{
	return (struct usage){
		.cpu_us = CLAMP(json_get_int(object, "cpuMs", 0), 0, INT64_MAX / 1000) * 1000,
		.cpu_percent = json_get_number(object, "cpuPercent"),
		.memory = json_get_int(object, "memory", 0),
		.memory_peak = json_get_int(object, "memoryPeak", 0),
		.pids = json_get_int(object, "pids", 0),
		.throttled_ms = json_get_int(object, "throttledMs", 0),
	};
}
