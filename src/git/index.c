#include "paddock/git/index.h"

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/units.h"
#include "paddock/git/tree.h"

#define INDEX_MAX_BYTES (256 * MIB)
#define NAME_MAX_BYTES 0xfff
#define FIRST_NAME_AT 74

/*
 * A name follows two bytes that hold its length. In an entry that git is told to pass over, those
 * have a flag set or two more come between.
 */
static bool is_watched_name(const char *name)
{
	const unsigned char *flags = (const unsigned char *)name - 2;
	size_t stated = (size_t)flags[0] << 8 | flags[1];

	return stated <= NAME_MAX_BYTES && strnlen(name, stated + 1) == stated;
}

bool git_index_watches(const char *top, const char *path)
{
	scoped_free char *folder = git_tree_folder(top);
	scoped_free char *name = folder ? path_join(folder, "index") : NULL;
	scoped_fd int file = name ? open(name, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
	scoped_buf struct buf index = { 0 };
	size_t length = strlen(path);

	if (file < 0 || fd_read_all(file, &index, INDEX_MAX_BYTES) < 0 ||
	    index.length < FIRST_NAME_AT)
		return false;

	const char *end = index.data + index.length;
	for (const char *at = index.data + FIRST_NAME_AT;
	     at < end && (at = memmem(at, (size_t)(end - at), path, length)); at++)
		if ((at[length] == '\0' || at[length] == '/') && is_watched_name(at))
			return true;
	return false;
}
