/*
 * The tool gate: each call that an agent's hook reports is a request. Those that are allowed are
 * followed until their result, and without walls a shell's is listed as running, so that a person
 * can end it.
 */
#pragma once

#include "paddock/agents/session.h"
#include "paddock/checkpoint/checkpointer.h"
#include "paddock/inbox/inbox.h"
#include "paddock/profiles/adapter.h"
#include "paddock/sandbox/guards.h"

struct hooks;

extern const struct part_type hooks_part;

struct hooks *hooks_open(const struct part_context *with, struct agent_session *agent,
			 struct checkpointer *checkpointer, struct guards *guards);

/* Takes over the socket on which a MSG_HOOK has come. */
void hooks_take(struct hooks *hooks, int socket, json_object *body);

struct hooks_listener {
	void (*heard)(void *context, enum moment moment, json_object *body);

	/* Whether a call that has been allowed is to wait for hooks_release(). */
	bool (*holds)(void *context);
};

void hooks_listen(struct hooks *hooks, const struct hooks_listener *listener, void *context);
bool hooks_are_holding(const struct hooks *hooks);
void hooks_release(struct hooks *hooks);

/* The turn is over. Does what the hook's report of that does, if none has come. */
void hooks_end_turn(struct hooks *hooks);

bool hooks_have_call(const struct hooks *hooks);

/* Whether the run has a hook and no call, so that whatever it does is the agent's own doing. */
bool hooks_are_between_calls(const struct hooks *hooks);

/* Borrowed: the question, with its "options", that a call under way puts to the user; or NULL. */
json_object *hooks_question(const struct hooks *hooks);

/* The call, if any, with which a person has allowed this command already. */
const struct ticket *hooks_find_approval(const struct hooks *hooks, const struct strv *argv);
