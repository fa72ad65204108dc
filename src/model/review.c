#include "paddock/model/review.h"

#include <inttypes.h>

const struct field comment_fields[] = {
	FIELD(struct comment, id, "id"),
	FIELD(struct comment, path, "path"),
	FIELD(struct comment, line, "line"),
	FIELD(struct comment, last_line, "lastLine"),
	FIELD(struct comment, text, "text", .fallback = ""),
	FIELD(struct comment, quote, "quote"),
	FIELD(struct comment, author, "author"),
	FIELD(struct comment, is_outdated, "outdated"),
	FIELDS_END,
};

const struct field review_fields[] = {
	FIELD_LIST(struct review, comments, comment_count, comment_fields, "comments"),
	FIELD(struct review, seen, "seen"),
	FIELD(struct review, left_out, "leftOut"),
	FIELD(struct review, looked_at, "lookedAt"),
	FIELD(struct review, looked_in, "lookedIn"),
	FIELD(struct review, last_id, "lastId"),
	FIELD(struct review, texts, "texts"),
	FIELD(struct review, imported, "imported", .omit_empty = true),
	FIELDS_END,
};

bool review_is_left_out(const struct review *review, const char *path, const char *key)
{
	scoped_strv struct strv keys = { 0 };

	json_get_strv(review->left_out, path, &keys);
	return strv_contains(&keys, key);
}

char *comment_place(const struct comment *comment)
{
	if (!comment->path || comment->line == 0)
		return xstrdup(comment->path ? comment->path : "the whole change");
	if (comment->last_line > comment->line)
		return xasprintf("%s:%" PRId64 "-%" PRId64, comment->path, comment->line,
				 comment->last_line);
	return xasprintf("%s:%" PRId64, comment->path, comment->line);
}

char *review_prompt(const struct review *review)
{
	struct buf text = { 0 };

	buf_printf(&text, "Address %s on your changes.",
		   review->comment_count == 1 ? "this review comment" : "these review comments");
	for (const struct comment *each = review->comments;
	     each < review->comments + review->comment_count; each++) {
		scoped_free char *place = comment_place(each);
		scoped_strv struct strv lines = { 0 };

		buf_printf(&text, "\n\n%s%s%s%s:\n", place, each->author ? ", by " : "",
			   each->author ? each->author : "",
			   each->is_outdated ? " (these lines have since changed)" : "");
		strv_split(&lines, each->quote ? each->quote : "", "\r\n");
		strv_each(line, &lines)
			buf_printf(&text, "> %s\n", line);
		buf_puts(&text, each->text);
	}
	return buf_take(&text);
}

void review_free(struct review *review)
{
	fields_free(review_fields, review);
	*review = (struct review){ 0 };
}

/* A line that no call wrote has the key all the same. */
static void write_call(json_object *object, const void *line)
{
	if (!((const struct blame_line *)line)->call)
		json_set(object, "toolCallId", NULL);
}

const struct field blame_line_fields[] = {
	FIELD(struct blame_line, line, "line"),
	FIELD(struct blame_line, checkpoint, "checkpoint"),
	FIELD(struct blame_line, call, "toolCallId"),
	FIELD_CUSTOM(write_call, NULL),
	FIELD(struct blame_line, label, "label", .fallback = ""),
	FIELD(struct blame_line, run, "run", .fallback = ""),
	FIELD_TIME(struct blame_line, at_ms, "at"),
	FIELD(struct blame_line, journal_bytes, "journalBytes"),
	FIELD(struct blame_line, text, "text", .fallback = ""),
	FIELDS_END,
};

const struct field blame_fields[] = {
	FIELD_LIST(struct blame, lines, count, blame_line_fields, "lines"),
	FIELDS_END,
};

void blame_free(struct blame *blame)
{
	fields_free(blame_fields, blame);
}

static const char *const verb_names[] = { "read", "comment", "remove", "see", "leaveOut", "look" };

/* Less the comments. */
static const struct field order_fields[] = {
	FIELD_ENUM(struct review_order, verb, verb_names, "verb"),
	FIELD(struct review_order, path, "path"),
	FIELD(struct review_order, key, "key"),
	FIELD(struct review_order, unmarks, "unmarks"),
	FIELD(struct review_order, checkpoint, "checkpoint"),
	FIELDS_END,
};

void review_order_write(const struct review_order *order, json_object *object)
{
	const struct review given = { (struct comment *)order->comments,
				      .comment_count = order->count };

	fields_write(order_fields, order, object);
	json_set(object, "given", fields_to_json(review_fields, &given));
}

void review_order_read(struct read_review_order *read, json_object *object)
{
	fields_read(order_fields, &read->order, object);
	fields_read(review_fields, &read->given, json_get(object, "given", json_type_object));
	read->order.comments = read->given.comments;
	read->order.count = read->given.comment_count;
}

void read_review_order_free(struct read_review_order *read)
{
	fields_free(order_fields, &read->order);
	review_free(&read->given);
}
