/* A run as its keeper last described it, with its open requests. All zeros is an empty one. */
#pragma once

#include "paddock/client/client.h"
#include "paddock/model/request.h"
#include "paddock/wire/message.h"

struct snapshot {
	struct run run;
	struct request *requests; /* oldest first */
	size_t request_count;
	int64_t sample_ms;    /* changes with each new reading of usage */
	json_object *details; /* initPid and connections, if they were asked for */
};

#define scoped_snapshot SCOPED(snapshot_free)

/* Takes in a MSG_REQUEST or a MSG_STATUS. */
void snapshot_apply(struct snapshot *snapshot, const struct message *message);

/* Brings a loaded run up to date. If its keeper does not answer, the record stands. */
int snapshot_refresh(struct snapshot *snapshot, const struct client *client, struct error *err);

const struct request *snapshot_request(const struct snapshot *snapshot, const char *id);
void snapshot_drop_requests(struct snapshot *snapshot);
void snapshot_free(struct snapshot *snapshot);
