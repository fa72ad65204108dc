/* SHA-256, in hex. */
#pragma once

#include <stddef.h>

#define DIGEST_TEXT_SIZE 65

void digest_bytes(const void *bytes, size_t length, char hex[DIGEST_TEXT_SIZE]);

/* Of the rest of an open file, or of a little over `limit` bytes. Returns -1 with errno set. */
int digest_file(int fd, size_t limit, char hex[DIGEST_TEXT_SIZE]);
