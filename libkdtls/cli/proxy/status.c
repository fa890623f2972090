// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <stdio.h>

#include <kdtls.h>

#include "common/escape.h"
#include "common/json.h"
#include "common/socket.h"
#include "proxy/flow.h"
#include "proxy/proxy.h"
#include "proxy/status.h"
#include "service/report.h"
#include "util/sockaddr.h"

static const char *format_backend(const struct proxy *proxy, char text[KDTLS_SOCKADDR_TEXT_SIZE])
{
	const struct proxy_settings *settings = proxy->settings;

	if (!settings->base.is_server)
		return NULL;
	return kdtls_sockaddr_format(&settings->udp.any, sizeof(settings->udp), text);
}

static void print_traffic(FILE *file, const char *indent, const struct traffic *rx,
			  const struct traffic *tx)
{
	fprintf(file, "%sreceived by DTLS: %" PRIu64 " bytes in %" PRIu64 " datagrams\n", indent,
		rx->bytes, rx->datagrams);
	fprintf(file, "%ssent by DTLS: %" PRIu64 " bytes in %" PRIu64 " datagrams\n", indent,
		tx->bytes, tx->datagrams);
}

static void print_flow(FILE *file, const struct flow *flow)
{
	char age[REPORT_TEXT_SIZE], idle[REPORT_TEXT_SIZE];
	struct dtls_info info;

	fprintf(file, "\n  flow of %s\n", flow->peer);
	if (flow->dtls.fd < 0) {
		fprintf(file, "    %u datagrams wait for the handshake\n", flow->backlog.count);
		return;
	}
	info = socket_info(flow->dtls.fd);
	fprintf(file, "    identity: %s\n", flow->identity.name);
	if (flow->identity.subject)
		fprintf(file, "    certificate: %s\n", escaped(flow->identity.subject, NULL));
	fprintf(file, "    %s, %s%s\n    open for %s, idle for %s\n", report_protocol(&info),
		report_suite(&info), flow->is_resumed ? ", resumed" : "",
		report_duration(report_seconds_since(flow->opened_at), age),
		report_duration(report_seconds_since(flow->active_at), idle));
	print_traffic(file, "    ", &flow->rx, &flow->tx);
}

static void print_proxy(FILE *file, const struct proxy *proxy)
{
	const struct settings *settings = &proxy->settings->base;
	char backend[KDTLS_SOCKADDR_TEXT_SIZE], age[REPORT_TEXT_SIZE];
	const struct flow *flow;

	if (settings->is_server)
		fprintf(file, "server on %s, to %s", proxy->listening,
			format_backend(proxy, backend));
	else
		fprintf(file, "client on %s, to %s port %s", proxy->listening, settings->host,
			settings->port);
	fprintf(file, ", running for %s\n",
		report_duration(report_seconds_since(proxy->started_at), age));
	fprintf(file, "  flows: %zu of at most %zu, and %" PRIu64 " evicted\n", proxy->connections,
		proxy_max_flows(proxy), proxy->evictions);
	fprintf(file, "  handshakes: %" PRIu64 " (%" PRIu64 " resumed)\n", proxy->handshakes,
		proxy->resumptions);
	report_print_failures(file, &proxy->failures);
	print_traffic(file, "  ", &proxy->rx, &proxy->tx);
	fputs("  dropped:", file);
	for (int cause = 0; cause < DROP_CAUSES; cause++)
		fprintf(file, " %" PRIu64 " %s%c", proxy->drops.counts[cause], drop_names[cause],
			cause == DROP_CAUSES - 1 ? '\n' : ',');
	TAILQ_FOREACH(flow, &proxy->flows, link)
		print_flow(file, flow);
}

static void json_traffic(const struct traffic *rx, const struct traffic *tx)
{
	json_integer("rx_bytes", rx->bytes);
	json_integer("rx_datagrams", rx->datagrams);
	json_integer("tx_bytes", tx->bytes);
	json_integer("tx_datagrams", tx->datagrams);
}

static void json_flow(const struct flow *flow)
{
	const struct identity *identity = &flow->identity;
	struct dtls_info info = socket_info(flow->dtls.fd);
	char text[KDTLS_SOCKADDR_TEXT_SIZE];
	bool is_up = flow->dtls.fd >= 0;

	json_object(NULL);
	json_string("peer", flow->peer);
	json_string("backend_source", flow->backend.fd < 0 ?
					      NULL :
					      kdtls_sockaddr_format_local(flow->backend.fd, text));
	json_printable("identity", identity->name);
	json_printable("subject", identity->subject ? escaped(identity->subject, NULL) : NULL);
	json_string("protocol", is_up ? report_protocol(&info) : NULL);
	json_string("suite", is_up ? report_suite(&info) : NULL);
	json_boolean("resumed", flow->is_resumed);
	json_integer("age_seconds", report_seconds_since(flow->opened_at));
	json_integer("idle_seconds", report_seconds_since(flow->active_at));
	json_integer("waiting_datagrams", flow->backlog.count);
	json_traffic(&flow->rx, &flow->tx);
	json_end();
}

static void json_proxy(const struct proxy *proxy)
{
	char backend[KDTLS_SOCKADDR_TEXT_SIZE];
	const struct flow *flow;

	json_object(NULL);
	report_json_role(&proxy->settings->base, proxy->listening, proxy->started_at);
	json_string("to", format_backend(proxy, backend));
	json_integer("max_flows", proxy_max_flows(proxy));
	json_integer("evicted_flows", proxy->evictions);
	json_integer("handshakes", proxy->handshakes);
	json_integer("resumed_handshakes", proxy->resumptions);
	report_json_failures(&proxy->failures);
	json_traffic(&proxy->rx, &proxy->tx);
	json_object("dropped");
	for (int cause = 0; cause < DROP_CAUSES; cause++)
		json_integer(drop_names[cause], proxy->drops.counts[cause]);
	json_end();
	json_array("flows");
	TAILQ_FOREACH(flow, &proxy->flows, link)
		json_flow(flow);
	json_end();
	json_end();
}

bool proxy_write_status(void *arg, const struct status_request *request, FILE *file)
{
	struct proxy *proxy = arg;
	struct flow *flow;

	proxy_count_overruns(proxy);
	TAILQ_FOREACH(flow, &proxy->flows, link)
		flow_count_overruns(proxy, flow);
	if (!request->json) {
		print_proxy(file, proxy);
		return true;
	}
	json_redirect(file);
	json_proxy(proxy);
	json_redirect(NULL);
	return true;
}
