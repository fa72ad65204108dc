#include "paddock/git/refs.h"

#include <fcntl.h>

#include "paddock/base/fd.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/units.h"
#include "paddock/git/tree.h"

#define HEADS "refs/heads/"
#define PACKED_MAX_BYTES (64 * MIB)
#define BRANCHES_MAX 10000
#define DEPTH_MAX 16

bool git_is_object_id(const char *text)
{
	size_t length = strspn(text, "0123456789abcdef");

	return !text[length] && (length == 40 || length == 64);
}

static char *read_loose(int dir, const char *ref)
{
	scoped_free char *text = fs_read_beneath(dir, ref, KIB);

	if (text)
		text[strcspn(text, "\n")] = '\0';
	return text && git_is_object_id(text) ? TAKE(text) : NULL;
}

/* All of them, or only the one that is `wanted`. */
static void add_packed(int dir, const char *prefix, const char *wanted, json_object *branches)
{
	scoped_free char *text = fs_read_beneath(dir, "packed-refs", PACKED_MAX_BYTES);

	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		const char *id = strsep(&line, " "), *name = line ? str_after(line, prefix) : NULL;

		if (name && (!wanted || str_eq(name, wanted)) && git_is_object_id(id) &&
		    json_object_object_length(branches) < BRANCHES_MAX)
			json_set_string(branches, name, id);
	}
}

static void add_loose(int dir, const char *ref, int depth, json_object *branches)
{
	scoped_fd int folder = depth < DEPTH_MAX ?
				       fs_open_beneath(dir, ref, O_RDONLY | O_DIRECTORY) :
				       -1;
	scoped_free char *id = folder < 0 && depth > 0 ? read_loose(dir, ref) : NULL;
	scoped_strv struct strv names = { 0 };

	if (id && !str_ends_in(ref, ".lock"))
		json_set_string(branches, ref + strlen(HEADS), id);
	if (folder >= 0)
		fs_list_some(folder, ".", BRANCHES_MAX, &names, NULL);
	for (size_t i = 0; i < names.count && json_object_object_length(branches) < BRANCHES_MAX;
	     i++) {
		scoped_free char *below = path_join(ref, names.items[i]);

		add_loose(dir, below, depth + 1, branches);
	}
}

void git_branches_load(int dir, json_object *branches)
{
	add_packed(dir, HEADS, NULL, branches);
	add_loose(dir, "refs/heads", 0, branches);
}

char *git_ref_read(int dir, const char *ref)
{
	scoped_json json_object *packed = json_object_new_object();
	char *id = read_loose(dir, ref);

	if (!id) {
		add_packed(dir, "", ref, packed);
		str_replace(&id, json_get_string(packed, ref, NULL));
	}
	return id;
}

char *git_head_commit(const char *top)
{
	scoped_free char *own = git_tree_folder(top);
	scoped_free char *file = own ? path_join(own, "HEAD") : NULL;
	scoped_free char *head = file ? fs_read_line(AT_FDCWD, file) : NULL;
	const char *branch = head ? str_after(head, "ref: " HEADS) : NULL;

	if (!branch)
		return head && git_is_object_id(head) ? TAKE(head) : NULL;

	scoped_free char *common = git_common_folder(own);
	scoped_fd int dir = fs_open_folder(AT_FDCWD, common ? common : own);
	return git_ref_read(dir, head + strlen("ref: "));
}
