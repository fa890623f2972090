// SPDX-License-Identifier: MIT
#include "core/message.h"
#include "support.h"

static void fragment_round_trips_and_cannot_be_cut(void **state)
{
	for (int round = 0; round < ROUNDS; round++) {
		struct kdtls_fragment out, in = {
			.type = random_u64(),
			.message_seq = random_u64(),
			.offset = random_below(1 << 23),
			.len = random_below(300),
		};
		size_t len = 12 + in.len, cut_len = random_below(len);
		u8 *body = exact_random(in.len), *content = exact_random(len), *cut;

		in.message_len = in.offset + in.len + random_below(3);
		in.body = body;
		assert_int_equal(kdtls_fragment_write(content, &in), len);
		assert_int_equal(kdtls_fragment_parse(&out, content, len), len);
		assert_true(out.type == in.type && out.message_seq == in.message_seq);
		assert_true(out.message_len == in.message_len && out.offset == in.offset);
		assert_int_equal(out.len, in.len);
		assert_memory_equal(out.body, body, in.len);

		cut = exact_copy(content, cut_len);
		assert_int_equal(kdtls_fragment_parse(&out, cut, cut_len), -EBADMSG);
		free(cut);
		free(content);
		free(body);
	}
}

static void fragment_must_lie_within_its_message(void **state)
{
	u8 content[20] = { 4, 0, 0, 10, 0, 0, 0, 0, 8, 0, 0, 2 };
	struct kdtls_fragment fragment;

	assert_int_equal(kdtls_fragment_parse(&fragment, content, sizeof(content)), 14);
	content[8] = 9;
	assert_int_equal(kdtls_fragment_parse(&fragment, content, sizeof(content)), -EBADMSG);
	memset(content + 6, 0xff, 3);
	assert_int_equal(kdtls_fragment_parse(&fragment, content, sizeof(content)), -EBADMSG);
}

#define MODEL_EPOCHS 3
#define MODEL_SEQS 30

/* Spreads the model's small indexes over all 64 bits, keeping their order. */
static struct kdtls_record_number model_number(unsigned int index)
{
	return (struct kdtls_record_number){ index / MODEL_SEQS * 0x4000000000000001ULL,
					     index % MODEL_SEQS * 0x0800000000000001ULL };
}

static void expect_highest(const struct kdtls_ack_list *list, const bool *added)
{
	unsigned int count = random_below(list->count + 1), held = 0, len = 2 + 16 * count;
	u8 *content = exact_random(len);

	assert_int_equal(kdtls_ack_write(content, list, count), len);
	assert_int_equal(kdtls_ack_parse(content, len), count);
	for (int i = MODEL_EPOCHS * MODEL_SEQS - 1; i >= 0 && held < KDTLS_ACK_CAPACITY; i--) {
		struct kdtls_record_number wanted = model_number(i), got;

		if (!added[i] || ++held > count)
			continue;
		got = kdtls_ack_number(content, count - held);
		assert_memory_equal(&got, &wanted, sizeof(got));
	}
	assert_int_equal(list->count, held);
	free(content);
}

static void ack_list_keeps_the_highest_numbers_in_order(void **state)
{
	for (int round = 0; round < ROUNDS / 100; round++) {
		bool added[MODEL_EPOCHS * MODEL_SEQS] = {};
		struct kdtls_ack_list list = {};

		for (int step = 0; step < 100; step++) {
			unsigned int index = random_below(ARRAY_SIZE(added));

			expect_highest(&list, added);
			kdtls_ack_add(&list, model_number(index));
			added[index] = true;
		}
	}
}

static void ack_length_must_match_and_hold_whole_numbers(void **state)
{
	for (size_t len = 0; len < 100; len++) {
		for (size_t claimed = 0; claimed < 100; claimed++) {
			bool valid = claimed + 2 == len && claimed % 16 == 0;
			u8 bytes[100] = { 0, claimed }, *content = exact_copy(bytes, len);

			assert_int_equal(kdtls_ack_parse(content, len),
					 valid ? (int)claimed / 16 : -EBADMSG);
			free(content);
		}
	}
}

static size_t write_hello(u8 *datagram, u32 offset, u32 len)
{
	static const u8 body[200];
	struct kdtls_fragment fragment = { KDTLS_CLIENT_HELLO, 0, 400, offset, len, body };

	kdtls_classic_write(datagram, KDTLS_HANDSHAKE, 0, 0, 12 + len);
	return 13 + kdtls_fragment_write(datagram + 13, &fragment);
}

/*
 * Returns the offset of the random, 0 if it is in another fragment, or -1 if this is not a
 * hello.
 */
static long sniff(const u8 *datagram, size_t len)
{
	u8 *head = exact_copy(datagram, len < KDTLS_HELLO_SNIFF_LEN ? len : KDTLS_HELLO_SNIFF_LEN);
	const u8 *random = head + 1;
	long at = -1;

	if (kdtls_hello_sniff(head, len, &random))
		at = random ? random - head : 0;
	free(head);
	return at;
}

static void hello_yields_its_random_only_if_whole(void **state)
{
	u8 datagram[256];

	assert_int_equal(sniff(datagram, write_hello(datagram, 0, 200)), 27);
	assert_int_equal(sniff(datagram, write_hello(datagram, 0, 34)), 27);
	assert_int_equal(sniff(datagram, write_hello(datagram, 0, 33)), 0);
	assert_int_equal(sniff(datagram, write_hello(datagram, 200, 200)), 0);
}

static void near_misses_are_no_hello(void **state)
{
	/* Content type, version, epoch, record length, message type, message length */
	static const u8 changes[][2] = { { 0, 23 },  { 1, 3 },	{ 4, 1 },
					 { 12, 20 }, { 13, 2 }, { 15, 0 } };
	u8 datagram[256];
	size_t len;

	for (size_t i = 0; i < ARRAY_SIZE(changes); i++) {
		len = write_hello(datagram, 0, 200);
		datagram[changes[i][0]] = changes[i][1];
		assert_int_equal(sniff(datagram, len), -1);
	}
	assert_int_equal(sniff(datagram, write_hello(datagram, 0, 0)), -1);
	for (len = write_hello(datagram, 0, 200); len--;)
		assert_int_equal(sniff(datagram, len), -1);
}

static void damaged_hello_never_yields_a_random_past_the_end(void **state)
{
	for (int round = 0; round < ROUNDS; round++) {
		u8 datagram[256];
		size_t len = write_hello(datagram, 0, random_below(60));
		long at;

		datagram[random_below(25)] = random_below(64);
		at = sniff(datagram, len);
		assert_true(at <= 0 || (size_t)at + KDTLS_RANDOM_LEN <= len);
	}
}

static int parse_new_cids(struct kdtls_new_cids *cids, const void *body, size_t len)
{
	u8 *copy = exact_copy(body, len);
	int err = kdtls_new_cids_parse(cids, copy, len);

	free(copy);
	return err;
}

static void new_ids_must_fill_their_list_exactly(void **state)
{
	const u8 two[] = { 0, 5, 3, 'a', 'b', 'c', 0, KDTLS_CID_SPARE };
	u8 body[] = { 9, 9, 3, 'a', 'b', 'c', 0, 9 };
	struct kdtls_new_cids cids;

	kdtls_new_cids_frame(body, sizeof(body), KDTLS_CID_SPARE);
	assert_memory_equal(body, two, sizeof(two));
	assert_int_equal(kdtls_new_cids_parse(&cids, body, sizeof(body)), 0);
	assert_true(cids.first == body + 2 && cids.count == 2 && cids.usage == KDTLS_CID_SPARE);
	assert_int_equal(parse_new_cids(&cids, "\0\0\1", 3), 0);
	assert_int_equal(cids.count, 0);

	for (size_t len = 0; len < sizeof(two); len++)
		assert_int_equal(parse_new_cids(&cids, two, len), -EBADMSG);
	for (unsigned int last_len = 1; last_len < 256; last_len++) {
		body[6] = last_len;
		assert_int_equal(parse_new_cids(&cids, body, sizeof(body)), -EBADMSG);
	}
}

int main(void)
{
	const struct CMUnitTest message[] = {
		TEST(fragment_round_trips_and_cannot_be_cut),
		TEST(fragment_must_lie_within_its_message),
		TEST(ack_list_keeps_the_highest_numbers_in_order),
		TEST(ack_length_must_match_and_hold_whole_numbers),
		TEST(new_ids_must_fill_their_list_exactly),
		TEST(hello_yields_its_random_only_if_whole),
		TEST(near_misses_are_no_hello),
		TEST(damaged_hello_never_yields_a_random_past_the_end),
	};

	return !!cmocka_run_group_tests(message, NULL, NULL);
}
