/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_CRYPTO_BACKEND_H
#define _KDTLS_CRYPTO_BACKEND_H

#include "crypto/key.h"

int kdtls_backends_init(void);
void kdtls_backends_destroy(void);
enum kdtls_backend kdtls_backend_of(const struct kdtls_cipher *cipher);
/* For DTLS_INFO. A key of the cipher must have existed. */
const char *kdtls_backend_driver(const struct kdtls_cipher *cipher);

#endif /* _KDTLS_CRYPTO_BACKEND_H */
