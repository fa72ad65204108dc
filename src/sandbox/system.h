/* The host's system folders, and Paddock itself, as a run sees them. */
#pragma once

#include "paddock/model/plan.h"
#include "paddock/sandbox/layout.h"

void system_add_folders(struct layout *layout);

/* Paddock itself; in an image with the host's libraries, which that may lack. */
void system_add_paddock(struct layout *layout, const char *program, bool has_image);

/* Covers the settings that would misbehave in a run as they stand with copies that work. */
void system_cover_settings(struct layout *layout, const struct plan *plan);
