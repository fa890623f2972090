/* SPDX-License-Identifier: MIT */
/*
 * Configurations, which cost more to make than a handshake does. Equal requests of one user
 * share one. Few that nobody holds are kept, and not for long, since they have private keys.
 */
#ifndef KDTLSD_CACHE_H
#define KDTLSD_CACHE_H

#include "policy.h"
#include "request.h"

struct cached;

/* Calls on the handle @fd. */
struct cached *cache_get(const struct request *request, int fd, const struct policy *policy,
			 struct kdtls_error *err);
struct kdtls_config *cached_config(const struct cached *cached);
/* Takes NULL. */
void cache_put(struct cached *cached);

#define CACHE_SWEEP_MS 10000
/* Frees those that have been idle for that long. Call it as often. */
void cache_sweep(void);

#endif /* KDTLSD_CACHE_H */
