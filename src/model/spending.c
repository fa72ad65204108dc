#include "paddock/model/spending.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

/* So that no sum overflows, whatever an agent claims. */
#define TOKENS_LEAST 1000
#define AMOUNT_MAX (INT64_C(1) << 50)

static void set_dollars(json_object *object, const char *key, int64_t amount)
{
	char text[UNIT_TEXT_SIZE];

	snprintf(text, sizeof(text), "%s%" PRId64 ".%06" PRId64, amount < 0 ? "-" : "",
		 imaxabs(amount) / DOLLAR, imaxabs(amount) % DOLLAR);
	json_set(object, key, json_object_new_double_s((double)amount / DOLLAR, text));
}

static void write_cost(json_object *object, const void *value)
{
	const struct spending *spending = value;

	if (spending->unpriced)
		json_set(object, "cost", NULL);
	set_dollars(object, spending->unpriced ? "knownCost" : "cost", spending->cost);
}

static void read_cost(void *value, json_object *object)
{
	struct spending *spending = value;
	double cost = json_object_get_double(json_object_object_get(
			      object, spending->unpriced ? "knownCost" : "cost")) *
		      DOLLAR;

	spending->cost = (int64_t)CLAMP(cost + (cost < 0 ? -0.5 : 0.5), -(double)AMOUNT_MAX,
					(double)AMOUNT_MAX);
}

const struct field spending_fields[] = {
	FIELD(struct spending, tokens_in, "tokensIn"),
	FIELD(struct spending, tokens_out, "tokensOut"),
	FIELD(struct spending, tokens_cached, "tokensCached"),
	FIELD(struct spending, unpriced, "tokensUnpriced", .omit_empty = true),
	FIELD_CUSTOM(write_cost, read_cost),
	FIELDS_END,
};

static void add(int64_t *sum, int64_t more, int sign)
{
	*sum = CLAMP(*sum + sign * CLAMP(more, -AMOUNT_MAX, AMOUNT_MAX), -AMOUNT_MAX, AMOUNT_MAX);
}

void spending_add(struct spending *sum, const struct spending *more, int sign)
{
	add(&sum->tokens_in, more->tokens_in, sign);
	add(&sum->tokens_out, more->tokens_out, sign);
	add(&sum->tokens_cached, more->tokens_cached, sign);
	add(&sum->cost, more->cost, sign);
	add(&sum->unpriced, more->unpriced, sign);
}

const char *tokens_format(int64_t tokens, char text[UNIT_TEXT_SIZE])
{
	const char *unit = " kMG";
	int64_t scale = 1;

	for (; unit[1] && tokens / scale >= 1000; unit++)
		scale *= 1000;

	int64_t whole = tokens / scale, tenth = tokens % scale * 10 / scale;

	if (scale == 1)
		snprintf(text, UNIT_TEXT_SIZE, "%" PRId64, tokens);
	else if (whole >= 100 || tenth == 0)
		snprintf(text, UNIT_TEXT_SIZE, "%" PRId64 "%c", whole, *unit);
	else
		snprintf(text, UNIT_TEXT_SIZE, "%" PRId64 ".%d%c", whole, (int)tenth, *unit);
	return text;
}

const char *cost_format(const struct spending *spending, char text[UNIT_TEXT_SIZE])
{
	int64_t cents = (MAX(spending->cost, 0) + DOLLAR / 200) / (DOLLAR / 100);
	bool is_tiny = cents == 0 && spending->cost > 0;

	if (spending->unpriced && spending->cost == 0)
		str_copy(text, UNIT_TEXT_SIZE, "unknown");
	else
		snprintf(text, UNIT_TEXT_SIZE, "%s$%" PRId64 ".%02d%s", is_tiny ? "<" : "",
			 cents / 100, is_tiny ? 1 : (int)(cents % 100),
			 spending->unpriced ? "+?" : "");
	return text;
}

/* Only where each is followed by three digits, since some people write 1,5 for 1.5. */
static char *drop_commas(const char *text)
{
	for (const char *comma = text; (comma = strchr(comma, ','));)
		if (strspn(++comma, "0123456789") != 3)
			return xstrdup("");
	return str_substitute(text, ",", "");
}

int budget_parse(const char *text, struct budget *budget, struct error *err)
{
	static const char *const units[] = { "", "k", "m", "g" };
	scoped_free char *bare = str_substitute(text, " ", "");
	scoped_free char *plain = drop_commas(bare + (*bare == '$'));
	size_t digits = strspn(plain, "0123456789.");
	scoped_free char *number = xstrndup(plain, digits);
	char *unit = plain + digits;
	int64_t thousandths = 0;

	for (char *at = unit; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	if (str_ends_in(unit, "tokens") && *bare != '$')
		unit[strlen(unit) - strlen("tokens")] = '\0';
	budget->is_money = *bare == '$' || str_eq(unit, "$") || str_eq(unit, "usd");

	int power = budget->is_money && *bare != '$' ? 0 : STR_INDEX(units, unit);

	if (power < 0 || milli_parse(number, &thousandths, err) < 0)
		return error_set(err,
				 "\"%.40s\" is no budget; write tokens as 2M, or dollars as $5, "
				 "which a shell needs in quotes",
				 text);
	for (power += budget->is_money ? 2 : 0; power > 0 && thousandths <= AMOUNT_MAX; power--)
		thousandths *= 1000;
	budget->amount = thousandths / 1000;
	if (!budget->is_money && budget->amount > 0 && budget->amount < TOKENS_LEAST)
		return error_set(
			err,
			"%.40s is too few tokens for one answer; write dollars as '$5', in quotes",
			text);
	if (budget->amount < 1 || thousandths > AMOUNT_MAX)
		return error_set(err,
				 "%.40s is out of range; a budget is more than nothing, and at "
				 "most 1000G tokens or $1,000,000",
				 text);
	return 0;
}

int64_t budget_used(struct budget budget, const struct spending *spending)
{
	return budget.is_money ? spending->cost : spending->tokens_in + spending->tokens_out;
}

const char *budget_format(struct budget budget, char text[UNIT_TEXT_SIZE])
{
	char tokens[UNIT_TEXT_SIZE];

	if (budget.is_money)
		return cost_format(&(struct spending){ .cost = budget.amount }, text);
	snprintf(text, UNIT_TEXT_SIZE, "%.20s tokens", tokens_format(budget.amount, tokens));
	return text;
}
