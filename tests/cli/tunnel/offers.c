// SPDX-License-Identifier: MIT
/* The encoding and the transfer of offers, which come from the peer. */
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "tunnel/offer.h"
#include "tunnel/offer_channel.h"

#define DECODE(offer, bytes) decode(offer, bytes, sizeof(bytes) - 1)

/* The copy has the exact size, so that the sanitizer sees a read beyond it. */
static int decode(struct offer *offer, const void *bytes, size_t len)
{
	uint8_t *copy = memcpy(malloc(len ?: 1), bytes, len);
	int errnum = offer_decode(offer, copy, len);

	free(copy);
	return errnum;
}

static const char documented[] = {
	1,  4, 0,   0,	 0x61, 0xa8, /* keepalive */
	2,  5, 24,  10,	 8,    0,    7, /* address */
	99, 2, 'x', 'y', /* unknown */
	3,  5, 16,  172, 16,   1,    1, /* route */
	4,  5, 32,  10,	 8,    0,    1, /* name server */
	5,  6, 'a', '.', 't',  'e',  's', 't', 0, /* search domain, and a string's end */
};

static void reads_the_documented_format(void **state)
{
	char text[PREFIX_TEXT_SIZE];
	struct offer offer;

	assert_int_equal(DECODE(&offer, documented), 0);
	assert_int_equal(offer.keepalive, 25000000);
	assert_string_equal(prefix_format(offer.net.addresses.items, text), "10.8.0.7/24");
	assert_string_equal(prefix_format(offer.net.routes.items, text), "172.16.0.0/16");
	assert_string_equal(prefix_format(offer.net.dns_servers.items, text), "10.8.0.1");
	assert_string_equal(offer.net.search_domains[0], "a.test");
	net_setup_free(&offer.net);
}

static void refuses_invalid_items(void **state)
{
	static struct offer_bytes many;
	struct offer offer;

	assert_int_equal(DECODE(&offer, "\x01"), -EPROTO);
	assert_int_equal(DECODE(&offer, "\x01\x04\x00"), -EPROTO);
	assert_int_equal(DECODE(&offer, "\x01\x01\x00"), -EPROTO);
	assert_int_equal(DECODE(&offer, "\x02\x00"), -EPROTO);
	assert_int_equal(DECODE(&offer, "\x02\x05\x21\x0a\x08\x00\x07"), -EPROTO);
	assert_int_equal(DECODE(&offer, "\x02\x05\x08\x7f\x00\x00\x02"), -EPROTO);
	assert_int_equal(DECODE(&offer, "\x03\x07\x30\x02\x00\x00\x00\x00\x01"), -EPROTO);
	assert_int_equal(DECODE(&offer, "\x05\x03x\ny"), -EPROTO);
	assert_int_equal(DECODE(&offer, "\x05\x03x\0y"), -EPROTO);
	for (int i = 0; i < 2; i++)
		offer_put_prefix(&many, OFFER_ADDRESS,
				 &(struct kdtls_prefix){ AF_INET, 8, 0, { 10, i } });
	assert_int_equal(decode(&offer, many.bytes, many.len), -EPROTO);
}

static void survives_any_damage(void **state)
{
	uint8_t bytes[sizeof(documented) - 1];
	struct offer offer;

	for (size_t len = 1; len <= sizeof(bytes); len++) {
		for (unsigned int change = 0; change < len * 256; change++) {
			int errnum;

			memcpy(bytes, documented, len);
			bytes[change / 256] = change;
			errnum = decode(&offer, bytes, len);
			if (errnum)
				assert_int_equal(errnum, -EPROTO);
			else
				net_setup_free(&offer.net);
		}
	}
}

/* Each part arrives twice, and its first reply is lost. */
static void transfer(struct offer_transfer *out, struct offer_transfer *in, size_t total)
{
	static uint8_t bytes[OFFER_MAX_LEN];
	unsigned int completions = 0;
	struct offer_part part;
	size_t len;

	for (size_t i = 0; i < total; i++)
		bytes[i] = i * 7 + total;
	assert_true(offer_send(out, bytes, total));
	while ((len = offer_next_part(out, &part))) {
		if (offer_receive(in, &part, len, OFFER_MAX_LEN) == OFFER_COMPLETE) {
			assert_int_equal(in->len, total);
			assert_memory_equal(in->bytes, bytes, total);
			offer_transfer_free(in);
			completions++;
		}
		assert_int_equal(offer_receive(in, &part, len, OFFER_MAX_LEN), OFFER_ACCEPTED);
		assert_true(offer_handle_reply(out, &part));
		assert_false(offer_handle_reply(out, &part));
	}
	assert_int_equal(completions, 1);
}

static void carries_every_size_once(void **state)
{
	static const size_t totals[] = { 1, 999, 1000, 1001, 0, 2000, OFFER_MAX_LEN };
	struct offer_transfer out = {}, in = {};

	for (size_t i = 0; i < sizeof(totals) / sizeof(totals[0]); i++)
		transfer(&out, &in, totals[i]);
}

static void refuses_parts_that_do_not_fit(void **state)
{
	struct offer_part part = { .total = htons(1500), .serial = htonl(1) };
	struct offer_transfer in = {};

	assert_int_equal(offer_receive(&in, &part, sizeof(part), 1000), OFFER_REFUSED);
	assert_int_equal(offer_receive(&in, &part, sizeof(part) - 1, 1500), OFFER_REFUSED);
	assert_int_equal(offer_receive(&in, &part, sizeof(part), 1500), OFFER_ACCEPTED);
	part.offset = htonl(1000);
	assert_int_equal(offer_receive(&in, &part, sizeof(part), 1500), OFFER_REFUSED);
	part.offset = htonl(1400);
	assert_int_equal(offer_receive(&in, &part, OFFER_HEADER_LEN + 500, 1500), OFFER_REFUSED);
	/* A new offer replaces one that is incomplete. */
	transfer(&(struct offer_transfer){ .serial = 1 }, &in, 10);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reads_the_documented_format),
		cmocka_unit_test(refuses_invalid_items),
		cmocka_unit_test(survives_any_damage),
		cmocka_unit_test(carries_every_size_once),
		cmocka_unit_test(refuses_parts_that_do_not_fit),
	};

	cmocka_set_message_output(CM_OUTPUT_TAP);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
