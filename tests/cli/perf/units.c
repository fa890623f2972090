// SPDX-License-Identifier: MIT
/* The percentiles of kdtls perf, and its records, whose bytes must never change. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cmocka.h>

#include "perf/latency.h"
#include "perf/wire.h"

static void percentiles_go_by_rank(void **state)
{
	static struct latency latency;

	for (uint32_t time = 200; time; time--)
		latency_add(&latency, time);
	assert_int_equal(latency_percentile(&latency, 0), 1);
	assert_int_equal(latency_percentile(&latency, 50), 100);
	assert_int_equal(latency_percentile(&latency, 99), 198);
	assert_int_equal(latency_percentile(&latency, 100), 200);
}

static void any_time_is_kept_to_one_percent(void **state)
{
	for (uint64_t time = 0; time <= UINT32_MAX; time += time / 37 + 1) {
		struct latency latency = {};

		latency_add(&latency, UINT32_MAX);
		latency_add(&latency, time);
		assert_int_equal(latency_percentile(&latency, 0), time);
		assert_in_range(latency_percentile(&latency, 50), time, time + time / 100);
		assert_int_equal(latency_percentile(&latency, 51), UINT32_MAX);
	}
}

/* Checks that it is sent as exactly @words, big-endian, and parsed only from at least as many. */
static void check_form(struct message message, const uint64_t *words, size_t len)
{
	uint8_t sent[256] = {};
	struct message parsed;
	int fds[2];

	assert_int_equal(socketpair(AF_UNIX, SOCK_DGRAM, 0, fds), 0);
	assert_int_equal(wire_send(fds[0], &message), len);
	assert_int_equal(read(fds[1], sent, sizeof(sent)), len);
	for (size_t i = 0; i < len; i++)
		assert_int_equal(sent[i], words[i / 8] >> (56 - i % 8 * 8) & 0xff);
	close(fds[0]);
	close(fds[1]);

	for (size_t have = 1; have < len + 16; have++) {
		void *exact = memcpy(malloc(have), sent, have);

		assert_int_equal(wire_parse(&parsed, exact, have), have >= len);
		free(exact);
	}
	assert_int_equal(parsed.type, message.type);
	assert_int_equal(parsed.number, message.number);
	assert_memory_equal(parsed.fields, message.fields, len - WIRE_HEADER_LEN);
}

#define CHECK_FORM(message, ...) \
	check_form(message, (uint64_t[]){ __VA_ARGS__ }, sizeof((uint64_t[]){ __VA_ARGS__ }))

static void each_message_has_its_form(void **state)
{
	const struct message refusal = { .type = MESSAGE_REFUSAL,
					 .number = REFUSAL_SIZE,
					 .limit = 0x0102030405060708 };
	const struct message request = {
		.type = MESSAGE_REQUEST,
		.params = { .size = 9,
			    .batch = BATCH_GSO,
			    .senders = CLIENT_SENDS,
			    .duration_us = 4,
			    .rate = 5,
			    .count = 6 },
	};
	const struct message status = {
		.type = MESSAGE_STATUS,
		.number = 7,
		.status = { .flags = STATUS_FINAL,
			    .sent = 12,
			    .sending_us = 13,
			    .received = 14,
			    .receiving_us = 15,
			    .expected = 16,
			    .reordered = 17,
			    .overruns = 18,
			    .usage = { .wall_us = 19, .process_us = 20, .host_us = 21 } },
	};
	const struct message data = { .type = MESSAGE_DATA, .number = 0xf1f2f3f4f5f6 };
	const struct message probe = { .type = MESSAGE_PROBE }, echo = { .type = MESSAGE_ECHO };

	CHECK_FORM(refusal, 0x0100000000000006, 0x0102030405060708);
	CHECK_FORM(request, 0x0101000000000000, 9, 2, 1, 4, 5, 6);
	CHECK_FORM(status, 0x0102000000000007, 4, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21);
	CHECK_FORM(data, 0x0103f1f2f3f4f5f6);
	CHECK_FORM(probe, 0x0104000000000000);
	CHECK_FORM(echo, 0x0105000000000000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(percentiles_go_by_rank),
		cmocka_unit_test(any_time_is_kept_to_one_percent),
		cmocka_unit_test(each_message_has_its_form),
	};

	return !!cmocka_run_group_tests(tests, NULL, NULL);
}
