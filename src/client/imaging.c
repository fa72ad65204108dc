#include "imaging.h"

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/text.h"
#include "paddock/base/user.h"
#include "paddock/policy/document.h"

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-/:@"

/* A shell's text, a list of words, or an object of either. Those run one after another here. */
static int add_command(json_object *value, struct strv *commands)
{
	scoped_strv struct strv words = { 0 };
	json_object_iter each;
	json_object *word;

	if (json_object_is_type(value, json_type_object)) {
		json_object_object_foreachC(value, each)
			if (add_command(each.val, commands) < 0)
				return -1;
	} else if (json_object_is_type(value, json_type_array)) {
		json_each(word, value)
			strv_push(&words,
				  json_object_get_string(word) ? json_object_get_string(word) : "");
		if (words.count > 0)
			strv_adopt(commands, text_command(&words));
	} else if (json_object_is_type(value, json_type_string)) {
		if (*json_object_get_string(value))
			strv_push(commands, json_object_get_string(value));
	} else if (value) {
		return -1;
	}
	return 0;
}

static int take_setup(struct plan *plan, const struct document *document, struct error *err)
{
	static const char *const keys[] = { "onCreateCommand", "updateContentCommand",
					    "postCreateCommand" };
	scoped_strv struct strv commands = { 0 };
	scoped_buf struct buf script = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
		if (add_command(json_object_object_get(document->root, keys[i]), &commands) == 0)
			continue;
		error_set(err, "it must be a text, a list of words, or an object of those");
		return document_blame(document, keys[i], err);
	}
	strv_each(command, &commands) {
		scoped_free char *placed = str_substitute(command, "${containerWorkspaceFolder}",
							  plan->workspace);
		scoped_free char *quoted =
			text_command(&(struct strv){ (char *[]){ "sh", "-c", placed }, 3 });

		buf_printf(&script, "%s%s", script.length ? " && " : "",
			   commands.count > 1 ? quoted : placed);
	}
	if (commands.count > 0 && !plan->tasking.setup) {
		plan->tasking.setup = buf_take(&script);
		plan->tasking.always_sets_up = true;
	}
	return 0;
}

static void note_unused(struct plan *plan, json_object *root)
{
	static const char *const keys[] = { "features",	       "containerEnv", "remoteEnv",
					    "mounts",	       "runArgs",      "initializeCommand",
					    "postStartCommand" };
	scoped_strv struct strv unused = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(keys); i++)
		if (json_object_object_get(root, keys[i]))
			strv_push(&unused, keys[i]);

	scoped_free char *names = strv_join(&unused, ", ");
	if (unused.count > 0)
		strv_printf(&plan->notices, "of devcontainer.json, these are not used: %s", names);
}

/* A run may have written the file, so it can name no path of the host's. */
static int read_devcontainer(struct plan *plan, struct error *err)
{
	scoped_fd int top = plan->workspace ? fs_open_folder(AT_FDCWD, plan->workspace) : -1;
	const char *name = fs_exists(top, ".devcontainer.json") ? ".devcontainer.json" :
								  ".devcontainer/devcontainer.json";
	scoped_fd int file = top < 0 ? -1 : fs_open_beneath(top, name, O_RDONLY | O_NONBLOCK);
	scoped_document struct document document = { 0 };
	scoped_buf struct buf bytes = { 0 };

	if (top < 0)
		return error_set(err, "it is taken from the workspace, and this run has none");
	if (file < 0 || fd_read_all(file, &bytes, DOCUMENT_MAX_BYTES) < 0)
		return error_errno(err, "cannot read %s in %s", name, plan->workspace);
	if (document_parse(&document, name, &bytes, err) < 0)
		return -1;

	const char *image = json_get_string(document.root, "image", NULL);
	if (!image)
		return error_set(
			err,
			"%s names no \"image\"; Paddock builds none, so build it with podman "
			"or docker, and give its name to --image",
			name);
	if (!*image || strchr("./-", *image) || image[strspn(image, NAME_LETTERS)] ||
	    str_eq(image, IMAGE_OF_PROJECT)) {
		error_set(err, "\"%.80s\" is no image's name", image);
		return document_blame(&document, "image", err);
	}
	str_replace(&plan->image, image);
	note_unused(plan, document.root);
	return take_setup(plan, &document, err);
}

/* The path in a reference to an archive, or NULL. */
static const char *archive_of(const char *reference)
{
	static const char *const prefixes[] = { "oci:", "oci-archive:", "docker-archive:" };

	for (size_t i = 0; i < ARRAY_LEN(prefixes); i++)
		if (str_after(reference, prefixes[i]))
			return str_after(reference, prefixes[i]);
	return strchr("./~", *reference) || str_ends_in(reference, ".tar") ||
			       str_ends_in(reference, ".tar.gz") || str_ends_in(reference, ".tgz") ?
		       reference :
		       NULL;
}

int plan_settle_image(struct plan *plan, const char *base, struct error *err)
{
	if (!plan->image)
		return 0;
	if (plan->rootfs)
		return error_set(
			err, "a run has one system, so --image and --rootfs do not go together");
	if (!plan_promises(plan)->mounts)
		return error_set(err, "an image is mounted, which needs --isolation full");
	if (str_eq(plan->image, IMAGE_OF_PROJECT))
		return read_devcontainer(plan, err) < 0 ?
			       error_context(err, "--image " IMAGE_OF_PROJECT) :
			       0;

	const char *archive = archive_of(plan->image);
	if (archive) {
		scoped_free char *path = user_expand(base, archive);

		str_replace(&plan->image, path);
	} else if (plan->image[strspn(plan->image, NAME_LETTERS)]) {
		return error_set(err,
				 "\"%.80s\" is no image's name; start an archive's path with ./",
				 plan->image);
	}
	return 0;
}
