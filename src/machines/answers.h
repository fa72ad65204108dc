/* On the far side: does one of its client's operations for the near side, whose calls are in far.c.
 */
#pragma once

#include "paddock/client/client.h"

void answers_serve(struct client *client, int socket, json_object *request);
