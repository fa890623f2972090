// SPDX-License-Identifier: MIT
/*
 * Each probe is followed by a witness, of a size that is known to arrive. If only the witness
 * is answered, the probe is lost, so a round takes one round trip and an outage never counts
 * as a narrow path. The witness is as large as it can be, so that a full queue drops it as
 * readily as the probe.
 */
#include <net/ethernet.h>

#include "connection.h"

#define FIRST_TIMEOUT MICROSECONDS_A_SECOND
#define LONGEST_TIMEOUT (8 * MICROSECONDS_A_SECOND)
/* Between two checks of a busy path, unless keepalives are closer */
#define BUSY_INTERVAL (3 * MICROSECONDS_A_SECOND)
/* So many bytes in that time dwarf the probes. */
#define BUSY_BYTES 16384
/* Of keepalive intervals, between two checks of any other */
#define IDLE_INTERVALS 10

static void report_limit(const struct connection *connection)
{
	unsigned int limit = connection->prober.pmtu.limit;
	unsigned int framing = 1 + (connection->settings->ethernet ? ETH_HLEN : 0);

	if (limit == PMTU_NO_LIMIT)
		warnx("%s: the path MTU is that of the route again", connection->peer);
	else
		warnx("%s: the path MTU is below the route's, and fits inner packets of %u bytes",
		      connection->peer, limit - framing);
}

/* After a failure, the next tick tries again. */
static void tell_device(struct connection *connection)
{
	struct prober *prober = &connection->prober;
	struct device *device = connection->device;
	const struct pmtu *pmtu = &prober->pmtu;
	/* A limit that rises in steps is told once, when the search ends. */
	bool has_new_limit = !prober->size && pmtu->limit != prober->told.limit;
	unsigned int limit = has_new_limit ? pmtu->limit : prober->told.limit;
	unsigned int confirmed = MIN(pmtu->confirmed, limit);
	int failed;

	if ((confirmed == prober->told.confirmed && !has_new_limit) || !device_enter(device))
		return;
	failed = kdtls_device_set_path(device->ifindex, connection->id, confirmed, limit, NULL);
	device_leave(device);
	if (failed)
		return;
	prober->told = (struct pmtu){ .confirmed = confirmed, .limit = limit };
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

/* Returns false if the socket has no room, so that no answer is to be expected. */
static bool send_round(struct connection *connection)
{
	const struct prober *prober = &connection->prober;

	/* This host's firewall may refuse it, which is a loss like any other. */
	if (!send_padded(connection, prober->size) && (errno == EAGAIN || is_shortage(errno)))
		return false;
	return send_padded(connection, prober->pmtu.in_doubt ? PMTU_BASE : prober->pmtu.confirmed);
}

/* The socket does not count large records, so their average has to tell. */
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

	prober->due_at = now_us() + MIN(connection->settings->keepalive, BUSY_INTERVAL);
	prober->sent_bytes = connection_counter(connection, DTLS_STAT_TX_BYTES);
	prober->sent_records = connection_counter(connection, DTLS_STAT_TX_RECORDS);
}

/* Sends the probe that the search wants now, or ends the search. */
static void probe(struct connection *connection)
{
	struct prober *prober = &connection->prober;
	socklen_t len = sizeof(int);
	unsigned int size;
	int ceiling;

	/* Without a route or room in the socket, the next tick tries again. */
	prober->due_at = 0;
	prober->size = prober->size ?: PMTU_BASE;
	if (getsockopt(connection->socket, SOL_DTLS, DTLS_MAX_PAYLOAD, &ceiling, &len))
		return;
	size = pmtu_next(&prober->pmtu, ceiling);
	prober->round += size != prober->size;
	prober->size = size;
	tell_device(connection);
	if (!size) {
		prober->checked_at = now_us();
		schedule_check(connection);
	} else if (send_round(connection)) {
		prober->due_at = now_us() + prober->timeout;
		prober->timeout = MIN(2 * prober->timeout, LONGEST_TIMEOUT);
	}
}

static void next_round(struct connection *connection)
{
	connection->prober.size = 0;
	connection->prober.timeout = FIRST_TIMEOUT;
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

	/* The device has passed the old connection's bounds on, unless it had lost that one. */
	prober->told.limit = old ? old->prober.told.limit : PMTU_NO_LIMIT;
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
	int64_t now = now_us();

	tell_device(connection);
	if (now < prober->due_at)
		return;
	if (prober->size) {
		/* The path may have shrunk below the witness. */
		if (prober->timeout == LONGEST_TIMEOUT)
			pmtu_recheck(&prober->pmtu);
		probe(connection);
	} else if (now >= prober->checked_at + IDLE_INTERVALS * connection->settings->keepalive ||
		   is_busy(connection)) {
		pmtu_recheck(&prober->pmtu);
		begin_search(connection);
	} else {
		schedule_check(connection);
	}
}

void prober_note_answer(struct connection *connection, const struct mtu_probe *answer)
{
	struct prober *prober = &connection->prober;
	unsigned int size = ntohs(answer->size), confirmed = prober->pmtu.confirmed;
	uint32_t round = ntohl(answer->round);
	bool is_awaited = prober->size && round == prober->round;

	if (round < prober->first_round || round > prober->round || size > DTLS_MAX_RECORD)
		return;
	if (is_awaited && size < prober->size)
		pmtu_lost(&prober->pmtu, prober->size);
	else /* It counts even if its witness has overtaken it. */
		pmtu_arrived(&prober->pmtu, size);
	if (is_awaited || prober->pmtu.confirmed != confirmed)
		next_round(connection);
}
