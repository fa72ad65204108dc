#include "paddock/cli/print.h"
#include "paddock/cli/shared.h"
#include "paddock/client/find.h"
#include "paddock/client/review.h"

static int remove_one(struct call *call, const char *word, struct error *err)
{
	scoped_run struct run run = { 0 };

	if (client_find(&call->client, word, &run, err) < 0) {
		/* Its record may be past reading, which is a good reason to want it gone. */
		return run_id_is_valid(word) && client_remove_damaged(&call->client, word) ? 0 : -1;
	}
	if ((!call_option(call, "force") && review_check_removal(&call->client, &run, err) < 0) ||
	    client_remove(&call->client, &run, err) < 0)
		return -1;
	if (call_option(call, "json"))
		print_json(run_to_json(&run));
	return 0;
}

static int run(struct call *call, struct error *err)
{
	(void)err;
	return call_for_each(call, remove_one);
}

const struct command command_rm = {
	.name = "rm",
	.operands = "RUN...",
	.summary = "remove an ended run's folder",
	.details = "Its journal, output, outbox and scratch folder go. A live workspace is not "
		   "touched.",
	.options = OPTIONS({ "force", 'f', NULL, "even if it has changes that were not applied" },
			   { "json", 0, NULL, "print each run that was removed" }),
	.least = 1,
	.most = ANY_NUMBER,
	.run = run,
};
