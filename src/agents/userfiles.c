#include "userfiles.h"

#include <errno.h>
#include <unistd.h>

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/user.h"
#include "paddock/files/userfile.h"
#include "paddock/policy/document.h"

char *user_file_find(const struct plan *plan, json_object *profile, const char *name)
{
	const char *folder = json_get_string(profile, "folder", NULL);
	const char *moved = user_getenv(json_get_string(profile, "folderEnv", ""));
	const char *other = user_getenv(json_get_string(profile, "homeEnv", ""));
	const char *below = folder ? path_below(name, folder) : NULL;
	scoped_free char *home = user_home();
	scoped_free char *path = moved ? path_join(moved, below ? below : name) :
					 path_join(other ? other : home, name);

	return !plan->is_login && !plan->is_trial && path[0] == '/' && access(path, F_OK) == 0 ?
		       TAKE(path) :
		       NULL;
}

char *user_file_read(const char *path, const struct plan *plan, struct error *err)
{
	scoped_free char *text = fs_read_text(AT_FDCWD, path, USER_FILE_MAX_BYTES);

	if (!text || user_file_is_off_limits(path, plan)) {
		errno = text ? ELOOP : errno;
		error_errno(err, "cannot read %s", path);
		return NULL;
	}
	return TAKE(text);
}

json_object *user_file_read_json(const char *path, const struct plan *plan, struct error *err)
{
	scoped_document struct document document = { 0 };
	scoped_buf struct buf bytes = { 0 };
	scoped_free char *text = user_file_read(path, plan, err);

	if (!text)
		return NULL;
	buf_puts(&bytes, text[strspn(text, " \t\r\n")] ? text : "{}");

	json_object *plain = json_parse(bytes.data, bytes.length, err);
	return plain || document_parse(&document, path, &bytes, err) < 0 ? plain :
									   TAKE(document.root);
}

json_object *user_file_read_option(const char *value, const struct plan *plan, struct error *err)
{
	scoped_free char *path = value[strspn(value, " ")] == '{' ?
					 NULL :
					 user_expand(plan->cwd ? plan->cwd : "/", value);

	return path ? user_file_read_json(path, plan, err) : json_parse(value, strlen(value), err);
}

bool user_file_is_writable(const char *path, const struct plan *plan)
{
	scoped_free char *real = fs_resolve(path);

	return (plan->workspace && path_within(real, plan->workspace)) ||
	       path_within_any(real, &plan->write);
}
