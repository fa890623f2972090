/* SPDX-License-Identifier: MIT */
/*
 * A scripted peer on a plain UDP socket. Every record that it receives must decrypt under a
 * key that the kernel is allowed to use by then, and must have a number that the peer has not
 * seen before.
 */
#ifndef SOCKET_PEER_H
#define SOCKET_PEER_H

#include "network.h"
#include "process.h"
#include "sockets.h"
#include "wire.h"

#define PEER_MAX_SEQ (1 << 18)

struct receive_epoch {
	struct epoch keys;
	u8 seen[PEER_MAX_SEQ / 8];
};

/**
 * struct peer - a synthetic peer and the socket under test
 * @udp: the peer's socket
 * @dtls: the socket under test
 * @dtls_tx: the key that @dtls sends with; its message_seq is the next one expected
 * @dtls_rx: the key that @dtls receives with; its message_seq is the next one sent
 * @tx: the peer's transmit keys. Tests change it to skip or repeat numbers, or to reuse an
 *	old epoch
 * @rx: the peer's receive keys, indexed by the low bits of the epoch
 * @rx_epoch: the newest epoch in @rx
 * @rx_cid: the connection ID that each encrypted record must carry
 * @out: the datagram being built
 * @in: the datagram being read
 * @in_at: the read offset in @in
 */
struct peer {
	int udp, dtls;
	struct dtls_key dtls_tx, dtls_rx;
	struct epoch tx;
	struct receive_epoch *rx[4];
	u64 rx_epoch;
	struct cid rx_cid;
	struct buffer out, in;
	size_t in_at;
};

/* Setting up. A role is that of the socket under test. */
struct peer *peer_on(int udp, enum dtls_role role);
void peer_connect(struct peer *peer, int dtls);
void peer_install_keys(struct peer *peer);
void peer_establish(struct peer *peer);

/* These make a peer on the loopback device, and take it up to the named stage. */
struct peer *peer_connected(enum dtls_role role);
struct peer *peer_keyed(enum dtls_role role);
struct peer *peer_established(void);
/* Established, with the peer at the far end. */
struct peer *peer_across(struct path path);

/* The peer as a client of a listener. Each peer's hello has a different random. */
#define HELLO_LEN 200
struct peer *peer_calling_from(int udp, union address listener);
struct peer *peer_calling(union address listener);
struct peer *peer_calling_across(struct path path, int listener);
void peer_queue_hello(struct peer *peer);
void peer_send_hello(struct peer *peer);
/* The next socket that @listener gives must be this peer's. */
void peer_accept(struct peer *peer, int listener);
/* Accepted, and still in the handshake. */
struct peer *peer_accepted(int listener);
struct peer *peer_established_through(int listener);

/* Another UDP socket that sends where the peer's does. */
int peer_other_socket(struct peer *peer, union address address);
/* Moves the peer to a new port, as a NAT would. Returns its old socket, which stays open. */
int peer_rebind(struct peer *peer);

/* Sending. Those that return a record give it its number. */
struct record peer_queue(struct peer *peer, struct record record);
void peer_flush(struct peer *peer);
/* Takes the datagram being built, to be sent later or more than once. */
struct buffer *peer_hold(struct peer *peer);
void peer_send_datagram(struct peer *peer, const struct buffer *datagram);
struct record peer_send(struct peer *peer, struct record record);
void peer_send_text(struct peer *peer, const char *text);
void peer_send_forgery(struct peer *peer);
void peer_send_alert(struct peer *peer, u8 level, u8 description);
void peer_send_ack(struct peer *peer, struct record record);
struct record fragment_record(struct fragment fragment);
struct record peer_send_fragment(struct peer *peer, struct fragment fragment);
/* Makes an unfragmented message with the next message_seq, and a body from the pattern. */
struct fragment peer_next_message(struct peer *peer, u8 type, size_t len);
struct fragment peer_next_key_update(struct peer *peer, bool update_requested);
/* Like peer_next_message(), with the given body. */
struct fragment peer_next_body(struct peer *peer, u8 type, const void *body, size_t len);
/* Sends a KeyUpdate, expects its ACK and moves to the next key. */
void peer_update_key(struct peer *peer, bool update_requested);

/* Receiving. A record's content lasts until the next datagram is read. */
void peer_read_datagram(struct peer *peer);
struct record peer_receive(struct peer *peer);
struct record peer_expect(struct peer *peer, u8 type, const void *content, size_t len);
struct record peer_expect_text(struct peer *peer, const char *text);
struct record peer_expect_pattern(struct peer *peer, size_t offset, size_t len);
/* Records of @segment bytes, the last maybe shorter, that add up to this part of the pattern. */
void peer_expect_segments(struct peer *peer, size_t offset, size_t len, size_t segment);
void peer_expect_alert(struct peer *peer, u8 level, u8 description);
bool acknowledges(struct record ack, struct record record);
struct record peer_expect_ack(struct peer *peer, struct record record);
/* Checks that @record is the next expected KeyUpdate. */
void peer_check_key_update(struct peer *peer, struct record record, bool update_requested);
struct record peer_expect_key_update(struct peer *peer, bool update_requested);
/* From here on the kernel may use its next key. */
void peer_allow_next_key(struct peer *peer);
/* Acknowledges @key_update and waits until the kernel has moved on. */
void peer_accept_key_update(struct peer *peer, struct record key_update);

/* Send and receive one record through the handshake channel, as the library would. */
ssize_t send_handshake_record(int fd, u32 kind, struct record record);
void expect_handshake_record(int fd, struct record record);
/* The first epoch that the kernel has keys for. */
static inline u64 kernel_epoch(void)
{
	return is_1_3() ? 3 : 1;
}

/*
 * These send a marker and check that it is the next thing to arrive, which proves that nothing
 * else was sent or received.
 */
void expect_nothing_sent(struct peer *peer);
void expect_nothing_received(struct peer *peer);
void expect_quiet_and_working(struct peer *peer);
/* Waits until the kernel has processed all that the peer sent, and skips any retransmissions. */
void skip_to_marker(struct peer *peer);
/* Sends a record with each byte changed, and cut at each length. Only the intact one arrives. */
void expect_no_damage_to_pass(struct peer *peer);
/* Waits @ms for nothing to arrive. Use it only where no marker can be sent. */
void expect_silence(struct peer *peer, int ms);
/* Checks that the connection has failed permanently with @error. */
void expect_failed(int fd, int error);

#endif /* SOCKET_PEER_H */
