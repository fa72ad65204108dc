#include "paddock/model/mount.h"
#include "paddock/base/path.h"

static const char *const mount_reason_names[REASON_COUNT] = {
	[REASON_UNKNOWN] = "unknown",	  [REASON_SYSTEM] = "system",
	[REASON_KERNEL] = "kernel",	  [REASON_TEMPORARY] = "temporary",
	[REASON_HOME] = "home",		  [REASON_INBOX] = "inbox",
	[REASON_KEPT] = "kept",		  [REASON_PADDOCK] = "paddock",
	[REASON_WORKSPACE] = "workspace", [REASON_WRITE] = "write",
	[REASON_READ] = "read",		  [REASON_REPOSITORY] = "repository",
	[REASON_TOOLCHAIN] = "toolchain", [REASON_LINK] = "link",
	[REASON_UNKEPT] = "unkept",	  [REASON_PIN] = "pin",
	[REASON_HIDE] = "hide",		  [REASON_SECRET] = "secret",
	[REASON_SESSION] = "session",	  [REASON_STATE] = "state",
	[REASON_DEVICE] = "device",	  [REASON_STAND_IN] = "stand-in",
	[REASON_PROJECT] = "project",	  [REASON_AGENTS_OWN] = "agent",
	[REASON_BORROWED] = "borrowed",	  [REASON_TRUST] = "trust",
	[REASON_GIVEN] = "given",	  [REASON_GIVEN_TO_WRITE] = "given-to-write",
	[REASON_SIFTED] = "sifted",	  [REASON_BROUGHT] = "brought",
};

char *mount_note_format(enum mount_reason reason, const char *path)
{
	return xasprintf("%s %s", mount_reason_names[reason], path);
}

const char *mount_note_parse(const char *note, enum mount_reason *reason)
{
	size_t length = strcspn(note, " ");
	scoped_free char *name = xstrndup(note, length);
	int index = STR_INDEX(mount_reason_names, name);

	*reason = index < 0 ? REASON_UNKNOWN : (enum mount_reason)index;
	return note + length + (note[length] == ' ');
}

const char *mount_find(const struct strv *notes, const char *path, enum mount_reason *found)
{
	const char *best = NULL;

	*found = REASON_UNKNOWN;
	strv_each(note, notes) {
		enum mount_reason reason;
		const char *point = mount_note_parse(note, &reason);

		if (reason != REASON_LINK && path_within(path, point) &&
		    (!best || strlen(point) >= strlen(best))) {
			best = point;
			*found = reason;
		}
	}
	return best;
}
