/* The dialog on which a person decides one request. */
#pragma once

#include "frame.h"

/* The row, in a table of keys, for the one that opens a card. */
#define ANSWER_BINDING(answer)                                                                     \
	BIND("a", "answer", answer,                                                                \
	     "approve (allow) or deny the selected request, else the oldest", 'a')

/* Opens the card of the pending request with that id; else that of the oldest. */
void card_open(struct frame *frame, const char *id);

#define CONSENT_QUIET_MS 400

/*
 * The rules that keep a card from being answered by accident. No I/O: the clock is handed in. It
 * starts as all zeros but `last_key_ms`, which is the time of opening, and what it can grant.
 */
struct consent {
	int64_t last_key_ms;
	bool is_awake; /* it has been left alone for long enough, once */
	bool is_seen;  /* every line has been on the screen */
	bool can_grant, can_grant_downloads;
	uint32_t letter; /* y, s or d, if that was just pressed and Enter would allow; else 0 */
};

enum consent_result {
	CONSENT_IGNORED,
	CONSENT_OTHER_KEY, /* the card may act on it */
	CONSENT_UNSEEN,	   /* the letter came before all was seen */
	CONSENT_ALLOW,
	CONSENT_ALLOW_FOR_RUN,
	CONSENT_DOWNLOADS_FOR_RUN,

	/* The pattern is to be shown; allowing still takes Enter. */
	CONSENT_ALWAYS,
	CONSENT_DOWNLOADS_ALWAYS,
};

enum consent_result consent_key(struct consent *consent, struct keystroke key, int64_t now_ms);
