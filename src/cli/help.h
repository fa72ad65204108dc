/* The help, which is made from the commands' descriptors. */
#pragma once

#include "command.h"

/* Explains `command`; or lists them all, if it is NULL or is kept out of the help. */
void help_print(const struct call *call, const struct command *command);
