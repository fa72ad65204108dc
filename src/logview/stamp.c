#include "paddock/logview/stamp.h"

#include "paddock/base/clock.h"

/* Seconds below the first are more likely a duration; those past the second are finer units. */
#define EPOCH_LEAST_SECONDS 1e8
#define EPOCH_MOST_SECONDS 1e11

static int64_t from_epoch(double value)
{
	if (!(value >= EPOCH_LEAST_SECONDS && value < EPOCH_MOST_SECONDS * 1e9))
		return 0;
	while (value >= EPOCH_MOST_SECONDS)
		value /= 1000;
	/* A double holds the thousandths only nearly. */
	return (int64_t)(value * 1000 + 0.001);
}

static int64_t read_time(json_object *value)
{
	int64_t at_ms;

	if (json_object_is_type(value, json_type_string)) {
		const char *text = json_object_get_string(value);

		if (text[strspn(text, "0123456789.")])
			return time_parse(text, &at_ms) ? at_ms : 0;
	}
	return from_epoch(json_object_get_double(value));
}

static const char *find(json_object *event, int64_t *at_ms)
{
	static const char *const keys[] = { "ts",	  "timestamp", "time",
					    "@timestamp", "datetime",  "date",
					    "created_at", "createdAt", "t" };
	json_object *value;

	*at_ms = 0;
	for (size_t i = 0; i < ARRAY_LEN(keys); i++)
		if (json_object_object_get_ex(event, keys[i], &value) &&
		    (*at_ms = read_time(value)))
			return keys[i];
	return NULL;
}

int64_t event_time(json_object *event)
{
	int64_t at_ms;

	find(event, &at_ms);
	return at_ms;
}

const char *event_time_key(json_object *event)
{
	return find(event, &(int64_t){ 0 });
}

void event_settle_time(json_object *event)
{
	int64_t at_ms;
	const char *key = find(event, &at_ms);

	if (key && at_ms > 0)
		json_set_time(event, key, at_ms);
}
