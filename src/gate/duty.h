/* One call that the deputy sees to, and what its handlers share. */
#pragma once

#include "listener.h"
#include "paddock/net/network.h"

/* A handler returns 0 or an errno for the call, or one of these. */
enum { DUTY_GOES_ON = -1, DUTY_IS_ANSWERED = -2 };

struct duty {
	const struct part_context *with;
	const struct listener *listener;
	struct network *network;
	struct connecting **connecting; /* the list of connects that are under way */
	struct held_call call;
	int number;
	const __u64 *arguments;
};

typedef int duty_fn(const struct duty *duty);

/* Lists the call as blocked, and returns `failure`. */
int duty_refuse(const struct duty *duty, int failure, const char *reason);

/* An O_PATH descriptor, the caller's, of what the run has open under that number. Sets errno. */
int duty_open_fd(const struct duty *duty, int fd);

/* The same for what a path leads to, from the run's `dir`. */
int duty_open_path(const struct duty *duty, int dir, const char *path, bool follows);

/* Whether that lies where the run may write, or is no file at all. */
bool duty_may_change(const struct duty *duty, int file);

/* A number in the /proc/PID/fdinfo of one of the run's descriptors, by its label; or -1. */
long duty_read_fdinfo(const struct duty *duty, int fd, const char *label, int base);
