/*
 * What is said on a channel to another machine. The request that opens it has an "op":
 *
 * - keeper, with id: leads to that run's keeper.
 * - port, with port: leads to that port on the far loopback.
 * - index: news of every run, as {summary}, {gone} or {id, blocked}; and {isListed} once all have
 *   been told of.
 * - records, with id: news of its files, as {name, offset} with the bytes attached; then {isWhole}.
 * - call: one MSG_FAR with a "name" of answers.c's, then any news, and a MSG_OK.
 * - command: one MSG_FAR with words and three pipes, then signals and sizes, and a MSG_OK with the
 *   status.
 *
 * Each message has its contents in a packed file, and so may be large.
 */
#pragma once

#include "paddock/base/spawn.h"
#include "paddock/wire/message.h"

json_object *protocol_request(const char *op) ALLOCATES;

/* Takes over `contents`. `extra` are borrowed, and follow it. */
int protocol_send(int socket, enum message_type type, json_object *contents, struct fd_list extra,
		  struct error *err);

/* The same, with bytes that need not be text. */
int protocol_send_bytes(int socket, enum message_type type, json_object *contents,
			const struct buf *bytes, struct error *err);

/* The same, and then with the end of a pipe, which is borrowed; or -1. */
int protocol_send_input(int socket, enum message_type type, json_object *contents,
			const struct buf *bytes, int input, struct error *err);

/* The contents of a message, for the caller to own. A MSG_ERROR becomes its error. */
json_object *protocol_read(const struct message *message, struct error *err);
json_object *protocol_receive(int socket, struct message *message, struct error *err);

/* Appends the bytes that have come with it. */
void protocol_read_bytes(const struct message *message, struct buf *bytes);
