/* SPDX-License-Identifier: MIT */
/*
 * The device's peers for one session, at either end. The fallback peer stands for the TLS
 * connection, and gets the packets whenever no DTLS socket is attached.
 */
#ifndef KDTLS_OPENCONNECT_TRANSPORT_H
#define KDTLS_OPENCONNECT_TRANSPORT_H

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include "net/prefix.h"
#include "openconnect/tls.h"
#include "service/identity.h"
#include "vpn/channel.h"
#include "vpn/status.h"
#include "vpn/tunnel.h"

/* A DTLS socket passes through these stages in order, but a server's may go back to the first. */
enum dtls_stage {
	DTLS_WAITING, /* until a record shows that the path works */
	DTLS_CURRENT,
	DTLS_DRAINING,
	DTLS_STAGES
};

/**
 * struct path - one peer of the device
 * @channel: first, so that the path can be found from it
 * @transport: the one that it belongs to
 * @opened_at: when its handshake finished
 * @is_suspended: it has fallen silent, and waits until the client is heard on it again
 */
struct path {
	struct channel channel;
	struct transport *transport;
	int64_t opened_at;
	bool is_suspended;
};

/**
 * struct transport - used by the main thread only. Set the first five fields, and zero the rest
 * @tunnel: the one that it belongs to
 * @epoll: watches the DTLS sockets
 * @label: what messages put before the peer's address, or NULL. The owner frees it
 * @identity: who the peer is
 * @allowed: the peer's prefixes. Call transport_update_allowed() after a change
 * @trusted_until: when the peer's chain or a CRL expires, or 0; the owner keeps it current
 * @keepalive: the interval between probes, in microseconds; likewise
 * @tls: the last TLS connection
 * @fallback: its peer; the ID is 0 while there is no connection
 * @dtls: one for each stage, or NULL
 * @probed_at: when the last regular probe was sent
 * @key_expired_at: since when a DTLS key has been near its usage limit or past it, or 0
 * @uses_dtls: the last message has said that packets travel over DTLS
 */
struct transport {
	struct tunnel *tunnel;
	int epoll;
	char *label;
	const struct identity *identity;
	const struct prefix_list *allowed;
	time_t trusted_until;
	int64_t keepalive;
	struct tls_facts tls;
	struct path fallback;
	struct path *dtls[DTLS_STAGES];
	int64_t probed_at;
	int64_t key_expired_at;
	bool uses_dtls;
};

static inline bool transport_is_connected(const struct transport *transport)
{
	return transport->fallback.channel.id;
}

/* Starts on a new TLS connection. Returns its fallback peer's descriptor, or logs why -1. */
int transport_connect(struct transport *transport, const struct tls_facts *tls, unsigned int mtu);
void transport_log_up(const struct transport *transport);
/* Hangs that descriptor up, and lets DTLS drain. Returns false if it must be called again. */
bool transport_disconnect(struct transport *transport);
/* Ends everything at once, with the same result. */
bool transport_close(struct transport *transport);

/* Takes ownership of a DTLS socket whose key is from the current TLS connection. */
void transport_add_dtls(struct transport *transport, int fd);
/* Returns false if a peer may still have its old prefixes. */
bool transport_update_allowed(struct transport *transport);

/* Serves the sockets of all transports that share @epoll. */
void transport_serve(int epoll);
/* Call it at each tick_interval(). */
void transport_tick(struct transport *transport);

bool transport_describe(const struct channel *channel, struct peer_status *status);

#endif /* KDTLS_OPENCONNECT_TRANSPORT_H */
