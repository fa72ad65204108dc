#include "paddock/agents/prices.h"

#include <fcntl.h>

#include "paddock/base/embed.h"
#include "paddock/base/fd.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/policy/document.h"
#include "paddock/store/state.h"

#define PRICE_MAX 100000

EMBED(built_in_prices, "src/agents/prices.json");

static const struct schema tier_schema[] = {
	{ "tokens", .type = json_type_int },
	{ .key = "input" },
	{ .key = "output" },
	{ .key = "cacheRead" },
	{ .key = "cacheWrite" },
	{ 0 },
};

static const struct schema model_schema[] = {
	{ .key = "input" },
	{ .key = "output" },
	{ .key = "cacheRead" },
	{ .key = "cacheWrite" },
	{ "context", .type = json_type_int },
	{ "above", json_type_object, .within = tier_schema },
	{ 0 },
};

static const struct schema file_schema[] = {
	{ "date", .type = json_type_string },
	{ "models", json_type_object,
	  .within = SCHEMA({ "*", json_type_object, .within = model_schema }) },
	{ 0 },
};

static int check_prices(const struct document *document, const char *path, json_object *row,
			struct error *err)
{
	static const char *const keys[] = { "input", "output", "cacheRead", "cacheWrite" };

	for (size_t i = 0; row && i < ARRAY_LEN(keys); i++) {
		json_object *value = json_object_object_get(row, keys[i]);
		double price = json_object_get_double(value);
		bool is_number = json_object_is_type(value, json_type_int) ||
				 json_object_is_type(value, json_type_double);
		scoped_free char *place = xasprintf("%s.%s", path, keys[i]);

		if (value ? is_number && price >= 0 && price <= PRICE_MAX : i >= 2)
			continue;
		error_set(err,
			  "give \"%s\" in dollars for a million tokens, as 2.5, with no quotes",
			  keys[i]);
		return document_blame(document, value ? place : path, err);
	}
	return 0;
}

static int add_users(json_object *prices, struct error *err)
{
	scoped_document struct document document = { 0 };
	json_object_iter model;

	if (document_load_users(&document, "prices.json", err) < 0)
		return -1;
	if (!document.root)
		return 0;
	if (document_check(&document, "", document.root, json_type_object, file_schema, err) < 0)
		return -1;

	json_object *models = json_get(document.root, "models", json_type_object);
	if (!models)
		return 0;
	json_object_object_foreachC(models, model) {
		scoped_free char *place = xasprintf("models.%s", model.key);
		scoped_free char *above = xasprintf("%s.above", place);
		int64_t context = prices_context(prices, model.key);

		if (check_prices(&document, place, model.val, err) < 0 ||
		    check_prices(&document, above, json_get(model.val, "above", json_type_object),
				 err) < 0)
			return -1;
		json_set_int(model.val, "context", json_get_int(model.val, "context", context));
		json_set(prices, model.key, json_object_get(model.val));
	}
	return 0;
}

json_object *prices_load(struct error *err)
{
	scoped_json json_object *built_in = json_parse_own(built_in_prices, strlen(built_in_prices),
							   err);
	scoped_json json_object *prices =
		json_object_get(json_get(built_in, "models", json_type_object));

	return add_users(prices, err) < 0 ? NULL : TAKE(prices);
}

int prices_check(struct error *err)
{
	scoped_json json_object *prices = json_object_new_object();

	return add_users(prices, err);
}

/* By its whole name; or without a provider in front, and a date or a "[1m]" behind. */
static json_object *find_model(json_object *prices, const char *model)
{
	json_object *row = json_get(prices, model, json_type_object);
	scoped_free char *plain = xstrndup(path_base(model), strcspn(path_base(model), "["));
	char *date = strstr(plain, "-20");

	if (date && strlen(date) > strlen("YYYYMMDD") && !date[strspn(date, "-0123456789")])
		*date = '\0';
	/* Copilot CLI has claude-haiku-4.5 for claude-haiku-4-5. */
	if (str_after(plain, "claude-") && strchr(plain, '.'))
		*strchr(plain, '.') = '-';
	return row ? row : json_get(prices, plain, json_type_object);
}

static double price_of(json_object *row, const char *key)
{
	json_object *price = json_object_object_get(row, key);

	return json_object_get_double(price ? price : json_object_object_get(row, "input"));
}

/* Dollars for a million tokens are millionths for one. */
int64_t prices_cost(json_object *prices, const struct model_use *use)
{
	json_object *row = find_model(prices, use->model),
		    *above = json_get(row, "above", json_type_object);

	if (!row)
		return -1;
	if (above &&
	    use->fresh + use->written + use->cached > json_get_int(above, "tokens", INT64_MAX))
		row = above;

	/* What is cached for an hour costs twice the price of input. */
	double cost = (double)(use->fresh + 2 * use->written_for_long) * price_of(row, "input") +
		      (double)(use->written - use->written_for_long) * price_of(row, "cacheWrite") +
		      (double)use->cached * price_of(row, "cacheRead") +
		      (double)use->out * price_of(row, "output");
	return (int64_t)(cost + 0.5);
}

int64_t prices_context(json_object *prices, const char *model)
{
	return MAX(json_get_int(find_model(prices, model), "context", 0), 0);
}
