#include "paddock/logview/counts.h"

#include "paddock/base/text.h"

#define NAMES_MAX 2000
#define NAME_MAX_BYTES 300

struct count *counts_add(struct counts *counts, const char *name, int64_t times)
{
	bool is_long = strnlen(name, NAME_MAX_BYTES + 1) > NAME_MAX_BYTES;
	scoped_free char *cut =
		is_long ? xasprintf("%.*s...", (int)utf8_whole_length(name, NAME_MAX_BYTES), name) :
			  NULL;
	int64_t place = json_get_int(counts->places, cut ? cut : name, -1);

	if (place < 0 && counts->count >= NAMES_MAX && !str_eq(name, COUNTS_OTHERS))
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

void counts_free(struct counts *counts)
{
	for (size_t i = 0; i < counts->count; i++)
		free(counts->items[i].name);
	free(counts->items);
	json_object_put(counts->places);
	*counts = (struct counts){ 0 };
}
