/* Patterns for commands, with a glob for each argument; and for places, with a host and ports. */
#include "paddock/kinds/pattern.h"

#include "paddock/base/path.h"
#include "paddock/git/options.h"
#include "paddock/model/url.h"

#include <fnmatch.h>

#define WILDCARDS "*?["
#define ALL_OF_V4_BITS 96

static uint64_t sieve_of(const char *word)
{
	uint32_t sum = 0;

	for (; *word; word++)
		sum = (sum + (unsigned char)*word) * 2654435761U;
	return UINT64_C(1) << (sum >> 26) | UINT64_C(1) << (sum >> 20 & 63);
}

static bool glob_matches(const struct glob *glob, const char *text)
{
	return glob->is_literal ? str_eq(glob->text, text) : fnmatch(glob->text, text, 0) == 0;
}

/* Returns what follows the word, or NULL if a quote or an escape is left open. */
static const char *read_glob(const char *at, struct glob *glob)
{
	scoped_buf struct buf literal = { 0 };
	scoped_buf struct buf escaped = { 0 };
	char quote = '\0';

	glob->is_literal = true;
	for (; *at && (quote || !strchr(" \t", *at)); at++) {
		bool is_escaped = *at == '\\' && quote != '\'';

		if (quote ? *at == quote : *at == '\'' || *at == '"') {
			quote = (char)(quote ? '\0' : *at);
			continue;
		}
		if (is_escaped && !*++at)
			return NULL;
		if ((quote || is_escaped) && strchr(WILDCARDS "\\", *at))
			buf_putc(&escaped, '\\');
		else if (strchr(WILDCARDS, *at))
			glob->is_literal = false;
		buf_putc(&escaped, *at);
		buf_putc(&literal, *at);
	}
	if (quote)
		return NULL;
	glob->text = buf_take(glob->is_literal ? &literal : &escaped);
	return at;
}

int command_pattern_parse(struct command_pattern *pattern, const char *text, struct error *err)
{
	struct glob glob = { 0 };

	pattern->text = text;
	for (const char *at = text + strspn(text, " \t"); *at; at += strspn(at, " \t")) {
		if (str_after(at, "| ") || str_after(at, "|| ") || str_after(at, "&& "))
			return error_set(err,
					 "\"%s\" joins commands, and a pattern is for one; write a "
					 "rule for each",
					 text);
		at = read_glob(at, &glob);
		if (!at)
			return error_set(
				err, "\"%s\" ends in the middle of a quote or an escape; close it",
				text);
		pattern->words = xreallocarray(pattern->words, pattern->count + 1, sizeof(glob));
		pattern->words[pattern->count++] = glob;
		if (glob.is_literal)
			pattern->sieve |= sieve_of(pattern->count == 1 ? path_base(glob.text) :
									 glob.text);
	}
	if (!glob.text)
		return error_set(err, "the pattern is empty; write one like \"git push *\"");
	pattern->takes_more = !glob.is_literal && str_eq(glob.text, "*");
	if (pattern->takes_more)
		free(pattern->words[--pattern->count].text);
	return 0;
}

static bool names_program(const struct glob *glob, const char *path)
{
	return path && glob_matches(glob, strchr(glob->text, '/') ? path : path_base(path));
}

static bool matches_from(const struct command_pattern *pattern, const struct command_line *line,
			 size_t first)
{
	size_t wanted = pattern->count - 1, left = line->count - first;

	if (pattern->takes_more ? left < wanted : left != wanted)
		return false;
	for (size_t i = 0; i < wanted; i++)
		if (!glob_matches(&pattern->words[i + 1], line->arguments[first + i]))
			return false;
	return true;
}

/* Only git's options are known, so the word after any other's may or may not be its value. */
static bool matches_past_options(const struct command_pattern *pattern,
				 const struct command_line *line)
{
	bool may_be_value = false;

	if (str_eq(path_base(line->program), "git") &&
	    (pattern->count < 2 || pattern->words[1].text[0] != '-'))
		return matches_from(pattern, line,
				    git_find_subcommand(line->arguments, line->count));
	for (size_t i = 0; i < line->count; i++) {
		const char *word = line->arguments[i];
		bool is_option = word[0] == '-' || word[0] == '+';

		if (!is_option && !may_be_value)
			return false;
		if (matches_from(pattern, line, i + 1))
			return true;
		may_be_value = is_option && !strchr(word, '=');
	}
	return false;
}

bool command_pattern_matches(const struct command_pattern *pattern, const struct command_line *line,
			     bool loose)
{
	if (pattern->count == 0)
		return true;
	if (!names_program(pattern->words, line->program) &&
	    !names_program(pattern->words, line->resolved))
		return false;
	return matches_from(pattern, line, 0) || (loose && matches_past_options(pattern, line));
}

size_t command_pattern_literals(const struct command_pattern *pattern)
{
	size_t count = 0;

	while (count < pattern->count && pattern->words[count].is_literal)
		count++;
	return count;
}

void command_pattern_free(struct command_pattern *pattern)
{
	for (size_t i = 0; i < pattern->count; i++)
		free(pattern->words[i].text);
	free(pattern->words);
	*pattern = (struct command_pattern){ 0 };
}

uint64_t command_line_sieve(const struct command_line *line)
{
	uint64_t sieve = sieve_of(path_base(line->program));

	if (line->resolved)
		sieve |= sieve_of(path_base(line->resolved));
	for (size_t i = 0; i < line->count && sieve != UINT64_MAX; i++)
		sieve |= sieve_of(line->arguments[i]);
	return sieve;
}

bool pattern_is_literal(const char *name)
{
	return !strpbrk(name, WILDCARDS "\\");
}

void pattern_append_word(struct buf *text, const char *word)
{
	bool needs_quotes = !*word || strpbrk(word, WILDCARDS " \t\\'\"|&");

	if (text->length > 0)
		buf_putc(text, ' ');
	if (needs_quotes)
		buf_putc(text, '"');
	for (; *word; word++) {
		if (*word == '"' || *word == '\\')
			buf_putc(text, '\\');
		buf_putc(text, *word);
	}
	if (needs_quotes)
		buf_putc(text, '"');
}

static void settle_loopback(struct address *address)
{
	if (address_is_loopback(address) && (!address_is_v4(address) || address_v4(address) == 0))
		*address = address_of_v4(INADDR_LOOPBACK);
}

struct place place_of(const char *host, int port)
{
	struct place place = { host, .port = port };

	place.is_address = address_parse(str_eq(host, "localhost") ? "::1" : host, &place.address);
	if (place.is_address)
		settle_loopback(&place.address);
	return place;
}

const char *place_name(const struct address *address, char text[ADDRESS_TEXT_SIZE])
{
	struct address settled = *address;

	settle_loopback(&settled);
	return address_is_v4(&settled) && address_v4(&settled) == INADDR_LOOPBACK ?
		       "localhost" :
		       address_format(address, text);
}

uint64_t place_sieve(const struct place *place)
{
	uint64_t sieve = sieve_of(place->host);

	for (const char *dot = strchr(place->host, '.'); dot; dot = strchr(dot + 1, '.'))
		sieve |= sieve_of(dot);
	return sieve;
}

static int parse_ports(struct place_pattern *pattern, const char *text, struct error *err)
{
	const char *dash = strchr(text, '-');
	scoped_free char *first = xstrndup(text, strcspn(text, "-"));

	if (str_eq(text, "*"))
		return parse_ports(pattern, "1-65535", err);
	if (port_parse(first, &pattern->first_port, err) < 0 ||
	    port_parse(dash ? dash + 1 : first, &pattern->last_port, err) < 0 ||
	    pattern->last_port < pattern->first_port)
		return error_set(err, "\"%s\" is not a port; write one like 443, 8000-8099 or *",
				 text);
	return 0;
}

static bool parse_name(struct place_pattern *pattern, const char *text)
{
	scoped_free char *example = xstrdup(text);
	char name[HOST_NAME_SIZE];

	/* It is well formed if it is a name with letters in place of its wildcards. */
	for (char *at = example; (at = strpbrk(at, "*?"));)
		*at = 'x';
	if (!host_name_parse(example, name) || !text[strspn(text, "0123456789.")])
		return false;
	for (size_t i = 0; name[i]; i++)
		if (strchr("*?", text[i]))
			name[i] = text[i];
	pattern->name = (struct glob){ xstrdup(name), !strpbrk(name, "*?") };
	if (pattern->name.is_literal)
		pattern->sieve = sieve_of(name);
	else if (str_after(name, "*.") && !strpbrk(name + 1, "*?"))
		pattern->sieve = sieve_of(name + 1);
	return true;
}

static bool parse_addresses(struct place_pattern *pattern, const char *text)
{
	size_t length = strlen(text);
	scoped_free char *bare = length > 2 && text[0] == '[' && text[length - 1] == ']' ?
					 xstrndup(text + 1, length - 2) :
					 xstrdup(strcasecmp(text, "localhost") == 0 ? "::1" : text);

	if (!subnet_parse(bare, &pattern->subnet))
		return false;
	if (pattern->subnet.bits == 128)
		settle_loopback(&pattern->subnet.base);
	return true;
}

int place_pattern_parse(struct place_pattern *pattern, const char *text, struct error *err)
{
	const char *colon = strrchr(text, ':');

	if (strstr(text, "://"))
		return error_set(
			err,
			"\"%s\" is a URL; write only its host, as example.org or example.org:8443",
			text);
	if (parse_addresses(pattern, text))
		return 0;

	scoped_free char *host = xstrndup(text, colon ? (size_t)(colon - text) : strlen(text));
	if (!parse_addresses(pattern, host) && !parse_name(pattern, host))
		return error_set(err,
				 "\"%s\" is not a host; write one like example.org, "
				 "*.example.org:443, 10.0.0.0/8:* or [2001:db8::1]:22%s",
				 text,
				 strpbrk(text, " /") ?
					 "; methods and paths are for a rule on \"http\"" :
					 "");
	return colon ? parse_ports(pattern, colon + 1, err) : 0;
}

bool place_pattern_matches(const struct place_pattern *pattern, const struct place *place)
{
	if (pattern->first_port ?
		    place->port < pattern->first_port || place->port > pattern->last_port :
		    place->port != HTTP_PORT && place->port != HTTPS_PORT)
		return false;
	if (pattern->name.text)
		return glob_matches(&pattern->name, place->host);
	return place->is_address &&
	       address_is_v4(&pattern->subnet.base) == address_is_v4(&place->address) &&
	       subnet_holds(&pattern->subnet, &place->address);
}

bool place_pattern_names_addresses(const struct place_pattern *pattern)
{
	return !pattern->name.text &&
	       pattern->subnet.bits > (address_is_v4(&pattern->subnet.base) ? ALL_OF_V4_BITS : 0);
}

void place_pattern_free(struct place_pattern *pattern)
{
	free(pattern->name.text);
	*pattern = (struct place_pattern){ 0 };
}
