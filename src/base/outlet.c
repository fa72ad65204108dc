#include "paddock/base/outlet.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

static ssize_t write_some(struct outlet *outlet, const void *bytes, size_t length)
{
	int fd = outlet->watch.fd;
	ssize_t written = outlet->is_socket ? send(fd, bytes, length, MSG_DONTWAIT | MSG_NOSIGNAL) :
					      write(fd, bytes, length);

	if (written < 0 && (errno == EAGAIN || errno == EINTR))
		return 0;
	if (written < 0 && errno != EPIPE && errno != ECONNRESET)
		outlet->failure = errno;
	return written;
}

static void on_writable(void *context)
{
	struct outlet *outlet = context;
	ssize_t written = write_some(outlet, outlet->backlog.data, outlet->backlog.length);

	if (written < 0) {
		outlet_close(outlet);
	} else {
		buf_consume(&outlet->backlog, (size_t)written);
		watch_want(&outlet->watch, outlet_is_behind(outlet) ? EPOLLOUT : 0);
	}
	outlet->progress(outlet->context);
}

void outlet_open(struct outlet *outlet, struct loop *loop, int fd, loop_fn *progress, void *context)
{
	struct stat info;

	*outlet = (struct outlet){ .progress = progress, .context = context };
	outlet->is_socket = fstat(fd, &info) == 0 && S_ISSOCK(info.st_mode);
	watch_open(&outlet->watch, loop, fd, on_writable, outlet);
}

void outlet_write(struct outlet *outlet, const void *bytes, size_t length)
{
	if (!outlet_is_open(outlet) || length == 0)
		return;

	ssize_t written = outlet_is_behind(outlet) ? 0 : write_some(outlet, bytes, length);
	if (written < 0) {
		outlet_close(outlet);
	} else if ((size_t)written < length) {
		buf_append(&outlet->backlog, (const char *)bytes + written,
			   length - (size_t)written);
		watch_want(&outlet->watch, EPOLLOUT);
	}
}

void outlet_close(struct outlet *outlet)
{
	watch_close(&outlet->watch);
	buf_free(&outlet->backlog);
}
