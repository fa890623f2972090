/* SPDX-License-Identifier: MIT */
/* One established socket of a tunnel, at either end. */
#ifndef KDTLS_TUNNEL_CONNECTION_H
#define KDTLS_TUNNEL_CONNECTION_H

#include "../command.h"
#include "device.h"
#include "notice.h"

#define RECORDS_A_TURN 32
/* How long a replaced connection stays, for the packets that are on their way */
#define LINGER (2 * MICROSECONDS_A_SECOND)

/**
 * struct connection - times are those of now_us()
 * @settings: as given
 * @socket: non-blocking
 * @peer: its address, for messages
 * @summary: what the handshake agreed, likewise
 * @id: on the device, or 0 until it is attached
 * @heard_at: the last record that is known to have come
 * @keepalive_at: when the next is due
 * @close_at: the end of its LINGER, or 0 if it is not replaced
 * @expiring: a key is wearing out, and POLLPRI holds for good
 * @refused: ICMP has said that the peer's port is closed, which anyone can forge
 * @ended: why it is of no more use, or NULL
 * @reason: the same, where a goodbye can say it
 */
struct connection {
	const struct tunnel_settings *settings;
	int socket;
	char peer[ADDRESS_TEXT_SIZE];
	char *summary;
	__s64 id;
	int64_t heard_at;
	int64_t keepalive_at;
	int64_t close_at;
	bool expiring;
	bool refused;
	const char *ended;
	enum reason reason;
};

/* A record from the peer. Unless it @is_ours, only its type means anything. */
struct received {
	union {
		struct notice notice;
		char bytes[DTLS_MAX_RECORD];
	};
	size_t len;
	bool is_ours;
};

void connection_open(struct connection *connection, const struct tunnel_settings *settings, int fd,
		     const struct kdtls_session *session);
/* Only notes that it is over. */
void connection_end(struct connection *connection, enum reason reason);
/* Says goodbye, and closes. */
void connection_close(struct connection *connection, enum reason reason);

/* Attaches it, or changes its prefixes. A failure ends it. */
bool connection_allow(struct connection *connection, struct device *device,
		      const struct kdtls_prefix *allowed, size_t count);

/* Adds the magic and the mode to @notice. It may be lost. */
void connection_send(struct connection *connection, struct notice *notice);
/* Returns false if nothing waits, or it has ended. A packet is left there for the device. */
bool connection_receive(struct connection *connection, struct received *received);
/* If @received is a probe */
void connection_answer(struct connection *connection, struct received *received);
/* For POLLPRI */
void connection_note_urgent(struct connection *connection);

/* How often connection_tick() must be called, in microseconds */
int64_t tick_interval(const struct tunnel_settings *settings);
/* Sends keepalives, and ends it if the peer is dead. Returns true if a probe is due. */
bool connection_tick(struct connection *connection);

#endif /* KDTLS_TUNNEL_CONNECTION_H */
