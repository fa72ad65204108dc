/* Finds the words nearest to one that was mistyped. */
#pragma once

#include "paddock/base/strv.h"

/* Adds `did you mean "a" or "b"?` to the error, if any candidates are near. Says if it did. */
bool suggest_nearest(struct error *err, const char *typed, const struct strv *candidates);
