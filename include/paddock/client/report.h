/* A run as a report in Markdown. None of the run's text can act as markup, or on a terminal. */
#pragma once

#include "paddock/client/dossier.h"

#include <stdio.h>

void report_write(const struct dossier *dossier, FILE *out);
