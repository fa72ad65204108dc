#include "certificates.h"

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/units.h"
#include "paddock/files/userfile.h"
#include "paddock/sandbox/shares.h"

#define OPENING "-----BEGIN CERTIFICATE-----"
#define CLOSING "-----END CERTIFICATE-----"
#define FILE_MAX_BYTES (4 * MIB)
#define FOLDER_MAX_FILES 1000

/* Appends each, and no key that lies among them. */
static void pick_certificates(const char *text, struct strv *certificates)
{
	for (const char *end; (text = strstr(text, OPENING)) && (end = strstr(text, CLOSING));
	     text = end) {
		scoped_free char *one = xasprintf("%.*s" CLOSING "\n",
						  (int)MIN(end - text, 64 * KIB), text);

		if (!strstr(one, "PRIVATE KEY"))
			strv_adopt(certificates, TAKE(one));
	}
}

void certificates_read(const char *path, const char *known, struct buf *out)
{
	scoped_free char *text = fs_read(AT_FDCWD, path, FILE_MAX_BYTES);
	scoped_strv struct strv certificates = { 0 };

	pick_certificates(text ? text : "", &certificates);
	strv_each(one, &certificates)
		if (!strstr(known, one))
			buf_puts(out, one);
}

/* A file that also has a key is copied without it. */
static char *copy_certificates(struct layout *layout, const char *text)
{
	char *copy = xasprintf(INSIDE_ROOT "/certificates/%zu.pem", layout->count);
	scoped_strv struct strv certificates = { 0 };

	pick_certificates(text, &certificates);
	strv_each(one, &certificates)
		layout_add(layout,
			   (struct mount_op){ MOUNT_TEXT, copy, one, .reason = REASON_PADDOCK });
	return copy;
}

static bool holds_only_certificates(const char *folder)
{
	scoped_strv struct strv names = { 0 };

	if (fs_list_some(AT_FDCWD, folder, FOLDER_MAX_FILES, &names, NULL) < 0 ||
	    names.count >= FOLDER_MAX_FILES)
		return false;
	strv_each(name, &names) {
		scoped_free char *path = path_join(folder, name);
		scoped_free char *text = fs_read(AT_FDCWD, path, FILE_MAX_BYTES);

		if (!text || !strstr(text, "-----BEGIN ") || strstr(text, "PRIVATE KEY"))
			return false;
	}
	return names.count > 0;
}

char *certificates_bring(struct layout *layout, const struct plan *plan, const char *path)
{
	scoped_free char *real = realpath(path, NULL);
	scoped_free char *text = real ? fs_read(AT_FDCWD, real, FILE_MAX_BYTES) : NULL;

	if (!real || user_file_is_off_limits(path, plan) || !share_is_allowed(real) ||
	    !(text ? strstr(text, OPENING) != NULL : holds_only_certificates(real)))
		return NULL;
	if (text && strstr(text, "PRIVATE KEY"))
		return copy_certificates(layout, text);
	if (layout_shows(layout, real))
		layout_add_links(layout, path);
	else
		layout_share_as_named(layout, path, false);
	return xstrdup(path);
}
