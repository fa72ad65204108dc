/*
 * Messages between Paddock's processes. Each is one packet on a SOCK_SEQPACKET socket: a JSON
 * object with the protocol's version in "v" and a name in "type", and perhaps some descriptors.
 * Streams of bytes never travel in messages; pipes that carry them do.
 */
#pragma once

#include "paddock/base/json.h"

#define WIRE_VERSION 1
#define WIRE_MAX_BYTES ((size_t)192 * 1024)
#define WIRE_PACKED_MAX_BYTES ((size_t)32 << 20)
#define WIRE_MAX_FDS 12

/* The answer to any other message on the gate socket. */
#define GATE_TAKES_ONE "the gate takes one request, and no orders"

enum message_type {
	/* Answers, on any socket. */
	MSG_OK,
	MSG_ERROR, /* text, status */

	/* A client to a keeper, on the control socket. */
	MSG_LAUNCH, /* columns, rows, bound, terminal, input, [output, errors, input]; a keeper's
		       first */
	MSG_WATCH,  /* routine: also usage and output; details: also connections; alerts */
	MSG_ATTACH, /* columns, rows, request for a host command's terminal, [output, input] */
	MSG_RESIZE, /* columns, rows, request */
	MSG_SIGNAL, /* number, all */
	MSG_STOP,   /* request, to stop only that host command */
	MSG_KILL,   /* request, likewise */
	MSG_PAUSE,
	MSG_RESUME,
	MSG_APPROVE,  /* request */
	MSG_DENY,     /* request, reason */
	MSG_GRANT,    /* request, scope, pattern, everywhere: approves, and makes a grant */
	MSG_PUBLISH,  /* ports; answered with hostPort */
	MSG_HANDOVER, /* reason: what a person has pasted into the inbox, for the journal */
	MSG_JOB,      /* as model/job.h has it; the socket then serves only this, see remote.h */
	MSG_JOBS,     /* the same: to list the background processes, or `stop` one */
	MSG_REWIND, /* as model/checkpoint.h has it; answered with problem, [its result, packed] */
	MSG_ALTER,  /* as landing/alter.h has it; answered in the same way */
	MSG_SURVEY, /* brings the run's standing up to date; or with isCheckpoint, its checkpoints
		     */
	MSG_RUN_CHECK, /* takesLast; takes the socket, see checks/checker.h */
	MSG_SEND,  /* text, wait, whenLifted; or text, question: an answer. Takes the socket too */
	MSG_SHARE, /* path, write, revoke; answered with text */
	MSG_VIEW,  /* a person has the run's last message in view, until this socket closes */

	/* A keeper to its clients. */
	MSG_NOTICE,  /* text */
	MSG_ALERT,   /* text: for a front end to ring its terminal with */
	MSG_REQUEST, /* one request, whole, before the first status that lists it */
	MSG_STATUS,  /* the run's status, and the progress of its open requests */

	/* A run to its keeper, on the gate socket. */
	MSG_ASK_HOST, /* argv, cwd, words, forwarded; a client may send this too */
	MSG_ASK_SIGN, /* format, key, payload */
	MSG_ASK_READ, /* path, write, words, isThere; answered with text */
	MSG_PACKAGES, /* see packages/installer.h */
	MSG_HOOK,     /* moment, toolName, callId, input, paths, mentions, transcript, problem; gets
			 news */

	/* To those that emulate a terminal. */
	MSG_FOLLOW, /* start, seen, end, signs; answered with answers, bells, cpuMs and reading */
	MSG_RENDER, /* position, columns, rows, history, codes; answered with [a file] */

	/* A gateway to its keeper. */
	MSG_ANSWERED, /* status, requestBytes, retryAfter */
	MSG_ASK_HTTP, /* these three are described in gateway/main.c */
	MSG_DIAL,
	MSG_LEADS,

	/* Between a front end and another machine; see machines/protocol.h. */
	MSG_FAR,
	MSG_NEWS,

	/* A keeper, its init and its wardens. */
	MSG_MOUNT,
	MSG_SEAL,
	MSG_CARD,
	MSG_CHECK,
	MSG_SPAWN,
	MSG_LISTENER,
	MSG_STARTED,
	MSG_SUSPENDED,
	MSG_EXITED,
	MSG_FINDINGS,

	MSG_UNKNOWN
};

struct message {
	enum message_type type;
	json_object *body;
	int fds[WIRE_MAX_FDS];
	size_t fd_count;
};

#define scoped_message SCOPED(message_free)

/* The caller adds fields, and hands the result to a function that sends it. */
json_object *message_new(enum message_type type);
json_object *message_error(const struct error *err);
json_object *message_notice(const char *text);

/* A MSG_SIGNAL for a command's process group, or for `all` that it has started. */
json_object *message_signal(int number, bool all);

/* The MSG_ERROR that tells an asker of a denial. */
json_object *message_denial(const char *reason);

/* Takes over `body`; the descriptors are only borrowed. Waits if the socket is a blocking one. */
int message_send(int socket, json_object *body, const int *fds, size_t fd_count, struct error *err);

/* The same, with no descriptors, when nothing can be done about a peer that is gone. */
void message_post(int socket, json_object *body);

/* Sends a packet that is already encoded. Returns -1 with errno set. */
int message_send_packet(int socket, const char *packet, size_t length, const int *fds,
			size_t fd_count);

/* Replaces `message`. The error's code is EAGAIN if none is there, EPIPE if the peer has gone. */
int message_receive(int socket, struct message *message, struct error *err);

/* The same, but `message` gets only the descriptors. Returns the packet's length, 0 at the end, or
 * -1 with errno set. */
ssize_t message_receive_packet(int socket, char packet[WIRE_MAX_BYTES], struct message *message);

/* Receives a message of the one type. MSG_ERROR becomes the error that it describes. */
int message_expect(int socket, enum message_type type, struct message *message, struct error *err);

/* Sets `err` from a MSG_ERROR, and returns -1. */
int message_to_error(const struct message *message, struct error *err);

/*
 * What may not fit in a packet travels in a file in memory. message_pack() takes over `object`;
 * each result belongs to the caller.
 */
int message_pack(json_object *object, struct error *err);
json_object *message_unpack(int fd, struct error *err);

/* Moves a descriptor out of the message; -1 if it has none there. */
int message_take_fd(struct message *message, size_t index);

void message_free(struct message *message);
