// SPDX-License-Identifier: MIT
#include <errno.h>
#include <string.h>
#include <sys/epoll.h>

#include <kdtls.h>

#include "common/batch.h"
#include "common/socket.h"
#include "proxy/backlog.h"
#include "proxy/drops.h"
#include "proxy/flow.h"
#include "proxy/header.h"
#include "proxy/relay.h"
#include "proxy/udp.h"

#define DTLS_EVENTS (EPOLLIN | EPOLLPRI)

static void count_traffic(struct traffic *own, struct traffic *total, const struct iovec *datagrams,
			  unsigned int count)
{
	size_t bytes = batch_bytes(datagrams, count);

	own->datagrams += count;
	own->bytes += bytes;
	total->datagrams += count;
	total->bytes += bytes;
}

static void count_send_error(struct proxy *proxy, const struct flow *flow, int errnum)
{
	if (errnum == EMSGSIZE)
		drops_add(&proxy->drops, DROP_OVERSIZED, 1, flow->peer, 0);
	else if (errnum == EAGAIN || errnum == ENOBUFS || errnum == ENOMEM)
		drops_add(&proxy->drops, DROP_NO_ROOM, 1, flow->peer, 0);
	else
		drops_add(&proxy->drops, DROP_UNREACHABLE, 1, flow->peer, errnum);
}

/*
 * ICMP errors can be forged, so a server ignores them. A client whose server has gone loses only
 * a handshake by believing one.
 */
static bool ends_connection(const struct proxy *proxy, const struct flow *flow, int errnum)
{
	if (errnum == ECONNREFUSED)
		return !proxy->settings->base.is_server;
	return errnum == EPIPE || errnum == EKEYEXPIRED || socket_is_dead(flow->dtls.fd);
}

static void close_after_error(struct proxy *proxy, struct flow *flow, int errnum)
{
	if (proxy_may_log(proxy))
		socket_report_error(flow->dtls.fd, flow->peer, errnum);
	flow_close(proxy, flow, NULL);
}

/*
 * Returns how many it has sent or dropped. If that is less than @count, errno is EAGAIN or has
 * ended the connection.
 */
static unsigned int send_records(struct proxy *proxy, struct flow *flow,
				 const struct iovec *records, unsigned int count)
{
	unsigned int done = 0;
	bool has_failed = false;

	while (done < count) {
		/* The first failure may only report an ICMP message about an earlier record. */
		unsigned int sent = batch_send(flow->dtls.fd, records + done,
					       has_failed ? 1 : count - done);
		int errnum = errno;

		count_traffic(&flow->tx, &proxy->tx, records + done, sent);
		done += sent;
		if (done == count || (has_failed && sent)) {
			has_failed = false;
			continue;
		}
		if (errnum == EAGAIN || ends_connection(proxy, flow, errnum)) {
			errno = errnum;
			break;
		}
		if (has_failed) {
			count_send_error(proxy, flow, errnum);
			done++;
		}
		has_failed = !has_failed;
	}
	return done;
}

static void set_blocked(struct proxy *proxy, struct flow *flow, bool is_blocked)
{
	if (is_blocked == flow->is_blocked)
		return;
	flow->is_blocked = is_blocked;
	if (!proxy_watch(proxy, EPOLL_CTL_MOD, &flow->dtls,
			 DTLS_EVENTS | (is_blocked ? EPOLLOUT : 0)))
		flow_close(proxy, flow, "closed: %m");
}

/* Acts on the errno of a send that has left datagrams in the backlog. */
static void handle_unsent(struct proxy *proxy, struct flow *flow, int errnum)
{
	if (errnum == EAGAIN) {
		set_blocked(proxy, flow, true);
	} else if (errnum == EPIPE) {
		/* A DTLS 1.2 peer has closed. A receive reports that after its last records. */
		flow_drop_backlog(proxy, flow);
		set_blocked(proxy, flow, false);
	} else {
		close_after_error(proxy, flow, errnum);
	}
}

static void send_backlog(struct proxy *proxy, struct flow *flow)
{
	struct iovec records[BATCH_RECORDS];
	unsigned int count;

	while ((count = backlog_peek(&flow->backlog, records))) {
		unsigned int done = send_records(proxy, flow, records, count);
		int errnum = errno;

		backlog_remove(&flow->backlog, done);
		if (done < count) {
			handle_unsent(proxy, flow, errnum);
			return;
		}
	}
	set_blocked(proxy, flow, false);
}

bool relay_refuses(struct proxy *proxy, size_t len, const char *peer)
{
	if (len && len <= DTLS_MAX_RECORD)
		return false;
	drops_add(&proxy->drops, len ? DROP_OVERSIZED : DROP_EMPTY, 1, peer, 0);
	return true;
}

void relay_datagrams(struct proxy *proxy, struct flow *flow, struct iovec *datagrams,
		     unsigned int count)
{
	unsigned int kept = 0, done = 0;
	int errnum = 0;

	for (unsigned int i = 0; i < count; i++) {
		if (!relay_refuses(proxy, datagrams[i].iov_len, flow->peer))
			datagrams[kept++] = datagrams[i];
	}
	flow_touch(proxy, flow);
	if (flow->dtls.fd >= 0 && !flow->is_blocked) {
		done = send_records(proxy, flow, datagrams, kept);
		errnum = done < kept ? errno : 0;
	}
	for (; done < kept; done++) {
		if (!backlog_add(&flow->backlog, &datagrams[done]))
			drops_add(&proxy->drops, DROP_NO_ROOM, 1, flow->peer, 0);
	}
	if (errnum)
		handle_unsent(proxy, flow, errnum);
}

static void send_datagrams(struct proxy *proxy, struct flow *flow, const struct iovec *datagrams,
			   unsigned int count)
{
	while (count) {
		unsigned int done = udp_send(&flow->target, datagrams, count);

		/* That is the answer to an earlier datagram, and has kept this one from leaving. */
		if (!done && errno == ECONNREFUSED) {
			count_send_error(proxy, flow, errno);
			done = udp_send(&flow->target, datagrams, count);
		}
		if (done) {
			count_traffic(&flow->rx, &proxy->rx, datagrams, done);
		} else {
			count_send_error(proxy, flow, errno);
			done = 1;
		}
		datagrams += done;
		count -= done;
	}
}

static void receive_records(struct proxy *proxy, struct flow *flow)
{
	struct batch batch;

	batch_receive(flow->dtls.fd, &batch, SIZE_MAX);
	if (batch.count) {
		flow_touch(proxy, flow);
		send_datagrams(proxy, flow, batch.records, batch.count);
	}
	if (batch.closed)
		flow_close(proxy, flow, "closed by the peer");
	else if (batch.error && batch.error != EAGAIN && ends_connection(proxy, flow, batch.error))
		close_after_error(proxy, flow, batch.error);
}

/* Returns false if a key is wearing out. A client's flow keeps the name of its UDP peer. */
static bool follow_move(struct proxy *proxy, struct flow *flow)
{
	char server[KDTLS_SOCKADDR_TEXT_SIZE];

	if (proxy->settings->base.is_server)
		return socket_check_migration(flow->dtls.fd, "", flow->peer);
	kdtls_sockaddr_format_peer(flow->dtls.fd, server);
	return socket_check_migration(flow->dtls.fd, "", server);
}

static void handle_connection(struct proxy *proxy, struct flow *flow, uint32_t events)
{
	struct iovec *header = &flow->target.header;
	bool is_worn = false;

	if (!flow_is_trusted(proxy, flow))
		return;
	if (events & EPOLLPRI) {
		is_worn = !follow_move(proxy, flow);
		if (header->iov_len && !header_update(header, flow->dtls.fd))
			flow_close(proxy, flow, "closed, as its PROXY header cannot be made: %m");
	}
	if (!flow->is_closed && events & ~(EPOLLPRI | EPOLLOUT))
		receive_records(proxy, flow);
	if (!flow->is_closed && events & EPOLLOUT)
		send_backlog(proxy, flow);
	if (!flow->is_closed && is_worn)
		flow_close(proxy, flow, "closed, as its key is wearing out");
}

void relay_start(struct proxy *proxy, struct flow *flow)
{
	flow->dtls.handle = handle_connection;
	if (proxy_watch(proxy, EPOLL_CTL_ADD, &flow->dtls, DTLS_EVENTS))
		send_backlog(proxy, flow);
	else
		flow_close(proxy, flow, "closed: %m");
}
