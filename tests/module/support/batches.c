// SPDX-License-Identifier: MIT
#include "batches.h"

struct batch *batch_of(size_t len)
{
	struct batch *batch = scratch(sizeof(*batch));

	for (size_t i = 0; i < ARRAY_SIZE(batch->headers); i++) {
		batch->vectors[i] = (struct iovec){ pattern + i * len, len };
		batch->headers[i].msg_hdr.msg_iov = &batch->vectors[i];
		batch->headers[i].msg_hdr.msg_iovlen = 1;
	}
	return batch;
}

struct peer *gro_peer(void)
{
	struct peer *peer = peer_established();

	set_int(peer->udp, SOL_UDP, UDP_GRO, 1);
	return peer;
}

void flush_as_batch(struct peer *peer, u16 segment)
{
	send_batch(peer->udp, peer->out.bytes, peer->out.len, segment);
	peer->out.len = 0;
}

void queue_segments(struct peer *peer, size_t offset, size_t count, size_t len)
{
	for (size_t i = 0; i < count; i++)
		peer_queue(peer, pattern_record(offset + i * len, len));
}

void expect_joined(int fd, size_t room, size_t offset, size_t len, int segment)
{
	struct message *message = receive_message(fd, room, 0);

	RETURNS(message->len, len);
	RETURNS(message->header.msg_flags, 0);
	assert_false(memcmp(message->data, pattern + offset, len));
	assert_int_equal(control_value(message, SOL_DTLS, DTLS_GRO), segment);
}
