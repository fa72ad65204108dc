/* usage: what agents have used and cost, summed up. */
#include "command.h"
#include "paddock/base/clock.h"
#include "paddock/model/setting.h"
#include "print.h"
#include <stdio.h>

enum key { KEY_DAY, KEY_WORKSPACE, KEY_AGENT, KEY_NAME, KEY_RUN, KEY_COUNT };

static const char *const key_names[KEY_COUNT] = { "day", "workspace", "agent", "name", "run" };
static const char *const headings[KEY_COUNT] = { "DAY", "WORKSPACE", "AGENT", "NAME", "RUN" };

#define KEY_BIT(key) (1U << (key))
#define USUAL_KEYS (KEY_BIT(KEY_DAY) | KEY_BIT(KEY_WORKSPACE) | KEY_BIT(KEY_AGENT))

struct sum {
	char *values[KEY_COUNT]; /* "" for a key that is not summed by */
	struct spending spent;
};

struct sums {
	unsigned keys;
	struct sum *items;
	size_t count;
	json_object *places; /* in `items`, by their values */
	struct spending total;
};

static void add_line(void *context, const struct usage_line *line)
{
	struct sums *sums = context;
	char day[TIME_TEXT_SIZE];
	const char *values[KEY_COUNT] = { time_format_local(line->at_ms, "%F", day),
					  line->workspace ? line->workspace : "", line->agent,
					  line->name, line->run };
	scoped_buf struct buf name = { 0 };

	for (enum key key = 0; key < KEY_COUNT; key++) {
		values[key] = sums->keys & KEY_BIT(key) ? values[key] : "";
		buf_printf(&name, "%zu:%s", strlen(values[key]), values[key]);
	}

	size_t place = (size_t)json_get_int(sums->places, name.data, (int64_t)sums->count);
	if (place == sums->count) {
		sums->items = xgrow(sums->items, sums->count++, sizeof(struct sum));
		sums->items[place] = (struct sum){ 0 };
		for (enum key key = 0; key < KEY_COUNT; key++)
			sums->items[place].values[key] = xstrdup(values[key]);
		json_set_int(sums->places, name.data, (int64_t)place);
	}
	spending_add(&sums->items[place].spent, &line->spent, 1);
	spending_add(&sums->total, &line->spent, 1);
}

static int by_values(const void *a, const void *b)
{
	const struct sum *one = a, *other = b;
	int order = 0;

	for (enum key key = 0; key < KEY_COUNT && order == 0; key++)
		order = strcmp(one->values[key], other->values[key]);
	return order;
}

static void sums_free(struct sums *sums)
{
	for (size_t i = 0; i < sums->count; i++)
		for (enum key key = 0; key < KEY_COUNT; key++)
			free(sums->items[i].values[key]);
	free(sums->items);
	json_object_put(sums->places);
}

static void print_sum_as_json(const struct sums *sums, const struct sum *sum)
{
	json_object *object = json_object_new_object();

	for (enum key key = 0; key < KEY_COUNT; key++)
		json_set_string(object, key_names[key],
				sums->keys & KEY_BIT(key) && *sum->values[key] ? sum->values[key] :
										 NULL);
	fields_write(spending_fields, &sum->spent, object);
	print_json(object);
}

static void add_figures(struct table *table, const struct spending *spent)
{
	char in[UNIT_TEXT_SIZE], out[UNIT_TEXT_SIZE], cached[UNIT_TEXT_SIZE], cost[UNIT_TEXT_SIZE];

	table_add_texts(table, tokens_format(spent->tokens_in, in),
			tokens_format(spent->tokens_out, out),
			tokens_format(spent->tokens_cached, cached), cost_format(spent, cost));
}

static void print_table(const struct sums *sums, bool has_total)
{
	int key_count = __builtin_popcount(sums->keys);
	struct table table = { .shape = &"lllllrrrr"[KEY_COUNT - key_count] };

	for (enum key key = 0; key < KEY_COUNT; key++)
		if (sums->keys & KEY_BIT(key))
			table_add_texts(&table, headings[key]);
	table_add_words(&table, "IN OUT CACHED COST");
	for (const struct sum *sum = sums->items; sum < sums->items + sums->count; sum++) {
		for (enum key key = 0; key < KEY_COUNT; key++)
			if (sums->keys & KEY_BIT(key))
				table_add_texts(&table,
						*sum->values[key] ? sum->values[key] : "(none)");
		add_figures(&table, &sum->spent);
	}
	for (int i = 0; has_total && i < key_count; i++)
		table_add_texts(&table, i ? "" : "total");
	if (has_total)
		add_figures(&table, &sums->total);
	table_print(&table, false);
}

/* Says whether there was anything to print. */
static bool print_sums(const struct call *call, unsigned keys, int64_t since_ms, bool is_last)
{
	SCOPED(sums_free) struct sums sums = { keys, .places = json_object_new_object() };

	call->client.ops->usage(&call->client, since_ms, add_line, &sums);
	if (sums.count == 0)
		return false;
	qsort(sums.items, sums.count, sizeof(struct sum), by_values);
	for (size_t i = 0; call_option(call, "json") && i < sums.count; i++)
		print_sum_as_json(&sums, &sums.items[i]);
	if (call_option(call, "json"))
		return true;
	print_table(&sums, is_last);
	if (!is_last)
		putchar('\n');
	else if (sums.total.unpriced)
		print_line("Some models have no known price; prices.json can give one (see "
			   "paddock-agents(7)).");
	return true;
}

static int read_keys(const char *text, unsigned *keys, struct error *err)
{
	scoped_strv struct strv words = { 0 };

	strv_split(&words, text, ", ");
	for (size_t i = 0; i < MAX(words.count, (size_t)1); i++) {
		scoped_free char *name = word_choose("day workspace agent name run",
						     words.count ? words.items[i] : "", err);

		if (!name)
			return error_context(err, "--by");
		*keys |= KEY_BIT(MAX(STR_INDEX(key_names, name), 0));
	}
	return 0;
}

static int read_since(const char *text, int64_t *since_ms, struct error *err)
{
	if (time_parse_local(text, since_ms))
		return 0;
	if (duration_parse(text, since_ms, err) < 0)
		return error_set(
			err, "--since: \"%s\" is neither a date, as 2026-12-01, nor a time, as 7d",
			text);
	*since_ms = MAX(clock_wall_ms() - *since_ms, 0);
	return 0;
}

static int run_usage(struct call *call, struct error *err)
{
	const char *by = call_option(call, "by"), *since = call_option(call, "since");
	int64_t since_ms = 0;
	unsigned keys = 0;
	bool has_any = false;

	if ((by && read_keys(by, &keys, err) < 0) ||
	    (since && read_since(since, &since_ms, err) < 0))
		return call_misused(call, err);
	if (by || call_option(call, "json"))
		has_any = print_sums(call, by ? keys : USUAL_KEYS, since_ms, true);
	else
		for (enum key key = KEY_DAY; key <= KEY_AGENT; key++)
			has_any |= print_sums(call, KEY_BIT(key), since_ms, key == KEY_AGENT);
	if (!has_any && !call_option(call, "json"))
		print_line("No agent has used any tokens%s.", since ? " in that time" : " yet");
	return 0;
}

const struct command command_usage = {
	.name = "usage",
	.summary = "sum up what agents have used and cost, by day, workspace and agent",
	.example = "paddock usage --by agent --since 7d",
	.details = "IN leaves out what was read from the cache. Removing a run changes no sum.",
	.options = OPTIONS(
		{ "by", 0, "KEY[,KEY]", "one table, by day, workspace, agent, name or run" },
		{ "since", 0, "WHEN", "only from a date on, or for a time, as 7d" }, OPTION_JSON),
	.run = run_usage,
};
