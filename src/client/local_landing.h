/* Reviewing and landing the work of this machine's runs. client_ops has the contracts. */
#pragma once

#include "paddock/client/client.h"

int local_sync(const struct client *client, const struct run *run, struct progress progress,
	       struct sync_result *result, struct error *err);
int local_merge(const struct client *client, const struct run *run,
		const struct landing_order *order, struct landing *landing, struct error *err);
int local_publish(const struct client *client, const struct run *run,
		  const struct landing_order *order, struct landing *landing, struct error *err);
int local_follow_pull(const struct client *client, const struct run *run, struct error *err);
int local_review(const struct client *client, const struct run *run,
		 const struct review_order *order, struct review *review, struct error *err);
int local_read_file(const struct client *client, const struct run *run, const char *path,
		    struct buf *text, struct error *err);
int local_edit(const struct client *client, const struct run *run, const struct file_edit *edit,
	       struct progress progress, struct error *err);
int local_blame(const struct client *client, const struct run *run, const char *path,
		struct blame *blame, struct error *err);
int local_put_away(const struct client *client, const struct run *run, bool is_away,
		   struct error *err);
int local_pack_work(const struct client *client, const struct run *run, const char *fingerprint,
		    struct packed_work *packed, struct error *err);
