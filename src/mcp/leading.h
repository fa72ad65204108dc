/* The tools by which a client leads other agents. They reach only the tasks that it has started. */
#pragma once

#include "paddock/client/jobs.h"
#include "paddock/mcp/offer.h"
#include "paddock/wire/chore.h"

/* All zeros is one that leads none. */
struct leader {
	struct box *box; /* borrowed */
	struct mcp_offer offer;

	/* By agent, the usual one first: what a task had when the server began. */
	json_object *rights;
	bool downloads, lends; /* as the sandbox does, though an agent's run would by default */
};

/* Adds its tools to the catalog. */
int leader_open(struct leader *leader, struct box *box, struct mcp_offer offer,
		const struct plan *served, json_object *catalog, struct error *err);
void leader_close(struct leader *leader);

bool leading_has_tool(const char *name);

/* All is borrowed. The arguments have been checked against the tool's schema. */
struct leading_call {
	const struct leader *leader;
	const char *name;
	json_object *arguments;
};

/* For such a call. Its result is attached. */
chore_work_fn leading_do;
