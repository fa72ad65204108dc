#include "checks.h"

#include "paddock/base/path.h"
#include "paddock/sandbox/access.h"
#include "paddock/sandbox/shares.h"

static bool is_writable(enum mount_reason reason)
{
	return reason == REASON_WORKSPACE || reason == REASON_WRITE ||
	       reason == REASON_GIVEN_TO_WRITE || reason == REASON_REPOSITORY;
}

bool share_is_needless(const struct run *run, const char *real, bool writes)
{
	enum mount_reason reason;

	if (!mount_find(&run->mounts, real, &reason) ||
	    (reason == REASON_WORKSPACE && run->plan.mode == MODE_WORKTREE) ||
	    (reason == REASON_SYSTEM && run->plan.rootfs))
		return false;
	return writes ? is_writable(reason) : mount_shows_hosts_files(reason);
}

int share_check_live(const struct run *run, const char *real, struct error *err)
{
	enum mount_reason reason;
	const char *point = mount_find(&run->mounts, real, &reason);

	if (share_check(real, err) < 0)
		return error_advise(err, "name something narrower");
	if (path_within_any(real, &run->plan.hide))
		return error_set(err, "it is hidden with --hide, which no share undoes");
	if (reason == REASON_PIN)
		return error_set(err,
				 "%s is pinned, since git on the host executes or relies on it",
				 point);
	if (run->plan.workspace && path_within(real, run->plan.workspace))
		return error_set(err, "it lies in the workspace; \"paddock cp\" copies a file in, "
				      "and a new run takes --read or --write");
	if (point && (reason == REASON_SECRET || reason == REASON_SESSION) && !str_eq(point, real))
		return error_set(err,
				 "%s is hidden as a whole, and can be shared only by that name",
				 point);
	/* Programs that are at work there would stay in the mount below. */
	strv_each(note, &run->mounts) {
		const char *held = mount_note_parse(note, &reason);

		if (is_writable(reason) && path_within(held, real))
			return error_set(
				err,
				"it holds %s, which the run has already; name something narrower",
				held);
	}
	return 0;
}
