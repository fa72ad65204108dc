/* A live run's sources: the logins that are lent for them, and the places to which they lead. */
#pragma once

#include "dial.h"
#include "paddock/model/source.h"

#define NO_SOURCE (-1)

/* Its owner sets the first three. A source is known by its index. */
struct lender {
	const struct part_context *with;
	loop_fn *ready; /* called when a search has ended, so that what has waited may ask again */
	void *context;

	struct sources sources;
	int64_t *looked_ms; /* by source: when its login was last looked for; or 0 */
	bool asks_managers;
	struct chore search;
	int sought; /* the source whose login the search is for; NO_SOURCE while it asks the package
		       managers */
	struct sources redirected; /* the private hosts to which a source has sent a request on */
	json_object *followed; /* by the pattern of each rule that a lead has added: its source, and
				  what to seek there */
};

void lender_open(struct lender *lender);

/* Whether all registries are known. If not, it sets about that. */
bool lender_knows_registries(struct lender *lender);

/* The source that a request is for; and the one whose login goes with it. Either may be NO_SOURCE.
 */
int lender_find(const struct lender *lender, json_object *request);
int lender_choose(const struct lender *lender, json_object *request, enum login_shown shown);

/* Whether it knows that login, or that there is none. If not, it sets about that. */
bool lender_knows_login(struct lender *lender, int source);

/* Adds the fields of a gateway's MSG_OK, for a request that has been allowed. */
void lender_give_leave(const struct lender *lender, int source, int lent, json_object *question,
		       json_object *leave);

/* Takes a gateway's MSG_LEADS about an answer of that source, which came from `address`, and in
 * which it was told what is `sought`. */
void lender_follow(struct lender *lender, int source, json_object *leads, const char *sought,
		   const char *address);

/* Says to which private addresses the host may lead. */
void lender_bound_dial(const struct lender *lender, struct dial *dial);
void lender_close(struct lender *lender);
