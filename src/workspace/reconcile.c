#include "paddock/workspace/reconcile.h"

#include <fcntl.h>

#include "paddock/base/fd.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/units.h"
#include "paddock/workspace/times.h"

#define MERGED_MAX_BYTES (16 * MIB)

struct reconciling {
	const struct changes *changes;
	int draft;
	json_object *steps;
	json_object *folders; /* the paths at which a step makes one */
	struct outcome *outcome;
};

static bool read_text(const struct node *node, struct buf *text)
{
	return node->type == NODE_FILE && node_read(node, text, MERGED_MAX_BYTES) == 0 &&
	       !memchr(buf_text(text), '\0', text->length);
}

static void respell(struct buf *text, const char *from, const char *to)
{
	scoped_free char *changed = str_substitute(buf_text(text), from, to);

	buf_truncate(text, 0);
	buf_puts(text, changed);
}

/* Git may store with LF what the user's tree has with CRLF, which is no change of theirs. */
static bool drop_returns(struct buf *yours, const struct buf *base, struct buf *runs)
{
	const char *text = buf_text(yours);

	if (!strchr(text, '\n') || strchr(buf_text(base), '\r'))
		return false;
	for (const char *at = text; (at = strchr(at, '\n')); at++)
		if (at == text || at[-1] != '\r')
			return false;
	respell(yours, "\r\n", "\n");
	respell(runs, "\r\n", "\n");
	return true;
}

/* Returns why it cannot be done, or NULL. */
static const char *merge(const struct change *change, const struct node *hosts, struct buf *merged)
{
	scoped_buf struct buf yours = { 0 };
	scoped_buf struct buf base = { 0 };
	scoped_buf struct buf runs = { 0 };
	scoped_tool struct tool diff3 = { .files = { &yours, &base, &runs } };

	if (hosts->type == NODE_ABSENT)
		return "you have removed it, and the run changed it";
	if (change->after.type == NODE_ABSENT)
		return "you have changed it, and the run removed or moved it";
	if (change->last.type == NODE_ABSENT)
		return "you have one too, and it differs";
	if (change->last.type == NODE_UNKNOWN)
		return "you have changed it too, and git does not hold what it was at the launch";
	if (!read_text(hosts, &yours) || !read_text(&change->last, &base) ||
	    !read_text(&change->after, &runs))
		return "you have changed it too, and only text can be merged";
	strv_split(&diff3.argv, "diff3 --merge --show-overlap --text /dev/fd/3 /dev/fd/4 /dev/fd/5",
		   " ");

	bool has_returns = drop_returns(&yours, &base, &runs);
	int status = tool_run(&diff3, 1, merged, &(struct error){ 0 });
	if (has_returns)
		respell(merged, "\n", "\r\n");
	return status == 0 ? NULL :
	       status == 1 ? "you have changed the same lines" :
			     "you have changed it too, and diff3 has failed or is missing";
}

static bool is_removed(const struct changes *changes, const char *path);

static bool will_be_empty(const struct changes *changes, const char *path)
{
	scoped_fd int folder = fs_open_beneath(changes->workspace->host, path,
					       O_RDONLY | O_DIRECTORY);
	scoped_strv struct strv names = { 0 };
	bool is_empty = fs_list(folder, ".", &names) == 0;

	for (size_t i = 0; is_empty && i < names.count; i++) {
		scoped_free char *child = path_join(path, names.items[i]);

		is_empty = is_removed(changes, child);
	}
	return is_empty;
}

static bool is_removed(const struct changes *changes, const char *path)
{
	const struct change *change = changes_find(changes, path);

	return change && change->is_chosen && change->is_pending &&
	       change->after.type == NODE_ABSENT &&
	       (node_at(changes->workspace->host, path).type != NODE_FOLDER ||
		will_be_empty(changes, path));
}

/* Returns why the run's node cannot take the user's place, or NULL. `new` starts as the run's. */
static const char *decide(const struct changes *changes, const struct change *change,
			  const struct node *hosts, struct node *new, struct buf *merged,
			  bool *is_merged)
{
	const struct node *last = &change->last, *after = &change->after;

	if (hosts->type >= NODE_SPECIAL || after->type >= NODE_SPECIAL)
		return "it cannot be read, or is no file, link or folder";
	/* A mode that the run left alone stays the user's. */
	if (hosts->type == after->type &&
	    (last->type == after->type ? last->mode == after->mode : after->type == NODE_FOLDER))
		new->mode = hosts->mode;
	else if (hosts->type == NODE_FILE && after->type == NODE_FILE &&
		 changes->workspace->run->plan.mode == MODE_WORKTREE)
		new->mode = (hosts->mode & 0666) |
			    (after->mode & 0100 ? (hosts->mode & 0444) >> 2 : 0);
	if (hosts->type == NODE_FOLDER && last->type == NODE_FOLDER && after->type != NODE_FOLDER &&
	    !will_be_empty(changes, change->path)) {
		*new = *hosts;
		return after->type == NODE_ABSENT ?
			       NULL :
			       "the run replaced this folder, in which other files remain";
	}
	if (node_is_like(hosts, after) || node_is_like(hosts, last) ||
	    (hosts->type == NODE_ABSENT &&
	     (after->type == NODE_FOLDER || last->type == NODE_FOLDER)))
		return NULL;
	if (hosts->type == NODE_FILE && node_is_like(last, after)) {
		mode_t mode = new->mode;

		*new = *hosts;
		new->mode = mode;
		return NULL;
	}

	const char *conflict = merge(change, hosts, merged);
	*is_merged = !conflict;
	return conflict;
}

static int add_step(struct reconciling *state, const char *path,
		    const struct node nodes[STEP_SIDES], const struct buf *merged,
		    struct error *err)
{
	if (nodes[STEP_NEW].type == NODE_FOLDER)
		json_set_bool(state->folders, path, true);
	return state->outcome->conflicts.count > 0 ?
		       0 :
		       ledger_add_step(state->draft, state->steps, path, nodes, merged, err);
}

/* Returns 1 if something that is no folder, such as a link, stands in the way. */
static int make_way(struct reconciling *state, const char *path, struct error *err)
{
	for (const char *end = path; (end = strchr(end + 1, '/'));) {
		scoped_free char *above = xstrndup(path, (size_t)(end - path));
		struct node hosts = node_at(state->changes->workspace->host, above);
		struct node folder = {
			NODE_FOLDER, .mode = node_at(state->changes->workspace->tree, above).mode
		};
		size_t count = json_count(state->steps);

		if (hosts.type == NODE_FOLDER || json_get_bool(state->folders, above))
			continue;
		if (hosts.type != NODE_ABSENT)
			return 1;
		if (add_step(state, above, (struct node[]){ hosts, folder, folder }, NULL, err) < 0)
			return -1;
		if (json_count(state->steps) > count)
			json_set_bool(json_object_array_get_idx(state->steps, count),
				      "isOnlyOnTheWay", true);
	}
	return 0;
}

static int take(struct reconciling *state, const struct change *change, struct error *err)
{
	struct node hosts = node_at(state->changes->workspace->host, change->path),
		    new = change->after;
	int is_blocked = change->after.type == NODE_ABSENT ? 0 : make_way(state, change->path, err);
	scoped_buf struct buf merged = { 0 };
	bool is_merged = false;

	if (is_blocked < 0)
		return -1;

	const char *conflict = is_blocked ? "a file or a link stands in the place of its folder" :
					    decide(state->changes, change, &hosts, &new, &merged,
						   &is_merged);
	if (conflict) {
		outcome_add_conflict(state->outcome, change->path, conflict);
		state->outcome->ignored_conflicts += change->is_ignored;
		return 0;
	}
	if (is_merged)
		strv_push(&state->outcome->merged, change->path);

	size_t at = json_count(state->steps);
	if (add_step(state, change->path, (struct node[]){ hosts, new, change->after },
		     is_merged ? &merged : NULL, err) < 0)
		return -1;
	if (json_count(state->steps) > at && new.type == NODE_FILE &&
	    (is_merged || !node_is_like(&hosts, &new)))
		times_note(json_object_array_get_idx(state->steps, at),
			   is_merged ? INT64_MAX : change->after.modified_ns,
			   change->is_ignored && !is_merged && hosts.type == NODE_ABSENT);
	return 0;
}

int reconcile(const struct changes *changes, int draft, json_object *steps, struct outcome *outcome,
	      struct error *err)
{
	scoped_json json_object *folders = json_object_new_object();
	struct reconciling state = { changes, draft, steps, folders, outcome };

	for (size_t i = 0; i < changes->count; i++)
		if (changes->items[i].is_chosen && changes->items[i].is_pending &&
		    take(&state, &changes->items[i], err) < 0)
			return -1;
	return 0;
}
