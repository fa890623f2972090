// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include <kdtls.h>

#include "common/deadline.h"
#include "common/escape.h"
#include "common/json.h"
#include "common/map.h"
#include "net/device.h"
#include "net/prefix.h"
#include "service/report.h"
#include "vpn/channel.h"
#include "vpn/status.h"
#include "vpn/tunnel.h"

#define MAX_ADDRESSES 64
#define MSEC_PER_SEC 1000

/* @own are the device's addresses, and @count the peers so far. */
struct report {
	struct tunnel *tunnel;
	FILE *file;
	bool json;
	struct in6_addr own[MAX_ADDRESSES];
	int own_count;
	size_t count;
};

static const char *own_address(const struct report *report, int index, char text[PREFIX_TEXT_SIZE])
{
	struct kdtls_prefix address = prefix_from_mapped(&report->own[index]);

	return prefix_format(&address, text);
}

static void print_peer(FILE *file, const struct channel *channel, const struct peer_status *status,
		       const struct kdtls_peer *peer)
{
	const struct identity *identity = status->identity;
	time_t not_after = kdtls_credential_not_after(identity->credential);
	char text[PREFIX_TEXT_SIZE], one[REPORT_TEXT_SIZE], other[REPORT_TEXT_SIZE];

	fprintf(file, "\n  peer %s\n    outer address: %s\n    inner addresses:", identity->name,
		channel->peer);
	for (size_t i = 0; i < peer->allowed_count; i++)
		fprintf(file, " %s", prefix_format(&peer->allowed[i], text));
	fprintf(file, "\n    suite: %s, %s\n    MTU: %u\n", status->protocol, status->suite,
		peer->mtu);
	fprintf(file, "    age: %s, last heard %s ago\n",
		report_duration(report_seconds_since(status->opened_at), one),
		report_duration(peer->idle_ms / MSEC_PER_SEC, other));
	fprintf(file, "    received: %llu bytes in %llu packets\n", peer->rx_bytes,
		peer->rx_packets);
	fprintf(file, "    sent: %llu bytes in %llu packets\n", peer->tx_bytes, peer->tx_packets);
	if (peer->last_spoofed.family)
		fprintf(file, "    wrong source: %llu packets, the last from %s\n",
			peer->rx_spoofed, prefix_format(&peer->last_spoofed, text));
	if (identity->subject)
		fprintf(file, "    certificate: %s\n", escaped(identity->subject, NULL));
	if (report_date(not_after, one))
		fprintf(file, "    certificate expires: %s\n", one);
	if (status->trusted_until < not_after && report_date(status->trusted_until, one))
		fprintf(file, "    its CA or CRL expires: %s\n", one);
}

static void json_peer(const struct channel *channel, const struct peer_status *status,
		      const struct kdtls_peer *peer)
{
	const struct identity *identity = status->identity;
	char text[PREFIX_TEXT_SIZE], date[REPORT_TEXT_SIZE];

	json_object(NULL);
	json_printable("identity", identity->name);
	json_string("outer_address", channel->peer);
	json_array("inner_addresses");
	for (size_t i = 0; i < peer->allowed_count; i++)
		json_string(NULL, prefix_format(&peer->allowed[i], text));
	json_end();
	json_string("transport", status->transport);
	json_string("protocol", status->protocol);
	json_string("suite", status->suite);
	json_integer("mtu", peer->mtu);
	json_real("keepalive_seconds", (double)status->keepalive / USEC_PER_SEC);
	json_integer("age_seconds", report_seconds_since(status->opened_at));
	json_integer("idle_seconds", peer->idle_ms / MSEC_PER_SEC);
	json_integer("rx_bytes", peer->rx_bytes);
	json_integer("rx_packets", peer->rx_packets);
	json_integer("tx_bytes", peer->tx_bytes);
	json_integer("tx_packets", peer->tx_packets);
	json_integer("wrong_source_packets", peer->rx_spoofed);
	json_string("last_wrong_source",
		    peer->last_spoofed.family ? prefix_format(&peer->last_spoofed, text) : NULL);
	json_printable("subject", identity->subject ? escaped(identity->subject, NULL) : NULL);
	json_string("fingerprint", identity->fingerprint);
	json_string("certificate_expires",
		    report_date(kdtls_credential_not_after(identity->credential), date));
	json_string("trusted_until", report_date(status->trusted_until, date));
	json_end();
}

static int write_peer(void *arg, const struct kdtls_peer *peer)
{
	struct report *report = arg;
	const struct channel *channel = map_get(&report->tunnel->attached, MAP_KEY(peer->id));
	struct peer_status status;

	if (!channel || !channel_is_in_use(channel) ||
	    !report->tunnel->kind->describe(channel, &status))
		return 0;
	report->count++;
	if (report->json)
		json_peer(channel, &status, peer);
	else
		print_peer(report->file, channel, &status, peer);
	return 0;
}

static bool write_peers(struct report *report)
{
	struct device *device = report->tunnel->device;
	int failed;

	if (!device_enter(device))
		return false;
	failed = kdtls_device_peers(device->ifindex, write_peer, report, NULL);
	device_leave(device);
	return !failed;
}

static bool print_tunnel(struct report *report)
{
	const struct tunnel *tunnel = report->tunnel;
	const struct tunnel_settings *settings = tunnel->settings;
	char text[PREFIX_TEXT_SIZE], duration[REPORT_TEXT_SIZE];
	FILE *file = report->file;

	if (settings->base.is_server)
		fprintf(file, "%s: server on %s", tunnel->device->name, tunnel->listening);
	else
		fprintf(file, "%s: client of %s port %s", tunnel->device->name, settings->base.host,
			settings->base.port);
	fprintf(file, ", running for %s\n  addresses:",
		report_duration(report_seconds_since(tunnel->started_at), duration));
	for (int i = 0; i < report->own_count; i++)
		fprintf(file, " %s", own_address(report, i, text));
	fputs(report->own_count ? "\n" : " none\n", file);
	report_print_failures(file, &tunnel->failures);
	fprintf(file, "  refused after the handshake: %" PRIu64 "\n", tunnel->refusals);
	if (!write_peers(report))
		return false;
	if (!report->count)
		fputs("\n  no peer is connected\n", file);
	return true;
}

static bool json_tunnel(struct report *report)
{
	const struct tunnel *tunnel = report->tunnel;
	const struct tunnel_settings *settings = tunnel->settings;
	char text[PREFIX_TEXT_SIZE];
	bool is_complete;

	json_redirect(report->file);
	json_object(NULL);
	json_string("device", tunnel->device->name);
	report_json_role(&settings->base, settings->base.is_server ? tunnel->listening : NULL,
			 tunnel->started_at);
	json_array("addresses");
	for (int i = 0; i < report->own_count; i++)
		json_string(NULL, own_address(report, i, text));
	json_end();
	report_json_failures(&tunnel->failures);
	json_integer("refused_connections", tunnel->refusals);
	json_array("peers");
	is_complete = write_peers(report);
	json_end();
	json_end();
	json_redirect(NULL);
	return is_complete;
}

static bool log_out(const struct tunnel *tunnel, const char *name, FILE *file)
{
	size_t count = tunnel->kind->log_out ? tunnel->kind->log_out(name) : 0;

	if (count)
		fprintf(file, "%s: sessions ended: %zu\n", tunnel->device->name, count);
	return true;
}

bool status_write(void *arg, const struct status_request *request, FILE *file)
{
	struct report report = { .tunnel = arg, .file = file, .json = request->json };
	struct device *device = report.tunnel->device;

	report.own_count = device_addresses(device, report.own, MAX_ADDRESSES);
	if (report.own_count < 0)
		return false;
	if (*request->device && strcmp(request->device, device->name))
		return true;
	if (*request->logout)
		return log_out(report.tunnel, request->logout, file);
	return report.json ? json_tunnel(&report) : print_tunnel(&report);
}
