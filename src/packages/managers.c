#include "managers.h"

#include "paddock/base/fs.h"

static const struct package_manager *const managers[] = { &apt_manager };

const struct package_manager *package_manager_find(int system)
{
	for (size_t i = 0; i < ARRAY_LEN(managers); i++) {
		scoped_fd int database = fs_open_in_root(system, managers[i]->database, O_PATH);

		if (database >= 0)
			return managers[i];
	}
	return NULL;
}

const struct package_manager *package_manager_named(const char *program)
{
	for (size_t i = 0; i < ARRAY_LEN(managers); i++) {
		if (managers[i]->with_sudo && str_eq(managers[i]->with_sudo, program))
			return managers[i];
		for (const char *const *name = managers[i]->programs; *name; name++)
			if (str_eq(*name, program))
				return managers[i];
	}
	return NULL;
}

const struct package_manager *package_manager_by_database(const char *database)
{
	for (size_t i = 0; i < ARRAY_LEN(managers); i++)
		if (str_eq(managers[i]->database, database))
			return managers[i];
	return NULL;
}
