/* SPDX-License-Identifier: MIT */
/* The keys of DTLS 1.2: RFC 5246 6.3. */
#ifndef LIBKDTLS_WIRE_KEY_BLOCK_H
#define LIBKDTLS_WIRE_KEY_BLOCK_H

#include <core/cipher.h>

#define KDTLS_MASTER_LEN 48

/*
 * Writes one end's key and then its IV to @secret. @hash names the PRF's, and @randoms has the
 * server's and then the client's.
 */
bool kdtls_key_block_secret(const struct kdtls_cipher *cipher, const char *hash,
			    const u8 master[KDTLS_MASTER_LEN], const void *randoms, bool is_servers,
			    u8 *secret);

#endif /* LIBKDTLS_WIRE_KEY_BLOCK_H */
