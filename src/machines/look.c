#include "paddock/machines/look.h"

#include "call.h"
#include "courier.h"
#include "paddock/base/clock.h"
#include "paddock/base/fd.h"

#define LOOK_PATIENCE_MS 10000

json_object *machine_look(const struct machine *machine, struct error *err)
{
	scoped_fd int control = courier_start(&(struct courier_order){ machine, .mirror = -1 },
					      err);
	const struct far far = { *machine, .control = control, .mirror = -1 };
	scoped_far_call struct far_call call = { far_ask("load", NULL),
						 .patience_ms = LOOK_PATIENCE_MS };
	scoped_free char *version = NULL;

	if (control < 0 || courier_await(control, &version, err) < 0)
		return NULL;

	int64_t asked_ms = clock_awake_ms();
	if (far_call(&far, &call, err) < 0)
		return NULL;

	json_object *look = json_object_new_object();
	json_set_string(look, "version", version);
	json_set_int(look, "roundTripMs", clock_awake_ms() - asked_ms);
	json_set_int(look, "live", json_get_int(call.result, "live", 0));
	json_set_int(look, "cores", json_get_int(call.result, "cores", 0));
	json_set_int(look, "loadPercent", json_get_int(call.result, "loadPercent", 0));
	return look;
}
