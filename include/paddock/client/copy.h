/* Copies files and folders into and out of a live run. Links within a folder are not followed. */
#pragma once

#include "paddock/client/jobs.h"

/* How one file has fared. `failure` is NULL if it was copied. */
struct copied {
	const char *source, *destination;
	int64_t size;
	const char *failure;
};

/* Its owner sets the first three. */
struct copier {
	struct box *box;
	void (*asked)(void *context, const struct request *request);
	void (*copied)(void *context, const struct copied *copied);
	void *context;
	bool is_interrupted;
};

/* Each goes into `destination` if that is a folder, ends in a slash, or is to be one. */
void copy_in(struct copier *copier, const char *source, const char *destination, bool is_into);
void copy_out(struct copier *copier, const char *source, const char *destination, bool is_into);
