// SPDX-License-Identifier: MIT
/*
 * Each MTU probe is followed by a reference probe, of a size that is known to arrive. If only the
 * reference is answered, the probe was lost. So a round takes one round trip, and an outage is
 * never mistaken for a low MTU. The reference is as large as possible, so that a full queue drops
 * it as readily as the probe.
 *
 * Bare replies can only be counted: two mean that the probe has arrived, and one that it was lost.
 */
#include <errno.h>
#include <net/ethernet.h>
#include <sys/param.h>

#include <kdtls.h>

#include "common/deadline.h"
#include "common/fail.h"
#include "common/socket.h"
#include "net/device.h"
#include "vpn/channel.h"
#include "vpn/record.h"
#include "vpn/pmtu.h"
#include "vpn/prober.h"
#include "util/clock.h"

#define INITIAL_TIMEOUT USEC_PER_SEC
#define MAX_TIMEOUT (8 * USEC_PER_SEC)
/* How long a second bare reply may take after the first */
#define BARE_TIMEOUT (USEC_PER_SEC / 4)
/* The time between checks of a busy path, unless the keepalive interval is shorter */
#define BUSY_INTERVAL (3 * USEC_PER_SEC)
/* A path is busy if it carries this much in that time, which makes the probes negligible. */
#define BUSY_BYTES 16384
/* The keepalive intervals between checks of a path that is not busy; without keepalives, never */
#define IDLE_INTERVALS 10

static void report_limit(const struct channel *channel)
{
	unsigned int limit = channel->prober.pmtu.limit;
	unsigned int framing = 1 + (channel->tunnel->settings->ethernet ? ETH_HLEN : 0);

	if (limit == PMTU_NO_LIMIT)
		channel_log(channel, "the path MTU is that of the route again");
	else
		channel_log(channel,
			    "the path MTU is below the route's, and fits inner packets of %u bytes",
			    limit - framing);
}

/* After a failure, the next tick tries again. */
static void update_device(struct channel *channel)
{
	struct prober *prober = &channel->prober;
	struct device *device = channel->tunnel->device;
	const struct pmtu *pmtu = &prober->pmtu;
	/* A limit that rises in steps is applied once, when the search ends. */
	bool has_new_limit = !prober->size && pmtu->limit != prober->applied.limit;
	unsigned int limit = has_new_limit ? pmtu->limit : prober->applied.limit;
	unsigned int confirmed = MIN(pmtu->confirmed, limit);
	int failed;

	if ((confirmed == prober->applied.confirmed && !has_new_limit) || !device_enter(device))
		return;
	failed = kdtls_device_set_path(device->ifindex, channel->id,
				       MIN(confirmed, channel->max_payload),
				       MIN(limit, channel->max_payload), NULL);
	device_leave(device);
	if (failed)
		return;
	prober->applied = (struct pmtu){ .confirmed = confirmed, .limit = limit };
	if (has_new_limit)
		report_limit(channel);
}

static bool send_padded(struct channel *channel, unsigned int size)
{
	static union {
		struct mtu_probe probe;
		char bytes[DTLS_MAX_RECORD];
	} padded = { .probe = { .type = TYPE_PROBE, .magic = MTU_PROBE_MAGIC } };

	padded.probe.size = htons(size);
	padded.probe.round = htonl(channel->prober.round);
	return channel_send(channel, &padded, size);
}

/* Returns false if the send buffer is full, so that no reply is to be expected. */
static bool send_round(struct channel *channel)
{
	struct prober *prober = &channel->prober;

	prober->bare_replies = 0;
	/* If this host's firewall drops the probe, that counts as an ordinary loss. */
	if (!send_padded(channel, prober->size) && (errno == EAGAIN || is_resource_error(errno)))
		return false;
	return send_padded(channel, prober->pmtu.revalidating ? PMTU_BASE : prober->pmtu.confirmed);
}

/* A few large records also count as busy. The socket does not count those, so use the average. */
static bool is_busy(const struct channel *channel)
{
	const struct prober *prober = &channel->prober;
	uint64_t bytes = channel_counter(channel, DTLS_STAT_TX_BYTES) - prober->sent_bytes;
	uint64_t records = channel_counter(channel, DTLS_STAT_TX_RECORDS) - prober->sent_records;

	return bytes >= BUSY_BYTES || (bytes > PMTU_BASE && bytes >= records * PMTU_BASE / 2);
}

static void schedule_check(struct channel *channel)
{
	struct prober *prober = &channel->prober;

	prober->due_at = kdtls_now_us() + MIN(channel->keepalive ?: BUSY_INTERVAL, BUSY_INTERVAL);
	prober->sent_bytes = channel_counter(channel, DTLS_STAT_TX_BYTES);
	prober->sent_records = channel_counter(channel, DTLS_STAT_TX_RECORDS);
}

/* Sends the search's next probe, or ends the search. */
static void probe(struct channel *channel)
{
	struct prober *prober = &channel->prober;
	unsigned int route_max = socket_max_payload(channel->socket);
	unsigned int size;

	/* If there is no route or no buffer space, the next tick tries again. */
	prober->due_at = 0;
	prober->bare_replies = -1;
	prober->size = prober->size ?: PMTU_BASE;
	if (!route_max)
		return;
	size = pmtu_next(&prober->pmtu, MIN(route_max, channel->max_payload));
	prober->round += size != prober->size;
	prober->size = size;
	update_device(channel);
	if (!size) {
		prober->checked_at = kdtls_now_us();
		schedule_check(channel);
	} else if (send_round(channel)) {
		prober->due_at = kdtls_now_us() + prober->timeout;
		prober->timeout = MIN(2 * prober->timeout, MAX_TIMEOUT);
	}
}

static void next_round(struct channel *channel)
{
	channel->prober.size = 0;
	channel->prober.timeout = INITIAL_TIMEOUT;
	probe(channel);
}

static void begin_search(struct channel *channel)
{
	channel->prober.first_round = channel->prober.round + 1;
	next_round(channel);
}

void prober_start(struct channel *channel, const struct channel *old)
{
	struct prober *prober = &channel->prober;

	/*
	 * The device has copied the old channel's limits, unless it had already dropped that
	 * peer.
	 */
	prober->applied = (struct pmtu){ .limit = old ? old->prober.applied.limit : PMTU_NO_LIMIT };
	if (old) {
		prober->pmtu = old->prober.pmtu;
		pmtu_recheck(&prober->pmtu);
	} else {
		pmtu_restart(&prober->pmtu);
	}
	begin_search(channel);
}

void prober_restart(struct channel *channel)
{
	if (!channel_is_in_use(channel))
		return;
	pmtu_restart(&channel->prober.pmtu);
	begin_search(channel);
}

void prober_tick(struct channel *channel)
{
	struct prober *prober = &channel->prober;
	int64_t now = kdtls_now_us(), keepalive = channel->keepalive;

	update_device(channel);
	if (now < prober->due_at)
		return;
	if (prober->size && prober->bare_replies == 1) {
		pmtu_lost(&prober->pmtu, prober->size);
		next_round(channel);
	} else if (prober->size) {
		/* The path MTU may have fallen below the size of the reference probe. */
		if (prober->timeout == MAX_TIMEOUT)
			pmtu_recheck(&prober->pmtu);
		probe(channel);
	} else if ((keepalive && now >= prober->checked_at + IDLE_INTERVALS * keepalive) ||
		   is_busy(channel)) {
		pmtu_recheck(&prober->pmtu);
		begin_search(channel);
	} else {
		schedule_check(channel);
	}
}

void prober_handle_reply(struct channel *channel, const struct mtu_probe *reply)
{
	struct prober *prober = &channel->prober;
	unsigned int size = ntohs(reply->size), confirmed = prober->pmtu.confirmed;
	uint32_t round = ntohl(reply->round);
	bool is_awaited = prober->size && round == prober->round;

	if (round < prober->first_round || round > prober->round || size > DTLS_MAX_RECORD)
		return;
	if (is_awaited && size < prober->size)
		pmtu_lost(&prober->pmtu, prober->size);
	else /* A reply counts even if the reference probe's reply has overtaken it. */
		pmtu_acked(&prober->pmtu, size);
	if (is_awaited || prober->pmtu.confirmed != confirmed)
		next_round(channel);
}

void prober_handle_bare_reply(struct channel *channel)
{
	struct prober *prober = &channel->prober;

	if (!prober->size || prober->bare_replies < 0)
		return;
	if (++prober->bare_replies == 1) {
		prober->due_at = kdtls_now_us() + BARE_TIMEOUT;
		return;
	}
	pmtu_acked(&prober->pmtu, prober->size);
	next_round(channel);
}

void prober_ignore_bare_replies(struct channel *channel)
{
	channel->prober.bare_replies = -1;
}
