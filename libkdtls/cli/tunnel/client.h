/* SPDX-License-Identifier: MIT */
/* kdtls tunnel client. It returns the exit status. */
#ifndef KDTLS_TUNNEL_CLIENT_H
#define KDTLS_TUNNEL_CLIENT_H

#include "vpn/tunnel.h"

int run_tunnel_client(struct tunnel *tunnel);

#endif /* KDTLS_TUNNEL_CLIENT_H */
