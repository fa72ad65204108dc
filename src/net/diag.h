/* Asks the kernel about the TCP sockets of one network, through a sock_diag socket made there. */
#pragma once

#include "paddock/model/address.h"

/* For this process's own network. The caller owns it; or -1. */
int diag_open(void);

bool diag_has_listener(int diag, struct address address, int port);

/* Fills in, once each, at most so many of the ports on which anything listens. Returns how many. */
size_t diag_list_ports(int diag, int *ports, size_t most);

/* Whether the other end of an accepted loopback connection belongs to this process's user. */
bool diag_is_own_peer(int diag, int accepted);
