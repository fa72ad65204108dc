/*
 * Git replaces its config by renaming a new file over it, which a pin forbids. Renames are
 * therefore held for a look, so that the keeper can make such a change in git's place.
 */
#pragma once

#include <linux/seccomp.h>
#include <stdbool.h>
#include <stddef.h>

/* The system call behind this architecture's rename(). */
int rename_syscall(void);

/*
 * If the call renames "config.lock" to "config", or the like, the absolute path of that. The caller
 * owns it, and must then make sure that the call still waits.
 */
char *rename_of_config(const struct seccomp_notif *notice);

/* All the system calls that rename. */
extern const int rename_calls[];
extern const size_t rename_call_count;

/*
 * If the call moves a folder, or with `is_other` exchanges one, its path with no link in it, for a
 * run whose root is `root`. As above, the caller owns it.
 */
char *rename_of_folder(const struct seccomp_notif *notice, int root, bool is_other);
