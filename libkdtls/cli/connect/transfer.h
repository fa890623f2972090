/* SPDX-License-Identifier: MIT */
/* A connection of kdtls client or kdtls server, with accounting of lost data. */
#ifndef KDTLS_CONNECT_TRANSFER_H
#define KDTLS_CONNECT_TRANSFER_H

#include <stdbool.h>
#include <stdint.h>

#include <kdtls.h>

#include "common/deadline.h"
#include "util/sockaddr.h"

/*
 * How long to wait for the peer's close_notify after ours. That is its last record, so only its
 * sequence number shows whether all earlier records have arrived.
 */
#define CLOSE_WAIT (5 * USEC_PER_SEC)
/* How long to wait for missing records that the peer's close_notify may have overtaken. */
#define REORDER_WAIT (500 * USEC_PER_MSEC)

/**
 * struct transfer - an established connection
 * @socket: non-blocking
 * @peer: the peer's address, for messages
 * @handshake_tx_errors: DTLS_STAT_TX_ERRORS after the handshake; retransmission covered those
 * @handshake_icmp_errors: DTLS_STAT_ICMP_ERRORS after the handshake
 * @open_icmp_errors: DTLS_STAT_ICMP_ERRORS as last read before our close_notify
 */
struct transfer {
	int socket;
	char peer[KDTLS_SOCKADDR_TEXT_SIZE];
	uint64_t handshake_tx_errors;
	uint64_t handshake_icmp_errors;
	uint64_t open_icmp_errors;
};

/* Takes ownership of @fd, and prints what @session negotiated. @pack is --pack. */
void transfer_start(struct transfer *transfer, int fd, const struct kdtls_session *session,
		    bool pack);
/* Sends close_notify. */
void transfer_shut_down(struct transfer *transfer);
/* Whether any of the peer's records are missing. They may still arrive. */
bool transfer_has_gaps(const struct transfer *transfer);
/* Reports each loss that the socket has counted, and closes it. Returns true if there was none. */
bool transfer_end(struct transfer *transfer);

#endif /* KDTLS_CONNECT_TRANSFER_H */
