/* One run: what was launched, and how it stands. All zeros is an empty one. */
#pragma once

#include "paddock/base/digest.h"
#include "paddock/base/redact.h"
#include "paddock/model/address.h"
#include "paddock/model/attention.h"
#include "paddock/model/kinds.h"
#include "paddock/model/plan.h"
#include "paddock/model/spending.h"
#include "paddock/model/standing.h"
#include "paddock/model/usage.h"

#define RUN_ID_SIZE sizeof("run-20261225-140602-3f2a91")
#define RUN_SHORT_ID_LENGTH 6
#define PUBLICATIONS_MAX 16
#define ACTIVITY_SIZE 160
#define ACTIVITY_IDLE "idle"

/* One that is queued has no keeper yet. */
enum run_state { RUN_RUNNING, RUN_PAUSED, RUN_ENDED, RUN_QUEUED, RUN_STATE_COUNT };

enum end_reason {
	END_EXIT,
	END_SIGNAL,
	END_TIMEOUT,
	END_OOM,
	END_DISK,
	END_IDLE,
	END_STOPPED,
	END_KILLED,
	END_LOST,
	END_SETUP, /* its task.setup has failed */
	END_REASON_COUNT
};

/* Whether an agent's hook has been heard from. It is silent once it should have been. */
enum hook_state { HOOK_NONE, HOOK_AWAITED, HOOK_REPORTED, HOOK_SILENT, HOOK_STATE_COUNT };

#define HOOK_SILENT_TEXT                                                                           \
	"its hook has not reported in, so its tool calls may pass unseen; a project's settings "   \
	"or an option can switch hooks off"
#define NO_PROFILE_TEXT                                                                            \
	"an agent was started inside with no profile, so its tool calls pass unseen, and it has "  \
	"no key; run it directly, or name it with --agent"

extern const char *const run_state_names[RUN_STATE_COUNT];
extern const char *const end_reason_names[END_REASON_COUNT];

/* How its agent stands. All zeros for a run that has none. */
struct agent_status {
	enum attention attention;
	int64_t since_ms;
	bool is_in_turn;     /* whatever it needs, it has yet to finish what it was last told */
	int64_t turns;	     /* that have ended */
	bool has_finished;   /* the last, and was not interrupted */
	int64_t finished_ms; /* when the last has ended; or 0 */
	int64_t question;    /* counts them, so that an answer can name the one that it is for */
	int64_t unsent;	     /* prompts that wait for their turn */
	bool is_limited;     /* its error is a rate limit */
	int64_t lifts_ms;    /* when that is known to lift; or 0 */
	struct spending spent;
	struct spending spent_earlier; /* by the runs that it continues */
	double context_percent;	       /* 0 if that is not known */
	int64_t budget_left;
};

extern const struct field agent_status_fields[];

/* The part that changes, which a keeper sends to those who watch. */
struct run_status {
	enum run_state state;
	struct usage usage;
	bool lacks_disk;   /* it is paused because a disk is full, or nearly */
	bool is_suspended; /* it is paused because its command has stopped, as at Ctrl-Z */
	int64_t pending;
	int64_t prompts; /* host commands that need input */
	int64_t blocked;
	int64_t output_bytes;
	int64_t printed_ms; /* when it last printed; or 0 */
	int64_t bells;	    /* since anybody was last attached */
	struct publication published[PUBLICATIONS_MAX];
	size_t published_count;
	enum hook_state hook;
	int64_t checkpoints;	      /* how many it has taken */
	int64_t folded[FOLDED_KINDS]; /* requests that its journal has only counted, by kind */
	int64_t changed; /* files and branches that were unapplied, when its keeper last looked */
	char activity[ACTIVITY_SIZE]; /* what its agent is doing; not inert */
	struct agent_status agent;
	struct standing standing;
	bool is_cut_off;  /* by a reboot, a logout or a crash, and has not been restored */
	bool is_put_away; /* as another run of its group has been picked */
	enum end_reason end_reason;
	int exit_code;
	int64_t duration_ms;
};

struct run {
	char id[RUN_ID_SIZE];
	char *dir;
	struct plan plan;
	int64_t started_ms;
	int keeper_pid;
	struct limits limits; /* in force */
	enum limits_by limits_by;
	int landlock_abi;
	struct strv writable; /* the host's paths that it can write; inert, so JSON keeps them */
	struct strv cgroup_folders; /* where its cgroups were made */
	struct strv mounts;	    /* notes, as model/mount.h has them */
	struct run_status status;
	struct speech speech;
	char *changed_files;	      /* in words, if a front end has looked; or NULL */
	char *start_commit;	      /* of a live run's repository; or NULL */
	json_object *outbox;	      /* listed at its end, unless that was empty */
	struct strv risky_changes;    /* files changed during it that the host may execute */
	struct strv destroyed;	      /* uncommitted work that it has removed or reset */
	struct strv disarmed;	      /* its git folders in which something awaits "paddock arm" */
	struct strv unknown_outcomes; /* host commands that had not ended when it was lost */
	bool is_cut_short;   /* it reads as lost, being a copy that was made while it ran */
	int64_t journal_seq; /* the journal's seal: 0 until the run has ended in order */
	char journal_hash[DIGEST_TEXT_SIZE];

	/* Only its keeper knows these. */
	struct strv pinned;
	struct strv given, given_to_write; /* the host's paths that were shared with it live */
	bool has_way_out;		   /* it can send without asking, so it sees stand-ins */
	struct strv readable_secrets; /* the files with secrets that it has been able to read */
	struct strv agents_servers; /* HOST:PORT of the remote MCP servers in the user's settings */
	struct redactor redactor;   /* of its secrets */
	json_object *git_settings;  /* each pinned config as a person last saw it; or NULL */
};

#define scoped_run SCOPED(run_free)

void run_id_make(char id[RUN_ID_SIZE], int64_t wall_ms, uint32_t random);
bool run_id_is_valid(const char *text);

static inline const char *run_short_id(const char *id)
{
	return id + RUN_ID_SIZE - 1 - RUN_SHORT_ID_LENGTH;
}

static inline bool run_is_live(const struct run *run)
{
	return run->status.state != RUN_ENDED;
}

/* Runs that try the same task have the same. */
static inline const char *run_group(const struct run *run)
{
	return run->plan.group ? run->plan.group : run->id;
}

/* By its profile, or because a hook has reported in. */
static inline bool run_has_agent(const struct run *run)
{
	return run->plan.agent || run->status.agent.attention;
}

/* An agent at work, or one that waits to start. */
static inline bool run_is_live_agent(const struct run *run)
{
	return run_is_live(run) && (run->status.agent.attention || run->status.state == RUN_QUEUED);
}

/* It is a task that is queued, or that has ended in the queue. */
static inline bool run_has_not_started(const struct run *run)
{
	return run->plan.id && run->keeper_pid == 0;
}

/* Its agent has finished what it was told, seen or not; or it has no agent, and has exited well. */
bool run_is_done(const struct run *run);

/* Whether its activity says more of it now than its last message. */
bool run_is_busy(const struct run *run);

/* Why a live run needs a person, agent's or not; else ATTENTION_NONE. */
enum attention run_need(const struct run *run);

/*
 * One word for a list: its agent's attention, or queued, running, waiting, paused, disk, done,
 * failed, or why it was ended.
 */
const char *run_state_word(const struct run *run);

/* What it is doing, for a list: its agent's activity or last message, or else its command. The
 * caller owns it. */
char *run_doing(const struct run *run, bool names_agent) ALLOCATES;

/* Live runs, counted by attention; and after those, the ones that are queued and the rest. */
enum { TEAM_QUEUED = ATTENTION_COUNT, TEAM_PAUSED, TEAM_RUNNING, TEAM_WORDS };

struct team {
	int counts[TEAM_WORDS];
};

void team_count(struct team *team, const struct run *run);
const char *team_word(int index);

/* How long it has run, or ran. */
int64_t run_age_ms(const struct run *run, int64_t wall_ms);

/* The same, but for the time since its agent last finished. */
int64_t run_work_ms(const struct run *run, int64_t wall_ms);

/* What its whole conversation has cost; or "". The caller owns it. */
char *run_cost(const struct run *run) ALLOCATES;

/* The host's folder in which it works; in virtual mode its outbox. The caller owns it. */
char *run_workspace(const struct run *run) ALLOCATES;

/*
 * A run with no mounts finds its checkout, and all that would be below INSIDE_ROOT, in its own
 * folder. Rules, notes and records have the paths that mounts would give. These turn one kind into
 * the other, for the caller to own, and leave any other path, and any other run's, as it is.
 */
char *run_path_as_seen(const struct run *run, const char *planned) ALLOCATES;
char *run_path_as_planned(const struct run *run, const char *seen) ALLOCATES;

/* A text with the first of those done to each path in it. */
char *run_text_as_seen(const struct run *run, const char *text) ALLOCATES;

void run_status_add_json(json_object *object, const struct run_status *status);
struct run_status run_status_from_json(json_object *object);

/* Such as "9000 execs, 2 connections", for the caller to own; NULL if all are 0. */
char *folded_describe(const int64_t counts[FOLDED_KINDS]);
void folded_add_json(json_object *object, const int64_t counts[FOLDED_KINDS]);

/* The object that `ls` and `show` print. The caller owns it. */
json_object *run_to_json(const struct run *run);

/* Adds the same to `record`, with the plan and all else that run.json keeps. */
void run_add_record(json_object *record, const struct run *run);

/* Reads that back, but for the run's id and folder. */
int run_from_record(struct run *run, json_object *record, struct error *err);

/* What is said of its changes at its end: the risky ones, and the work that it has destroyed. */
void run_findings_add_json(json_object *object, const struct run *run);
void run_findings_from_json(struct run *run, json_object *object);

/* Has its redactor mask the values that this environment gives its secrets and keys. */
void run_learn_secrets(struct run *run);

/* Replaces what it has said with what `object` has. */
void run_speech_from_json(struct run *run, json_object *object);

/* Copies its status, and what is said of it at its end. */
void run_take_status(struct run *run, const struct run *from);

void run_free(struct run *run);
