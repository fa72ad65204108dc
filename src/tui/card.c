/* The card on which a person decides one request. It holds its own copy, and never another's. */
#include "card.h"

#include "background.h"
#include "input.h"
#include "learning.h"
#include "paddock/client/history.h"
#include "paddock/kinds/kinds.h"
#include "sheet.h"

#define ALWAYS_ROWS 8
#define LABEL_WIDTH 9
#define EXAMPLES_ROW 3
#define CARD_WIDTH 84
#define FOOT_ROWS 4

struct card {
	struct frame *frame;
	struct request request;
	char *run_name;
	char *machine;	 /* NULL for this one */
	char *workspace; /* NULL if the run has none */
	struct consent consent;
	int width;	/* at which the lines below were counted */
	int top, page;	/* the first line in view, and how many are */
	int seen_lines; /* from the first, with none skipped */
	bool was_hasty;
	bool asks_reason;
	struct text_input reason;
	struct error failure;

	/* The part on which a lasting grant is made. */
	bool asks_always, is_everywhere;
	struct text_input pattern;
	struct history history;
	enum request_kind history_kind;
};

static bool consent_is_awake(struct consent *consent, int64_t now_ms)
{
	consent->is_awake |= now_ms - consent->last_key_ms >= CONSENT_QUIET_MS;
	return consent->is_awake;
}

enum consent_result consent_key(struct consent *consent, struct keystroke key, int64_t now_ms)
{
	bool was_awake = consent_is_awake(consent, now_ms);
	uint32_t letter = consent->letter;

	consent->last_key_ms = now_ms;
	consent->letter = 0;
	if (key.is_pasted || (letter && key.code != PRESS_ENTER))
		return CONSENT_IGNORED;
	if (letter == 'd')
		return CONSENT_DOWNLOADS_FOR_RUN;
	if (letter)
		return letter == 'y' ? CONSENT_ALLOW : CONSENT_ALLOW_FOR_RUN;
	if (!was_awake)
		return key.code == PRESS_ESCAPE ? CONSENT_OTHER_KEY : CONSENT_IGNORED;
	if (key.code != 'y' && !(consent->can_grant && (key.code == 's' || key.code == 'A')) &&
	    !(consent->can_grant_downloads && (key.code == 'd' || key.code == 'D')))
		return CONSENT_OTHER_KEY;
	if (!consent->is_seen)
		return CONSENT_UNSEEN;
	if (key.code == 'A' || key.code == 'D')
		return key.code == 'A' ? CONSENT_ALWAYS : CONSENT_DOWNLOADS_ALWAYS;
	consent->letter = key.code;
	return CONSENT_IGNORED;
}

static struct pen labelled(struct rect area, int row, const char *label)
{
	struct pen pen = pen_at(area, row);

	pen_column(&pen, ROLE_DIM, LABEL_WIDTH, label);
	return pen;
}

static void draw_precedents(const struct card *card, struct rect area)
{
	scoped_free const struct precedent **found = xcalloc(card->history.count + 1,
							     sizeof(struct precedent *));
	struct pen pen = labelled(area, EXAMPLES_ROW - 1, "matches");
	struct error wrong;
	int count = history_match(&card->history, card->history_kind, buf_text(&card->pattern.text),
				  card->is_everywhere ? NULL : card->workspace, found, &wrong);
	int denied = 0;

	while (denied < count && found[denied]->was_denied)
		denied++;
	if (count < 0)
		pen_text(&pen, ROLE_BAD, wrong.text);
	if (denied > 0)
		pen_printf(&pen, ROLE_BAD, "%d that you denied, among ", denied);
	if (count >= 0 && card->machine)
		pen_printf(&pen, ROLE_DIM, "past requests on %s are not searched", card->machine);
	else if (count >= 0)
		pen_printf(&pen, ROLE_TEXT, "%d past request%s", count, count == 1 ? "" : "s");
	for (int i = 0, row = EXAMPLES_ROW; i < count && row < area.height; i++) {
		if (i > 0 && found[i]->was_denied == found[i - 1]->was_denied &&
		    str_eq(found[i]->summary, found[i - 1]->summary))
			continue;
		pen = pen_at(area, row++);
		pen_column(&pen, ROLE_BAD, LABEL_WIDTH, found[i]->was_denied ? "  denied" : "");
		pen_text(&pen, ROLE_DIM, found[i]->summary);
	}
}

static void draw_always(const struct card *card, struct rect area)
{
	struct pen pen = labelled(area, 0, "pattern");

	text_input_draw(&card->pattern, &pen, "", true);
	pen = labelled(area, 1, "holds");
	if (card->is_everywhere)
		pen_text(&pen, ROLE_WAITING, "in EVERY workspace");
	else
		pen_printf(&pen, ROLE_TEXT, "in %s", card->workspace);
	draw_precedents(card, area);
}

static void add_fact(void *sheet, const char *label, enum fact_weight weight, const char *text)
{
	scoped_free char *indented = xasprintf("  %s", label);

	sheet_add_fact(sheet, indented, weight, text);
}

/* Why the request can no longer be decided, or NULL if it can. */
static const char *why_over(const struct card *card)
{
	const struct board_run *entry = board_find(frame_board(card->frame), card->request.run);
	const struct request *now = entry ? snapshot_request(entry->snapshot, card->request.id) :
					    NULL;

	if (now && now->state == REQUEST_PENDING)
		return NULL;
	if (now)
		return "It has been approved, and is running.";
	if (*card->failure.text)
		return card->failure.text;
	if (frame_wall_ms(card->frame) >= card->request.expires_ms)
		return "It has expired, and was denied.";
	if (!entry || !run_is_live(run_of(entry)))
		return "It is over: its run has ended.";
	return "It is over: answered elsewhere, or withdrawn.";
}

static bool lasts(const struct card *card)
{
	return card->request.kind == KIND_PATH || card->request.kind == KIND_READ ||
	       request_is_for_agents_server(&card->request);
}

/* It ends the pattern of an HTTP request, where a narrow screen would cut it off. Or NULL. */
static const char *name_operation(const struct card *card)
{
	const char *place = card->request.kind == KIND_HTTP ? strchr(card->request.pattern, ' ') :
							      NULL;
	const char *rest = place ? strchr(place + 1, ' ') : NULL;

	return rest && strchr(rest + 1, ' ') ? rest + 1 : NULL;
}

static void draw_status(const struct card *card, struct pen pen, int unseen)
{
	char left[UNIT_TEXT_SIZE];

	if (card->consent.letter == 'd')
		pen_printf(&pen, ROLE_ALARM, " Enter allows downloads from %s, for this run ",
			   json_get_string(card->request.input, "host", ""));
	else if (card->consent.letter == 's' && name_operation(card))
		pen_printf(&pen, ROLE_ALARM, " Enter allows, for this run, each %s ",
			   name_operation(card));
	else if (card->consent.letter == 's')
		pen_printf(&pen, ROLE_ALARM, " Enter allows, for this run, all that match: %s ",
			   card->request.pattern);
	else if (card->consent.letter && lasts(card))
		pen_text(&pen, ROLE_ALARM, " Allow until the run ends? Enter confirms. ");
	else if (card->consent.letter)
		pen_text(&pen, ROLE_ALARM,
			 pen.right - pen.x < 52 ?
				 " Allow once? Enter confirms. " :
				 " Allow once? Enter confirms, any other key cancels. ");
	else if (*card->failure.text)
		pen_text(&pen, ROLE_BAD, card->failure.text);
	else if (!card->consent.is_seen)
		pen_printf(&pen, card->was_hasty ? ROLE_ALARM : ROLE_WAITING,
			   "%d more line%s: Space reads on, as you must to allow", unseen,
			   unseen == 1 ? "" : "s");
	else
		pen_printf(&pen, ROLE_DIM, "Expires in %s, then denied",
			   countdown_format(card->request.expires_ms - frame_wall_ms(card->frame),
					    left));
}

static void draw_keys(const struct card *card, struct rect foot, bool awake)
{
	bool may_allow = awake && card->consent.is_seen;
	struct pen offer = pen_at(foot, 2), first = pen_at(foot, foot.height - 2),
		   second = pen_at(foot, foot.height - 1);

	if (card->consent.can_grant_downloads) {
		pen_hint(&offer, "d", "downloads only, for this run", may_allow);
		pen_hint(&offer, "D", "downloads only, always...", may_allow);
	}
	pen_hint(&first, "y", lasts(card) ? "allow until the run ends" : "allow once", may_allow);
	if (card->consent.can_grant) {
		pen_hint(&first, "s", "allow for this run", may_allow);
		pen_hint(&first, "A", "always allow...", may_allow);
	}
	pen_hint(&second, "n", "deny", awake);
	pen_hint(&second, "N", "deny with a reason", awake);
	pen_hint(&second, "Esc", "later", true);
}

static void draw_foot(struct card *card, struct rect foot, int unseen)
{
	struct pen status = pen_at(foot, 1), keys = pen_at(foot, foot.height - 1);
	int64_t now_ms = frame_awake_ms(card->frame);
	bool awake = consent_is_awake(&card->consent, now_ms);
	const char *over = why_over(card);

	if (over) {
		pen_text(&status, ROLE_WAITING, over);
		pen_hint(&keys, "Esc", "close", true);
	} else if (card->asks_always) {
		draw_always(card, rect_rows(foot, 1, foot.height - 3));
		canvas_text(foot, foot.height - 2, ROLE_BAD, card->failure.text);
		pen_hint(&keys, "Enter", "always allow", true);
		if (card->workspace)
			pen_hint(&keys, "Tab", "here or everywhere", true);
		pen_hint(&keys, "Esc", "back", true);
	} else if (card->asks_reason) {
		pen_text(&status, ROLE_TEXT, "Reason: ");
		text_input_draw(&card->reason, &status, "the run will be told", true);
		pen_hint(&keys, "Enter", "deny", true);
		pen_hint(&keys, "Esc", "back", true);
	} else {
		draw_status(card, status, unseen);
		draw_keys(card, foot, awake);
	}
	if (!awake)
		frame_redraw_in(card->frame, card->consent.last_key_ms + CONSENT_QUIET_MS - now_ms);
}

/* Lines count as seen only once they have been drawn, and scrolling never gets ahead of them. */
static void settle_scroll(struct card *card, const struct sheet *sheet, int page)
{
	if (sheet->width != card->width && !card->consent.is_seen)
		card->seen_lines = 0;
	card->width = sheet->width;
	card->page = page;
	card->top = CLAMP(card->top, 0, sheet->count - page);
	if (!card->consent.is_seen)
		card->top = MIN(card->top, card->seen_lines);
	card->seen_lines = MAX(card->seen_lines, card->top + page);
	card->consent.is_seen |= card->seen_lines >= sheet->count;
}

static void draw(void *dialog, struct rect screen)
{
	struct card *card = dialog;
	int width = MIN(CARD_WIDTH, screen.width);
	scoped_sheet struct sheet sheet = { .width = width - 4, .label_width = 11 };
	int foot_rows = card->asks_always ? MIN(ALWAYS_ROWS + 2, screen.height - 3) :
					    FOOT_ROWS + card->consent.can_grant_downloads;
	size_t others;

	sheet_add(&sheet, NULL, ROLE_WAITING, "Wants to %s",
		  request_wording(&card->request).headline);
	request_list_facts(&card->request, add_fact, &sheet);
	if (card->request.pattern && !card->asks_always)
		add_fact(&sheet, "pattern", FACT_PLAIN, card->request.pattern);
	free(board_pending(frame_board(card->frame), &others));
	others -= why_over(card) == NULL;

	scoped_free char *title = xasprintf("Request %s%s%s from %s", card->request.id,
					    card->machine ? " on " : "",
					    card->machine ? card->machine : "", card->run_name);
	scoped_free char *note = others ? xasprintf("%zu more waiting", others) : NULL;
	struct rect inside = canvas_box(rect_centered(screen, width, sheet.count + foot_rows + 2),
					title, note, ROLE_WAITING);

	inside.height -= foot_rows;
	settle_scroll(card, &sheet, inside.height);
	sheet_draw(&sheet, inside, card->top);
	draw_foot(card, rect_rows(inside, inside.height, foot_rows),
		  sheet.count - card->seen_lines);
}

/* Says whether the card stays open, as it does when the keeper refuses. */
static bool decide(struct card *card, enum message_type decision, enum scope scope,
		   const char *pattern)
{
	const struct board_run *entry = board_find(frame_board(card->frame), card->request.run);
	const char *reason = card->asks_reason ? buf_text(&card->reason.text) : NULL;
	struct order order = { decision, card->request.id, reason,
			       .approval = { scope, pattern, card->is_everywhere } };
	scoped_free char *summary = request_summary(&card->request);

	card->asks_reason = false;
	if (entry && card->machine) {
		scoped_free char *line = xasprintf("%s %s on %s: %s",
						   decision == MSG_APPROVE ? "Allowed" : "Denied",
						   card->request.id, card->machine,
						   scope == SCOPE_ONCE ? summary : pattern);

		background_order(card->frame, run_of(entry), order, line);
		return false;
	}
	if (!entry ||
	    order_send(frame_client(card->frame), run_of(entry), order, &card->failure) < 0)
		return true;
	if (scope != SCOPE_ONCE)
		frame_say(card->frame, ROLE_GOOD,
			  "Granted %s: %s (\"paddock grants\" can revoke it)",
			  scope == SCOPE_RUN ? "for this run" : "always", pattern);
	else
		frame_say(card->frame, decision == MSG_APPROVE ? ROLE_GOOD : ROLE_TEXT, "%s %s: %s",
			  decision == MSG_APPROVE ? "Allowed" : "Denied", card->request.id,
			  summary);
	if (scope == SCOPE_ONCE && decision == MSG_APPROVE)
		learning_note_approval(card->frame, &card->request);
	return false;
}

/* While a reason or a pattern is being typed. */
static bool on_typing_key(struct card *card, struct keystroke key)
{
	uint32_t pressed = key.is_pasted ? PRESS_OTHER : key.code;

	if (card->asks_always)
		card->failure.text[0] = '\0';
	if (pressed == PRESS_ENTER)
		return card->asks_always ? decide(card, MSG_APPROVE, SCOPE_ALWAYS,
						  buf_text(&card->pattern.text)) :
					   decide(card, MSG_DENY, SCOPE_ONCE, NULL);
	if (pressed == PRESS_ESCAPE)
		card->asks_reason = card->asks_always = card->is_everywhere = false;
	else if (card->asks_always && (pressed == PRESS_TAB || pressed == PRESS_BACK_TAB))
		card->is_everywhere = !card->is_everywhere || !card->workspace;
	else
		text_input_edit(card->asks_always ? &card->pattern : &card->reason, key);
	return true;
}

static bool on_key(void *dialog, struct keystroke key)
{
	struct card *card = dialog;
	bool is_over = why_over(card) != NULL;

	if ((card->asks_reason || card->asks_always) && !is_over)
		return on_typing_key(card, key);
	card->consent.letter = is_over ? 0 : card->consent.letter;

	enum consent_result result = consent_key(&card->consent, key, frame_awake_ms(card->frame));
	card->was_hasty = result == CONSENT_UNSEEN;

	const char *pattern = result == CONSENT_DOWNLOADS_FOR_RUN ||
					      result == CONSENT_DOWNLOADS_ALWAYS ?
				      card->request.downloads :
				      card->request.pattern;
	if (result == CONSENT_ALLOW || result == CONSENT_ALLOW_FOR_RUN ||
	    result == CONSENT_DOWNLOADS_FOR_RUN)
		return decide(card, MSG_APPROVE, result == CONSENT_ALLOW ? SCOPE_ONCE : SCOPE_RUN,
			      pattern);
	if ((result == CONSENT_ALWAYS || result == CONSENT_DOWNLOADS_ALWAYS) && !is_over) {
		card->history_kind = request_grant_kind(&card->request, pattern);
		card->asks_always = true;
		card->is_everywhere = !card->workspace;
		text_input_set(&card->pattern, pattern);
		history_free(&card->history);
		if (!card->machine)
			history_load(&card->history, frame_client(card->frame), card->history_kind);
		screen_drop_input();
	}
	if (result != CONSENT_OTHER_KEY)
		return true;
	if (key.code == 'n' && !is_over)
		return decide(card, MSG_DENY, SCOPE_ONCE, NULL);
	card->asks_reason = key.code == 'N' && !is_over;
	card->top = CLAMP(card->top + keystroke_movement(key, card->page), 0, MOVE_ALL);
	return key.code != PRESS_ESCAPE && key.code != 'q';
}

static void free_card(void *dialog)
{
	struct card *card = dialog;

	request_free(&card->request);
	free(card->run_name);
	free(card->machine);
	free(card->workspace);
	buf_free(&card->pattern.text);
	history_free(&card->history);
	buf_free(&card->reason.text);
	free(card);
}

void card_open(struct frame *frame, const char *id)
{
	static const struct dialog_kind kind = { draw, on_key, .free = free_card };
	size_t count;
	scoped_free struct board_request *list = board_pending(frame_board(frame), &count);

	if (count == 0) {
		frame_say(frame, ROLE_TEXT, "Nothing is waiting.");
		return;
	}

	struct board_request pending = list[board_request_index(list, count, id)];
	scoped_json json_object *copy = request_to_json(pending.request);
	struct card *card = xcalloc(1, sizeof(*card));

	card->frame = frame;
	request_from_json(&card->request, copy);
	str_replace(&card->machine, pending.run->plan.machine);
	card->run_name = xstrdup(pending.run->plan.name);
	str_replace(&card->workspace, pending.run->plan.workspace);
	card->consent.can_grant = card->request.pattern != NULL;
	card->consent.can_grant_downloads = card->request.downloads != NULL;
	card->consent.last_key_ms = frame_awake_ms(frame);
	screen_drop_input();
	frame_open_dialog(frame, &kind, card);
}
