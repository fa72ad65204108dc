/* Opens a run's records or a log, however it was named, and packs a tar. No copy is trusted. */
#include "paddock/client/records.h"

#include "local_runs.h"
#include "paddock/base/fs.h"
#include "paddock/base/spawn.h"
#include "paddock/base/tool.h"
#include "paddock/base/tree.h"
#include "paddock/base/user.h"
#include "paddock/store/folder.h"
#include "paddock/store/record.h"
#include "paddock/store/stills.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <zlib.h>

#define TAR_MAGIC "ustar"
#define TAR_MAGIC_OFFSET 257
#define COMPLAINT_MAX_BYTES 65536
#define PLAIN_COPY ".archive"

/* What an archive may unpack to: so many times its own size, or this much if that is more. */
#define GROWTH_MAX 100
#define ALWAYS_ALLOWED_BYTES (16 * MIB)

/* Whether a file of that name, at the top of a run's folder, is part of an export. */
static bool archive_takes(const char *name)
{
	return str_eq(name, FOLDER_RECORD) || str_eq(name, FOLDER_JOURNAL) ||
	       str_eq(name, STILLS_FOLDER) || str_eq(name, FOLDER_TRANSCRIPT) ||
	       str_after(name, "output.") || str_after(name, "metrics.");
}

/* Whether a file looks like a tar, packed or not. */
static bool archive_is_one(int file, const char *path)
{
	char magic[sizeof(TAR_MAGIC)];

	return str_ends_in(path, ".tar.gz") || str_ends_in(path, ".tgz") ||
	       (pread(file, magic, sizeof(magic), TAR_MAGIC_OFFSET - 1) == sizeof(magic) &&
		memcmp(magic, "\0" TAR_MAGIC, sizeof(magic)) == 0);
}

int records_pack(const struct records *records, int out, struct error *err)
{
	scoped_strv struct strv names = { 0 };
	scoped_strv struct strv argv = { 0 };
	scoped_buf struct buf complaint = { 0 };
	scoped_fd int reader = -1;
	scoped_fd int writer = -1;

	strv_split(&argv, "tar -c -f - --owner=0 --group=0 --numeric-owner", " ");
	strv_printf(&argv, "--transform=s,^,%s/,", records->run.id);
	fs_list(records->dir, ".", &names);
	strv_sort(&names);
	strv_each(name, &names)
		if (archive_takes(name))
			strv_push(&argv, name);
	if (fd_pipe(&reader, &writer, err) < 0)
		return -1;

	struct spawn how = { .given = FDS(FD_NULL, out, writer), .kept = FDS(records->dir) };
	pid_t pid = spawn(&how, err);
	if (pid == 0) {
		if (fchdir(records->dir) == 0 && unsetenv("TAR_OPTIONS") == 0)
			execvp(argv.items[0], argv.items);
		_exit(STATUS_NOT_FOUND);
	}
	if (pid < 0)
		return -1;

	/* 1 means that a file grew meanwhile. */
	int status = spawn_collect(pid, &reader, &writer, &complaint, COMPLAINT_MAX_BYTES);
	if (status == 0 || (status == 1 && run_is_live(&records->run)))
		return 0;
	if (complaint.length == 0)
		return error_set(err, "tar failed, or is not installed");
	return error_set(err, "%.*s", (int)strcspn(complaint.data, "\n"), complaint.data);
}

static int refuse_size(struct error *err)
{
	char size[UNIT_TEXT_SIZE];

	return error_set(err,
			 "it holds over %s, and %d times its own size; if you trust it, unpack it "
			 "yourself and name the folder",
			 size_format(ALWAYS_ALLOWED_BYTES, size), GROWTH_MAX);
}

/* zlib passes on unchanged what is not packed. */
static int inflate_to(int file, int plain, int64_t limit, struct error *err)
{
	gzFile packed = gzdopen(fd_dup(file), "r");
	char piece[64 * KIB];
	int got = -1;

	while (packed && (got = gzread(packed, piece, sizeof(piece))) > 0 && (limit -= got) >= 0)
		if (fd_write_all(plain, piece, (size_t)got) < 0) {
			error_errno(err, "cannot write a copy");
			gzclose(packed);
			return -1;
		}

	int problem = gzclose(packed);
	if (limit < 0)
		return refuse_size(err);
	if (got < 0 || problem != Z_OK)
		return error_set(err, "it is damaged or cut short");
	/* Tar would itself unpack what is packed once more, past any limit. */
	return archive_is_one(plain, "") ? 0 : error_set(err, "it holds no tar");
}

/* A member is ID/NAME, or ID/stills/NAME. */
static bool is_own_member(const char *member)
{
	scoped_strv struct strv names = { 0 };

	strv_split(&names, member, "/");
	return names.count >= 2 && archive_takes(names.items[1]) && !strchr(member, '\\') &&
	       names.count <= (str_eq(names.items[1], STILLS_FOLDER) ? 3 : 2);
}

static int ask_tar(const char *folder, const char *words, const struct buf *input,
		   struct buf *output, struct error *err)
{
	scoped_tool struct tool tar = { .cwd = folder, .input = input };

	strv_split(&tar.argv, "tar --file " PLAIN_COPY, " ");
	strv_split(&tar.argv, words, " ");
	strv_push(&tar.writable, folder);
	return tool_run(&tar, 0, output, err);
}

/* A file with holes takes no room in an archive, and yet all its time to read. */
static int64_t size_of_files(int dir, const char *name)
{
	scoped_fd int folder = fs_open_beneath(dir, name, O_RDONLY | O_DIRECTORY);
	scoped_strv struct strv names = { 0 };
	int64_t total = 0;
	struct stat info;

	fs_list(folder, ".", &names);
	for (size_t i = 0; i < names.count; i++)
		if (fstatat(folder, names.items[i], &info, AT_SYMLINK_NOFOLLOW) == 0)
			total += MIN(info.st_size, INT64_MAX / 2 - total);
	return total;
}

/* Unpacks an export's own files, and no others, into an empty folder. */
static int archive_unpack(int file, int dir, const char *folder, struct error *err)
{
	scoped_fd int plain = openat(dir, PLAIN_COPY, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	scoped_buf struct buf listing = { 0 };
	scoped_buf struct buf wanted = { 0 };
	struct stat info;

	if (plain < 0 || fstat(file, &info) < 0)
		return error_errno(err, "cannot write to %s", folder);

	int64_t limit = MAX(GROWTH_MAX * info.st_size, ALWAYS_ALLOWED_BYTES);
	if (inflate_to(file, plain, limit, err) < 0 ||
	    ask_tar(folder, "--list", NULL, &listing, err) < 0)
		return -1;
	for (char *rest = listing.data, *member; (member = strsep(&rest, "\n"));)
		if (is_own_member(member))
			buf_append(&wanted, member, strlen(member) + 1);
	if (wanted.length > 0 &&
	    ask_tar(folder,
		    "--extract --strip-components=1 --no-same-owner --no-same-permissions "
		    "--no-recursion --null --files-from -",
		    &wanted, NULL, err) < 0)
		return -1;
	unlinkat(dir, PLAIN_COPY, 0);
	if (size_of_files(dir, "") + size_of_files(dir, STILLS_FOLDER) > limit)
		return refuse_size(err);
	return 0;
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

		if (is_top && !archive_takes(name))
			continue;
		is_plain = fstatat(dir, name, &info, AT_SYMLINK_NOFOLLOW) == 0 &&
			   (is_stills ? S_ISDIR(info.st_mode) : S_ISREG(info.st_mode));

		scoped_fd int stills = is_plain && is_stills ? fs_open_folder(dir, name) : -1;
		is_plain &= !is_stills || holds_plain_records(stills, false);
	}
	return is_plain;
}

/* It removes the folder once our end of its pipe closes, as it also does if we are killed. */
static void start_sweeper(struct records *records)
{
	scoped_fd int theirs = -1;

	if (fd_pipe(&theirs, &records->sweeper_pipe, IGNORED) < 0)
		return;
	records->sweeper = spawn(&(struct spawn){ .given = NO_STDIO,
						  .kept = FDS(theirs),
						  .keeps_signals = true,
						  .outlives_parent = true,
						  .has_own_session = true },
				 IGNORED);
	if (records->sweeper != 0)
		return;
	fd_read_all(theirs, &(struct buf){ 0 }, 1);
	tree_remove(AT_FDCWD, records->unpacked, IGNORED);
	_exit(0);
}

static int unpack(struct records *records, struct error *err)
{
	scoped_free char *folder = path_for_temporary("paddock-run");
	scoped_fd int archive = fd_take(&records->log);

	if (!mkdtemp(folder))
		return error_errno(err, "cannot create %s", folder);
	records->unpacked = fs_resolve(folder);
	start_sweeper(records);
	records->dir = fs_open_folder(AT_FDCWD, records->unpacked);
	return archive_unpack(archive, records->dir, records->unpacked, err);
}

static int open_contents(struct records *records, struct error *err)
{
	records->recording = recording_in_folder(fd_dup(records->dir));
	records->log = openat(records->dir, FOLDER_JOURNAL, O_RDONLY | O_CLOEXEC);
	return records->log < 0 ? error_errno(err, "cannot open the journal of %s", records->name) :
				  0;
}

/* A copy of a run that was live will get no further. */
static int open_copy(struct records *records, const char *word, struct error *err)
{
	struct run *run = &records->run;

	if (!fs_exists(records->dir, FOLDER_RECORD))
		return error_set(err, "%s is not a run's folder or tar: it has no " FOLDER_RECORD,
				 word);
	if (!holds_plain_records(records->dir, true))
		return error_set(err, "%s holds more than plain files", word);
	if (record_load_copy(run, records->dir, word, err) < 0)
		return -1;
	run->is_cut_short = run_is_live(run);
	if (run->is_cut_short)
		reconstruct_lost_run(run, records->dir);
	return open_contents(records, err);
}

static int open_path(struct records *records, const char *word, struct error *err)
{
	struct stat info;

	records->log = open(word, O_RDONLY | O_NOCTTY | O_CLOEXEC);
	if (records->log < 0 && errno == ENOENT && !strpbrk(word, "/."))
		return -1; /* as the search for a run has said */
	if (records->log < 0 || fstat(records->log, &info) < 0)
		return error_errno(err, "cannot open %s", word);
	if (S_ISDIR(info.st_mode)) {
		records->dir = fd_take(&records->log);
		return open_copy(records, word, err);
	}
	if (archive_is_one(records->log, word))
		return unpack(records, err) < 0 ? error_context(err, "cannot unpack %s", word) :
						  open_copy(records, word, err);
	if (S_ISREG(info.st_mode))
		records->path = xstrdup(word);
	return 0;
}

/* A whole id is tried first, since that takes no look at any other run. */
static int find_run(const struct client *client, const char *word, struct run *run,
		    struct error *err)
{
	if (!run_id_is_valid(word))
		return client_find(client, word, run, err);
	if (client->ops->load(client, word, run, err) == 0)
		return 0;
	return err->code == ENOENT ? client_find(client, word, run, err) : -1;
}

int records_open(struct records *records, const struct client *client, const char *word,
		 struct error *err)
{
	*records = (struct records)RECORDS_INIT;
	records->name = xstrdup(str_eq(word, "-") ? "stdin" : word);
	if (str_eq(word, "-")) {
		records->log = fd_dup(STDIN_FILENO);
		return 0;
	}
	if (word[0] == '/' || word[0] == '.' || find_run(client, word, &records->run, err) < 0)
		return open_path(records, word, err);
	records->is_ours = true;
	str_replace(&records->name, records->run.id);
	records->dir = client->ops->open_records(client, records->run.id, NULL, err);
	if (records->dir < 0 || (records->run.plan.machine && !client->is_hurried &&
				 client->ops->await_records(client, records->run.id, err) < 0))
		return -1;
	return open_contents(records, err);
}

int records_open_run(struct records *records, const struct client *client, const char *word,
		     struct error *err)
{
	if (records_open(records, client, word, err) < 0)
		return -1;
	if (records_have_run(records))
		return 0;
	return error_set(err, "%s is only a log; name a run, its folder or its tar", records->name);
}

void records_close(struct records *records)
{
	fd_close(&records->sweeper_pipe);
	if (records->sweeper > 0)
		waitpid(records->sweeper, NULL, 0);
	else if (records->unpacked)
		tree_remove(AT_FDCWD, records->unpacked, IGNORED);
	records->sweeper = 0;
	fd_close(&records->dir);
	recording_close(&records->recording);
	fd_close(&records->log);
	run_free(&records->run);
	free(TAKE(records->name));
	free(TAKE(records->path));
	free(TAKE(records->unpacked));
}

int records_open_transcript(const struct records *records)
{
	return openat(records->dir, FOLDER_TRANSCRIPT, O_RDONLY | O_CLOEXEC);
}

int journal_of_run(const struct client *client, const char *id, struct error *err)
{
	scoped_fd int dir = client->ops->open_records(client, id, NULL, err);
	int journal = dir < 0 ? -1 : openat(dir, FOLDER_JOURNAL, O_RDONLY | O_CLOEXEC);

	return journal < 0 && dir >= 0 ? error_errno(err, "cannot open the journal of %s", id) :
					 journal;
}
