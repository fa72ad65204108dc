#include "paddock/profiles/words.h"

#include "paddock/base/path.h"
#include "paddock/base/text.h"

#define LAUNCHING_WORDS_MAX 16

bool word_names_agent(const char *word, json_object *profile)
{
	const char *program = str_after(path_base(word), json_get_string(profile, "program", "/"));
	scoped_strv struct strv packages = { 0 };

	strv_split(&packages, json_get_string(profile, "package", ""), " ");
	strv_each(package, &packages)
		if (str_after(word, package) && strchr("@", word[strlen(package)]))
			return true;
	return program && strchr("@.", *program) && !strchr(word, '=');
}

struct strv words_after_agent(const struct strv *command, json_object *profile)
{
	size_t first = MIN(command->count, (size_t)1);

	for (size_t i = MIN(command->count, (size_t)LAUNCHING_WORDS_MAX); i-- > 0;)
		if (word_names_agent(command->items[i], profile))
			first = i + 1;
	return (struct strv){ command->items + first, command->count - first };
}

const char *words_next_value(const struct strv *words, const char *options, size_t *at)
{
	scoped_strv struct strv names = { 0 };

	strv_split(&names, options, " ");
	while (*at < words->count && !str_eq(words->items[*at], "--")) {
		const char *word = words->items[(*at)++];

		strv_each(name, &names) {
			const char *rest = str_after(word, name);

			if (rest && !*rest)
				return *at < words->count ? words->items[(*at)++] : "";
			if (rest && (*rest == '=' || strlen(name) == 2))
				return rest + (*rest == '=');
		}
	}
	return NULL;
}

/* A "$" stands for there being no value, and a "*" for any. Returns how many words the form takes,
 * or 0. */
static size_t match_form(char *const *words, size_t count, const char *form)
{
	scoped_strv struct strv sought = { 0 };

	strv_split(&sought, form, " ");
	for (size_t i = 0; i < sought.count; i++) {
		if (str_eq(sought.items[i], "$"))
			return i == count || words[i][0] == '-' ? i : 0;
		if (i == 0 && sought.count == 2 && str_eq(sought.items[1], "*") && count > 0 &&
		    str_after(words[0], sought.items[0]) &&
		    words[0][strlen(sought.items[0])] == '=')
			return 1;
		if (i == count ||
		    !(str_eq(words[i], sought.items[i]) || str_eq(sought.items[i], "*")))
			return 0;
	}
	return sought.count;
}

struct strv words_find_latest(const struct strv *words, json_object *profile)
{
	json_object *resumes = json_get(profile, "resumes", json_type_object), *form;

	for (size_t at = 0; at < words->count && !str_eq(words->items[at], "--"); at++) {
		json_each(form, json_get(resumes, "latest", json_type_array)) {
			size_t count = match_form(words->items + at, words->count - at,
						  json_object_get_string(form));

			if (count > 0)
				return (struct strv){ words->items + at, count };
		}
	}
	return (struct strv){ 0 };
}

static size_t match_any(char *const *words, size_t count, json_object *forms)
{
	json_object *form;
	size_t taken = 0;

	json_each(form, forms)
		taken = taken ? taken : match_form(words, count, json_object_get_string(form));
	return taken;
}

/* An agent may add to a prompt, as by what it reads on stdin. */
static bool is_prompt(const char *word, const char *first_prompt, bool may_be_value)
{
	scoped_free char *given = text_flatten(word);
	scoped_free char *taken = text_flatten(first_prompt);
	bool is_sentence = strchr(given, ' ') && *taken &&
			   (strstr(taken, given) || str_after(given, taken));

	return str_eq(given, taken) || is_sentence || (*word != '-' && !may_be_value);
}

void words_resume(struct strv *command, json_object *profile, const char *first_prompt)
{
	json_object *resumes = json_get(profile, "resumes", json_type_object);
	scoped_strv struct strv old = *command;
	const struct strv given = words_after_agent(&old, profile);
	bool may_be_value = false;

	*command = (struct strv){ 0 };
	strv_extend(command, &(struct strv){ old.items, old.count - given.count });
	for (size_t at = 0; at < given.count && !str_eq(given.items[at], "--");) {
		const char *word = given.items[at];
		size_t taken = match_any(given.items + at, given.count - at,
					 json_get(resumes, "latest", json_type_array));

		taken = taken ? taken :
				match_any(given.items + at, given.count - at,
					  json_get(resumes, "drops", json_type_array));
		if (!taken && !is_prompt(word, first_prompt, may_be_value))
			strv_push(command, word);
		if (taken || *word == '-')
			may_be_value = !taken && !strchr(word, '=');
		at += MAX(taken, (size_t)1);
	}
	json_get_strv(resumes, "arguments", command);
}
