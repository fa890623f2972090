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

bool server_seems_alive(struct silence *silence, int fd, int64_t now)
{
	struct dtls_info info;

	silence->since = silence->since ?: now;
	if (now < silence->since + PROBE_AFTER)
		return true;
	info = socket_info(fd);
	if (now - (int64_t)info.last_rx_ms * USEC_PER_MSEC >= silence->since - CLOCK_SLACK) {
		*silence = (struct silence){ .since = now };
		return true;
	}
	if (info.version != DTLS_PROTOCOL_1_3)
		return now < silence->since + RENEW_AFTER;
	if (silence->probed_at)
		return now < silence->probed_at + PROBE_TIMEOUT;
	/* A KeyUpdate must be acknowledged, and the service sees nothing of it. */
	silence->probed_at = now;
	return !setsockopt(fd, SOL_DTLS, DTLS_REKEY, &(int){ 0 }, sizeof(int));
}
