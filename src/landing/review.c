#include "paddock/landing/review.h"

#include <errno.h>
#include <inttypes.h>

#include "paddock/base/fs.h"
#include "paddock/base/text.h"
#include "paddock/base/units.h"
#include "paddock/files/linediff.h"
#include "paddock/files/overlay.h"
#include "paddock/secrets/secrets.h"
#include "paddock/store/task.h"
#include "paddock/workspace/workspace.h"

#define FILE_MAX_BYTES (16 * MIB)
#define QUOTED_MAX_LINES 12
#define QUOTED_MAX_BYTES 800

static int read_node(const struct node *file, const char *path, struct buf *text, struct error *err)
{
	errno = file->type == NODE_FOLDER ? EISDIR : ENOENT;
	if (file->type == NODE_FILE && node_read(file, text, FILE_MAX_BYTES) == 0)
		return 0;
	return error_errno(err, "cannot read the run's %s", path);
}

int review_read_file(const struct run *run, int run_dir, const char *path, struct buf *text,
		     struct error *err)
{
	scoped_workspace struct workspace workspace = WORKSPACE_INIT;
	scoped_fd int host = fs_open_exact(run->plan.workspace, O_RDONLY | O_DIRECTORY);
	struct node file = node_at(host, path);

	if (plan_keeps_changes(&run->plan) && workspace_open(&workspace, run, run_dir, err) < 0)
		return -1;
	if (run->plan.mode == MODE_REVIEW)
		file = overlay_find((int[]){ workspace.tree, host }, 2, path);
	else if (run->plan.mode == MODE_WORKTREE)
		file = workspace_find(&workspace, path);
	return read_node(&file, path, text, err);
}

/* A line that has gone is taken to be where what came before it now ends. */
static int64_t follow_line(int64_t line, const int *origins, size_t count, bool *has_changed)
{
	size_t before = 0;

	for (size_t i = 0; i < count && origins[i] < line; i++) {
		if (origins[i] == line - 1)
			return (int64_t)i + 1;
		before = origins[i] >= 0 ? i + 1 : before;
	}
	*has_changed = true;
	return (int64_t)MAX(MIN(before + 1, count), (size_t)1);
}

static void follow_file(struct review *review, const char *path, const struct buf *old,
			const struct buf *new)
{
	size_t count;
	scoped_free int *origins = linediff_origins(old, new, &count);

	for (struct comment *each = review->comments;
	     each < review->comments + review->comment_count; each++) {
		if (!each->path || !str_eq(each->path, path) || each->line == 0)
			continue;
		each->line = follow_line(each->line, origins, count, &each->is_outdated);
		each->last_line = follow_line(each->last_line, origins, count, &each->is_outdated);
		each->last_line = MAX(each->last_line, each->line);
	}
}

struct reviewing {
	const struct run *run;
	int run_dir;
	struct review *review;
};

/* The text is kept, and lines of it go to the agent, so it has stand-ins for any secrets. */
static int read_text(const struct reviewing *state, const char *path, struct buf *text,
		     struct error *err)
{
	scoped_secrets struct secrets found = { 0 };

	if (review_read_file(state->run, state->run_dir, path, text, err) < 0)
		return -1;
	if (secrets_are_likely_in(path) && secrets_find(&found, path, text)) {
		buf_truncate(text, 0);
		buf_append(text, found.shown.data, found.shown.length);
	}
	return 0;
}

/* While a file is missing, as in the middle of an edit, its comments wait where they were. */
static void follow_lines(const struct reviewing *state)
{
	struct review *review = state->review;
	scoped_json json_object *before = review->texts;

	review->texts = json_object_new_object();
	for (size_t i = 0; i < review->comment_count; i++) {
		const char *path = review->comments[i].path;
		json_object *stored = path ? json_get(before, path, json_type_string) : NULL;
		scoped_buf struct buf old = { 0 };
		scoped_buf struct buf new = { 0 };

		if (!stored || json_get(review->texts, path, json_type_string))
			continue;
		buf_append(&old, json_object_get_string(stored),
			   (size_t)json_object_get_string_len(stored));

		bool is_there = read_text(state, path, &new, IGNORED) == 0 && new.length > 0;
		if (is_there)
			follow_file(review, path, &old, &new);
		json_set_buf(review->texts, path, is_there ? &new : &old);
	}
}

/* Returns how many lines the text has. */
static int64_t quote(const struct buf *text, const struct comment *comment, struct buf *quoted)
{
	const char *end = buf_text(text) + text->length;
	int64_t count = 0;

	for (const char *line = buf_text(text), *next; line < end; line = next) {
		next = memchr(line, '\n', (size_t)(end - line));
		next = next ? next + 1 : end;
		count++;
		if (count >= comment->line &&
		    count <= MIN(comment->last_line, comment->line + QUOTED_MAX_LINES - 1))
			buf_append(quoted, line, (size_t)(next - line));
	}
	return count;
}

static bool is_same_but_for_blanks(const char *one, const char *other)
{
	for (;; one++, other++) {
		one += strspn(one, " \t\r");
		other += strspn(other, " \t\r");
		if (strchr("\n", *one) || strchr("\n", *other) || *one != *other)
			return strchr("\n", *one) && strchr("\n", *other);
	}
}

/* A quote from a patch shows how far its lines have moved while the comment was being written. */
static int64_t find_shift(const struct buf *text, const struct comment *comment)
{
	const char *first = comment->quote ? comment->quote : "";
	int64_t number = 1, shift = INT64_MAX;

	while (*first == '-')
		first += strcspn(first, "\n") + (strchr(first, '\n') != NULL);
	for (const char *line = buf_text(text); *first && *line; number++) {
		if (llabs(number - comment->line) < llabs(shift) &&
		    is_same_but_for_blanks(line, first + 1))
			shift = number - comment->line;
		line += strcspn(line, "\n") + (strchr(line, '\n') != NULL);
	}
	return shift == INT64_MAX || comment->line == 0 ? 0 : shift;
}

static int add_comment(const struct reviewing *state, const struct comment *model,
		       struct error *err)
{
	struct review *review = state->review;
	struct comment comment = { ++review->last_id, .line = model->line,
				   MAX(model->line, model->last_line) };
	scoped_buf struct buf text = { 0 };
	scoped_buf struct buf quoted = { 0 };
	bool is_read = model->path && read_text(state, model->path, &text, err) == 0;
	bool is_given = model->quote || model->author;
	int64_t lines = quote(&text, &comment, &quoted), shift = find_shift(&text, model);

	comment.line += shift;
	comment.last_line += shift;
	if (!model->text[strspn(model->text, " \t\r\n")])
		return error_set(err, "the comment is empty");
	if (strlen(model->text) > COMMENT_MAX_BYTES || review->comment_count == COMMENTS_MAX)
		return error_set(err, "a comment has at most %d bytes, and a run %d comments",
				 COMMENT_MAX_BYTES, COMMENTS_MAX);
	if (!is_given && !is_read)
		return -1;
	if (!is_given && comment.last_line > lines)
		return error_set(err, "the run's %s has %" PRId64 " line%s", model->path, lines,
				 lines == 1 ? "" : "s");

	const char *lines_quoted = model->quote ? model->quote : buf_text(&quoted);
	comment.quote =
		xstrndup(lines_quoted,
			 utf8_whole_length(lines_quoted, strnlen(lines_quoted, QUOTED_MAX_BYTES)));
	str_replace(&comment.path, model->path);
	str_replace(&comment.text, model->text);
	str_replace(&comment.author, model->author);
	if (is_read)
		json_set_buf(review->texts, model->path, &text);
	review->comments = xreallocarray(review->comments, review->comment_count + 1,
					 sizeof(comment));
	review->comments[review->comment_count++] = comment;
	return 0;
}

static int remove_comment(struct review *review, int64_t id, struct error *err)
{
	for (struct comment *each = review->comments;
	     each < review->comments + review->comment_count; each++) {
		if (each->id != id)
			continue;
		fields_free(comment_fields, each);
		review->comment_count--;
		memmove(each, each + 1,
			(size_t)(review->comments + review->comment_count - each) * sizeof(*each));
		return 0;
	}
	return error_set(err, "there is no comment %" PRId64, id);
}

static void mark(struct review *review, const struct review_order *order)
{
	json_object **marks = order->verb == REVIEW_SEE ? &review->seen : &review->left_out;
	scoped_strv struct strv keys = { 0 };

	*marks = *marks ? *marks : json_object_new_object();
	json_get_strv(*marks, order->path, &keys);
	json_object_object_del(*marks, order->path);
	strv_remove(&keys, order->key);
	if (!order->unmarks)
		strv_push(&keys, order->key);
	if (order->verb == REVIEW_SEE && !order->unmarks)
		json_set_string(*marks, order->path, order->key);
	else if (keys.count > 0)
		json_set_strv(*marks, order->path, &keys);
}

static int obey(const struct reviewing *state, const struct review_order *order, struct error *err)
{
	struct review *review = state->review;

	for (size_t i = 0; i < order->count; i++)
		if ((order->verb == REVIEW_COMMENT ?
			     add_comment(state, &order->comments[i], err) :
			     remove_comment(review, order->comments[i].id, err)) < 0)
			return -1;
	if (order->verb == REVIEW_SEE || order->verb == REVIEW_LEAVE_OUT)
		mark(review, order);
	if (order->verb == REVIEW_LOOK) {
		review->looked_at = order->checkpoint;
		str_replace(&review->looked_in, state->run->id);
	}
	return 0;
}

/* Returns the lock. */
static int begin(const struct reviewing *state, struct error *err)
{
	scoped_fd int lock = task_file_lock(state->run_dir, TASK_REVIEW, err);

	review_free(state->review);
	if (lock < 0 ||
	    task_file_read(state->run_dir, TASK_REVIEW, review_fields, state->review, err) < 0)
		return -1;
	follow_lines(state);
	return fd_take(&lock);
}

int review_update(const struct run *run, int run_dir, const struct review_order *order,
		  struct review *review, struct error *err)
{
	const struct reviewing state = { run, run_dir, review };
	scoped_fd int lock = begin(&state, err);

	if (lock < 0 || obey(&state, order, err) < 0)
		return -1;

	int result = order->verb == REVIEW_READ && review->comment_count == 0 ?
			     0 :
			     task_file_write(run_dir, TASK_REVIEW, review_fields, review, err);
	json_release(&review->texts);
	return result;
}

int review_import(const struct run *run, int run_dir, const struct comment *comments,
		  const struct strv *ids, struct error *err)
{
	scoped_review struct review review = { 0 };
	const struct reviewing state = { run, run_dir, &review };
	scoped_fd int lock = begin(&state, err);

	if (lock < 0)
		return -1;
	for (size_t i = 0; i < ids->count; i++)
		if (!strv_contains(&review.imported, ids->items[i]) &&
		    add_comment(&state, &comments[i], IGNORED) == 0)
			strv_push(&review.imported, ids->items[i]);
	return task_file_write(run_dir, TASK_REVIEW, review_fields, &review, err);
}
