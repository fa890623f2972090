/* SPDX-License-Identifier: MIT */
/* kdtls tunnel server. It returns the exit status. */
#ifndef KDTLS_TUNNEL_SERVER_H
#define KDTLS_TUNNEL_SERVER_H

#include "vpn/tunnel.h"

int run_tunnel_server(struct tunnel *tunnel);

#endif /* KDTLS_TUNNEL_SERVER_H */
