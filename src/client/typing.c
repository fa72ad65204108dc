/*
 * What a person types or pastes at a run's terminal, on its way there. A file that an agent cannot
 * see, or an image from the clipboard, is copied into its inbox, and the agent gets that path.
 */
#include "typing.h"

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/text.h"
#include "paddock/base/tool.h"
#include "paddock/base/units.h"
#include "paddock/base/user.h"
#include "paddock/client/policies.h"
#include "paddock/files/node.h"
#include "paddock/model/mount.h"
#include "paddock/sandbox/checkout.h"
#include "paddock/secrets/secrets.h"
#include "paddock/store/folder.h"

#include <ctype.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define BLANKS " \t\r\n"
#define FILES_MAX 20
#define FILE_MAX_BYTES (256 * MIB)
#define PASTE_KEY 'v'
#define PASTE_START "\033[200~"
#define PASTE_END "\033[201~"
/* A paste that is longer, or slower to come, is no list of files. */
#define HELD_MAX_BYTES 16384
#define HELD_MAX_MS 250

static const struct {
	const char *variable;	 /* that is set where it works */
	const char *list, *read; /* `read` is followed by a type */
} clipboards[] = {
	{ "WAYLAND_DISPLAY", "wl-paste --list-types", "wl-paste --no-newline --type" },
	{ "DISPLAY", "xclip -selection clipboard -o -t TARGETS",
	  "xclip -selection clipboard -o -t" },
};

static const char *const image_types[] = { "png", "jpeg", "webp", "gif", "bmp" };

static char *decode_address(const char *address)
{
	struct buf path = { 0 };

	for (const char *at = address + strcspn(address, "/"); *at; at++) {
		if (*at == '%' && isxdigit((unsigned char)at[1]) &&
		    isxdigit((unsigned char)at[2])) {
			buf_putc(&path, (char)strtol((char[]){ at[1], at[2], 0 }, NULL, 16));
			at += 2;
		} else {
			buf_putc(&path, *at);
		}
	}
	return buf_take(&path);
}

/* Terminals quote what is dropped as for a shell, or give file addresses. */
static void split_paths(const char *text, struct strv *paths)
{
	for (text += strspn(text, BLANKS); *text; text += strspn(text, BLANKS)) {
		scoped_buf struct buf word = { 0 };

		for (int quote = 0; *text && (quote || !strchr(BLANKS, *text)); text++) {
			if (quote ? *text == quote : *text == '\'' || *text == '"')
				quote = quote ? '\0' : *text;
			else
				buf_putc(&word,
					 *(text += *text == '\\' && quote != '\'' && text[1]));
		}

		const char *address = str_after(buf_text(&word), "file://");
		strv_adopt(paths, address ? decode_address(address) : buf_take(&word));
	}
}

static bool is_file(const char *path)
{
	struct stat info;

	return path[0] == '/' && stat(path, &info) == 0 && S_ISREG(info.st_mode);
}

/* By the user's policies on this machine, of which another knows nothing. */
static bool is_hidden_here(const char *path)
{
	scoped_plan struct plan usual = { 0 };
	scoped_layers struct layers layers = { 0 };
	scoped_free char *here = getcwd(NULL, 0);
	bool is_hidden = layers_load(&layers, &usual, IGNORED) < 0;

	for (size_t i = 0; i < layers.policy.count && !is_hidden; i++) {
		const struct policy_value *each = &layers.policy.settings[i];
		scoped_free char *named = each->key->path && str_eq(each->key->path, "files.hide") ?
						  user_expand(here ? here : "/", each->value) :
						  NULL;
		scoped_free char *real = named ? fs_resolve(named) : NULL;

		is_hidden = real && path_within(path, real);
	}
	return is_hidden;
}

/* What has been hidden from it on purpose is not out of sight by accident. */
static bool is_out_of_sight(const struct run *run, const char *path)
{
	scoped_free char *state = state_path();
	const char *below = run->plan.mode == MODE_WORKTREE ?
				    path_below(path, run->plan.workspace) :
				    NULL;
	scoped_free char *layer = below ? checkout_find_layer(&run->plan, run->dir, below) : NULL;
	enum mount_reason reason;

	if (path_within_any(path, &run->plan.hide) || path_within(path, state) ||
	    path_within(path, "/proc"))
		return false;
	if (run->plan.machine)
		return !is_hidden_here(path) &&
		       !(mount_find(&run->mounts, path, &reason) && reason == REASON_SYSTEM);
	return !mount_find(&run->mounts, path, &reason) || reason == REASON_HOME ||
	       reason == REASON_TEMPORARY ||
	       (layer && reason == REASON_WORKSPACE && !fs_has(layer, below));
}

static bool is_image(const char *path)
{
	const char *dot = strrchr(path, '.');

	return dot && (STR_INDEX(image_types, dot + 1) >= 0 || str_eq(dot, ".jpg"));
}

/* People also paste a path only to speak of it. */
static bool may_hold_secrets(const char *named, const char *path, const struct node *file)
{
	scoped_secrets struct secrets found = { 0 };
	scoped_buf struct buf text = { 0 };

	return !is_image(path) && (strstr(named, "/.") || strstr(path, "/.") ||
				   secrets_are_likely_in(named) || secrets_are_likely_in(path) ||
				   (node_read(file, &text, SECRETS_FILE_MAX_BYTES) == 0 &&
				    secrets_find(&found, path, &text)));
}

static int hand_over_file(const struct client *client, const struct run *run, const char *named,
			  const char *path, struct buf *text, struct error *err)
{
	scoped_free char *folder = path_parent(path);
	scoped_fd int dir = fs_open_folder(AT_FDCWD, folder);
	struct node file = node_at(dir, path_base(path));

	if (may_hold_secrets(named, path, &file))
		return error_set(err, "%s may hold secrets, so the run has only its name", path);
	if (file.size > FILE_MAX_BYTES)
		return error_set(err, "%s has over 256M, so the run has only its name", path);
	return client->ops->hand_over(client, run, &file, path_base(path), text, err) < 0 ? -1 : 1;
}

/* Appends the text to paste in the place of some paths, and returns 1; or 0 if it has none. */
static int hand_over_files(const struct client *client, const struct run *run, const char *pasted,
			   struct buf *text, struct error *err)
{
	scoped_strv struct strv paths = { 0 };
	int result = 0;

	if (is_file(pasted))
		strv_push(&paths, pasted);
	else
		split_paths(pasted, &paths);
	for (size_t i = 0; i < paths.count; i++)
		if (paths.count > FILES_MAX || !is_file(paths.items[i]))
			return 0;
	for (size_t i = 0; i < paths.count && result >= 0; i++) {
		scoped_free char *path = path_absolute("/", paths.items[i]);
		scoped_free char *real = fs_resolve(path);
		scoped_free char *quoted = text_command(&(struct strv){ &paths.items[i], 1 });

		buf_puts(text, i ? " " : "");
		/* A link in the run's sight could be its own work. */
		if (is_out_of_sight(run, path) && is_out_of_sight(run, real))
			result = hand_over_file(client, run, path, real, text, err);
		else
			buf_puts(text, quoted);
	}
	return result;
}

static int ask_clipboard(const char *words, const char *type, struct buf *answer)
{
	scoped_tool struct tool tool = { .is_users = true, .is_trusted = true };

	strv_split(&tool.argv, words, " ");
	if (type)
		strv_push(&tool.argv, type);
	return tool_run(&tool, 0, answer, IGNORED);
}

/* Appends the text to paste for the clipboard's image, and returns 1; or 0 if it has none. */
static int hand_over_clipboard(const struct client *client, const struct run *run, struct buf *text,
			       struct error *err)
{
	for (size_t i = 0; i < ARRAY_LEN(clipboards); i++) {
		scoped_buf struct buf types = { 0 };

		if (!user_getenv(clipboards[i].variable) ||
		    ask_clipboard(clipboards[i].list, NULL, &types) < 0)
			continue;
		for (size_t j = 0; j < ARRAY_LEN(image_types); j++) {
			scoped_free char *type = xasprintf("image/%s", image_types[j]);
			scoped_free char *name = xasprintf("pasted.%s", image_types[j]);
			scoped_buf struct buf image = { 0 };

			if (!strstr(buf_text(&types), type))
				continue;
			if (ask_clipboard(clipboards[i].read, type, &image) < 0 ||
			    image.length == 0)
				return error_set(err, "cannot read the image in the clipboard");

			struct node file = node_in_memory(&(struct node){ NODE_FILE, .mode = 0600 },
							  image.data, image.length);
			return client->ops->hand_over(client, run, &file, name, text, err) < 0 ?
				       -1 :
				       1;
		}
		return 0;
	}
	return 0;
}

/* As kitty and xterm number them, plus one. */
enum { WITH_CONTROL = 4, WITH_LOCKS = 64 | 128, OTHER_KEY = 27, KEY_RELEASED = 3 };

static int value_at(const struct sequence *key, int field, int part)
{
	for (int i = 0, at_field = 0, at_part = 0; i < key->count; i++, at_part++) {
		if (i > 0 && !(key->joined >> i & 1)) {
			at_field++;
			at_part = 0;
		}
		if (at_field == field && at_part == part)
			return key->values[i];
	}
	return 0;
}

/* In kitty's encoding, where a third code is the key's on a Latin layout; or in xterm's. */
static bool is_control_key(const struct sequence *key, int letter)
{
	if (key->kind != SEQUENCE_CSI || ((value_at(key, 1, 0) - 1) & ~WITH_LOCKS) != WITH_CONTROL)
		return false;
	if (sequence_is(key, 0, 0, '~'))
		return key->values[0] == OTHER_KEY && value_at(key, 2, 0) == letter;
	return sequence_is(key, 0, 0, 'u') && value_at(key, 1, 1) != KEY_RELEASED &&
	       (key->values[0] == letter || value_at(key, 0, 2) == letter);
}

/* Returns how many bytes come before a key of ours, and sets `*found` to that. */
static size_t find_own_key(struct typing *typing, const char *bytes, size_t length, int *found)
{
	static const char own[] = { LEAVE_KEY, NEXT_KEY };
	size_t before = length, count = typing->has_next ? 2 : 1;
	struct sequence key;

	for (size_t i = 0; i < count; i++) {
		const char *plain = memchr(bytes, own[i] & 0x1f, before);

		*found = plain ? own[i] : *found;
		before = plain ? (size_t)(plain - bytes) : before;
	}
	for (size_t at = 0, taken; at < before; at += taken) {
		taken = scanner_next(&typing->scanner, bytes + at, before - at, &key);
		for (size_t i = 0; i < count; i++) {
			*found = is_control_key(&key, own[i]) ? own[i] : *found;
			before = is_control_key(&key, own[i]) ? at : before;
		}
	}
	return before;
}

/* Only if it comes alone, as no answer of a terminal's to a program does. */
static bool is_paste_key(const struct buf *typed)
{
	struct sequence key;

	if (typed->length == 1)
		return typed->data[0] == (PASTE_KEY & 0x1f);

	size_t taken = scanner_next(&(struct scanner){ 0 }, typed->data, typed->length, &key);
	return taken == typed->length && is_control_key(&key, PASTE_KEY);
}

/* Says whether it has pasted something in the place of that text, or with "" of the clipboard. */
static bool hand_over(const struct typing *typing, const char *pasted)
{
	scoped_run struct run run = { 0 };
	scoped_buf struct buf text = { 0 };
	struct error err;

	if (typing->client->ops->load(typing->client, typing->agents_run, &run, &err) < 0)
		return false;
	buf_puts(&text, PASTE_START);

	int result = *pasted ? hand_over_files(typing->client, &run, pasted, &text, &err) :
			       hand_over_clipboard(typing->client, &run, &text, &err);
	scoped_free char *what = xasprintf("%.1000s as %.1000s",
					   *pasted ? pasted : "the clipboard's image",
					   text.data + strlen(PASTE_START));

	buf_puts(&text, PASTE_END);
	if (result < 0)
		typing->tell(typing->context, err.text);
	if (result <= 0)
		return false;
	order_send(typing->client, &run, (struct order){ MSG_HANDOVER, .reason = what }, &err);
	outlet_write(typing->to, text.data, text.length);
	return true;
}

static void release(void *context)
{
	struct typing *typing = context;

	timer_stop(&typing->holding);
	outlet_write(typing->to, typing->held.data, typing->held.length);
	buf_free(&typing->held);
}

static void hold(struct typing *typing, const struct buf *typed)
{
	struct buf *held = &typing->held;

	buf_append(held, typed->data, typed->length);

	const char *start = held->data + strlen(PASTE_START), *end = strstr(start, PASTE_END);
	scoped_free char *pasted = end ? xstrndup(start, (size_t)(end - start)) : NULL;

	if (end && hand_over(typing, pasted))
		buf_consume(held, (size_t)(end - held->data) + strlen(PASTE_END));
	if (end || held->length > HELD_MAX_BYTES)
		release(typing);
	else
		timer_hasten(&typing->holding, HELD_MAX_MS);
}

void typing_open(struct typing *typing, struct loop *loop)
{
	timer_init(&typing->holding, loop, release, typing);
}

int typing_take(struct typing *typing, const char *bytes, size_t length)
{
	int key = 0;
	size_t before = find_own_key(typing, bytes, length, &key);
	scoped_buf struct buf typed = { 0 };

	reply_filter_feed(&typing->replies, bytes, before, &typed);
	if (typed.length == 0)
		return key;
	if (typing->held.length > 0 || (typing->agents_run && str_after(typed.data, PASTE_START)))
		hold(typing, &typed);
	else if (!typing->agents_run || !is_paste_key(&typed) || !hand_over(typing, ""))
		outlet_write(typing->to, typed.data, typed.length);
	return key;
}

void typing_close(struct typing *typing)
{
	timer_stop(&typing->holding);
	buf_free(&typing->held);
}
