#include "paddock/base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#define FIRST_FREE_FD 3

void fd_close(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = saved;
}

void fd_close_trimmed(int *fd)
{
	off_t size = *fd < 0 ? -1 : lseek(*fd, 0, SEEK_END);

	while (size >= 0 && ftruncate(*fd, size) < 0 && errno == EINTR)
		;
	fd_close(fd);
}

int fd_dup(int fd)
{
	return fcntl(fd, F_DUPFD_CLOEXEC, FIRST_FREE_FD);
}

int fd_pipe(int *read_end, int *write_end, struct error *err)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_errno(err, "cannot create a pipe");
	*read_end = ends[0];
	*write_end = ends[1];
	return 0;
}

/* Lends stdin's number, which in a server is /dev/null. */
int fd_accept(int listener, int flags)
{
	// cppcheck-suppress nullPointer ; the peer's address is optional
	int client = accept4(listener, NULL, NULL, flags | SOCK_CLOEXEC);

	if (client >= 0 || errno != EMFILE)
		return client;
	close(STDIN_FILENO);
	// cppcheck-suppress nullPointer
	client = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
	fd_close(&client);
	dup2(STDOUT_FILENO, STDIN_FILENO);
	return -1;
}

void fd_set_nonblocking(int fd)
{
	fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
}

int fd_write_all(int fd, const void *bytes, size_t length)
{
	const char *next = bytes;

	while (length > 0) {
		ssize_t written = write(fd, next, length);

		if (written >= 0) {
			next += written;
			length -= (size_t)written;
		} else if (errno == EAGAIN) {
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		} else if (errno != EINTR) {
			return -1;
		}
	}
	return 0;
}

int fd_read_all(int fd, struct buf *into, size_t limit)
{
	for (size_t total = 0; total <= limit;) {
		size_t chunk = CLAMP(total, (size_t)4000, (size_t)1 << 20);
		ssize_t got = read(fd, buf_reserve(into, chunk), chunk);

		if (got == 0)
			return 0;
		if (got < 0 && errno != EINTR)
			return -1;
		if (got > 0) {
			buf_commit(into, (size_t)got);
			total += (size_t)got;
		}
	}
	errno = EFBIG;
	return -1;
}

int fd_reopen(int fd, int access)
{
	struct stat info;
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	if (fstat(fd, &info) < 0 || !(S_ISFIFO(info.st_mode) ? access == O_WRONLY : isatty(fd)))
		return -1;
	return open(path, access | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

void fd_close_from(int first, const int *keep, size_t count)
{
	for (int from = first;;) {
		int next = -1;

		for (size_t i = 0; i < count; i++)
			if (keep[i] >= from && (next < 0 || keep[i] < next))
				next = keep[i];
		if (next < 0) {
			close_range((unsigned)from, ~0U, 0);
			return;
		}
		if (next > from)
			close_range((unsigned)from, (unsigned)next - 1, 0);
		from = next + 1;
	}
}

void fd_detach_stdio(void)
{
	scoped_fd int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	fd_install_stdio((int[]){ null, null, null });
}

void fd_ensure_stdio(void)
{
	for (int fd = 0; fd < FIRST_FREE_FD; fd++)
		// cppcheck-suppress leakReturnValNotUsed ; it takes the lowest number, and stays
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
			abort();
}

int fd_install_stdio(const int stdio[3])
{
	for (int fd = 0; fd < FIRST_FREE_FD; fd++)
		if (dup2(stdio[fd], fd) < 0)
			return -1;
	return 0;
}

int fd_copy_file(int from, int to)
{
	off_t size = lseek(from, 0, SEEK_END);

	for (off_t at = 0; at < size && (at = lseek(from, at, SEEK_DATA)) >= 0;) {
		off_t end = lseek(from, at, SEEK_HOLE);

		if (end <= at || lseek(to, at, SEEK_SET) < 0)
			return -1;
		while (at < end)
			if (sendfile(to, from, &at, (size_t)(end - at)) <= 0)
				return -1;
	}
	return lseek(to, 0, SEEK_END) == size ? 0 : ftruncate(to, size);
}

int pty_open(int columns, int rows, int *slave, struct error *err)
{
	scoped_fd int master = open("/dev/ptmx", O_RDWR | O_NOCTTY | O_CLOEXEC);
	scoped_fd int other = -1;
	struct winsize size = { .ws_col = (unsigned short)columns, .ws_row = (unsigned short)rows };
	struct termios modes;

	if (master >= 0 && unlockpt(master) == 0 && ioctl(master, TIOCSWINSZ, &size) == 0)
		other = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
	if (other < 0 || tcgetattr(other, &modes) < 0)
		return error_errno(err, "cannot create a terminal");
	modes.c_iflag |= IUTF8;
	tcsetattr(other, TCSANOW, &modes);
	*slave = fd_take(&other);
	return fd_take(&master);
}
