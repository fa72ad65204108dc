#include "paddock/client/dossier.h"

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/signals.h"
#include "paddock/base/tree.h"
#include "paddock/base/user.h"
#include "paddock/client/find.h"
#include "paddock/store/folder.h"
#include "paddock/store/record.h"
#include "paddock/store/stills.h"

#include <errno.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define TAR_MAGIC "ustar"
#define TAR_MAGIC_OFFSET 257
#define COMPLAINT_MAX_BYTES 65536

/* Runs tar(1) in a folder, and returns its status. Its first complaint becomes the error's text. */
static int run_tar(const struct strv *argv, int dir, int in, int out, struct error *err)
{
	scoped_buf struct buf complaint = { 0 };
	scoped_fd int reader = -1;
	scoped_fd int writer = -1;
	int status = 0;

	pid_t pid = fd_pipe(&reader, &writer, err) < 0 ? -1 : fork();
	if (pid == 0) {
		signals_reset();
		if (fchdir(dir) == 0 && unsetenv("TAR_OPTIONS") == 0 &&
		    fd_install_stdio((int[]){ fd_dup(in < 0 ? reader : in),
					      fd_dup(out < 0 ? writer : out), writer }) == 0)
			execvp(argv->items[0], argv->items);
		_exit(127);
	}
	if (pid < 0)
		return error_errno(err, "cannot run tar");
	fd_close(&writer);
	fd_read_all(reader, &complaint, COMPLAINT_MAX_BYTES);
	fd_close(&reader);
	waitpid(pid, &status, 0);
	error_set(err, "%.*s", (int)strcspn(buf_text(&complaint), "\n"), buf_text(&complaint));
	if (complaint.length == 0)
		error_set(err, "tar failed, or is not installed");
	return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

static bool is_record(const char *name)
{
	return str_eq(name, FOLDER_RECORD) || str_eq(name, FOLDER_JOURNAL) ||
	       str_eq(name, STILLS_FOLDER) || str_eq(name, FOLDER_TRANSCRIPT) ||
	       str_after(name, "output.") || str_after(name, "metrics.");
}

int dossier_pack(const struct dossier *dossier, int out, struct error *err)
{
	scoped_strv struct strv names = { 0 };
	scoped_strv struct strv argv = { 0 };

	strv_split(&argv, "tar -c -f - --owner=0 --group=0 --numeric-owner", " ");
	strv_adopt(&argv, xasprintf("--transform=s,^,%s/,", dossier->run.id));
	fs_list(dossier->dir, ".", &names);
	strv_sort(&names);
	for (size_t i = 0; i < names.count; i++)
		if (is_record(names.items[i]))
			strv_push(&argv, names.items[i]);

	/* 1 means that a file grew meanwhile. */
	int status = run_tar(&argv, dossier->dir, -1, out, err);
	return status == 0 || (status == 1 && run_is_live(&dossier->run)) ? 0 : -1;
}

static bool is_tar(int fd, const char *path)
{
	char magic[sizeof(TAR_MAGIC)];

	return str_ends_in(path, ".tar.gz") || str_ends_in(path, ".tgz") ||
	       (pread(fd, magic, sizeof(magic), TAR_MAGIC_OFFSET - 1) == sizeof(magic) &&
		memcmp(magic, "\0" TAR_MAGIC, sizeof(magic)) == 0);
}

/* Whoever made a copy must not lead us to this machine's files, or to a pipe that never ends. */
static bool holds_plain_records(int dir, bool is_top)
{
	scoped_strv struct strv names = { 0 };
	bool is_plain = fs_list(dir, ".", &names) == 0;
	struct stat info;

	for (size_t i = 0; is_plain && i < names.count; i++) {
		const char *name = names.items[i];
		bool is_stills = is_top && str_eq(name, STILLS_FOLDER);

		if (is_top && !is_record(name))
			continue;
		is_plain = fstatat(dir, name, &info, AT_SYMLINK_NOFOLLOW) == 0 &&
			   (is_stills ? S_ISDIR(info.st_mode) : S_ISREG(info.st_mode));

		scoped_fd int stills = is_plain && is_stills ? fs_open_folder(dir, name) : -1;
		is_plain &= !is_stills || holds_plain_records(stills, false);
	}
	return is_plain;
}

/* It removes the folder once our end of its pipe closes, as it also does if we are killed. */
static void start_sweeper(struct dossier *dossier)
{
	scoped_fd int theirs = -1;
	struct error ignored;

	dossier->sweeper = fd_pipe(&theirs, &dossier->leash, &ignored) < 0 ? -1 : fork();
	if (dossier->sweeper != 0)
		return;
	setsid();
	fd_close_others(&theirs, 1);
	fd_detach_stdio();
	fd_read_all(theirs, &(struct buf){ 0 }, 1);
	tree_remove(AT_FDCWD, dossier->unpacked, &ignored);
	_exit(0);
}

static int unpack(struct dossier *dossier, struct error *err)
{
	scoped_free char *folder = path_for_temporary("paddock-run");
	scoped_fd int archive = fd_take(&dossier->log);
	scoped_strv struct strv argv = { 0 };
	unsigned char first = 0;

	if (!mkdtemp(folder))
		return error_errno(err, "cannot create %s", folder);
	dossier->unpacked = TAKE(folder);
	start_sweeper(dossier);
	dossier->dir = fs_open_folder(AT_FDCWD, dossier->unpacked);
	strv_split(&argv, "tar -x -f - --strip-components=1 --no-same-owner --no-same-permissions",
		   " ");
	if (pread(archive, &first, 1, 0) == 1 && first == 0x1f)
		strv_push(&argv, "-z");
	return run_tar(&argv, dossier->dir, archive, -1, err) == 0 ? 0 : -1;
}

static int open_journal(struct dossier *dossier, struct error *err)
{
	dossier->log = openat(dossier->dir, FOLDER_JOURNAL, O_RDONLY | O_CLOEXEC);
	return dossier->log < 0 ? error_errno(err, "cannot open the journal of %s", dossier->name) :
				  0;
}

/* A copy of a run that was live will get no further. */
static int open_copy(struct dossier *dossier, const char *word, struct error *err)
{
	struct run *run = &dossier->run;

	if (!fs_exists(dossier->dir, FOLDER_RECORD))
		return error_set(err, "%s is not a run's folder or tar: it has no " FOLDER_RECORD,
				 word);
	if (!holds_plain_records(dossier->dir, true))
		return error_set(err, "%s holds more than plain files", word);
	if (record_load_copy(run, dossier->dir, word, err) < 0)
		return -1;
	run->is_cut_short = run_is_live(run);
	if (run->is_cut_short)
		client_reconstruct(run, dossier->dir);
	return open_journal(dossier, err);
}

static int open_path(struct dossier *dossier, const char *word, struct error *err)
{
	struct stat info;

	dossier->log = open(word, O_RDONLY | O_NOCTTY | O_CLOEXEC);
	if (dossier->log < 0 || fstat(dossier->log, &info) < 0)
		return errno == ENOENT && !strpbrk(word, "/.") ?
			       -1 :
			       error_errno(err, "cannot open %s", word);
	if (S_ISDIR(info.st_mode)) {
		dossier->dir = fd_take(&dossier->log);
		return open_copy(dossier, word, err);
	}
	if (is_tar(dossier->log, word))
		return unpack(dossier, err) < 0 ? error_context(err, "cannot unpack %s", word) :
						  open_copy(dossier, word, err);
	if (S_ISREG(info.st_mode))
		dossier->path = xstrdup(word);
	return 0;
}

int dossier_open(struct dossier *dossier, const struct client *client, const char *word,
		 struct error *err)
{
	*dossier = (struct dossier)DOSSIER_INIT;
	dossier->name = xstrdup(str_eq(word, "-") ? "stdin" : word);
	if (str_eq(word, "-")) {
		dossier->log = fd_dup(STDIN_FILENO);
		return 0;
	}
	if (word[0] == '/' || word[0] == '.' ||
	    (run_id_is_valid(word) && fs_exists(client->state.runs, word) ?
		     client_load(client, word, &dossier->run, err) :
		     client_find(client, word, &dossier->run, err)) < 0)
		return open_path(dossier, word, err);
	dossier->is_ours = true;
	str_replace(&dossier->name, dossier->run.id);
	dossier->dir = client_open_folder(client, dossier->run.id, err);
	return dossier->dir < 0 ? -1 : open_journal(dossier, err);
}

int dossier_open_run(struct dossier *dossier, const struct client *client, const char *word,
		     struct error *err)
{
	if (dossier_open(dossier, client, word, err) < 0)
		return -1;
	return dossier_has_run(dossier) ?
		       0 :
		       error_set(err, "%s is only a log; name a run, its folder or its tar",
				 dossier->name);
}

void dossier_close(struct dossier *dossier)
{
	struct error ignored;

	fd_close(&dossier->leash);
	if (dossier->sweeper > 0)
		waitpid(dossier->sweeper, NULL, 0);
	else if (dossier->unpacked)
		tree_remove(AT_FDCWD, dossier->unpacked, &ignored);
	dossier->sweeper = 0;
	fd_close(&dossier->dir);
	fd_close(&dossier->log);
	run_free(&dossier->run);
	free(TAKE(dossier->name));
	free(TAKE(dossier->path));
	free(TAKE(dossier->unpacked));
}
