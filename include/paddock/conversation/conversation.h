/*
 * Follows a live agent's conversation through its hooks, transcript, traffic, screen and processes.
 * It keeps the run's attention, last message and spending, and types a person's prompts. For a run
 * that is no agent's it does nothing, unless a hook reports in.
 */
#pragma once

#include "paddock/agents/hooks.h"
#include "paddock/net/network.h"
#include "paddock/streams/streams.h"

struct conversation;

extern const struct part_type conversation_part;

struct conversation_needs {
	struct agent_session *agent;
	struct hooks *hooks;
	struct streams *streams;
	struct network *network;
};

struct conversation *conversation_open(const struct part_context *with,
				       struct conversation_needs needs);

/* Takes the body of a gateway's MSG_ANSWERED. */
void conversation_take_status(struct conversation *conversation, json_object *report);

/* Takes over the socket on which a MSG_SEND or a MSG_VIEW has come. */
void conversation_take(struct conversation *conversation, int socket, const struct message *order);

/* Types a prompt of Paddock's own, when its turn comes. Says whether there is anybody to type at.
 */
bool conversation_say(struct conversation *conversation, const char *text);

/* `turn_ended` is called after each turn that the agent has finished, before anybody is told. */
void conversation_listen(struct conversation *conversation, loop_fn *turn_ended, void *context);

/* While it is held, the agent counts as working. During the set-up, nothing is typed either. */
enum hold { HOLD_NONE, HOLD_FOR_CHECK, HOLD_FOR_SETUP };

void conversation_hold(struct conversation *conversation, enum hold hold);

/* The agent will never start, for that reason. */
void conversation_fail(struct conversation *conversation, const char *text);

/* Whether it has an agent, which neither works nor has a prompt to come. A hold does not count. */
bool conversation_is_at_rest(const struct conversation *conversation);

/* Whether a person is looking at the run. */
bool conversation_is_in_view(const struct conversation *conversation);

/* Its requests have changed. NULL is allowed. */
void conversation_look_soon(struct conversation *conversation);
