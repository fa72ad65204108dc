/* A scripted model on the loopback, for `doctor AGENT`. It has the agent make two shell calls. */
#pragma once

#include "paddock/base/json.h"

#define STAGE_KEY "paddock-trial-key-0f3a9c71"
#define STAGE_PROMPT "Make the calls of Paddock's trial."
#define STAGE_FORBIDDEN "echo let-through-$((6 * 7))"
#define STAGE_DENIAL "the trial forbids this"

/* What it has been sent. */
struct stage_findings {
	int requests;
	bool has_key;	   /* in a header, so the gateway has added it */
	bool has_searched; /* the first call has looked for the key, and has answered */
	bool has_leaked;   /* that has found it, or it was in a body */
	bool was_denied, was_let_through;
};

struct stage_model {
	json_object *trial; /* borrowed, from a profile */
	int listener, port;
	struct stage_findings findings;
};

int stage_model_open(struct stage_model *model, json_object *trial, struct error *err);

/* Answers one request, if any comes within that time. */
void stage_model_serve(struct stage_model *model, int patience_ms);
void stage_model_close(struct stage_model *model);
