/* A growing run of bytes, always followed by a NUL. All zeros is an empty buffer. */
#pragma once

#include "paddock/base/mem.h"

struct buf {
	char *data;
	size_t length;
	size_t capacity;
};

#define scoped_buf SCOPED(buf_free)

void buf_append(struct buf *buf, const void *bytes, size_t length);
void buf_puts(struct buf *buf, const char *text);
void buf_putc(struct buf *buf, char byte);
void buf_printf(struct buf *buf, const char *format, ...) PRINTF_LIKE(2, 3);

/* Returns room for `length` more bytes; buf_commit() says how many were filled. */
char *buf_reserve(struct buf *buf, size_t length);
void buf_commit(struct buf *buf, size_t length);

/* Drops bytes from the front, or all that follow the first `length`. */
void buf_consume(struct buf *buf, size_t length);
void buf_truncate(struct buf *buf, size_t length);

/* The contents as a string, never NULL. buf_take() hands it to the caller. */
const char *buf_text(const struct buf *buf);
char *buf_take(struct buf *buf) ALLOCATES;

void buf_free(struct buf *buf);
