/* Every exec is held. Each also passes this library on, to a program that is given no LD_PRELOAD.
 */
#include "preload.h"

#include <alloca.h>
#include <spawn.h>
#include <stdarg.h>
#include <string.h>

#define VARIABLE "LD_PRELOAD="

/* Such a program finds this first in its environment, and is not to see it. */
static char unasked[sizeof(VARIABLE ":") + 1024] = VARIABLE ":" PRELOAD_PATH;

static __typeof__(execve) *next_execve(void)
{
	return NEXT(execve);
}

static __typeof__(execvpe) *next_execvpe(void)
{
	return NEXT(execvpe);
}

/* The two are looked up now, since the child of a program with threads may find the loader locked.
 */
__attribute__((constructor)) static void begin(void)
{
	Dl_info own;

	next_execve();
	next_execvpe();
	/* A run with no mounts has it elsewhere. */
	if (dladdr(unasked, &own) && own.dli_fname && strlen(own.dli_fname) < 1024)
		memcpy(unasked + strlen(VARIABLE ":"), own.dli_fname, strlen(own.dli_fname) + 1);
	if (environ && *environ && strcmp(*environ, unasked) == 0)
		environ++;
}

/* The bytes that a copy with the library takes; 0 if it needs none. */
static size_t room_for(char *const *envp)
{
	size_t count = 0;

	for (; envp && envp[count]; count++)
		if (strncmp(envp[count], VARIABLE, strlen(VARIABLE)) == 0)
			return 0;
	return (count + 2) * sizeof(char *);
}

static char *const *copy_into(char **copy, char *const *envp)
{
	size_t count = 0;

	for (copy[0] = unasked; envp && envp[count]; count++)
		copy[count + 1] = envp[count];
	copy[count + 1] = NULL;
	return copy;
}

#define WITH_LIBRARY(envp) (room_for(envp) ? copy_into(alloca(room_for(envp)), envp) : (envp))

EXPORTED int execve(const char *path, char *const argv[], char *const envp[])
{
	char *const *whole = WITH_LIBRARY(envp);

	return UNINTERRUPTED(next_execve()(path, argv, whole));
}

EXPORTED int execvpe(const char *file, char *const argv[], char *const envp[])
{
	char *const *whole = WITH_LIBRARY(envp);

	return UNINTERRUPTED(next_execvpe()(file, argv, whole));
}

EXPORTED int fexecve(int fd, char *const argv[], char *const envp[])
{
	char *const *whole = WITH_LIBRARY(envp);

	return UNINTERRUPTED(NEXT(fexecve)(fd, argv, whole));
}

EXPORTED int execveat(int fd, const char *path, char *const argv[], char *const envp[], int flags)
{
	char *const *whole = WITH_LIBRARY(envp);

	return UNINTERRUPTED(syscall(SYS_execveat, fd, path, argv, whole, flags));
}

EXPORTED int execv(const char *path, char *const argv[])
{
	return execve(path, argv, environ);
}

EXPORTED int execvp(const char *file, char *const argv[])
{
	return execvpe(file, argv, environ);
}

static int exec_list(__typeof__(execve) *exec, const char *path, const char *first, va_list rest,
		     bool has_envp)
{
	size_t count = 1;
	va_list again;

	va_copy(again, rest);
	for (const char *word = first; word; word = va_arg(again, const char *))
		count++;
	va_end(again);

	char **argv = alloca(count * sizeof(char *));
	for (size_t i = 0; i < count; i++)
		argv[i] = i ? va_arg(rest, char *) : (char *)first;
	return exec(path, argv, has_envp ? va_arg(rest, char **) : environ);
}

#define LISTING_EXEC(name, path, exec, has_envp)                                                   \
	EXPORTED int name(const char *(path), const char *arg, ...)                                \
	{                                                                                          \
		va_list rest;                                                                      \
                                                                                                   \
		va_start(rest, arg);                                                               \
		int result = exec_list(exec, path, arg, rest, has_envp);                           \
		va_end(rest);                                                                      \
		return result;                                                                     \
	}

LISTING_EXEC(execl, path, execve, false)
LISTING_EXEC(execle, path, execve, true)
LISTING_EXEC(execlp, file, execvpe, false)

/* The child of these has no handlers, so its exec starts again by itself. */
EXPORTED int posix_spawn(pid_t *pid, const char *path,
			 const posix_spawn_file_actions_t *file_actions,
			 const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
	char *const *whole = WITH_LIBRARY(envp);

	return NEXT(posix_spawn)(pid, path, file_actions, attrp, argv, whole);
}

EXPORTED int posix_spawnp(pid_t *pid, const char *file,
			  const posix_spawn_file_actions_t *file_actions,
			  const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
	char *const *whole = WITH_LIBRARY(envp);

	return NEXT(posix_spawnp)(pid, file, file_actions, attrp, argv, whole);
}
