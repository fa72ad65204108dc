/* A run's output as an asciicast, in version 2 of that format. */
#pragma once

#include "paddock/client/dossier.h"

#include <stdio.h>

void cast_write(const struct dossier *dossier, FILE *out);
