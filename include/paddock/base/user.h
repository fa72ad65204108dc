/* The user's own folders. Results are absolute and belong to the caller; they need not exist. */
#pragma once

#include "paddock/base/mem.h"

/* A variable's value, or NULL if it is unset or empty. */
const char *user_getenv(const char *name);

char *user_home(void) ALLOCATES;
char *user_config_home(void) ALLOCATES;
char *user_state_home(void) ALLOCATES;

/* Resolves a leading "~" and makes `path` absolute against `base`. */
char *user_expand(const char *base, const char *path) ALLOCATES;

/* The path of the program that is running, or NULL. */
char *own_program(struct error *err);
/* A template for mkstemp() and the like, where large files can lie. */
char *path_for_temporary(const char *prefix) ALLOCATES;