#include "paddock/images/images.h"

#include <errno.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fetch.h"
#include "paddock/base/digest.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/tree.h"
#include "paddock/base/units.h"

#define ROOTFS "rootfs"
#define DESCRIPTION "image.json"
#define NAMES "names"
#define WORKSHOP ".fetching"
#define REMOVING ".removing"

#if defined(__x86_64__)
#define ARCHITECTURE "amd64"
#elif defined(__aarch64__)
#define ARCHITECTURE "arm64"
#else
#define ARCHITECTURE ""
#endif

static json_object *read_json(int dir, const char *name)
{
	scoped_free char *text = fs_read(dir, name, MIB);

	return text ? json_parse_own(text, strlen(text), IGNORED) : NULL;
}

static int write_json(int dir, const char *name, json_object *object, struct error *err)
{
	size_t length;
	const char *text = json_exact(object, &length);

	return fs_replace(dir, name, text, length, err);
}

/* Returns the lock on an image that is there, and puts it in the plan; or -1. */
static int use(struct plan *plan, const char *folder)
{
	scoped_fd int dir = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	scoped_json json_object *description = dir >= 0 && flock(dir, LOCK_SH) == 0 ?
						       read_json(dir, DESCRIPTION) :
						       NULL;
	scoped_free char *rootfs = path_join(folder, ROOTFS);

	if (!description)
		return -1;
	futimens(dir, NULL);
	str_replace(&plan->rootfs, rootfs);
	strv_free(&plan->image_env);
	json_get_strv(description, "env", &plan->image_env);
	return fd_take(&dir);
}

/* The image that a name has last stood for, if the source has no other now. A plain name from a
 * registry has no stamp, and so needs no `source`. */
static int use_noted(struct plan *plan, const char *images, const char *note_path,
		     const struct image_source *source)
{
	scoped_json json_object *note = read_json(AT_FDCWD, note_path);
	char stamp[DIGEST_TEXT_SIZE] = "";

	if (source->stamp)
		digest_bytes(source->stamp, strlen(source->stamp), stamp);
	if (!note || !str_eq(json_get_string(note, "stamp", ""), stamp))
		return -1;

	scoped_free char *folder = path_join(images, json_get_string(note, "digest", "none"));
	return use(plan, folder);
}

static int check_configuration(json_object *configuration, struct error *err)
{
	const char *architecture = json_get_string(configuration, "architecture", ARCHITECTURE);
	const char *system = json_get_string(configuration, "os", "linux");

	if (!str_eq(system, "linux") || (*ARCHITECTURE && !str_eq(architecture, ARCHITECTURE)))
		return error_set(err, "it is for %.20s/%.20s, and this is linux/" ARCHITECTURE,
				 system, architecture);
	return 0;
}

/* With a file in each place, a launch can cover those and mount /etc in one piece. */
static void make_mount_points(int rootfs)
{
	static const char *const files[] = { "resolv.conf", "hosts", "passwd", "group" };
	scoped_fd int etc = fs_open_making(rootfs, "etc/any", NULL);
	struct stat info;

	for (size_t i = 0; etc >= 0 && i < ARRAY_LEN(files); i++)
		if (fstatat(etc, files[i], &info, AT_SYMLINK_NOFOLLOW) < 0 ||
		    !S_ISREG(info.st_mode))
			fs_replace(etc, files[i], "", 0, IGNORED);
}

static int unpack(const char *workshop, json_object *description, const char *folder,
		  struct image_progress progress, struct error *err)
{
	scoped_free char *whole = path_join(workshop, "whole");
	scoped_fd int dir = fs_open_folder(AT_FDCWD, workshop);

	if (image_unpack(workshop, progress, err) < 0 || fs_make_folders(whole, err) < 0)
		return -1;

	scoped_fd int made = open(whole, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fchmodat(dir, ROOTFS, 0755, 0) < 0 || renameat(dir, ROOTFS, made, ROOTFS) < 0)
		return error_errno(err, "cannot keep it");

	scoped_fd int rootfs = fs_open_folder(made, ROOTFS);
	make_mount_points(rootfs);
	if (write_json(made, DESCRIPTION, description, err) < 0 ||
	    tree_remove(AT_FDCWD, folder, err) < 0)
		return -1;
	return syncfs(made) < 0 || rename(whole, folder) < 0 ? error_errno(err, "cannot keep it") :
							       0;
}

/* Fetches it, unpacks it unless that has been done under another name, and sets `digest`. */
static int fetch(const char *reference, const struct image_source *source, const char *images,
		 struct image_progress progress, char digest[DIGEST_TEXT_SIZE], struct error *err)
{
	scoped_free char *workshop = path_join(images, WORKSHOP);
	scoped_free char *text = xasprintf("fetching the image %s from its %s%s", reference,
					   image_store_names[source->store],
					   source->store >= STORE_PODMAN ? " store" : "");

	progress.tell(progress.context, text);
	if (tree_remove(AT_FDCWD, workshop, err) < 0 || fs_make_folders(workshop, err) < 0)
		return -1;

	scoped_json json_object *configuration = image_fetch(source, workshop, progress, err);
	scoped_json json_object *description = json_object_new_object();
	scoped_strv struct strv layers = { 0 };
	scoped_strv struct strv env = { 0 };
	size_t length;

	if (!configuration || check_configuration(configuration, err) < 0)
		return -1;
	json_get_strv(json_part(configuration, "rootfs"), "diff_ids", &layers);
	json_get_strv(json_part(configuration, "config"), "Env", &env);
	json_set_strv(description, "layers", &layers);
	json_set_strv(description, "env", &env);

	const char *identity = json_exact(description, &length);
	digest_bytes(identity, length, digest);
	json_set_string(description, "name", reference);

	scoped_free char *folder = path_join(images, digest);
	return fs_has(folder, DESCRIPTION) ? 0 :
					     unpack(workshop, description, folder, progress, err);
}

static int write_note(const char *note_path, const struct image_source *source, const char *digest,
		      struct error *err)
{
	scoped_json json_object *note = json_object_new_object();
	scoped_free char *folder = path_parent(note_path);
	char stamp[DIGEST_TEXT_SIZE] = "";

	if (source->stamp)
		digest_bytes(source->stamp, strlen(source->stamp), stamp);
	json_set_string(note, "digest", digest);
	json_set_string(note, "stamp", stamp);

	scoped_fd int dir = fs_make_folders(folder, err) < 0 ? -1 :
							       fs_open_folder(AT_FDCWD, folder);
	return dir < 0 ? -1 : write_json(dir, path_base(note_path), note, err);
}

/* One process at a time fetches or prunes. The caller owns the lock. */
static int lock_images(const char *images, struct image_progress progress, struct error *err)
{
	scoped_fd int dir = fs_make_folders(images, err) < 0 ?
				    -1 :
				    open(images, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (dir >= 0 && flock(dir, LOCK_EX | LOCK_NB) < 0 && progress.tell)
		progress.tell(progress.context, "waiting for another image to be fetched");
	return dir < 0 || flock(dir, LOCK_EX) < 0 ? error_errno(err, "cannot lock %s", images) :
						    fd_take(&dir);
}

static char *note_path_of(const char *images, const char *reference)
{
	char name[DIGEST_TEXT_SIZE];

	digest_bytes(reference, strlen(reference), name);
	return xasprintf("%s/" NAMES "/%s", images, name);
}

static int provide(struct plan *plan, const char *images, struct image_progress progress,
		   struct error *err)
{
	SCOPED(image_source_free) struct image_source source = { 0 };
	char digest[DIGEST_TEXT_SIZE];
	scoped_free char *note_path = note_path_of(images, plan->image);
	scoped_free char *earlier = plan->rootfs ? path_parent(plan->rootfs) : NULL;
	int held = earlier ? use(plan, earlier) : -1;

	if (held >= 0)
		return held;
	if (earlier && progress.tell)
		progress.tell(progress.context, "the earlier run's image has been pruned, so this "
						"one takes what that name stands for now");
	if (image_locate(plan->image, &source, err) < 0)
		return -1;
	if ((held = use_noted(plan, images, note_path, &source)) >= 0)
		return held;

	scoped_fd int lock = lock_images(images, progress, err);
	if (lock < 0 || (held = use_noted(plan, images, note_path, &source)) >= 0)
		return held;

	int result = fetch(plan->image, &source, images, progress, digest, err);
	tree_remove(lock, WORKSHOP, IGNORED);
	if (result < 0 || write_note(note_path, &source, digest, err) < 0)
		return -1;
	if (source.store == STORE_REGISTRY && source.stamp) {
		scoped_free char *plain = note_path_of(images, source.name);

		write_note(plain, &(struct image_source){ 0 }, digest, IGNORED);
	}
	held = use_noted(plan, images, note_path, &source);
	return held < 0 ? error_set(err, "it has gone again from %s", images) : held;
}

int image_provide(struct plan *plan, const char *state, struct image_progress progress,
		  struct error *err)
{
	scoped_free char *real = fs_resolve(state);
	scoped_free char *images = path_join(real, "images");
	int held = provide(plan, images, progress, err);

	return held < 0 ? error_context(err, "cannot use the image %s", plan->image) : held;
}

static int prune_one(int images, const char *digest, int64_t before_ms, bool is_dry,
		     struct strv *names, struct error *err)
{
	scoped_fd int dir = openat(images, digest, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	scoped_json json_object *description = dir < 0 ? NULL : read_json(dir, DESCRIPTION);
	struct stat info;

	if (!description || fstat(dir, &info) < 0 || info.st_mtime >= before_ms / SECOND_MS ||
	    flock(dir, LOCK_EX | LOCK_NB) < 0)
		return 0;
	strv_push(names, json_get_string(description, "name", digest));
	if (is_dry)
		return 0;
	if (renameat(images, digest, images, REMOVING) < 0)
		return error_errno(err, "cannot remove the image %s", digest);
	return tree_remove(images, REMOVING, err);
}

int images_prune(const char *state, int64_t before_ms, const struct strv *kept, bool is_dry,
		 struct strv *names, struct error *err)
{
	scoped_free char *images = path_join(state, "images");
	scoped_strv struct strv digests = { 0 };

	if (!fs_is_folder(images))
		return 0;

	scoped_fd int lock = lock_images(images, (struct image_progress){ 0 }, err);
	if (lock < 0 || tree_remove(lock, WORKSHOP, err) < 0 ||
	    tree_remove(lock, REMOVING, err) < 0)
		return -1;
	fs_list_folders(lock, ".", &digests);
	strv_each(digest, &digests) {
		scoped_free char *rootfs = xasprintf("%s/%s/" ROOTFS, images, digest);

		if (!strv_contains(kept, rootfs) &&
		    prune_one(lock, digest, before_ms, is_dry, names, err) < 0)
			return -1;
	}
	return 0;
}
