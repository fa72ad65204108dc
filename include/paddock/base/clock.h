/* Clocks and timestamps, all in milliseconds. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define TIME_TEXT_SIZE 40

int64_t clock_wall_ms(void);  /* since the epoch; can be stepped */
int64_t clock_awake_ms(void); /* steady, and still while the machine sleeps */
int64_t clock_boot_ms(void);  /* steady, and counts sleep */

/* Writes ISO 8601 in UTC, as 2026-12-25T14:06:02.113Z, and returns `text`. */
const char *time_format(int64_t wall_ms, char text[TIME_TEXT_SIZE]);

/* Writes the local time by a strftime format, and returns `text`. */
const char *time_format_local(int64_t wall_ms, const char *format, char text[TIME_TEXT_SIZE])
	__attribute__((format(strftime, 2, 0)));

/* Reads an ISO 8601 date with an optional time and offset. Without an offset it is UTC. */
bool time_parse(const char *text, int64_t *wall_ms);

/* Parses what a person types, which is in local time, as all that they are shown is. */
bool time_parse_local(const char *text, int64_t *wall_ms);

static inline int64_t time_ns(struct timespec time)
{
	return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}
