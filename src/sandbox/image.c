#include "image.h"

#include <sys/stat.h>
#include <unistd.h>

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/preload.h"
#include "paddock/base/units.h"
#include "paddock/base/user.h"

/* Git, ssh and others refuse a user who has no name. */
static void add_image_account(struct layout *layout, int image, const char *path, unsigned id,
			      const char *line)
{
	scoped_free char *text = fs_read_beneath(image, path + 1, MIB);
	scoped_free char *mark = xasprintf(":x:%u:", id);
	scoped_free char *longer = xasprintf("%s%s", line, text ? text : "");

	if (!text || !strstr(text, mark))
		layout_put(layout, MOUNT_COVER, path, longer);
}

static void add_image_folder(struct layout *layout, size_t others, const char *image,
			     const char *folder)
{
	scoped_free char *source = xasprintf("%s%s", image, folder);
	scoped_strv struct strv names = { 0 };

	fs_list(AT_FDCWD, source, &names);
	strv_each(name, &names) {
		scoped_free char *path = path_join(folder, name);
		scoped_free char *entry = xasprintf("%s%s", image, path);
		scoped_free char *target = fs_read_link(AT_FDCWD, entry);
		bool is_taken = str_eq(path, INSIDE_ROOT), is_on_the_way = false;

		for (size_t j = 0; j < others; j++) {
			bool is_mount = !mount_op_guards(&layout->ops[j]);

			is_taken |= is_mount && str_eq(layout->ops[j].path, path);
			is_on_the_way |= is_mount && path_within(layout->ops[j].path, path);
		}
		if (is_on_the_way && !is_taken && !target)
			add_image_folder(layout, others, image, path);
		else if (!is_on_the_way && !is_taken && (target || access(entry, R_OK) == 0))
			layout_put(layout, target ? MOUNT_LINK : MOUNT_SHARE, path,
				   target ? target : entry);
	}
}

/* Only before glibc 2.34 is libdl a link to a file with the version in its name. */
static void add_libdl(struct layout *layout, int image)
{
	static const char *const places[] = { "/lib64/libdl.so.2",
					      "/lib/x86_64-linux-gnu/libdl.so.2",
					      "/lib/aarch64-linux-gnu/libdl.so.2",
					      "/lib/libdl.so.2" };

	for (size_t i = 0; i < ARRAY_LEN(places); i++) {
		scoped_fd int link = fs_open_in_root(image, places[i], O_PATH | O_NOFOLLOW);
		scoped_free char *target = link < 0 ? NULL : fs_read_link(link, "");

		if (target && strstr(target, "libdl-2.")) {
			layout_add(layout, (struct mount_op){ MOUNT_LINK, PRELOAD_LIBDL, places[i],
							      .reason = REASON_PADDOCK });
			return;
		}
	}
}

/* A cover needs one to lie on. */
static bool has_file(int image, const char *path)
{
	scoped_fd int file = fs_open_beneath(image, path + 1, O_PATH | O_NOFOLLOW);
	struct stat info;

	return file >= 0 && fstat(file, &info) == 0 && S_ISREG(info.st_mode);
}

void image_add_mounts(struct layout *layout, const char *image, const char *home)
{
	const char *given = user_getenv("USER");
	const char *name = given && plan_takes_name(given) ? given : "user";
	scoped_free char *user = xasprintf("%s:x:%u:%u::%s:/bin/sh\n", name, geteuid(), getegid(),
					   home);
	scoped_free char *group = xasprintf("%s:x:%u:\n", name, getegid());
	scoped_fd int root = fs_open_folder(AT_FDCWD, image);

	layout->reason = REASON_SYSTEM;
	add_libdl(layout, root);
	layout->reason = REASON_PADDOCK;
	add_image_account(layout, root, "/etc/passwd", geteuid(), user);
	add_image_account(layout, root, "/etc/group", getegid(), group);
	for (size_t i = 0; i < layout->count; i++)
		if (layout->ops[i].kind == MOUNT_COVER && !has_file(root, layout->ops[i].path))
			layout->ops[i].kind = MOUNT_TEXT;
	add_image_folder(layout, layout->count, image, "/");
}
