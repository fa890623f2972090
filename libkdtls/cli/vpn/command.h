/* SPDX-License-Identifier: MIT */
/* The command line that the tunnel and OpenConnect share: server, client, status and down. */
#ifndef KDTLS_VPN_COMMAND_H
#define KDTLS_VPN_COMMAND_H

#include "common/arguments.h"
#include "vpn/tunnel.h"

/* Returns the exit status. */
int run_vpn(const struct tunnel_kind *kind, const struct arguments *args);

#endif /* KDTLS_VPN_COMMAND_H */
