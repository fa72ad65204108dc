#include "paddock/packages/sudo.h"

#include <sys/file.h>
#include <unistd.h>

#include "managers.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/tree.h"
#include "paddock/base/units.h"
#include "paddock/base/user.h"
#include "paddock/wire/message.h"

#define DATABASE_MAX_BYTES (64 * MIB)
#define INSTEAD                                                                                    \
	"a run has no root: \"sudo apt-get install NAME\" works; do anything else without sudo, "  \
	"or ask for it by \"paddock host -- sudo ...\""

bool sudo_stands_in_for(const char *program)
{
	return str_eq(program, "sudo") || package_manager_named(program);
}

/* Passes over sudo's own options, and sets the variables that it would. */
static struct strv find_command(const struct strv *argv)
{
	size_t at = str_eq(argv->items[0], "sudo");

	for (; at < argv->count; at++) {
		char *word = argv->items[at];

		if (str_eq(word, "-u") || str_eq(word, "-p"))
			at++;
		else if (word[0] != '-' && strchr(word, '='))
			putenv(word);
		else if (word[0] != '-' && !str_eq(word, "env"))
			break;
	}
	at = MIN(at, argv->count);
	return (struct strv){ argv->items + at, argv->count - at };
}

/* With a `list`, which it takes over, the keeper adds `files` to the layer. */
static int ask_keeper(struct sudo_needs needs, const char *files, json_object *list,
		      struct message *answer, struct error *err)
{
	scoped_fd int packed = list ? message_pack(list, err) : -1;
	scoped_fd int folder = list ? fs_open_folder(AT_FDCWD, files) : -1;
	scoped_fd int gate = list && packed < 0 ? -1 : needs.connect(err);

	if (gate < 0 || message_send(gate, message_new(MSG_PACKAGES), (int[]){ folder, packed },
				     list ? 2 : 0, err) < 0)
		return -1;
	return message_expect(gate, MSG_OK, answer, err);
}

static int hand_over(struct sudo_needs needs, const struct package_session *session,
		     const struct strv *asked, struct error *err)
{
	scoped_message struct message answer = { 0 };
	scoped_strv struct strv left_out = { 0 };
	json_object *list = json_object_new_object();
	int count = json_object_object_length(session->packages);

	json_set(list, "packages", json_object_get(session->packages));
	json_set_strv(list, "asked", asked);
	if (ask_keeper(needs, session->files, list, &answer, err) < 0)
		return error_context(err, "nothing was installed");
	json_get_strv(answer.body, "leftOut", &left_out);

	scoped_free char *paths = strv_join(&left_out, " ");
	if (left_out.count > 0)
		strv_printf(session->notices,
			    "a package cannot add these, so they are left out: %s", paths);
	if (count > 0)
		strv_printf(session->notices, "installed %d package%s", count,
			    count == 1 ? "" : "s");
	strv_each(notice, session->notices)
		needs.say(NULL, notice);
	return 0;
}

static int run_in(const char *cache, const char *scratch, const struct strv *command, bool provides,
		  struct sudo_needs needs, struct error *err)
{
	scoped_message struct message told = { 0 };
	scoped_buf struct buf database = { 0 };
	scoped_strv struct strv words = { 0 };
	scoped_strv struct strv notices = { 0 };
	scoped_free char *files = path_join(scratch, "files");

	if (fs_make_folders(files, err) < 0 || ask_keeper(needs, NULL, NULL, &told, err) < 0)
		return -1;

	const struct package_manager *manager =
		package_manager_by_database(json_get_string(told.body, "database", ""));
	if (!manager ||
	    (!provides && manager != package_manager_named(path_base(command->items[0]))))
		return error_set(err, "packages can be installed only on a system that uses apt, "
				      "such as --image debian:13");
	if (told.fd_count < 2 || fd_read_all(told.fds[1], &database, DATABASE_MAX_BYTES) < 0)
		return error_errno(err, "cannot read %s", manager->database);

	scoped_json json_object *list = message_unpack(told.fds[0], err);
	scoped_json json_object *packages = json_object_new_object();
	if (!list)
		return -1;

	const struct package_session session = {
		cache,	  scratch, files, buf_text(&database), json_part(list, "packages"),
		packages, &notices
	};
	strv_split(&words, provides ? manager->install : path_base(command->items[0]), " ");
	strv_extend(&words,
		    &(struct strv){ command->items + !provides, command->count - !provides });

	int status = manager->run(&session, &words, err);
	if (status != 0 || (!provides && json_object_object_length(packages) == 0))
		return status;
	return hand_over(needs, &session, provides ? command : &(struct strv){ 0 }, err);
}

int sudo_run(const struct strv *argv, struct sudo_needs needs, struct error *err)
{
	const struct strv command = find_command(argv);
	bool provides = argv->count > 1 && str_eq(argv->items[1], SUDO_PROVIDE);
	scoped_free char *cache = user_expand("/", "~/.cache/paddock-packages");
	scoped_free char *scratch = path_for_temporary("paddock-packages");

	if (command.count == 0 || !(provides || package_manager_named(path_base(command.items[0]))))
		return error_set(err, INSTEAD);
	if (fs_make_folders(cache, err) < 0)
		return -1;

	/* One at a time, as runs that share a home share the manager's lists. */
	scoped_fd int lock = open(cache, O_RDONLY | O_CLOEXEC);
	if (lock < 0 || flock(lock, LOCK_EX) < 0 || !mkdtemp(scratch))
		return error_errno(err, "cannot prepare to install");

	int status = run_in(cache, scratch, &command, provides, needs, err);
	tree_remove(AT_FDCWD, scratch, IGNORED);
	return status;
}
