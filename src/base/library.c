#include "paddock/base/library.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "paddock/base/fd.h"
#include "paddock/base/mem.h"
#include "paddock/base/strv.h"

#define STATUS_NOT_LOADED 127

static struct stat first_root;

__attribute__((constructor)) static void note_root(void)
{
	stat("/", &first_root);
}

static _Noreturn void give_up(const char *library, const char *why)
{
	dprintf(STDERR_FILENO, "paddock: cannot load %s: %s\n", library, why);
	_exit(STATUS_NOT_LOADED);
}

/* An empty or relative part of LD_LIBRARY_PATH would lead to this folder, which may be a run's. */
static void *open_from_root(const char *library)
{
	scoped_fd int here = open(".", O_PATH | O_CLOEXEC);

	if (here >= 0 && chdir("/") < 0)
		give_up(library, "this process cannot leave its folder");

	void *handle = dlopen(library, RTLD_LAZY);
	if (here >= 0 && fchdir(here) < 0)
		give_up(library, "this process cannot return to its folder");
	return handle;
}

static bool has_moved(void)
{
	struct stat root;

	return stat("/", &root) == 0 &&
	       (root.st_dev != first_root.st_dev || root.st_ino != first_root.st_ino);
}

static void *load(const char *library)
{
	void *handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);

	if (!handle && has_moved())
		give_up(library, "this process is among a run's files");
	if (!handle && !(handle = open_from_root(library)))
		give_up(library, dlerror());
	return handle;
}

void *library_find(const char *library, const char *name)
{
	void *found = dlsym(load(library), name);

	if (!found)
		give_up(library, dlerror());
	return found;
}

void library_load(const char *start)
{
	scoped_strv struct strv names = { 0 };

	strv_split(&names, LAZY_LIBRARIES, " ");
	strv_each(name, &names)
		if (str_after(name, start))
			// cppcheck-suppress leakReturnValNotUsed ; it stays loaded
			load(name);
}
