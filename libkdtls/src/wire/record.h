/* SPDX-License-Identifier: MIT */
/*
 * Record encryption in user space. On the wire, only DTLS 1.3 epoch 2 uses it. Records of other
 * epochs are encrypted only for OpenSSL to read, inside the process.
 */
#ifndef LIBKDTLS_WIRE_RECORD_H
#define LIBKDTLS_WIRE_RECORD_H

#include <openssl/types.h>

#include <core/record.h>
#include <core/schedule.h>

/* The most bytes that a header and encryption add, not counting a connection ID. */
#define KDTLS_RECORD_OVERHEAD (KDTLS_CLASSIC_HEADER_LEN + 8 + KDTLS_MAX_TAG_LEN)
#define KDTLS_RECORD_SIZE (KDTLS_CLASSIC_HEADER_LEN + KDTLS_MAX_CIPHERTEXT)

/**
 * struct kdtls_traffic_keys - the keys of one direction in one epoch
 * @cipher: the AEAD; the rest is not set while this is NULL
 * @keys: the AEAD key, the IV and the key for record number masks
 * @aead: keyed once, since that costs more than encrypting a record
 * @mask: likewise for the masks; NULL in DTLS 1.2
 */
struct kdtls_traffic_keys {
	const struct kdtls_cipher *cipher;
	struct kdtls_keys keys;
	EVP_CIPHER_CTX *aead;
	EVP_CIPHER_CTX *mask;
};

/* A record before encryption, or after decryption. */
struct kdtls_plaintext {
	u8 type;
	u16 epoch;
	u64 seq;
	const u8 *content;
	size_t len;
};

/* These replace any keys that @traffic has. If they fail, it has none. */
bool kdtls_traffic_keys_init_1_2(struct kdtls_traffic_keys *traffic,
				 const struct kdtls_cipher *cipher, const u8 *secret);
bool kdtls_traffic_keys_init_1_3(struct kdtls_traffic_keys *traffic,
				 const struct kdtls_cipher *cipher, const u8 *secret);
/* Frees and wipes the keys, if there are any. */
void kdtls_traffic_keys_clear(struct kdtls_traffic_keys *traffic);

/* Writes @plain to @record unencrypted, with a DTLS 1.2 header, and returns its length. */
int kdtls_plaintext_write(const struct kdtls_plaintext *plain, u16 version, u8 *record);

/*
 * Encrypts @plain into @record, and returns its length or -1. The epoch selects the DTLS
 * version. @cid is for DTLS 1.3, and may be NULL.
 */
int kdtls_hs_encrypt(const struct kdtls_traffic_keys *traffic, const struct kdtls_plaintext *plain,
		     const struct dtls_cid *cid, u8 *record);

/* Decrypts a DTLS 1.3 record in place. @expected is the next sequence number expected. */
bool kdtls_hs_decrypt(const struct kdtls_traffic_keys *traffic, const struct kdtls_header *header,
		      u8 *record, u64 expected, struct kdtls_plaintext *plain);
/* The same for a DTLS 1.2 record that has no connection ID. */
bool kdtls_hs_decrypt_1_2(const struct kdtls_traffic_keys *traffic,
			  const struct kdtls_header *header, u8 *record,
			  struct kdtls_plaintext *plain);

#endif /* LIBKDTLS_WIRE_RECORD_H */
