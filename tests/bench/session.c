#include "session.h"

#include "paddock/base/fd.h"
#include "paddock/base/fs.h"
#include "paddock/base/proc.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define COLUMNS 200
#define ROWS 50
#define PATIENCE_MS 120000

bool session_start(struct session *session, const char *command)
{
	scoped_strv struct strv argv = { 0 };
	scoped_fd int slave = -1;
	struct error err;

	strv_split(&argv, command, "\t");
	*session = (struct session){ .master = pty_open(COLUMNS, ROWS, &slave, &err),
				     .term = term_new(COLUMNS, ROWS, true, 0),
				     .mark_ms = now_ms() };
	session->pid = session->master < 0 ? -1 : fork();
	if (session->pid == 0) {
		if (setsid() >= 0 && ioctl(slave, TIOCSCTTY, 0) == 0 &&
		    setenv("TERM", "xterm-256color", 1) == 0 &&
		    fd_install_stdio((int[]){ slave, slave, slave }) == 0)
			execvp(argv.items[0], argv.items);
		_exit(STATUS_NOT_FOUND);
	}
	return session->pid > 0;
}

bool session_read(struct session *session, int patience_ms)
{
	scoped_picture struct picture picture = { 0 };
	struct buf *answers = &term_news(session->term)->answers;
	char chunk[65536];

	if (poll(&(struct pollfd){ session->master, .events = POLLIN }, 1, patience_ms) == 0)
		return true;

	ssize_t got = read(session->master, chunk, sizeof(chunk));
	term_feed(session->term, chunk, (size_t)MAX(got, 0));
	fd_write_all(session->master, buf_text(answers), answers->length);
	buf_truncate(answers, 0);
	term_picture(session->term, &picture);
	buf_truncate(&session->screen, 0);
	for (int i = 0; i < picture.shape.count; i++) {
		picture_line_text(picture_line(&picture, i), &session->screen);
		buf_putc(&session->screen, '\n');
	}
	return got > 0;
}

double session_await(struct session *session, const char *text, bool is_there)
{
	while ((strstr(buf_text(&session->screen), text) != NULL) != is_there) {
		if (now_ms() - session->mark_ms < PATIENCE_MS && session_read(session, 1000))
			continue;
		fprintf(stderr, "bench: gave up on \"%s\", on this screen:\n%s", text,
			buf_text(&session->screen));
		return -1;
	}
	return now_ms() - session->mark_ms;
}

void session_type(struct session *session, const char *keys)
{
	session->mark_ms = now_ms();
	fd_write_all(session->master, keys, strlen(keys));
}

double session_cpu_ms(const struct session *session)
{
	struct timespec used = { 0 };
	clockid_t clock;

	if (clock_getcpuclockid(session->pid, &clock) == 0)
		clock_gettime(clock, &used);
	return (double)used.tv_sec * 1e3 + (double)used.tv_nsec / 1e6;
}

double session_peak_mib(const struct session *session)
{
	scoped_free char *path = xasprintf("/proc/%d/status", session->pid);
	scoped_free char *status = fs_read(AT_FDCWD, path, 65536);
	const char *line = status ? strstr(status, "VmHWM:") : NULL;

	return line ? strtod(line + strlen("VmHWM:"), NULL) / 1024 : -1;
}

void session_end(struct session *session)
{
	if (session->pid > 0 && kill(session->pid, SIGKILL) == 0)
		waitpid(session->pid, NULL, 0);
	fd_close(&session->master);
	term_free(session->term);
	buf_free(&session->screen);
}

double time_to_screen(const char *contender)
{
	const char *command = strchr(contender, '\t');
	scoped_free char *text = xstrndup(contender, (size_t)(command - contender));
	scoped_session struct session session;

	return session_start(&session, command) ? session_await(&session, text, true) : -1;
}

double time_a_key(struct session *session)
{
	session_type(session, "?");

	double taken = session_await(session, "run any command", true);
	session_type(session, "q");
	return session_await(session, "run any command", false) < 0 ? -1 : taken;
}
