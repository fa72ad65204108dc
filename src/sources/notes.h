/* What took time to find out, kept in the state folder: lists of sources, each under a key. */
#pragma once

#include "paddock/model/source.h"

/* Appends them. Says whether there is such a note, and it is no older than that. */
bool note_load(const char *key, int64_t oldest_ms, struct sources *sources);

/* One that cannot be written is found out again. */
void note_save(const char *key, const struct sources *sources);
