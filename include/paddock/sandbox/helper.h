/* The walls round one of Paddock's own processes that reads what a run wrote. */
#pragma once

#include "paddock/base/error.h"

/*
 * For good: this process can compute, use the descriptors that it has, and read below one folder
 * and write below another, which may be -1. Without Landlock it has the user's files, and still no
 * more.
 */
int helper_confine(int readable, int writable, struct error *err);
