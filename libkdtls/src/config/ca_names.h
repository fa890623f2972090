/* SPDX-License-Identifier: MIT */
/* The names of the CAs in a CertificateRequest, by which a client chooses its certificate. */
#ifndef LIBKDTLS_CONFIG_CA_NAMES_H
#define LIBKDTLS_CONFIG_CA_NAMES_H

#include "config/config.h"

int kdtls_ca_names_setup(struct kdtls_config *config, struct kdtls_error *err);

#endif /* LIBKDTLS_CONFIG_CA_NAMES_H */
