// SPDX-License-Identifier: GPL-2.0-only
/* Filling and wiping each CPU's cache of expanded AES keys. */
#include <linux/cpuhotplug.h>
#include <linux/topology.h>
#include <linux/vmalloc.h>

#include "crypto/aes_cache.h"

DEFINE_PER_CPU(struct kdtls_aes_cache *, kdtls_aes_cache);
unsigned int kdtls_aes_bits __ro_after_init;
unsigned int kdtls_aes_slot_size __ro_after_init;
static int hotplug_state;

/* Runs before the CPU starts. A virtual machine may have hundreds that never do. */
static int kdtls_aes_cache_prepare(unsigned int cpu)
{
	struct kdtls_aes_cache *cache = per_cpu(kdtls_aes_cache, cpu);

	if (cache)
		return 0;
	cache = vzalloc_node(struct_size(cache, slots, KDTLS_AES_SLOTS * kdtls_aes_slot_size),
			     cpu_to_node(cpu));
	if (!cache)
		return -ENOMEM;
	raw_spin_lock_init(&cache->lock);
	/* Pairs with kdtls_aes_cache_remove_key(). */
	smp_store_release(&per_cpu(kdtls_aes_cache, cpu), cache);
	return 0;
}

int __init kdtls_aes_cache_init(unsigned int bits)
{
	int state;

	kdtls_aes_bits = bits;
	kdtls_aes_slot_size = ALIGN(KDTLS_AES_KEY_SIZE(bits), SMP_CACHE_BYTES);
	state = cpuhp_setup_state(CPUHP_BP_PREPARE_DYN, "net/kdtls:prepare",
				  kdtls_aes_cache_prepare, NULL);
	if (state < 0) {
		kdtls_aes_cache_destroy();
		return state;
	}
	hotplug_state = state;
	return 0;
}

/* No key may exist, so every slot has been wiped. */
void kdtls_aes_cache_destroy(void)
{
	int cpu;

	if (hotplug_state)
		cpuhp_remove_state_nocalls(hotplug_state);
	hotplug_state = 0;
	for_each_possible_cpu(cpu) {
		vfree(per_cpu(kdtls_aes_cache, cpu));
		per_cpu(kdtls_aes_cache, cpu) = NULL;
	}
}

struct kdtls_aes_key *kdtls_aes_cache_expand(struct kdtls_key *key)
{
	struct kdtls_aes_cache *cache = __this_cpu_read(kdtls_aes_cache);
	static atomic64_t last_serial;
	struct kdtls_aes_key *slot;
	unsigned long flags;

	lockdep_assert_preemption_disabled();

	/* Only keys that are used get a number, so that those in use rarely share a slot. */
	if (!key->serial)
		key->serial = atomic64_inc_return(&last_serial);
	slot = kdtls_aes_cache_slot(cache, key->serial);
	raw_spin_lock_irqsave(&cache->lock, flags);
	kdtls_aes_call(kdtls_aes_bits, kdtls_aes_expand, slot, key->keys.key, key->keys.mask_key,
		       key->keys.iv, key->cipher->key_len, key->cipher->tag_len);
	WRITE_ONCE(cache->serials[key->serial % KDTLS_AES_SLOTS], key->serial);
	raw_spin_unlock_irqrestore(&cache->lock, flags);
	return slot;
}

/* Wipes every CPU's copy of @key. */
void kdtls_aes_cache_remove_key(const struct kdtls_key *key)
{
	unsigned int index = key->serial % KDTLS_AES_SLOTS;
	struct kdtls_aes_cache *cache;
	unsigned long flags;
	int cpu;

	if (!key->serial)
		return;
	for_each_possible_cpu(cpu) {
		/* Pairs with kdtls_aes_cache_prepare(). */
		cache = smp_load_acquire(&per_cpu(kdtls_aes_cache, cpu));
		if (!cache || READ_ONCE(cache->serials[index]) != key->serial)
			continue;
		raw_spin_lock_irqsave(&cache->lock, flags);
		if (cache->serials[index] == key->serial) {
			memzero_explicit(kdtls_aes_cache_slot(cache, index), kdtls_aes_slot_size);
			WRITE_ONCE(cache->serials[index], 0);
		}
		raw_spin_unlock_irqrestore(&cache->lock, flags);
	}
}
