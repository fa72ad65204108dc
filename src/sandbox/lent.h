/* The stand-ins that a run's tools get for the logins that its gateway adds. */
#pragma once

#include "paddock/model/plan.h"
#include "paddock/sandbox/layout.h"

/* For git, gh and Cargo. It follows git_user_settings_add(). */
void lent_add_stand_ins(const struct plan *plan, struct layout *layout, struct strv *environment);

/* Replaces the text of the run's copy of the user's .npmrc with a longer one. */
void lent_add_to_npmrc(const struct plan *plan, char **text);

/* The commands by which git fetches over ssh, each a list of words; or NULL. The caller owns them.
 */
json_object *lent_list_ssh_commands(const struct plan *plan);
