#include "tools.h"

#include <strings.h>
#include <unistd.h>

#include "bounds.h"
#include "notes.h"
#include "paddock/base/fs.h"
#include "paddock/base/tool.h"
#include "paddock/base/units.h"
#include "paddock/model/url.h"

#define PROGRAM_MAX_BYTES ((size_t)256 << 20)
#define CARGO_MARK "sparse+https://"
#define WORD_ENDS " \t\n,|<>()\"'"

static const struct manager {
	const char *program;
	enum source_kind kind;
	const char *words;     /* with bars between them */
	const char *after;     /* only the first address after these words counts; or NULL */
	bool ignores_settings; /* it prints its own, whatever has taken the place of that */
	bool prints_names;     /* as well as addresses */
} managers[] = {
	{ "npm", SOURCE_NPM, .words = "config|get|registry" },
	{ "yarn", SOURCE_NPM, .words = "config|get|registry" },
	{ "pip", SOURCE_PYTHON, "download|--help", .after = "--index-url" },
	{ "uv", SOURCE_PYTHON, "pip|install|--help", "default package index",
	  .ignores_settings = true },
	{ "python3", SOURCE_PYTHON,
	  "-c|from pip._internal.models.index import PyPI as it; print(it.simple_url, "
	  "it.file_storage_domain)",
	  .ignores_settings = true, .prints_names = true },
	{ "cargo", SOURCE_CARGO, .ignores_settings = true },
	{ "go", SOURCE_REGISTRY, "env|GOPROXY|GOSUMDB", .prints_names = true },
	{ "gem", SOURCE_REGISTRY, .words = "sources" },
	{ "conda", SOURCE_REGISTRY, .words = "config|--show|channel_alias|default_channels" },
};

/* What says where settings are, and which version is meant. Nothing that loads code. */
static bool is_passed(const char *entry)
{
	static const char *const starts[] = { "HOME=",		"XDG_",	    "npm_config_", "PIP_",
					      "YARN_REGISTRY=", "GOPROXY=", "GOSUMDB=",	   "GOENV=",
					      "CARGO_HOME=",	"RUSTUP_",  "PYENV_",	   "RBENV_",
					      "NVM_",		"VOLTA_",   "ASDF_",	   "MISE_",
					      "CONDA" };

	for (size_t i = 0; i < ARRAY_LEN(starts); i++)
		if (strncasecmp(entry, starts[i], strlen(starts[i])) == 0)
			return true;
	return false;
}

/* It can read, and neither write nor reach the network. The caller owns the result, which may be
 * NULL. */
static char *ask(const struct plan *plan, const char *name, const char *words)
{
	scoped_free char *search_path = safe_search_path(plan);
	scoped_free char *program = fs_find_program(name, search_path);
	scoped_tool struct tool tool = { .program = program };

	if (!program || runs_can_write(plan, program))
		return NULL;
	strv_push(&tool.argv, program);
	strv_split(&tool.argv, words, "|");
	strv_push(&tool.readable, "/");
	strv_printf(&tool.environment, "PATH=%s", search_path);
	strv_push(&tool.environment, "COLUMNS=1000");
	for (char **entry = environ; *entry; entry++)
		if (is_passed(*entry) && !mentions_runs_files(plan, *entry))
			strv_push(&tool.environment, *entry);
	return tool_ask(&tool, IGNORED);
}

/* No command of Cargo's prints it without asking the network, so it is read from the program. */
static char *read_from_cargo(const struct plan *plan, const char *found)
{
	scoped_free char *chosen = ask(plan, "rustup", "which|cargo");
	scoped_fd int file = open(chosen ? chosen : found, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	scoped_buf struct buf bytes = { 0 };

	if (runs_can_write(plan, chosen ? chosen : found) ||
	    fd_read_all(file, &bytes, PROGRAM_MAX_BYTES) < 0)
		return NULL;

	/* Its texts have no ends, and the compiler leaves pieces of them about. */
	for (const char *at = buf_text(&bytes), *end = at + bytes.length;
	     (at = memmem(at, (size_t)(end - at), CARGO_MARK, strlen(CARGO_MARK)));) {
		at += strlen(CARGO_MARK);

		scoped_free char *host = xstrndup(at, strspn(at, "abcdefghijklmnopqrstuvwxyz.-"));
		if (at[strlen(host)] == '/' && strchr(host, '.'))
			return xasprintf("https://%s", host);
	}
	return NULL;
}

static void take_answer(struct sources *said, const struct manager *manager, const char *answer)
{
	scoped_strv struct strv words = { 0 };
	const char *start = answer && manager->after ? strstr(answer, manager->after) : answer;

	strv_split(&words, start ? start : "", WORD_ENDS);
	strv_each(word, &words) {
		bool is_name = manager->prints_names && strchr(word, '.') && !strchr(word, '/');
		scoped_free char *address = is_name ? xasprintf("https://%.*s",
								(int)strcspn(word, "+"), word) :
						      xstrdup(word);
		struct source *source = registry_add(said,
						     is_name ? SOURCE_REGISTRY : manager->kind,
						     address, manager->program);

		if (source)
			source->has_login = source->adds_unasked = false;
		if (source && manager->kind == SOURCE_CARGO)
			str_replace(&source->name, CARGO_DEFAULT);
		if (source && manager->after)
			return;
	}
}

bool tools_add_registries(struct registry_search *search, bool asks)
{
	scoped_free char *search_path = safe_search_path(search->plan);
	scoped_strv struct strv programs = { 0 };
	scoped_sources struct sources said = { 0 };
	scoped_buf struct buf key = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(managers); i++) {
		char *found = managers[i].ignores_settings &&
					      search->is_replaced[managers[i].kind] ?
				      NULL :
				      fs_find_program(managers[i].program, search_path);

		strv_adopt(&programs, found ? found : xstrdup(""));
		buf_printf(&key, "%s\n", programs.items[i]);
	}
	for (size_t i = 0; i < search->sources->count; i++)
		buf_printf(&key, "%s\n", search->sources->items[i].url);

	bool is_noted = note_load(key.data, DAY_MS, &said);
	for (size_t i = 0; !is_noted && asks && i < ARRAY_LEN(managers); i++) {
		const struct manager *manager = &managers[i];

		if (!*programs.items[i])
			continue;

		scoped_free char *answer =
			manager->words ? ask(search->plan, manager->program, manager->words) :
					 read_from_cargo(search->plan, programs.items[i]);
		take_answer(&said, manager, answer);
	}
	if (!is_noted && asks)
		note_save(key.data, &said);
	for (const struct source *each = said.items; each && each < said.items + said.count;
	     each++) {
		struct source *source = registry_add(search->sources, each->kind, each->url,
						     each->said_by);
		scoped_free char *token = source && each->name ?
						  cargo_find_login(search->plan, each->name) :
						  NULL;

		if (source && each->name && !source->name)
			source->name = xstrdup(each->name);
		if (token)
			source->has_login = true;
	}
	return is_noted || asks;
}
