/* SPDX-License-Identifier: MIT */
/* Connection IDs for the synthetic peer: RFC 9146, and the messages of RFC 9147 9. */
#ifndef SOCKET_CIDS_H
#define SOCKET_CIDS_H

#include "peer.h"

/* The default lengths. They differ, so that a mix-up shows. */
#define KERNEL_CID_LEN 6
#define PEER_CID_LEN 9

enum {
	CID_IMMEDIATE,
	CID_SPARE
};

/* The body of a NewConnectionId. */
struct cid_list {
	u8 usage;
	size_t count;
	struct cid each[8];
};

struct cid pattern_cid(size_t offset, size_t len);
bool same_cid(struct cid one, struct cid other);

/* The value of an option that gives exactly this ID. */
struct dtls_cid fixed_cid(struct cid cid, u16 flags);
/*
 * An option value for an ID that starts with the pattern and ends with @random_len bytes that
 * the kernel chooses.
 */
struct dtls_cid random_cid(size_t len, size_t random_len);
int try_cid(int fd, int option, struct dtls_cid value);
struct dtls_cid cid_option(int fd, int option);
struct cid cid_of(int fd, int option);

/* Does what a library does with the extension. @flags are those of DTLS_TX_CID. */
void peer_negotiate_cids(struct peer *peer, struct dtls_cid kernels, size_t peers_len, u16 flags);
/* These return a peer that is established on the loopback device. */
struct peer *peer_with_lengths(size_t kernels, size_t peers, u16 flags);
struct peer *peer_with_cids(u16 flags);
void peer_establish_with_cids(struct peer *peer, u16 flags);
struct peer *peer_with_cids_through(int listener, u16 flags);
/* Both ends are DTLS sockets. The server is accepted from @listener. */
struct pair pair_with_lengths(int listener, size_t clients, size_t servers, u16 flags);
struct pair pair_with_cids(int listener, u16 flags);

struct fragment peer_next_cids(struct peer *peer, struct cid_list list);
/* Sends a NewConnectionId and expects its ACK, under the new ID if that is due. */
void peer_give_cids(struct peer *peer, struct cid_list list);
/* Checks that @record holds the whole of the next expected message. */
struct fragment peer_take_message(struct peer *peer, struct record record, u8 type);
/* Like peer_take_message(), for a NewConnectionId. It sends no ACK. */
struct cid_list peer_take_cids(struct peer *peer, struct record record);
/* Receives a NewConnectionId, and acknowledges it. */
struct cid_list peer_accept_cids(struct peer *peer);

#endif /* SOCKET_CIDS_H */
