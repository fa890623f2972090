/* SPDX-License-Identifier: MIT */
/* Many records in one call, or in one packet. */
#ifndef SOCKET_BATCHES_H
#define SOCKET_BATCHES_H

#include "peer.h"

struct batch {
	struct mmsghdr headers[200];
	struct iovec vectors[200];
};

/* Messages of @len bytes each, which together are the start of the pattern. */
struct batch *batch_of(size_t len);
struct peer *gro_peer(void);
/* Sends the datagram being built as one GSO packet, cut into datagrams of @segment bytes. */
void flush_as_batch(struct peer *peer, u16 segment);
void queue_segments(struct peer *peer, size_t offset, size_t count, size_t len);
/* @segment is -1 where a single record must come without the control message. */
void expect_joined(int fd, size_t room, size_t offset, size_t len, int segment);

#endif /* SOCKET_BATCHES_H */
