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

int dossier_pack(const struct dossier *dossier, int out, struct error *err)
{
	static const char *const starts[] = { FOLDER_JOURNAL, "output.", "metrics.",
					      STILLS_FOLDER };
	scoped_strv struct strv names = { 0 };
	scoped_strv struct strv argv = { 0 };

	strv_split(&argv, "tar -c -f - --owner=0 --group=0 --numeric-owner", " ");
	strv_adopt(&argv, xasprintf("--transform=s,^,%s/,", dossier->run.id));
	strv_push(&argv, FOLDER_RECORD);
	fs_list(dossier->dir, ".", &names);
	strv_sort(&names);
	for (size_t i = 0; i < names.count * ARRAY_LEN(starts); i++)
		if (str_after(names.items[i / ARRAY_LEN(starts)], starts[i % ARRAY_LEN(starts)]))
			strv_push(&argv, names.items[i / ARRAY_LEN(starts)]);

	/* 1 means that a file grew meanwhile. */
	int status = run_tar(&argv, dossier->dir, -1, out, err);
	return status == 0 || (status == 1 && run_is_live(&dossier->run)) ? 0 : -1;
}

static bool is_tar(int fd, const char *path)
{
	char magic[sizeof(TAR_MAGIC)] = "";
	const char *ending = strstr(path, ".tar.gz") ? strstr(path, ".tar.gz") :
						       strstr(path, ".tgz");

	return (ending && !strchr(ending, '/')) ||
	       (pread(fd, magic, sizeof(magic) - 1, TAR_MAGIC_OFFSET) > 0 &&
		str_eq(magic, TAR_MAGIC) && pread(fd, magic, 1, TAR_MAGIC_OFFSET - 1) > 0 &&
		!magic[0]);
}

/* Whoever made the tar must not lead us to this machine's files, or to a pipe that never ends. */
static bool holds_only_files(int dir, const char *path)
{
	scoped_strv struct strv names = { 0 };
	struct stat info;

	fs_list(dir, path, &names);
	for (size_t i = 0; i < names.count; i++) {
		scoped_free char *below = path_join(path, names.items[i]);

		if (fstatat(dir, below, &info, AT_SYMLINK_NOFOLLOW) < 0 ||
		    !(S_ISREG(info.st_mode) ||
		      (S_ISDIR(info.st_mode) &&
		       (!str_eq(below, "./" STILLS_FOLDER) || holds_only_files(dir, below)) &&
		       !str_after(names.items[i], "output.") &&
		       !str_eq(names.items[i], FOLDER_JOURNAL))))
			return false;
	}
	return true;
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
	dossier->dir = fs_open_folder(AT_FDCWD, dossier->unpacked);
	strv_split(&argv, "tar -x -f - --strip-components=1 --no-same-owner --no-same-permissions",
		   " ");
	if (pread(archive, &first, 1, 0) == 1 && first == 0x1f)
		strv_push(&argv, "-z");
	if (run_tar(&argv, dossier->dir, archive, -1, err) != 0)
		return -1;
	return holds_only_files(dossier->dir, ".") ?
		       0 :
		       error_set(err, "it holds more than plain files");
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
	if (record_load_copy(run, dossier->dir, word, err) < 0)
		return -1;
	if (run_is_live(run))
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

	if (dossier->unpacked)
		tree_remove(AT_FDCWD, dossier->unpacked, &ignored);
	fd_close(&dossier->dir);
	fd_close(&dossier->log);
	run_free(&dossier->run);
	free(TAKE(dossier->name));
	free(TAKE(dossier->path));
	free(TAKE(dossier->unpacked));
}
