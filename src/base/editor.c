#include "paddock/base/editor.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "paddock/base/fd.h"
#include "paddock/base/path.h"
#include "paddock/base/spawn.h"
#include "paddock/base/strv.h"
#include "paddock/base/text.h"
#include "paddock/base/tree.h"
#include "paddock/base/units.h"
#include "paddock/base/user.h"

#define FILE_MAX_BYTES (64 * MIB)

/* Ctrl-Z stops us with it, even where we take that signal in our own time. */
static int await(pid_t child)
{
	siginfo_t news;

	while (waitid(P_PID, (id_t)child, &news, WEXITED | WSTOPPED | WNOWAIT) == 0 &&
	       news.si_code == CLD_STOPPED) {
		raise(SIGSTOP);
		kill(child, SIGCONT);
	}
	return spawn_wait(child);
}

int editor_run_script(const char *script, const char *const *words, struct error *err)
{
	scoped_strv struct strv argv = { 0 };
	sigset_t typed, before;

	strv_split(&argv, "/bin/sh -c", " ");
	strv_push(&argv, script);
	strv_push(&argv, "sh");
	for (; *words; words++)
		strv_push(&argv, *words);
	sigemptyset(&typed);
	sigaddset(&typed, SIGINT);
	sigaddset(&typed, SIGTSTP);
	sigprocmask(SIG_BLOCK, &typed, &before);

	pid_t child = spawn(&(struct spawn){ 0 }, err);
	if (child == 0)
		spawn_exec(argv.items[0], argv.items, environ);

	int status = child < 0 ? -1 : await(child);
	/* Those keys were meant for that program. */
	while (sigtimedwait(&typed, NULL, &(struct timespec){ 0 }) > 0)
		continue;
	sigprocmask(SIG_SETMASK, &before, NULL);
	return status;
}

static bool takes_line(const char *editor)
{
	static const char *const known[] = { "vi",  "vim",   "nvim", "nano", "emacs", "emacsclient",
					     "kak", "micro", "hx",   "joe",  "mg" };
	scoped_free char *program = xstrndup(editor, strcspn(editor, " \t"));

	return STR_INDEX(known, path_base(program)) >= 0;
}

/* The variable may hold options too, as it does for git. */
static int run_editor(const char *path, long line, struct error *err)
{
	const char *set = user_getenv("VISUAL") ? user_getenv("VISUAL") : user_getenv("EDITOR");
	const char *editor = set ? set : "vi";
	scoped_free char *script = line && takes_line(editor) ?
					   xasprintf("%s +%ld \"$1\"", editor, line) :
					   xasprintf("%s \"$1\"", editor);
	int status = editor_run_script(script, (const char *[]){ path, NULL }, err);

	return status > 0 ? error_set(err, "%s has exited with %d, so the text is as it was",
				      editor, status) :
			    status;
}

int editor_edit_file(const char *name, long line, struct buf *bytes, struct error *err)
{
	scoped_free char *folder = path_join(user_getenv("TMPDIR") ? user_getenv("TMPDIR") : "/tmp",
					     "paddock-XXXXXX");

	if (!mkdtemp(folder))
		return error_errno(err, "cannot make %s", folder);

	scoped_free char *path = path_join(folder, name);
	scoped_fd int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	int status = file < 0 || fd_write_all(file, buf_text(bytes), bytes->length) < 0 ?
			     error_errno(err, "cannot write %s", path) :
			     run_editor(path, line, err);

	/* An editor may have put a new file in its place. */
	scoped_fd int saved = open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	scoped_buf struct buf now = { 0 };

	if (fd_read_all(saved, &now, FILE_MAX_BYTES) < 0 && status == 0)
		return error_errno(err, "cannot read %s back", path);
	if (status < 0 && now.length > 0 && !str_eq(buf_text(&now), buf_text(bytes)))
		return error_advise(err, "what it saved is in %s", path);
	if (status == 0) {
		buf_truncate(bytes, 0);
		buf_append(bytes, buf_text(&now), now.length);
	}
	tree_remove(AT_FDCWD, folder, IGNORED);
	return status;
}

char *editor_edit_text(const char *text, struct error *err)
{
	scoped_buf struct buf bytes = { 0 };
	scoped_buf struct buf decoded = { 0 };

	buf_puts(&bytes, text);
	if (editor_edit_file("text.md", 0, &bytes, err) < 0)
		return NULL;
	text_decode(&decoded, buf_text(&bytes), bytes.length);
	return str_substitute(buf_text(&decoded), "\r\n", "\n");
}
