/* Keeps a live run's standing and its count of unapplied changes up to date, from a chore. */
#pragma once

#include "paddock/checkpoint/checkpointer.h"

struct surveyor;

extern const struct part_type surveyor_part;

struct surveyor *surveyor_open(const struct part_context *with);

/*
 * Calls `go_on`, which may be NULL, after a survey that begins from now on. Its refusal is why that
 * has failed.
 */
void surveyor_refresh(struct surveyor *surveyor, go_on_fn *go_on, void *owner);

/* Drops the waits of an owner that is going. */
void surveyor_forget(struct surveyor *surveyor, const void *owner);

/* While this is set, the standing says so, whatever the last check found. */
void surveyor_show_checking(struct surveyor *surveyor, bool is_checking);

/* What the last survey has made of the last check. */
enum check_state surveyor_last_check(const struct surveyor *surveyor);
