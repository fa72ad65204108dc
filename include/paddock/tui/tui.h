/* The dashboard, and the views that read runs back. */
#pragma once

#include "paddock/client/dossier.h"

/* In thousandths. */
#define REPLAY_SPEED_LEAST 125
#define REPLAY_SPEED_MOST 256000

/* Each pointer may be NULL. */
struct tui_options {
	const char *theme; /* else the user's own choice */
	bool has_mouse;
	const char *selected;	     /* a run's id */
	const char *warning;	     /* for the bottom line */
	const struct strv *followed; /* paths of logs */

	/* In place of the dashboard: a post-mortem of these runs and files, or a replay. */
	const struct strv *browsed;
	const char *filter;
	const struct dossier *replayed;
	int64_t from_ms, speed;
};

/* Takes over the terminal until the user leaves. Returns an exit status, or -1. */
int tui_run(struct client *client, const struct tui_options *options, struct error *err);
