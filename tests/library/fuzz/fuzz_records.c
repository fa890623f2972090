// SPDX-License-Identifier: MIT
/* The records of a datagram, in both versions. The first byte is the length of an ID. */
#include "fuzz.h"

static void check_classic(const struct kdtls_header *header, const u8 *record)
{
	u8 written[KDTLS_CLASSIC_HEADER_LEN + DTLS_MAX_RX_CID];

	if (header->cid_len)
		kdtls_classic_write_cid(written, record + KDTLS_MAX_CID_OFFSET, header->cid_len,
					kdtls_number_1_2(header->epoch, header->seq),
					header->body_len);
	else
		kdtls_classic_write(written, header->type, header->epoch, header->seq,
				    header->body_len);
	put_unaligned_be16(header->version, written + 1);
	assert_memory_equal(written, record, header->len);
}

/* The body stands in for the mask, and for the number that is expected. */
static u64 check_unified(const struct kdtls_header *header, const u8 *record)
{
	u64 expected = get_unaligned_be48(record + header->len + 2), seq;
	u64 span = 1 << 8 * header->seq_len;
	u8 *copy = memcpy(malloc(header->len), record, header->len);
	u16 bits = kdtls_header_unmask(header, copy, record + header->len);

	assert_true(header->body_len >= KDTLS_MASK_SAMPLE_LEN);
	seq = kdtls_seq_expand(expected, bits, header->seq_len);
	assert_int_equal(seq % span, bits);
	assert_true(seq < expected ? expected - seq < span / 2 :
				     seq - expected <= span / 2 || seq < span);
	free(copy);
	return seq;
}

static void check_inner(const u8 *inner, unsigned int len)
{
	u8 type = 0;
	int content_len = kdtls_inner_parse(inner, len, &type);

	if (content_len < 0)
		return;
	assert_true(type && inner[content_len] == type);
	while (++content_len < (int)len)
		assert_int_equal(inner[content_len], 0);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct input input = { data, size };
	u8 cid_len = take_number(&input, 1) % (DTLS_MAX_RX_CID + 1);
	struct kdtls_replay window = {};
	struct kdtls_header header;
	size_t count = 0;
	u64 accepted[256];
	const u8 *random;

	if (kdtls_hello_sniff(input.data, input.len, &random) && random)
		assert_true(random + KDTLS_RANDOM_LEN <= input.data + input.len);
	while (count < ARRAY_SIZE(accepted) &&
	       !kdtls_header_parse(&header, input.data, input.len, cid_len)) {
		u64 seq = header.seq;

		assert_in_range(header.len + header.body_len, 1, input.len);
		assert_true(header.body_len <= KDTLS_MAX_CIPHERTEXT);
		if (header.unified)
			seq = check_unified(&header, input.data);
		else
			check_classic(&header, input.data);
		check_inner(input.data + header.len, header.body_len);
		if (kdtls_replay_accept(&window, seq)) {
			for (size_t i = 0; i < count; i++)
				assert_true(accepted[i] != seq);
			accepted[count++] = seq;
		}
		input.data += header.len + header.body_len;
		input.len -= header.len + header.body_len;
	}
	return 0;
}
