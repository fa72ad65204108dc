/* The orders and results of a client's operations that only ever become JSON to cross between
 * machines. */
#pragma once

#include "paddock/base/fields.h"
#include "paddock/client/client.h"

extern const struct field span_fields[], selection_fields[], outcome_fields[],
	landing_order_fields[], file_edit_fields[], processes_fields[];

/* A plan with what only its launcher knows. */
json_object *whole_plan_to_json(const struct plan *plan);
int whole_plan_from_json(struct plan *plan, json_object *object, struct error *err);
