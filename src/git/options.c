#include "paddock/git/options.h"

#include "paddock/base/mem.h"

size_t git_find_subcommand(char *const *arguments, size_t count)
{
	static const char *const take_values[] = {
		"-C",
		"-c",
		"--git-dir",
		"--work-tree",
		"--namespace",
		"--config-env",
		"--super-prefix",
		"--attr-source",
		"--shallow-file",
	};
	size_t at = 0;

	while (at < count && arguments[at][0] == '-')
		at += STR_INDEX(take_values, arguments[at]) >= 0 ? 2 : 1;
	return MIN(at, count);
}

bool git_word_names_program(const char *subcommand, const char *word)
{
	static const char *const options[] = {
		"--upload-pack", "--receive-pack",	  "--exec", "--extcmd", "--config",
		"--template",	 "--open-files-in-pager",
	};
	static const char *const letters[][2] = {
		{ "clone", "uc" },   { "ls-remote", "u" }, { "rebase", "x" },
		{ "difftool", "x" }, { "grep", "O" },
	};
	size_t length = strcspn(word, "=");

	/* Git takes any start of a long option that is unambiguous. */
	for (size_t i = 0; length > 2 && i < ARRAY_LEN(options); i++)
		if (strncmp(options[i], word, length) == 0)
			return true;
	for (size_t i = 0; word[0] == '-' && word[1] != '-' && i < ARRAY_LEN(letters); i++)
		if (str_eq(subcommand, letters[i][0]) && strpbrk(word, letters[i][1]))
			return true;
	return strstr(word, "ext::") != NULL;
}
