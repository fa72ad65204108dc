#include "paddock/files/overlay.h"

#include <sys/mount.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "paddock/base/fs.h"

/* The layers are named by descriptors, which need no escaping. */
static bool set_layer(int context, const char *key, int over, int layer)
{
	scoped_free char *names = over < 0 ? xasprintf("/proc/self/fd/%d", layer) :
					     xasprintf("/proc/self/fd/%d:/proc/self/fd/%d", over,
						       layer);

	return layer >= 0 && fsconfig(context, FSCONFIG_SET_STRING, key, names, 0) == 0;
}

int overlay_mount(const char *lower, const char *between, const char *upper, const char *scratch,
		  unsigned attributes)
{
	scoped_fd int context = fsopen("overlay", FSOPEN_CLOEXEC);
	scoped_fd int between_dir = between && context >= 0 ?
					    fs_open_exact(between, O_PATH | O_DIRECTORY) :
					    -1;
	scoped_fd int lower_dir = context < 0 ? -1 : fs_open_exact(lower, O_PATH | O_DIRECTORY);
	scoped_fd int upper_dir = lower_dir < 0 ? -1 : fs_open_exact(upper, O_PATH | O_DIRECTORY);
	scoped_fd int scratch_dir = upper_dir < 0 ? -1 :
						    fs_open_exact(scratch, O_PATH | O_DIRECTORY);

	if (scratch_dir < 0 || fsconfig(context, FSCONFIG_SET_FLAG, "userxattr", NULL, 0) < 0 ||
	    fsconfig(context, FSCONFIG_SET_FLAG, "volatile", NULL, 0) < 0 ||
	    !set_layer(context, "lowerdir", between_dir, lower_dir) ||
	    !set_layer(context, "upperdir", -1, upper_dir) ||
	    !set_layer(context, "workdir", -1, scratch_dir) ||
	    fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
		return -1;
	return fsmount(context, FSMOUNT_CLOEXEC, attributes);
}

int overlay_merge(int top, int under, unsigned attributes)
{
	scoped_fd int context = fsopen("overlay", FSOPEN_CLOEXEC);

	if (context < 0 || !set_layer(context, "lowerdir", top, under) ||
	    fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
		return -1;
	return fsmount(context, FSMOUNT_CLOEXEC, attributes | MOUNT_ATTR_RDONLY);
}

/* A scan asks this of every file, on several threads. */
bool overlay_cannot_change(const struct stat *info)
{
	static _Thread_local struct {
		bool is_known;
		uid_t user;
		gid_t group;
	} own;

	if (!own.is_known)
		own = (__typeof__(own)){ true, geteuid(), getegid() };
	return info->st_uid != own.user || info->st_gid != own.group;
}

bool overlay_is_opaque(int folder)
{
	char opaque = 0;

	return fgetxattr(folder, "user.overlay.opaque", &opaque, 1) == 1 && opaque == 'y';
}

static bool hides_lower(int layer, const char *path)
{
	for (const char *end = path; *end && (end = strchr(end + 1, '/'));) {
		scoped_free char *above = xstrndup(path, (size_t)(end - path));
		scoped_fd int folder = node_open_folder(layer, above);

		if (folder < 0 || overlay_is_opaque(folder))
			return folder >= 0;
	}
	return false;
}

struct node overlay_find(const int *layers, size_t count, const char *path)
{
	struct node node = { 0 };
	struct stat info;

	for (size_t i = 0; i < count; i++) {
		node = node_at(layers[i], path);
		if (node.type == NODE_SPECIAL &&
		    fstatat(layers[i], path, &info, AT_SYMLINK_NOFOLLOW) == 0 &&
		    overlay_is_whiteout(&info))
			return (struct node){ .root = layers[i], .name = path };
		if (node.type != NODE_ABSENT || node.is_cut_off || i + 1 == count ||
		    hides_lower(layers[i], path))
			break;
	}
	return node;
}
