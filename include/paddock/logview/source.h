/* A plain log that is being looked at. Its owner keeps it up to date, and lends it out. */
#pragma once

#include "paddock/logview/query.h"
#include "paddock/logview/reader.h"

struct log_source {
	const char *name;
	int fd;
	bool is_journal;
	bool may_grow;
	bool is_filling; /* what it lacks is older than now, and on its way */
};

/* Opens a reader of its own that pauses, and passes over what `query` rules out unseen. */
void source_read(const struct log_source *source, const struct query *query,
		 struct log_reader *reader);

/* How far through all the sources `done` bytes are, in hundredths. */
int sources_progress(const struct log_source *sources, size_t count, int64_t done);
