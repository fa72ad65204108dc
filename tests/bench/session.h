/* A full-screen program on a pty of 200 by 50, and what it shows. */
#pragma once

#include "bench.h"

#include "paddock/base/mem.h"
#include "paddock/term/term.h"

#include <sys/types.h>

struct session {
	pid_t pid;
	int master;
	struct term *term;
	struct buf screen;
	double mark_ms; /* of its start, or the last keys */
};

#define scoped_session SCOPED(session_end)

bool session_start(struct session *session, const char *command);

/* Takes in what it has printed, and says whether it is still there. */
bool session_read(struct session *session, int patience_ms);

/* The time from the mark until the text is there, or is not; negative if that never comes. */
double session_await(struct session *session, const char *text, bool is_there);
void session_type(struct session *session, const char *keys);
double session_cpu_ms(const struct session *session);
double session_peak_mib(const struct session *session);
void session_end(struct session *session);

/* For a race. A contender is the text to wait for, a tab, and a command. */
turn_fn time_to_screen;

/* How long a dashboard takes to show its help, which is then closed again. */
double time_a_key(struct session *session);
