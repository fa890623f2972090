/* SPDX-License-Identifier: MIT */
/* A keyring payload of fingerprints, which the library writes and kdtlsd reads. */
#ifndef LIBKDTLS_UTIL_PIN_PAYLOAD_H
#define LIBKDTLS_UTIL_PIN_PAYLOAD_H

#include <linux/kdtls.h>

/* The number is the format's version. */
#define KDTLS_PINS_BEGIN DTLS_KEY_PINS_MARK "1-----\n"
#define KDTLS_PINS_END "-----END KDTLS FINGERPRINTS 1-----\n"
/* Each line between those has this many hex digits. */
#define KDTLS_PIN_DIGITS 64

#endif /* LIBKDTLS_UTIL_PIN_PAYLOAD_H */
