/*
 * A run's claim on its workspace: what is set up there for as long as it runs, and what a rerun
 * takes over from the run that it goes on from.
 */
#pragma once

#include "paddock/checkpoint/inspection.h"
#include "paddock/model/part.h"
#include "paddock/sandbox/layout.h"

struct claim;

/* Its start moves an earlier run's work over. Until then that is used where it is. */
extern const struct part_type claim_part;

struct claim *claim_open(const struct part_context *with);

/* Makes the checkout or the overlay's layers. Appends to `notices` what the user should be told. */
int claim_make_workspace(struct claim *claim, struct strv *notices, struct error *err);

/*
 * Then starts a chore on checkpoint 0 and the first inspection. That tells
 * the borrowed socket `launcher` of its progress, and gives up if it goes. Git is made to pass over
 * the paths in `altered`, which may be NULL.
 */
int claim_start_scan(struct claim *claim, int launcher, json_object *altered, struct strv *notices,
		     struct error *err);

/* What the chore has found. It belongs to the claim. */
struct first_scan {
	struct inspection found;
	struct strv unkept; /* paths whose contents no checkpoint has; few enough to mount */
};

/* Waits for the chore, if that has not been done. */
const struct first_scan *claim_await_scan(struct claim *claim, struct error *err);

/* The process that does that scan; or 0. */
pid_t claim_scanner(const struct claim *claim);

/* Adds the pins that the scan calls for: on nested repositories, and on what could not be kept. */
void claim_add_pins(const struct claim *claim, struct layout *layout);

/* Borrowed, until the part starts: the run's folder that holds the work. */
int claim_work_dir(const struct claim *claim);

/* Borrowed: for a layout to add those that its pins need. */
struct git_placeholders *claim_placeholders(struct claim *claim);

/* Removes whatever has taken the place of a placeholder in git's folder. */
void claim_guard_git(struct claim *claim);

/* By the clock that files go by: changes from then on may be the run's. */
int64_t claim_since_ms(const struct claim *claim);

/* At the end: takes away all that was set up. Unless the workspace `is_inspected`, it does that
 * first. */
void claim_release(struct claim *claim, bool is_inspected);
