/*
 * Allocation that cannot fail, and clean-up at the end of a scope. Running out of memory aborts:
 * every input is bounded, and a crash denies whatever was waiting.
 */
#pragma once

#include "paddock/base/error.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define ARRAY_LEN(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CLAMP(value, low, high) MAX((low), MIN((value), (high)))

#define SCOPED(function) __attribute__((cleanup(function)))
#define scoped_free SCOPED(free_indirect)

/* Yields a pointer and leaves NULL behind, to move it out of a scoped variable. */
#define TAKE(pointer)                                                                              \
	__extension__({                                                                            \
		__typeof__(pointer) taken_ = (pointer);                                            \
		(pointer) = NULL;                                                                  \
		taken_;                                                                            \
	})

#define ALLOCATES __attribute__((returns_nonnull, warn_unused_result))

void *xcalloc(size_t count, size_t size) ALLOCATES;
void *xmemdup(const void *bytes, size_t size) ALLOCATES;
void *xreallocarray(void *array, size_t count, size_t size) ALLOCATES;
char *xstrdup(const char *text) ALLOCATES;
char *xstrndup(const char *text, size_t length) ALLOCATES;
char *xasprintf(const char *format, ...) PRINTF_LIKE(1, 2) ALLOCATES;
char *xvasprintf(const char *format, va_list args) PRINTF_LIKE(1, 0) ALLOCATES;

/* Makes room for one more item, in an array of `count` that only this function has sized. */
void *xgrow(void *array, size_t count, size_t size) ALLOCATES;

/* A struct on the heap, with these initial values. */
#define NEW(type, ...) ((type *)xmemdup(&(type){ __VA_ARGS__ }, sizeof(type)))

/* Frees `*slot` and stores a copy of `text`, which may be NULL. */
void str_replace(char **slot, const char *text);

/* Copies as much as fits, always terminated. */
void str_copy(char *to, size_t size, const char *from);

static inline void free_indirect(void *slot)
{
	free(*(void **)slot);
}

/* Most that differ do so at once, which saves the call. */
static inline bool str_eq(const char *a, const char *b)
{
	return *a == *b && strcmp(a, b) == 0;
}

/* What follows `prefix` in `text`, or NULL if `text` starts otherwise. */
static inline const char *str_after(const char *text, const char *prefix)
{
	size_t length = strlen(prefix);

	return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

static inline bool str_ends_in(const char *text, const char *ending)
{
	return strlen(text) >= strlen(ending) &&
	       str_eq(text + strlen(text) - strlen(ending), ending);
}

/* A copy with `with` in each place of `what`, which is not empty. */
char *str_substitute(const char *text, const char *what, const char *with) ALLOCATES;

/* The index of `name` in `names`, or -1. `name` and entries may be NULL. */
int str_index(const char *const *names, size_t count, const char *name);
#define STR_INDEX(names, name) str_index((names), ARRAY_LEN(names), (name))
