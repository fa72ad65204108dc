/* A back end: one way to isolate a run. model/isolation.h lists them, with what each promises. */
#pragma once

#include "paddock/model/run.h"
#include "paddock/sandbox/layout.h"
#include "paddock/wire/message.h"

/* The descriptors by which a keeper reaches into its sandbox. A back end may leave any at -1. */
enum {
	HANDLE_GATE,
	HANDLE_USERS,
	HANDLE_MOUNTS,
	HANDLE_NETWORK,
	HANDLE_ROOT,
	HANDLE_MOUNT_LIST,
	HANDLE_COUNT
};

/* What a back end with no mounts has in their place. The keeper makes it, and init applies it. */
enum { RULES_OF_RUN, RULES_OF_COMMANDS, RULES_COUNT };

struct reach {
	int rules[RULES_COUNT]; /* Landlock's; the second closes what is the agent's own. Or -1 */

	/* Real paths, for the calls that Landlock lets by. */
	struct strv readable, writable, closed, agents_own;
};

struct state;
struct interior;

/* What init knows from its birth. */
struct init_input {
	const struct backend *backend;
	int keeper; /* the socket to it */
	enum net_mode net;
	uid_t uid;
	gid_t gid;
};

/* Only `lay_out`, `take_charge`, `build`, `signal_all` and `kill_all` must be set. */
struct backend {
	/* In the keeper. */

	/* Init is born in these, and `explain` adds to the error if it cannot be. */
	unsigned long namespaces;
	int (*explain)(struct error *err);
	/* Works out what the run sees: its files, its folder and its environment. */
	int (*lay_out)(struct interior *interior, const struct run *run, const struct state *state,
		       int dir, struct error *err);
	/* Has init share paths: the layout's operations from index `first` on. */
	int (*share)(int init_socket, const struct layout *layout, size_t first, struct error *err);
	/* Or takes the whole layout at once, and changes the interior to what the run will find. */
	int (*arrange)(struct interior *interior, const struct run *run, int dir,
		       struct reach *reach, struct error *err);

	/* In init. */

	/* Its first step. */
	int (*take_charge)(const struct init_input *input, struct error *err);
	/* Builds the walls from what is shared, and fills `handles`. It leaves the MSG_SEAL that
	 * ends that in `seal`. */
	int (*build)(int keeper, struct message *seal, int handles[HANDLE_COUNT],
		     struct error *err);
	/* Is told of the run's own terminal. */
	int (*add_terminal)(int terminal, struct error *err);
	/* Once the command has been started. */
	int (*step_down)(struct error *err);
	/* Each reaches every process of the run's. kill_all() returns once they are gone. */
	void (*signal_all)(int number);
	void (*kill_all)(void);

	/* In each command, before its exec. */

	int (*enter)(bool is_steward, struct error *err);
};
