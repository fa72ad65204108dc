/* A key that a command of the user's prints. Such keys expire, so it is asked again and again. */
#pragma once

#include "paddock/model/part.h"
#include "paddock/wire/chore.h"

struct renewal {
	const struct part_context *with;
	const char *command;
	json_object *key;      /* borrowed, as a gateway is handed it */
	struct strv variables; /* that only the command gets */
	int64_t rests_until_ms;
	struct timer next;
	struct chore chore;
	bool has_failed;
	struct renewal *later; /* in its owner's list */
};

/* Blocks for the first. Returns it, for the caller to own; or NULL. */
struct renewal *renewal_start(const struct part_context *with, const char *command,
			      json_object *key, struct error *err);

/* For a key that the server has turned down. */
void renewal_hasten(struct renewal *renewal);
void renewal_free(struct renewal *renewal);
