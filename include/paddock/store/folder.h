/*
 * The life of a run's folder. It is made under a hidden name and published once the command has
 * started, so nobody sees half of one. Its keeper holds a lock on it until the outcome is written:
 * that lock, and never a pid, says whether the keeper is alive.
 */
#pragma once

#include "paddock/model/run.h"
#include "paddock/store/state.h"

#define FOLDER_RECORD "run.json"
#define FOLDER_JOURNAL "audit.jsonl"
#define FOLDER_OUTBOX "outbox"
#define FOLDER_ARTIFACTS "artifacts" /* notes of what Paddock has copied there */
#define FOLDER_WORK "work"
#define FOLDER_HOME "home"
#define FOLDER_LOGIN_ENDING ".login" /* beside a home that has a login of its own */
#define FOLDER_CHANGES "changes"     /* see workspace/workspace.h, as for all in it */
#define FOLDER_UPPER FOLDER_CHANGES "/upper"
#define FOLDER_OVERLAY FOLDER_CHANGES "/overlay"
#define FOLDER_REGROUPED FOLDER_OVERLAY "/regrouped"
#define FOLDER_REPO FOLDER_CHANGES "/repo"
#define FOLDER_BASE FOLDER_CHANGES "/base"
#define FOLDER_SHARED FOLDER_CHANGES "/shared"
#define FOLDER_BETWEEN FOLDER_CHANGES "/between"
#define FOLDER_VIEWS FOLDER_CHANGES "/views"
#define FOLDER_BROUGHT FOLDER_CHANGES "/brought"
#define FOLDER_LENDERS FOLDER_CHANGES "/lenders"
#define FOLDER_HOSTS_SETTINGS                                                                      \
	FOLDER_CHANGES "/host.gitconfig" /* what its commands on the host have set */
#define FOLDER_STAGE "wings"		 /* empty, but for a warden that mounts on it */
#define FOLDER_SUCCESSOR "heir" /* the id of the rerun that has its work, home and changes */
#define FOLDER_JOBS "jobs" /* a folder for each that has printed, with a recording of its own */
#define FOLDER_INTERPRETERS "interpreters" /* an empty file for each that has been started */
#define FOLDER_TRANSCRIPT "transcript.jsonl"
#define FOLDER_TASK "task"	      /* see task.h */
#define FOLDER_AGENT "agent"	      /* what its agent is given to read */
#define FOLDER_STAND_INS "stand-ins"  /* what the run sees in the place of files with secrets */
#define FOLDER_TRUST "trust"	      /* see sandbox/trust.h */
#define FOLDER_PACKAGES "packages"    /* see layer.h; only of a run with no workspace */
#define FOLDER_DISARMED "disarmed"    /* see checkpoint/disarm.h */
#define FOLDER_SKIP_WORKTREE "unseen" /* see workspace/skipworktree.h */
#define FOLDER_SESSION "session"      /* by what its agent's conversation is resumed */
#define FOLDER_CONVERSATION "conversation.json" /* how its agent last stood, in case it is lost */
#define FOLDER_RESTORED "restored" /* empty: it was cut off, and is not to be restored again */
#define FOLDER_SIGNING "signing"   /* what is being signed; out of the run's sight */
#define FOLDER_PUT_AWAY "put-away" /* empty: another run of its group has been picked */

/* Only a run with no mounts has these, in the place of what would be below INSIDE_ROOT. */
#define FOLDER_AGENTS_OWN "own"
#define FOLDER_SHIMS "bin"
#define FOLDER_GIT_SETTINGS "git"
#define FOLDER_GATE "gate"

/* Picks an id, unless it is given one, and makes and locks its hidden folder. The result holds the
 * lock. */
int folder_create(const struct state *state, int64_t wall_ms, char id[RUN_ID_SIZE],
		  struct error *err);
int folder_publish(const struct state *state, const char *id, struct error *err);

/* Removes the empty hidden folders of keepers that died before they had a socket to be found by. */
void folder_sweep(const struct state *state);

/* The folder's path before it is published. The caller owns the result. */
char *folder_hidden_path(const struct state *state, const char *id) ALLOCATES;

/* The caller owns the result. The error's code is ENOENT if there is no such run. */
int folder_open(const struct state *state, const char *id, struct error *err);

/* The same, before it is published. Sets errno. */
int folder_open_hidden(const struct state *state, const char *id);

/* Waits until all that is in the open `journal` would survive a power cut. */
int folder_sync(const struct state *state, const char *id, int journal, struct error *err);

/* Whether a keeper holds the folder open at `dir`. If not, `dir` keeps a shared lock. */
bool folder_is_kept(int dir);

/* Returns a lock, the caller's, on applying, discarding, rerunning and removing an ended run. */
int folder_lock_work(int dir, struct error *err);

/* Removes the folder, hidden or published, and the run's control socket. */
int folder_remove(const struct state *state, const char *id, struct error *err);
