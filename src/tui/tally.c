#include "tally.h"

#include "paddock/base/clock.h"

#define WIDE_COLUMNS 60

enum role attention_role(enum attention attention)
{
	static const enum role roles[ATTENTION_COUNT] = {
		[ATTENTION_APPROVAL] = ROLE_WAITING, [ATTENTION_QUESTION] = ROLE_WAITING,
		[ATTENTION_ERROR] = ROLE_BAD,	     [ATTENTION_STALLED] = ROLE_BAD,
		[ATTENTION_DONE] = ROLE_KEY,	     [ATTENTION_WORKING] = ROLE_GOOD,
		[ATTENTION_IDLE] = ROLE_DIM,
	};

	return roles[attention];
}

struct tally tally_of(const struct board *board)
{
	struct tally tally = { .ended = stream_left_out(board->stream) };
	enum limits_by weakest = LIMITS_BY_COUNT;

	tally.machines = stream_machines(board->stream, &tally.machine_count);
	for (size_t i = 0; i < board->count; i++) {
		const struct run *run = run_of(board->runs[i]);

		tally.live += run_is_live(run);
		tally.ended += !run_is_live(run);
		tally.prompts += (int)run->status.prompts;
		tally.waiting += (int)run->status.pending;
		tally.has_agents |= run_is_live_agent(run);
		team_count(&tally.team, run);
		if (run_is_live(run) && run->status.state != RUN_QUEUED)
			weakest = MIN(weakest, run->limits_by);
	}
	tally.limits_by = weakest < LIMITS_BY_COUNT ? limits_by_names[weakest] : NULL;
	return tally;
}

static void draw_alarm(const struct tally *tally, struct pen *pen, bool has_room)
{
	if (tally->waiting > 0)
		pen_printf(pen, ROLE_ALARM, " ! %d WAITING%s ", tally->waiting,
			   has_room ? " (press a)" : "");
	else if (tally->prompts > 0)
		pen_text(pen, ROLE_ALARM,
			 has_room ? " ! a host command needs input " : " ! input ");
}

/* Returns the columns that it takes; with no `pen` it only measures. The alarm stands for
 * approvals. */
static int draw_counts(const struct team *team, struct pen *pen, bool is_brief)
{
	static const char *const brief[TEAM_WORDS] = {
		[ATTENTION_QUESTION] = "ask",  [ATTENTION_ERROR] = "err",
		[ATTENTION_STALLED] = "stall", [ATTENTION_WORKING] = "busy",
		[TEAM_QUEUED] = "queue",       [TEAM_RUNNING] = "run"
	};
	int width = 0;

	for (int i = ATTENTION_APPROVAL + 1; i < TEAM_WORDS; i++) {
		scoped_free char *text = xasprintf("%s%d %s", is_brief ? " " : "  ",
						   team->counts[i],
						   is_brief && brief[i] ? brief[i] : team_word(i));

		width += team->counts[i] ? (int)strlen(text) : 0;
		if (pen && team->counts[i])
			pen_text(pen,
				 i < ATTENTION_COUNT ? attention_role((enum attention)i) :
						       ROLE_TEXT,
				 text);
	}
	return width;
}

/* On a narrow screen the name goes, and then the words are shortened, so that every count is still
 * there.
 */
static void draw_team(const struct tally *tally, struct pen *pen)
{
	int spare = pen->right - pen->x - draw_counts(&tally->team, NULL, false) -
		    (tally->waiting + tally->prompts > 0 ? (int)strlen(" ! 10 WAITING ") : 0);

	if (spare >= (int)strlen("paddock "))
		pen_text(pen, ROLE_FOCUS, "paddock ");
	draw_alarm(tally, pen, spare >= (int)strlen("paddock a host command input"));
	draw_counts(&tally->team, pen,
		    draw_counts(&tally->team, NULL, false) > pen->right - pen->x);
	if (tally->ended > 0 && pen->right - pen->x >= (int)strlen("  1000 ended"))
		pen_printf(pen, ROLE_DIM, "  %zu ended", tally->ended);
}

static void draw_runs(const struct tally *tally, struct pen *pen)
{
	bool is_wide = pen->right - pen->x >= WIDE_COLUMNS;

	pen_text(pen, ROLE_FOCUS, "paddock");
	pen_printf(pen, ROLE_TEXT, "   %zu live", tally->live);
	if (is_wide || tally->waiting == 0)
		pen_printf(pen, ROLE_DIM, "  %zu ended", tally->ended);
	pen->x += 2;
	draw_alarm(tally, pen, is_wide);
}

static void draw_machines(const struct tally *tally, struct pen *pen)
{
	for (size_t i = 0; i < tally->machine_count; i++)
		if (!tally->machines[i].is_up)
			pen_printf(pen, tally->machines[i].problem ? ROLE_BAD : ROLE_DIM, "  %s %s",
				   tally->machines[i].name,
				   tally->machines[i].problem ? "down" : "connecting");
}

void tally_draw(const struct tally *tally, struct pen pen, int64_t wall_ms)
{
	char time[TIME_TEXT_SIZE];

	(tally->has_agents ? draw_team : draw_runs)(tally, &pen);
	draw_machines(tally, &pen);
	if (pen.right - pen.x >= 10)
		pen_right(&pen, ROLE_DIM, time_format_local(wall_ms, "  %T", time));
	if (tally->limits_by && pen.right - pen.x >= 16) {
		pen_right(&pen, str_eq(tally->limits_by, "polling") ? ROLE_WAITING : ROLE_DIM,
			  tally->limits_by);
		pen_right(&pen, ROLE_DIM, "limits: ");
	}
}

char *tally_title(const struct tally *tally)
{
	int waiting = tally->waiting + tally->prompts;

	for (int i = ATTENTION_APPROVAL + 1; attention_needs_person((enum attention)i); i++)
		waiting += tally->team.counts[i];
	return waiting ? xasprintf("paddock: %d waiting", waiting) : xstrdup("paddock");
}
