/* SPDX-License-Identifier: MIT */
/* What the command line, the settings file and the files that they name say about a proxy. */
#ifndef KDTLS_PROXY_SETTINGS_H
#define KDTLS_PROXY_SETTINGS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "net/prefix.h"
#include "proxy/udp.h"
#include "service/settings.h"

/* A client closes first, so that no datagram of its own crosses the server's close_notify. */
#define PROXY_SERVER_IDLE_SECONDS 1800
#define PROXY_CLIENT_IDLE_SECONDS 120
/* Linux has about 28,000 ports to choose from, and each flow takes one. */
#define DEFAULT_MAX_FLOWS 16384

extern const struct settings_kind proxy_settings_kind;

/**
 * struct proxy_settings - the settings of either end
 * @base: the role and the credentials
 * @udp: the address of --to or --from
 * @sources: the prefixes of --source
 * @idle: how long a flow may be silent, in microseconds, or 0 for no limit
 * @max_flows: of --max-flows, or 0
 * @sends_header: --proxy-protocol is given
 * @is_public: a server admits a client that proves nothing
 * @verifies_keys: a client's certificate or raw key has passed a check
 * @verifies_names: a CA has vouched for its subject too
 * @dials: the handshakes that use these settings, which must outlive them
 */
struct proxy_settings {
	struct settings base;
	union udp_address udp;
	struct prefix_list sources;
	int64_t idle;
	size_t max_flows;
	bool sends_header;
	bool is_public;
	bool verifies_keys;
	bool verifies_names;
	unsigned int dials;
};

/* Whether the flows that were made under @old go where @next would send them, in the same form. */
bool settings_keep_flows(const struct proxy_settings *old, const struct proxy_settings *next);
/* Whether every peer passes, whatever its handshake has agreed. */
bool settings_admit_all(const struct proxy_settings *settings);

#endif /* KDTLS_PROXY_SETTINGS_H */
