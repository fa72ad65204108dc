/* What git and its signing programs agree on. */
#pragma once

#include <stdbool.h>

/* In a run, git's signing program is Paddock under this name followed by a format's. */
#define SIGNER_PREFIX "paddock-sign-"

/* Stands for the key that the user's gpg.ssh.defaultKeyCommand gives on the host. */
#define SIGNER_DEFAULT_KEY "key::paddock-default"

enum sign_format { SIGN_OPENPGP, SIGN_X509, SIGN_SSH, SIGN_FORMAT_COUNT };

extern const char *const sign_format_names[SIGN_FORMAT_COUNT];
extern const char *const sign_default_programs[SIGN_FORMAT_COUNT];

/* "commit" or "tag" if the text has the headers of one, else NULL. */
const char *git_object_kind(const char *text);
