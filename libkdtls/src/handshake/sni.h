/* SPDX-License-Identifier: MIT */
/* Selecting this end's certificate by server name indication (SNI). */
#ifndef LIBKDTLS_HANDSHAKE_SNI_H
#define LIBKDTLS_HANDSHAKE_SNI_H

#include "config/config.h"

/* Also fails if OpenSSL rejects any of the certificates. */
int kdtls_sni_setup(struct kdtls_config *config, struct kdtls_error *err);

#endif /* LIBKDTLS_HANDSHAKE_SNI_H */
