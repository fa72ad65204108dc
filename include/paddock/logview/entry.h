/* An event in words, for lists. None of the text is inert. */
#pragma once

#include "paddock/base/json.h"

enum entry_tone { TONE_ROUTINE, TONE_NOTABLE, TONE_GOOD, TONE_WAITING, TONE_BAD };

struct log_entry {
	int64_t at_ms;	  /* 0 if it has no time */
	const char *run;  /* the short id, or "" */
	const char *verb; /* "deny", "run.end" and so on */
	const char *kind; /* or "" */
	char *subject;	  /* what it is about, such as a command */
	char *outcome;	  /* why, or with what result; may be "" */
	enum entry_tone tone;
};

#define scoped_log_entry SCOPED(log_entry_free)

/* The constant strings are borrowed from `event`. */
struct log_entry log_entry_of(json_object *event);

/* Only the subject and the outcome are to be read, and those come sooner. */
struct log_entry log_entry_words(json_object *event);

void log_entry_free(struct log_entry *entry);
