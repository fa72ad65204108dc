/* The times of applied files, by which make and its like tell what is out of date. */
#pragma once

#include "paddock/base/json.h"

/* Keeps in a ledger's step when its file was written. An exact time suits what was newly built. */
void times_note(json_object *step, int64_t modified_ns, bool is_exact);

/* A file whose time is not exact is as new as the apply, but keeps its place among the others. */
void times_restore(json_object *steps, int host);
