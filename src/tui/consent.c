#include "paddock/tui/consent.h"

bool consent_is_awake(struct consent *consent, int64_t now_ms)
{
	consent->is_awake |= now_ms - consent->last_key_ms >= CONSENT_QUIET_MS;
	return consent->is_awake;
}

enum consent_result consent_key(struct consent *consent, struct key key, int64_t now_ms)
{
	bool was_awake = consent_is_awake(consent, now_ms);
	bool was_confirming = consent->confirming;

	consent->last_key_ms = now_ms;
	consent->confirming = false;
	if (key.is_pasted)
		return CONSENT_IGNORED;
	if (was_confirming)
		return key.code == PRESS_ENTER ? CONSENT_ALLOW : CONSENT_IGNORED;
	if (!was_awake)
		return key.code == PRESS_ESCAPE ? CONSENT_OTHER_KEY : CONSENT_IGNORED;
	if (key.code != 'y')
		return CONSENT_OTHER_KEY;
	consent->confirming = consent->is_seen;
	return consent->is_seen ? CONSENT_IGNORED : CONSENT_UNSEEN;
}
