/* Patterns for commands and for places on the network. paddock-policy(5) gives their syntax. */
#pragma once

#include "paddock/base/buf.h"
#include "paddock/model/address.h"

/*
 * A sieve has a few bits set for each of some words. A pattern's holds the words that it needs, and
 * a subject's those that it has, so most patterns are ruled out by one comparison.
 */

struct glob {
	char *text;
	bool is_literal; /* so `text` has no escapes either */
};

struct command_pattern {
	const char *text; /* as written, and borrowed; NULL if there is no pattern */
	struct glob *words;
	size_t count;
	bool takes_more; /* it ended in a lone "*" */
	uint64_t sieve;
};

/* A command, borrowed. */
struct command_line {
	const char *program;
	const char *resolved; /* where the program's symlinks lead; or NULL */
	char *const *arguments;
	size_t count;
};

int command_pattern_parse(struct command_pattern *pattern, const char *text, struct error *err);

/* A `loose` match also sees past options that come before the arguments that the pattern names. */
bool command_pattern_matches(const struct command_pattern *pattern, const struct command_line *line,
			     bool loose);

/* How many words it starts with that are no wildcards. */
size_t command_pattern_literals(const struct command_pattern *pattern);
void command_pattern_free(struct command_pattern *pattern);

uint64_t command_line_sieve(const struct command_line *line);

/* Whether a name, taken as a glob, would match only itself. */
bool pattern_is_literal(const char *name);

/* Appends a word to a pattern's text, such that it matches only itself. */
void pattern_append_word(struct buf *text, const char *word);

struct place_pattern {
	struct glob name; /* with no text if it names addresses */
	struct subnet subnet;
	int first_port, last_port; /* 0 for the web's two */
	uint64_t sieve;
};

struct place {
	const char *host; /* borrowed */
	int port;
	bool is_address;
	struct address address;
};

/* "localhost", ::1 and the wildcard addresses all become 127.0.0.1. */
struct place place_of(const char *host, int port);
uint64_t place_sieve(const struct place *place);

/* What an address is called in a request: "localhost" for those, else `text`. */
const char *place_name(const struct address *address, char text[ADDRESS_TEXT_SIZE]);

int place_pattern_parse(struct place_pattern *pattern, const char *text, struct error *err);
bool place_pattern_matches(const struct place_pattern *pattern, const struct place *place);

/* Whether it spells out the addresses that it is for, as no wildcard does. */
bool place_pattern_names_addresses(const struct place_pattern *pattern);
void place_pattern_free(struct place_pattern *pattern);
