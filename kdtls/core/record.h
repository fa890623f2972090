/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Record headers, nonces and inner plaintext: RFC 9147 4, RFC 6347 4.1 and RFC 9146. */
#ifndef _KDTLS_CORE_RECORD_H
#define _KDTLS_CORE_RECORD_H

#include "cipher.h"

enum kdtls_content_type {
	KDTLS_CHANGE_CIPHER_SPEC = 20,
	KDTLS_ALERT = 21,
	KDTLS_HANDSHAKE = 22,
	KDTLS_APPLICATION_DATA = 23,
	KDTLS_WITH_CID = 25, /* DTLS 1.2: the true type is inside */
	KDTLS_ACK = 26,
	KDTLS_PATH_CHECK = 27,
};

#define KDTLS_EPOCH_1_2 1
#define KDTLS_EPOCH_HANDSHAKE 2
#define KDTLS_EPOCH_APPLICATION 3

/* The classic header is that of DTLS 1.2, and of epoch 0 in DTLS 1.3. An ID lengthens either. */
#define KDTLS_CLASSIC_HEADER_LEN 13
/* The unified header as we send it: 16 sequence bits and a length. */
#define KDTLS_UNIFIED_HEADER_LEN 5
#define KDTLS_UNIFIED_FIXED 0x20
#define KDTLS_UNIFIED_CID 0x10
#define KDTLS_UNIFIED_SEQ16 0x08
#define KDTLS_UNIFIED_LENGTH 0x04
#define KDTLS_UNIFIED_EPOCH_MASK 0x03
#define KDTLS_MASK_SAMPLE_LEN 16
#define KDTLS_MAX_CIPHERTEXT (DTLS_MAX_RECORD + 256)
#define KDTLS_AAD_1_2_LEN 13
#define KDTLS_AAD_PREFIX_LEN 10

/**
 * struct kdtls_header - a parsed record header
 * @unified: which of the two formats it has
 * @type: the content type; classic only
 * @version: classic only
 * @epoch: all 16 bits if classic, the low 2 if unified
 * @seq: classic only; see kdtls_header_unmask()
 * @seq_offset: where the masked sequence bits are; unified only
 * @seq_len: 1 or 2 bytes of them; unified only
 * @cid_len: of its connection ID, or 0; see kdtls_cid_offset()
 * @len: of the header
 * @body_len: of what follows it
 */
struct kdtls_header {
	bool unified;
	u8 type;
	u16 version;
	u16 epoch;
	u64 seq;
	u16 seq_offset;
	u8 seq_len;
	u8 cid_len;
	unsigned int len;
	unsigned int body_len;
};

static inline bool kdtls_is_unified(u8 first_byte)
{
	return (first_byte & 0xe0) == 0x20;
}

static inline bool kdtls_is_classic(u8 first_byte)
{
	return (first_byte >= KDTLS_CHANGE_CIPHER_SPEC && first_byte <= KDTLS_APPLICATION_DATA) ||
	       (first_byte >= KDTLS_WITH_CID && first_byte <= KDTLS_PATH_CHECK);
}

/* RFC 7983 keeps this range for DTLS, whether or not a value is in use. */
static inline bool kdtls_is_dtls(u8 first_byte)
{
	return first_byte >= 20 && first_byte <= 63;
}

#define KDTLS_MAX_CID_OFFSET 11

/* Where a record that starts with @first_byte has its connection ID, or 0 if it has none. */
static inline unsigned int kdtls_cid_offset(u8 first_byte)
{
	if ((first_byte & 0xf0) == 0x30)
		return 1;
	return first_byte == KDTLS_WITH_CID ? KDTLS_MAX_CID_OFFSET : 0;
}

/*
 * Parses the header of the record at @record, from which @left bytes remain in its datagram.
 * @cid_len is the length of a connection ID, if the record has one; 0 allows none. After
 * -EBADMSG, the rest of the datagram must be dropped.
 */
int kdtls_header_parse(struct kdtls_header *header, const u8 *record, size_t left, u8 cid_len);

/* Applies @mask to the sequence bits of @record in place, and returns them. */
static inline u16 kdtls_header_unmask(const struct kdtls_header *header, u8 *record,
				      const u8 mask[2])
{
	u8 *bits = record + header->seq_offset;

	bits[0] ^= mask[0];
	if (header->seq_len == 1)
		return bits[0];
	bits[1] ^= mask[1];
	return get_unaligned_be16(bits);
}

/*
 * Writes an unmasked header. Encrypt the record, then call kdtls_unified_mask().
 * Always with a length: OpenSSL 4.1.0 drops records that have none.
 */
static inline void kdtls_unified_write(u8 *record, const u8 *cid, u8 cid_len, u64 epoch, u64 seq,
				       u16 body_len)
{
	record[0] = KDTLS_UNIFIED_FIXED | KDTLS_UNIFIED_SEQ16 | KDTLS_UNIFIED_LENGTH |
		    (epoch & KDTLS_UNIFIED_EPOCH_MASK);
	if (cid_len) {
		record[0] |= KDTLS_UNIFIED_CID;
		memcpy(record + 1, cid, cid_len);
	}
	put_unaligned_be16((u16)seq, record + cid_len + 1);
	put_unaligned_be16(body_len, record + cid_len + 3);
}

static inline void kdtls_unified_mask(u8 *record, u8 cid_len, const u8 mask[2])
{
	record[cid_len + 1] ^= mask[0];
	record[cid_len + 2] ^= mask[1];
}

static inline void kdtls_classic_write(u8 *record, u8 type, u16 epoch, u64 seq, u16 body_len)
{
	record[0] = type;
	put_unaligned_be16(DTLS_PROTOCOL_1_2, record + 1);
	put_unaligned_be16(epoch, record + 3);
	put_unaligned_be48(seq, record + 5);
	put_unaligned_be16(body_len, record + 11);
}

/* The header of type KDTLS_WITH_CID. @number is kdtls_number_1_2(). */
static inline void kdtls_classic_write_cid(u8 *record, const u8 *cid, u8 cid_len, u64 number,
					   u16 body_len)
{
	record[0] = KDTLS_WITH_CID;
	put_unaligned_be16(DTLS_PROTOCOL_1_2, record + 1);
	put_unaligned_be64(number, record + 3);
	memcpy(record + KDTLS_MAX_CID_OFFSET, cid, cid_len);
	put_unaligned_be16(body_len, record + KDTLS_MAX_CID_OFFSET + cid_len);
}

/* The number closest to @expected that ends in the @seq_len bytes @bits. */
static inline u64 kdtls_seq_expand(u64 expected, u16 bits, unsigned int seq_len)
{
	u64 span = 1ULL << 8 * seq_len;
	u64 ahead = (bits - expected) & (span - 1);
	u64 behind = span - ahead;

	if (ahead > span / 2 && behind <= expected)
		return expected - behind;
	return expected + ahead;
}

/*
 * @number is the sequence number in DTLS 1.3. In DTLS 1.2 it is the explicit
 * nonce, or without one, kdtls_number_1_2(); a short IV is padded with zeros.
 */
void kdtls_nonce(u8 nonce[KDTLS_NONCE_LEN], const u8 iv[KDTLS_NONCE_LEN], u64 number);

static inline u64 kdtls_number_1_2(u16 epoch, u64 seq)
{
	return (u64)epoch << 48 | seq;
}

static inline void kdtls_aad_1_2(u8 aad[KDTLS_AAD_1_2_LEN], u64 number, u8 type, u16 version,
				 u16 content_len)
{
	put_unaligned_be64(number, aad);
	aad[8] = type;
	put_unaligned_be16(version, aad + 9);
	put_unaligned_be16(content_len, aad + 11);
}

/* With an ID, the AAD is this prefix and then the header, with the plaintext's length in it. */
static inline void kdtls_aad_prefix(u8 prefix[KDTLS_AAD_PREFIX_LEN], u8 cid_len)
{
	memset(prefix, 0xff, 8);
	prefix[8] = KDTLS_WITH_CID;
	prefix[9] = cid_len;
}

/* The whole AAD of a DTLS 1.2 record, which has a connection ID unless @cid_len is 0 */
static inline unsigned int kdtls_aad_1_2_len(u8 cid_len)
{
	return KDTLS_AAD_1_2_LEN + (cid_len ? KDTLS_AAD_PREFIX_LEN + cid_len : 0);
}

static inline void kdtls_aad_1_2_write(u8 *aad, const u8 *cid, u8 cid_len, u64 number, u8 type,
				       u16 len)
{
	if (cid_len) {
		kdtls_aad_prefix(aad, cid_len);
		kdtls_classic_write_cid(aad + KDTLS_AAD_PREFIX_LEN, cid, cid_len, number, len);
	} else {
		kdtls_aad_1_2(aad, number, type, DTLS_PROTOCOL_1_2, len);
	}
}

/* Finds the type behind the content. Returns the content's length, or -EBADMSG. */
static inline int kdtls_inner_parse(const u8 *inner, unsigned int len, u8 *type)
{
	/* RFC 8446 5.4: padding does not lift the limit. */
	if (len > DTLS_MAX_RECORD + 1)
		return -EBADMSG;

	while (len--) {
		if (inner[len]) {
			*type = inner[len];
			return (int)len;
		}
	}
	return -EBADMSG;
}

#endif /* _KDTLS_CORE_RECORD_H */
