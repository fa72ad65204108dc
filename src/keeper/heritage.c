/* What a rerun takes over from the run that it goes on from. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "paddock/base/fd.h"
#include "paddock/base/fs.h"
#include "paddock/keeper/parts.h"
#include "paddock/store/folder.h"

/* The launch uses them where they are, so one that fails leaves the earlier run whole. */
int heritage_open(struct keeper *keeper, struct error *err)
{
	struct heritage *heritage = &keeper->heritage;
	const char *origin = keeper->run.plan.origin;

	if (!origin)
		return 0;
	heritage->dir = folder_open(&keeper->state, origin, err);
	heritage->lock = heritage->dir < 0 ? -1 : folder_lock_work(heritage->dir, err);
	if (heritage->lock >= 0 && fs_exists(heritage->dir, FOLDER_HEIR))
		return error_set(err, "%s has been rerun meanwhile", run_short_id(origin));
	return heritage->lock < 0 ? -1 : 0;
}

void heritage_take(struct keeper *keeper)
{
	static const char *const names[] = { FOLDER_CHANGES, FOLDER_WORK, FOLDER_HOME };
	struct heritage *heritage = &keeper->heritage;
	bool has_taken = false;

	for (size_t i = 0; heritage->dir >= 0 && i < ARRAY_LEN(names); i++)
		has_taken |= renameat(heritage->dir, names[i], keeper->dir, names[i]) == 0;
	if (has_taken)
		fs_replace(heritage->dir, FOLDER_HEIR, keeper->run.id, strlen(keeper->run.id),
			   &(struct error){ 0 });
	fd_close(&heritage->dir);
	fd_close(&heritage->lock);
}
