/* SPDX-License-Identifier: MIT */
/* The key exchange groups that a configuration allows. */
#ifndef LIBKDTLS_CONFIG_GROUPS_H
#define LIBKDTLS_CONFIG_GROUPS_H

#include "config/config.h"

/* Applies the system's policy and the order of preference, as @config is frozen. */
int kdtls_groups_setup(struct kdtls_config *config, struct kdtls_error *err);

/*
 * Returns 1 if the frozen @config allows @group, which is from SSL_get_negotiated_group(), 0 if it
 * does not, and -1 if out of memory. Takes @config->lock.
 */
int kdtls_groups_allow(struct kdtls_config *config, int group);

#endif /* LIBKDTLS_CONFIG_GROUPS_H */
