#include "paddock/sandbox/trust.h"

#include "certificates.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/user.h"
#include "paddock/profiles/builtin.h"
#include "paddock/sandbox/environment.h"

#define ALL_FILE "all.pem"
#define ADDED_FILE "added.pem" /* for those that add it to their own, and read it at each start */

static const char *const system_files[] = { "/etc/ssl/certs/ca-certificates.crt",
					    "/etc/pki/tls/certs/ca-bundle.crt",
					    "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem" };

/* Each is set in the run if it `is_needed`, or else if the user has set it. */
static const struct {
	const char *name, *file;
	bool is_needed;
} variables[] = {
	{ "SSL_CERT_FILE", ALL_FILE, true },
	{ "REQUESTS_CA_BUNDLE", ALL_FILE, true },
	{ "NODE_EXTRA_CA_CERTS", ADDED_FILE, true },
	{ "DENO_CERT", ADDED_FILE, true },
	{ "CURL_CA_BUNDLE", .file = ALL_FILE },
	{ "GIT_SSL_CAINFO", .file = ALL_FILE },
	{ "PIP_CERT", .file = ALL_FILE },
	{ "CARGO_HTTP_CAINFO", .file = ALL_FILE },
	{ "npm_config_cafile", .file = ALL_FILE },
	{ "NPM_CONFIG_CAFILE", .file = ALL_FILE },
	{ "NIX_SSL_CERT_FILE", .file = ALL_FILE },
	{ "AWS_CA_BUNDLE", .file = ALL_FILE },
	{ "HTTPLIB2_CA_CERTS", .file = ALL_FILE },
};

static const char *value_in(const struct strv *environment, const char *name)
{
	strv_each(entry, environment)
		if (str_after(entry, name) && entry[strlen(name)] == '=')
			return entry + strlen(name) + 1;
	return NULL;
}

static void add_path(struct strv *files, const char *path)
{
	scoped_free char *real = path ? realpath(path, NULL) : NULL;

	if (real)
		strv_push_unique(files, real);
}

void trust_list_users(const struct interior *interior, struct strv *files)
{
	scoped_strv struct strv names = { 0 };

	builtin_list_certificate_variables(&names);
	for (size_t i = 0; i < ARRAY_LEN(variables); i++)
		strv_push(&names, variables[i].name);
	strv_each(name, &names) {
		add_path(files, user_getenv(name));
		add_path(files, interior ? value_in(&interior->environment, name) : NULL);
	}
	for (size_t i = 0; interior && i < interior->layout.authorities.count; i++)
		add_path(files, interior->layout.authorities.items[i]);
}

static bool can_cover(const struct layout *layout, const char *real)
{
	return layout_shows(layout, real) && !layout_can_write(layout, real) && !fs_is_folder(real);
}

void trust_list_java_stores(const struct interior *interior, const struct plan *plan,
			    struct strv *stores)
{
	scoped_free char *search_path = environment_search_path(plan);
	scoped_free char *java = fs_find_program("java", search_path);
	scoped_free char *program = java ? fs_resolve(java) : NULL;
	scoped_free char *found = program ? path_absolute(program, "../..") : NULL;
	const char *const homes[] = { found, value_in(&interior->environment, "JAVA_HOME") };
	scoped_strv struct strv all = { 0 };

	add_path(&all, "/etc/ssl/certs/java/cacerts");
	add_path(&all, "/etc/pki/java/cacerts");
	for (size_t i = 0; i < 2 * ARRAY_LEN(homes); i++) {
		scoped_free char *path =
			homes[i / 2] ? path_join(homes[i / 2], i % 2 ? "jre/lib/security/cacerts" :
								       "lib/security/cacerts") :
				       NULL;

		add_path(&all, path);
	}
	strv_each(store, &all)
		if (!plan->rootfs && can_cover(&interior->layout, store))
			strv_push(stores, store);
}

static void cover(struct layout *layout, const char *path, const char *folder, const char *name)
{
	scoped_free char *source = path_join(folder, name);

	if (fs_exists(AT_FDCWD, source))
		layout_add(layout, (struct mount_op){ MOUNT_PRIVATE, path, source,
						      .reason = REASON_TRUST });
}

/* Each that a setting names stays as short as it is, since npm reads it again for every connection.
 */
static int cover_named(struct layout *layout, const char *folder, const char *certificate,
		       struct error *err)
{
	scoped_fd int dir = fs_open_folder(AT_FDCWD, folder);

	for (size_t i = 0; i < layout->authorities.count; i++) {
		scoped_free char *real = realpath(layout->authorities.items[i], NULL);
		scoped_free char *name = xasprintf("%zu.pem", i);
		scoped_buf struct buf text = { 0 };

		if (!real || !can_cover(layout, real))
			continue;
		certificates_read(real, "", &text);
		buf_puts(&text, certificate);
		if (fs_replace(dir, name, text.data, text.length, err) < 0)
			return -1;
		cover(layout, real, folder, name);
	}
	return 0;
}

static void set_variables(struct strv *environment, bool sets_all)
{
	for (size_t i = 0; i < ARRAY_LEN(variables); i++) {
		scoped_free char *assignment = xasprintf("%s=" INSIDE_TRUST "/%s",
							 variables[i].name, variables[i].file);

		if (variables[i].is_needed || sets_all || value_in(environment, variables[i].name))
			environment_put(environment, assignment);
	}
}

static int write_files(const char *folder, const struct strv *system, const struct strv *users,
		       const char *certificate, struct error *err)
{
	scoped_fd int dir = fs_open_folder(AT_FDCWD, folder);
	scoped_buf struct buf usual = { 0 };
	scoped_buf struct buf text = { 0 };

	if (system->count > 0)
		certificates_read(system->items[0], "", &usual);
	strv_each(file, users)
		if (!strv_contains(system, file))
			certificates_read(file, buf_text(&usual), &text);
	if (fs_replace(dir, TRUST_USERS_FILE, buf_text(&text), text.length, err) < 0)
		return -1;
	buf_puts(&text, certificate);
	if (fs_replace(dir, ADDED_FILE, text.data, text.length, err) < 0)
		return -1;
	buf_puts(&text, buf_text(&usual));
	return fs_replace(dir, ALL_FILE, text.data, text.length, err);
}

int trust_add(struct interior *interior, const struct plan *plan, const char *folder,
	      const char *certificate, struct error *err)
{
	struct layout *layout = &interior->layout;
	scoped_strv struct strv files = { 0 };
	scoped_strv struct strv users = { 0 };
	scoped_strv struct strv stores = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(system_files); i++)
		add_path(&files, system_files[i]);
	trust_list_users(interior, &users);
	trust_list_java_stores(interior, plan, &stores);
	if (write_files(folder, &files, &users, certificate, err) < 0)
		return -1;
	layout_add(layout, (struct mount_op){ MOUNT_PRIVATE, INSIDE_TRUST, folder,
					      .reason = REASON_TRUST });
	strv_each(file, &files)
		if (can_cover(layout, file))
			cover(layout, file, folder, ALL_FILE);
	if (cover_named(layout, folder, certificate, err) < 0)
		return -1;
	for (size_t i = 0; i < stores.count; i++) {
		scoped_free char *name = xasprintf("%zu.jks", i);

		cover(layout, stores.items[i], folder, name);
	}
	/* Where the system's own file is not covered, only its variable leads a program to ours. */
	set_variables(&interior->environment, plan->rootfs || !plan_promises(plan)->mounts);
	layout_finish(layout);
	return 0;
}
