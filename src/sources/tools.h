/* The registries that the user's package managers would use by themselves. Only they know those. */
#pragma once

#include "registries.h"

/*
 * Adds to a search that is done what they have said within a day; or else, if it `asks`, what they
 * say now. Says whether it has their word.
 */
bool tools_add_registries(struct registry_search *search, bool asks);
