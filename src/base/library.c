#include "paddock/base/library.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "paddock/base/error.h"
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

static bool has_moved(void)
{
	struct stat root;

	return stat("/", &root) == 0 &&
	       (root.st_dev != first_root.st_dev || root.st_ino != first_root.st_ino);
}

/* An empty or relative part of LD_LIBRARY_PATH would lead to this folder, which may be a run's. */
static void *open_from_root(const char *library, struct error *err)
{
	scoped_fd int here = open(".", O_PATH | O_CLOEXEC);
	bool is_inside = has_moved();

	if (here >= 0 && chdir("/") < 0)
		give_up(library, "this process cannot leave its folder");

	void *handle = dlopen(library, RTLD_LAZY | (is_inside ? RTLD_NOLOAD : 0));
	if (!handle)
		error_set(err, "%s", is_inside ? "this process is among a run's files" : dlerror());
	if (here >= 0 && fchdir(here) < 0)
		give_up(library, "this process cannot return to its folder");
	return handle;
}

static void *try_load(const char *library, struct error *err)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static struct loaded {
		char *name;
		void *handle;
		struct loaded *next;
	} * all;

	pthread_mutex_lock(&lock);

	struct loaded *found = all;
	while (found && !str_eq(found->name, library))
		found = found->next;

	void *handle = found ? found->handle : open_from_root(library, err);
	if (handle && !found)
		all = NEW(struct loaded, xstrdup(library), handle, all);
	pthread_mutex_unlock(&lock);
	return handle;
}

static void *load(const char *library)
{
	struct error err;
	void *handle = try_load(library, &err);

	if (!handle)
		give_up(library, err.text);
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
			load(name);
}

int library_check(struct error *err)
{
	scoped_strv struct strv names = { 0 };

	strv_split(&names, LAZY_LIBRARIES, " ");
	strv_each(name, &names)
		if (!try_load(name, err))
			return error_context(err, "cannot load %s", name);
	return 0;
}
