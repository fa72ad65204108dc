/* Cuts a terminal's stream into text and escape sequences. All zeros is a new scanner. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ESCAPE '\033'
#define SEQUENCE_VALUES_MAX 32

struct sequence {
	enum { SEQUENCE_NONE, SEQUENCE_TEXT, SEQUENCE_ESC, SEQUENCE_CSI, SEQUENCE_OSC } kind;
	char prefix, middle, final;	 /* as ?, $ and p in "CSI ? 1 $ p"; or 0 */
	int values[SEQUENCE_VALUES_MAX]; /* 0 where one was left out */
	uint32_t joined;		 /* a bit for each value that follows a colon */
	int count;
	const char *text; /* the start of an OSC's; valid until the next scan */
};

struct scanner {
	char held[256]; /* the start of a sequence that has not ended */
	size_t length;
};

/* Takes some of `length` > 0 bytes, and returns how many. Of SEQUENCE_TEXT, those are the text. */
size_t scanner_next(struct scanner *scanner, const char *bytes, size_t length,
		    struct sequence *found);

static inline bool sequence_is(const struct sequence *sequence, char prefix, char middle,
			       char final)
{
	return sequence->kind == SEQUENCE_CSI && sequence->final == final &&
	       sequence->prefix == prefix && sequence->middle == middle;
}
