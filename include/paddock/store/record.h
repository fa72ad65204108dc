/* run.json: what was launched and, once the run has ended, its outcome. */
#pragma once

#include "paddock/model/run.h"
#include "paddock/store/state.h"

int record_save(const struct run *run, int dir, struct error *err);

/*
 * Sets room aside, so that the next save succeeds on a full disk. Returns that file, for
 * fd_close_trimmed().
 */
int record_reserve(int dir, struct error *err);

/* Replaces `run` with the record in `dir`, the folder of run `id`. */
int record_load(struct run *run, const struct state *state, const char *id, int dir,
		struct error *err);

/* The same for a folder at `path`, outside any state folder. */
int record_load_copy(struct run *run, int dir, const char *path, struct error *err);

/* conversation.json: how a live run's agent stands, and what it has said and spent. */
int record_save_conversation(const struct run *run, int dir, struct error *err);
void record_load_conversation(struct run *run, int dir);

/*
 * Whether a live run may have written that file of git's. What a run makes in its workspace is
 * disarmed, but only at its next checkpoint.
 */
bool record_may_have_planted(const struct state *state, const char *source);

/* As record_save(), while the run goes on: it leaves the room that is kept for the record of its
 * end. */
int record_update(const struct run *run, int dir, struct error *err);
