/* One tab of the run's browser, as a program in the run drives it. It stays from one use to the
 * next. */
#pragma once

#include "paddock/base/json.h"

struct tab;

#define scoped_tab SCOPED(tab_close)

struct tab *tab_open(struct error *err);
void tab_close(struct tab **closed);

/* A `target` is a CSS selector, or the words on a link, a button or a field. */
int tab_visit(struct tab *tab, const char *url, struct error *err);
int tab_click(struct tab *tab, const char *target, struct error *err);
int tab_type(struct tab *tab, const char *target, const char *text, struct error *err);

/* {url, title}, with its `text` and its `controls` if it is to be `whole`. The caller owns it. */
json_object *tab_describe(struct tab *tab, bool is_whole, struct error *err);

/* Saves a PNG in the outbox, and adds its `path` and its base64 `image` to `result`. */
int tab_take_picture(struct tab *tab, bool is_whole, json_object *result, struct error *err);
