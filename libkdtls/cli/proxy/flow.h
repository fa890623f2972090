/* SPDX-License-Identifier: MIT */
/*
 * A flow joins one DTLS connection to one UDP peer. flow_open() makes it, and flow_close() ends it.
 * Its memory lasts until flow_free_closed(), so a caller may still read @is_closed.
 */
#ifndef KDTLS_PROXY_FLOW_H
#define KDTLS_PROXY_FLOW_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>
#include <time.h>

#include <kdtls.h>

#include "proxy/backlog.h"
#include "proxy/liveness.h"
#include "proxy/proxy.h"
#include "proxy/udp.h"
#include "service/identity.h"
#include "util/macros.h"
#include "util/sockaddr.h"

/**
 * struct flow - the part that both ends have
 * @link: entry in the proxy's open or closed flows
 * @stale_link: entry in its stale flows, if @is_stale
 * @dtls: the connection; a client's has no descriptor before its handshake has ended
 * @backend: a server's socket to the UDP service
 * @target: where the records go
 * @backlog: the datagrams that wait to become records
 * @peer: the address of the DTLS client, or of the UDP client
 * @identity: who the other end of the connection is
 * @trusted_until: the wall clock time at which its chain or a CRL expires, or 0
 * @opened_at: when the flow was made
 * @active_at: when it last had a datagram, in either direction
 * @silence: whether the other end of the connection still answers
 * @rx: what has arrived by DTLS and left by UDP
 * @tx: what has gone the other way
 * @overruns: the drops of its sockets that the proxy has counted
 * @is_resumed: the handshake was
 * @is_blocked: @dtls is watched for EPOLLOUT
 * @is_stale: it must pass flow_is_trusted() before it carries anything
 * @is_obsolete: it goes to a place that the settings no longer name
 * @is_closed: flow_close() has been called
 */
struct flow {
	TAILQ_ENTRY(flow) link;
	TAILQ_ENTRY(flow) stale_link;
	struct watch dtls;
	struct watch backend;
	struct udp_target target;
	struct backlog backlog;
	char peer[KDTLS_SOCKADDR_TEXT_SIZE];
	struct identity identity;
	time_t trusted_until;
	int64_t opened_at;
	int64_t active_at;
	struct silence silence;
	struct traffic rx;
	struct traffic tx;
	uint64_t overruns;
	bool is_resumed;
	bool is_blocked;
	bool is_stale;
	bool is_obsolete;
	bool is_closed;
};

/* Returns a flow with no socket, or NULL without memory. */
struct flow *flow_open(struct proxy *proxy);
/*
 * Takes ownership of @fd, whose handshake was @session. It may close another flow to make room.
 * Returns false if it has closed this one.
 */
bool flow_establish(struct proxy *proxy, struct flow *flow, int fd,
		    const struct kdtls_session *session);
/* Logs why, unless @fmt is NULL. The peer gets a close_notify. */
__printf(3, 4) void flow_close(struct proxy *proxy, struct flow *flow, const char *fmt, ...);
void flow_free_closed(struct proxy *proxy);

/* Notes that the flow has had a datagram. */
void flow_touch(struct proxy *proxy, struct flow *flow);
/* Closes the longest idle connections until at most @count are left. */
void flow_evict(struct proxy *proxy, size_t count);
/* Closes flows that have been idle too long. Returns when to be called again, or INT64_MAX. */
int64_t flow_expire(struct proxy *proxy);
/* Empties the backlog, and counts that as dropped for lack of a connection. */
void flow_drop_backlog(struct proxy *proxy, struct flow *flow);
/* Adds what the flow's sockets have dropped to the proxy's counts. */
void flow_count_overruns(struct proxy *proxy, struct flow *flow);

void flow_mark_stale(struct proxy *proxy, struct flow *flow);
/* Checks a stale flow against the settings, and any against the clock. Closes it if it fails. */
bool flow_is_trusted(struct proxy *proxy, struct flow *flow);

#endif /* KDTLS_PROXY_FLOW_H */
