#include "unit.h"

#include "paddock/base/units.h"
#include "paddock/inbox/inbox.h"

struct bench {
	struct loop loop;
	struct run run;
	struct journal journal;
	struct state state;
	struct inbox inbox;
	struct ticket ticket;
	int approvals, denials;
};

static void count_approval(void *owner)
{
	((struct bench *)owner)->approvals++;
}

static void count_denial(void *owner, const char *reason)
{
	assert_non_null(reason);
	((struct bench *)owner)->denials++;
}

static void see_opened(void *context, const struct request *request)
{
	assert_ptr_equal(request, &((struct bench *)context)->ticket.request);
}

static void see_settled(void *context, const struct request *request, const char *refusal)
{
	see_opened(context, request);
	assert_int_equal(request->state, refusal ? REQUEST_PENDING : REQUEST_RUNNING);
}

static void see_change(void *context, bool urgent)
{
	(void)urgent;
	assert_in_range(((struct bench *)context)->run.status.pending, 0, 1);
}

static void submit(struct bench *bench)
{
	static const struct ticket_handlers owner = { .approved = count_approval,
						      .denied = count_denial };
	static const struct inbox_handlers handlers = { see_opened, see_settled, see_change };
	struct error err;

	*bench = (struct bench){
		.run = { "run-20261225-140602-3f2a91", .plan.ask_timeout_ms = HOUR_MS },
		.ticket = { .request.kind = KIND_HOST, .handlers = &owner, .owner = bench }
	};
	assert_int_equal(journal_create(&bench->journal, AT_FDCWD, bench->run.id, &err), 0);
	bench->state.path = (char *)unit_folder();
	bench->inbox = (struct inbox){ &bench->loop,  &bench->run, &bench->journal,
				       &bench->state, &handlers,   .context = bench };
	assert_int_equal(inbox_open(&bench->inbox, &err), 0);
	inbox_submit(&bench->inbox, &bench->ticket);
	assert_ptr_equal(inbox_find(&bench->inbox, "3f2a91-1", REQUEST_PENDING, &err),
			 &bench->ticket);
}

TEST(a_request_that_expired_during_sleep_cannot_be_answered)
{
	struct bench bench;
	struct error err;

	submit(&bench);
	bench.ticket.deadline_ms -= 2 * HOUR_MS;
	assert_null(inbox_find(&bench.inbox, "3f2a91-1", REQUEST_PENDING, &err));
	assert_int_equal(bench.denials, 1);
	assert_int_equal(bench.run.status.blocked, 1);
	ticket_free(&bench.ticket);
	journal_close(&bench.journal);
}

TEST(an_approval_that_cannot_be_journalled_becomes_a_denial)
{
	struct bench bench;
	struct error err;

	submit(&bench);
	journal_close(&bench.journal);
	assert_int_equal(inbox_approve(&bench.inbox, &bench.ticket, &(struct approval){ 0 }, &err),
			 0);
	assert_int_equal(inbox_approve(&bench.inbox, &bench.ticket, &(struct approval){ 0 }, &err),
			 -1);
	assert_int_equal(inbox_allow(&bench.inbox, &bench.ticket), -1);
	assert_int_equal(bench.approvals, 1);
	assert_int_equal(bench.denials, 1);
	ticket_free(&bench.ticket);
}
