/* SPDX-License-Identifier: MIT */
/* What the command line, the settings file and the files that they name say about a tunnel. */
#ifndef KDTLS_VPN_SETTINGS_H
#define KDTLS_VPN_SETTINGS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <kdtls.h>

#include "common/arguments.h"
#include "common/deadline.h"
#include "net/setup.h"
#include "service/settings.h"
#include "vpn/pool.h"
#include "vpn/rules.h"

#define DEFAULT_DEVICE "dtls0"
#define MIN_MTU 1280
#define MAX_MTU 16000
#define DEFAULT_KEEPALIVE (3 * USEC_PER_SEC)
#define MAX_KEEPALIVE_SECONDS 3600
/* The keepalive interval of an end that was given none */
#define KEEPALIVE_UNSET (-1)

/**
 * struct tunnel_settings - the settings of either end; a reload replaces them as a whole
 * @base: the role and the credentials
 * @device: the name of the network device
 * @ethernet: carry Ethernet frames, not IP packets
 * @admits_strangers: a client needs no credential that the operator has issued
 * @accept_routes: a client uses the routes and DNS that the server offers
 * @keepalive: the interval in microseconds, 0 for none, or KEEPALIVE_UNSET
 * @rekey_after: bytes after which to rekey, or 0 for the cipher's own limit
 * @net: this end's own addresses, routes and MTU
 * @rules: the --allow options
 * @pool: a server's addresses for clients, with their leases; the only part that changes
 * @offered: the routes and DNS that a server offers every client
 */
struct tunnel_settings {
	struct settings base;
	const char *device;
	bool ethernet;
	bool admits_strangers;
	bool accept_routes;
	int64_t keepalive;
	uint64_t rekey_after;
	struct net_setup net;
	struct rules rules;
	struct pool pool;
	struct net_setup offered;
};

/* Whether a CA vouches for the names in a peer's certificate */
static inline bool tunnel_settings_names_count(const struct tunnel_settings *settings)
{
	return settings->rules.verifiable[BY_NAME] ||
	       (!settings->base.is_server && !settings->rules.verifiable[BY_FINGERPRINT]);
}

/*
 * The parts of a struct settings_kind. Its @read calls the first two, and checks its own options
 * between them, so that every usage error comes before any error in a file.
 */
void tunnel_settings_read_options(struct tunnel_settings *settings, const struct arguments *args);
void tunnel_settings_read_files(struct tunnel_settings *settings, const struct arguments *args);
void tunnel_settings_release(void *settings);
const char *tunnel_settings_find_fixed_change(const void *old, const void *next);

#endif /* KDTLS_VPN_SETTINGS_H */
