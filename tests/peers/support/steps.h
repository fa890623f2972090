/* SPDX-License-Identifier: MIT */
/* The stages of a connection in a trial. Each waits for its end, and checks the result. */
#ifndef PEERS_STEPS_H
#define PEERS_STEPS_H

#include "trial.h"

#define POST_QUANTUM_GROUP "X25519MLKEM768"

/* The lengths of the connection IDs that the ends want, and whether both decline path checks. */
struct ids {
	int ours;
	int peers;
	bool no_checks;
};

/**
 * struct shape - what kind of handshake to make
 * @name: for titles
 * @version: "1.3" or "1.2", which must be the result. kdtls always offers both, and the
 *	peer is limited only to get 1.2
 * @suite: the only one that either end has, or NULL
 * @groups: NULL is X25519 and P-256, and "" each end's default. A post-quantum one must be
 *	the result
 * @client_cert: the server demands one, and both certificates need fragments
 * @psk: in place of certificates
 * @alpn: offered by both
 * @no_tickets: the server issues none
 * @resumed: the handshake resumes an earlier one
 * @ids: or NULL for none
 */
struct shape {
	const char *name;
	const char *version;
	const struct suite *suite;
	const char *groups;
	bool client_cert;
	bool psk;
	bool alpn;
	bool no_tickets;
	bool resumed;
	const struct ids *ids;
};

static inline bool step_has_ids(enum stack peer, const struct shape *shape)
{
	return shape->ids && peer != OPENSSL_4_1 && peer != OPENSSL_3_0;
}

static inline bool step_has_checks(enum stack peer, const struct shape *shape)
{
	return step_has_ids(peer, shape) && !shape->ids->no_checks && peer != WOLFSSL;
}

static inline bool step_is_possible(enum stack peer, const struct shape *shape)
{
	return peer != OPENSSL_3_0 || !strcmp(shape->version, "1.2");
}

static inline bool step_is_1_3(const struct shape *shape)
{
	return !strcmp(shape->version, "1.3");
}

bool step_add_end(struct trial *trial, enum side side, const struct shape *shape);
bool step_add_ends(struct trial *trial, const struct shape *shape);
/* If @shape resumes and the last connection gave no ticket, runs one on a good network. */
bool step_get_ticket(struct trial *trial, const struct shape *shape);
/* The last two */
bool step_prepare(struct trial *trial, const struct shape *shape);
bool step_start(struct trial *trial, const struct shape *shape);
/* Until both ends are established, and agree with each other, the wire and @shape. */
bool step_establish(struct trial *trial, const struct shape *shape);
/* step_start(), step_establish() and step_exchange() */
bool step_connect(struct trial *trial, const struct shape *shape);
/* A record each way, sent again until it arrives. */
bool step_exchange(struct trial *trial);
bool step_await_established(struct trial *trial, enum side side);
bool step_await_data(struct trial *trial, enum side side, const char *text);
bool step_await_ticket(struct trial *trial);
/* Exchanges data until it travels in @epoch both ways, and not beyond. */
bool step_reach_epoch(struct trial *trial, u64 epoch);
/* A KeyUpdate from @side, and the answer that it asks for. */
bool step_rekey(struct trial *trial, enum side side);
/* @side goes on from a new port, for which the relay must be a NAT. */
bool step_move(struct trial *trial, enum side side);
/* In DTLS 1.3, a rekey from each end. Then step_close(). */
bool step_finish(struct trial *trial, const struct shape *shape);
/* close_notify from the client, then from the server. */
bool step_close(struct trial *trial);

#endif /* PEERS_STEPS_H */
