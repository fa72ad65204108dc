#include "parcel.h"

#include <sys/stat.h>
#include <unistd.h>

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/spawn.h"
#include "paddock/base/tool.h"
#include "paddock/machines/relay.h"

/* Its arguments are, in turn, a folder and a name in that. Each gets an archive of its own, below
 * its number. */
#define PACK                                                                                       \
	"n=0; while [ $# -gt 0 ]; do tar -c --transform=\"s,^,$n/,S\" -C \"$1\" -- \"$2\" || "     \
	"exit; n=$((n + 1)); shift 2; done"
#define UNPACK_AND_COPY "tar -xi && exec \"$0\" cp \"$@\""
#define COPY_AND_PACK                                                                              \
	"n=0 status=0; for each; do \"$0\" cp -- \"$each\" ./$n || status=1; n=$((n + 1)); done; " \
	"tar -c . && exit $status"

int parcel_send(const struct machine *machine, const struct strv *sources, const char *destination,
		int reports, struct error *err)
{
	scoped_strv struct strv packing = { 0 };
	scoped_strv struct strv copying = { 0 };
	scoped_fd int reader = -1;
	scoped_fd int writer = -1;

	strv_split(&packing, "sh -c", " ");
	strv_push(&packing, PACK);
	strv_push(&packing, "sh");
	strv_split(&copying, "--json --", " ");
	for (size_t i = 0; i < sources->count; i++) {
		scoped_free char *real = realpath(sources->items[i], NULL);
		scoped_free char *plain = path_absolute("/", sources->items[i]);
		const char *last = path_base(sources->items[i]);
		bool is_contents = str_eq(last, ".") || str_eq(last, "..");

		if (!real)
			return error_errno(err, "%s", sources->items[i]);
		if (!is_contents && !str_eq(path_base(real), path_base(plain)))
			return error_set(err, "%s is a link; if you mean %s, name that",
					 sources->items[i], real);
		strv_adopt(&packing, is_contents ? xstrdup(real) : path_parent(real));
		strv_push(&packing, is_contents ? "." : path_base(real));
		strv_printf(&copying, "./%zu/%s", i, packing.items[packing.count - 1]);
	}
	strv_push(&copying, destination);

	pid_t packer =
		fd_pipe(&reader, &writer, err) < 0 ?
			-1 :
			spawn(&(struct spawn){ .given = FDS(FD_NULL, writer, STDERR_FILENO) }, err);
	if (packer == 0)
		spawn_exec("sh", packing.items, environ);
	fd_close(&writer);
	if (packer < 0)
		return -1;

	int status = relay_with((struct relayed){ machine, &copying, .script = UNPACK_AND_COPY },
				reader, reports, STDERR_FILENO, err);
	fd_close(&reader);
	return spawn_wait(packer) != 0 && status == 0 ? 1 : status;
}

char *parcel_source(const struct strv *sources, const char *there)
{
	const char *numbered = str_after(there, "./");
	char *rest = NULL;
	size_t number = numbered ? strtoul(numbered, &rest, 10) : SIZE_MAX;

	if (number >= sources->count || !*rest)
		return xstrdup(there);
	rest = strchr(rest + 1, '/');
	return rest ? path_join(sources->items[number], rest + 1) : xstrdup(sources->items[number]);
}

/* What the machine sends is unpacked by a tar that can write nowhere else. */
int parcel_fetch(const struct machine *machine, const struct strv *sources, const char *folder,
		 struct error *err)
{
	scoped_free char *path = path_join(folder, "all.tar");
	scoped_fd int archive = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	scoped_tool struct tool tar = { .cwd = folder };

	if (archive < 0)
		return error_errno(err, "cannot write %s", path);

	int status = relay_with((struct relayed){ machine, sources, .script = COPY_AND_PACK },
				FD_NULL, archive, STDERR_FILENO, err);
	tool_add(&tar, WORDS("tar", "--no-same-owner", "--no-overwrite-dir", "-xf", path));
	strv_push(&tar.writable, folder);
	return status > 1 || status < 0 || tool_run(&tar, 0, NULL, err) == 0 ? status : -1;
}

static json_object *describe(int folder, const char *path)
{
	scoped_fd int place = fs_open_beneath(folder, path, O_PATH | O_NOFOLLOW);
	json_object *entry = json_object_new_object();
	struct stat info;

	json_set_string(entry, "name", path_base(path));
	json_set_bool(entry, "exists", place >= 0);
	if (place >= 0 && fstat(place, &info) == 0) {
		json_set_string(entry, "type",
				S_ISREG(info.st_mode) ? "file" :
				S_ISDIR(info.st_mode) ? "directory" :
							"other");
		json_set_int(entry, "mode", info.st_mode & 0777);
	}
	return entry;
}

json_object *parcel_answer(int folder, json_object *order, int file, struct error *err)
{
	const char *path = json_get_string(order, "path", "");
	scoped_json json_object *result = describe(folder, path);
	scoped_fd int opened = job_kind_of(order) == JOB_EXISTS ?
				       -1 :
				       fs_open_beneath(folder, path, O_RDONLY | O_NONBLOCK);
	scoped_strv struct strv names = { 0 };
	json_object *entries = json_object_new_array();

	json_set(result, "entries", entries);
	if ((job_kind_of(order) == JOB_READ && fd_copy_file(opened, file) < 0) ||
	    (job_kind_of(order) == JOB_LIST && fs_list(opened, ".", &names) < 0)) {
		error_errno(err, "cannot copy it");
		return NULL;
	}
	strv_each(name, &names) {
		scoped_free char *below = path_join(path, name);

		json_object_array_add(entries, describe(folder, below));
	}
	return TAKE(result);
}
