/* What the user's settings have an agent use: MCP servers, hooks and status lines. */
#pragma once

#include "paddock/model/plan.h"

/* Appends what a run must read for them to work, and the files with secrets that lie in that. */
void programs_list(const struct plan *plan, json_object *profile, struct strv *needed,
		   struct strv *hidden);

/* Appends HOST:PORT for each remote MCP server. */
void programs_list_servers(const struct plan *plan, struct strv *servers);
