#include "paddock/inbox/tally.h"

#include "paddock/base/units.h"

#define NAMES_MAX 64
#define FLUSH_MS MINUTE_MS
#define OTHER_NAMES "(others)"

struct tally_count {
	enum request_kind kind;
	char *name;
	int64_t count;
	struct traffic traffic;
};

void tally_flush(struct tally *tally)
{
	for (size_t i = 0; i < tally->count; i++) {
		struct tally_count *entry = &tally->counts[i];

		journal_note(tally->journal,
			     event_folded(entry->kind, entry->name, entry->count, entry->traffic));
		free(entry->name);
	}
	free(TAKE(tally->counts));
	tally->count = 0;
	timer_stop(&tally->flush);
}

static void on_flush(void *context)
{
	tally_flush(context);
}

void tally_open(struct tally *tally, struct loop *loop, struct journal *journal, int64_t cap)
{
	*tally = (struct tally){ journal, .cap = cap };
	timer_init(&tally->flush, loop, on_flush, tally);
}

static struct tally_count *find_count(struct tally *tally, enum request_kind kind, const char *name)
{
	for (size_t i = 0; i < tally->count; i++)
		if (tally->counts[i].kind == kind && str_eq(tally->counts[i].name, name))
			return &tally->counts[i];
	if (tally->count >= NAMES_MAX && !str_eq(name, OTHER_NAMES))
		return find_count(tally, kind, OTHER_NAMES);
	if (!tally->has_folded)
		journal_note(tally->journal,
			     event_limit("journal", tally->cap,
					 "the journal has reached its cap, so from here what is "
					 "allowed unasked is only counted"));
	tally->has_folded = true;
	timer_hasten(&tally->flush, FLUSH_MS);
	tally->counts = xreallocarray(tally->counts, tally->count + 1, sizeof(*tally->counts));
	tally->counts[tally->count] = (struct tally_count){ kind, .name = xstrdup(name) };
	return &tally->counts[tally->count++];
}

static bool is_routine(const struct request *request, enum decider by)
{
	return by != BY_HUMAN && request->kind <= KIND_TOOL;
}

static int append(struct tally *tally, json_object *event, bool is_counted, struct error *err)
{
	off_t before = tally->journal->size;
	int result = journal_append(tally->journal, event, err);

	tally->routine_bytes += is_counted ? tally->journal->size - before : 0;
	return result;
}

int tally_decision(struct tally *tally, const struct request *request, enum decider by,
		   const char *reason, struct error *err)
{
	if (!is_routine(request, by) || tally->journal->size < tally->cap)
		return append(tally, event_decision(request, true, by, reason),
			      is_routine(request, by), err);
	find_count(tally, request->kind, request->tool_name)->count++;
	return 0;
}

void tally_traffic(struct tally *tally, const struct request *request, enum decider by,
		   json_object *event, struct traffic traffic)
{
	struct error ignored;

	if (!is_routine(request, by) || tally->journal->size < tally->cap) {
		append(tally, event, true, &ignored);
		return;
	}
	json_object_put(event);

	struct tally_count *entry = find_count(tally, request->kind, request->tool_name);
	entry->traffic.sent += traffic.sent;
	entry->traffic.received += traffic.received;
}

void tally_failure(struct tally *tally, json_object *event)
{
	struct error ignored;

	if (tally->journal->size < tally->cap)
		append(tally, event, true, &ignored);
	else
		json_object_put(event);
}
