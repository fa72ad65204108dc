/*
 * json-c keeps no lines and takes the last of two equal keys, so a scan goes first. It notes where
 * things are and blanks comments and trailing commas; json-c then decides, strictly, on the rest.
 */
#include "paddock/policy/document.h"

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/suggest.h"
#include "paddock/base/text.h"
#include "paddock/store/state.h"

#define DEPTH_MAX 32
#define NOTE_BYTES 150 /* beside its path */
#define NOTES_MAX_BYTES ((size_t)16 << 20)

struct level {
	json_object *keys; /* those seen so far; NULL in an array */
	size_t path_length;
	int index;
};

struct scan {
	struct document *document;
	char *text;
	int line;
	struct level levels[DEPTH_MAX];
	int depth;
	struct buf path;
	size_t noted_bytes;
	bool at_member;	   /* the next token starts a key or an element */
	const char *comma; /* the last token, if it was a comma that follows something */
};

static void blank(const struct scan *scan, const char *start, const char *end)
{
	for (char *at = scan->text + (start - scan->text); at < end; at++)
		*at = *at == '\n' ? '\n' : ' ';
}

/* Each note holds a whole path, so a short text could make a great deal of them. */
static void note_line(struct scan *scan)
{
	scan->noted_bytes += NOTE_BYTES + scan->path.length;
	if (scan->noted_bytes <= NOTES_MAX_BYTES)
		json_set_int(scan->document->lines, buf_text(&scan->path), scan->line);
}

static int note_key(struct scan *scan, const char *token, size_t length, struct error *err)
{
	const struct level *level = &scan->levels[scan->depth - 1];
	scoped_free char *quoted = xstrndup(token, length);
	scoped_json json_object *decoded = json_tokener_parse(quoted);
	const char *key = decoded ? json_object_get_string(decoded) : quoted;
	int64_t first = json_get_int(level->keys, key, 0);

	buf_truncate(&scan->path, level->path_length);
	buf_printf(&scan->path, "%s%.100s", level->path_length ? "." : "", key);
	if (first)
		return error_set(err, "%s: this key is also on line %d; keep one of the two",
				 scan->path.data, (int)first);
	json_set_int(level->keys, key, scan->line);
	note_line(scan);
	return 0;
}

static int take_string(struct scan *scan, struct json_token token, bool is_key, struct error *err)
{
	for (const char *at = token.start; at < token.end; at += *at == '\\' ? 2 : 1)
		if (str_after(at, "\\u0000"))
			return error_set(err, "a text cannot hold \\u0000; take it out");
	if (token.is_unclosed)
		return error_set(err, "this text never ends; close it with \" on its line");
	return is_key ? note_key(scan, token.start, (size_t)(token.end - token.start), err) : 0;
}

static int descend(struct scan *scan, bool is_object, struct error *err)
{
	if (scan->depth == DEPTH_MAX)
		return error_set(err, "this is nested more than %d deep; no policy needs that",
				 DEPTH_MAX);
	scan->levels[scan->depth++] = (struct level){ is_object ? json_object_new_object() : NULL,
						      .path_length = scan->path.length };
	scan->at_member = true;
	return 0;
}

static int take_token(struct scan *scan, struct json_token token, struct error *err)
{
	struct level *level = scan->depth > 0 ? &scan->levels[scan->depth - 1] : NULL;
	bool starts_member = level && scan->at_member;
	const char *comma = TAKE(scan->comma);

	scan->at_member = token.kind == JSON_COMMA;
	if (starts_member && !level->keys) {
		buf_truncate(&scan->path, level->path_length);
		buf_printf(&scan->path, "[%d]", level->index++);
		note_line(scan);
	}
	if (token.kind == JSON_STRING)
		return take_string(scan, token, starts_member && level->keys, err);
	if (*token.start == '\'')
		return error_set(err, "JSON has no single quotes; use \"");
	if (token.kind == JSON_COMMA && !starts_member)
		scan->comma = token.start;
	if (token.kind == JSON_OBJECT_START || token.kind == JSON_LIST_START)
		return descend(scan, token.kind == JSON_OBJECT_START, err);
	if (level && (token.kind == JSON_OBJECT_END || token.kind == JSON_LIST_END)) {
		if (comma)
			blank(scan, comma, comma + 1);
		json_release(&scan->levels[--scan->depth].keys);
	}
	return 0;
}

static int scan_text(struct document *document, char *text, struct error *err)
{
	struct scan scan = { document, text, .line = 1 };
	struct json_scanner scanner = { text, text + strlen(text), .has_comments = true };
	int result = 0;

	for (const char *counted = text; result == 0 && scanner.at < scanner.end;) {
		struct json_token token = json_scan(&scanner);

		while (counted < token.start)
			scan.line += *counted++ == '\n';
		if (token.kind == JSON_COMMENT && token.is_unclosed)
			result = error_set(err, "this comment never ends; close it with */");
		else if (token.kind == JSON_COMMENT)
			blank(&scan, token.start, token.end);
		else if (token.kind != JSON_END)
			result = take_token(&scan, token, err);
	}
	while (scan.depth > 0)
		json_release(&scan.levels[--scan.depth].keys);
	buf_free(&scan.path);
	return result < 0 ? error_context(err, "%s:%d", document->name, scan.line) : 0;
}

static int blame_offset(const struct document *document, const char *text, size_t offset,
			struct error *err)
{
	int line = 1, column = 1;

	for (size_t i = 0; i < offset && text[i]; i++) {
		line += text[i] == '\n';
		column = text[i] == '\n' ? 1 : column + 1;
	}
	return error_context(err, "%s:%d:%d", document->name, line, column);
}

static int decode(struct document *document, const struct buf *text, struct error *err)
{
	json_tokener *parser = json_tokener_new_ex(DEPTH_MAX + 1);
	const char *start = buf_text(text);

	json_tokener_set_flags(parser, JSON_TOKENER_STRICT);
	document->root = json_tokener_parse_ex(parser, start, (int)text->length + 1);

	enum json_tokener_error failure = json_tokener_get_error(parser);
	size_t end = json_tokener_get_parse_end(parser);
	json_tokener_free(parser);
	if (!start[strspn(start, " \t\r\n")])
		error_set(err, "the file is empty; write {} for one that sets nothing");
	else if (failure == json_tokener_error_parse_eof || failure == json_tokener_continue)
		error_set(err, "the file ends too soon; close every { and [");
	else if (failure != json_tokener_success)
		error_set(err, "not JSON: %s; look just before for a missing comma, colon or quote",
			  json_tokener_error_desc(failure));
	else if (!json_object_is_type(document->root, json_type_object))
		error_set(err, "a policy is one object; put its keys in { }");
	else
		return 0;
	return blame_offset(document, start, end, err);
}

int document_parse(struct document *document, const char *name, const struct buf *bytes,
		   struct error *err)
{
	scoped_buf struct buf text = { 0 };

	document->name = xstrdup(name);
	document->lines = json_object_new_object();
	text_decode(&text, buf_text(bytes), bytes->length);
	buf_putc(&text, ' ');
	if (strlen(text.data) < text.length) {
		error_set(err, "this is a NUL byte, which no text has; save the file as UTF-8");
		return blame_offset(document, text.data, text.length, err);
	}
	if (json_check_size(text.data, text.length, err) < 0)
		return error_context(err, "%s", name);
	return scan_text(document, text.data, err) < 0 ? -1 : decode(document, &text, err);
}

int document_load_users(struct document *document, const char *name, struct error *err)
{
	scoped_free char *folder = config_path();
	scoped_free char *path = path_join(folder, name);
	scoped_fd int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	scoped_buf struct buf bytes = { 0 };

	if (file < 0 && !fs_exists(AT_FDCWD, path))
		return 0;
	if (fd_read_all(file, &bytes, DOCUMENT_MAX_BYTES) < 0)
		return error_errno(err, "cannot read %s", path);
	return document_parse(document, path, &bytes, err);
}

int document_blame(const struct document *document, const char *path, struct error *err)
{
	return error_context(err, "%s:%d: %s", document->name,
			     (int)json_get_int(document->lines, path, 1), path);
}

static const char *const type_words[] = {
	[json_type_null] = "null",
	[json_type_boolean] = "true or false",
	[json_type_double] = "a number",
	[json_type_int] = "a number",
	[json_type_object] = "an object in { }",
	[json_type_array] = "a list in [ ]",
	[json_type_string] = "a text in quotes",
};

int document_expect(const struct document *document, const char *path, json_object *value,
		    json_type type, struct error *err)
{
	if (json_object_is_type(value, type))
		return 0;
	error_set(err, "this is %s; write %s", type_words[json_object_get_type(value)],
		  type_words[type]);
	return document_blame(document, path, err);
}

int document_refuse_key(const struct document *document, const char *path, const char *key,
			const struct strv *known, struct error *err)
{
	scoped_free char *list = strv_join(known, ", ");

	error_set(err, "there is no such key");
	if (!suggest_nearest(err, key, known))
		error_advise(err, "here there can be %s", list);
	return document_blame(document, path, err);
}

static int check_member(const struct document *document, const char *path, const char *key,
			json_object *value, const struct schema *schema, struct error *err)
{
	scoped_strv struct strv known = { 0 };

	for (const struct schema *row = schema; row->key; row++) {
		bool is_any = str_eq(row->key, "*");

		if (row->list_keys)
			row->list_keys(&known);
		else
			strv_push(&known, row->key);
		if (!is_any &&
		    !(row->list_keys ? strv_contains(&known, key) : str_eq(row->key, key)))
			continue;
		if (row->type && document_expect(document, path, value, row->type, err) < 0)
			return -1;
		if (row->check && row->check(is_any ? key : json_object_get_string(value), err) < 0)
			return document_blame(document, path, err);
		if (!row->within)
			return 0;
		return document_check(document, path, value, row->type, row->within, err);
	}
	return document_refuse_key(document, path, key, &known, err);
}

int document_check(const struct document *document, const char *path, json_object *value,
		   json_type type, const struct schema *within, struct error *err)
{
	json_object *item;

	if (document_expect(document, path, value, type, err) < 0)
		return -1;
	if (type == json_type_array) {
		json_each(item, value) {
			scoped_free char *inner = xasprintf("%s[%zu]", path, item_at);

			if (check_member(document, inner, "[]", item, within, err) < 0)
				return -1;
		}
		return 0;
	}
	json_object_object_foreach(value, key, member) {
		scoped_free char *inner = xasprintf("%s%s%.100s", path, *path ? "." : "", key);

		if (check_member(document, inner, key, member, within, err) < 0)
			return -1;
	}
	return 0;
}

void document_part(const struct document *document, const char *key, struct document *part)
{
	scoped_free char *prefix = xasprintf("%s.", key);

	*part = (struct document){ xstrdup(document->name),
				   json_object_get(json_get(document->root, key, json_type_object)),
				   .lines = json_object_new_object() };
	json_object_object_foreach(document->lines, path, line)
		if (str_after(path, prefix))
			json_set(part->lines, str_after(path, prefix), json_object_get(line));
}

void document_free(struct document *document)
{
	free(TAKE(document->name));
	free(TAKE(document->folder));
	json_release(&document->root);
	json_release(&document->lines);
}
