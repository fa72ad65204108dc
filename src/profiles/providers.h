/* What several adapters need to choose a provider. */
#pragma once

#include "paddock/profiles/adapter.h"

#define VERTEX_TOKEN_COMMAND "gcloud auth application-default print-access-token"

/* One of the user's JSON files, or an empty object if there is none. The caller owns it. */
json_object *provider_read_users(const struct provider_setup *setup, const char *name,
				 struct error *err);

/* Whether a variable is set, and to neither 0 nor false. */
bool provider_is_on(const struct provider_setup *setup, const char *variable);

/* A variable that becomes a part of an address, or else `usual`. NULL if it is no plain name. */
const char *provider_name_in(const struct provider_setup *setup, const char *variable,
			     const char *usual, struct error *err);

/* Vertex AI's address in that region, for the caller to own. */
char *provider_vertex_url(const char *region) ALLOCATES;

/*
 * For an agent whose helper points each provider at the gateway. `urls` has the variable with each
 * one's address, and gets this one's if it needs one. `url` and the variable `key` may be NULL.
 */
int provider_add_named(const struct provider_setup *setup, json_object *urls, const char *name,
		       const char *url, const char *key, struct error *err);

/* Those for which the profiles of such agents have keys. The caller owns the result. */
json_object *provider_usual_urls(void) ALLOCATES;
