#include "paddock/sharing/points.h"

#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "paddock/base/fd.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/units.h"
#include "paddock/model/mount.h"
#include "paddock/store/state.h"

struct points {
	const struct part_context *with;
	char *inside;
	char *list; /* beside the home: those of runs that have left it to others, a line each */
	int home;   /* with a shared lock; to remove a point would undo another run's mount on it */
};

struct points *points_open(const struct part_context *with, const char *home)
{
	scoped_free char *path = home ? state_home_path(with->state, &with->run->plan) : NULL;
	struct points *points = NEW(struct points, with,
				    .home = path ? fs_open_folder(AT_FDCWD, path) : -1);

	if (points->home >= 0) {
		points->inside = xstrdup(home);
		points->list = xasprintf("%s.points", path);
		flock(points->home, LOCK_SH);
	}
	return points;
}

/* With it go the folders above that it leaves empty. */
static void remove_point(int home, const char *path)
{
	scoped_free char *folder = path_parent(path);
	scoped_fd int dir = fs_open_beneath(home, folder[1] ? folder + 1 : ".",
					    O_PATH | O_DIRECTORY);
	struct stat info;

	if (fstatat(dir, path_base(path), &info, AT_SYMLINK_NOFOLLOW) == 0 &&
	    (S_ISDIR(info.st_mode) || (S_ISREG(info.st_mode) && info.st_size == 0)) &&
	    unlinkat(dir, path_base(path), S_ISDIR(info.st_mode) ? AT_REMOVEDIR : 0) == 0 &&
	    folder[1])
		remove_point(home, folder);
}

static void leave(const struct points *points)
{
	scoped_buf struct buf own = { 0 };
	scoped_strv struct strv all = { 0 };

	strv_each(note, &points->with->run->mounts) {
		enum mount_reason reason;
		const char *below = path_below(mount_note_parse(note, &reason), points->inside);

		if (below && *below && !strchr(below, '\n') &&
		    (reason == REASON_READ || reason == REASON_WRITE || reason == REASON_GIVEN ||
		     reason == REASON_GIVEN_TO_WRITE))
			buf_printf(&own, "/%s\n", below);
	}
	if (flock(points->home, LOCK_EX | LOCK_NB) < 0) {
		scoped_fd int list = own.length == 0 ?
					     -1 :
					     open(points->list,
						  O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);

		if (list >= 0)
			fd_write_all(list, own.data, own.length);
		return;
	}

	scoped_free char *left = fs_read(AT_FDCWD, points->list, MIB);
	buf_puts(&own, left ? left : "");
	unlink(points->list);
	strv_split(&all, buf_text(&own), "\n");
	strv_sort(&all);
	for (size_t i = all.count; i-- > 0;)
		remove_point(points->home, all.items[i]);
}

static bool settle(void *part)
{
	struct points *points = part;

	if (points->home >= 0)
		leave(points);
	fd_close(&points->home);
	return true;
}

static void close_part(void *part)
{
	struct points *points = part;

	fd_close(&points->home);
	free(points->inside);
	free(points->list);
	free(points);
}

const struct part_type points_part = { .settle = settle, .close = close_part };
