/* Something to read back, however it was named: a run, its folder or its tar; or only a log. */
#pragma once

#include "paddock/client/client.h"

#include <sys/types.h>

struct dossier {
	char *name;
	struct run run; /* with no id if there is only a log */
	int dir;	/* the run's folder, or -1 */
	int log;
	bool is_ours;	/* one of this state folder's runs */
	char *path;	/* of a log that is a file */
	char *unpacked; /* a temporary folder */
	pid_t sweeper;
	int leash;
};

#define DOSSIER_INIT                                                                               \
	{                                                                                          \
		.dir = -1, .log = -1, .leash = -1                                                  \
	}
#define scoped_dossier SCOPED(dossier_close)

/* A run comes before a file of the same name, which "./" tells apart; "-" is stdin. */
int dossier_open(struct dossier *dossier, const struct client *client, const char *word,
		 struct error *err);

/* The same, where a log alone will not do. */
int dossier_open_run(struct dossier *dossier, const struct client *client, const char *word,
		     struct error *err);

static inline bool dossier_has_run(const struct dossier *dossier)
{
	return dossier->dir >= 0;
}

/* Writes a tar of the run's records, which dossier_open() takes. */
int dossier_pack(const struct dossier *dossier, int out, struct error *err);
void dossier_close(struct dossier *dossier);
