#include "file_tree.h"

#include "paddock/base/path.h"
#include "paddock/logview/changefacts.h"

#define DEPTH_MOST 8

/* A file, or a folder on the way to one. */
struct tree_row {
	int file;
	int depth;
	const char *name; /* of a folder, within its file's path; or NULL */
	int length;
};

static const char *path_at(json_object *files, size_t index)
{
	return index < json_count(files) ?
		       json_get_string(json_object_array_get_idx(files, index), "path", "") :
		       "";
}

/* Each folder that the file before was not in gets a row. `rows` may be NULL. */
static int list_rows(json_object *files, struct tree_row **rows)
{
	int count = 0;

	for (size_t i = 0; i < json_count(files); i++) {
		const char *path = path_at(files, i), *before = i ? path_at(files, i - 1) : "";
		int depth = 0;

		for (const char *name = path, *end; name; name = end ? end + 1 : NULL, depth++) {
			end = strchr(name, '/');
			if (end && strncmp(path, before, (size_t)(end + 1 - path)) == 0)
				continue;
			if (rows) {
				*rows = xgrow(*rows, (size_t)count, sizeof(**rows));
				(*rows)[count] = (struct tree_row){ (int)i, MIN(depth, DEPTH_MOST),
								    end ? name : NULL,
								    end ? (int)(end + 1 - name) :
									  0 };
			}
			count++;
		}
	}
	return count;
}

int file_tree_rows(json_object *files)
{
	return list_rows(files, NULL);
}

bool file_is_seen(const struct review *review, json_object *file)
{
	return str_eq(json_get_string(review->seen, json_get_string(file, "path", ""), "-"),
		      json_get_string(file, "digest", ""));
}

static int count_comments(const struct review *review, const char *path)
{
	int count = 0;

	for (size_t i = 0; i < review->comment_count; i++)
		count += review->comments[i].path && str_eq(review->comments[i].path, path);
	return count;
}

static void draw_file(const struct file_tree *tree, struct pen pen, json_object *file, int depth)
{
	scoped_change_words struct change_words words = change_words_of(file);
	const char *path = json_get_string(file, "path", "");
	bool is_risky = json_get_string(file, "risk", NULL) != NULL,
	     is_seen = file_is_seen(tree->review, file);
	enum role usual = json_get_bool(file, "ignored") || is_seen ? ROLE_DIM : ROLE_TEXT;
	enum role of_letter = words.letter == 'A' ? ROLE_GOOD :
			      words.letter == 'D' ? ROLE_BAD :
						    ROLE_TEXT;
	const char *mark = strv_contains(tree->marks, path) ? "*" :
			   is_seen			    ? canvas_glyph("✓", "v") :
							      " ";
	int comments = count_comments(tree->review, path);
	scoped_free char *count = xasprintf(" #%d", comments);

	pen_printf(&pen, ROLE_KEY, "%c%s%*s", pen.on_selection ? '>' : ' ', mark, depth, "");
	pen_printf(&pen, of_letter, "%c ", words.letter);
	pen_right(&pen, ROLE_DIM, json_get_bool(file, "applied") ? "applied" : words.amount);
	pen_right(&pen, ROLE_WAITING, is_risky ? " ! " : " ");
	pen_right(&pen, ROLE_KEY, comments ? count : "");
	pen_right(&pen, ROLE_WAITING,
		  json_get(tree->review->left_out, path, json_type_array) ? " x" : "");
	pen_text(&pen, is_risky ? ROLE_WAITING : usual, path_base(path));
}

void file_tree_draw(const struct file_tree *tree, struct rect inside, int *top)
{
	scoped_free struct tree_row *rows = NULL;
	int count = list_rows(tree->files, &rows);

	for (int i = 0; i < count; i++)
		if (rows[i].file == tree->selected)
			*top = scroll_to_show(*top, i, inside.height, count);
	for (int i = *top; rows && i < MIN(count, *top + inside.height); i++) {
		struct pen pen = pen_at_item(inside, i - *top,
					     !rows[i].name && rows[i].file == tree->selected);

		if (rows[i].name)
			pen_printf(&pen, ROLE_DIM, "  %*s%.*s", rows[i].depth, "", rows[i].length,
				   rows[i].name);
		else
			draw_file(tree, pen,
				  json_object_array_get_idx(tree->files, (size_t)rows[i].file),
				  rows[i].depth);
	}
}
