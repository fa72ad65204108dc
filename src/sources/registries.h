/* The registries that the user's settings name, and their logins. No program is run. */
#pragma once

#include "paddock/model/plan.h"
#include "paddock/model/source.h"

/* Its owner sets the first two. */
struct registry_search {
	struct sources *sources;
	const struct plan *plan;
	bool is_replaced[SOURCE_KIND_COUNT]; /* the settings put another in the place of the tool's
						own */
};

void registries_find(struct registry_search *search);

/* Only those from which the system has its packages. */
void registries_find_systems(struct sources *sources);

/* Adds one, unless it is known or is no address on the web. Returns it, valid until the next is
 * added; or NULL. */
struct source *registry_add(struct sources *sources, enum source_kind kind, const char *address,
			    const char *said_by);

/* Each returns the value of a header, for the caller to own; or NULL. */
char *cargo_find_login(const struct plan *plan, const char *registry);
char *netrc_find_login(const struct plan *plan, const char *address);

/* Of USER or USER:PASSWORD. */
char *basic_login(const char *pair) ALLOCATES;

/* What Cargo calls the registry that it uses unless it is told otherwise. */
#define CARGO_DEFAULT "crates-io"
