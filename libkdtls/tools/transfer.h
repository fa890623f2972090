/* SPDX-License-Identifier: MIT */
/* A connection of kdtls client or kdtls server, and the account of what it has lost. */
#ifndef KDTLS_TRANSFER_H
#define KDTLS_TRANSFER_H

#include "command.h"

/*
 * How long the peer has to answer close_notify. The answer is its last record, so only
 * its sequence number shows whether the records before it have all arrived.
 */
#define CLOSE_WAIT (5 * MICROSECONDS_A_SECOND)
/* How long to wait for missing records that the peer's close_notify may have overtaken. */
#define LATE_WAIT (500 * MICROSECONDS_A_MS)

/**
 * struct transfer - an established connection
 * @socket: non-blocking
 * @peer: its address, for messages
 * @handshake_tx_errors: DTLS_STAT_TX_ERRORS after the handshake, which has made up for them
 * @handshake_icmp_errors: the same of DTLS_STAT_ICMP_ERRORS
 * @open_icmp_errors: that counter as last read before this end's close_notify
 */
struct transfer {
	int socket;
	char peer[ADDRESS_TEXT_SIZE];
	uint64_t handshake_tx_errors;
	uint64_t handshake_icmp_errors;
	uint64_t open_icmp_errors;
};

/* Takes over @fd, and prints what @session agreed. */
void transfer_start(struct transfer *transfer, int fd, const struct kdtls_session *session);
/* Sends close_notify. */
void transfer_shut_down(struct transfer *transfer);
/* Whether records of the peer's are missing. They may still come. */
bool transfer_has_gaps(const struct transfer *transfer);
/* Reports each loss that the socket knows of, and closes it. Returns true if there is none. */
bool transfer_end(struct transfer *transfer);

#endif /* KDTLS_TRANSFER_H */
