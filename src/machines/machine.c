#include "paddock/machines/machine.h"

#include <unistd.h>

#include "paddock/base/fields.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/suggest.h"
#include "paddock/base/user.h"
#include "paddock/model/plan.h"
#include "paddock/policy/document.h"
#include "paddock/store/state.h"

#define ENDING ".json"

static const struct field machine_fields[] = {
	FIELD(struct machine, name, NULL),
	FIELD(struct machine, command, "command", .is_required = true),
	FIELD(struct machine, program, "program", .fallback = "paddock"),
	FIELD(struct machine, start, "start"),
	FIELD(struct machine, remove, "remove"),
	FIELD(struct machine, made_from, "madeFrom"),
	FIELD(struct machine, isolation, "isolation"),
	FIELD(struct machine, trouble, "trouble"),
	FIELDS_END,
};

char *machines_folder(bool of_made)
{
	scoped_state struct state state = STATE_INIT;
	scoped_free char *settings = user_config_home();

	if (!of_made)
		return xasprintf("%s/paddock/machines", settings ? settings : "/nonexistent");
	state_open(&state, IGNORED);
	return path_join(state.path ? state.path : "/nonexistent", "machines");
}

static char *locate_in(bool of_made, const char *name)
{
	scoped_free char *folder = machines_folder(of_made);

	return xasprintf("%s/%s" ENDING, folder, name);
}

static char *locate(const char *name)
{
	scoped_free char *own = locate_in(false, name);

	return fs_exists(AT_FDCWD, own) ? TAKE(own) : locate_in(true, name);
}

void machines_list(struct strv *names)
{
	scoped_free char *own = machines_folder(false);
	scoped_free char *made = machines_folder(true);
	scoped_strv struct strv files = { 0 };

	fs_list(AT_FDCWD, own, &files);
	fs_list(AT_FDCWD, made, &files);
	strv_each(file, &files) {
		scoped_free char *name = xstrndup(file, strcspn(file, "."));

		if (plan_takes_name(name) && str_eq(file + strlen(name), ENDING))
			strv_push_unique(names, name);
	}
	strv_sort(names);
}

static int check_known(const char *name, struct error *err)
{
	scoped_strv struct strv names = { 0 };

	machines_list(&names);
	if (strv_contains(&names, name))
		return 0;
	error_set(err, "there is no machine \"%.80s\"", name);
	return suggest_nearest(err, name, &names) ?
		       -1 :
		       error_advise(err, "add one as by \"paddock machine add lab -- ssh lab\"");
}

int machine_load(struct machine *machine, const char *name, struct error *err)
{
	scoped_free char *path = locate(name);
	scoped_document struct document document = { 0 };
	scoped_buf struct buf bytes = { 0 };

	if (check_known(name, err) < 0)
		return -1;

	scoped_fd int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (file < 0 || fd_read_all(file, &bytes, DOCUMENT_MAX_BYTES) < 0)
		return error_errno(err, "cannot read %s", path);
	if (document_parse(&document, path, &bytes, err) < 0)
		return -1;

	const char *wrong = fields_read(machine_fields, machine, document.root);
	machine->name = xstrdup(name);
	if (!wrong && machine->command.count > 0)
		return 0;
	error_set(err, wrong && !str_eq(wrong, "command") ? "it must be a text" :
							    "it must be a list of words");
	return document_blame(&document, wrong ? wrong : "command", err);
}

int machine_save(const struct machine *machine, struct error *err)
{
	scoped_free char *path = locate_in(machine->made_from != NULL, machine->name);
	scoped_free char *folder = path_parent(path);
	scoped_json json_object *object = fields_to_json(machine_fields, machine);
	scoped_free char *text = xasprintf("%s\n", json_exact(object, NULL));
	scoped_fd int dir = fs_make_folders(folder, err) < 0 ? -1 :
							       fs_open_folder(AT_FDCWD, folder);

	return dir < 0 ? -1 : fs_replace(dir, path_base(path), text, strlen(text), err);
}

int machine_add(const struct machine *machine, struct error *err)
{
	scoped_free char *path = locate(machine->name);

	if (!plan_takes_name(machine->name) || *machine->name == '-')
		return error_set(err,
				 "\"%.80s\" is no name for a machine; use letters, digits, - and _",
				 machine->name);
	if (fs_exists(AT_FDCWD, path))
		return error_set(err,
				 "there is a machine %s already; \"paddock machine rm %s\" first",
				 machine->name, machine->name);
	return machine_save(machine, err);
}

int machine_remove(const char *name, struct error *err)
{
	scoped_free char *path = locate(name);

	if (check_known(name, err) < 0)
		return -1;
	return unlink(path) < 0 ? error_errno(err, "cannot remove %s", path) : 0;
}

json_object *machine_to_json(const struct machine *machine)
{
	json_object *object = json_object_new_object();

	json_set_string(object, "name", machine->name);
	fields_write(machine_fields, machine, object);
	return object;
}

void machine_free(struct machine *machine)
{
	fields_free(machine_fields, machine);
}
