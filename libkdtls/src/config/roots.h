/* SPDX-License-Identifier: MIT */
/* The system's root CAs, and the CRLs that are stored with them. */
#ifndef LIBKDTLS_CONFIG_ROOTS_H
#define LIBKDTLS_CONFIG_ROOTS_H

#include "config/config.h"

/* Sets @config->system_roots and @config->crls. */
int kdtls_roots_load(struct kdtls_config *config, struct kdtls_error *err);
/* Reads the CRLs of @issuer from the system's hashed directories, and adds them to @crls. */
int kdtls_roots_find_crls(const X509_NAME *issuer, struct stack_st_X509_CRL **crls,
			  struct kdtls_error *err);

#endif /* LIBKDTLS_CONFIG_ROOTS_H */
