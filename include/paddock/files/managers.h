/* Where package managers keep the user's settings. */
#pragma once

#include "paddock/base/mem.h"

struct settings_file {
	const char *path;     /* below a home */
	const char *variable; /* that moves the user's, or the folder that holds it */
	bool moves_folder;
	bool is_flat; /* each line stands alone, so those that a run has added can stay */
};

extern const struct settings_file settings_files[];
extern const size_t settings_file_count;

/* The machine's own. The list ends in NULL. */
extern const char *const system_settings_files[];

/* Where the user's is, or would be. The caller owns the result. */
char *settings_file_locate(const struct settings_file *file) ALLOCATES;
