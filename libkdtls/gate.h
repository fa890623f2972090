/* SPDX-License-Identifier: MIT */
/*
 * The stateless cookie exchange in front of a listener. A first hello is answered by a
 * session that is then thrown away. A second one with a good cookie goes back to the
 * kernel, so that whichever process accepts the peer finds all that it needs in the socket.
 */
#ifndef LIBKDTLS_GATE_H
#define LIBKDTLS_GATE_H

#include "reassembly.h"
#include "session.h"

/**
 * struct kdtls_gate - belongs to a listener
 * @config: the listener's
 * @socket: the listener's, with DTLS_LISTEN_VALIDATE
 * @key: for cookies; the children of a fork share it, as they do OpenSSL's
 * @pool: see reassembly.h
 * @may_admit: asks for a place for a peer. If its address is unproved, also gives its random
 * @report: tells of a hello that was refused
 * @arg: for these and @route
 * @route: chooses the gate that deals with a hello, or else sets an alert; may be NULL
 * @former: a reference to the configuration that @config replaced, or NULL
 * @former_key: the key of its cookies, which OpenSSL accepts under no other configuration
 * @former_until: when the last of those has expired
 */
struct kdtls_gate {
	struct kdtls_config *config;
	int socket;
	u8 key[KDTLS_DIGEST_LEN];
	struct kdtls_reassembly *pool;
	bool (*may_admit)(void *arg, const struct sockaddr *peer, const u8 *random);
	kdtls_failure_fn *report;
	void *arg;
	struct kdtls_gate *(*route)(void *arg, const struct kdtls_offer *offer, int *alert);
	struct kdtls_config *former;
	u8 former_key[KDTLS_DIGEST_LEN];
	int64_t former_until;
};

/* Call it once the other members are set. */
int kdtls_gate_open(struct kdtls_gate *gate, struct kdtls_error *err);
void kdtls_gate_close(struct kdtls_gate *gate);
/* Goes over to @config. If that works, the caller's reference to the old one becomes the gate's. */
int kdtls_gate_set_config(struct kdtls_gate *gate, struct kdtls_config *config,
			  struct kdtls_error *err);
/* The configuration that can go on from @record, with which @peer was admitted. */
struct kdtls_config *kdtls_gate_config_for(const struct kdtls_gate *gate, const u8 *record,
					   size_t len, const struct sockaddr *peer,
					   socklen_t peer_len);
/* Deals with some of the hellos that wait, and returns true as soon as its socket has a peer. */
bool kdtls_gate_run(struct kdtls_gate *gate);
/* Readies the new @session of an accepted socket to go on where the gate left off. */
void kdtls_gate_hand_over(struct kdtls_gate *gate, struct kdtls_session *session,
			  const struct sockaddr *peer, socklen_t peer_len);

#endif /* LIBKDTLS_GATE_H */
