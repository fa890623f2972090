/* SPDX-License-Identifier: MIT */
/*
 * A model of two sockets and the path between them, in place of libkdtls/src/kernel/socket.c.
 * It follows docs/handshake.md, fails the test if the library breaks that contract,
 * and has its own clock, so that a lossy handshake takes no real time.
 */
#ifndef TESTS_LIBRARY_MODEL_H
#define TESTS_LIBRARY_MODEL_H

#include "handshake/session.h"
#include "support.h"

#define CLIENT_FD 0
#define SERVER_FD 1
#define MODEL_MAX_RECORDS 4096

/* A record on its way to a socket. */
struct model_record {
	int64_t arrival;
	size_t len;
	u8 bytes[2 * KDTLS_MAX_DATAGRAM];
};

struct model_socket {
	struct kdtls_session *session;
	struct dtls_key tx;
	struct dtls_key rx;
	struct kdtls_traffic_keys peer_epoch_2;
	struct dtls_cid rx_cid;
	struct dtls_cid tx_cid;
	bool has_cids;
	/* DTLS_RX_CID fails with @cid_errno that many times. */
	int cid_refusals;
	int cid_errno;
	bool validated;
	bool established;
	int retransmit_ms;
	int follow;
	/* The errno that the next receive gives, as from ICMP */
	int error;
	size_t bytes_sent;
	size_t whole_hello_bytes;
	size_t bytes_received;
	unsigned int datagrams_sent;
	struct model_record inbox[MODEL_MAX_RECORDS];
	unsigned int inbox_count;
	bool seq_used[MODEL_MAX_RECORDS];
	struct model_record last_flight[128];
	unsigned int last_flight_count;
	u8 ticket[DTLS_MAX_RECORD];
	size_t ticket_len;
};

/* The faults are percentages, but for @drop, which numbers one datagram from 1. */
struct model {
	int64_t now;
	unsigned int seed;
	int loss;
	int duplication;
	int reordering;
	int send_buffer_full;
	unsigned int drop;
	/* Unless 0: longer datagrams vanish, and the others take that long. */
	size_t black_hole;
	int latency_ms;
	bool hides_forgeries;
	unsigned int datagrams;
	void (*tap)(int sender, const u8 *datagram, size_t len);
	/* May change a copy of each datagram, within KDTLS_MAX_DATAGRAM. Returns its length. */
	size_t (*tamper)(int sender, u8 *datagram, size_t len);
	struct model_socket sockets[2];
};

extern struct model model;
/* The largest datagram, which a session reads when it is made. */
extern int model_mtu;
/* What each end's kernel can do, which a configuration asks once. */
extern struct dtls_ciphers model_ciphers[2];

/* Makes two new sockets and a faultless path. */
void model_reset(void);
/* Has a datagram arrive at @fd after @delay milliseconds. */
void model_inject_after(int fd, const u8 *datagram, size_t len, int delay);

static inline void model_inject(int fd, const void *datagram, size_t len)
{
	model_inject_after(fd, datagram, len, 0);
}

/* Does what an established socket does by itself. Returns when the next record arrives. */
int64_t model_work(void);

#endif /* TESTS_LIBRARY_MODEL_H */
