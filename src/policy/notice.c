#include "paddock/policy/notice.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "paddock/base/clock.h"
#include "paddock/base/fd.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/spawn.h"
#include "paddock/base/user.h"

#define BURST 30
#define THEN_EVERY_MS (5 * SECOND_MS)

static int write_event(const struct notice *notice, const char *line)
{
	scoped_json json_object *event = run_to_json(notice->run);
	scoped_fd int file = memfd_create("paddock-notice", MFD_CLOEXEC);
	scoped_buf struct buf text = { 0 };

	json_set_string(event, "event", notice->event);
	json_set_string(event, "text", line);
	json_set_string(event, "machine", notice->run->plan.machine);
	if (notice->request)
		json_set(event, "request", request_to_json(notice->request));
	redact_json(&notice->run->redactor, event);
	json_append(&text, event);
	buf_putc(&text, '\n');
	return fd_write_all(file, text.data, text.length) < 0 || lseek(file, 0, SEEK_SET) < 0 ?
		       -1 :
		       fd_take(&file);
}

static int check_path(const struct run *run, const char *path, struct error *err)
{
	scoped_free char *real = fs_resolve(path);

	if (!run->plan.machine && (path_within_any(path, &run->writable) ||
				   (real && path_within_any(real, &run->writable))))
		return error_set(err, "it is not run, as this run could change %s", path);
	return 0;
}

/* As in ["sh", "SCRIPT"], or within the text of "sh -c". */
static int check_arguments(const struct run *run, const struct strv *command, struct error *err)
{
	scoped_strv struct strv words = { 0 };

	strv_extend(&words, command);
	strv_each(argument, command)
		strv_split(&words, argument, " \t\n\"';|&<>()=");
	strv_each(word, &words) {
		scoped_free char *plain = str_substitute(word, "$HOME/", "~/");
		scoped_free char *path = *plain == '/' || *plain == '~' ? user_expand("/", plain) :
									  NULL;

		if (path && check_path(run, path, err) < 0)
			return -1;
	}
	return 0;
}

int notice_run_command(const struct settings *settings, const struct notice *notice,
		       struct error *err)
{
	const struct strv *command = &settings->notice_command;
	struct strv argv = { 0 };

	if (command->count == 0)
		return 0;

	const char *name = command->items[0], *path = user_getenv("PATH");
	scoped_free char *program = strchr(name, '/') ? user_expand("/", name) :
							fs_find_program(name, path ? path : "");
	if (!program || !fs_exists(AT_FDCWD, program))
		return error_set(err, "%s is not found", name);
	/* PATH may lead through the workspace too. */
	if (check_path(notice->run, program, err) < 0 ||
	    check_arguments(notice->run, command, err) < 0)
		return -1;

	scoped_free char *line = notice_line(notice->text);
	scoped_fd int event = write_event(notice, line);
	if (event < 0)
		return error_errno(err, "cannot write its input");

	pid_t child = spawn(&(struct spawn){ .given = FDS(event, FD_NULL, FD_NULL),
					     .has_own_session = true,
					     .is_orphan = true },
			    err);
	if (child != 0)
		return child < 0 ? -1 : 0;
	strv_extend(&argv, command);
	strv_push(&argv, line);
	if (chdir("/") < 0)
		_exit(EXIT_FAILURE);
	spawn_exec(program, argv.items, environ);
}

/* It may have been closed, and its name given to another user's. */
void notice_ring(const struct settings *settings, const char *terminal, const char *text)
{
	scoped_fd int line = terminal ?
				     open(terminal, O_WRONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC) :
				     -1;
	scoped_buf struct buf codes = { 0 };
	struct stat info;

	settings_spell_notice(settings, text, &codes);
	if (line >= 0 && isatty(line) && fstat(line, &info) == 0 && info.st_uid == geteuid())
		fd_write_all(line, codes.data, codes.length);
}

void notice_count(struct notice_pace *pace)
{
	pace->spent_ms = MAX(pace->spent_ms, clock_awake_ms()) + THEN_EVERY_MS;
}

int64_t notice_rest_ms(const struct notice_pace *pace)
{
	return pace->spent_ms - clock_awake_ms() - BURST * THEN_EVERY_MS;
}
