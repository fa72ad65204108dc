/* Asking the keeper, from inside a run, to have something done outside. */
#pragma once

#include "paddock/model/run.h"

/*
 * Takes over a request for a command, carries that command's stdio, and returns its exit status.
 * A denial is an error with status 126.
 */
int ask_to_run(json_object *request, enum end_reason *end_reason, struct error *err);

/* Asks for a host command, and returns its exit status or -1. `words` may be NULL. */
int run_on_host(const struct strv *argv, const char *words, bool is_forwarded, struct error *err);
