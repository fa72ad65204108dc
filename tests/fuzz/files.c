/* What a run writes in its workspace, and Paddock reads without starting a tool. */
#include "fuzz.h"

#include "paddock/base/mem.h"
#include "paddock/base/toml.h"
#include "paddock/files/linediff.h"
#include "paddock/files/mentions.h"
#include "paddock/git/index.h"
#include "paddock/secrets/secrets.h"

static void read_entry(void *total, const struct git_index_entry *entry)
{
	*(size_t *)total += strlen(entry->path) + entry->id[entry->id_size - 1];
}

void fuzz_index(const struct buf *input)
{
	size_t total = 0;

	if (git_index_parse(input, read_entry, &total))
		assert(git_index_stages_alike(input, input));
}

static int64_t count_lines(const struct buf *text)
{
	int64_t count = 0;

	for (size_t i = 0; i < text->length; i++)
		count += text->data[i] == '\n' || i + 1 == text->length;
	return count;
}

/* Its two halves are compared. */
void fuzz_linediff(const struct buf *input)
{
	struct buf old = { input->data, .length = input->length / 2 },
		   new = { input->data + old.length, .length = input->length - old.length };
	scoped_buf struct buf hunks = { 0 };
	struct line_counts counts = linediff(&old, &new, &hunks);

	assert(counts.added - counts.removed == count_lines(&new) - count_lines(&old));
	assert((hunks.length == 0) ==
	       (old.length == new.length &&memcmp(old.data, new.data, old.length) == 0));
}

/* Its first line is the file's path. */
void fuzz_secrets(const struct buf *input)
{
	scoped_free char *path = NULL;
	struct buf text = fuzz_split(input, &path);
	scoped_secrets struct secrets found = { 0 };
	bool has_any = secrets_find(&found, path, &text);

	assert(has_any == (strstr(buf_text(&found.shown), STAND_IN) != NULL));
	free(secrets_restore(path, buf_text(&text), buf_text(&found.shown)));
	json_object_put(secrets_read_dotenv(buf_text(&text)));
}

void fuzz_toml(const struct buf *input)
{
	scoped_json json_object *root = json_object_new_object();
	struct error err;
	int result = toml_parse(root, buf_text(input), &err);

	assert(result == 0 || str_after(err.text, "line "));
}

static void take_mention(void *context, const char *path, bool writes)
{
	(void)context, (void)writes;
	assert(*path && !strchr(path, '\n'));
}

/* Output, which comes in two pieces. */
void fuzz_mentions(const struct buf *input)
{
	struct mention_stream stream = { 0 };

	mentions_feed(&stream, input->data, input->length / 2, take_mention, NULL);
	mentions_feed(&stream, input->data + input->length / 2, input->length - input->length / 2,
		      take_mention, NULL);
	mentions_feed(&stream, NULL, 0, take_mention, NULL);
}
