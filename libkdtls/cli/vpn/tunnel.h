/* SPDX-License-Identifier: MIT */
/* What a running tunnel has at either end, and its start, reload and exit. */
#ifndef KDTLS_VPN_TUNNEL_H
#define KDTLS_VPN_TUNNEL_H

#include <stdbool.h>
#include <stdint.h>

#include "common/arguments.h"
#include "common/listen.h"
#include "common/map.h"
#include "net/device.h"
#include "net/prefix.h"
#include "service/service.h"
#include "vpn/settings.h"
#include "util/sockaddr.h"

/* Descriptors reserved for the sockets that device calls open briefly */
#define DEVICE_FDS 3
/* After a reload, checking clients takes turns of this length with serving them. */
#define REFRESH_SLICE (20 * USEC_PER_MSEC)

struct channel;
struct peer_status;
struct tunnel;

/**
 * struct tunnel_kind - a VPN protocol
 * @name: tells its processes from the others'
 * @settings: whose structure starts with a struct tunnel_settings
 * @read_input: does what may block before signals are caught, or is NULL
 * @run_server: returns the exit status
 * @run_client: likewise
 * @log_out: ends the sessions of the identity @name and returns their number, or is NULL
 * @describe: fills @status for a channel that is in use, or returns false to leave it out
 */
struct tunnel_kind {
	const char *name;
	struct settings_kind settings;
	void (*read_input)(const struct arguments *args);
	int (*run_server)(struct tunnel *tunnel);
	int (*run_client)(struct tunnel *tunnel);
	size_t (*log_out)(const char *name);
	bool (*describe)(const struct channel *channel, struct peer_status *status);
};

/**
 * struct tunnel - used by the main thread only; times are from kdtls_now_us()
 * @kind: the protocol
 * @flags: the command line, from which each reload starts
 * @settings: a reload replaces them, so nothing else may keep a pointer into them
 * @device: the network device
 * @service: signals and status requests
 * @attached: maps the peer IDs of the device to their struct channel
 * @listening: a server's address, for its status
 * @failures: the handshakes that have failed
 * @refusals: the connections that the server has refused after their handshake
 * @started_at: when the process started
 * @spoofed: the device's count of packets from sources that are not allowed, when last checked
 * @spoof_check_at: when to check that again
 */
struct tunnel {
	const struct tunnel_kind *kind;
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

/*
 * Starts a server whose sockets are open: it sets the device up, and waits for the --up commands,
 * as they may set up a firewall. Returns the last event meanwhile. Exits on failure.
 */
enum service_event tunnel_start_server(struct tunnel *tunnel);
/*
 * Reads a server's settings again, and returns them once its device has them. Leases whose key is
 * in @keys_in_use are kept. @prepare, unless NULL, may still change their config, and logs
 * why it returns false. After a failure the reload is over, and the result is NULL.
 */
struct tunnel_settings *tunnel_reload_server(struct tunnel *tunnel, const struct map *keys_in_use,
					     bool (*prepare)(void *arg,
							     struct tunnel_settings *next),
					     void *arg);
/* Undoes that and ends the reload, if the caller cannot use @next after all. */
void tunnel_cancel_reload(struct tunnel *tunnel, struct tunnel_settings *next);
/* Ends a reload once all clients have been checked. */
void tunnel_end_reload(size_t kept, size_t dropped);

/* Runs the --down commands, and decides whether the device stays. */
void tunnel_begin_exit(struct tunnel *tunnel, enum service_event event);

#endif /* KDTLS_VPN_TUNNEL_H */
