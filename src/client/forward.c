#include "paddock/client/forward.h"

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/user.h"
#include "paddock/git/tree.h"
#include "paddock/policy/document.h"
#include "paddock/policy/judge.h"

#include <unistd.h>

bool forward_has_shim(const char *name)
{
	scoped_free char *path = path_join(INSIDE_BIN, name);
	scoped_free char *target = str_eq(name, "paddock") ? NULL : fs_read_link(AT_FDCWD, path);

	return target != NULL;
}

/* Git works where each -C sends it. */
static char *working_folder(const struct strv *argv)
{
	char *folder = getcwd(NULL, 0);

	for (size_t i = 1; folder && str_eq(argv->items[0], "git") && i + 1 < argv->count &&
			   str_eq(argv->items[i], "-C");
	     i += 2) {
		scoped_free char *before = folder;

		folder = path_absolute(before, argv->items[i + 1]);
	}
	return folder;
}

/* The host gets none of our variables, so it would work on the folder's own repository. */
static bool is_led_elsewhere(const struct strv *argv, const char *folder)
{
	const char *named = str_eq(argv->items[0], "git") ? user_getenv("GIT_DIR") : NULL;

	if (!named)
		return false;

	scoped_free char *whole = path_absolute(folder, named);
	scoped_free char *real = fs_resolve(whole);
	scoped_free char *top = git_tree_top(folder);
	scoped_free char *own = top ? git_tree_folder(top) : NULL;
	return !own || !str_eq(own, real);
}

bool forward_applies(const struct strv *argv)
{
	scoped_free char *text = fs_read(AT_FDCWD, INSIDE_FORWARDS, 16 * DOCUMENT_MAX_BYTES);
	scoped_free char *here = getcwd(NULL, 0);
	scoped_free char *there = working_folder(argv);
	struct error unreadable;
	scoped_json json_object *told = text ? json_parse(text, strlen(text), &unreadable) : NULL;
	scoped_rulebook struct rulebook forwards = { 0 };
	scoped_strv struct strv folders = { 0 };

	json_get_strv(told, "folders", &folders);
	return here && there && path_within_any(here, &folders) &&
	       path_within_any(there, &folders) && !is_led_elsewhere(argv, there) &&
	       rulebook_from_json(&forwards, told, &unreadable) == 0 &&
	       judge_forward(&forwards, &(struct subject){ .argv = *argv });
}

char *forward_find_real(const char *name)
{
	const char *search_path = user_getenv("PATH");
	scoped_strv struct strv folders = { 0 };

	strv_split(&folders, search_path ? search_path : "/usr/local/bin:/usr/bin:/bin", ":");
	for (size_t i = 0; i < folders.count; i++) {
		scoped_free char *found = fs_find_program(name, folders.items[i]);
		scoped_free char *real = found ? realpath(found, NULL) : NULL;

		if (real && !path_within(real, INSIDE_BIN))
			return TAKE(found);
	}
	return NULL;
}
