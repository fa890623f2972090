// SPDX-License-Identifier: MIT
#include <err.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <kdtls.h>

#include "common/batch.h"
#include "common/socket.h"
#include "proxy/flow.h"
#include "proxy/proxy.h"
#include "service/identity.h"

/* Many flows can expire together, and closing them takes turns with serving the others. */
#define EXPIRY_BUDGET 64
/* This many empty a full socket, and a sender that goes on cannot hold up a close for longer. */
#define MAX_FINAL_READS 16384

void flow_evict(struct proxy *proxy, size_t count)
{
	while (proxy->connections > count) {
		struct flow *flow = TAILQ_FIRST(&proxy->flows);

		while (flow->dtls.fd < 0)
			flow = TAILQ_NEXT(flow, link);
		proxy->evictions++;
		flow_close(proxy, flow, "closed, as the longest idle of %zu flows; see --max-flows",
			   proxy->connections);
	}
}

struct flow *flow_open(struct proxy *proxy)
{
	struct flow *flow = calloc(1, proxy->role->flow_size);

	if (!flow)
		return NULL;
	flow->dtls = (struct watch){ .fd = -1, .flow = flow };
	flow->backend = flow->dtls;
	flow->opened_at = proxy->now;
	flow->active_at = proxy->now;
	TAILQ_INSERT_TAIL(&proxy->flows, flow, link);
	proxy->flow_count++;
	return flow;
}

bool flow_establish(struct proxy *proxy, struct flow *flow, int fd,
		    const struct kdtls_session *session)
{
	flow_evict(proxy, proxy_max_flows(proxy) - 1);
	proxy->connections++;
	flow->dtls.fd = fd;
	flow->trusted_until = kdtls_session_expiry(session);
	flow->is_resumed = kdtls_session_resumed(session);
	proxy->handshakes++;
	proxy->resumptions += flow->is_resumed;
	flow_touch(proxy, flow);
	if (proxy_may_log(proxy))
		socket_start(fd, flow->peer, session);
	else
		socket_prepare(fd);
	/* A resumed session has no names, and a peer must have one identity either way. */
	if (identity_read(&flow->identity, session, false) && batch_enable_gro(fd))
		return true;
	flow_close(proxy, flow, "closed: %m");
	return false;
}

void flow_count_overruns(struct proxy *proxy, struct flow *flow)
{
	uint64_t overruns = 0;

	if (flow->dtls.fd >= 0)
		overruns += socket_overruns(flow->dtls.fd);
	if (flow->backend.fd >= 0)
		overruns += udp_overruns(flow->backend.fd);
	if (overruns > flow->overruns)
		drops_add(&proxy->drops, DROP_NO_ROOM, overruns - flow->overruns, flow->peer, 0);
	flow->overruns = overruns;
}

void flow_mark_stale(struct proxy *proxy, struct flow *flow)
{
	if (!flow->is_stale)
		TAILQ_INSERT_TAIL(&proxy->stale, flow, stale_link);
	flow->is_stale = true;
}

static void mark_fresh(struct proxy *proxy, struct flow *flow)
{
	if (flow->is_stale)
		TAILQ_REMOVE(&proxy->stale, flow, stale_link);
	flow->is_stale = false;
}

void flow_drop_backlog(struct proxy *proxy, struct flow *flow)
{
	drops_add(&proxy->drops, DROP_NO_CONNECTION, flow->backlog.count, flow->peer, 0);
	backlog_remove(&flow->backlog, flow->backlog.count);
}

/* Only reading tells how many datagrams a socket holds. */
static void drop_unread(struct proxy *proxy, struct flow *flow)
{
	uint64_t count = 0;
	struct batch batch;

	for (int i = 0; flow->dtls.fd >= 0 && i < MAX_FINAL_READS; i++) {
		batch_receive_gro(flow->dtls.fd, &batch);
		count += batch.count;
		if (!batch.count && batch.error != ECONNREFUSED)
			break;
	}
	for (int i = 0; flow->backend.fd >= 0 && i < MAX_FINAL_READS; i++) {
		if (recv(flow->backend.fd, NULL, 0, 0) >= 0)
			count++;
		else if (errno != ECONNREFUSED)
			break;
	}
	drops_add(&proxy->drops, DROP_NO_CONNECTION, count, flow->peer, 0);
}

void flow_close(struct proxy *proxy, struct flow *flow, const char *fmt, ...)
{
	char text[sizeof(struct kdtls_error) + 128];
	va_list args;

	if (fmt) {
		va_start(args, fmt);
		vsnprintf(text, sizeof(text), fmt, args);
		va_end(args);
		if (proxy_may_log(proxy))
			warnx("%s: %s", flow->peer, text);
	}
	proxy->role->forget(proxy, flow);
	flow_drop_backlog(proxy, flow);
	drop_unread(proxy, flow);
	flow_count_overruns(proxy, flow);
	proxy->connections -= flow->dtls.fd >= 0;
	proxy_close_watch(proxy, &flow->dtls);
	proxy_close_watch(proxy, &flow->backend);
	mark_fresh(proxy, flow);
	TAILQ_REMOVE(&proxy->flows, flow, link);
	TAILQ_INSERT_TAIL(&proxy->closed, flow, link);
	proxy->flow_count--;
	flow->is_closed = true;
}

void flow_free_closed(struct proxy *proxy)
{
	struct flow *flow;

	while ((flow = TAILQ_FIRST(&proxy->closed))) {
		TAILQ_REMOVE(&proxy->closed, flow, link);
		identity_free(&flow->identity);
		free(flow->target.header.iov_base);
		free(flow);
	}
}

void flow_touch(struct proxy *proxy, struct flow *flow)
{
	flow->active_at = proxy->now;
	TAILQ_REMOVE(&proxy->flows, flow, link);
	TAILQ_INSERT_TAIL(&proxy->flows, flow, link);
}

int64_t flow_expire(struct proxy *proxy)
{
	int64_t idle = proxy->settings->idle;

	for (int i = 0; i < EXPIRY_BUDGET; i++) {
		struct flow *flow = TAILQ_FIRST(&proxy->flows);

		if (!flow || !idle)
			return INT64_MAX;
		if (proxy->now < flow->active_at + idle)
			return flow->active_at + idle;
		/* A handshake has its own deadline. */
		if (flow->dtls.fd < 0)
			flow_touch(proxy, flow);
		else
			flow_close(proxy, flow, "closed, as it was idle");
	}
	return proxy->now;
}

/* Returns why the current settings end the flow, or NULL. */
static const char *recheck(const struct proxy_settings *settings, struct flow *flow,
			   struct kdtls_error *error)
{
	static const char unknown[] = "only a new handshake can check this peer";
	__s64 expiry;

	if (flow->is_obsolete)
		return "its settings have changed";
	if (!flow->identity.credential)
		return settings_admit_all(settings) ? NULL : unknown;
	if (kdtls_credential_check(flow->identity.credential, settings->base.config, &expiry,
				   error))
		return error->kind == KDTLS_ERROR_AGAIN ? unknown : error->text;
	flow->trusted_until = expiry;
	return NULL;
}

bool flow_is_trusted(struct proxy *proxy, struct flow *flow)
{
	struct kdtls_error error;
	const char *refusal = flow->is_stale ? recheck(proxy->settings, flow, &error) : NULL;

	mark_fresh(proxy, flow);
	if (refusal) {
		proxy->reload_drops += proxy->is_reloading;
		flow_close(proxy, flow, "dropped after a reload: %s", refusal);
	} else if (flow->trusted_until && time(NULL) >= flow->trusted_until) {
		flow_close(proxy, flow,
			   "dropped, as the peer's certificate chain or its CRL has expired");
	}
	return !flow->is_closed;
}
