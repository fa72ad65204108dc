/*
 * Keeps a workspace's secrets from a run. Their values are masked in all that is recorded. A run
 * with a way out sees each such file as a read-only copy with stand-ins, until a person lets it
 * read one.
 */
#pragma once

#include "paddock/checkpoint/inspection.h"
#include "paddock/sandbox/guards.h"

struct secrecy;

extern const struct part_type secrecy_part;

/* Also settles whether the run has a way out. */
struct secrecy *secrecy_open(const struct part_context *with, struct guards *guards);

/*
 * At the launch: adds the mounts for what has been found, and for the files that are to be shown
 * `altered`, which has a text for each whole path and may be NULL.
 */
int secrecy_begin(struct secrecy *secrecy, const struct inspection *found, json_object *altered,
		  struct layout *layout, struct error *err);

/* Covers what has been found since. If that cannot be done, the run is killed. */
void secrecy_add(struct secrecy *secrecy, const struct inspection *found);

/* Likewise covers all, in a run whose output is about to go to an MCP client's model. */
void secrecy_serve_model(struct secrecy *secrecy);

/* Brings the stand-ins up to date with the files that they cover. */
void secrecy_refresh(struct secrecy *secrecy);

/* Whether the run has stand-ins for that file. */
bool secrecy_covers(const struct secrecy *secrecy, const char *path);

/* For such a file. Each takes over the socket: that of the run's MSG_ASK_READ, and that of a
 * client's MSG_SHARE. */
void secrecy_take_request(struct secrecy *secrecy, int socket, json_object *body);
void secrecy_take_order(struct secrecy *secrecy, int socket, const char *path);

/* Gives such a file its stand-ins again. Says whether it was one that a person had uncovered. */
bool secrecy_take_back(struct secrecy *secrecy, const char *path);

/* The live run is being given that path. If it is a file with secrets, they are masked. */
void secrecy_add_shared(struct secrecy *secrecy, const char *path);
