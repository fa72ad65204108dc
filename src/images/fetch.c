#include "fetch.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "paddock/base/fs.h"
#include "paddock/base/landlock.h"
#include "paddock/base/path.h"
#include "paddock/base/spawn.h"
#include "paddock/base/tool.h"
#include "paddock/base/units.h"
#include "paddock/base/user.h"

#define TELLING_MS 2000
#define COMPLAINT_MAX_BYTES 500
#define LAYOUT "oci"
#define TAG "image"
#define REGISTRY_PREFIX "docker://"

const char *const image_store_names[STORE_COUNT] = { "registry", "archive", "podman", "docker" };

void image_source_free(struct image_source *source)
{
	free(source->stamp);
}

/* As docker has it, a registry on this machine needs no certificate. */
static const char *tls_option(const char *name, const char *on, const char *off)
{
	scoped_free char *host = xstrndup(name, strcspn(name, ":/"));

	return strchr(name, '/') && (str_eq(host, "localhost") || str_eq(host, "127.0.0.1")) ? off :
											       on;
}

static char *ask(const char *const *words, struct error *err)
{
	scoped_tool struct tool tool = { .is_users = true, .is_trusted = true };

	tool_add(&tool, words);
	return tool_ask(&tool, err);
}

static int look_in(enum image_store store, const char *name, struct image_source *source,
		   struct error *err)
{
	*source = (struct image_source){ store, name,
					 ask(WORDS(image_store_names[store], "image", "inspect",
						   "--format", "{{.Id}}", name),
					     err) };
	return source->stamp ? 0 : -1;
}

/* Less the ":TAG" that may follow a layout's folder. The caller owns it. */
static char *drop_tag(const char *path)
{
	const char *colon = strchr(path_base(path), ':');

	return colon && !fs_exists(AT_FDCWD, path) ? xstrndup(path, (size_t)(colon - path)) :
						     xstrdup(path);
}

static int look_at_archive(const char *name, struct image_source *source, struct error *err)
{
	scoped_free char *path = drop_tag(name);
	scoped_free char *index = path_join(path, "index.json");
	struct stat info;

	if (stat(fs_is_folder(path) ? index : path, &info) < 0)
		return fs_is_folder(path) ?
			       error_set(err, "it has no index.json, as an OCI layout does; for a "
					      "folder of system files use --rootfs") :
			       error_errno(err, "cannot read it");
	*source = (struct image_source){
		STORE_ARCHIVE, name,
		xasprintf("%ju %jd %jd.%ld", (uintmax_t)info.st_ino, (intmax_t)info.st_size,
			  (intmax_t)info.st_ctim.tv_sec, info.st_ctim.tv_nsec)
	};
	return 0;
}

int image_locate(const char *reference, struct image_source *source, struct error *err)
{
	const char *name;

	if (*reference == '/')
		return look_at_archive(reference, source, err);
	if ((name = str_after(reference, "containers-storage:")))
		return look_in(STORE_PODMAN, name, source, err);
	if ((name = str_after(reference, "docker-daemon:")))
		return look_in(STORE_DOCKER, name, source, err);
	if ((name = str_after(reference, REGISTRY_PREFIX))) {
		*source = (struct image_source){
			STORE_REGISTRY, name,
			ask(WORDS("skopeo", "inspect", "--raw",
				  tls_option(name, "--tls-verify=true", "--tls-verify=false"),
				  reference),
			    err)
		};
		return source->stamp ? 0 : -1;
	}
	if (look_in(STORE_PODMAN, reference, source, IGNORED) < 0 &&
	    look_in(STORE_DOCKER, reference, source, IGNORED) < 0)
		*source = (struct image_source){ STORE_REGISTRY, .name = reference };
	return 0;
}

static int64_t measure(int dir, const char *name)
{
	scoped_fd int folder = openat(dir, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	scoped_strv struct strv names = { 0 };
	struct stat info;
	int64_t bytes = 0;

	if (folder < 0)
		return fstatat(dir, name, &info, AT_SYMLINK_NOFOLLOW) == 0 ? info.st_size : 0;
	fs_list(folder, ".", &names);
	strv_each(each, &names)
		bytes += measure(folder, each);
	return bytes;
}

struct step {
	const char *folder; /* that it works in */
	const char *grows;  /* in that */
	const char *done;   /* the word for what it has so far */
	bool is_confined;
	struct image_progress progress;
};

/* An image's layers are a stranger's, so what unpacks them can write only its own folder. */
static int enter(const void *subject, struct error *err)
{
	const struct step *step = subject;

	if (chdir(step->folder) < 0)
		return error_errno(err, "cannot enter %s", step->folder);
	setenv("TMPDIR", step->folder, 1);
	if (!step->is_confined)
		return 0;

	char *everything[] = { "/" }, *own[] = { (char *)step->folder };
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	return landlock_confine_to(&(struct strv){ everything, 1 }, &(struct strv){ own, 1 }, err);
}

static int complain(const char *program, int output, struct error *err)
{
	scoped_buf struct buf said = { 0 };
	scoped_strv struct strv lines = { 0 };

	lseek(output, 0, SEEK_SET);
	fd_read_all(output, &said, MIB);
	strv_split(&lines, buf_text(&said), "\r\n");

	const char *last = lines.count > 0 ? lines.items[lines.count - 1] : "it has failed";
	const char *message = strstr(last, " msg=");
	return error_set(err, "%s: %.*s", program, COMPLAINT_MAX_BYTES,
			 message ? message + strlen(" msg=") : last);
}

static int take_step(const struct step *step, const char *const *words, struct error *err)
{
	scoped_free char *program = tool_locate(words[0], true);
	scoped_free char *growing = path_join(step->folder, step->grows);
	scoped_fd int output = memfd_create("paddock-image", MFD_CLOEXEC);
	char size[UNIT_TEXT_SIZE];

	if (!program)
		return error_set(err, "images need skopeo and umoci; install %s", words[0]);

	pid_t pid = spawn(&(struct spawn){ .given = FDS(FD_NULL, output, output),
					   .confine = enter,
					   .subject = step },
			  err);
	if (pid == 0)
		spawn_exec(program, (char *const *)words, environ);
	if (pid < 0)
		return -1;

	scoped_fd int process = pidfd_open(pid, 0);
	while (process >= 0 &&
	       poll(&(struct pollfd){ process, .events = POLLIN }, 1, TELLING_MS) == 0) {
		scoped_free char *text = xasprintf("%s %s",
						   size_format(measure(AT_FDCWD, growing), size),
						   step->done);

		step->progress.tell(step->progress.context, text);
	}
	return spawn_wait(pid) == 0 ? 0 : complain(words[0], output, err);
}

static int copy(const struct step *step, const char *transport, const char *name, struct error *err)
{
	scoped_free char *from = xasprintf("%s%s", transport, name);

	return take_step(step,
			 WORDS("skopeo", "--tmpdir", step->folder, "copy", "--quiet",
			       "--remove-signatures",
			       tls_option(name, "--src-tls-verify=true", "--src-tls-verify=false"),
			       from, ("oci:" LAYOUT ":" TAG)),
			 err);
}

/* A link gives it a name with no colon, which skopeo would take for the start of a tag. */
static int copy_archive(const struct step *step, const char *name, struct error *err)
{
	scoped_free char *path = drop_tag(name);
	scoped_free char *tagged = xasprintf("archive%s", name + strlen(path));
	scoped_free char *link = path_join(step->folder, "archive");

	if (symlink(path, link) < 0)
		return error_errno(err, "cannot write %s", link);
	if (fs_is_folder(path))
		return copy(step, "oci:", tagged, err);
	if (copy(step, "docker-archive:", tagged, err) == 0)
		return 0;
	return strstr(err->text, "manifest.json") ? copy(step, "oci-archive:", tagged, err) : -1;
}

static json_object *read_blob(int layout, json_object *descriptor, struct error *err)
{
	const char *digest = str_after(json_get_string(descriptor, "digest", ""), "sha256:");
	scoped_free char *path = xasprintf("blobs/sha256/%s", digest ? digest : "none");
	scoped_free char *text = fs_read_beneath(layout, path, 4 * MIB);

	if (!text)
		error_errno(err, "cannot read its manifest");
	return text ? json_parse(text, strlen(text), err) : NULL;
}

static json_object *read_configuration(const char *folder, struct error *err)
{
	scoped_free char *path = path_join(folder, LAYOUT);
	scoped_fd int layout = fs_open_folder(AT_FDCWD, path);
	scoped_free char *text = fs_read_beneath(layout, "index.json", MIB);
	scoped_json json_object *index = text ? json_parse(text, strlen(text), err) : NULL;
	json_object *manifests = json_get(index, "manifests", json_type_array);
	scoped_json json_object *manifest =
		read_blob(layout,
			  json_count(manifests) ? json_object_array_get_idx(manifests, 0) : NULL,
			  err);

	return manifest ? read_blob(layout, json_get(manifest, "config", json_type_object), err) :
			  NULL;
}

json_object *image_fetch(const struct image_source *source, const char *folder,
			 struct image_progress progress, struct error *err)
{
	const struct step step = { folder, ".", "fetched", .progress = progress };
	int result;

	if (source->store == STORE_REGISTRY)
		result = copy(&step, REGISTRY_PREFIX, source->name, err);
	else if (source->store == STORE_ARCHIVE)
		result = copy_archive(&step, source->name, err);
	else
		result = take_step(&step,
				   WORDS(image_store_names[source->store], "save", "--output",
					 "saved.tar", source->stamp),
				   err) < 0 ?
				 -1 :
				 copy(&step, "docker-archive:", "saved.tar", err);
	return result < 0 ? NULL : read_configuration(folder, err);
}

int image_unpack(const char *folder, struct image_progress progress, struct error *err)
{
	const struct step step = { folder, "rootfs", "unpacked", true, progress };

	return take_step(&step,
			 WORDS("umoci", "raw", "unpack", "--rootless", "--image", (LAYOUT ":" TAG),
			       "rootfs"),
			 err);
}
