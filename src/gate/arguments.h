/* Reads what a held exec, rename, link or connect() asks for, out of the caller's memory. */
#pragma once

#include <linux/seccomp.h>

#include "paddock/model/move.h"
#include "paddock/net/network.h"

/*
 * Fills `input` with argv, cwd, program and, if that is a symlink, resolved; or, where the caller's
 * memory is closed to us, with "unreadable". `root` is the run's. Returns 0, or the errno with
 * which the call fails anyway, as most do while PATH is searched.
 */
int exec_read(const struct seccomp_notif *notice, int root, json_object *input);

/* All the system calls that rename. */
extern const int rename_calls[];
extern const size_t rename_call_count;

bool move_is_call(int number);

/*
 * Says whether it needs the keeper: if it has failed already, or moves a folder. `root` is the
 * run's. The caller must then make sure that the call still waits.
 */
bool move_read(const struct seccomp_notif *notice, int root, struct move *move);

/* Says whether it starts a TCP connection. Any other call can only stay within the run. */
bool connect_read(const struct seccomp_notif *notice, struct connect_call *call);
void connect_call_close(struct connect_call *call);

/* 0 if its socket is for TCP and can be connected; else the errno that connect() would give. */
int connect_call_state(const struct connect_call *call);
