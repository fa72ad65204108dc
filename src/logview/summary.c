#include "paddock/logview/summary.h"

#include "paddock/base/clock.h"
#include "paddock/logview/entry.h"
#include "paddock/model/event.h"

#include <inttypes.h>

#define NAMES_MAX 2000
#define NAME_MAX_BYTES 300
#define WAITING_MAX 256
#define UNCLOCKED_BYTES 4096 /* read between two looks at the clock */
#define SUBJECT_COLUMNS 48   /* so that what came of it stays in view */
#define AMOUNT_MAX ((int64_t)1 << 40)

/* Counts one more, and returns its entry. Past some thousands, new names count as COUNTS_OTHERS. */
static struct count *counts_add(struct counts *counts, const char *name, int64_t times)
{
	bool is_long = strnlen(name, NAME_MAX_BYTES + 1) > NAME_MAX_BYTES;
	scoped_free char *cut =
		is_long ? xasprintf("%.*s...", (int)utf8_whole_length(name, NAME_MAX_BYTES), name) :
			  NULL;
	int64_t place = json_get_int(counts->places, cut ? cut : name, -1);

	if (place < 0 && counts->count > NAMES_MAX)
		place = NAMES_MAX; /* which only COUNTS_OTHERS can have taken */
	if (place < 0 && counts->count == NAMES_MAX && !str_eq(name, COUNTS_OTHERS))
		return counts_add(counts, COUNTS_OTHERS, times);
	if (place < 0) {
		counts->places = counts->places ? counts->places : json_object_new_object();
		place = (int64_t)counts->count++;
		counts->items = xreallocarray(counts->items, counts->count, sizeof(struct count));
		counts->items[place] = (struct count){ .name = xstrdup(cut ? cut : name) };
		json_set_int(counts->places, counts->items[place].name, place);
	}
	counts->total += times;
	counts->items[place].all += times;
	return &counts->items[place];
}

static int by_rank(const void *a, const void *b)
{
	const struct count *one = a, *other = b;
	int64_t lead = one->denied != other->denied ? one->denied - other->denied :
						      one->all - other->all;

	if (str_eq(one->name, COUNTS_OTHERS) || str_eq(other->name, COUNTS_OTHERS))
		return str_eq(one->name, COUNTS_OTHERS) - str_eq(other->name, COUNTS_OTHERS);
	return lead ? (lead < 0) - (lead > 0) : strcmp(one->name, other->name);
}

struct count *counts_ranked(const struct counts *counts)
{
	struct count *ranked = xcalloc(counts->count + 1, sizeof(*ranked));

	for (size_t i = 0; i < counts->count; i++)
		ranked[i] = counts->items[i];
	qsort(ranked, counts->count, sizeof(*ranked), by_rank);
	return ranked;
}

static void counts_free(struct counts *counts)
{
	for (size_t i = 0; i < counts->count; i++)
		free(counts->items[i].name);
	free(counts->items);
	json_object_put(counts->places);
}

void summary_open(struct summary *summary, const struct log_source *sources, size_t count,
		  const struct query *query)
{
	*summary = (struct summary){ sources, count, query,
				     .readings = xcalloc(count, sizeof(struct summary_reading)) };
	for (size_t i = 0; i < count; i++)
		source_read(&sources[i], query, &summary->readings[i].reader);
}

static int64_t amount(json_object *event, const char *key)
{
	return CLAMP(json_get_int(event, key, 0), 0, AMOUNT_MAX);
}

static void list(struct summary *summary, enum summary_list which, json_object *event)
{
	scoped_log_entry struct log_entry entry = log_entry_words(event);
	size_t kept = text_fit(entry.subject, SUBJECT_COLUMNS);
	scoped_buf struct buf text = { 0 };

	buf_reserve(&text, NAME_MAX_BYTES);
	buf_append(&text, entry.subject, kept);
	buf_puts(&text, entry.subject[kept] ? "..." : "");
	if (which == LIST_FAILED) {
		buf_printf(&text, ": exit %" PRId64 "%s", amount(event, "exitCode"),
			   str_eq(json_get_string(event, "kind", ""), "host") ? ", on the host" :
										"");
	} else if (*entry.outcome) {
		buf_puts(&text, ": ");
		buf_puts(&text, entry.outcome);
	}
	counts_add(&summary->lists[which], buf_text(&text), 1);
}

/* By its message alone, so that one fault in many requests is listed once. */
static void count_level(struct summary *summary, json_object *event)
{
	enum level level = event_level(event);

	summary->levels[level]++;
	if (level < LEVEL_ERROR)
		return;

	scoped_log_entry struct log_entry entry = log_entry_words(event);
	counts_add(&summary->lists[level == LEVEL_FATAL ? LIST_FATAL : LIST_ERRORS], entry.subject,
		   1);
}

static void count_call(struct summary *summary, json_object *event, const char *name,
		       bool is_denied)
{
	const char *kind = json_get_string(event, "kind", "");
	const char *tool = json_get_string(event, "toolName", NULL);
	const char *host = json_get_string(json_get(event, "input", json_type_object), "host",
					   NULL);
	bool is_net = str_eq(kind, "net") || str_eq(kind, "http");
	int64_t times = str_eq(name, "folded") ? amount(event, "count") :
						 is_denied || !*name || str_eq(name, "decision");

	if (tool && !is_net && times > 0)
		counts_add(&summary->lists[BY_TOOL], tool, times)->denied += is_denied;
	if (is_denied)
		counts_add(&summary->lists[BY_REASON],
			   json_get_string(event, "reason", REASON_UNSAID), 1)
			->denied++;
	if (host || (is_net && tool)) {
		struct count *count = counts_add(&summary->lists[BY_HOST], host ? host : tool,
						 times);

		count->denied += is_denied;
		count->bytes += amount(event, "bytesSent") + amount(event, "bytesReceived");
	}
	if (!is_denied && str_eq(kind, "exec"))
		summary->commands += times;
}

static void count_time(struct summary *summary, struct summary_reading *reading, json_object *event,
		       const char *name)
{
	const char *id = *name ? json_get_string(event, "toolCallId", "") : "";
	int64_t at_ms = event_time(event);

	if (at_ms) {
		if (reading->waiting.count && reading->last_ms)
			summary->waited_ms += MAX(at_ms - reading->last_ms, 0);
		reading->last_ms = at_ms;
		summary->first_ms = summary->first_ms ? MIN(summary->first_ms, at_ms) : at_ms;
		summary->last_ms = MAX(summary->last_ms, at_ms);
	}
	summary->asked += str_eq(name, "request") && *id;
	if (str_eq(name, "request") && *id && strlen(id) < REQUEST_ID_SIZE &&
	    reading->waiting.count < WAITING_MAX)
		strv_push(&reading->waiting, id);
	else if (str_eq(name, "decision"))
		strv_remove(&reading->waiting, id);
}

static void take(struct summary *summary, size_t source, json_object *event)
{
	struct summary_reading *reading = &summary->readings[source];
	const char *name = json_get_string(event, "event", "");
	bool is_journal = summary->sources[source].is_journal;
	const struct member *member = is_journal ? family_meet(&reading->family, event) : NULL;
	bool has_failed = (str_eq(name, "exec.end") || str_eq(name, "host.end") ||
			   str_eq(name, "tool.end")) &&
			  amount(event, "exitCode");

	bool is_plumbing = event_is_plumbing(event);

	summary->events++;

	count_time(summary, reading, event, name);
	count_level(summary, event);
	if (is_plumbing) {
		summary->plumbing += !str_eq(name, "exec.end") && !str_eq(name, "net.end");
		return;
	}

	bool is_denied = event_is_blocked(event);
	count_call(summary, event, name, is_denied);
	if (has_failed && member && member->depth > 1)
		summary->deep_failures++;
	else if (has_failed)
		list(summary, LIST_FAILED, event);
	else if (is_denied)
		list(summary,
		     str_eq(json_get_string(event, "by", ""), "timeout") ? LIST_EXPIRED :
									   LIST_DENIED,
		     event);
	else if (str_eq(name, "limit"))
		list(summary, LIST_LIMITS, event);
}

static void take_broken(struct summary *summary, size_t source, struct error *err)
{
	if (summary->source_count > 1)
		error_context(err, "%s", summary->sources[source].name);
	counts_add(&summary->lists[LIST_BROKEN], err->text, 1);
}

bool summary_work(struct summary *summary, int64_t deadline_ms)
{
	json_object *event = NULL;
	bool is_whole = true;
	struct error err;

	for (size_t i = 0; i < summary->source_count; i++) {
		struct log_reader *reader = &summary->readings[i].reader;
		int64_t unclocked_until = 0;
		enum log_result result;

		while (reader->fd >= 0 && (result = log_glance(reader, summary->sources[i].may_grow,
							       &event, &err)) != LOG_END) {
			if (result == LOG_EVENT && query_matches(summary->query, event))
				take(summary, i, event);
			if (result == LOG_BAD_LINE || result == LOG_FAILED)
				take_broken(summary, i, &err);
			if (result == LOG_FAILED)
				log_reader_close(reader);
			if (result == LOG_EVENT && log_reader_position(reader) < unclocked_until)
				continue;
			if (clock_awake_ms() >= deadline_ms)
				return true;
			unclocked_until = log_reader_position(reader) + UNCLOCKED_BYTES;
		}
		is_whole &= !summary->sources[i].is_filling;
	}
	summary->is_whole = is_whole;
	return false;
}

int summary_progress(const struct summary *summary)
{
	int64_t done = 0;

	for (size_t i = 0; i < summary->source_count; i++)
		done += log_reader_position(&summary->readings[i].reader);
	return summary->is_whole ? 100 :
				   sources_progress(summary->sources, summary->source_count, done);
}

static void list_counts(const struct counts *counts, const char *label, bool in_order, size_t most,
			fact_fn *take_fact, void *context)
{
	scoped_free struct count *ranked = counts_ranked(counts);
	const struct count *items = in_order ? counts->items : ranked;
	scoped_free char *heading = xasprintf("%" PRId64 " %s", counts->total, label);
	int64_t left = counts->total;

	for (size_t i = 0; i < MIN(counts->count, most); left -= items[i++].all) {
		scoped_free char *text = items[i].all > 1 ? xasprintf("%" PRId64 "x %s",
								      items[i].all, items[i].name) :
							    xstrdup(items[i].name);

		take_fact(context, i ? "" : heading, FACT_WARNING, text);
	}

	scoped_free char *rest = xasprintf("and %" PRId64 " more", left);
	if (left > 0)
		take_fact(context, "", FACT_HEARSAY, rest);
}

static void list_levels(const struct summary *summary, fact_fn *take_fact, void *context)
{
	scoped_buf struct buf text = { 0 };

	for (enum level level = LEVEL_FATAL; level > LEVEL_NONE; level--)
		if (summary->levels[level])
			buf_printf(&text, "%s%" PRId64 " %s", text.length ? ", " : "",
				   summary->levels[level], level_names[level]);
	if (text.length > 0)
		take_fact(context, "levels", FACT_PLAIN, text.data);
}

void summary_list_facts(const struct summary *summary, size_t most, fact_fn *take_fact,
			void *context)
{
	static const char *const labels[] = { "failed", "denied", "expired", "at a limit",
					      "fatal",	"error",  "broken" };
	char first[TIME_TEXT_SIZE], last[TIME_TEXT_SIZE], waited[UNIT_TEXT_SIZE];
	scoped_buf struct buf text = { 0 };

	buf_printf(&text, "%" PRId64, summary->events);
	if (summary->commands)
		buf_printf(&text, ", with %" PRId64 " program%s started", summary->commands,
			   summary->commands == 1 ? "" : "s");
	else if (summary->first_ms)
		buf_printf(&text, ", from %s to %s",
			   time_format_local(summary->first_ms, "%F %T", first),
			   time_format_local(summary->last_ms, "%F %T", last));
	if (summary->is_whole && summary->lists[BY_REASON].total == 0)
		buf_puts(&text, "; nothing was denied");
	take_fact(context, "events", FACT_PLAIN, text.data);
	list_levels(summary, take_fact, context);
	if (summary->plumbing) {
		buf_truncate(&text, 0);
		buf_printf(&text,
			   "%" PRId64 " of the agent's own programs and connections; the filter "
			   "agentsOwn:true lists them",
			   summary->plumbing);
		take_fact(context, "left out", FACT_HEARSAY, text.data);
	}
	if (summary->asked) {
		buf_truncate(&text, 0);
		buf_printf(&text, "%s for a person, on %" PRId64 " request%s",
			   duration_format(summary->waited_ms, waited), summary->asked,
			   summary->asked == 1 ? "" : "s");
		take_fact(context, "waited", FACT_PLAIN, text.data);
	}
	for (size_t i = 0; i < ARRAY_LEN(labels); i++) {
		list_counts(&summary->lists[i], labels[i], i == LIST_FAILED || i == LIST_BROKEN,
			    most, take_fact, context);
		if (i != LIST_FAILED || summary->deep_failures == 0)
			continue;
		buf_truncate(&text, 0);
		buf_printf(&text, "%" PRId64 " further down; the filter event:exec.end lists them",
			   summary->deep_failures);
		take_fact(context, "also failed", FACT_HEARSAY, text.data);
	}
}

void summary_close(struct summary *summary)
{
	for (size_t i = 0; i < summary->source_count; i++) {
		log_reader_close(&summary->readings[i].reader);
		family_free(&summary->readings[i].family);
		strv_free(&summary->readings[i].waiting);
	}
	for (size_t i = 0; i < SUMMARY_LISTS; i++)
		counts_free(&summary->lists[i]);
	free(summary->readings);
	*summary = (struct summary){ 0 };
}
