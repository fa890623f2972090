/* SPDX-License-Identifier: MIT */
/* DTLS_ADOPT, for a session in which each end has sent only its Finished. */
#ifndef SOCKET_ADOPT_H
#define SOCKET_ADOPT_H

#include "peer.h"

static inline int try_adopt(int fd, struct dtls_adopt step)
{
	return setsockopt(fd, SOL_DTLS, DTLS_ADOPT, &step, sizeof(step));
}

/* The socket on which a library would have run the handshake */
static inline int udp_socket_towards(struct peer *peer)
{
	int udp = loopback_udp_socket();

	connect_to(udp, local_address(peer->udp));
	connect_to(peer->udp, local_address(udp));
	peer->tx.next_seq = 1;
	return udp;
}

static inline struct dtls_adopt adopt_begin(const struct peer *peer, int udp)
{
	return (struct dtls_adopt){ .step = DTLS_ADOPT_BEGIN,
				    .udp_fd = udp,
				    .tx_seq = 1,
				    .tx_key = peer->dtls_tx,
				    .rx_key = peer->dtls_rx };
}

static inline struct dtls_adopt adopt_data(const char *text)
{
	struct dtls_adopt step = { .step = DTLS_ADOPT_DATA, .data_len = strlen(text) };

	step.data = (uintptr_t)text;
	return step;
}

static inline struct dtls_adopt adopt_finish(u64 rx_seq)
{
	return (struct dtls_adopt){ .step = DTLS_ADOPT_FINISH, .rx_seq = rx_seq };
}

/* Both directions work, and this is the first record that the socket sends. */
static inline void expect_adopted(struct peer *peer)
{
	struct record record;

	expect_nothing_received(peer);
	send_text(peer->dtls, "adopted");
	peer_read_datagram(peer);
	record = decrypt_record(&peer->rx[1]->keys, peer->in.bytes, peer->in.len);
	assert_int_equal(record.seq, 1ULL + DTLS_ADOPT_SKIP);
	assert_int_equal(record.len, strlen("adopted"));
}

#endif /* SOCKET_ADOPT_H */
