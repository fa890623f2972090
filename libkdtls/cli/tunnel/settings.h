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
#include "service/conf.h"
#include "service/option_file.h"
#include "tunnel/offer.h"
#include "tunnel/pool.h"
#include "tunnel/rules.h"

#define DEFAULT_DEVICE "dtls0"
#define DEFAULT_KEEPALIVE (3 * USEC_PER_SEC)
#define MAX_KEEPALIVE_SECONDS 3600

extern const struct conf_format settings_format;

/**
 * struct tunnel_settings - the settings of either end; a reload replaces them as a whole
 * @options: what they were made from, which holds the strings
 * @mistakes: counts the errors in @options
 * @host: the server's name, or for a server the local address
 * @port: the server's port
 * @config: for handshakes
 * @device: the name of the network device
 * @ethernet: carry Ethernet frames, not IP packets
 * @is_server: this end is the server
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
	struct option_set options;
	struct mistakes mistakes;
	const char *host;
	const char *port;
	struct kdtls_config *config;
	const char *device;
	bool ethernet;
	bool is_server;
	bool admits_strangers;
	bool accept_routes;
	int64_t keepalive;
	uint64_t rekey_after;
	struct net_setup net;
	struct rules rules;
	struct pool pool;
	struct offer_bytes offer;
};

/*
 * Reads all files, and returns settings whose @config can still be changed. It prints each mistake.
 * After any it returns NULL if @is_reload is set, and otherwise exits.
 */
struct tunnel_settings *settings_load(const struct arguments *flags, bool is_reload);
/* Freezes @settings->config. Prints what a handshake would stumble over, and returns false. */
bool settings_freeze(struct tunnel_settings *settings);
/* Takes NULL. */
void settings_free(struct tunnel_settings *settings);

#endif /* KDTLS_TUNNEL_SETTINGS_H */
