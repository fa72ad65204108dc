/* Sees one job through, for a command that has nothing else to do meanwhile. */
#pragma once

#include "paddock/base/signals.h"
#include "paddock/client/jobs.h"
#include "paddock/client/stdio.h"

/* Its owner sets all down to `asked`, and then takes what it wants from `remote`. */
struct attendance {
	int input;	/* borrowed: a file to send, STDIN_FILENO, or -1 */
	int outputs[2]; /* borrowed; -1 to capture */
	size_t most;	/* of each capture; 0 for the usual */
	void (*asked)(void *context, const struct request *request); /* gets no context */

	struct box *box;
	struct loop loop;
	struct signals signals;
	struct remote remote;
	struct input typed;
	struct pump sent;
	int signal; /* the last that this process was sent */
};

#define ATTENDANCE_CAPTURED .input = -1, .outputs = { -1, -1 }
#define scoped_attendance SCOPED(attendance_close)

/* Takes over `order`. On success the remote has an outcome. */
int attend(struct attendance *attendance, struct box *box, json_object *order, struct error *err);
void attendance_close(struct attendance *attendance);
