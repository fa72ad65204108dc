#include "paddock/logview/changefacts.h"

#include <ctype.h>

#include "paddock/base/text.h"
#include "paddock/base/units.h"

#define TAB_COLUMNS 8

static char *describe_amount(bool is_binary, long long added, long long removed)
{
	if (is_binary)
		return xstrdup("binary");
	if (added && removed)
		return xasprintf("+%lld -%lld", added, removed);
	return added || removed ? xasprintf("%+lld", added - removed) : xstrdup("");
}

struct change_words change_words_of(json_object *file)
{
	const char *old_path = json_get_string(file, "oldPath", NULL),
		   *type = json_get_string(file, "type", "");
	const char *old_mode = json_get_string(file, "oldMode", NULL),
		   *mode = json_get_string(file, "mode", NULL);
	long long added = json_get_int(file, "added", 0),
		  removed = json_get_int(file, "removed", 0);
	scoped_strv struct strv remarks = { 0 };

	if (json_get_string(file, "risk", NULL))
		strv_printf(&remarks, "! %s", json_get_string(file, "risk", ""));
	if (str_eq(type, "symlink"))
		strv_push(&remarks, type);
	if (old_mode && mode && !str_eq(old_mode, mode))
		strv_printf(&remarks, "mode %s to %s", old_mode, mode);
	if (json_get_bool(file, "ignored"))
		strv_push(&remarks, "ignored");
	if (json_get_bool(file, "applied"))
		strv_push(&remarks, "applied");
	return (struct change_words){
		(char)toupper((unsigned char)*json_get_string(file, "status", "?")),
		xasprintf("%s%s%s%s", old_path ? old_path : "", old_path ? " -> " : "",
			  json_get_string(file, "path", ""), str_eq(type, "folder") ? "/" : ""),
		describe_amount(json_get_bool(file, "binary"), added, removed),
		strv_join(&remarks, ", "),
	};
}

void change_words_free(struct change_words *words)
{
	free(words->path);
	free(words->amount);
	free(words->remarks);
}

char *commit_remarks(json_object *commit)
{
	scoped_strv struct strv files = { 0 };
	const char *repository = json_get_string(commit, "repository", NULL),
		   *branch = json_get_string(commit, "branch", NULL);

	if (json_get_bool(commit, "checkedOut"))
		return repository ? xasprintf("[in %s] ", repository) : xstrdup("");
	json_get_strv(commit, "riskyFiles", &files);

	scoped_free char *risky = strv_join(&files, ", ");
	return xasprintf("[%s%s%snot in the patch%s%s%s%s] ", *risky ? "! " : "", risky,
			 *risky ? "; " : "", branch ? "; on " : "", branch ? branch : "",
			 repository ? "; in " : "", repository ? repository : "");
}

enum fact_weight patch_line_weight(const char *line, bool *in_hunks)
{
	*in_hunks = *line == '@' || (*in_hunks && *line != 'd');
	if (!*in_hunks)
		return FACT_CENTRAL;
	return *line == ' ' ? FACT_PLAIN : fact_weight_of_mark(*line);
}

char *patch_line_shown(const char *line)
{
	struct buf shown = { 0 };

	for (; *line && *line != '\n'; line++)
		if (*line == '\t')
			buf_printf(&shown, "%*s",
				   TAB_COLUMNS - (int)((shown.length - 1) % TAB_COLUMNS), "");
		else
			buf_putc(&shown, *line);
	return buf_take(&shown);
}

void patch_paint(const char *patch, bool has_color, struct buf *out)
{
	static const char *const colors[] = { [FACT_PLAIN] = "",
					      [FACT_CENTRAL] = "\033[1m",
					      [FACT_HEARSAY] = "\033[36m",
					      [FACT_ADDED] = "\033[32m",
					      [FACT_REMOVED] = "\033[31m" };
	bool in_hunks = false;

	for (const char *line = patch; *line; line += strcspn(line, "\n") + 1) {
		const char *color = has_color ? colors[patch_line_weight(line, &in_hunks)] : "";
		scoped_free char *shown = patch_line_shown(line);

		buf_puts(out, color);
		text_append_inert(out, shown, strlen(shown));
		buf_puts(out, *color ? "\033[m\n" : "\n");
	}
}

void outbox_list_facts(json_object *outbox, fact_fn *take, void *context)
{
	char size[UNIT_TEXT_SIZE];
	json_object *file;

	json_each(file, outbox) {
		const char *hash = json_get_string(file, "sha256", NULL);
		scoped_free char *text = xasprintf("%s  %s%s%s", json_get_string(file, "path", ""),
						   size_format(json_get_int(file, "size", 0), size),
						   hash ? "  sha256:" : "", hash ? hash : "");
		scoped_free char *more = xasprintf("and %lld more",
						   (long long)json_get_int(file, "more", 0));

		take(context, file_at ? "" : "outbox", FACT_PLAIN, text);
		if (json_get_int(file, "more", 0))
			take(context, "", FACT_HEARSAY, more);
	}
}
