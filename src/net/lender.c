#include "lender.h"

#include <unistd.h>

#include "paddock/base/clock.h"
#include "paddock/inbox/inbox.h"
#include "paddock/model/url.h"
#include "paddock/sources/rules.h"
#include "paddock/sources/sources.h"

#define SEARCH_PATIENCE_S 60
/* A helper may renew a token, and a user may log in meanwhile. */
#define LOGIN_LASTS_MS (5 * MINUTE_MS)
#define NO_LOGIN_LASTS_MS (10 * SECOND_MS)
#define FOLLOWED_MAX 5000

static void fit_times(struct lender *lender, size_t before)
{
	lender->looked_ms = xreallocarray(lender->looked_ms, lender->sources.count + 1,
					  sizeof(int64_t));
	for (size_t i = before; i < lender->sources.count; i++)
		lender->looked_ms[i] = 0;
}

void lender_open(struct lender *lender)
{
	const struct plan *plan = &lender->with->run->plan;

	sources_from_json(&lender->sources, plan->sources);
	lender->asks_managers = plan->asks_managers;
	lender->followed = json_object_new_object();
	fit_times(lender, 0);
}

/* In a chore, whose copy it changes: the run may have been given more to write than it was launched
 * with. */
static const struct plan *plan_for_search(const struct lender *lender)
{
	struct run *run = lender->with->run;

	strv_extend(&run->plan.write, &run->writable);
	return &run->plan;
}

static int ask_managers(const void *subject, struct message *result, struct error *err)
{
	const struct lender *lender = subject;
	scoped_sources struct sources found = { 0 };

	(void)err;
	alarm(SEARCH_PATIENCE_S);
	sources_ask_tools(&found, plan_for_search(lender));
	json_set(result->body, "sources", sources_to_json(&found));
	return 0;
}

static int find_login(const void *subject, struct message *result, struct error *err)
{
	const struct lender *lender = subject;

	(void)err;
	alarm(SEARCH_PATIENCE_S);

	scoped_free char *login = source_find_login(&lender->sources.items[lender->sought],
						    plan_for_search(lender));
	json_set_string(result->body, "login", login && !strpbrk(login, "\r\n") ? login : NULL);
	return 0;
}

/* The last of the list has just been added. With no rules to hold its writes, it gets no login. */
static void admit_last(struct lender *lender)
{
	const struct plan *plan = &lender->with->run->plan;
	struct source *last = &lender->sources.items[lender->sources.count - 1];

	last->has_login &= plan->lends;
	last->has_login &= source_add_rules(last, &lender->with->inbox->rules, plan->downloads,
					    plan->lends);
	fit_times(lender, lender->sources.count - 1);
}

static void take_registries(struct lender *lender, json_object *list)
{
	scoped_sources struct sources found = { 0 };

	sources_from_json(&found, list);
	for (struct source *each = found.items; each && each < found.items + found.count; each++) {
		if (sources_find(&lender->sources, each->kind, each->url))
			continue;
		sources_add(&lender->sources, *each);
		*each = (struct source){ 0 };
		admit_last(lender);
	}
	lender->asks_managers = false;
}

static void take_login(struct lender *lender, const char *login)
{
	scoped_strv struct strv secrets = { 0 };

	str_replace(&lender->sources.items[lender->sought].login, login);
	lender->looked_ms[lender->sought] = clock_boot_ms();
	if (login)
		login_list_secrets(login, &secrets);
	strv_each(secret, &secrets)
		redactor_add(&lender->with->run->redactor, secret);
}

/* One that has failed has found nothing. */
static void end_search(struct lender *lender, json_object *found)
{
	if (lender->sought == NO_SOURCE)
		take_registries(lender, json_get(found, "sources", json_type_array));
	else
		take_login(lender, json_get_string(found, "login", NULL));
}

static void on_searched(void *context, struct message *result, const struct error *err)
{
	struct lender *lender = context;

	(void)err;
	end_search(lender, result ? result->body : NULL);
	lender->ready(lender->context);
}

/* Says whether there is something to wait for. */
static bool start_search(struct lender *lender, int sought)
{
	struct chore_order order = { sought == NO_SOURCE ? ask_managers : find_login,
				     .subject = lender };

	if (chore_is_running(&lender->search))
		return true;
	lender->sought = sought;
	if (chore_start(&lender->search, lender->with->loop, order, on_searched, lender, IGNORED) ==
	    0)
		return true;
	end_search(lender, NULL);
	return false;
}

bool lender_knows_registries(struct lender *lender)
{
	return !lender->asks_managers || !start_search(lender, NO_SOURCE);
}

bool lender_knows_login(struct lender *lender, int source)
{
	int64_t lasts_ms = lender->sources.items[source].login ? LOGIN_LASTS_MS : NO_LOGIN_LASTS_MS;

	return (lender->looked_ms[source] &&
		clock_boot_ms() - lender->looked_ms[source] < lasts_ms) ||
	       !start_search(lender, source);
}

static int find_closest(const struct lender *lender, json_object *request, bool needs_login,
			enum login_shown shown)
{
	int closest = NO_SOURCE;

	for (size_t i = 0, best = 0; i < lender->sources.count; i++) {
		const struct source *source = &lender->sources.items[i];
		bool is_wanted = !needs_login || (source->has_login &&
						  (shown == LOGIN_STAND_IN ||
						   (shown == LOGIN_NONE && source->adds_unasked)));
		size_t fit = is_wanted ? source_fit(source, request) : 0;

		closest = fit > best ? (int)i : closest;
		best = MAX(best, fit);
	}
	return closest;
}

/* What is known of a download that an earlier answer has led to; or NULL. */
static json_object *find_followed(const struct lender *lender, json_object *request)
{
	scoped_free char *pattern = http_pattern(json_get_string(request, "host", ""),
						 (int)json_get_int(request, "port", 0), "GET|HEAD",
						 json_get_string(request, "path", ""));

	return str_eq(json_get_string(request, "method", ""), "GET") ?
		       json_get(lender->followed, pattern, json_type_object) :
		       NULL;
}

int lender_find(const struct lender *lender, json_object *request)
{
	int closest = find_closest(lender, request, false, LOGIN_NONE);

	return closest != NO_SOURCE ?
		       closest :
		       (int)json_get_int(find_followed(lender, request), "source", NO_SOURCE);
}

static const char *first_operation(json_object *request)
{
	json_object *operations = json_get(request, "operations", json_type_array);

	return json_count(operations) > 0 ?
		       json_string(json_object_array_get_idx(operations, 0), "") :
		       "";
}

static bool is_a_remotes(const struct lender *lender, const char *repository)
{
	for (size_t i = 0; i < lender->sources.count; i++) {
		scoped_forge struct forge forge = { 0 };

		if (forge_locate(&lender->sources.items[i], &forge) &&
		    str_eq(forge.repository, repository))
			return true;
	}
	return false;
}

static bool names_other_repository(const struct lender *lender, json_object *request)
{
	json_object *operation;

	json_each(operation, json_get(request, "operations", json_type_array)) {
		const char *subject = str_after(json_string(operation, ""), "query ");

		if (subject && (str_eq(subject, UNKNOWN_REPOSITORY) ||
				(strchr(subject, '/') && !is_a_remotes(lender, subject))))
			return true;
	}
	return false;
}

/* Nothing is masked on a WebSocket. */
int lender_choose(const struct lender *lender, json_object *request, enum login_shown shown)
{
	json_object *followed = find_followed(lender, request);

	if (str_eq(first_operation(request), "websocket") ||
	    names_other_repository(lender, request))
		return NO_SOURCE;
	if (json_get_bool(followed, "isPage") && shown == LOGIN_STAND_IN &&
	    json_get_bool(request, "tls"))
		return (int)json_get_int(followed, "source", NO_SOURCE);
	return find_closest(lender, request, true, shown);
}

/* Only what a registry writes itself can lead anywhere, and never what a package holds. */
static const char *leads_of(const struct source *source, json_object *question)
{
	const char *path = json_get_string(question, "path", ""),
		   *operation = first_operation(question);
	scoped_url struct url url = { 0 };
	scoped_forge struct forge forge = { 0 };

	if (forge_locate(source, &forge) && str_after(operation, "query ") &&
	    str_eq(operation + strlen("query "), forge.repository) &&
	    json_count(json_get(question, "operations", json_type_array)) == 1 &&
	    json_get_bool(question, "hasPlainNames"))
		return LEADS_OF_FORGE;
	if (!str_eq(operation, OPERATION_DOWNLOAD) || !url_parse(source->url, &url))
		return NULL;

	const char *rest = source->led_by ? NULL : str_after(path, url.path);
	if (rest && source->kind == SOURCE_CARGO && str_eq(rest, "/config.json"))
		return LEADS_OF_CARGO;
	if (rest && source->kind == SOURCE_PYTHON && *rest == '/' && rest[1] &&
	    strchr(rest + 1, '/') && !strchr(rest + 1, '/')[1])
		return LEADS_OF_PYTHON;
	return LEADS_OF_ANY;
}

void lender_give_leave(const struct lender *lender, int source, int lent, json_object *question,
		       json_object *leave)
{
	const char *login = lent == NO_SOURCE ? NULL : lender->sources.items[lent].login;
	scoped_strv struct strv secrets = { 0 };

	const char *sought = source == NO_SOURCE ?
				     NULL :
				     leads_of(&lender->sources.items[source], question);

	if (sought && str_eq(sought, LEADS_OF_ANY))
		sought = json_get_string(find_followed(lender, question), "sought", sought);
	json_set_string(leave, "leads", sought);
	if (!login)
		return;
	login_list_secrets(login, &secrets);
	json_set_string(leave, "login", login);
	json_set_strv(leave, "masked", &secrets);
}

/* A source can lead to an address by number, or to a private one, only where it has such a one
 * itself. */
static bool may_lead_to(const struct url *url, const char *sort)
{
	struct place place = place_of(url->host, url->port);
	const char *special = place.is_address ? address_special(&place.address) : NULL;

	return !special || (sort && str_eq(sort, special) && !address_is_loopback(&place.address));
}

static bool is_same_host(const struct source *source, const struct url *url)
{
	scoped_url struct url own = { 0 };

	return url_parse(source->url, &own) && str_eq(own.host, url->host);
}

static void follow_to_place(struct lender *lender, int source, const char *address,
			    const char *sort)
{
	scoped_url struct url url = { 0 };

	if (url_parse(address, &url) &&
	    (may_lead_to(&url, sort) || is_same_host(&lender->sources.items[source], &url)) &&
	    sources_add_lead(&lender->sources, (size_t)source, address, sort))
		admit_last(lender);
}

/* Returns its note, borrowed; or NULL if there are too many. */
static json_object *note_followed(struct lender *lender, int source, const char *pattern)
{
	if (!json_object_object_get(lender->followed, pattern) &&
	    json_object_object_length(lender->followed) < FOLLOWED_MAX) {
		json_set(lender->followed, pattern, json_object_new_object());
		json_set_int(json_object_object_get(lender->followed, pattern), "source", source);
	}
	return json_object_object_get(lender->followed, pattern);
}

/* It opens that one path, for this run. */
static void follow_redirect(struct lender *lender, int source, const char *address,
			    const char *sought, const char *sort)
{
	struct inbox *inbox = lender->with->inbox;
	scoped_url struct url url = { 0 };

	if (!url_parse(address, &url) ||
	    !(may_lead_to(&url, sort) || is_same_host(&lender->sources.items[source], &url)))
		return;

	scoped_request struct request connection = net_request(url.host, url.port);
	if (!inbox_judges_http(inbox, url.host, url.port) &&
	    inbox_foresee(inbox, &connection) == ACTION_ALLOW)
		return;

	bool is_folder = !*url.path || address[strcspn(address, "?#") - 1] == '/';
	scoped_free char *path = xasprintf("%s%s", url.path, is_folder ? "/" : "");
	scoped_free char *exact = http_pattern(url.host, url.port, "GET|HEAD", path);
	scoped_free char *pattern = xasprintf("%s " OPERATION_DOWNLOAD, exact);

	json_object *note = note_followed(lender, source, exact);
	if (!note)
		return;
	json_set_string(note, "sought", sought);
	source_allow(&lender->sources.items[source], &inbox->rules, pattern);
	url.path[0] = '\0';

	scoped_free char *origin = url_format(&url);
	if (!sort || sources_find(&lender->redirected, SOURCE_REGISTRY, origin))
		return;
	sources_add(&lender->redirected,
		    (struct source){ .url = TAKE(origin),
				     .led_by = xstrdup(lender->sources.items[source].url),
				     .sort = xstrdup(sort) });
}

/* A forge names its further pages by the repository's number. */
static void follow_to_page(struct lender *lender, int source, const char *address)
{
	scoped_forge struct forge forge = { 0 };
	scoped_url struct url url = { 0 };

	if (!forge_locate(&lender->sources.items[source], &forge) || !url_parse(address, &url) ||
	    !str_eq(url.host, forge.host) || url.port != forge.port ||
	    !str_after(url.path, forge.rest) ||
	    !str_after(url.path + strlen(forge.rest), "/repositories/"))
		return;

	scoped_free char *exact = http_pattern(url.host, url.port, "GET|HEAD", url.path);
	json_object *note = note_followed(lender, source, exact);

	follow_redirect(lender, source, address, NULL, NULL);
	if (note)
		json_set_bool(note, "isPage", lender->sources.items[source].has_login);
}

static void follow_to_node(struct lender *lender, int source, const char *id)
{
	scoped_forge struct forge forge = { 0 };

	if (!forge_locate(&lender->sources.items[source], &forge) || !pattern_is_literal(id) ||
	    strchr(id, ' '))
		return;

	scoped_free char *exact = http_pattern(forge.host, forge.port, "POST", forge.graphql);
	scoped_free char *pattern = xasprintf("%s query node %s", exact, id);
	if (note_followed(lender, source, pattern))
		source_allow(&lender->sources.items[source], &lender->with->inbox->rules, pattern);
}

void lender_follow(struct lender *lender, int source, json_object *leads, const char *sought,
		   const char *address)
{
	struct address parsed;
	const char *sort = address && address_parse(address, &parsed) ? address_special(&parsed) :
									NULL;
	json_object *each;

	follow_redirect(lender, source, json_get_string(leads, "redirect", ""), sought, sort);
	follow_to_page(lender, source, json_get_string(leads, "nextPage", ""));
	json_each(each, json_get(leads, "files", json_type_array))
		follow_to_place(lender, source, json_string(each, ""), sort);
	json_each(each, json_get(leads, "nodes", json_type_array))
		follow_to_node(lender, source, json_string(each, ""));
	if (json_get_string(leads, "api", NULL)) {
		scoped_free char *crates = xasprintf("%s/api/v1/crates",
						     json_get_string(leads, "api", ""));

		follow_to_place(lender, source, crates, sort);
	}
}

static void bound_by(const struct sources *sources, struct dial *dial)
{
	for (const struct source *each = sources->items;
	     each && each < sources->items + sources->count; each++) {
		scoped_url struct url url = { 0 };
		scoped_forge struct forge forge = { 0 };

		if (forge_locate(each, &forge) ?
			    !str_eq(forge.host, dial->host) || forge.port != dial->port :
			    !url_parse(each->url, &url) || !str_eq(url.host, dial->host) ||
				    url.port != dial->port)
			continue;
		dial->is_users_choice |= !each->led_by;
		dial->sort = each->sort ? each->sort : dial->sort;
	}
}

void lender_bound_dial(const struct lender *lender, struct dial *dial)
{
	bound_by(&lender->sources, dial);
	bound_by(&lender->redirected, dial);
}

void lender_close(struct lender *lender)
{
	chore_cancel(&lender->search);
	sources_free(&lender->sources);
	sources_free(&lender->redirected);
	json_release(&lender->followed);
	free(TAKE(lender->looked_ms));
}
