/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_CRYPTO_SELFTEST_H
#define _KDTLS_CRYPTO_SELFTEST_H

#include "crypto/key.h"

/* Returns 0, -EBADMSG if @backend disagrees with the crypto API, or why that could not be used. */
int kdtls_selftest(const struct kdtls_cipher *cipher, enum kdtls_backend backend);

#endif /* _KDTLS_CRYPTO_SELFTEST_H */
