/* Hands the terminal to the user's own editor, or to another of their programs, and waits. */
#pragma once

#include "paddock/base/buf.h"
#include "paddock/base/error.h"

/* `script` is for the shell, with `words` as its "$@". Returns its exit status. */
int editor_run_script(const char *script, const char *const *words, struct error *err);

/*
 * Replaces `bytes` with what they save. It is a copy in a folder of its own, named `name`, and
 * opened at `line` if that is not 0.
 */
int editor_edit_file(const char *name, long line, struct buf *bytes, struct error *err);

/* The same for a text, however the editor encodes it. The caller owns the result; or NULL. */
char *editor_edit_text(const char *text, struct error *err);
