#include "client.h"

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/text.h"
#include "paddock/base/tool.h"
#include "paddock/base/user.h"
#include "paddock/files/userfile.h"

#define MODULES "/node_modules"
#define CLIENT_BIN INSIDE_CLIENT "/bin"

struct carrying {
	struct layout *layout;
	int image;
};

/* At the place where its loader looks, unless the image has its own there. */
static void lend(const struct carrying *carrying, const char *path)
{
	scoped_free char *real = realpath(path, NULL);
	scoped_free char *folder = path_parent(path);
	scoped_free char *below = xstrdup(path_base(path));
	scoped_fd int own = fs_open_in_root(carrying->image, path, O_PATH);
	scoped_fd int above = -1;

	if (!real || own >= 0)
		return;
	/* The image's links, as from /lib to /usr/lib, decide where that is. */
	while ((above = fs_open_in_root(carrying->image, folder, O_PATH | O_DIRECTORY)) < 0 &&
	       !str_eq(folder, "/")) {
		scoped_free char *longer = path_join(path_base(folder), below);
		scoped_free char *parent = path_parent(folder);

		str_replace(&below, longer);
		str_replace(&folder, parent);
	}

	scoped_free char *found = fs_path_in_root(carrying->image, above);
	scoped_free char *inside = found ? path_join(found, below) : NULL;
	const struct mount_op *known = inside ? layout_find(carrying->layout, inside) : NULL;

	if (inside && !(known && str_eq(known->path, inside)))
		layout_put(carrying->layout, MOUNT_SHARE, inside, real);
}

/* The programs that an agent starts for itself may need these too. */
static void lend_rest_of_libc(const struct carrying *carrying, const char *libc)
{
	static const char *const names[] = { "libdl.so.2",     "libm.so.6",	"libpthread.so.0",
					     "libresolv.so.2", "librt.so.1",	"libutil.so.1",
					     "libgcc_s.so.1",  "libstdc++.so.6" };
	scoped_free char *folder = path_parent(libc);

	for (size_t i = 0; i < ARRAY_LEN(names); i++) {
		scoped_free char *path = path_join(folder, names[i]);

		lend(carrying, path);
	}
}

static void lend_libraries(const struct carrying *carrying, const char *real)
{
	scoped_free char *folder = path_parent(real);
	scoped_tool struct tool ldd = { 0 };
	scoped_strv struct strv words = { 0 };

	tool_add(&ldd, WORDS("ldd", real));
	strv_push(&ldd.readable, "/");

	scoped_free char *listed = tool_ask(&ldd, IGNORED);
	strv_split(&words, listed ? listed : "", " \t\n");
	strv_each(word, &words) {
		/* One that the program finds by its own place, as in bin/../lib, moves with it. */
		const char *beside = path_below(word, folder);
		scoped_free char *moved = beside ? path_absolute(CLIENT_BIN, beside) : NULL;
		scoped_free char *library = beside ? realpath(word, NULL) : NULL;

		if (library && path_within(moved, INSIDE_CLIENT))
			layout_put(carrying->layout, MOUNT_SHARE, moved, library);
		else if (*word == '/')
			lend(carrying, word);
		if (*word == '/' && str_eq(path_base(word), "libc.so.6"))
			lend_rest_of_libc(carrying, word);
	}
}

/* Mounts a program in CLIENT_BIN, with those of its libraries that the image lacks. */
static void add_program(const struct carrying *carrying, const char *real, const char *name)
{
	scoped_free char *inside = path_join(CLIENT_BIN, name);

	layout_put(carrying->layout, MOUNT_SHARE, inside, real);
	lend_libraries(carrying, real);
}

static char *find_users(const char *name, const struct plan *plan)
{
	const char *search_path = user_getenv("PATH");
	scoped_free char *found = fs_find_program(name, search_path ? search_path : "");
	scoped_free char *real = found ? realpath(found, NULL) : NULL;

	/* A run could have put it there, and so have had any file of the user's mounted. */
	return real && !user_file_is_off_limits(found, plan) &&
			       !(plan->workspace && path_within(found, plan->workspace)) ?
		       TAKE(real) :
		       NULL;
}

/* Its packages lie beside it, below the first node_modules. The caller owns its path in the run. */
static char *add_modules(const struct carrying *carrying, const char *real)
{
	const char *start = strstr(real, MODULES "/");
	scoped_free char *modules = xstrndup(real, (size_t)(start - real) + strlen(MODULES));

	layout_put(carrying->layout, MOUNT_SHARE, INSIDE_CLIENT MODULES, modules);
	return xasprintf(INSIDE_CLIENT "%s", start);
}

/* Most agents run their commands with it, and with no other shell. */
static void lend_bash(const struct carrying *carrying)
{
	scoped_fd int own = fs_open_in_root(carrying->image, "/bin/bash", O_PATH);

	if (own >= 0)
		return;
	lend_libraries(carrying, "/bin/bash");
	lend(carrying, "/bin/bash");
}

void client_add_mounts(struct layout *layout, const struct plan *plan)
{
	const char *name = json_get_string(plan->profile, "program", NULL);
	scoped_free char *real = name && !strchr(name, '/') ? find_users(name, plan) : NULL;
	scoped_free char *interpreter = real ? fs_read_shebang(real) : NULL;
	scoped_free char *node = interpreter && strstr(interpreter, "node") ?
					 find_users("node", plan) :
					 NULL;
	scoped_fd int image = fs_open_folder(AT_FDCWD, plan->rootfs);
	const struct carrying carrying = { layout, image };
	scoped_strv struct strv words = { 0 };

	if (!real)
		return;
	layout->reason = REASON_TOOLCHAIN;
	lend_bash(&carrying);
	if (node) {
		add_program(&carrying, node, "node");
		/* Debian's has parts of itself there. */
		if (str_eq(node, "/usr/bin/node"))
			lend(&carrying, "/usr/share/nodejs");
		strv_push(&words, CLIENT_BIN "/node");
	}
	if (interpreter && strstr(real, MODULES "/")) {
		scoped_free char *script = add_modules(&carrying, real);
		scoped_free char *link = path_join(CLIENT_BIN, name);

		layout_put(layout, MOUNT_LINK, link, script);
	} else {
		add_program(&carrying, real, name);
	}
	strv_printf(&words, CLIENT_BIN "/%s", name);

	scoped_free char *command = text_command(&words);
	scoped_free char *starter = xasprintf("#!/bin/sh\nexec %s \"$@\"\n", command);
	scoped_free char *on_path = path_join(INSIDE_BIN, name);
	layout_put(layout, MOUNT_TEXT, on_path, starter);
}
