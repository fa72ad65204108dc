/*
 * Each shared library costs a process 0.1 to 0.3 ms to load, and a little more at each fork. So all
 * but json-c and Nettle are loaded when first used. Code includes and calls them as usual: the
 * build puts a header before each one's own, which src/packaging/lazy writes.
 */
#pragma once

struct error;

/* That function or variable of the library. */
#define LIBRARY_SYMBOL(library, name)                                                              \
	(*({                                                                                       \
		static void *_Atomic found_;                                                       \
		(__typeof__(&(name)))(found_ ? found_ : (found_ = library_find(library, #name)));  \
	}))

/*
 * If it cannot be had, this ends the process as the loader would have. It loads nothing once the
 * process has another root, where a run may have chosen the files.
 */
void *library_find(const char *library, const char *name);

/* Loads those whose names start so, for a process that is about to lose the means. */
void library_load(const char *start);

/* Loads them all, and names the first that cannot be had. */
int library_check(struct error *err);
