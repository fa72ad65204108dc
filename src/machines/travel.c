#include "travel.h"

#include <sys/file.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "paddock/base/digest.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/tree.h"
#include "paddock/base/units.h"
#include "paddock/base/user.h"
#include "paddock/client/local.h"
#include "paddock/git/user.h"
#include "paddock/secrets/secrets.h"

#define KEY_DIGITS 10

static const struct field travel_fields[] = {
	FIELD(struct travel, key, NULL),
	FIELD(struct travel, workspace, "workspace"),
	FIELD(struct travel, branches, "branches"),
	FIELD(struct travel, copies, "copies"),
	FIELDS_END,
};

void travel_free(struct travel *travel)
{
	fields_free(travel_fields, travel);
}

bool is_commit_id(const char *text)
{
	return (strlen(text) == 40 || strlen(text) == 64) &&
	       !text[strspn(text, "0123456789abcdef")];
}

static char *locate(const struct far *far, const char *key)
{
	return xasprintf("%s/travels/%s/%s.json", local_state_path(far->here), far->machine.name,
			 key);
}

static bool load(struct travel *travel, const struct far *far, const char *key)
{
	scoped_free char *path = locate(far, key);
	scoped_free char *text = fs_read(AT_FDCWD, path, 16 * MIB);
	scoped_json json_object *object = text ? json_parse_own(text, strlen(text), IGNORED) : NULL;

	*travel = (struct travel){ xstrdup(key), .copies = json_object_new_object() };
	fields_read(travel_fields, travel, object);
	return travel->workspace != NULL;
}

bool travel_find(struct travel *travel, const struct far *far, const struct run *run)
{
	return run->plan.workspace && load(travel, far, path_base(run->plan.workspace));
}

int travel_reload(struct travel *travel, const struct far *far, struct error *err)
{
	scoped_free char *key = TAKE(travel->key);
	scoped_free char *path = locate(far, key);
	scoped_free char *folder = path_parent(path);
	scoped_fd int lock = fs_make_folders(folder, err) < 0 ? -1 :
								fs_open_folder(AT_FDCWD, folder);

	if (lock < 0 || flock(lock, LOCK_EX) < 0)
		return error_errno(err, "cannot lock %s", folder);
	travel_free(travel);
	load(travel, far, key);
	return fd_take(&lock);
}

int travel_save(const struct travel *travel, const struct far *far, struct error *err)
{
	scoped_free char *path = locate(far, travel->key);
	scoped_free char *folder = path_parent(path);
	scoped_json json_object *object = fields_to_json(travel_fields, travel);
	scoped_fd int dir = fs_make_folders(folder, err) < 0 ? -1 :
							       fs_open_folder(AT_FDCWD, folder);
	size_t length;
	const char *text = json_exact(object, &length);

	return dir < 0 ? -1 : fs_replace(dir, path_base(path), text, length, err);
}

static void add_answer(json_object *asked, const char *key, const char *workspace,
		       const char *words)
{
	scoped_free char *answer = user_git_ask(workspace, words, NULL, IGNORED);

	json_set_string(asked, key, answer);
}

/* The revisions, as pack-objects takes them, that leave out what the machine has. */
static void add_known(const char *workspace, json_object *tips, struct buf *revisions)
{
	scoped_buf struct buf ids = { 0 };
	scoped_buf struct buf found = { 0 };
	scoped_tool struct tool git = { .input = &ids };
	scoped_strv struct strv lines = { 0 };
	json_object *tip;

	json_each(tip, tips)
		if (is_commit_id(json_string(tip, "")))
			buf_printf(&ids, "%s\n", json_string(tip, ""));
	user_git(&git, workspace, "cat-file --batch-check=%(objectname)", NULL);
	strv_push(&git.environment, "GIT_NO_LAZY_FETCH=1");
	tool_run(&git, 0, &found, IGNORED);
	strv_split(&lines, buf_text(&found), "\n");
	strv_each(line, &lines)
		if (is_commit_id(line))
			buf_printf(revisions, "^%s\n", line);
}

/* The pack flows as it is made, and so may have any size. */
static int send_pack(const struct far *far, const char *workspace, struct far_call *call,
		     const struct buf *revisions, struct error *err)
{
	scoped_fd int listed = memfd_create("revisions", MFD_CLOEXEC);
	scoped_fd int reader = -1;
	scoped_fd int writer = -1;

	if (fd_write_all(listed, revisions->data, revisions->length) < 0 ||
	    lseek(listed, 0, SEEK_SET) < 0)
		return error_errno(err, "cannot list the commits to send");

	pid_t git = fd_pipe(&reader, &writer, err) < 0 ?
			    -1 :
			    spawn(&(struct spawn){ .given = FDS(listed, writer, FD_NULL) }, err);
	if (git == 0)
		spawn_exec("git",
			   (char *[]){ "git", "-C", (char *)workspace, "pack-objects", "-q",
				       "--revs", "--thin", "--stdout", NULL },
			   environ);
	fd_close(&writer);
	call->input = &reader;

	int result = git < 0 ? -1 : far_call(far, call, err);
	call->input = NULL;
	spawn_kill(&git);
	return result;
}

struct shipment {
	const char *branch;
	const char *with; /* a commit on top of it; or NULL */
	bool checks_out;
	char *path; /* there; is set, for the caller to own */
};

static int ship(const struct travel *travel, const struct far *far, struct shipment *shipment,
		struct error *err)
{
	const char *workspace = travel->workspace;
	scoped_free char *ref = xasprintf("refs/heads/%s", shipment->branch);
	scoped_free char *tip = user_git_ask(workspace, "rev-parse --verify", WORDS(ref), err);
	scoped_free char *shallow = user_git_ask(
		workspace, "rev-parse --path-format=absolute --git-path shallow", NULL, IGNORED);
	scoped_free char *boundary = shallow ? fs_read(AT_FDCWD, shallow, 16 * MIB) : NULL;
	scoped_far_call struct far_call opening = { .asked = far_ask("openDepot", NULL) };
	scoped_far_call struct far_call filling = { .asked = far_ask("fillDepot", NULL) };
	scoped_buf struct buf revisions = { 0 };

	json_set_string(opening.asked, "key", travel->key);
	add_answer(opening.asked, "user.name", workspace, "config user.name");
	add_answer(opening.asked, "user.email", workspace, "config user.email");
	add_answer(opening.asked, "objectFormat", workspace, "rev-parse --show-object-format");
	if (!tip || far_call(far, &opening, err) < 0)
		return -1;
	shipment->path = xstrdup(json_get_string(opening.result, "path", ""));
	buf_printf(&revisions, "%s\n", shipment->with ? shipment->with : tip);
	add_known(workspace, json_get(opening.result, "tips", json_type_array), &revisions);
	json_set_string(filling.asked, "key", travel->key);
	json_set_string(filling.asked, "branch", shipment->branch);
	json_set_string(filling.asked, "tip", tip);
	json_set_string(filling.asked, "with", shipment->with);
	json_set_string(filling.asked, "shallow", boundary);
	json_set_bool(filling.asked, "checksOut", shipment->checks_out);
	return send_pack(far, workspace, &filling, &revisions, err);
}

int travel_refresh(const struct travel *travel, const struct far *far, struct error *err)
{
	strv_each(branch, &travel->branches) {
		struct shipment shipment = { .branch = branch };
		scoped_free char *ref = xasprintf("refs/heads/%s", branch);
		int result = user_git_do(travel->workspace, "show-ref -q --verify", WORDS(ref),
					 IGNORED) < 0 ?
				     0 :
				     ship(travel, far, &shipment, err);

		free(shipment.path);
		if (result < 0)
			return -1;
	}
	return 0;
}

/* Under any name, as after a rename. */
static bool is_committed(const char *workspace, const char *path)
{
	scoped_free char *id = user_git_ask(workspace, "hash-object --", WORDS(path), IGNORED);
	scoped_free char *listing =
		id ? user_git_ask(workspace, "ls-tree -r --object-only HEAD", NULL, IGNORED) : NULL;

	return listing && strstr(listing, id);
}

/* A secret that is committed goes with the history in any case. */
static bool has_new_secret(const char *workspace, const char *path)
{
	scoped_fd int top = fs_open_folder(AT_FDCWD, workspace);
	scoped_fd int file = fs_open_beneath(top, path, O_RDONLY | O_NONBLOCK);
	scoped_secrets struct secrets found = { 0 };
	scoped_buf struct buf text = { 0 };

	if (file < 0 || !secrets_may_be_in(path))
		return false;
	if (fd_read_all(file, &text, SECRETS_FILE_MAX_BYTES) < 0)
		return secrets_are_likely_in(path);
	if (!secrets_find(&found, path, &text) || is_committed(workspace, path))
		return false;

	scoped_free char *name = xasprintf("HEAD:%s", path);
	scoped_free char *old = user_git_ask(workspace, "cat-file blob", WORDS(name), IGNORED);

	strv_extend(&found.values, &found.lines);
	strv_each(value, &found.values)
		if (!old || !strstr(old, value))
			return true;
	return !old;
}

/* With an index of its own. Appends what it prints. */
static int run_git(const char *workspace, const char *index, const char *words,
		   const struct buf *input, struct buf *output, struct error *err)
{
	scoped_tool struct tool git = { .input = input };

	user_git(&git, workspace, words, NULL);
	strv_printf(&git.environment, "GIT_INDEX_FILE=%s", index);
	return tool_run(&git, 0, output, err);
}

static int stage_changes(const char *workspace, const char *index, struct progress progress,
			 struct buf *tree, struct error *err)
{
	scoped_buf struct buf listed = { 0 };
	scoped_buf struct buf chosen = { 0 };
	scoped_strv struct strv entries = { 0 };
	scoped_tool struct tool status = { 0 };

	user_git(&status, workspace,
		 "--no-optional-locks status --porcelain -z -uall --no-renames --ignore-submodules",
		 NULL);
	if (tool_run(&status, 0, &listed, err) < 0)
		return -1;
	tool_split(&listed, &entries);
	strv_each(entry, &entries) {
		const char *path = entry + strlen("?? ");

		if (str_ends_in(path, "/"))
			progress_tell(progress, "%s is a repository of its own, and stays here",
				      path);
		else if (has_new_secret(workspace, path))
			progress_tell(progress,
				      "%s has a secret, so your uncommitted version stays here",
				      path);
		else
			buf_append(&chosen, path, strlen(path) + 1);
	}
	if (chosen.length == 0)
		return 0;
	if (run_git(workspace, index, "read-tree HEAD", NULL, NULL, err) < 0 ||
	    run_git(workspace, index, "update-index --add --remove --replace -z --stdin", &chosen,
		    NULL, err) < 0)
		return -1;
	return run_git(workspace, index, "write-tree", NULL, tree, err);
}

/* Sets `*commit`, for the caller to own, unless nothing is uncommitted. It is on no branch. */
static int commit_changes(const char *workspace, struct progress progress, char **commit,
			  struct error *err)
{
	scoped_free char *folder = path_for_temporary("paddock-index");
	scoped_buf struct buf tree = { 0 };

	if (!mkdtemp(folder))
		return error_errno(err, "cannot make %s", folder);

	scoped_free char *index = path_join(folder, "index");
	int result = stage_changes(workspace, index, progress, &tree, err);

	tree_remove(AT_FDCWD, folder, IGNORED);
	if (result < 0 || tree.length == 0)
		return result;
	buf_truncate(&tree, tree.length - 1);
	*commit = user_git_ask(workspace,
			       "-c user.name=Paddock -c user.email=paddock@localhost commit-tree "
			       "--no-gpg-sign -p HEAD -m Uncommitted",
			       WORDS(tree.data), err);
	return *commit ? 0 : -1;
}

/* It tells this repository from those of the same name, here and on other machines. */
static char *make_key(const char *workspace)
{
	struct utsname system = { 0 };
	char digest[DIGEST_TEXT_SIZE];

	uname(&system);

	scoped_free char *place = xasprintf("%s:%s", system.nodename, workspace);
	digest_bytes(place, strlen(place), digest);
	return xasprintf("%.60s-%.*s", path_base(workspace), KEY_DIGITS, digest);
}

int travel_begin(const struct far *far, const char *workspace, struct progress progress,
		 struct strv *options, struct error *err)
{
	scoped_free char *branch = user_git_ask(workspace, "symbolic-ref -q --short HEAD", NULL,
						IGNORED);
	scoped_free char *key = make_key(workspace);
	scoped_free char *with = NULL;
	scoped_travel struct travel travel = { 0 };

	if (!branch || user_git_do(workspace, "rev-parse -q --verify HEAD", NULL, IGNORED) < 0)
		return error_set(err,
				 "work travels on a branch with a commit, and %s is on none; -C "
				 "DIR names a folder on %s",
				 workspace, far->machine.name);
	if (fs_has(workspace, ".gitmodules"))
		progress_tell(progress, "submodules stay here, and are empty on %s",
			      far->machine.name);
	travel.key = TAKE(key);

	scoped_fd int lock = travel_reload(&travel, far, err);
	if (lock < 0)
		return -1;
	str_replace(&travel.workspace, workspace);
	strv_push_unique(&travel.branches, branch);
	if (commit_changes(workspace, progress, &with, err) < 0 ||
	    travel_save(&travel, far, err) < 0)
		return -1;

	struct shipment shipment = { branch, with, .checks_out = true };
	int result = ship(&travel, far, &shipment, err);
	scoped_free char *path = shipment.path;

	if (result < 0)
		return error_context(err, "cannot send %s to %s", branch, far->machine.name);
	strv_printf(options, "--workspace=%s", path);
	strv_push(options, "--mode=worktree");
	if (with)
		strv_printf(options, "--with=%s", with);
	return fd_take(&lock);
}
