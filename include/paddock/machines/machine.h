/*
 * The user's other machines, each a file machines/NAME.json in the folder of the user's settings.
 * One that has a `start` is a recipe. Each machine that has been made from that has such a file in
 * the state folder, for as long as it exists.
 */
#pragma once

#include "paddock/base/json.h"

/* It owns its strings. */
struct machine {
	char *name;
	struct strv command;  /* runs the words that follow it there */
	char *program;	      /* Paddock, as that command finds it */
	char *start, *remove; /* shell commands; or NULL */

	/* Of one that has been made from a recipe. */
	char *made_from;
	char *isolation; /* the strongest that it allows; NULL until it is ready */
	char *trouble;	 /* why it could not be removed; or NULL */
};

#define scoped_machine SCOPED(machine_free)

static inline bool machine_is_recipe(const struct machine *machine)
{
	return machine->start && !machine->made_from;
}

/* Appends their names, in order. */
void machines_list(struct strv *names);

/* Where the files of either kind are. The caller owns the result. */
char *machines_folder(bool of_made) ALLOCATES;

/* An error names the nearest. */
int machine_load(struct machine *machine, const char *name, struct error *err);

/* Fails if there is one of that name. */
int machine_add(const struct machine *machine, struct error *err);
int machine_save(const struct machine *machine, struct error *err);

/* Only its file. */
int machine_remove(const char *name, struct error *err);

json_object *machine_to_json(const struct machine *machine);
void machine_free(struct machine *machine);
