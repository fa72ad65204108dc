/* Signing a commit or a tag. The run gives the text; the program and the key are the user's. */

#include <unistd.h>

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/proc.h"
#include "paddock/base/spawn.h"
#include "paddock/base/user.h"
#include "paddock/git/config.h"
#include "paddock/git/signing.h"
#include "paddock/store/folder.h"
#include "scrutiny.h"

#define KEYS_MAX_BYTES 65536

static const char *gpg_setting(const struct git_config *config, enum sign_format format,
			       const char *name)
{
	for (size_t i = config->count; i-- > 0;) {
		const struct git_setting *setting = &config->settings[i];

		if (str_eq(setting->section, "gpg") && str_eq(setting->name, name) &&
		    (setting->subsection ? str_eq(setting->subsection, sign_format_names[format]) :
					   format == SIGN_OPENPGP))
			return setting->value;
	}
	return NULL;
}

/* A key as the signer in the run names it: git has expanded a path, and marked a literal key. */
static char *as_named(const char *configured, enum sign_format format)
{
	if (format == SIGN_SSH && configured[0] == '~')
		return user_expand("/", configured);
	if (format == SIGN_SSH && str_after(configured, "ssh-"))
		return xasprintf("key::%s", configured);
	return xstrdup(configured);
}

/* With no signing key, git asks gpg for the key of the committer: "Name <address>". */
static bool is_configured(const struct git_config *config, enum sign_format format, const char *key)
{
	for (size_t i = 0; i < config->count; i++) {
		const struct git_setting *setting = &config->settings[i];
		scoped_free char *named = NULL;

		if (setting->value && git_setting_is(setting, "user", "signingkey")) {
			named = as_named(setting->value, format);
			if (str_eq(named, key))
				return true;
		} else if (setting->value && format != SIGN_SSH &&
			   git_setting_is(setting, "user", "email")) {
			named = xasprintf("<%s>", setting->value);
			if (strchr(key, '<') && str_eq(strchr(key, '<'), named))
				return true;
		}
	}
	return false;
}

static char *ask_default_key(const char *command)
{
	scoped_buf struct buf output = { 0 };
	scoped_fd int reader = -1;
	scoped_fd int writer = -1;

	if (!command || fd_pipe(&reader, &writer, IGNORED) < 0)
		return NULL;
	/* It is the user's own setting, which git gives to a shell too. */
	char *const argv[] = { "/bin/sh", "-c", (char *)command, NULL };
	pid_t pid = spawn(&(struct spawn){ .given = FDS(STDIN_FILENO, writer) }, IGNORED);
	if (pid == 0)
		spawn_exec(argv[0], argv, environ);
	if (pid > 0)
		spawn_collect(pid, &reader, &writer, &output, KEYS_MAX_BYTES);
	buf_truncate(&output, strcspn(buf_text(&output), "\r\n"));
	return output.length > 0 ? as_named(output.data, SIGN_SSH) : NULL;
}

/* Only the settings that were pinned at the launch: a run may have led git to others since. */
static char *choose_key(const struct host_task *task, struct git_config *config,
			enum sign_format format)
{
	const char *key = json_get_string(task->details, "key", "");
	json_object_iter file;

	if (format == SIGN_SSH && str_eq(key, SIGNER_DEFAULT_KEY))
		return ask_default_key(gpg_setting(config, format, "defaultkeycommand"));
	if (task->run->git_settings) {
		json_object_object_foreachC(task->run->git_settings, file)
			git_config_parse(config, json_object_get_string(file.val));
	}
	return is_configured(config, format, key) ? xstrdup(key) : NULL;
}

static int write_beside(const struct scrutiny *scrutiny, const char *name, const char *text,
			char **path, struct error *err)
{
	*path = path_join(scrutiny->cwd, name);
	return fs_replace(AT_FDCWD, *path, text, strlen(text), err);
}

static int add_arguments(struct scrutiny *scrutiny, enum sign_format format, const char *key,
			 const char *payload, struct error *err)
{
	const char *literal = format == SIGN_SSH ? str_after(key, "key::") : NULL;
	scoped_free char *key_file = NULL;
	scoped_free char *file = NULL;

	if (write_beside(scrutiny, "object", payload, &file, err) < 0 ||
	    (literal && write_beside(scrutiny, "key.pub", literal, &key_file, err) < 0))
		return -1;
	strv_split(&scrutiny->argv,
		   format == SIGN_SSH ? "-Y sign -n git -f" : "--status-fd=2 -o - -bsau", " ");
	strv_push(&scrutiny->argv, literal ? key_file : key);
	strv_push(&scrutiny->argv, file);
	scrutiny->result = format == SIGN_SSH ? xasprintf("%s.sig", file) : NULL;
	return 0;
}

static int refuse(struct error *err, const char *reason)
{
	error_set(err, "%s", reason);
	return error_with_status(err, STATUS_DENIED);
}

int scrutiny_signature(struct scrutiny *scrutiny, struct error *err)
{
	const struct host_task *task = scrutiny->task;
	const char *payload = json_get_string(task->details, "payload", "");
	int index = STR_INDEX(sign_format_names, json_get_string(task->details, "format", NULL));
	scoped_git_config struct git_config config = { 0 };

	if (index < 0 || !git_object_kind(payload))
		return refuse(err, "only a commit or a tag can be signed");
	git_config_load_user(&config);

	enum sign_format format = (enum sign_format)index;
	const char *program = gpg_setting(&config, format, "program");
	strv_push(&scrutiny->argv, program ? program : sign_default_programs[format]);

	scoped_free char *key = choose_key(task, &config, format);
	if (!key)
		return refuse(err, "that key is not one that your git settings name");
	scrutiny->cwd = xasprintf("%s/" FOLDER_SIGNING "/%d", task->run->dir, getpid());
	if (fs_make_folders(scrutiny->cwd, err) < 0 ||
	    add_arguments(scrutiny, format, key, payload, err) < 0)
		return -1;
	if (chdir(scrutiny->cwd) < 0)
		return error_errno(err, "cannot enter %s", scrutiny->cwd);
	json_set_string(scrutiny->input, "signs", git_object_kind(payload));
	json_set_string(scrutiny->input, "key", key);
	json_set_string(scrutiny->input, "payload", payload);
	buf_printf(&scrutiny->fingerprint, "%s\n", key);
	return scrutiny_program(scrutiny, err);
}
