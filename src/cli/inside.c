/* What Paddock does inside a run: host, ask and hook, and standing in for other programs. */
#include "inside.h"

#include "command.h"
#include "paddock/agents/payload.h"
#include "paddock/base/fd.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/spawn.h"
#include "paddock/base/units.h"
#include "paddock/base/user.h"
#include "paddock/client/jobs.h"
#include "paddock/git/options.h"
#include "paddock/git/signing.h"
#include "paddock/git/tree.h"
#include "paddock/model/event.h"
#include "paddock/packages/sudo.h"
#include "paddock/policy/document.h"
#include "paddock/policy/judge.h"
#include "paddock/wire/message.h"
#include "paddock/wire/socket.h"
#include "print.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define OUTPUT_MAX_BYTES (64 * MIB)
#define SIGNED_MAX_BYTES (128 * KIB)

/* Less than the profiles give a hook, after which an agent may run the tool. */
#define HOOK_PATIENCE_MS 1900000000

/*
 * Takes over a request for a command, carries that command's stdio, and returns its exit status.
 * A denial is an error with status 126.
 */
static int ask_to_run(json_object *request, enum end_reason *end_reason, struct error *err)
{
	scoped_json json_object *owned = request;
	scoped_job_session struct job_session session = {
		STDIN_FILENO, .outputs = { STDOUT_FILENO, STDERR_FILENO }
	};
	scoped_fd int gate = gate_connect(err);

	if (gate < 0)
		return -1;
	if (message_send(gate, TAKE(owned), NULL, 0, err) < 0)
		return err->code != EMSGSIZE ? -1 :
					       error_set(err, "it is too long to show to anybody");
	if (job_session_follow(&session, fd_dup(gate), err) < 0)
		return -1;

	json_object *outcome = session.remote.outcome;
	const char *problem = json_get_string(outcome, "text", NULL);
	int reason = STR_INDEX(end_reason_names, json_get_string(outcome, "endReason", NULL));

	if (problem)
		return error_set(err, "%s", problem);
	*end_reason = reason < 0 ? END_EXIT : (enum end_reason)reason;
	return (int)json_get_int(outcome, "exitCode", STATUS_PADDOCK_FAILED);
}

/* The same for a yes or a no. */
static int ask_permission(json_object *request, struct message *answer, struct error *err)
{
	scoped_json json_object *owned = request;
	scoped_fd int gate = gate_connect(err);

	if (gate < 0 || message_send(gate, TAKE(owned), NULL, 0, err) < 0)
		return -1;
	socket_set_patience(gate, HOOK_PATIENCE_MS);
	return message_expect(gate, MSG_OK, answer, err);
}

/* Asks for a host command, and returns its exit status or -1. `words` may be NULL. */
static int run_on_host(const struct strv *argv, const char *words, bool is_forwarded,
		       struct error *err)
{
	json_object *request = message_new(MSG_ASK_HOST);
	scoped_free char *cwd = getcwd(NULL, 0);
	enum end_reason reason = END_EXIT;

	json_set_strv(request, "argv", argv);
	json_set_string(request, "cwd", cwd);
	json_set_string(request, "words", words);
	json_set_bool(request, "forwarded", is_forwarded);

	int status = ask_to_run(request, &reason, err);
	if (reason == END_KILLED || reason == END_STOPPED)
		say("the host command was %s", end_reason_names[reason]);
	return status;
}

static int run_host(struct call *call, struct error *err)
{
	return run_on_host(&call->operands, call_option(call, "reason"), false, err);
}

const struct command command_host = {
	.name = "host",
	.operands = "[--reason TEXT] [--] COMMAND...",
	.summary = "inside a run: ask to run a command outside the sandbox",
	.example = "paddock host --reason \"to see the containers\" -- docker ps",
	.details =
		"Waits for the policy or a person. Once allowed, the command gets this stdin, "
		"stdout and stderr.\n"
		"Exits as it did; else 125 Paddock failed, 126 denied, 127 not found on the host.",
	.options =
		OPTIONS({ "reason", 0, "TEXT", "why; shown to the person as the run's own words" }),
	.needs = "a command",
	.optional = ANY_NUMBER,
	.command_at = 1,
	.passes_status = true,
	.is_stateless = true,
	.run = run_host,
};

static int run_ask(struct call *call, struct error *err)
{
	const char *to_read = call_option(call, "read"), *to_write = call_option(call, "write");
	scoped_message struct message answer = { 0 };
	scoped_free char *here = getcwd(NULL, 0);

	if (!to_read == !to_write || call->option_names.count > 1U + !!call_option(call, "reason"))
		return call_refuse(
			call, err,
			"say what to ask for, with just one of --read PATH and --write PATH");

	scoped_free char *whole = user_expand(here ? here : "/", to_read ? to_read : to_write);
	scoped_free char *real = fs_resolve(whole);
	json_object *request = message_new(MSG_ASK_READ);

	json_set_string(request, "path", real);
	json_set_bool(request, "write", to_write != NULL);
	json_set_bool(request, "isThere", fs_exists(AT_FDCWD, real));
	json_set_string(request, "words", call_option(call, "reason"));
	if (ask_permission(request, &answer, err) < 0)
		return -1;
	if (json_get_string(answer.body, "text", NULL))
		print_line("%s", json_get_string(answer.body, "text", ""));
	else
		print_line("%s has its real values, for reading.", to_read);
	return 0;
}

const struct command command_ask = {
	.name = "ask",
	.operands = "--read PATH | --write PATH [--reason TEXT]",
	.summary = "inside a run: ask for a path that it lacks, or for the secrets in a file",
	.example = "paddock ask --read ~/notes/api.md --reason \"it has the schema\"",
	.details = "Waits for a person. Exits with 0 once the run has it, or 126 if denied.",
	.options =
		OPTIONS({ "read", 0, "PATH", "a file or a folder to read" },
			{ "write", 0, "PATH", "one to change" },
			{ "reason", 0, "TEXT", "why; shown to the person as the run's own words" }),
	.is_stateless = true,
	.run = run_ask,
};

/* All of it is read even so, as an agent may take a closed pipe for a failure. */
static json_object *read_payload(struct error *err)
{
	scoped_buf struct buf text = { 0 };
	char rest[65536];

	if (fd_read_all(STDIN_FILENO, &text, PAYLOAD_MAX_BYTES) == 0) {
		json_object *payload = json_parse(buf_text(&text), text.length, err);

		if (!payload)
			error_context(err, "the call cannot be read");
		return payload;
	}
	for (size_t i = 0; i < 16 * PAYLOAD_MAX_BYTES / sizeof(rest) &&
			   read(STDIN_FILENO, rest, sizeof(rest)) > 0;)
		i++;
	error_set(err, "the call cannot be read, or has over 16M; split it up");
	return NULL;
}

static void report_moment(const struct hook_format *format, json_object *payload)
{
	int moment = payload_moment(payload);
	scoped_message struct message answer = { 0 };
	scoped_buf struct buf out = { 0 };
	json_object *message = message_new(MSG_HOOK);

	json_set_string(message, "moment", moment < 0 ? NULL : moment_names[moment]);
	if (moment >= 0 &&
	    payload_read(format, payload, (enum moment)moment, message, IGNORED) == 0)
		ask_permission(TAKE(message), &answer, IGNORED);
	json_object_put(message);
	if (json_get_string(answer.body, "news", NULL))
		hook_write_news(format, payload, json_get_string(answer.body, "news", ""), &out);
	fputs(buf_text(&out), stdout);
}

/* Without a payload, `err` says why. The keeper hears of that too, for the journal. */
static void answer_call(const struct hook_format *format, json_object *payload, struct error *err)
{
	json_object *message = message_new(MSG_HOOK);
	bool is_sound = payload && payload_read(format, payload, MOMENT_CALL, message, err) == 0;
	scoped_buf struct buf out = { 0 };
	scoped_message struct message answer = { 0 };
	struct error refusal;

	json_set_string(message, "moment", moment_names[MOMENT_CALL]);
	if (!is_sound) {
		json_object_object_del(message, "paths");
		json_set_string(message, "problem", err->text);
	}

	bool is_allowed = ask_permission(message, &answer, &refusal) == 0 && is_sound;
	scoped_free char *reason = is_allowed ? NULL :
						xasprintf(DENIAL_MARK "%s",
							  is_sound ? refusal.text : err->text);

	hook_write_answer(format, payload, reason, &out);
	fputs(buf_text(&out), stdout);
}

static int run_hook(struct call *call, struct error *err)
{
	const struct hook_format *format = hook_format_find(call->operands.items[0], err);

	if (!format)
		return call_misused(call, err);

	scoped_json json_object *payload = read_payload(err);
	if (call_option(call, "report"))
		report_moment(format, payload);
	else
		answer_call(format, payload, err);
	return 0;
}

const struct command command_hook = {
	.name = "hook",
	.operands = "AGENT",
	.summary = "inside a run: an agent's hook, which puts a tool call to the policy",
	.example = "paddock hook claude < call.json",
	.details = "AGENT is one with a built-in profile, such as claude. The call is read from "
		   "stdin,\n"
		   "and the answer printed as that agent expects it.\n"
		   "Whatever goes wrong is a denial. Profiles install it.",
	.options = OPTIONS({ "report", 0, NULL, "only tell the keeper what the agent is doing" }),
	.needs = "an agent",
	.is_stateless = true,
	.run = run_hook,
};

bool shim_exists(const char *name)
{
	if (str_eq(name, "paddock"))
		return false;

	scoped_free char *shims = inside_locate(INSIDE_BIN);
	scoped_free char *path = path_join(shims, name);
	scoped_free char *target = fs_read_link(AT_FDCWD, path);

	return target != NULL;
}

/* Git works where each -C sends it. */
static char *working_folder(const struct strv *argv)
{
	char *folder = getcwd(NULL, 0);

	for (size_t i = 1; folder && str_eq(argv->items[0], "git") && i + 1 < argv->count &&
			   str_eq(argv->items[i], "-C");
	     i += 2) {
		scoped_free char *before = folder;

		folder = path_absolute(before, argv->items[i + 1]);
	}
	return folder;
}

/* The host gets none of our variables, so it would work on the folder's own repository. */
static bool is_led_elsewhere(const struct strv *argv, const char *folder)
{
	const char *named = str_eq(argv->items[0], "git") ? user_getenv("GIT_DIR") : NULL;

	if (!named)
		return false;

	scoped_free char *whole = path_absolute(folder, named);
	scoped_free char *real = fs_resolve(whole);
	scoped_free char *top = git_tree_top(folder);
	scoped_free char *own = top ? git_tree_folder(top) : NULL;
	return !own || !str_eq(own, real);
}

static json_object *read_forwards(void)
{
	scoped_free char *path = inside_locate(INSIDE_FORWARDS);
	scoped_free char *text = fs_read(AT_FDCWD, path, 16 * DOCUMENT_MAX_BYTES);

	return text ? json_parse(text, strlen(text), IGNORED) : NULL;
}

/* Whether the command, typed in the current folder, is one for the host. */
static bool is_forwarded(const struct strv *argv)
{
	scoped_free char *here = getcwd(NULL, 0);
	scoped_free char *there = working_folder(argv);
	struct error unreadable;
	scoped_json json_object *told = read_forwards();
	scoped_rulebook struct rulebook forwards = { 0 };
	scoped_strv struct strv folders = { 0 };

	json_get_strv(told, "folders", &folders);
	return here && there && path_within_any(here, &folders) &&
	       path_within_any(there, &folders) && !is_led_elsewhere(argv, there) &&
	       rulebook_from_json(&forwards, told, &unreadable) == 0 &&
	       judge_forward(&forwards, &(struct subject){ .argv = *argv });
}

/* The program that a shim stands in front of, for the caller to own; or NULL. */
static char *find_real_program(const char *name)
{
	const char *search_path = user_getenv("PATH");
	scoped_strv struct strv folders = { 0 };

	scoped_free char *shims = inside_locate(INSIDE_BIN);

	strv_split(&folders, search_path ? search_path : "/usr/local/bin:/usr/bin:/bin", ":");
	strv_each(folder, &folders) {
		scoped_free char *found = fs_find_program(name, folder);
		scoped_free char *real = found ? realpath(found, NULL) : NULL;

		if (real && !path_within(real, shims) && !str_eq(folder, shims))
			return TAKE(found);
	}
	return NULL;
}

/* Runs the real git, and returns its status. With `lines`, they get its output and errors are
 * dropped. */
static int run_git(const struct strv *argv, struct strv *lines)
{
	scoped_free char *program = find_real_program("git");
	scoped_buf struct buf output = { 0 };
	scoped_fd int reader = -1;
	scoped_fd int writer = -1;
	struct error err;

	if (!program || fd_pipe(&reader, &writer, &err) < 0)
		return STATUS_NOT_FOUND;

	struct spawn how = { .given = FDS(STDIN_FILENO, writer, FD_NULL), .keeps_all_fds = true };
	how.given.count = lines ? how.given.count : 0;

	pid_t pid = spawn(&how, &err);
	if (pid == 0)
		spawn_exec(program, argv->items, environ);
	if (pid < 0)
		return STATUS_NOT_FOUND;

	int status = spawn_collect(pid, &reader, &writer, &output, OUTPUT_MAX_BYTES);
	if (lines)
		strv_split(lines, buf_text(&output), "\n");
	return status;
}

/* `start` is "git" and its own options. */
static void ask_git(const struct strv *start, const char *words, struct strv *lines)
{
	scoped_strv struct strv argv = { 0 };

	strv_extend(&argv, start);
	strv_split(&argv, words, " ");
	run_git(&argv, lines);
}

/* A remote with a name keeps that and its URL, which the hook is told; any other needs a prefix. */
static void add_push(struct strv *dry_run, const struct strv *remotes, char *const *words)
{
	static const char *const take_values[] = { "-o",     "--push-option",
						   "--repo", "--receive-pack",
						   "--exec", "--recurse-submodules" };
	bool has_remote = false, has_options = true, is_value = false;

	strv_split(dry_run, "push --dry-run --quiet --no-signed", " ");
	for (; *words; words++) {
		bool is_remote = !has_remote && !is_value && !(has_options && **words == '-');

		has_options &= is_value || !str_eq(*words, "--");
		is_value = !is_value && has_options && STR_INDEX(take_values, *words) >= 0;
		has_remote |= is_remote;
		strv_printf(dry_run, "%s%s",
			    is_remote && !strv_contains(remotes, *words) ? REHEARSAL_SCHEME "::" :
									   "",
			    *words);
	}
}

/*
 * Forwarded git runs on the host with hooks off, so its pre-push hook is run here first: by a dry
 * run of the same push, to a stand-in remote that has what the remote-tracking branches say.
 * Returns 0 if the command may go on, as any but a push does; else the status to exit with.
 */
static int run_pre_push_hook(const struct strv *argv)
{
	size_t subcommand = 1 + git_find_subcommand(argv->items + 1, argv->count - 1);
	scoped_strv struct strv dry_run = { 0 };
	scoped_strv struct strv remotes = { 0 };
	scoped_strv struct strv hook = { 0 };

	if (!str_eq(argv->items[0], "git") || subcommand == argv->count ||
	    !str_eq(argv->items[subcommand], "push") || strv_contains(argv, "--no-verify"))
		return 0;
	for (size_t i = 0; i < subcommand; i++)
		strv_push(&dry_run, argv->items[i]);
	ask_git(&dry_run, "rev-parse --path-format=absolute --git-path hooks/pre-push", &hook);
	if (hook.count != 1 || access(hook.items[0], X_OK) < 0)
		return 0;
	ask_git(&dry_run, "remote", &remotes);
	strv_each(remote, &remotes) {
		strv_push(&dry_run, "-c");
		strv_printf(&dry_run, "remote.%s.vcs=" REHEARSAL_SCHEME, remote);
	}
	add_push(&dry_run, &remotes, argv->items + subcommand + 1);
	return run_git(&dry_run, NULL);
}

static void list_refs(const char *remote)
{
	scoped_free char *prefix = xasprintf("refs/remotes/%s/", remote);
	scoped_strv struct strv argv = { 0 };
	scoped_strv struct strv lines = { 0 };

	strv_split(&argv, "git|for-each-ref|--format=%(objectname) %(refname)", "|");
	strv_push(&argv, prefix);
	run_git(&argv, &lines);
	strv_each(line, &lines) {
		int length = (int)strcspn(line, " ");
		const char *branch = line[length] ? str_after(line + length + 1, prefix) : NULL;

		if (branch && !str_eq(branch, "HEAD"))
			printf("%.*s refs/heads/%s\n", length, line, branch);
	}
}

/* gitremote-helpers(7) has the protocol. Nothing is ever sent anywhere. */
static int serve_as_remote(const char *remote)
{
	scoped_buf struct buf results = { 0 };
	scoped_free char *line = NULL;
	size_t size = 0;

	while (getline(&line, &size, stdin) > 0) {
		if (str_after(line, "capabilities")) {
			puts("push\noption\n");
		} else if (str_after(line, "option ")) {
			puts("ok");
		} else if (str_after(line, "list")) {
			list_refs(remote);
			putchar('\n');
		} else if (str_after(line, "push ") && strchr(line, ':')) {
			buf_printf(&results, "ok %s", strrchr(line, ':') + 1);
		} else if (results.length > 0) {
			puts(results.data);
			buf_truncate(&results, 0);
		} else {
			break;
		}
		fflush(stdout);
	}
	return 0;
}

static int become_real(const char *name, char *const *argv, struct error *err)
{
	scoped_free char *real = find_real_program(name);

	errno = ENOENT;
	if (real)
		execv(real, argv);
	/* A denial has been explained already. */
	return errno == EPERM ? STATUS_DENIED : proc_exec_error(name, err);
}

/* The host's command for a fetch that ends in those words, which are git's for ssh. */
static bool find_fetch(const struct strv *words, struct strv *argv)
{
	scoped_json json_object *told = read_forwards();
	json_object *command;

	json_each(command, json_get(told, "fetches", json_type_array)) {
		size_t count = json_count(command);
		bool is_same = words->count >= 2 && words->count < count;

		for (size_t i = 0; is_same && i < words->count; i++)
			is_same = str_eq(words->items[i],
					 json_string(json_object_array_get_idx(
							     command, count - words->count + i),
						     ""));
		for (size_t i = 0; is_same && i < count; i++)
			strv_push(argv, json_string(json_object_array_get_idx(command, i), ""));
		if (is_same)
			return true;
	}
	return false;
}

/* Only ssh runs on the host, where the keys are, and git stays inside. */
static int serve_as_ssh(char *const *arguments, struct error *err)
{
	scoped_strv struct strv words = { 0 };
	scoped_strv struct strv argv = { 0 };

	for (char *const *word = arguments; *word; word++)
		if (str_eq(*word, "-o") && word[1] && str_after(word[1], "SendEnv="))
			word++;
		else
			strv_push(&words, *word);
	if (find_fetch(&words, &argv))
		return run_on_host(&argv, NULL, false, err);

	/* The variable that names this program has taken the place of that setting. */
	strv_split(&argv,
		   "sh\t-c\teval \"$(git config core.sshCommand || echo ssh)\" '\"$@\"'\tssh",
		   "\t");
	for (; *arguments; arguments++)
		strv_push(&argv, *arguments);
	return become_real("sh", argv.items, err);
}

int shim_main(const char *name, char *const *arguments, struct error *err)
{
	scoped_strv struct strv argv = { 0 };

	if (str_eq(name, REHEARSAL_HELPER))
		return serve_as_remote(arguments[0] ? arguments[0] : "");
	if (str_eq(name, SSH_SHIM))
		return serve_as_ssh(arguments, err);
	strv_push(&argv, name);
	for (; *arguments; arguments++)
		strv_push(&argv, *arguments);
	if (!is_forwarded(&argv))
		return sudo_stands_in_for(name) ?
			       sudo_run(&argv, (struct sudo_needs){ gate_connect, say_notice },
					err) :
			       become_real(name, argv.items, err);

	int status = run_pre_push_hook(&argv);
	if (status == 0)
		status = run_on_host(&argv, NULL, true, err);
	return status >= 0 || err->status ? status : error_with_status(err, STATUS_PADDOCK_FAILED);
}

static const char *word_after(const struct strv *words, const char *option)
{
	for (size_t i = 0; i + 1 < words->count; i++)
		if (str_eq(words->items[i], option))
			return words->items[i + 1];
	return NULL;
}

/* Git writes a key that was configured as text into a temporary file. */
static char *name_ssh_key(const char *file)
{
	scoped_free char *text = strstr(path_base(file), "git_signing_key") ?
					 fs_read_line(AT_FDCWD, file) :
					 NULL;

	if (!text)
		return xstrdup(file);
	return str_after(text, "key::") ? TAKE(text) : xasprintf("key::%s", text);
}

static int sign(enum sign_format format, const char *key, struct error *err)
{
	scoped_buf struct buf payload = { 0 };
	enum end_reason reason;

	if (fd_read_all(STDIN_FILENO, &payload, SIGNED_MAX_BYTES) < 0)
		return error_errno(err, "cannot read what is to be signed");
	if (strlen(buf_text(&payload)) != payload.length)
		return error_set(err, "only a commit or a tag can be signed");

	json_object *request = message_new(MSG_ASK_SIGN);
	json_set_string(request, "format", sign_format_names[format]);
	json_set_string(request, "key", key);
	json_set_string(request, "payload", buf_text(&payload));

	int status = ask_to_run(request, &reason, err);
	return status < 0 ? error_context(err, "not signed") : status;
}

/* ssh-keygen signs the file that is named last, into one beside it. */
static int sign_file(const struct strv *words, struct error *err)
{
	const char *file = words->items[words->count - 1];
	const char *key_file = word_after(words, "-f");
	const char *purpose = word_after(words, "-n");

	if (!key_file || !purpose || !str_eq(purpose, "git"))
		return error_set(err, "only a commit or a tag can be signed");

	scoped_free char *key = name_ssh_key(key_file);
	scoped_free char *signature = xasprintf("%s.sig", file);
	scoped_fd int in = open(file, O_RDONLY | O_CLOEXEC);
	scoped_fd int out = open(signature, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	if (in < 0 || out < 0 || dup2(in, STDIN_FILENO) < 0 || dup2(out, STDOUT_FILENO) < 0)
		return error_errno(err, "cannot open %s", in < 0 ? file : signature);
	return sign(SIGN_SSH, key, err);
}

int signer_main(const char *format_name, char *const *arguments, struct error *err)
{
	int format = STR_INDEX(sign_format_names, format_name);
	scoped_strv struct strv words = { 0 };

	if (format < 0)
		return error_set(err, "\"%s\" is no format of signature", format_name);
	strv_push(&words, sign_default_programs[format]);
	for (; *arguments; arguments++)
		strv_push(&words, *arguments);

	const char *key = word_after(&words, "-bsau");
	const char *operation = word_after(&words, "-Y");
	if (format == SIGN_SSH && operation && str_eq(operation, "sign"))
		return sign_file(&words, err);
	if (format != SIGN_SSH && key)
		return sign((enum sign_format)format, key, err);

	/* Verifying takes no secret. */
	execvp(words.items[0], words.items);
	return proc_exec_error(words.items[0], err);
}
