#include "providers.h"

#include <strings.h>

json_object *provider_read_users(const struct provider_setup *setup, const char *name,
				 struct error *err)
{
	scoped_free char *path = setup->find_file(setup, name);

	return path ? setup->read_json(setup, path, err) : json_object_new_object();
}

bool provider_is_on(const struct provider_setup *setup, const char *variable)
{
	const char *value = setup->value_of(setup, variable);

	return *value && !str_eq(value, "0") && strcasecmp(value, "false") != 0;
}

const char *provider_name_in(const struct provider_setup *setup, const char *variable,
			     const char *usual, struct error *err)
{
	const char *value = *setup->value_of(setup, variable) ? setup->value_of(setup, variable) :
								usual;

	if (*value && !value[strspn(value, "abcdefghijklmnopqrstuvwxyz0123456789-")])
		return value;
	error_set(err, "%s must be set, to a name of small letters, digits and -", variable);
	return NULL;
}

char *provider_vertex_url(const char *region)
{
	if (str_eq(region, "us") || str_eq(region, "eu"))
		return xasprintf("https://aiplatform.%s.rep.googleapis.com", region);
	return str_eq(region, "global") ? xstrdup("https://aiplatform.googleapis.com") :
					  xasprintf("https://%s-aiplatform.googleapis.com", region);
}

int provider_add_named(const struct provider_setup *setup, json_object *urls, const char *name,
		       const char *url, const char *key, struct error *err)
{
	scoped_free char *spare = xasprintf("PADDOCK_PROVIDER_URL_%d",
					    json_object_object_length(urls));
	const char *variable = json_get_string(urls, name, key && url ? spare : NULL);

	if (key && variable && url)
		setup->use_key(setup, key, variable, NULL);
	if (variable == spare)
		json_set_string(urls, name, spare);
	return url ? setup->use_address(setup, variable, url, err) : 0;
}

json_object *provider_usual_urls(void)
{
	json_object *urls = json_object_new_object();

	json_set_string(urls, "anthropic", "ANTHROPIC_BASE_URL");
	json_set_string(urls, "openai", "OPENAI_BASE_URL");
	json_set_string(urls, "google", "GEMINI_BASE_URL");
	json_set_string(urls, "openrouter", "OPENROUTER_BASE_URL");
	return urls;
}
