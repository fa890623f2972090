/* SPDX-License-Identifier: MIT */
/* Builds a libkdtls configuration from a request and the policy. */
#ifndef KDTLSD_CONFIG_BUILDER_H
#define KDTLSD_CONFIG_BUILDER_H

#include "policy.h"
#include "request.h"

/* The payloads of a request's keys: first the identities, then the CAs. */
struct key_payloads;

/* Reads through the handle @fd, so it may block. The kernel refuses keys that we may not read. */
struct key_payloads *key_payloads_read(const struct request *request, int fd,
				       struct kdtls_error *err);
/* Zeroes the keys before freeing them. @payloads may be NULL. */
void key_payloads_free(struct key_payloads *payloads);

/* Whether the configuration may depend on the policy's CAs or the system's roots. */
bool config_builder_needs_policy_ca(const struct request *request);
/*
 * Returns a string that is equal only for requests that may share a configuration, or NULL if
 * memory is short. The caller frees it.
 */
char *config_builder_cache_key(const struct request *request, const struct policy *policy);
/* Makes no call on a handle, so it may run under a lock. */
struct kdtls_config *config_builder_build(const struct request *request,
					  const struct policy *policy,
					  const struct key_payloads *payloads,
					  struct kdtls_error *err);

#endif /* KDTLSD_CONFIG_BUILDER_H */
