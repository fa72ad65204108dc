#include "paddock/model/source.h"

#include <ctype.h>

#include "paddock/base/fields.h"
#include "paddock/model/url.h"

const char *const login_shown_names[LOGIN_SHOWN_COUNT] = { "none", "stand-in", "own" };

static const char *const kind_names[SOURCE_KIND_COUNT] = { "registry", "npm", "python", "cargo",
							   "remote",   "ssh", "forge" };

static const struct field source_fields[] = {
	FIELD_ENUM(struct source, kind, kind_names, "kind"),
	FIELD(struct source, url, "url", .fallback = ""),
	FIELD(struct source, name, "name"),
	FIELD(struct source, said_by, "saidBy", .fallback = ""),
	FIELD(struct source, has_login, "hasLogin", .omit_empty = true),
	FIELD(struct source, adds_unasked, "addsUnasked", .omit_empty = true),
	FIELD(struct source, ssh, "ssh", .omit_empty = true),
	FIELD(struct source, led_by, "ledBy"),
	FIELD(struct source, sort, "addressSort"),
	FIELD(struct source, login, NULL),
	FIELDS_END,
};

struct source *sources_add(struct sources *sources, struct source source)
{
	sources->items = xgrow(sources->items, sources->count, sizeof(source));
	sources->items[sources->count] = source;
	return &sources->items[sources->count++];
}

struct source *sources_find(const struct sources *sources, enum source_kind kind, const char *url)
{
	for (size_t i = 0; i < sources->count; i++)
		if (sources->items[i].kind == kind && str_eq(sources->items[i].url, url))
			return &sources->items[i];
	return NULL;
}

json_object *sources_to_json(const struct sources *sources)
{
	json_object *list = sources->count > 0 ? json_object_new_array() : NULL;

	for (size_t i = 0; i < sources->count; i++)
		json_object_array_add(list, fields_to_json(source_fields, &sources->items[i]));
	return list;
}

void sources_from_json(struct sources *sources, json_object *list)
{
	json_object *written;

	json_each(written, list)
		fields_read(source_fields, sources_add(sources, (struct source){ 0 }), written);
}

void sources_free(struct sources *sources)
{
	for (size_t i = 0; i < sources->count; i++)
		fields_free(source_fields, &sources->items[i]);
	free(sources->items);
	*sources = (struct sources){ 0 };
}

bool forge_locate(const struct source *source, struct forge *forge)
{
	scoped_url struct url url = { 0 };

	if (source->kind != SOURCE_FORGE || !url_parse(source->url, &url) || !*url.path)
		return false;

	bool is_hosted = forge_is_hosted(url.host);
	forge->host = xasprintf("%s%s", is_hosted ? "api." : "", url.host);
	forge->port = url.port;
	forge->rest = xstrdup(is_hosted ? "" : "/api/v3");
	forge->graphql = xstrdup(is_hosted ? "/graphql" : "/api/graphql");
	forge->repository = xstrdup(url.path + 1);
	for (char *at = forge->repository; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	return true;
}

void forge_free(struct forge *forge)
{
	free(forge->host);
	free(forge->rest);
	free(forge->graphql);
	free(forge->repository);
	*forge = (struct forge){ 0 };
}
