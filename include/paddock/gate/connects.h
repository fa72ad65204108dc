/* Where a held connect() would go. */
#pragma once

#include "paddock/model/address.h"

#include <linux/seccomp.h>

struct connect_call {
	int process; /* a pidfd */
	int socket;  /* the caller's own */
	struct address address;
	int port;
};

#define CONNECT_CALL_INIT                                                                          \
	{                                                                                          \
		.process = -1, .socket = -1                                                        \
	}

/* Says whether it starts a TCP connection. Any other call can only stay within the run. */
bool connect_read(const struct seccomp_notif *notice, struct connect_call *call);
void connect_call_close(struct connect_call *call);
