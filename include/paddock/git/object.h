/* The ids of git's objects. */
#pragma once

#include "paddock/base/buf.h"

#define GIT_ID_SIZE 65

bool git_is_object_id(const char *text);
void git_id_format(const unsigned char *id, size_t size, char hex[GIT_ID_SIZE]);

/* The id that git would give an object of those bytes, whose type is "commit", say. */
void git_object_id(const char *type, const struct buf *bytes, bool is_sha256,
		   char hex[GIT_ID_SIZE]);

static inline void git_blob_id(const struct buf *bytes, bool is_sha256, char hex[GIT_ID_SIZE])
{
	git_object_id("blob", bytes, is_sha256, hex);
}
