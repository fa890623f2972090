/* SPDX-License-Identifier: MIT */
/* One established socket of a tunnel, at either end. */
#ifndef KDTLS_TUNNEL_CONNECTION_H
#define KDTLS_TUNNEL_CONNECTION_H

#include <time.h>

#include "../command.h"
#include "device.h"
#include "notice.h"
#include "prober.h"

#define RECORDS_A_TURN 32
/* How long a replaced connection stays, at least and at most, for packets that are on their way */
#define SHORTEST_DRAIN (2 * MICROSECONDS_A_SECOND)
#define LONGEST_DRAIN (20 * MICROSECONDS_A_SECOND)
#define SUMMARY_SIZE 1280

/* A time by two clocks. Only the wall clock is set, and goes on while the machine is suspended. */
struct moment {
	int64_t monotonic;
	time_t wall;
};

/**
 * struct connection - times are those of now_us()
 * @settings: as given
 * @device: the process's
 * @socket: non-blocking
 * @peer: its address, for messages
 * @summary: what the handshake agreed, likewise
 * @id: on the device, or 0 until it is attached
 * @prober: finds the path's MTU while it is in use
 * @moves: how many the @prober knows of
 * @heard_at: the last record that is known to have come
 * @keepalive_at: when the next is due
 * @close_at: when it has been drained, or 0 if it is not replaced
 * @trusted_until: the wall clock's time at which the peer's chain expires, or 0
 * @opened: the end of its handshake
 * @renew_after: the age in seconds at which this end wants a new connection
 * @overdue: when it was found to be too old, or all zero
 * @wants_renewal: it has reached @renew_after
 * @expiring: a key is wearing out, and POLLPRI holds for good
 * @refused: ICMP has said that the peer's port is closed, which anyone can forge
 * @ended: why it is of no more use, or NULL
 * @reason: the same, where a goodbye can say it
 */
struct connection {
	const struct tunnel_settings *settings;
	struct device *device;
	int socket;
	char peer[ADDRESS_TEXT_SIZE];
	char summary[SUMMARY_SIZE];
	__s64 id;
	struct prober prober;
	uint64_t moves;
	int64_t heard_at;
	int64_t keepalive_at;
	int64_t close_at;
	time_t trusted_until;
	struct moment opened;
	time_t renew_after;
	struct moment overdue;
	bool wants_renewal;
	bool expiring;
	bool refused;
	const char *ended;
	enum reason reason;
};

static inline bool connection_is_in_use(const struct connection *connection)
{
	return connection->id && !connection->close_at && !connection->ended;
}

/* A record from the peer. Unless it @is_ours, only its type means anything. */
struct received {
	union {
		struct notice notice;
		struct mtu_probe mtu_probe;
		char bytes[DTLS_MAX_RECORD];
	};
	size_t len;
	bool is_ours;
};

/* Sets what every connection needs in @config, before its first use. */
void connection_configure(struct kdtls_config *config);

void connection_open(struct connection *connection, const struct tunnel_settings *settings,
		     struct device *device, int fd, const struct kdtls_session *session);
/* Only notes that it is over. */
void connection_end(struct connection *connection, enum reason reason);
/* Says goodbye, and closes. */
void connection_close(struct connection *connection, enum reason reason);

/* Attaches it in place of @old, which may be NULL. A failure ends it. */
bool connection_attach(struct connection *connection, const struct connection *old,
		       const struct kdtls_prefix *allowed, size_t count);
/* Changes its prefixes. A failure ends it, unless the cause is a shortage that may pass. */
bool connection_allow(struct connection *connection, const struct kdtls_prefix *allowed,
		      size_t count);
uint64_t connection_counter(const struct connection *connection, enum dtls_stat counter);

/* Returns false, and sets errno, if the socket has not taken it. */
bool connection_send_record(struct connection *connection, const void *record, size_t len);
/* Adds the magic and the mode to @notice. It may be lost. */
void connection_send(struct connection *connection, struct notice *notice);
/* Returns false if nothing waits, or it has ended. A packet is left there for the device. */
bool connection_receive(struct connection *connection, struct received *received);
/* If @received is a probe */
void connection_answer(struct connection *connection, struct received *received);
/* For POLLPRI, and after this end has moved it */
void connection_note_urgent(struct connection *connection);

/* How often connection_tick() must be called, in microseconds */
int64_t tick_interval(const struct tunnel_settings *settings);
/*
 * Sends keepalives, and ends it if the peer is dead, no longer trusted or overdue for a
 * handshake. Returns true if a probe is due.
 */
bool connection_tick(struct connection *connection);

#endif /* KDTLS_TUNNEL_CONNECTION_H */
