#include "paddock/git/stub.h"

#include <sys/stat.h>
#include <unistd.h>

#include "paddock/base/fs.h"
#include "paddock/base/json.h"
#include "paddock/base/path.h"
#include "paddock/base/tree.h"
#include "paddock/base/units.h"
#include "paddock/base/user.h"
#include "paddock/git/config.h"
#include "paddock/git/externals.h"
#include "paddock/git/object.h"

bool git_uses_sha256(const char *folder)
{
	scoped_free char *file = path_join(folder, "config");
	scoped_git_config struct git_config config = { 0 };

	git_config_load(&config, file);

	const char *format = git_config_get(&config, "extensions", "objectformat");
	return format && str_eq(format, "sha256");
}

char *git_stub_settings(const char *folder)
{
	return xasprintf("[core]\n\trepositoryformatversion = 1\n\tcommitGraph = "
			 "false\n\tmultiPackIndex = false\n"
			 "[pack]\n\tuseBitmaps = false\n%s",
			 git_uses_sha256(folder) ? "[extensions]\n\tobjectformat = sha256\n" : "");
}

static int write_file(const struct git_stub *stub, const char *name, const char *text,
		      struct error *err)
{
	scoped_free char *path = path_join(stub->path, name);
	scoped_fd int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);

	if (file < 0 || fd_write_all(file, text, strlen(text)) < 0)
		return error_errno(err, "cannot write %s", path);
	return 0;
}

void git_shallow_ends(const char *folder, struct strv *ids)
{
	scoped_fd int dir = fs_open_exact(folder, O_PATH | O_DIRECTORY);
	scoped_free char *text = fs_read_beneath(dir, "shallow", 16 * MIB);

	for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
		if (git_is_object_id(line))
			strv_push(ids, line);
}

/* The folders that runs keep their own repositories in are believed in nothing. */
static bool is_users(const char *folder)
{
	for (const char *at = folder; (at = strstr(at, "/runs/")); at++)
		if (str_after(at, "/runs/run-") || str_after(at, "/runs/.run-"))
			return false;
	return true;
}

int git_stub_lend_objects(struct git_stub *stub, const char *folder, struct error *err)
{
	scoped_free char *objects = path_join(folder, "objects");
	scoped_json json_object *quoted = json_object_new_string(objects);
	scoped_free char *line = xasprintf("%s\n", json_exact(quoted, NULL));
	scoped_fd int dir = fs_open_exact(objects, O_PATH | O_DIRECTORY);
	size_t known = stub->readable.count;

	if (is_users(folder))
		git_list_stores(folder, &stub->readable);
	if (dir < 0 && stub->readable.count == known)
		return 0;
	strv_push(&stub->readable, objects);
	return write_file(stub, "objects/info/alternates", line, err);
}

int git_stub_borrow(struct git_stub *stub, const char *folder, struct error *err)
{
	scoped_strv struct strv ends = { 0 };
	scoped_buf struct buf shallow = { 0 };

	git_shallow_ends(folder, &ends);
	strv_each(end, &ends)
		buf_printf(&shallow, "%s\n", end);
	if (ends.count > 0 && write_file(stub, "shallow", buf_text(&shallow), err) < 0)
		return -1;
	return git_stub_lend_objects(stub, folder, err);
}

int git_stub_open(struct git_stub *stub, const char *folder, struct error *err)
{
	static const char *const folders[] = { "refs", "objects", "objects/info", "objects/pack" };
	scoped_free char *path = path_for_temporary("paddock-git");
	scoped_free char *settings = git_stub_settings(folder);

	if (!mkdtemp(path))
		return error_errno(err, "cannot create %s", path);
	stub->path = fs_resolve(path);

	scoped_fd int dir = fs_open_folder(AT_FDCWD, path);
	for (size_t i = 0; i < ARRAY_LEN(folders); i++)
		mkdirat(dir, folders[i], 0700);
	if (write_file(stub, "config", settings, err) < 0 ||
	    write_file(stub, "HEAD", GIT_NO_BRANCH "\n", err) < 0)
		return -1;
	return git_stub_borrow(stub, folder, err);
}

static void link_tables(struct git_stub *stub, int to, const char *folder)
{
	scoped_free char *tables = path_join(folder, "reftable");
	scoped_fd int from = fs_open_exact(tables, O_RDONLY | O_DIRECTORY);
	scoped_strv struct strv names = { 0 };

	if (from >= 0 && fs_list(from, ".", &names) == 0)
		strv_push(&stub->readable, tables);
	strv_each(name, &names) {
		scoped_free char *table = path_join(tables, name);

		if (symlinkat(table, to, name) < 0)
			continue; /* the upper layer has it */
	}
}

int git_stub_use_tables(struct git_stub *stub, const char *folder, const char *below,
			struct error *err)
{
	scoped_free char *own = path_join(stub->path, "reftable");
	scoped_free char *tables = path_join(folder, "reftable");

	if (tree_remove(AT_FDCWD, own, err) < 0 ||
	    (!stub->has_tables &&
	     write_file(stub, "config", "[extensions]\n\trefstorage = reftable\n", err) < 0))
		return -1;
	stub->has_tables = true;
	if (!below) {
		scoped_fd int real = fs_open_exact(tables, O_PATH | O_DIRECTORY);

		strv_push(&stub->readable, tables);
		if (real < 0 || symlink(tables, own) < 0)
			return error_errno(err, "cannot read %s", tables);
		return 0;
	}

	scoped_fd int to = mkdir(own, 0700) < 0 ? -1 : fs_open_folder(AT_FDCWD, own);
	link_tables(stub, to, folder);
	link_tables(stub, to, below);
	return to < 0 ? error_errno(err, "cannot create %s", own) : 0;
}

void git_tool_begin(struct tool *tool, const char *git_folder, const char *words)
{
	strv_push(&tool->argv, "git");
	strv_split(&tool->argv, words, " ");
	strv_split(&tool->environment,
		   "GIT_CONFIG_NOSYSTEM=1 GIT_CONFIG_GLOBAL=/dev/null GIT_NO_REPLACE_OBJECTS=1 "
		   "GIT_ATTR_NOSYSTEM=1",
		   " ");
	strv_printf(&tool->environment, "GIT_DIR=%s", git_folder);
	strv_push(&tool->writable, git_folder);
}

static void pass_setting(struct tool *tool, int *count, const char *key, const char *value)
{
	strv_printf(&tool->environment, "GIT_CONFIG_KEY_%d=%s", *count, key);
	strv_printf(&tool->environment, "GIT_CONFIG_VALUE_%d=%s", (*count)++, value);
}

void git_tool_use_filters(struct tool *tool, const char *common, const char *storage,
			  bool are_required)
{
	scoped_free char *file = path_join(common, "config");
	scoped_git_config struct git_config config = { 0 };
	int count = 0;

	git_config_load_user(&config);
	git_config_load(&config, file);
	for (const struct git_setting *setting = config.settings;
	     setting < config.settings + config.count; setting++) {
		if (!str_eq(setting->section, "filter") || !setting->subsection ||
		    !setting->value || (!are_required && str_eq(setting->name, "required")))
			continue;

		scoped_free char *key = xasprintf("filter.%s.%s", setting->subsection,
						  setting->name);
		pass_setting(tool, &count, key, setting->value);
	}
	pass_setting(tool, &count, "lfs.skipdownloaderrors", "true");
	pass_setting(tool, &count, "lfs.storage", storage);
	strv_printf(&tool->environment, "GIT_CONFIG_COUNT=%d", count);
}

void git_stub_tool(const struct git_stub *stub, const char *words, struct tool *tool)
{
	git_tool_begin(tool, stub->path, words);
	strv_extend(&tool->readable, &stub->readable);
	tool->is_users = stub->has_tables;
}

void git_stub_close(struct git_stub *stub)
{
	if (stub->path)
		tree_remove(AT_FDCWD, stub->path, IGNORED);
	free(stub->path);
	strv_free(&stub->readable);
	*stub = (struct git_stub){ 0 };
}
