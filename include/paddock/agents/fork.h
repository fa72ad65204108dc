/* Gives a fork the start of another run's conversation, as a new one in the agent's own files. */
#pragma once

#include "paddock/model/run.h"
#include "paddock/store/state.h"

/* How much of it that is. */
struct conversation_cut {
	int64_t prompts, calls;
	int64_t at_ms;	 /* of its last line */
	bool drops_call; /* that was under way, and which the agent could not resume in */
};

/*
 * Finds the latest point, up to `at_ms`, at which none of its calls is open, and notes that in
 * `fork`. Says whether there is any conversation before that.
 */
bool conversation_find_cut(const struct state *state, const struct run *run, int64_t at_ms,
			   struct forking *fork, struct conversation_cut *cut);

/* Writes that into the fork's `home`. Returns the new conversation's id, for the caller to own. */
char *conversation_copy(const struct state *state, const struct forking *fork, int home,
			struct error *err);
