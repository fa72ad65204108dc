#include "paddock/logview/query.h"

#include "paddock/base/clock.h"
#include "paddock/base/units.h"
#include "paddock/logview/loggers.h"
#include "paddock/model/event.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <strings.h>

#define MATCH_LIMIT "(*LIMIT_MATCH=1000000)(*LIMIT_HEAP=16384)"

enum term_kind { TERM_TEXT, TERM_FIELD, TERM_SINCE, TERM_UNTIL, TERM_LEVEL, TERM_BLOCKED };

/* A guard's log leaves unsaid what all its lines have in common: that is `implied`. */
static const struct {
	const char *prefix;
	enum term_kind kind;
	const char *key, *implied;
} prefixes[] = {
	{ "tool:", TERM_FIELD, "toolName", NULL },   { "kind:", TERM_FIELD, "kind", "tool" },
	{ "action:", TERM_FIELD, "action", "deny" }, { "by:", TERM_FIELD, "by", NULL },
	{ "run:", TERM_FIELD, "run", NULL },	     { "event:", TERM_FIELD, "event", "decision" },
	{ "since:", TERM_SINCE, "ts", NULL },	     { "until:", TERM_UNTIL, "ts", NULL },
	{ "level:", TERM_LEVEL, "level", NULL },
};

struct query_term {
	enum term_kind kind;
	bool negated;
	const char *key, *implied;
	char *value;
	bool is_regex;
	char *field;	 /* the start of a word such as user:ann, which that field matches too */
	unsigned levels; /* a bit for each */
	int64_t at_ms;
	pcre2_code *pattern;
	pcre2_match_data *match;
};

/* The closing slash of a /regex/ that starts `text`, or NULL for a word like /etc/passwd. */
static const char *regex_end(const char *text)
{
	if (*text != '/')
		return NULL;
	for (const char *at = text + 1; *at; at++) {
		if (*at == '\\' && at[1])
			at++;
		else if (*at == '/')
			return at > text + 1 && (at[1] == ' ' || at[1] == '\0') ? at : NULL;
	}
	return NULL;
}

static int read_value(const char **text, char **value, struct error *err)
{
	bool quoted = **text == '"';
	const char *start = *text + quoted;
	size_t length = strcspn(start, quoted ? "\"" : " \t");

	if (quoted && start[length] != '"')
		return error_set(err, "the phrase %s has no closing quote", *text);
	*value = xstrndup(start, length);
	*text = start + length + quoted;
	return 0;
}

static bool is_ascii(const char *text)
{
	while (*text && (unsigned char)*text < 0x80)
		text++;
	return !*text;
}

static int compile(struct query_term *term, bool is_regex, struct error *err)
{
	scoped_free char *source = xasprintf("%s%s", is_regex ? MATCH_LIMIT : "", term->value);
	uint32_t options =
		(is_regex || !is_ascii(term->value) ? PCRE2_UTF | PCRE2_MATCH_INVALID_UTF : 0) |
		(is_regex ? 0 : PCRE2_LITERAL | PCRE2_CASELESS);
	PCRE2_UCHAR why[200];
	PCRE2_SIZE offset;
	int code;

	term->is_regex = is_regex;
	term->pattern = pcre2_compile((PCRE2_SPTR)source, PCRE2_ZERO_TERMINATED, options, &code,
				      &offset, NULL);
	term->match = pcre2_match_data_create(1, NULL);
	if (term->pattern && term->match)
		return 0;
	pcre2_get_error_message(code, why, sizeof(why));
	return error_set(err, "cannot search for \"%s\": %s", term->value, (const char *)why);
}

static int read_time(struct query_term *term, int64_t now_ms, struct error *err)
{
	int64_t age_ms;

	if (time_parse_local(term->value, &term->at_ms))
		return 0;
	if (duration_parse(term->value, &age_ms, err) < 0)
		return error_set(err,
				 "\"%s\" is neither a time nor an age; write one like "
				 "2026-12-25T14:00 or 10m",
				 term->value);
	term->at_ms = now_ms - age_ms;
	return 0;
}

/* A word that is on no ladder may still be some logger's own. */
static int read_level(struct query_term *term, struct error *err)
{
	bool is_least = str_ends_in(term->value, "+");
	enum level level = level_parse(SCALE_WORDS, term->value, strlen(term->value));

	if (is_least && !level)
		return error_set(err,
				 "level:%s has no known level before its +; choose trace, debug, "
				 "info, notice, warn, error or fatal",
				 term->value);
	term->levels = level ? (is_least ? ~0U : 1U) << level : 0;
	return 0;
}

static int read_term(struct query_term *term, const char **text, int64_t now_ms, struct error *err)
{
	const char *start = *text;

	term->negated = **text == '!';
	*text += term->negated;

	const char *end = regex_end(*text);
	if (end) {
		term->value = xstrndup(*text + 1, (size_t)(end - *text - 1));
		*text = end + 1;
		return compile(term, true, err);
	}
	for (size_t i = 0; i < ARRAY_LEN(prefixes) && !term->key; i++) {
		if (!str_after(*text, prefixes[i].prefix))
			continue;
		term->kind = prefixes[i].kind;
		term->key = prefixes[i].key;
		term->implied = prefixes[i].implied;
		*text += strlen(prefixes[i].prefix);
	}
	if (read_value(text, &term->value, err) < 0)
		return -1;
	if (!*term->value)
		return error_set(err, "%.*s needs a value", (int)(*text - start), start);
	const char *colon = strchr(term->value, ':');
	if (term->kind == TERM_TEXT && colon && colon[1] && start[term->negated] != '"')
		term->field = xstrndup(term->value, (size_t)(colon - term->value));
	if (term->kind == TERM_TEXT)
		return compile(term, false, err);
	if (str_eq(term->key, "action") &&
	    (strcasecmp(term->value, "denied") == 0 || strcasecmp(term->value, "allowed") == 0))
		return error_set(err, "an action is allow or deny");
	if (term->kind == TERM_LEVEL)
		return read_level(term, err);
	return term->kind == TERM_FIELD ? 0 : read_time(term, now_ms, err);
}

static struct query_term *add_term(struct query *query)
{
	query->terms = xreallocarray(query->terms, query->count + 1, sizeof(*query->terms));
	query->terms[query->count] = (struct query_term){ 0 };
	return &query->terms[query->count++];
}

int query_parse(struct query *query, const char *text, int64_t now_ms, struct error *err)
{
	while (*(text += strspn(text, " \t")))
		if (read_term(add_term(query), &text, now_ms, err) < 0)
			return -1;
	return 0;
}

void query_add_blocked(struct query *query)
{
	add_term(query)->kind = TERM_BLOCKED;
}

static struct needle needle_of_field(const char *value, const char *implied)
{
	struct needle needle = needle_of(value);

	needle.ends_string = needle.length == strlen(value);
	needle.starts_string = needle.ends_string && needle.length != RUN_SHORT_ID_LENGTH;
	needle.is_implied = implied && strcasecmp(value, implied) == 0;
	return needle;
}

struct needle query_needle_of_denials(void)
{
	return needle_of_field("deny", "deny");
}

static const char *sought_value(const struct query_term *term)
{
	return term->value + (term->field ? strlen(term->field) + 1 : 0);
}

static size_t worth(const struct needle *needle)
{
	return needle->is_implied ? 1 : 2 * needle->length;
}

static struct needle needle_of_term(const struct query_term *term)
{
	if (term->kind == TERM_BLOCKED)
		return query_needle_of_denials();
	if (term->kind == TERM_FIELD)
		return needle_of_field(term->value, term->implied);
	if ((term->kind == TERM_TEXT && !term->is_regex) ||
	    (term->kind == TERM_LEVEL && !term->levels))
		return needle_of(sought_value(term));
	return needle_of("");
}

struct needle query_needle(const struct query *query)
{
	struct needle best = { 0 };
	unsigned other_levels = 0;

	for (size_t i = 0; i < query->count; i++) {
		const struct query_term *term = &query->terms[i];
		struct needle needle = needle_of_term(term);

		if (!term->negated && worth(&needle) > worth(&best))
			best = needle;
		if (term->levels)
			other_levels |= term->negated ? term->levels : ~term->levels;
	}
	best.other_levels = other_levels;
	return best;
}

static bool text_matches(const struct query_term *term, const char *text, size_t length)
{
	return pcre2_match(term->pattern, (PCRE2_SPTR)text, length, 0, 0, term->match, NULL) >= 0;
}

static bool value_matches(const struct query_term *term, json_object *value);

/* An argv is also searched as one line, so that "git push" finds it. */
static bool array_matches(const struct query_term *term, json_object *array)
{
	scoped_buf struct buf line = { 0 };
	json_object *item;

	json_each(item, array) {
		if (value_matches(term, item))
			return true;
		if (json_object_is_type(item, json_type_string))
			buf_printf(&line, "%s%s", item_at ? " " : "", json_object_get_string(item));
	}
	return line.length > 0 && text_matches(term, line.data, line.length);
}

static bool value_matches(const struct query_term *term, json_object *value)
{
	json_object_iter member;
	const char *text;

	switch (json_object_get_type(value)) {
	case json_type_null:
		return false;
	case json_type_array:
		return array_matches(term, value);
	case json_type_object:
		json_object_object_foreachC(value, member) {
			/* A hash holds every short word of hex sooner or later. */
			if (!(str_eq(member.key, "prev") &&
			      json_object_get_string_len(member.val) == DIGEST_TEXT_SIZE - 1) &&
			    value_matches(term, member.val))
				return true;
		}
		return false;
	case json_type_string:
		return text_matches(term, json_object_get_string(value),
				    (size_t)json_object_get_string_len(value));
	default:
		text = json_object_get_string(value);
		return text_matches(term, text, strlen(text));
	}
}

static bool field_matches(const struct query_term *term, json_object *event)
{
	const char *value = json_get_string(event, term->key, NULL);

	if (!value && event_is_blocked(event) && !json_get_string(event, "event", NULL))
		value = term->implied;
	return value &&
	       (strcasecmp(value, term->value) == 0 ||
		(run_id_is_valid(value) && strcasecmp(run_short_id(value), term->value) == 0));
}

/* A dot may be part of a key, as in ECS, or lead into an object. */
static json_object *value_at(json_object *object, const char *path)
{
	json_object *value = NULL;
	const char *dot = strchr(path, '.');

	if (json_object_object_get_ex(object, path, &value) || !dot)
		return value;

	scoped_free char *key = xstrndup(path, (size_t)(dot - path));
	value = json_get(object, key, json_type_object);
	return value ? value_at(value, dot + 1) : NULL;
}

static bool value_is(json_object *value, const char *text)
{
	return value && !json_object_is_type(value, json_type_object) &&
	       !json_object_is_type(value, json_type_array) &&
	       strcasecmp(json_object_get_string(value), text) == 0;
}

static bool holds_text(const struct query_term *term, json_object *event)
{
	return (term->field && value_is(value_at(event, term->field), sought_value(term))) ||
	       value_matches(term, event);
}

static bool bytes_match(const struct query_term *term, json_object *event)
{
	json_object_iter member;

	json_object_object_foreachC(event, member) {
		scoped_buf struct buf text = { 0 };

		if (!json_object_is_type(member.val, json_type_array))
			continue;
		journald_append_text(&text, member.val);
		if (text_matches(term, buf_text(&text), text.length))
			return true;
	}
	return false;
}

/* Also in what is shown decoded. */
static bool event_holds_text(const struct query_term *term, json_object *event)
{
	if (holds_text(term, event) || (journald_wrote(event) && bytes_match(term, event)))
		return true;

	scoped_json json_object *wrapped = event_unwrap(event);
	return wrapped && holds_text(term, wrapped);
}

static bool level_matches(const struct query_term *term, json_object *event)
{
	if (term->levels)
		return term->levels & 1U << event_level(event);
	return value_is(value_at(event, term->key), term->value) ||
	       value_is(event_field(event, PART_LEVEL).value, term->value);
}

static bool term_holds(const struct query_term *term, json_object *event)
{
	if (term->kind == TERM_BLOCKED)
		return event_is_blocked(event);
	if (term->kind == TERM_TEXT)
		return event_holds_text(term, event);
	if (term->kind == TERM_LEVEL)
		return level_matches(term, event);
	if (term->kind == TERM_FIELD)
		return field_matches(term, event);

	int64_t at_ms = event_time(event);
	return at_ms != 0 &&
	       (term->kind == TERM_SINCE ? at_ms >= term->at_ms : at_ms <= term->at_ms);
}

bool query_matches(const struct query *query, json_object *event)
{
	for (size_t i = 0; i < query->count; i++)
		if (term_holds(&query->terms[i], event) == query->terms[i].negated)
			return false;
	return true;
}

void query_free(struct query *query)
{
	for (size_t i = 0; i < query->count; i++) {
		free(query->terms[i].value);
		free(query->terms[i].field);
		if (!query->terms[i].pattern &&
		    !query->terms[i].match) /* or this would load PCRE2 */
			continue;
		pcre2_code_free(query->terms[i].pattern);
		pcre2_match_data_free(query->terms[i].match);
	}
	free(query->terms);
	*query = (struct query){ 0 };
}
