/* SPDX-License-Identifier: MIT */
/* What the command line, the settings file and the files that they name say about a tunnel. */
#ifndef KDTLS_TUNNEL_SETTINGS_H
#define KDTLS_TUNNEL_SETTINGS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <kdtls.h>

#include "common/arguments.h"
#include "common/deadline.h"
#include "net/setup.h"
#include "service/settings.h"
#include "tunnel/offer.h"
#include "tunnel/pool.h"
#include "tunnel/rules.h"

#define DEFAULT_DEVICE "dtls0"
#define DEFAULT_KEEPALIVE (3 * USEC_PER_SEC)
#define MAX_KEEPALIVE_SECONDS 3600

extern const struct settings_kind tunnel_settings_kind;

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
 * @offer: what this end offers every peer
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
	struct offer_bytes offer;
};

#endif /* KDTLS_TUNNEL_SETTINGS_H */
