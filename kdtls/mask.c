// SPDX-License-Identifier: GPL-2.0-only
/*
 * An expanded AES key takes 1 KiB, and two would be a quarter of an idle connection.
 * Expanding one is cheap, so each CPU keeps only the few that it has used last.
 */
#include <crypto/aes.h>
#include <crypto/internal/cipher.h>
#include <linux/percpu.h>

#include "compat/crypto.h"
#include "core/record.h"
#include "mask.h"

/* For each key length, since a short key would not overwrite all of a long one. */
#define SLOTS 8

/**
 * struct slot - one expanded key
 * @lock: covers the rest. Other CPUs take it only to wipe a key
 * @owner: whose key @aes has, or NULL; also read without the lock
 * @aes: a ninth of the cost of the AES library, which uses no CPU instructions
 */
struct slot {
	spinlock_t lock; /* innermost */
	const struct kdtls_mask *owner;
	struct crypto_cipher *aes;
};

static DEFINE_PER_CPU(struct slot[2 * SLOTS], slots);
static DEFINE_MUTEX(setup_lock);
static bool slots_are_ready;

static int fill_slots(int cpu)
{
	struct slot *slot = per_cpu(slots, cpu), *end = slot + 2 * SLOTS;
	struct crypto_cipher *aes;

	lockdep_assert_held(&setup_lock);

	for (; slot < end; slot++) {
		if (slot->aes)
			continue;
		aes = crypto_alloc_cipher("aes", 0, 0);
		if (IS_ERR(aes))
			return PTR_ERR(aes);
		spin_lock_init(&slot->lock);
		slot->aes = aes;
	}
	return 0;
}

/* Not when the module loads: the CPU's own AES driver may come later. */
static int ready_slots(void)
{
	int cpu, err = 0;

	/* Pairs with the store below. */
	if (smp_load_acquire(&slots_are_ready))
		return 0;

	mutex_lock(&setup_lock);
	for_each_possible_cpu(cpu)
		err = err ?: fill_slots(cpu);
	/* Pairs with the load above. */
	smp_store_release(&slots_are_ready, !err);
	mutex_unlock(&setup_lock);
	return err;
}

int kdtls_mask_prepare(struct kdtls_mask *mask, const struct kdtls_cipher *cipher, const u8 *key)
{
	static atomic_t next_slot;
	int err;

	memcpy(mask->bytes, key, cipher->key_len);
	if (cipher->mode == KDTLS_MODE_CHACHA20_POLY1305) {
		le32_to_cpu_array(mask->words, ARRAY_SIZE(mask->words));
		return 0;
	}

	err = ready_slots();
	if (err)
		return err;
	mask->aes_len = cipher->key_len;
	mask->slot = (unsigned int)atomic_inc_return(&next_slot) % SLOTS;
	if (cipher->key_len > AES_KEYSIZE_128)
		mask->slot += SLOTS;
	return 0;
}

static noinline void chacha_mask(const struct kdtls_mask *mask, const u8 *ciphertext, u8 out[2])
{
	u8 block[CHACHA_BLOCK_SIZE];
	struct chacha_state state;

	/* The sample is the block counter and then the nonce, as is this IV. */
	chacha_init(kdtls_chacha_state(&state), mask->words, ciphertext);
	chacha20_block(kdtls_chacha_state(&state), block);
	memcpy(out, block, 2);
	memzero_explicit(&state, sizeof(state));
}

void kdtls_mask_compute(const struct kdtls_mask *mask, const u8 *ciphertext, u8 out[2])
{
	u8 block[KDTLS_MASK_SAMPLE_LEN];
	struct slot *slot;

	if (!mask->aes_len) {
		chacha_mask(mask, ciphertext, out);
		return;
	}

	slot = raw_cpu_ptr(&slots[mask->slot]);
	spin_lock(&slot->lock);
	if (unlikely(slot->owner != mask)) {
		WARN_ON_ONCE(crypto_cipher_setkey(slot->aes, mask->bytes, mask->aes_len));
		WRITE_ONCE(slot->owner, mask);
	}
	crypto_cipher_encrypt_one(slot->aes, block, ciphertext);
	spin_unlock(&slot->lock);
	memcpy(out, block, 2);
}

/* Wipes the expanded copies. The caller wipes @mask itself. */
void kdtls_mask_forget(const struct kdtls_mask *mask)
{
	static const u8 zeros[KDTLS_MAX_KEY_LEN] __aligned(16);
	struct slot *slot;
	int cpu;

	if (!mask->aes_len)
		return;
	for_each_possible_cpu(cpu) {
		slot = per_cpu_ptr(&slots[mask->slot], cpu);
		if (READ_ONCE(slot->owner) != mask)
			continue;
		spin_lock(&slot->lock);
		WARN_ON_ONCE(crypto_cipher_setkey(slot->aes, zeros, mask->aes_len));
		WRITE_ONCE(slot->owner, NULL);
		spin_unlock(&slot->lock);
	}
}

void kdtls_masks_destroy(void)
{
	int cpu, i;

	for_each_possible_cpu(cpu) {
		for (i = 0; i < 2 * SLOTS && per_cpu(slots, cpu)[i].aes; i++)
			crypto_free_cipher(per_cpu(slots, cpu)[i].aes);
	}
}

KDTLS_IMPORT_NS("CRYPTO_INTERNAL");
