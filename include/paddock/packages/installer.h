/*
 * Gives a run its workspace's layer of system packages, and adds to that what the run has unpacked.
 * The run does all the downloading and unpacking itself, and none of what it hands over is trusted.
 */
#pragma once

#include "paddock/model/part.h"
#include "paddock/sandbox/layout.h"
#include "paddock/wire/message.h"

struct installer;

extern const struct part_type installer_part;

/* Adds sudo, and the layer if there is one, to a layout that has not been sent. */
struct installer *installer_open(const struct part_context *with, struct layout *layout);

/* Appends those of the plan's packages that the layer has not been given. */
void installer_list_missing(const struct installer *installer, struct strv *missing);

/*
 * Takes over the socket on which a MSG_PACKAGES has come. Its descriptors, if it has any, are a
 * folder of files and a packed {asked, packages}. The answer comes once the run sees the layer as
 * it then is. It has `leftOut`, the layer's list, and the file in which the system lists its own.
 */
void installer_take(struct installer *installer, int socket, struct message *message);
