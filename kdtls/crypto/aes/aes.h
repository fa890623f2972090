/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * AES-GCM, AES-CCM and record number masks on the CPU's vector instructions. The code is compiled
 * once for each width, calls nothing, and needs an FPU section. Tests link it into a process.
 */
#ifndef _KDTLS_CRYPTO_AES_AES_H
#define _KDTLS_CRYPTO_AES_AES_H

#include "crypto/run.h"

#define KDTLS_AES_BLOCK 16
#define KDTLS_AES_COUNTERS 1280

/* How many powers of GCM's hash key a width uses, and the size of its expanded key */
#define KDTLS_AES_POWERS(bits) (10 * (bits) / 128)
#define KDTLS_AES_KEY_SIZE(bits) \
	(sizeof(struct kdtls_aes_key) + (11 * (bits) / 128) * KDTLS_AES_BLOCK)

/**
 * struct kdtls_aes_key - an expanded key; all zeros, or another key, before it is expanded
 * @rounds: the round keys. AES-128 leaves out 1 to 4
 * @mask_rounds: the same for record number masks
 * @iv: padded with zeros
 * @power_count: how many of @powers have been computed
 * @is_long: whether this is AES-256
 * @tag_len: 8 or 16
 * @folded: for each pair of vectors in a stride, the sums of the halves of their two powers
 * @powers: of GCM's hash key, from the highest down to the first, and then padding
 */
struct kdtls_aes_key {
	u8 rounds[15][KDTLS_AES_BLOCK];
	u8 mask_rounds[15][KDTLS_AES_BLOCK];
	u8 iv[KDTLS_AES_BLOCK];
	u64 power_count;
	u32 is_long;
	u32 tag_len;
	u8 folded[4][KDTLS_AES_BLOCK];
	u8 powers[][KDTLS_AES_BLOCK];
};

/**
 * struct kdtls_aes_result - what each entry point returns
 * @authentic: after decrypting, a bit for each record
 * @stack: its lowest stack address, so that the caller can wipe what the compiler has spilled
 */
struct kdtls_aes_result {
	u64 authentic;
	void *stack;
};

/* Block n is the number n, big-endian. */
extern const u8 kdtls_aes_counters[KDTLS_AES_COUNTERS][KDTLS_AES_BLOCK];

/* @iv has 12 bytes, and 4 more that can be read. */
typedef struct kdtls_aes_result kdtls_aes_expand_fn(struct kdtls_aes_key *key, const u8 *secret,
						    const u8 *mask_secret, const u8 *iv,
						    unsigned int key_len, unsigned int tag_len);
typedef struct kdtls_aes_result kdtls_aes_run_fn(struct kdtls_aes_key *key,
						 const struct kdtls_run *run);

kdtls_aes_expand_fn kdtls_aes_expand_128, kdtls_aes_expand_256, kdtls_aes_expand_512;
kdtls_aes_run_fn kdtls_aes_masks_128, kdtls_aes_masks_256, kdtls_aes_masks_512;
kdtls_aes_run_fn kdtls_gcm_encrypt_128, kdtls_gcm_encrypt_256, kdtls_gcm_encrypt_512;
kdtls_aes_run_fn kdtls_gcm_decrypt_128, kdtls_gcm_decrypt_256, kdtls_gcm_decrypt_512;
kdtls_aes_run_fn kdtls_ccm_encrypt_128, kdtls_ccm_encrypt_256, kdtls_ccm_encrypt_512;
kdtls_aes_run_fn kdtls_ccm_decrypt_128, kdtls_ccm_decrypt_256, kdtls_ccm_decrypt_512;

/* Zeroes the frame of the entry point that has just returned, and passes its verdict on. */
static __always_inline u32 kdtls_aes_finish(struct kdtls_aes_result result)
{
#ifdef __x86_64__
	void *at;

	/* The entry point has left ymm0 zero. */
	asm volatile("mov %%rsp, %0\n"
		     "1: sub $32, %0\n"
		     "vmovups %%ymm0, (%0)\n"
		     "cmp %1, %0\n"
		     "ja 1b"
		     : "=&r"(at)
		     : "r"(result.stack)
		     : "cc", "memory");
#elif defined(__aarch64__)
	void *at;

	asm volatile("mov %0, sp\n"
		     "1: stp xzr, xzr, [%0, #-16]!\n"
		     "cmp %0, %1\n"
		     "b.hi 1b"
		     : "=&r"(at)
		     : "r"(result.stack)
		     : "cc", "memory");
#endif
	return result.authentic;
}

/* Calls an entry point directly: an indirect call is dear on CPUs with retpolines. */
#ifdef __x86_64__
#define kdtls_aes_call(bits, name, ...)                                    \
	({                                                                 \
		unsigned int __bits = (bits);                              \
		kdtls_aes_finish(__bits == 128 ? name##_128(__VA_ARGS__) : \
				 __bits == 256 ? name##_256(__VA_ARGS__) : \
						 name##_512(__VA_ARGS__)); \
	})
#else
#define kdtls_aes_call(bits, name, ...) ((void)(bits), kdtls_aes_finish(name##_128(__VA_ARGS__)))
#endif

#endif /* _KDTLS_CRYPTO_AES_AES_H */
