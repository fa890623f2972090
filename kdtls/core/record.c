// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "record.h"

#define VERSION_MAJOR 0xfe

static int kdtls_header_parse_unified(struct kdtls_header *header, const u8 *record, size_t left)
{
	bool has_length = record[0] & KDTLS_UNIFIED_LENGTH;
	size_t body_len;

	header->unified = true;
	header->epoch = record[0] & KDTLS_UNIFIED_EPOCH_MASK;
	header->seq_offset = 1 + header->cid_len;
	header->seq_len = record[0] & KDTLS_UNIFIED_SEQ16 ? 2 : 1;
	header->len = header->seq_offset + header->seq_len + (has_length ? 2 : 0);
	if (left < header->len)
		return -EBADMSG;

	body_len = has_length ? get_unaligned_be16(record + header->len - 2) : left - header->len;
	if (body_len < KDTLS_MASK_SAMPLE_LEN || body_len > KDTLS_MAX_CIPHERTEXT)
		return -EBADMSG;
	header->body_len = body_len;
	return 0;
}

static int kdtls_header_parse_classic(struct kdtls_header *header, const u8 *record, size_t left)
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
		err = kdtls_header_parse_unified(header, record, left);
	else if (kdtls_is_classic(record[0]))
		err = kdtls_header_parse_classic(header, record, left);
	if (err)
		return err;
	return header->body_len > left - header->len ? -EBADMSG : 0;
}

void kdtls_nonce(u8 nonce[KDTLS_NONCE_LEN], const u8 iv[KDTLS_NONCE_LEN], u64 number)
{
	memcpy(nonce, iv, 4);
	put_unaligned_be64(get_unaligned_be64(iv + 4) ^ number, nonce + 4);
}
