// SPDX-License-Identifier: GPL-2.0-only
/*
 * ChaCha20-Poly1305 (RFC 8439 2.8) from the kernel's ChaCha20 and Poly1305. The kernel's own
 * combination of the two takes only a 64-bit nonce.
 */
#include <crypto/algapi.h>

#include "compat/compat.h"
#include "compat/crypto.h"
#include "core/record.h"
#include "crypto/chacha_poly.h"

/* The library computes a lone block without vector instructions, which costs more than two. */
#define MIN_STREAM (2 * CHACHA_BLOCK_SIZE)
/* Poly1305's key is in block 0. This much key stream for the text comes with it. */
#define MAX_HEAD (3 * CHACHA_BLOCK_SIZE)

static const u8 zeros[CHACHA_BLOCK_SIZE + MAX_HEAD];

/* @iv is the block counter and then the nonce. */
static __always_inline void kdtls_chacha_init(struct chacha_state *state, const u8 *key,
					      const u8 *iv)
{
	chacha_init_consts(kdtls_chacha_state(state));
	memcpy(&state->x[4], key, CHACHA_KEY_SIZE);
	memcpy(&state->x[12], iv, CHACHA_IV_SIZE);
	le32_to_cpu_array(&state->x[4], CHACHA_STATE_WORDS - 4);
}

/* RFC 9147 4.2.3 */
void kdtls_chacha_mask(const struct kdtls_key *key, const u8 *sample, u8 mask[2])
{
	struct chacha_state state;
	u8 stream[MIN_STREAM] __kdtls_uninitialized;

	kdtls_chacha_init(&state, key->keys.mask_key, sample);
#ifdef KDTLS_HAVE_CHACHA_LIBRARY
	chacha20_crypt(kdtls_chacha_state(&state), stream, zeros, sizeof(stream));
#else
	chacha20_block(kdtls_chacha_state(&state), stream);
#endif
	memcpy(mask, stream, 2);
	memzero_explicit(&state, sizeof(state));
	memzero_explicit(stream, sizeof(stream));
}

#ifdef KDTLS_HAVE_CHACHA_LIBRARY
/**
 * struct kdtls_chacha - the secrets of one record; on the stack, and wiped after it
 * @state: at the block after @stream
 * @stream: block 0, and the key stream for the head of the text
 * @head_len: how much of the text that is
 */
struct kdtls_chacha {
	struct chacha_state state;
	u8 stream[CHACHA_BLOCK_SIZE + MAX_HEAD];
	unsigned int head_len;
};

static __always_inline void kdtls_chacha_start(struct kdtls_chacha *chacha,
					       const struct kdtls_key *key, u64 number,
					       unsigned int len)
{
	u8 iv[CHACHA_IV_SIZE] = {};

	kdtls_nonce(iv + sizeof(iv) - KDTLS_NONCE_LEN, key->keys.iv, number);
	kdtls_chacha_init(&chacha->state, key->keys.key, iv);
	memzero_explicit(iv, sizeof(iv));

	chacha->head_len = min_t(unsigned int, len, MAX_HEAD);
	/* Do not leave a lone block for the rest. */
	if (len > MAX_HEAD && len <= MAX_HEAD + CHACHA_BLOCK_SIZE)
		chacha->head_len -= CHACHA_BLOCK_SIZE;
	chacha20_crypt(kdtls_chacha_state(&chacha->state), chacha->stream, zeros,
		       CHACHA_BLOCK_SIZE + round_up(chacha->head_len ?: 1, CHACHA_BLOCK_SIZE));
}

static __always_inline void kdtls_chacha_xor(struct kdtls_chacha *chacha, u8 *dst, const u8 *src,
					     unsigned int len)
{
	unsigned int head_len = chacha->head_len;

	crypto_xor_cpy(dst, src, chacha->stream + CHACHA_BLOCK_SIZE, head_len);
	if (len > head_len)
		chacha20_crypt(kdtls_chacha_state(&chacha->state), dst + head_len, src + head_len,
			       len - head_len);
}

/* Hashes the whole blocks of @data. Pads the rest into @rest, and returns its length. */
static __always_inline unsigned int kdtls_chacha_hash(struct poly1305_desc_ctx *poly,
						      const u8 *data, unsigned int len, u8 *rest)
{
	unsigned int whole = round_down(len, POLY1305_BLOCK_SIZE);

	if (whole)
		poly1305_update(poly, data, whole);
	if (whole == len)
		return 0;
	memset(rest, 0, POLY1305_BLOCK_SIZE);
	memcpy(rest, data + whole, len - whole);
	return POLY1305_BLOCK_SIZE;
}

/* Poly1305 gets only whole blocks, in few calls, since each may open an FPU section. */
static __always_inline void kdtls_chacha_tag(const struct kdtls_chacha *chacha,
					     const struct kdtls_run *run, const u8 *aad,
					     const u8 *ciphertext, u8 *tag)
{
	struct poly1305_desc_ctx poly __kdtls_uninitialized;
	u8 rest[2 * POLY1305_BLOCK_SIZE];
	unsigned int len;

	poly1305_init(&poly, chacha->stream);
	if (kdtls_chacha_hash(&poly, aad, run->aad_len, rest))
		poly1305_update(&poly, rest, POLY1305_BLOCK_SIZE);
	len = kdtls_chacha_hash(&poly, ciphertext, run->len, rest);
	put_unaligned_le64(run->aad_len, rest + len);
	put_unaligned_le64(run->len, rest + len + sizeof(u64));
	poly1305_update(&poly, rest, len + POLY1305_BLOCK_SIZE);
	/* This also wipes @poly. */
	poly1305_final(&poly, tag);
}

void kdtls_chacha_encrypt(const struct kdtls_key *key, const struct kdtls_run *run,
			  const struct kdtls_run_record *record)
{
	struct kdtls_chacha chacha __kdtls_uninitialized;

	kdtls_chacha_start(&chacha, key, record->number, run->len);
	kdtls_chacha_xor(&chacha, record->dst, record->dst, run->len);
	kdtls_chacha_tag(&chacha, run, record->aad, record->dst, record->dst + run->len);
	memzero_explicit(&chacha, sizeof(chacha));
}

bool kdtls_chacha_decrypt(const struct kdtls_key *key, const struct kdtls_run *run,
			  const struct kdtls_run_record *record)
{
	u8 tag[POLY1305_DIGEST_SIZE];
	struct kdtls_chacha chacha __kdtls_uninitialized;
	bool authentic;

	kdtls_chacha_start(&chacha, key, record->number, run->len);
	kdtls_chacha_tag(&chacha, run, record->aad, record->src, tag);
	authentic = !crypto_memneq(tag, record->src + run->len, sizeof(tag));
	kdtls_chacha_xor(&chacha, record->dst, record->src, run->len);
	memzero_explicit(&chacha, sizeof(chacha));
	memzero_explicit(tag, sizeof(tag));
	return authentic;
}
#endif /* KDTLS_HAVE_CHACHA_LIBRARY */
