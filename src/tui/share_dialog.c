#include "share_dialog.h"

#include "asking.h"
#include "background.h"
#include "paddock/base/text.h"
#include "paddock/policy/effects.h"
#include "paddock/sandbox/access.h"
#include <limits.h>

/* One dialog is open at a time. */
static struct offer {
	struct frame *frame;
	char run[RUN_ID_SIZE];
	char path[PATH_MAX];
	bool writes;
} offer;

static int share(const struct client *client, const struct run *run, struct launch launch,
		 json_object *asked, struct error *err)
{
	struct share_order order = { json_get_string(asked, "path", ""),
				     .writes = json_get_bool(asked, "writes") };
	scoped_free char *outcome = order_share(client, run, order, err);

	(void)launch;
	return outcome ? background_say(asked, "%s \"paddock share --revoke\" takes it back.",
					outcome) :
			 -1;
}

static int take_yes(void *context, const char *text, struct error *err)
{
	const struct offer *made = context;
	const struct board_run *entry = board_find(frame_board(made->frame), made->run);

	(void)text;
	if (!entry)
		return error_set(err, "the run has gone");

	json_object *asked = json_object_new_object();

	json_set_string(asked, "path", made->path);
	json_set_bool(asked, "writes", made->writes);
	return background_do(made->frame, run_of(entry),
			     (struct quick_work){ share, .asked = asked }, err);
}

/* A file tool's call that the walls have turned down names its path too. */
static const char *find_path(json_object *event, bool *writes)
{
	json_object *input = json_get(event, "input", json_type_object);
	json_object *paths = json_get(input, INPUT_PATHS, json_type_array);
	const char *kind = json_get_string(event, "kind", "");

	*writes = json_get_bool(input, "write");
	if (str_eq(kind, request_kind_names[KIND_PATH]))
		return json_get_string(input, "path", NULL);
	if (!str_eq(kind, request_kind_names[KIND_TOOL]) ||
	    !str_eq(json_get_string(event, "by", ""), "sandbox"))
		return NULL;
	*writes = tool_may_write(json_get_string(event, "toolName", ""));
	for (size_t i = 0; i < json_count(paths); i++) {
		const char *path = json_string(json_object_array_get_idx(paths, i), "");

		if (str_after(json_get_string(event, "reason", ""), path))
			return path;
	}
	return NULL;
}

bool share_dialog_open(struct frame *frame, const char *run, json_object *event)
{
	const struct board_run *entry = board_find(frame_board(frame), run);
	const char *path = find_path(event, &offer.writes);
	const char *target = json_get_string(json_get(event, "input", json_type_object), "leadsTo",
					     path);

	if (!path)
		return false;
	if (!entry || !run_is_live(run_of(entry))) {
		frame_say(frame, ROLE_TEXT, "The run has ended. A new one gets it with --%s %s",
			  offer.writes ? "write" : "read", path);
		return true;
	}
	offer.frame = frame;
	str_copy(offer.run, sizeof(offer.run), run);
	str_copy(offer.path, sizeof(offer.path), path);

	scoped_free char *title = xasprintf("Share with %s", run_of(entry)->plan.name);
	scoped_free char *shown = text_inert(target);
	scoped_free char *about = xasprintf(
		"%s\n%s%s", shown,
		path_holds_keys(target) ? "CAREFUL: your keys or logins lie there.\n" : "",
		offer.writes ? "The run could change or delete all that is "
			       "there, which no rewind takes back." :
			       "The run could read all that is there, secrets "
			       "too, and send that wherever it may.");
	asking_for_yes(frame,
		       (struct asking){ title, about,
					.verb = offer.writes ? "let it write" : "let it read",
					.take = take_yes, .context = &offer });
	return true;
}
