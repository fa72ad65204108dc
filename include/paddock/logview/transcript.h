/* Turns the transcripts of Claude Code, Codex, Gemini CLI and pi into events. */
#pragma once

#include "paddock/base/json.h"

/* All zeros is a new one. */
struct translator {
	struct buf line;
	json_object *calls; /* those that have no result yet, by id */
	struct strv told;   /* the latest ids of calls and messages, which Gemini CLI repeats */
	int64_t lines_owed; /* read, less written */
	bool is_own;	    /* it is read beside its run's journal, which has the decisions */

	/* While a line is read. */
	struct buf *out;
	int64_t at_ms;
};

/* From the first few thousand bytes of a log. */
bool transcript_is_one(const char *start);

/* An event keeps the number of the line that it comes of, where it can. Broken lines pass as they
 * are. */
void translate(struct translator *translator, const char *bytes, size_t length, bool is_last,
	       struct buf *out);
void translator_free(struct translator *translator);

/* For vendors.c, which reads each agent's lines. `content` is a text, or parts that hold texts. */
void translator_speech(struct translator *translator, bool is_users, json_object *content);
void translator_call(struct translator *translator, const char *id, const char *name,
		     json_object *input);
void translator_result(struct translator *translator, const char *id, json_object *content,
		       bool has_failed, bool is_denied);

/* Says whether it is new, and remembers it. */
bool translator_meets(struct translator *translator, const char *id);

void vendors_read(struct translator *translator, json_object *line);
