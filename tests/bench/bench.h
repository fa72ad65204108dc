/* What the benchmarks share. Each runs in a small git repository, with a home of its own. */
#pragma once

#include "paddock/base/strv.h"

#include <stdbool.h>
#include <stdint.h>

struct bench {
	const char *paddock, *archive; /* absolute; the second holds its source */
	char *self;		       /* a copy of this program, in the workspace */
	char *home, *workspace;
	const char *runtime;		  /* where the user's systemd listens, or NULL */
	const char *suite, *suite_folder; /* a command that runs some tests, and where; or NULL */
};

double now_ms(void);

/* Sorts them. */
double percentile(double *values, int count, int percent);

/* The next of a seeded sequence, below `bound`. */
size_t bench_random(size_t bound);

/* Runs a command, whose words have tabs between them, and returns its time; negative if it fails.
 */
double time_command(const char *command);

/* Runs one whose output is to be seen, and says whether it went well. */
bool show_command(const char *command);

/* One turn of a contender, in ms; negative if it fails. */
typedef double turn_fn(const char *contender);

struct race {
	const char *title;
	int rounds, gap_ms;
	const char *ours, *theirs;
	turn_fn *turn; /* by default, time_command() */
};

void race_heading(const char *title, const char *peer);

/* Prints a row under that heading. It sorts the times. */
void race_report(const char *title, int rounds, double *ours, double *theirs);

/* The two take turns, in an order that alternates, so each meets the other's aftermath as often. */
bool race(struct race race);

/* The command as bubblewrap would run it in the workspace. The caller owns it. */
char *bwrap_command(const struct bench *bench, const char *command);

#define LARGE_FILES 100000

/* Makes a repository of so many files, unless it is there. */
bool repository_make(const char *top, size_t count);

/* Adds a line to one of them. */
bool repository_append(const char *top, size_t number);

#define HOOK_COMMAND "/paddock/bin/paddock hook claude"

/* In a run, the time of a hook before a shell call, and after it; negative if it fails. */
double hook_call(const char *command);
double hook_report(void);

/* Each says whether all went well. */
bool bench_launch(const struct bench *bench);
bool bench_scope(const struct bench *bench);
bool bench_execs(const struct bench *bench);
bool bench_compiles(const struct bench *bench);
bool bench_hook(const struct bench *bench);
bool bench_relay(const struct bench *bench);
bool bench_web(const struct bench *bench);
bool bench_rules(const struct bench *bench);
bool bench_logs(const struct bench *bench);
bool bench_dashboard(const struct bench *bench);
bool bench_review(const struct bench *bench);
bool bench_worktree(const struct bench *bench);
bool bench_checkpoints(const struct bench *bench);
bool bench_secrets(const struct bench *bench);
bool bench_machines(const struct bench *bench);
bool bench_systems(const struct bench *bench);
bool bench_service(const struct bench *bench);
bool bench_output(const struct bench *bench);
bool bench_crowd(const struct bench *bench);
bool bench_team(const struct bench *bench);
bool bench_asking(const struct bench *bench);
bool bench_many(const struct bench *bench);
bool bench_suite(const struct bench *bench);

/* Work that this program does in a sandbox. Each returns an exit status. */
int load_renames(const char *unused);
int load_execs(const char *unused);
int load_hooks(const char *title);
int load_download(const char *port);
int load_print(const char *unused);
int load_checkpoints(const char *unused);
int load_edits(const char *unused);
int load_changes(const char *unused);
int load_all_changed(const char *unused);
