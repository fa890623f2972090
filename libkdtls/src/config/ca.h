/* SPDX-License-Identifier: MIT */
/* The CAs, CRLs and fingerprints that a configuration trusts. */
#ifndef LIBKDTLS_CONFIG_CA_H
#define LIBKDTLS_CONFIG_CA_H

#include "config/config.h"

/* Fails because shared CAs cannot be combined with others. */
int kdtls_ca_fail_mixed(struct kdtls_error *err);
/* Fails if there are CRLs that no handshake would check. */
int kdtls_ca_check_crls(const struct kdtls_config *config, struct kdtls_error *err);
/* Fails if @name is malformed, is required but NULL, or cannot be checked without a CA. */
int kdtls_ca_check_peer_name(const struct kdtls_config *config, enum dtls_role role,
			     const char *name, struct kdtls_error *err);
void kdtls_ca_sort_pins(struct kdtls_config *config);
/* There must be at least one fingerprint, and they must be sorted. */
bool kdtls_ca_has_pin(const struct kdtls_config *config, const u8 digest[KDTLS_DIGEST_LEN]);
/* Loads the system's roots if a client would need them. The caller holds @config->lock. */
int kdtls_ca_load_system_roots(struct kdtls_config *config, struct kdtls_error *err);

#endif /* LIBKDTLS_CONFIG_CA_H */
