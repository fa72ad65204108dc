/* What the library that a run's programs preload has in common with the rest of Paddock. */
#pragma once

#define PRELOAD_FILE "/paddock/preload.so"

/* A link to that. AddressSanitizer stops unless the first library's name has that of its own. */
#define PRELOAD_PATH "/paddock/before-libasan.so"

/* Is loaded with it if it is there: a link for an image whose C library has dlsym() in libdl. */
#define PRELOAD_LIBDL "/paddock/libdl.so"

/* As a call's sixth argument: it has failed at a wall, and the keeper is to have a look. */
#define PRELOAD_MARK 0x70616464

/* Names the folder that stands for /dev/shm, in a run that has no mounts. */
#define PRELOAD_MEMORY_VARIABLE "PADDOCK_SHM"
