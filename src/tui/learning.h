/* The dashboard's offer to learn a policy from what a person keeps allowing. */
#pragma once

#include "frame.h"

/* For a request that has just been allowed once. It makes the offer if that was the third time. */
void learning_note_approval(struct frame *frame, const struct request *request);

/* Shows the rules that the latest runs of that run's workspace suggest, and what they would change.
 */
void learning_open(struct frame *frame, const char *run);

/* Shows the rule that would allow a blocked call of that run's. */
void learning_open_for_blocked(struct frame *frame, const char *run, json_object *event);

void learning_settle(void);
