// SPDX-License-Identifier: MIT
#include <string.h>

#include "pins.h"
#include "util/pin_payload.h"

bool pins_are_in(const char *payload, size_t len)
{
	return len >= strlen(KDTLS_PINS_BEGIN) &&
	       !memcmp(payload, KDTLS_PINS_BEGIN, strlen(KDTLS_PINS_BEGIN));
}

bool pins_add(struct kdtls_config *config, const char *payload, size_t len)
{
	size_t at = strlen(KDTLS_PINS_BEGIN);
	char pin[KDTLS_PIN_DIGITS + 1] = "";

	do {
		if (len <= at + KDTLS_PIN_DIGITS || payload[at + KDTLS_PIN_DIGITS] != '\n')
			return false;
		memcpy(pin, payload + at, KDTLS_PIN_DIGITS);
		if (kdtls_config_add_fingerprint(config, pin, NULL))
			return false;
		at += KDTLS_PIN_DIGITS + 1;
	} while (len - at != strlen(KDTLS_PINS_END));
	return !memcmp(payload + at, KDTLS_PINS_END, len - at);
}
