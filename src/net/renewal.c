#include "renewal.h"

#include <unistd.h>

#include "paddock/base/clock.h"
#include "paddock/base/units.h"
#include "paddock/base/user.h"
#include "paddock/sources/sources.h"

#define PATIENCE_S 60
/* gcloud and aws hand out a stored token until some minutes before its end. */
#define EVERY_MS (2 * MINUTE_MS)
#define REST_MS (10 * SECOND_MS) /* after one that a refusal has called for */
#define KEY_MAX_BYTES (16 * KIB)

static int ask(const void *subject, struct message *result, struct error *err)
{
	const struct renewal *renewal = subject;
	struct run *run = renewal->with->run;
	scoped_strv struct strv words = { 0 };

	alarm(PATIENCE_S);
	strv_each(variable, &renewal->variables)
		putenv(xstrdup(variable));
	strv_extend(&run->plan.write, &run->writable);

	scoped_free char *printed = sources_ask_helper(renewal->command, &run->plan, err);
	if (!printed)
		return -1;
	strv_split(&words, printed, " \t\r\n");

	scoped_free char *key = strv_join(&words, " ");
	size_t most = json_get_string(renewal->key, "region", NULL) ? 3 : 1;
	if (strlen(key) < SECRET_MIN_BYTES || strlen(key) > KEY_MAX_BYTES || words.count > most ||
	    (most > 1 && words.count < 2))
		return error_set(err, "what it prints is no key");
	json_set_string(result->body, "key", key);
	return 0;
}

static void take_key(struct renewal *renewal, const struct message *result)
{
	scoped_strv struct strv words = { 0 };

	json_set_string(renewal->key, "key", json_get_string(result->body, "key", ""));
	strv_split(&words, json_get_string(result->body, "key", ""), " ");
	strv_each(word, &words)
		if (!redactor_finds(&renewal->with->run->redactor, word))
			redactor_add(&renewal->with->run->redactor, word);
}

static void on_asked(void *context, struct message *result, const struct error *err)
{
	struct renewal *renewal = context;

	if (result)
		take_key(renewal, result);
	else if (!renewal->has_failed)
		part_notice(renewal->with, "the agent's key cannot be renewed: %s", err->text);
	renewal->has_failed = !result;
	timer_start(&renewal->next, EVERY_MS);
}

static void renew(void *context)
{
	struct renewal *renewal = context;
	struct error err;

	if (chore_start(&renewal->chore, renewal->with->loop,
			(struct chore_order){ ask, .subject = renewal }, on_asked, renewal,
			&err) < 0)
		on_asked(renewal, NULL, &err);
}

/* Or a host command could print them into the run. */
static void take_aws_variables(struct renewal *renewal)
{
	static const char *const names[] = { "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY",
					     "AWS_SESSION_TOKEN" };

	for (size_t i = 0; i < ARRAY_LEN(names); i++) {
		if (user_getenv(names[i]))
			strv_printf(&renewal->variables, "%s=%s", names[i], user_getenv(names[i]));
		unsetenv(names[i]);
	}
}

struct renewal *renewal_start(const struct part_context *with, const char *command,
			      json_object *key, struct error *err)
{
	scoped_free struct renewal *renewal = NEW(struct renewal, with, command, .key = key);
	scoped_message struct message result = { 0 };
	struct awaited_chore first = { 0 };

	if (chore_begin(&first, (struct chore_order){ ask, .subject = renewal }, err) < 0 ||
	    chore_await(&first, 0, &result, err) < 0) {
		error_context(err, "cannot get the agent's key by \"%.60s%s\"", command,
			      strlen(command) > 60 ? "..." : "");
		return NULL;
	}
	if (json_get_string(key, "region", NULL))
		take_aws_variables(renewal);
	timer_init(&renewal->next, with->loop, renew, renewal);
	on_asked(renewal, &result, NULL);
	return TAKE(renewal);
}

void renewal_hasten(struct renewal *renewal)
{
	if (chore_is_running(&renewal->chore) || clock_awake_ms() < renewal->rests_until_ms)
		return;
	renewal->rests_until_ms = clock_awake_ms() + REST_MS;
	timer_hasten(&renewal->next, 0);
}

void renewal_free(struct renewal *renewal)
{
	timer_stop(&renewal->next);
	chore_cancel(&renewal->chore);
	strv_free(&renewal->variables);
	free(renewal);
}
