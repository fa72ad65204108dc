#include "paddock/workspace/secrecy.h"

#include <unistd.h>

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/inbox/granted.h"
#include "paddock/inbox/inbox.h"
#include "paddock/sandbox/gituser.h"
#include "paddock/sandbox/sandbox.h"
#include "paddock/secrets/secrets.h"
#include "paddock/store/folder.h"
#include "paddock/store/grants.h"
#include "paddock/wire/socket.h"

#define NAMED_MAX 5
#define WORDS_MAX_BYTES 1000
#define MASKED_FORMS_MAX 200000

struct file {
	char *path;
	char *name;    /* which tells its format */
	char *altered; /* the text to show, whatever the file has; or NULL */
	int64_t changed_ns;
	bool is_covered;
	bool is_brought;    /* into a worktree, whose own copy never has the real text */
	bool is_given;	    /* by name, by a grant or by a person */
	bool was_uncovered; /* in the live run */
	int64_t own_ns;	    /* when the run last changed it, if nobody else ever has; or 0 */
	ino_t inode;
};

/* A request that has no answer yet. Any call of the inbox that may decide it frees it. */
struct asking {
	struct secrecy *secrecy;
	size_t file; /* its index */
	struct peer asker;
	struct ticket ticket;
};

struct secrecy {
	const struct part_context *with;
	struct guards *guards;
	struct file *files; /* the stand-in of each is named by its index */
	size_t count;
	bool serves_model;  /* which is a way out, besides those of the policy */
	struct strv untold; /* covered files that the agent does not know of */
};

struct secrecy *secrecy_open(const struct part_context *with, struct guards *guards)
{
	struct secrecy *secrecy = xcalloc(1, sizeof(*secrecy));
	scoped_strv struct strv ways = { 0 };

	*secrecy = (struct secrecy){ with, .guards = guards };
	granted_list_ways_out(with->run, with->state, &ways);
	with->run->has_way_out = ways.count > 0 && plan_promises(&with->run->plan)->files;
	return secrecy;
}

static struct file *find_file(const struct secrecy *secrecy, const char *path)
{
	for (size_t i = 0; i < secrecy->count; i++)
		if (str_eq(secrecy->files[i].path, path))
			return &secrecy->files[i];
	return NULL;
}

static bool leads_to(const struct strv *named, const char *path)
{
	for (size_t i = 0; i < named->count; i++) {
		scoped_free char *real = fs_resolve(named->items[i]);

		if (str_eq(real, path))
			return true;
	}
	return false;
}

static bool is_granted(const struct secrecy *secrecy, const char *path)
{
	const struct run *run = secrecy->with->run;
	scoped_grants struct grants stored = { 0 };

	grants_load(secrecy->with->state, &stored);
	for (size_t i = 0; i < stored.count; i++)
		if (stored.items[i].on == KIND_READ && str_eq(stored.items[i].match, path) &&
		    grant_holds(&stored.items[i], run->id, run->plan.workspace))
			return true;
	return false;
}

static struct stat stat_of(const char *path)
{
	struct stat info = { 0 };

	lstat(path, &info);
	return info;
}

static struct file *add_file(struct secrecy *secrecy, const char *path, const char *name)
{
	const struct plan *plan = &secrecy->with->run->plan;

	secrecy->files = xgrow(secrecy->files, secrecy->count, sizeof(struct file));
	secrecy->files[secrecy->count] = (struct file){ xstrdup(path), xstrdup(name),
							.is_given = leads_to(&plan->read, path) ||
								    leads_to(&plan->write, path) ||
								    is_granted(secrecy, path) };
	return &secrecy->files[secrecy->count++];
}

/* The run's record is masked too, and a rerun must find the same paths in it. */
static void mask_values(struct run *run, struct secrets *found)
{
	scoped_strv struct strv paths = { 0 };

	strv_push(&paths, run->plan.cwd);
	strv_push(&paths, run->dir);
	strv_extend(&paths, &run->plan.hide);
	strv_extend(&paths, &run->plan.read);
	strv_extend(&paths, &run->plan.write);

	scoped_free char *spared = strv_join(&paths, "\n");
	for (size_t i = 0; i < found->values.count; i++)
		if (strstr(spared, found->values.items[i]))
			found->values.items[i][0] = '\0';
	if (run->redactor.forms.count < MASKED_FORMS_MAX)
		secrets_mask_in(found, &run->redactor);
}

/* In place, since the run has that very file mounted. */
static int write_stand_in(const struct secrecy *secrecy, const struct file *file,
			  const struct buf *text, mode_t mode)
{
	scoped_free char *name = xasprintf(FOLDER_STAND_INS "/%td", file - secrecy->files);
	scoped_fd int copy = openat(secrecy->with->dir, name, O_WRONLY | O_CREAT | O_CLOEXEC,
				    0600 | mode);

	return copy < 0 || fd_write_all(copy, buf_text(text), text->length) < 0 ?
		       -1 :
		       ftruncate(copy, (off_t)text->length);
}

/* One that cannot be read, or has grown too large, is shown as one stand-in. */
static int read_afresh(const struct secrecy *secrecy, struct file *file)
{
	scoped_fd int root = fs_open_folder(AT_FDCWD, "/");
	struct node node = node_at(root, file->path + 1);
	scoped_secrets struct secrets found = { 0 };
	scoped_buf struct buf text = { 0 };

	if (node.changed_ns == file->changed_ns && (node.changed_ns || !file->altered))
		return 0;
	file->changed_ns = node.changed_ns;
	file->inode = node.type == NODE_FILE ? stat_of(file->path).st_ino : file->inode;
	if (file->altered)
		buf_puts(&text, file->altered);
	else if (node.type == NODE_ABSENT)
		return 0;
	else if (node.type != NODE_FILE || node_read(&node, &text, SECRETS_FILE_MAX_BYTES) < 0)
		buf_puts(&found.shown, STAND_IN "\n");
	if (found.shown.length == 0 && secrets_find(&found, file->name, &text))
		mask_values(secrecy->with->run, &found);

	bool is_plain = found.shown.length == 0 || file->is_given ||
			!secrecy->with->run->has_way_out;
	return file->is_covered ? write_stand_in(secrecy, file, is_plain ? &text : &found.shown,
						 node.mode & 0777) :
				  0;
}

static int cover(struct secrecy *secrecy, struct file *file, struct layout *layout,
		 struct error *err)
{
	scoped_free char *source = xasprintf(INSIDE_STAND_INS "/%td", file - secrecy->files);

	file->is_covered = true;
	file->changed_ns = -1;
	if (read_afresh(secrecy, file) < 0)
		return error_errno(err, "cannot write a stand-in for %s", file->path);
	layout_add(layout,
		   (struct mount_op){ MOUNT_STAND_IN, file->path, source,
				      .reason = file->altered ? REASON_PROJECT : REASON_STAND_IN });
	if (!file->altered && secrecy->with->run->has_way_out && !file->is_given)
		strv_push(&secrecy->untold, plan_short_path(&secrecy->with->run->plan, file->path));
	return 0;
}

/* A run that keeps its changes apart has its own copy of git's settings, and may have of others. */
static bool is_out_of_sight(const struct secrecy *secrecy, const char *path)
{
	const struct plan *plan = &secrecy->with->run->plan;
	SCOPED(git_folders_free)
	struct git_folders git = plan_keeps_changes(plan) ? git_folders_find(plan->workspace) :
							    (struct git_folders){ 0 };
	const char *in_git = git.common ? path_below(path, git.common) : NULL;

	return path_within_any(path, &plan->hide) ||
	       (in_git && str_eq(in_git, "config") &&
		(secrecy->with->run->has_way_out || plan->key));
}

/* Covers those that the run must not read, and notes the others as read. */
static int settle(struct secrecy *secrecy, struct layout *layout, struct error *err)
{
	struct run *run = secrecy->with->run;

	for (struct file *file = secrecy->files; file < secrecy->files + secrecy->count; file++) {
		if (file->is_covered || is_out_of_sight(secrecy, file->path))
			continue;
		/* With no mounts a checkout's own copy, which has stand-ins, is all that it gets.
		 */
		if (file->is_brought && !file->is_given && !plan_promises(&run->plan)->mounts)
			continue;

		bool is_kept_back = run->has_way_out && !file->is_given && !file->own_ns;
		if (!file->altered && !is_kept_back)
			strv_push_unique(&run->readable_secrets,
					 plan_short_path(&run->plan, file->path));
		if (plan_promises(&run->plan)->mounts &&
		    (file->altered || file->is_brought || is_kept_back)) {
			if (cover(secrecy, file, layout, err) < 0)
				return -1;
		}
	}
	return 0;
}

/* A stand-in moves with the folder that holds it. */
static struct file *find_or_follow(struct secrecy *secrecy, const char *path)
{
	struct file *known = find_file(secrecy, path);
	ino_t inode = known ? 0 : stat_of(path).st_ino;

	for (struct file *file = secrecy->files; inode && file < secrecy->files + secrecy->count;
	     file++) {
		if (!file->is_covered || file->inode != inode ||
		    stat_of(file->path).st_ino == inode ||
		    !str_eq(path_base(file->path), path_base(path)))
			continue;
		guards_follow(secrecy->guards, file->path, path);
		strv_adopt(&secrecy->with->run->mounts, mount_note_format(REASON_STAND_IN, path));
		str_replace(&file->path, path);
		return file;
	}
	return known;
}

/* An agent writes a file with a blank for a key, and asks the user to fill that in. */
static void add_found(struct secrecy *secrecy, const struct inspection *found)
{
	for (size_t i = 0; i < MIN(found->secrets.count, found->secret_names.count); i++) {
		const char *path = found->secrets.items[i];
		struct file *file = find_or_follow(secrecy, path);
		int64_t changed_ns = time_ns(stat_of(path).st_ctim);
		bool was_own = !file || file->own_ns;

		file = file ? file : add_file(secrecy, path, found->secret_names.items[i]);
		file->is_brought = secrecy->with->run->plan.mode == MODE_WORKTREE;
		if (was_own && file->own_ns != changed_ns)
			file->own_ns = found->are_secrets_users ? 0 : changed_ns;
	}
	secrecy_refresh(secrecy);
}

static char *list_some(const struct strv *paths)
{
	scoped_free char *some = strv_join(
		&(struct strv){ paths->items, MIN(paths->count, (size_t)NAMED_MAX) }, ", ");

	return paths->count > NAMED_MAX ?
		       xasprintf("%s and %zu more", some, paths->count - NAMED_MAX) :
		       TAKE(some);
}

static void add_if_secret(struct secrecy *secrecy, const char *path, const char *name)
{
	scoped_free char *text = fs_read(AT_FDCWD, path, SECRETS_FILE_MAX_BYTES);
	scoped_secrets struct secrets found = { 0 };

	if (text && secrets_find(&found, name, &(struct buf){ text, .length = strlen(text) }))
		add_file(secrecy, path, name);
}

/* A checkout has a copy of git's settings. */
static void add_worktrees_own(struct secrecy *secrecy)
{
	const struct plan *plan = &secrecy->with->run->plan;
	SCOPED(git_folders_free) struct git_folders git = git_folders_find(plan->workspace);
	scoped_free char *config = git.common ? path_join(git.common, "config") : NULL;

	if (config)
		add_if_secret(secrecy, config, ".git/config");
}

/* Their values are masked too, and a card says that the run has had them. */
static void add_named(struct secrecy *secrecy, const struct strv *named)
{
	strv_each(path, named) {
		scoped_free char *real = fs_resolve(path);

		if (secrets_may_be_in(real) && !find_file(secrecy, real))
			add_if_secret(secrecy, real, real);
	}
}

int secrecy_begin(struct secrecy *secrecy, const struct inspection *found, json_object *altered,
		  struct layout *layout, struct error *err)
{
	struct run *run = secrecy->with->run;
	scoped_free char *hidden = folder_hidden_path(secrecy->with->state, run->id);
	scoped_free char *folder = path_join(hidden, FOLDER_STAND_INS);
	scoped_strv struct strv covered = { 0 };
	json_object_iter each;

	if (altered)
		json_object_object_foreachC(altered, each)
			add_file(secrecy, each.key, plan_short_path(&run->plan, each.key))
				->altered = xstrdup(json_object_get_string(each.val));
	if (run->plan.mode == MODE_WORKTREE)
		add_worktrees_own(secrecy);
	add_named(secrecy, &run->plan.read);
	add_found(secrecy, found);
	if (altered || (run->plan.workspace && plan_promises(&run->plan)->mounts &&
			(run->has_way_out || run->plan.key || run->plan.mode == MODE_WORKTREE))) {
		if (fs_make_folders(folder, err) < 0)
			return -1;
		layout_add(layout, (struct mount_op){ MOUNT_PRIVATE, INSIDE_STAND_INS, folder,
						      .reason = REASON_PADDOCK });
		layout_finish(layout);
	}
	if (settle(secrecy, layout, err) < 0)
		return -1;
	for (size_t i = 0; i < secrecy->count; i++)
		if (secrecy->files[i].is_covered)
			strv_push(&covered, secrecy->files[i].path);
	git_user_ignore(layout, &covered);
	if (secrecy->untold.count > 0) {
		scoped_free char *list = list_some(&secrecy->untold);

		strv_printf(&layout->notices,
			    "the run can send things out, so it sees stand-ins for the "
			    "secrets in %s; --read gives it a real file",
			    list);
	}
	return 0;
}

static void settle_live(struct secrecy *secrecy)
{
	scoped_layout struct layout more = { 0 };
	struct error err;

	if (settle(secrecy, &more, &err) < 0) {
		part_stop(secrecy->with, END_KILLED);
		part_notice(secrecy->with,
			    "the run is killed, as secrets cannot be kept from it: %s", err.text);
		return;
	}
	for (size_t i = 0; i < more.count; i++)
		strv_adopt(&secrecy->with->run->mounts,
			   mount_note_format(more.ops[i].reason, more.ops[i].path));
	if (more.count > 0)
		guards_add(secrecy->guards, &more);
}

void secrecy_add(struct secrecy *secrecy, const struct inspection *found)
{
	add_found(secrecy, found);
	if (found->secrets.count > 0)
		settle_live(secrecy);
}

void secrecy_serve_model(struct secrecy *secrecy)
{
	struct run *run = secrecy->with->run;

	if (secrecy->serves_model || !plan_promises(&run->plan)->files)
		return;
	secrecy->serves_model = true;
	run->has_way_out = true;
	if (!run->plan.key)
		return;
	for (size_t i = 0; i < secrecy->count; i++)
		secrecy->files[i].changed_ns = -1;
	secrecy_refresh(secrecy);
	settle_live(secrecy);
}

void secrecy_refresh(struct secrecy *secrecy)
{
	for (size_t i = 0; i < secrecy->count; i++)
		read_afresh(secrecy, &secrecy->files[i]);
}

static char *take_note(void *part)
{
	struct secrecy *secrecy = part;
	scoped_free char *list = secrecy->untold.count > 0 ? list_some(&secrecy->untold) : NULL;

	strv_free(&secrecy->untold);
	return list ? xasprintf("Paddock keeps the secrets in %s from you: each such file is "
				"read-only, and has \"" STAND_IN "\" in their place. "
				"If you need the real values, run: paddock ask --read PATH "
				"--reason \"WHY\"",
				list) :
		      NULL;
}

/* Takes over `answer`. */
static void close_asking(struct asking *asking, json_object *answer)
{
	peer_send_last(&asking->asker, answer);
	ticket_free(&asking->ticket);
	free(asking);
}

static void on_denied(void *asking, const char *reason)
{
	close_asking(asking, message_denial(reason));
}

static void on_uncovered(void *context, const struct error *failure)
{
	struct asking *asking = context;
	struct run *run = asking->secrecy->with->run;
	struct file *file = &asking->secrecy->files[asking->file];
	scoped_free char *covered = mount_note_format(REASON_STAND_IN, file->path);

	if (!failure && file->is_covered) {
		file->is_covered = false;
		file->is_given = file->was_uncovered = true;
		strv_remove(&run->mounts, covered);
		strv_adopt(&run->mounts, mount_note_format(REASON_READ, file->path));
	}
	close_asking(asking, failure ? message_error(failure) : message_new(MSG_OK));
}

/* The file counts as read from now, since the run can read it before we hear that it can. */
static void on_allowed(void *context)
{
	struct asking *asking = context;
	struct run *run = asking->secrecy->with->run;
	const char *path = asking->secrecy->files[asking->file].path;

	strv_push_unique(&run->readable_secrets, plan_short_path(&run->plan, path));
	guards_uncover(asking->secrecy->guards, path, on_uncovered, asking);
}

static void withdraw(void *context)
{
	struct asking *asking = context;

	peer_close(&asking->asker);
	if (asking->ticket.stage != TICKET_ALLOWED)
		inbox_withdraw(asking->secrecy->with->inbox, &asking->ticket);
}

static void on_more(void *asking, struct message *message)
{
	(void)message;
	withdraw(asking);
}

static const struct ticket_handlers decided = { .allowed = on_allowed, .denied = on_denied };

bool secrecy_covers(const struct secrecy *secrecy, const char *path)
{
	const struct file *file = find_file(secrecy, path);

	return file && file->is_covered && !file->altered;
}

static struct asking *open_asking(struct secrecy *secrecy, int socket, const char *path)
{
	static const struct peer_handlers heard = { on_more, withdraw };
	struct asking *asking = NEW(struct asking, secrecy,
				    .file = (size_t)(find_file(secrecy, path) - secrecy->files));

	asking->ticket = (struct ticket){ { .kind = KIND_READ }, &decided, .owner = asking };
	peer_open(&asking->asker, secrecy->with->loop, socket, &heard, asking);
	return asking;
}

void secrecy_take_order(struct secrecy *secrecy, int socket, const char *path)
{
	struct asking *asking = open_asking(secrecy, socket, path);

	journal_note(secrecy->with->journal,
		     event_share("share", path, false, "it has its real values, for reading"));
	asking->ticket.stage = TICKET_ALLOWED;
	on_allowed(asking);
}

bool secrecy_take_back(struct secrecy *secrecy, const char *path)
{
	struct file *file = find_file(secrecy, path);
	scoped_free char *note = mount_note_format(REASON_READ, path);

	if (!file || !file->was_uncovered)
		return false;
	file->is_given = file->was_uncovered = false;
	strv_remove(&secrecy->with->run->mounts, note);
	settle_live(secrecy);
	return true;
}

void secrecy_add_shared(struct secrecy *secrecy, const char *path)
{
	struct run *run = secrecy->with->run;
	size_t first = secrecy->count;

	add_named(secrecy, &(struct strv){ (char *[]){ (char *)path }, 1 });
	if (secrecy->count == first)
		return;
	secrecy->files[first].is_given = true;
	read_afresh(secrecy, &secrecy->files[first]);
	strv_push_unique(&run->readable_secrets, plan_short_path(&run->plan, path));
}

void secrecy_take_request(struct secrecy *secrecy, int socket, json_object *body)
{
	const char *path = json_get_string(body, "path", ""),
		   *words = json_get_string(body, "words", NULL);
	struct asking *asking = open_asking(secrecy, socket, path);
	struct request *request = &asking->ticket.request;
	scoped_strv struct strv ways = { 0 };

	if (secrecy->serves_model)
		strv_push(&ways, "its MCP client");
	granted_list_ways_out(secrecy->with->run, secrecy->with->state, &ways);
	request->asked_by = sandbox_describe_caller(secrecy->with->sandbox, socket_peer_pid(socket),
						    false);
	request->tool_name = xstrdup("read");
	request->words = words ? xstrndup(words, WORDS_MAX_BYTES) : NULL;
	request->input = json_object_new_object();
	json_set_string(request->input, "path", path);
	json_set_strv(request->input, "sendsTo", &ways);
	inbox_submit(secrecy->with->inbox, &asking->ticket);
}

static void end(void *part)
{
	inbox_withdraw_all(((struct secrecy *)part)->with->inbox, &decided);
}

static void close_part(void *part)
{
	struct secrecy *secrecy = part;

	for (size_t i = 0; i < secrecy->count; i++) {
		free(secrecy->files[i].path);
		free(secrecy->files[i].name);
		free(secrecy->files[i].altered);
	}
	free(secrecy->files);
	strv_free(&secrecy->untold);
	free(secrecy);
}

const struct part_type secrecy_part = { .take_note = take_note, .end = end, .close = close_part };
