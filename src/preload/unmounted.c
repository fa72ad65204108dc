/* In a run with no namespaces more calls are held, and /dev/shm is the user's and so is closed. */
#include "preload.h"

#include <fcntl.h>
#include <limits.h>
#include <semaphore.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

#define REPEATED(name, parameters, ...)                                                            \
	EXPORTED int name parameters                                                               \
	{                                                                                          \
		return UNINTERRUPTED(NEXT(name)(__VA_ARGS__));                                     \
	}

REPEATED(socket, (int domain, int type, int protocol), domain, type, protocol)
REPEATED(socketpair, (int domain, int type, int protocol, int fds[2]), domain, type, protocol, fds)
REPEATED(listen, (int fd, int n), fd, n)
REPEATED(chmod, (const char *file, mode_t mode), file, mode)
REPEATED(fchmod, (int fd, mode_t mode), fd, mode)
REPEATED(fchmodat, (int fd, const char *file, mode_t mode, int flag), fd, file, mode, flag)
REPEATED(futimens, (int fd, const struct timespec times[2]), fd, times)
REPEATED(utimensat, (int fd, const char *path, const struct timespec times[2], int flags), fd, path,
	 times, flags)

/* A shell sends signals from its handlers, where nothing may be looked up. */
EXPORTED int kill(pid_t pid, int sig)
{
	return UNINTERRUPTED(syscall(SYS_kill, pid, sig));
}

/* Says whether the run has another folder for shared memory. */
static bool find_place(const char *kind, const char *name, char path[PATH_MAX])
{
	const char *folder = getenv(PRELOAD_MEMORY_VARIABLE);

	return folder && snprintf(path, PATH_MAX, "%s/.%s.%s", folder, kind,
				  name + (*name == '/')) < PATH_MAX;
}

EXPORTED int shm_open(const char *name, int oflag, mode_t mode)
{
	char path[PATH_MAX];

	return find_place("shm", name, path) ? open(path, oflag | O_CLOEXEC, mode) :
					       NEXT(shm_open)(name, oflag, mode);
}

EXPORTED int shm_unlink(const char *name)
{
	char path[PATH_MAX];

	return find_place("shm", name, path) ? unlink(path) : NEXT(shm_unlink)(name);
}

static sem_t *map_semaphore(int file)
{
	void *memory = file < 0 || ftruncate(file, sizeof(sem_t)) < 0 ?
			       MAP_FAILED :
			       mmap(NULL, sizeof(sem_t), PROT_READ | PROT_WRITE, MAP_SHARED, file,
				    0);
	int failure = errno;

	close(file);
	errno = failure;
	return memory == MAP_FAILED ? SEM_FAILED : memory;
}

/* It gets its name only once it has its value. */
static sem_t *make_semaphore(const char *path, mode_t mode, unsigned value)
{
	char draft[PATH_MAX + 32];

	snprintf(draft, sizeof(draft), "%s.%ld", path, syscall(SYS_gettid));

	sem_t *made = map_semaphore(open(draft, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, mode));
	bool is_named = made != SEM_FAILED && NEXT(sem_init)(made, 1, value) == 0 &&
			link(draft, path) == 0;
	int failure = errno;

	unlink(draft);
	if (!is_named && made != SEM_FAILED)
		munmap(made, sizeof(sem_t));
	errno = failure;
	return is_named ? made : SEM_FAILED;
}

EXPORTED sem_t *sem_open(const char *name, int oflag, ...)
{
	char path[PATH_MAX];
	va_list rest;

	va_start(rest, oflag);

	mode_t mode = oflag & O_CREAT ? va_arg(rest, mode_t) : 0;
	unsigned value = oflag & O_CREAT ? va_arg(rest, unsigned) : 0;

	va_end(rest);
	if (!find_place("sem", name, path))
		return NEXT(sem_open)(name, oflag, mode, value);

	sem_t *made = oflag & O_CREAT ? make_semaphore(path, mode, value) : SEM_FAILED;
	if ((oflag & O_CREAT) && (made != SEM_FAILED || errno != EEXIST || (oflag & O_EXCL)))
		return made;
	return map_semaphore(open(path, O_RDWR | O_CLOEXEC));
}

EXPORTED int sem_close(sem_t *sem)
{
	return getenv(PRELOAD_MEMORY_VARIABLE) ? munmap(sem, sizeof(*sem)) : NEXT(sem_close)(sem);
}

EXPORTED int sem_unlink(const char *name)
{
	char path[PATH_MAX];

	return find_place("sem", name, path) ? unlink(path) : NEXT(sem_unlink)(name);
}
