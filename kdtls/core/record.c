// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "record.h"

#define UNIFIED_FIXED 0x20
#define UNIFIED_CID 0x10
#define UNIFIED_SEQ16 0x08
#define UNIFIED_LENGTH 0x04

#define VERSION_MAJOR 0xfe

static int parse_unified(struct kdtls_header *header, const u8 *record, size_t left)
{
	bool has_length = record[0] & UNIFIED_LENGTH;
	size_t body_len;

	header->unified = true;
	header->epoch = record[0] & KDTLS_UNIFIED_EPOCH_MASK;
	header->seq_offset = 1 + header->cid_len;
	header->seq_len = record[0] & UNIFIED_SEQ16 ? 2 : 1;
	header->len = header->seq_offset + header->seq_len + (has_length ? 2 : 0);
	if (left < header->len)
		return -EBADMSG;

	body_len = has_length ? get_unaligned_be16(record + header->len - 2) : left - header->len;
	if (body_len < KDTLS_MASK_SAMPLE_LEN || body_len > KDTLS_MAX_CIPHERTEXT)
		return -EBADMSG;
	header->body_len = body_len;
	return 0;
}

static int parse_classic(struct kdtls_header *header, const u8 *record, size_t left)
{
	header->len = KDTLS_CLASSIC_HEADER_LEN + header->cid_len;
	if (left < header->len || record[1] != VERSION_MAJOR)
		return -EBADMSG;

	header->type = record[0];
	header->version = get_unaligned_be16(record + 1);
	header->epoch = get_unaligned_be16(record + 3);
	header->seq = get_unaligned_be48(record + 5);
	header->body_len = get_unaligned_be16(record + header->len - 2);
	if (header->cid_len && !header->epoch)
		return -EBADMSG;
	return header->body_len > KDTLS_MAX_CIPHERTEXT ? -EBADMSG : 0;
}

int kdtls_header_parse(struct kdtls_header *header, const u8 *record, size_t left, u8 cid_len)
{
	int err = -EBADMSG;

	memset(header, 0, sizeof(*header));
	if (!left)
		return err;
	if (kdtls_cid_offset(record[0])) {
		if (!cid_len)
			return err;
		header->cid_len = cid_len;
	}
	if (kdtls_is_unified(record[0]))
		err = parse_unified(header, record, left);
	else if (kdtls_is_classic(record[0]))
		err = parse_classic(header, record, left);
	if (err)
		return err;
	return header->body_len > left - header->len ? -EBADMSG : 0;
}

u16 kdtls_header_unmask(const struct kdtls_header *header, u8 *record, const u8 mask[2])
{
	u8 *bits = record + header->seq_offset;

	bits[0] ^= mask[0];
	if (header->seq_len == 1)
		return bits[0];
	bits[1] ^= mask[1];
	return get_unaligned_be16(bits);
}

/* Always with a length: OpenSSL 4.1.0 drops records that have none. */
void kdtls_unified_write(u8 *record, const u8 *cid, u8 cid_len, u64 epoch, u64 seq, u16 body_len)
{
	record[0] = UNIFIED_FIXED | UNIFIED_SEQ16 | UNIFIED_LENGTH |
		    (epoch & KDTLS_UNIFIED_EPOCH_MASK);
	if (cid_len) {
		record[0] |= UNIFIED_CID;
		memcpy(record + 1, cid, cid_len);
	}
	put_unaligned_be16((u16)seq, record + cid_len + 1);
	put_unaligned_be16(body_len, record + cid_len + 3);
}

void kdtls_unified_mask(u8 *record, u8 cid_len, const u8 mask[2])
{
	record[cid_len + 1] ^= mask[0];
	record[cid_len + 2] ^= mask[1];
}

void kdtls_classic_write(u8 *record, u8 type, u16 epoch, u64 seq, u16 body_len)
{
	record[0] = type;
	put_unaligned_be16(DTLS_PROTOCOL_1_2, record + 1);
	put_unaligned_be16(epoch, record + 3);
	put_unaligned_be48(seq, record + 5);
	put_unaligned_be16(body_len, record + 11);
}

void kdtls_classic_write_cid(u8 *record, const u8 *cid, u8 cid_len, u64 number, u16 body_len)
{
	record[0] = KDTLS_WITH_CID;
	put_unaligned_be16(DTLS_PROTOCOL_1_2, record + 1);
	put_unaligned_be64(number, record + 3);
	memcpy(record + KDTLS_MAX_CID_OFFSET, cid, cid_len);
	put_unaligned_be16(body_len, record + KDTLS_MAX_CID_OFFSET + cid_len);
}

u64 kdtls_seq_expand(u64 expected, u16 bits, unsigned int seq_len)
{
	u64 span = 1ULL << 8 * seq_len;
	u64 ahead = (bits - expected) & (span - 1);
	u64 behind = span - ahead;

	if (ahead > span / 2 && behind <= expected)
		return expected - behind;
	return expected + ahead;
}

void kdtls_nonce(u8 nonce[KDTLS_NONCE_LEN], const u8 iv[KDTLS_NONCE_LEN], u64 number)
{
	memcpy(nonce, iv, 4);
	put_unaligned_be64(get_unaligned_be64(iv + 4) ^ number, nonce + 4);
}

void kdtls_aad_1_2(u8 aad[KDTLS_AAD_1_2_LEN], u64 number, u8 type, u16 version, u16 content_len)
{
	put_unaligned_be64(number, aad);
	aad[8] = type;
	put_unaligned_be16(version, aad + 9);
	put_unaligned_be16(content_len, aad + 11);
}

void kdtls_aad_prefix(u8 prefix[KDTLS_AAD_PREFIX_LEN], u8 cid_len)
{
	memset(prefix, 0xff, 8);
	prefix[8] = KDTLS_WITH_CID;
	prefix[9] = cid_len;
}

int kdtls_inner_parse(const u8 *inner, unsigned int len, u8 *type)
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
