/* Copies what a run has unpacked into a layer. The run may be changing it meanwhile. */
#pragma once

#include "paddock/store/layer.h"

/* All is borrowed. */
struct unpacked {
	int files;
	json_object *list; /* {asked, packages}, as a layer has them */
	const struct plan *plan;
	json_object *outcome; /* gets "added", the packages' names, and "leftOut", some paths */
};

layer_fill_fn unpacked_add;
