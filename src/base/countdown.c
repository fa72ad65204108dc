#include "paddock/base/countdown.h"

#include "paddock/base/clock.h"
#include "paddock/base/mem.h"

void countdown_start(struct countdown *countdown, int64_t delay_ms)
{
	countdown->left_ms = countdown->holds ? MAX(delay_ms, 1) : 0;
	if (!countdown->holds)
		timer_start(&countdown->timer, delay_ms);
}

void countdown_hold(struct countdown *countdown, unsigned reason, bool held)
{
	countdown->holds = held ? countdown->holds | reason : countdown->holds & ~reason;
	if (countdown->holds && countdown->timer.armed) {
		timer_stop(&countdown->timer);
		countdown_start(countdown, countdown->timer.due_ms - clock_awake_ms());
	} else if (!countdown->holds && countdown->left_ms) {
		countdown_start(countdown, countdown->left_ms);
	}
}

void countdown_stop(struct countdown *countdown)
{
	timer_stop(&countdown->timer);
	countdown->left_ms = 0;
}
