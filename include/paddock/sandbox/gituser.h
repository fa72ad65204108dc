/* What git in a run needs of the user's: settings, less their credentials, and borrowed objects. */
#pragma once

#include "paddock/git/config.h"
#include "paddock/sandbox/layout.h"
#include "paddock/store/state.h"

#define INSIDE_GIT INSIDE_ROOT "/git"
#define INSIDE_GIT_SETTINGS INSIDE_GIT "/config"

/*
 * Adds copies of the settings, and to `environment` the variable that makes git read them. They
 * take the place of the system's file, so the run can still keep global settings of its own.
 */
void git_user_settings_add(struct layout *layout, struct strv *environment);

/* Brings along, read-only, what the workspace's repository depends on outside itself. */
void git_externals_bring(struct layout *layout, const struct plan *plan, const struct state *state);

bool git_setting_is_secret(const struct git_setting *setting);

/* Afterwards: has git in the run ignore those files too, so that it commits no stand-in. */
void git_user_ignore(struct layout *layout, const struct strv *paths);
