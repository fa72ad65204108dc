/* Landlock: the second layer of the files wall behind mounts, and without them the first. */
#pragma once

#include "paddock/base/strv.h"

/* The first versions that govern truncating, and signals. */
enum { LANDLOCK_TRUNCATION = 3, LANDLOCK_SCOPES = 6 };

/* The version of Landlock that this kernel offers, or 0. */
int landlock_abi(void);

/*
 * Confines this process and its children, for good: they read only below their present root, write
 * only in `writable` and to the files of /dev and /proc, and signal nobody outside.
 */
int landlock_confine(const struct strv *writable, struct error *err);

/* Confines it to those paths alone. */
int landlock_confine_to(const struct strv *readable, const struct strv *writable,
			struct error *err);

/* Confines it to reading below one open folder and writing below another, which may be -1. */
int landlock_confine_helper(int readable, int writable, struct error *err);
/* A ruleset, the caller's, that closes the files in one folder of an unchanging `root`, and no
 * others. */
int landlock_ruleset_without(int root, const char *closed, struct error *err);

/* Confines this process by that, if its own root has the folder. */
int landlock_close_folder(const char *closed, struct error *err);

/* What may be done at a path and below it. */
enum landlock_access {
	ACCESS_LIST,
	ACCESS_READ,	 /* and list, and execute */
	ACCESS_DEVICE,	 /* read, write and control the files that are there */
	ACCESS_UNLISTED, /* all but list */
	ACCESS_ALL,
};

/*
 * A ruleset, the caller's, that allows nothing yet. One that `is_scoped` also keeps signals within
 * those that it confines, where the kernel can. A kernel without Landlock is an error.
 */
int landlock_begin(bool is_scoped, struct error *err);

/*
 * Passes over a path that does not exist. What lies at or below one of the `closed` paths, which
 * may be NULL, stays closed; so does whatever is later made in a folder on the way to one.
 */
int landlock_allow(int ruleset, const char *path, enum landlock_access access,
		   const struct strv *closed, struct error *err);

/* The same for what is open at `fd`. */
int landlock_allow_open(int ruleset, int fd, enum landlock_access access, struct error *err);

/* Confines this process and its children by it, for good. */
int landlock_apply(int ruleset, struct error *err);
