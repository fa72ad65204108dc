#include "amend.h"

#include "objects.h"
#include "paddock/base/clock.h"
#include "paddock/base/fd.h"
#include "paddock/base/path.h"

struct amending {
	struct database *db;
	const struct amendment *next, *end;
	struct error *err;
	bool has_failed;
};

void amendments_add(struct amendments *list, struct amendment amendment)
{
	list->items = xgrow(list->items, list->count, sizeof(amendment));
	list->items[list->count++] = amendment;
}

static struct entry refuse(struct amending *amending, const char *path, const char *why)
{
	if (!amending->has_failed)
		error_set(amending->err, "%.300s: %s", path, why);
	amending->has_failed = true;
	return (struct entry){ 0 };
}

static struct entry store_content(struct amending *amending, const struct amendment *amendment)
{
	const struct node *node = &amendment->node;
	struct entry entry = { .mode = node->type == NODE_LINK ? S_IFLNK | 0777 :
								 S_IFREG | node->mode,
			       .size = node->size,
			       .modified_ns = clock_wall_ms() * 1000000 };
	scoped_fd int file = node->type == NODE_FILE && !node->bytes && !node->store ?
				     node_open(node) :
				     -1;
	scoped_buf struct buf bytes = { 0 };

	if (file >= 0)
		entry.number = objects_put_file(amending->db, file, &entry.size);
	else if (node_read(node, &bytes, SIZE_MAX / 2) == 0)
		entry.number = objects_put(amending->db, buf_text(&bytes), bytes.length);
	else
		entry.number = -1;
	return entry.number < 0 ? refuse(amending, amendment->path, "it cannot be read") : entry;
}

static struct entry amend_at(struct amending *amending, const char *path, struct entry now);

static int by_name(const void *one, const void *other)
{
	return strcmp(*(const char *const *)one, *(const char *const *)other);
}

/* Says whether anything is left in it. */
static bool amend_listing(struct amending *amending, const char *path, const struct entry *now,
			  struct listing *listing, struct strv *names)
{
	scoped_listing struct listing added = { 0 };
	bool holds_any = false;

	listing_load(listing, amending->db, now);
	while (amending->next < amending->end &&
	       (!*path || path_within(amending->next->path, path))) {
		const char *below = amending->next->path + strlen(path) + (*path != '\0');

		strv_adopt(names, xstrndup(below, strcspn(below, "/")));

		const char *name = names->items[names->count - 1];
		scoped_free char *child = node_path_below(path, name);
		struct entry *old = listing->count ?
					    bsearch((void *)&name, listing->items, listing->count,
						    sizeof(*old), by_name) :
					    NULL;
		struct entry new = amend_at(amending, child, old ? *old : (struct entry){ 0 });

		new.name = name;
		*(old ? old : listing_add(&added, new)) = new;
	}
	for (size_t i = 0; i < added.count; i++)
		listing_add(listing, added.items[i]);
	listing_sort(listing);
	for (size_t i = 0; i < listing->count; i++)
		holds_any |= listing->items[i].mode != 0;
	return holds_any;
}

static struct entry amend_at(struct amending *amending, const char *path, struct entry now)
{
	const struct amendment *own = amending->next < amending->end &&
						      str_eq(amending->next->path, path) ?
					      amending->next++ :
					      NULL;
	scoped_listing struct listing listing = { 0 };
	scoped_strv struct strv names = { 0 };

	if (now.mode && now.keeping != KEPT_COPY && now.keeping != KEPT_LARGE)
		refuse(amending, path, "no checkpoint keeps it, so it is left as it is");

	bool holds_any = amend_listing(amending, path, &now, &listing, &names);
	if (holds_any && (own ? node_has_content(&own->node) : entry_has_content(&now)))
		return refuse(amending, path,
			      "the run has a file where a folder is to be, or the reverse");
	if (own && node_has_content(&own->node))
		return store_content(amending, own);
	if (!holds_any && own && own->node.type != NODE_FOLDER)
		return (struct entry){ 0 };
	if (!holds_any && !own && !S_ISDIR(now.mode))
		return now;
	if (!S_ISDIR(now.mode))
		now = (struct entry){ .mode = S_IFDIR | 0755 };
	now.number = listing_store(&listing, amending->db);
	return now;
}

static int by_part_and_path(const void *one, const void *other)
{
	int order = ((const struct amendment *)one)->is_gits -
		    ((const struct amendment *)other)->is_gits;

	return order ? order : node_path_order(one, other);
}

int64_t tree_amend(struct history *history, int64_t tree, struct amendments *list,
		   struct error *err)
{
	struct amending amending = { &history->db, list->items, list->items, .err = err };
	struct entry parts[PART_COUNT];

	if (list->count > 1)
		qsort(list->items, list->count, sizeof(struct amendment), by_part_and_path);
	for (enum part part = 0; part < PART_COUNT; part++) {
		while (amending.end < list->items + list->count &&
		       amending.end->is_gits == (part == PART_GIT))
			amending.end++;
		parts[part] = tree_part(&history->db, tree, part);
		if (amending.next < amending.end)
			parts[part] = amend_at(&amending, "", parts[part]);
	}
	return amending.has_failed ? -1 : tree_store(&history->db, parts);
}
