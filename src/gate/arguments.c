#include "arguments.h"

#include <errno.h>
#include <limits.h>
#include <linux/openat2.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/pidfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "paddock/base/caller.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/preload.h"

/* The kernel's own limits. */
#define ARGUMENT_MAX_BYTES ((size_t)32 * 65536)
#define ARGV_MAX_BYTES ((size_t)6 << 20)

static int open_inside(int root, const char *path, int flags)
{
	struct open_how how = { (unsigned)(O_PATH | O_CLOEXEC | flags),
				.resolve = RESOLVE_IN_ROOT };

	return (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
}

/* A failure that we cannot be sure of is left to the kernel, so the exec is judged by its name. */
static int examine(int root, const char *path, json_object *input)
{
	scoped_fd int file = open_inside(root, path, O_NOFOLLOW);
	struct stat info;

	if (file < 0 || fstat(file, &info) < 0)
		return errno == ENOENT || errno == ENOTDIR || errno == EMFILE ? errno : 0;
	if (!S_ISLNK(info.st_mode))
		return S_ISREG(info.st_mode) && (info.st_mode & 0111) ? 0 : EACCES;

	scoped_fd int target = open_inside(root, path, 0);
	scoped_free char *resolved = target < 0 ? NULL : fs_path_of(target);
	json_set_string(input, "resolved", resolved);
	return target < 0 && errno == EMFILE ? errno : 0;
}

/* These names mean another file to each process that looks. */
static char *follow_own_link(pid_t pid, const char *path)
{
	const char *name = str_after(path, "/proc/self/");

	if (!name)
		name = str_after(path, "/proc/thread-self/");
	if (str_after(path, "/dev/fd/"))
		name = path + strlen("/dev/");
	return name ? caller_link(pid, name) : NULL;
}

static int read_program(pid_t pid, int dir, const char *path, int root, json_object *input)
{
	scoped_free char *cwd = caller_link(pid, "cwd");
	scoped_free char *dir_link = dir == AT_FDCWD ? NULL : xasprintf("fd/%d", dir);
	scoped_free char *dir_path = dir_link ? caller_link(pid, dir_link) : NULL;
	const char *base = dir_path ? dir_path : cwd ? cwd : "/";
	scoped_free char *whole = path[0] == '/' ? xstrdup(path) : path_join(base, path);
	scoped_free char *program = path_absolute("/", whole);
	scoped_free char *linked = follow_own_link(pid, program);

	json_set_string(input, "cwd", cwd);
	json_set_string(input, "program", linked ? linked : program);
	if (!*path || path_within(program, "/proc") || path_within(program, "/dev/fd") ||
	    (path[0] != '/' && strstr(base, " (deleted)")))
		return 0;
	return examine(root, whole, input);
}

static int read_argv(struct caller_memory *strings, uint64_t address, json_object *argv)
{
	struct caller_memory pointers;
	scoped_buf struct buf word = { 0 };

	pointers.pid = strings->pid;
	pointers.has_page = false;
	for (size_t total = 0; address; address += sizeof(uintptr_t)) {
		uintptr_t pointer;

		buf_truncate(&word, 0);
		if (caller_read(&pointers, address, &pointer, sizeof(pointer)) < 0 ||
		    (pointer &&
		     caller_read_string(strings, pointer, ARGUMENT_MAX_BYTES, &word) < 0))
			return errno;
		if (!pointer)
			break;
		total += word.length + 1 + sizeof(pointer);
		if (total > ARGV_MAX_BYTES)
			return E2BIG;
		json_object_array_add(argv, json_object_new_string(buf_text(&word)));
	}
	return 0;
}

int exec_read(const struct seccomp_notif *notice, int root, json_object *input)
{
	bool has_dir = notice->data.nr == SYS_execveat;
	const __u64 *arguments = notice->data.args + has_dir;
	struct caller_memory memory = { .pid = (pid_t)notice->pid };
	scoped_buf struct buf path = { 0 };
	json_object *argv = json_object_new_array();

	json_set(input, "argv", argv);
	if (caller_read_string(&memory, arguments[0], PATH_MAX, &path) < 0) {
		if (errno != EPERM && errno != EACCES && errno != ENOSYS)
			return errno == E2BIG ? ENAMETOOLONG : errno;
		json_set_bool(input, "unreadable", true);
		return 0;
	}
	if (!has_dir && path.length == 0)
		return ENOENT;

	int failure = read_program(memory.pid, has_dir ? (int)notice->data.args[0] : AT_FDCWD,
				   buf_text(&path), root, input);
	return failure ? failure : read_argv(&memory, arguments[1], argv);
}

const int rename_calls[] = {
#ifdef SYS_rename
	SYS_rename,
#endif
#ifdef SYS_renameat
	SYS_renameat,
#endif
	SYS_renameat2
};
const size_t rename_call_count = ARRAY_LEN(rename_calls);

bool move_is_call(int number)
{
	for (size_t i = 0; i < rename_call_count; i++)
		if (number == rename_calls[i])
			return true;
	return number == SYS_linkat;
}

static bool takes_folders(int number)
{
#ifdef SYS_rename
	return number != SYS_rename;
#else
	return number != -1;
#endif
}

/* The first path, or the second, made whole. NULL if it cannot be read. */
static char *read_path(const struct seccomp_notif *notice, size_t which)
{
	size_t step = takes_folders(notice->data.nr) ? 2 : 1;
	const __u64 *arguments = notice->data.args + which * step;
	struct caller_memory memory = { .pid = (pid_t)notice->pid };
	scoped_buf struct buf path = { 0 };

	if (caller_read_string(&memory, arguments[step - 1], PATH_MAX, &path) < 0 ||
	    path.length == 0)
		return NULL;

	scoped_free char *link = step == 2 && (int)arguments[0] != AT_FDCWD ?
					 xasprintf("fd/%d", (int)arguments[0]) :
					 xstrdup("cwd");
	scoped_free char *start = path.data[0] == '/' ? xstrdup("") : caller_link(memory.pid, link);
	return start ? xasprintf("%s/%s", start, path.data) : NULL;
}

/* A slash at its end asks for a folder, which only the kernel is left to check. */
static char *resolve(int root, const char *whole, bool follows, bool is_folder)
{
	size_t length = strlen(whole);

	while (is_folder && length > 1 && whole[length - 1] == '/')
		length--;

	scoped_free char *path = xstrndup(whole, length);
	const char *name = follows ? "" : strrchr(path, '/') + 1;
	scoped_free char *start = xstrndup(path, length - strlen(name));
	scoped_fd int place = fs_open_in_root(root, start, O_PATH);
	scoped_free char *real = place < 0 ? NULL : fs_path_of(place);

	bool is_named = *name && !str_eq(name, ".") && !str_eq(name, "..");
	return real && (follows || is_named) ? path_join(real, name) : NULL;
}

static bool is_folder(int root, const char *whole)
{
	scoped_fd int folder =
		whole ? fs_open_in_root(root, whole, O_PATH | O_NOFOLLOW | O_DIRECTORY) : -1;

	return folder >= 0;
}

bool move_read(const struct seccomp_notif *notice, int root, struct move *move)
{
	bool has_flags = notice->data.nr == SYS_renameat2 || notice->data.nr == SYS_linkat;
	unsigned flags = has_flags ? (unsigned)notice->data.args[4] : 0;
	scoped_free char *from = read_path(notice, 0);
	bool moves_folder = is_folder(root, from);

	move->is_link = notice->data.nr == SYS_linkat;
	move->flags = move->is_link ? 0 : flags;
	move->has_failed = has_flags && (uint32_t)notice->data.args[5] == PRELOAD_MARK;
	if (!from || (!move->has_failed && !moves_folder && !(move->flags & RENAME_EXCHANGE)))
		return false;

	scoped_free char *to = read_path(notice, 1);
	move->from = resolve(root, from, move->is_link && (flags & AT_SYMLINK_FOLLOW),
			     moves_folder);
	move->to = to ? resolve(root, to, false, moves_folder) : NULL;
	return move->from && move->to;
}

static bool read_address(const struct seccomp_notif *notice, struct connect_call *call)
{
	struct caller_memory memory = { .pid = (pid_t)notice->pid };
	union socket_address name = { 0 };
	size_t length = MIN((size_t)(uint32_t)notice->data.args[2], sizeof(name));

	return length >= sizeof(name.v4) &&
	       caller_read(&memory, notice->data.args[1], &name, length) == 0 &&
	       address_from_socket(&name, &call->address, &call->port) && call->port != 0;
}

int connect_call_state(const struct connect_call *call)
{
	struct tcp_info info;

	if (getsockopt(call->socket, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){ sizeof(info) }) <
	    0)
		return EINVAL;
	if (info.tcpi_state == TCP_SYN_SENT)
		return EALREADY;
	return info.tcpi_state == TCP_CLOSE ? 0 : EISCONN;
}

bool connect_read(const struct seccomp_notif *notice, struct connect_call *call)
{
	if (!read_address(notice, call))
		return false;
	call->pid = (pid_t)notice->pid;
	call->process = caller_open((pid_t)notice->pid);
	call->socket = pidfd_getfd(call->process, (int)notice->data.args[0], 0);
	return call->socket >= 0 && connect_call_state(call) == 0;
}

void connect_call_close(struct connect_call *call)
{
	fd_close(&call->process);
	fd_close(&call->socket);
}
