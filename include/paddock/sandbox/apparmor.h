/* The AppArmor profile that grants Paddock user namespaces. Results belong to the caller. */
#pragma once

#include "paddock/base/mem.h"

/* For the program at that path. */
char *apparmor_profile(const char *program) ALLOCATES;

/* The shell command that installs it. */
char *apparmor_cure(const char *program) ALLOCATES;
