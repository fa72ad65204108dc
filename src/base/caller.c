#include "paddock/base/caller.h"

#include "paddock/base/fs.h"
#include "paddock/base/proc.h"
#include "paddock/base/text.h"
#include "paddock/base/units.h"

#include <errno.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <termios.h>
#include <unistd.h>

#define ANCESTORS_MAX 6

/* Returns the bytes from `address` to the end of their page. */
static const char *fetch(struct caller_memory *memory, uint64_t address, size_t *length)
{
	size_t offset = address % CALLER_PAGE_BYTES;

	if (!memory->has_page || memory->page_start != address - offset) {
		struct iovec ours = { memory->page, CALLER_PAGE_BYTES };
		// NOLINTNEXTLINE(performance-no-int-to-ptr): an address in another process
		struct iovec theirs = { (void *)(uintptr_t)(address - offset), CALLER_PAGE_BYTES };

		memory->page_start = address - offset;
		memory->has_page = process_vm_readv(memory->pid, &ours, 1, &theirs, 1, 0) ==
				   CALLER_PAGE_BYTES;
	}
	*length = CALLER_PAGE_BYTES - offset;
	return memory->has_page ? memory->page + offset : NULL;
}

int caller_read(struct caller_memory *memory, uint64_t address, void *bytes, size_t length)
{
	for (size_t done = 0, got; done < length; done += got) {
		const char *piece = fetch(memory, address + done, &got);

		if (!piece)
			return -1;
		memcpy((char *)bytes + done, piece, MIN(got, length - done));
	}
	return 0;
}

int caller_read_string(struct caller_memory *memory, uint64_t address, size_t limit,
		       struct buf *into)
{
	for (size_t got; into->length < limit; address += got) {
		const char *piece = fetch(memory, address, &got);

		if (!piece)
			return -1;
		buf_append(into, piece, strnlen(piece, got));
		if (memchr(piece, '\0', got))
			return 0;
	}
	errno = E2BIG;
	return -1;
}

char *caller_link(pid_t pid, const char *name)
{
	scoped_free char *path = xasprintf("/proc/%d/%s", pid, name);

	return fs_read_link(AT_FDCWD, path);
}

int caller_open(pid_t thread)
{
	int process = pidfd_open(thread, 0);

	if (process >= 0)
		return process;

	scoped_free char *path = xasprintf("/proc/%d/status", thread);
	scoped_free char *status = fs_read(AT_FDCWD, path, MIB);
	const char *line = status ? strstr(status, "\nTgid:") : NULL;
	return line ? pidfd_open((pid_t)strtol(line + strlen("\nTgid:"), NULL, 10), 0) : -1;
}

/*
 * A default container refuses pidfd_getfd(). Opening a file anew gives rights that its holder may
 * lack, so only a pipe with no name will do, or the process's own terminal.
 */
static int reopen_errors(int process)
{
	scoped_free char *path = xasprintf("/proc/self/fdinfo/%d", process);
	scoped_free char *text = fs_read(AT_FDCWD, path, MIB);
	const char *line = text ? strstr(text, "\nPid:") : NULL;
	pid_t pid = line ? (pid_t)strtol(line + strlen("\nPid:"), NULL, 10) : -1;
	scoped_free char *link = xasprintf("/proc/%d/fd/%d", pid, STDERR_FILENO);
	scoped_fd int place = open(link, O_PATH | O_CLOEXEC);
	scoped_free char *name = place < 0 ? NULL : fs_path_of(place);
	scoped_free char *again = xasprintf("/proc/self/fd/%d", place);
	struct proc_info holder;
	struct stat info;

	if (!name || fstat(place, &info) < 0 || !proc_read(pid, &holder) ||
	    !(str_after(name, "pipe:") ||
	      (S_ISCHR(info.st_mode) && info.st_rdev == holder.terminal)) ||
	    pidfd_send_signal(process, 0, NULL, 0) < 0)
		return -1;
	return open(again, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

static int borrow_errors(int process)
{
	int errors = pidfd_getfd(process, STDERR_FILENO, 0);

	return errors < 0 && errno == EPERM ? reopen_errors(process) : errors;
}

void caller_tell(int process, const char *text, bool insists)
{
	scoped_fd int errors = borrow_errors(process);
	scoped_free char *inert = text_inert(text);
	scoped_free char *line = xasprintf("paddock: %s\n", inert);
	struct termios modes;
	struct stat info;

	if (errors < 0 || fstat(errors, &info) < 0 ||
	    (fcntl(errors, F_GETFL) & O_ACCMODE) == O_RDONLY ||
	    (!insists && tcgetattr(errors, &modes) == 0 && !(modes.c_lflag & ICANON)))
		return;
	if (S_ISSOCK(info.st_mode)) {
		send(errors, line, strlen(line), MSG_DONTWAIT | MSG_NOSIGNAL);
		return;
	}

	/* The run shares the flags of its own descriptor, and so could make that wait. */
	scoped_fd int ours = S_ISREG(info.st_mode) ? fd_dup(errors) : fd_reopen(errors, O_WRONLY);
	if (ours < 0 || write(ours, line, strlen(line)) < 0)
		return;
}

char *caller_ancestry(pid_t pid, bool with_itself, pid_t root, const char *last_name)
{
	struct proc_info info;

	if (!proc_read(pid, &info))
		return NULL;

	scoped_free char *line = with_itself || info.parent == root ? xstrdup(info.name) : NULL;
	for (int i = 0; i < ANCESTORS_MAX && info.parent != root && proc_read(info.parent, &info) &&
			!str_eq(info.name, last_name);
	     i++) {
		scoped_free char *younger = line;

		line = younger ? xasprintf("%s > %s", info.name, younger) : xstrdup(info.name);
	}
	return TAKE(line);
}
