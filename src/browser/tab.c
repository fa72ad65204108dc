/* It speaks the Chrome DevTools Protocol: JSON objects, each ended by a NUL. */
#include "paddock/browser/tab.h"

#include <errno.h>
#include <glob.h>
#include <nettle/base64.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "paddock/base/clock.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/units.h"
#include "paddock/base/user.h"
#include "paddock/browser/server.h"
#include "paddock/model/url.h"

#define MESSAGE_MAX_BYTES (64 * MIB)
#define LOAD_PATIENCE_MS (30 * SECOND_MS)
#define SETTLING_MS 200
#define PICTURES_MAX 10000
#define TAB_FILE ".paddock-tab"

/* What a person could act on, and the words by which they would name each. */
#define CONTROLS                                                                                   \
	"const all = [...document.querySelectorAll('a[href],button,input,select,textarea,summary," \
	"[role=button],[role=link],[onclick],[contenteditable]')]"                                 \
	".filter(e => e.getClientRects().length);"                                                 \
	"const label = e => (e.ariaLabel || e.labels?.[0]?.innerText || e.innerText || "           \
	"e.placeholder || (e.type == 'password' ? '' : e.value) || e.title || e.name || '')"       \
	".trim().slice(0, 100);"

static const char describing[] =
	"whole => {" CONTROLS
	"const state = e => e.disabled ? 'disabled' : /checkbox|radio/.test(e.type) ? "
	"(e.checked ? 'checked' : '') : e.selectedOptions ? e.selectedOptions[0]?.label : "
	"/^(INPUT|TEXTAREA)$/.test(e.tagName) && !/password|submit|button|reset/.test(e.type) && "
	"e.value;"
	"return {url: location.href, title: document.title, ...whole && {"
	"text: (document.body?.innerText ?? '').slice(0, 50000),"
	"controls: all.slice(0, 200).map(e => ({kind: e.href ? 'link' : e.type || 'button',"
	"label: label(e), ...e.id && {selector: '#' + CSS.escape(e.id)}, ...e.href && {url: "
	"e.href},"
	"...state(e) && {state: state(e).slice(0, 100)}}))}}}";

/* Finds `e` by `target`, or returns the problem. */
#define CHOSEN                                                                                     \
	CONTROLS "let e = all.find(e => label(e) == target);"                                      \
		 "try { e ||= document.querySelector(target) } catch {}"                           \
		 "e ||= all.find(e => label(e).toLowerCase().includes(target.toLowerCase()));"     \
		 "if (!e?.getClientRects().length) "                                               \
		 "return {problem: 'names nothing that the page shows; reading it lists its "      \
		 "controls'};"                                                                     \
		 "if (e.matches(':disabled')) return {problem: 'is disabled'};"

/* A list, a date and the like take no keys, so they are set here. */
static const char filling[] =
	"([target, text]) => {" CHOSEN "if (e.options) {"
	"const option = [...e.options].find(o => o.label == text || o.value == text);"
	"if (!option) return {problem: 'offers only: ' + [...e.options].map(o => o.label).join(', "
	"')};"
	"option.selected = true"
	"} else if (e.readOnly || !(e.isContentEditable || e.select) || "
	"/checkbox|radio|submit|button|reset|file|image/.test(e.type)) {"
	"return {problem: 'takes no text'}"
	"} else if (/date|time|month|week|color|range/.test(e.type)) {"
	"const set = Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, 'value').set;"
	"const old = e.value;"
	"set.call(e, text);"
	"if (e.value != text) return set.call(e, old), {problem: 'takes no such ' + e.type};"
	"} else {"
	"e.focus();"
	"e.select ? e.select() : getSelection().selectAllChildren(e);"
	"return {takesKeys: true}}"
	"for (const name of ['input', 'change']) e.dispatchEvent(new Event(name, {bubbles: true}));"
	"return {}}";

/* A link is kept in this tab, which is the only one that is driven. */
static const char locating[] =
	"target => {" CHOSEN "e.closest('a')?.removeAttribute('target');"
	"e.scrollIntoView({block: 'center', behavior: 'instant'});"
	"const box = e.getClientRects()[0];"
	"return {x: Math.round(box.x + box.width / 2), y: Math.round(box.y + box.height / 2)}}";

struct tab {
	int socket;
	struct buf heard;
	int64_t last_id;
	char *session;
};

static int post(struct tab *tab, const char *method, json_object *params, struct error *err)
{
	scoped_json json_object *call = json_object_new_object();
	size_t length;

	json_set_int(call, "id", ++tab->last_id);
	json_set_string(call, "method", method);
	json_set(call, "params", params ? params : json_object_new_object());
	json_set_string(call, "sessionId", tab->session);

	const char *text = json_exact(call, &length);
	return fd_write_all(tab->socket, text, length + 1) < 0 ?
		       error_errno(err, "the browser has gone") :
		       0;
}

/* Sets `*message`, for the caller to own. It is NULL for a piece that an earlier client has left.
 */
static int receive(struct tab *tab, json_object **message, struct error *err)
{
	for (size_t seen = 0; !memchr(buf_text(&tab->heard) + seen, 0, tab->heard.length - seen);) {
		seen = tab->heard.length;

		ssize_t length = read(tab->socket, buf_reserve(&tab->heard, 64 * KIB), 64 * KIB);
		buf_commit(&tab->heard, (size_t)MAX(length, 0));

		const char *refusal = str_after(buf_text(&tab->heard), "HTTP/1.1 503 ");
		if (refusal)
			return error_set(err, "%.*s", (int)strcspn(refusal, "\r"), refusal);
		if (length <= 0 || tab->heard.length > MESSAGE_MAX_BYTES)
			return error_set(err, length <= 0 ? "the browser has gone" :
							    "its answer has over 64M");
	}

	size_t length = strlen(tab->heard.data);
	*message = json_parse(tab->heard.data, length, IGNORED);
	buf_consume(&tab->heard, length + 1);
	return 0;
}

static json_object *with_text(const char *key, const char *value)
{
	json_object *params = json_object_new_object();

	json_set_string(params, key, value);
	return params;
}

/* Takes over `params`, which may be NULL. The caller owns the result. */
static json_object *call(struct tab *tab, const char *method, json_object *params,
			 struct error *err)
{
	int64_t id = tab->last_id + 1;

	for (int result = post(tab, method, params, err); result == 0;) {
		scoped_json json_object *message = NULL;

		result = receive(tab, &message, err);
		/* Until one is answered, its page does nothing else. */
		if (str_eq(json_get_string(message, "method", ""),
			   "Page.javascriptDialogOpening")) {
			json_object *answer = json_object_new_object();

			json_set_bool(answer, "accept", true);
			result = post(tab, "Page.handleJavaScriptDialog", answer, err);
		}
		if (json_get_int(message, "id", 0) != id)
			continue;
		if (json_get(message, "result", json_type_object))
			return json_object_get(json_get(message, "result", json_type_object));
		result = error_set(err, "%.300s",
				   json_get_string(json_part(message, "error"), "message", ""));
	}
	return NULL;
}

static int order(struct tab *tab, const char *method, json_object *params, struct error *err)
{
	scoped_json json_object *result = call(tab, method, params, err);

	return result ? 0 : -1;
}

/* Calls a function of JavaScript that returns an object, and takes over its argument. */
static json_object *evaluate(struct tab *tab, const char *function, json_object *argument,
			     struct error *err)
{
	scoped_json json_object *owned = argument;
	scoped_free char *text = xasprintf("(%s)(%s)", function,
					   owned ? json_exact(owned, NULL) : "");
	json_object *params = with_text("expression", text);

	json_set_bool(params, "returnByValue", true);

	scoped_json json_object *answer = call(tab, "Runtime.evaluate", params, err);
	json_object *value = json_get(json_get(answer, "result", json_type_object), "value",
				      json_type_object);
	if (answer && !value)
		error_set(err, "the page cannot be read");
	return json_object_get(value);
}

/* A page that goes on loading for longer is taken as it is. */
static void settle(struct tab *tab)
{
	for (int64_t until_ms = clock_awake_ms() + LOAD_PATIENCE_MS; clock_awake_ms() < until_ms;) {
		if (poll(&(struct pollfd){ tab->socket, .events = POLLRDHUP }, 1, SETTLING_MS) > 0)
			return;

		scoped_json json_object *state = evaluate(
			tab, "() => ({loaded: document.readyState == 'complete'})", NULL, IGNORED);
		if (json_get_bool(state, "loaded"))
			return;
	}
}

static int attach(struct tab *tab, const char *id, struct error *err)
{
	json_object *params = with_text("targetId", id);

	json_set_bool(params, "flatten", true);

	scoped_json json_object *attached = call(tab, "Target.attachToTarget", params, err);
	str_replace(&tab->session, json_get_string(attached, "sessionId", NULL));
	return attached ? 0 : -1;
}

static int find_tab(struct tab *tab, struct error *err)
{
	scoped_free char *any = path_for_temporary("any");
	scoped_free char *folder = path_parent(any);
	scoped_fd int dir = fs_open_folder(AT_FDCWD, folder);
	scoped_free char *known = fs_read_line(dir, TAB_FILE);

	if (known && attach(tab, known, err) == 0)
		return 0;

	scoped_json json_object *made = call(tab, "Target.createTarget",
					     with_text("url", "about:blank"), err);
	const char *id = json_get_string(made, "targetId", "");
	return !made || fs_replace(dir, TAB_FILE, id, strlen(id), err) < 0 ? -1 :
									     attach(tab, id, err);
}

struct tab *tab_open(struct error *err)
{
	const char *address = user_getenv(BROWSER_VARIABLE);
	struct address own = address_of_v4(INADDR_LOOPBACK);
	int port;

	if (!address || !strchr(address, ':') ||
	    port_parse(strrchr(address, ':') + 1, &port, err) < 0) {
		error_set(err, "this works only inside a run that was started with --browser");
		return NULL;
	}

	union socket_address name = address_to_socket(&own, port, AF_INET);
	/* Answers that were meant for an earlier client must not be taken for ours. */
	scoped_tab struct tab *tab = NEW(struct tab, socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0),
					 .last_id = arc4random_uniform(1 << 30));
	if (connect(tab->socket, &name.any, sizeof(name.v4)) < 0) {
		error_errno(err, "cannot reach the browser");
		return NULL;
	}
	return find_tab(tab, err) < 0 || order(tab, "Page.enable", NULL, err) < 0 ? NULL :
										    TAKE(tab);
}

void tab_close(struct tab **closed)
{
	struct tab *tab = *closed;

	if (!tab)
		return;

	scoped_free char *session = TAKE(tab->session);
	if (session)
		order(tab, "Target.detachFromTarget", with_text("sessionId", session), IGNORED);
	fd_close(&tab->socket);
	buf_free(&tab->heard);
	free(tab);
}

/* The keeper tells a program of a denial on its stderr, which for Chromium is its log. */
static void add_denial(const char *url, struct error *err)
{
	scoped_free char *any = path_for_temporary("browser");
	scoped_free char *pattern = str_substitute(any, "XXXXXX", "*/" BROWSER_LOG);
	scoped_url struct url parsed = { 0 };
	scoped_strv struct strv lines = { 0 };
	glob_t logs = { 0 };

	glob(pattern, 0, NULL, &logs);
	for (size_t i = 0; i < logs.gl_pathc; i++)
		fs_read_split(AT_FDCWD, logs.gl_pathv[i], 16 * MIB, "\n", &lines);
	globfree(&logs);

	scoped_free char *place = url_parse(url, &parsed) ?
					  endpoint_format(parsed.host, parsed.port) :
					  NULL;
	for (size_t i = lines.count; place && i-- > 0;) {
		const char *told = str_after(lines.items[i], "paddock: ");

		if (told && strstr(told, place)) {
			error_advise(err, "%.300s", told);
			return;
		}
	}
}

int tab_visit(struct tab *tab, const char *url, struct error *err)
{
	bool is_local = str_after(url, "localhost") || str_after(url, "127.");
	bool has_scheme = strstr(url, "://") || str_after(url, "about:") || str_after(url, "data:");
	scoped_free char *whole = xasprintf("%s%s",
					    has_scheme ? "" :
					    is_local   ? "http://" :
							 "https://",
					    url);
	scoped_json json_object *result = call(tab, "Page.navigate", with_text("url", whole), err);
	const char *failure = json_get_string(result, "errorText", NULL);

	if (failure && !json_get_bool(result, "isDownload")) {
		error_set(err, "%s", failure);
		add_denial(whole, err);
		if (str_after(whole, "file:"))
			error_advise(err, "the browser sees none of the run's files, so serve them "
					  "over HTTP");
	} else if (result) {
		settle(tab);
		return 0;
	}
	return error_context(err, "cannot open %.200s", whole);
}

static int check_found(json_object *found, const char *target, struct error *err)
{
	const char *problem = json_get_string(found, "problem", NULL);

	if (problem)
		return error_set(err, "\"%.200s\" %.500s", target, problem);
	return found ? 0 : -1;
}

int tab_click(struct tab *tab, const char *target, struct error *err)
{
	static const char *const steps[] = { "mouseMoved", "mousePressed", "mouseReleased" };
	scoped_json json_object *place = evaluate(tab, locating, json_object_new_string(target),
						  err);

	if (check_found(place, target, err) < 0)
		return -1;
	for (size_t i = 0; i < ARRAY_LEN(steps); i++) {
		json_object *params = with_text("type", steps[i]);

		json_merge(params, place);
		json_set_string(params, "button", i > 0 ? "left" : "none");
		json_set_int(params, "clickCount", 1);
		if (order(tab, "Input.dispatchMouseEvent", params, err) < 0)
			return -1;
	}
	settle(tab);
	return 0;
}

int tab_type(struct tab *tab, const char *target, const char *text, struct error *err)
{
	json_object *both = json_object_new_array();

	json_object_array_add(both, json_object_new_string(target));
	json_object_array_add(both, json_object_new_string(text));

	scoped_json json_object *field = evaluate(tab, filling, both, err);
	if (check_found(field, target, err) < 0)
		return -1;
	return json_get_bool(field, "takesKeys") ?
		       order(tab, "Input.insertText", with_text("text", text), err) :
		       0;
}

json_object *tab_describe(struct tab *tab, bool is_whole, struct error *err)
{
	return evaluate(tab, describing, json_object_new_boolean(is_whole), err);
}

static int save_picture(const char *encoded, json_object *result, struct error *err)
{
	const char *folder = user_getenv("PLAYWRIGHT_MCP_OUTPUT_DIR");
	size_t length = BASE64_DECODE_LENGTH(strlen(encoded));
	scoped_free uint8_t *bytes = xcalloc(length + 1, 1);
	struct base64_decode_ctx decoder;

	base64_decode_init(&decoder);
	if (!folder || !base64_decode_update(&decoder, &length, bytes, strlen(encoded), encoded))
		return error_set(err, "the browser has sent no picture that can be kept");
	for (int number = 1; number <= PICTURES_MAX; number++) {
		scoped_free char *path = xasprintf("%s/screenshot-%d.png", folder, number);
		scoped_fd int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);

		if (file < 0 && errno == EEXIST)
			continue;
		if (file < 0 || fd_write_all(file, bytes, length) < 0)
			break;
		json_set_string(result, "path", path);
		json_set_string(result, "image", encoded);
		return 0;
	}
	return error_errno(err, "cannot keep the picture in %s", folder);
}

int tab_take_picture(struct tab *tab, bool is_whole, json_object *result, struct error *err)
{
	json_object *params = with_text("format", "png");

	json_set_bool(params, "captureBeyondViewport", is_whole);

	scoped_json json_object *picture = order(tab, "Page.bringToFront", NULL, err) < 0 ?
						   NULL :
						   call(tab, "Page.captureScreenshot",
							json_object_get(params), err);
	json_object_put(params);
	return picture ? save_picture(json_get_string(picture, "data", ""), result, err) : -1;
}
