/* SPDX-License-Identifier: MIT */
/*
 * A cache of libkdtls configurations, since building one costs more than a handshake. Equal
 * requests from the same user share an entry. Idle entries hold private keys, so only a few are
 * kept, and not for long. Any thread may call these.
 */
#ifndef KDTLSD_CONFIG_CACHE_H
#define KDTLSD_CONFIG_CACHE_H

#include "policy.h"
#include "request.h"

struct config_cache_entry;

/* Returns a reference, or NULL. Reads the keys through the handle @fd, so it may block. */
struct config_cache_entry *config_cache_get(const struct request *request, int fd,
					    const struct policy *policy, struct kdtls_error *err);
struct kdtls_config *config_cache_config(const struct config_cache_entry *entry);
/* @entry may be NULL. */
void config_cache_put(struct config_cache_entry *entry);

#define CONFIG_CACHE_IDLE_MS 10000
/* Frees the entries that have been idle for CONFIG_CACHE_IDLE_MS. Call it at that interval. */
void config_cache_expire(void);

#endif /* KDTLSD_CONFIG_CACHE_H */
