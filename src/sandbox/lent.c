#include "lent.h"

#include <ctype.h>

#include "paddock/base/redact.h"
#include "paddock/git/config.h"
#include "paddock/model/source.h"
#include "paddock/model/url.h"
#include "paddock/sandbox/environment.h"
#include "paddock/sandbox/gituser.h"

#define HELPER "!f() { echo username=paddock; echo password=" STAND_IN "; }; f"

static void add_helper(const struct source *remote, struct buf *settings)
{
	scoped_url struct url url = { 0 };

	if (!url_parse(remote->url, &url))
		return;
	url.path[0] = '\0';

	scoped_free char *origin = url_format(&url);
	scoped_free char *by_number = str_substitute(origin, "//localhost", "//127.0.0.1");
	git_setting_format(settings,
			   &(struct git_setting){ "credential", origin, "helper", HELPER });
	if (!str_eq(origin, by_number))
		git_setting_format(settings, &(struct git_setting){ "credential", by_number,
								    "helper", HELPER });
}

static void add_for_gh(const struct source *forge, bool is_first, struct strv *environment)
{
	scoped_url struct url url = { 0 };

	if (!url_parse(forge->url, &url))
		return;

	scoped_free char *host = xasprintf("GH_HOST=%s", url.host);
	environment_put(environment, forge_is_hosted(url.host) ? "GH_TOKEN=" STAND_IN :
								 "GH_ENTERPRISE_TOKEN=" STAND_IN);
	environment_put(environment, "GH_NO_UPDATE_NOTIFIER=1");
	if (is_first && !str_eq(url.host, GITHUB))
		environment_put(environment, host);
}

static void add_for_cargo(const struct source *registry, struct strv *environment)
{
	scoped_free char *assignment = xasprintf("CARGO_REGISTRIES_%s_TOKEN=" STAND_IN,
						 registry->name);

	for (char *at = assignment; *at != '='; at++)
		*at = (char)(*at == '-' ? '_' : toupper((unsigned char)*at));
	environment_put(environment, assignment);
	environment_put(environment, "CARGO_REGISTRY_GLOBAL_CREDENTIAL_PROVIDERS=cargo:token");
}

void lent_add_stand_ins(const struct plan *plan, struct layout *layout, struct strv *environment)
{
	scoped_sources struct sources sources = { 0 };
	scoped_buf struct buf settings = { 0 };
	size_t forges = 0;

	sources_from_json(&sources, plan->sources);
	for (const struct source *each = sources.items;
	     each && each < sources.items + sources.count; each++) {
		if (each->kind == SOURCE_REMOTE) {
			add_helper(each, &settings);
		} else if (each->kind == SOURCE_FORGE) {
			add_for_gh(each, forges++ == 0, environment);
		} else if (each->kind == SOURCE_CARGO && each->has_login && each->name) {
			add_for_cargo(each, environment);
		} else if (each->kind == SOURCE_SSH_REMOTE) {
			environment_put(environment, "GIT_SSH_COMMAND=" INSIDE_BIN "/" SSH_SHIM);
			environment_put(environment, "GIT_SSH_VARIANT=ssh");
		}
	}
	/* Cargo's own registry is not known yet, if Cargo has still to be asked. */
	if (plan->lends && (plan->sources || plan->asks_managers))
		environment_put(environment, "CARGO_REGISTRY_TOKEN=" STAND_IN);
	if (settings.length > 0)
		layout_add(layout, (struct mount_op){ MOUNT_TEXT, INSIDE_GIT_SETTINGS,
						      settings.data, .reason = REASON_PADDOCK });
}

void lent_add_to_npmrc(const struct plan *plan, char **text)
{
	scoped_sources struct sources sources = { 0 };

	sources_from_json(&sources, plan->sources);
	for (const struct source *each = sources.items;
	     each && each < sources.items + sources.count; each++) {
		scoped_free char *key = each->kind == SOURCE_NPM && each->has_login && each->name ?
						xasprintf("%s:_", each->name) :
						NULL;

		if (!key || strstr(*text, key))
			continue;

		scoped_free char *before = *text;
		*text = xasprintf("%s%sauthToken=" STAND_IN "\n", before, key);
	}
}

json_object *lent_list_ssh_commands(const struct plan *plan)
{
	json_object *commands = NULL, *source;

	json_each(source, plan->sources) {
		if (!json_get(source, "ssh", json_type_array))
			continue;
		commands = commands ? commands : json_object_new_array();
		json_object_array_add(commands,
				      json_object_get(json_get(source, "ssh", json_type_array)));
	}
	return commands;
}
