/* A run's agent: fitted out at the launch, listened to, and its login and transcript kept up. */
#include <fcntl.h>
#include <sys/stat.h>

#include "paddock/agents/login.h"
#include "paddock/base/fd.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/text.h"
#include "paddock/base/tree.h"
#include "paddock/keeper/parts.h"
#include "paddock/model/event.h"
#include "paddock/sandbox/environment.h"
#include "paddock/store/folder.h"

/* More than a handshake, and less than any agent's first prompt. */
#define PROMPT_LEAST_BYTES 4096
#define UNSEEN_NETWORK_PATIENCE_MS (30 * SECOND_MS)

/* Without walls, a home that no sandbox has had, and only if the agent must have one. */
static char *find_home(const struct keeper *keeper, const struct view *view,
		       struct strv *environment)
{
	const struct run *run = &keeper->run;
	const char *variable = json_get_string(run->plan.profile, "homeEnv", NULL);
	scoped_free char *shared = state_home_path(&keeper->state, &run->plan);
	scoped_free char *hidden = folder_hidden_path(&keeper->state, run->id);

	if (view->home_source || !variable)
		return view->home_source ? xstrdup(view->home_source) : NULL;
	strv_adopt(environment, shared ? xasprintf("%s=%s.unwalled", variable, shared) :
					 xasprintf("%s=%s/home", variable, run->dir));
	return shared ? xasprintf("%s.unwalled", shared) : path_join(hidden, "home");
}

static int add_mounts(const struct keeper *keeper, struct view *view, struct error *err)
{
	scoped_free char *hidden = folder_hidden_path(&keeper->state, keeper->run.id);
	scoped_free char *files = path_join(hidden, FOLDER_AGENT);
	json_object *name;

	layout_add(&view->layout, (struct mount_op){ MOUNT_PRIVATE, INSIDE_AGENT, files,
						     .reason = REASON_PADDOCK });
	json_each(name, json_get(keeper->run.plan.profile, "perRun", json_type_array))
	{
		scoped_free char *source = xasprintf("%s/.own-%zu", files, name_at);
		scoped_free char *inside = path_join(view->home, json_object_get_string(name));

		if (fs_make_folders(source, err) < 0)
			return -1;
		layout_add(&view->layout,
			   (struct mount_op){ MOUNT_PRIVATE, inside, source, .writable = true,
					      .reason = REASON_TEMPORARY });
	}
	layout_finish(&view->layout);
	return 0;
}

static void check_login(struct keeper *keeper, struct strv *notices)
{
	scoped_strv struct strv keys = { 0 };
	const struct plan *plan = &keeper->run.plan;

	if (login_sync(&keeper->state, plan, keeper->agent.home) || plan->credentials ||
	    plan->is_login || plan->secrets.count > 0 || keeper->agent.outfit.hooks.count == 0 ||
	    !json_get(plan->profile, "login", json_type_object))
		return;
	json_get_strv(plan->profile, "keys", &keys);
	strv_adopt(notices,
		   xasprintf("%s has no key or login here; run \"paddock login %s\" once%s%s",
			     plan->agent, plan->agent, keys.count ? ", or set " : "",
			     keys.count ? keys.items[0] : ""));
}

int agent_prepare(struct keeper *keeper, struct view *view, struct error *err)
{
	struct agent *agent = &keeper->agent;
	struct outfit *outfit = &agent->outfit;

	if (!keeper->run.plan.agent)
		return 0;

	scoped_free char *home = find_home(keeper, view, &outfit->environment);
	if (home && fs_make_folders(home, err) < 0)
		return -1;
	if (home && (agent->home = fs_open_folder(AT_FDCWD, home)) < 0)
		return error_errno(err, "cannot open %s", home);
	if (outfit_prepare(outfit,
			   &(struct outfitting){ &keeper->run, view->cwd, &view->environment,
						 keeper->dir, agent->home },
			   err) < 0)
		return -1;
	for (size_t i = 0; i < outfit->environment.count; i++)
		environment_put(&view->environment, outfit->environment.items[i]);
	strv_extend(&view->layout.notices, &outfit->notices);
	keeper->run.status.hook = outfit->hooks.count > 0 ? HOOK_AWAITED : HOOK_NONE;
	if (!view->home) {
		/* What sandboxed runs have written, the login included, must not reach this one. */
		fd_close(&agent->home);
		return 0;
	}
	check_login(keeper, &view->layout.notices);
	return add_mounts(keeper, view, err);
}

/* In virtual mode the home on disk was only for the one in memory to start from. */
void agent_settle(struct keeper *keeper, const struct view *view)
{
	const struct plan *plan = &keeper->run.plan;
	scoped_free char *shared = state_home_path(&keeper->state, plan);

	if (plan->mode != MODE_VIRTUAL || shared)
		return;
	tree_remove(keeper->dir, FOLDER_HOME, &(struct error){ 0 });
	fd_close(&keeper->agent.home);
	if (plan->agent)
		keeper->agent.home = fs_open_beneath(keeper->sandbox.handles[HANDLE_ROOT],
						     view->home + 1, O_RDONLY | O_DIRECTORY);
}

void agent_is_doing(struct keeper *keeper, const char *activity)
{
	scoped_json json_object *masked = json_object_new_string(activity);
	char *shown = keeper->run.status.activity;

	redact_json(&keeper->run.redactor, masked);
	str_copy(shown, ACTIVITY_SIZE, json_object_get_string(masked));
	shown[utf8_whole_length(shown, strcspn(shown, "\n"))] = '\0';
	control_report_soon(keeper);
}

/* With `path`, starts on that transcript too. */
static bool copy_transcripts(struct keeper *keeper, const char *path)
{
	const struct run *run = &keeper->run;
	scoped_fd int own_root = plan_has_walls(&run->plan) ? -1 : fs_open_folder(AT_FDCWD, "/");
	struct transcript_setting setting = { keeper->dir,
					      own_root < 0 ? keeper->sandbox.handles[HANDLE_ROOT] :
							     own_root,
					      run->started_ms, &run->redactor };

	if (path)
		transcript_add(&keeper->agent.transcript, &setting, path);
	return !run->plan.remove && !keeper->journal.is_short &&
	       transcript_catch_up(&keeper->agent.transcript, &setting);
}

/* A mark stays, unless it was only that the session had not begun. */
void agent_reported(struct keeper *keeper, bool is_start, const char *transcript)
{
	if (is_start || keeper->run.status.hook != HOOK_SILENT)
		keeper->run.status.hook = HOOK_REPORTED;
	if (transcript && !transcript_knows(&keeper->agent.transcript, transcript))
		copy_transcripts(keeper, transcript);
}

static void mark_silent(struct keeper *keeper)
{
	keeper->run.status.hook = HOOK_SILENT;
	journal_note(&keeper->journal, event_hook_silent());
	control_report(keeper);
}

/* Every agent calls its hook before it first talks to its model. */
void agent_has_sent(struct keeper *keeper, int64_t bytes)
{
	if (keeper->run.status.hook == HOOK_AWAITED && bytes >= PROMPT_LEAST_BYTES)
		mark_silent(keeper);
}

void agent_look(struct keeper *keeper)
{
	if (!keeper->run.plan.agent)
		return;
	if (keeper->run.status.hook == HOOK_AWAITED) {
		if (keeper->run.plan.net == NET_HOST && !keeper->run.plan.credentials &&
		    life_elapsed_ms(keeper) > UNSEEN_NETWORK_PATIENCE_MS)
			mark_silent(keeper);
		agent_has_sent(keeper, connections_most_sent(keeper));
	}
	if (keeper->agent.home >= 0)
		login_sync(&keeper->state, &keeper->run.plan, keeper->agent.home);
	copy_transcripts(keeper, NULL);
}

void agent_end(struct keeper *keeper)
{
	agent_look(keeper);
	while (keeper->agent.transcript.count > 0 && copy_transcripts(keeper, NULL))
		;
	if (keeper->run.status.hook == HOOK_AWAITED)
		mark_silent(keeper);
	keeper->run.status.activity[0] = '\0';

	/* A home that is the run's own stays with it, where "login --forget" would not look. */
	scoped_free char *shared = state_home_path(&keeper->state, &keeper->run.plan);
	if (keeper->agent.home >= 0 && !shared &&
	    login_stored_ms(&keeper->state, &keeper->run.plan))
		login_remove_copy(&keeper->run.plan, keeper->agent.home, &(struct error){ 0 });
}

void agent_close(struct keeper *keeper)
{
	outfit_free(&keeper->agent.outfit);
	transcript_close(&keeper->agent.transcript);
	fd_close(&keeper->agent.home);
}
