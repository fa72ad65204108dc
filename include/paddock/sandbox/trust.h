/*
 * Has a run's programs trust its own authority, beside all that the user's do. Each looks in
 * another place: the system's file, one that a variable or a setting names, or Java's store.
 */
#pragma once

#include "paddock/sandbox/interior.h"

/* In the folder: what the user trusts beyond the system's, as it was at the launch. */
#define TRUST_USERS_FILE "users.pem"

/* Appends the files that the user's variables and settings name. `interior` may be NULL. */
void trust_list_users(const struct interior *interior, struct strv *files);

/* Appends Java's stores that the run would see. */
void trust_list_java_stores(const struct interior *interior, const struct plan *plan,
			    struct strv *stores);

/* `folder` is the host's, and has N.jks for each of those stores that could be read. */
int trust_add(struct interior *interior, const struct plan *plan, const char *folder,
	      const char *certificate, struct error *err);
