/*
 * apt only chooses and downloads, with a state of its own. The packages
 * that it would have installed are then unpacked.
 */
#include <errno.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "manager.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/spawn.h"
#include "paddock/base/tool.h"
#include "paddock/base/tree.h"
#include "paddock/base/units.h"
#include "paddock/model/plan.h"
#include "paddock/model/url.h"

#define OWN_FOLDER "/usr/bin"
#define NOTED_FILES_MAX 2000 /* of one package */

static const char *const programs[] = { "apt-get", "apt", "apt-cache", "dpkg-query", NULL };
static const char *const installing[] = { "install", "reinstall", "build-dep", "satisfy" };
static const char *const needless[] = { "clean", "autoclean", "autoremove", "autopurge" };
static const char *const removing[] = { "remove", "purge" };
static const char *const upgrading[] = { "upgrade", "dist-upgrade", "full-upgrade" };

/* The system's hooks would write where only root can. Its three %s are cache, scratch, scratch. */
#define SETTINGS                                                                                   \
	"#clear APT::Update::Pre-Invoke;\n#clear APT::Update::Post-Invoke;\n"                      \
	"#clear APT::Update::Post-Invoke-Success;\n#clear APT::Install;\n#clear AptCli::Hooks;\n"  \
	"Dir::State \"%s\";\nDir::State::status \"%s/status\";\n"                                  \
	"Dir::Cache \"%s\";\nDir::Cache::archives \"archives\";\n"                                 \
	"Dir::Cache::pkgcache \"\";\nDir::Cache::srcpkgcache \"\";\n"                              \
	"};\n"                                                                                     \
	"Debug::NoLocking true;\nAPT::Sandbox::User root;\n"                                       \
	"APT::Get::Download-Only true;\nAcquire::Languages none;\n"                                \
	"APT::Get::Assume-Yes true;\nAPT::Get::Remove false;\nAPT::Get::Upgrade false;\n"          \
	"APT::Cmd::Disable-Script-Warning true;\nAcquire::EnableSrvRecords false;\n"

/* Its arguments are the package, a file to work in, and the folder. It lists what it unpacks. */
#define UNPACKING                                                                                  \
	"dpkg-deb --fsys-tarfile \"$1\" > \"$2\" && exec tar -xvf \"$2\" -C \"$3\" "               \
	"--quoting-style=literal --no-same-owner --no-same-permissions --keep-directory-symlink"

/* The value of a field in a package's record, for the caller to own. */
static char *field_of(const char *record, const char *name)
{
	scoped_free char *label = xasprintf("\n%s: ", name);
	const char *found = strstr(record, label);
	const char *value = str_after(record, label + 1);

	value = value ? value : found ? found + strlen(label) : "";
	return xstrndup(value, strcspn(value, "\n"));
}

/* For the caller to own; NULL at the end of the text. */
static char *next_record(const char **text)
{
	const char *start = *text + strspn(*text, "\n"), *end = strstr(start, "\n\n");

	*text = end ? end : start + strlen(start);
	return *start ? xstrndup(start, (size_t)(*text - start)) : NULL;
}

static bool is_same_package(const char *record, const char *other)
{
	scoped_free char *name = field_of(record, "Package");
	scoped_free char *other_name = field_of(other, "Package");
	scoped_free char *machine = field_of(record, "Architecture");
	scoped_free char *other_machine = field_of(other, "Architecture");

	return str_eq(name, other_name) && (str_eq(machine, other_machine) ||
					    str_eq(machine, "all") || str_eq(other_machine, "all"));
}

/* What apt takes for installed: the layer's packages, and the system's others. */
static int write_status(const struct package_session *session, int scratch, struct error *err)
{
	scoped_buf struct buf status = { 0 };
	json_object_iter each;

	json_object_object_foreachC(session->layers, each)
		buf_printf(&status, "%s\n\n", json_get_string(each.val, "record", ""));
	for (const char *rest = session->database; *rest;) {
		scoped_free char *record = next_record(&rest);
		scoped_free char *name = field_of(record ? record : "", "Package");
		json_object *newer = json_get(session->layers, name, json_type_object);

		if (record && !is_same_package(record, json_get_string(newer, "record", "")))
			buf_printf(&status, "%s\n\n", record);
	}
	return fs_replace(scratch, "status", buf_text(&status), status.length, err);
}

static int prepare(const struct package_session *session, struct error *err)
{
	const char *trusted = getenv("SSL_CERT_FILE");
	scoped_free char *trust = trusted ? xasprintf("Acquire::https::CAInfo \"%s\";\n", trusted) :
					    NULL;
	scoped_free char *settings = xasprintf(SETTINGS "%s", session->cache, session->scratch,
					       session->scratch, trust ? trust : "");
	scoped_free char *lists = path_join(session->cache, "lists/partial");
	scoped_free char *archives = path_join(session->scratch, "archives/partial");
	scoped_fd int scratch = fs_open_folder(AT_FDCWD, session->scratch);

	if (fs_make_folders(lists, err) < 0 || fs_make_folders(archives, err) < 0 ||
	    fs_replace(scratch, "apt.conf", settings, strlen(settings), err) < 0)
		return -1;
	return write_status(session, scratch, err);
}

static int run_as(const struct package_session *session, const struct strv *argv,
		  const struct spawn *how, struct error *err)
{
	scoped_free char *program = path_join(OWN_FOLDER, argv->items[0]);
	scoped_strv struct strv words = { 0 };

	strv_push(&words, argv->items[0]);
	strv_printf(&words, "--config-file=%s/apt.conf", session->scratch);
	strv_extend(&words, &(struct strv){ argv->items + 1, argv->count - 1 });

	pid_t pid = spawn(how, err);
	if (pid == 0)
		spawn_exec(program, words.items, environ);
	return pid < 0 ? -1 : spawn_wait(pid);
}

static int run_real(const struct package_session *session, const struct strv *argv,
		    struct error *err)
{
	return run_as(session, argv, &(struct spawn){ 0 }, err);
}

/* The lists are the run's own, so they are fetched when first needed, and when a day old. */
static bool has_fresh_lists(const struct package_session *session)
{
	scoped_free char *stamp = path_join(session->cache, "updated");
	struct stat info;

	return stat(stamp, &info) == 0 && (time(NULL) - info.st_mtime) * SECOND_MS < DAY_MS;
}

static int update(const struct package_session *session, const struct strv *argv, struct error *err)
{
	scoped_fd int cache = fs_open_folder(AT_FDCWD, session->cache);
	scoped_strv struct strv lists = { 0 };
	int status = run_real(session, argv, err);

	/* It succeeds even if it could reach no source, and then leaves only its own folders. */
	fs_list(cache, "lists", &lists);
	strv_each(name, &lists)
		if (status == 0 && strstr(name, "_Packages"))
			return fs_replace(cache, "updated", "", 0, err);
	return status;
}

/* It can write only what is being unpacked, and has no network. */
static void confine(struct tool *tool, const struct package_session *session, const char *package)
{
	strv_push(&tool->readable, package);
	strv_push(&tool->writable, session->scratch);
}

static char *ask_dpkg(const struct package_session *session, const char *package,
		      const char *option, const char *part, struct error *err)
{
	scoped_tool struct tool tool = { 0 };

	confine(&tool, session, package);
	strv_printf(&tool.environment, "TMPDIR=%s", session->scratch);
	tool_add(&tool, WORDS("dpkg-deb", option, package, part));
	return tool_ask(&tool, err);
}

static bool is_systems(const struct package_session *session, const char *record)
{
	for (const char *rest = session->database; *rest;) {
		scoped_free char *other = next_record(&rest);

		if (other && strstr(other, " ok installed\n") && is_same_package(record, other))
			return true;
	}
	return false;
}

/* As dpkg has it, a package takes another's file only if it says that it replaces that one. */
static int check_owners(json_object *packages, const char *fields, const struct strv *files,
			struct error *err)
{
	scoped_free char *name = field_of(fields, "Package");
	scoped_free char *replaces = field_of(fields, "Replaces");
	scoped_strv struct strv spared = { 0 };
	json_object_iter other;
	json_object *file;

	strv_split(&spared, replaces, " ,(:");
	strv_push(&spared, name);
	json_object_object_foreachC(packages, other)
		json_each(file, strv_contains(&spared, other.key) ?
					NULL :
					json_get(other.val, "files", json_type_array))
			if (strv_contains(files, json_string(file, "")))
				return error_set(err, "it would overwrite %s, which is %s's",
						 json_string(file, ""), other.key);
	return 0;
}

/* `listing` is tar's, whose names start with a dot, and end in a slash for a folder. */
static int note_files(const struct package_session *session, const char *fields,
		      const char *listing, struct error *err)
{
	scoped_free char *name = field_of(fields, "Package");
	scoped_strv struct strv lines = { 0 };
	scoped_strv struct strv files = { 0 };

	strv_split(&lines, listing, "\n");
	strv_each(line, &lines)
		if (str_after(line, "./") && !str_ends_in(line, "/") &&
		    files.count < NOTED_FILES_MAX)
			strv_push(&files, line + 1);
	if (check_owners(session->layers, fields, &files, err) < 0)
		return -1;
	json_set_strv(json_part(session->packages, name), "files", &files);
	return 0;
}

static int unpack(const struct package_session *session, const char *package, struct error *err)
{
	scoped_free char *fields = ask_dpkg(session, package, "--field", NULL, err);
	scoped_free char *name = fields ? field_of(fields, "Package") : NULL;
	scoped_free char *archive = path_join(session->scratch, "data.tar");
	scoped_tool struct tool tool = { 0 };

	if (!fields)
		return -1;
	confine(&tool, session, package);
	tool_add(&tool, WORDS("sh", "-c", (UNPACKING), "sh", package, archive, session->files));

	scoped_free char *listing = tool_ask(&tool, err);
	if (!listing || note_files(session, fields, listing, err) < 0)
		return error_context(err, "cannot unpack %s", name);

	scoped_free char *version = field_of(fields, "Version");
	scoped_free char *record = xasprintf("%s\nStatus: install ok installed", fields);
	json_set_string(json_part(session->packages, name), "version", version);
	json_set_string(json_part(session->packages, name), "record", record);
	if (is_systems(session, fields))
		strv_printf(session->notices,
			    "the system has another version of %s, whose files stay", name);
	return 0;
}

/*
 * Of a package's scripts only the links that update-alternatives makes are wanted, such as "java"
 * or "libblas.so.3". All else that they do fails, so they go on after a failure.
 */
static void make_alternatives(const struct package_session *session, const char *package)
{
	scoped_free char *script = ask_dpkg(session, package, "--info", "postinst", IGNORED);
	scoped_free char *patient = script ? str_substitute(script, "set -e", "set +e") : NULL;
	scoped_tool struct tool tool = { .cwd = session->scratch };

	if (!script || !strstr(script, "update-alternatives"))
		return;
	confine(&tool, session, package);
	strv_printf(&tool.environment, "DPKG_ROOT=%s", session->files);
	strv_printf(&tool.environment, "DPKG_ADMINDIR=%s/var/lib/dpkg", session->files);
	strv_push(&tool.environment, "DPKG_MAINTSCRIPT_NAME=postinst");
	tool_add(&tool, WORDS("bash", "-c", patient, "postinst", "configure"));
	tool_run(&tool, 0, NULL, IGNORED);
}

/* Packages name /bin and /usr/bin alike, so the tree gets the system's links. */
static int prepare_files(const struct package_session *session, struct error *err)
{
	static const char *const wanted[] = { "etc/alternatives", "var/lib/dpkg/alternatives",
					      "usr/bin", "usr/share/man/man1" };
	scoped_fd int files = fs_open_folder(AT_FDCWD, session->files);

	for (size_t i = 0; i < ARRAY_LEN(wanted); i++) {
		scoped_free char *folder = path_join(session->files, wanted[i]);

		if (fs_make_folders(folder, err) < 0)
			return -1;
	}
	for (const char *const *folder = system_folders; *folder; folder++) {
		scoped_free char *target = fs_read_link(AT_FDCWD, *folder);

		if (target && str_after(target, "usr/") &&
		    ((mkdirat(files, target, 0755) < 0 && errno != EEXIST) ||
		     symlinkat(target, files, *folder + 1) < 0))
			return error_errno(err, "cannot prepare %s", session->files);
	}
	return 0;
}

/* Those that it has downloaded, and those that it would take from where they lie. */
static void list_chosen(const struct package_session *session, const struct strv *argv,
			struct strv *chosen)
{
	scoped_free char *archives = path_join(session->scratch, "archives");
	scoped_free char *list = path_join(session->scratch, "local");
	scoped_fd int output = open(list, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	scoped_strv struct strv words = { 0 };
	scoped_strv struct strv names = { 0 };
	scoped_strv struct strv lines = { 0 };

	fs_list(AT_FDCWD, archives, &names);
	strv_each(name, &names)
		if (str_ends_in(name, ".deb"))
			strv_adopt(chosen, path_join(archives, name));
	strv_extend(&words, argv);
	strv_push(&words, "--print-uris");
	run_as(session, &words, &(struct spawn){ .given = FDS(FD_NULL, output, FD_NULL) }, IGNORED);
	fs_read_split(AT_FDCWD, list, 16 * MIB, "\n", &lines);
	strv_each(line, &lines) {
		const char *path = str_after(line, "'file:"), *end = strrchr(line, '\'');

		if (path && end > path)
			strv_adopt(chosen, url_decode(path, (size_t)(end - path)));
	}
}

static bool is_trial(const struct strv *argv)
{
	static const char *const options[] = {
		"-s", "--simulate",	 "--dry-run",	 "--just-print", "--no-act",
		"-d", "--download-only", "--print-uris", "--assume-no"
	};

	strv_each(word, argv)
		if (STR_INDEX(options, word) >= 0)
			return true;
	return false;
}

static int install(const struct package_session *session, const struct strv *argv,
		   struct error *err)
{
	scoped_free char *notes = path_join(session->files, "var/lib/dpkg");
	scoped_free char *log = path_join(session->files, "var/log/alternatives.log");
	scoped_strv struct strv chosen = { 0 };
	int status = run_real(session, argv, err);

	if (status != 0)
		return status;
	list_chosen(session, argv, &chosen);
	if (chosen.count > 0 && prepare_files(session, err) < 0)
		return -1;
	strv_each(package, &chosen)
		if (unpack(session, package, err) < 0)
			return -1;
	strv_each(package, &chosen)
		make_alternatives(session, package);
	unlink(log);
	return tree_remove(AT_FDCWD, notes, err);
}

/* The index of the first word that is no option, nor an option's value. */
static size_t find_verb(const struct strv *argv)
{
	static const char *const with_values[] = { "-o", "-t",	     "-c",
						   "-a", "--option", "--target-release" };
	size_t at = 1;

	while (at < argv->count && argv->items[at][0] == '-')
		at += STR_INDEX(with_values, argv->items[at]) < 0 ? 1 : 2;
	return MIN(at, argv->count);
}

/* "dpkg -i" becomes apt's install, which also brings what the files need. */
static int reword_dpkg(const struct strv *argv, struct strv *words, struct error *err)
{
	scoped_free char *here = getcwd(NULL, 0);

	if (!strv_contains(argv, "-i") && !strv_contains(argv, "--install"))
		return error_set(err, "with sudo, of dpkg's commands only -i works in a run; -l "
				      "and -s work without");
	strv_split(words, "apt-get install", " ");
	for (size_t i = 1; i < argv->count; i++)
		if (argv->items[i][0] != '-')
			strv_adopt(words, path_absolute(here ? here : "/", argv->items[i]));
	return 0;
}

/* Whether apt can do it with nothing from a source, as for a local file, or what is installed. */
static bool needs_no_lists(const struct package_session *session, const struct strv *argv)
{
	scoped_strv struct strv trial = { 0 };

	strv_extend(&trial, argv);
	strv_split(&trial, "--simulate -o Dir::State::lists=lists/partial", " ");
	return run_as(session, &trial, &(struct spawn){ .given = NO_STDIO }, IGNORED) == 0;
}

/* A file is installed whatever version the layer has, as whoever has just built it expects. */
static void prefer_files(struct strv *argv)
{
	size_t verb = find_verb(argv);
	bool has_only_files = verb + 1 < argv->count && str_eq(argv->items[verb], "install");

	for (size_t i = verb + 1; i < argv->count; i++)
		has_only_files &= argv->items[i][0] == '-' || str_ends_in(argv->items[i], ".deb");
	if (has_only_files)
		strv_split(argv, "--upgrade --reinstall --allow-downgrades", " ");
}

/* "dpkg -s" and "dpkg -l" come here too. */
static int query(const struct package_session *session, const struct strv *argv, struct error *err)
{
	scoped_fd int scratch = fs_open_folder(AT_FDCWD, session->scratch);
	pid_t pid = write_status(session, scratch, err) < 0 ? -1 : spawn(&(struct spawn){ 0 }, err);

	if (pid == 0) {
		const char *named = getenv("DPKG_ADMINDIR");

		setenv("DPKG_ADMINDIR", session->scratch, named && str_eq(named, "/var/lib/dpkg"));
		spawn_exec(OWN_FOLDER "/dpkg-query", argv->items, environ);
	}
	return pid < 0 ? -1 : spawn_wait(pid);
}

static int run(const struct package_session *session, const struct strv *given, struct error *err)
{
	scoped_strv struct strv reworded = { 0 };

	if (str_eq(given->items[0], "dpkg-query"))
		return query(session, given, err);
	if (str_eq(given->items[0], "dpkg") && reword_dpkg(given, &reworded, err) < 0)
		return -1;

	if (reworded.count == 0)
		strv_extend(&reworded, given);
	prefer_files(&reworded);

	const struct strv *argv = &reworded;
	size_t at = find_verb(argv);
	const char *verb = at < argv->count ? argv->items[at] : "";
	bool installs = STR_INDEX(installing, verb) >= 0 && !is_trial(argv);

	if (STR_INDEX(needless, verb) >= 0)
		return 0;
	if (STR_INDEX(removing, verb) >= 0)
		return error_set(err, "a run cannot remove a package; outside, \"paddock packages "
				      "clear\" removes all that runs have installed here");
	if (STR_INDEX(upgrading, verb) >= 0)
		return error_set(err,
				 "a run cannot upgrade the system, only add to it; leave this out");
	if (prepare(session, err) < 0)
		return -1;
	if (str_eq(verb, "update"))
		return update(session, argv, err);

	if (*verb && !strv_contains(argv, "--installed") && !has_fresh_lists(session) &&
	    !(installs && needs_no_lists(session, argv)) &&
	    update(session, &(struct strv){ (char *[]){ "apt-get", "-qq", "update" }, 3 }, err) < 0)
		return -1;
	return installs ? install(session, argv, err) : run_real(session, argv, err);
}

const struct package_manager apt_manager = { "apt-get install -qq", "/var/lib/dpkg/status",
					     programs, "dpkg", run };
