/* The dashboard. */
#pragma once

#include "paddock/client/client.h"

struct tui_options {
	const char *theme;    /* NULL for the user's own choice */
	const char *selected; /* a run's id, or NULL */
	const char *warning;  /* for the bottom line, or NULL */
};

/* Takes over the terminal until the user leaves. Returns an exit status, or -1. */
int tui_run(struct client *client, const struct tui_options *options, struct error *err);
