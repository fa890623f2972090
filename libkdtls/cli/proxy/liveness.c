// SPDX-License-Identifier: MIT
#include <sys/socket.h>

#include <kdtls.h>

#include "common/deadline.h"
#include "common/socket.h"
#include "proxy/liveness.h"

/* The kernel notes the time of a record in jiffies. */
#define CLOCK_SLACK (20 * USEC_PER_MSEC)
#define PROBE_AFTER (5 * USEC_PER_SEC)
/* The kernel has sent the probe three times by then. */
#define PROBE_TIMEOUT (5 * USEC_PER_SEC)
/* DTLS 1.2 has no probe, so a flow that never gets replies makes a new handshake this often. */
#define RENEW_AFTER (60 * USEC_PER_SEC)

static int64_t heard_at(const struct dtls_info *info, int64_t now)
{
	return now - (int64_t)info->last_rx_ms * USEC_PER_MSEC;
}

/* Sends a probe, unless one is under way. Returns false once its answer is overdue. */
static bool probe(struct silence *silence, int fd, int64_t now)
{
	if (silence->probed_at)
		return now < silence->probed_at + PROBE_TIMEOUT;
	/* A KeyUpdate must be acknowledged, and the UDP programs see nothing of it. */
	silence->probed_at = now;
	return !setsockopt(fd, SOL_DTLS, DTLS_REKEY, &(int){ 0 }, sizeof(int));
}

bool server_seems_alive(struct silence *silence, int fd, int64_t now)
{
	struct dtls_info info;

	silence->since = silence->since ?: now;
	if (now < silence->since + PROBE_AFTER)
		return true;
	info = socket_info(fd);
	if (heard_at(&info, now) >= silence->since - CLOCK_SLACK) {
		*silence = (struct silence){ .since = now };
		return true;
	}
	if (info.version != DTLS_PROTOCOL_1_3)
		return now < silence->since + RENEW_AFTER;
	return probe(silence, fd, now);
}

bool client_seems_alive(struct silence *silence, int fd, int64_t now, int64_t idle)
{
	struct dtls_info info;

	if (!idle || now < silence->since + idle)
		return true;
	info = socket_info(fd);
	silence->since = heard_at(&info, now);
	if (silence->since >= silence->probed_at - CLOCK_SLACK)
		silence->probed_at = 0;
	if (now < silence->since + idle)
		return true;
	return info.version == DTLS_PROTOCOL_1_3 && probe(silence, fd, now);
}
