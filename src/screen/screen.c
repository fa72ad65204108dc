/* The two processes that emulate a run's terminal: a keeper's, and a front end's. */
#include "paddock/screen/screen.h"

#include "paddock/base/confine.h"
#include "paddock/base/fs.h"
#include "paddock/base/library.h"
#include "paddock/screen/signs.h"
#include "paddock/store/stills.h"
#include "paddock/wire/message.h"
#include "player.h"

#include <sys/mman.h>
#include <time.h>

/* In a flood only the last few screenfuls before each still are drawn, which lets it keep up. */
#define FLOOD_BYTES (2 * STILL_EVERY_BYTES)
#define FLOOD_DRAWN_BYTES (48 * KIB)
#define HISTORY_LINES 5000
#define RESTORED_LINES 1000
#define READING_TEXT_MAX_BYTES 8000

static void save_still(struct player *player)
{
	scoped_buf struct buf codes = { 0 };

	term_spell(player->term, &codes);
	still_save(player->playback.dir, player->playback.position, player->window, &codes);
}

static void play_to(struct player *player, int64_t position, int64_t end)
{
	while (player->playback.position < position) {
		int64_t from = player->playback.position;
		int64_t still = from - from % STILL_EVERY_BYTES + STILL_EVERY_BYTES;

		player_play(player, MIN(still, position),
			    end - from > FLOOD_BYTES ? FLOOD_DRAWN_BYTES : STILL_EVERY_BYTES);
		if (player->playback.position == from)
			return;
		if (player->playback.position == still)
			save_still(player);
	}
}

static json_object *read_screen(struct term *term, const struct signs *signs)
{
	struct screen_reading reading = { .takes_pastes = term_takes_pastes(term) };
	scoped_picture struct picture picture = { 0 };

	term_picture(term, &picture);
	signs_read(signs, term_title(term), &picture, &reading);

	json_object *told = fields_to_json(screen_reading_fields, &reading);
	json_abridge(told, READING_TEXT_MAX_BYTES);
	fields_free(screen_reading_fields, &reading);
	return told;
}

static json_object *follow(struct player *player, const struct signs *signs, json_object *order,
			   json_object **reading)
{
	int64_t end = json_get_int(order, "end", 0);
	json_object *answer = message_new(MSG_OK);
	clock_t started = clock();

	if (!player->term)
		player_start_at(player, json_get_int(order, "start", 0));

	struct term_news *news = term_news(player->term);
	play_to(player, MIN(json_get_int(order, "seen", 0), end), end);
	buf_truncate(&news->answers, 0);
	news->bells = 0;
	play_to(player, end, end);
	json_set_string(answer, "answers", buf_text(&news->answers));
	json_set_int(answer, "bells", news->bells);
	/* Half a frame has neither the prompt nor the menu that is there before and after it. */
	if (signs && !(*reading && term_is_in_frame(player->term))) {
		json_release(reading);
		*reading = read_screen(player->term, signs);
	}
	if (signs)
		json_set(answer, "reading", json_object_get(*reading));
	json_set_int(answer, "cpuMs", (clock() - started) / (CLOCKS_PER_SEC / 1000));
	return answer;
}

void screen_follow(int socket, int dir)
{
	struct signs *signs = NULL;
	scoped_json json_object *reading = NULL;

	scoped_message struct message order = { 0 };
	scoped_player struct player player;
	struct error gone;

	player_open(&player, dir, (struct window){ 0 }, 0);
	while (message_expect(socket, MSG_FOLLOW, &order, &gone) == 0) {
		json_object *patterns = json_get(order.body, "signs", json_type_object);

		signs = signs || !patterns ? signs : signs_open(patterns);
		message_post(socket, follow(&player, signs, order.body, &reading));
	}
	signs_close(signs);
}

int screen_confine(int dir, struct error *err)
{
	scoped_fd int stills = fs_open_folder(dir, STILLS_FOLDER);

	library_load("libtsm");
	library_load("libpcre2");
	term_load_widths();
	return confine_helper(dir, stills, err);
}

static struct window window_of(json_object *order)
{
	return (struct window){ (uint16_t)CLAMP(json_get_int(order, "columns", 0), 0, WINDOW_MAX),
				(uint16_t)CLAMP(json_get_int(order, "rows", 0), 0, WINDOW_MAX) };
}

/* The codes that bring a terminal of the given size to where the run's stood. */
static void spell(int dir, int64_t position, struct window window, struct buf *out)
{
	scoped_picture struct picture history = { 0 };
	scoped_buf struct buf screen = { 0 };
	scoped_player struct player player;

	player_open(&player, dir, (struct window){ 0 }, RESTORED_LINES);
	player_seek(&player, position);
	if (window.columns > 0 && window.rows > 0)
		term_resize(player.term, window.columns, window.rows);
	term_spell(player.term, &screen);
	term_take_history(player.term, &history);
	buf_puts(out, "\r\033[m\033[J");
	for (int i = 0; i < history.shape.count; i++) {
		picture_line_spell(picture_line(&history, i), out);
		buf_puts(out, picture_runs_on(&history, i + 1) ? "" : "\r\n");
	}
	buf_append(out, screen.data, screen.length);
}

static void picture_with_history(int dir, int64_t position, struct window window,
				 struct picture *whole)
{
	scoped_picture struct picture screen = { 0 };
	scoped_player struct player player;

	player_open(&player, dir, window, HISTORY_LINES);
	player_seek(&player, position);
	term_picture(player.term, &screen);
	term_take_history(player.term, whole);

	int history = whole->shape.count;
	whole->shape = screen.shape;
	whole->shape.count = whole->shape.history = history;
	whole->shape.cursor_line += history;
	picture_add_lines(whole, &screen, 0, screen.shape.count);
}

static void render(struct player *player, int dir, json_object *order, struct buf *out)
{
	scoped_picture struct picture picture = { 0 };
	int64_t position = json_get_int(order, "position", 0);
	struct window window = window_of(order);

	if (json_get_bool(order, "codes")) {
		spell(dir, position, window, out);
		return;
	}
	if (json_get_bool(order, "history")) {
		picture_with_history(dir, position, window, &picture);
	} else {
		if (window.columns && memcmp(&window, &player->window, sizeof(window)) != 0) {
			player_close(player);
			player_open(player, dir, window, 0);
		}
		player_seek(player, position);
		term_picture(player->term, &picture);
	}
	picture_pack(&picture, out);
}

void screen_render(int socket, int dir)
{
	scoped_message struct message order = { 0 };
	scoped_player struct player player;
	struct error gone;

	player_open(&player, dir, (struct window){ 0 }, 0);
	while (message_expect(socket, MSG_RENDER, &order, &gone) == 0) {
		scoped_fd int file = memfd_create("paddock-picture", MFD_CLOEXEC);
		scoped_buf struct buf bytes = { 0 };

		render(&player, dir, order.body, &bytes);
		if (fd_write_all(file, bytes.data, bytes.length) < 0 ||
		    message_send(socket, message_new(MSG_OK), &file, 1, &gone) < 0)
			return;
	}
}
