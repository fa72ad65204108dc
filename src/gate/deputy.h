/*
 * For a run with no namespaces: sees to the calls by which it could get past Landlock, to the
 * user's sockets, processes and files. A call whose arguments lie in memory is done here in the
 * run's place, since the run could change them once they were checked.
 */
#pragma once

#include <seccomp.h>

#include "listener.h"
#include "paddock/net/network.h"

struct deputy;

/* Returns 0, or an errno below 0, as libseccomp does. */
int deputy_add_rules(scmp_filter_ctx filter, bool has_hosts_network);

struct deputy *deputy_open(const struct part_context *with, const struct listener *listener,
			   struct network *network);

/* Says whether the call is one of those. It will then be answered. */
bool deputy_take(struct deputy *deputy, const struct seccomp_notif *notice, struct held_call call);

/* Takes NULL too. */
void deputy_close(struct deputy *deputy);
