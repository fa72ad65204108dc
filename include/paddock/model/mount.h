/* Why something is mounted in a run. A run's record keeps a note of each, for `why`. */
#pragma once

#include "paddock/base/mem.h"
#include "paddock/base/strv.h"

enum mount_reason {
	REASON_UNKNOWN,
	REASON_SYSTEM,
	REASON_KERNEL,
	REASON_TEMPORARY,
	REASON_HOME,
	REASON_INBOX,
	REASON_KEPT,
	REASON_PADDOCK,
	REASON_WORKSPACE,
	REASON_WRITE,
	REASON_READ,
	REASON_REPOSITORY,
	REASON_TOOLCHAIN,
	REASON_LINK,
	REASON_UNKEPT,
	REASON_PIN,
	REASON_HIDE,
	REASON_SECRET,
	REASON_SESSION,
	REASON_STATE,
	REASON_DEVICE,
	REASON_STAND_IN,
	REASON_PROJECT,
	REASON_AGENTS_OWN,
	REASON_BORROWED,
	REASON_BROUGHT,
	REASON_TRUST,
	REASON_GIVEN, /* to the live run */
	REASON_GIVEN_TO_WRITE,
	REASON_SIFTED, /* no mount, but a copy in the private home */
	REASON_COUNT
};

/* A note is the reason's name, a space and the path. The caller owns it. */
char *mount_note_format(enum mount_reason reason, const char *path) ALLOCATES;

/* Returns the path, borrowed from the note. */
const char *mount_note_parse(const char *note, enum mount_reason *reason);

/* Among notes, the path of the mount, never a link, that decides what is at `path`; or NULL. */
const char *mount_find(const struct strv *notes, const char *path, enum mount_reason *found);
