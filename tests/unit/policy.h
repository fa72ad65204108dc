/* What the tests of policies share. */
#pragma once

#include "unit.h"

#include "paddock/policy/judge.h"
#include "paddock/policy/policy.h"

/* Adds a layer, written with ' for ". */
void policy_lay(struct policy *policy, const char *text, bool is_trusted);

/* `text` is HOST:PORT, which on HTTP gets a GET of /a; a shell tool's text, or a command with
 * commas between its words. */
void subject_of(struct subject *subject, enum request_kind kind, const char *text);
enum action decide(const struct policy *policy, enum request_kind kind, const char *text);
