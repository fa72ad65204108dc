/* cp: copies files into and out of a live run, as jobs. What the run sends is not trusted. */

#include "copy.h"

#include "paddock/base/fs.h"
#include "paddock/base/lines.h"
#include "paddock/base/path.h"
#include "paddock/base/text.h"
#include "paddock/base/tree.h"
#include "paddock/base/user.h"
#include "paddock/client/jobs.h"
#include "parcel.h"
#include "print.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define LISTING_MAX_BYTES (64 * MIB)
#define DEPTH_MAX 200
#define NOT_FOLLOWED "it is a link or a special file, and was left out"

struct copier {
	struct box *box;
	bool as_json, has_failed, is_interrupted;

	/* For what has been fetched from another machine: its folder, its name in that, and the
	 * user's name for it. */
	int parcel;
	const char *fetched, *wanted;
};

static json_object *order_on(enum job_kind kind, const char *path)
{
	json_object *order = job_order(kind);

	json_set_string(order, "path", *path ? path : ".");
	return order;
}

/* Takes over `order`. `file` is what is sent, or where what is read goes; or -1. */
static json_object *carry_out(struct copier *copier, json_object *order, int file,
			      struct error *err)
{
	if (copier->fetched) {
		scoped_json json_object *owned = order;

		return parcel_answer(copier->parcel, owned, file, err);
	}

	bool is_read = job_kind_of(order) == JOB_READ;
	scoped_job_session struct job_session session = { is_read ? -1 : file,
							  { is_read ? file : -1, -1 },
							  LISTING_MAX_BYTES,
							  .asked = say_asked };
	int result = job_session_run(&session, copier->box, order, err);

	copier->is_interrupted |= session.signal || !run_is_live(&copier->box->run);
	return result < 0 ? NULL : files_result(&session.remote, err);
}

/* Tells how one file has fared. With a `size` below 0 it has failed, as `err` says. */
static void report(struct copier *copier, const char *source, const char *destination, int64_t size,
		   const struct error *err)
{
	scoped_free char *named = copier->fetched ? xasprintf("%s%s", copier->wanted,
							      source + strlen(copier->fetched)) :
						    NULL;

	source = named ? named : source;
	copier->has_failed |= size < 0;
	if (!copier->as_json) {
		if (size < 0)
			say("%s: %s", source, err->text);
		return;
	}

	json_object *result = json_object_new_object();
	json_set_string(result, "source", source);
	json_set_string(result, "destination", destination);
	json_set_bool(result, "ok", size >= 0);
	if (size < 0)
		json_set_string(result, "error", err->text);
	else
		json_set_int(result, "size", size);
	print_json(result);
}

/*
 * A run that can write a folder of the host's can put a link there to any other place. The result
 * has no link in it, and is to be opened so that none can be slipped in.
 */
static char *resolve_on_host(const struct copier *copier, const char *path, struct error *err)
{
	scoped_free char *here = getcwd(NULL, 0);
	scoped_free char *whole = *path == '/' ? xstrdup(path) : path_join(here ? here : "/", path);
	scoped_strv struct strv links = { 0 };
	scoped_free char *real = fs_resolve_tracing(whole, &links);

	for (size_t i = 0; i < links.count; i++) {
		scoped_free char *link = text_inert(links.items[i]);

		if (path_within_any(link, &copier->box->run.writable)) {
			error_set(err,
				  "%s is a link that the run could have made; if you mean %s, name "
				  "that",
				  link, real);
			return NULL;
		}
	}
	return TAKE(real);
}

static char *place_within(const char *folder, const char *source)
{
	scoped_free char *clean = path_absolute("/", source);
	bool is_contents = str_eq(path_base(source), ".") || str_eq(path_base(source), "..") ||
			   !*path_base(clean);

	return is_contents ? xstrdup(folder) : path_join(*folder ? folder : ".", path_base(clean));
}

static void send_entry(struct copier *copier, int file, const char *source, const char *destination,
		       int depth);

static void send_folder(struct copier *copier, int folder, const char *source,
			const char *destination, int depth)
{
	scoped_strv struct strv names = { 0 };
	struct error err;
	scoped_json json_object *made = carry_out(copier, order_on(JOB_MAKE_DIR, destination), -1,
						  &err);

	if (!made || (fs_list(folder, ".", &names) < 0 && error_errno(&err, "cannot list it")))
		report(copier, source, destination, -1, &err);
	strv_sort(&names);
	for (size_t i = 0; i < names.count && !copier->is_interrupted; i++) {
		scoped_free char *from = path_join(source, names.items[i]);
		scoped_free char *to = path_join(*destination ? destination : ".", names.items[i]);
		scoped_fd int file = openat(folder, names.items[i],
					    O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY |
						    O_CLOEXEC);

		send_entry(copier, file, from, to, depth + 1);
	}
}

/* `file` is -1, with errno set, if it could not be opened. */
static void send_entry(struct copier *copier, int file, const char *source, const char *destination,
		       int depth)
{
	scoped_json json_object *written = NULL;
	struct error err;
	struct stat info;

	if (file < 0 || fstat(file, &info) < 0) {
		error_set(&err, "%s", errno == ELOOP ? NOT_FOLLOWED : strerror(errno));
	} else if (S_ISDIR(info.st_mode) && depth < DEPTH_MAX) {
		send_folder(copier, file, source, destination, depth);
		return;
	} else if (!S_ISREG(info.st_mode)) {
		error_set(&err, S_ISDIR(info.st_mode) ? "it lies too deep" : NOT_FOLLOWED);
	} else {
		json_object *order = order_on(JOB_WRITE, destination);

		json_set_int(order, "size", info.st_size);
		json_set_int(order, "mode", (info.st_mode & 0777) | S_IWUSR);
		written = carry_out(copier, order, file, &err);
	}
	report(copier, source, json_get_string(written, "path", destination),
	       json_get_int(written, "size", -1), &err);
}

/* It goes into `destination` if that is a folder, ends in a slash, or `is_into` says so. */
static void copy_in(struct copier *copier, const char *source, const char *destination,
		    bool is_into)
{
	struct error err;
	scoped_free char *real = resolve_on_host(copier, source, &err);
	scoped_json json_object *there =
		real ? carry_out(copier, order_on(JOB_EXISTS, destination), -1, &err) : NULL;

	if (!real || copier->is_interrupted) {
		report(copier, source, destination, -1, &err);
		return;
	}
	is_into |= str_ends_in(destination, "/") ||
		   str_eq(json_get_string(there, "type", ""), "directory");

	scoped_free char *place = is_into ? place_within(destination, source) :
					    xstrdup(destination);
	scoped_fd int file = fs_open_exact(real, O_RDONLY | O_NONBLOCK | O_NOCTTY);
	send_entry(copier, file, source, place, 0);
}

/* Returns its size. What is there stays until all has come. */
static int64_t fetch_file(struct copier *copier, const char *source, int dir, const char *name,
			  int mode, struct error *err)
{
	scoped_free char *draft = xasprintf(".paddock-draft-%d", getpid());
	scoped_fd int file = openat(dir, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
				    (mode & 0777) | S_IRUSR | S_IWUSR);
	struct stat info;

	if (file < 0)
		return error_errno(err, "cannot write on the host");

	scoped_json json_object *found = NULL;
	bool exists = fstatat(dir, name, &info, AT_SYMLINK_NOFOLLOW) == 0 && !S_ISLNK(info.st_mode);
	if (exists && (!S_ISREG(info.st_mode) || fchmod(file, info.st_mode & 0777) < 0))
		error_set(err, "something that is no plain file is in its place");
	else
		found = carry_out(copier, order_on(JOB_READ, source), file, err);
	if (found && fstat(file, &info) == 0 && renameat(dir, draft, dir, name) == 0)
		return info.st_size;
	if (found)
		error_errno(err, "cannot write on the host");
	unlinkat(dir, draft, 0);
	return -1;
}

/* Where something that is fetched goes: `name` in `dir`, which the user knows as `path`. */
struct target {
	int dir;
	const char *name, *path;
	int depth;
};

static void fetch_entry(struct copier *copier, json_object *entry, const char *source,
			struct target target);

static int fetch_folder(struct copier *copier, const char *source, struct target target,
			struct error *err)
{
	scoped_json json_object *listing = carry_out(copier, order_on(JOB_LIST, source), -1, err);
	json_object *entry;

	if (!listing)
		return -1;
	mkdirat(target.dir, target.name, 0777);

	scoped_fd int dir = openat(target.dir, target.name,
				   O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (dir < 0)
		return error_errno(err, "cannot make the folder %s", target.path);
	json_each(entry, json_get(listing, "entries", json_type_array)) {
		const char *name = json_get_string(entry, "name", "");

		if (!*name || strchr(name, '/') || str_eq(name, ".") || str_eq(name, ".."))
			return error_set(err, "the sandbox lists a name that no file can have");

		scoped_free char *from = path_join(*source ? source : ".", name);
		scoped_free char *to = path_join(target.path, name);
		if (!copier->is_interrupted)
			fetch_entry(copier, entry, from,
				    (struct target){ dir, name, to, target.depth + 1 });
	}
	return 0;
}

static void fetch_entry(struct copier *copier, json_object *entry, const char *source,
			struct target target)
{
	const char *type = json_get_string(entry, "type", "");
	int64_t size = -1;
	struct error err;

	/* Else a run could have its hooks and settings put where it cannot write them itself. */
	if (target.depth > 0 && str_eq(target.name, ".git") && fs_exists(target.dir, target.name))
		error_set(&err, "git's own files are there already, and are never copied over");
	else if (str_eq(type, "file"))
		size = fetch_file(copier, source, target.dir, target.name,
				  (int)json_get_int(entry, "mode", 0666), &err);
	else if (!*type)
		error_set(&err, "there is no such file in the sandbox");
	else if (!str_eq(type, "directory") || target.depth == DEPTH_MAX)
		error_set(&err, target.depth == DEPTH_MAX ? "it lies too deep" : NOT_FOLLOWED);
	else if (fetch_folder(copier, source, target, &err) == 0)
		return;
	report(copier, source, target.path, size, &err);
}

static int open_parent(const char *path, bool makes_it, struct error *err)
{
	scoped_free char *folder = path_parent(path);
	scoped_free char *above = path_parent(folder);
	scoped_fd int outer = makes_it ? fs_open_exact(above, O_PATH | O_DIRECTORY) : -1;

	if (outer >= 0)
		mkdirat(outer, path_base(folder), 0777);

	int dir = fs_open_exact(folder, O_PATH | O_DIRECTORY);
	return dir < 0 ? error_errno(err, "cannot use the folder %s", folder) : dir;
}

/* As copy_in(), the other way. Links within a folder are followed by neither. */
static void copy_out(struct copier *copier, const char *source, const char *destination,
		     bool is_into)
{
	struct error err;

	is_into |= str_ends_in(destination, "/") || fs_is_folder(destination);

	scoped_free char *place = is_into ? place_within(destination, source) :
					    xstrdup(destination);
	scoped_free char *real = resolve_on_host(copier, place, &err);

	copier->wanted = source;
	source = copier->fetched ? copier->fetched : source;

	scoped_json json_object *there =
		real ? carry_out(copier, order_on(JOB_EXISTS, source), -1, &err) : NULL;
	scoped_fd int dir =
		there ? open_parent(real, is_into && json_get_bool(there, "exists"), &err) : -1;
	if (dir >= 0 || (there && !json_get_bool(there, "exists")))
		fetch_entry(copier, there, source,
			    (struct target){ dir, path_base(real), place, 0 });
	else
		report(copier, source, place, -1, &err);
}

bool copy_may_name_run(const char *operand)
{
	return strchr(operand, ':') && *operand != '/' && !str_after(operand, "./") &&
	       !str_after(operand, "../");
}

/* Returns the path, borrowed. A run's name may hold colons too, so each is tried. */
static const char *find_inside(struct box *box, const char *operand, struct error *err)
{
	const char *first = strchr(operand, ':'), *path = NULL;
	struct error later;

	for (const char *colon = first; colon; colon = strchr(colon + 1, ':')) {
		scoped_free char *word = xstrndup(operand, (size_t)(colon - operand));
		scoped_box struct box other = { box->client, .notice = box->notice };

		if (box->client->ops->find_box(path ? &other : box, word,
					       colon == first ? err : &later) < 0)
			continue;
		if (path) {
			error_set(err, "%s could mean %s or %s; name the run by its id: %s or %s",
				  operand, box->run.plan.name, word, run_short_id(box->run.id),
				  run_short_id(other.run.id));
			return NULL;
		}
		path = colon + 1;
	}
	return path;
}

static int check_sides(const struct call *call, struct error *err)
{
	size_t count = call->operands.count - 1;
	char *const *sources = call->operands.items;
	bool goes_in = copy_may_name_run(sources[count]);

	if (strv_contains(&call->operands, "-"))
		return call_refuse(
			call, err,
			"cp takes no \"-\"; for a stream, use cat or tee through \"paddock exec\"");
	for (size_t i = 0; i < count; i++) {
		bool is_inside = copy_may_name_run(sources[i]) &&
				 !(goes_in && fs_exists(AT_FDCWD, sources[i]));

		if (is_inside == goes_in)
			return call_refuse(
				call, err,
				"cp copies between the host and a run: write RUN:PATH on one side "
				"only, and ./ before a name of the host's that has a colon");
	}
	return 0;
}

static void report_again(struct copier *copier, const struct strv *sources, json_object *told)
{
	scoped_free char *source = parcel_source(sources, json_get_string(told, "source", ""));
	struct error why;

	error_set(&why, "%s", json_get_string(told, "error", "its report cannot be read"));
	report(copier, source, json_get_string(told, "destination", ""),
	       json_get_int(told, "size", -1), &why);
}

/* The other machine's reports are made again here, with the names that the user gave. */
static int send_elsewhere(struct copier *copier, const struct machine *machine,
			  const struct strv *sources, const char *destination, struct error *err)
{
	scoped_free char *path = path_for_temporary("paddock-cp");
	scoped_fd int reports = mkostemp(path, O_CLOEXEC);
	struct lines lines = { 0 };
	const char *line;
	size_t length;

	if (reports < 0)
		return error_errno(err, "cannot make %s", path);
	unlink(path);

	int status = parcel_send(machine, sources, destination, reports, err);
	lseek(reports, 0, SEEK_SET);
	while (lines_read(&lines, reports))
		while (lines_next(&lines, MIB, &line, &length) == LINE_WHOLE) {
			scoped_json json_object *told = json_parse(line, length, IGNORED);

			report_again(copier, sources, told);
		}
	lines_free(&lines);
	return status;
}

int copy_elsewhere(struct call *call, const struct machine *machine, struct error *err)
{
	const struct strv sources = { call->operands.items, call->operands.count - 1 };
	const char *last = sources.items[sources.count];
	struct copier copier = { &(struct box){ 0 }, .as_json = call_option(call, "json") };
	scoped_free char *folder = path_for_temporary("paddock-cp");

	if (check_sides(call, err) < 0)
		return -1;
	if (copy_may_name_run(last))
		return send_elsewhere(&copier, machine, &sources, last, err);
	if (!mkdtemp(folder))
		return error_errno(err, "cannot make %s", folder);

	int status = parcel_fetch(machine, &sources, folder, err);
	scoped_fd int parcel = copier.parcel = fs_open_folder(AT_FDCWD, folder);

	for (size_t i = 0; (status == 0 || status == STATUS_FAILED) && i < sources.count; i++) {
		scoped_free char *number = xasprintf("%zu", i);

		copier.fetched = number;
		if (fs_exists(parcel, number))
			copy_out(&copier, strchr(sources.items[i], ':') + 1, last,
				 sources.count > 1);
	}
	tree_remove(AT_FDCWD, folder, IGNORED);
	return status == 0 && copier.has_failed ? STATUS_FAILED : status;
}

static int run_cp(struct call *call, struct error *err)
{
	size_t count = call->operands.count - 1;
	char *const *sources = call->operands.items;
	const char *last = sources[count];
	scoped_box struct box box = { &call->client, .notice = say_notice };
	struct copier copier = { &box, .as_json = call_option(call, "json") };
	bool goes_in = copy_may_name_run(last);
	const char *inside = NULL;

	if (check_sides(call, err) < 0)
		return -1;
	if (goes_in && !(inside = find_inside(&box, last, err)))
		return -1;
	for (size_t i = 0; i < count && !copier.is_interrupted; i++) {
		if (goes_in) {
			copy_in(&copier, sources[i], inside, count > 1);
			continue;
		}
		box_free(&box);
		inside = find_inside(&box, sources[i], err);
		if (inside)
			copy_out(&copier, inside, last, count > 1);
		else
			report(&copier, sources[i], last, -1, err);
	}
	return copier.has_failed || copier.is_interrupted ? STATUS_FAILED : 0;
}

const struct command command_cp = {
	.name = "cp",
	.operands = "SOURCE... DESTINATION",
	.summary = "copy files and folders into or out of a live run",
	.example = "paddock cp tests:build/report.html .",
	.details = "Write RUN:PATH on either side. PATH is resolved inside the sandbox, from its "
		   "workspace, and the\n"
		   "folders on its way are made. A file arrives whole or not at all.",
	.options = OPTIONS({ "json", 0, NULL, "print a result for each file" }),
	.needs = "a source and a destination",
	.needs_two = true,
	.optional = ANY_NUMBER,
	.run = run_cp,
};
