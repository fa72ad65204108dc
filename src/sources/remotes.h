/* The workspace's remotes, the forges that gh knows them on, and the user's logins for those. */
#pragma once

#include "paddock/model/plan.h"
#include "paddock/model/source.h"

/* Which commands have all that they need inside a run. */
struct remotes_reach {
	bool fetches, pushes, has_forge;
};

struct remotes_reach remotes_find(struct sources *sources, const struct plan *plan);

/* As source_find_login(). */
char *remote_find_login(const struct source *source, const struct plan *plan);
char *forge_find_login(const struct source *source);
