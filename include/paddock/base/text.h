/*
 * The sanitiser. Text that a run chose is made inert before a terminal sees it: control, bidi and
 * zero-width characters, and bytes that are not UTF-8, are spelled out as \e, \u202e or \xff.
 */
#pragma once

#include "paddock/base/buf.h"
#include "paddock/base/strv.h"

/* Marks a decoded value that is no character but one stray byte. */
#define UTF8_STRAY 0x80000000U

/* Decodes the first of `length` > 0 bytes, and returns how many it took. */
size_t utf8_decode(const char *bytes, size_t length, uint32_t *character);
void utf8_append(struct buf *out, uint32_t character);

/* How many of the bytes remain without a last character that has been cut short. */
size_t utf8_whole_length(const char *bytes, size_t length);

/* Appends a whole file as UTF-8: without its byte-order mark, and converted if it is UTF-16. */
void text_decode(struct buf *out, const char *bytes, size_t length);

/* Whether a character would act on a terminal, reorder text or take no visible form. */
bool text_is_unsafe(uint32_t character);

/* Appends a character's spelled-out form. */
void text_spell(struct buf *out, uint32_t character);

void text_append_inert(struct buf *out, const char *bytes, size_t length);
char *text_inert(const char *text) ALLOCATES;

/* A command as it would be typed into a shell. Not inert. */
char *text_command(const struct strv *argv) ALLOCATES;

/* The columns that UTF-8 text takes in the current locale. */
int text_width(const char *text);

/* How many of its bytes fit in so many columns. */
size_t text_fit(const char *text, int columns);

/* Makes a stream of output inert. Lines and tabs stay; colour and cursor codes are dropped. */
struct text_filter {
	struct buf held; /* the start of a character or sequence that is still arriving */
};

void text_filter_feed(struct text_filter *filter, const char *bytes, size_t length,
		      struct buf *out);
void text_filter_finish(struct text_filter *filter, struct buf *out);
