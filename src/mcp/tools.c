/* The tools: the list of them, the check of a call's arguments, and each one's order and result. */
#include "tools.h"

#include "paddock/base/embed.h"
#include "paddock/base/text.h"
#include "paddock/client/recording.h"
#include "paddock/policy/functions.h"

#include <inttypes.h>
#include <nettle/base64.h>

#define READ_DEFAULT_BYTES (64 * KIB)
#define PREVIEW_MAX_BYTES (16 * KIB)
#define LISTED_MAX 2000
#define FILES_PATIENCE_MS (2 * MINUTE_MS)
#define BROWSING_PATIENCE_MS (6 * MINUTE_MS) /* a person may be asked about a host */
#define HASHED_MAX_BYTES (256 * MIB)	     /* the server waits for it */

/* In it, "@name" stands for a shared part. As much of JSON Schema as it uses is checked here. */
EMBED(tools_text, "src/mcp/tools.json");

/* Not by "$ref", which some clients do not follow. */
static void expand(json_object *value, json_object *shared)
{
	json_object_iter member;
	json_object *item;

	if (json_object_is_type(value, json_type_array))
		json_each(item, value)
			expand(item, shared);
	if (!json_object_is_type(value, json_type_object))
		return;
	json_object_object_foreachC(value, member) {
		const char *name = str_after(json_get_string(value, member.key, ""), "@");

		if (name)
			json_set(value, member.key,
				 json_object_get(json_object_object_get(shared, name)));
		else
			expand(member.val, shared);
	}
}

json_object *catalog_find(json_object *catalog, const char *name)
{
	json_object *entry;

	json_each(entry, catalog)
		if (str_eq(json_get_string(entry, "name", ""), name))
			return entry;
	return NULL;
}

static json_object *properties_of(json_object *entry)
{
	return json_get(json_get(entry, "inputSchema", json_type_object), "properties",
			json_type_object);
}

static void describe_code(json_object *entry, const struct plan *plan)
{
	scoped_json json_object *functions = functions_list(plan->policy);
	scoped_free char *imports = strv_join(&plan->imports, ", ");
	scoped_buf struct buf text = { 0 };
	json_object *function;

	buf_puts(&text, json_get_string(entry, "description", ""));
	if (*imports)
		buf_printf(&text, " It may import only: %s.", imports);
	if (json_count(functions) > 0)
		buf_printf(&text,
			   " These global functions run on the host, take and return JSON values, "
			   "and in JavaScript must be awaited (%" PRId64 " calls at most):",
			   limits_for_jobs(&plan->limits).calls);
	json_each(function, functions)
		buf_printf(&text, "\n- %s: %s", json_get_string(function, "name", ""),
			   json_get_string(function, "description", ""));
	json_set_buf(entry, "description", &text);
}

static json_object *read_tools(struct error *err)
{
	json_object *whole = NULL;

	if (json_parse_value(tools_text, strlen(tools_text), &whole, err) == 0)
		expand(whole, json_get(whole, "shared", json_type_object));
	return whole;
}

void catalog_add_leaders(json_object *catalog)
{
	scoped_json json_object *whole = read_tools(IGNORED);
	json_object *entry;

	json_each(entry, json_get(whole, "leaders", json_type_array))
		json_object_array_add(catalog, json_object_get(entry));
}

json_object *catalog_make(const struct plan *plan, bool allows_shell, struct error *err)
{
	scoped_json json_object *whole = read_tools(err);
	json_object *entry;

	if (!whole)
		return NULL;

	json_object *catalog = json_object_new_array();
	json_each(entry, json_get(whole, "tools", json_type_array))
		if (allows_shell ||
		    !str_eq(json_get_string(entry, "name", ""), job_kind_names[JOB_SHELL]))
			json_object_array_add(catalog, json_object_get(entry));
	json_each(entry, (plan->browser ? json_get(whole, "browsing", json_type_array) : NULL))
		json_object_array_add(catalog, json_object_get(entry));
	if (!allows_shell)
		json_object_object_del(properties_of(
					       catalog_find(catalog, job_kind_names[JOB_PROCESS])),
				       "command");
	describe_code(catalog_find(catalog, job_kind_names[JOB_CODE]), plan);
	return catalog;
}

static int check_string(json_object *schema, const char *name, json_object *value,
			struct error *err)
{
	static const char *const any_bytes[] = { "stdin", "content", "old_string", "new_string" };
	const char *text = json_object_get_string(value);
	scoped_strv struct strv choices = { 0 };

	if (strlen(text) < (size_t)json_object_get_string_len(value) &&
	    STR_INDEX(any_bytes, name) < 0)
		return error_set(err, "%s cannot hold a NUL", name);
	if (!json_get_strv(schema, "enum", &choices) || strv_contains(&choices, text))
		return 0;

	scoped_free char *list = strv_join(&choices, " or ");
	return error_set(err, "%s must be %s", name, list);
}

static int check_value(json_object *schema, const char *name, json_object *value, struct error *err)
{
	const char *type = json_get_string(schema, "type", "");
	int64_t least = json_get_int(schema, "minimum", 0),
		most = json_get_int(schema, "maximum", INT64_MAX);
	double number = json_object_get_double(value);
	scoped_free char *inner = xasprintf("each of %s", name);
	json_object_iter member;
	json_object *item;

	if (str_eq(type, "integer")) {
		if (json_object_is_type(value, json_type_int) && number >= (double)least &&
		    number <= (double)most)
			return 0;
		return error_set(err, "%s must be an integer from %" PRId64 " to %" PRId64, name,
				 least, most);
	}
	if (!str_eq(type, json_type_to_name(json_object_get_type(value))))
		return error_set(err, "%s must be %s %s", name, strchr("bs", *type) ? "a" : "an",
				 type);
	if (str_eq(type, "boolean"))
		return 0;
	if (str_eq(type, "string"))
		return check_string(schema, name, value, err);
	if (str_eq(type, "object")) {
		json_object_object_foreachC(value, member)
			if (check_value(json_object_object_get(schema, "additionalProperties"),
					inner, member.val, err) < 0)
				return -1;
		return 0;
	}
	if ((int64_t)json_count(value) < json_get_int(schema, "minItems", 0))
		return error_set(err, "%s cannot be empty", name);
	json_each(item, value)
		if (check_value(json_object_object_get(schema, "items"), inner, item, err) < 0)
			return -1;
	return 0;
}

static int refuse_unknown(json_object *properties, const char *name, struct error *err)
{
	scoped_strv struct strv known = { 0 };
	json_object_iter member;

	json_object_object_foreachC(properties, member)
		strv_push(&known, member.key);

	scoped_free char *list = strv_join(&known, ", ");
	return error_set(err, "there is no argument \"%.80s\"; this tool takes %s", name,
			 *list ? list : "none");
}

int catalog_check(json_object *entry, json_object *arguments, struct error *err)
{
	json_object *properties = properties_of(entry);
	scoped_strv struct strv required = { 0 };
	scoped_strv struct strv unset = { 0 };
	json_object_iter member;

	json_object_object_foreachC(arguments, member) {
		json_object *schema = json_object_object_get(properties, member.key);

		if (!schema)
			return refuse_unknown(properties, member.key, err);
		if (!member.val)
			strv_push(&unset, member.key);
		else if (check_value(schema, member.key, member.val, err) < 0)
			return -1;
	}
	for (size_t i = 0; i < unset.count; i++)
		json_object_object_del(arguments, unset.items[i]);
	json_get_strv(json_get(entry, "inputSchema", json_type_object), "required", &required);
	for (size_t i = 0; i < required.count; i++)
		if (!json_object_object_get(arguments, required.items[i]))
			return error_set(err, "%s is missing", required.items[i]);
	return 0;
}

/* An order of the tool's own name, with the arguments that it takes as they are. */
static json_object *plain_order(const struct tool_call *call)
{
	static const char *const apart[] = { "env", "stdin", "content", "encoding" };
	json_object *order = job_order((enum job_kind)STR_INDEX(job_kind_names, call->tool->name));
	json_object_iter member;

	json_object_object_foreachC(call->arguments, member)
		if (STR_INDEX(apart, member.key) < 0)
			json_set(order, member.key, json_object_get(member.val));
	return order;
}

static void take_input(struct tool_call *call, const char *key)
{
	json_object *text = json_get(call->arguments, key, json_type_string);

	if (text)
		buf_append(&call->input, json_object_get_string(text),
			   (size_t)json_object_get_string_len(text));
}

static json_object *order_command(struct tool_call *call)
{
	scoped_json json_object *order = plain_order(call);
	json_object *env = json_get(call->arguments, "env", json_type_object);
	json_object_iter member;

	if (!json_object_object_get(order, "argv") == !json_object_object_get(order, "command")) {
		error_set(&call->failure, "give %s",
			  call->allows_shell ? "either argv or command" : "argv");
		return NULL;
	}
	take_input(call, "stdin");
	if (!env)
		return TAKE(order);
	json_object_object_foreachC(env, member) {
		scoped_free char *assignment = xasprintf("%s=%s",
							 strchr(member.key, '=') ? "" : member.key,
							 json_object_get_string(member.val));

		if (job_add_variable(order, assignment, &call->failure) < 0)
			return NULL;
	}
	return TAKE(order);
}

static json_object *order_code(struct tool_call *call)
{
	json_object *order = plain_order(call);
	scoped_free char *code = code_unfence(json_get_string(order, "code", ""));

	json_set_string(order, "code", code);
	json_set_int(order, "maxOutput", json_get_int(order, "maxOutput", OUTPUT_DEFAULT_BYTES));
	return order;
}

static json_object *order_files(struct tool_call *call)
{
	json_object *order = plain_order(call);

	json_set_string(order, "path", json_get_string(call->arguments, "path", "."));
	json_set_int(order, "length", json_get_int(order, "length", READ_DEFAULT_BYTES));
	json_set_int(order, "most", LISTED_MAX);
	json_set_int(order, "timeoutMs", FILES_PATIENCE_MS);
	return order;
}

static int decode_input(struct buf *input, struct error *err)
{
	scoped_buf struct buf encoded = *input;
	struct base64_decode_ctx decoder;
	size_t length = BASE64_DECODE_LENGTH(encoded.length);

	*input = (struct buf){ 0 };
	base64_decode_init(&decoder);
	if (!base64_decode_update(&decoder, &length, (uint8_t *)buf_reserve(input, length),
				  encoded.length, buf_text(&encoded)) ||
	    !base64_decode_final(&decoder))
		return error_set(err, "content is not base64");
	buf_commit(input, length);
	return 0;
}

static json_object *order_writing(struct tool_call *call)
{
	bool is_encoded = str_eq(json_get_string(call->arguments, "encoding", ""), "base64");

	take_input(call, "content");
	if (is_encoded && decode_input(&call->input, &call->failure) < 0)
		return NULL;

	json_object *order = order_files(call);
	json_set_int(order, "size", (int64_t)call->input.length);
	if (is_encoded)
		return order;
	json_set_buf(order, "content", &call->input);
	json_abridge(json_object_object_get(order, "content"), PREVIEW_MAX_BYTES);
	return order;
}

static json_object *order_listing(struct tool_call *call)
{
	(void)call;
	return message_new(MSG_JOBS);
}

static json_object *order_stop(struct tool_call *call)
{
	json_object *order = order_listing(call);

	json_set_string(order, "stop", json_get_string(call->arguments, "id", ""));
	return order;
}

static json_object *order_on_host(struct tool_call *call)
{
	json_object *order = message_new(MSG_ASK_HOST);

	json_set(order, "argv", json_object_get(json_object_object_get(call->arguments, "argv")));
	json_set_string(order, "cwd", json_get_string(call->arguments, "cwd", NULL));
	json_set_string(order, "words", json_get_string(call->arguments, "reason", NULL));
	take_input(call, "stdin");
	return order;
}

static json_object *result_of_command(struct tool_call *call)
{
	const char *problem = json_get_string(call->remote.outcome, "text", NULL);

	if (!problem)
		return command_result(&call->remote);
	error_set(&call->failure, "%s", problem);
	return NULL;
}

/* All of it goes to a model, so the value is held to the same bound as the logs. */
static json_object *result_of_code(struct tool_call *call)
{
	json_object *result = code_result(&call->remote);
	size_t most = (size_t)json_get_int(call->arguments, "maxOutput", OUTPUT_DEFAULT_BYTES),
	       size;
	const char *text = json_exact(json_object_object_get(result, "result"), &size);

	if (size <= MAX(most, (size_t)OUTPUT_DEFAULT_BYTES))
		return result;
	json_set_string(result, "result", text);
	json_abridge(json_object_object_get(result, "result"), most);
	json_set_bool(result, "truncated", true);
	return result;
}

static json_object *result_of_files(struct tool_call *call)
{
	return files_result(&call->remote, &call->failure);
}

static bool is_text(const char *bytes, size_t length)
{
	uint32_t character = 1;

	for (size_t at = 0; at < length && character && !(character & UTF8_STRAY);)
		at += utf8_decode(bytes + at, length - at, &character);
	return character && !(character & UTF8_STRAY);
}

static json_object *result_of_reading(struct tool_call *call)
{
	json_object *result = files_result(&call->remote, &call->failure);
	const struct buf *bytes = &call->remote.captures[0].head;
	const char *encoding = json_get_string(call->arguments, "encoding", NULL);
	int64_t offset = json_get_int(call->arguments, "offset", 0);
	bool has_more = bytes->length > 0 &&
			offset < json_get_int(result, "size", 0) - (int64_t)bytes->length;
	size_t whole = has_more ? utf8_whole_length(bytes->data, bytes->length) : bytes->length;
	size_t length = whole ? whole : bytes->length;

	if (!result)
		return NULL;
	if (encoding ? !str_eq(encoding, "base64") : is_text(buf_text(bytes), length)) {
		json_set_string(result, "encoding", "utf-8");
		json_set(result, "content",
			 json_object_new_string_len(buf_text(bytes), (int)length));
	} else {
		scoped_free char *encoded = xcalloc(BASE64_ENCODE_RAW_LENGTH(bytes->length) + 1, 1);

		length = bytes->length;
		base64_encode_raw(encoded, length, (const uint8_t *)buf_text(bytes));
		json_set_string(result, "encoding", "base64");
		json_set_string(result, "content", encoded);
	}
	json_set_bool(result, "truncated", has_more);
	if (has_more)
		json_set_int(result, "nextOffset", offset + (int64_t)length);
	return result;
}

static json_object *copy_process(json_object *process)
{
	json_object *copy = json_object_new_object();

	json_merge(copy, process);
	json_object_object_del(copy, "v");
	json_object_object_del(copy, "type");
	return copy;
}

static json_object *result_of_start(struct tool_call *call)
{
	json_object *outcome = call->remote.outcome;
	const char *problem = json_get_string(outcome, "problem", NULL);
	const char *output = json_get_string(outcome, "output", "");

	if (!problem)
		return copy_process(outcome);
	error_set(&call->failure, "%s%s%s", problem, *output ? "; it printed:\n" : "",
		  output + strlen(output) - MIN(strlen(output), sizeof(call->failure.text) - 200));
	return NULL;
}

static json_object *result_of_processes(struct tool_call *call)
{
	return copy_process(call->remote.outcome);
}

/* The outcome is of the one that was stopped, or else lists them all. */
static json_object *result_of_process(struct tool_call *call)
{
	const char *id = json_get_string(call->arguments, "id", "");
	json_object *process;

	if (json_get_string(call->remote.outcome, "state", NULL))
		return copy_process(call->remote.outcome);
	json_each(process, json_get(call->remote.outcome, "processes", json_type_array))
		if (str_eq(json_get_string(process, "id", ""), id))
			return copy_process(process);
	error_set(&call->failure,
		  "there is no process \"%.40s\"; list_processes has those of this sandbox", id);
	return NULL;
}

static json_object *result_of_output(struct tool_call *call)
{
	const struct box *box = call->box;
	const char *id = json_get_string(call->arguments, "id", "");
	json_object *result = result_of_process(call);
	size_t most = (size_t)json_get_int(call->arguments, "length", OUTPUT_DEFAULT_BYTES);
	scoped_buf struct buf text = { 0 };
	int64_t skipped;
	/* What a command printed is kept in the same way. */
	scoped_recording struct recording *recording = recording_open(box->client, box->run.id, id,
								      IGNORED);

	if (!result && !recording)
		return NULL;
	result = result ? result : json_object_new_object();

	int64_t end = recording_end(recording);
	int64_t position = MIN(json_get_int(call->arguments, "offset", MAX(end - (int64_t)most, 0)),
			       end);
	for (ssize_t got = 1; got > 0 && text.length < most; buf_commit(&text, (size_t)got))
		got = recording_read(recording, &position, buf_reserve(&text, most - text.length),
				     most - text.length, &skipped);

	size_t whole = utf8_whole_length(buf_text(&text), text.length);
	size_t cut = position < end && whole > 0 ? text.length - whole : 0;
	json_set_string(result, "id", id);
	json_set_int(result, "offset", position - (int64_t)text.length);
	json_set_int(result, "nextOffset", position - (int64_t)cut);
	json_set_int(result, "outputBytes", MAX(end, position));
	buf_truncate(&text, text.length - cut);
	json_set_buf(result, "output", &text);
	return result;
}

static json_object *result_of_artifacts(struct tool_call *call)
{
	const struct box *box = call->box;
	scoped_free char *folder = xasprintf("%s/outbox", box->run.dir);
	json_object *result = json_object_new_object();

	json_set(result, "artifacts",
		 box->client->ops->outbox(box->client, &box->run, HASHED_MAX_BYTES));
	json_set_string(result, "hostFolder", folder);
	return result;
}

/* Each is "paddock browser" in the run, with the arguments that it has of these. */
static json_object *order_browsing(struct tool_call *call)
{
	static const char *const operands[] = { "url", "target", "text" };
	json_object *order = job_order(JOB_EXEC);
	scoped_strv struct strv argv = { 0 };

	strv_split(&argv, "paddock browser --json --inline", " ");
	if (json_get_bool(call->arguments, "fullPage"))
		strv_push(&argv, "--full");
	strv_push(&argv, "--");
	strv_push(&argv, str_after(call->tool->name, BROWSING));
	for (size_t i = 0; i < ARRAY_LEN(operands); i++)
		if (json_get_string(call->arguments, operands[i], NULL))
			strv_push(&argv, json_get_string(call->arguments, operands[i], ""));
	json_set_strv(order, "argv", &argv);
	json_set_int(order, "timeoutMs", BROWSING_PATIENCE_MS);
	return order;
}

static json_object *result_of_browsing(struct tool_call *call)
{
	scoped_json json_object *ran = result_of_command(call);
	const char *printed = json_get_string(ran, "stdout", ""),
		   *said = json_get_string(ran, "stderr", "");

	if (ran && json_get_int(ran, "exitCode", 1) == 0)
		return json_parse(printed, strlen(printed), &call->failure);
	said = str_after(said, "paddock: ") ? str_after(said, "paddock: ") : said;
	if (ran)
		error_set(&call->failure, "%.*s", (int)strcspn(said, "\n"),
			  *said ? said : "the browser has not answered");
	return NULL;
}

static const struct mcp_tool tools[] = {
	{ "exec", order_command, result_of_command },
	{ "exec_shell", order_command, result_of_command },
	{ "read_file", order_files, result_of_reading },
	{ "write_file", order_writing, result_of_files },
	{ "edit_file", order_files, result_of_files },
	{ "list_dir", order_files, result_of_files },
	{ "exists", order_files, result_of_files },
	{ "run_code", order_code, result_of_code },
	{ "start_process", order_command, result_of_start },
	{ "list_processes", order_listing, result_of_processes },
	{ "read_process", order_listing, result_of_output },
	{ "kill_process", order_stop, result_of_process },
	{ "list_artifacts", order_listing, result_of_artifacts },
	{ "host_exec", order_on_host, result_of_command },
	{ BROWSING "open", order_browsing, result_of_browsing },
	{ BROWSING "read", order_browsing, result_of_browsing },
	{ BROWSING "click", order_browsing, result_of_browsing },
	{ BROWSING "type", order_browsing, result_of_browsing },
	{ BROWSING "screenshot", order_browsing, result_of_browsing },
};

const struct mcp_tool *tool_find(const char *name)
{
	for (size_t i = 0; i < ARRAY_LEN(tools); i++)
		if (str_eq(tools[i].name, name))
			return &tools[i];
	return NULL;
}

bool tool_has_failed(const struct tool_call *call, json_object *structured)
{
	if (call->tool->result == result_of_code)
		return !json_get_bool(structured, "ok");
	return call->tool->result == result_of_command &&
	       json_get_int(structured, "exitCode", 0) != 0;
}
