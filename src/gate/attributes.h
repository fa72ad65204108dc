/* The calls on files that Landlock does not govern. */
#pragma once

#include "duty.h"

duty_fn duty_change_mode, duty_change_owner, duty_change_times, duty_truncate, duty_watch,
	duty_open_terminal;
