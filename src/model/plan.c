#include "paddock/model/plan.h"

#include "paddock/base/fields.h"
#include "paddock/base/path.h"
#include "paddock/base/units.h"
#include "paddock/model/address.h"
#include "paddock/model/spending.h"

#include <inttypes.h>
#include <unistd.h>

#define PACKAGE_MAX_BYTES 100
#define PLAIN_NAME_MAX_BYTES 64
#define RUN_NAME_MAX_BYTES 200
#define IDLE_WITH_JOBS_MS (10 * MINUTE_MS)

const char *const run_mode_names[MODE_COUNT] = {
	[MODE_LIVE] = "live",	      [MODE_SCRATCH] = "scratch", [MODE_REVIEW] = "review",
	[MODE_WORKTREE] = "worktree", [MODE_VIRTUAL] = "virtual",
};

#define BACKEND_NAME(name, word, ...) [ISOLATION_##name] = #word,
#define BACKEND_WORD(name, word, ...) " " #word
#define BACKEND_PROMISES(name, word, ...) [ISOLATION_##name] = { __VA_ARGS__ },
const char *const isolation_names[ISOLATION_COUNT] = { BACKENDS(BACKEND_NAME) };
const struct promises isolation_promises[ISOLATION_COUNT] = { BACKENDS(BACKEND_PROMISES) };

const char *const net_mode_names[NET_MODE_COUNT] = { "none", "policy", "host" };

const struct promises *promises_by_word(const char *word)
{
	return &isolation_promises[MAX(STR_INDEX(isolation_names, word), 0)];
}

bool plan_takes_name(const char *name)
{
	static const char fit[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";

	return *name && strlen(name) <= PLAIN_NAME_MAX_BYTES && !name[strspn(name, fit)];
}

static int check_plain_name(const char *name, struct error *err)
{
	if (plan_takes_name(name))
		return 0;
	return error_set(err, "\"%.80s\" is not a name; use up to 64 letters, digits, - and _",
			 name);
}

static int check_run_name(const char *name, struct error *err)
{
	if (strlen(name) > RUN_NAME_MAX_BYTES)
		return error_set(err, "a name has at most %d bytes", RUN_NAME_MAX_BYTES);
	if (str_eq(name, "last"))
		return error_set(err, "\"last\" always means the latest run; choose another name");
	return 0;
}

static int check_passed(const char *name, struct error *err)
{
	if (strchr(name, '='))
		return error_set(err, "this takes only names; give values in env.set");
	if (strpbrk(name, " \t"))
		return error_set(err, "\"%s\" is not a variable's name; take out the blanks", name);
	return 0;
}

static int check_assignment(const char *text, struct error *err)
{
	if (*text == '=')
		return error_set(err, "\"%s\" has no name; write NAME or NAME=VALUE", text);
	return 0;
}

static int check_secret(const char *name, struct error *err)
{
	if (strchr(name, '='))
		return error_set(err, "give only the name of a variable that holds the secret");
	return check_passed(name, err);
}

static int check_host(const char *text, struct error *err)
{
	char name[HOST_NAME_SIZE];

	return host_entry_parse(text, name, &(struct address){ 0 }, err);
}

static int check_port(const char *text, struct error *err)
{
	return port_parse(text, &(int){ 0 }, err);
}

static int check_publication(const char *text, struct error *err)
{
	return publication_parse(text, &(struct publication){ 0 }, err);
}

static int check_brought(const char *text, struct error *err)
{
	const char *pattern = text + (*text == '!');
	scoped_free char *parted = xasprintf("/%s/", pattern);

	if (!*pattern || strchr("/~", *pattern) || strstr(parted, "/../"))
		return error_set(
			err, "\"%.200s\" is no path below the workspace; files.read shows others",
			text);
	return 0;
}

bool plan_takes_package(const char *name)
{
	size_t length =
		strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+-._:");

	return length > 0 && length <= PACKAGE_MAX_BYTES && !name[length] &&
	       !strchr("+-._:", *name);
}

static int check_package(const char *text, struct error *err)
{
	return plan_takes_package(text) ?
		       0 :
		       error_set(err,
				 "\"%.80s\" is no package's name; give each by itself, as libz-dev",
				 text);
}

static int check_image(const char *text, struct error *err)
{
	if (*text == '-' || strlen(text) >= 4 * KIB)
		return error_set(err, "\"%.80s\" is no image's name", text);
	return 0;
}

static int check_budget(const char *text, struct error *err)
{
	return budget_parse(text, &(struct budget){ 0 }, err);
}

static int64_t half_memory(void)
{
	return (int64_t)(sysconf(_SC_PHYS_PAGES) / 2) * sysconf(_SC_PAGESIZE);
}

static char *describe_half_memory(bool has_pty)
{
	(void)has_pty;
	return xasprintf("%" PRId64 "M", half_memory() / MIB);
}

static char *describe_ask_timeout(bool has_pty)
{
	return xstrdup(has_pty ? "12h" : "5m");
}

/* clang-format off */
#define OPTION(name, letter, value, help, ...) { .option = (name), __VA_ARGS__ },
#define SETTING(...) { __VA_ARGS__ },

#define IN_PLAN(member, ...) .field = &(const struct field)FIELD(struct plan, member, __VA_ARGS__)
#define ENUM_IN_PLAN(member, names, key)                                                           \
	.field = &(const struct field)FIELD_ENUM(struct plan, member, names, key)
#define LIST_IN_PLAN(member, key) .shape = SHAPE_LIST, IN_PLAN(member, key, .omit_empty = true)
#define MAP_IN_PLAN(member, key, between)                                                          \
	.shape = SHAPE_MAP, .joiner = (between), IN_PLAN(member, key, .omit_empty = true)
#define LIMIT(member, key)                                                                         \
	.is_limit = true, .zero_is_built_in = true,                                                \
	.field = &(const struct field)FIELD(struct limits, member, key, .omit_empty = true)

#define COUNT_UP_TO(most) { count_parse, 1, most, "from 1 to " #most }
#define ANY_DURATION { duration_parse, 1, 3650 * DAY_MS, "from 1ms to ten years" }
/* clang-format on */

const struct run_setting run_settings[] = {
#include "paddock/model/settings.def"
};

const size_t run_setting_count = ARRAY_LEN(run_settings);

const struct run_setting *setting_by_path(const char *path)
{
	for (size_t i = 0; i < run_setting_count; i++)
		if (run_settings[i].path && str_eq(run_settings[i].path, path))
			return &run_settings[i];
	return NULL;
}

/* Two settings can share an option: a list of names, and a map for those that have a value. */
const struct run_setting *setting_by_option(const char *option, const char *value)
{
	const struct run_setting *found = NULL;

	for (const struct run_setting *key = run_settings; key < run_settings + run_setting_count;
	     key++) {
		const char *negated = key->option ? str_after(key->option, "no-") : NULL;

		if (key->option && str_eq(negated ? negated : key->option, option) &&
		    (!found || (key->joiner && strchr(value, key->joiner))))
			found = key;
	}
	return found;
}

int plan_store(struct plan *plan, const struct run_setting *key, const char *value,
	       struct error *err)
{
	return setting_store(key, key->is_limit ? (void *)&plan->limits : plan, value, err);
}

int option_apply(struct plan *plan, const char *option, const char *value, struct error *err)
{
	const struct run_setting *key = setting_by_option(option, value);

	return key ? plan_store(plan, key, value, err) : error_set(err, "there is no such option");
}

static int64_t or_built_in(int64_t asked, const char *path)
{
	const struct run_setting *key = asked ? NULL : setting_by_path(path);

	return key ? setting_amount(key, key->built_in) : asked;
}

int64_t plan_checkpoint_bytes(const struct plan *plan)
{
	return or_built_in(plan->checkpointing.bytes, "checkpoints.size");
}

int64_t plan_shares_from(const struct plan *plan)
{
	return or_built_in(plan->tasking.shares_from, "task.sharesFrom");
}

int64_t plan_checkpoint_ms(const struct plan *plan)
{
	return or_built_in(plan->checkpointing.every_ms, "checkpoints.every");
}

struct limits limits_in_force(const struct limits *asked)
{
	struct limits limits = *asked;

	limits.memory = asked->memory ? asked->memory : half_memory();
	limits.pids = or_built_in(asked->pids, "limits.pids");
	limits.journal = or_built_in(asked->journal, "limits.journal");
	return limits;
}

struct limits limits_for_jobs(const struct limits *asked)
{
	return (struct limits){
		.idle_ms = asked->idle_ms ? asked->idle_ms : IDLE_WITH_JOBS_MS,
		.commands = or_built_in(asked->commands, "limits.commands"),
		.queue = or_built_in(asked->queue, "limits.queue"),
		.background = or_built_in(asked->background, "limits.background"),
		.calls = or_built_in(asked->calls, "code.calls"),
	};
}

json_object *limits_to_json(const struct limits *limits)
{
	json_object *object = json_object_new_object();

	for (size_t i = 0; i < run_setting_count; i++)
		if (run_settings[i].is_limit)
			field_write(run_settings[i].field, limits, object);
	return object;
}

struct limits limits_from_json(json_object *object)
{
	struct limits limits = { 0 };

	for (size_t i = 0; i < run_setting_count; i++)
		if (run_settings[i].is_limit)
			field_read(run_settings[i].field, &limits, object);
	return limits;
}

static bool is_in_plan(const struct run_setting *key)
{
	return key->field && !key->is_limit;
}

static bool has_agent(const void *plan)
{
	return ((const struct plan *)plan)->agent != NULL;
}

/* The members that are no settings. */
static bool is_fork(const void *plan)
{
	return ((const struct plan *)plan)->fork.run || ((const struct plan *)plan)->fork.commit;
}

static const struct field fork_fields[] = {
	FIELD(struct forking, run, "run"),
	FIELD(struct forking, checkpoint, "checkpoint"),
	FIELD(struct forking, commit, "commit"),
	FIELD(struct forking, branch, "branch"),
	FIELD(struct forking, transcript, "transcript"),
	FIELD(struct forking, bytes, "bytes", .omit_empty = true),
	FIELDS_END,
};

static const struct field plan_fields[] = {
	FIELD(struct plan, command, "command", .omit_empty = true),
	FIELD(struct plan, cwd, "cwd", .fallback = "/"),
	FIELD(struct plan, pty, "pty"),
	FIELD(struct plan, remove, "rm"),
	FIELD(struct plan, origin, "origin"),
	FIELD(struct plan, key, "key"),
	FIELD(struct plan, policy, "policy"),
	FIELD(struct plan, credentials, "credentials", .is_json_array = true),
	FIELD(struct plan, sources, "sources", .is_json_array = true),
	FIELD(struct plan, set_by, "setBy", .omit_empty = true),
	FIELD(struct plan, asks_managers, "asksManagers", .omit_empty = true),
	FIELD(struct plan, profile, "profile", .when = has_agent),
	FIELD(struct plan, is_login, "login", .when = has_agent),
	FIELD(struct plan, is_trial, "trial", .omit_empty = true),
	FIELD(struct plan, image_env, "imageEnv", .omit_empty = true),
	FIELD(struct plan, tasking.always_sets_up, "alwaysSetsUp", .omit_empty = true),
	FIELD(struct plan, leader, "leader"),
	FIELD(struct plan, is_bare, "bare", .when = has_agent),
	FIELD(struct plan, task, "task"),
	FIELD(struct plan, after, "after"),
	FIELD(struct plan, id, "id"),
	FIELD(struct plan, to_type, "toType"),
	FIELD(struct plan, is_task_masked, "taskMasked", .omit_empty = true),
	FIELD(struct plan, is_continued, "continued", .omit_empty = true),
	FIELD(struct plan, budget_left, "budgetLeft", .omit_empty = true),
	FIELD_STRUCT(struct plan, fork, fork_fields, "fork", .when = is_fork),
	FIELD(struct plan, group, "group"),
	FIELD(struct plan, checks_for, "checksFor"),
	FIELD(struct plan, choices, NULL),
	FIELD(struct plan, notices, NULL),
	FIELD(struct plan, machine, NULL),
	FIELDS_END,
};

/*
 * A stored fingerprint is a hash of the plan's JSON, so these keys must stay in this order. Any
 * other follows them, and need not be listed.
 */
/* clang-format off */
static const char *const leading_keys[] = {
	"name", "mode", "isolation", "workspace", "cwd", "pty", "rm", "command", "read", "write",
	"hide", "in", "env", "secrets", "hosts", "publish", "devices", "imports", "limits",
	"askTimeoutMs", "noAsk", "noCheckpoints", "checkpointBytes", "checkpointEveryMs", "net",
	"policy", "home", "origin", "key", "rootfs", "credentials", "confinesTools", "agent",
	"profile", "login", "bare",
};
/* clang-format on */

json_object *plan_to_json(const struct plan *plan)
{
	scoped_json json_object *all = fields_to_json(plan_fields, plan);
	json_object *ordered = json_object_new_object();

	for (size_t i = 0; i < run_setting_count; i++)
		if (is_in_plan(&run_settings[i]))
			field_write(run_settings[i].field, plan, all);
	json_set(all, "limits", limits_to_json(&plan->limits));
	for (size_t i = 0; i < ARRAY_LEN(leading_keys); i++)
		if (json_object_object_get_ex(all, leading_keys[i], NULL))
			json_set(ordered, leading_keys[i], NULL);
	json_merge(ordered, all);
	return ordered;
}

int plan_from_json(struct plan *plan, json_object *object, struct error *err)
{
	const char *mode = json_get_string(object, "mode", "");

	if (STR_INDEX(run_mode_names, mode) < 0)
		return error_set(err, "the plan has the unknown mode \"%s\"", mode);
	fields_read(plan_fields, plan, object);
	for (size_t i = 0; i < run_setting_count; i++)
		if (is_in_plan(&run_settings[i]))
			field_read(run_settings[i].field, plan, object);
	plan->limits = limits_from_json(json_get(object, "limits", json_type_object));
	return plan->command.count > 0 ? 0 : error_set(err, "the plan has no command");
}

void plan_free(struct plan *plan)
{
	fields_free(plan_fields, plan);
	for (size_t i = 0; i < run_setting_count; i++)
		if (is_in_plan(&run_settings[i]))
			field_free(run_settings[i].field, plan);
	*plan = (struct plan){ 0 };
}

const char *plan_short_path(const struct plan *plan, const char *path)
{
	const char *below = plan->workspace ? path_below(path, plan->workspace) : NULL;

	return below && *below ? below : path;
}
