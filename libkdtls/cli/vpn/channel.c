// SPDX-License-Identifier: MIT
#include <err.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include <kdtls.h>

#include "common/fail.h"
#include "common/map.h"
#include "common/socket.h"
#include "net/device.h"
#include "service/report.h"
#include "util/clock.h"
#include "util/identity.h"
#include "vpn/channel.h"

#define CIPHER_BLOCK 16
#define TICKS_PER_INTERVAL 6
#define MAX_TICK (USEC_PER_SEC / 2)
#define TRAFFIC_CHECK_INTERVAL USEC_PER_SEC
#define MAX_MESSAGE 2048

void channel_log(const struct channel *channel, const char *fmt, ...)
{
	char text[MAX_MESSAGE];
	va_list args;

	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	warnx("%s%s: %s", channel->label ?: "", channel->peer, text);
}

void channel_log_handshake(const struct channel *channel, const char *text, const char *protocol,
			   const char *suite, const struct identity *identity)
{
	const char *name = identity->subject ?: identity->user;
	const char *label = identity->psk	  ? "identity " :
			    name		  ? "peer " :
			    identity->fingerprint ? (identity->credential ? "raw key " : "key ") :
						    "no identity";
	char who[KDTLS_IDENTITY_SIZE] = "";

	if (identity->psk)
		kdtls_identity_show(identity->psk, who);
	else if (!identity->subject && identity->user)
		snprintf(who, sizeof(who), "%s", identity->name + strlen(identity_labels[BY_USER]));
	else if (name)
		kdtls_escape(who, sizeof(who), name, strlen(name), NULL);
	else if (identity->fingerprint)
		snprintf(who, sizeof(who), "%s", identity->fingerprint);
	channel_log(channel, "%s, %s, %s, %s%s", text, protocol, suite, label, who);
}

const char *channel_protocol(const struct channel *channel)
{
	struct dtls_info info = socket_info(channel->socket);

	return report_protocol(&info);
}

const char *channel_suite(const struct channel *channel)
{
	struct dtls_info info = socket_info(channel->socket);

	return report_suite(&info);
}

uint64_t channel_counter(const struct channel *channel, enum dtls_stat counter)
{
	return socket_stats(channel->socket).counters[counter];
}

/* The kernel rekeys, or warns, at 3/4 of 15/16 of the limit, so scale @bytes up to match. */
static int limit_keys(int fd, uint64_t bytes)
{
	struct dtls_key_limits limits = { .blocks = bytes / CIPHER_BLOCK * 4 / 3 * 16 / 15 };

	return setsockopt(fd, SOL_DTLS, DTLS_KEY_LIMITS, &limits, sizeof(limits));
}

void channel_open(struct channel *channel, struct tunnel *tunnel, int fd)
{
	uint64_t rekey_after = tunnel->settings->rekey_after;
	int64_t now = kdtls_now_us();

	*channel = (struct channel){
		.tunnel = tunnel,
		.socket = fd,
		.max_payload = DTLS_MAX_RECORD,
		.liveness = { .keepalive_sent_at = now, .last_rx_at = now },
	};
	kdtls_sockaddr_format_peer(fd, channel->peer);
	socket_prepare(fd);
	if (rekey_after && limit_keys(fd, rekey_after))
		channel->end_text = "cannot limit the use of keys";
}

void channel_close(struct channel *channel)
{
	close(channel->socket);
	map_remove(&channel->tunnel->attached, MAP_KEY(channel->id));
}

static bool enter_device(const struct channel *channel)
{
	if (device_enter(channel->tunnel->device))
		return true;
	channel_log(channel, "cannot reach the device, for lack of files or memory");
	return false;
}

/* @id is the result of a device call, and @error tells why it is negative. */
static bool take_id(struct channel *channel, __s64 id, const struct kdtls_error *error)
{
	if (id >= 0)
		channel->id = id;
	if (id >= 0 && map_set(&channel->tunnel->attached, MAP_KEY(channel->id), channel))
		return true;
	channel_log(channel, "%s", id < 0 ? error->text : "out of memory");
	return false;
}

bool channel_attach(struct channel *channel, const struct channel *old,
		    const struct prefix_list *allowed)
{
	struct device *device = channel->tunnel->device;
	struct kdtls_error error;
	__s64 id;

	if (!enter_device(channel))
		return false;
	id = kdtls_device_replace(device->ifindex, old ? old->id : 0, channel->socket,
				  allowed->items, allowed->count, TYPE_DATA, &error);
	device_leave(device);
	if (!take_id(channel, id, &error))
		return false;
	prober_start(channel, old);
	return true;
}

int channel_attach_fallback(struct channel *channel, const struct prefix_list *allowed)
{
	struct device *device = channel->tunnel->device;
	unsigned int limit = channel->max_payload;
	struct kdtls_error error;
	__s64 id;
	int fd;

	if (!enter_device(channel))
		return -1;
	fd = kdtls_device_open_fallback(device->ifindex, allowed->items, allowed->count, &id,
					&error);
	if (fd < 0 || kdtls_device_set_path(device->ifindex, id, limit, limit, &error))
		id = -1;
	device_leave(device);
	if (take_id(channel, id, &error))
		return fd;
	if (fd >= 0)
		close(fd);
	channel->id = 0;
	return -1;
}

bool channel_detach(struct channel *channel)
{
	struct device *device = channel->tunnel->device;
	struct kdtls_error error;
	int failed;

	if (!channel->id)
		return true;
	if (!device_enter(device))
		return false;
	failed = kdtls_device_detach(device->ifindex, channel->id, &error);
	device_leave(device);
	/* Any other failure means that the device has dropped the peer already. */
	if (failed && is_resource_error(error.errnum))
		return false;
	map_remove(&channel->tunnel->attached, MAP_KEY(channel->id));
	channel->id = 0;
	return true;
}

int channel_allow(struct channel *channel, const struct prefix_list *allowed)
{
	struct device *device = channel->tunnel->device;
	struct kdtls_error error;
	int failed;

	if (!device_enter(device))
		return -ENOMEM;
	failed = kdtls_device_allow(device->ifindex, channel->id, allowed->items, allowed->count,
				    &error);
	device_leave(device);
	if (failed && !is_resource_error(error.errnum))
		channel_log(channel, "%s", error.text);
	return failed ? -error.errnum : 0;
}

/* An ICMP error can be forged, so it does not end the channel. */
static void handle_error(struct channel *channel)
{
	int errnum = errno;

	channel->refused |= errnum == ECONNREFUSED;
	if (channel->end_text || errnum == EAGAIN)
		return;
	if (errnum == EKEYEXPIRED)
		channel->end_text = "the key has expired";
	else if (socket_is_dead(channel->socket))
		channel->end_text = "the connection has failed";
}

bool channel_send(struct channel *channel, const void *record, size_t len)
{
	/* The first failure may only report an ICMP message about an earlier record. */
	for (int tries = 0; tries < 2; tries++) {
		if (send(channel->socket, record, len, 0) >= 0)
			return true;
		handle_error(channel);
	}
	return false;
}

static bool is_mtu_probe(const uint8_t *record, size_t len)
{
	return len >= sizeof(struct mtu_probe) &&
	       !memcmp(record + offsetof(struct mtu_probe, magic), MTU_PROBE_MAGIC,
		       strlen(MTU_PROBE_MAGIC));
}

ssize_t channel_receive(struct channel *channel, uint8_t record[DTLS_MAX_RECORD])
{
	struct mtu_probe reply;
	ssize_t len;

	if (channel->end_text)
		return -1;
	len = recv(channel->socket, record, DTLS_MAX_RECORD, channel->id ? 0 : MSG_PEEK);
	if (len < 0)
		handle_error(channel);
	if (len <= 0)
		return len;
	if (!channel->id && *record != TYPE_DATA)
		recv(channel->socket, record, DTLS_MAX_RECORD, 0);
	if (*record != TYPE_REPLY || !channel_is_in_use(channel))
		return len;
	if (is_mtu_probe(record, len))
		prober_handle_reply(channel, memcpy(&reply, record, sizeof(reply)));
	else if (len == 1)
		prober_handle_bare_reply(channel);
	return len;
}

void channel_reply(struct channel *channel, uint8_t *probe, size_t len)
{
	/* Ours need no padding: the return path may have a lower MTU, and has its own probes. */
	if (is_mtu_probe(probe, len))
		len = sizeof(struct mtu_probe);
	*probe = TYPE_REPLY;
	channel->replies_sent += channel_send(channel, probe, len);
}

void channel_handle_pollpri(struct channel *channel)
{
	uint64_t migrations = channel_counter(channel, DTLS_STAT_MOVES);

	channel->key_expiring |= !socket_check_migration(channel->socket, channel->label ?: "",
							 channel->peer);
	if (migrations != channel->migrations)
		prober_restart(channel);
	channel->migrations = migrations;
}

int64_t tick_interval(const struct tunnel_settings *settings)
{
	return settings->keepalive > 0 ? MIN(settings->keepalive / TICKS_PER_INTERVAL, MAX_TICK) :
					 MAX_TICK;
}

/* Data records go straight to the device, so only the kernel knows when the last one arrived. */
static void update_last_rx(struct channel *channel, int64_t now)
{
	struct dtls_info info;
	socklen_t len = sizeof(info);

	if (!getsockopt(channel->socket, SOL_DTLS, DTLS_INFO, &info, &len))
		channel->liveness.last_rx_at = now - (int64_t)info.last_rx_ms * USEC_PER_MSEC;
}

static void check_traffic(struct channel *channel, int64_t now)
{
	struct liveness *liveness = &channel->liveness;
	uint64_t sent = channel_counter(channel, DTLS_STAT_TX_RECORDS) - channel->replies_sent;

	if (sent != liveness->records_sent || liveness->unanswered_since)
		update_last_rx(channel, now);
	liveness_check_traffic(liveness, sent, now);
}

enum liveness_verdict channel_tick(struct channel *channel)
{
	struct liveness *liveness = &channel->liveness;
	int64_t now = kdtls_now_us(), keepalive = channel->keepalive;
	const char record = TYPE_KEEPALIVE;

	if (channel->key_expiring)
		channel_handle_pollpri(channel);
	if (!channel->id)
		return liveness_judge(liveness, keepalive, now);
	prober_tick(channel);
	if (liveness_keepalive_is_due(liveness, keepalive, now))
		channel_send(channel, &record, sizeof(record));
	if (keepalive)
		liveness->unanswered_since = 0;
	if (!keepalive &&
	    (now >= liveness->checked_at + TRAFFIC_CHECK_INTERVAL || liveness->probing_since))
		check_traffic(channel, now);
	else if (keepalive && liveness_is_in_doubt(liveness, keepalive, now))
		update_last_rx(channel, now);
	return liveness_judge(liveness, keepalive, now);
}
