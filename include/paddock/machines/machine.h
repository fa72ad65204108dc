/* The user's other machines, each a file machines/NAME.json in the folder of the user's settings.
 */
#pragma once

#include "paddock/base/json.h"

/* It owns its strings. */
struct machine {
	char *name;
	struct strv command; /* runs the words that follow it there */
	char *program;	     /* Paddock, as that command finds it */
};

#define scoped_machine SCOPED(machine_free)

/* Appends their names, in order. */
void machines_list(struct strv *names);

/* An error names the nearest. */
int machine_load(struct machine *machine, const char *name, struct error *err);

/* Fails if there is one of that name. */
int machine_add(const struct machine *machine, struct error *err);
int machine_remove(const char *name, struct error *err);

json_object *machine_to_json(const struct machine *machine);
void machine_free(struct machine *machine);
