/* SPDX-License-Identifier: MIT */
/* Decrypting private keys and PKCS #12 with a file's password. */
#ifndef LIBKDTLS_UTIL_ENCRYPTED_H
#define LIBKDTLS_UTIL_ENCRYPTED_H

#include "util/pem.h"

/* Each appends what the @len bytes at @der hold to @objects. Messages point to @place. */
int kdtls_decrypt_pkcs8(struct kdtls_objects *objects, const struct kdtls_object *place,
			const u8 *der, long len, struct kdtls_error *err);
int kdtls_decrypt_pkcs12(struct kdtls_objects *objects, const struct kdtls_object *place,
			 const u8 *der, long len, struct kdtls_error *err);
/* @dek_info is the value of the PEM header of that name. This overwrites @der. */
int kdtls_decrypt_traditional(struct kdtls_objects *objects, const struct kdtls_object *place,
			      const char *dek_info, u8 *der, long len, struct kdtls_error *err);

#endif /* LIBKDTLS_UTIL_ENCRYPTED_H */
