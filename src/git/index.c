#include "paddock/git/index.h"

#include "paddock/base/fs.h"
#include "paddock/base/json.h"
#include "paddock/git/object.h"
#include "paddock/git/stub.h"
#include "paddock/git/tree.h"
#include <endian.h>
#include <unistd.h>

#define HEADER_BYTES 12
#define STAT_BYTES 40
#define SHA1_BYTES 20
#define SHA256_BYTES 32
#define NAME_LENGTH_MASK 0xfff
#define ABSENT ""

enum { FLAG_ASSUMED = 0x8000, FLAG_EXTENDED = 0x4000, EXTENDED_SKIPPED = 0x4000 };

struct parser {
	const unsigned char *at, *end;
	uint32_t version;
	size_t id_size;
	struct buf path;
};

static uint32_t number_at(const unsigned char *at, size_t bytes)
{
	uint32_t value = 0;

	for (size_t i = 0; i < bytes; i++)
		value = value << 8 | at[i];
	return value;
}

/* In version 4 a name starts by saying how much to cut from the one before. */
static bool cut_path(struct parser *parser)
{
	size_t cut = 0;

	while (parser->at < parser->end && cut <= parser->path.length) {
		unsigned char byte = *parser->at++;

		cut = cut << 7 | (byte & 0x7f);
		if (byte & 0x80) {
			cut++;
		} else if (cut <= parser->path.length) {
			buf_truncate(&parser->path, parser->path.length - cut);
			return true;
		}
	}
	return false;
}

static bool read_entry(struct parser *parser, struct git_index_entry *entry)
{
	const unsigned char *start = parser->at;

	if (parser->end - start < (ptrdiff_t)(STAT_BYTES + parser->id_size + 4))
		return false;

	const unsigned char *past_id = start + STAT_BYTES + parser->id_size;
	uint32_t flags = number_at(past_id, 2);
	uint32_t more = flags & FLAG_EXTENDED ? number_at(past_id + 2, 2) : 0;

	parser->at = past_id + (flags & FLAG_EXTENDED ? 4 : 2);
	if (parser->version < 4)
		buf_truncate(&parser->path, 0);
	else if (!cut_path(parser))
		return false;

	size_t length = strnlen((const char *)parser->at, (size_t)(parser->end - parser->at));
	buf_append(&parser->path, parser->at, length);
	parser->at += length + 1;
	if (parser->version < 4)
		parser->at = start + (parser->at - start + 7) / 8 * 8;
	*entry = (struct git_index_entry){ .path = buf_text(&parser->path),
					   .id = start + STAT_BYTES,
					   .id_size = parser->id_size,
					   .mode = number_at(start + 24, 4),
					   .size = number_at(start + 36, 4),
					   .modified_s = number_at(start + 8, 4),
					   .modified_ns = number_at(start + 12, 4),
					   .stage = (int)(flags >> 12 & 3),
					   .is_skipped = more & EXTENDED_SKIPPED,
					   .is_assumed = flags & FLAG_ASSUMED };
	return parser->at <= parser->end &&
	       (flags & NAME_LENGTH_MASK) == MIN(parser->path.length, (size_t)NAME_LENGTH_MASK);
}

static bool parse(const struct buf *index, size_t id_size, uint32_t most, git_index_fn *visit,
		  void *context)
{
	const unsigned char *bytes = (const unsigned char *)index->data;
	struct parser parser = { bytes + HEADER_BYTES, bytes + index->length,
				 number_at(bytes + 4, 4), .id_size = id_size };
	struct git_index_entry entry;
	uint32_t left = MIN(number_at(bytes + 8, 4), most);

	for (; left > 0 && read_entry(&parser, &entry); left--)
		if (visit)
			visit(context, &entry);
	buf_free(&parser.path);
	return left == 0;
}

/* Only the repository's settings name its hash, but with the wrong one no name has its length. */
bool git_index_parse(const struct buf *index, git_index_fn *visit, void *context)
{
	return index->length >= HEADER_BYTES && memcmp(index->data, "DIRC", 4) == 0 &&
	       parse(index, parse(index, SHA1_BYTES, 8, NULL, NULL) ? SHA1_BYTES : SHA256_BYTES,
		     UINT32_MAX, visit, context);
}

void git_index_visit_folder(const char *folder, git_index_fn *visit, void *context)
{
	scoped_fd int dir = fs_open_folder(AT_FDCWD, folder);
	scoped_strv struct strv names = { 0 };

	fs_list(dir, ".", &names);
	strv_each(name, &names) {
		if (!str_eq(name, "index") && !str_after(name, "sharedindex."))
			continue;

		scoped_fd int file = fs_open_beneath(dir, name, O_RDONLY | O_NONBLOCK);
		scoped_buf struct buf index = { 0 };

		if (file >= 0 && fd_read_all(file, &index, GIT_INDEX_MAX_BYTES) == 0)
			git_index_parse(&index, visit, context);
	}
}

void git_index_visit(const char *top, git_index_fn *visit, void *context)
{
	scoped_free char *folder = git_tree_folder(top);

	if (folder)
		git_index_visit_folder(folder, visit, context);
}

static void describe(void *staged, const struct git_index_entry *entry)
{
	buf_printf(staged, "%o %d %d %s%c", entry->mode, entry->stage, entry->is_skipped,
		   entry->path, 0);
	buf_append(staged, entry->id, entry->id_size);
}

bool git_index_stages_alike(const struct buf *one, const struct buf *other)
{
	scoped_buf struct buf first = { 0 };
	scoped_buf struct buf second = { 0 };

	return git_index_parse(one, describe, &first) &&
	       git_index_parse(other, describe, &second) && first.length == second.length &&
	       memcmp(buf_text(&first), buf_text(&second), first.length) == 0;
}

struct staged {
	json_object *files; /* by path: a mode and an id, as git takes them */
	bool is_odd;	    /* it is split, or a merge is under way */
};

static void add_entry(void *context, const struct git_index_entry *entry)
{
	struct staged *staged = context;
	char id[GIT_ID_SIZE];

	git_id_format(entry->id, entry->id_size, id);

	scoped_free char *text = xasprintf("%o %s", entry->mode, id);
	json_set_string(staged->files, entry->path, text);
	staged->is_odd |= entry->stage != 0 || !*entry->path;
}

static bool load(struct staged *staged, const struct buf *index)
{
	staged->files = json_object_new_object();
	return git_index_parse(index, add_entry, staged) && !staged->is_odd;
}

/* Appends the order that carries one path's change over, unless that is a conflict. */
static bool carry(const char *path, const struct staged versions[3], struct buf *orders)
{
	const char *yours = json_get_string(versions[0].files, path, ABSENT),
		   *before = json_get_string(versions[1].files, path, ABSENT),
		   *after = json_get_string(versions[2].files, path, ABSENT);

	if (str_eq(before, after) || str_eq(yours, after))
		return true;
	if (!str_eq(yours, before))
		return false;
	if (*after)
		buf_printf(orders, "%s\t%s", after, path);
	else
		buf_printf(orders, "0%s\t%s", strchr(before, ' '), path);
	buf_putc(orders, '\0');
	return true;
}

static bool write_merged(const char *folder, const struct buf *yours, const struct buf *orders,
			 struct buf *merged)
{
	scoped_git_stub struct git_stub stub = { 0 };
	scoped_tool struct tool git = { .input = orders };
	struct error err;

	if (git_stub_open(&stub, folder, &err) < 0)
		return false;

	scoped_fd int dir = fs_open_folder(AT_FDCWD, stub.path);
	git_stub_tool(&stub, "update-index -z --index-info", &git);
	if (fs_replace(dir, "index", yours->data, yours->length, &err) < 0 ||
	    tool_run(&git, 0, NULL, &err) < 0)
		return false;

	scoped_fd int file = openat(dir, "index", O_RDONLY | O_CLOEXEC);
	return fd_read_all(file, merged, GIT_INDEX_MAX_BYTES) == 0;
}

bool git_index_merge(const char *folder, const struct buf texts[3], struct buf *merged)
{
	struct staged versions[3] = { 0 };
	scoped_buf struct buf orders = { 0 };
	bool is_clean = load(&versions[0], &texts[0]) && load(&versions[1], &texts[1]) &&
			load(&versions[2], &texts[2]);
	json_object_iter each;

	for (size_t side = 1; side < 3 && is_clean; side++)
		json_object_object_foreachC(versions[side].files, each)
			is_clean &= carry(each.key, versions, &orders);
	for (size_t i = 0; i < 3; i++)
		json_object_put(versions[i].files);
	return is_clean && write_merged(folder, &texts[0], &orders, merged);
}

size_t git_index_count(const char *folder)
{
	scoped_fd int dir = fs_open_folder(AT_FDCWD, folder);
	scoped_strv struct strv names = { 0 };
	size_t most = 0;

	fs_list(dir, ".", &names);
	strv_each(name, &names) {
		bool is_index = str_eq(name, "index") || str_after(name, "sharedindex.");
		scoped_fd int file = is_index ? fs_open_beneath(dir, name, O_RDONLY | O_NONBLOCK) :
						-1;
		uint32_t count;

		if (file >= 0 && pread(file, &count, sizeof(count), 8) == sizeof(count))
			most = MAX(most, be32toh(count));
	}
	return most;
}
