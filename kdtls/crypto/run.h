/* SPDX-License-Identifier: GPL-2.0-only */
/* A run: records of one length that a cipher takes together. */
#ifndef _KDTLS_CRYPTO_RUN_H
#define _KDTLS_CRYPTO_RUN_H

#include <linux/types.h>

#define KDTLS_RUN_RECORDS 32
/* The most text between kdtls_aead_begin() and kdtls_aead_end(), which may disable preemption */
#define KDTLS_RUN_BYTES 19456
/* How far a cipher may reach past the end of a buffer; see struct kdtls_run_record */
#define KDTLS_RUN_SLACK 16

/**
 * struct kdtls_run_record - one record of a run
 * @src: to encrypt, the plaintext; it is @dst, or has KDTLS_RUN_SLACK readable bytes after it.
 *	To decrypt, the ciphertext and the tag, and nothing past the tag is read
 * @dst: to encrypt, gets the ciphertext and the tag, and nothing past the tag is touched.
 *	To decrypt, gets the plaintext, whether or not it is authentic. It is then @src, or else
 *	may begin where the previous record's ends; KDTLS_RUN_SLACK bytes after it are clobbered,
 *	unless they are a later record's
 * @aad: the additional data, with KDTLS_RUN_SLACK readable bytes after it. It may lie in
 *	front of @dst
 * @number: is XORed into the end of the key's IV to make the nonce
 * @mask: result: the record number mask (RFC 9147 4.2.3), in the order of its bytes
 * @last: result of decrypting with @split_last: the last byte of the plaintext
 */
struct kdtls_run_record {
	const u8 *src;
	u8 *dst;
	const u8 *aad;
	u64 number;
	u8 mask[2];
	u8 last;
};

/**
 * struct kdtls_run - what the records have in common
 * @records: 1 to KDTLS_RUN_RECORDS of them
 * @count: how many
 * @len: of each ciphertext, without the tag; may be 0 unless @split_last
 * @aad_len: of each AAD; at least 1
 * @split_last: the last byte of each plaintext, its content type, is not in the buffer, which
 *	has @len - 1 bytes. So the contents of a run can lie end to end
 * @last: that byte, when encrypting
 * @want_masks: encrypting also sets each record's mask, from its new ciphertext
 */
struct kdtls_run {
	struct kdtls_run_record *records;
	unsigned int count;
	unsigned int len;
	unsigned int aad_len;
	bool split_last;
	u8 last;
	bool want_masks;
};

#endif /* _KDTLS_CRYPTO_RUN_H */
