#include "signer.h"

#include "inside.h"
#include "paddock/base/fd.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/proc.h"
#include "paddock/base/units.h"
#include "paddock/git/signing.h"
#include "paddock/wire/message.h"

#include <fcntl.h>
#include <unistd.h>

#define SIGNED_MAX_BYTES (128 * KIB)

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
