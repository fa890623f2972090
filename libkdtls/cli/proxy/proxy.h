/* SPDX-License-Identifier: MIT */
/*
 * What a running proxy has at either end. All of it belongs to the main thread; dialer.h has the
 * only other threads. Times are from kdtls_now_us().
 */
#ifndef KDTLS_PROXY_PROXY_H
#define KDTLS_PROXY_PROXY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

#include "common/arguments.h"
#include "common/listen.h"
#include "common/throttle.h"
#include "proxy/drops.h"
#include "proxy/settings.h"
#include "service/service.h"
#include "util/sockaddr.h"

#define SERVICE_KIND "proxy"

struct flow;
struct proxy;

TAILQ_HEAD(flow_list, flow);

/**
 * struct watch - a descriptor in the proxy's epoll
 * @fd: or -1 if there is none, and then events that were already fetched are skipped
 * @handle: called with its events
 * @flow: that it belongs to, or NULL
 */
struct watch {
	int fd;
	void (*handle)(struct proxy *proxy, struct flow *flow, uint32_t events);
	struct flow *flow;
};

/**
 * struct role - what differs between a server and a client
 * @flow_size: of its structure, which starts with a struct flow
 * @start: opens the socket that takes new peers, and sets @flow_capacity. Exits on failure
 * @reload: switches to @next, and owns the old settings. Or logs why not, and returns false
 * @run_timers: returns when to be called again, or INT64_MAX. May be NULL
 * @forget: lets go of a flow that is being closed
 * @stop: takes no more peers
 */
struct role {
	size_t flow_size;
	void (*start)(struct proxy *proxy);
	bool (*reload)(struct proxy *proxy, struct proxy_settings *next);
	int64_t (*run_timers)(struct proxy *proxy);
	void (*forget)(struct proxy *proxy, struct flow *flow);
	void (*stop)(struct proxy *proxy);
};

/* What has been carried in one direction */
struct traffic {
	uint64_t datagrams;
	uint64_t bytes;
};

/**
 * struct proxy - the state of the event loop
 * @flags: the command line, from which each reload starts
 * @settings: a reload replaces them, so nothing else may keep a pointer into them
 * @role: of this end
 * @service: signals and status requests
 * @event: what the operator has asked for, until the loop has done it
 * @epoll: has a struct watch for each descriptor
 * @now: when the loop last woke
 * @started_at: when the process started
 * @entrance: where new peers arrive: the listener, or the UDP socket of --from
 * @listening: its address
 * @flows: all that are open, the longest idle first
 * @stale: those that have not been checked against the current settings
 * @closed: those to be freed when no fetched event can point to them
 * @flow_count: the length of @flows
 * @connections: how many of those have finished their handshake
 * @flow_capacity: how many connections the descriptors suffice for
 * @is_reloading: a reload ends when no flow is stale
 * @reload_drops: how many flows that reload has closed
 * @flow_log: limits the messages about single flows
 * @failures: the handshakes that have failed
 * @handshakes: those that have succeeded
 * @resumptions: how many of those were resumed
 * @evictions: flows that were closed to make room
 * @rx: what has arrived by DTLS and left by UDP
 * @tx: what has gone the other way
 * @drops: what could not be carried
 * @entrance_overruns: the part of udp_overruns() of a client's @entrance that @drops has
 */
struct proxy {
	const struct arguments *flags;
	struct proxy_settings *settings;
	const struct role *role;
	struct service service;
	enum service_event event;
	int epoll;
	int64_t now;
	int64_t started_at;
	struct watch entrance;
	char listening[KDTLS_SOCKADDR_TEXT_SIZE];
	struct flow_list flows;
	struct flow_list stale;
	struct flow_list closed;
	size_t flow_count;
	size_t connections;
	size_t flow_capacity;
	bool is_reloading;
	size_t reload_drops;
	struct throttle flow_log;
	struct handshake_failures failures;
	uint64_t handshakes;
	uint64_t resumptions;
	uint64_t evictions;
	struct traffic rx;
	struct traffic tx;
	struct drops drops;
	uint32_t entrance_overruns;
};

/* Calls epoll_ctl() for @watch. Returns false with errno set. */
bool proxy_watch(struct proxy *proxy, int operation, struct watch *watch, uint32_t events);
/* Closes the descriptor of @watch, if it has one. */
void proxy_close_watch(struct proxy *proxy, struct watch *watch);
/* Returns how many flows may have a connection. */
size_t proxy_max_flows(const struct proxy *proxy);
/* Whether a message about a single flow may be logged now. */
bool proxy_may_log(struct proxy *proxy);
/* Adds what a client's UDP socket has dropped to the counts. */
void proxy_count_overruns(struct proxy *proxy);

#endif /* KDTLS_PROXY_PROXY_H */
