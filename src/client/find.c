#include "paddock/client/find.h"

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/suggest.h"
#include "paddock/model/request.h"
#include "paddock/store/folder.h"

#define MATCHES_SHOWN 5

static int refuse_ambiguous(const char *word, const struct strv *ids, bool whole, struct error *err)
{
	scoped_buf struct buf list = { 0 };

	for (size_t i = 0; i < MIN(ids->count, (size_t)MATCHES_SHOWN); i++) {
		const char *id = ids->items[ids->count - 1 - i];

		buf_printf(&list, "%s%s", i ? ", " : "", whole ? id : run_short_id(id));
	}
	return error_set(err, "\"%s\" names %zu runs; choose one (newest first): %s%s", word,
			 ids->count, buf_text(&list), ids->count > MATCHES_SHOWN ? ", ..." : "");
}

/* An id has the time to the second, so only those of the last such second need opening. */
static int find_last(const struct client *client, const struct strv *ids, struct run *run,
		     struct error *err)
{
	bool found = false;

	error_set(err, "there are no runs yet; start one with \"paddock run COMMAND\"");
	for (size_t i = ids->count; i-- > 0;) {
		scoped_run struct run other = { 0 };

		if (found &&
		    strncmp(ids->items[i], run->id, RUN_ID_SIZE - 1 - RUN_SHORT_ID_LENGTH) != 0)
			break;
		if (client_load(client, ids->items[i], &other, err) < 0 ||
		    (found && other.started_ms <= run->started_ms))
			continue;
		run_free(run);
		*run = other;
		other = (struct run){ 0 };
		found = true;
	}
	return found ? 0 : -1;
}

static void match_names(const struct client *client, const struct strv *ids, const char *word,
			bool live_only, struct strv *matches, struct strv *known)
{
	scoped_strv struct strv origins = { 0 };

	for (size_t i = 0; i < ids->count; i++) {
		scoped_run struct run run = { 0 };
		struct error unreadable;

		if (client_load(client, ids->items[i], &run, &unreadable) < 0 ||
		    (live_only && !run_is_live(&run)))
			continue;
		scoped_free char *heir = path_join(run.id, FOLDER_HEIR);
		if ((str_eq(run.plan.name, word) || (run.plan.key && str_eq(run.plan.key, word))) &&
		    !fs_exists(client->state.runs, heir))
			strv_push(matches, run.id);
		if (run.plan.origin && str_eq(run.plan.name, word))
			strv_push(&origins, run.plan.origin);
		if (live_only)
			continue;
		if (!str_eq(run.plan.name, word))
			strv_push_unique(known, run.plan.name);
		strv_push(known, str_after(word, "run-") ? run.id : run_short_id(run.id));
	}
	for (size_t i = 0; i < origins.count; i++)
		strv_remove(matches, origins.items[i]);
}

static int find_by_name(const struct client *client, const struct strv *ids, const char *word,
			struct run *run, struct error *err)
{
	scoped_strv struct strv live = { 0 };
	scoped_strv struct strv matches = { 0 };
	scoped_strv struct strv known = { 0 };

	client_list(client, false, &live);
	match_names(client, &live, word, true, &matches, &known);
	if (matches.count == 0)
		match_names(client, ids, word, false, &matches, &known);
	if (matches.count == 1)
		return client_load(client, matches.items[0], run, err);
	client_order_by_start(client, &matches);
	if (matches.count > 1)
		return refuse_ambiguous(word, &matches, false, err);
	error_set(err, "there is no run \"%s\"", word);
	if (!suggest_nearest(err, word, &known))
		error_advise(err, "\"paddock ls --all\" lists them");
	return -1;
}

static void match_ids(const struct strv *ids, const char *word, struct strv *matches)
{
	for (size_t i = 0; i < ids->count; i++)
		if (str_eq(ids->items[i], word) || str_eq(run_short_id(ids->items[i]), word))
			strv_push(matches, ids->items[i]);
}

int client_find(const struct client *client, const char *word, struct run *run, struct error *err)
{
	scoped_strv struct strv ids = { 0 };
	scoped_strv struct strv matches = { 0 };

	client_list(client, true, &ids);
	if (str_eq(word, "last"))
		return find_last(client, &ids, run, err);
	match_ids(&ids, word, &matches);
	if (matches.count > 1)
		return refuse_ambiguous(word, &matches, true, err);
	if (matches.count == 1)
		return client_load(client, matches.items[0], run, err);
	return find_by_name(client, &ids, word, run, err);
}

int client_find_requester(const struct client *client, const char *request_id, struct run *run,
			  struct error *err)
{
	scoped_free char *short_id = xstrndup(request_id, RUN_SHORT_ID_LENGTH);
	scoped_strv struct strv ids = { 0 };
	scoped_strv struct strv matches = { 0 };

	if (!request_id_is_valid(request_id))
		return error_set(err, "\"%s\" is not a request's id, which looks like 3f2a91-4",
				 request_id);
	client_list(client, true, &ids);
	match_ids(&ids, short_id, &matches);
	if (matches.count == 0)
		return error_set(err, "there is no request %s", request_id);
	if (client_load(client, matches.items[matches.count - 1], run, err) < 0)
		return -1;
	return run_is_live(run) ?
		       0 :
		       error_set(err, "request %s is over: its run has ended", request_id);
}
