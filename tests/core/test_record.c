// SPDX-License-Identifier: MIT
#include "core/record.h"
#include "support.h"

#define LARGEST_BODY (16384 + 256)

/* The parser must read only the header, so these tests give it nothing more. */
static int parse(struct kdtls_header *header, const u8 *bytes, size_t header_len, size_t left,
		 u8 cid_len)
{
	u8 *copy = exact_copy(bytes, header_len < left ? header_len : left);
	int err = kdtls_header_parse(header, copy, left, cid_len);

	free(copy);
	return err;
}

static void first_byte_tells_the_format(void **state)
{
	for (unsigned int byte = 0; byte < 256; byte++) {
		assert_int_equal(kdtls_is_unified(byte), byte >= 32 && byte < 64);
		assert_int_equal(kdtls_is_classic(byte),
				 !!memchr("\x14\x15\x16\x17\x19\x1a\x1b", byte, 7));
	}
}

static void every_unified_form_parses(void **state)
{
	for (u8 first = 0x20; first < 0x40; first++) {
		unsigned int cid_len = first & 0x10 ? 255 : 0, seq_len = first & 0x08 ? 2 : 1;
		bool has_length = first & 0x04;
		unsigned int len = 1 + cid_len + seq_len + 2 * has_length;
		struct kdtls_header header;
		u8 bytes[260] = { first };

		if (has_length)
			bytes[len - 1] = 40;
		assert_int_equal(parse(&header, bytes, len, len + 50, cid_len), 0);
		assert_true(header.unified);
		assert_int_equal(header.epoch, first % 4);
		assert_int_equal(header.seq_offset, 1 + cid_len);
		assert_int_equal(header.seq_len, seq_len);
		assert_int_equal(header.len, len);
		assert_int_equal(header.body_len, has_length ? 40 : 50);

		assert_int_equal(header.cid_len, cid_len);

		assert_int_equal(parse(&header, bytes, len, len + 50, !cid_len),
				 cid_len ? -EBADMSG : 0);
		assert_int_equal(header.cid_len, 0);
		for (size_t left = 0; left < len + (has_length ? 40 : 16); left++)
			assert_int_equal(parse(&header, bytes, len, left, cid_len), -EBADMSG);
	}
}

static void body_length_is_bounded(void **state)
{
	static const unsigned int lens[] = { 0, 15, 16, LARGEST_BODY, LARGEST_BODY + 1, 65535 };
	struct kdtls_header header;
	u8 bytes[13];

	for (size_t i = 0; i < ARRAY_SIZE(lens); i++) {
		int classic = lens[i] <= LARGEST_BODY ? 0 : -EBADMSG;
		int unified = lens[i] >= 16 ? classic : -EBADMSG;

		kdtls_classic_write(bytes, 23, 1, 0, lens[i]);
		assert_int_equal(parse(&header, bytes, 13, 13 + lens[i], 0), classic);
		kdtls_unified_write(bytes, NULL, 0, 3, 0, lens[i]);
		assert_int_equal(parse(&header, bytes, 5, 5 + lens[i], 0), unified);
		bytes[0] = 0x2b;
		assert_int_equal(parse(&header, bytes, 3, 3 + lens[i], 0), unified);
	}
	/* This length would be valid if it were cut to 16 bits. */
	assert_int_equal(parse(&header, bytes, 3, 3 + 65536 + 20, 0), -EBADMSG);
}

static void headers_have_the_wire_layout(void **state)
{
	u8 bytes[13];

	kdtls_unified_write(bytes, NULL, 0, 7, 0xabc1234, 0x0506);
	assert_memory_equal(bytes, "\x2f\x12\x34\x05\x06", 5);
	kdtls_classic_write(bytes, 22, 0x0102, 0x030405060708, 0x090a);
	assert_memory_equal(bytes, "\x16\xfe\xfd\x01\x02\x03\x04\x05\x06\x07\x08\x09\x0a", 13);
	kdtls_aad_1_2(bytes, kdtls_number_1_2(0x0102, 0x030405060708), 23, 0xfefd, 0x090a);
	assert_memory_equal(bytes, "\x01\x02\x03\x04\x05\x06\x07\x08\x17\xfe\xfd\x09\x0a", 13);
}

static void unified_header_survives_masking(void **state)
{
	for (int round = 0; round < ROUNDS; round++) {
		u64 epoch = random_u64(), seq = random_u64();
		u16 body_len = 16 + random_below(LARGEST_BODY - 15);
		u8 *bytes = exact_random(5), *mask = exact_random(2), plain[5];
		struct kdtls_header header;

		kdtls_unified_write(bytes, NULL, 0, epoch, seq, body_len);
		memcpy(plain, bytes, 5);
		kdtls_unified_mask(bytes, 0, mask);
		assert_int_equal(kdtls_header_parse(&header, bytes, 5 + body_len, 0), 0);
		assert_int_equal(header.epoch, epoch % 4);
		assert_int_equal(header.body_len, body_len);
		assert_int_equal(kdtls_header_unmask(&header, bytes, mask), seq % 65536);
		assert_memory_equal(bytes, plain, 5);
		free(bytes);
		free(mask);
	}
}

static void short_number_takes_one_mask_byte(void **state)
{
	u8 bytes[] = { 0x27, 0x0f, 0x00, 0x10 };
	struct kdtls_header header;

	assert_int_equal(kdtls_header_parse(&header, bytes, 20, 0), 0);
	assert_int_equal(kdtls_header_unmask(&header, bytes, (const u8 *)"\xff\xff"), 0xf0);
	assert_memory_equal(bytes, "\x27\xf0\x00\x10", 4);
}

static void classic_header_round_trips(void **state)
{
	for (int round = 0; round < ROUNDS; round++) {
		u16 epoch = random_u64(), body_len = random_below(LARGEST_BODY + 1);
		u8 type = 20 + random_below(4), bytes[13];
		u64 seq = random_u64() >> 16;
		struct kdtls_header header;

		kdtls_classic_write(bytes, type, epoch, seq, body_len);
		assert_int_equal(parse(&header, bytes, 13, 13 + body_len, 0), 0);
		assert_false(header.unified);
		assert_int_equal(header.type, type);
		assert_int_equal(header.version, 0xfefd);
		assert_int_equal(header.epoch, epoch);
		assert_int_equal(header.seq, seq);
		assert_int_equal(header.len, 13);
		assert_int_equal(header.body_len, body_len);
		assert_int_equal(parse(&header, bytes, 13, 12 + body_len, 0), -EBADMSG);
	}
}

static void classic_version_must_be_dtls(void **state)
{
	u8 bytes[13] = { 22, 0xfe, 0xff };
	struct kdtls_header header;

	/* First hellos often carry the version of DTLS 1.0. */
	assert_int_equal(parse(&header, bytes, 13, 13, 0), 0);
	assert_int_equal(header.version, 0xfeff);
	bytes[1] = 3;
	assert_int_equal(parse(&header, bytes, 13, 13, 0), -EBADMSG);
}

static void random_input_never_yields_a_record_past_the_end(void **state)
{
	unsigned int parsed = 0;

	for (int round = 0; round < 4 * ROUNDS; round++) {
		size_t len = random_below(64);
		u8 *bytes = exact_random(len);
		struct kdtls_header header;

		/* Small bytes make plausible lengths. */
		for (size_t i = 1; i < len; i++)
			bytes[i] = random_below(2) ? 0 : i == 1 ? 0xfe : bytes[i] % 64;
		if (!kdtls_header_parse(&header, bytes, len, random_below(2) * 4)) {
			assert_in_range(header.len + header.body_len, 13, len);
			parsed++;
		}
		free(bytes);
	}
	assert_true(parsed > 1000);
}

static u64 distance(u64 a, u64 b)
{
	return a > b ? a - b : b - a;
}

static void expansion_picks_the_closest_number(void **state)
{
	for (int round = 0; round < 4 * ROUNDS; round++) {
		unsigned int seq_len = 1 + random_below(2);
		u64 span = 1ULL << 8 * seq_len;
		u64 expected = random_below(round % 2 ? 2 * span : 1ULL << 48);
		u16 bits = random_below(span);
		u64 seq = kdtls_seq_expand(expected, bits, seq_len);

		assert_int_equal(seq % span, bits);
		assert_true(distance(seq, expected) <= distance(seq + span, expected));
		if (seq >= span)
			assert_true(distance(seq, expected) <= distance(seq - span, expected));
	}
}

static void expansion_crosses_wraps_and_stops_at_zero(void **state)
{
	assert_int_equal(kdtls_seq_expand(0, 0xffff, 2), 0xffff);
	assert_int_equal(kdtls_seq_expand(1, 0, 2), 0);
	assert_int_equal(kdtls_seq_expand(0xffff, 0, 2), 0x10000);
	assert_int_equal(kdtls_seq_expand(0x10000, 0xffff, 2), 0xffff);
	assert_int_equal(kdtls_seq_expand(0x10000, 0x7fff, 2), 0x17fff);
	assert_int_equal(kdtls_seq_expand(0x10000, 0x8001, 2), 0x8001);
	assert_int_equal(kdtls_seq_expand(0xffffffff, 0, 1), 0x100000000);
}

static void nonce_takes_all_64_bits(void **state)
{
	const u8 iv[12] = { 1, 2, 3, 4, 0xf0, 0xf0, 0xf0, 0xf0, 0xf0, 0xf0, 0xf0, 0xff };
	u8 nonce[12];

	kdtls_nonce(nonce, iv, 0x0102030405060708);
	assert_memory_equal(nonce, "\x01\x02\x03\x04\xf1\xf2\xf3\xf4\xf5\xf6\xf7\xf7", 12);
}

static void inner_type_is_found_behind_padding(void **state)
{
	for (int round = 0; round < ROUNDS; round++) {
		unsigned int len = random_below(40), padding = random_below(40);
		u8 *inner = exact_random(len + 1 + padding);
		u8 type = 1 + random_below(255), found;

		inner[len] = type;
		memset(inner + len + 1, 0, padding);
		assert_int_equal(kdtls_inner_parse(inner, len + 1 + padding, &found), len);
		assert_int_equal(found, type);
		memset(inner, 0, len + 1);
		assert_int_equal(kdtls_inner_parse(inner, padding, &found), -EBADMSG);
		free(inner);
	}
}

static void padding_does_not_lift_the_size_limit(void **state)
{
	static u8 inner[16386] = { [16384] = 23 };
	u8 type;

	assert_int_equal(kdtls_inner_parse(inner, 16385, &type), 16384);
	assert_int_equal(kdtls_inner_parse(inner, 16386, &type), -EBADMSG);
}

static void classic_header_takes_an_id_only_when_sealed(void **state)
{
	const u8 wanted[] = { 25, 0xfe, 0xfd, 0, 1, 0, 0, 0, 0, 2, 3, 'i', 'd', 0, 40 };
	struct kdtls_header header;
	u8 bytes[sizeof(wanted)];

	kdtls_classic_write_cid(bytes, (const u8 *)"id", 2, kdtls_number_1_2(1, 0x203), 40);
	assert_memory_equal(bytes, wanted, sizeof(wanted));
	assert_int_equal(parse(&header, bytes, 15, 55, 2), 0);
	assert_true(header.cid_len == 2 && header.len == 15 && header.body_len == 40);
	assert_true(header.epoch == 1 && header.seq == 0x203);

	for (size_t left = 0; left < 55; left++)
		assert_int_equal(parse(&header, bytes, 15, left, 2), -EBADMSG);
	assert_int_equal(parse(&header, bytes, 15, 55, 0), -EBADMSG);
	bytes[4] = 0;
	assert_int_equal(parse(&header, bytes, 15, 55, 2), -EBADMSG);
}

int main(void)
{
	const struct CMUnitTest record[] = {
		TEST(first_byte_tells_the_format),
		TEST(every_unified_form_parses),
		TEST(body_length_is_bounded),
		TEST(headers_have_the_wire_layout),
		TEST(unified_header_survives_masking),
		TEST(short_number_takes_one_mask_byte),
		TEST(classic_header_round_trips),
		TEST(classic_header_takes_an_id_only_when_sealed),
		TEST(classic_version_must_be_dtls),
		TEST(random_input_never_yields_a_record_past_the_end),
		TEST(expansion_picks_the_closest_number),
		TEST(expansion_crosses_wraps_and_stops_at_zero),
		TEST(nonce_takes_all_64_bits),
		TEST(inner_type_is_found_behind_padding),
		TEST(padding_does_not_lift_the_size_limit),
	};

	return !!cmocka_run_group_tests(record, NULL, NULL);
}
