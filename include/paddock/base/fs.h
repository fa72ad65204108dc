/* Files and folders. `dir` is a folder's descriptor or AT_FDCWD. */
#pragma once

#include "paddock/base/fd.h"
#include "paddock/base/strv.h"

#include <fcntl.h>

/* Opens `path` below `root`. No symlink is followed and ".." cannot lead outside. Sets errno. */
int fs_open_beneath(int root, const char *path, int flags);

/* Opens `path` as a process whose root is `root` would. Sets errno. */
int fs_open_in_root(int root, const char *path, int flags);

/* The path by which such a process knows what is open at `fd`, for the caller to own; or NULL. */
char *fs_path_in_root(int root, int fd);

/* The path of what is open at `fd`, likewise. */
char *fs_path_of(int fd);

/* Opens an absolute path that has no symlink in it. Sets errno. */
int fs_open_exact(const char *path, int flags);

int fs_open_folder(int dir, const char *path);
bool fs_exists(int dir, const char *path);
bool fs_has(const char *folder, const char *name);
bool fs_is_folder(const char *path);

/* Whether an errno says that there is no room. */
bool fs_is_full(int code);

/* A regular file's contents, or NULL with errno set. Never waits on a FIFO. */
char *fs_read(int dir, const char *path, size_t limit);

/* As fs_read(), for a text that a person has saved: it comes as UTF-8 with no byte-order mark. */
char *fs_read_text(int dir, const char *path, size_t limit);

/* As fs_read(), for a file found as fs_open_beneath() finds it. */
char *fs_read_beneath(int root, const char *path, size_t limit);

/* Its first line, without the line's end. */
char *fs_read_line(int dir, const char *path);

/* Appends its pieces, as strv_split() finds them. A file that cannot be read has none. */
void fs_read_split(int dir, const char *path, size_t limit, const char *separators,
		   struct strv *pieces);

/* What follows "#!" within the first 255 bytes of a script, or NULL if it is none. */
char *fs_read_shebang(const char *path);

/* The target of a symlink, or NULL with errno set. */
char *fs_read_link(int dir, const char *path);

/* Like realpath(), but the end of the absolute path need not exist. */
char *fs_resolve(const char *path) ALLOCATES;

/* Appends where each symlink lies that resolving an absolute path passes through. */
void fs_trace_links(const char *path, struct strv *links);

/* fs_resolve() and fs_trace_links() in one pass, so they agree whatever changes meanwhile. */
char *fs_resolve_tracing(const char *path, struct strv *links) ALLOCATES;

/* Writes to a file that exists, such as one of the kernel's. Sets errno. */
int fs_write(int dir, const char *path, const char *text);

/* Creates or replaces a file of mode 0600, so that readers see all of the old or of the new. */
int fs_replace(int dir, const char *name, const void *bytes, size_t length, struct error *err);

/* Like mkdir -p, with mode 0700. */
int fs_make_folders(const char *path, struct error *err);

/*
 * Opens the folder that is to hold `path` below `root`, making those on the way. A file or a link
 * that stands in the place of one is removed. Sets errno.
 */
int fs_make_way(int root, const char *path);

/* As fs_make_way(), but removes nothing. Appends the new folders to `made`, if given. */
int fs_open_making(int root, const char *path, struct strv *made);

/* Appends the names in a folder, in no order. Sets errno. */
int fs_list(int dir, const char *path, struct strv *names);

/* Like fs_list(), but only names that are themselves folders. */
int fs_list_folders(int dir, const char *path, struct strv *names);

/* Lists names and folders at once, stopping near `most` names. Either list may be NULL. */
int fs_list_some(int dir, const char *path, size_t most, struct strv *names, struct strv *folders);

/* The same for a folder that has just been opened for reading. */
int fs_list_open(int fd, size_t most, struct strv *names, struct strv *folders);

/* The first executable file called `name` in the absolute folders of `search_path`, or NULL. */
char *fs_find_program(const char *name, const char *search_path);
