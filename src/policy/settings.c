/* Reads the user's settings.json. */
#include "paddock/policy/settings.h"

#include "paddock/base/fs.h"
#include "paddock/base/path.h"

#include "paddock/base/suggest.h"
#include "paddock/base/text.h"
#include "paddock/base/units.h"
#include "paddock/base/user.h"
#include "paddock/policy/document.h"
#include "paddock/store/state.h"

#include <fcntl.h>
#include <unistd.h>

#define QUIET_AFTER_MS MINUTE_MS
#define NOTICE_MAX_COLUMNS 200

enum { THEME, MOUSE, BELL, NOTICE, NOTICE_COMMAND, QUIET_AFTER, AGENT, MAX_WORKING };

static const char *const keys[] = { "theme",	     "mouse",	   "bell",  "notice",
				    "noticeCommand", "quietAfter", "agent", "maxWorking" };

static int read_text(struct settings *settings, int key, const char *text, struct error *err)
{
	static const char *const forms[] = { "none", "osc9", "osc777" };
	static const char *const examples[] = {
		[THEME] = "light", [NOTICE] = "osc9", [QUIET_AFTER] = "5m", [AGENT] = "claude"
	};

	if (!text)
		return error_set(err, "write a text in quotes, as \"%s\"", examples[key]);
	if (key == QUIET_AFTER)
		return duration_parse(text, &settings->quiet_after_ms, err);
	if (key == THEME || key == AGENT) {
		str_replace(key == THEME ? &settings->theme : &settings->agent, text);
		return 0;
	}

	scoped_free char *form = word_choose("none osc9 osc777", text, err);
	settings->notice = (enum notice_form)MAX(STR_INDEX(forms, form), 0);
	return form ? 0 : -1;
}

static int read_setting(struct settings *settings, json_object *root, const char *name,
			struct error *err)
{
	int key = STR_INDEX(keys, name);
	const struct strv known = { (char **)keys, ARRAY_LEN(keys) };

	if (key == MOUSE)
		settings->has_mouse = json_get_bool(root, name);
	if (key == BELL)
		settings->is_silent = !json_get_bool(root, name);
	if (key == MOUSE || key == BELL)
		return json_get(root, name, json_type_boolean) ?
			       0 :
			       error_set(err, "write true or false");
	if (key == NOTICE_COMMAND && !json_get_strv(root, name, &settings->notice_command))
		return error_set(err, "write a list of words, as [\"notify-send\", \"paddock\"]");
	if (key == NOTICE_COMMAND)
		return 0;
	if (key == MAX_WORKING && (settings->max_working = json_get_int(root, name, 0)) < 1)
		return error_set(err, "write a whole number from 1 up, with no quotes");
	if (key == MAX_WORKING)
		return 0;
	if (key >= 0)
		return read_text(settings, key, json_get_string(root, name, NULL), err);

	scoped_free char *list = strv_join(&known, ", ");
	error_set(err, "there is no such setting");
	return suggest_nearest(err, name, &known) ? -1 : error_advise(err, "there are %s", list);
}

int settings_load(struct settings *settings, struct error *err)
{
	scoped_document struct document document = { 0 };
	json_object_iter member;

	*settings = (struct settings){ .quiet_after_ms = QUIET_AFTER_MS };
	if (document_load_users(&document, "settings.json", err) < 0)
		return -1;
	if (!document.root)
		return 0;
	json_object_object_foreachC(document.root, member)
		if (read_setting(settings, document.root, member.key, err) < 0)
			return document_blame(&document, member.key, err);
	return 0;
}

/* It starts with our own word, so that a run's cannot pass for an option or a subcommand. */
char *notice_line(const char *text)
{
	scoped_free char *inert = text_inert(text);
	size_t length = text_fit(inert, NOTICE_MAX_COLUMNS);

	return xasprintf("paddock: %.*s%s", (int)length, inert, inert[length] ? "..." : "");
}

void settings_spell_notice(const struct settings *settings, const char *text, struct buf *codes)
{
	scoped_free char *line = notice_line(text);
	bool is_in_tmux = user_getenv("TMUX") != NULL;

	buf_puts(codes, settings->is_silent ? "" : "\a");
	if (settings->notice == NOTICE_NONE)
		return;
	buf_printf(codes, "%s\033]%s%s\a%s", is_in_tmux ? "\033Ptmux;\033" : "",
		   settings->notice == NOTICE_OSC9 ? "9;" : "777;notify;Paddock;", line,
		   is_in_tmux ? "\033\\" : "");
}

char *settings_themes_folder(void)
{
	scoped_free char *folder = config_path();

	return path_join(folder, "themes");
}

void settings_free(struct settings *settings)
{
	free(TAKE(settings->theme));
	free(TAKE(settings->agent));
	strv_free(&settings->notice_command);
}
