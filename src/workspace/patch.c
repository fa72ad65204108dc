#include "paddock/workspace/patch.h"

#include <zlib.h>

#include "paddock/base/units.h"
#include "paddock/files/linediff.h"
#include "paddock/git/object.h"

#define CONTENT_MAX_BYTES (256 * MIB)
#define BINARY_LINE_BYTES 52

struct half {
	const char *path;
	struct node node;
	struct buf bytes;
};

static void append_path(struct buf *out, const char *prefix, const char *path)
{
	bool is_plain = true;

	for (const unsigned char *at = (const unsigned char *)path; *at; at++)
		is_plain &= *at > ' ' && *at < 0x7f && *at != '"' && *at != '\\';
	buf_printf(out, "%s%s", is_plain ? "" : "\"", prefix);
	for (const unsigned char *at = (const unsigned char *)path; *at; at++)
		if (*at < ' ' || *at >= 0x7f)
			buf_printf(out, "\\%03o", *at);
		else
			buf_printf(out, *at == '"' || *at == '\\' ? "\\%c" : "%c", *at);
	buf_puts(out, is_plain ? "" : "\"");
}

static void append_line(struct buf *out, const char *words, const char *prefix,
			const struct half *half)
{
	buf_puts(out, words);
	if (node_has_content(&half->node))
		append_path(out, prefix, half->path);
	buf_puts(out, node_has_content(&half->node) ? "\n" : "/dev/null\n");
}

static const char *git_mode(const struct node *node)
{
	if (node->type == NODE_LINK)
		return "120000";
	return node->mode & 0100 ? "100755" : "100644";
}

static void append_blob_id(struct buf *out, bool is_sha256, const struct half *half)
{
	char id[GIT_ID_SIZE];

	git_blob_id(&half->bytes, is_sha256, id);
	if (!node_has_content(&half->node))
		memset(id, '0', strlen(id));
	buf_puts(out, id);
}

/* Deflated, in base 85, with each line's length as a letter in front. */
static void append_literal(struct buf *out, const struct buf *bytes)
{
	static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxy"
				     "z!#$%&()*+-;<=>?@^_`{|}~";
	uLongf size = compressBound(bytes->length);
	scoped_free uint8_t *packed = xcalloc(size + 4, 1);

	compress(packed, &size, (const Bytef *)buf_text(bytes), bytes->length);
	buf_printf(out, "literal %zu\n", bytes->length);
	for (size_t at = 0; at < size; at += BINARY_LINE_BYTES) {
		size_t length = MIN(size - at, (size_t)BINARY_LINE_BYTES);

		buf_putc(out, digits[9 + length]);
		for (const uint8_t *group = packed + at; group < packed + at + length; group += 4) {
			uint32_t value = (uint32_t)group[0] << 24 | (uint32_t)group[1] << 16 |
					 (uint32_t)group[2] << 8 | group[3];

			for (uint32_t place = 85U * 85 * 85 * 85; place > 0; place /= 85)
				buf_putc(out, digits[value / place % 85]);
		}
		buf_putc(out, '\n');
	}
	buf_putc(out, '\n');
}

static void append_names(struct buf *out, const struct half *old, const struct half *new)
{
	buf_puts(out, "diff --git ");
	append_path(out, "a/", old->path);
	buf_putc(out, ' ');
	append_path(out, "b/", new->path);
	buf_putc(out, '\n');
}

static void append_header(struct buf *out, const struct half *old, const struct half *new)
{
	append_names(out, old, new);
	if (!node_has_content(&old->node))
		buf_printf(out, "new file mode %s\n", git_mode(&new->node));
	else if (!node_has_content(&new->node))
		buf_printf(out, "deleted file mode %s\n", git_mode(&old->node));
	else if (!str_eq(git_mode(&old->node), git_mode(&new->node)))
		buf_printf(out, "old mode %s\nnew mode %s\n", git_mode(&old->node),
			   git_mode(&new->node));
	if (str_eq(old->path, new->path))
		return;
	if (node_is_like(&old->node, &new->node))
		buf_puts(out, "similarity index 100%\n");
	append_line(out, "rename from ", "", old);
	append_line(out, "rename to ", "", new);
}

static int append_content(struct buf *out, bool is_sha256, struct half *old, struct half *new,
			  bool whole, struct patch_count *count, struct error *err)
{
	bool is_huge = MAX(old->node.size, new->node.size) > CONTENT_MAX_BYTES;

	if (!is_huge && (node_read(&old->node, &old->bytes, CONTENT_MAX_BYTES) < 0 ||
			 node_read(&new->node, &new->bytes, CONTENT_MAX_BYTES) < 0))
		return error_errno(err, "cannot read %s", new->path);
	count->is_binary |= is_huge || strlen(buf_text(&old->bytes)) < old->bytes.length ||
			    strlen(buf_text(&new->bytes)) < new->bytes.length;
	if (count->is_binary && (is_huge || !whole)) {
		buf_puts(out, "Binary files differ\n");
		return 0;
	}
	buf_puts(out, "index ");
	append_blob_id(out, is_sha256, old);
	buf_puts(out, "..");
	append_blob_id(out, is_sha256, new);
	if (old->node.type == new->node.type && str_eq(git_mode(&old->node), git_mode(&new->node)))
		buf_printf(out, " %s", git_mode(&new->node));
	buf_putc(out, '\n');
	if (count->is_binary) {
		buf_puts(out, "GIT binary patch\n");
		append_literal(out, &new->bytes);
		append_literal(out, &old->bytes);
	} else if (old->bytes.length + new->bytes.length > 0) {
		append_line(out, "--- ", "a/", old);
		append_line(out, "+++ ", "b/", new);

		struct line_counts lines = linediff(&old->bytes, &new->bytes, out);

		count->added += lines.added;
		count->removed += lines.removed;
	}
	return 0;
}

static int append_pair(struct buf *out, bool is_sha256, struct half old, struct half new,
		       bool whole, struct patch_count *count, struct error *err)
{
	bool is_alike = node_is_like(&old.node, &new.node);

	if ((!node_has_content(&old.node) && !node_has_content(&new.node)) ||
	    (is_alike && str_eq(old.path, new.path) &&
	     str_eq(git_mode(&old.node), git_mode(&new.node))))
		return 0;
	append_header(out, &old, &new);

	int result = is_alike ? 0 : append_content(out, is_sha256, &old, &new, whole, count, err);
	buf_free(&old.bytes);
	buf_free(&new.bytes);
	return result;
}

struct node patch_before(const struct changes *changes, const struct change *change)
{
	if (!change->differs)
		return change->last;
	if (change->partner)
		return change->partner->before;
	if (change->before.type == NODE_UNKNOWN && !changes->is_span)
		return node_at(changes->workspace->host, change->path);
	return change->before;
}

int patch_append(struct buf *out, const struct changes *changes, const struct change *change,
		 bool whole, struct patch_count *count, struct error *err)
{
	const char *commit = changes->workspace->commit;
	bool is_sha256 = commit && strlen(commit) == GIT_ID_SIZE - 1;
	const struct half old = { (change->partner ? change->partner : change)->path,
				  .node = patch_before(changes, change) };
	const struct half new = { change->path, .node = change->after },
			  none = { .path = change->path };

	*count = (struct patch_count){ 0 };
	if (old.node.type == NODE_UNKNOWN || new.node.type == NODE_UNKNOWN) {
		count->is_binary = true;
		append_names(out, &old, &new);
		buf_puts(out, "Binary files differ\n");
		return 0;
	}
	if (old.node.type == new.node.type)
		return append_pair(out, is_sha256, old, new, whole, count, err);
	return append_pair(out, is_sha256, old, none, whole, count, err) < 0 ?
		       -1 :
		       append_pair(out, is_sha256, none, new, whole, count, err);
}
