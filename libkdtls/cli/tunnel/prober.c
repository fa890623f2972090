// SPDX-License-Identifier: MIT
/*
 * Each MTU probe is followed by a reference probe, of a size that is known to arrive. If only the
 * reference is answered, the probe was lost. So a round takes one round trip, and an outage is
 * never mistaken for a low MTU. The reference is as large as possible, so that a full queue drops
 * it as readily as the probe.
 */
#include <errno.h>
#include <net/ethernet.h>
#include <sys/param.h>

#include <kdtls.h>

#include "common/deadline.h"
#include "common/fail.h"
#include "common/socket.h"
#include "net/device.h"
#include "tunnel/connection.h"
#include "tunnel/control_msg.h"
#include "tunnel/pmtu.h"
#include "tunnel/prober.h"
#include "util/clock.h"

#define INITIAL_TIMEOUT USEC_PER_SEC
#define MAX_TIMEOUT (8 * USEC_PER_SEC)
/* The time between checks of a busy path, unless the keepalive interval is shorter */
#define BUSY_INTERVAL (3 * USEC_PER_SEC)
/* A path is busy if it carries this much in that time, which makes the probes negligible. */
#define BUSY_BYTES 16384
/* The keepalive intervals between checks of a path that is not busy; without keepalives, never */
#define IDLE_INTERVALS 10

static void report_limit(const struct connection *connection)
{
	unsigned int limit = connection->prober.pmtu.limit;
	unsigned int framing = 1 + (connection->tunnel->settings->ethernet ? ETH_HLEN : 0);

	if (limit == PMTU_NO_LIMIT)
		connection_log(connection, "the path MTU is that of the route again");
	else
		connection_log(
			connection,
			"the path MTU is below the route's, and fits inner packets of %u bytes",
			limit - framing);
}

/* After a failure, the next tick tries again. */
static void update_device(struct connection *connection)
{
	struct prober *prober = &connection->prober;
	struct device *device = connection->tunnel->device;
	const struct pmtu *pmtu = &prober->pmtu;
	/* A limit that rises in steps is applied once, when the search ends. */
	bool has_new_limit = !prober->size && pmtu->limit != prober->applied.limit;
	unsigned int limit = has_new_limit ? pmtu->limit : prober->applied.limit;
	unsigned int confirmed = MIN(pmtu->confirmed, limit);
	int failed;

	if ((confirmed == prober->applied.confirmed && !has_new_limit) || !device_enter(device))
		return;
	failed = kdtls_device_set_path(device->ifindex, connection->id, confirmed, limit, NULL);
	device_leave(device);
	if (failed)
		return;
	prober->applied = (struct pmtu){ .confirmed = confirmed, .limit = limit };
	if (has_new_limit)
		report_limit(connection);
}

static bool send_padded(struct connection *connection, unsigned int size)
{
	static union {
		struct mtu_probe probe;
		char bytes[DTLS_MAX_RECORD];
	} padded = { .probe = { .type = TYPE_PROBE, .magic = MTU_PROBE_MAGIC } };

	padded.probe.size = htons(size);
	padded.probe.round = htonl(connection->prober.round);
	return connection_send_record(connection, &padded, size);
}

/* Returns false if the send buffer is full, so that no reply is to be expected. */
static bool send_round(struct connection *connection)
{
	const struct prober *prober = &connection->prober;

	/* If this host's firewall drops the probe, that counts as an ordinary loss. */
	if (!send_padded(connection, prober->size) && (errno == EAGAIN || is_resource_error(errno)))
		return false;
	return send_padded(connection,
			   prober->pmtu.revalidating ? PMTU_BASE : prober->pmtu.confirmed);
}

/* A few large records also count as busy. The socket does not count those, so use the average. */
static bool is_busy(const struct connection *connection)
{
	const struct prober *prober = &connection->prober;
	uint64_t bytes = connection_counter(connection, DTLS_STAT_TX_BYTES) - prober->sent_bytes;
	uint64_t records = connection_counter(connection, DTLS_STAT_TX_RECORDS) -
			   prober->sent_records;

	return bytes >= BUSY_BYTES || (bytes > PMTU_BASE && bytes >= records * PMTU_BASE / 2);
}

static void schedule_check(struct connection *connection)
{
	struct prober *prober = &connection->prober;

	prober->due_at = kdtls_now_us() +
			 MIN(connection_keepalive(connection) ?: BUSY_INTERVAL, BUSY_INTERVAL);
	prober->sent_bytes = connection_counter(connection, DTLS_STAT_TX_BYTES);
	prober->sent_records = connection_counter(connection, DTLS_STAT_TX_RECORDS);
}

/* Sends the search's next probe, or ends the search. */
static void probe(struct connection *connection)
{
	struct prober *prober = &connection->prober;
	unsigned int route_max = socket_max_payload(connection->socket);
	unsigned int size;

	/* If there is no route or no buffer space, the next tick tries again. */
	prober->due_at = 0;
	prober->size = prober->size ?: PMTU_BASE;
	if (!route_max)
		return;
	size = pmtu_next(&prober->pmtu, route_max);
	prober->round += size != prober->size;
	prober->size = size;
	update_device(connection);
	if (!size) {
		prober->checked_at = kdtls_now_us();
		schedule_check(connection);
	} else if (send_round(connection)) {
		prober->due_at = kdtls_now_us() + prober->timeout;
		prober->timeout = MIN(2 * prober->timeout, MAX_TIMEOUT);
	}
}

static void next_round(struct connection *connection)
{
	connection->prober.size = 0;
	connection->prober.timeout = INITIAL_TIMEOUT;
	probe(connection);
}

static void begin_search(struct connection *connection)
{
	connection->prober.first_round = connection->prober.round + 1;
	next_round(connection);
}

void prober_start(struct connection *connection, const struct connection *old)
{
	struct prober *prober = &connection->prober;

	/*
	 * The device has copied the old connection's limits, unless it had already dropped that
	 * peer.
	 */
	prober->applied.limit = old ? old->prober.applied.limit : PMTU_NO_LIMIT;
	if (old) {
		prober->pmtu = old->prober.pmtu;
		pmtu_recheck(&prober->pmtu);
	} else {
		pmtu_restart(&prober->pmtu);
	}
	begin_search(connection);
}

void prober_restart(struct connection *connection)
{
	if (!connection_is_in_use(connection))
		return;
	pmtu_restart(&connection->prober.pmtu);
	begin_search(connection);
}

void prober_tick(struct connection *connection)
{
	struct prober *prober = &connection->prober;
	int64_t now = kdtls_now_us(), keepalive = connection_keepalive(connection);

	update_device(connection);
	if (now < prober->due_at)
		return;
	if (prober->size) {
		/* The path MTU may have fallen below the size of the reference probe. */
		if (prober->timeout == MAX_TIMEOUT)
			pmtu_recheck(&prober->pmtu);
		probe(connection);
	} else if ((keepalive && now >= prober->checked_at + IDLE_INTERVALS * keepalive) ||
		   is_busy(connection)) {
		pmtu_recheck(&prober->pmtu);
		begin_search(connection);
	} else {
		schedule_check(connection);
	}
}

void prober_handle_reply(struct connection *connection, const struct mtu_probe *reply)
{
	struct prober *prober = &connection->prober;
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
		next_round(connection);
}
