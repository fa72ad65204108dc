/* Pseudo-terminals. */
#pragma once

#include "paddock/base/error.h"

/* Returns the master, and sets `*slave`. Both belong to the caller. */
int pty_open(int columns, int rows, int *slave, struct error *err);
