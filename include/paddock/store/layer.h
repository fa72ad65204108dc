/*
 * The system packages that runs have installed. A workspace has a layer for each system that it has
 * used: packages/WORKSPACE/host, and packages/WORKSPACE/HASH of an image's folder. A layer holds
 * generations, and a link "current" to the last. None changes once it is whole, since runs
 * have it mounted:
 *
 *   NAME/files/         what lies under the system's own files
 *   NAME/packages.json  {system, asked: [NAME], packages: {NAME: {version, record, files}}}
 */
#pragma once

#include "paddock/model/run.h"
#include "paddock/store/state.h"

#define LAYER_FILES "files"
#define LAYER_LIST_MAX_BYTES ((size_t)16 << 20)

/* A run with no workspace has a layer of its own, in its folder. The caller owns the result. */
char *layer_path(const struct state *state, const struct run *run) ALLOCATES;

/*
 * Opens the current generation, which is not removed while the caller has that open. Sets `*path`,
 * for the caller to own. Returns -1 if there is none.
 */
int layer_hold(const char *layer, char **path);

/* Its packages.json, for the caller to own. That of no generation is empty. */
json_object *layer_read_list(int generation);

/* Fills the folder of a new generation's files, and changes its list. */
typedef int layer_fill_fn(const void *subject, int files, json_object *list, struct error *err);

/* Makes the next generation from the current one. One that fails leaves the layer as it was. */
int layer_extend(const char *layer, layer_fill_fn *fill, const void *subject, struct error *err);

/* A list of {name, version, system}, for the caller to own. */
json_object *layers_list(const struct state *state, const char *workspace);

/* Later runs start with no packages. Live ones keep theirs. */
int layers_clear(const struct state *state, const char *workspace, struct error *err);

/* Removes the generations that are neither current nor held, of every workspace. */
int layers_sweep(const struct state *state, struct error *err);
