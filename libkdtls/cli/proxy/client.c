// SPDX-License-Identifier: MIT
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <unistd.h>

#include <kdtls.h>

#include "common/deadline.h"
#include "common/fail.h"
#include "common/listen.h"
#include "common/map.h"
#include "proxy/client.h"
#include "proxy/dial.h"
#include "proxy/flow.h"
#include "proxy/liveness.h"
#include "proxy/relay.h"
#include "proxy/sources.h"
#include "proxy/tickets.h"
#include "proxy/udp.h"

#define MAX_DIALS 64
/* A dial may race two addresses, look up a name and run a command. */
#define FDS_PER_DIAL 4
/* For a status request, the files of a reload, and a send that finds the buffer full */
#define SPARE_FDS 8
/* After a failed handshake, each starts this long after the last, until one succeeds. */
#define RETRY_PAUSE (USEC_PER_SEC / 4)
/* How long a flow may wait for its handshake to start */
#define MAX_WAIT (30 * USEC_PER_SEC)
/* How many may wait, unless --max-flows is less */
#define MAX_QUEUED 1024

/**
 * struct client_flow - the flow of one UDP client
 * @flow: first, so that this can be found from it
 * @path: its key among the flows
 * @queue_link: entry in the queue, while it has neither a connection nor a @dial
 * @queued_at: when it joined that
 * @dial: its handshake, or NULL
 */
struct client_flow {
	struct flow flow;
	struct udp_path path;

	TAILQ_ENTRY(client_flow) queue_link;
	int64_t queued_at;
	struct dial *dial;
};

TAILQ_HEAD(dial_queue, client_flow);

/**
 * struct client - what only this role has
 * @flows: maps each struct udp_path to its flow
 * @queue: the flows that wait for a dial, oldest first
 * @queued: its length
 * @dials: how many are under way
 * @max_dials: the limit on that
 * @retry_at: when the next may start if the last has failed, or else 0
 * @done: the pipe's end from which finished dials are read
 * @done_input: its other end
 * @tickets: for the dials
 */
struct client {
	struct map flows;
	struct dial_queue queue;
	size_t queued;
	unsigned int dials;
	unsigned int max_dials;
	int64_t retry_at;
	struct watch done;
	int done_input;
	struct tickets tickets;
};

static struct client client = { .queue = TAILQ_HEAD_INITIALIZER(client.queue) };

static void enqueue(struct proxy *proxy, struct client_flow *flow)
{
	flow->queued_at = proxy->now;
	TAILQ_INSERT_TAIL(&client.queue, flow, queue_link);
	client.queued++;
}

static void dequeue(struct client_flow *flow)
{
	if (!flow->queued_at)
		return;
	TAILQ_REMOVE(&client.queue, flow, queue_link);
	client.queued--;
	flow->queued_at = 0;
}

static void give_up_oldest(struct proxy *proxy)
{
	flow_close(proxy, &TAILQ_FIRST(&client.queue)->flow,
		   "closed, as too many flows wait for a handshake");
}

static void abandon_dial(struct client_flow *flow)
{
	if (flow->dial)
		flow->dial->flow = NULL;
	flow->dial = NULL;
}

static void forget(struct proxy *proxy, struct flow *base)
{
	struct client_flow *flow = (struct client_flow *)base;

	map_remove(&client.flows, MAP_KEY(flow->path));
	dequeue(flow);
	abandon_dial(flow);
	tickets_forget_socket(&client.tickets, base->dtls.fd);
}

static void start_dial(struct proxy *proxy, struct client_flow *flow)
{
	dequeue(flow);
	flow->dial = dial_start(proxy->settings, tickets_get(&client.tickets), client.done_input);
	if (!flow->dial || client.retry_at)
		client.retry_at = proxy->now + RETRY_PAUSE;
	if (!flow->dial) {
		flow_close(proxy, &flow->flow, "cannot start a handshake: %m");
		return;
	}
	flow->dial->flow = flow;
	client.dials++;
}

static int64_t run_timers(struct proxy *proxy)
{
	struct client_flow *flow;

	while ((flow = TAILQ_FIRST(&client.queue))) {
		int64_t give_up_at = flow->queued_at + MAX_WAIT;

		if (proxy->now >= give_up_at) {
			give_up_oldest(proxy);
			continue;
		}
		if (proxy->now < client.retry_at)
			return MIN(client.retry_at, give_up_at);
		if (client.dials >= client.max_dials)
			return give_up_at;
		start_dial(proxy, flow);
	}
	return INT64_MAX;
}

static void finish_dial(struct proxy *proxy, struct dial *dial)
{
	const struct settings *settings = &dial->settings->base;
	struct flow *flow = &dial->flow->flow;
	int fd = dial->socket;

	abandon_dial(dial->flow);
	client.retry_at = fd < 0 ? proxy->now + RETRY_PAUSE : 0;
	if (fd < 0) {
		/* A ticket that a server chokes on must not keep every flow out. */
		if (dial->error.kind == KDTLS_ERROR_ALERT ||
		    dial->error.kind == KDTLS_ERROR_PROTOCOL)
			tickets_clear(&client.tickets);
		count_failure(&proxy->failures, &dial->error);
		flow_close(proxy, flow, "%s port %s: %s", settings->host, settings->port,
			   dial->error.text);
		return;
	}
	dial->socket = -1;
	if (!flow_establish(proxy, flow, fd, dial->session))
		return;
	tickets_add_session(&client.tickets, dial->session, fd);
	dial->session = NULL;
	relay_start(proxy, flow);
}

static void handle_done(struct proxy *proxy, struct flow *none, uint32_t events)
{
	struct dial *dial;

	while ((dial = dial_next_done(client.done.fd))) {
		struct proxy_settings *settings = dial->settings;

		client.dials--;
		if (dial->flow)
			finish_dial(proxy, dial);
		dial_free(dial);
		if (settings != proxy->settings && !settings->dials)
			settings_free(settings);
	}
}

/* Returns the flow of @path, if it has one that can still be used. */
static struct client_flow *find_flow(struct proxy *proxy, const struct udp_path *path)
{
	struct client_flow *flow = map_get(&client.flows, MAP_KEY(*path));

	if (!flow || flow->flow.dtls.fd < 0)
		return flow;
	if (!flow_is_trusted(proxy, &flow->flow))
		return NULL;
	if (server_seems_alive(&flow->flow.silence, flow->flow.dtls.fd, proxy->now))
		return flow;
	flow_close(proxy, &flow->flow, "connecting anew, as the server has been silent");
	return NULL;
}

static struct client_flow *add_flow(struct proxy *proxy, const struct udp_path *path,
				    const char *peer)
{
	struct client_flow *flow = (struct client_flow *)flow_open(proxy);

	if (!flow)
		return NULL;
	flow->path = *path;
	flow->flow.target = (struct udp_target){ .fd = proxy->entrance.fd, .path = &flow->path };
	strcpy(flow->flow.peer, peer);
	if (!map_set(&client.flows, MAP_KEY(*path), flow)) {
		flow_close(proxy, &flow->flow, NULL);
		return NULL;
	}
	/* A source proves nothing, so until its handshake it displaces only those that wait. */
	if (client.queued >= MIN(MAX_QUEUED, proxy_max_flows(proxy))) {
		proxy->evictions++;
		give_up_oldest(proxy);
	}
	enqueue(proxy, flow);
	return flow;
}

static void take_from_stranger(struct proxy *proxy, const struct udp_path *path,
			       struct iovec *datagrams, unsigned int count)
{
	char peer[KDTLS_SOCKADDR_TEXT_SIZE];
	struct client_flow *flow;

	kdtls_sockaddr_format(&path->peer.any, sizeof(path->peer), peer);
	if (!sources_allow(&proxy->settings->sources, path, proxy->now)) {
		drops_add(&proxy->drops, DROP_SOURCE, count, peer, 0);
		return;
	}
	/* What cannot be carried is not worth a handshake. */
	for (; count && relay_refuses(proxy, datagrams->iov_len, peer); count--)
		datagrams++;
	flow = count ? add_flow(proxy, path, peer) : NULL;
	if (flow)
		relay_datagrams(proxy, &flow->flow, datagrams, count);
	else
		drops_add(&proxy->drops, DROP_NO_ROOM, count, peer, 0);
}

static void handle_datagrams(struct proxy *proxy, struct flow *none, uint32_t events)
{
	struct udp_batch batch;

	udp_receive(proxy->entrance.fd, &batch, true);
	for (unsigned int first = 0, end; first < batch.count; first = end) {
		const struct udp_path *path = &batch.paths[first];
		struct client_flow *flow = find_flow(proxy, path);

		end = first + 1;
		while (end < batch.count && !memcmp(path, &batch.paths[end], sizeof(*path)))
			end++;
		if (flow)
			relay_datagrams(proxy, &flow->flow, batch.datagrams + first, end - first);
		else
			take_from_stranger(proxy, path, batch.datagrams + first, end - first);
	}
	/* Only a socket that is busy can have overflowed. */
	if (batch.count == BATCH_RECORDS)
		proxy_count_overruns(proxy);
}

/* No handshake is due yet, but what would fail them all should fail the start. */
static void check_start(struct settings *settings)
{
	struct kdtls_error error;
	int fd;

	if (!settings_freeze(settings))
		exit(settings->mistakes.status);
	fd = kdtls_socket(AF_INET, &error);
	if (fd < 0)
		fail(&error);
	close(fd);
}

/* Divides the descriptors, so that handshakes and flows cannot starve each other. */
static void budget_fds(struct proxy *proxy)
{
	long spare = spare_files() - SPARE_FDS;

	client.max_dials = MIN(MAX(spare / 4 / FDS_PER_DIAL, 1), MAX_DIALS);
	proxy->flow_capacity = MAX(spare - (long)client.max_dials * FDS_PER_DIAL, 1);
}

static void start(struct proxy *proxy)
{
	const union udp_address *from = &proxy->settings->udp;
	int ends[2];

	check_start(&proxy->settings->base);
	kdtls_sockaddr_format(&from->any, sizeof(*from), proxy->listening);
	proxy->entrance = (struct watch){ .fd = udp_bind(from), .handle = handle_datagrams };
	if (proxy->entrance.fd < 0)
		err(EXIT_FAILURE, "cannot listen on %s", proxy->listening);
	kdtls_sockaddr_format_local(proxy->entrance.fd, proxy->listening);
	if (pipe2(ends, O_CLOEXEC | O_NONBLOCK))
		err(EXIT_FAILURE, "cannot make a pipe");
	client.done = (struct watch){ .fd = ends[0], .handle = handle_done };
	client.done_input = ends[1];
	if (!proxy_watch(proxy, EPOLL_CTL_ADD, &client.done, EPOLLIN))
		err(EXIT_FAILURE, "cannot watch a pipe");
	budget_fds(proxy);
}

static void apply_reload(struct proxy *proxy, struct client_flow *flow)
{
	if (!sources_allow(&proxy->settings->sources, &flow->path, proxy->now)) {
		proxy->reload_drops++;
		flow_close(proxy, &flow->flow, "dropped after a reload: its source is not allowed");
	} else if (flow->dial) {
		/* A handshake under replaced settings proves nothing about the new ones. */
		abandon_dial(flow);
		enqueue(proxy, flow);
	}
}

static bool reload(struct proxy *proxy, struct proxy_settings *next)
{
	struct flow *flow, *later;

	if (!settings_freeze(&next->base))
		return false;
	if (!proxy->settings->dials)
		settings_free(proxy->settings);
	proxy->settings = next;
	tickets_clear(&client.tickets);
	client.retry_at = 0;
	for (flow = TAILQ_FIRST(&proxy->flows); flow; flow = later) {
		later = TAILQ_NEXT(flow, link);
		apply_reload(proxy, (struct client_flow *)flow);
	}
	return true;
}

static void stop(struct proxy *proxy)
{
	proxy_count_overruns(proxy);
	tickets_clear(&client.tickets);
}

const struct role client_role = {
	.flow_size = sizeof(struct client_flow),
	.start = start,
	.reload = reload,
	.run_timers = run_timers,
	.forget = forget,
	.stop = stop,
};
