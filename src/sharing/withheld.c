#include "paddock/sharing/withheld.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

#include "checks.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/text.h"
#include "paddock/base/user.h"
#include "paddock/inbox/inbox.h"
#include "paddock/sandbox/access.h"
#include "paddock/sandbox/sandbox.h"

#define GATHER_MS 100
#define PATIENCE_S 3 /* a path may lie on a server that has gone */
#define WAITING_MAX 200
#define BATCH_MAX 30 /* so that they fit in a message */
#define TRIED_MAX 4000
#define LISTED_MAX 100

struct withheld {
	const struct part_context *with;
	struct strv waiting; /* each a path, after "r" or "w" */
	struct strv batch;   /* those of the next look */
	json_object *tried;  /* the same, as keys */
	struct strv listed;
	struct timer gather;
	struct chore look;
};

static bool run_has(const struct part_context *with, const char *path)
{
	scoped_fd int found = fs_open_in_root(with->sandbox->handles[HANDLE_ROOT], path, O_PATH);

	return found >= 0;
}

/* The path itself; or for a file that was to be made, its folder. The caller owns it. NULL if the
 * host has neither. */
static char *find_on_host(const char *path, bool writes)
{
	scoped_free char *folder = path_parent(path);

	if (access(path, F_OK) == 0)
		return xstrdup(path);
	return writes && errno == ENOENT && fs_is_folder(folder) ? TAKE(folder) : NULL;
}

static bool are_walls_why(const struct part_context *with, const char *path, bool writes,
			  const struct path_access *found)
{
	enum mount_reason reason;

	mount_find(&with->run->mounts, path, &reason);
	if (reason == REASON_WORKSPACE || reason == REASON_WRITE || reason == REASON_PADDOCK)
		return false;
	if (str_eq(found->access, "read-only"))
		return writes && access(path, W_OK) == 0;
	return str_eq(found->access, "hidden") ||
	       (str_eq(found->access, "absent") && !run_has(with, path));
}

/* The input of its line, and its "reason"; or NULL. */
static json_object *describe(const struct part_context *with, const char *mentioned, bool writes)
{
	scoped_free char *target = path_resolve_for_run(with->run, mentioned);
	scoped_free char *path = find_on_host(target, writes);
	scoped_path_access struct path_access found = path ? path_explain(with->run, path) :
							     (struct path_access){ 0 };

	if (!path || !are_walls_why(with, path, writes, &found))
		return NULL;

	scoped_free char *real = fs_resolve(path);
	scoped_strv struct strv words = { 0 };
	bool can_share = share_check_live(with->run, real, IGNORED) == 0;

	strv_split(&words, writes ? "paddock share --write" : "paddock share", " ");
	strv_push(&words, run_short_id(with->run->id));
	strv_push(&words, path);

	scoped_free char *command = text_command(&words);
	scoped_free char *cure = can_share && !path_holds_keys(real) ?
					 xasprintf("%s gives it to the run", command) :
					 TAKE(found.cure);
	scoped_free char *reason = xasprintf("%s, as %s%s%s", found.access, found.reason,
					     cure ? "; " : "", cure ? cure : "");
	json_object *input = json_object_new_object();

	json_set_string(input, "path", path);
	json_set_string(input, "leadsTo", str_eq(real, path) ? NULL : real);
	json_set_bool(input, "write", writes);
	json_set_string(input, "reason", reason);
	return input;
}

static int look_at_host(const void *subject, struct message *result, struct error *err)
{
	const struct withheld *withheld = subject;
	json_object *found = json_object_new_array();

	(void)err;
	alarm(PATIENCE_S);
	strv_each(mention, &withheld->batch) {
		json_object *input = describe(withheld->with, mention + 1, *mention == 'w');

		if (input)
			json_object_array_add(found, input);
	}
	json_set(result->body, "found", found);
	return 0;
}

static void list(struct withheld *withheld, json_object *input)
{
	const char *verb = json_get_bool(input, "write") ? "write" : "read";
	scoped_free char *key = xasprintf("%s %s", verb, json_get_string(input, "path", ""));
	scoped_free char *reason = xstrdup(json_get_string(input, "reason", ""));
	scoped_request struct request request = { .kind = KIND_PATH,
						  .tool_name = xstrdup(verb),
						  .input = json_object_get(input) };

	if (strv_contains(&withheld->listed, key) || withheld->listed.count == LISTED_MAX)
		return;
	strv_push(&withheld->listed, key);
	json_object_object_del(input, "reason");
	inbox_refuse(withheld->with->inbox, &request, BY_SANDBOX, reason);
}

static void on_looked(void *context, struct message *result, const struct error *err)
{
	struct withheld *withheld = context;
	json_object *input;

	(void)err;
	json_each(input, json_get(result ? result->body : NULL, "found", json_type_array))
		list(withheld, input);
	if (withheld->waiting.count > 0)
		timer_hasten(&withheld->gather, GATHER_MS);
	part_done(withheld->with);
}

static void start_looking(void *context)
{
	struct withheld *withheld = context;
	struct chore_order order = { look_at_host,
				     withheld,
				     { withheld->with->sandbox->handles[HANDLE_ROOT] } };

	if (chore_is_running(&withheld->look) || withheld->waiting.count == 0)
		return;
	timer_stop(&withheld->gather);
	strv_extend(&withheld->batch,
		    &(struct strv){ withheld->waiting.items,
				    MIN(withheld->waiting.count, (size_t)BATCH_MAX) });
	chore_start(&withheld->look, withheld->with->loop, order, on_looked, withheld, IGNORED);
	strv_each(mention, &withheld->batch)
		strv_remove(&withheld->waiting, mention);
	strv_free(&withheld->batch);
}

/* Many are no matter of the walls, which the notes of its mounts can tell without a look. */
static bool may_be_withheld(const struct run *run, const char *path, bool writes)
{
	enum mount_reason reason;

	if (!mount_find(&run->mounts, path, &reason))
		return true;
	return reason != REASON_KEPT && reason != REASON_KERNEL &&
	       (writes || reason != REASON_SYSTEM);
}

void withheld_take(struct withheld *withheld, const char *path, bool writes)
{
	const struct run *run = withheld->with->run;

	if (!plan_promises(&run->plan)->mounts || strlen(path) >= PATH_MAX / 4 ||
	    withheld->waiting.count == WAITING_MAX || withheld->listed.count == LISTED_MAX)
		return;

	scoped_free char *whole = user_expand(run->plan.cwd, path);
	scoped_free char *mention = xasprintf("%c%s", writes ? 'w' : 'r', whole);
	if (json_get_bool(withheld->tried, mention) || !may_be_withheld(run, whole, writes))
		return;
	if (!withheld->tried || json_object_object_length(withheld->tried) == TRIED_MAX) {
		json_object_put(withheld->tried);
		withheld->tried = json_object_new_object();
	}
	json_set_bool(withheld->tried, mention, true);
	strv_push(&withheld->waiting, mention);
	timer_hasten(&withheld->gather, GATHER_MS);
}

struct withheld *withheld_open(const struct part_context *with)
{
	struct withheld *withheld = NEW(struct withheld, .with = with);

	timer_init(&withheld->gather, with->loop, start_looking, withheld);
	return withheld;
}

static bool settle(void *part)
{
	struct withheld *withheld = part;

	start_looking(withheld);
	return !chore_is_running(&withheld->look);
}

static void close_part(void *part)
{
	struct withheld *withheld = part;

	timer_stop(&withheld->gather);
	chore_cancel(&withheld->look);
	strv_free(&withheld->waiting);
	strv_free(&withheld->listed);
	json_object_put(withheld->tried);
	free(withheld);
}

const struct part_type withheld_part = { .settle = settle, .close = close_part };
