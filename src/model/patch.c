#include "paddock/model/patch.h"

#include "paddock/base/mem.h"

#define BLANKS " \t\r\v\f"

static const struct {
	const char *heading;
	unsigned effect;
} headings[] = {
	{ "*** Add File:", PATCH_ADDS },
	{ "*** Update File:", PATCH_CHANGES },
	{ "*** Delete File:", PATCH_CHANGES },
	{ "*** Move to:", PATCH_CHANGES },
};

/* Codex trims each line, of Unicode's blanks too, before it looks for a heading. */
static const char *skip_blanks(const char *line)
{
	while (*line && (strchr(BLANKS, *line) || (unsigned char)*line > 0x7f))
		line++;
	return line;
}

unsigned patch_read(const char *text, struct strv *paths)
{
	unsigned effects = 0;

	for (const char *line = text; *line; line += strcspn(line, "\n"), line += *line == '\n') {
		for (size_t i = 0; i < ARRAY_LEN(headings); i++) {
			const char *path = str_after(skip_blanks(line), headings[i].heading);

			if (!path)
				continue;
			path += strspn(path, BLANKS);

			size_t length = strcspn(path, "\n");
			while (length > 0 && strchr(BLANKS, path[length - 1]))
				length--;
			strv_adopt(paths, xstrndup(path, length));
			effects |= headings[i].effect;
		}
	}
	return effects;
}
