/* Sizes, durations and numbers as people type and read them. */
#pragma once

#include "paddock/base/error.h"

#include <stdint.h>

#define KIB INT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

#define SECOND_MS INT64_C(1000)
#define MINUTE_MS (60 * SECOND_MS)
#define HOUR_MS (60 * MINUTE_MS)
#define DAY_MS (24 * HOUR_MS)

#define UNIT_TEXT_SIZE 32

/* "512M", "4g", "1.5 GiB" or bytes. Every unit is a power of 1024. */
int size_parse(const char *text, int64_t *bytes, struct error *err);

/* "90s", "10m", "1h30m", "250ms", "7d" or seconds. */
int duration_parse(const char *text, int64_t *ms, struct error *err);

/* A decimal such as "1.5", in thousandths. */
int milli_parse(const char *text, int64_t *thousandths, struct error *err);

int count_parse(const char *text, int64_t *count, struct error *err);

/* Each writes a few characters, such as "412M", "4.2G" or "4m12s", and returns `text`. */
const char *size_format(int64_t bytes, char text[UNIT_TEXT_SIZE]);
const char *duration_format(int64_t ms, char text[UNIT_TEXT_SIZE]);

/* Time left as on a timer: "4:18" or "11:59:03". */
const char *countdown_format(int64_t ms, char text[UNIT_TEXT_SIZE]);
