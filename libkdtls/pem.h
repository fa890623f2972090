/* SPDX-License-Identifier: MIT */
/* Certificates and private keys out of PEM or DER files. */
#ifndef LIBKDTLS_PEM_H
#define LIBKDTLS_PEM_H

#include <openssl/x509.h>

#include "file.h"

/* Every certificate in @file, which is at least one. */
struct stack_st_X509 *kdtls_parse_certs(const struct kdtls_file *file, struct kdtls_error *err);
void kdtls_certs_free(struct stack_st_X509 *certs);

/* The one private key in @file. */
EVP_PKEY *kdtls_parse_key(const struct kdtls_file *file, struct kdtls_error *err);

#endif /* LIBKDTLS_PEM_H */
