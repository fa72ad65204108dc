/* The times of applied files, by which make and its like tell what is out of date. */
#pragma once

#include "paddock/workspace/changes.h"

/* Keeps in a ledger's step when the run wrote its file. */
void times_note(json_object *step, const struct change *change);

/*
 * What git ignores is mostly built, and gets its own time back. The rest is as new as the apply,
 * but in the order in which the run wrote it.
 */
void times_restore(json_object *steps, int host);
