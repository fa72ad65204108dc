/* Whom to tell how an image is coming along. `tell` may be NULL. */
#pragma once

struct image_progress {
	void (*tell)(void *context, const char *text);
	void *context;
};
