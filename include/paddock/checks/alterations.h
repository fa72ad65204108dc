/* What follows when a person syncs a live run, or edits one of its files. */
#pragma once

#include "paddock/checks/checker.h"

/* All is borrowed, and must stay where it is. */
struct alterations {
	const struct part_context *with;
	struct checkpointer *checkpointer;
	struct surveyor *surveyor;
	struct checker *checker;
	struct conversation *conversation;
};

/* Takes over the socket on which a MSG_ALTER has come. It is answered as a rewind is. */
void alterations_take(struct alterations *alterations, int socket, json_object *order);
