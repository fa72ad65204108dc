/* A run as something to give jobs to: any live one, or a sandbox that stays and goes by a key. */
#pragma once

#include "paddock/client/client.h"

struct box {
	/* Its owner sets these two. */
	struct client *client;
	void (*notice)(void *context, const char *text); /* gets no context */

	char *key;	   /* NULL if it was reached otherwise, and so is never rebuilt */
	json_object *wish; /* of its opener, if that gave options */
	struct run run;
	json_object *unchecked; /* its key's record, until the policy has been compared with that */
	bool was_used, is_new, is_rebuilt, has_old_policy;
};

#define scoped_box SCOPED(box_free)

/* Names the key, and takes the options of a plan that has nothing else. Nothing is created. */
int box_name(struct box *box, const char *key, const struct plan *options, struct error *err);

/* Then: the plan that it has, or would be made with. */
int box_preview(struct box *box, struct plan *plan, struct error *err);

/* Takes a key, or else any word for a run. What it finds may have ended. */
int box_find(struct box *box, const char *word, struct error *err);

/*
 * Takes over an order, and returns the socket on which its keeper has accepted it, as wire/remote.h
 * has it. A sandbox that was named is opened for its first, and one that has ended by itself is
 * rebuilt.
 */
int box_submit(struct box *box, json_object *order, struct error *err);

/* Adds "rebuilt" and "policyChanged" to a result, where they hold; the first only once. */
void box_add_news(struct box *box, json_object *result);

/* Whether an ended run holds a scratch folder on which its key would be rebuilt. */
bool box_keeps_files(const struct client *client, const struct run *run);

void box_free(struct box *box);
