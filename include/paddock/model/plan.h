/*
 * What to launch, and how. A plan owns its strings; all zeros is an empty one. Most of its members
 * are settings, each of which has a row in settings.def.
 */
#pragma once

#include "paddock/base/json.h"
#include "paddock/model/isolation.h"
#include "paddock/model/setting.h"

/* Where a run finds what Paddock gives it. */
#define INSIDE_ROOT "/paddock"
#define INSIDE_BIN INSIDE_ROOT "/bin"
#define INSIDE_GATE INSIDE_ROOT "/gate"
#define INSIDE_FORWARDS INSIDE_ROOT "/forwards.json"
#define INSIDE_TRUST INSIDE_ROOT "/trust"   /* the authorities that it trusts, with its own */
#define INSIDE_SHARED INSIDE_ROOT "/shared" /* what Landlock keeps from its own place */
#define INSIDE_TAKEN INSIDE_ROOT "/taken"   /* shares that were taken back, under a mask */
#define INSIDE_INBOX INSIDE_ROOT "/inbox"
#define INSIDE_OUTBOX INSIDE_ROOT "/outbox"
#define INSIDE_AGENT INSIDE_ROOT "/agent"
#define INSIDE_AGENTS_OWN                                                                          \
	INSIDE_ROOT "/own" /* only the agent's own process can open what is here */
#define INSIDE_LOGIN INSIDE_AGENTS_OWN "/login"
#define INSIDE_SETTINGS INSIDE_AGENTS_OWN "/settings"
#define INSIDE_STAND_INS INSIDE_ROOT "/stand-ins"
#define INSIDE_TEMPORARY INSIDE_ROOT "/temp" /* the TMPDIR of a run with a browser */
#define INSIDE_SCRATCH INSIDE_ROOT "/work"
#define INSIDE_MEMORY INSIDE_ROOT "/memory"   /* holds all the folders of virtual mode */
#define INSIDE_OBJECTS INSIDE_ROOT "/objects" /* what a worktree borrows */
#define INSIDE_MODULES INSIDE_ROOT "/modules" /* N/objects: the same, for each submodule */
#define INSIDE_LIB INSIDE_ROOT "/lib"	      /* Paddock and its libraries, in an image */
#define INSIDE_CLIENT INSIDE_ROOT "/client"   /* the user's agent, in an image */
#define INSIDE_LOADER INSIDE_LIB "/ld.so"

/* The remote helper against which a forwarded push is rehearsed. */
#define REHEARSAL_SCHEME "paddock"
#define REHEARSAL_HELPER "git-remote-" REHEARSAL_SCHEME

/* What git in a run has for ssh, where it has a remote that the host fetches from. */
#define SSH_SHIM "paddock-ssh"

/* A run without walls finds its gate, inbox and outbox in the folder that this names. */
#define RUN_DIR_VARIABLE "PADDOCK_RUN_DIR"

#define HOME_OF_RUN "run"
#define HOME_OF_REPO "repo"
#define ACCOUNT_USUAL "default"
#define AGENT_NONE "none"
#define IMAGE_OF_PROJECT "devcontainer"
#define OWN_SOURCE                                                                                 \
	"your " /* starts the source of a rule for one of the user's registries or remotes */
#define PROFILE_SOURCE "profile " /* starts the name of a built-in profile's layer of policy */

enum run_mode { MODE_LIVE, MODE_REVIEW, MODE_WORKTREE, MODE_SCRATCH, MODE_VIRTUAL, MODE_COUNT };

extern const char *const run_mode_names[MODE_COUNT];

enum net_mode { NET_NONE, NET_POLICY, NET_HOST, NET_MODE_COUNT };

extern const char *const net_mode_names[NET_MODE_COUNT];

/* 0 means that none was asked for. */
struct limits {
	int64_t memory;
	int64_t cpu_milli; /* thousandths of a core */
	int64_t pids;
	int64_t timeout_ms;
	int64_t disk;
	int64_t journal; /* past this size, what is allowed unasked is only counted */
	int64_t idle_ms;
	int64_t commands;   /* jobs that run at once */
	int64_t queue;	    /* jobs that wait for their turn */
	int64_t background; /* jobs that run in the background */
	int64_t calls;	    /* of functions, by one piece of code */
};

/* 0 means the default. */
struct checkpointing {
	bool is_off;
	int64_t bytes;	  /* of a workspace's files that are copied */
	int64_t every_ms; /* while they change */
};

/* How a task is made ready, and checked. */
struct tasking {
	struct strv
		bring; /* patterns that add to what a worktree gets; or with "!", take from it */
	char *setup, *check; /* shell commands; or NULL */
	bool always_sets_up; /* and not only for a task or a worktree */
	int64_t retries;
	int64_t shares_from; /* the number of files; 0 for the default */
};

/* Where a fork starts; or with no `run`, the copy of another machine's work. All zeros for any
 * other run. */
struct forking {
	char *run;
	int64_t checkpoint;
	char *commit;	  /* to check out, unless that run has a worktree to copy; or NULL */
	char *branch;	  /* the user's, in the place of the one that they are on; or NULL */
	char *transcript; /* the file in that run's home that holds the conversation; or NULL */
	int64_t bytes;	  /* of that, which the fork gets */
};

struct plan {
	struct strv command;
	char *name;
	enum run_mode mode;
	enum isolation isolation;
	char *workspace; /* on the host; NULL in scratch and virtual modes */
	char *cwd;	 /* where the command starts, as the run sees it */
	bool pty;
	bool browser;
	bool remove;  /* the run's folder goes when the run ends */
	char *origin; /* the id of the run that it goes on from; or NULL */
	char *key;    /* of a sandbox that has no command, and stays for jobs; or NULL */
	char *rootfs; /* or NULL */
	char *image; /* its name, or the whole path of an archive; or NULL. The launch sets `rootfs`
			by it */
	struct strv image_env; /* NAME=VALUE */

	struct strv packages; /* of the system, which it has from the start */
	struct strv read, write, hide, inputs, devices;
	struct strv env;     /* NAME to pass, or NAME=VALUE to set */
	struct strv secrets; /* variables that are passed, and masked in all that is kept */
	enum net_mode net;
	struct strv hosts;   /* NAME:ADDRESS */
	struct strv publish; /* [HOSTPORT:]PORT */
	struct strv imports; /* all that code may import, if it is not empty */
	struct limits limits;
	int64_t ask_timeout_ms;
	bool no_ask;
	struct checkpointing checkpointing;
	struct tasking tasking;
	bool downloads, lends; /* from the user's registries; and the user's logins */
	bool asks_managers; /* for their own registries, before it first asks a person about a host
			     */
	json_object *sources; /* a list of those registries and remotes, as model/source.h has them;
				 or NULL */
	json_object *policy;  /* its defaults and rules */
	json_object *set_by; /* for each default, and "ask.enabled": its source, and the value below
				it; or NULL */
	json_object *credentials; /* a list of those in use, as model/credential.h has them */

	char *home;    /* HOME_OF_RUN, HOME_OF_REPO or a name; NULL leaves it to the mode */
	char *agent;   /* or NULL */
	char *account; /* whose login it has; NULL or ACCOUNT_USUAL for the one with no name */
	json_object *profile; /* of the agent */
	bool is_trial;	      /* of the client, which has none of the user's settings or logins */
	bool is_login;	      /* so what it stores as a login is kept for all the agent's homes */
	bool is_bare;	      /* it has the agent's home, and its command is another */
	bool confines_tools;  /* their writes, to the workspace and the outbox */

	char *budget; /* as model/spending.h parses it; or NULL */

	/* Of a task. */
	char *task;	     /* the first prompt of its conversation; or NULL */
	char *after;	     /* the id of the run from whose result it starts; or NULL */
	char *id;	     /* that it was given when it was queued; or NULL */
	char *to_type;	     /* a prompt that is typed as soon as the agent is ready; or NULL */
	bool is_task_masked; /* in the record of one that is queued, since it holds a secret */
	bool is_continued;   /* it goes on with the conversation of its origin */
	int64_t budget_left; /* by then; 0 for all of it */

	struct forking fork;
	char *with;	  /* a commit whose changes its checkout starts with; or NULL */
	char *group;	  /* the id of the first of the runs that try one task; NULL for its own */
	char *leader;	  /* the id of the sandbox whose MCP client has started it; or NULL */
	char *checks_for; /* the id of the ended run on a copy of whose work it runs the check; or
			     NULL */

	/* Only whoever launches it knows these. */
	struct strv choices; /* options that lie over the policy, and their values, in turn */
	struct strv notices; /* what the user should be told */
	bool ignores_files;  /* of the user's policy: for Paddock's own runs */

	/* The name of the other machine that has made it, and whose paths it has; or NULL. It is
	 * never stored or sent. */
	char *machine;
};

#define scoped_plan SCOPED(plan_free)

/* The rows of settings.def. */
extern const struct run_setting run_settings[];
extern const size_t run_setting_count;

/* The setting with that key in a policy, or NULL. */
const struct run_setting *setting_by_path(const char *path);

/* The setting to which that option gives that value, or NULL. A switch goes without its "no-". */
const struct run_setting *setting_by_option(const char *option, const char *value);

/* Checks a value, and stores it in the plan. An error does not name the setting. */
int plan_store(struct plan *plan, const struct run_setting *key, const char *value,
	       struct error *err);

/* The same by the long name of an option. */
int option_apply(struct plan *plan, const char *option, const char *value, struct error *err);

/* The part of a whole path below the workspace, if it lies there; else all of it. */
const char *plan_short_path(const struct plan *plan, const char *path);

static inline const struct promises *plan_promises(const struct plan *plan)
{
	return &isolation_promises[plan->isolation];
}

static inline bool plan_is_sandboxed(const struct plan *plan)
{
	return promises_are_whole(plan_promises(plan));
}

/* The word by which every view tells it from a usual run, or NULL. */
static inline const char *plan_isolation_mark(const struct plan *plan)
{
	if (!plan_is_sandboxed(plan))
		return "UNSANDBOXED";
	return plan->isolation == ISOLATION_FULL ? NULL : isolation_names[plan->isolation];
}

static inline bool plan_keeps_changes(const struct plan *plan)
{
	return plan->mode == MODE_REVIEW || plan->mode == MODE_WORKTREE;
}

/* The id of the run whose changes it starts with, by taking them over or by a copy; or NULL. */
static inline const char *plan_earlier(const struct plan *plan)
{
	if (plan->origin)
		return plan->origin;
	return plan->after ? plan->after : plan->fork.run;
}

static inline bool plan_starts_empty(const struct plan *plan)
{
	return plan->mode == MODE_SCRATCH || plan->mode == MODE_VIRTUAL;
}

static inline bool plan_takes_checkpoints(const struct plan *plan)
{
	return plan->workspace && !plan->remove && !plan->checkpointing.is_off;
}

/* Its command is its agent, so it has a conversation that can be continued. */
static inline bool plan_runs_agent(const struct plan *plan)
{
	return plan->agent && !plan->is_login && !plan->is_bare && !plan->key;
}

/* With the defaults filled in. */
int64_t plan_checkpoint_bytes(const struct plan *plan);
int64_t plan_checkpoint_ms(const struct plan *plan);
int64_t plan_shares_from(const struct plan *plan);

/* Whether a user's name for a home or an agent is fit to be a file's. */
bool plan_takes_name(const char *name);

/* Whether it is fit to be a system package's name, as in libz-dev or g++. */
bool plan_takes_package(const char *name);

/* The limits asked for, with the defaults filled in. */
struct limits limits_in_force(const struct limits *asked);

/* The same for the limits on jobs, which most runs never meet. */
struct limits limits_for_jobs(const struct limits *asked);

json_object *limits_to_json(const struct limits *limits);
struct limits limits_from_json(json_object *object);

/* As the record keeps it and the keeper is given it. The caller owns the result. */
json_object *plan_to_json(const struct plan *plan);
int plan_from_json(struct plan *plan, json_object *object, struct error *err);
void plan_free(struct plan *plan);
