/* SPDX-License-Identifier: MIT */
/* What a running tunnel has at either end, and its start, reload and exit. */
#ifndef KDTLS_TUNNEL_TUNNEL_H
#define KDTLS_TUNNEL_TUNNEL_H

#include <stdbool.h>
#include <stdint.h>

#include "common/arguments.h"
#include "common/listen.h"
#include "common/map.h"
#include "net/device.h"
#include "net/prefix.h"
#include "service/service.h"
#include "tunnel/settings.h"
#include "util/sockaddr.h"

#define SERVICE_KIND "tunnel"

/**
 * struct tunnel - used by the main thread only; times are from kdtls_now_us()
 * @flags: the command line, from which each reload starts
 * @settings: a reload replaces them, so nothing else may keep a pointer into them
 * @device: the network device
 * @service: signals and status requests
 * @attached: maps the peer IDs of the device to their struct connection
 * @listening: a server's address, for its status
 * @failures: the handshakes that have failed
 * @refusals: the connections that the server has refused after their handshake
 * @started_at: when the process started
 * @spoofed: the device's count of packets from sources that are not allowed, when last checked
 * @spoof_check_at: when to check that again
 */
struct tunnel {
	const struct arguments *flags;
	struct tunnel_settings *settings;
	struct device *device;
	struct service service;
	struct map attached;
	char listening[KDTLS_SOCKADDR_TEXT_SIZE];
	struct handshake_failures failures;
	uint64_t refusals;
	int64_t started_at;
	int64_t spoofed;
	int64_t spoof_check_at;
};

/* Keeps the prefixes that identities own from other peers. Logs and returns false on failure. */
bool tunnel_reserve(const struct tunnel *tunnel, const struct tunnel_settings *settings);
/* Starts the --up commands. @addresses are those that the tunnel has given its device. */
void tunnel_start_hooks(const struct tunnel *tunnel, const struct prefix_list *addresses);

/* Runs the --down commands, and decides whether the device stays. */
void tunnel_begin_exit(struct tunnel *tunnel, enum service_event event);

#endif /* KDTLS_TUNNEL_TUNNEL_H */
