#include "paddock/agents/fork.h"

#include <stdio.h>
#include <sys/random.h>

#include "paddock/base/clock.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/units.h"
#include "paddock/files/node.h"
#include "paddock/profiles/builtin.h"
#include "paddock/store/folder.h"
#include "paddock/store/record.h"

#define TRANSCRIPT_MAX_BYTES (512 * MIB)
#define FOLDERS_MAX 20000
#define SHORT_ID_BYTES 8 /* that some agents put in a file's name */

static int open_home(const struct state *state, const struct run *run)
{
	scoped_free char *shared = state_home_path(state, &run->plan);
	scoped_free char *own = path_join(run->dir, FOLDER_HOME);

	return fs_open_folder(AT_FDCWD, shared ? shared : own);
}

static char *read_session(const struct run *run)
{
	scoped_free char *path = path_join(run->dir, FOLDER_SESSION);

	return fs_read_line(AT_FDCWD, path);
}

/* The shallowest file in a hidden folder of the home that is named for it. The caller owns it. */
static char *find_transcript(int home, const char *session)
{
	scoped_free char *whole = xasprintf("%s.jsonl", session);
	scoped_free char *brief = xasprintf("-%.*s.jsonl", SHORT_ID_BYTES, session);
	scoped_strv struct strv folders = { 0 };

	strv_push(&folders, "");
	for (size_t i = 0; i < MIN(folders.count, (size_t)FOLDERS_MAX); i++) {
		scoped_fd int folder = node_open_folder(home, folders.items[i]);
		scoped_strv struct strv names = { 0 };
		scoped_strv struct strv below = { 0 };

		fs_list_some(folder, ".", SIZE_MAX, &names, &below);
		strv_each(name, &names)
			if (str_ends_in(name, whole) || str_ends_in(name, brief))
				return node_path_below(folders.items[i], name);
		strv_each(name, &below)
			if (i > 0 ? !str_eq(name, "node_modules") :
				    *name == '.' &&
					    !strstr(".cache .npm .cargo .rustup .m2 .gradle", name))
				strv_adopt(&folders, node_path_below(folders.items[i], name));
	}
	return NULL;
}

/* A line may be written again once its call has ended, with only that call's time to show it. */
static int64_t latest_time(json_object *line)
{
	int64_t latest = json_get_time(line, "timestamp");
	json_object *call;

	json_each(call, json_get(line, "toolCalls", json_type_array))
		latest = MAX(latest, json_get_time(call, "timestamp"));
	return latest;
}

struct reading {
	struct conversation_cut so_far;
	struct strv open;
};

static void on_speech(void *reading, bool is_users, json_object *content)
{
	(void)content;
	((struct reading *)reading)->so_far.prompts += is_users;
}

static void on_call(void *reading, const char *id, const char *name, json_object *input)
{
	(void)name, (void)input;
	strv_push_unique(&((struct reading *)reading)->open, id);
}

static void on_result(void *context, const char *id, json_object *content, bool has_failed,
		      bool is_denied)
{
	struct reading *reading = context;

	(void)content, (void)has_failed, (void)is_denied;
	reading->so_far.calls += strv_contains(&reading->open, id);
	strv_remove(&reading->open, id);
}

static void read_line(struct reading *reading, json_object *line, struct strv *seen)
{
	const struct transcript_sink sink = { reading, on_speech, on_call, on_result, seen };
	int64_t prompts = reading->so_far.prompts;

	for (const struct builtin_agent *agent = builtin_agents; agent->name; agent++)
		if (agent->adapter->transcript.read && agent->adapter->transcript.read(&sink, line))
			break;
	/* The agent has got past a call that was interrupted. */
	if (reading->so_far.prompts > prompts)
		strv_free(&reading->open);
}

bool conversation_find_cut(const struct state *state, const struct run *run, int64_t at_ms,
			   struct forking *fork, struct conversation_cut *cut)
{
	scoped_fd int home = open_home(state, run);
	scoped_free char *session = read_session(run);
	scoped_free char *path = session ? find_transcript(home, session) : NULL;
	scoped_free char *text = path ? fs_read_beneath(home, path, TRANSCRIPT_MAX_BYTES) : NULL;
	scoped_strv struct strv seen = { 0 };
	struct reading reading = { 0 };

	for (const char *start = text, *end; start && (end = strchr(start, '\n'));
	     start = end + 1) {
		scoped_json json_object *line = json_parse(start, (size_t)(end - start), IGNORED);

		if (latest_time(line) > at_ms)
			break;
		reading.so_far.at_ms = MAX(reading.so_far.at_ms, latest_time(line));
		if (line)
			read_line(&reading, line, &seen);
		if (reading.open.count > 0)
			continue;
		*cut = reading.so_far;
		fork->bytes = end + 1 - text;
	}
	cut->drops_call = reading.open.count > 0;
	strv_free(&reading.open);
	if (cut->prompts > 0)
		fork->transcript = TAKE(path);
	return cut->prompts > 0;
}

/* Like the old one, with other digits but for those that say what kind of UUID it is. */
static char *make_id(const char *old)
{
	char *id = xstrdup(old);
	bool is_uuid = strlen(old) == 36;

	for (size_t i = 0; id[i]; i++) {
		uint8_t chance = 0;

		if (strchr("0123456789abcdef", id[i]) && !(is_uuid && (i == 14 || i == 19)) &&
		    getrandom(&chance, 1, 0) == 1)
			id[i] = "0123456789abcdef"[chance % 16];
	}
	return id;
}

char *conversation_copy(const struct state *state, const struct forking *fork, int home,
			struct error *err)
{
	scoped_fd int dir = folder_open(state, fork->run, err);
	scoped_run struct run run = { 0 };

	if (dir < 0 || record_load(&run, state, fork->run, dir, err) < 0)
		return NULL;

	scoped_fd int from = open_home(state, &run);
	scoped_free char *old = read_session(&run);
	scoped_free char *text = fs_read_beneath(from, fork->transcript, TRANSCRIPT_MAX_BYTES);
	if (!old || !text || (int64_t)strlen(text) < fork->bytes) {
		error_set(err, "the conversation of %s has changed meanwhile; try again",
			  run.plan.name);
		return NULL;
	}
	text[fork->bytes] = '\0';

	scoped_free char *new = make_id(old);
	const char *name = path_base(fork->transcript);
	int named = strstr(name, old) ? (int)strlen(old) : SHORT_ID_BYTES;
	scoped_free char *new_name = xasprintf("%.*s%.*s.jsonl",
					       (int)(strlen(name) - strlen(".jsonl")) - named, name,
					       named, new);
	scoped_free char *copy = str_substitute(text, old, new);
	scoped_fd int folder = fs_make_way(home, fork->transcript);

	return fs_replace(folder, new_name, copy, strlen(copy), err) < 0 ? NULL : TAKE(new);
}
