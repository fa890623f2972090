// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "openconnect/transport.h"
#include "util/clock.h"

#define EVENT_BUDGET 64

/* Closing does not end the watch while a child process has a copy of the descriptor. */
static void discard(struct transport *transport, enum dtls_stage stage)
{
	struct path *path = transport->dtls[stage];

	if (!path)
		return;
	epoll_ctl(transport->epoll, EPOLL_CTL_DEL, path->channel.socket, NULL);
	shutdown(path->channel.socket, SHUT_WR);
	channel_close(&path->channel);
	free(path);
	transport->dtls[stage] = NULL;
}

static void move(struct transport *transport, enum dtls_stage from, enum dtls_stage to)
{
	discard(transport, to);
	transport->dtls[to] = transport->dtls[from];
	transport->dtls[from] = NULL;
}

static void drain_current(struct transport *transport)
{
	if (!transport->dtls[DTLS_CURRENT])
		return;
	transport->dtls[DTLS_CURRENT]->channel.close_at = kdtls_now_us() + MIN_DRAIN;
	move(transport, DTLS_CURRENT, DTLS_DRAINING);
}

static void log_fallback(struct transport *transport, const char *why)
{
	if (transport->uses_dtls && transport_is_connected(transport))
		channel_log(&transport->fallback.channel, "packets travel over TLS: %s", why);
	transport->uses_dtls = false;
}

bool transport_disconnect(struct transport *transport)
{
	discard(transport, DTLS_WAITING);
	drain_current(transport);
	transport->key_expired_at = 0;
	transport->uses_dtls = false;
	return channel_detach(&transport->fallback.channel);
}

bool transport_close(struct transport *transport)
{
	bool is_detached = transport_disconnect(transport);

	discard(transport, DTLS_DRAINING);
	return is_detached;
}

int transport_connect(struct transport *transport, const struct tls_facts *tls, unsigned int mtu)
{
	struct channel *channel = &transport->fallback.channel;

	if (!transport_disconnect(transport)) {
		channel_log(channel, "cannot end this connection, for lack of files or memory");
		return -1;
	}
	transport->tls = *tls;
	transport->fallback = (struct path){
		.channel = { .tunnel = transport->tunnel,
			     .socket = -1,
			     .label = transport->label,
			     .max_payload = 1 + mtu },
		.transport = transport,
		.opened_at = kdtls_now_us(),
	};
	strcpy(channel->peer, tls->peer);
	return channel_attach_fallback(channel, transport->allowed);
}

void transport_log_up(const struct transport *transport)
{
	char text[IF_NAMESIZE + sizeof(" is up")];

	sprintf(text, "%s is up", transport->tunnel->device->name);
	channel_log_handshake(&transport->fallback.channel, text, transport->tls.protocol,
			      transport->tls.suite, transport->identity);
}

static void watch(struct path *path, int operation)
{
	struct channel *channel = &path->channel;
	struct epoll_event event = { EPOLLIN, { .ptr = path } };

	if (!channel->key_expiring)
		event.events |= EPOLLPRI;
	if (epoll_ctl(path->transport->epoll, operation, channel->socket, &event))
		channel->end_text = "cannot poll the socket";
}

static void send_probe(struct path *path)
{
	prober_ignore_bare_replies(&path->channel);
	channel_send(&path->channel, &(uint8_t){ TYPE_PROBE }, 1);
}

void transport_add_dtls(struct transport *transport, int fd)
{
	struct path *path = malloc(sizeof(*path));

	if (!path) {
		close(fd);
		return;
	}
	discard(transport, DTLS_WAITING);
	*path = (struct path){ .transport = transport, .opened_at = kdtls_now_us() };
	channel_open(&path->channel, transport->tunnel, fd);
	path->channel.label = transport->label;
	path->channel.max_payload = transport->fallback.channel.max_payload;
	path->channel.keepalive = DEFAULT_KEEPALIVE;
	transport->dtls[DTLS_WAITING] = path;
	watch(path, EPOLL_CTL_ADD);
	/* A server leaves it to the client, whose own probes would be confused by an early one. */
	if (!transport->tunnel->settings->base.is_server)
		send_probe(path);
}

static void attach_waiting(struct transport *transport)
{
	struct path *path = transport->dtls[DTLS_WAITING];
	const struct path *old = transport->dtls[DTLS_CURRENT];
	struct channel *channel = &path->channel;

	/* The peer sends no keepalives, so only records without an answer show that it is gone. */
	channel->keepalive = 0;
	channel->liveness = (struct liveness){ .last_rx_at = kdtls_now_us() };
	if (!channel_attach(channel, old ? &old->channel : NULL, transport->allowed)) {
		channel->end_text = "the device has not taken the socket";
		return;
	}
	drain_current(transport);
	move(transport, DTLS_WAITING, DTLS_CURRENT);
	path->is_suspended = false;
	if (!channel->key_expiring)
		transport->key_expired_at = 0;
	if (!transport->uses_dtls)
		channel_log(channel, "packets travel over DTLS, %s, %s", channel_protocol(channel),
			    channel_suite(channel));
	transport->uses_dtls = true;
}

static void receive_records(struct path *path)
{
	struct channel *channel = &path->channel;
	uint8_t record[DTLS_MAX_RECORD];

	for (int i = 0; i < RECORD_BUDGET; i++) {
		ssize_t len = channel_receive(channel, record);

		if (!len || (len > 0 && *record == TYPE_GOODBYE))
			channel->end_text = "the peer has closed DTLS";
		if (len <= 0 || channel->end_text)
			return;
		/* openconnect drops all else until it has the reply to its first probe. */
		if (*record == TYPE_PROBE)
			channel_reply(channel, record, len);
		if (path == path->transport->dtls[DTLS_WAITING])
			attach_waiting(path->transport);
	}
}

static void discard_ended(struct transport *transport)
{
	for (int stage = 0; stage < DTLS_STAGES; stage++) {
		const struct path *path = transport->dtls[stage];

		if (!path)
			continue;
		if (stage == DTLS_CURRENT && path->channel.key_expiring &&
		    !transport->key_expired_at)
			transport->key_expired_at = kdtls_now_us();
		if (stage == DTLS_CURRENT && path->channel.end_text)
			log_fallback(transport, path->channel.end_text);
		if (path->channel.end_text ||
		    (stage == DTLS_DRAINING &&
		     (path->channel.refused || kdtls_now_us() >= path->channel.close_at)))
			discard(transport, stage);
	}
}

/* Serving one socket may free another, so no event is fetched ahead. */
void transport_serve(int epoll)
{
	struct epoll_event event;

	for (int i = 0; i < EVENT_BUDGET && epoll_wait(epoll, &event, 1, 0) == 1; i++) {
		struct path *path = event.data.ptr;

		if (event.events & EPOLLPRI) {
			channel_handle_pollpri(&path->channel);
			watch(path, EPOLL_CTL_MOD);
		}
		receive_records(path);
		discard_ended(path->transport);
	}
}

/*
 * A client makes a new connection. A server cannot, and a client may not have noticed a short
 * outage, so a server keeps the socket. It sends nothing on it, or a client whose own records are
 * lost would never give up.
 */
static void give_up_current(struct transport *transport)
{
	struct path *path = transport->dtls[DTLS_CURRENT];

	log_fallback(transport, "the peer does not answer over UDP");
	if (transport->tunnel->settings->base.is_server && !transport->dtls[DTLS_WAITING] &&
	    channel_detach(&path->channel)) {
		path->is_suspended = true;
		move(transport, DTLS_CURRENT, DTLS_WAITING);
	}
	discard(transport, DTLS_CURRENT);
}

static void tick_current(struct transport *transport, struct path *path)
{
	enum liveness_verdict verdict = channel_tick(&path->channel);
	int64_t now = kdtls_now_us();

	if (verdict == PEER_DEAD) {
		give_up_current(transport);
	} else if (verdict == PEER_SUSPECT || now >= transport->probed_at + transport->keepalive) {
		transport->probed_at = now;
		send_probe(path);
	}
}

void transport_tick(struct transport *transport)
{
	struct path *waiting = transport->dtls[DTLS_WAITING];

	if (waiting && !waiting->is_suspended) {
		if (channel_tick(&waiting->channel) == PEER_DEAD)
			waiting->channel.end_text = "the peer does not answer";
		else
			send_probe(waiting);
	}
	if (transport->dtls[DTLS_CURRENT])
		tick_current(transport, transport->dtls[DTLS_CURRENT]);
	discard_ended(transport);
}

bool transport_update_allowed(struct transport *transport)
{
	struct path *current = transport->dtls[DTLS_CURRENT];

	discard(transport, DTLS_DRAINING);
	if (current && channel_allow(&current->channel, transport->allowed))
		current->channel.end_text = "the device has not taken the new prefixes";
	discard_ended(transport);
	return !transport_is_connected(transport) ||
	       !channel_allow(&transport->fallback.channel, transport->allowed);
}

bool transport_describe(const struct channel *channel, struct peer_status *status)
{
	const struct path *path = (const struct path *)channel;
	const struct transport *transport = path->transport;
	bool is_tls = path == &transport->fallback;

	*status = (struct peer_status){
		.identity = transport->identity,
		.transport = is_tls ? "TLS" : "DTLS",
		.protocol = is_tls ? transport->tls.protocol : channel_protocol(channel),
		.suite = is_tls ? transport->tls.suite : channel_suite(channel),
		.keepalive = transport->keepalive,
		.opened_at = path->opened_at,
		.trusted_until = transport->trusted_until,
	};
	return !is_tls || !transport->dtls[DTLS_CURRENT];
}
