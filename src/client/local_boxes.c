/* This machine's sandboxes that stay and go by a key: opening, finding and rebuilding them. */
#include "local_boxes.h"

#include "local_runs.h"
#include "paddock/base/fd.h"
#include "paddock/base/fs.h"
#include "paddock/base/text.h"
#include "paddock/client/planning.h"
#include "paddock/store/folder.h"
#include "paddock/store/keys.h"

#include <errno.h>
#include <fcntl.h>

#define SUCCESSORS_MAX 1000
#define ATTEMPTS_MAX 3
#define BOX_END_MS (30 * SECOND_MS)

/* Says whether the record leads to a run. A rerun may have taken its work further. */
static bool load_latest(struct box *box, const struct key_record *record)
{
	scoped_free char *id = xstrdup(record->run);
	struct error missing;

	for (int i = 0; i < SUCCESSORS_MAX && id && run_id_is_valid(id) &&
			local_load(box->client, id, &box->run, &missing) == 0;
	     i++) {
		free(id);
		id = run_is_live(&box->run) ? NULL : local_successor(box->client, box->run.id);
		if (!id && (run_is_live(&box->run) || !box->run.plan.remove))
			return true;
	}
	run_free(&box->run);
	return false;
}

/* Whoever launched it may have been killed before it could say so. */
static bool load_unrecorded(struct box *box)
{
	scoped_strv struct strv ids = { 0 };

	local_list(box->client, false, &ids);
	strv_each(id, &ids) {
		scoped_run struct run run = { 0 };

		if (local_load(box->client, id, &run, IGNORED) < 0 || !run_is_live(&run) ||
		    !run.plan.key || !str_eq(run.plan.key, box->key))
			continue;
		run_free(&box->run);
		box->run = run;
		run = (struct run){ 0 };
		return true;
	}
	return false;
}

static bool is_live(const struct box *box)
{
	return *box->run.id && run_is_live(&box->run);
}

static bool launch_options_are_empty(const struct launch_options *options)
{
	return options->choices.count == 0 && !options->remove && !options->workspace &&
	       !options->name;
}

/* Often they were temporary. A rebuild then gets the copies in the earlier inbox. */
static bool lacks_an_input(const struct strv *choices)
{
	for (size_t i = 0; i + 1 < choices->count; i += 2)
		if (str_eq(choices->items[i], "in") && choices->items[i + 1][0] != '~' &&
		    access(choices->items[i + 1], F_OK) < 0)
			return true;
	return false;
}

static int take_options(const struct launch_options *options, const struct plan *earlier,
			struct plan *plan, struct error *err)
{
	const char *mode = !options->mode && earlier ? run_mode_names[earlier->mode] :
						       options->mode;
	const struct strv *choices = &options->choices;
	bool keeps_inbox = options->mode && earlier && lacks_an_input(choices);

	if (mode && plan_set(plan, "mode", mode, err) < 0)
		return -1;
	for (size_t i = 0; i + 1 < choices->count; i += 2)
		if (!(keeps_inbox && str_eq(choices->items[i], "in")) &&
		    plan_set(plan, choices->items[i], choices->items[i + 1], err) < 0)
			return -1;
	str_replace(&plan->workspace, options->workspace);
	if (!plan->workspace && earlier && !plan_starts_empty(plan))
		str_replace(&plan->workspace, earlier->workspace);
	plan->remove = options->remove;
	return 0;
}

/*
 * Makes the plan, and pins its mode and workspace in the options. Unless those name others, they
 * are those of the box's earlier run, if it has one.
 */
static int make_plan(const struct box *box, struct launch_options *options, struct plan *plan,
		     struct error *err)
{
	const struct plan *earlier = *box->run.id ? &box->run.plan : NULL;
	const char *folder = options->folder ? options->folder : "/";
	scoped_fd int here = open(".", O_PATH | O_CLOEXEC);

	plan->key = xstrdup(box->key);
	plan->name = xstrdup(options->name ? options->name : box->key);
	strv_split(&plan->command, "paddock open", " ");
	strv_push(&plan->command, box->key);
	if (chdir(folder) < 0 && chdir("/") < 0)
		return error_errno(err, "cannot enter %s", folder);

	int result = take_options(options, earlier, plan, err) < 0 ? -1 : plan_resolve(plan, err);
	if (here >= 0 && fchdir(here) < 0)
		return error_errno(err, "cannot return to the current folder");
	if (result < 0)
		return -1;
	/* Whoever opens it, from wherever, paths start in the same place. */
	if (plan->workspace) {
		str_replace(&plan->cwd, plan->workspace);
		str_replace(&options->workspace, plan->workspace);
	}
	str_replace(&options->mode, run_mode_names[plan->mode]);
	return 0;
}

/* A hash of all that a plan lets a run do. */
static void plan_fingerprint(const struct plan *plan, char hex[DIGEST_TEXT_SIZE])
{
	static const char *const incidental[] = { "name", "origin",	  "rm",	  "credentials",
						  "in",	  "asksManagers", "setBy" };
	scoped_json json_object *object = plan_to_json(plan);
	size_t length;

	for (size_t i = 0; i < ARRAY_LEN(incidental); i++)
		json_object_object_del(object, incidental[i]);

	const char *text = json_exact(object, &length);
	digest_bytes(text, length, hex);
}

/* Borrowed: the opener's if it has options, else the one that was kept. */
static struct launch_options *choose_options(const struct box *box, struct key_record *record)
{
	bool has_kept = *box->run.id || record->has_idled;

	if (box->options && !(has_kept && *record->run && launch_options_are_empty(box->options)))
		return box->options;
	return &record->options;
}

static void compare_policy(struct box *box, struct key_record *record)
{
	scoped_plan struct plan plan = { 0 };
	char now[DIGEST_TEXT_SIZE] = "";
	struct error err = { 0 };

	if (!str_eq(record->run, box->run.id))
		return;
	if (make_plan(box, choose_options(box, record), &plan, &err) == 0)
		plan_fingerprint(&plan, now);
	box->has_old_policy = !str_eq(now, record->fingerprint);
	strv_each(input, &plan.inputs)
		box->has_old_policy |= !strv_contains(&box->run.plan.inputs, input);

	scoped_free char *text =
		xasprintf("the policy or options of %s have changed, and it keeps those that it "
			  "started with; \"paddock stop %s\" and open it again to have the new%s%s",
			  box->key, run_short_id(box->run.id),
			  *now ? "" : ", which fail: ", *now ? "" : err.text);
	if (box->has_old_policy)
		box->notice(NULL, text);
}

static bool share_place(const struct plan *one, const struct plan *other)
{
	return one->mode == other->mode &&
	       (!one->workspace || (other->workspace && str_eq(one->workspace, other->workspace)));
}

static int take_origin(const struct box *box, struct plan *plan, struct error *err)
{
	const struct run *earlier = &box->run;
	scoped_fd int dir = *earlier->id ? local_open_folder(box->client, earlier->id, err) : -1;

	if (dir < 0)
		return 0;
	if (local_check_last_apply(earlier, dir, err) < 0)
		return -1;
	if (share_place(plan, &earlier->plan))
		plan->origin = xstrdup(earlier->id);
	else if (plan_keeps_changes(&earlier->plan) || earlier->plan.mode == MODE_SCRATCH)
		return error_set(err,
				 "%s has files in %s mode, which another mode or workspace would "
				 "leave behind; \"paddock rm %s\" first, or choose another key",
				 box->key, run_mode_names[earlier->plan.mode],
				 run_short_id(earlier->id));
	return 0;
}

static int build(struct box *box, struct launch_options *options, struct error *err)
{
	scoped_plan struct plan plan = { 0 };
	scoped_key_record struct key_record record = { .key = xstrdup(box->key) };
	struct launch launch = { &plan, LAUNCH_DETACHED, .notice = box->notice };

	if (make_plan(box, options, &plan, err) < 0 || take_origin(box, &plan, err) < 0)
		return -1;

	scoped_fd int socket = local_launch(box->client, &launch, record.run, err);
	if (socket < 0)
		return -1;
	plan_fingerprint(&plan, record.fingerprint);
	launch_options_copy(&record.options, options);
	box->is_rebuilt = plan.origin != NULL;
	box->is_new = !box->is_rebuilt;
	box->has_old_policy = false;
	if (key_save(local_state(box->client), &record, err) < 0)
		return -1;
	return local_load(box->client, record.run, &box->run, err);
}

static int refuse_ended(const struct box *box, struct error *err)
{
	const struct run *run = &box->run;

	error_set(err, "%s (%s) has ended (%s)", run->plan.name, run_short_id(run->id),
		  run_state_word(run));
	if (!run->plan.key)
		return -1;

	scoped_free char *key = text_command(&(struct strv){ (char **)&run->plan.key, 1 });
	return error_advise(err, "\"paddock open %s\" opens it again", key);
}

static bool replaces_choices(const struct launch_options *options, const struct strv *kept)
{
	if (!options || launch_options_are_empty(options) || kept->count == 0)
		return false;

	bool differs = options->choices.count != kept->count;
	for (size_t i = 0; !differs && i < kept->count; i++)
		differs = !str_eq(options->choices.items[i], kept->items[i]);
	return differs;
}

/* What a person has ended stays so, until somebody opens it in so many words. */
static int open_key(struct box *box, bool is_explicit, struct error *err)
{
	state_close(local_state(box->client));
	if (state_create(local_state(box->client), err) < 0)
		return -1;

	SCOPED(key_unlock) int lock = key_lock(local_state(box->client), box->key, err);
	scoped_key_record struct key_record record = { 0 };
	if (lock < 0)
		return -1;
	key_load(local_state(box->client), box->key, &record);
	load_latest(box, &record);
	if (is_live(box) && !box->run.plan.key)
		return error_set(err, "the files of %s are in use by its rerun %s", box->key,
				 run_short_id(box->run.id));
	if (is_live(box) || load_unrecorded(box)) {
		compare_policy(box, &record);
		return 0;
	}

	enum end_reason reason = box->run.status.end_reason;
	if (!is_explicit && *box->run.id &&
	    (reason == END_STOPPED || reason == END_KILLED || reason == END_DISK))
		return refuse_ended(box, err);
	if (!is_explicit && !*box->run.id && !record.has_idled)
		return error_set(err, "%s has ended, and is gone; \"paddock open\" makes a new one",
				 box->key);

	bool drops_options = *box->run.id &&
			     replaces_choices(box->options, &record.options.choices);
	if (build(box, choose_options(box, &record), err) < 0)
		return -1;
	box->is_rebuilt |= !is_explicit;
	if (drops_options)
		box->notice(NULL,
			    "these options take the place of all that it was opened with before");
	return 0;
}

int local_preview_box(struct box *box, struct plan *plan, struct error *err)
{
	scoped_key_record struct key_record record = { 0 };
	int result;

	key_load(local_state(box->client), box->key, &record);
	if (load_latest(box, &record) && is_live(box)) {
		scoped_json json_object *copy = plan_to_json(&box->run.plan);

		result = plan_from_json(plan, copy, err);
		strv_extend(&plan->choices, &record.options.choices);
	} else {
		SCOPED(launch_options_free) struct launch_options copy = { 0 };

		launch_options_copy(&copy, choose_options(box, &record));
		result = make_plan(box, &copy, plan, err);
	}
	run_free(&box->run);
	return result;
}

int local_find_box(struct box *box, const char *word, struct error *err)
{
	scoped_key_record struct key_record record = { 0 };

	if (key_load(local_state(box->client), word, &record) &&
	    (load_latest(box, &record) || record.has_idled)) {
		box->was_used = !*box->run.id;
		box->key = xstrdup(word);
		box->is_unchecked = is_live(box);
		return 0;
	}
	if (client_find(box->client, word, &box->run, err) == 0)
		return 0;
	if (str_after(err->text, "there is no run") && !strchr(err->text, '?'))
		error_advise(err, "\"paddock open\" makes one for a key");
	return -1;
}

/* Fails with ESRCH if nothing was done because the run has ended, or is ending. */
static int offer(struct box *box, const char *packet, size_t length, struct error *err)
{
	scoped_message struct message answer = { 0 };
	scoped_fd int socket = order_connect(box->client, &box->run, err);

	if (socket < 0)
		return -1;
	message_send_packet(socket, packet, length, NULL, 0);
	/* While the keeper is busy with it. */
	if (box->is_unchecked) {
		scoped_key_record struct key_record record = { 0 };

		key_load(local_state(box->client), box->key, &record);
		compare_policy(box, &record);
		box->is_unchecked = false;
	}
	if (message_expect(socket, MSG_OK, &answer, err) < 0)
		return order_explain(&box->run, err);
	return fd_take(&socket);
}

int local_submit(struct box *box, json_object *order, struct error *err)
{
	scoped_json json_object *owned = order;
	bool is_first_use = !*box->run.id && !box->was_used;
	size_t length;
	const char *packet = json_exact(owned, &length);

	if (length > JOB_ORDER_MAX_BYTES)
		return error_set(err,
				 "that is too long (the most is %d KiB); put it in a file instead",
				 (int)(JOB_ORDER_MAX_BYTES / KIB));
	for (int attempt = 1;; attempt++) {
		if (!is_live(box) &&
		    (box->key ? open_key(box, is_first_use, err) : refuse_ended(box, err)) < 0)
			return -1;

		int socket = offer(box, packet, length, err);
		box->was_used = true;
		if (socket >= 0 || err->code != ESRCH || attempt == ATTEMPTS_MAX)
			return socket;
		local_await_end(box->client, &box->run, BOX_END_MS, IGNORED);
		box->run.status.state = RUN_ENDED;
	}
}

bool local_keeps_files(const struct client *client, const struct run *run)
{
	scoped_free char *work = xasprintf("%s/" FOLDER_WORK, run->id);
	scoped_strv struct strv names = { 0 };

	if (run->plan.key && run->status.end_reason != END_STOPPED &&
	    run->status.end_reason != END_KILLED)
		fs_list_some(local_state(client)->runs, work, 1, &names, NULL);
	return names.count > 0;
}
