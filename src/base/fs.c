#include "paddock/base/fs.h"

#include "paddock/base/path.h"
#include "paddock/base/text.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LINKS_MAX 40

static int open_resolving(int dir, const char *path, int flags, uint64_t resolve)
{
	struct open_how how = { .flags = (unsigned)(flags | O_CLOEXEC), .resolve = resolve };

	return (int)syscall(SYS_openat2, dir, path, &how, sizeof(how));
}

int fs_open_in_root(int root, const char *path, int flags)
{
	return open_resolving(root, path, flags, RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS);
}

int fs_open_beneath(int root, const char *path, int flags)
{
	return open_resolving(root, *path ? path : ".", flags,
			      RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
}

char *fs_path_of(int fd)
{
	scoped_free char *link = xasprintf("/proc/self/fd/%d", fd);

	return fs_read_link(AT_FDCWD, link);
}

char *fs_path_in_root(int root, int fd)
{
	scoped_free char *top = fs_path_of(root);
	scoped_free char *whole = fs_path_of(fd);
	const char *below = top && whole ? path_below(whole, top) : NULL;

	return below ? xasprintf("/%s", below) : NULL;
}

int fs_open_exact(const char *path, int flags)
{
	return open_resolving(AT_FDCWD, path, flags, RESOLVE_NO_SYMLINKS);
}

int fs_open_folder(int dir, const char *path)
{
	return openat(dir, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

bool fs_exists(int dir, const char *path)
{
	struct stat info;

	return fstatat(dir, path, &info, AT_SYMLINK_NOFOLLOW) == 0;
}

bool fs_has(const char *folder, const char *name)
{
	scoped_free char *path = path_join(folder, name);

	return fs_exists(AT_FDCWD, path);
}

bool fs_is_folder(const char *path)
{
	struct stat info;

	return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

bool fs_is_full(int code)
{
	return code == ENOSPC || code == EDQUOT;
}

/* Takes over `file`, which must be a regular one. */
static int read_into(int file, struct buf *contents, size_t limit)
{
	scoped_fd int fd = file;
	struct stat info;

	if (fd < 0 || fstat(fd, &info) < 0)
		return -1;
	if (!S_ISREG(info.st_mode)) {
		errno = S_ISDIR(info.st_mode) ? EISDIR : EINVAL;
		return -1;
	}
	return fd_read_all(fd, contents, limit);
}

static char *read_and_close(int file, size_t limit)
{
	scoped_buf struct buf contents = { 0 };

	return read_into(file, &contents, limit) < 0 ? NULL : buf_take(&contents);
}

static int open_to_read(int dir, const char *path)
{
	return openat(dir, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

char *fs_read(int dir, const char *path, size_t limit)
{
	return read_and_close(open_to_read(dir, path), limit);
}

char *fs_read_text(int dir, const char *path, size_t limit)
{
	scoped_buf struct buf bytes = { 0 };
	struct buf text = { 0 };

	if (read_into(open_to_read(dir, path), &bytes, limit) < 0)
		return NULL;
	text_decode(&text, buf_text(&bytes), bytes.length);
	return buf_take(&text);
}

char *fs_read_beneath(int root, const char *path, size_t limit)
{
	return read_and_close(fs_open_beneath(root, path, O_RDONLY | O_NONBLOCK | O_NOCTTY), limit);
}

int fs_make_way(int root, const char *path)
{
	scoped_strv struct strv names = { 0 };
	int dir = fs_open_beneath(root, "", O_RDONLY | O_DIRECTORY);

	strv_split(&names, path, "/");
	for (size_t i = 0; dir >= 0 && i + 1 < names.count; i++) {
		scoped_fd int above = dir;

		unlinkat(above, names.items[i], 0);
		mkdirat(above, names.items[i], 0700);
		dir = fs_open_beneath(above, names.items[i], O_RDONLY | O_DIRECTORY);
	}
	return dir;
}

int fs_open_making(int root, const char *path, struct strv *made)
{
	int dir = fs_open_beneath(root, "", O_RDONLY | O_DIRECTORY);

	for (const char *start = path, *end; dir >= 0 && (end = strchr(start, '/'));
	     start = end + 1) {
		scoped_fd int above = dir;
		scoped_free char *name = xstrndup(start, (size_t)(end - start));

		if (mkdirat(above, name, 0777) == 0 && made)
			strv_adopt(made, xstrndup(path, (size_t)(end - path)));
		dir = fs_open_beneath(above, name, O_RDONLY | O_DIRECTORY);
	}
	return dir;
}

char *fs_read_line(int dir, const char *path)
{
	char *text = fs_read(dir, path, (size_t)2 * PATH_MAX);

	if (text)
		text[strcspn(text, "\r\n")] = '\0';
	return text;
}

void fs_read_split(int dir, const char *path, size_t limit, const char *separators,
		   struct strv *pieces)
{
	scoped_free char *text = fs_read(dir, path, limit);

	strv_split(pieces, text ? text : "", separators);
}

char *fs_read_shebang(const char *path)
{
	scoped_fd int file = open_to_read(AT_FDCWD, path);
	char start[256] = { 0 };

	if (file < 0 || read(file, start, sizeof(start) - 1) < 0 || !str_after(start, "#!"))
		return NULL;
	return xstrdup(start + strlen("#!"));
}

char *fs_read_link(int dir, const char *path)
{
	char target[PATH_MAX];
	ssize_t length = readlinkat(dir, path, target, sizeof(target));

	return length < 0 ? NULL : xstrndup(target, (size_t)length);
}

/* Appends the first symlink on the way, and returns the path with it resolved; or NULL. */
static char *pass_first_link(const char *path, struct strv *links)
{
	for (const char *end = path; *end;) {
		end += 1 + strcspn(end + 1, "/");

		/* No symlink has come yet, so ".." means what it says. */
		scoped_free char *written = xstrndup(path, (size_t)(end - path));
		scoped_free char *part = path_absolute("/", written);
		scoped_free char *target = fs_read_link(AT_FDCWD, part);
		if (!target)
			continue;
		strv_push(links, part);

		scoped_free char *folder = path_parent(part);
		return target[0] == '/' ? xasprintf("%s%s", target, end) :
					  xasprintf("%s/%s%s", folder, target, end);
	}
	return NULL;
}

char *fs_resolve_tracing(const char *path, struct strv *links)
{
	scoped_free char *at = xstrdup(path);
	char *next;

	for (int i = 0; i < LINKS_MAX && (next = pass_first_link(at, links)); i++) {
		free(at);
		at = next;
	}
	return path_absolute("/", at);
}

void fs_trace_links(const char *path, struct strv *links)
{
	free(fs_resolve_tracing(path, links));
}

char *fs_resolve(const char *path)
{
	scoped_strv struct strv links = { 0 };

	return fs_resolve_tracing(path, &links);
}

int fs_write(int dir, const char *path, const char *text)
{
	scoped_fd int fd = openat(dir, path, O_WRONLY | O_CLOEXEC);

	return fd < 0 ? -1 : fd_write_all(fd, text, strlen(text));
}

int fs_replace(int dir, const char *name, const void *bytes, size_t length, struct error *err)
{
	scoped_free char *draft = xasprintf("%s.%d.new", name, getpid());
	scoped_fd int fd = -1;

	/* In a folder that a run can write, a link could be waiting under that name. */
	if (unlinkat(dir, draft, 0) == 0 || errno == ENOENT)
		fd = openat(dir, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd >= 0 && fd_write_all(fd, bytes, length) == 0 && renameat(dir, draft, dir, name) == 0)
		return 0;
	error_errno(err, "cannot write %s", name);
	unlinkat(dir, draft, 0);
	return -1;
}

int fs_make_folders(const char *path, struct error *err)
{
	scoped_free char *partial = xstrdup(path);

	if (mkdir(path, 0700) == 0 || errno == EEXIST)
		return 0;
	for (char *slash = strchr(partial + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		mkdir(partial, 0700);
		*slash = '/';
	}
	if (mkdir(path, 0700) < 0 && errno != EEXIST)
		return error_errno(err, "cannot create %s", path);
	return 0;
}

static bool entry_is_folder(int dir, const struct dirent64 *entry)
{
	struct stat info;

	if (entry->d_type != DT_UNKNOWN)
		return entry->d_type == DT_DIR;
	return fstatat(dir, entry->d_name, &info, AT_SYMLINK_NOFOLLOW) == 0 &&
	       S_ISDIR(info.st_mode);
}

int fs_list_open(int fd, size_t most, struct strv *names, struct strv *folders)
{
	_Alignas(struct dirent64) char batch[16384];
	ssize_t got = 0;

	for (size_t seen = 0; seen < most && (got = getdents64(fd, batch, sizeof(batch))) > 0;) {
		const struct dirent64 *entry;

		for (ssize_t at = 0; at < got; at += entry->d_reclen, seen++) {
			entry = (const void *)(batch + at);
			if (str_eq(entry->d_name, ".") || str_eq(entry->d_name, ".."))
				continue;
			if (names)
				strv_push(names, entry->d_name);
			if (folders && entry_is_folder(fd, entry))
				strv_push(folders, entry->d_name);
		}
	}
	return got < 0 ? -1 : 0;
}

int fs_list_some(int dir, const char *path, size_t most, struct strv *names, struct strv *folders)
{
	scoped_fd int fd = fs_open_folder(dir, path);

	return fd < 0 ? -1 : fs_list_open(fd, most, names, folders);
}

int fs_list(int dir, const char *path, struct strv *names)
{
	return fs_list_some(dir, path, SIZE_MAX, names, NULL);
}

int fs_list_folders(int dir, const char *path, struct strv *names)
{
	return fs_list_some(dir, path, SIZE_MAX, NULL, names);
}

char *fs_find_program(const char *name, const char *search_path)
{
	scoped_strv struct strv folders = { 0 };

	strv_split(&folders, search_path ? search_path : "/usr/local/bin:/usr/bin:/bin", ":");
	strv_each(folder, &folders) {
		scoped_free char *candidate = path_join(folder, name);

		if (candidate[0] == '/' && access(candidate, X_OK) == 0 && !fs_is_folder(candidate))
			return TAKE(candidate);
	}
	return NULL;
}
