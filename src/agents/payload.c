#include "paddock/agents/payload.h"

#include <errno.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "paddock/agents/targets.h"
#include "paddock/base/digest.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/text.h"
#include "paddock/base/tree.h"
#include "paddock/base/units.h"
#include "paddock/base/user.h"
#include "paddock/files/mentions.h"
#include "paddock/kinds/subject.h"
#include "paddock/model/attention.h"
#include "paddock/model/patch.h"
#include "paddock/model/plan.h"
#include "paddock/model/request.h"
#include "paddock/profiles/builtin.h"

#define INPUT_MAX_BYTES (64 * KIB) /* as JSON; the paths and a card fit beside it in a message */
#define TEXT_LEAST_BYTES 256
#define WORD_MAX_BYTES 200
#define MENTIONS_MAX 40

const char *const moment_names[MOMENT_COUNT] = { "start", "prompt", "call", "result", "stop" };

const struct hook_format *hook_format_find(const char *name, struct error *err)
{
	const struct builtin_agent *agent = builtin_find(name);

	if (agent && agent->adapter->hook)
		return agent->adapter->hook;

	scoped_free char *names = builtin_list_names();
	error_set(err, "no hook speaks as \"%s\" does; choose %s", name, names);
	return NULL;
}

/* A user's profile may mix one agent's answers with another's events. */
int payload_moment(json_object *payload)
{
	const char *event = json_get_string(payload, "hook_event_name", NULL);

	for (const struct builtin_agent *agent = builtin_agents; agent->name; agent++)
		for (int moment = 0; agent->adapter->hook && moment < MOMENT_COUNT; moment++)
			if (STR_INDEX(agent->adapter->hook->events[moment], event) >= 0)
				return moment;
	return -1;
}

void hook_write_answer(const struct hook_format *format, json_object *payload, const char *reason,
		       struct buf *out)
{
	scoped_json json_object *string = reason ? json_object_new_string(reason) : NULL;
	scoped_buf struct buf quoted = { 0 };

	if (!reason) {
		if (!format->leaves_to_agent || !format->leaves_to_agent(payload))
			buf_puts(out, format->allowance);
		return;
	}
	json_append(&quoted, string);

	scoped_free char *answer = str_substitute(format->denial, "REASON", quoted.data);
	buf_puts(out, answer);
}

void hook_write_news(const struct hook_format *format, json_object *payload, const char *news,
		     struct buf *out)
{
	scoped_json json_object *answer = json_object_new_object();
	json_object *fields = json_object_new_object();

	json_set_string(fields, "hookEventName", json_get_string(payload, "hook_event_name", ""));
	json_set_string(fields, "additionalContext", news);
	json_set(answer, "hookSpecificOutput", fields);
	json_append(out, format->takes_bare_news ? fields : answer);
	buf_putc(out, '\n');
}

static size_t size_of(json_object *value)
{
	size_t size;

	json_exact(value, &size);
	return size;
}

/* C would see only what comes before a NUL, and the agent all of it. */
static bool hides_text(json_object *value)
{
	json_object_iter member;
	json_object *item;
	bool hides = json_object_is_type(value, json_type_string) &&
		     strlen(json_object_get_string(value)) <
			     (size_t)json_object_get_string_len(value);

	if (json_object_is_type(value, json_type_array)) {
		json_each(item, value)
			hides |= hides_text(item);
	} else if (json_object_is_type(value, json_type_object)) {
		json_object_object_foreachC(value, member)
			hides |= hides_text(member.val);
	}
	return hides;
}

/* A long patch keeps its headings, by which it is judged. */
static void abridge_patch(json_object *input)
{
	const char *text = json_get_string(input, "command", "");
	scoped_strv struct strv lines = { 0 };
	scoped_buf struct buf kept = { 0 };
	size_t left_out = 0;

	if (strlen(text) <= INPUT_MAX_BYTES / 4)
		return;
	strv_split(&lines, text, "\n");
	strv_each(line, &lines) {
		scoped_strv struct strv named = { 0 };

		if ((left_out == 0 && kept.length + strlen(line) < INPUT_MAX_BYTES / 4) ||
		    patch_read(line, &named))
			buf_printf(&kept, "%s\n", line);
		else
			left_out += strlen(line) + 1;
	}
	buf_printf(&kept, "[and %zu more bytes]", left_out);
	json_set_string(input, "command", kept.data);
}

/* A command is judged whole or not at all. */
static int fit(json_object *input, struct error *err)
{
	for (size_t most = INPUT_MAX_BYTES / 2; size_of(input) > INPUT_MAX_BYTES; most /= 2) {
		if (most < TEXT_LEAST_BYTES)
			return error_set(err, "the call is too long to judge; split it up");

		scoped_json json_object *trial = json_object_new_object();
		json_blend(trial, input);
		json_object_object_foreach(trial, key, member)
			if (!str_eq(key, "command"))
				json_abridge(member, most);
		if (size_of(trial) <= INPUT_MAX_BYTES)
			json_merge(input, trial);
	}
	return 0;
}

static int read_call(const char *tool, json_object *input, const char *cwd, json_object *message,
		     struct error *err)
{
	const char *family = tool_family(tool);
	bool is_patch = str_eq(tool, PATCH_TOOL);

	if ((is_patch || (family && str_eq(family, "bash"))) &&
	    !json_get_string(input, "command", NULL))
		return error_set(err, "the call has no command that can be read");
	if (hides_text(input))
		return error_set(err, "the call holds a NUL, which cannot be shown to anybody");
	json_object_object_del(input, INPUT_PATHS);

	json_object *paths = targets_find(tool, input, cwd, err);
	if (!paths)
		return -1;
	json_set(message, "paths", paths);
	if (size_of(paths) > INPUT_MAX_BYTES / 2)
		return error_set(err, "the call names too many files to judge; split it up");

	/* What is cut short must still differ from another call that begins alike. */
	char digest[DIGEST_TEXT_SIZE];
	size_t size;
	const char *whole = json_exact(input, &size);

	if (size > INPUT_MAX_BYTES / 4) {
		digest_bytes(whole, size, digest);
		json_set_string(input, "inputSha256", digest);
	}
	if (is_patch)
		abridge_patch(input);
	if (fit(input, err) < 0)
		return -1;
	json_set(message, "input", json_object_get(input));
	return 0;
}

static void set_word(json_object *message, const char *key, const char *value)
{
	scoped_free char *word = value ? xstrndup(value, WORD_MAX_BYTES) : NULL;

	json_set_string(message, key, word);
}

static void set_text(json_object *message, const char *key, const char *text, size_t most)
{
	scoped_free char *cut =
		text ? xstrndup(text, utf8_whole_length(text, MIN(strlen(text), most))) : NULL;

	json_set_string(message, key, cut);
}

static void read_stop(json_object *payload, json_object *message)
{
	const char *said = json_get_string(payload, "last_assistant_message", NULL);
	const char *error = json_get_string(payload, "error_details",
					    json_get_string(payload, "error", NULL));
	json_object *task;

	if (error)
		set_text(message, "failure", said ? said : error, SPEECH_MAX_BYTES);
	else
		set_text(message, "said", said, PROMPT_MAX_BYTES);
	json_each(task, json_get(payload, "background_tasks", json_type_array))
		if (str_eq(json_get_string(task, "type", ""), "subagent"))
			json_set_bool(message, "hasHelpers", true);
}

static void add_mention(void *mentions, const char *path, bool writes)
{
	if (json_object_object_length(mentions) < MENTIONS_MAX && strlen(path) < KIB)
		json_set_bool(mentions, path, writes);
}

static void find_mentions(json_object *value, json_object *mentions)
{
	json_object_iter member;
	json_object *item;

	if (json_object_is_type(value, json_type_string)) {
		mentions_find(json_object_get_string(value),
			      MIN((size_t)json_object_get_string_len(value), (size_t)MIB),
			      add_mention, mentions);
	} else if (json_object_is_type(value, json_type_array)) {
		json_each(item, value)
			find_mentions(item, mentions);
	} else if (json_object_is_type(value, json_type_object)) {
		json_object_object_foreachC(value, member)
			find_mentions(member.val, mentions);
	}
}

/* Of a result, the keeper hears only of the paths at which it has failed. */
static void read_result(json_object *payload, const char *cwd, json_object *message)
{
	scoped_json json_object *written = json_object_new_object();
	json_object *whole = json_object_new_object();

	find_mentions(json_object_object_get(payload, "tool_response"), written);
	find_mentions(json_object_object_get(payload, "tool_result"), written);
	find_mentions(json_object_object_get(payload, "error"), written);
	json_object_object_foreach(written, path, writes) {
		scoped_free char *absolute =
			user_expand(cwd[0] == '/' && strlen(cwd) < KIB ? cwd : "/", path);

		json_set(whole, absolute, json_object_get(writes));
	}
	json_set(message, "mentions", whole);
}

/* The caller owns the result, which may be "". */
static char *find_transcript(const struct hook_format *format, json_object *payload)
{
	const char *session = json_get_string(payload, "session_id", "");

	if (!format->transcript || !*session || json_get_string(payload, "transcript_path", NULL))
		return xstrdup(json_get_string(payload, "transcript_path", ""));

	scoped_free char *path = str_substitute(format->transcript, "SESSION", session);
	return user_expand("/", path);
}

/* Its commands could read the copies, so a file takes their folder's place. The keeper pins that.
 */
static int prevent_backups(const struct hook_format *format, json_object *payload,
			   json_object *message, struct error *err)
{
	const char *session = json_get_string(payload, "session_id", "");

	if (!format->backups || !fs_exists(AT_FDCWD, INSIDE_AGENTS_OWN))
		return 0;
	if (!plan_takes_name(session))
		return error_set(err, "the call has no \"session_id\" that can be read");

	scoped_free char *written = str_substitute(format->backups, "SESSION", session);
	scoped_free char *named = user_expand("/", written);
	scoped_free char *folder = path_parent(named);
	struct stat info;

	json_set_string(message, "backupsOf", session);
	if (lstat(named, &info) == 0 && S_ISREG(info.st_mode))
		return 0;
	if (fs_make_folders(folder, err) < 0 || tree_remove(AT_FDCWD, named, err) < 0)
		return -1;
	return mknod(named, S_IFREG | 0400, 0) < 0 && errno != EEXIST ?
		       error_errno(err, "cannot keep the agent from copying its login") :
		       0;
}

int payload_read(const struct hook_format *format, json_object *payload, enum moment moment,
		 json_object *message, struct error *err)
{
	if (format->reword)
		format->reword(payload);
	if (moment == MOMENT_CALL && prevent_backups(format, payload, message, err) < 0)
		return -1;

	const char *tool = json_get_string(payload, format->tool_key, "");
	scoped_free char *transcript = find_transcript(format, payload);
	json_object *input = json_get(payload, format->input_key, json_type_object);
	scoped_free char *here = getcwd(NULL, 0);
	const char *cwd = json_get_string(payload, "cwd", here ? here : "/");
	scoped_free char *real = transcript[0] == '/' && strlen(transcript) < PATH_MAX ?
					 fs_resolve(transcript) :
					 NULL;

	json_set_string(message, "transcript", real);
	if (moment == MOMENT_PROMPT && !json_get_string(payload, "agent_id", NULL))
		set_word(message, "session", json_get_string(payload, "session_id", NULL));
	set_word(message, "toolName", *tool ? tool : NULL);
	set_word(message, "callId", json_get_string(payload, format->id_key, NULL));
	set_word(message, "commandStart", json_get_string(input, "command", NULL));
	json_set_bool(message, "isAside", json_get_string(payload, "agent_id", NULL));
	/* With room to spare, so that a secret at the end of what is kept can still be masked. */
	if (moment == MOMENT_PROMPT)
		set_text(message, "prompt", json_get_string(payload, "prompt", NULL),
			 (size_t)2 * SPEECH_MAX_BYTES);
	if (moment == MOMENT_RESULT)
		read_result(payload, cwd, message);
	if (moment == MOMENT_STOP)
		read_stop(payload, message);
	if (moment != MOMENT_CALL)
		return 0;
	if (!*tool || strlen(tool) > WORD_MAX_BYTES ||
	    hides_text(json_get(payload, format->tool_key, json_type_string)) || !input)
		return error_set(err, "the call has no \"%s\" and \"%s\" that can be read",
				 format->tool_key, format->input_key);
	if (cwd[0] != '/' || strlen(cwd) >= PATH_MAX)
		return error_set(err, "the call's \"cwd\" is no absolute path");
	return read_call(tool, input, cwd, message, err);
}
