/* Signals, taken as events on the loop. Lists of signals end in 0. */
#pragma once

#include "paddock/base/loop.h"

#include <signal.h>

typedef void signal_fn(void *context, int number);

struct signals {
	struct watch watch;
	sigset_t before;
	signal_fn *caught;
	void *context;
};

/* Blocks the signals, and reports them to `caught` until signals_close() restores the mask. */
int signals_open(struct signals *signals, struct loop *loop, const int *numbers, signal_fn *caught,
		 void *context, struct error *err);
void signals_close(struct signals *signals);

/* For a child: nothing blocked, ignored or handled. */
void signals_reset(void);
