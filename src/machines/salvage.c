#include "salvage.h"

#include <errno.h>

#include "call.h"
#include "homecoming.h"
#include "mirror.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/client/local.h"
#include "paddock/machines/relay.h"

#define PACK_FILES                                                                                 \
	"cd \"$1\" && shift && for each; do [ ! -e $each ] || echo $each; done | tar -c -T -"

/* What the command prints becomes the run's file with that ending. */
static int fetch(const struct far *far, const char *id, const char *ending, const char *script,
		 const struct strv *words, struct error *err)
{
	scoped_free char *folder = xasprintf("%s/returned/%s", local_state_path(far->here),
					     far->machine.name);
	scoped_free char *path = xasprintf("%s/%s%s", folder, id, ending);
	scoped_fd int file = fs_make_folders(folder, err) < 0 ?
				     -1 :
				     open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	if (file >= 0 &&
	    relay_with((struct relayed){ &far->machine, words, .script = script }, FD_NULL, file,
		       FD_NULL, err) == 0 &&
	    fsync(file) == 0)
		return 0;
	unlink(path);
	return error_set(err,
			 "cannot fetch %s; a file there may be unreadable, or too large for half "
			 "of the room here",
			 path);
}

static int check_count(const struct far *far, size_t known, struct error *err)
{
	scoped_far_call struct far_call call = { .asked = far_ask("load", NULL) };

	if (far_call(far, &call, err) < 0)
		return -1;
	return json_get_int(call.result, "runs", 0) > (int64_t)known ?
		       error_set(err, "it has runs that are too old or too large to fetch; export "
				      "and remove those") :
		       0;
}

static int salvage_run(const struct client *client, const struct run *run, struct error *err)
{
	const struct far *far = far_of(client);
	scoped_json json_object *summary = mirror_read_summary(far->mirror, run->id);
	scoped_free char *successor = client->ops->successor(client, run->id);
	scoped_strv struct strv exporting = { 0 };
	scoped_strv struct strv packing = { 0 };
	scoped_strv struct strv diffing = { 0 };

	strv_split(&exporting, "export --format=tar --output=-", " ");
	strv_push(&exporting, run->id);
	strv_push(&packing,
		  json_get_string(json_get(summary, "record", json_type_object), "dir", ""));
	strv_split(&packing, run->plan.workspace ? "outbox" : "outbox work", " ");
	strv_push(&diffing, "diff");
	strv_push(&diffing, run->id);
	if (fetch(far, run->id, ".tar", NULL, &exporting, err) < 0 ||
	    fetch(far, run->id, "-files.tar", PACK_FILES, &packing, err) < 0)
		return -1;
	if (successor || !run->plan.workspace)
		return 0;

	int brought = homecoming_bring(client, run, err);
	return brought != 0 ? brought : fetch(far, run->id, ".patch", NULL, &diffing, err);
}

int salvage(const struct client *far, struct error *err)
{
	scoped_strv struct strv ids = { 0 };

	far->ops->list(far, true, &ids);
	if (check_count(far_of(far), ids.count, err) < 0)
		return -1;
	strv_each(id, &ids) {
		scoped_run struct run run = { 0 };

		if (far->ops->load(far, id, &run, err) < 0)
			return -1;
		if (run_is_live(&run)) {
			error_set(err, "%s is live there", run.plan.name);
			err->code = EWOULDBLOCK;
			return -1;
		}
		if (!run_has_not_started(&run) && salvage_run(far, &run, err) < 0)
			return error_context(err, "%s", run.plan.name);
	}
	return 0;
}
