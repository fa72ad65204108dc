#include "paddock/git/signing.h"

#include "paddock/base/mem.h"

const char *const sign_format_names[SIGN_FORMAT_COUNT] = { "openpgp", "x509", "ssh" };
const char *const sign_default_programs[SIGN_FORMAT_COUNT] = { "gpg", "gpgsm", "ssh-keygen" };

/* Each takes one header line, and returns what follows it; or NULL, also if given NULL. */
static const char *after_line(const char *text, const char *name)
{
	const char *value = text ? str_after(text, name) : NULL;
	const char *end = value ? strchr(value, '\n') : NULL;

	return end ? end + 1 : NULL;
}

static const char *after_id(const char *text, const char *name)
{
	const char *id = text ? str_after(text, name) : NULL;
	size_t length = id ? strspn(id, "0123456789abcdef") : 0;

	return (length == 40 || length == 64) && id[length] == '\n' ? id + length + 1 : NULL;
}

const char *git_object_kind(const char *text)
{
	const char *commit = after_id(text, "tree ");

	while (after_id(commit, "parent "))
		commit = after_id(commit, "parent ");
	if (after_line(after_line(commit, "author "), "committer "))
		return "commit";
	if (after_line(after_line(after_line(after_id(text, "object "), "type "), "tag "),
		       "tagger "))
		return "tag";
	return NULL;
}
