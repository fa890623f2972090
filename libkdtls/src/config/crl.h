/* SPDX-License-Identifier: MIT */
/* Lists of CRLs, and the kinds of CRL that are not supported. */
#ifndef LIBKDTLS_CONFIG_CRL_H
#define LIBKDTLS_CONFIG_CRL_H

#include "util/pem.h"

void kdtls_crls_free(struct stack_st_X509_CRL *crls);
/* These take a reference to each CRL, and create the stack if *@crls is NULL. */
bool kdtls_crls_add(struct stack_st_X509_CRL **crls, X509_CRL *crl);
bool kdtls_crls_add_all(struct stack_st_X509_CRL **crls, struct stack_st_X509_CRL *more);

/* Returns NULL if @crl is supported, or else its kind, such as "a delta CRL". */
const char *kdtls_crl_unsupported(const X509_CRL *crl);

#endif /* LIBKDTLS_CONFIG_CRL_H */
