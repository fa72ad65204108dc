/* Shell text that can only list, search and read. */
#pragma once

#include <stdbool.h>

bool shell_only_looks(const char *text);
