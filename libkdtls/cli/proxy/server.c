// SPDX-License-Identifier: MIT
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <unistd.h>

#include <kdtls.h>

#include "common/fail.h"
#include "common/listen.h"
#include "common/socket.h"
#include "proxy/flow.h"
#include "proxy/header.h"
#include "proxy/liveness.h"
#include "proxy/ports.h"
#include "proxy/relay.h"
#include "proxy/server.h"
#include "proxy/udp.h"
#include "util/limits.h"

/* For a status request, the files of a reload, and a connection that will evict another */
#define SPARE_FDS 8
/* Handshakes get this part of the other descriptors. With a command, each has two. */
#define HANDSHAKE_SHARE 8
#define FDS_PER_HANDSHAKE 2
#define FDS_PER_FLOW 2
#define PORT_ADVICE "see net.ipv4.ip_local_port_range"

/**
 * struct server_flow - the flow of one DTLS client
 * @flow: first, so that this can be found from it
 * @port: of its socket to the service, or NULL
 * @host: the IPv4 address or IPv6 /64 that an anonymous peer has come from, or else empty
 */
struct server_flow {
	struct flow flow;
	struct port *port;
	char host[INET6_ADDRSTRLEN];
};

static struct kdtls_listener *listener;
static long max_handshakes;

static void handle_backend(struct proxy *proxy, struct flow *flow, uint32_t events)
{
	struct udp_batch batch;

	if (!flow_is_trusted(proxy, flow))
		return;
	if (!client_seems_alive(&flow->silence, flow->dtls.fd, proxy->now, proxy->settings->idle))
		flow_close(proxy, flow, "closed, as the peer has been silent; see --idle");
	else if (udp_receive(flow->backend.fd, &batch, false))
		relay_datagrams(proxy, flow, batch.datagrams, batch.count);
	else if (errno != EAGAIN)
		drops_add(&proxy->drops, DROP_UNREACHABLE, 1, flow->peer, errno);
}

/* Returns false with errno set. */
static bool note_host(struct server_flow *own)
{
	union udp_address peer;
	struct in6_addr host;

	if (own->flow.identity.psk || own->flow.identity.fingerprint)
		return true;
	if (getpeername(own->flow.dtls.fd, &peer.any, &(socklen_t){ sizeof(peer) }))
		return false;
	host = udp_mapped(&peer);
	/* One IPv6 host can use every address of its /64. */
	if (!IN6_IS_ADDR_V4MAPPED(&host))
		memset(&host.s6_addr[8], 0, 8);
	return inet_ntop(AF_INET6, &host, own->host, sizeof(own->host));
}

static const char *owner_of(const struct flow *flow)
{
	const struct server_flow *own = (const struct server_flow *)flow;

	return *own->host ? own->host : flow->identity.name;
}

/* Another peer's flow is spared, since its port would stay reserved for that peer. */
static bool evict_sibling(struct proxy *proxy, const struct flow *flow)
{
	struct flow *other;

	TAILQ_FOREACH(other, &proxy->flows, link) {
		if (other == flow || strcmp(owner_of(other), owner_of(flow)))
			continue;
		proxy->evictions++;
		flow_close(proxy, other,
			   "closed, as its peer needs the port for a new flow; " PORT_ADVICE);
		return true;
	}
	return false;
}

/* A socket of its own lets the service tell this peer from the others, and only it can answer. */
static bool connect_backend(struct proxy *proxy, struct flow *flow)
{
	const union udp_address *service = &proxy->settings->udp;
	struct server_flow *own = (struct server_flow *)flow;

	if (!note_host(own))
		return false;
	flow->backend.fd = ports_connect(service, owner_of(flow), proxy->now, &own->port);
	if (flow->backend.fd < 0 && errno == EAGAIN && evict_sibling(proxy, flow))
		flow->backend.fd = ports_connect(service, owner_of(flow), proxy->now, &own->port);
	flow->backend.handle = handle_backend;
	flow->target.fd = flow->backend.fd;
	return flow->backend.fd >= 0 && proxy_watch(proxy, EPOLL_CTL_ADD, &flow->backend, EPOLLIN);
}

static void add_flow(struct proxy *proxy, int fd, const struct kdtls_session *session)
{
	const struct proxy_settings *settings = proxy->settings;
	struct flow *flow = flow_open(proxy);

	if (!flow) {
		if (proxy_may_log(proxy))
			warnx("cannot take a client: out of memory");
		close(fd);
		return;
	}
	kdtls_sockaddr_format_peer(fd, flow->peer);
	if (!flow_establish(proxy, flow, fd, session))
		return;
	if (!kdtls_session_uses_config(session, settings->base.config))
		flow_mark_stale(proxy, flow);
	if (!flow_is_trusted(proxy, flow))
		return;
	if (settings->sends_header &&
	    !header_make(&flow->target.header, fd, session, flow->identity.name, settings))
		flow_close(proxy, flow, "closed, as its PROXY header cannot be made: %m");
	else if (connect_backend(proxy, flow))
		relay_start(proxy, flow);
	else if (errno == EAGAIN)
		flow_close(proxy, flow,
			   "closed, as all ports are in use or reserved for other peers; %s",
			   PORT_ADVICE);
	else
		flow_close(proxy, flow, "closed, as no socket can be connected to the service: %m");
}

static void forget(struct proxy *proxy, struct flow *flow)
{
	struct server_flow *own = (struct server_flow *)flow;

	if (own->port)
		ports_release(own->port, proxy->now);
}

static void handle_listener(struct proxy *proxy, struct flow *none, uint32_t events)
{
	struct kdtls_session *session;
	int fd = accept_next(listener, &session);

	if (fd >= 0)
		add_flow(proxy, fd, session);
	kdtls_session_free(session);
}

static int limit_handshakes(struct kdtls_config *config, struct kdtls_error *error)
{
	return kdtls_config_set_number(config, KDTLS_MAX_HANDSHAKES, max_handshakes, error);
}

/* Divides the descriptors, so that handshakes and flows cannot starve each other. */
static void budget_fds(struct proxy *proxy)
{
	long spare = spare_files() - LISTENER_FDS - SPARE_FDS;

	max_handshakes = MIN(MAX(spare / HANDSHAKE_SHARE / FDS_PER_HANDSHAKE, 1),
			     kdtls_default_max_handshakes(FDS_PER_HANDSHAKE));
	proxy->flow_capacity = MAX((spare - FDS_PER_HANDSHAKE * max_handshakes) / FDS_PER_FLOW, 1);
}

static void start(struct proxy *proxy)
{
	const struct settings *settings = &proxy->settings->base;
	struct kdtls_error error;

	budget_fds(proxy);
	if (limit_handshakes(settings->config, &error))
		fail(&error);
	listener = kdtls_listen(settings->config, settings->host, settings->port, &error);
	if (!listener)
		fail(&error);
	report_failures(listener, &proxy->failures);
	/* Connections inherit it, and records arrive before kdtls_accept() returns. */
	socket_enlarge_buffer(kdtls_listener_socket(listener), SO_RCVBUF);
	kdtls_sockaddr_format_local(kdtls_listener_socket(listener), proxy->listening);
	proxy->entrance = (struct watch){ .fd = kdtls_listener_fd(listener),
					  .handle = handle_listener };
}

static bool reload(struct proxy *proxy, struct proxy_settings *next)
{
	struct kdtls_error error;

	if (limit_handshakes(next->base.config, &error) ||
	    kdtls_listener_set_config(listener, next->base.config, &error)) {
		warnx("%s", error.text);
		return false;
	}
	settings_free(proxy->settings);
	proxy->settings = next;
	return true;
}

static void stop(struct proxy *proxy)
{
	kdtls_listener_free(listener);
}

const struct role server_role = {
	.flow_size = sizeof(struct server_flow),
	.start = start,
	.reload = reload,
	.forget = forget,
	.stop = stop,
};
