#include "paddock/sandbox/etc.h"

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/units.h"

#include <glob.h>
#include <unistd.h>

#define PROFILE "/etc/profile"
#define SSH_FOLDER "/etc/ssh"
#define SSH_CONFIG SSH_FOLDER "/ssh_config"
#define TEXT_MAX_BYTES (64 * KIB)
#define COPIES_MAX 32

/* Agents start login shells, in which Debian's would drop the shims and toolchains from PATH. */
static void add_profile(struct layout *layout, const struct plan *plan)
{
	scoped_fd int root = fs_open_folder(AT_FDCWD, plan->rootfs ? plan->rootfs : "/");
	scoped_free char *text = fs_read_beneath(root, &PROFILE[1], TEXT_MAX_BYTES);

	if (!text || !strstr(text, "PATH="))
		return;

	scoped_free char *wrapped =
		xasprintf("paddock_path=$PATH\n%s\n"
			  "[ \"$PATH\" = \"$paddock_path\" ] || PATH=$paddock_path:$PATH\n"
			  "unset paddock_path\n",
			  text);
	layout_add(layout, (struct mount_op){ MOUNT_COVER, PROFILE, .source = wrapped });
}

static char *copy_ssh_config(struct layout *layout, const char *path, int *copies);

static void copy_ssh_includes(struct layout *layout, const char *pattern, int *copies,
			      struct buf *out)
{
	scoped_free char *whole = path_absolute(SSH_FOLDER, pattern);
	glob_t found = { 0 };

	glob(whole, 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc && *copies < COPIES_MAX; i++) {
		scoped_free char *copy = xasprintf(INSIDE_ROOT "/ssh/%d-config", ++*copies);
		scoped_free char *text = copy_ssh_config(layout, found.gl_pathv[i], copies);

		if (!text)
			continue;
		layout_add(layout, (struct mount_op){ MOUNT_TEXT, copy, .source = text });
		buf_printf(out, "Include %s\n", copy);
	}
	globfree(&found);
}

/* The file's text, in which each Include names a copy; or NULL. */
static char *copy_ssh_config(struct layout *layout, const char *path, int *copies)
{
	scoped_free char *text = fs_read(AT_FDCWD, path, TEXT_MAX_BYTES);
	scoped_strv struct strv lines = { 0 };
	struct buf out = { 0 };

	if (!text)
		return NULL;
	strv_split(&lines, text, "\n");
	for (size_t i = 0; i < lines.count; i++) {
		scoped_strv struct strv words = { 0 };

		if (lines.items[i][0] == '#')
			continue;
		strv_split(&words, lines.items[i], " \t\r=\"");
		if (words.count == 0 || strcasecmp(words.items[0], "include") != 0) {
			buf_printf(&out, "%s\n", lines.items[i]);
			continue;
		}
		for (size_t j = 1; j < words.count && words.items[j][0] != '#'; j++)
			copy_ssh_includes(layout, words.items[j], copies, &out);
	}
	return buf_take(&out);
}

/* Inside, root's files belong to nobody, and ssh refuses to start if it is to include such a one.
 */
static void add_ssh_config(struct layout *layout)
{
	int copies = 0;
	scoped_free char *text = copy_ssh_config(layout, SSH_CONFIG, &copies);

	if (copies > 0)
		layout_add(layout, (struct mount_op){ MOUNT_COVER, SSH_CONFIG, .source = text });
}

void etc_add(struct layout *layout, const struct plan *plan)
{
	layout->reason = REASON_PADDOCK;
	add_profile(layout, plan);
	if (geteuid() != 0 && !plan->rootfs)
		add_ssh_config(layout);
}
