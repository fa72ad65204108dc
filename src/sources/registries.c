#include "registries.h"

#include <ctype.h>
#include <fnmatch.h>
#include <glob.h>
#include <nettle/base64.h>
#include <unistd.h>

#include "bounds.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/toml.h"
#include "paddock/base/units.h"
#include "paddock/base/user.h"
#include "paddock/files/managers.h"
#include "paddock/model/url.h"
#include "paddock/secrets/secrets.h"
#include "paddock/secrets/sift.h"

#define SOURCES_MAX 100
#define BLANKS " \t\r"
#define URL_ENDS BLANKS "\"'<>,|)]}"

char *basic_login(const char *pair)
{
	scoped_free char *whole = xasprintf("%s%s", pair, strchr(pair, ':') ? "" : ":");
	scoped_free char *encoded = xcalloc(BASE64_ENCODE_RAW_LENGTH(strlen(whole)) + 1, 1);

	base64_encode_raw(encoded, strlen(whole), (const uint8_t *)whole);
	return xasprintf("Basic %s", encoded);
}

/* Takes over `login`, which may be NULL. */
static void set_login(struct source *source, char *login, bool adds_unasked)
{
	scoped_free char *given = login;

	if (!source || !given || source->has_login || strpbrk(given, "\r\n"))
		return;
	source->login = TAKE(given);
	source->has_login = true;
	source->adds_unasked = adds_unasked;
}

static char *keep_line(void *context, const struct setting *setting)
{
	(void)context;
	return xstrdup(setting->line);
}

/* A token in its path must not reach a run's record, so the address is cut short there. */
static char *without_secrets(const struct url *url)
{
	scoped_free char *address = url_format(url);
	scoped_free char *line = secrets_sift_variable("index", address,
						       &(struct sieve){ keep_line, NULL });
	char *sifted = xstrdup(line ? strchr(line, '=') + 1 : "");
	char *cut = strstr(sifted, STAND_IN);

	while (cut && cut > sifted && *cut != '/')
		cut--;
	if (cut)
		*cut = '\0';
	return sifted;
}

struct source *registry_add(struct sources *sources, enum source_kind kind, const char *address,
			    const char *said_by)
{
	scoped_url struct url url = { 0 };
	scoped_free char *plain = url_parse(address, &url) ? without_secrets(&url) : NULL;
	scoped_url struct url sifted = { 0 };

	if (!plain || !url_parse(plain, &sifted))
		return NULL;

	struct source *source = sources_find(sources, kind, plain);
	if (!source && sources->count < SOURCES_MAX)
		source = sources_add(sources, (struct source){ kind, TAKE(plain),
							       .said_by = xstrdup(said_by) });
	if (url.login && !strstr(url.login, "${"))
		set_login(source, basic_login(url.login), true);
	return source;
}

/* As npm and others do with ${NAME}. One that is not set stays. */
static char *expand(const char *text)
{
	struct buf out = { 0 };

	for (const char *start, *end; (start = strstr(text, "${")) && (end = strchr(start, '}'));
	     text = end + 1) {
		scoped_free char *name = xstrndup(start + 2, strcspn(start + 2, "}?"));

		buf_append(&out, text, (size_t)((user_getenv(name) ? start : end + 1) - text));
		buf_puts(&out, user_getenv(name) ? user_getenv(name) : "");
	}
	buf_puts(&out, text);
	return buf_take(&out);
}

/* `label` is all that names a setting: its section, the key that it lies below, and its own. */
static bool names_registry(const char *label)
{
	static const char *const telling[] = { "registr", "index",     "mirror",     "source",
					       "channel", "repositor", "find-links", "find_links",
					       "goproxy", "<url>",     "maven" };
	static const char *const others[] = { "xmlns",	     "schemaLocation", "http_proxy",
					      "https_proxy", "proxy=",	       "proxy =",
					      "proxy:" };
	bool tells = false;

	for (size_t i = 0; i < ARRAY_LEN(telling); i++)
		tells |= strcasestr(label, telling[i]) != NULL;
	for (size_t i = 0; i < ARRAY_LEN(others); i++)
		tells &= !strcasestr(label, others[i]) || strcasestr(label, "goproxy");
	return tells;
}

static const char *find_address(const char *text)
{
	for (const char *at = text; (at = strstr(at, "http")); at++)
		if (str_after(at, "http://") || str_after(at, "https://"))
			return at;
	return NULL;
}

static bool replaces_default(const char *label)
{
	return (strcasestr(label, "index") && strcasestr(label, "url") &&
		!strcasestr(label, "extra") && !strstr(label, "[[")) ||
	       strcasestr(label, "default_index") || strcasestr(label, "default-index");
}

static void scan_line(struct registry_search *search, enum source_kind kind, const char *above,
		      const char *line, const char *said_by)
{
	const char *at = find_address(line);
	scoped_free char *label = at ? xasprintf("%s %.*s", above, (int)(at - line), line) : NULL;

	if (!label || !names_registry(label))
		return;
	search->is_replaced[kind] |= replaces_default(label);
	for (; at; at = find_address(at + strcspn(at, URL_ENDS))) {
		const char *bracket = str_after(strstr(at, "//"), "//[");
		size_t length = bracket ? (size_t)(bracket - at) + strcspn(bracket, "]" BLANKS) : 0;

		length += at[length] == ']';
		length += strcspn(at + length, URL_ENDS);

		scoped_free char *address = xstrndup(at, length);
		registry_add(search->sources, kind, address, said_by);
	}
}

static char *trim(const char *start, size_t length)
{
	while (length > 0 && strchr(BLANKS "\"'", *start))
		start++, length--;
	while (length > 0 && strchr(BLANKS "\"'", start[length - 1]))
		length--;
	return xstrndup(start, length);
}

/* A login's key has no scheme. It has that of a registry at the same place, if there is one. */
static struct source *add_for_npm_key(struct sources *sources, const char *key, const char *said_by)
{
	scoped_free char *plain = xasprintf("http:%s", key);
	scoped_free char *secure = xasprintf("https:%s", key);
	scoped_url struct url unsafe = { 0 };
	bool is_plain = false;

	for (size_t i = 0; url_parse(plain, &unsafe) && i < sources->count; i++) {
		scoped_url struct url url = { 0 };

		is_plain |= sources->items[i].kind == SOURCE_NPM &&
			    url_parse(sources->items[i].url, &url) && !url.has_tls &&
			    url.port == unsafe.port && str_eq(url.host, unsafe.host);
	}
	return registry_add(sources, SOURCE_NPM, is_plain ? plain : secure, said_by);
}

static char *npm_login(json_object *parts)
{
	const char *password = json_get_string(parts, "_password", "");
	scoped_free char *decoded = xcalloc(strlen(password) + 1, 1);
	size_t length = strlen(password);
	struct base64_decode_ctx decoder;

	if (json_get_string(parts, "_authToken", NULL))
		return xasprintf("Bearer %s", json_get_string(parts, "_authToken", ""));
	if (json_get_string(parts, "_auth", NULL))
		return xasprintf("Basic %s", json_get_string(parts, "_auth", ""));
	base64_decode_init(&decoder);
	if (!*password ||
	    !base64_decode_update(&decoder, &length, (uint8_t *)decoded, length, password))
		return NULL;

	scoped_free char *pair = xasprintf("%s:%s", json_get_string(parts, "username", ""),
					   decoded);
	return basic_login(pair);
}

/* Lines such as //HOST/PATH/:_authToken=TOKEN. */
static void read_npm_logins(struct sources *sources, const struct strv *lines, const char *said_by)
{
	scoped_json json_object *places = json_object_new_object();
	json_object_iter place;

	strv_each(line, lines) {
		scoped_free char *key = trim(line, strcspn(line, "="));
		char *part = strrchr(key, ':');
		const char *rest = strchr(line, '=');
		scoped_free char *value = rest ? trim(rest + 1, strlen(rest + 1)) : NULL;

		if (!str_after(key, "//") || !part || !value || !*value || strstr(value, "${"))
			continue;
		*part++ = '\0';
		if (!json_get(places, key, json_type_object))
			json_set(places, key, json_object_new_object());
		json_set_string(json_get(places, key, json_type_object), part, value);
	}
	json_object_object_foreachC(places, place) {
		scoped_free char *login = npm_login(place.val);
		struct source *source = login ? add_for_npm_key(sources, place.key, said_by) : NULL;

		if (source)
			str_replace(&source->name, place.key);
		set_login(source, TAKE(login), false);
	}
}

static void scan_text(struct registry_search *search, enum source_kind kind, const char *text,
		      const char *said_by)
{
	scoped_free char *expanded = expand(text);
	scoped_strv struct strv lines = { 0 };
	const char *section = "", *key = "";
	bool is_in_comment = false;

	strv_split(&lines, expanded, "\r\n");
	strv_each(line, &lines) {
		const char *start = line + strspn(line, BLANKS);
		bool is_below = start > line || *line == '-';

		is_in_comment |= str_after(start, "<!--") != NULL;
		if (is_in_comment || strchr("#;", *start) ||
		    (kind != SOURCE_NPM && str_after(start, "//"))) {
			is_in_comment &= !strstr(start, "-->");
			continue;
		}
		section = *start == '[' ? start : section;
		key = is_below || *start == '<' ? key : line;
		if (strstr(line, " #"))
			*strstr(line, " #") = '\0';

		scoped_free char *above = xasprintf("%s %.*s %s", section,
						    is_below ? (int)strcspn(key, "=") : 0, key,
						    str_after(start, "<add ") ? "source" : "");
		scan_line(search, kind, above, line, said_by);
	}
	if (kind == SOURCE_NPM)
		read_npm_logins(search->sources, &lines, said_by);
}

static char *cargo_file(const char *name)
{
	return settings_file_locate(
		&(struct settings_file){ name, "CARGO_HOME", .moves_folder = true });
}

static void read_cargo_files(const struct plan *plan, const char *names, json_object *settings)
{
	scoped_strv struct strv each = { 0 };

	strv_split(&each, names, " ");
	strv_each(name, &each) {
		scoped_free char *path = cargo_file(name);
		scoped_free char *text = read_users_file(plan, path);

		if (text)
			toml_parse(settings, text, IGNORED);
	}
}

char *cargo_find_login(const struct plan *plan, const char *registry)
{
	scoped_json json_object *settings = json_object_new_object();
	bool is_default = str_eq(registry, CARGO_DEFAULT);
	scoped_free char *variable = is_default ? xstrdup("CARGO_REGISTRY_TOKEN") :
						  xasprintf("CARGO_REGISTRIES_%s_TOKEN", registry);

	for (char *at = variable; *at; at++)
		*at = (char)(*at == '-' ? '_' : toupper((unsigned char)*at));
	read_cargo_files(
		plan, ".cargo/config.toml .cargo/config .cargo/credentials.toml .cargo/credentials",
		settings);

	json_object *own = is_default ? json_get(settings, "registry", json_type_object) :
					json_get(json_get(settings, "registries", json_type_object),
						 registry, json_type_object);
	const char *token = user_getenv(variable) ? user_getenv(variable) :
						    json_get_string(own, "token", NULL);
	return token ? xstrdup(token) : NULL;
}

static void add_for_cargo(struct registry_search *search, const char *name, const char *index,
			  const char *said_by)
{
	struct source *source = registry_add(search->sources, SOURCE_CARGO,
					     find_address(index) ? find_address(index) : "",
					     said_by);

	if (!source || !name)
		return;
	str_replace(&source->name, name);
	set_login(source, cargo_find_login(search->plan, name), false);
}

static void read_cargo_settings(struct registry_search *search)
{
	scoped_json json_object *settings = json_object_new_object();
	json_object_iter each;

	read_cargo_files(search->plan, ".cargo/config.toml .cargo/config", settings);

	json_object *registries = json_get(settings, "registries", json_type_object);
	json_object *mirrors = json_get(settings, "source", json_type_object);
	if (registries)
		json_object_object_foreachC(registries, each)
			add_for_cargo(search, each.key, json_get_string(each.val, "index", ""),
				      "Cargo's settings");
	if (mirrors)
		json_object_object_foreachC(mirrors, each)
			add_for_cargo(search, NULL, json_get_string(each.val, "registry", ""),
				      "Cargo's settings");
	search->is_replaced[SOURCE_CARGO] = json_get_string(
		json_get(mirrors, CARGO_DEFAULT, json_type_object), "replace-with", NULL);
}

static enum source_kind kind_by_name(const char *name)
{
	static const char *const python[] = { "pip", "uv", "poetry", "pdm" };

	for (size_t i = 0; i < ARRAY_LEN(python); i++)
		if (strcasestr(name, python[i]))
			return SOURCE_PYTHON;
	return strcasestr(name, "npm") || strcasestr(name, "yarn") || strcasestr(name, "bunfig") ?
		       SOURCE_NPM :
		       SOURCE_REGISTRY;
}

static void read_variables(struct registry_search *search)
{
	static const char *const patterns[] = { "npm_config_*registry",	 "pnpm_config_*registry",
						"YARN_*REGISTRY*",	 "BUN_CONFIG_REGISTRY",
						"COREPACK_NPM_REGISTRY", "PIP_*INDEX_URL",
						"PIP_FIND_LINKS",	 "UV_*INDEX",
						"UV_*INDEX_URL",	 "GOPROXY",
						"CONDA_CHANNEL*" };

	for (char **entry = environ; *entry; entry++) {
		scoped_free char *name = xstrndup(*entry, strcspn(*entry, "="));
		const char *registry = str_after(name, "CARGO_REGISTRIES_");

		for (size_t i = 0; i < ARRAY_LEN(patterns); i++)
			if (fnmatch(patterns[i], name, FNM_CASEFOLD) == 0)
				scan_line(search, kind_by_name(name), "", *entry, name);
		if (!registry || !str_ends_in(registry, "_INDEX"))
			continue;

		scoped_free char *lower = xstrndup(registry, strlen(registry) - strlen("_INDEX"));
		for (char *at = lower; *at; at++)
			*at = (char)(*at == '_' ? '-' : tolower((unsigned char)*at));
		add_for_cargo(search, lower, *entry, name);
	}
}

static void read_file(struct registry_search *search, const char *path, const char *name)
{
	scoped_free char *text = strstr(name, ".cargo/") ? NULL :
							   read_users_file(search->plan, path);

	if (text)
		scan_text(search, kind_by_name(name), text, path);
}

char *netrc_find_login(const struct plan *plan, const char *address)
{
	scoped_free char *path =
		settings_file_locate(&(struct settings_file){ ".netrc", .variable = "NETRC" });
	scoped_free char *text = read_users_file(plan, path);
	scoped_strv struct strv words = { 0 };
	scoped_url struct url url = { 0 };
	const char *user = "", *password = NULL;
	bool is_ours = false;

	strv_split(&words, text && url_parse(address, &url) ? text : "", BLANKS "\n\"");
	for (size_t i = 0; i + 1 < words.count; i++) {
		const char *word = words.items[i];
		char host[HOST_NAME_SIZE];

		if (str_eq(word, "machine") || str_eq(word, "default"))
			is_ours = !password && str_eq(word, "machine") &&
				  url_parse_place(words.items[i + 1], host, &(int){ 0 }) &&
				  str_eq(host, url.host);
		else if (is_ours && str_eq(word, "login"))
			user = words.items[++i];
		else if (is_ours && str_eq(word, "password"))
			password = words.items[++i];
	}

	scoped_free char *pair = password ? xasprintf("%s:%s", user, password) : NULL;
	return pair ? basic_login(pair) : NULL;
}

void registries_find_systems(struct sources *sources)
{
	glob_t found = { 0 };

	glob("/etc/apt/{sources.list,sources.list.d/*.{list,sources},mirrors/"
	     "*.list,apt-mirrors.txt}",
	     GLOB_BRACE, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		scoped_strv struct strv lines = { 0 };

		fs_read_split(AT_FDCWD, found.gl_pathv[i], MIB, "\r\n", &lines);
		strv_each(line, &lines) {
			line[strcspn(line, "#")] = '\0';
			for (const char *at = line; (at = find_address(at));
			     at += strcspn(at, BLANKS)) {
				scoped_free char *address = xstrndup(at, strcspn(at, BLANKS));

				registry_add(sources, SOURCE_REGISTRY, address, found.gl_pathv[i]);
			}
		}
	}
	globfree(&found);
}

void registries_find(struct registry_search *search)
{
	read_variables(search);
	for (size_t i = 0; system_settings_files[i]; i++)
		read_file(search, system_settings_files[i], system_settings_files[i]);
	for (size_t i = 0; i < settings_file_count; i++) {
		scoped_free char *path = settings_file_locate(&settings_files[i]);

		read_file(search, path, settings_files[i].path);
	}
	read_cargo_settings(search);
	registries_find_systems(search->sources);
	for (size_t i = 0; i < search->sources->count; i++) {
		struct source *source = &search->sources->items[i];

		if (source->kind == SOURCE_PYTHON || source->kind == SOURCE_REGISTRY)
			set_login(source, netrc_find_login(search->plan, source->url), true);
	}
}
