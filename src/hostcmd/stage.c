#include "stage.h"

#include <glob.h>
#include <sched.h>
#include <strings.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "paddock/base/fs.h"
#include "paddock/base/mounttree.h"
#include "paddock/base/path.h"
#include "paddock/base/proc.h"
#include "paddock/base/units.h"
#include "paddock/base/user.h"
#include "paddock/git/change.h"
#include "paddock/git/refs.h"
#include "paddock/secrets/secrets.h"
#include "paddock/store/folder.h"
#include "programs.h"

#define STATE_MAX_BYTES (16 * MIB)
#define INCLUDE_DEPTH_MAX 4
#define NO_MOUNTS "would need mounts, and --isolation landlock has none"

/* The section of FOLDER_HOSTS_SETTINGS that lists the keys whose values replace the user's. */
#define REPLACED "replaced"

char *stage_users_path(const struct stage *stage, const char *path)
{
	const char *below = path_below(path, stage->run->plan.workspace);

	return below ? path_join(stage->users_workspace, below) : xstrdup(path);
}

char *stage_real_path(const struct stage *stage, const char *path)
{
	const char *below = path_below(path, stage->users_workspace);

	return below ? path_join(stage->run->plan.workspace, below) : NULL;
}

bool stage_is_runs(const struct stage *stage, const char *path)
{
	const char *below = path_below(path, stage->run->plan.workspace);

	if (path_within(path, stage->folder))
		return stage->runs_git && path_within(path, stage->runs_git);
	return below && !(stage->runs_git && path_within(below, ".git"));
}

/* Where the run has its HEAD and its index. The caller owns the result. */
static char *runs_own(const struct stage *stage)
{
	bool is_review = stage->run->plan.mode == MODE_REVIEW;
	const char *below = is_review ? path_below(stage->users.own, stage->users.common) : NULL;

	return path_join(stage->runs_git, below ? below : "");
}

struct git_folders stage_runs_folders(const struct stage *stage)
{
	return (struct git_folders){ .own = runs_own(stage), .common = xstrdup(stage->runs_git) };
}

struct git_folders stage_users_folders(const struct stage *stage)
{
	return (struct git_folders){ .own = stage_users_path(stage, stage->users.own),
				     .common = stage_users_path(stage, stage->users.common) };
}

/* Git replaces these without following a link, so they travel as copies. */
static void copy_state(const char *from_path, const char *to_path, const char *unless_path)
{
	scoped_fd int from = fs_open_exact(from_path, O_RDONLY | O_DIRECTORY);
	scoped_fd int to = fs_open_exact(to_path, O_RDONLY | O_DIRECTORY);
	scoped_fd int unless = unless_path ? fs_open_exact(unless_path, O_RDONLY | O_DIRECTORY) :
					     -1;
	scoped_strv struct strv names = { 0 };

	fs_list(from, ".", &names);
	strv_each(name, &names) {
		if (name[strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_")])
			continue;

		scoped_free char *text = fs_read_beneath(from, name, STATE_MAX_BYTES);
		scoped_free char *before = fs_read_beneath(unless, name, STATE_MAX_BYTES);
		if (text && !(before && str_eq(text, before)))
			fs_replace(to, name, text, strlen(text), IGNORED);
	}
	strv_free(&names);
	fs_list(unless, ".", &names);
	strv_each(name, &names)
		if (!fs_exists(from, name))
			unlinkat(to, name, 0);
}

static char *key_of(const struct git_setting *setting)
{
	return git_setting_describe(&(struct git_setting){ setting->section, setting->subsection,
							   setting->name, NULL });
}

static bool is_among(const struct git_setting *setting, const struct strv *keys)
{
	scoped_free char *key = key_of(setting);

	return strv_contains(keys, key);
}

static bool is_tracking(const struct git_setting *setting)
{
	return str_eq(setting->section, "branch") && setting->subsection && setting->value &&
	       (str_eq(setting->name, "remote") || str_eq(setting->name, "merge"));
}

static bool has_remote(const struct git_config *config, const char *name)
{
	for (const struct git_setting *each = config->settings;
	     each && each < config->settings + config->count; each++)
		if (str_eq(each->section, "remote") && each->subsection &&
		    str_eq(each->subsection, name))
			return true;
	return str_eq(name, ".");
}

/* A path of the user's into their workspace must not come to mean the run's file. */
static void add_users_setting(const struct stage *stage, struct git_setting *setting,
			      struct buf *text)
{
	bool is_hooks = git_setting_is(setting, "core", "hookspath");
	bool keeps_its_form = stage->run->plan.mode == MODE_REVIEW &&
			      (str_eq(setting->name, "refstorage") ||
			       str_eq(setting->name, "splitindex"));

	if ((is_hooks || git_setting_is_include(setting)) && setting->value &&
	    *setting->value != '~') {
		scoped_free char *whole = path_absolute(is_hooks ? stage->run->plan.workspace :
								   stage->users.common,
							setting->value);

		free(setting->value);
		setting->value = stage_users_path(stage, whole);
	}
	if (!is_tracking(setting) && (keeps_its_form || git_setting_suits_checkout(setting)))
		git_setting_format(text, setting);
}

static char *make_settings(const struct stage *stage)
{
	scoped_free char *common = stage_users_path(stage, stage->users.common);
	scoped_free char *own = stage_users_path(stage, stage->users.own);
	scoped_free char *shared = path_join(common, "config");
	scoped_free char *private = path_join(own, "config.worktree");
	scoped_free char *added = path_join(stage->run->dir, FOLDER_HOSTS_SETTINGS);
	scoped_free char *runs = path_join(stage->runs_git, "config");
	scoped_git_config struct git_config config = { 0 };
	scoped_git_config struct git_config tracking = { 0 };
	scoped_strv struct strv replaced = { 0 };
	struct buf text = { 0 };

	git_config_load(&config, shared);
	if (git_config_get(&config, "extensions", "worktreeconfig"))
		git_config_load(&config, private);

	size_t users = config.count;
	git_config_load(&config, added);
	for (size_t i = users; i < config.count; i++)
		if (str_eq(config.settings[i].section, REPLACED) && config.settings[i].value)
			strv_push(&replaced, config.settings[i].value);
	for (size_t i = 0; i < config.count; i++)
		if (i < users ? !is_among(&config.settings[i], &replaced) :
				!str_eq(config.settings[i].section, REPLACED))
			add_users_setting(stage, &config.settings[i], &text);
	git_config_load(&tracking, runs);
	for (const struct git_setting *each = tracking.settings;
	     each && each < tracking.settings + tracking.count; each++)
		if (is_tracking(each) &&
		    (str_eq(each->name, "merge") || has_remote(&config, each->value)))
			git_setting_format(&text, each);
	return buf_take(&text);
}

static int link_each(int dir, const char *folder, const char *names)
{
	scoped_strv struct strv each = { 0 };

	strv_split(&each, names, " ");
	strv_each(name, &each) {
		scoped_free char *target = path_join(folder, name);

		if (symlinkat(target, dir, name) < 0)
			return -1;
	}
	return 0;
}

static int link_all(const struct stage *stage, int dir, const char *own)
{
	scoped_free char *users = stage_users_path(stage, stage->users.common);
	scoped_fd int runs = fs_open_folder(AT_FDCWD, stage->runs_git);
	scoped_strv struct strv names = { 0 };

	mkdirat(runs, "logs", 0777);
	mkdirat(runs, "lfs", 0777);
	fs_list(AT_FDCWD, own, &names);
	strv_each(name, &names)
		if (str_after(name, "sharedindex.") && !strchr(name, ' ') &&
		    link_each(dir, own, name) < 0)
			return -1;
	if (link_each(dir, stage->runs_git, "objects refs packed-refs reftable logs shallow lfs") <
		    0 ||
	    link_each(dir, own, "index") < 0)
		return -1;
	return link_each(dir, users, "hooks info");
}

/* In place of the run's own list, which has a path that only it knows, and could have any. */
static int lend_objects(const struct stage *stage, struct error *err)
{
	scoped_free char *users = stage_users_path(stage, stage->users.common);
	scoped_free char *list = path_join(users, "objects/info/alternates");
	scoped_free char *lent = stage->run->plan.mode == MODE_WORKTREE ?
					 xasprintf("%s/objects\n", users) :
					 fs_read(AT_FDCWD, list, MIB);
	scoped_fd int runs = fs_open_folder(AT_FDCWD, stage->runs_git);
	scoped_fd int place = fs_open_making(runs, "objects/info/alternates", NULL);
	scoped_fd int tree = tree_new("tmpfs", NULL, 0);
	scoped_fd int info = tree_attach(tree, place, "") < 0 ? -1 : fs_open_folder(tree, ".");

	if (info < 0)
		return error_errno(err, "cannot lend the run's repository your objects");
	return lent ? fs_replace(info, "alternates", lent, strlen(lent), err) : 0;
}

/*
 * It leads to the run's objects, refs and index, and to the user's hooks, and has the user's
 * settings. Of the run's it takes only which branch tracks which.
 */
static int make_git_folder(struct stage *stage, struct error *err)
{
	scoped_free char *own = runs_own(stage);
	scoped_free char *first = path_join(stage->folder, "first");
	scoped_fd int dir = mkdir(stage->git, 0700) < 0 || mkdir(first, 0700) < 0 ?
				    -1 :
				    fs_open_folder(AT_FDCWD, stage->git);

	if (!str_eq(own, stage->runs_git) && git_has_reftable(stage->runs_git))
		return error_set(err, "a command on the host cannot use the refs of a review run "
				      "in a linked worktree with a reftable; use --mode worktree");
	if (dir < 0 || link_all(stage, dir, own) < 0)
		return error_errno(err, "cannot make a git folder for a command on the host");
	copy_state(own, stage->git, NULL);
	copy_state(stage->git, first, NULL);
	stage->first_settings = make_settings(stage);
	if (fs_replace(dir, "config", stage->first_settings, strlen(stage->first_settings), err) <
	    0)
		return -1;
	return lend_objects(stage, err);
}

/* All of a key's values, in order. The caller owns the result. */
static char *values_of(const struct git_config *config, const char *key)
{
	struct buf text = { 0 };

	for (size_t i = 0; i < config->count; i++) {
		scoped_free char *own = key_of(&config->settings[i]);

		if (str_eq(own, key))
			git_setting_format(&text, &config->settings[i]);
	}
	return buf_take(&text);
}

static void list_changed_keys(const struct git_config *one, const struct git_config *other,
			      struct strv *keys)
{
	for (size_t i = 0; i < one->count; i++) {
		scoped_free char *key = key_of(&one->settings[i]);
		scoped_free char *values = values_of(one, key);
		scoped_free char *others = values_of(other, key);

		if (!str_eq(values, others))
			strv_push_unique(keys, key);
	}
}

/* Drops those keys from the file, and appends `added`. */
static void update_file(const char *folder, const char *name, const struct strv *keys,
			const char *added)
{
	scoped_fd int dir = fs_open_exact(folder, O_RDONLY | O_DIRECTORY);
	scoped_free char *before = fs_read_beneath(dir, name, GIT_CONFIG_MAX_BYTES);
	scoped_git_config struct git_config old = { 0 };
	scoped_buf struct buf text = { 0 };

	if (keys->count == 0 || !git_config_parse(&old, before ? before : ""))
		return;
	for (size_t i = 0; i < old.count; i++)
		if (!is_among(&old.settings[i], keys))
			git_setting_format(&text, &old.settings[i]);
	buf_puts(&text, added);
	fs_replace(dir, name, buf_text(&text), text.length, IGNORED);
}

void stage_git_finish(const struct stage *stage)
{
	scoped_free char *own = runs_own(stage);
	scoped_free char *first = path_join(stage->folder, "first");
	scoped_free char *path = path_join(stage->git, "config");
	scoped_free char *changes = path_join(stage->run->dir, FOLDER_CHANGES);
	scoped_git_config struct git_config before = { 0 };
	scoped_git_config struct git_config now = { 0 };
	scoped_secrets struct secrets found = { 0 };
	scoped_strv struct strv keys = { 0 };
	scoped_buf struct buf values = { 0 };

	copy_state(stage->git, own, first);
	git_config_parse(&before, stage->first_settings);
	git_config_load(&now, path);
	list_changed_keys(&before, &now, &keys);
	list_changed_keys(&now, &before, &keys);
	for (size_t i = 0; i < now.count; i++)
		if (is_among(&now.settings[i], &keys))
			git_setting_format(&values, &now.settings[i]);
	update_file(stage->runs_git, "config", &keys,
		    buf_text(secrets_find(&found, ".git/config", &values) ? &found.shown :
									    &values));
	strv_each(key, &keys)
		git_setting_format(&values, &(struct git_setting){ (char[]){ REPLACED }, NULL,
								   (char[]){ "key" }, key });
	update_file(changes, path_base(FOLDER_HOSTS_SETTINGS), &keys, buf_text(&values));
}

bool stage_git_lacks_remote(const struct stage *stage, const char *name)
{
	scoped_free char *runs_file = path_join(stage->runs_git, "config");
	scoped_git_config struct git_config runs = { 0 };
	scoped_git_config struct git_config staged = { 0 };

	git_config_load(&runs, runs_file);
	git_config_parse(&staged, stage->first_settings);
	return has_remote(&runs, name) && !has_remote(&staged, name);
}

struct trees {
	int workspace, git;
};

static void trees_close(struct trees *trees)
{
	fd_close(&trees->workspace);
	fd_close(&trees->git);
}

static int refuse(struct error *err, const char *word, const char *why)
{
	error_set(err,
		  "%.100s %s, so it cannot act on this run's own files; apply its work first, or "
		  "use a live run",
		  word, why);
	return error_with_status(err, STATUS_DENIED);
}

/* Sets errno. A missing folder is made, in our own file system. */
static int attach(int tree, const char *path)
{
	mkdir(path, 0700);

	scoped_fd int place = fs_open_exact(path, O_PATH);
	return tree_attach(tree, place, "");
}

static int show(const char *source, const char *path, unsigned attributes)
{
	scoped_fd int tree = tree_clone(AT_FDCWD, source, attributes);

	return attach(tree, path);
}

static int show_empty(const char *path)
{
	scoped_fd int tree = tree_new("tmpfs", (const char *[]){ "mode", "0700", NULL }, 0);

	return attach(tree, path);
}

/* A .git that is no mount of the run's is one that it has made. */
static int take_trees(const struct stage *stage, struct trees *trees)
{
	const struct plan *plan = &stage->run->plan;
	scoped_free char *entry = path_join(plan->workspace, ".git");
	struct statx info;

	if (stage->users.own && statx(AT_FDCWD, entry, AT_SYMLINK_NOFOLLOW, 0, &info) == 0 &&
	    (info.stx_attributes & STATX_ATTR_MOUNT_ROOT) &&
	    (trees->git = tree_clone_alone(plan->mode == MODE_WORKTREE ? entry :
									 stage->users.common,
					   MOUNT_ATTR_NOSYMFOLLOW)) < 0)
		return -1;
	trees->workspace = tree_clone_alone(plan->workspace, 0);
	return trees->workspace;
}

/* An ordinary user has the right to mount only among the run's own ids. */
static int enter_namespace(const struct stage *stage, const struct host_task *task,
			   struct trees *trees)
{
	if ((unshare(CLONE_NEWNS) < 0 &&
	     (setns(task->users, CLONE_NEWUSER) < 0 || unshare(CLONE_NEWNS) < 0)) ||
	    mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0)
		return -1;

	scoped_fd int own = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
	if (own < 0 || setns(task->mounts, CLONE_NEWNS) < 0 || take_trees(stage, trees) < 0)
		return -1;
	return setns(own, CLONE_NEWNS);
}

/* Among those ids root's files look like a stranger's, which ssh refuses, so it gets copies. */
static void adopt_ssh_settings(const struct stage *stage, const char *path, int depth)
{
	scoped_free char *text = depth < INCLUDE_DEPTH_MAX ? fs_read(AT_FDCWD, path, MIB) : NULL;
	scoped_free char *real = fs_resolve(path);
	scoped_free char *copy = path_join(stage->folder, "ssh-XXXXXX");
	scoped_fd int file = text && depth > 0 ? mkostemp(copy, O_CLOEXEC) : -1;
	scoped_strv struct strv lines = { 0 };

	if (file >= 0 && fd_write_all(file, text, strlen(text)) == 0)
		show(copy, real, MOUNT_ATTR_RDONLY);
	strv_split(&lines, text ? text : "", "\r\n");
	strv_each(line, &lines) {
		scoped_strv struct strv words = { 0 };

		strv_split(&words, line, " \t=\"");
		for (size_t j = 1; j < words.count && strcasecmp(words.items[0], "include") == 0;
		     j++) {
			scoped_free char *pattern = path_absolute("/etc/ssh", words.items[j]);
			SCOPED(globfree) glob_t found = { 0 };

			glob(pattern, 0, NULL, &found);
			for (size_t k = 0; k < found.gl_pathc; k++)
				adopt_ssh_settings(stage, found.gl_pathv[k], depth + 1);
		}
	}
}

/* An engine would take the workspace's path for the user's own files. */
static void cut_off_engines(void)
{
	const char *own = user_getenv("XDG_RUNTIME_DIR");
	const char *const places[][2] = { { "/run", "docker.sock" },
					  { own, "docker.sock" },
					  { own, "podman/podman.sock" } };

	for (size_t i = 0; i < ARRAY_LEN(places); i++) {
		if (!places[i][0] || !fs_has(places[i][0], places[i][1]))
			continue;
		scoped_free char *path = path_join(places[i][0], places[i][1]);
		scoped_free char *real = fs_resolve(path);
		show("/dev/null", real, 0);
	}
}

/* What the user shares is the same inside and out. */
static void show_shared(const struct stage *stage, const struct strv *shared)
{
	for (size_t i = 0; i < shared->count; i++) {
		scoped_free char *real = fs_resolve(shared->items[i]);
		scoped_free char *users = stage_users_path(stage, real);
		bool is_within = !str_eq(users, real) && !str_eq(real, stage->run->plan.workspace);
		scoped_fd int tree = is_within ? tree_clone(AT_FDCWD, users, 0) : -1;
		scoped_fd int place = fs_open_exact(real, O_PATH);

		if (tree >= 0 && shared == &stage->run->plan.write)
			mount_setattr(tree, "", AT_EMPTY_PATH,
				      &(struct mount_attr){ .attr_clr = MOUNT_ATTR_RDONLY },
				      sizeof(struct mount_attr));
		tree_attach(tree, place, "");
	}
}

/* Git runs in each, with settings that the run can write. Empty, they seem not checked out. */
static int empty_nested(const struct stage *stage, const char *cwd, struct error *err)
{
	scoped_strv struct strv nested = { 0 };

	git_tree_find_nested(stage->run->plan.workspace, GIT_SEARCH_THOROUGH, &nested);
	strv_each(path, &nested) {
		if (path_within(cwd, path))
			return refuse(err, "git",
				      "would take the settings that the run has for this nested "
				      "repository");
		if (fs_is_folder(path) && show_empty(path) < 0)
			return error_errno(err, "cannot cover %s", path);
	}
	return 0;
}

static int show_git(struct stage *stage, int tree, struct error *err)
{
	scoped_free char *entry = path_join(stage->run->plan.workspace, ".git");
	scoped_free char *pointer = path_join(stage->folder, "pointer");
	scoped_free char *text = xasprintf("gitdir: %s\n", stage->git);
	scoped_fd int folder = fs_open_folder(AT_FDCWD, stage->folder);

	stage->runs_git = path_join(stage->folder, "run");
	if (attach(tree, stage->runs_git) < 0)
		return error_errno(err, "cannot show the run's repository");
	if (make_git_folder(stage, err) < 0 ||
	    fs_replace(folder, "pointer", text, strlen(text), err) < 0)
		return -1;
	if (show(fs_is_folder(entry) ? stage->git : pointer, entry, 0) < 0)
		return error_errno(err, "cannot cover %s", entry);
	return 0;
}

static int build(struct stage *stage, const struct host_task *task, struct error *err)
{
	const struct plan *plan = &stage->run->plan;
	SCOPED(trees_close) struct trees trees = { -1, -1 };

	if (enter_namespace(stage, task, &trees) < 0 || show_empty(stage->folder) < 0 ||
	    show(plan->workspace, stage->users_workspace, MOUNT_ATTR_RDONLY) < 0 ||
	    attach(trees.workspace, plan->workspace) < 0)
		return error_errno(err, "cannot give a command on the host the run's files");
	show_shared(stage, &plan->read);
	show_shared(stage, &plan->write);
	if (geteuid() != 0)
		adopt_ssh_settings(stage, "/etc/ssh/ssh_config", 0);
	return trees.git < 0 ? 0 : show_git(stage, trees.git, err);
}

/* Such a command is given an empty folder, and must name no file of the workspace. */
static int stay_off(const struct stage *stage, const struct strv *words, const char *cwd,
		    const char *why, struct error *err)
{
	for (size_t i = 1; i < words->count; i++)
		if (path_within(words->items[i], stage->run->plan.workspace) ||
		    words->items[i][0] == '.' ||
		    (words->items[i][0] != '/' && fs_has(cwd, words->items[i])))
			return refuse(err, words->items[0], why);
	mkdir(stage->folder, 0700);
	return chdir(stage->folder) < 0 ? error_errno(err, "cannot enter %s", stage->folder) : 0;
}

int stage_enter(struct stage *stage, const struct host_task *task, struct error *err)
{
	scoped_strv struct strv argv = { 0 };
	scoped_strv struct strv words = { 0 };
	char *folder = path_join(task->run->dir, FOLDER_STAGE);

	*stage = (struct stage){ task->run, folder, path_join(folder, "user"),
				 .git = path_join(folder, "git"),
				 .users = git_folders_find(task->run->plan.workspace) };
	json_get_strv(task->details, "argv", &argv);
	command_split_words(&argv, &words);

	const char *elsewhere = program_works_elsewhere(&words);
	if (elsewhere)
		return refuse(err, elsewhere,
			      "has another process open the paths, where your own files lie");
	if (program_changes_user(argv.items[0]))
		return stay_off(stage, &words, task->cwd,
				"changes its user, which it can do only among your own files", err);
	if (!plan_promises(&task->run->plan)->mounts)
		return program_uses_git(argv.items[0]) ?
			       refuse(err, argv.items[0], NO_MOUNTS) :
			       stay_off(stage, &words, task->cwd, NO_MOUNTS, err);
	if (build(stage, task, err) < 0 ||
	    (program_uses_git(argv.items[0]) && empty_nested(stage, task->cwd, err) < 0))
		return -1;
	if (!str_eq(path_base(argv.items[0]), "docker"))
		cut_off_engines();
	return 1;
}
