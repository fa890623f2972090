/* SPDX-License-Identifier: MIT */
/* The system's crypto policy, which the system's OpenSSL reads from openssl.cnf. */
#ifndef LIBKDTLS_CONFIG_SYSTEM_POLICY_H
#define LIBKDTLS_CONFIG_SYSTEM_POLICY_H

#include "config/config.h"

/* Removes the suites and versions that it forbids from @config, and fails if none is left. */
int kdtls_system_policy_limit_suites(struct kdtls_config *config, struct kdtls_error *err);

#endif /* LIBKDTLS_CONFIG_SYSTEM_POLICY_H */
