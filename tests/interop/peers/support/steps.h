/* SPDX-License-Identifier: MIT */
/*
 * The stages of a connection in a fixture. Each waits until it is complete, and checks the
 * result.
 */
#ifndef PEERS_STEPS_H
#define PEERS_STEPS_H

#include "fixture.h"

#define POST_QUANTUM_GROUP "X25519MLKEM768"

/* The lengths of the connection IDs that the ends want, and whether both decline path checks. */
struct ids {
	int ours;
	int peers;
	bool no_checks;
};

/**
 * struct scenario - what kind of handshake to make
 * @name: used in titles
 * @version: "1.3" or "1.2", which must be negotiated. kdtls always offers both, and the peer
 *	is restricted only to get 1.2
 * @suite: the only suite that the ends offer, or NULL
 * @groups: NULL for X25519 and P-256, or "" for each end's default. If a post-quantum group
 *	is named, it must be negotiated
 * @client_cert: the server requires one, and both certificates need several fragments
 * @psk: use a pre-shared key instead of certificates
 * @alpn: both ends offer a protocol
 * @no_tickets: the server issues no session ticket
 * @resumed: the handshake resumes an earlier session
 * @ids: the connection IDs to negotiate, or NULL for none
 */
struct scenario {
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

static inline bool step_has_ids(enum stack peer, const struct scenario *scenario)
{
	return scenario->ids && peer != OPENSSL_4_1 && peer != OPENSSL_3_0;
}

static inline bool step_has_checks(enum stack peer, const struct scenario *scenario)
{
	return step_has_ids(peer, scenario) && !scenario->ids->no_checks && peer != WOLFSSL;
}

static inline bool step_is_possible(enum stack peer, const struct scenario *scenario)
{
	return peer != OPENSSL_3_0 || !strcmp(scenario->version, "1.2");
}

static inline bool step_is_1_3(const struct scenario *scenario)
{
	return !strcmp(scenario->version, "1.3");
}

bool step_add_end(struct fixture *fixture, enum side side, const struct scenario *scenario);
bool step_add_ends(struct fixture *fixture, const struct scenario *scenario);
/*
 * If @scenario resumes and the client has no ticket, makes a connection without faults to get
 * one.
 */
bool step_get_ticket(struct fixture *fixture, const struct scenario *scenario);
/* step_add_ends() and step_get_ticket() */
bool step_prepare(struct fixture *fixture, const struct scenario *scenario);
bool step_start(struct fixture *fixture, const struct scenario *scenario);
/*
 * Waits until both ends are established, and checks that they agree with each other, with the
 * wire tap and with @scenario.
 */
bool step_establish(struct fixture *fixture, const struct scenario *scenario);
/* step_start(), step_establish() and step_exchange() */
bool step_connect(struct fixture *fixture, const struct scenario *scenario);
/* Sends a record in each direction, and repeats it until it arrives. */
bool step_exchange(struct fixture *fixture);
bool step_await_established(struct fixture *fixture, enum side side);
bool step_await_data(struct fixture *fixture, enum side side, const char *text);
bool step_await_ticket(struct fixture *fixture);
/* Exchanges data until it travels in @epoch both ways, and not beyond. */
bool step_reach_epoch(struct fixture *fixture, u64 epoch);
/* A KeyUpdate from @side, and the answer that it asks for. */
bool step_rekey(struct fixture *fixture, enum side side);
/* @side continues from a new port. The relay must be a NAT. */
bool step_move(struct fixture *fixture, enum side side);
/* In DTLS 1.3, a rekey from each end. Then step_close(). */
bool step_finish(struct fixture *fixture, const struct scenario *scenario);
/* close_notify from the client, then from the server. */
bool step_close(struct fixture *fixture);

#endif /* PEERS_STEPS_H */
