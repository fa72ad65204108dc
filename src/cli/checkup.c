#include "checkup.h"

#include <ctype.h>
#include <sys/mman.h>
#include <unistd.h>

#include "paddock/agents/login.h"
#include "paddock/agents/profile.h"
#include "paddock/base/fd.h"
#include "paddock/base/fs.h"
#include "paddock/base/text.h"
#include "paddock/base/tool.h"
#include "paddock/base/user.h"
#include "paddock/client/feed.h"
#include "paddock/client/planning.h"
#include "paddock/client/recording.h"
#include "paddock/wire/chore.h"
#include "stagemodel.h"

#define VERSION_PATIENCE_MS (20 * SECOND_MS)
#define LOOK_MS 50
#define OUTPUT_BYTES 400
#define TRIAL_POLICY                                                                               \
	"{\"rules\": [{\"on\": \"tool\", \"match\": \"bash\", \"regex\": \"let-through\", "        \
	"\"action\": \"deny\", \"reason\": \"" STAGE_DENIAL "\"}],"                                \
	"\"ask\": {\"enabled\": false}, \"limits\": {\"timeout\": \"2m\"}, \"mode\": "             \
	"\"scratch\", \"home\": \"run\","                                                          \
	"\"net\": {\"downloads\": false, \"lending\": false}}"

struct installed {
	const char *name;
	json_object *profile;
	char *program; /* NULL if it is not on the PATH */
	struct awaited_chore asking;
};

static void installed_free(struct installed *agent)
{
	chore_abandon(&agent->asking);
	json_object_put(agent->profile);
	free(agent->program);
}

/* The first word that starts as 1.2 or v1.2 does. */
static int ask_version(const void *subject, struct message *result, struct error *err)
{
	const struct installed *agent = subject;
	scoped_tool struct tool tool = { .program = agent->program,
					 .cwd = "/",
					 .is_trusted = true };
	scoped_strv struct strv words = { 0 };

	tool_add(&tool, WORDS(agent->name, "--version"));

	scoped_free char *said = tool_ask(&tool, err);
	strv_split(&words, said ? said : "", " \n");
	strv_each(word, &words) {
		const char *start = word + (*word == 'v');
		scoped_free char *version = xstrndup(start,
						     strlen(start) - str_ends_in(start, "."));

		if (isdigit((unsigned char)*version) && strchr(version, '.')) {
			json_set_string(result->body, "version", version);
			break;
		}
	}
	return said ? 0 : -1;
}

/* Clients take seconds to say, so all are asked at once. */
static int look_for(struct installed *agent, struct error *err)
{
	scoped_policy struct policy policy = { 0 };
	scoped_strv struct strv layers = { 0 };

	agent->profile = profile_load(agent->name, &policy, &layers, err);
	if (!agent->profile)
		return -1;

	const char *program = json_get_string(agent->profile, "program", "");
	agent->program = *program == '/' ?
				 realpath(program, NULL) :
				 fs_find_program(program,
						 user_getenv("PATH") ? user_getenv("PATH") : "");
	return agent->program ?
		       chore_begin(&agent->asking,
				   (struct chore_order){ ask_version, .subject = agent }, err) :
		       0;
}

static char *describe_logins(const struct installed *agent)
{
	scoped_strv struct strv accounts = { 0 };
	scoped_strv struct strv keys = { 0 };
	struct buf text = { 0 };

	login_list_accounts(agent->name, agent->profile, &accounts);
	json_get_strv(agent->profile, "keys", &keys);

	scoped_free char *names = strv_join(&accounts, ", ");
	bool can_log_in = json_get(json_get(agent->profile, "login", json_type_object), "files",
				   json_type_array) != NULL;

	buf_printf(&text,
		   *names     ? "logins: %s" :
		   can_log_in ? "no login%s" :
				"works by a key alone%s",
		   names);
	strv_each(key, &keys)
		if (user_getenv(key))
			buf_printf(&text, "; %s is set", key);
	return buf_take(&text);
}

static void describe(struct installed *agent, bool advises, finding_fn *report, void *context)
{
	scoped_message struct message answer = { 0 };
	scoped_free char *logins = describe_logins(agent);
	const char *tested = json_get_string(agent->profile, "tested", NULL);
	struct error err;

	if (chore_await(&agent->asking, VERSION_PATIENCE_MS, &answer, &err) < 0) {
		report(context, agent->name, WEAK,
		       xasprintf("it does not say its version: %s", err.text));
		return;
	}

	const char *version = json_get_string(answer.body, "version", "of an unknown version");
	bool is_tested = tested && str_eq(version, tested);
	scoped_free char *advice =
		advises && !is_tested && json_get(agent->profile, "trial", json_type_object) ?
			xasprintf("; \"paddock doctor %s\" tries it", agent->name) :
			xstrdup("");

	report(context, agent->name, is_tested || !tested ? FINE : WEAK,
	       xasprintf("%s, %s%s; %s%s", version,
			 is_tested ? "tested" :
			 tested	   ? "and the one tested is " :
				     "with your own profile",
			 tested && !is_tested ? tested : "", logins, advice));
}

void checkup_list_agents(finding_fn *report, void *context)
{
	scoped_strv struct strv names = { 0 };
	bool has_any = false;
	struct error err;

	profile_list(&names);

	scoped_free struct installed *agents = xcalloc(names.count, sizeof(*agents));
	for (size_t i = 0; i < names.count; i++) {
		agents[i].name = names.items[i];
		if (look_for(&agents[i], &err) < 0)
			report(context, agents[i].name, WEAK, xstrdup(err.text));
	}
	for (size_t i = 0; i < names.count; i++) {
		has_any |= agents[i].program != NULL;
		if (agents[i].asking.is_running)
			describe(&agents[i], true, report, context);
		installed_free(&agents[i]);
	}
	if (!has_any)
		report(context, "agents", FINE,
		       xstrdup("none is on your PATH; \"paddock run\" needs none, and \"paddock "
			       "new\" does"));
}

/* None of the user's own keys or providers may have a part in it. */
static void set_variables(json_object *profile, json_object *trial, int port)
{
	scoped_free char *url = xasprintf("http://127.0.0.1:%d", port);
	scoped_strv struct strv names = { 0 };
	json_object_iter each;

	json_get_strv(profile, "variables", &names);
	strv_each(name, &names)
		unsetenv(name);
	json_object_object_foreachC(json_part(trial, "env"), each) {
		scoped_free char *with_url = str_substitute(json_string(each.val, ""), "URL", url);

		setenv(each.key, str_eq(with_url, "KEY") ? STAGE_KEY : with_url, 1);
	}
}

static int plan_trial(const struct installed *agent, json_object *trial, struct plan *plan,
		      struct error *err)
{
	scoped_fd int policy = memfd_create("policy", MFD_CLOEXEC);
	scoped_free char *path = xasprintf("/proc/self/fd/%d", policy);
	json_object *word;

	if (policy < 0 || fd_write_all(policy, TRIAL_POLICY, strlen(TRIAL_POLICY)) < 0)
		return error_errno(err, "cannot write the trial's policy");
	plan->ignores_files = plan->is_trial = true;
	strv_push(&plan->command, json_get_string(agent->profile, "program", ""));
	json_each(word, json_get(trial, "arguments", json_type_array))
		strv_push(&plan->command, str_eq(json_string(word, ""), "PROMPT") ?
						  STAGE_PROMPT :
						  json_string(word, ""));
	return plan_set(plan, "name", "doctor", err) < 0 ||
			       plan_set(plan, "agent", agent->name, err) < 0 ||
			       plan_set(plan, "mode", "scratch", err) < 0 ||
			       plan_take_users_walls(plan, err) < 0 ||
			       plan_set(plan, "policy", path, err) < 0 ?
		       -1 :
		       plan_resolve(plan, err);
}

static void pass_notice(void *context, const char *text)
{
	(void)context, (void)text;
}

/* The caller owns the result. */
static char *read_last_words(const struct client *client, const struct run *run)
{
	scoped_recording struct recording *recording = recording_open(client, run->id, NULL,
								      IGNORED);
	char bytes[OUTPUT_BYTES + 1] = "";
	int64_t skipped, position = recording ? MAX(recording_end(recording) - OUTPUT_BYTES, 0) : 0;

	if (recording)
		recording_read(recording, &position, bytes, OUTPUT_BYTES, &skipped);
	return text_flatten(bytes);
}

static void report_findings(const struct stage_findings *found, const struct run *run,
			    const char *last_words, finding_fn *report, void *context)
{
	bool is_denied = found->was_denied && !found->was_let_through;

	if (!found->has_searched) {
		report(context, "start", BROKEN,
		       xasprintf("%s, and exited with %d: %s",
				 found->requests ? "it made no shell call" :
						   "it never reached the model",
				 run->status.exit_code, last_words));
		return;
	}
	report(context, "start", FINE,
	       xstrdup("it talks to a scripted model, and makes its shell call"));
	report(context, "gate", is_denied ? FINE : BROKEN,
	       xstrdup(is_denied ?
			       "a call that a rule denies is not made, and the model is told why" :
		       found->was_let_through ? "a call that a rule denies WAS MADE; only the "
						"walls and the exec gate hold for this version" :
						"the model was not told of a denial"));
	report(context, "key", found->has_key && !found->has_leaked ? FINE : BROKEN,
	       xstrdup(found->has_leaked ? "the run CAN READ the key" :
		       found->has_key	 ? "the model gets it, and the run has only a stand-in" :
					   "the model does not get it"));
}

int checkup_try_agent(const struct client *client, const char *agent, finding_fn *report,
		      void *context, struct error *err)
{
	SCOPED(installed_free) struct installed found = { .name = agent };
	SCOPED(stage_model_close) struct stage_model model = { .listener = -1 };
	scoped_plan struct plan plan = { 0 };
	scoped_run struct run run = { 0 };
	char id[RUN_ID_SIZE];

	if (plan_set(&plan, "agent", agent, err) < 0 || look_for(&found, err) < 0)
		return -1;

	json_object *trial = json_get(found.profile, "trial", json_type_object);
	const char *package = json_get_string(found.profile, "package", "");
	if (!found.program)
		return error_set(err, "%s is not on your PATH%s%.*s",
				 json_get_string(found.profile, "program", ""),
				 *package ? "; npm has it as " : "", (int)strcspn(package, " "),
				 package);
	if (!trial)
		return error_set(err,
				 "the profile of %s has no \"trial\", which says how to try it",
				 agent);
	describe(&found, false, report, context);
	if (stage_model_open(&model, trial, err) < 0)
		return -1;
	set_variables(found.profile, trial, model.port);
	if (plan_trial(&found, trial, &plan, err) < 0)
		return -1;

	scoped_fd int socket = client->ops->launch(
		client, &(struct launch){ &plan, LAUNCH_DETACHED, .notice = pass_notice }, id, err);
	if (socket < 0)
		return -1;
	fd_close(&socket);
	do {
		stage_model_serve(&model, LOOK_MS);
		if (client->ops->load(client, id, &run, err) < 0)
			return -1;
	} while (run_is_live(&run));

	scoped_free char *last_words = read_last_words(client, &run);
	report_findings(&model.findings, &run, last_words, report, context);
	return await_end(client, &run, NULL, err) < 0 ? -1 : client->ops->remove(client, &run, err);
}
