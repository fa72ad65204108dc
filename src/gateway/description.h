/* What a keeper is told of a request, and of the places to which an answer leads. No I/O is done
 * here. */
#pragma once

#include "answer.h"
#include "vetting.h"

/* Whether a vetted request can be described by this much of a body that has yet to end. */
bool request_is_told(const struct http_request *request, const struct buf *body);

/* Adds the fields of a MSG_ASK_HTTP. */
void request_describe(const struct http_request *request, const struct buf *body, bool is_whole,
		      json_object *message);

/*
 * Adds the fields of a MSG_LEADS, and says whether there are any. `sought` is what the keeper has
 * asked for. The answer's body holds its start, where that matters.
 */
bool answer_list_leads(const struct answer *answer, const char *sought, json_object *message);
