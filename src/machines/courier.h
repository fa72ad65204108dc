/*
 * A front end's helper for one machine. It runs the machine's command, keeps the link up and the
 * mirror fresh, and turns the sockets that it is handed at its control socket into channels. It
 * ends when the control socket closes.
 *
 * Besides those of protocol.h, the control socket takes these ops, and answers each on the socket
 * that comes with it:
 *
 *   ready    a MSG_OK with the "version" there, once the link is up and the mirror is filled; or
 * the error records  id: as follower.h has it news     MSG_NEWS from then on: {machine, problem,
 * since}, {id} of a run that has changed, or {} for the list forward  port: the socket is a
 * listener, whose visitors are led to that port there
 */
#pragma once

#include "paddock/machines/machine.h"

struct courier_order {
	const struct machine *machine;
	int mirror;		 /* borrowed; or -1, to keep none */
	const char *mirror_path; /* it removes that at its end */
	bool is_lasting;	 /* it tries again and again, and leaves the terminal alone */
};

/* Returns its control socket, the caller's. */
int courier_start(const struct courier_order *order, struct error *err);

/* Takes over `request`, and hands over `socket`, which is borrowed. */
int courier_hand(int control, json_object *request, int socket, struct error *err);

/* The same with a new pair of sockets. Returns the caller's end. */
int courier_open(int control, json_object *request, struct error *err);

/* Waits until the link is up. Sets `*version`, for the caller to own, unless that is NULL. The
 * error's code is EPROTO if no waiting would help. */
int courier_await(int control, char **version, struct error *err);
