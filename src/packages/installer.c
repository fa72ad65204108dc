#include "paddock/packages/installer.h"

#include "managers.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/model/event.h"
#include "paddock/sandbox/sandbox.h"
#include "paddock/sandbox/underlay.h"
#include "paddock/store/journal.h"
#include "paddock/store/layer.h"
#include "paddock/wire/chore.h"
#include "unpacked.h"

/* Each is a few more mounts, and an open folder. */
#define GENERATIONS_MAX 200

struct installer {
	const struct part_context *with;
	struct layout folders; /* of the system */
	char *layer;
	char *mounted;		   /* the path of the generation that the run sees; or NULL */
	int held[GENERATIONS_MAX]; /* all that it has had, the last of which is that one */
	size_t held_count;

	/* Of the request that is being seen to. */
	struct peer asker;
	int files, list; /* or -1 */
	struct chore chore;
};

static int current(const struct installer *installer)
{
	return installer->held_count > 0 ? installer->held[installer->held_count - 1] : -1;
}

/* The result has the generation that it has mounted, if any. */
static int work(const void *subject, struct message *result, struct error *err)
{
	const struct installer *installer = subject;
	const struct plan *plan = &installer->with->run->plan;
	scoped_json json_object *list = installer->list < 0 ? NULL :
							      message_unpack(installer->list, err);
	const struct unpacked unpacked = { installer->files, list, plan, result->body };
	scoped_free char *path = NULL;

	if (installer->list >= 0 &&
	    (!list || layer_extend(installer->layer, unpacked_add, &unpacked, err) < 0))
		return -1;

	int generation = layer_hold(installer->layer, &path);
	json_set_bool(result->body, "isEmpty", generation < 0);
	if (generation < 0 || (installer->mounted && str_eq(path, installer->mounted)))
		return 0;

	scoped_free char *files = path_join(path, LAYER_FILES);
	json_set_string(result->body, "mounted", path);
	result->fds[result->fd_count++] = generation;
	return underlay_live(installer->with, &installer->folders, files, err);
}

static void finish(struct installer *installer)
{
	peer_close(&installer->asker);
	fd_close(&installer->files);
	fd_close(&installer->list);
}

static void answer(struct installer *installer, json_object *outcome)
{
	const char *rootfs = installer->with->run->plan.rootfs;
	scoped_fd int system = fs_open_folder(AT_FDCWD, rootfs ? rootfs : "/");
	const struct package_manager *manager = package_manager_find(system);
	/* Once the layer has been cleared, what is added to it must bring all that it needs. */
	json_object *list = layer_read_list(json_get_bool(outcome, "isEmpty") ? -1 :
										current(installer));
	scoped_fd int packed = message_pack(list, IGNORED);
	scoped_fd int database =
		manager ? fs_open_in_root(system, manager->database, O_RDONLY | O_NONBLOCK) : -1;
	json_object *said = message_new(MSG_OK);

	json_merge(said, outcome);
	json_object_object_del(said, "mounted");
	json_set_string(said, "database", manager ? manager->database : NULL);
	peer_send_fds(&installer->asker, said, (int[]){ packed, database }, database < 0 ? 1 : 2);
}

static void on_done(void *context, struct message *result, const struct error *err)
{
	struct installer *installer = context;
	scoped_strv struct strv names = { 0 };

	if (!result) {
		peer_send(&installer->asker, message_error(err));
		finish(installer);
		return;
	}
	if (result->fd_count > 0) {
		installer->held[installer->held_count++] = message_take_fd(result, 0);
		str_replace(&installer->mounted, json_get_string(result->body, "mounted", NULL));
	}
	json_get_strv(result->body, "added", &names);
	if (names.count > 0)
		journal_note(installer->with->journal, event_packages(&names));
	answer(installer, result->body);
	finish(installer);
}

static void on_more(void *installer, struct message *message)
{
	(void)message;
	peer_close(&((struct installer *)installer)->asker);
}

static int check_request(const struct installer *installer, struct error *err)
{
	if (installer->folders.count == 0)
		return error_set(err, "packages are mounted, which needs --isolation full");
	if (chore_is_running(&installer->chore))
		return error_set(err, "another install is under way in this run; try again");
	if (installer->held_count == GENERATIONS_MAX)
		return error_set(err, "a run can install %d times; start a new one",
				 GENERATIONS_MAX);
	return 0;
}

void installer_take(struct installer *installer, int socket, struct message *message)
{
	static const struct peer_handlers handlers = { .received = on_more };
	const int *handles = installer->with->sandbox->handles;
	struct error err;

	if (check_request(installer, &err) < 0) {
		struct peer refused;

		peer_open(&refused, installer->with->loop, socket, &handlers, installer);
		peer_send_last(&refused, message_error(&err));
		return;
	}
	peer_open(&installer->asker, installer->with->loop, socket, &handlers, installer);
	installer->files = message_take_fd(message, 0);
	installer->list = message_take_fd(message, 1);

	struct chore_order order = { work, installer,
				     .needs = { handles[HANDLE_USERS], handles[HANDLE_MOUNTS],
						handles[HANDLE_ROOT], installer->files,
						installer->list } };
	if (chore_start(&installer->chore, installer->with->loop, order, on_done, installer, &err) <
	    0)
		on_done(installer, NULL, &err);
}

void installer_list_missing(const struct installer *installer, struct strv *missing)
{
	const struct plan *plan = &installer->with->run->plan;
	scoped_json json_object *list = plan->packages.count ? layer_read_list(current(installer)) :
							       NULL;
	scoped_strv struct strv asked = { 0 };

	json_get_strv(list, "asked", &asked);
	strv_each(name, &plan->packages)
		if (!strv_contains(&asked, name))
			strv_push_unique(missing, name);
}

/* Whoever is root, or thinks so, types the manager's name with no sudo. */
static void add_shims(struct layout *layout, const struct plan *plan)
{
	scoped_fd int system = fs_open_folder(AT_FDCWD, plan->rootfs ? plan->rootfs : "/");
	const struct package_manager *manager = package_manager_find(system);

	layout->reason = REASON_PADDOCK;
	layout_put(layout, MOUNT_LINK, INSIDE_BIN "/sudo", "paddock");
	for (size_t i = 0; manager && manager->programs[i]; i++) {
		scoped_free char *path = path_join(INSIDE_BIN, manager->programs[i]);

		layout_put(layout, MOUNT_LINK, path, "paddock");
	}
	layout_finish(layout);
}

struct installer *installer_open(const struct part_context *with, struct layout *layout)
{
	struct installer *installer = NEW(struct installer, with, .files = -1, .list = -1,
					  .layer = layer_path(with->state, with->run));

	if (plan_promises(&with->run->plan)->files)
		add_shims(layout, &with->run->plan);
	if (!plan_promises(&with->run->plan)->mounts)
		return installer;
	underlay_list_folders(layout, &installer->folders);
	installer->held[0] = layer_hold(installer->layer, &installer->mounted);
	if (installer->held[0] >= 0) {
		scoped_free char *files = path_join(installer->mounted, LAYER_FILES);

		installer->held_count = 1;
		underlay_at_launch(layout, files);
	}
	return installer;
}

static void end(void *part)
{
	struct installer *installer = part;

	chore_cancel(&installer->chore);
	finish(installer);
}

static void close_part(void *part)
{
	struct installer *installer = part;

	end(installer);
	while (installer->held_count > 0)
		fd_close(&installer->held[--installer->held_count]);
	layout_free(&installer->folders);
	free(installer->layer);
	free(installer->mounted);
	free(installer);
}

const struct part_type installer_part = { .end = end, .close = close_part };
