/*
 * Looks now and then, from a chore, at what a run has written. It keeps
 * the run to its limit on disk, and copies the files that the output has named to the outbox.
 */
#pragma once

#include "paddock/model/part.h"
#include "paddock/wire/message.h"

struct collector;

extern const struct part_type collector_part;

/* Borrows `artifacts`, which may grow. What has changed since `since_ms` counts as written. */
struct collector *collector_open(const struct part_context *with, const struct strv *artifacts,
				 int64_t since_ms);

/* For when the list of artifacts may have grown. */
void collector_notice_artifacts(struct collector *collector);

/*
 * For a chore, whose privileges it drops: copies files to the outbox, from index `first` on, and
 * adds to `result` the "artifacts", with an event for each.
 */
int collector_copy(const struct part_context *with, const struct strv *paths, size_t first,
		   struct message *result, struct error *err);
