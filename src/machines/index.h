/* On the far side: keeps the near one told of the runs here, and of their records. */
#pragma once

#include "paddock/client/client.h"

/* All that the near side knows of a run without asking. The caller owns it; NULL if there is no
 * such run. */
json_object *index_sum_up(const struct client *client, const char *id);

/* Each serves its socket until that closes. */
void index_serve(struct client *client, int socket, json_object *request);
void records_serve(struct client *client, int socket, json_object *request);
