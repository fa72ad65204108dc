/*
 * What is kept about a run's work in its task/ folder, which a rerun takes over with that work.
 * Each is a JSON object in a file of its own.
 */
#pragma once

#include "paddock/model/check.h"

#define TASK_STANDING "standing.json" /* as last worked out; it can always be again */
#define TASK_CHECK "check.json"	      /* the last */
#define TASK_SETUP "setup.json"	      /* there once task.setup has succeeded */
#define TASK_PULL "pull.json"	      /* what has been published */
#define TASK_REVIEW "review.json"     /* comments, and what has been seen or left out */

/* The caller owns the result. NULL if there is none, with the code ENOENT, or it is damaged. */
json_object *task_file_load(int run_dir, const char *name, struct error *err);
int task_file_save(int run_dir, const char *name, json_object *object, struct error *err);

/* The same for a struct. Loading leaves it as it is, and returns 0, if there is none; else 1. */
int task_file_read(int run_dir, const char *name, const struct field *fields, void *value,
		   struct error *err);
int task_file_write(int run_dir, const char *name, const struct field *fields, const void *value,
		    struct error *err);

/* Waits for the lock on reading and then writing one. The caller owns it. */
int task_file_lock(int run_dir, const char *name, struct error *err);

/* Sets the output from the end of the recording in `dir`, which it takes over. */
void check_record_take_output(struct check_record *record, int dir);
