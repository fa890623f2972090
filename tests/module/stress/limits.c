// SPDX-License-Identifier: MIT
/* Limits that take too many calls to reach for the socket's quick tests. */
#include <linux/net_tstamp.h>

#include "../support/adopt.h"
#include "../support/device.h"

#define RECEIVE_BUFFER 65536
#define RECORD_LEN 1000
#define RECORDS 2000

TEST(a_device_reserves_no_more_than_its_limit, ONCE)
{
	struct device device = device_alone(DTLS_LINK_IP);

	FAILS(try_reserve_many(device, DTLS_LINK_MAX_RESERVED + 1), ENOSPC);
	restart_watchdog();
	OK(try_reserve_many(device, DTLS_LINK_MAX_RESERVED));
}

/* The kernel doubles SO_RCVBUF, and lets the last item exceed it. */
static void expect_bounded_queue(int fd, int flags)
{
	int count = 0;

	while (try_receive(fd, flags | MSG_DONTWAIT) > 0)
		count++;
	assert_in_range(count, 1, 2 * RECEIVE_BUFFER / RECORD_LEN + 1);
}

TEST(unread_send_timestamps_keep_to_the_receive_buffer, ONCE)
{
	int fd = loopback_pair().client;

	set_int(fd, SOL_SOCKET, SO_RCVBUF, RECEIVE_BUFFER);
	set_int(fd, SOL_SOCKET, SO_TIMESTAMPING,
		SOF_TIMESTAMPING_TX_SOFTWARE | SOF_TIMESTAMPING_SOFTWARE);
	for (int i = 0; i < RECORDS; i++)
		send_pattern(fd, 0, RECORD_LEN);
	expect_bounded_queue(fd, MSG_ERRQUEUE);
}

TEST(adopted_records_keep_to_the_receive_buffer, ON_1_2)
{
	struct peer *peer = peer_on(loopback_udp_socket(), DTLS_ROLE_CLIENT);
	struct dtls_adopt data = { .step = DTLS_ADOPT_DATA, .data_len = RECORD_LEN };
	int udp = udp_socket_towards(peer), fd = dtls_socket();

	set_int(udp, SOL_SOCKET, SO_RCVBUF, RECEIVE_BUFFER);
	OK(try_adopt(fd, adopt_begin(peer, udp)));
	data.data = (uintptr_t)pattern;
	for (int i = 0; i < RECORDS; i++)
		OK(try_adopt(fd, data));
	OK(try_adopt(fd, adopt_finish(1)));
	expect_bounded_queue(fd, 0);
	assert_true(counter(fd, DTLS_STAT_RX_DATA_DROPS) > RECORDS / 2);
}
