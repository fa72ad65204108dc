/* A place from which the user's own tools download: a registry, a git remote, or its forge. */
#pragma once

#include "paddock/base/json.h"

enum source_kind {
	SOURCE_REGISTRY, /* of a tool that needs nothing special */
	SOURCE_NPM,
	SOURCE_PYTHON,
	SOURCE_CARGO,
	SOURCE_REMOTE,
	SOURCE_SSH_REMOTE,
	SOURCE_FORGE,
	SOURCE_KIND_COUNT
};

/* It owns its strings. */
struct source {
	enum source_kind kind;
	char *url;	/* with no login in it; of a forge, that of the repository's pages */
	char *name;	/* a remote's or a Cargo registry's, or npm's key for its login; or NULL */
	char *said_by;	/* the file, variable or program that names it */
	bool has_login; /* the user has one for it, or may have: it is looked up when first needed
			 */
	bool adds_unasked; /* the tool in the run does not know of that, so it is added unasked */
	struct strv ssh;   /* the command by which git fetches from a remote over ssh */

	/* Of a place that only a registry has named: that one's address, and what address_special()
	 * said of it. */
	char *led_by, *sort;

	char *login; /* the value of an Authorization header, once it is known. Never stored. */
};

/* All zeros is an empty list. */
struct sources {
	struct source *items;
	size_t count;
};

#define scoped_sources SCOPED(sources_free)

/* Takes over its strings. */
struct source *sources_add(struct sources *sources, struct source source);

/* The first with that address, and of that kind; or NULL. */
struct source *sources_find(const struct sources *sources, enum source_kind kind, const char *url);

/* As a plan has them. The caller owns the list, which is NULL if it would be empty. */
json_object *sources_to_json(const struct sources *sources);
void sources_from_json(struct sources *sources, json_object *list);
void sources_free(struct sources *sources);

/* Where gh finds a forge's API, and the "OWNER/NAME" of the repository. The caller owns each. */
struct forge {
	char *host;
	int port;
	char *rest, *graphql; /* paths */
	char *repository;     /* in lower case */
};

#define scoped_forge SCOPED(forge_free)

bool forge_locate(const struct source *source, struct forge *forge);
void forge_free(struct forge *forge);

/* What a request's own Authorization header holds. */
enum login_shown { LOGIN_NONE, LOGIN_STAND_IN, LOGIN_RUNS_OWN, LOGIN_SHOWN_COUNT };

extern const char *const login_shown_names[LOGIN_SHOWN_COUNT];

/* What a keeper has its gateway look for in an answer. A redirect is reported with each. */
#define LEADS_OF_ANY "redirect"
#define LEADS_OF_PYTHON "python"
#define LEADS_OF_CARGO "cargo"
#define LEADS_OF_FORGE "forge"

/* GitHub's own name, for which gh has other addresses and variables than for any other forge. */
#define GITHUB "github.com"

static inline bool forge_is_hosted(const char *host)
{
	return str_eq(host, GITHUB) || str_ends_in(host, ".ghe.com");
}
