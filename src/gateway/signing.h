/* AWS's Signature Version 4, for Bedrock. That of libcurl 7 encodes a model's name wrongly. */
#pragma once

#include "vetting.h"

/*
 * The run has signed the request with stand-ins, and so has given its time and its body's hash.
 * Appends the headers that sign it with `key`, for `origin`; none if it has not.
 */
void signing_list_headers(const struct http_request *request, json_object *key, const char *origin,
			  struct strv *lines);
