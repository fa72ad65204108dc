/* The package managers that Paddock knows. */
#pragma once

#include "manager.h"

/* That of the system whose root is open, or with that program or database. Each may be NULL. */
const struct package_manager *package_manager_find(int system);
const struct package_manager *package_manager_named(const char *program);
const struct package_manager *package_manager_by_database(const char *database);
