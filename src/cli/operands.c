#include "operands.h"

#include <unistd.h>

#include "paddock/base/fd.h"
#include "paddock/base/path.h"
#include "paddock/base/text.h"
#include "paddock/client/stdio.h"
#include "print.h"

int find_current(const struct call *call, const char *word, struct snapshot *snapshot,
		 struct error *err)
{
	if (client_find(&call->client, word, &snapshot->run, err) < 0)
		return -1;
	return snapshot_refresh(snapshot, &call->client, err);
}

char *path_in_run(const struct run *run, const char *typed, struct error *err)
{
	const char *top = run->plan.workspace ? run->plan.workspace : "/";
	scoped_free char *here = getcwd(NULL, 0);
	scoped_free char *path = path_absolute(here && path_within(here, top) ? here : top, typed);

	if (*typed && path_within(path, top))
		return xstrdup(path_below(path, top));
	error_set(err, "\"%s\" is not in the run's workspace, %s", typed, top);
	return NULL;
}

int checkpoint_option(const struct call *call, const char *name, int64_t *n, struct error *err)
{
	const char *text = call_option(call, name);

	if (!text)
		return 0;
	if (!*text || text[strspn(text, "0123456789")] || strlen(text) > 15)
		return call_refuse(
			call, err,
			"--%s takes a checkpoint's number, as \"paddock checkpoints\" lists them",
			name);
	*n = strtoll(text, NULL, 10);
	return 0;
}

char *read_prompt(const struct call *call, size_t first, struct error *err)
{
	const struct strv words = { call->operands.items + first, call->operands.count - first };
	scoped_buf struct buf bytes = { 0 };
	scoped_buf struct buf text = { 0 };

	if (words.count != 1 || !str_eq(words.items[0], "-"))
		return strv_join(&words, " ");
	if (isatty(STDIN_FILENO))
		say("type the prompt, and end it with Ctrl-D");
	/* With room for UTF-16. What is too long is refused for its length later. */
	if (fd_read_all(STDIN_FILENO, &bytes, (size_t)4 * PROMPT_MAX_BYTES) < 0) {
		error_set(err,
			  "stdin cannot be read, or has more than the 30,000 bytes of a prompt");
		return NULL;
	}
	text_decode(&text, buf_text(&bytes), bytes.length);
	if (strlen(buf_text(&text)) == text.length)
		return buf_take(&text);
	error_set(err, "stdin holds a NUL, so it is no text");
	return NULL;
}

struct launch detached(const struct plan *plan)
{
	return (struct launch){ plan, LAUNCH_DETACHED, stdio_window(STDOUT_FILENO),
				.notice = say_notice };
}
