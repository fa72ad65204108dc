/* One program for all the targets. FUZZ_TARGET names the one to run. */

#include "fuzz.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "paddock/base/fd.h"
#include "paddock/base/text.h"

static const struct {
	const char *name;
	fuzz_fn *fuzz;
} targets[] = {
	{ "wire", fuzz_wire },
	{ "trunk", fuzz_trunk },
	{ "mirror", fuzz_mirror },
	{ "policy", fuzz_policy },
	{ "shell", fuzz_shell },
	{ "query", fuzz_query },
	{ "log", fuzz_log },
	{ "dns", fuzz_dns },
	{ "proxy", fuzz_proxy },
	{ "hook", fuzz_hook },
	{ "sanitiser", fuzz_sanitiser },
	{ "index", fuzz_index },
	{ "linediff", fuzz_linediff },
	{ "secrets", fuzz_secrets },
	{ "toml", fuzz_toml },
	{ "terminal", fuzz_terminal },
	{ "request", fuzz_request },
	{ "answer", fuzz_answer },
	{ "json", fuzz_json },
	{ "shapes", fuzz_shapes },
	{ "judged", fuzz_judged },
	{ "graphql", fuzz_graphql },
	{ "leads", fuzz_leads },
	{ "mentions", fuzz_mentions },
};

struct buf fuzz_split(const struct buf *input, char **first)
{
	size_t length = strcspn(buf_text(input), "\n"), skipped = MIN(length + 1, input->length);

	*first = xstrndup(buf_text(input), length);
	return (struct buf){ input->data + skipped, .length = input->length - skipped };
}

int fuzz_file(const struct buf *bytes)
{
	int file = memfd_create("fuzz", MFD_CLOEXEC);

	if (fd_write_all(file, bytes->data, bytes->length) < 0 || lseek(file, 0, SEEK_SET) < 0)
		abort();
	return file;
}

void assert_inert(const struct buf *text, const char *allowed)
{
	for (size_t at = 0; at < text->length;) {
		uint32_t character;

		at += utf8_decode(text->data + at, text->length - at, &character);
		assert(!text_is_unsafe(character) ||
		       (character > 0 && character < ' ' && strchr(allowed, (int)character)));
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
	static fuzz_fn *fuzz;
	const char *name = fuzz ? NULL : getenv("FUZZ_TARGET");
	/* Of just that size, so that the sanitizer sees any read past the NUL. */
	scoped_buf struct buf input = { xcalloc(length + 1, 1), length, length + 1 };

	for (size_t i = 0; name && i < ARRAY_LEN(targets); i++)
		if (str_eq(name, targets[i].name))
			fuzz = targets[i].fuzz;
	if (!fuzz) {
		fputs("FUZZ_TARGET names no target\n", stderr);
		abort();
	}
	memcpy(input.data, bytes, length);
	fuzz(&input);
	return 0;
}
