/* SPDX-License-Identifier: GPL-2.0-only */
/* Expanded AES keys. Each CPU caches some, so that an idle connection needs none. */
#ifndef _KDTLS_CRYPTO_AES_CACHE_H
#define _KDTLS_CRYPTO_AES_CACHE_H

#include <linux/percpu.h>
#include <linux/spinlock.h>

#include "crypto/aes/aes.h"
#include "crypto/key.h"

#define KDTLS_AES_SLOTS 256

/**
 * struct kdtls_aes_cache - one CPU's keys; lasts from its first start until the module is unloaded
 * @lock: is held to replace a slot's key, which only this CPU does, and to wipe it, which any CPU
 *	does once the key is out of use. So this CPU needs no lock to use a key that it finds here
 * @serials: of the key in each slot, or 0. A key's slot follows from its serial
 * @slots: of kdtls_aes_slot_size bytes each
 */
struct kdtls_aes_cache {
	raw_spinlock_t lock; /* inside an FPU section, which may be a softirq's */
	u64 serials[KDTLS_AES_SLOTS];
	u8 slots[] ____cacheline_aligned;
};

DECLARE_PER_CPU(struct kdtls_aes_cache *, kdtls_aes_cache);
/* The width in use. Both are fixed before the first socket exists. */
extern unsigned int kdtls_aes_bits;
extern unsigned int kdtls_aes_slot_size;

int kdtls_aes_cache_init(unsigned int bits);
void kdtls_aes_cache_destroy(void);
struct kdtls_aes_key *kdtls_aes_cache_expand(struct kdtls_key *key);
void kdtls_aes_cache_remove_key(const struct kdtls_key *key);

static __always_inline struct kdtls_aes_key *kdtls_aes_cache_slot(struct kdtls_aes_cache *cache,
								  u64 serial)
{
	return (void *)&cache->slots[serial % KDTLS_AES_SLOTS * kdtls_aes_slot_size];
}

/* Needs an FPU section. The result is valid until that ends, and no other key may be got in it. */
static __always_inline struct kdtls_aes_key *kdtls_aes_cache_get(struct kdtls_key *key)
{
	struct kdtls_aes_cache *cache = __this_cpu_read(kdtls_aes_cache);
	u64 serial = key->serial;

	if (likely(serial && READ_ONCE(cache->serials[serial % KDTLS_AES_SLOTS]) == serial))
		return kdtls_aes_cache_slot(cache, serial);
	return kdtls_aes_cache_expand(key);
}

#endif /* _KDTLS_CRYPTO_AES_CACHE_H */
