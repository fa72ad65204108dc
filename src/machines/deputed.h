/* On the far side: does one of Paddock's commands for the near side, with that side's pipes. */
#pragma once

#include "paddock/client/client.h"

void deputed_serve(struct client *client, int socket, json_object *request);
