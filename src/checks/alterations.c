#include "paddock/checks/alterations.h"

#include "paddock/landing/alter.h"
#include "paddock/model/event.h"
#include "paddock/model/landing.h"
#include "paddock/sandbox/sandbox.h"
#include "paddock/store/journal.h"

static int work(const struct part_context *with, json_object *order, json_object *result,
		struct error *err)
{
	return alter_run(with->run, with->dir, with->sandbox->handles[HANDLE_ROOT], order, result,
			 err);
}

static char *on_edited(void *owner, json_object *order, json_object *result)
{
	const struct alterations *alterations = owner;
	bool takes_back = json_get_string(order, "key", NULL) != NULL;
	const char *deed = takes_back ? "taken back a part of the changes to" : "edited";
	scoped_free char *sentence = xasprintf("The user has %s %s.", deed, alter_path(order));

	journal_note(alterations->with->journal,
		     event_alteration("edit", json_get_int(result, "checkpoint", 0), sentence));
	surveyor_refresh(alterations->surveyor, NULL, NULL);
	return xasprintf("%s Read that file again before you change it.", sentence);
}

/* An agent at work hears of it with its next call. Conflicts are a prompt too, in case it makes
 * none. */
static char *on_synced(void *owner, json_object *order, json_object *result)
{
	const struct alterations *alterations = owner;
	scoped_sync_result struct sync_result synced = { 0 };
	bool is_at_rest = conversation_is_at_rest(alterations->conversation);

	(void)order;
	fields_read(sync_result_fields, &synced, result);

	scoped_free char *sentence = sync_describe(&synced);
	scoped_free char *text = sync_tell_agent(&synced);

	if (synced.checkpoint)
		journal_note(alterations->with->journal,
			     event_alteration("sync", synced.checkpoint, sentence));
	surveyor_refresh(alterations->surveyor, NULL, NULL);
	if (synced.conflicts.count > 0 && conversation_say(alterations->conversation, text) &&
	    is_at_rest)
		return NULL;
	if (synced.checkpoint && synced.conflicts.count == 0)
		checker_catch_up(alterations->checker);
	return synced.checkpoint ? TAKE(text) : NULL;
}

void alterations_take(struct alterations *alterations, int socket, json_object *order)
{
	static const struct alteration edit = { true, work, on_edited },
				       sync = { true, work, on_synced };

	checkpointer_alter(alterations->checkpointer, socket, order,
			   alter_path(order) ? &edit : &sync, alterations);
}
