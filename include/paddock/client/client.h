/*
 * All that a front end may do with runs. A client is a table of operations on one machine's runs;
 * local.h has the one for this machine. The rest of this module is built on the table alone, and so
 * works with any other implementation of it.
 */
#pragma once

#include "paddock/base/proc.h"
#include "paddock/base/spawn.h"
#include "paddock/files/node.h"
#include "paddock/model/apply.h"
#include "paddock/model/check.h"
#include "paddock/model/checkpoint.h"
#include "paddock/model/landing.h"
#include "paddock/model/request.h"
#include "paddock/model/review.h"
#include "paddock/sandbox/access.h"
#include "paddock/wire/message.h"

#include <errno.h>
#include <unistd.h>

#define CLIENT_FDS_MAX 4

/* Starts a keeper for `plan` that talks on `socket`, both borrowed. */
typedef int keeper_start_fn(const struct plan *plan, int socket, struct error *err);

struct client {
	const struct client_ops *ops;	/* NULL until it is opened */
	keeper_start_fn *start_keeper;	/* how this process starts a run on its own machine */
	void *data;			/* the implementation's own */
	const struct fd_list *more_fds; /* than list_fds() has room for; or NULL */
	bool is_hurried; /* so another machine's records are opened as far as they have come */
};

struct terminal_size {
	uint16_t columns, rows;
};

struct launch {
	const struct plan *plan; /* resolved */
	/*
	 * The run's ends of pipes, borrowed; -1 for none. Without `output` it is detached. Without
	 * `errors` they go to `output`. A pty takes `output` and `input`.
	 */
	int output, errors, input;
	struct terminal_size window;
	bool bound; /* the run ends when the launcher's socket closes */
	const char *
		terminal; /* the path of one for its notices to ring; NULL for this process's own */
	void (*notice)(void *context, const char *text);
	void *context;
};

#define LAUNCH_DETACHED .output = -1, .errors = -1, .input = -1

/* What each is handed is borrowed. */
struct diff_handlers {
	void (*note)(void *context, const char *text);
	void (*commit)(void *context, json_object *commit);
	/* `file` is as `diff --json` prints it. A result below 0 ends the listing. */
	int (*file)(void *context, json_object *file, const struct buf *patch);
	bool wants_whole; /* patches, with binary files */
};

/* A hook or a setting for git: `item` is as `arm --json` prints it, and `line` says it in words. */
typedef void disarmed_fn(void *context, json_object *item, const char *line);

struct process {
	struct proc_info info;
	char *command; /* the process's own word, and not inert */
	int depth;
	bool is_on_host;
	double cpu_percent; /* since the reading before; negative if there was none */
};

/* The processes of a live run and of its host commands. All zeros is an empty list. */
struct processes {
	struct process *items; /* each followed by its descendants */
	size_t count, left_out;
	int64_t read_ms;
};

/* Who is told of a step that takes a while. All zeros is nobody. */
struct progress {
	void (*tell)(void *context, const char *text);
	void *context;
};

void progress_tell(struct progress progress, const char *format, ...) PRINTF_LIKE(2, 3);

struct check_order {
	bool takes_last; /* if nothing has changed since */
	int output;	 /* borrowed, for what it prints; or -1 */
	struct progress progress;
	bool is_inert; /* that output is to be made so */
};

struct box;

/*
 * Each descriptor, string and JSON object that an operation returns is the caller's. One that is
 * marked "slow" may take long and may change the process that does it, so a front end that has a
 * loop to serve calls it in a chore.
 */
struct client_ops {
	void (*close)(struct client *client);
	/* Fills in the descriptors that a forked copy of this process needs to use the client. */
	void (*list_fds)(const struct client *client, int fds[CLIENT_FDS_MAX]);

	/* Runs. */

	/* Appends ids, oldest first: of every run, or of those that may be live. */
	void (*list)(const struct client *client, bool all, struct strv *ids);
	/*
	 * A non-blocking descriptor that has something to read whenever the list may have changed;
	 * or -1, if the caller has to look for itself.
	 */
	int (*watch)(const struct client *client);
	/*
	 * Replaces `run` with its record. If its keeper is gone, this is where it becomes `lost`
	 * and is cleared up after. The error's code is ENOENT if there is no such run.
	 */
	int (*load)(const struct client *client, const char *id, struct run *run,
		    struct error *err);
	/* The id of the rerun that has taken over a run's work, or NULL. */
	char *(*successor)(const struct client *client, const char *id);
	/* Returns, once the command has started, a socket for feed_open(), and fills in the id. */
	int (*launch)(const struct client *client, const struct launch *launch,
		      char id[RUN_ID_SIZE], struct error *err);
	/*
	 * Makes the plan that starts an ended run again, with the policy that it had and its paths
	 * checked afresh. `command` takes the place of the run's if it has words.
	 */
	int (*plan_rerun)(const struct client *client, const struct run *run,
			  const struct strv *command, struct plan *plan, struct error *err);
	/*
	 * A socket that carries the messages of wire/message.h to and from the run's keeper. The
	 * error's code is ENOENT or ECONNREFUSED if it has none.
	 */
	int (*connect)(const struct client *client, const char *id, int patience_ms,
		       struct error *err);
	/* A folder with the records of a run, or with the output of its `job` if that is not NULL.
	 */
	int (*open_records)(const struct client *client, const char *id, const char *job,
			    struct error *err);
	/* Replaces the list with the processes below the run's init, and those of its host
	 * commands. */
	void (*processes)(const struct client *client, const struct run *run, pid_t init,
			  struct processes *processes);
	/* Copies a file into a live run's inbox, and appends the path at which the run sees it. */
	int (*hand_over)(const struct client *client, const struct run *run,
			 const struct node *file, const char *name, struct buf *path,
			 struct error *err);
	/* `path` is absolute. The host's symlinks are followed as they are now. */
	struct path_access (*explain_path)(const struct client *client, const struct run *run,
					   const char *path);
	/* Tasks. */

	/* Launches a detached task and returns 0; or queues it, as `after` or maxWorking say, and
	 * returns 1. */
	int (*start_task)(const struct client *client, const struct launch *launch,
			  char id[RUN_ID_SIZE], struct error *err);

	/* Ends a task that is queued. Returns 1 if it has left the queue meanwhile. */
	int (*cancel)(const struct client *client, const struct run *run, struct error *err);

	/*
	 * As plan_rerun, for an agent to go on with its conversation. One that has had none gets
	 * its first prompt again, and a task that has never started keeps its id.
	 */
	int (*plan_continue)(const struct client *client, const struct run *run, struct plan *plan,
			     struct error *err);

	/* A run that was cut off no longer counts as that. */
	int (*dismiss)(const struct client *client, const struct run *run, struct error *err);

	/* Tells of all that agents have used from that time on. */
	void (*usage)(const struct client *client, int64_t since_ms, usage_line_fn *each,
		      void *context);

	/* Removing runs. */

	/* Removes a run that has ended. */
	int (*remove)(const struct client *client, const struct run *run, struct error *err);
	/* Removes a run without reading its record, unless it has a keeper. Says whether it did. */
	bool (*remove_damaged)(const struct client *client, const char *id);

	/* Slow. Removes the images that no live run has, and none has had since that time. Appends
	 * their names. */
	int (*prune_images)(const struct client *client, int64_t since_ms, bool is_dry,
			    struct strv *names, struct error *err);

	/* What a run has changed. */

	/*
	 * Slow. Without a `span` it is all that the run has done, and in review or worktree mode
	 * what an apply would bring.
	 */
	int (*diff)(const struct client *client, const struct run *run, const struct span *span,
		    const struct selection *selection, const struct diff_handlers *handlers,
		    void *context, struct error *err);
	/* Slow. With no `selection`, undoes the last apply. */
	int (*apply)(const struct client *client, const struct run *run,
		     const struct selection *selection, struct outcome *outcome, struct error *err);
	/* Slow. Throws away the changes that the run keeps apart. */
	int (*discard)(const struct client *client, const struct run *run, struct error *err);
	/* Slow. Fails, saying what would be lost, if the run has work that has not been applied. */
	int (*check_removal)(const struct client *client, const struct run *run, struct error *err);
	/* Appends the repository, and then the paths that were unapplied when last looked at. */
	void (*unapplied)(const struct client *client, const char *id, struct strv *paths);
	/* Lists the outbox as {path, size, sha256}, hashing at most so many bytes that are new. */
	json_object *(*outbox)(const struct client *client, const struct run *run,
			       int64_t hashed_bytes);
	/* Slow. Lists the run's checkpoints, oldest first. */
	int (*checkpoints)(const struct client *client, const struct run *run,
			   struct checkpoints *list, struct error *err);
	/* Slow. A conflict is an error, with `result` filled in. */
	int (*rewind)(const struct client *client, const struct run *run,
		      const struct rewind_order *order, struct rewind_result *result,
		      struct error *err);
	/* Slow. Frees the room that only removed runs' checkpoints have taken. */
	int (*sweep)(const struct client *client, struct error *err);
	/*
	 * Switches on, and tells of, what the run left for git to execute at `paths`, which are
	 * below the workspace. With none, it only tells of all that is switched off.
	 */
	int (*arm)(const struct client *client, struct run *run, const struct strv *paths,
		   disarmed_fn *each, void *context, struct error *err);

	/* From a task to merged work. These may take long, but leave the process as it is. */

	/* Quick: whether an ended run's standing may be out of date. */
	bool (*is_survey_due)(const struct client *client, const struct run *run);
	/* Brings the run's standing up to date. */
	int (*survey)(const struct client *client, struct run *run, struct error *err);
	/* Runs task.check: for an ended run, on a copy of its work. A check that fails is no error.
	 */
	int (*check)(const struct client *client, const struct run *run,
		     const struct check_order *order, struct check_record *record,
		     struct error *err);
	/* Quick. Says whether there has been one. */
	bool (*last_check)(const struct client *client, const struct run *run,
			   struct check_record *record);
	/* Conflicts are no error. A live run's agent is told of them. */
	int (*sync)(const struct client *client, const struct run *run, struct progress progress,
		    struct sync_result *result, struct error *err);
	int (*merge)(const struct client *client, const struct run *run,
		     const struct landing_order *order, struct landing *landing, struct error *err);
	int (*publish)(const struct client *client, const struct run *run,
		       const struct landing_order *order, struct landing *landing,
		       struct error *err);
	/* Slow. As pack_run() in landing/merge.h. */
	int (*pack_work)(const struct client *client, const struct run *run,
			 const char *fingerprint, struct packed_work *packed, struct error *err);
	/* Asks the forge about the run's pull request, and adds its new comments to the review. */
	int (*follow_pull)(const struct client *client, const struct run *run, struct error *err);
	/* Quick. Does what is ordered, and sets `review`. */
	int (*review)(const struct client *client, const struct run *run,
		      const struct review_order *order, struct review *review, struct error *err);
	/* Quick. Appends what the run has in a file. */
	int (*read_file)(const struct client *client, const struct run *run, const char *path,
			 struct buf *text, struct error *err);
	int (*edit)(const struct client *client, const struct run *run,
		    const struct file_edit *edit, struct progress progress, struct error *err);
	int (*blame)(const struct client *client, const struct run *run, const char *path,
		     struct blame *blame, struct error *err);
	/* `from` may be CHECKPOINT_NOW, and `prompt` NULL. A notice says how much conversation it
	 * gets. */
	int (*plan_fork)(const struct client *client, const struct run *run, int64_t from,
			 const char *prompt, struct plan *plan, struct error *err);
	/* The work of a run that `is_away` no longer counts as waiting for anybody, though it
	 * stays. */
	int (*put_away)(const struct client *client, const struct run *run, bool is_away,
			struct error *err);

	/* Grants. */

	/* A list, as `grants --json` prints them. `unreadable` gets the ids of those that are
	 * damaged. */
	json_object *(*grants)(const struct client *client, struct strv *unreadable);
	/* The error's code is ENOENT if there is no such grant. */
	int (*revoke)(const struct client *client, const char *id, struct error *err);

	/* The system packages that a workspace's runs have installed. */

	/* A list, as `packages --json` prints them. */
	json_object *(*packages)(const struct client *client, const char *workspace);
	/* Slow. */
	int (*clear_packages)(const struct client *client, const char *workspace,
			      struct error *err);

	/* Runs that take jobs; see jobs.h. */

	/* Takes a key, or else any word for a run. What it finds may have ended. */
	int (*find_box)(struct box *box, const char *word, struct error *err);
	/* The plan that a box which has been named has, or would be made with. */
	int (*preview_box)(struct box *box, struct plan *plan, struct error *err);
	/*
	 * Takes over an order, and returns the socket on which the keeper has accepted it, as
	 * wire/remote.h has it. A box that was named is opened for its first order, and one that
	 * has ended by itself is rebuilt.
	 */
	int (*submit)(struct box *box, json_object *order, struct error *err);
	/* Whether an ended run holds a scratch folder on which its key would be rebuilt. */
	bool (*keeps_files)(const struct client *client, const struct run *run);

	/* Only a client with other machines has these. Its records of their runs are copies, which
	 * may lag. */

	/* Has MSG_NEWS sent to that socket, as machines/courier.h lists them. */
	void (*send_news_to)(const struct client *client, int socket);
	/* Waits until the records that open_records() has returned are whole. */
	int (*await_records)(const struct client *client, const char *id, struct error *err);
	/* A log of a far run's latest blocked calls; -1 for a run of this machine. */
	int (*open_blocked)(const struct client *client, const char *id);
	/* The port on this machine's loopback that leads to one on the run's; or 0. */
	int (*reach_port)(const struct client *client, const struct run *run, int port);
};

/* Closes it, if it has been opened. */
void client_close(struct client *client);

/* The code of an error of the next two. */
#define NO_SUCH_RUN ENOMEDIUM

/* Takes an id, its last six characters, a name or "last". An error names the nearest matches. */
int client_find(const struct client *client, const char *word, struct run *run, struct error *err);

/* Finds the live run that a request belongs to. */
int client_find_requester(const struct client *client, const char *request_id, struct run *run,
			  struct error *err);

/* Ids give the time only to the second. This puts sorted ones in the order of their starts. */
void client_order_by_start(const struct client *client, struct strv *ids);

/* An order to a live run's keeper. */
struct order {
	enum message_type
		type; /* MSG_STOP, MSG_KILL, MSG_PAUSE, MSG_RESUME, MSG_APPROVE or MSG_DENY */
	const char *request; /* NULL for the run itself */
	const char *reason;
	struct approval approval;
};

/* Waits for the answer, but never for long. The error's code is ESRCH if the run has ended. */
int order_send(const struct client *client, const struct run *run, struct order order,
	       struct error *err);

/* Publishes [HOSTPORT:]PORT, and fails as order_send() does. */
int order_publish(const struct client *client, const struct run *run, const char *ports,
		  struct publication *made, struct error *err);

/* A socket to the keeper, for the caller to own. It fails as order_send() does. */
int order_connect(const struct client *client, const struct run *run, struct error *err);

/* Puts a failure on such a socket into a user's words, and returns -1. */
int order_explain(const struct run *run, struct error *err);

void processes_free(struct processes *processes);

struct share_order {
	const char *path; /* absolute, and borrowed */
	bool writes, revokes;
};

/* Gives a live run a path of the host's, or takes it back. Returns a sentence on the outcome, the
 * caller's; or NULL. */
char *order_share(const struct client *client, const struct run *run, struct share_order order,
		  struct error *err);
