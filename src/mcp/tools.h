/* The tools that the server offers. To add one, give it a row in tools.c and an entry in
 * tools.json. */
#pragma once

#include "paddock/client/jobs.h"

#define OUTPUT_DEFAULT_BYTES (32 * KIB)
#define BROWSING "browser_" /* starts the name of each tool for the browser */

/* One call of a tool. */
struct tool_call {
	const struct mcp_tool *tool;
	struct box *box; /* borrowed */
	bool allows_shell;
	json_object *arguments;
	struct buf input;     /* for its command; making the order fills it */
	struct remote remote; /* has the outcome, by the time that a result is made */
	struct error failure;
};

/* Each function returns an object for the caller to own, or NULL with the call's failure. */
struct mcp_tool {
	const char *name;
	json_object *(*order)(struct tool_call *call);
	json_object *(*result)(struct tool_call *call);
};

/* NULL if there is none of that name. */
const struct mcp_tool *tool_find(const char *name);

/* Whether a result tells of a command or of code that has failed. */
bool tool_has_failed(const struct tool_call *call, json_object *structured);

/* The tools as they are listed for a plan. The caller owns the result. */
json_object *catalog_make(const struct plan *plan, bool allows_shell, struct error *err);

/* The entry of that name, borrowed; or NULL. */
json_object *catalog_find(json_object *catalog, const char *name);

/* Checks arguments against an entry's schema, and drops those that are null. */
int catalog_check(json_object *entry, json_object *arguments, struct error *err);

/* Appends the entries that tools.json has for a leader. */
void catalog_add_leaders(json_object *catalog);
