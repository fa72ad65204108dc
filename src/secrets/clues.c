#include "clues.h"

#include "paddock/base/path.h"
#include "paddock/base/redact.h"

#include <ctype.h>
#include <fnmatch.h>
#include <strings.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyz" CAPITALS
#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"

/* Lists of words have a space before and after each. */
static const char binary_endings[] = " 7z a avif bin bmp bz2 class d dll dylib eot exe gif gz ico "
				     "jar jpeg jpg la lo lock map mo mov mp3 mp4 "
				     "o ogg otf pack parquet pdf png po pyc rlib rmeta so sum svg "
				     "tar tgz ttf wasm wav webm webp whl woff "
				     "woff2 xz zip zst ";
static const char source_endings[] =
	" c cc cjs clj cpp cs css cxx dart erl ex exs go h hpp hs htm html java jl js jsx kt less "
	"lua m mjs ml "
	"php pl py pyi r rb rs sass scala scss snap sql svelte swift ts tsx vue zig ";
static const char settings_endings[] = " cfg cnf conf config hcl ini json json5 jsonc plist "
				       "properties sh tfstate tfvars toml xml yaml yml ";
static const char key_endings[] = " jks key keystore p12 p8 pfx ppk secret token ";
static const char example_words[] =
	" default defaults dist example examples sample schema template tpl ";

/* The first that matches a file's name counts. */
static const struct {
	enum file_kind kind;
	const char *patterns[16]; /* up to a NULL */
} by_name[] = {
	{ FILE_DOTENV,
	  { ".env", ".env[._~-]*", "#.env*", "*.env[.~]*", "*.env", ".dev.vars*", ".flaskenv",
	    ".secrets" } },
	{ FILE_CREDENTIALS,
	  { ".envrc*", ".npmrc", ".yarnrc*", ".pypirc", "[._]netrc", ".pgpass", ".my.cnf", ".s3cfg",
	    ".dockercfg", "auth.json", "*accessKeys*", "*postman_environment*", "*.tfvars",
	    "*kubeconfig*" } },
	{ FILE_KEY, { "token", ".token", ".vault?token", ".vault?pass*" } },
};

static bool is_listed(const char *list, const char *word, size_t length)
{
	int first = length > 0 ? tolower((unsigned char)*word) : '\0';

	for (const char *at = list; first && (at = strchr(at + 1, first));)
		if (at[-1] == ' ' && strcspn(at, " ") == length &&
		    strncasecmp(at, word, length) == 0)
			return true;
	return false;
}

static bool has_word(const char *name, const char *list)
{
	for (size_t length; *name; name += length + (name[length] != '\0')) {
		length = strcspn(name, "._-");
		if (is_listed(list, name, length))
			return true;
	}
	return false;
}

static enum file_kind kind_by_ending(const char *name)
{
	const char *dot = strrchr(name + 1, '.'), *ending = dot ? dot + 1 : "";
	size_t length = strlen(ending);
	bool is_telling = has_word(name, " credential credentials secret secrets ");

	if (is_listed(binary_endings, ending, length))
		return FILE_SKIPPED;
	if (is_listed(source_endings, ending, length))
		return is_telling || has_word(name, " config local settings ") ? FILE_SOURCE :
										 FILE_SKIPPED;
	if (is_listed(key_endings, ending, length))
		return FILE_KEY;
	if (is_telling && !is_listed(" md rst ", ending, length))
		return FILE_CREDENTIALS;
	if (is_listed(settings_endings, ending, length) || str_eq(name, "config") ||
	    (name[0] == '.' && str_ends_in(name, "rc")))
		return FILE_SETTINGS;
	return FILE_TEXT;
}

enum file_kind file_kind_of(const char *path)
{
	const char *name = path_base(path);

	if (str_after(path, ".git/") || strstr(path, "/.git/"))
		return str_eq(name, "config") || str_eq(name, "config.worktree") ?
			       FILE_CREDENTIALS :
			       FILE_SKIPPED;
	if (!*name || has_word(name, example_words))
		return FILE_SKIPPED;

	enum file_kind kind = kind_by_ending(name);
	if (kind == FILE_TEXT && str_after(name, "env.") && !has_word(name, " md rst "))
		return FILE_DOTENV;
	if (kind == FILE_SKIPPED || kind == FILE_SOURCE)
		return kind;
	for (size_t i = 0; i < ARRAY_LEN(by_name); i++)
		for (const char *const *pattern = by_name[i].patterns; *pattern; pattern++)
			if (fnmatch(*pattern, name, 0) == 0)
				return by_name[i].kind;
	if (kind == FILE_TEXT && !has_word(name, " gitignore gitkeep md readme ") &&
	    (str_after(path, "secrets/") || strstr(path, "/secrets/") || strstr(path, ".secrets/")))
		return FILE_KEY;
	return kind;
}

/* Where a name's last word starts: after a mark, or at a capital that follows a small letter. */
static size_t find_last_word(const char *name, size_t length)
{
	size_t at = length;

	while (at > 0 && isalnum((unsigned char)name[at - 1]) &&
	       !(at < length && isupper((unsigned char)name[at]) &&
		 islower((unsigned char)name[at - 1])))
		at--;
	return at;
}

bool name_means_secret(const char *name, size_t length)
{
	static const char always[] = " apikey auth authorization authtoken cookie credential "
				     "credentials dsn extraheader pass passphrase "
				     "passwd password pat pgpassword pin salt secret token ";
	static const char before_key[] = " access account admin api app auth client encryption "
					 "license master private secret service signing "
					 "subscription ";
	size_t last = find_last_word(name, length),
	       end = last - (last > 0 && !isalnum((unsigned char)name[last - 1]));
	size_t before = find_last_word(name, end);

	if (is_listed(" base data ", name + last, length - last))
		return end > 0 && name_means_secret(name, end);
	if (is_listed(" header ", name + last, length - last))
		return is_listed(" extra ", name + before, end - before);
	if (is_listed(" key ", name + last, length - last))
		return is_listed(before_key, name + before, end - before) ||
		       (strncmp(name + last, "KEY", 3) == 0 &&
			!is_listed(" public publishable ", name + before, end - before));
	return is_listed(always, name + last, length - last);
}

bool name_means_choice(const char *name, size_t length)
{
	static const char choices[] = " adapter backend branch bucket channel class connection "
				      "database db dialect dir driver engine env environment file "
				      "folder format host hostname lang language level locale log "
				      "mode model module name path port prefix provider "
				      "queue region stage theme timeout timezone title ttl type tz "
				      "user username version ";
	size_t last = find_last_word(name, length);

	return is_listed(choices, name + last, length - last);
}

bool name_speaks_of_login(const char *name)
{
	static const char words[] = " certfile credential credentials ident keyfile login "
				    "passphrase passwd pw pwd username ";
	static const char *const endings[] = { "keypass", "password", "secret", "storepass",
					       "token" };

	if (strcasestr(name, "provider"))
		return false;
	for (size_t end = strlen(name), start; end > 0; end = start - (start == end)) {
		start = find_last_word(name, end);
		if (is_listed(words, name + start, end - start))
			return true;
		for (size_t i = 0; i < ARRAY_LEN(endings); i++)
			if (end - start >= strlen(endings[i]) &&
			    strncasecmp(name + end - strlen(endings[i]), endings[i],
					strlen(endings[i])) == 0)
				return true;
	}
	return strcasestr(name, "client") && strcasestr(name, "cert");
}

#define ADDRESS_ENDS " \t\r\n\"'`<>\\/"
#define TOKEN_MIN_BYTES 16
#define AMOUNT_MAX_DIGITS 9

static bool is_made_of(const char *value, const char *characters)
{
	return !value[strspn(value, characters)];
}

bool value_is_placeholder(const char *value)
{
	static const char words[] = " changeme false none null pass password secret true ";
	bool is_variable = value[0] == '$' &&
			   (strchr("{(", value[1]) || is_made_of(value + 1, CAPITALS DIGITS "_"));

	return is_variable || strchr("<{[|>", value[0]) || str_after(value, "%s") ||
	       is_made_of(value, "*x.") || is_listed(words, value, strlen(value)) ||
	       strstr(value, STAND_IN);
}

const char *value_find_password(const char *after_scheme, size_t *length)
{
	const char *at = memrchr(after_scheme, '@', strcspn(after_scheme, ADDRESS_ENDS));
	const char *colon = at ? memchr(after_scheme, ':', (size_t)(at - after_scheme)) : NULL;
	size_t user = at ? (size_t)((colon ? colon : at) - after_scheme) : 0;
	bool is_in_user = user >= TOKEN_MIN_BYTES && (!colon || at - colon <= TOKEN_MIN_BYTES);

	if (!is_in_user && (!colon || colon + 1 == at))
		return NULL;
	*length = (size_t)(at - (is_in_user ? after_scheme : colon + 1));
	return is_in_user ? after_scheme : colon + 1;
}

bool value_is_on_loopback(const char *address)
{
	static const char *const hosts[] = { "localhost", "127.0.0.1", "0.0.0.0",
					     "[::1]",	  "::1",       "::" };
	const char *host = strstr(address, "://") ? strstr(address, "://") + strlen("://") :
						    address;
	const char *at = memrchr(host, '@', strcspn(host, "/"));

	for (size_t i = 0; i < ARRAY_LEN(hosts); i++) {
		const char *rest = str_after(at ? at + 1 : host, hosts[i]);

		if (rest && *rest == ':')
			rest += 1 + strspn(rest + 1, DIGITS);
		if (rest && (!*rest || *rest == '/'))
			return true;
	}
	return false;
}

/* The most characters in a row that are letters and digits both, which no word or version has. */
static size_t longest_jumble(const char *value)
{
	size_t longest = 0;

	for (size_t length; *value; value += length + (value[length] != '\0')) {
		length = strspn(value, LETTERS DIGITS);
		if (length / 2 >= TOKEN_MIN_BYTES ||
		    (strcspn(value, DIGITS) < length && strcspn(value, LETTERS) < length))
			longest = MAX(longest, length);
	}
	return longest;
}

/* A number, with a unit or none. */
static bool is_amount(const char *value)
{
	static const char units[] = " % d g gb h k kb m mb min ms s w y ";
	size_t digits = strspn(value, DIGITS ".");

	return digits > 0 && digits <= AMOUNT_MAX_DIGITS &&
	       (!value[digits] || is_listed(units, value + digits, strlen(value + digits)));
}

/* One address, or a list of them, with no password in any form. */
static bool are_open_on_loopback(const char *value)
{
	scoped_strv struct strv addresses = { 0 };
	size_t length;

	strv_split(&addresses, value, ", ");
	strv_each(address, &addresses) {
		const char *scheme_end = strstr(address, "://");

		if (!value_is_on_loopback(address) ||
		    (scheme_end && value_find_password(scheme_end + strlen("://"), &length)))
			return false;
	}
	return !strpbrk(value, "?;=") && longest_jumble(value) < TOKEN_MIN_BYTES;
}

bool value_is_harmless(const char *value)
{
	static const char words[] =
		" debug dev development error false info local no none null off "
		"on production staging test true warn yes ";

	if (is_listed(words, value, strlen(value)) || is_amount(value) ||
	    ((str_after(value, "./") || value[0] == '/') && value_is_label(value)))
		return true;
	if (str_after(value, "${") && strchr(value, '}') == value + strlen(value) - 1)
		return is_made_of(value + 2, LETTERS DIGITS "_}");
	if (str_after(value, "sqlite:") || str_after(value, "file:"))
		return !strchr(value, '?');
	return are_open_on_loopback(value);
}

bool value_is_label(const char *value)
{
	return is_made_of(value, LETTERS DIGITS " ._-/~") &&
	       longest_jumble(value) < SECRET_MIN_BYTES;
}

bool value_is_jumble(const char *value, size_t least)
{
	return longest_jumble(value) >= least;
}

bool value_is_words(const char *value)
{
	size_t worded = 0;

	for (const char *at = value; (at = strpbrk(at, CAPITALS)); at++) {
		size_t small = strspn(at + 1, "abcdefghijklmnopqrstuvwxyz");

		worded += small >= 3 && strcspn(at + 1, "aeiou") < small ? small + 1 : 0;
	}
	return 2 * worded > strlen(value);
}

bool value_could_be_token(const char *value)
{
	bool is_a_name = is_made_of(value, CAPITALS "_");

	return strlen(value) >= SECRET_MIN_BYTES && !strpbrk(value, " \t") &&
	       !strchr("/~.!", value[0]) && !strstr(value, "://") && !is_a_name &&
	       !is_made_of(value, DIGITS ".^~*x-") &&
	       (strpbrk(value, DIGITS) || strlen(value) >= TOKEN_MIN_BYTES);
}

bool value_is_distinctive(const char *value)
{
	bool is_an_address = strstr(value, "://") || value[0] == '/' ||
			     (strchr(value, '.') && is_made_of(value, LETTERS DIGITS ".-_@:/"));

	return strlen(value) >= SECRET_MIN_BYTES &&
	       (is_an_address ? longest_jumble(value) >= TOKEN_MIN_BYTES :
				strlen(value) >= 12 || !is_made_of(value, LETTERS));
}

size_t value_token_length(const char *text)
{
	static const char *const starts[] = { "AGE-SECRET-KEY-",
					      "AIza",
					      "AKIA",
					      "SG.",
					      "dop_v1_",
					      "gho_",
					      "ghp_",
					      "ghs_",
					      "ghu_",
					      "github_pat_",
					      "glpat-",
					      "hf_",
					      "npm_",
					      "pypi-",
					      "rk_live_",
					      "sk-",
					      "sk_live_",
					      "sk_test_",
					      "whsec_",
					      "xoxb-",
					      "xoxp-" };

	for (size_t i = 0; strchr("ASdghnprswx", *text) && i < ARRAY_LEN(starts); i++) {
		const char *rest = *text == *starts[i] ? str_after(text, starts[i]) : NULL;
		size_t length = rest ? strspn(rest, LETTERS DIGITS "_-.") : 0;

		while (length > 0 && rest[length - 1] == '.')
			length--;
		if (length >= TOKEN_MIN_BYTES && strcspn(rest, DIGITS) < length)
			return (size_t)(rest - text) + length;
	}
	return 0;
}
